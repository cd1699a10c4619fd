"""What each open case rests on, so that its result does not outlive it."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from itertools import islice

import sqlalchemy as sa

from overread.db import tables
from overread.db.database import Database

RULES = "rules"
"""Stands where a reference would. Its version is a digest of the policy, directory, guideline and code."""

Versions = Mapping[str, str | None]
"""By ``Type/id``. None for what was looked for and is not in the store."""

_AT_ONCE = 500
_evidence, _announced = tables.evidence, tables.announced_reports


def versions_of(read: Iterable[str]) -> dict[str, str | None]:
    """From ``Type/id/_history/version``."""
    return dict(one.partition("/_history/")[::2] for one in read)


class Evidence:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.check_wanted = threading.Event()
        """Set when the store says that something has changed, which may be a deletion."""

    def of(self, cases: Collection[str]) -> dict[str, dict[str, str | None]]:
        found: dict[str, dict[str, str | None]] = defaultdict(dict)
        for row in self._database.rows(_evidence.select().where(_evidence.c.case_id.in_(cases))):
            found[row.case_id][row.reference] = row.version
        return found

    def cases_on(self, references: Iterable[str]) -> set[str]:
        cases: set[str] = set()
        remaining = iter(references)
        with self._database.read() as connection:
            while some := list(islice(remaining, _AT_ONCE)):
                cases.update(
                    connection.scalars(sa.select(_evidence.c.case_id).where(_evidence.c.reference.in_(some)))
                )
        return cases

    def of_type(self, kind: str, *, after: str, limit: int) -> dict[str, dict[str, str | None]]:
        """The next references of this type, in order, each with the version that each case has read."""
        name = _evidence.c.reference
        names = sa.select(name).where(name > max(after, kind), name.startswith(f"{kind}/"))
        some = _evidence.select().where(name.in_(names.distinct().order_by(name).limit(limit)))
        found: dict[str, dict[str, str | None]] = defaultdict(dict)
        for row in self._database.rows(some.order_by(name)):
            found[row.reference][row.case_id] = row.version
        return found

    def replace(self, case: str, versions: Versions, *, keep: str | None = None) -> set[str]:
        """What a review has read, apart from ``keep``. Gives the references that are new to the case."""
        before = self.of([case])[case]
        changed = {
            name: version for name, version in versions.items() if (name, version) not in before.items()
        }
        self.amend(case, changed, forget=before.keys() - versions.keys() - {keep})
        return versions.keys() - before.keys()

    def amend(self, case: str, versions: Versions, *, forget: Collection[str] = ()) -> None:
        if not versions and not forget:
            return
        rows = [{"case_id": case, "reference": name, "version": at} for name, at in versions.items()]
        one = _evidence.delete().where(
            _evidence.c.case_id == case, _evidence.c.reference == sa.bindparam("name")
        )
        with self._database.write() as connection:
            if forget:
                connection.execute(one, [{"name": name} for name in forget])
            if rows:
                connection.execute(self._database.upsert(_evidence), rows)

    def prune(self, open_since: date) -> None:
        cases = tables.cases
        still_open = sa.select(cases.c.id).where(cases.c.last_day >= open_since.isoformat())
        self._database.execute(_evidence.delete().where(_evidence.c.case_id.not_in(still_open)))

    def announce(self, event: int, patients: Sequence[str], name: str, *, overdue: bool) -> bool:
        """A report belongs in the chart of one of these, and is not there. False if that was known."""
        rows = [{"event": event, "patient": one, "name": name, "overdue": overdue} for one in patients]
        if not rows:
            return False
        upsert = self._database.upsert(_announced, _announced.c.overdue != overdue).values(rows)
        with self._database.write() as connection:
            return connection.scalar(upsert.returning(_announced.c.event)) is not None

    def withdraw(self, event: int) -> list[str]:
        """Gives the patients whose report it was."""
        gone = _announced.delete().where(_announced.c.event == event).returning(_announced.c.patient)
        with self._database.write() as connection:
            return list(connection.scalars(gone))

    def refused(self, patients: Collection[str]) -> set[str]:
        """Those of the reports that they lack which came, and were refused."""
        query = sa.select(_announced.c.name).join(tables.events, tables.events.c.number == _announced.c.event)
        theirs = query.where(_announced.c.patient.in_(patients), tables.events.c.state == "refused")
        return set(self._database.scalars(theirs))

    def announced(self, patients: Collection[str]) -> dict[str, bool]:
        """The reports that these records lack, and whether each is overdue."""
        query = _announced.select().where(_announced.c.patient.in_(patients)).order_by(_announced.c.overdue)
        return {row.name: row.overdue for row in self._database.rows(query.order_by(_announced.c.event))}
