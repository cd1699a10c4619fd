"""The resources that start a review: an imaging order, and a patient's place on a tumour board."""

from collections.abc import Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

from overread.domain.chart import Diagnosis, Patient, Trigger
from overread.domain.errors import BadInput, NotFound
from overread.language.boards import is_mdt
from overread.language.exams import is_imaging, read_exam
from overread.store import fields, prose
from overread.store.charts import read_diagnosis
from overread.store.exams import (
    coded_modality,
    exam_names,
    filed_as_imaging,
    filed_as_laboratory,
    order_number,
    site_names,
)
from overread.store.patients import AmbiguousPatient, patient_named, read_patient
from overread.store.port import FhirStore, Resource

_ACTIVE = {
    "ServiceRequest": ("active",),
    "Appointment": ("booked", "arrived", "checked-in"),
    "List": ("current",),
}
_CANCELLED = ("revoked", "cancelled", "entered-in-error", "noshow", "retired")
_BOARD_FIELDS = ("appointmentType", "serviceType", "serviceCategory", "specialty", "code")


class Order(NamedTuple):
    patient: str
    """Empty for a member of a board who could not be found."""
    trigger: Trigger
    named_as: str = ""
    """The identifier or resource through which a board names its member, known before the patient is."""
    problem: NotFound | AmbiguousPatient | None = None

    def read_patient(self, store: FhirStore) -> Patient:
        if self.problem:
            raise self.problem
        return read_patient(store, self.patient)


class _Member(NamedTuple):
    patient: str
    stays: bool = True
    named_as: str = ""
    problem: NotFound | AmbiguousPatient | None = None


def read_triggers(
    resource: Resource, store: FhirStore, zone: ZoneInfo, mdt_types: Sequence[str] = ()
) -> list[Order]:
    """One for each patient that the resource asks a review for; none for a draft or a finished one.

    ``NotFound`` where an order names its patient by an identifier that the store does not have yet. Such a
    member of a board has a ``problem`` instead, and holds up none of the others.
    """
    kind, status = fields.string(resource, "resourceType"), fields.string(resource, "status")
    if kind not in _ACTIVE or status not in (*_ACTIVE[kind], *_CANCELLED):
        return []
    if kind == "ServiceRequest":
        trigger = _exam(resource, zone)
    else:
        trigger = _board(resource, zone) if _is_board(resource, mdt_types) else None
    if trigger is None:
        return []
    cancelled = status in _CANCELLED or resource.get("doNotPerform") is True
    members = [_subject(resource, store)] if kind == "ServiceRequest" else _members(resource, store)
    orders = []
    for patient, stays, named_as, problem in members:
        reasons = () if problem else _reasons(resource, patient, store, zone, alone=len(members) == 1)
        # What is written on a board of several patients could be about any of them.
        note = trigger.note if len(members) == 1 else ""
        own = trigger.model_copy(
            update={"cancelled": cancelled or not stays, "reasons": reasons, "note": note}
        )
        orders.append(Order(patient, own, named_as, problem))
    return orders


def _exam(request: Resource, zone: ZoneInfo) -> Trigger | None:
    modality = coded_modality(request, "code", "orderDetail", "category", "performerType")
    worded = exam_names(request, "code") or exam_names(request, "orderDetail")
    names = worded or fields.codes(request, "code")
    readable = next((name for name in names if is_imaging(name)), None)
    if not (modality or filed_as_imaging(request) or (readable and not filed_as_laboratory(request))):
        return None
    description = next(iter(names), "")
    sites = site_names(request, "bodySite")
    if readable and readable != description:
        # The order's own text is what people know it by; the coded name then says what it is.
        modality = modality or read_exam(readable).modality
        sites = sites or [readable]
    modality = modality or read_exam(description).modality
    times = (
        "occurrenceDateTime", "occurrencePeriod.start", "occurrenceTiming.event",
        "occurrenceTiming.repeat.boundsPeriod.start", "occurrencePeriod.end",
    )  # fmt: skip
    return Trigger(
        kind="exam",
        reference=fields.reference_to(request),
        order=_number(request),
        accession=fields.typed_identifier(request, "ACSN"),
        description=description,
        modality=modality,
        unknown_exam=not (worded or modality),
        note=_note(
            request, *(each for each in fields.strings(request, "orderDetail.text") if each not in names)
        ),
        written=fields.day(request, zone, "authoredOn"),
        body_site=", ".join(sites),
        date=fields.day(request, zone, *times, "authoredOn"),
        start=fields.moment(fields.string(request, *times), zone),
    )


def _note(resource: Resource, *more: str) -> str:
    said = (
        "reasonCode.text",
        "patientInstruction",
        "supportingInfo.display",
        "supportingInformation.display",
    )
    texts = [text for path in said for text in fields.strings(resource, path)]
    return prose.joined([*more, *texts, *prose.notes(resource), prose.written_narrative(resource)])


def _is_board(resource: Resource, mdt_types: Sequence[str]) -> bool:
    return any(is_mdt(text, mdt_types) for text in _board_names(resource)) or any(
        is_mdt(code, mdt_types) for path in _BOARD_FIELDS for code in fields.codes(resource, path)
    )


def _board_names(resource: Resource) -> list[str]:
    return [
        *fields.strings(resource, "description"),
        *fields.strings(resource, "title"),
        *(name for path in _BOARD_FIELDS for name in fields.words(resource, path)),
        *(name for path in _BOARD_FIELDS for name in fields.strings(resource, f"{path}.coding.display")),
    ]


def _board(resource: Resource, zone: ZoneInfo) -> Trigger:
    times = ("start", "requestedPeriod.start", "date")
    return Trigger(
        kind="mdt",
        reference=fields.reference_to(resource),
        order=_number(resource),
        description=next(iter(_board_names(resource)), "MDT"),
        note=_note(resource, *fields.strings(resource, "description"), *fields.strings(resource, "comment")),
        written=fields.day(resource, zone, "created"),
        date=fields.day(resource, zone, *times, "created"),
        start=fields.moment(fields.string(resource, *times), zone),
    )


def _number(resource: Resource) -> str | None:
    return order_number(resource) or fields.string(resource, "identifier.value") or None


def _subject(request: Resource, store: FhirStore) -> _Member:
    name, subject = fields.reference_to(request), fields.first(request, "subject")
    if patient := patient_named(store, request, subject):
        return _Member(patient)
    if fields.identifiers(subject):
        raise NotFound(f"{name}: its patient is not in the store")
    raise BadInput(f"{name}: its subject is not a patient")


def _members(board: Resource, store: FhirStore) -> list[_Member]:
    """Each patient once, and whether they are still on it."""
    named = [
        *(
            (each.get("actor"), each.get("status") != "declined")
            for each in fields.objects(board, "participant")
        ),
        *((each.get("item"), each.get("deleted") is not True) for each in fields.objects(board, "entry")),
        *((subject, True) for subject in fields.objects(board, "subject")),
    ]
    members: dict[str, _Member] = {}
    for reference, stays in named:
        if not isinstance(reference, dict):
            continue
        url = fields.string(reference, "reference")
        numbers = fields.logical_identifiers(board, reference) or fields.identifiers(reference)
        named_as = store.local(url) or next((number.value for number in numbers), url)
        try:
            patient, problem = _member(board, reference, store) or "", None
        except (NotFound, AmbiguousPatient) as error:
            patient, problem = "", error
        if patient or problem:
            first = members.setdefault(patient or named_as, _Member(patient, stays, named_as, problem))
            members[patient or named_as] = first._replace(stays=stays or first.stays)
    return list(members.values())


def _member(board: Resource, reference: Resource, store: FhirStore) -> str | None:
    """A board's list may name each patient through their diagnosis, referral or stay."""
    name, item = fields.reference_to(board), store.local(fields.string(reference, "reference")) or ""
    if item.startswith(("Condition/", "ServiceRequest/", "Encounter/", "EpisodeOfCare/")):
        if (through := store.read(item)) is None:
            raise NotFound(f"{name}: {item} is not in the store")
        subjects = fields.objects(through, "subject") + fields.objects(through, "patient")
        return patient_named(store, through, next(iter(subjects), {}))
    if board["resourceType"] == "List" and fields.identifiers(reference):
        # An appointment's participant may as well be a doctor or a room, but a board lists patients.
        reference = {"type": "Patient"} | reference
    return patient_named(store, board, reference)


def _reasons(
    resource: Resource, patient: str, store: FhirStore, zone: ZoneInfo, *, alone: bool
) -> tuple[Diagnosis, ...]:
    """On a board of several patients a coded reason could be anyone's, so only their own Conditions count."""
    reasons: list[Diagnosis | None] = [
        Diagnosis(
            text=next(iter(fields.words(reason, "code")), ""), codings=tuple(fields.codings(reason, "code"))
        )
        for reason in ({"code": concept} for concept in fields.objects(resource, "reasonCode") if alone)
    ]
    for url in fields.strings(resource, "reasonReference.reference"):
        reference = store.local(url) or ""
        inside = fields.contained(resource, url)
        if inside and alone and inside.get("resourceType") == "Condition":
            diagnosis = read_diagnosis(inside, zone)
            reasons.append(diagnosis and diagnosis.model_copy(update={"reference": None}))
        elif reference.startswith("Condition/"):
            condition = store.read(reference)
            if condition and _is_about(condition, patient, store):
                reasons.append(read_diagnosis(condition, zone))
    return tuple(reason for reason in reasons if reason and (reason.text or reason.codings))


def _is_about(condition: Resource, patient: str, store: FhirStore) -> bool:
    subjects = fields.references(condition, "subject", "Patient")
    try:
        return patient in subjects or any(
            each in read_patient(store, patient).references for each in subjects
        )
    except NotFound:
        return False
