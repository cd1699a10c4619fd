"""The guideline index on disk: passages, their chapters, and their terms in SQLite FTS5."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from overread.db.sqlite import SqliteFile
from overread.domain.trace import Hit
from overread.domain.values import Value
from overread.search.layout import Chapter, Passage

FORMAT = 1

# A guideline's passages have consecutive ids from ``first``, and no id is ever used twice.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS guideline (id TEXT PRIMARY KEY, first INTEGER NOT NULL, record TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS chapter (
    first INTEGER PRIMARY KEY, last INTEGER NOT NULL, title TEXT NOT NULL, ranges TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS passage (
    id INTEGER PRIMARY KEY AUTOINCREMENT, guideline TEXT NOT NULL, chapter INTEGER NOT NULL,
    page INTEGER NOT NULL, text TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS passage_page ON passage (guideline, page);
CREATE VIRTUAL TABLE IF NOT EXISTS term USING fts5(terms, tokenize = 'unicode61 remove_diacritics 2')
"""


class Guideline(Value):
    id: str
    title: str
    pages: int
    passages: int
    chapters: int
    sample: bool
    """Whether it is the sample that ships with Overread, which is not clinical guidance."""
    origin: str
    sha256: str
    file_name: str
    shelf: str
    """A hash of its passages, which names the collection of their vectors."""
    embedding_model: str | None = None
    """The model that last gave all its passages vectors."""


class Indexed(NamedTuple):
    guideline: Guideline
    ids: range


class Index:
    def __init__(self, path: Path | None) -> None:
        self._database = SqliteFile(path, _SCHEMA, FORMAT)

    def guidelines(self) -> list[Indexed]:
        with self._database.read() as db:
            rows = db.execute("SELECT record, first FROM guideline ORDER BY first").fetchall()
        found = ((Guideline.model_validate_json(record), first) for record, first in rows)
        return [Indexed(guideline, range(first, first + guideline.passages)) for guideline, first in found]

    def chapters(self) -> list[tuple[Chapter, range]]:
        """Those that name ICD-10 codes, each with the ids of its passages."""
        with self._database.read() as db:
            rows = db.execute(
                "SELECT title, ranges, first, last FROM chapter WHERE ranges != '[]'"
            ).fetchall()
        return [
            (Chapter(title, json.loads(codes)), range(first, last + 1)) for title, codes, first, last in rows
        ]

    def add(self, guideline: Guideline, passages: Sequence[Passage], terms: Sequence[str]) -> None:
        with self._database.write() as db:
            if db.execute("SELECT 1 FROM guideline WHERE id = ?", [guideline.id]).fetchone():
                return
            (first,) = db.execute("SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence").fetchone()
            db.execute(
                "INSERT INTO guideline VALUES (?, ?, ?)", [guideline.id, first, guideline.model_dump_json()]
            )
            current, start = None, first
            for at, (page, chapter, text) in enumerate(passages, first):
                if chapter != current:
                    current, start = chapter, at
                row = [start, at, chapter.title, json.dumps(chapter.ranges)]
                db.execute("INSERT OR REPLACE INTO chapter VALUES (?, ?, ?, ?)", row)
                db.execute(
                    "INSERT INTO passage VALUES (?, ?, ?, ?, ?)", [at, guideline.id, start, page, text]
                )
            db.executemany("INSERT INTO term (rowid, terms) VALUES (?, ?)", enumerate(terms, first))

    def update(self, guideline: Guideline) -> None:
        with self._database.write() as db:
            db.execute(
                "UPDATE guideline SET record = ? WHERE id = ?", [guideline.model_dump_json(), guideline.id]
            )

    def remove(self, ids: range) -> None:
        with self._database.write() as db:
            for table, key in (
                ("guideline", "first"),
                ("chapter", "first"),
                ("passage", "id"),
                ("term", "rowid"),
            ):
                db.execute(f"DELETE FROM {table} WHERE {key} BETWEEN ? AND ?", [ids[0], ids[-1]])

    def match(self, terms: Sequence[str], limit: int, among: range | None = None) -> dict[int, float]:
        """BM25 scores by passage id, best first."""
        if not terms:
            return {}
        bounds = [among[0], among[-1]] if among else []
        within = "AND rowid BETWEEN ? AND ?" if among else ""
        with self._database.read() as db:
            return dict(
                db.execute(
                    f"SELECT rowid, -bm25(term) FROM term WHERE term MATCH ? {within}"
                    " ORDER BY 2 DESC LIMIT ?",
                    [" OR ".join(f'"{term}"' for term in terms), *bounds, limit],
                )
            )

    def terms(self, passage: int) -> set[str]:
        with self._database.read() as db:
            rows = db.execute("SELECT terms FROM term WHERE rowid = ?", [passage]).fetchall()
        return {term for (terms,) in rows for term in terms.split()}

    def passages(self, ids: Sequence[int]) -> dict[int, Hit]:
        """In the order asked for, without any that another process has just removed."""
        with self._database.read() as db:
            rows = db.execute(
                "SELECT passage.id, guideline, page, title, text FROM json_each(?) AS wanted"
                " JOIN passage ON passage.id = wanted.value JOIN chapter ON chapter.first = passage.chapter"
                " ORDER BY wanted.key",
                [json.dumps(list(ids))],
            ).fetchall()
        return {
            at: Hit(source=source, page=page, title=title, text=text)
            for at, source, page, title, text in rows
        }

    def close(self) -> None:
        self._database.close()
