"""An action's way from the request to the case as it then stands."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from pydantic import BaseModel, ConfigDict, Field

from overread.domain.errors import Conflict
from overread.service.actions import Act, last_action
from overread.service.case_records import Case
from overread.service.queries import Queries
from overread.service.results import case_result, record_result
from overread.web.access import Collector, Principal, TheJobs, TheQueries, TheService, VisibleCase
from overread.web.api.routing import TheLanguage
from overread.web.api.shapes import CaseDetail, Record, Stale
from overread.web.errors import Refused


class Action(BaseModel):
    model_config = ConfigDict(extra="forbid")

    seen: str | None = Field(description="The case's `head` when you last read it.")
    note: str = Field("", description="Why. It goes into the record.")


@dataclass(frozen=True)
class Acting:
    who: Collector
    row: VisibleCase
    service: TheService
    queries: TheQueries
    jobs: TheJobs
    language: TheLanguage

    def do(self, action: Action, perform: Callable[[Act], Case]) -> CaseDetail:
        try:
            case = perform(Act(self.row.id, action.seen, self.who.author, action.note))
        except Conflict as conflict:
            raise stale(self.queries, self.row.id, self.who, action.seen, str(conflict)) from None
        own = {"last_action": last_action(case)}  # not that of a colleague who acts during the wait
        # The action has asked for a review, and its result is what the person wants to see.
        if case.row.progress.due and case.row.progress.asked != self.row.progress.asked and self.jobs.ready:
            self.queries.await_reviews([case.id])
            case = self.case()
        return CaseDetail.model_validate(case_result(case, self.language) | own)

    def case(self) -> Case:
        return self.queries.inspect(self.who, self.row.id)

    def require_current(self, action: Action) -> None:
        """For an action whose answer comes before it is done."""
        if self.case().head != action.seen:
            raise stale(
                self.queries, self.row.id, self.who, action.seen, "the case has changed since you last saw it"
            )


def stale(queries: Queries, case_id: str, who: Principal, seen: str | None, message: str) -> Refused:
    """The 409, with all that was written after the record ``seen``."""
    case = queries.read_case(who, case_id)
    ids = [entry.id for entry in case.chain.entries]
    since = case.chain.entries[ids.index(seen) + 1 if seen in ids else 0 :]
    records = [Record.model_validate(record_result(case, entry)) for entry in since]
    if records:
        message += f"; the newest record is a {records[-1].kind} by {records[-1].author}"
    return Refused(409, Stale(error="conflict", message=message, head=case.head, meanwhile=records))


TheActing = Annotated[Acting, Depends()]
