"""What the hospital's store says about one patient, and what starts a review.

A ``reference`` is a relative FHIR reference such as ``ImagingStudy/s1``. A modality is a DICOM code
(PET/CT is ``PT``, a plain X-ray ``DX``). Text is in Unicode form NFC.
"""

from datetime import datetime
from typing import Literal

from pydantic import Field

from overread.domain.dates import PartialDate
from overread.domain.values import Value


class Identifier(Value):
    system: str | None = None
    value: str


class Coding(Value):
    system: str | None = None
    code: str
    display: str | None = None


class Patient(Value):
    reference: str
    merged: tuple[str, ...] = ()
    """The records that ``Patient.link`` says were merged into this one."""
    named: str | None = Field(None, exclude=True)
    """Which of those was asked for, if any. An order goes back to it when a merge is undone."""
    name: str = ""
    birth_date: PartialDate | None = None
    sex: str | None = None
    identifiers: tuple[Identifier, ...] = ()
    name_parts: tuple[str, ...] = ()
    """Every given and family name on any of the records, to keep out of prompts."""
    contacts: tuple[str, ...] = ()
    """Phone numbers, e-mail addresses and street lines, to keep out of prompts."""

    @property
    def asked_for(self) -> str:
        return self.named or self.reference

    @property
    def references(self) -> tuple[str, ...]:
        return (self.reference, *self.merged)


class Diagnosis(Value):
    reference: str | None = None
    text: str = ""
    codings: tuple[Coding, ...] = ()
    date: PartialDate | None = None
    """The earlier of its onset and its recording."""


class Trigger(Value):
    """An imaging order, or a patient's place on a tumour board."""

    kind: Literal["exam", "mdt"]
    reference: str | None = None
    """The ``ServiceRequest``, ``Appointment`` or ``List``; none for one known only from HL7 v2."""
    order: str | None = None
    """The placer order (or appointment) number."""
    accession: str | None = None
    filler: str | None = None
    """The number that radiology's own system gave the order. It is often the accession too."""
    description: str = ""
    modality: str | None = None
    body_site: str = ""
    """The words of the coded body site and laterality."""
    date: PartialDate | None = None
    start: datetime | None = None
    """The time of day, with its zone, where the order gives one."""
    reasons: tuple[Diagnosis, ...] = ()
    """The diagnoses that the order itself gives as its reason."""
    note: str = ""
    """The order's own free text: its notes, its reason in words, NTE and OBR-13. It is read like a report."""
    written: PartialDate | None = None
    """When the order was placed, from which the dates in ``note`` count."""
    unknown_exam: bool = False
    """It is an imaging order with only a code, and one that we cannot name. It may well be a CT."""
    cancelled: bool = False


class Study(Value):
    """An ``ImagingStudy`` that is neither cancelled nor entered in error, or a study in an archive."""

    reference: str
    description: str = ""
    modality: str | None = None
    body_site: str = ""
    date: PartialDate | None = None
    available: bool = True
    """Whether it is in our PACS."""
    place: str | None = None
    """Where it was made, if the resource says."""
    based_on: tuple[str, ...] = ()
    accession: str | None = None
    order: str | None = None
    uid: str | None = None
    """Its DICOM Study Instance UID."""
    archived: bool = False
    """Whether an archive lists it. If the store does not, its reference is ``urn:oid:<uid>``."""
    partner: str | None = None
    """The facility whose archive holds it."""


class Report(Value):
    """A resource with prose about the patient, with its text or why there is none."""

    reference: str
    title: str = ""
    date: PartialDate | None = None
    text: str = ""
    unreadable: str | None = None
    """Why all or part of it could not be read. ``text`` then holds whatever could."""
    ocr_confidence: float | None = None
    """From 0 to 1, of its worst scanned page."""
    studies: tuple[str, ...] = ()
    """The ``ImagingStudy`` resources that it reports on."""
    based_on: tuple[str, ...] = ()
    exam: str = ""
    """The imaging exam that it reports on, where its code, type or CDA title names one."""
    exam_date: PartialDate | None = None
    """When that exam was made, if that is known apart from ``date``."""
    place: str | None = None
    """The organisation that wrote it: its performer, custodian or author."""


class Claim(Value):
    """One line of the insurer's statement. Most lines are not imaging."""

    reference: str | None = None
    """The ``ExplanationOfBenefit``; none for a line of an uploaded table."""
    date: PartialDate | None = None
    provider: str = ""
    procedure: str = ""
    code: str | None = None


class Gap(Value):
    """A part of the record that should have been read and was not. It keeps a case from clearing."""

    kind: str
    """The open item's kind; ``gap_<kind>`` in ``terminology/phrases/priors.toml`` says it in words."""
    subject: str
    """What is missing, such as a reference or a report's number."""
    cause: str = ""


class Chart(Value):
    patient: Patient
    diagnoses: tuple[Diagnosis, ...] = ()
    studies: tuple[Study, ...] = ()
    reports: tuple[Report, ...] = ()
    claims: tuple[Claim, ...] = ()
    gaps: tuple[Gap, ...] = ()
    versions: tuple[str, ...] = ()
    """Each resource that was read, as ``Type/id/_history/version``, for the ``Provenance``."""
    absent: tuple[str, ...] = ()
    """Each ``Binary`` that a report names, and that the store may yet get."""


class Facility(Value):
    """One row of the facility directory."""

    ae_title: str
    name: str
    city: str = ""
    aliases: tuple[str, ...] = ()
    email: str | None = None
    phone: str | None = None
    contact: str | None = None
    """A department or any other words on how to ask for images."""
    icz: tuple[str, ...] = ()
    """The numbers by which Czech insurers name the provider, each of eight digits."""
    icp: tuple[str, ...] = ()
    """Those of its workplaces."""
