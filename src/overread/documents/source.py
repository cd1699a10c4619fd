"""What a document is checked against: prose, a JSON record, FHIR resources, or several at once."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

from overread.domain.chart import Patient
from overread.domain.documents import Excerpt
from overread.domain.errors import BadInput, LimitExceeded
from overread.domain.values import Span
from overread.extract.composing import compose
from overread.store import fields
from overread.store.bundles import resources_of
from overread.store.embedded import EmbeddedStore
from overread.store.patients import patient_of
from overread.store.port import Resource
from overread.store.reports import is_withdrawn, read_report

MAX_PROSE_CHARACTERS = 5_000_000
_PROSE_WORDS = 8
_REPORTS = ("DocumentReference", "DiagnosticReport")
_NOTES = ("note.text", "payload.contentString", "valueString")
# The keys under which a plain record names its patient.
_NAME_KEYS = frozenset(
    {"patient", "patientname", "pacient", "jmeno", "prijmeni", "firstname", "lastname", "surname"}
)
_ID_KEYS = frozenset({"mrn", "patientid", "ssn", "rodnecislo", "phone", "telefon", "email"})


@dataclass(frozen=True)
class Passage:
    """One text of the source, composed (NFC)."""

    text: str
    reference: str = ""
    """The resource or field that holds it; empty when the source is plain text."""
    title: str = ""

    def excerpt(self, span: Span) -> Excerpt:
        return Excerpt(text=self.text[span[0] : span[1]], reference=self.reference, span=span)


@dataclass(frozen=True)
class Source:
    passages: tuple[Passage, ...] = ()
    """Plain text; or decoded attachments, conclusions and notes; or a record's free-text fields."""
    record: Any = None
    """The JSON as given (a Bundle too), with its strings composed; None for plain text."""
    resources: tuple[dict[str, Any], ...] = ()
    """The FHIR resources, less any entered in error."""
    unreadable: tuple[str, ...] = ()
    """The references of attachments that could not be read. Absence from the source then proves nothing."""
    is_fhir: bool = False
    partial: bool = False
    """A report was left out, as withdrawn, lost or AI-written. Absence proves nothing then either."""

    def of_type(self, *types: str) -> list[dict[str, Any]]:
        return [resource for resource in self.resources if resource.get("resourceType") in types]

    @property
    def empty(self) -> bool:
        if self.is_fhir:
            return not self.resources
        return not self.passages and all(leaf is None or leaf == "" for _, leaf in _leaves(self.record, ""))

    @property
    def mixes_patients(self) -> bool:
        """Whether its resources are about several patients, other than records that are linked as one."""
        everyone = {"resource": list(self.resources)}
        subjects = {
            reference
            for path in ("resource.subject", "resource.patient")
            for reference in fields.references(everyone, path, "Patient")
        }
        linked = [
            {fields.reference_to(record), *fields.references(record, "link.other", "Patient")}
            for record in self.of_type("Patient")
        ]
        one = {min(subjects)} if subjects else set()
        for _ in linked:
            one = one.union(*(records for records in linked if records & one))
        return not subjects <= one

    def patient(self, known: Patient | None) -> Patient:
        """Everyone whom the source names as a patient, as one record to keep out of prompts."""
        people = [known] if known else []
        if records := {fields.reference_to(record): record for record in self.of_type("Patient")}:
            people.append(patient_of(dict(records)))
        names = fields.strings({"resource": list(self.resources)}, "resource.subject.display")
        contacts = []
        for path, leaf in () if self.is_fhir else _leaves(self.record, ""):
            key = "".join(filter(str.isalpha, path.lower()))
            if isinstance(leaf, str) and not is_prose(leaf):
                names += [leaf] * key.endswith(tuple(_NAME_KEYS))
                contacts += [leaf] * key.endswith(tuple(_ID_KEYS))
        first = people[0] if people else Patient(reference="")
        parts = [part for name in names for part in name.replace(",", " ").split()]
        return first.model_copy(
            update={
                "merged": tuple(reference for person in people for reference in person.references),
                "birth_date": next((person.birth_date for person in people if person.birth_date), None),
                "identifiers": tuple(each for person in people for each in person.identifiers),
                "name_parts": (
                    *parts,
                    *(part for person in people for part in (person.name, *person.name_parts)),
                ),
                "contacts": (*contacts, *(contact for person in people for contact in person.contacts)),
            }
        )


def is_prose(text: str) -> bool:
    """Free text, as against a name, an address or a list of terms."""
    words = text.split(maxsplit=4 * _PROSE_WORDS)
    small = sum(word[0].islower() for word in words)
    return (
        (len(words) >= _PROSE_WORDS and small * 3 >= len(words))
        or (len(words) >= 4 and text.rstrip()[-1] in ".!?" and small > 1)
        or len(words) > 4 * _PROSE_WORDS
    )


def read_source(value: Any) -> Source:
    """``BadInput`` for a Bundle that is malformed."""
    record = _composed(value)
    if isinstance(record, str):
        source = Source(passages=(Passage(record),) if record.strip() else ())
    elif (
        all(
            isinstance(item, dict) and "resourceType" in item
            for item in (record if isinstance(record, list) else [record])
        )
        and record
    ):
        source = _read_fhir(record)
    else:
        texts = (
            (path, leaf) for path, leaf in _leaves(record, "") if isinstance(leaf, str) and is_prose(leaf)
        )
        source = Source(passages=tuple(Passage(text, path) for path, text in texts), record=record)
    if sum(len(passage.text) for passage in source.passages) > MAX_PROSE_CHARACTERS:
        raise LimitExceeded("the source", MAX_PROSE_CHARACTERS, "characters")
    return source


def _read_fhir(record: Any) -> Source:
    given = _resources(record)
    resources = [
        resource
        for resource in given
        if not is_withdrawn(resource)
        and "entered-in-error" not in fields.codes(resource, "verificationStatus")
    ]
    passages, unreadable = [], []
    for passage, whole in _reports(resources):
        passages += [passage] * bool(passage.text.strip())
        unreadable += [passage.reference] * (not whole)
    for resource in resources:
        notes = [
            text
            for path in _NOTES
            for text in fields.strings(resource, path)
            if path != "valueString" or is_prose(text)
        ]
        if notes:
            title = next(iter(fields.words(resource, "code")), "")
            passages.append(Passage("\n\n".join(notes), fields.reference_to(resource), title))
    partial = any(is_withdrawn(one) for one in given if one["resourceType"] in _REPORTS)
    return Source(tuple(passages), record, tuple(resources), tuple(unreadable), is_fhir=True, partial=partial)


def _resources(record: Any) -> list[Resource]:
    try:
        return resources_of(record, "source")
    except BadInput:
        # Nothing is stored, so an id that a store would refuse need not stop the review.
        return resources_of(_without_ids(record), "source")


def _without_ids(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_ids(child) for child in value]
    if not isinstance(value, dict):
        return value
    return {key: _without_ids(child) for key, child in value.items() if key not in ("id", "fullUrl")}


def _reports(resources: Sequence[Resource]) -> Iterator[tuple[Passage, bool]]:
    reports = [resource for resource in resources if resource["resourceType"] in _REPORTS]
    if not reports:
        return
    # An attachment may point to a Binary of the same Bundle, which the reader looks up in a store.
    with closing(EmbeddedStore(None)) as store:
        if binaries := [resource for resource in resources if resource["resourceType"] == "Binary"]:
            store.load([*binaries, *(each for each in resources if each["resourceType"] == "Patient")])
        for resource in reports:
            report = read_report(resource, store, ZoneInfo("UTC"))
            yield Passage(report.text, report.reference, report.title), not report.unreadable


def _composed(value: Any) -> Any:
    if isinstance(value, dict):
        return {_composed(key): _composed(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_composed(child) for child in value]
    return compose(value) if isinstance(value, str) else value


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _leaves(child, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _leaves(child, f"{path}[{index}]")
    else:
        yield path, value
