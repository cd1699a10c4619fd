"""The numbers, dates and times of a text, in the one form in which every pack compares them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Literal

from overread.domain.values import Language, Span
from overread.language.clinical.lexicon import listed
from overread.language.dates import date_phrases
from overread.language.folding import fold
from overread.language.quantities import Unit, find_quantities

Date = tuple[int | None, int | None, int | None]
DAY = 24 * 60
_ISO_DATE = re.compile(r"(?<!\d)(\d{4})-(\d\d)-(\d\d)(?:t(?=\d))?")
_ZONE = re.compile(r"(?<=:\d\d)(?:\.\d{1,9})?(?:z\b|(?<=t\d\d:\d\d:\d\d)[+-]\d\d:\d\d|\+\d\d:\d\d)")
_DIGIT = re.compile(r"\d")
# "3/6" and "4.5" are a grade and a number, where a date has its year or its month's name.
_FULL_DATE = re.compile(r"[a-z]|\d{4}|\d\. \d")


@dataclass(frozen=True, slots=True)
class Figure:
    kind: Literal["number", "date", "time"]
    span: Span
    numbers: tuple[Decimal, ...] = ()
    """Each way to read a number, the likeliest first; or a time as minutes of the day."""
    unit: Unit | None = None
    upper: Decimal | None = None
    """The end of a range: "400 to 600 mg"."""
    date: Date = (None, None, None)
    spoken: bool = False

    @property
    def value(self) -> Decimal:
        return self.numbers[0]

    @property
    def key(self) -> str:
        if self.kind == "number":
            return f"{self.value.normalize():f}"
        return f"{self.kind} {self.date[1:] if self.kind == 'date' else self.value % (DAY // 2)}"


def number(value: Decimal, unit: Unit | None = None) -> Figure:
    return Figure("number", (0, 0), (value,), unit)


def find_figures(text: str, language: Language, *, exact: bool = False) -> list[Figure]:
    """``exact`` is for a record's own values, whose times are on the 24-hour clock."""
    figures: list[Figure] = []
    if _DIGIT.search(text):
        text = _without(text, [found.span() for found in _ZONE.finditer(fold(text))], " ")
        for reader in (_iso_dates, _times, _dates):
            found = list(reader(fold(text), language, exact))
            text = _without(text, [figure.span for figure in found], "|")
            figures += found
    return sorted([*figures, *_numbers(text, language)], key=lambda figure: figure.span)


def _without(text: str, spans: list[Span], filler: str) -> str:
    pieces, position = [], 0
    for start, end in sorted(spans):
        pieces += [text[position:start], filler * (end - max(start, position))]
        position = max(position, end)
    return "".join(pieces) + text[position:]


def _iso_dates(text: str, _language: Language, _exact: bool) -> Iterator[Figure]:
    for found in _ISO_DATE.finditer(text):
        yield Figure("date", found.span(), date=(int(found[1]), int(found[2]), int(found[3])))


def _dates(text: str, language: Language, _exact: bool) -> Iterator[Figure]:
    for phrase in date_phrases(text, language) if _DIGIT.search(text) else ():
        vague = phrase.doubtful or phrase.shift or phrase.season or not _FULL_DATE.search(text, *phrase.span)
        if phrase.month and (phrase.year or phrase.day) and not vague:
            year = phrase.year if phrase.year and phrase.year > 99 else None
            yield Figure("date", phrase.span, date=(year, phrase.month, phrase.day))


def _clock(name: str) -> frozenset[str]:
    return listed("grammar", "clock", name)


@cache
def _time() -> re.Pattern[str]:
    def either(*names: str) -> str:
        words = sorted((word for name in names for word in _clock(name)), key=lambda word: (-len(word), word))
        return f"(?:{'|'.join(map(re.escape, words))})(?![a-z])"

    return re.compile(
        rf"(?:\b(?P<at>{either('at')}) )?(?<![\d.,:$])(?P<hour>[01]?\d|2[0-4])"
        r"(?:(?P<mark>[:.])(?P<minute>[0-5]?\d)(?::\d\d)?)?(?!\d|:\d)"
        rf"(?:\s?(?P<word>{either('hour')}))?(?:\s?(?P<half>{either('early', 'late', 'noon', 'midnight')}))?"
        rf"(?=(?P<joint>\s?(?:[-–—]|{either('to')})\s?))?"
    )


def _times(text: str, language: Language, exact: bool) -> Iterator[Figure]:
    found = list(_time().finditer(text))
    for match, following in zip(found, [*found[1:], None], strict=False):
        opens = following and match.end("joint") in (following.start(), following.start("hour"))
        if _is_time(match) or (following and opens and _is_time(following)):
            minutes = _minutes(match, either_half=language == "en" and not exact)
            yield Figure("time", (match.start("hour"), match.end()), tuple(Decimal(m % DAY) for m in minutes))


def _is_time(match: re.Match[str]) -> bool:
    """ "8 hours" and "5 in the morning" are a length and a dose, unless an "at" makes them times."""
    worded = match["word"] or match["half"]
    return match["mark"] == ":" or worded in _clock("sure") or bool(worded and (match["at"] or match["mark"]))


def _minutes(match: re.Match[str], *, either_half: bool) -> list[int]:
    hour, minute, half = int(match["hour"]), int(match["minute"] or 0), match["half"]
    if half and 0 < hour <= 12:
        return [(hour % 12 + 12 * (half in _clock("late") | _clock("noon"))) * 60 + minute]
    either = either_half and 0 < hour <= 12 and match["hour"][0] != "0"
    return [(hour + shift) * 60 + minute for shift in ((0, 12) if either else (0,))]


def _numbers(text: str, language: Language) -> Iterator[Figure]:
    for (start, end), first, unit, upper in find_quantities(text, language):
        # Read the Czech way, an English "1,000 mg" would agree with 1000 mcg.
        readings = first.readings[: 1 if language == "en" else None]
        if upper and text[max(0, start - 5) : start].lower().strip() in listed(
            "grammar", "role", "from", "en"
        ):
            yield Figure("number", first.span, readings, unit, spoken=first.spoken)  # a change, not a range
            yield Figure("number", (upper.span[0], end), upper.readings, unit, spoken=upper.spoken)
        else:
            yield Figure("number", (start, end), readings, unit, upper and upper.value, spoken=first.spoken)
