"""Everything that the store holds on one patient which bears on their prior imaging."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

from overread.domain.chart import Chart, Claim, Diagnosis, Gap, Patient, Study
from overread.domain.errors import StoreRefused
from overread.store import fields
from overread.store.exams import exam_names, read_study
from overread.store.feed.copies import diagnoses_once, each_once
from overread.store.labels import is_own_summary
from overread.store.patients import find_patient, identifier_search, patient_of, patient_records
from overread.store.places import Places
from overread.store.port import FhirStore, Resource, UnsupportedSearch
from overread.store.portable import is_from_feed
from overread.store.reports import REPORT_TYPES, ReportReader, in_force

_SUBJECT_FIELDS = {
    "Condition": "subject",
    "ImagingStudy": "subject",
    "DocumentReference": "subject",
    "DiagnosticReport": "subject",
    "ExplanationOfBenefit": "patient",
    "Composition": "subject",
    "Procedure": "subject",
}
# A site that granted us only the other types keeps its reviews, with a gap that says what is withheld.
_MAY_BE_WITHHELD = ("Composition", "Procedure")


def read_chart(store: FhirStore, patient: str, zone: ZoneInfo) -> Chart:
    """The chart of the record that survives ``patient``, in an order that does not depend on the store."""
    records, unread = patient_records(store, patient)
    person = patient_of(records)
    found, withheld = _resources(store, person)
    reader = ReportReader(store, zone, person.references)
    places = reader.places
    diagnoses = [(each, one) for each in found["Condition"] if (one := read_diagnosis(each, zone))]
    standing = found | {"Condition": [each for each, _ in diagnoses]}
    reports = reader.read_all(in_force([each for kind in REPORT_TYPES for each in standing[kind]]))
    read = [*filter(None, records.values()), *(resource for each in found.values() for resource in each)]
    return Chart(
        patient=person,
        diagnoses=tuple(diagnoses_once([one for _, one in diagnoses])),
        studies=tuple(filter(None, (_study(each, places, zone) for each in found["ImagingStudy"]))),
        reports=tuple(each_once(reports, found["DocumentReference"] + found["DiagnosticReport"])),
        claims=tuple(
            claim for each in found["ExplanationOfBenefit"] for claim in _claims(each, places, zone)
        ),
        gaps=(
            *(Gap(kind=_kind_of_link(other, records), subject=other) for other in unread),
            *(Gap(kind="withheld", subject=kind) for kind in withheld),
        ),
        versions=tuple(dict.fromkeys([*map(fields.versioned, read), *reader.versions])),
        absent=tuple(reader.absent),
    )


def read_diagnosis(condition: Resource, zone: ZoneInfo) -> Diagnosis | None:
    if {"refuted", "entered-in-error"} & set(fields.codes(condition, "verificationStatus")):
        return None
    dates = (
        fields.day(condition, zone, "onsetDateTime", "onsetPeriod.start", "onsetString"),
        fields.day(condition, zone, "recordedDate"),
    )
    text = ", ".join(fields.words(condition, "code") + fields.words(condition, "bodySite"))
    return Diagnosis(
        reference=fields.reference_to(condition),
        text=text,
        codings=tuple(fields.codings(condition, "code")),
        date=min(filter(None, dates), default=None),
    )


def _kind_of_link(other: str, records: dict[str, Resource | None]) -> str:
    ours = {"record": [record for reference, record in records.items() if is_from_feed(reference)]}
    doubted = is_from_feed(other) or other in fields.strings(ours, "record.link.other.reference")
    return "same-number" if doubted else "linked-record"


def _resources(store: FhirStore, patient: Patient) -> tuple[dict[str, list[Resource]], list[str]]:
    """The patient's resources by type, and the types that the store would not search."""
    query = {"patient": ",".join(patient.references)}
    try:
        results = store.search_many([(kind, query) for kind in _SUBJECT_FIELDS])
        found = dict(zip(_SUBJECT_FIELDS, results, strict=True))
    except StoreRefused:
        found = {}
        for kind in _SUBJECT_FIELDS:
            try:
                found[kind] = list(store.search(kind, query))
            except StoreRefused:
                if kind not in _MAY_BE_WITHHELD:
                    raise
    for kind, resources in found.items():
        for resource in resources:
            owners = fields.references(resource, _SUBJECT_FIELDS[kind], "Patient")
            if not owners or not set(owners) <= set(patient.references):
                # Dropping it would not do: a store that mixes patients may also have left some out.
                raise StoreRefused(
                    f"the store answered a search for {patient.reference} with "
                    f"{fields.reference_to(resource)}, which is not that patient's"
                )
    for resource in _named_by_identifier(store, patient, list(found)):
        found[resource["resourceType"]].append(resource)
    if "Composition" in found:
        found["Composition"] = [one for one in found["Composition"] if not is_own_summary(one)]
    in_order = {kind: sorted(found.get(kind, []), key=fields.reference_to) for kind in _SUBJECT_FIELDS}
    return in_order, [kind for kind in _SUBJECT_FIELDS if kind not in found]


def _named_by_identifier(store: FhirStore, patient: Patient, kinds: list[str]) -> Iterator[Resource]:
    """Resources whose subject is an identifier with no URL, where it fits this patient alone."""
    if not patient.identifiers:
        return
    wanted = ",".join(map(identifier_search, patient.identifiers))
    try:
        results = store.search_many(
            [(kind, {f"{_SUBJECT_FIELDS[kind]}:identifier": wanted}) for kind in kinds]
        )
    except UnsupportedSearch:
        return  # the modifier is optional in FHIR, and a server without it links by URL
    for kind, resources in zip(kinds, results, strict=True):
        for resource in resources:
            subject = fields.first(resource, _SUBJECT_FIELDS[kind])
            named = fields.logical_identifiers(resource, subject)
            if set(named) & set(patient.identifiers) and fields.string(subject, "type") in ("", "Patient"):
                # Where it fits two patients this raises: leaving it out could hide a prior.
                owner = find_patient(store, named)
                if owner and owner.reference == patient.reference:
                    yield resource


def _study(resource: Resource, places: Places, zone: ZoneInfo) -> Study | None:
    study = read_study(resource, zone)
    if study is None or study.available:
        return study
    # The images must be asked for, so the place is worth another read.
    place = places.name(resource, "location") or places.name(resource, "endpoint")
    return study.model_copy(update={"place": place or None})


def _provider(statement: Resource, places: Places) -> str:
    """Its name, or else its number, which the facility directory may know as an IČZ or IČP."""
    named = places.name(statement, "facility") or places.name(statement, "provider")
    return named or places.number(statement, "facility") or places.number(statement, "provider")


def _claims(statement: Resource, places: Places, zone: ZoneInfo) -> Iterator[Claim]:
    status, use = fields.string(statement, "status"), fields.string(statement, "use")
    # A preauthorisation or a predetermination is of care that has not been given.
    if status in ("cancelled", "entered-in-error") or use.startswith("pre"):
        return
    provider = _provider(statement, places)
    billed = fields.day(statement, zone, "billablePeriod.start", "billablePeriod.end")
    lines = [
        *((item, "productOrService") for item in fields.objects(statement, "item")),
        *((done, "procedureCodeableConcept") for done in fields.objects(statement, "procedure")),
    ]
    for line, concept in lines:
        names, codes = exam_names(line, concept)[:1], fields.codes(line, concept)
        if names or codes:
            served = fields.day(line, zone, "servicedDate", "servicedPeriod.start", "date")
            yield Claim(
                reference=fields.reference_to(statement),
                date=served or billed,
                provider=places.name(statement, "locationReference", line) or provider,
                procedure=", ".join(names + fields.words(line, "bodySite")),
                code=next(iter(codes), None),
            )
