"""Numbers in digits and in words, Czech and English, and the units that follow them."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from overread.assets import terminology
from overread.domain.values import Language, Span
from overread.language.folding import fold

MAX_DIGITS = 18
"""A longer run of digits is an identifier, not an amount."""
YEARS = range(1900, 2030)
"""Later ones sound like a range: "in twenty thirty minutes"."""
_MAX_WORDS = 12
_FRACTION_SIGNS = {"½": Decimal("0.5"), "¼": Decimal("0.25"), "¾": Decimal("0.75")}
_TOKEN = re.compile(r"(?:(?<![\w.,])\.)?[0-9]++(?:[.,][0-9]++)*+|[½¼¾]|[^\W\d_½¼¾]\w*+|\S")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_DOT_GROUPED = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?")
_DASHES = ("-", "–", "\u2011")


class Number(NamedTuple):
    span: Span
    value: Decimal
    """As precise as it was written: ``9.80`` keeps its two places."""
    spoken: bool = False
    """It was written in words."""
    other: Decimal | None = None
    """A second reading: ``1,500`` is 1500 in English and 1.5 in Czech."""

    @property
    def readings(self) -> tuple[Decimal, ...]:
        return (self.value,) if self.other is None else (self.value, self.other)


class Unit(NamedTuple):
    name: str
    """One spelling for each unit: ``mcg``, ``mg/dl``."""
    kind: str
    """What it measures: ``mass``, ``mass/volume``. Units of one kind convert."""
    size: Decimal


class Quantity(NamedTuple):
    span: Span
    number: Number
    unit: Unit | None = None
    upper: Number | None = None
    """The end of a range: ``400 to 600 mg``."""


class _Token(NamedTuple):
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class _Words:
    numbers: dict[str, int]
    scales: dict[str, int]
    fractions: dict[str, Decimal]
    roles: dict[str, frozenset[str]]


def find_numbers(text: str, language: Language) -> list[Number]:
    """Every unsigned number, in order. Digits inside a word (``B12``, ``A1c``) are none."""
    quantities = find_quantities(text, language)
    return [number for found in quantities for number in (found.number, found.upper) if number]


def find_quantities(text: str, language: Language) -> list[Quantity]:
    """Every number, with its unit if one follows. Give it composed text (NFC)."""
    reader = _Reader(text, language)
    found, at = [], 0
    while at < len(reader.tokens):
        quantity, at = reader.quantity(at)
        if quantity:
            found.append(quantity)
    return found


def read_unit(text: str) -> Unit | None:
    """The unit that ``text`` spells: ``mg``, ``µg``, ``mmol/L``, ``milligrams``."""
    top, slash, bottom = fold(text).partition("/")
    above, below = _units().get(top.strip()), _units().get(bottom.strip())
    if above and slash:
        return _ratio(above, below) if below else None
    return above


def convert(value: Decimal, unit: Unit, to: Unit) -> Decimal | None:
    """``value`` in another unit, or None if the two measure different things."""
    return value * unit.size / to.size if unit.kind == to.kind else None


def _ratio(above: Unit, below: Unit) -> Unit:
    return Unit(f"{above.name}/{below.name}", f"{above.kind}/{below.kind}", above.size / below.size)


@cache
def _units() -> dict[str, Unit]:
    return {
        fold(word): Unit(name, entry["kind"], Decimal(entry["size"]))
        for name, entry in terminology("quantities")["units"].items()
        for word in entry["words"]
    }


@cache
def _words(language: Language) -> _Words:
    table = terminology("quantities")[language]
    numbers = {fold(word): int(value) for value, words in table["numbers"].items() for word in words}
    tens = {word: value for word, value in numbers.items() if 20 <= value <= 90}
    for prefix, units in table.get("inverted", {}).items():
        numbers |= {f"{fold(prefix)}a{word}": value + units for word, value in tens.items()}
    return _Words(
        numbers,
        {fold(word): value for word, value in table["scales"].items()},
        {fold(word): Decimal(value) for word, value in table["fractions"].items()},
        {role: frozenset(map(fold, words)) for role, words in table.items() if isinstance(words, list)},
    )


def _digits(text: str, language: Language) -> tuple[Decimal, Decimal | None] | None:
    if len(text) > MAX_DIGITS:
        return None
    marks = text.count(",") + text.count(".")
    plain = Decimal(text.replace(",", ".")) if marks <= 1 else None
    if _GROUPED.fullmatch(text):
        grouped = Decimal(text.replace(",", ""))
        return (plain, grouped) if language == "cs" and plain is not None else (grouped, plain)
    if language == "cs" and _DOT_GROUPED.fullmatch(text):
        grouped = Decimal(text.replace(".", "").replace(",", "."))
        return (grouped, None) if plain is None else (plain, grouped)
    return None if plain is None else (plain, None)


class _Reader:
    """Each method reads from a token's index, and returns what it read and the index after it."""

    def __init__(self, text: str, language: Language) -> None:
        self.text = text
        self.language = language
        self.words = _words(language)
        self.tokens = [_Token(found[0], *found.span()) for found in _TOKEN.finditer(fold(text))]

    def quantity(self, at: int) -> tuple[Quantity | None, int]:
        number, after = self._number(at)
        if number is None:
            return None, at + 1
        if self._at(after) in _DASHES or self._is(after, "range"):
            upper, past = self._number(after + 1)
            if upper and upper.value > number.value:
                unit, end = self._unit(past)
                if unit:
                    return Quantity(self._span(at, end), number, unit, upper), end
        unit, end = self._unit(after)
        return Quantity(self._span(at, end), number, unit), end

    def _at(self, at: int) -> str:
        return self.tokens[at].text if at < len(self.tokens) else ""

    def _is(self, at: int, role: str) -> bool:
        return self._at(at) in self.words.roles[role]

    def _span(self, first: int, after: int) -> Span:
        return self.tokens[first].start, self.tokens[after - 1].end

    def _gap(self, at: int) -> str:
        """What stands between this token and the one before."""
        return self.text[self.tokens[at - 1].end : self.tokens[at].start] if at < len(self.tokens) else "\n"

    def _unit(self, after: int) -> tuple[Unit | None, int]:
        at = after + (self._at(after) in _DASHES and not self._gap(after))
        while at < after + 4 and (self._is(at, "fillers") or (self._at(at) == "," and self._by_filler(at))):
            at += 1
        at += self._is(at, "article") and self._at(at - 1) in self.words.fractions  # "half a gram"
        at += self._at(at) in ("international", "mezinarodnich")
        unit = _units().get(self._at(at))
        if self._at(at) == "m" and self._at(at + 1) in ("g", "l"):  # spelled out in a transcript
            unit, at = _units()["m" + self._at(at + 1)], at + 1
        # Czech "u" is a preposition, so only a capital is the unit.
        preposition = (
            self._at(at) == "u" and self.language == "cs" and self.text[self.tokens[at].start] == "u"
        )
        if unit is None or preposition or self._gap(at).count("\n") > 1:
            return None, after
        if (self._at(at + 1) == "/" or self._is(at + 1, "per")) and (below := _units().get(self._at(at + 2))):
            return _ratio(unit, below), at + 3
        return unit, at + 1

    def _by_filler(self, at: int) -> bool:
        return self._is(at - 1, "fillers") or self._is(at + 1, "fillers")

    def _number(self, at: int) -> tuple[Number | None, int]:
        text = self._at(at)
        if text in _FRACTION_SIGNS:
            return Number(self._span(at, at + 1), _FRACTION_SIGNS[text]), at + 1
        if text[-1:].isdigit() and text[0] in ".0123456789":
            return self._written(at)
        value, after = self._spoken(at)
        return (None if value is None else Number(self._span(at, after), value, spoken=True)), after

    def _written(self, at: int) -> tuple[Number | None, int]:
        text, after = self._at(at), at + 1
        if len(text) <= 3 and text.isdigit() and text[0] != "0":
            while after < at + 4 and self._thousands(after):
                text, after = text + self._at(after), after + 1
        read = _digits(text, self.language)
        if read is None:
            return None, at
        value, other = read
        if self._at(after) in _FRACTION_SIGNS:
            value, after = value + _FRACTION_SIGNS[self._at(after)], after + 1
        elif self.words.scales.get(self._at(after), 0) >= 1000:
            value, other, after = value * self.words.scales[self._at(after)], None, after + 1
        return Number(self._span(at, after), value, other=other), after

    def _thousands(self, at: int) -> bool:
        """Czech sets thousands apart with a space; in English only ``000`` is safe to join."""
        text = self._at(at)
        if not re.fullmatch(r"\d{3}(?:,\d+)?", text) or self._gap(at) not in (" ", "\u00a0", "\u202f"):
            return False
        return self.language == "cs" or text == "000"

    def _spoken(self, start: int) -> tuple[Decimal | None, int]:
        words = self.words
        if self._at(start) in words.fractions:
            return words.fractions[self._at(start)], start + 1
        whole, at = self._whole(start)
        # Speech recognisers write "twelve . five".
        sign = self._at(at) == "." and whole is not None and self._gap(at) == " "
        if sign or (self._is(at, "point") and (whole is not None or self.language == "en")):
            places, after = self._places(at + 1)
            # "At this point one..." is no number: a bare "point five" needs its unit.
            if places and ((whole is not None and (not sign or len(places) == 1)) or self._unit(after)[0]):
                return Decimal(f"{whole or 0}.{places}"), after
        if whole is None:
            return None, start
        if self._is(at, "and"):
            fraction = at + 1 + self._is(at + 1, "article")
            if self._at(fraction) in words.fractions:
                return whole + words.fractions[self._at(fraction)], fraction + 1
        return Decimal(whole), at

    def _places(self, at: int) -> tuple[str, int]:
        places = ""
        while len(places) < 6:
            value, after = (0, at + 1) if self._is(at, "zero_digit") else self._small(at)
            if value is None:
                break
            places, at = places + str(value), after
        return places, at

    def _small(self, at: int) -> tuple[int | None, int]:
        """One number word, or tens and their units."""
        value = self.words.numbers.get(self._at(at))
        if value is None:
            return None, at
        after = at + 1 + (self._at(at + 1) in _DASHES)
        units = self.words.numbers.get(self._at(after), 0)
        if 20 <= value <= 90 and value % 10 == 0 and 1 <= units <= 9 and "\n\n" not in self._gap(after):
            return value + units, after + 1
        return value, at + 1

    def _whole(self, start: int) -> tuple[int | None, int]:
        total, group, at, end = 0, 0, start, start
        room = 10**9  # a following number word must fit below the last scale
        while at < start + _MAX_WORDS:
            scale = self.words.scales.get(self._at(at))
            value, after = self._small(at)
            if scale == 100 and group < 100 and (group or self._at(at) not in ("set", "ste", "sta")):
                group, room, at = (group or 1) * 100, 100, at + 1
            elif scale and scale > 100 and (not total or total > scale * 999):
                total, group, room, at = total + (group or 1) * scale, 0, scale, at + 1
            elif group >= 100 and value and self.words.scales.get(self._at(after)) == 100:
                break  # a stumble: "five hundred five hundred"
            elif value is not None and value < room and (value or at == start):
                group, room, at = group + value, 100 if value >= 100 else 0, after
            elif room and at == end > start and (self._at(at) in _DASHES or self._joins(at)):
                at += 1
                continue
            else:
                break
            end = at
        if end == start:
            return None, start
        return self._clipped(group, end) if end == start + 1 and not total else (total + group, end)

    def _joins(self, at: int) -> bool:
        return self.language == "en" and self._is(at, "and")

    def _clipped(self, first: int, at: int) -> tuple[int, int]:
        """English drops the word "hundred": "two fifty", "one oh five", "in nineteen ninety"."""
        century = first in (19, 20) and at > 1 and self._is(at - 2, "before_year")
        if self.language == "en" and (century or 1 <= first <= 9) and "\n" not in self._gap(at):
            zero = self._is(at, "zero_digit")
            rest, after = self._small(at + zero)
            if rest and (rest < 10) == zero and (not century or first * 100 + rest in YEARS):
                return first * 100 + rest, after
        return first, at
