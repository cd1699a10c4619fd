"""Vectors in ``VECTOR`` columns of InterSystems IRIS, searched there with ``VECTOR_COSINE``.

The query is embedded in our process: IRIS's own ``EMBEDDING()`` is reported to take seconds.
"""

import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from overread.domain.errors import Unavailable
from overread.domain.values import digest
from overread.search.vectors import FORMAT, Collection, Vector
from overread.settings.search import SearchSettings

T = TypeVar("T")

CONNECTIONS = 2
DIMENSION = 384
RETRY_SECONDS = 30
_CONNECT_SECONDS = 5
_ANSWER_SECONDS = 30

# The column `shelf` holds a collection's owner.
_TABLES = {"guideline": f"GuidelineVector{FORMAT}", "report": f"ReportVector{FORMAT}"}
_EXISTS = "SELECT COUNT(*) FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = 'Overread' AND TABLE_NAME = ?"
_CREATE = (
    "CREATE TABLE Overread.{} (shelf VARCHAR(64) NOT NULL, embedder VARCHAR(64) NOT NULL,"
    f" passage VARCHAR(64) NOT NULL, vec VECTOR(DOUBLE, {DIMENSION}), PRIMARY KEY (shelf, embedder, passage))"
)
_IN_COLLECTION = "WHERE shelf = ? AND embedder = ?"


class IrisVectors:
    """A connection belongs to one thread, and the Community edition allows eight in all.

    So a few threads of its own hold the connections, however many threads search.
    """

    def __init__(self, settings: SearchSettings) -> None:
        self._settings = settings
        self._model = digest(settings.embedding_model)
        self._threads = ThreadPoolExecutor(CONNECTIONS, "iris")
        self._connections: dict[int, Any] = {}
        self._creating = threading.Lock()
        self._failure, self._retry_at = "", 0.0

    def keys(self, collection: Collection) -> set[str]:
        return self._run(lambda cursor: self._keys(cursor, collection))

    def put(self, collection: Collection, vectors: Mapping[str, Vector]) -> None:
        spelled = {key: _spell(vector) for key, vector in vectors.items()}
        sql = (
            f"INSERT INTO {_table(collection)} (shelf, embedder, passage, vec)"
            f" VALUES (?, ?, ?, TO_VECTOR(?, DOUBLE, {DIMENSION}))"
        )

        def insert(cursor: Any) -> None:
            for key, text in spelled.items():
                try:
                    cursor.execute(sql, [collection.owner, self._model, key, text])
                except Exception:
                    if key not in self._keys(cursor, collection):  # else another worker has just put it there
                        raise

        self._run(insert)

    def nearest(
        self, collection: Collection, query: Vector, limit: int, between: tuple[str, str]
    ) -> dict[str, float]:
        sql = (
            f"SELECT TOP {limit:d} passage, VECTOR_COSINE(vec, TO_VECTOR(?, DOUBLE, {DIMENSION})) AS cosine"
            f" FROM {_table(collection)} {_IN_COLLECTION} AND passage BETWEEN ? AND ? ORDER BY cosine DESC"
        )
        values = [_spell(query), collection.owner, self._model, *between]
        return self._run(lambda cursor: {row[0].lower(): float(row[1]) for row in _rows(cursor, sql, values)})

    def drop(self, collection: Collection) -> None:
        self._run(
            lambda cursor: cursor.execute(
                f"DELETE FROM {_table(collection)} WHERE shelf = ?", [collection.owner]
            )
        )

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for thread in list(self._connections):
            self._disconnect(thread)

    def _keys(self, cursor: Any, collection: Collection) -> set[str]:
        sql = f"SELECT passage FROM {_table(collection)} {_IN_COLLECTION}"
        # IRIS may answer from an index, whose collation is upper case.
        return {row[0].lower() for row in _rows(cursor, sql, [collection.owner, self._model])}

    def _run(self, work: Callable[[Any], T]) -> T:
        if time.monotonic() < self._retry_at:
            raise Unavailable(self._failure)
        try:
            return self._threads.submit(self._on_own_connection, work).result(_ANSWER_SECONDS)
        except ModuleNotFoundError:
            cause = "its driver is not installed (the `iris` extra)"
        except TimeoutError:
            cause = "it did not answer in time"
        except Exception as error:  # the driver raises RuntimeError and OSError beside its DB-API errors
            cause = " ".join(str(error).split())[:200] or type(error).__name__
        where = f"{self._settings.iris_host}:{self._settings.iris_port}"
        self._failure = f"IRIS at {where} cannot be used: {cause}"
        self._retry_at = time.monotonic() + RETRY_SECONDS
        raise Unavailable(self._failure)

    def _on_own_connection(self, work: Callable[[Any], T]) -> T:
        thread = threading.get_ident()
        if thread in self._connections:
            with suppress(Exception):  # it may have gone stale while idle: try once more on a new one
                return self._attempt(thread, work)
        return self._attempt(thread, work)

    def _attempt(self, thread: int, work: Callable[[Any], T]) -> T:
        try:
            new = thread not in self._connections
            if new:
                self._connections[thread] = self._connect()
            connection = self._connections[thread]
            cursor = connection.cursor()
            if new:
                self._create_tables(cursor)
            result = work(cursor)
            connection.commit()
            cursor.close()
        except Exception:
            self._disconnect(thread)
            raise
        return result

    def _connect(self) -> Any:
        import iris.dbapi

        settings = self._settings
        tls = {"sslconfig": settings.iris_sslconfig} if settings.iris_sslconfig else {}
        return iris.dbapi.connect(
            hostname=settings.iris_host,
            port=settings.iris_port,
            namespace=settings.iris_namespace,
            username=settings.iris_username,
            password=settings.iris_password.get_secret_value(),
            timeout=_CONNECT_SECONDS,
            sharedmemory=False,
            **tls,
        )

    def _create_tables(self, cursor: Any) -> None:
        with self._creating:
            for table in _TABLES.values():
                if not _rows(cursor, _EXISTS, [table])[0][0]:
                    cursor.execute(_CREATE.format(table))

    def _disconnect(self, thread: int) -> None:
        with suppress(Exception):
            self._connections.pop(thread).close()


def _table(collection: Collection) -> str:
    return f"Overread.{_TABLES[collection.kind]}"


def _rows(cursor: Any, sql: str, values: list[str]) -> list[Any]:
    cursor.execute(sql, values)
    return list(cursor.fetchall())


def _spell(vector: Vector) -> str:
    if len(vector) != DIMENSION:  # TO_VECTOR would pad or cut it without a word
        raise Unavailable(f"the IRIS tables hold {DIMENSION} dimensions and the model gives {len(vector)}")
    return ",".join(f"{number:.7f}" for number in vector.tolist())
