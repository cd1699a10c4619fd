"""A FHIR store in one SQLite file, for a site or a demo that has no FHIR server."""

import json
import re
import secrets
import sqlite3
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from pydantic_core import from_json

from overread.db.sqlite import SqliteFile
from overread.domain.errors import BadInput, Conflict, StoreRefused
from overread.language.folding import fold
from overread.store import fields, indexing
from overread.store.overwriting import is_another_person
from overread.store.patients import named_like
from overread.store.port import NewResource, Page, Query, Resource, parameters

FORMAT = 1
_SEARCH_BATCH = 500
_LOOK_AHEAD = 20
_SCHEMA = """
CREATE TABLE IF NOT EXISTS resources (
    key INTEGER PRIMARY KEY, type TEXT NOT NULL, id TEXT NOT NULL,
    ours INTEGER NOT NULL,  -- written by Overread, not loaded
    body TEXT NOT NULL, UNIQUE (type, id));
CREATE TABLE IF NOT EXISTS history (
    key INTEGER NOT NULL, version TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (key, version));
CREATE TABLE IF NOT EXISTS terms (
    parameter TEXT NOT NULL, value TEXT NOT NULL, key INTEGER NOT NULL, system TEXT NOT NULL,
    PRIMARY KEY (parameter, value, key, system)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS dates (
    key INTEGER NOT NULL, parameter TEXT NOT NULL, low INTEGER NOT NULL, high INTEGER NOT NULL,
    PRIMARY KEY (key, parameter)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS dates_in_order ON dates (parameter, high, low)
"""


class EmbeddedStore:
    """A ``FhirStore`` that threads and processes may share. With no path it lives in memory."""

    def __init__(self, path: Path | None) -> None:
        self.scans = path.with_name("scans") if path else None
        self._file = SqliteFile(path, _SCHEMA, FORMAT, damaged=StoreRefused)
        with self._file.read():
            pass  # a file that cannot be used is refused at start-up

    def read(self, reference: str) -> Resource | None:
        if not fields.relative(reference):
            return None
        resource_type, resource_id, *history = reference.split("/")
        with self._file.read() as db:
            key, _, resource = _current(db, resource_type, resource_id)
            if resource and history and resource["meta"]["versionId"] != history[1]:
                old = "SELECT body FROM history WHERE key = ? AND version = ?"
                row = db.execute(old, (key, history[1])).fetchone()
                return _parse(row[0]) if row else None
        return resource

    def search(self, resource_type: str, query: Query) -> Iterator[Resource]:
        if resource_type == "Patient" and query.keys() == {"name"}:
            return self._fetch(self._named([word for _, word in parameters(query)]))
        condition, arguments = indexing.where(resource_type, query)
        with self._file.read() as db:
            rows = db.execute(f"SELECT key FROM resources WHERE {condition} ORDER BY key", arguments)
            keys = [key for (key,) in rows]
        return self._fetch(keys)

    def search_many(self, searches: Sequence[tuple[str, Query]]) -> list[list[Resource]]:
        return [list(self.search(resource_type, query)) for resource_type, query in searches]

    def page(self, resource_type: str, query: Query, *, count: int, cursor: str | None = None) -> Page:
        if cursor is not None and not re.fullmatch("[0-9]{1,18}", cursor):
            raise BadInput("the page cursor is not one that this store gave")
        count, after = max(1, count), int(cursor or 0)
        # An index lists all of a broad search's matches for each page; looking just ahead is quicker.
        for scan, last in ((True, after + _LOOK_AHEAD * (count + 1)), (False, 2**63 - 1)):
            condition, arguments = indexing.where(resource_type, query, scan=scan)
            sql = f"SELECT key FROM resources WHERE {condition} AND key > ? AND key <= ? ORDER BY key LIMIT ?"
            with self._file.read() as db:
                keys = [key for (key,) in db.execute(sql, [*arguments, after, last, count + 1])]
            if len(keys) > count:
                break
        return Page(list(self._fetch(keys[:count])), str(keys[count - 1]) if len(keys) > count else None)

    def local(self, url: str) -> str | None:
        return fields.relative(url)

    def create(self, resources: Sequence[NewResource]) -> list[str]:
        with self._file.write() as db:
            return [_existing(db, new) or _insert(db, new.resource) for new in resources]

    def update_task(self, task: Resource) -> None:
        with self._file.write() as db:
            key, _, stored = _current(db, "Task", fields.string(task, "id"))
            if stored is None or task.get("resourceType") != "Task":
                raise StoreRefused(f"{fields.reference_to(task)} is not a Task in the store")
            if stored["meta"]["versionId"] != fields.string(task, "meta.versionId"):
                raise Conflict(f"{fields.reference_to(task)} has changed since it was read")
            _replace(db, key, stored, task)

    def load(self, resources: Sequence[Resource]) -> None:
        with self._file.write() as db:
            for resource in resources:
                if not (reference := fields.valid_reference(resource)):
                    raise BadInput("a resource to load needs a resourceType and a valid id")
                key, ours, stored = _current(db, resource["resourceType"], resource["id"])
                if stored is None:
                    _add(db, resource, ours=False)
                elif fields.content(stored) != fields.content(resource):
                    if ours or any(tag.startswith("llm-") for tag in fields.codes(stored, "meta.tag")):
                        raise BadInput(f"{reference} is a record of Overread's own and is never overwritten")
                    if resource["resourceType"] == "Patient" and is_another_person(stored, resource):
                        raise BadInput(
                            f"{reference} is already in the store as somebody else, by numbers, name and "
                            "birth date; give each person an id of their own"
                        )
                    _replace(db, key, stored, resource)

    def close(self) -> None:
        self._file.close()

    def _named(self, words: list[str]) -> list[int]:
        """Names have no index: only a person's search asks for them. Most are ruled out unparsed."""
        longest = max(fold(" ".join(words)).replace("-", " ").split(), key=len, default="")
        sql = "SELECT key, json_quote(json_extract(body, '$.name')) FROM resources WHERE type = 'Patient'"
        with self._file.read() as db:
            rows = db.execute(sql).fetchall()
        likely = ((key, {"name": from_json(name)}) for key, name in rows if longest in fold(name))
        paths = ("name.family", "name.given", "name.text")
        return [
            key
            for key, one in likely
            if named_like((n for p in paths for n in fields.strings(one, p)), words)
        ]

    def _fetch(self, keys: list[int]) -> Iterator[Resource]:
        """In batches, holding no connection while the caller works."""
        for start in range(0, len(keys), _SEARCH_BATCH):
            batch = keys[start : start + _SEARCH_BATCH]
            sql = f"SELECT body FROM resources WHERE key IN ({','.join('?' * len(batch))}) ORDER BY key"
            with self._file.read() as db:
                rows = db.execute(sql, batch).fetchall()
            yield from (_parse(body) for (body,) in rows)


def _parse(body: str) -> Resource:
    try:
        resource: Resource = from_json(body)
    except ValueError:
        raise StoreRefused("the embedded store holds a resource that is not JSON") from None
    return resource


def _current(
    db: sqlite3.Connection, resource_type: str, resource_id: str
) -> tuple[int, bool, Resource | None]:
    sql = "SELECT key, ours, body FROM resources WHERE type = ? AND id = ?"
    row = db.execute(sql, (resource_type, resource_id)).fetchone()
    return (row[0], bool(row[1]), _parse(row[2])) if row else (0, False, None)


def _existing(db: sqlite3.Connection, new: NewResource) -> str | None:
    if not new.unless:
        return None
    condition, arguments = indexing.where(new.resource["resourceType"], new.unless)
    sql = f"SELECT type, id FROM resources WHERE {condition} ORDER BY key LIMIT 1"
    row = db.execute(sql, arguments).fetchone()
    return "/".join(row) if row else None


def _insert(db: sqlite3.Connection, resource: Resource) -> str:
    # Ids that rise keep the index compact; the random end keeps them apart from any that are loaded.
    named = resource | {"id": f"{time.time_ns() // 1000:x}{secrets.token_hex(4)}"}
    _add(db, named, ours=True)
    return fields.reference_to(named)


def _add(db: sqlite3.Connection, resource: Resource, *, ours: bool) -> None:
    stamped = _stamp(resource, 1)
    row = (stamped["resourceType"], stamped["id"], ours, _serialise(stamped))
    key = db.execute("INSERT INTO resources (type, id, ours, body) VALUES (?, ?, ?, ?)", row).lastrowid
    _index(db, key, stamped)


def _replace(db: sqlite3.Connection, key: int, stored: Resource, resource: Resource) -> None:
    version = stored["meta"]["versionId"]
    stamped = _stamp(resource, int(version) + 1)
    db.execute("INSERT INTO history SELECT key, ?, body FROM resources WHERE key = ?", (version, key))
    db.execute("UPDATE resources SET body = ? WHERE key = ?", (_serialise(stamped), key))
    db.executemany(
        "DELETE FROM terms WHERE parameter = ? AND value = ? AND system = ? AND key = ?",
        [(*term, key) for term in indexing.terms(stored)],
    )
    db.execute("DELETE FROM dates WHERE key = ?", (key,))
    _index(db, key, stamped)


def _index(db: sqlite3.Connection, key: int | None, resource: Resource) -> None:
    db.executemany(
        "INSERT OR IGNORE INTO terms (parameter, value, system, key) VALUES (?, ?, ?, ?)",
        [(*term, key) for term in indexing.terms(resource)],
    )
    db.executemany(
        "INSERT OR REPLACE INTO dates (parameter, low, high, key) VALUES (?, ?, ?, ?)",
        [(*span, key) for span in indexing.dates(resource)],
    )


def _stamp(resource: Resource, version: int) -> Resource:
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    meta = fields.first(resource, "meta")
    return resource | {"meta": meta | {"versionId": str(version), "lastUpdated": now}}


def _serialise(resource: Resource) -> str:
    return json.dumps(resource, ensure_ascii=False, separators=(",", ":"))
