"""Who a patient is, through any merges."""

from collections.abc import Callable, Collection, Iterable, Sequence

from overread.domain.chart import Identifier, Patient
from overread.domain.dates import PartialDate
from overread.domain.errors import BadInput, LimitExceeded, NotFound
from overread.domain.feed import spellings
from overread.language.folding import fold
from overread.store import fields
from overread.store.port import FhirStore, Resource, escape
from overread.store.portable import is_from_feed

MAX_MERGED_RECORDS = 200


class AmbiguousPatient(BadInput):
    """More than one patient fits, so a person must say which."""

    patients: Sequence[str] = ()

    @classmethod
    def among(cls, patients: Iterable[str]) -> "AmbiguousPatient":
        references = sorted(patients)
        error = cls(f"the identifiers fit more than one patient: {', '.join(references)}")
        error.patients = references
        return error


class _Merges:
    """``Patient.link`` as a graph. A merge may be written on either record, or on both."""

    def __init__(self, store: FhirStore) -> None:
        self._store = store
        self._records: dict[str, Resource | None] = {}
        self._visited: set[str] = set()
        self._links: set[tuple[str, str]] = set()
        self._named: set[tuple[str, str]] = set()

    def record(self, reference: str) -> Resource | None:
        if reference not in self._records:
            self._records[reference] = self._store.read(reference)
        return self._records[reference]

    def successors(self, reference: str) -> list[str]:
        self._visit(reference)
        return [new for old, new in self._links if old == reference and self.record(new)]

    def predecessors(self, reference: str) -> list[str]:
        """Also those that the store has deleted: their studies may still name them."""
        self._visit(reference)
        return [old for old, new in self._links if new == reference]

    def naming(self, references: Collection[str]) -> set[str]:
        """The other records whose own ``link`` names one of these, all of which have been visited."""
        return {this for this, other in self._named if other in references and this not in references}

    def _visit(self, reference: str) -> None:
        if reference in self._visited:
            return
        self._visited.add(reference)
        if len(self._visited) > MAX_MERGED_RECORDS:
            raise LimitExceeded(f"{reference}: the chain of merges", MAX_MERGED_RECORDS, "records")
        for record in filter(
            None, [self.record(reference), *self._store.search("Patient", {"link": reference})]
        ):
            this = fields.reference_to(record)
            self._records.setdefault(this, record)
            for link in fields.objects(record, "link"):
                other = self._store.local(fields.string(link, "other.reference")) or ""
                kind = fields.string(link, "type")
                self._named.add((this, other))
                if other.startswith("Patient/") and kind in ("replaces", "replaced-by"):
                    self._links.add((other, this) if kind == "replaces" else (this, other))


def _reachable(start: str, step: Callable[[str], list[str]]) -> set[str]:
    found, waiting = {start}, [start]
    while waiting:
        new = set(step(waiting.pop())) - found
        found |= new
        waiting += new
    return found


def read_patient(store: FhirStore, reference: str) -> Patient:
    """The record that survives any merges of ``reference``, with those merged into it."""
    patient, named = patient_of(_one_person(store, _Merges(store), reference)), store.local(reference)
    return patient.model_copy(update={"named": named}) if named in patient.merged else patient


def patient_records(store: FhirStore, reference: str) -> tuple[dict[str, Resource | None], list[str]]:
    """A patient's records, and the others that a ``Patient.link`` on either side ties to them.

    A ``seealso`` or ``refer`` link is no merge, so its record is never read as this patient's.
    """
    merges = _Merges(store)
    records = _one_person(store, merges, reference)
    return records, sorted(_unread_links(store, records) | merges.naming(records))


def _one_person(store: FhirStore, merges: _Merges, reference: str) -> dict[str, Resource | None]:
    """The surviving record first, then those merged into it."""
    start = store.local(reference) or ""
    if not start.startswith("Patient/"):
        raise NotFound("the subject is not a Patient of this store")
    later = _reachable(start, merges.successors)
    # The survivor is where every path ends. In a cycle that is several, and all must choose the same one.
    ends = set.intersection(*(_reachable(each, merges.successors) for each in later))
    if not ends:
        raise AmbiguousPatient(f"{start} was merged into more than one patient")
    survivor = min(ends, key=lambda each: ((merges.record(each) or {}).get("active") is False, each))
    if merges.record(survivor) is None:
        raise NotFound(f"{start} is not in the store")
    merged = sorted(_reachable(survivor, merges.predecessors) - {survivor})
    # A record that was also merged into somebody else is nobody's until a person has put that right.
    ours = [each for each in merged if all(new in (survivor, *merged) for new in merges.successors(each))]
    if ours != merged:
        raise AmbiguousPatient(f"{min(set(merged) - set(ours))} was merged into more than one patient")
    return {each: merges.record(each) for each in (survivor, *merged)}


def _unread_links(store: FhirStore, records: dict[str, Resource | None]) -> set[str]:
    everyone = {"record": list(records.values())}
    known = fields.identifiers(everyone, "record.identifier")
    unread = []
    for other in fields.objects(everyone, "record.link.other"):
        url, numbers = fields.string(other, "reference"), fields.identifiers(other)
        is_read = records.get(store.local(url) or "") if url else set(numbers) & set(known)
        if not is_read and "RelatedPerson" not in f"{url} {fields.string(other, 'type')}":
            unread.append(url or fields.string(other, "identifier.value", "display"))
    return set(filter(None, unread))


def patient_of(records: dict[str, Resource | None]) -> Patient:
    reference, *merged = records
    record = records[reference]
    everyone = {"record": list(records.values())}
    names = sorted(
        fields.objects(record, "name"),
        key=lambda name: {"official": 0, "usual": 1, "": 2}.get(fields.string(name, "use"), 3),
    )
    name = next(iter(names), None)
    spelled = " ".join(fields.strings(name, "given") + fields.strings(name, "family"))
    parts = [
        *fields.strings(everyone, "record.name.given"),
        *fields.strings(everyone, "record.name.family"),
        *(word for text in fields.strings(everyone, "record.name.text") for word in text.split()),
    ]
    contacts = [
        text
        for path in ("telecom.value", "address.line", "address.text", "contact.telecom.value")
        for text in fields.strings(everyone, f"record.{path}")
    ]
    try:
        born = PartialDate(fields.string(record, "birthDate")[:10])
    except ValueError:
        born = None
    return Patient(
        reference=reference,
        merged=tuple(merged),
        name=spelled or fields.string(name, "text"),
        birth_date=born,
        sex=fields.string(record, "gender") or None,
        identifiers=tuple(dict.fromkeys(fields.identifiers(everyone, "record.identifier"))),
        name_parts=tuple(dict.fromkeys(part.strip(",") for part in parts)),
        contacts=tuple(dict.fromkeys(contacts)),
    )


def identifier_search(identifier: Identifier) -> str:
    return (f"{escape(identifier.system)}|" if identifier.system else "") + escape(identifier.value)


def named_like(names: Iterable[str], words: Iterable[str]) -> bool:
    """Whether each word starts a part of the names, whatever the case and accents, as FHIR's ``name``."""
    parts = fold(" ".join(names)).replace(",", " ").replace("-", " ").split()
    wanted = fold(" ".join(words)).replace("-", " ").split()
    return bool(wanted) and all(any(part.startswith(word) for part in parts) for word in wanted)


def find_patient(store: FhirStore, identifiers: Sequence[Identifier]) -> Patient | None:
    """The one patient who has any of these. One without a system matches only another without one."""
    spelled = (
        one.model_copy(update={"value": value}) for one in identifiers for value in spellings(one.value)
    )
    wanted = list(dict.fromkeys(one for one in (*identifiers, *spelled) if one.value))
    results = store.search_many([("Patient", {"identifier": identifier_search(each)}) for each in wanted])
    # Compared again here: IRIS matches values regardless of case, and a lenient server matches everyone.
    matches = [
        [fields.reference_to(record) for record in records if identifier in fields.identifiers(record)]
        for identifier, records in zip(wanted, results, strict=True)
    ]
    read: dict[str, Patient] = {each: read_patient(store, each) for each in set().union(*matches)}
    patients: dict[str, Patient] = {}
    for records in matches:
        # A survivor is often given the numbers of the record that was merged into it.
        for each in sorted(records, key=lambda each: (is_from_feed(each), read[each].named is None, each)):
            patients.setdefault(read[each].reference, read[each])
    if len(patients) > 1:
        raise AmbiguousPatient.among(patients)
    return next(iter(patients.values()), None)


def patient_named(store: FhirStore, resource: Resource, reference: Resource) -> str | None:
    """The patient that a ``Reference`` in ``resource`` names, by URL, identifier or contained copy.

    None where it names something else. ``NotFound`` where it names a patient whom the store lacks.
    """
    if target := store.local(fields.string(reference, "reference")):
        return target if target.startswith("Patient/") else None
    kind = fields.target_type(resource, reference)
    if kind not in ("", "Patient"):
        return None
    named = fields.logical_identifiers(resource, reference) or fields.identifiers(reference)
    if patient := find_patient(store, named):
        return patient.reference
    if kind:
        raise NotFound(f"{fields.reference_to(resource)}: its patient is not in the store")
    return None
