"""Dates in Czech and English prose, with the precision they were written in.

Czech puts the day first and American English the month. Where the order cannot be known, only the
year is kept: day and month never swap.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache
from typing import Literal, NamedTuple

from overread.assets import terminology
from overread.domain.dates import PartialDate, Window
from overread.domain.values import Language, Span
from overread.language.folding import fold
from overread.language.prose import prose_words
from overread.language.unwrapping import Unwrapped

Unit = Literal["day", "week", "month", "year"]

ROMAN_MONTHS = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii")
YEARS = range(1900, 2100)
_LAST_SHORT_YEAR = 49  # with no report date, "49" is 2049 and "50" is 1950
_YEARS_PLANNED_AHEAD = 5
_WEEK, _SEASON = timedelta(weeks=1), timedelta(days=110)
_WORD = re.compile(r"[a-z]{3,}")
_NUMERIC_DATE = re.compile(r"[\divx][./-] ?\d|\d{4}|\d\. ?[ivx]")
_LIST_JOINT = re.compile(r"\s?(?:,|a|i|and|[-–])\s?(?:v\s|in\s)?")
_LAST_WORD = re.compile(r"(?<![a-z])([a-z]+)[.:]?\s?\Z")
_NEXT_WORD = re.compile(r"\s?([a-z]+|%)")


class FoundDate(NamedTuple):
    span: Span
    date: PartialDate


@dataclass(frozen=True, slots=True)
class DatePhrase:
    """A date as written, before the report's date fills in what it leaves out."""

    span: Span
    year: int | None = None
    """Under 100 if it was written with two digits."""
    month: int | None = None
    day: int | None = None
    shift: tuple[int, Unit] | None = None
    """How far from the report's date it is."""
    follows: bool = False
    """The shift counts from the date named before it instead: "o dva dny později"."""
    season: bool = False
    """The month only tells which year is meant."""
    vague: bool = False
    """It speaks of a time, but not well enough to date anything."""
    doubtful: bool = False
    """It may be no date at all: ``3/24`` is also a score."""

    @property
    def lacks_year(self) -> bool:
        return self.year is None and self.shift is None

    def resolve(self, reference: PartialDate | None, *, future: bool = False) -> PartialDate | None:
        """Without a year it is the nearest such date before ``reference``, or after it if ``future``."""
        try:
            if self.vague or self.follows or (self.day and not self.month):
                return None
            if self.year is not None:
                return PartialDate.of(
                    full_year(self.year, reference), None if self.season else self.month, self.day
                )
            if reference is None:
                return None
            if self.shift is None:
                return self._nearest(reference, future)
            shifted = moved(reference, *self.shift)
            if shifted and self.month and not self.season:
                return PartialDate.of(shifted.earliest.year, self.month, self.day)
        except (ValueError, OverflowError):
            return None
        return shifted

    def window(self, reference: PartialDate | None, *, future: bool = False) -> Window | None:
        """The days that it most likely means, where ``resolve`` gives no date or only a rough one."""
        if reference is None or self.follows:
            return None
        now = reference.latest
        try:
            if self.shift and self.shift[1] == "week":
                middle = now + timedelta(weeks=self.shift[0])
                return middle - _WEEK, middle + _WEEK
            if self.shift and self.shift[1] == "month" and abs(self.shift[0]) > 1:
                middle = now + timedelta(days=30 * self.shift[0])
                return middle - 3 * _WEEK, middle + 3 * _WEEK
            if (
                self.season
                and self.month
                and (year := replace(self, vague=False).resolve(reference, future=future))
            ):
                first = date(year.earliest.year, self.month, 1)
                return first, first + _SEASON
        except (ValueError, OverflowError):
            return None
        if not self.vague:
            return None
        likely = replace(self, vague=False)
        if self.doubtful and self.year and self.year != now.year % 100:  # in "11/27" the day is meant
            likely = replace(likely, year=None, day=self.year)
        found = likely.resolve(reference, future=future)
        return found.window if found else None

    def _nearest(self, reference: PartialDate, future: bool) -> PartialDate | None:
        if reference.precision == "year":
            return None
        now = reference.earliest if future else reference.latest
        ours, theirs = (self.month or 1, self.day or now.day), (now.month, now.day)
        year = now.year + (ours < theirs if future else -(ours > theirs))
        return PartialDate.of(year) if self.season else PartialDate.of(year, self.month, self.day)


def find_dates(
    text: str, *, language: Language, reference: PartialDate | None, future: bool = False
) -> list[FoundDate]:
    """The dates in ``text``. Relative ones need ``reference``, the day on which it was written."""
    whole = Unwrapped(text)
    return [
        FoundDate(whole.original(phrase.span), found)
        for phrase in date_phrases(fold(whole.text), language)
        if not phrase.doubtful and (found := phrase.resolve(reference, future=future))
    ]


def date_phrases(folded: str, language: Language) -> list[DatePhrase]:
    """Every expression of a date in text that is unwrapped and folded."""
    phrases = list(_grammar(language).read(folded))
    # "19.9. a 22.9.2023" and "in May and June 2020" write their year once.
    for at in reversed(range(len(phrases) - 1)):
        one, following = phrases[at], phrases[at + 1]
        joined = _LIST_JOINT.fullmatch(folded, one.span[1], following.span[0])
        if one.day and not one.month:  # "3. a 10.5."
            phrases[at] = replace(following, span=one.span, day=one.day)
        elif (
            joined
            and one.lacks_year
            and one.month
            and following.month
            and following.year
            and not (one.season or (one.doubtful and following.doubtful))
        ):
            year = following.year - (one.month > following.month)
            phrases[at] = replace(one, year=year, vague=False)
    return phrases


def may_have_date(text: str) -> bool:
    """A quick look, in both languages."""
    folded = fold(text)
    words = _WORD.findall(folded)
    return bool(_NUMERIC_DATE.search(folded)) or any(
        _grammar(tongue).names_a_time(words) for tongue in ("cs", "en")
    )


def full_year(year: int, reference: PartialDate | None) -> int:
    if year >= 100:
        return year
    last = reference.earliest.year + _YEARS_PLANNED_AHEAD if reference else 2000 + _LAST_SHORT_YEAR
    return last - (last - year) % 100


def month_number(word: str) -> int | None:
    """The month that a folded Czech or English name, or a Roman numeral, stands for."""
    if word in ROMAN_MONTHS:
        return ROMAN_MONTHS.index(word) + 1
    return _grammar("cs").months.get(word) or _grammar("en").months.get(word)


def moved(reference: PartialDate, count: int, unit: Unit) -> PartialDate | None:
    """None if ``reference`` is not precise enough for such a step, or the step leaves the calendar."""
    try:
        return _moved(reference, count, unit)
    except (ValueError, OverflowError):
        return None


def _moved(reference: PartialDate, count: int, unit: Unit) -> PartialDate | None:
    start = reference.earliest
    if unit == "year":
        return PartialDate.of(start.year + count)
    if unit == "month":
        year, month = divmod(start.year * 12 + start.month - 1 + count, 12)
        return PartialDate.of(year, month + 1) if reference.precision != "year" else None
    if reference.precision != "day":
        return None
    if unit == "week":  # nobody who says "three weeks ago" means one day
        return PartialDate(PartialDate(start + timedelta(weeks=count))[:7])
    return PartialDate(start + timedelta(days=count))


def _split(words: str) -> list[str]:
    return [word.strip() for word in fold(words).split(",") if word.strip()]


def _any_of(words: "str | dict[str, int] | dict[str, Unit]") -> str:
    listed = _split(words) if isinstance(words, str) else words
    options = "|".join(
        re.escape(word).replace(r"\ ", r"\s") for word in sorted(listed, key=len, reverse=True)
    )
    return f"(?:{options})(?![a-z])" if options else "(?!)"


def _numbered(table: dict[str, str] | list[str]) -> dict[str, int]:
    rows = table.items() if isinstance(table, dict) else enumerate(table, 1)
    return {word: int(number) for number, words in rows for word in _split(words)}


class _Grammar:
    """The spellings of one language. Each is a pattern whose group names say what its parts are."""

    def __init__(self, language: Language) -> None:
        lexicon = terminology("dates")
        words = lexicon[language]
        self.language = language
        self.months = _numbered(words["months"]) | {
            stem + ending: month
            for stem, month in _numbered(words.get("month_adjectives", [])).items()
            for ending in _split(words["adjective_endings"])
        }
        self._short_months = _numbered(words.get("short_months", {}))
        self._numbers = _numbered(words["numbers"])
        self._seasons = _numbered(words["seasons"])
        self._units: dict[str, Unit] = {w: unit for unit, row in words["units"].items() for w in _split(row)}
        self._shifts: dict[Unit, dict[str, int]] = {
            "day": _numbered(words["days"]),
            "week": _numbered(words["weeks"]),
            "month": _numbered(words["months_away"]),
            "year": _numbered(words["years"]),
        }
        self._not_before, self._not_after = (set(_split(row)) for row in lexicon["not_dates"].values())
        self._spellings = [re.compile(spelling) for spelling in self._patterns(words)]
        openers = [*self.months, *self._seasons, *ROMAN_MONTHS, *_split(words["ahead"])]
        openers += [*_split(words.get("ago", "")), *(word for row in self._shifts.values() for word in row)]
        openers += _split(words["by"]) or self._numbers
        self._openers = {re.split(r"\W", opener)[0] for opener in openers}

    def _patterns(self, words: dict[str, str]) -> list[str]:
        day, month, year = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)", r"(?P<year>(?:19|20)\d\d)"
        any_year, end = r"(?P<year>(?:19|20)?\d\d)", r"(?![a-z\d]|[/.,]\d)"
        roman, name = f"(?P<name>{_any_of(','.join(ROMAN_MONTHS))})", f"(?P<name>{_any_of(self.months)})"
        years, season = f"(?P<years>{_any_of(self._shifts['year'])})", f"(?P<season>{_any_of(self._seasons)})"
        nth, filler = r"(?:\.|st|nd|rd|th)?", rf"(?:{_any_of(words['fillers'])}\s)?"
        of_year = rf"(?:\.?,?\s?(?:of\s|roku\s|r\.\s?)?(?:{year}(?!\d)|{years}))?"
        amount = (
            rf"(?:{_any_of(words['about'])}\.?\s)?(?:(?P<half>{_any_of(words['half'])})\s?"
            rf"|(?P<count>\d\d?|{_any_of(self._numbers)})(?:(?:\s?[-–]\s?|\s(?:az|to)\s)\d\d?)?\s?)?"
            rf"(?P<unit>{_any_of(self._units)})"
        )
        onward = rf"\s(?:(?P<later>{_any_of(words['later'])})|(?P<earlier>{_any_of(words['earlier'])}))"
        return [
            (_any_of(words["by"]) + r"\s" if words["by"] else "") + amount + onward,
            rf"{year}(?P<mark>[-/.]){month}(?P=mark){day}(?!\d)",
            rf"(?P<first>\d\d?)(?P<mark>[-/])\s?(?P<second>\d\d?)(?P=mark)\s?{any_year}(?![\d/])",
            rf"(?P<first>\d\d?)(?P<mark>\.)\s?(?P<second>\d\d?)\.\s?{year}(?!\d)",
            rf"{day},{month},{year}(?!\d)" if self.language == "cs" else "(?!)",  # from the numeric keypad
            rf"(?P<first>\d\d?)(?P<mark>\.)(?P<gap>\s?)(?P<second>\d\d?)\.(?P=gap)(?P<year>\d\d){end}(?!:\d)",
            rf"{day}\.\s?{roman}\.?\s?(?P<year>(?:19|20)\d\d|(?<=\.)\d\d){end}",
            rf"{day}\.\s?{month}\.(?!\d)(?:\s?{years})?" if self.language == "cs" else "(?!)",
            rf"{day}\.\s?{roman}\." if self.language == "cs" else "(?!)",
            rf"{day}\.(?=\s?[a,]\s\d\d?\.\s?(?:\d\d?\.|{_any_of(self.months)}))"
            if self.language == "cs"
            else "(?!)",
            rf"{day}-{name}-{any_year}{end}",
            rf"{day}\.\s?(?P<name>{_any_of(self._short_months)})\.?\s{year}{end}",
            rf"{day}(?P<name>[a-z]{{3}})(?P<year>(?:20)?\d\d){end}",
            rf"{day}{nth}\s?(?:of\s)?{name}{of_year}",
            rf"{name}\.?\s{day}(?:st|nd|rd|th)?(?![\da-z]){of_year}" if self.language == "en" else "(?!)",
            rf"{name}\s(?:of\s)?['’](?P<year>\d\d){end}",
            rf"{name}\s(?P<year>[12]\d)(?![a-z\d]|[/.,]\s?\d|\s?[cm]m)" if self.language == "cs" else "(?!)",
            rf"{name}{of_year}",
            rf"{month}(?:\s?/\s?|[.-]){year}{end}",
            rf"{roman}(?:\s?/\s?|\.\s?|-){year}{end}",
            rf"{roman}/(?P<year>\d\d){end}",
            rf"(?P<day>1[3-9]|[23]\d)/{month}(?P<doubtful>){end}" if self.language == "en" else "(?!)",
            rf"(?P<day>1[3-9]|[23]\d)/(?P<month>0[1-9]|1[0-2])(?P<doubtful>){end}",
            rf"{month}/(?P<year>\d\d)(?P<doubtful>){end}",
            rf"{month}/(?P<day>\d)(?P<doubtful>){end}"
            if self.language == "en"
            else rf"{day}/(?P<month>[1-9])(?P<doubtful>){end}",
            rf"{year}[-/](?P<month>0[1-9]|1[0-2]){end}",
            rf"{year}(?P<bare>){end}",
            rf"{years}\s{filler}(?:(?:{day}\.\s?)?{name}|{season})",
            rf"{season}{of_year}",
            years,
            f"(?P<days>{_any_of(self._shifts['day'])})",
            rf"(?P<weeks>{_any_of(self._shifts['week'])})(?!\sof\s)",
            f"(?P<months>{_any_of(self._shifts['month'])})",
            rf"(?P<ago>{_any_of(words.get('ago', ''))})\s{amount}",
            rf"{amount}\s(?P<ago>{_any_of(words.get('ago_after', ''))})",
            rf"{_any_of(words['ahead'])}\s{amount}",
        ]

    def names_a_time(self, words: list[str]) -> bool:
        return any(word in self._openers or word in self._units for word in words)

    def read(self, text: str) -> Iterator[DatePhrase]:
        done = 0
        for word in re.finditer(r"(?<![a-z\d])(?:[a-z]+|(?<!\d[/.,])\d)", text):
            if word.start() < done or not (word[0] in self._openers or word[0].isdigit()):
                continue
            for spelling in self._spellings:
                if (found := spelling.match(text, word.start())) and (phrase := self._phrase(found)):
                    done = found.end()
                    yield phrase
                    break

    def _phrase(self, found: re.Match[str]) -> DatePhrase | None:
        parts = {
            key: " ".join(value.split()) for key, value in found.groupdict().items() if value is not None
        }
        if "unit" in parts:
            return self._distance(found.span(), parts)
        if self._is_measure(found, parts):
            return None
        year, month, day = (int(parts[key]) if key in parts else None for key in ("year", "month", "day"))
        if "first" in parts:
            month, day = self._order(int(parts["first"]), int(parts["second"]), parts["mark"])
        elif "name" in parts:
            month = self._short_months.get(parts["name"]) or month_number(parts["name"])
            if month is None:
                return None
        elif "season" in parts:
            month = self._seasons[parts["season"]]
        shift = next(
            ((row[parts[unit + "s"]], unit) for unit, row in self._shifts.items() if unit + "s" in parts),
            None,
        )
        if month is not None and not _in_calendar(year, month, day):
            return None
        season, doubtful = "season" in parts, "doubtful" in parts
        phrase = DatePhrase(found.span(), year, month, day, shift, season=season, doubtful=doubtful)
        return self._in_english(phrase, found) if self.language == "en" else phrase

    @staticmethod
    def _in_english(phrase: DatePhrase, found: re.Match[str]) -> DatePhrase | None:
        """American histories run over years and drop the year freely, so only its window supplies one."""
        if found[0] in prose_words("dates", "also_words"):
            before = _LAST_WORD.search(
                found.string[max(0, found.start() - 12) : found.start()].replace("-", " ")
            )
            if not (before and before[1] in prose_words("dates", "leading_to_one")):
                return None
        if phrase.doubtful and phrase.year in range(10, 32):  # "3/24" is as likely a day as a year
            return replace(phrase, vague=True)
        return replace(phrase, vague=phrase.lacks_year or (phrase.shift or (0, "day"))[1] == "week")

    def _is_measure(self, found: re.Match[str], parts: dict[str, str]) -> bool:
        if not ("bare" in parts or "doubtful" in parts or "gap" in parts):
            return False
        text, start = found.string, found.start()
        before, after = (
            _LAST_WORD.search(text[max(0, start - 12) : start]),
            _NEXT_WORD.match(text, found.end()),
        )
        if after and (after[1] == "%" or after[1] in self._not_after):
            return "gap" not in parts or bool(parts["gap"]) or after[1] in ("mm", "cm")
        return "gap" not in parts and bool(before and before[1] in self._not_before)

    def _order(self, first: int, second: int, mark: str) -> tuple[int | None, int | None]:
        """The month and the day."""
        if first > 12 or first == second or (self.language == "cs" and (second <= 12 or mark == ".")):
            return second, first
        if second > 12 or mark != ".":
            return first, second
        return None, None  # full stops in English text: an American or a European may have typed them

    def _distance(self, span: Span, parts: dict[str, str]) -> DatePhrase | None:
        unit, written = self._units[parts["unit"]], parts.get("count", "1")
        count = int(written) if written.isdigit() else self._numbers[written]
        if "half" in parts:
            count, unit = (6, "month") if unit == "year" else (2, "week")
        elif "count" not in parts and (self.language == "en" or parts["unit"] in ("m", "lety", "den")):
            return None
        if self.language == "en" and "ago" in parts:  # said so loosely that it gives only a window
            return DatePhrase(span, shift=(-count, unit), vague=True)
        back, follows = "ago" in parts or "earlier" in parts, "later" in parts or "earlier" in parts
        return DatePhrase(span, shift=(-count if back else count, unit), follows=follows)


def _in_calendar(year: int | None, month: int, day: int | None) -> bool:
    try:
        date(year if year and year in YEARS else 2000, month, 1 if day is None else day)
    except ValueError:
        return False
    return True


@cache
def _grammar(language: Language) -> _Grammar:
    return _Grammar(language)
