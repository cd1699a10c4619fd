"""A case as the ledger has it, and the one way to add to it, which keeps its worklist row in step."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import takewhile
from typing import Any

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import cases as _cases
from overread.db.tables import uncounted_cases as _uncounted
from overread.domain.actions import Addition, Author, ImageRequest, RecordRequest, Statement
from overread.domain.chart import Patient, Trigger
from overread.domain.errors import Conflict, NotFound, Unavailable
from overread.domain.trace import Trace
from overread.ledger.basic import UNTRUSTED, Entry
from overread.ledger.chain import Chain
from overread.ledger.fold import Active, fold
from overread.ledger.fold_amendments import last_words
from overread.ledger.fold_priors import PastVerdict, past_verdicts
from overread.ledger.ledger import Ledger, claimed_cases
from overread.ledger.records import Cancellation, Draft, override
from overread.ledger.steps import steps_of
from overread.priors.state import ActivePrior, name_prior
from overread.service.case_figures import note_figures
from overread.service.due_tasks import DueTasks
from overread.service.evidence import RULES, Evidence
from overread.service.feed_losses import FeedLosses
from overread.service.open_requests import OpenRequests
from overread.service.progress import Progress
from overread.service.worklist import CaseRow, Filter, MissingPrior, Worklist
from overread.settings.site import SiteSettings
from overread.store.patients import read_patient

# How often a write of the system's own is made again after a Collector's got in first.
_ATTEMPTS = 8

_COUNTED_AT_ONCE = 500

RowChange = Callable[[CaseRow], CaseRow]


@dataclass(frozen=True)
class Case:
    row: CaseRow
    chain: Chain
    active: Active

    @property
    def id(self) -> str:
        return self.row.id

    @property
    def head(self) -> str | None:
        """The record that an action must name as the last one it saw."""
        return self.chain.head and self.chain.head.record

    def entry(self, record: str) -> Entry:
        """A record by its id, or by enough of its start."""
        found = [entry for entry in self.chain.entries if record and entry.id.startswith(record)]
        if len(found) != 1:
            raise NotFound("this case has no such record")
        return found[0]

    def prior(self, candidate: str) -> ActivePrior:
        prior = self.active.priors.prior(candidate) if self.active.priors else None
        if prior is None:
            raise NotFound("this case has no such prior")
        return prior

    def carried_from(self, record: str) -> str | None:
        """The other case of the patient that first had the prior or the statement which a record added."""
        body = self.entry(record).record.body
        origin = body.copy_of if isinstance(body, Addition | Statement) else None
        return origin.case if origin and origin.case != self.id else None

    def past_verdicts(self, candidate: str) -> list[PastVerdict]:
        """Every verdict that a prior has had, oldest first."""
        among = self.active.priors.review.candidates if self.active.priors else ()
        return list(past_verdicts(steps_of(self.chain.entries), self.prior(candidate).candidate, among))


@dataclass(frozen=True)
class Reviewed:
    """How one request for a review ended."""

    case: Case
    cached: bool = False
    fallback: bool = False
    judge_away: bool = False
    """The model could not be reached, so trying again later should help."""


class CaseRecords:
    def __init__(
        self, settings: SiteSettings, database: Database, ledger: Ledger, today: date | None = None
    ) -> None:
        """``today`` stops the calendar, for a sample hospital whose dates are fixed."""
        self.ledger = ledger
        self.worklist = Worklist(database)
        self.due_tasks = DueTasks(database)
        self.evidence = Evidence(database)
        self.feed_losses = FeedLosses(database, ledger.store)
        self.open_requests = OpenRequests(database)
        self.on_queued: Callable[[], None] = lambda: None
        """Called when a review becomes due. The row is the durable request; this saves a wait."""
        self.closed = False
        """A stop cuts a judge short, and what it then falls back on must not be recorded."""
        self._settings = settings
        self._database = database
        self._today = today

    def today(self) -> date:
        return self._today or self.real_today()

    def real_today(self) -> date:
        """A case is opened on this day, so that a sample's cases are open to every other process too."""
        return datetime.now(self._settings.timezone).date()

    def open_since(self) -> date:
        """A case whose ``last_day`` is earlier has closed."""
        return self.today() - timedelta(days=self._settings.close_after_days)

    def is_open(self, row: CaseRow) -> bool:
        return row.state != "cancelled" and row.last_day >= self.open_since()

    def open_cases(self, patients: Sequence[str]) -> list[CaseRow]:
        rows = self.worklist.all(Filter(patients=patients, open_on=self.open_since()))
        return [row for row in rows if row.state != "cancelled"]

    def resting_on(self, references: Sequence[str]) -> list[CaseRow]:
        """The cases, open or not, whose last review read or looked for one of these."""
        return list(filter(None, map(self.worklist.find, self.evidence.cases_on(references))))

    def affected_by(self, references: Sequence[str]) -> list[CaseRow]:
        """The open cases that rest on one of these, or whose patient it is."""
        rows = (*filter(self.is_open, self.resting_on(references)), *self.open_cases(references))
        return list({row.id: row for row in rows}.values())

    def load(self, case: str) -> Case:
        """Read and verify a case's records. Damage found here reaches the worklist too."""
        row = self.worklist.get(case)
        chain = self.ledger.read(case)
        active = fold(chain)
        if (chain.entries or chain.damage) and (row.standing, row.head) != (
            active.standing,
            chain.head and chain.head.record,
        ):
            with self._database.write() as connection:
                current = self.worklist.lock(connection, case)
                # Where another writer has moved the row meanwhile, theirs is the newer.
                if current.head == row.head:
                    row = _folded(current, active, chain)
                    if chain.damage and self.is_open(row):
                        row = queued(row)  # the lost record may be the newest review
                    self.worklist.save(connection, row)
                    self._derive(connection, chain, active)
        return Case(row, chain, active)

    def append(
        self,
        case: Case,
        drafts: Sequence[Draft],
        *,
        read: Sequence[str] = (),
        change: RowChange = lambda row: row,
    ) -> Case:
        """Add records and update the row, in one transaction. ``Conflict`` if ``case`` is stale."""
        if case.row.patient is None:
            raise NotFound("this case is still waiting for its patient")
        if self.closed:
            raise Unavailable("the service stopped during the review")
        written: list[Case] = []
        standing = fold(case.chain, drafts).standing

        def update_row(connection: sa.Connection, chain: Chain) -> None:
            row, active = change(self.worklist.lock(connection, case.id)), fold(chain)
            fresh = chain.entries[len(case.chain.entries) :]
            written.append(Case(self._save_folded(connection, row, active, chain, fresh), chain, active))

        self.ledger.append(case.chain, case.row.patient, drafts, standing, read=read, alongside=update_row)
        if written[0].row.progress.due:
            self.on_queued()
        return written[0]

    def conclude(
        self,
        case: Case,
        drafts: Sequence[Draft],
        *,
        asked: int,
        read: Sequence[str] = (),
        awaits: str | None = None,
    ) -> Case:
        """End a review that began when the row's counter stood at ``asked``."""

        def done(row: CaseRow) -> CaseRow:
            return row.advanced(lambda progress: progress.concluded(asked, awaits))

        if drafts:
            return self.append(case, drafts, read=read, change=done)
        if done(case.row) == case.row:
            return case
        return Case(self.worklist.update(case.id, done), case.chain, case.active)

    def insist(self, case: Case, write: Callable[[Case], Case]) -> Case:
        """Make a write of the system's own, again on the newer case if somebody else got in first."""
        for _ in range(_ATTEMPTS):
            try:
                return write(case)
            except Conflict:
                case = self.load(case.id)
        raise Unavailable("the case keeps changing under its review")

    def admit(
        self,
        connection: sa.Connection,
        row: CaseRow,
        patient: Patient,
        fields: dict[str, Any],
        *,
        backlog: bool,
    ) -> CaseRow:
        """Put a case on the worklist, or change the one that is there, and ask for its review."""
        self.worklist.add(connection, row)
        before = self.worklist.lock(connection, row.id)
        row = before.of_patient(patient).model_copy(update=fields)
        anew = row.state == "cancelled" or row.title != before.title
        row = row.advanced(lambda progress: progress.requested(backlog=backlog, anew=anew))
        self.worklist.save(connection, row)
        return row

    def request_review(self, case: str, *, backlog: bool = False) -> CaseRow:
        """Ask for another review, unless the case is cancelled."""
        row = self.worklist.advance(case, lambda progress: progress.requested(backlog=backlog))
        self.on_queued()
        return row

    def request_reviews(self, rows: Iterable[CaseRow]) -> list[str]:
        return [self.request_review(row.id).id for row in rows]

    def cancel(self, case: str, who: Author | None = None) -> Case:
        """``who`` is the person, where it is not the order's system that cancels."""

        def cancelled(row: CaseRow) -> CaseRow:
            return row.advanced(Progress.cancelled)

        def write(case: Case) -> Case:
            if case.active.cancelled or case.row.patient is None:
                return Case(self.worklist.update(case.id, cancelled), case.chain, case.active)
            body = Cancellation(trigger=case.row.trigger)
            return self.append(case, [override(body, who) if who else Draft(body)], change=cancelled)

        return self.insist(self.load(case), write)

    def traces_behind(self, case: Case) -> list[Trace]:
        """The mention and place calls that the active review used, whichever case first made them."""
        if case.active.priors is None or case.row.patient is None:
            return []
        keys = case.active.priors.review.built_on
        entries = {entry.record.key: entry for entry in case.chain.entries}
        if elsewhere := [key for key in keys if key not in entries]:
            patients = read_patient(self.ledger.store, case.row.patient).references
            entries |= {entry.record.key: entry for entry in self.ledger.reusable(elsewhere, patients)}
        return [trace for key in keys if key in entries for trace in entries[key].traces()]

    def trigger_fields(self, trigger: Trigger) -> dict[str, Any]:
        """The fields of a row that come from its trigger."""
        start = trigger.start and trigger.start.astimezone(self._settings.timezone)
        return {
            "kind": trigger.kind,
            "reference": trigger.reference,
            "trigger": trigger,
            "title": trigger.description,
            "day": trigger.date,
            "time": f"{start:%H:%M}" if start else "",
        }

    def rebuild(self) -> int:
        """Make the worklist and the heads anew from the FHIR store, and give the number of cases."""
        return sum(map(self.adopt, sorted({case for case, _ in claimed_cases(self.ledger.store) if case})))

    def adopt(self, case: str) -> bool:
        """Bring a case's row and head level with the store. False if its records make no case."""
        chain = self.ledger.read(case)
        active = fold(chain)
        told = self._row_from_records(chain, active)
        if told is None:
            return self._adopt_unverified(chain, active)
        if chain.head != chain.recorded:
            self.feed_losses.note(chain)
            self.evidence.amend(case, {}, forget=[RULES])  # it is of an older review, so a new one is due
        with self._database.write() as connection:
            self.worklist.add(connection, told)
            row = self.worklist.lock(connection, case)
            if chain.head != chain.recorded:
                # The order may have been changed or cancelled since the database last heard of it.
                busy = row.patient and (row.progress.due or row.state == "waiting")
                progress = told.progress.model_copy(update={"asked": row.progress.asked})
                row = told.model_copy(update={"opened": row.opened, "progress": progress})
                row = queued(row) if busy else row
            self._save_folded(connection, row, active, chain)
        with suppress(Conflict):  # another worker has done the same, or added to the case
            self.ledger.adopt_head(chain)
        return True

    def count_older(self, stopping: Callable[[], bool]) -> None:
        """Read the cases from before an upgrade into the requests and the figures, the newest first."""
        waiting = sa.select(_uncounted.c.case_id).outerjoin(_cases, _cases.c.id == _uncounted.c.case_id)
        cases = self._database.scalars(waiting.order_by(_cases.c.last_day.desc()).limit(_COUNTED_AT_ONCE))
        for name in takewhile(lambda _: not stopping(), cases):
            case = self.load(name) if self.worklist.find(name) else None
            with self._database.write() as connection:
                if case and self.worklist.lock(connection, name).head != case.row.head:
                    continue  # it has just moved, and is read again next time
                if case:
                    self._derive(connection, case.chain, case.active)
                connection.execute(_uncounted.delete().where(_uncounted.c.case_id == name))

    def tasks_written(self, case: Case) -> None:
        """They follow ``case``. If it has moved on, they may have been set back, and are due at once."""
        with self._database.write() as connection:
            current = self.worklist.lock(connection, case.id)
            if current.head != case.head:
                self.due_tasks.note(connection, case.id)
            else:
                self.due_tasks.settle(connection, case.id, closed=current.last_day < self.open_since())

    def _adopt_unverified(self, chain: Chain, active: Active) -> bool:
        """With the keys lost, what its records claim brings a case back, for a person to see."""
        if chain.entries or chain.recorded or not any(one.cause == UNTRUSTED for one in chain.damage):
            return False
        claimed = self.ledger.unverified(chain.case)
        told = self._row_from_records(claimed, replace(fold(claimed), cancelled=False))
        if told is None:
            return False
        self.feed_losses.note(claimed)
        with self._database.write() as connection:
            self.worklist.add(connection, told)
            row = self.worklist.lock(connection, chain.case)
            self._save_folded(connection, queued(row) if self.is_open(row) else row, active, chain)
        # New records go after these, so the chain is whole again if the keys are found.
        with suppress(Conflict):
            self.ledger.adopt_head(claimed)
        self.load(chain.case)
        return True

    def _save_folded(
        self,
        connection: sa.Connection,
        row: CaseRow,
        active: Active,
        chain: Chain,
        fresh: Sequence[Entry] | None = None,
    ) -> CaseRow:
        row = _folded(row, active, chain)
        self.worklist.save(connection, row)
        self._derive(connection, chain, active, fresh)
        if approved_requests(chain):
            self.due_tasks.note(connection, row.id)
        return row

    def _derive(
        self, connection: sa.Connection, chain: Chain, active: Active, fresh: Sequence[Entry] | None = None
    ) -> None:
        self.open_requests.note(connection, chain, active)
        note_figures(connection, chain, active, self._settings.timezone, fresh)

    def _row_from_records(self, chain: Chain, active: Active) -> CaseRow | None:
        if active.document:
            document = active.document.reviewed
            fields = {
                "kind": "document",
                "reference": document.reference,
                "title": document.title,
                "day": document.date,
            }
        elif active.trigger:
            fields = self.trigger_fields(active.trigger)
        else:
            return None
        first, last = chain.entries[0].record, chain.entries[-1].record
        progress = Progress().concluded(0) if active.standing else Progress().requested()
        known = {
            "id": chain.case,
            "opened": first.created.date(),
            "patient": last.patient,
            "subject": first.patient,
        }
        progress = progress.cancelled() if active.cancelled else progress
        row = CaseRow.model_validate(fields | known | {"progress": progress})
        try:
            return row.of_patient(read_patient(self.ledger.store, last.patient))
        except NotFound:
            return row


def image_requests(chain: Chain) -> list[tuple[Entry, ImageRequest]]:
    return [(one, one.record.body) for one in chain.entries if isinstance(one.record.body, ImageRequest)]


def approved_requests(chain: Chain) -> list[tuple[Entry, ImageRequest | RecordRequest]]:
    """Each has a ``Task``."""
    bodies = ((entry, entry.record.body) for entry in chain.entries)
    return [
        (one, body) for one, body in bodies if isinstance(body, ImageRequest | RecordRequest) and body.text
    ]


def queued(row: CaseRow) -> CaseRow:
    return row.advanced(Progress.requested)


def _folded(row: CaseRow, active: Active, chain: Chain) -> CaseRow:
    """The row with what the records say. How far a review has come is not theirs to say."""
    priors, document = active.priors, active.document
    missing = [
        MissingPrior(
            id=prior.candidate.id,
            name=name_prior(prior.candidate),
            facility=prior.candidate.facility,
            requested=prior.requested,
        )
        for prior in (priors.priors if priors else ())
        if prior.missing
    ]
    review = priors.review if priors else document and document.reviewed.review
    return row.model_copy(
        update={
            "standing": active.standing,
            "missing": tuple(missing),
            "assignee": active.assignee and active.assignee.name,
            "assignee_id": active.assignee and active.assignee.id,
            "fallback": bool(review and review.fallback),
            "tells_of_exams": bool(chain.damage or last_words(chain.entries)),
            "head": chain.head and chain.head.record,
        }
    )
