"""Long work that a person starts on a case and then watches, such as a re-judge. It outlives its process."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from dbos import DBOS
from pydantic import BaseModel

from overread.domain import errors
from overread.jobs.engine import Engine
from overread.jobs.repeating import cause_of

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 0.05
_Request = TypeVar("_Request", bound=BaseModel)
Report = Callable[[Any], None]
"""Takes any JSON that says how far the work has come. Any thread may call it."""


@dataclass(frozen=True)
class Run(Generic[_Request]):
    id: str
    request: _Request
    state: Literal["running", "done", "failed"]
    seconds: float
    progress: Any = None
    result: Any = None
    error: errors.OverreadError | None = None


class CaseJob(Generic[_Request]):
    """``work(case, request, report)`` gives JSON. A case's runs take turns.

    After a crash it runs again from its start, so it must be safe to repeat. While it raises
    ``Unavailable`` it is tried again after each of ``pauses``, in seconds.
    """

    def __init__(
        self,
        engine: Engine,
        name: str,
        request: type[_Request],
        work: Callable[[str, _Request, Report], Any],
        *,
        workers: int,
        pauses: Sequence[float] = (),
    ) -> None:
        self._engine, self._name, self._request, self._work = engine, name, request, work
        self._pauses = pauses
        engine.workflow(name, self._workflow, worker_concurrency=workers, partition_concurrency=1)

    def start(self, case: str, request: _Request, *, run: str | None = None) -> Run[_Request]:
        """Where ``run`` names one that exists, nothing new is started."""
        options = {"queue_partition_key": case} | ({"workflow_id": run} if run else {})
        run = self._engine.enqueue(self._name, case, request.model_dump_json(), **options)
        return Run(run, request, "running", 0)

    def read(self, case: str, run: str) -> Run[_Request]:
        """A run is kept for an hour after its end."""
        status = DBOS.get_workflow_status(run) if self._engine.ready and run.isprintable() else None
        if status is None or status.name != self._name or not status.input or status.input["args"][0] != case:
            raise errors.NotFound(f"this case has no such {self._name}; its history shows what was finished")
        request = self._request.model_validate_json(status.input["args"][1])
        seconds = round((status.completed_at or time.time() * 1000) - (status.created_at or 0), -2) / 1000
        progress = (status.attributes or {}).get("progress")
        if status.status in ("ENQUEUED", "PENDING"):
            return Run(run, request, "running", seconds, progress)
        ending = status.output or {"error": "Unavailable", "cause": f"the {self._name} was cut short"}
        if "result" in ending:
            return Run(run, request, "done", seconds, progress, ending["result"])
        kind = getattr(errors, ending["error"])
        return Run(run, request, "failed", seconds, progress, error=kind.__new__(kind, ending["cause"]))

    def wait(self, case: str, run: str) -> Any:
        """Give the run's result, or raise its error."""
        while not self._engine.stopping.wait(_LOOK_SECONDS):
            if (now := self.read(case, run)).error:
                raise now.error
            if now.state == "done":
                return now.result
        raise errors.Unavailable(f"the service is stopping, and will finish the {self._name} when it starts")

    def _workflow(self, case: str, request: str) -> Any:
        for pause in (*self._pauses, None):
            ending = DBOS.run_step({"name": "try"}, self._try, DBOS.workflow_id, case, request)
            if pause is None or ending.get("error") != "Unavailable":
                break
            DBOS.sleep(pause)
        return ending

    def _try(self, run: Any, case: str, request: str) -> dict[str, Any]:
        def report(progress: Any) -> None:
            DBOS.update_workflow_attributes(run, {"progress": progress})

        try:
            return {"result": self._work(case, self._request.model_validate_json(request), report)}
        except Exception as error:
            if not isinstance(error, errors.OverreadError):
                logger.exception("a %s of case %s met an internal error", self._name, case)
            kinds = (kind.__name__ for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
            return {"error": next(kinds, "OverreadError"), "cause": cause_of(error)}
