"""Each resource that holds prose about a patient, as a ``Report``."""

from collections.abc import Collection, Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

from overread.domain.chart import Report
from overread.extract.attachments import Cause, Extract
from overread.extract.scans import MAX_REPORT_CHARACTERS
from overread.language.exams import modality_name, read_exam
from overread.language.report_titles import is_not_a_result, names_an_exam
from overread.store import fields, prose
from overread.store.attachments import Attachments
from overread.store.cda import Header
from overread.store.exams import coded_modality, exam_names, filed_as_imaging, filed_as_laboratory, site_names
from overread.store.places import Places
from overread.store.port import FhirStore, Resource


class _Layout(NamedTuple):
    """Where a type of resource keeps each thing, as paths in the order in which they count."""

    titles: tuple[str, ...]
    dates: tuple[str, ...]
    exam_dates: tuple[str, ...] = ()
    places: tuple[str, ...] = ()
    studies: str = "imagingStudy"
    orders: str = "basedOn"


_PERFORMED = ("performedDateTime", "performedPeriod.start", "performedPeriod.end")
_EFFECTIVE = ("effectiveDateTime", "effectivePeriod.start", "effectivePeriod.end")
_LAYOUTS = {
    "DocumentReference": _Layout(
        titles=("description", "type", "content.attachment.title", "context.event"),
        # Its own date is when it was filed, which for a letter from elsewhere can be years later.
        dates=("content.attachment.creation", "date", "context.period.end", "context.period.start"),
        exam_dates=("context.period.start",),
        places=("author", "custodian"),
        studies="context.related",
        orders="context.related",
    ),
    "DiagnosticReport": _Layout(
        ("code",),
        (*_EFFECTIVE, "issued"),
        _EFFECTIVE,
        ("performer", "resultsInterpreter"),
    ),
    "Composition": _Layout(
        titles=("title", "type", "event.code"),
        dates=("date",),
        exam_dates=("event.period.start",),
        places=("author", "custodian"),
        studies="event.detail",
        orders="event.detail",
    ),
    "Procedure": _Layout(
        ("code",),
        _PERFORMED,
        _PERFORMED,
        ("performer.onBehalfOf", "performer.actor", "location"),
    ),
    "Condition": _Layout(("code",), ("note.time", "recordedDate")),
    "ImagingStudy": _Layout(("description",), ("note.time", "started")),
}
REPORT_TYPES = tuple(_LAYOUTS)
_DOCUMENTS = ("DocumentReference", "DiagnosticReport", "Composition")
_NOT_IN_FORCE = ("superseded", "cancelled", "not-done", "deprecated")


def is_withdrawn(report: Resource) -> bool:
    statuses = (fields.string(report, "status"), fields.string(report, "docStatus"))
    return "entered-in-error" in statuses


def in_force(resources: Sequence[Resource]) -> list[Resource]:
    """Those of one patient's reports that are not withdrawn, cancelled, superseded or replaced."""
    valid = [each for each in resources if not is_withdrawn(each)]
    revisions = [(each, replaced) for each in valid if (replaced := _replaces(each))]

    def is_replaced(report: Resource) -> bool:
        # Revisions may share an identifier, or by mistake replace each other. Then both are read.
        return any(
            replaced & _names(report) and not _replaces(report) & _names(newer)
            for newer, replaced in revisions
        )

    return [
        each for each in valid if fields.string(each, "status") not in _NOT_IN_FORCE and not is_replaced(each)
    ]


def _names(report: Resource) -> set[object]:
    return {
        fields.reference_to(report),
        *fields.identifiers(report),
        *fields.identifiers(report, "masterIdentifier"),
    }


def _replaces(report: Resource) -> set[object]:
    links = {"link": [each for each in fields.objects(report, "relatesTo") if each.get("code") == "replaces"]}
    urls = fields.strings(links, "link.target.reference") + fields.strings(
        links, "link.targetReference.reference"
    )
    return {
        *filter(None, map(fields.relative, urls)),
        *fields.identifiers(links, "link.target.identifier"),
        *fields.identifiers(links, "link.targetIdentifier"),
    }


def read_report(resource: Resource, store: FhirStore, zone: ZoneInfo) -> Report:
    """The document as it was filed, without the results that it refers to."""
    return ReportReader(store, zone).read(resource, results=False)


class ReportReader:
    def __init__(self, store: FhirStore, zone: ZoneInfo, patient: Collection[str] = ()) -> None:
        """``patient`` is the references of the one whose reports these are, if the caller knows."""
        self._zone = zone
        self._attachments = Attachments(store, patient)
        self.absent = self._attachments.absent
        self._results = prose.Results(store)
        self.places = Places(store)

    @property
    def versions(self) -> list[str]:
        """Of each ``Binary`` and ``Observation`` that was read."""
        return self._attachments.versions + self._results.versions

    def originals(self, resource: Resource) -> list[str]:
        return self._attachments.originals(resource)

    def read_all(self, resources: Sequence[Resource]) -> list[Report]:
        """Those that say anything, or should have."""
        self._results.fetch(resources)
        return [
            report for report in map(self.read, resources) if report.text or report.unreadable or report.exam
        ]

    def read(self, resource: Resource, *, results: bool = True) -> Report:
        kind = fields.string(resource, "resourceType")
        layout = _LAYOUTS.get(kind, _LAYOUTS["DiagnosticReport"])
        absent = Extract(cause=Cause.MISSING if kind == "DocumentReference" else None)
        (filed, cause, confidence), header = self._attachments.read(resource) or (absent, Header())
        texts = [filed, *_own_texts(resource)]
        if results and kind in ("DiagnosticReport", "Composition"):
            owner, laboratory = self._attachments.owner(resource), filed_as_laboratory(resource)
            found = self._results.text(resource, owner, laboratory=laboratory)
            texts, cause = [*texts, found.text], cause or found.cause
        # A generated narrative repeats the fields, in words that would read as mentions of further exams.
        alone = kind in ("DiagnosticReport", "Composition") and not any(texts)
        text = prose.joined(
            [*texts, prose.narrative(resource) if alone else prose.written_narrative(resource)]
        )
        if len(text) > MAX_REPORT_CHARACTERS:
            text, cause = "", Cause.TOO_LARGE
        titles = [name for path in layout.titles for name in exam_names(resource, path)]
        exam = _own_exam(resource, [*titles, *header.names])
        return Report(
            reference=fields.reference_to(resource),
            title=next(iter([*titles, *header.names]), ""),
            date=header.written or fields.day(resource, self._zone, *layout.dates),
            text=text,
            unreadable=cause.value if cause else None,
            ocr_confidence=confidence,
            studies=tuple(_studies(resource, layout)),
            based_on=tuple(fields.references(resource, layout.orders, "ServiceRequest")),
            exam=exam,
            exam_date=(header.performed or fields.day(resource, self._zone, *layout.exam_dates))
            if exam
            else None,
            place=((text or exam) and (header.place or self.places.organisation(resource, *layout.places)))
            or None,
        )


def _own_texts(resource: Resource) -> list[str]:
    return [
        *map(prose.section_text, prose.sections(resource)),
        *fields.strings(resource, "conclusion"),
        *fields.strings(resource, "media.comment"),
        *fields.strings(resource, "outcome.text"),
        *prose.notes(resource),
    ]


def _studies(resource: Resource, layout: _Layout) -> list[str]:
    if resource.get("resourceType") == "ImagingStudy":
        return [fields.reference_to(resource)]
    return fields.references(resource, layout.studies, "ImagingStudy")


def _own_exam(resource: Resource, titles: Sequence[str]) -> str:
    """The exam that the resource is the result of. A report that is only registered has none yet."""
    kind, status = resource.get("resourceType"), fields.string(resource, "status")
    done = status == "completed" if kind == "Procedure" else kind in _DOCUMENTS and status != "registered"
    # A report's code is the exam itself, even a planning CT. A paper's title may be anything.
    is_paper = kind in ("DocumentReference", "Composition")
    if not done or filed_as_laboratory(resource) or (is_paper and any(map(is_not_a_result, titles))):
        return ""
    named = [title for title in titles if names_an_exam(title)]
    placed = [title for title in titles if read_exam(title).regions]
    if named:
        exam = next((title for title in named if title in placed), named[0])
    elif modality := coded_modality(resource, "category", "code"):
        exam = " ".join([modality_name(modality).en, *placed[:1]])
    elif filed_as_imaging(resource) and (placed or kind == "Procedure"):
        exam = next(iter(placed or titles or fields.codes(resource, "code")), "")
    else:
        return ""
    return ", ".join(filter(None, [exam, *site_names(resource, "bodySite")]))
