"""All that runs in the background, as DBOS workflows. Declare a new job or scheduled check in ``Jobs``.

An event is asked for in the transaction that stores it, and a review in the one that moves its case. DBOS
cannot join those, having its own SQLite file, so a dispatcher hands it what our tables say is due.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from dbos import DBOS, WorkflowStatus
from dbos import error as dbos_error

from overread.db.tables import events
from overread.domain.errors import Unavailable
from overread.jobs.case_jobs import CaseJob
from overread.jobs.engine import Engine
from overread.jobs.handling import Handling
from overread.jobs.inbox import Inbox
from overread.jobs.indexing import Upload, index_upload
from overread.jobs.rechecking import Rechecking
from overread.jobs.rejudging import RejudgeRequest, rejudge
from overread.jobs.repeating import Repeating
from overread.jobs.retrieving import Retrieving
from overread.jobs.reviewing import Reviewing
from overread.service.progress import BACKLOG, Again, priority
from overread.service.runtime import Service

OUTBOX_SECONDS = 3
_EVENTS, _TIMERS = "events", "timers"
_FEW = 20
_BUSY_TICK, _IDLE_TICK = 0.1, 0.5
_SLOW_SECONDS = _SETUP_SECONDS = 1
_NOTIFIED_SECONDS, _TRAFFIC_SECONDS = 2, 0.3
_QUIET_SECONDS, _LONGEST_WAIT_FOR_QUIET = 0.02, 0.75


@dataclass(frozen=True)
class Queue:
    """Work in lanes, of which each is done in order by one workflow at a time.

    A lane is a deduplication id and not a partition: DBOS picks partitions at random, whatever their
    priority, so a fresh order would wait behind an import.
    """

    name: str
    lanes: Callable[[int], Sequence[tuple[str, int]]]
    """The most urgent that have work due, with their priorities."""
    due: Callable[[str], Sequence[str]]
    do: Callable[[str], Again | None]
    retry: Callable[[str, int], object]
    pace: int
    """How many run at once. More would only share one interpreter, and slow the acknowledgements."""
    slow: int = 0
    """How many more may run beside those that take long, such as one that a hanging store holds."""


class Jobs:
    def __init__(self, service: Service) -> None:
        self.inbox, self.engine = Inbox(service), Engine(service)
        self.handling, self.reviewing = Handling(self.inbox), Reviewing(self.inbox)
        inbox, engine, reviewing, settings = self.inbox, self.engine, self.reviewing, service.settings
        turns, self._service = inbox.turns, service
        self._notified, self._giving_way = 0.0, False
        self._dispatcher = Repeating("dispatcher", self._dispatch)
        self._following = Repeating("set-up", self._follow_setup)  # a schedule runs in one process only

        def reviews(name: str, kinds: Sequence[str], pace: int, slow: int = 0) -> Queue:
            patients, cases = partial(service.worklist.due_patients, kinds), service.worklist.due_cases
            return Queue(name, patients, partial(cases, kinds), reviewing.review, reviewing.retry, pace, slow)

        calls = 2 * settings.model_concurrency if settings.model or settings.council else 0
        self._reviews_compute = not (settings.workers or calls)
        self.queues = [
            Queue(_EVENTS, turns.due_lanes, turns.due_events, self.handling.handle, turns.retry, 2, 30),
            reviews("reviews", ["exam", "mdt"], settings.workers or calls or 2, 6),
            # Apart, because a local model works on one document for many seconds.
            reviews("documents", ["document"], settings.workers or calls or 1),
        ]
        for queue in self.queues:
            engine.workflow(
                queue.name, partial(self._work, queue), worker_concurrency=queue.pace + queue.slow
            )
        engine.workflow(_TIMERS, self._retry, worker_concurrency=30)

        self.rejudges = CaseJob(
            engine, "re-judge", RejudgeRequest, partial(rejudge, service), workers=32, pauses=[1, 3]
        )
        self.retrieving = Retrieving(service, engine)
        self.indexing = CaseJob(
            engine, "upload", Upload, partial(index_upload, service), workers=1, pauses=[3]
        )

        engine.schedule("delivery", f"*/{OUTBOX_SECONDS} * * * * *", self._deliver)
        engine.schedule("tasks", f"*/{OUTBOX_SECONDS} * * * * *", self._write_tasks)
        self.rechecking = Rechecking(inbox, engine.stopping)
        engine.schedule("rules", "*/10 * * * * *", self.rechecking.rules)
        engine.schedule("evidence", "* * * * *", self.rechecking.resources)
        # A full disk or a dead worker can lose a timer. These are the longest pauses in any case.
        engine.schedule("held-up", "*/30 * * * * *", self._retry_held_up)
        engine.schedule("waiting", "*/5 * * * *", inbox.turns.retry_unfinished)
        engine.schedule("store-level", "*/20 * * * * *", service.backup_recovery.keep_level)
        engine.schedule(
            "older-cases", "*/10 * * * * *", partial(service.case_records.count_older, engine.stopping.is_set)
        )
        engine.schedule("prune", "17 * * * *", self.handling.prune)

    @property
    def ready(self) -> bool:
        return self.engine.ready and self._dispatcher.alive

    def start(self) -> None:
        # A setting may have been mended meanwhile, and a restored backup has no timers.
        self.inbox.turns.retry_unfinished()
        self.reviewing.retry_fallbacks(also_tried=True)
        self._service.case_records.due_tasks.hasten()
        self.engine.start()
        self.inbox.on_accepted = self._service.case_records.on_queued = self._dispatcher.wake
        self._dispatcher.start()
        self._following.start()
        self.engine.check_now("rules")
        self.engine.check_now("evidence")

    def stop(self) -> None:
        self._following.stop()
        self._dispatcher.stop()
        self.engine.stop()

    def _work(self, queue: Queue, lane: str) -> None:
        for item in self.engine.step(f"due {queue.name}", queue.due, lane) or ():
            if self.engine.stopping.is_set():
                break
            if again := self.engine.step(queue.name, queue.do, item):
                # A sleep would hold a thread and the lane, for days where a patient never comes.
                seconds, attempt = again
                with suppress(Unavailable):  # the next start, or the check for held-up work, tries again
                    self.engine.enqueue(_TIMERS, queue.name, item, attempt, delay_seconds=seconds)
            if self._giving_way:
                break
        self._dispatcher.wake()

    def _retry(self, name: str, item: str, attempt: int) -> None:
        (retry,) = (queue.retry for queue in self.queues if queue.name == name)
        # It must not be lost while our database is away.
        while not self.engine.step("retry", lambda: [retry(item, attempt)]):
            DBOS.sleep(OUTBOX_SECONDS)

    def _retry_held_up(self) -> None:
        self.inbox.turns.retry_unfinished(events.c.state == "pending")
        self.reviewing.retry_fallbacks()

    def _follow_setup(self) -> float:
        self._service.setup.follow()
        return _SETUP_SECONDS

    def _deliver(self) -> None:
        self._service.ledger.outbox.deliver(older_than=OUTBOX_SECONDS)

    def _write_tasks(self) -> None:
        self._service.backup_recovery.ensure()
        self._service.requests.write_due_tasks()

    def _give_way(self) -> None:
        """A sender waits for each acknowledgement, so messages that come back to back go first.

        Now and then the most urgent piece of work passes them, or it would wait for a whole import.
        """
        began = time.monotonic()
        while not self.engine.stopping.wait(_QUIET_SECONDS):
            self._giving_way = self.inbox.quiet_for() < _QUIET_SECONDS
            if not self._giving_way or time.monotonic() - began > _LONGEST_WAIT_FOR_QUIET:
                break

    def _dispatch(self) -> float:
        began = time.monotonic()
        self._give_way()
        wanted = self._service.case_records.evidence.check_wanted
        if wanted.is_set() and began > self._notified + _NOTIFIED_SECONDS:
            wanted.clear()
            self._notified = began
            self.engine.check_now("evidence")
        due = [(queue, queue.lanes(200)) for queue in self.queues]
        if not any(lanes for _, lanes in due):
            return _IDLE_TICK
        active = self.engine.list(status=["ENQUEUED", "PENDING"], name=[queue.name for queue in self.queues])
        for queue, lanes in due:
            self._hand_over(queue, lanes, [one for one in active if one.name == queue.name])
        return _BUSY_TICK

    def _hand_over(
        self, queue: Queue, lanes: Sequence[tuple[str, int]], active: list[WorkflowStatus]
    ) -> None:
        """Only what can start now: DBOS cannot raise the priority of a lane that it already has."""
        enqueued = sum(one.status == "ENQUEUED" for one in active)
        lately = time.monotonic() - _SLOW_SECONDS if queue.slow else 0
        brisk = sum(self.engine.running.get(one.workflow_id, 0) > lately for one in active)
        taken = {one.deduplication_id for one in active}
        free = [(lane, rank) for lane, rank in lanes if lane not in taken]
        pace = queue.pace
        if self._giving_way:
            pace, free = 1, free if queue.name == _EVENTS else self._pressing(free)
        elif self._reviews_compute and queue.name != _EVENTS and self.inbox.quiet_for() < _TRAFFIC_SECONDS:
            pace = 1  # a second one would double the next acknowledgement's wait
        for lane, rank in free[: max(0, pace - enqueued - brisk)]:
            with suppress(dbos_error.DBOSQueueDeduplicatedError):  # another machine was quicker
                self.engine.enqueue(queue.name, lane, deduplication_id=lane, priority=rank)
        if enqueued:
            DBOS.wake_queue(queue.name)

    def _pressing(self, lanes: list[tuple[str, int]]) -> list[tuple[str, int]]:
        """One review costs fifty acknowledgements. Of many that wait, only tomorrow's are worth that."""
        if sum(rank < BACKLOG for _, rank in lanes) <= _FEW:
            return lanes
        tomorrow = priority(self._service.case_records.real_today() + timedelta(days=1))
        return [(lane, rank) for lane, rank in lanes if rank <= tomorrow]
