"""The view's words, numbers and dates in one language."""

import datetime as dt
import re
from dataclasses import dataclass
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

from overread.assets import terminology
from overread.domain.dates import PartialDate
from overread.domain.values import Language, Wording
from overread.language.causes import briefly, in_czech
from overread.language.phrases import plural

CATALOGUES = (
    "view",
    "view_case",
    "view_documents",
    "view_work",
    "view_assistant",
    "view_setup",
    "view_mapping",
)
_REPORT_REFERENCE = re.compile(r" \([A-Z][A-Za-z]+/[\w.-]{1,64}\)")


@cache
def _phrases() -> dict[str, Any]:
    return {key: texts for name in CATALOGUES for key, texts in terminology(f"phrases/{name}").items()}


@dataclass(frozen=True)
class Words:
    language: Language
    zone: ZoneInfo

    def __call__(self, key: str, /, **values: object) -> str:
        """A phrase. One that has a list of forms takes the form for the number ``n``."""
        text = _phrases()[key][self.language]
        if isinstance(count := values.get("n"), int):
            text = plural(text, count, self.language) if isinstance(text, list) else text
            values["n"] = self.number(count)
        return str(text).format_map({name: self._spelt(value) for name, value in values.items()})

    def named(self, prefix: str, name: str) -> str:
        """The word for one of an open set of names, such as a pack's scores; else the name itself."""
        key = f"{prefix}_{name}"
        return self(key) if key in _phrases() else name

    def known(self, key: str, otherwise: str) -> str:
        """The key of the phrase for one of an open set of kinds, or that of the general one."""
        return key if key in _phrases() else otherwise

    def reason(self, wording: Wording) -> str:
        """Without the FHIR reference after a report's title, which tells a Collector nothing."""
        return _REPORT_REFERENCE.sub("", wording[self.language])

    def cause(self, text: str) -> str:
        """As a sentence."""
        text = in_czech(briefly(text)) if self.language == "cs" else briefly(text)
        return text and f"{text[:1].upper()}{text[1:].rstrip('.')}."

    def number(self, value: int) -> str:
        return f"{value:,}".replace(",", "\xa0" if self.language == "cs" else ",")

    def date(self, value: PartialDate | dt.date | None) -> str:
        """With the precision that it came with."""
        if value is None:
            return self("undated")
        known = PartialDate(value)
        day = known.earliest
        if known.precision == "year":
            return str(day.year)
        if known.precision == "month":
            return f"{self._of('months', day.month - 1)}\xa0{day.year}"
        if self.language == "cs":
            return f"{day.day}.\xa0{day.month}.\xa0{day.year}"
        return f"{day.day}\xa0{self._of('months', day.month - 1)[:3]}\xa0{day.year}"

    def month(self, day: dt.date) -> str:
        """Short, for an axis."""
        if self.language == "cs":
            return f"{day.month}/{day.year}"
        return f"{self._of('months', day.month - 1)[:3]} {day.year}"

    def weekday(self, day: dt.date) -> str:
        return f"{self._of('weekdays', day.weekday())} {self.date(day)}"

    def relative(self, day: dt.date, today: dt.date) -> str:
        days = (day - today).days
        if abs(days) <= 1:
            return self(("yesterday", "today", "tomorrow")[days + 1])
        return self("in_days" if days > 0 else "days_ago", n=abs(days))

    def moment(self, when: dt.datetime | float) -> str:
        """Of a time, or of its seconds since 1970."""
        seconds = when.timestamp() if isinstance(when, dt.datetime) else when
        local = dt.datetime.fromtimestamp(seconds, self.zone)
        return f"{self.date(local.date())} {local:%H:%M}"

    def _of(self, key: str, index: int) -> str:
        return str(_phrases()[key][self.language][index])

    def _spelt(self, value: object) -> object:
        if isinstance(value, PartialDate):
            return self.date(value)
        return value[self.language] if isinstance(value, Wording) else value
