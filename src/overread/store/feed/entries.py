"""The feed's reports and diagnoses, each as all of its messages have left it."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import feed_entries as _entries
from overread.domain.feed import FeedDiagnosis, FeedReport
from overread.domain.values import digest
from overread.store.portable import FEED_ID

TYPES = {"document": "DocumentReference", "result": "DiagnosticReport"}
_by_id = _entries.select().where(_entries.c.id.in_(sa.bindparam("ids", expanding=True)))


class Entry(NamedTuple):
    id: str
    patient: str
    type: str
    version: int
    content: FeedReport | FeedDiagnosis


class FeedEntries:
    """``family`` is the references of all of one person's records, with the one to file under first."""

    def __init__(self, database: Database) -> None:
        insert = database.insert(_entries)
        changed = {name: insert.excluded[name] for name in ("version", "body")}
        self._put = insert.on_conflict_do_update(index_elements=["id"], set_=changed)

    def named(self, connection: sa.Connection, ids: Collection[str]) -> list[Entry]:
        return list(map(_entry, connection.execute(_by_id, {"ids": list(ids)})))

    def of(self, connection: sa.Connection, patients: Collection[str], kind: str) -> Iterator[Entry]:
        query = _entries.select().where(_entries.c.patient.in_(patients), _entries.c.type == kind)
        return map(_entry, connection.execute(query.order_by(_entries.c.id)).all())

    def any_of(self, connection: sa.Connection, patients: Collection[str]) -> bool:
        return bool(connection.scalar(sa.select(sa.exists().where(_entries.c.patient.in_(patients)))))

    def file_report(
        self, connection: sa.Connection, family: Sequence[str], report: FeedReport, *, live: bool
    ) -> bool:
        """False if that changes nothing."""
        learnt = datetime.now(UTC) if live else report.sent
        changed = False
        if report.replaces and report.replaces != report.key and report.has_content:
            # Also if we never had it: it may still be on its way, or the store may have it.
            numbers = (report.replaces.rpartition("|")[2],)
            gone = FeedReport(kind=report.kind, key=report.replaces, numbers=numbers, status="superseded")
            changed = self.file_report(connection, family, gone, live=live)
        kind = TYPES[report.kind]
        for entry in self._known(connection, family, kind, report.key):
            known = entry.content if entry.version and isinstance(entry.content, FeedReport) else None
            changed |= self._save(connection, entry, _revised(known, report, learnt))
        return changed

    def file_diagnosis(self, connection: sa.Connection, family: Sequence[str], told: FeedDiagnosis) -> bool:
        changed = False
        for entry in self._known(connection, family, "Condition", told.key):
            known = entry.content
            assert isinstance(known, FeedDiagnosis)
            first = min(filter(None, (known.date, told.date)), default=None)
            both = told.model_copy(update={"date": first, "text": known.text or told.text})
            changed |= self._save(connection, entry, both)
        return changed

    def _known(self, connection: sa.Connection, family: Sequence[str], kind: str, key: str) -> list[Entry]:
        """A number names a report only within one patient, since senders use their numbers again."""
        ids = [f"{FEED_ID}{digest(patient, kind, key)[:24]}" for patient in family]
        return self.named(connection, ids) or [Entry(ids[0], family[0], kind, 0, FeedDiagnosis())]

    def _save(self, connection: sa.Connection, entry: Entry, content: FeedReport | FeedDiagnosis) -> bool:
        if content == entry.content:
            return False
        row = {"id": entry.id, "patient": entry.patient, "type": entry.type, "version": entry.version + 1}
        connection.execute(self._put, row | {"body": content.model_dump_json(exclude_defaults=True)})
        return True


def _revised(known: FeedReport | None, told: FeedReport, learnt: datetime | None) -> FeedReport:
    if known is None:
        is_revision = not told.in_force or told.status == "corrected"
        return told.model_copy(update={"revised": learnt if is_revision else None})
    late = bool(told.sent and known.sent and told.sent < known.sent)
    older, newer = (told, known) if late else (known, told)
    said: dict[str, Any] = {name: value or getattr(older, name) for name, value in newer}
    said |= {"adds": older.adds and newer.adds, "revised": known.revised}
    if older.status == "superseded":
        said["status"] = older.status
    said["results"] = tuple({one.key: one for one in (*older.results, *newer.results)}.values())
    if newer.adds and older.status != "preliminary":
        said["text"] = _followed_by(older.text, newer.text)
        said["attachments"] = tuple(dict.fromkeys(older.attachments + newer.attachments))
    elif newer.text or newer.attachments:
        said |= {"text": newer.text, "attachments": newer.attachments}
    report = known.model_copy(update=said)
    before, after = ((one.in_force, one.text, one.attachments) for one in (known, report))
    return report.model_copy(update={"revised": learnt}) if known.has_content and before != after else report


def _followed_by(first: str, second: str) -> str:
    """An addendum may repeat the report, or come alone."""
    return second if first in second else first if second in first else f"{first}\n\n{second}"


def _entry(row: sa.Row[Any]) -> Entry:
    content = (FeedDiagnosis if row.type == "Condition" else FeedReport).model_validate_json(row.body)
    return Entry(row.id, row.patient, row.type, row.version, content)
