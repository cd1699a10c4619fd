"""Dates that keep the precision they came with."""

import calendar
import re
from datetime import date
from typing import Any, Literal, Self

from pydantic_core import CoreSchema, core_schema

_ISO = re.compile(r"[0-9]{4}(-[0-9]{2}){0,2}")


Window = tuple[date, date]
"""The first and the last day on which something may have happened."""


class PartialDate(str):
    """A FHIR ``date``: ``2024``, ``2024-03`` or ``2024-03-12``. It sorts and serialises as that text."""

    __slots__ = ()

    def __new__(cls, text: str | date) -> Self:
        value = super().__new__(cls, text.isoformat()[:10] if isinstance(text, date) else text)
        if not _ISO.fullmatch(value):
            raise ValueError("not a date of the form YYYY, YYYY-MM or YYYY-MM-DD")
        _ = value.earliest  # raises for a day that the calendar lacks
        return value

    @classmethod
    def of(cls, year: int, month: int | None = None, day: int | None = None) -> Self:
        return cls("-".join([f"{year:04}", *(f"{part:02}" for part in (month, day) if part is not None)]))

    @classmethod
    def covering(cls, window: Window) -> Self | None:
        """The most exact date that holds the whole window."""
        first, last = (day.isoformat() for day in window)
        return next((cls(first[:size]) for size in (10, 7, 4) if first[:size] == last[:size]), None)

    @property
    def window(self) -> Window:
        return self.earliest, self.latest

    @property
    def precision(self) -> Literal["year", "month", "day"]:
        return "year" if len(self) == 4 else "month" if len(self) == 7 else "day"

    @property
    def earliest(self) -> date:
        return date(int(self[:4]), int(self[5:7] or 1), int(self[8:] or 1))

    @property
    def latest(self) -> date:
        year, month = int(self[:4]), int(self[5:7] or 12)
        return date(year, month, int(self[8:] or calendar.monthrange(year, month)[1]))

    def overlaps(self, other: "PartialDate") -> bool:
        """Whether both could name the same day."""
        return self.startswith(other) or other.startswith(self)

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: Any, _handler: Any) -> CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())
