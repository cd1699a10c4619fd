"""The patient's other cases, whose reviews take over what Collectors have said of the patient."""

from collections.abc import Sequence
from contextlib import suppress

from overread.domain.errors import OverreadError
from overread.service.case_records import Case, CaseRecords
from overread.service.worklist import CaseRow, Filter
from overread.store.patients import read_patient


def other_cases(records: CaseRecords, case: Case, patients: Sequence[str]) -> list[CaseRow]:
    """Closed and cancelled ones too.

    After a merge is undone, a row names the survivor until its next review, if it ever has one. So a case
    is also found by what it has read, and belongs to the patient that its order names.
    """
    found = (*records.worklist.all(Filter(patients=patients)), *records.resting_on(patients))
    rows = {row.id: row for row in found if row.id != case.id and row.kind != "document"}
    return [row for row in rows.values() if (row.subject or row.patient) in patients]


def review_other_cases(records: CaseRecords, case: Case) -> None:
    patients: Sequence[str] = [case.row.patient or ""]
    with suppress(OverreadError):  # the case is saved, whether or not merged records can be read now
        patients = read_patient(records.ledger.store, patients[0]).references
    rows = records.open_cases(patients)
    records.request_reviews(row for row in rows if row.id != case.id and row.kind != "document")
