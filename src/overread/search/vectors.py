"""Where vectors are kept: the port, and its back end in the data folder. Neither back end sees any text."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, TypeAlias

from overread.db.sqlite import SqliteFile

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Vector: TypeAlias = "NDArray[np.float32]"
"""Of length 1, so that a dot product is a cosine."""

FORMAT = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS vector (
    kind TEXT NOT NULL, owner TEXT NOT NULL, model TEXT NOT NULL, passage TEXT NOT NULL,
    float32 BLOB NOT NULL, PRIMARY KEY (kind, owner, model, passage))
"""
_IN_COLLECTION = "FROM vector WHERE kind = ? AND owner = ? AND model = ?"


class Collection(NamedTuple):
    """The vectors of one guideline, or of one patient's reports. No search reaches beyond a collection."""

    kind: Literal["guideline", "report"]
    owner: str


class Vectors(Protocol):
    """The vectors of one embedding model. Every method may raise ``Unavailable``."""

    def keys(self, collection: Collection) -> set[str]: ...

    def put(self, collection: Collection, vectors: Mapping[str, Vector]) -> None: ...

    def nearest(
        self, collection: Collection, query: Vector, limit: int, between: tuple[str, str]
    ) -> dict[str, float]:
        """Cosines of the nearest vectors whose keys lie ``between`` two, both included."""

    def drop(self, collection: Collection) -> None: ...

    def close(self) -> None: ...


class LocalVectors:
    def __init__(self, path: Path | None, model: str) -> None:
        self._database = SqliteFile(path, _SCHEMA, FORMAT)
        self._model = model
        # A guideline is searched only when it has all its vectors, and they never change.
        self._guidelines: dict[Collection, tuple[list[str], Vector]] = {}

    def keys(self, collection: Collection) -> set[str]:
        with self._database.read() as db:
            return {
                key for (key,) in db.execute(f"SELECT passage {_IN_COLLECTION}", [*collection, self._model])
            }

    def put(self, collection: Collection, vectors: Mapping[str, Vector]) -> None:
        rows = [
            (*collection, self._model, key, vector.astype("<f4").tobytes()) for key, vector in vectors.items()
        ]
        with self._database.write() as db:
            db.executemany("INSERT OR IGNORE INTO vector VALUES (?, ?, ?, ?, ?)", rows)
            self._guidelines.pop(collection, None)

    def nearest(
        self, collection: Collection, query: Vector, limit: int, between: tuple[str, str]
    ) -> dict[str, float]:
        import numpy as np

        keys, matrix = self._guidelines.get(collection) or self._read(collection, len(query))
        start, end = bisect_left(keys, between[0]), bisect_right(keys, between[1])
        cosines = np.einsum("ij,j->i", matrix[start:end], query)  # `@` would wake BLAS's threads
        return {keys[start + at]: float(cosines[at]) for at in np.argsort(-cosines)[:limit]}

    def drop(self, collection: Collection) -> None:
        with self._database.write() as db:
            db.execute("DELETE FROM vector WHERE kind = ? AND owner = ?", collection)
            self._guidelines.pop(collection, None)

    def close(self) -> None:
        self._database.close()

    def _read(self, collection: Collection, dimension: int) -> tuple[list[str], Vector]:
        import numpy as np

        with self._database.read() as db:
            sql = f"SELECT passage, float32 {_IN_COLLECTION} ORDER BY passage"
            rows = db.execute(sql, [*collection, self._model]).fetchall()
            matrix = np.frombuffer(b"".join(blob for _, blob in rows), "<f4").reshape(len(rows), dimension)
            found = [key for key, _ in rows], matrix
            if collection.kind == "guideline":
                self._guidelines[collection] = found
        return found
