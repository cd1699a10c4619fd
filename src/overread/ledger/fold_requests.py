"""Where the requests for a report or for the insurer's statement stand."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from overread.domain.actions import STATEMENT, RecordRequest, RequestEnd, Statement
from overread.domain.priors import PriorsReview
from overread.ledger.steps import Step


class StandingRequest(NamedTuple):
    record: str
    body: RecordRequest
    outcome: Literal["received", "unobtainable", "withdrawn"] | None = None


def record_requests(steps: Sequence[Step]) -> dict[str, StandingRequest]:
    """The newest request for each item. A statement has come once it is uploaded, or the store has more."""
    found: dict[str, StandingRequest] = {}
    lines = 0
    for record, body, _ in steps:
        end = body if isinstance(body, RequestEnd) else None
        came = isinstance(body, Statement) and body.replaces is None
        if isinstance(body, RecordRequest):
            found[body.item] = StandingRequest(record, body)
        elif isinstance(body, PriorsReview) and body.coverage:
            came, lines = body.coverage.statement_lines > lines, body.coverage.statement_lines
        if came:
            end = RequestEnd(item=STATEMENT, outcome="received")
        if end and end.item in found and found[end.item].outcome is None:
            found[end.item] = found[end.item]._replace(outcome=end.outcome)
    return found
