"""The patient and the diagnoses of an HL7 v2 message."""

import re
from collections.abc import Iterable
from zoneinfo import ZoneInfo

from overread.domain.chart import Coding, Diagnosis
from overread.domain.feed import FeedDiagnosis, PatientNumber, Person, is_a_number
from overread.intake.hl7 import Fault, Message, Segment, read_time

MAX_NUMBER = 200
"""Characters of an identifier."""
MAX_DIAGNOSES = 100

_OID = re.compile(r"[0-2](\.[0-9]+){2,}")
SEXES = {"M": "male", "F": "female", "Z": "female", "Ž": "female"}
# HL7 table 0203: an account's or a visit's number, which a mother and her newborn may share.
_NOT_THE_PATIENTS = ("AN", "VN")
# The Czech health insurers' codes, which some senders list among a patient's numbers.
_INSURERS = ("111", "201", "205", "207", "209", "211", "213")
_ICD10 = "http://hl7.org/fhir/sid/icd-10"
_SYSTEMS = {
    "I10": _ICD10, "ICD10": _ICD10, "MKN10": _ICD10, "MKN": _ICD10,
    "I10C": f"{_ICD10}-cm", "ICD10CM": f"{_ICD10}-cm",
    "SCT": "http://snomed.info/sct", "SNM": "http://snomed.info/sct",
}  # fmt: skip


def read_person(pid: Segment) -> Person:
    if not (numbers := patient_numbers(pid)):
        raise pid.refusal(Fault.MISSING, 3, "the patient has no identifier")
    places = ((11, 1), (13, 1), (13, 4), (13, 7), (13, 12), (14, 1))
    contacts = (
        pid.get(field, part, repetition=at) for field, part in places for at in pid.repetitions(field)[:3]
    )
    return Person(
        numbers=numbers,
        name=patient_name(pid),
        birth_date=pid.day(7),
        sex=SEXES.get(pid.get(8).upper()),
        contacts=tuple(dict.fromkeys(contact[:MAX_NUMBER] for contact in contacts if contact)),
    )


def patient_name(pid: Segment) -> str:
    return " ".join(filter(None, (pid.get(5, 2), pid.get(5))))[:MAX_NUMBER]


def patient_numbers(pid: Segment) -> tuple[PatientNumber, ...]:
    # Before version 2.3.1 the patient's number could stand in PID-2 alone.
    return read_numbers(pid, 3) or read_numbers(pid, 2)


def read_numbers(segment: Segment, field: int) -> tuple[PatientNumber, ...]:
    """Each CX of a field, with its assigning authority."""
    numbers = []
    for at in segment.repetitions(field):
        value = segment.get(field, repetition=at)
        namespace, universal, kind = (segment.get(field, 4, part, repetition=at) for part in (1, 2, 3))
        if max(map(len, (value, namespace, universal))) > MAX_NUMBER:
            raise segment.refusal(Fault.DATA_TYPE, field, f"over the limit of {MAX_NUMBER} characters")
        if _names_a_patient(value, namespace, segment.get(field, 5, repetition=at).upper()):
            system = _system(universal, kind.upper()) or _system(namespace, "") or universal
            numbers.append(PatientNumber(value=value, namespace=namespace, universal=system))
    return tuple(dict.fromkeys(numbers))


def _names_a_patient(value: str, namespace: str, kind: str) -> bool:
    of_insurance = kind in ("HC", "NII", "NIIP", "SN") or re.search("ZP|POJ", namespace.upper())
    return is_a_number(value) and kind not in _NOT_THE_PATIENTS and not (value in _INSURERS and of_insurance)


def _system(name: str, kind: str) -> str:
    if _OID.fullmatch(name) or (name[:1].isdigit() and kind == "ISO"):
        return f"urn:oid:{name}"
    if name.startswith(("urn:", "http://", "https://")):
        return name
    return f"urn:uuid:{name.lower()}" if name and kind in ("UUID", "GUID") else ""


def read_diagnoses(segments: Iterable[Segment], zone: ZoneInfo) -> tuple[Diagnosis, ...]:
    """From each DG1, and from each OBR's reasons for the study."""
    found = []
    for segment in segments:
        if segment.name == "OBR":
            found += [_diagnosis(segment, 31, at) for at in segment.repetitions(31)]
        elif segment.get(21) != "D":  # the action code for a deleted one
            diagnosis, made = _diagnosis(segment, 3, 0), read_time(segment.get(5), zone)
            said = {"text": diagnosis.text or segment.text(4), "date": made[0] if made else None}
            found.append(diagnosis.model_copy(update=said))
    return tuple(dict.fromkeys(one for one in found if one.text or one.codings))


def read_conditions(message: Message, segments: Iterable[Segment]) -> tuple[FeedDiagnosis, ...]:
    """Each DG1, for the chart. One without a date was known by the day of its message."""
    found = []
    for dg1 in [segment for segment in segments if segment.name == "DG1"][:MAX_DIAGNOSES]:
        told = _diagnosis(dg1, 3, 0)
        if (text := told.text or dg1.text(4)) or told.codings:
            day, withdrawn = dg1.day(5) or message.header.msh.day(7), dg1.get(21) == "D"
            found.append(FeedDiagnosis(text=text, codings=told.codings, date=day, withdrawn=withdrawn))
    return tuple(found)


def _diagnosis(segment: Segment, field: int, at: int) -> Diagnosis:
    code, text, system = (segment.text(field, part, repetition=at) for part in (1, 2, 3))
    if not system and not re.fullmatch(r"[A-Z]?[0-9][0-9A-Z.]*", code):  # free text where the code belongs
        return Diagnosis(text=text or code)
    named = _SYSTEMS.get(system.upper().replace("-", ""), system or None)
    return Diagnosis(
        text=text, codings=(Coding(system=named, code=code, display=text or None),) if code else ()
    )
