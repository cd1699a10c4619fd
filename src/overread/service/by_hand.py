"""A check that a Collector starts, with no order from the hospital's system."""

from datetime import date, datetime, time
from itertools import islice
from typing import Literal

from overread.domain.actions import Author
from overread.domain.chart import Identifier, Patient, Trigger
from overread.domain.dates import PartialDate
from overread.domain.errors import BadInput, NotFound
from overread.domain.feed import spellings
from overread.domain.values import digest
from overread.language.exams import is_imaging, read_exam, repeats
from overread.language.folding import fold
from overread.priors.candidates import reading_of
from overread.service import audit_trail
from overread.service.boards import meetings
from overread.service.case_records import Case
from overread.service.refusals import Refusal
from overread.service.runtime import Service
from overread.service.worklist import CaseRow, Filter
from overread.store import fields
from overread.store.patients import AmbiguousPatient, identifier_search, read_patient
from overread.store.port import escape

ORDER_PREFIX = "HAND-"
MAX_FOUND = 20
_SHORTEST_SEARCH, _MAX_WORDS = 2, 5


def started_by_hand(row: CaseRow) -> bool:
    return row.reference is None and (row.order or "").startswith(ORDER_PREFIX)


def find_patients(service: Service, who: Author, text: str) -> list[Patient]:
    """By a whole number, or by the starts of names. One more than ``MAX_FOUND`` says that there are more."""
    store, text = service.store, " ".join(text.split())
    if len(text) < _SHORTEST_SEARCH:
        return []
    numbers = ",".join(
        identifier_search(Identifier(value=one)) for one in dict.fromkeys([text, *spellings(text)])
    )
    records = list(islice(store.search("Patient", {"identifier": numbers}), MAX_FOUND + 1))
    if not records and (words := text.replace(",", " ").split()[:_MAX_WORDS]):
        records = list(islice(store.search("Patient", {"name": list(map(escape, words))}), MAX_FOUND + 1))
    found: dict[str, Patient] = {}
    for record in records:
        try:
            patient = read_patient(store, fields.reference_to(record))
        except (NotFound, AmbiguousPatient):
            continue
        found.setdefault(patient.reference, patient)
    event = audit_trail.read_event(service, "patient-search", who, text, found)
    audit_trail.record_briefly(service, [event])
    return sorted(found.values(), key=lambda one: (fold(one.name), one.birth_date or ""))


def patient_for_check(service: Service, who: Author, reference: str) -> Patient:
    """To show, which goes on record."""
    patient = read_patient(service.store, reference)
    event = audit_trail.read_event(service, "patient-search", who, reference, [patient.reference])
    audit_trail.record_briefly(service, [event])
    return patient


def start_check(
    service: Service,
    who: Author,
    reference: str,
    kind: Literal["exam", "mdt"],
    name: str,
    day: date,
    at: time | None = None,
    note: str = "",
) -> CaseRow:
    """A patient who already has this exam or board on that day gets that case, and no second one."""
    name, records = " ".join(name.split()), service.case_records
    if kind == "exam" and not is_imaging(name):
        raise Refusal("not_imaging", "name")
    if not name:
        raise Refusal("no_board", "name")
    if day < records.open_since() or day.year > records.today().year + 5:
        raise Refusal("day_out_of_reach", "day")
    patient = read_patient(service.store, reference)
    clock = f"{at:%H:%M}" if at else ""
    for row in service.worklist.all(Filter(patients=patient.references, kinds=[kind])):
        same = row.day == day.isoformat() and row.state != "cancelled" and _covers(row, name)
        if same and (kind == "exam" or not (clock and row.time) or row.time == clock):
            return row
    if kind == "mdt" and at is None:
        at = _start_of_only_meeting(service, name, day)
    trigger = Trigger(
        kind=kind,
        order=ORDER_PREFIX + digest(patient.reference, kind, fold(name), day, clock)[:8].upper(),
        description=name,
        modality=read_exam(name).modality if kind == "exam" else None,
        date=PartialDate(day),
        start=datetime.combine(day, at, service.settings.timezone) if at else None,
        note=note.strip(),
        written=PartialDate(records.today()),
    )
    opened = service.priors.open(patient, trigger)
    assert opened is not None
    service.ledger.audit("start-check", who, opened.id, opened.patient)
    return opened


def _covers(row: CaseRow, name: str) -> bool:
    """An exam of that modality which takes in all the named regions needs the same priors, or more."""
    if fold(row.title).split() == fold(name).split():
        return True
    return (
        row.kind == "exam" and row.trigger is not None and repeats(read_exam(name), reading_of(row.trigger))
    )


def _start_of_only_meeting(service: Service, name: str, day: date) -> time | None:
    """With its time, the place stays in that meeting when the board gets a second one that day."""
    rows = service.worklist.all(Filter(board_day=day.isoformat()))
    found = [one for one in meetings(row for row in rows if _covers(row, name)) if one.rows]
    return time.fromisoformat(found[0].first.time) if len(found) == 1 and found[0].first.time else None


def cancel_check(service: Service, who: Author, row: CaseRow) -> Case:
    """No order system will ever cancel it."""
    if not started_by_hand(row):
        raise BadInput("only a check that was started by hand is cancelled here; cancel the order itself")
    case = service.case_records.cancel(row.id, who)
    service.requests.reconcile(case)
    service.ledger.audit("cancel-check", who, case.id, case.row.patient)
    return case
