"""Sharing out the work between threads and machines, on DBOS.

What is to be done, and in which order, is in our own tables: the inbox, the worklist's ``queued`` rows
and the retries. DBOS decides who does it. Its workflows are turns, one for the inbox and one for each
patient, and a deduplication id lets only one of each exist. A turn has no steps and takes only an id, so
any release can run it, any number of times.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetEnqueueOptions, WorkflowStatus
from dbos import error as dbos_error

from overread.domain.errors import Conflict, OverreadError, Unavailable
from overread.jobs.handling import Handling, cause_of
from overread.jobs.inbox import Inbox
from overread.jobs.repeating import Repeating
from overread.jobs.reviewing import Reviewing
from overread.jobs.workers import Worker
from overread.service.runtime import Service
from overread.service.worklist import CaseRow

logger = logging.getLogger(__name__)

FILE_NAME = "queue.sqlite"
GRACE_SECONDS = 5
"""How long a stop waits for running reviews. The rest are taken up again at the next start."""

# DBOS gives work only to the version that queued it, so this names the turns' format and not our release.
_TURNS_FORMAT = "1"
_EVENTS, _REVIEWS = "events", "reviews"
_OPEN = ["ENQUEUED", "PENDING"]
_FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_BUSY_TICK, _IDLE_TICK = 0.25, 0.5
_GATHER_SECONDS = 0.02
_EVENTS_TURN_SECONDS, _LINGER_SECONDS = 5, 0.25
# However many events wait for a patient, looking again takes no more than this share of the time.
_RETRY_SHARE = 0.2
_OUTBOX_AGE = 3
_TIDY_SECONDS, _PRUNE_SECONDS = 20, 3600

# DBOS keeps one instance to a process.
_launched = threading.Lock()


class Queue:
    def __init__(self, service: Service, inbox: Inbox) -> None:
        settings = service.settings
        self._service = service
        self._inbox = inbox
        self._handling = Handling(inbox)
        self._reviewing = Reviewing(inbox)
        # The built-in judge needs the interpreter, so more threads would only slow the acknowledgements.
        modelled = settings.model or settings.council
        self._threads = settings.workers or (2 * settings.model_concurrency if modelled else 2)
        self._dispatcher = Repeating("dispatcher", self._dispatch)
        self._chores = [
            self._dispatcher,
            Repeating("heartbeat", self._beat),
            Repeating("outbox", self._deliver),
            Repeating("tidying", self._tidy),
        ]
        self._worker: Worker | None = None
        self._turns: dict[str, Callable[[str], None]] = {}
        self._stopping = threading.Event()
        self._accepted = threading.Event()
        self._running: dict[str, list[str]] = {_EVENTS: [], _REVIEWS: []}
        self._idle_turns: set[str] = set()
        self._change = threading.Condition()
        self._retries_from = self._next_prune = 0.0

    @property
    def ready(self) -> bool:
        return self._worker is not None and all(chore.alive for chore in self._chores)

    def start(self) -> None:
        settings = self._service.settings
        assert settings.data is not None
        if not _launched.acquire(blocking=False):
            raise Conflict("one process can run only one queue")
        try:
            self._worker = Worker(self._service.database, settings.data, settings.takeover_seconds)
            self._worker.beat()
            self._launch(self._worker.id)
        except BaseException:
            self._shut_down()
            raise
        self._inbox.on_accepted = self._on_accepted
        self._service.case_records.on_queued = self._on_queued
        for chore in self._chores:
            chore.start()

    def stop(self) -> None:
        if self._worker is None:
            return
        self._stopping.set()
        for chore in self._chores:
            chore.stop()
        with self._change:
            self._change.wait_for(lambda: not any(self._running.values()), GRACE_SECONDS)
        self._shut_down()

    def _launch(self, worker: str) -> None:
        engine = self._engine()
        config: DBOSConfig = {
            "name": "overread",
            "application_version": _TURNS_FORMAT,
            "executor_id": worker,
            "system_database_url": engine.url.render_as_string(),  # only names the dialect
            "system_database_engine": engine,
            "serializer": DBOSPortableJSONSerializer(),
            "use_listen_notify": False,
            "notification_listener_polling_interval_sec": 0.25,  # a stop waits for this sleep to end
            "log_level": "WARNING",
        }
        try:
            DBOS(config=config)
            # It would print beside our JSON logs, in its own format.
            logging.getLogger("dbos").handlers.clear()
            logging.getLogger("dbos").propagate = True
            self._register(_EVENTS, lambda _key: self._take_events())
            self._register(_REVIEWS, lambda key: self._reviewing.review_patient(key, self._stopping.is_set))
            DBOS.launch()
            # The dispatcher wakes the queues, so they need not poll often.
            DBOS.register_queue(_EVENTS, on_conflict="always_update")
            DBOS.register_queue(_REVIEWS, worker_concurrency=self._threads, on_conflict="always_update")
        except (dbos_error.DBOSException, sa.exc.DBAPIError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise Unavailable(f"the queue's database cannot be used: {cause}") from None

    def _engine(self) -> sa.Engine:
        database, folder = self._service.database, self._service.settings.data
        assert folder is not None
        if database.shared:
            return sa.create_engine(
                database.engine.url, pool_pre_ping=True, connect_args={"connect_timeout": 10}
            )
        url = sa.URL.create("sqlite", database=str(folder / FILE_NAME))
        engine = sa.create_engine(
            url, max_overflow=-1, connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"}
        )

        @sa.event.listens_for(engine, "connect")
        def prepare(connection: Any, _record: object) -> None:
            # A turn that a power cut loses is made again from our tables, so none needs a flush.
            for pragma in (
                "journal_mode = WAL",
                "synchronous = NORMAL",
                "foreign_keys = ON",
                "cache_size = -256",
            ):
                connection.execute(f"PRAGMA {pragma}")

        return engine

    def _register(self, queue: str, work: Callable[[str], None]) -> None:
        def turn(key: str) -> None:
            with self._counted(queue, key):
                try:
                    work(key)
                except Exception as error:  # its work stays in our tables, and DBOS would keep the text
                    unexpected = not isinstance(error, OverreadError)
                    logger.warning("%s must wait: %s", queue, cause_of(error), exc_info=unexpected)
                    self._stopping.wait(1)

        self._turns[queue] = DBOS.workflow(name=queue)(turn)

    @contextmanager
    def _counted(self, queue: str, key: str) -> Iterator[None]:
        with self._change:
            self._running[queue].append(key)
        try:
            yield
        finally:
            with self._change:
                self._running[queue].remove(key)
                self._change.notify_all()
            self._dispatcher.wake()

    def _shut_down(self) -> None:
        worker, self._worker = self._worker, None
        try:
            DBOS.destroy(destroy_registry=True)
            with suppress(Unavailable):
                if worker:
                    worker.leave()
        finally:
            _launched.release()

    def _take_events(self) -> None:
        """A turn costs more than an event, so it lingers a moment for the next."""
        end = time.monotonic() + _EVENTS_TURN_SECONDS
        while time.monotonic() < end and not self._stopping.is_set():
            self._inbox.rush.give_way()
            self._accepted.clear()
            started = time.monotonic()
            if due := self._inbox.next_due(retries=started >= self._retries_from):
                self._handling.handle(due)
                if due.attempts:
                    self._retries_from = started + min((time.monotonic() - started) / _RETRY_SHARE, 1)
            elif started < self._retries_from:
                self._accepted.wait(self._retries_from - started)
            elif not self._accepted.wait(_LINGER_SECONDS):
                break

    def _on_accepted(self) -> None:
        self._accepted.set()
        if not self._running[_EVENTS]:
            self._dispatcher.wake()

    def _on_queued(self, _row: CaseRow) -> None:
        if len(self._running[_REVIEWS]) < self._threads:
            self._dispatcher.wake()

    def _dispatch(self) -> float:
        """Give DBOS a turn for what is due, but only a few ahead: a backlog stays in our tables."""
        self._stopping.wait(_GATHER_SECONDS)  # lets a turn that has just woken us end
        self._inbox.rush.give_way()
        event = self._inbox.next_due()
        patients = self._reviewing.patients(20 * self._threads)
        if event is None and not patients:
            return _IDLE_TICK
        turns = DBOS.list_workflows(status=_OPEN, load_input=False, load_output=False)
        taken = {turn.deduplication_id for turn in turns}
        ahead = sum(turn.status == "ENQUEUED" and turn.name == _REVIEWS for turn in turns)
        wanted = [(_EVENTS, "inbox")] if event and "inbox" not in taken else []
        wanted += [(_REVIEWS, one) for one in patients if one not in taken][
            : max(0, 2 * self._threads - ahead)
        ]
        for queue, key in wanted:
            with suppress(dbos_error.DBOSQueueDeduplicatedError), SetEnqueueOptions(deduplication_id=key):
                DBOS.enqueue_workflow(queue, self._turns[queue], key)
        enqueued = {turn.queue_name or _REVIEWS for turn in turns if turn.status == "ENQUEUED"}
        for queue in enqueued | {queue for queue, _ in wanted}:
            DBOS.wake_queue(queue)
        return _BUSY_TICK

    def _beat(self) -> float:
        """DBOS leaves a dead worker's turns taken until somebody says that it is dead."""
        if worker := self._worker:
            worker.beat()
            turns = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
            if dead := worker.dead_among(turn.executor_id for turn in turns if turn.executor_id):
                logger.warning("taking over the work of %s", ", ".join(dead))
                DBOS.recover_workflows(dead)
            self._free([turn for turn in turns if turn.executor_id == worker.id])
        return self._service.settings.takeover_seconds / 5

    def _free(self, ours: list[WorkflowStatus]) -> None:
        """A turn whose end DBOS could not write (a full disk) would hold its patient until a restart."""
        idle = {turn.workflow_id for turn in ours if turn.deduplication_id not in self._running[turn.name]}
        if stuck := idle & self._idle_turns:  # once may be just before its start or after its end
            DBOS.delete_workflows(list(stuck))
        self._idle_turns = idle

    def _deliver(self) -> float:
        self._service.ledger.outbox.deliver(older_than=_OUTBOX_AGE)
        self._service.backup_recovery.ensure()
        self._service.requests.catch_up()
        return _OUTBOX_AGE

    def _tidy(self) -> float:
        self._reviewing.adopt_fallbacks()
        while turns := DBOS.list_workflows(status=_FINISHED, limit=200, load_input=False, load_output=False):
            DBOS.delete_workflows([turn.workflow_id for turn in turns])
        if time.monotonic() >= self._next_prune:
            self._inbox.prune()
            self._handling.resources.prune()
            self._next_prune = time.monotonic() + _PRUNE_SECONDS
        self._service.backup_recovery.keep_level()
        return _TIDY_SECONDS
