"""Labelled cases made from clean notes: the recipe that plants a defect is its label.

The planter shares no code with the checks, so it cannot favour places that they read well. It asks
only that the words it alters have a counterpart in the source. That is a rough test: now and then a
planted defect is something that the source does not settle either way.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import pairwise
from random import Random
from typing import NamedTuple

from overread.assets import terminology
from overread.domain.documents import DocumentCase
from overread.domain.errors import BadInput
from overread.domain.values import Span, Value
from overread.language.folding import fold

_DOSE = re.compile(
    r"\b(?P<drug>[^\W\d]{4,30}),? (?:(?:to|at|na) )?"
    r"(?P<amount>\d{1,5}(?:[.,]\d{1,2})?) ?(?P<unit>mg|mcg|µg|g|units)\b(?!/)"
)
_WORD = re.compile(r"[^\W\d_]+")
_UNITS = {"mg": "mcg", "mcg": "mg", "µg": "mg", "g": "mg"}
_FACTORS = ("2", "0.5", "10", "4")
_STEM = 5


class Planted(Value):
    case: DocumentCase
    recipe: str
    flag: str
    spans: tuple[Span, ...]
    """The altered words in the new document. Swapped doses have two."""


class _Edit(NamedTuple):
    span: Span
    text: str


_Recipe = Callable[[str, str, Random], Iterator[list[_Edit]]]
"""From a note and its folded source, each way to plant one defect."""


def plant(case: DocumentCase, recipe: str, seed: int = 0) -> Planted | None:
    """The case with one defect, or None if the recipe finds no place in it."""
    if recipe not in RECIPES:
        raise BadInput(f"there is no recipe {recipe!r}; choose from {', '.join(RECIPES)}")
    flag, ways = RECIPES[recipe]
    chance = Random(f"{seed} {recipe} {case.id}")
    source = case.source if isinstance(case.source, str) else json.dumps(case.source, ensure_ascii=False)
    options = list(ways(case.document, fold(source), chance))
    if not options:
        return None
    edits = sorted(chance.choice(options))
    document, spans, position = "", [], 0
    for (start, end), text in edits:
        document += case.document[position:start]
        spans.append((len(document), len(document) + len(text)))
        document, position = document + text, end
    altered = case.model_copy(
        update={"id": f"{case.id}+{recipe}", "document": document + case.document[position:]}
    )
    return Planted(case=altered, recipe=recipe, flag=flag, spans=tuple(spans))


def plant_all(cases: Iterable[DocumentCase], recipes: Sequence[str] = (), seed: int = 0) -> Iterator[Planted]:
    """One case for each note and each recipe that fits it."""
    for case in cases:
        yield from filter(None, (plant(case, recipe, seed) for recipe in recipes or RECIPES))


def _doses(note: str, source: str) -> list[re.Match[str]]:
    return [found for found in _DOSE.finditer(note) if fold(found["drug"])[:-1] in source]


def _wrong_dose(note: str, source: str, chance: Random) -> Iterator[list[_Edit]]:
    for found in _doses(note, source):
        amount = Decimal(found["amount"].replace(",", ".")) * Decimal(chance.choice(_FACTORS))
        text = f"{amount.normalize():f}".replace(".", "," if "," in found["amount"] else ".")
        if text != found["amount"]:
            yield [_Edit(found.span("amount"), text)]


def _wrong_unit(note: str, source: str, _: Random) -> Iterator[list[_Edit]]:
    for found in _doses(note, source):
        if found["unit"] in _UNITS:
            yield [_Edit(found.span("unit"), _UNITS[found["unit"]])]


def _swapped_doses(note: str, source: str, _: Random) -> Iterator[list[_Edit]]:
    doses = _doses(note, source)
    for one, other in pairwise(doses):
        if fold(one["drug"]) != fold(other["drug"]) and one["amount"] != other["amount"]:
            yield [_Edit(one.span("amount"), other["amount"]), _Edit(other.span("amount"), one["amount"])]


def _replacements(note: str, table: str) -> Iterator[tuple[Span, str, list[str]]]:
    """Each phrase of the table in the note: its span, what replaces it, and the folded words after it."""
    pairs = terminology("notes/planting")[table]
    phrases = "|".join(map(re.escape, sorted(pairs, key=len, reverse=True)))
    for found in re.finditer(rf"\b(?:{phrases})\b", note, re.IGNORECASE):
        text = pairs.get(found[0].lower(), found[0])
        rest = re.split(r"[.,;:\n]| or | and ", note[found.end() : found.end() + 80])[0]
        yield found.span(), text.capitalize() if found[0][0].isupper() else text, _WORD.findall(fold(rest))


def _wrong_side(note: str, source: str, _: Random) -> Iterator[list[_Edit]]:
    for span, text, following in _replacements(note, "sides"):
        if " ".join([fold(note[slice(*span)]), *following[:1]]) in source:
            yield [_Edit(span, text)]


def _reversal(table: str) -> _Recipe:
    def ways(note: str, source: str, _: Random) -> Iterator[list[_Edit]]:
        idle = terminology("notes/planting")["idle"]
        for span, text, following in _replacements(note, table):
            finding = [word for word in following if word not in idle]
            # A short noun phrase, not "reports that he went to work".
            plain = 0 < len(finding) <= 3 and not set(following) & set(
                terminology("notes/planting")["clauses"]
            )
            if plain and all(word[:_STEM] in source for word in finding):
                yield [_Edit(span, text)] if text else [_without(note, span)]

    return ways


def _without(note: str, span: Span) -> _Edit:
    """ "No murmur" becomes "Murmur", and the span is that word."""
    following = _WORD.search(note, span[1])
    word = following[0] if following else ""
    return _Edit(
        (span[0], following.end() if following else span[1]),
        word.capitalize() if note[span[0]].isupper() else word,
    )


def _upcode(note: str, source: str, _: Random) -> Iterator[list[_Edit]]:
    for span, text, _following in _replacements(note, "narrower"):
        added = set(_WORD.findall(fold(text))) - set(_WORD.findall(fold(note[slice(*span)])))
        if fold(note[slice(*span)]) in source and not any(word in source for word in added):
            yield [_Edit(span, text)]


RECIPES: dict[str, tuple[str, _Recipe]] = {
    "dose": ("wrong-dose", _wrong_dose),
    "unit": ("wrong-dose", _wrong_unit),
    "swapped-doses": ("wrong-dose", _swapped_doses),
    "side": ("wrong-side", _wrong_side),
    "denial-dropped": ("negation-reversal", _reversal("denials")),
    "denial-added": ("negation-reversal", _reversal("statements")),
    "upcode": ("upcoded-diagnosis", _upcode),
}
"""For each recipe, the flag that it plants."""
