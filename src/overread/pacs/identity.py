"""Whether a study in an archive is this patient's. Names are never compared: archives garble them."""

import re
from contextlib import suppress
from typing import Literal

from overread.domain.chart import Patient
from overread.domain.dates import PartialDate
from overread.pacs.port import Attributes
from overread.settings.archives import Archive

KEYS = ("PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientSex")
_BIRTH_NUMBER = re.compile(r"([0-9]{6})/?([0-9]{3,4})")
_SEXES = {"M": "male", "F": "female"}


def patient_ids(patient: Patient, archive: Archive) -> list[str]:
    """The patient's identifiers in the archive's system, that of the surviving record first."""
    return [each.value for each in patient.identifiers if each.system == archive.identifier_system]


def spellings(patient: Patient, archive: Archive) -> list[str]:
    """Each Patient ID to ask for. A birth number is the same with its slash and without."""
    found = []
    for value in patient_ids(patient, archive):
        parts = _BIRTH_NUMBER.fullmatch(value)
        slash = parts and _is_birth_number(value, patient)
        found += [value, "".join(parts.groups()), "/".join(parts.groups())] if parts and slash else [value]
    return list(dict.fromkeys(found))


def _is_birth_number(value: str, patient: Patient) -> bool:
    """A hospital's own number may have ten digits too, but does not begin with the year and day of birth."""
    born = patient.birth_date or ""
    return "/" in value or len(born) < 10 or (value[:2], value[4:6]) == (born[2:4], born[8:])


def can_be_asked(patient_id: str) -> bool:
    """``*`` and ``?`` are wildcards, and a backslash or a comma parts the values of a list."""
    return patient_id.isprintable() and not set(patient_id) & set("*?\\,")


def whose(found: Attributes, patient: Patient, archive: Archive) -> Literal["ours", "another", "doubtful"]:
    issuer, born = found["IssuerOfPatientID"], dicom_date(found["PatientBirthDate"])
    if not found["PatientID"]:  # it matched the query, and does not say that it is somebody else's
        return "doubtful"
    if found["PatientID"] not in spellings(patient, archive) or (
        archive.issuer and issuer not in ("", archive.issuer)
    ):
        return "another"
    same_birth = born.overlaps(patient.birth_date) if born and patient.birth_date else None
    sex = _SEXES.get(found["PatientSex"].upper())
    if same_birth is False or (sex and patient.sex in _SEXES.values() and sex != patient.sex):
        return "doubtful"
    # Where only one side names an issuer, the Patient ID alone could be another hospital's.
    return "ours" if same_birth or issuer == (archive.issuer or "") else "doubtful"


def dicom_date(text: str) -> PartialDate | None:
    if parts := re.fullmatch(r"([0-9]{4})[.-]?([0-9]{2})?[.-]?([0-9]{2})?", text):
        with suppress(ValueError):
            return PartialDate("-".join(filter(None, parts.groups())))
    return None
