"""What an AI-written document in the store is checked against."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from overread.domain.chart import Gap, Patient
from overread.domain.errors import BadInput, NotFound, StoreRefused
from overread.settings import Settings
from overread.store import fields
from overread.store.exams import filed_as_laboratory
from overread.store.labels import is_ai_note, tokens
from overread.store.port import FhirStore, Resource
from overread.store.portable import is_from_feed
from overread.store.reports import ReportReader, in_force, is_withdrawn

LAB_PACK, NOTE_PACK = "lab-summary", "clinical-note"
# The parts of a patient's record that a note can contradict.
_RECORD = (
    "AllergyIntolerance",
    "Condition",
    "ImagingStudy",
    "MedicationRequest",
    "MedicationStatement",
    "Procedure",
)
_REPORTS = ("DocumentReference", "DiagnosticReport")


class Sources(NamedTuple):
    pack: str
    bundle: Any
    versions: list[str]
    absent: list[str]
    gaps: list[Gap]


class Filed(NamedTuple):
    """A patient's documents."""

    documents: list[Resource]
    successors: dict[str, Resource]
    """Those that replace another, by the reference of that other."""


class DocumentSources:
    def __init__(self, settings: Settings, store: FhirStore, has_case: Callable[[str], bool]) -> None:
        self._settings, self._store, self._has_case = settings, store, has_case

    def of(self, document: Resource, patient: Patient, filed: Filed) -> Sources:
        named = self._related(document, patient)
        newest = [_newest(one, filed.successors) for one in named]
        related = [one for one in newest if not self._is_ai_written(one)]
        gaps = [] if related else _gaps("ai-written", newest)
        pack = self._pack(document, related)
        standing = _references(in_force([*filed.documents, *related]))
        withdrawn = [
            one
            for one in related
            if one["resourceType"] in _REPORTS and fields.reference_to(one) not in standing
        ]
        void = _references(withdrawn) | _references(self._results(withdrawn))
        related = [one for one in related if fields.reference_to(one) not in void]
        addenda = self._addenda([one for one in named if not self._is_ai_written(one)] + related, filed)
        # The checks cannot tell which words an addendum takes back.
        gaps += _gaps("withdrawn", withdrawn) + _gaps("appended", addenda)
        related += addenda
        record = [] if pack == LAB_PACK else self._record(patient)
        unique = {fields.reference_to(one): one for one in related + record}
        reader = ReportReader(self._store, self._settings.timezone)
        resources = [_as_source(unique[name], reader) for name in sorted(unique)]
        if patient.merged:
            links = [{"other": {"reference": other}, "type": "replaces"} for other in patient.merged]
            resources.append(
                {"resourceType": "Patient", "id": patient.reference.split("/")[1], "link": links}
            )
        entries = [{"resource": one} for one in resources]
        versions = [*map(fields.versioned, named + newest + addenda + record), *reader.versions]
        bundle = {"resourceType": "Bundle", "type": "collection", "entry": entries}
        return Sources(pack, bundle, versions, reader.absent, gaps)

    def filed(self, patient: Patient) -> Filed:
        searches = [("DocumentReference", {"patient": reference}) for reference in patient.references]
        found = self._only_of(patient, [one for some in self._store.search_many(searches) for one in some])
        valid = [one for one in found if not is_withdrawn(one)]
        return Filed(found, {target: one for one in valid for target in self.replaced_by(one)})

    def replaced_by(self, document: Resource) -> set[str]:
        links = (link for link in fields.objects(document, "relatesTo") if link.get("code") == "replaces")
        targets = {self._store.local(fields.string(link, "target.reference")) for link in links}
        return {target for target in targets if target and target != fields.reference_to(document)}

    def fetch(self, reference: str) -> Resource:
        resource = self._store.read(reference)
        if resource is None:
            raise NotFound(f"{reference} is not in the store")
        return resource

    def _is_ai_written(self, resource: Resource) -> bool:
        """One machine's note would bear out another's invention. One sent to ``$review`` needs no marker."""
        marked = is_ai_note(resource, self._settings.ai_markers)
        return marked or self._has_case(fields.reference_to(resource))

    def _addenda(self, sources: list[Resource], filed: Filed) -> list[Resource]:
        """The documents in force that append one of these, or one another."""
        waiting = [one for one in filed.documents if "relatesTo" in one and not is_withdrawn(one)]
        found: list[Resource] = []
        for source in chain(sources, found):
            found += [one for one in waiting if one not in found and self._appends(one, source)]
        newest = in_force([_newest(one, filed.successors) for one in found])
        return [one for one in newest if not self._is_ai_written(one)]

    def _appends(self, document: Resource, source: Resource) -> bool:
        numbers = {*fields.identifiers(source), *fields.identifiers(source, "masterIdentifier")}
        return any(
            self._store.local(fields.string(link, "target.reference")) == fields.reference_to(source)
            or not numbers.isdisjoint(fields.identifiers(link, "target.identifier"))
            for link in fields.objects(document, "relatesTo")
            if link.get("code") == "appends"
        )

    def _results(self, reports: list[Resource]) -> list[Resource]:
        results = self._linked(reports, "result")
        return results + self._linked(reports + results, "hasMember")

    def _related(self, document: Resource, patient: Patient) -> list[Resource]:
        """What the document says it was written from, with the results of a laboratory report."""
        links = [link for link in fields.objects(document, "relatesTo") if link.get("code") != "replaces"]
        found = self._linked([document], "context.related") + self._linked(links, "target")
        found += self._numbered(document, patient)
        if not found and self._pack(document, []) == LAB_PACK:
            found = self._latest_results(document, patient)
        return self._only_of(patient, found + self._results(found))

    def _numbered(self, document: Resource, patient: Patient) -> list[Resource]:
        """A report that came by HL7 has no URL that the writer could know, but has its filler's number."""
        links = (link for link in fields.objects(document, "context.related") if not link.get("reference"))
        numbers = {one.value for link in links for one in fields.identifiers(link)}
        reports = self._reports(patient, _REPORTS) if numbers else []
        found = [one for one in reports if numbers & {*fields.strings(one, "identifier.value")}]
        found = in_force(found) or found  # a withdrawn report must not give way to another day's
        return [one for one in found if not is_from_feed(one["id"])] or found

    def _latest_results(self, document: Resource, patient: Patient) -> list[Resource]:
        """For a summary that names no source: the feed's results of the last day up to its own."""
        zone = self._settings.timezone
        written = fields.day(document, zone, "date", "meta.lastUpdated")
        dated = [
            (day, one)
            for one in in_force(self._reports(patient, ["DiagnosticReport"]))
            if is_from_feed(one["id"]) and "result" in one and filed_as_laboratory(one)
            if (day := fields.day(one, zone, "effectiveDateTime", "issued")) and day <= (written or day)
        ]
        last = max((day for day, _ in dated), default=None)
        return [one for day, one in dated if day == last]

    def _reports(self, patient: Patient, kinds: Sequence[str]) -> list[Resource]:
        searches = [(kind, {"patient": ",".join(patient.references)}) for kind in kinds]
        return [one for found in self._store.search_many(searches) for one in found]

    def _linked(self, nodes: list[Resource], path: str) -> list[Resource]:
        linked = []
        for url in (url for node in nodes for url in fields.strings(node, f"{path}.reference")):
            reference = self._store.local(url)
            if reference is None:
                raise BadInput("the document names a source that is not a resource of this store")
            linked.append(self.fetch(reference))
        return linked

    def _record(self, patient: Patient) -> list[Resource]:
        searches = [(kind, {"patient": reference}) for kind in _RECORD for reference in patient.references]
        return self._only_of(patient, [one for found in self._store.search_many(searches) for one in found])

    def _only_of(self, patient: Patient, resources: list[Resource]) -> list[Resource]:
        for resource in resources:
            named = {
                one for path in ("subject", "patient") for one in fields.references(resource, path, "Patient")
            }
            if not named <= set(patient.references):
                raise StoreRefused(f"{fields.reference_to(resource)} belongs to another patient")
        return resources

    def _pack(self, document: Resource, related: list[Resource]) -> str:
        types = tokens(document, "type")
        chosen = next((pack for code, pack in self._settings.document_packs.items() if code in types), None)
        kinds = {one["resourceType"] for one in related}
        return chosen or (
            LAB_PACK if "Observation" in kinds and "DocumentReference" not in kinds else NOTE_PACK
        )


def _as_source(resource: Resource, reader: ReportReader) -> Resource:
    """Without what a server rewrites, and with a report's text inline, wherever it was kept."""
    plain = {name: value for name, value in resource.items() if name != "meta"}
    if resource["resourceType"] not in _REPORTS:
        return plain
    report = reader.read(resource, results=False)
    if report.unreadable or not report.text:
        return plain
    attachment = {
        "contentType": "text/plain; charset=utf-8",
        "data": b64encode(report.text.encode()).decode(),
    }
    if resource["resourceType"] == "DocumentReference":
        return plain | {"content": [{"attachment": attachment}]}
    return {name: value for name, value in plain.items() if name != "conclusion"} | {
        "presentedForm": [attachment]
    }


def _references(resources: Iterable[Resource]) -> set[str]:
    return set(map(fields.reference_to, resources))


def _gaps(kind: str, resources: Iterable[Resource]) -> list[Gap]:
    return [Gap(kind=kind, subject=reference) for reference in sorted(_references(resources))]


def _newest(resource: Resource, successors: dict[str, Resource]) -> Resource:
    """A corrected transcript often comes as a new document. Bounded, as two may replace each other."""
    for _ in successors:
        resource = successors.get(fields.reference_to(resource), resource)
    return resource
