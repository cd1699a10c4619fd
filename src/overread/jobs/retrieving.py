"""The archives' background work: fetching studies, and asking our PACS again while a prior is awaited."""

import logging
import time
from contextlib import suppress
from contextvars import Context
from datetime import UTC, datetime, timedelta
from math import ceil

from overread.domain.errors import NotFound, OverreadError, Unavailable
from overread.domain.values import Value, digest
from overread.jobs.case_jobs import CaseJob, Report
from overread.jobs.engine import Engine
from overread.jobs.repeating import cause_of
from overread.service.case_records import Case
from overread.service.retrievals import under_way
from overread.service.runtime import Service
from overread.service.worklist import CaseRow, Filter
from overread.store.patients import read_patient

logger = logging.getLogger(__name__)

PAUSES = (2, 3, 5, 10, 20, 40, 60, 60, 120, 300, 300, 300)
GIVE_UP_AFTER = timedelta(minutes=20)
"""Less than the pauses add up to, so that the last try records the failure."""
CHECK_SECONDS = 5
_REPORT_SECONDS = 0.3


class RetrieveRequest(Value):
    record: str


class Headway(Value):
    done: int = 0
    total: int = 0
    cause: str = ""
    """Why the last try failed, while the next is awaited."""


class Retrieving:
    def __init__(self, service: Service, engine: Engine) -> None:
        self._service = service
        self._job = CaseJob(engine, "retrieve", RetrieveRequest, self._fetch, workers=3, pauses=PAUSES)
        self._checked: dict[str, tuple[float, str]] = {}
        """For each case that awaits a prior: when it was last asked about, and a digest of the answer."""
        if service.archives.all:
            engine.schedule("archives", f"*/{CHECK_SECONDS} * * * * *", self.check)

    def start(self, case: Case) -> None:
        """A request's record names its run, so starting it again does nothing."""
        for record in under_way(case):
            # The scheduled check is a step, from whose context DBOS lets no workflow start.
            Context().run(self._job.start, case.id, RetrieveRequest(record=record), run=record)

    def headway(self, case: str, record: str) -> Headway:
        with suppress(NotFound):
            return Headway.model_validate(self._job.read(case, record).progress or {})
        return Headway()

    def check(self) -> None:
        """Cases take turns, so that the load on the PACS does not grow with their number."""
        records = self._service.case_records
        open_cases = Filter(
            states=["flagged", "escalated"], kinds=["exam", "mdt"], open_on=records.open_since()
        )
        rows = {row.id: row for row in records.worklist.all(open_cases) if _awaits(row)}
        self._checked = {case: self._checked.get(case, (0, "")) for case in rows}
        turns = ceil(self._service.settings.archive_checks_per_minute * CHECK_SECONDS / 60)
        for case in sorted(rows, key=self._checked.__getitem__)[:turns]:
            before, now = self._checked[case][1], ""
            with suppress(OverreadError):  # the store is away, or the patient gone: its next review says so
                now = self._check(rows[case], before)
            self._checked[case] = time.monotonic(), now or before

    def _check(self, row: CaseRow, before: str) -> str:
        service, archives = self._service, self._service.archives
        # This also starts a request whose process died just after it was recorded.
        self.start(service.retrievals.request_automatic(service.case_records.load(row.id)))
        unanswered = any(kind.startswith("archive-") for kind in _open_kinds(row))
        found = archives.holdings(
            read_patient(service.store, row.patient or ""), None if unanswered else archives.own
        )
        if any(each.archive.own and each.away for each in found):
            return before  # a review would only hide the case's last result behind "waiting"
        now = digest([(each.studies, each.gaps) for each in found])
        if now != before and found:
            service.case_records.request_review(row.id, backlog=not before)
        return now

    def _fetch(self, case_id: str, asked: RetrieveRequest, report: Report) -> None:
        retrievals, case = self._service.retrievals, self._service.case_records.load(case_id)
        if (request := under_way(case).get(asked.record)) is None:
            return
        reported = 0.0

        def progress(done: int, total: int) -> None:
            nonlocal reported
            if time.monotonic() - reported > _REPORT_SECONDS or done == total:
                report(Headway(done=done, total=total).model_dump())
                reported = time.monotonic()

        try:
            instances = retrievals.fetch(case, request, progress)
        except Exception as error:
            waited = datetime.now(UTC) - case.entry(asked.record).record.created
            if isinstance(error, Unavailable) and waited < GIVE_UP_AFTER:
                report(Headway(cause=str(error)).model_dump())
                raise
            cause = cause_of(error)
            logger.warning(
                "a retrieval for case %s has failed: %s",
                case_id,
                cause,
                exc_info=not isinstance(error, OverreadError),
            )
            retrievals.end(case_id, asked.record, cause=cause)
        else:
            retrievals.end(case_id, asked.record, instances=instances)


def _open_kinds(row: CaseRow) -> set[str]:
    return {item.kind for item in row.standing.open} if row.standing else set()


def _awaits(row: CaseRow) -> bool:
    """Whether a study's arrival, or an archive's answer, could settle something."""
    settleable = ("missing", "uncertain", "objection", "contested", "unexplained", "nothing-read", "archive-")
    return any(kind.startswith(settleable) for kind in _open_kinds(row))
