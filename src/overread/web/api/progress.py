"""Re-judges that run while their caller polls. Progress is in the database, so any machine can answer."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from overread.db.database import Database
from overread.db.tables import rejudges as _runs
from overread.domain.errors import NotFound, Unavailable
from overread.domain.trace import Trace
from overread.web.api.shapes import Stale
from overread.web.errors import explain

logger = logging.getLogger(__name__)

MAX_RUNNING = 32
TICK_SECONDS = 0.5
SILENT_SECONDS = 30
"""A re-judge that has not been heard of for this long went down with its process."""
KEEP_SECONDS = 3600

Watch = Callable[[Trace], None]


class Search(BaseModel):
    tool: str
    query: str
    hits: int


class Progress(BaseModel):
    id: str
    url: str = Field(description="The path to poll.")
    state: Literal["running", "done", "failed"] = "running"
    seconds: float = 0
    steps: list[Search] = Field([], description="The judge's searches so far.")
    head: str | None = Field(None, description="Once done, the record with the new verdict.")
    status: int | None = Field(None, description="Once failed, the HTTP status of `problem`.")
    problem: Stale | None = None


class Rejudges:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._seats = threading.BoundedSemaphore(MAX_RUNNING)

    def start(self, case: str, work: Callable[[Watch], str | None]) -> Progress:
        """``work`` gives the case's new head."""
        run = secrets.token_hex(12)
        progress = Progress(id=run, url=f"/api/cases/{case}/rejudge/{run}")
        if not self._seats.acquire(blocking=False):
            raise Unavailable(f"{MAX_RUNNING} re-judges are running already")
        try:
            with self._database.write() as connection:
                connection.execute(_runs.delete().where(_runs.c.updated < time.time() - KEEP_SECONDS))
                connection.execute(_runs.insert(), {"id": run, "case_id": case} | _columns(progress))
            threading.Thread(target=self._follow, args=(progress, work), name="re-judge", daemon=True).start()
        except BaseException:
            self._seats.release()
            raise
        return progress

    def read(self, case: str, run: str) -> Progress:
        query = sa.select(_runs).where(_runs.c.id == run.replace("\0", ""), _runs.c.case_id == case)
        with self._database.read() as connection:
            row = connection.execute(query).first()
        if row is None:
            raise NotFound("this case has no such re-judge; its history shows those that were finished")
        progress = Progress.model_validate_json(row.body)
        if progress.state == "running" and time.time() - row.updated > SILENT_SECONDS:
            cause = (
                "the service stopped during the re-judge; the case's history shows whether it was finished"
            )
            return progress.model_copy(update=_failed(Unavailable(cause)))
        return progress

    def _follow(self, progress: Progress, work: Callable[[Watch], str | None]) -> None:
        traces: list[Trace] = []
        ending: dict[str, object] = {}

        def run() -> None:
            try:
                ending.update(head=work(traces.append), state="done")
            except Exception as error:
                ending.update(_failed(error))
            finally:
                self._seats.release()

        worker, began = threading.Thread(target=run, name="re-judge", daemon=True), time.monotonic()
        worker.start()
        ended = False
        while not ended:
            worker.join(TICK_SECONDS)
            ended = not worker.is_alive()
            steps = [
                Search(tool=step.tool, query=step.query, hits=len(step.hits))
                for trace in traces[-1:]
                for step in tuple(trace.steps)
            ]
            self._save(
                progress.model_copy(
                    update={"steps": steps, "seconds": round(time.monotonic() - began, 1)} | ending
                )
            )

    def _save(self, progress: Progress) -> None:
        try:
            with self._database.write() as connection:
                connection.execute(_runs.update().where(_runs.c.id == progress.id), _columns(progress))
        except Unavailable as error:
            logger.warning("the progress of a re-judge was not saved: %s", error)


def _columns(progress: Progress) -> dict[str, object]:
    return {"updated": time.time(), "body": progress.model_dump_json()}


def _failed(error: Exception) -> dict[str, object]:
    status, problem = explain(error)
    return {"state": "failed", "status": status, "problem": Stale.model_validate(problem.model_dump())}
