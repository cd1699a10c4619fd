"""What is still wanted from other facilities and from insurers, one row an item, so that it can be listed.

The rows follow each case's records, in the transaction that adds to them.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Literal, NamedTuple

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import cases as _cases
from overread.db.tables import open_requests as _open
from overread.domain.actions import Channel, ImageRequest, Retrieval
from overread.domain.values import Value, Wording
from overread.language.phrases import Phrases
from overread.ledger.chain import Chain
from overread.ledger.fold import Active
from overread.priors.state import name_prior
from overread.service.worklist import CaseRow

# In the place of an AE title, which cannot hold a backslash.
NO_FACILITY, INSURERS = "\\unknown", "\\insurers"

_phrases = Phrases("requests")


class Wanted(Value):
    item: str
    """The prior's id, or the ``item`` of a ``RecordRequest``."""
    what: Literal["images", "report", "statement"]
    name: Wording
    facility: str
    place: str | None = None
    """As a report wrote it."""
    in_archive: bool = False
    record: str | None = None
    """With the next three, of the newest request to this facility."""
    asked: float | None = None
    asked_by: str = ""
    channel: Channel | None = None


class Listed(NamedTuple):
    """Enough of an item to count and order it."""

    facility: str
    asked: float | None
    due: str
    case: str
    item: str


def wanted(chain: Chain, active: Active) -> Iterator[Wanted]:
    if active.priors is None or active.cancelled:
        return
    records = {entry.id: entry.record for entry in chain.entries}

    def asked(record: str, channel: Channel | None) -> dict[str, object]:
        made = records[record]
        who = made.author.name
        return {"record": record, "asked": made.created.timestamp(), "asked_by": who, "channel": channel}

    for prior in (one for one in active.priors.priors if one.missing):
        candidate, newest = prior.candidate, dict[str, object]()
        for name, record in records.items():
            body = record.body
            if isinstance(body, ImageRequest) and prior.requested and body is prior.request:
                newest = asked(name, body.channel)
            elif isinstance(body, Retrieval) and body.prior.keys & candidate.keys:
                if body.outcome == "requested":
                    newest = asked(name, "archive")
                elif body.outcome == "failed" and newest.get("channel") == "archive":
                    newest = {}
        yield Wanted(
            item=candidate.id,
            what="images",
            name=name_prior(candidate),
            facility=candidate.facility or NO_FACILITY,
            place=candidate.place,
            in_archive=any(source.kind == "archive" for source in candidate.sources),
        ).model_copy(update=newest)
    for item, (name, request, outcome) in active.record_requests.items():
        if outcome is None:
            yield Wanted(
                item=item,
                what="report" if request.prior else "statement",
                name=name_prior(request.prior) if request.prior else _phrases.both("statement"),
                facility=(request.facility or NO_FACILITY) if request.prior else INSURERS,
            ).model_copy(update=asked(name, request.channel) if request.text else {})


class OpenRequests:
    def __init__(self, database: Database) -> None:
        self._database = database

    def note(self, connection: sa.Connection, chain: Chain, active: Active) -> None:
        connection.execute(_forget, {"case": chain.case})
        rows = [
            one.model_dump(include={"item", "facility", "asked"})
            | {"case_id": chain.case, "body": one.model_dump_json()}
            for one in wanted(chain, active)
        ]
        if rows:
            connection.execute(_open.insert(), rows)

    def listed(self, open_since: date, facility: str | None = None) -> list[Listed]:
        """Of the cases that are open."""
        query = sa.select(_open.c.facility, _open.c.asked, _cases.c.due, _open.c.case_id, _open.c.item)
        query = query.join_from(_open, _cases, _cases.c.id == _open.c.case_id)
        query = query.where(_cases.c.state != "cancelled", _cases.c.last_day >= open_since.isoformat())
        if facility is not None:
            query = query.where(_open.c.facility == facility.replace("\0", ""))
        return list(map(Listed._make, self._database.rows(query)))

    def read(self, items: Sequence[Listed]) -> list[tuple[CaseRow, Wanted]]:
        """In the same order, but for any that have ended meanwhile."""
        query = sa.select(_open.c.case_id, _open.c.item, _cases.c.row, _open.c.body)
        query = query.join_from(_open, _cases, _cases.c.id == _open.c.case_id)
        rows = self._database.rows(query.where(_open.c.case_id.in_({one.case for one in items})))
        found = {(case, item): (row, body) for case, item, row, body in rows}
        stored = filter(None, (found.get((one.case, one.item)) for one in items))
        return [(CaseRow.model_validate_json(row), Wanted.model_validate_json(body)) for row, body in stored]


_forget = _open.delete().where(_open.c.case_id == sa.bindparam("case"))
