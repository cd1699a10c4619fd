"""What is still wanted from other facilities and from insurers, one row an item, so that it can be listed.

The rows follow each case's records, in the transaction that adds to them.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any, Literal, NamedTuple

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
# Likewise, for a prior settled as received. It is kept only for the patient's other cases to see.
_RECEIVED = "\\received"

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


class Elsewhere(NamedTuple):
    """The same item in another case of the patient, which has asked for it or received it."""

    row: CaseRow
    wanted: Wanted

    @property
    def received(self) -> bool:
        return self.wanted.facility == _RECEIVED

    @property
    def asked_at(self) -> str | None:
        return None if self.wanted.facility in (_RECEIVED, NO_FACILITY) else self.wanted.facility


class Listed(NamedTuple):
    """Enough of an item to count and order it."""

    facility: str
    asked: float | None
    due: str
    case: str
    item: str
    received: bool = False
    other: str | None = None
    """The patient's other case that has received it, or whose request ``asked`` is of."""


def wanted(chain: Chain, active: Active) -> Iterator[Wanted]:
    """Of a cancelled case too: the facility that it asked has been asked."""
    if active.priors is None:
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


def _received(chain: Chain, active: Active) -> Iterator[Wanted]:
    records = {entry.id: entry.record for entry in chain.entries}
    for prior in active.priors.priors if active.priors else ():
        if prior.settled == "received" and active.priors and not prior.in_pacs:
            settled = active.priors.settlements_of(prior.candidate.id).items()
            made = next(records[record] for record, body in settled if body.outcome == "received")
            yield Wanted(
                item=prior.candidate.id,
                what="images",
                name=name_prior(prior.candidate),
                facility=_RECEIVED,
                asked=made.created.timestamp(),
                asked_by=made.author.name,
            )


class OpenRequests:
    def __init__(self, database: Database) -> None:
        self._database = database

    def note(self, connection: sa.Connection, chain: Chain, active: Active) -> None:
        connection.execute(_forget, {"case": chain.case})
        rows = [
            one.model_dump(include={"item", "facility", "asked"})
            | {"case_id": chain.case, "body": one.model_dump_json()}
            for one in (*wanted(chain, active), *_received(chain, active))
        ]
        if rows:
            connection.execute(_open.insert(), rows)

    def listed(self, open_since: date, facility: str | None = None) -> list[Listed]:
        """Of the cases that are open. A facility that was asked for one case was asked for them all."""
        query = _with_others(_open.c.facility, _open.c.asked, _cases.c.due, _open.c.case_id, _open.c.item)
        query = query.add_columns(_other.c.case_id, _other.c.facility, _other.c.asked)
        query = query.where(_cases.c.state != "cancelled", _cases.c.last_day >= open_since.isoformat())
        if facility is not None:
            query = query.where(_open.c.facility == facility.replace("\0", ""))
        found: dict[tuple[str, str], Listed] = {}
        for at, asked, due, case, item, other, other_at, other_asked in self._database.rows(query):
            one = found.get((case, item)) or Listed(at, asked, due, case, item)
            if other_at == _RECEIVED:
                one = one._replace(received=True, other=other)
            elif other_at == at and not one.received and other_asked > (one.asked or 0):
                one = one._replace(asked=other_asked, other=other)
            found[case, item] = one
        return list(found.values())

    def read(self, items: Sequence[Listed]) -> list[tuple[Listed, CaseRow, Wanted]]:
        """In the same order, but for any that have ended meanwhile. Each has the newest request for it."""
        query = sa.select(_open.c.case_id, _open.c.item, _cases.c.row, _open.c.body).select_from(_own)
        cases = {name for one in items for name in (one.case, one.other) if name}
        rows = self._database.rows(query.where(_open.c.case_id.in_(cases)))
        found = {(case, item): (row, Wanted.model_validate_json(body)) for case, item, row, body in rows}
        read = []
        for one in (one for one in items if (one.case, one.item) in found):
            row, own = found[one.case, one.item]
            _, theirs = found.get((one.other, one.item), (row, own))
            asked = theirs.model_dump(include={"record", "asked", "asked_by", "channel"})
            read.append((one, CaseRow.model_validate_json(row), own.model_copy(update=asked)))
        return read

    def elsewhere(self, case: str) -> dict[str, Elsewhere]:
        """By item: where it was received, or else the newest request to any facility."""
        query = _with_others(_open.c.item, _other_case.c.row, _other.c.body)
        query = query.where(_open.c.case_id == case, _other.c.item.is_not(None))
        query = query.order_by(_other.c.facility == _RECEIVED, _other.c.asked)
        return {
            item: Elsewhere(CaseRow.model_validate_json(row), Wanted.model_validate_json(body))
            for item, row, body in self._database.rows(query)
        }


def _with_others(*columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
    """Each wanted item, beside any that another case of the patient has asked for or received.

    All of a patient's cases read one chart, so an exam has the same id in each.
    """
    same_patient = (_other_case.c.patient == _cases.c.patient) & (_other_case.c.id != _cases.c.id)
    same_item = (_other.c.case_id == _other_case.c.id) & (_other.c.item == _open.c.item)
    handled = _other.c.asked.is_not(None) & (_other.c.facility != INSURERS)
    joined = _own.outerjoin(_other_case, same_patient).outerjoin(_other, same_item & handled)
    return sa.select(*columns).select_from(joined).where(_open.c.facility != _RECEIVED)


_own = _open.join(_cases, _cases.c.id == _open.c.case_id)
_other, _other_case = _open.alias("other"), _cases.alias("other_case")
_forget = _open.delete().where(_open.c.case_id == sa.bindparam("case"))
