"""The feed's reports and diagnoses, each as all of its messages have left it."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import feed_entries as _entries
from overread.domain.feed import FeedDiagnosis, FeedReport
from overread.domain.values import digest
from overread.store.feed.revising import revised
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

    def are_repeated(self, connection: sa.Connection, patient: str, under: str) -> bool:
        """Whether the patient has a report, and all that they have stands ``under`` another record too."""
        rows = connection.execute(_entries.select().where(_entries.c.patient == patient)).all()
        for entry in map(_entry, rows):
            copies = self._known(connection, [under], entry.type, entry.content.key)
            if not any(_substance(copy) == _substance(entry) for copy in copies):
                return False
        return any(row.type != "Condition" for row in rows)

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
        found = self._known(connection, family, TYPES[report.kind], report.key)
        meant = [entry for entry in found if entry.patient == family[0] or _may_revise(report, entry)]
        if len(meant) > 1:  # merged records each have a report of this number, and it may mean either
            if not report.in_force:
                return changed
            report, meant = report.model_copy(update={"adds": True}), []
        own = [entry for entry in found if entry.patient == family[0]]
        entry = next(iter(meant or own), None) or _new(family[0], TYPES[report.kind], report.key)
        known = entry.content if isinstance(entry.content, FeedReport) else None
        return self._save(connection, entry, revised(known, report, learnt)) or changed

    def file_diagnosis(self, connection: sa.Connection, family: Sequence[str], told: FeedDiagnosis) -> bool:
        changed = False
        found = self._known(connection, family, "Condition", told.key)
        for entry in found or [_new(family[0], "Condition", told.key)]:
            known = entry.content
            assert isinstance(known, FeedDiagnosis)
            first = min(filter(None, (known.date, told.date)), default=None)
            both = told.model_copy(update={"date": first, "text": known.text or told.text})
            changed |= self._save(connection, entry, both)
        return changed

    def _known(self, connection: sa.Connection, family: Sequence[str], kind: str, key: str) -> list[Entry]:
        """A number names a report only within one patient, since senders use their numbers again."""
        return self.named(connection, [_id(patient, kind, key) for patient in family])

    def _save(self, connection: sa.Connection, entry: Entry, content: FeedReport | FeedDiagnosis) -> bool:
        if content == entry.content:
            return False
        row = {"id": entry.id, "patient": entry.patient, "type": entry.type, "version": entry.version + 1}
        connection.execute(self._put, row | {"body": content.model_dump_json(exclude_defaults=True)})
        return True


def _id(patient: str, kind: str, key: str) -> str:
    return f"{FEED_ID}{digest(patient, kind, key)[:24]}"


def _new(patient: str, kind: str, key: str) -> Entry:
    return Entry(_id(patient, kind, key), patient, kind, 0, FeedDiagnosis())


def _may_revise(told: FeedReport, entry: Entry) -> bool:
    """Whether it can be about a report of another record of the person. A new report is never one."""
    known = entry.content
    assert isinstance(known, FeedReport)
    if told.performed and known.performed and told.performed != known.performed:
        return False
    return told.status == "corrected" or not told.in_force or known.is_only_announced


def _substance(entry: Entry) -> object:
    told = entry.content
    return (told.text, told.attachments, told.results) if isinstance(told, FeedReport) else told.key


def _entry(row: sa.Row[Any]) -> Entry:
    content = (FeedDiagnosis if row.type == "Condition" else FeedReport).model_validate_json(row.body)
    return Entry(row.id, row.patient, row.type, row.version, content)
