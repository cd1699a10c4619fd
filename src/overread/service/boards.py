"""Tumour boards: which cases make one meeting, and that meeting's lasting address."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from overread.domain.errors import NotFound
from overread.domain.values import digest
from overread.service.caller import Caller
from overread.service.queries import Queries
from overread.service.worklist import CaseRow, Filter

# Patients who are booked one by one get slots. A longer pause than this ends a meeting.
_PAUSE_MINUTES = 45
# How far a meeting's start may move, as its first patients go to other days, under an old address.
_DRIFT_MINUTES = 120
_ADDRESS = re.compile(r"(?:([0-9-]{4,10})|undated)_([0-9a-f]{8})(?:_([0-9]{4}))?(?:_([0-9a-f]{8}))?")


@dataclass
class Meeting:
    booked: list[CaseRow] = field(default_factory=list)
    """Cancelled places too, so that the meeting keeps its start when its first patient leaves."""
    booking: str = ""
    """A digest of the one list or appointment that holds the whole meeting, if there is one."""

    @property
    def rows(self) -> list[CaseRow]:
        return [row for row in self.booked if row.state != "cancelled"]

    @property
    def first(self) -> CaseRow:
        return self.booked[0]

    @property
    def id(self) -> str:
        """It is made of the day, the name and the time, and of no patient."""
        first = self.first
        parts = (first.day or "undated", _name(first), first.time.replace(":", ""), self.booking)
        return "_".join(filter(None, parts))


def meetings(rows: Iterable[CaseRow]) -> list[Meeting]:
    """Soonest first, as ``rows`` are."""
    same_day_and_name: dict[str | None, list[CaseRow]] = defaultdict(list)
    for row in rows:
        same_day_and_name[row.board].append(row)
    found = [meeting for alike in same_day_and_name.values() for meeting in _split(alike)]
    return sorted(found, key=lambda one: (one.first.day or "", one.first.time))


def open_meetings(queries: Queries, who: Caller) -> list[Meeting]:
    found = meetings(queries.rows(who, Filter(kinds=["mdt"], open_on=queries.open_since())))
    return [meeting for meeting in found if meeting.rows]


def find_meeting(queries: Queries, who: Caller, name: str) -> Meeting:
    """By an address that it has had, or by any of its cases."""
    if (address := _ADDRESS.fullmatch(name)) is None:
        row = queries.row(who, name)
        if row.board is None:
            raise NotFound("this case is not on a tumour board")
        found = meetings(queries.rows(who, Filter(board=row.board)))
        return next(one for one in found if row.id in {each.id for each in one.booked})
    day, title, time, booking = address.groups("")
    found = meetings(row for row in queries.rows(who, Filter(board_day=day)) if _name(row) == title)
    if exact := [one for one in found if one.id == name or (booking and one.booking == booking)]:
        return exact[0]
    apart = [(abs(_minutes(one.first.time) - _minutes(time)), at) for at, one in enumerate(found)]
    if not apart or (time and min(apart)[0] > _DRIFT_MINUTES):
        raise NotFound("there is no such tumour board")
    return found[min(apart)[1]]


def _split(rows: Sequence[CaseRow]) -> Iterator[Meeting]:
    """A list, or an appointment of several patients, is a meeting. Single places go by their times."""
    bookings: dict[str, list[CaseRow]] = defaultdict(list)
    for row in rows:
        bookings[row.reference or row.order or row.id].append(row)
    whole, singles = list[Meeting](), list[CaseRow]()
    for name, booked in bookings.items():
        if len(booked) > 1 or name.startswith("List/"):
            whole.append(Meeting(booked, digest(name)[:8]))
        else:
            singles += booked
    runs: list[list[CaseRow]] = []
    for row in sorted(singles, key=lambda row: row.time):
        last = runs[-1][-1].time if runs else None
        if (
            last is None
            or bool(last) != bool(row.time)
            or _minutes(row.time) - _minutes(last) > _PAUSE_MINUTES
        ):
            runs.append([])
        runs[-1].append(row)
    # A place with no time belongs to the day's meeting, if there is only one.
    for run in sorted(runs, key=lambda run: not run[0].time):
        near = [one for one in whole if _could_join(run[0], one)]
        if len(near) == 1:
            near[0].booked += run
        else:
            whole.append(Meeting(run))
    yield from whole


def _could_join(row: CaseRow, meeting: Meeting) -> bool:
    start = meeting.first.time
    return not (row.time and start) or 0 <= _minutes(row.time) - _minutes(start) <= _PAUSE_MINUTES


def _name(row: CaseRow) -> str:
    return digest((row.board or "").partition(" ")[2])[:8]


def _minutes(time: str) -> int:
    return int(time[:2]) * 60 + int(time[-2:]) if time else 0
