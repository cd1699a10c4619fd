"""One row for each case, so that lists need not read the ledger.

A row says what its case's records fold to, and how far its review has come. It can be rebuilt from the store.
"""

import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic_core import to_json

from overread.db.database import Database
from overread.db.tables import cases as _cases
from overread.domain.chart import Patient, Trigger
from overread.domain.dates import PartialDate
from overread.domain.errors import BadInput, NotFound
from overread.domain.standing import Standing
from overread.domain.values import Value, Wording
from overread.language.folding import fold
from overread.service.progress import Progress, most_urgent, priority

Kind = Literal["exam", "mdt", "document"]
CaseState = Literal["flagged", "escalated", "cleared", "queued", "waiting", "failed", "cancelled"]

MAX_PAGE = 1000

_is_due = _cases.c.priority > 0
_with_order = sa.select(_cases.c.row).where(_cases.c.order_number == sa.bindparam("number"))


class MissingPrior(Value):
    id: str
    name: Wording
    facility: str | None = None
    requested: bool = False


class CaseRow(Value):
    id: str
    kind: Kind
    opened: date
    progress: Progress = Progress()
    patient: str | None = None
    """None while an HL7 order waits for its patient to reach the store."""
    subject: str | None = None
    """The record that the order itself names. While that is merged into another, ``patient`` is the other."""
    patient_name: str = ""
    patient_numbers: tuple[str, ...] = ()
    birth_date: PartialDate | None = None
    reference: str | None = None
    """The trigger's resource, or the document."""
    trigger: Trigger | None = None
    title: str = ""
    """The order's text, or the document's title."""
    day: PartialDate | None = None
    """Of the exam, the board or the document."""
    time: str = ""
    """``HH:MM`` in the site's zone, where known."""
    standing: Standing | None = None
    missing: tuple[MissingPrior, ...] = ()
    assignee: str | None = None
    assignee_id: str | None = None
    """Two people can share a name."""
    fallback: bool = False
    tells_of_exams: bool = True
    """False once its records are known to hold no prior or statement that a person added, edited or took
    back. The patient's other cases then need not read them."""
    head: str | None = None
    """The newest record, which an action must name."""

    @property
    def state(self) -> CaseState:
        """What every surface shows: the last result, also during another review, or why there is none."""
        if self.progress.stage != "done":
            return self.progress.stage
        return self.standing.state if self.standing else "escalated"

    @property
    def cause(self) -> str | None:
        return self.progress.cause

    @property
    def order(self) -> str | None:
        return self.trigger.order if self.trigger else None

    @property
    def last_day(self) -> date:
        """The day that closing counts from. An order that reaches us after its exam still gets its time."""
        return max(self.opened, self.day.latest) if self.day else self.opened

    @property
    def board(self) -> str | None:
        """What the patients of one tumour board on one day have in common. It may meet twice."""
        return f"{self.day or ''} {' '.join(fold(self.title).split())}" if self.kind == "mdt" else None

    def advanced(self, change: Callable[[Progress], Progress]) -> "CaseRow":
        return self.model_copy(update={"progress": change(self.progress)})

    def of_patient(self, patient: Patient) -> "CaseRow":
        return self.model_copy(
            update={
                "patient": patient.reference,
                "patient_name": patient.name,
                "patient_numbers": tuple(identifier.value for identifier in patient.identifiers),
                "birth_date": patient.birth_date,
            }
        )


@dataclass(frozen=True)
class Filter:
    """An empty field does not narrow the list, except ``patients``, where only ``None`` means anyone."""

    states: Sequence[str] = ()
    kinds: Sequence[str] = ()
    patients: Sequence[str] | None = None
    reference: str | None = None
    order: str | None = None
    accession: str | None = None
    """Or the filler number. It has no index, so give ``open_on`` too."""
    modality: str | None = None
    assignee: str | None = None
    assignee_id: str | None = None
    board: str | None = None
    board_day: str | None = None
    """The boards of this day. Empty for those that have none."""
    text: str = ""
    """Words to find in the patient's name and numbers, the order number and the exam."""
    fallback: bool = False
    open_on: date | None = None
    """Only cases whose ``last_day`` is this day or later."""
    closed_on: date | None = None
    """Only those whose ``last_day`` is earlier."""


class Page(NamedTuple):
    rows: list[CaseRow]
    next: str | None


class Worklist:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._add = database.insert(_cases).on_conflict_do_nothing()

    def find(self, case: str) -> CaseRow | None:
        row = self._database.scalar(sa.select(_cases.c.row).where(_cases.c.id == _storable(case)))
        return None if row is None else CaseRow.model_validate_json(row)

    def get(self, case: str) -> CaseRow:
        row = self.find(case)
        if row is None:
            raise NotFound(f"there is no case {case[:64]!r}")
        return row

    def resolve(self, name: str) -> CaseRow:
        """The one case that a person means by the start of its id, its order number or its reference."""
        named = [*self.all(Filter(reference=name)), *self.all(Filter(text=name))]
        rows = {row.id: row for row in named if row.id.startswith(name) or name in (row.order, row.reference)}
        if len(rows) > 1:
            raise BadInput(f"{name[:64]!r} could be any of these cases: {', '.join(sorted(rows)[:10])}")
        return self.get(next(iter(rows), name))

    def page(self, where: Filter, *, limit: int = 50, after: str | None = None) -> Page:
        """Soonest first. ``after`` is the ``next`` of the page before."""
        limit = max(1, min(limit, MAX_PAGE))
        query = sa.select(_cases.c.row).where(*_conditions(where))
        if after:
            query = query.where(sa.tuple_(_cases.c.due, _cases.c.id) > _position(after))
        found = self._database.scalars(query.order_by(_cases.c.due, _cases.c.id).limit(limit + 1))
        rows = [CaseRow.model_validate_json(row) for row in found[:limit]]
        return Page(rows, cursor_after(rows[-1]) if len(found) > limit else None)

    def all(self, where: Filter) -> Iterator[CaseRow]:
        page = self.page(where, limit=MAX_PAGE)
        yield from page.rows
        while page.next:
            page = self.page(where, limit=MAX_PAGE, after=page.next)
            yield from page.rows

    def due_patients(self, kinds: Sequence[str], limit: int) -> list[tuple[str, int]]:
        """Those with a review due, and its priority. Of equals the newest is first, to pass an import."""
        query = sa.select(_cases.c.patient, _cases.c.priority).where(_is_due, _cases.c.kind.in_(kinds))
        query = query.order_by(_cases.c.priority, _cases.c.due, _cases.c.updated.desc()).limit(limit)
        return most_urgent(self._database.rows(query))

    def due_cases(self, kinds: Sequence[str], patient: str) -> list[str]:
        query = sa.select(_cases.c.id).where(_is_due, _cases.c.kind.in_(kinds), _cases.c.patient == patient)
        return self._database.scalars(query.order_by(_cases.c.priority, _cases.c.updated).limit(10))

    def count_due(self) -> int:
        return int(self._database.scalar(sa.select(sa.func.count()).where(_is_due)))

    def with_order(self, connection: sa.Connection, number: str) -> list[CaseRow]:
        """The cases of any patient that have this order number."""
        rows = connection.scalars(_with_order, {"number": _indexable(number)})
        return [CaseRow.model_validate_json(row) for row in rows]

    def counts(self, where: Filter) -> dict[str, int]:
        """How many cases are in each state."""
        # Words are in no index. An expression makes SQLite read the table in order, not state by state.
        state = _cases.c.state.concat(sa.literal_column("''")) if where.text else _cases.c.state
        query = sa.select(state, sa.func.count()).where(*_conditions(where)).group_by(state)
        return {row[0]: row[1] for row in self._database.rows(query)}

    def revision(self) -> str:
        """Differs whenever any row has changed."""
        newest = sa.select(sa.func.max(_cases.c.updated)).scalar_subquery()
        updated, count = self._database.rows(sa.select(newest, sa.func.count()).select_from(_cases))[0]
        return f"{updated or 0:.6f}-{count}"

    def add(self, connection: sa.Connection, row: CaseRow) -> None:
        """A row that is already there stays as it is."""
        connection.execute(self._add, _columns(row))

    def lock(self, connection: sa.Connection, case: str) -> CaseRow:
        """The row, which nobody else can change until the transaction ends."""
        touch = _cases.update().where(_cases.c.id == case).values(updated=time.time())
        row = connection.scalar(touch.returning(_cases.c.row))
        if row is None:
            raise NotFound(f"there is no case {case[:64]!r}")
        return CaseRow.model_validate_json(row)

    @contextmanager
    def opening(self, patient: str) -> Iterator[sa.Connection]:
        """A transaction during which nobody else opens a case of this patient, so that an order gets one."""
        with self._database.write() as connection:
            if self._database.shared:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(patient))))
            else:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def save(self, connection: sa.Connection, row: CaseRow) -> None:
        """Write back a row that was locked."""
        connection.execute(_cases.update().where(_cases.c.id == row.id), _columns(row))

    def update(self, case: str, change: Callable[[CaseRow], CaseRow]) -> CaseRow:
        with self._database.write() as connection:
            row = change(self.lock(connection, case))
            self.save(connection, row)
        return row

    def change(self, case: str, **fields: Any) -> CaseRow:
        """For what the order or the patient's record says."""
        return self.update(case, lambda row: row.model_copy(update=fields))

    def advance(self, case: str, change: Callable[[Progress], Progress]) -> CaseRow:
        return self.update(case, lambda row: row.advanced(change))

    def add_placeholder(self, row: CaseRow) -> CaseRow:
        """Show an order or a document whose patient is not known yet."""
        self._database.execute(self._add, _columns(row))
        return row

    def stall(self, row: CaseRow, state: Literal["waiting", "failed"], cause: str) -> None:
        """Say why a placeholder has not become a case."""
        if row.state != "cancelled" and (row.state, row.cause) != (state, cause):
            self.advance(row.id, lambda progress: progress.stalled(state, cause))

    def drop_placeholder(self, connection: sa.Connection, case: str) -> None:
        """Remove the row of an order that never got a patient of its own, and so has no records."""
        connection.execute(_cases.delete().where(_cases.c.id == case, _cases.c.patient.is_(None)))


def cursor_after(row: CaseRow) -> str:
    """The ``after`` of a page that starts just past this row."""
    return urlsafe_b64encode(f"{_due(row)}|{row.id}".encode()).decode()


def _due(row: CaseRow) -> str:
    # An order without a date may be for today, so it goes with the day that it came.
    return f"{row.day.earliest if row.day else row.opened}T{row.time}"


def _columns(row: CaseRow) -> dict[str, Any]:
    words = (row.patient_name, *row.patient_numbers, row.order or "", row.title, row.id)
    due = row.patient and row.progress.due
    day = row.day.latest if row.day else row.opened
    return {
        "id": row.id,
        "kind": row.kind,
        "patient": row.patient,
        "reference": row.reference,
        "order_number": row.order and _indexable(row.order),
        "state": row.state,
        "priority": priority(day, backlog=due == "backlog") if due else None,
        "modality": row.trigger and row.trigger.modality,
        "assignee": row.assignee and _storable(row.assignee),
        "assignee_id": row.assignee_id and _indexable(row.assignee_id),
        "board": row.board and _indexable(row.board),
        "due": _due(row),
        "last_day": row.last_day.isoformat(),
        "fallback": row.fallback,
        "search": _searchable(" ".join(words)),
        "updated": time.time(),
        "row": row.model_dump_json(),
    }


def _storable(text: str) -> str:
    return text.replace("\0", "")  # PostgreSQL refuses NUL


def _indexable(text: str) -> str:
    return _storable(text)[:400]  # and an index entry of over 2.7 kB


def _searchable(text: str) -> str:
    # A birth number is typed with or without its slash, and a name as "Surname, Given".
    return fold(_storable(text)).replace("/", "").replace(",", " ").replace(";", " ")


def _conditions(where: Filter) -> Iterator[sa.ColumnElement[bool]]:
    for column, values in ((_cases.c.state, where.states), (_cases.c.kind, where.kinds)):
        if values:
            yield column.in_([_storable(value) for value in values])
    if where.patients is not None:
        yield _cases.c.patient.in_([_storable(patient) for patient in where.patients])
    for name in ("reference", "modality", "assignee", "assignee_id", "board"):
        if value := getattr(where, name):
            yield _cases.c[name] == _indexable(value)
    if where.board_day is not None:
        # By way of the index of boards, which LIKE alone would not use.
        of_the_day = _cases.c.board > "", _cases.c.board.startswith(f"{where.board_day} ", autoescape=True)
        yield _cases.c.id.in_(sa.select(_cases.c.id).where(*of_the_day).correlate(None))
    if where.order:
        yield _cases.c.order_number == _indexable(where.order)
    if where.accession:
        named = (f'"{key}":{to_json(where.accession).decode()}' for key in ("accession", "filler"))
        yield sa.or_(*(_cases.c.row.contains(each, autoescape=True) for each in named))
    for word in _searchable(where.text).split()[:10]:
        yield _cases.c.search.contains(word[:200], autoescape=True)
    if where.fallback:
        yield _cases.c.fallback.is_(True)
    if where.open_on:
        yield _cases.c.last_day >= where.open_on.isoformat()
    if where.closed_on:
        yield _cases.c.last_day < where.closed_on.isoformat()


def _position(cursor: str) -> tuple[str, str]:
    try:
        due, case = _storable(urlsafe_b64decode(cursor).decode()).split("|")
    except ValueError:
        raise BadInput("the page cursor is not one that this list gave") from None
    return due, case
