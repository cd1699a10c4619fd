"""Whether the HL7 feed has fallen silent. A stopped interface looks just like a day without orders."""

import time
from datetime import UTC, datetime

import sqlalchemy as sa

from overread.db.tables import feed_hours as _hours
from overread.service.runtime import Service

_HOUR, _WEEK = 3600, 7 * 24
_MISSED_HOURS = 2
_LONGEST_HOURS, _LONGEST_AT_FIRST = 4 * 24, 24
_NOTED_SECONDS = 10
_KEPT_WEEKS = 5


class Silence:
    def __init__(self, service: Service) -> None:
        self._database, self._settings = service.database, service.settings
        self._noted = 0.0

    def heard(self) -> None:
        now = time.time()
        if now - self._noted < _NOTED_SECONDS:
            return
        with self._database.write(urgent=True) as connection:
            connection.execute(self._database.upsert(_hours), {"hour": int(now // _HOUR), "last": now})
            connection.execute(_hours.delete().where(_hours.c.hour < now // _HOUR - _KEPT_WEEKS * _WEEK))
        self._noted = now

    def last(self) -> float | None:
        last: float | None = self._database.scalar(sa.select(sa.func.max(_hours.c.last)))
        return last

    def since(self) -> datetime | None:
        """When the last message came, if that is too long ago. A feed that was never heard is not silent."""
        last, now = self.last(), time.time()
        if last is None:
            return None
        minutes = self._settings.feed_silence_minutes
        silent = now - last - _NOTED_SECONDS > minutes * 60 if minutes else self._is_unusual(last, now)
        return datetime.fromtimestamp(last, UTC) if silent else None

    def _is_unusual(self, last: float, now: float) -> bool:
        """An hour is a usual one if it had messages in both of the two weeks before, as far as we know."""
        missed = range(int(last // _HOUR) + 1, int(now // _HOUR))
        if not _MISSED_HOURS <= len(missed) < _LONGEST_HOURS:
            return len(missed) >= _LONGEST_HOURS
        heard = set(self._database.scalars(sa.select(_hours.c.hour)))
        first = min(heard)
        if missed[0] - _WEEK < first:
            return len(missed) >= _LONGEST_AT_FIRST
        weeks = ([at for at in (hour - _WEEK, hour - 2 * _WEEK) if at >= first] for hour in missed)
        return sum(heard.issuperset(before) for before in weeks) >= _MISSED_HOURS
