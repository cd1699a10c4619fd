"""Overread's own database: SQLite in the data folder, or PostgreSQL when several machines share the work."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError, ProgrammingError

from overread.db import schema
from overread.db.right_of_way import RightOfWay
from overread.db.sqlite import connect
from overread.domain.errors import BadInput, Unavailable

FILE_NAME = "overread.sqlite"


class Database:
    def __init__(self, folder: Path, url: str | None = None) -> None:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"{folder}: cannot be the data folder: {error.strerror}") from None
        self.shared = url is not None
        """Whether it is PostgreSQL."""
        self.engine = _postgresql(url) if url else _sqlite(folder / FILE_NAME)
        # SQLite makes a waiting writer sleep and poll; taking turns in the process is much quicker.
        self._turn: AbstractContextManager[Any] = nullcontext() if url else threading.RLock()
        self._line: AbstractContextManager[Any] = nullcontext() if url else threading.RLock()
        self.right_of_way = RightOfWay()
        try:
            with self.read() as connection:
                current = schema.is_current(connection)
            if not current:
                with self.write() as connection:
                    schema.upgrade(connection)
        except BaseException:
            self.close()
            raise

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An ``INSERT`` that knows ``ON CONFLICT``."""
        return postgresql.insert(table) if self.shared else sqlite.insert(table)

    def upsert(
        self, table: sa.Table, where: sa.ColumnElement[bool] | None = None
    ) -> sqlite.Insert | postgresql.Insert:
        """An ``INSERT`` of a whole row that replaces the one with its key, if ``where`` holds of that."""
        insert = self.insert(table)
        rest = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
        return insert.on_conflict_do_update(index_elements=table.primary_key, set_=rest, where=where)

    def rows(self, query: sa.Executable) -> Sequence[Any]:
        with self.read() as connection:
            return connection.execute(query).all()

    def scalars(self, query: sa.Select[Any]) -> list[Any]:
        with self.read() as connection:
            return list(connection.scalars(query))

    def scalar(self, query: sa.Select[Any]) -> Any:
        with self.read() as connection:
            return connection.scalar(query)

    def execute(self, statement: sa.Executable, values: Mapping[str, Any] | None = None) -> None:
        """One statement, as a transaction of its own."""
        with self.write() as connection:
            connection.execute(statement, values)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        self.right_of_way.give()
        with _away(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self, *, urgent: bool = False) -> Iterator[sa.Connection]:
        """One transaction, durable once the block has ended. An ``urgent`` one passes those that wait."""
        with _away(), nullcontext() if urgent else self._line:
            self.right_of_way.give()
            with self._turn, self.right_of_way.awaited(), self.engine.begin() as connection:
                yield connection

    def scrub(self) -> None:
        """Empty SQLite's log, which still holds what has been deleted."""
        if not self.shared:
            with self.read() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.engine.dispose()


@contextmanager
def _away() -> Iterator[None]:
    try:
        yield
    except (IntegrityError, ProgrammingError):
        raise
    except DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise Unavailable(f"Overread's database cannot be used: {cause}") from None
    except sa.exc.TimeoutError:
        raise Unavailable("Overread's database has no free connection") from None


def _sqlite(path: Path) -> sa.Engine:
    url = sa.URL.create("sqlite", database=str(path))
    return sa.create_engine(url, creator=lambda: connect(path), hide_parameters=True, max_overflow=-1)


def _postgresql(url: str) -> sa.Engine:
    try:
        parsed = sa.make_url(url)
    except (ArgumentError, ValueError):
        parsed = None
    if parsed is None or not parsed.drivername.startswith("postgres"):
        raise BadInput("database_url: not a URL of the form postgresql://user:password@host/database")
    return sa.create_engine(
        parsed.set(drivername="postgresql+psycopg"),
        hide_parameters=True,
        pool_pre_ping=True,
        max_overflow=20,
        connect_args={"connect_timeout": 10},
    )
