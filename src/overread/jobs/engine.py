"""DBOS, set up once: its queues, steps and schedules. What runs on it is declared in ``workflows.py``."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import sqlalchemy as sa
from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, WorkflowStatus
from dbos import error as dbos_error

from overread.db.sqlite import connect
from overread.domain.errors import Conflict, OverreadError, Unavailable
from overread.jobs.repeating import Repeating, cause_of
from overread.jobs.workers import Worker
from overread.service.runtime import Service

logger = logging.getLogger(__name__)

FILE_NAME = "queue.sqlite"
GRACE_SECONDS = 5
"""How long a stop waits for running work. The rest is taken up again at the next start."""
KEEP_ENDED = timedelta(hours=1)

# DBOS gives work only to the version that queued it, so this names the workflows' format, not our release.
_FORMAT, _FIRST_RELEASE = "2", "1"
_CHECKS = "checks"
_ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_TAKEOVER_SECONDS, _UNATTENDED_SECONDS = 2, 10

_T = TypeVar("_T")
_launched = threading.Lock()  # DBOS keeps one instance to a process


class Engine:
    """Declare workflows and checks first, then ``start``."""

    def __init__(self, service: Service) -> None:
        assert service.settings.data is not None
        self.stopping = threading.Event()
        self.running: dict[str, float] = {}
        """The workflows that this process is running, and since when by the monotonic clock."""
        self._database, self._folder = service.database, service.settings.data
        self._zone = str(service.settings.timezone)
        self._workflows: dict[str, tuple[Callable[..., Any], dict[str, Any]]] = {}
        self._checks: dict[str, tuple[str, Callable[[], object]]] = {}
        self._checked: dict[str, datetime] = {}
        self._causes: dict[str, str] = {}
        self._unattended: dict[str, float] = {}
        self._takeover = Repeating("takeover", self._take_over)
        self.workflow(_CHECKS, self._check, partition_concurrency=1)
        self.schedule("forget-workflows", "* * * * *", self._forget_ended)

    @property
    def ready(self) -> bool:
        return self._takeover.alive and not self.stopping.is_set()

    def workflow(self, name: str, function: Callable[..., Any], **limits: Any) -> None:
        """A workflow with a queue of its own. ``limits`` are those of ``DBOS.register_queue``."""
        self._workflows[name] = function, limits

    def schedule(self, name: str, cron: str, check: Callable[[], object]) -> None:
        """Run ``check`` on one machine at a time, by the site's clock. Six fields begin with seconds."""
        self._checks[name] = cron, check

    def check_now(self, name: str) -> None:
        self.enqueue(_CHECKS, datetime.now(UTC).isoformat(), name, queue_partition_key=name)

    def enqueue(self, name: str, *arguments: Any, **options: Any) -> str:
        """Give the workflow's id. ``options`` are DBOS's ``EnqueueOptions``."""
        if not self.ready:
            raise Unavailable("the service is starting or stopping")
        named: Any = {"workflow_name": name, "queue_name": name, "app_version": _FORMAT} | options
        try:
            handle = DBOS.enqueue_workflow_with_options(named, *arguments)
        except sa.exc.DBAPIError as error:
            raise _unusable(error) from None
        DBOS.wake_queue(name)
        return handle.get_workflow_id()

    def step(self, name: str, function: Callable[..., _T], *arguments: Any) -> _T | None:
        """None if it fails: DBOS would keep the exception's text, which may be a patient's."""

        def guarded() -> _T | None:
            try:
                result = function(*arguments)
            except Exception as error:
                if self._causes.get(name) != (cause := cause_of(error)):  # an outage is told once
                    logger.warning("%s: %s", name, cause, exc_info=not isinstance(error, OverreadError))
                self._causes[name] = cause
                self.stopping.wait(1)
                return None
            self._causes.pop(name, None)
            return result

        return DBOS.run_step({"name": name}, guarded)

    def list(self, **which: Any) -> list[WorkflowStatus]:
        return DBOS.list_workflows(load_input=False, load_output=False, **which)

    def start(self) -> None:
        if not _launched.acquire(blocking=False):
            raise Conflict("one process can run only one engine")
        with ExitStack() as parts:
            parts.callback(_launched.release)
            self._worker = parts.enter_context(closing(Worker(self._database, self._folder)))
            parts.callback(DBOS.destroy, destroy_registry=True)
            try:
                self._launch()
            except (dbos_error.DBOSException, sa.exc.DBAPIError) as error:
                raise _unusable(error) from None
            self._takeover.start()
            parts.callback(self._takeover.stop)
            self._parts = parts.pop_all()

    def stop(self) -> None:
        self.stopping.set()
        deadline = time.monotonic() + GRACE_SECONDS
        while self.running and time.monotonic() < deadline:
            time.sleep(0.02)
        self._parts.close()

    def _launch(self) -> None:
        if self._database.shared:
            url = self._database.engine.url
            engine = sa.create_engine(url, pool_pre_ping=True, connect_args={"connect_timeout": 10})
        else:
            # A file of its own that is never flushed, so that its many writes hold up no acknowledgement.
            path = self._folder / FILE_NAME
            url = sa.URL.create("sqlite", database=str(path))
            engine = sa.create_engine(url, creator=lambda: connect(path, durable=False), max_overflow=-1)
        config: DBOSConfig = {
            "name": "overread",
            "application_version": _FORMAT,
            "executor_id": self._worker.id,
            "system_database_url": url.render_as_string(),  # only names the dialect
            "system_database_engine": engine,
            "serializer": DBOSPortableJSONSerializer(),
            "use_listen_notify": False,
            "notification_listener_polling_interval_sec": 0.25,  # a stop waits for this sleep to end
            "log_level": "WARNING",
        }
        DBOS(config=config)
        # It would print beside our JSON logs, in its own format.
        logging.getLogger("dbos").handlers.clear()
        logging.getLogger("dbos").propagate = True
        registered = {name: self._register(name, function) for name, (function, _) in self._workflows.items()}
        DBOS.launch()
        for name, (_, limits) in self._workflows.items():
            DBOS.register_queue(name, on_conflict="always_update", **limits)
        DBOS.apply_schedules(
            [
                {
                    "schedule_name": name,
                    "workflow_fn": registered[_CHECKS],
                    "schedule": cron,
                    "context": name,
                    "cron_timezone": self._zone,
                    "queue_name": _CHECKS,
                    "queue_partition_key": name,
                }
                for name, (cron, _) in self._checks.items()
            ]
        )
        # They would hold their patients for ever, and their work is still in our tables.
        DBOS.delete_workflows([one.workflow_id for one in self.list(app_version=_FIRST_RELEASE)])

    def _register(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def attended(*arguments: Any) -> Any:
            run = DBOS.workflow_id or ""
            self.running[run] = time.monotonic()
            try:
                return function(*arguments)
            finally:
                self.running.pop(run, None)
                self._unattended.pop(run, None)

        return DBOS.workflow(name=name)(attended)

    def _check(self, due: str, name: str) -> None:
        # Times that piled up behind a slow run are all served by the next one.
        if name in self._checked and self._checked[name] > datetime.fromisoformat(due):
            DBOS.wake_queue(_CHECKS)
        elif name in self._checks:
            self._checked[name] = datetime.now(UTC)
            self.step(name, self._checks[name][1])

    def _take_over(self) -> float:
        """DBOS leaves a workflow running until it is told that nobody runs it."""
        pending = self.list(status="PENDING")
        for dead in self._worker.dead_among({one.executor_id or "" for one in pending}):
            logger.warning("taking over the work of worker %s", dead)
            DBOS.recover_workflows([dead])
        # One of ours whose end DBOS could not write, on a full disk. A busy machine may only be slow to.
        ours = {one.workflow_id for one in pending if one.executor_id == self._worker.id}
        now, seen = time.monotonic(), self._unattended
        self._unattended = {run: seen.get(run, now) for run in ours - self.running.keys()}
        for run, since in tuple(self._unattended.items()):
            if now - since > _UNATTENDED_SECONDS:
                with suppress(dbos_error.DBOSException):
                    DBOS.resume_workflow(run)
        return _TAKEOVER_SECONDS

    def _forget_ended(self) -> None:
        before = (datetime.now(UTC) - KEEP_ENDED).isoformat()
        while ended := self.list(status=_ENDED, completed_before=before, limit=200):
            DBOS.delete_workflows([one.workflow_id for one in ended])


def _unusable(error: Exception) -> Unavailable:
    cause = str(getattr(error, "orig", error)).partition("\n")[0]
    return Unavailable(f"the queue's database cannot be used: {cause}")
