"""Body regions: their names, which lies within which, and the words that name them."""

from collections.abc import Container, Iterable, Sequence, Set
from dataclasses import dataclass
from functools import cache
from typing import Literal, cast

from overread.assets import terminology
from overread.domain.values import Wording
from overread.language.vocabulary import Vocabulary, pieces_of, words_of

Side = Literal["left", "right", "both"]


@dataclass(frozen=True)
class Region:
    name: Wording
    lineage: tuple[str, ...]
    """The region itself, then each larger one that it lies within."""
    paired: bool
    like: frozenset[str]
    """The modalities that are first-line here."""


@cache
def regions() -> dict[str, Region]:
    """Every region by its id, from head to foot."""
    rows = terminology("anatomy")["regions"]

    def lineage(region: str) -> tuple[str, ...]:
        return (region, *lineage(rows[region]["within"])) if "within" in rows[region] else (region,)

    return {
        region: Region(
            Wording(**row["name"]), lineage(region), row.get("paired", False), frozenset(row.get("like", ()))
        )
        for region, row in rows.items()
    }


def in_order(ids: Iterable[str]) -> list[str]:
    wanted = set(ids)
    return [region for region in regions() if region in wanted]


def covers(outer: frozenset[str], inner: Iterable[str]) -> bool:
    """Whether each region of ``inner`` is one of ``outer`` or lies within one."""
    return all(not outer.isdisjoint(regions()[region].lineage) for region in inner)


def opposite(a: Side | None, b: Side | None) -> bool:
    return {a, b} == {"left", "right"}


@dataclass(frozen=True)
class _Words:
    named: Vocabulary
    beside_spine: Vocabulary
    hints: Vocabulary
    czech: Vocabulary
    english: Vocabulary
    any_region: Vocabulary
    staging: Vocabulary
    code_parts: frozenset[str]
    other_letters: Vocabulary
    history: Vocabulary
    sides: Vocabulary
    letters: dict[str, Vocabulary]


@cache
def _words() -> _Words:
    lexicon = terminology("anatomy")

    def column(*keys: str) -> list[tuple[str, str]]:
        return [(region, row.get(key, "")) for region, row in lexicon["regions"].items() for key in keys]

    spans = [(region, span["terms"]) for span in lexicon["spans"] for region in span["regions"] or [""]]
    hints = [(region, hint["terms"]) for hint in lexicon["hints"] for region in hint["regions"]]
    levels = [(f"level:{region}", terms) for region, terms in column("levels")]
    english, sides = Vocabulary(column("en")), Vocabulary(lexicon["sides"].items())
    # Very short terms would find a region in any word.
    parts = {word for word in english.spellings() | sides.spellings() if len(word) >= 4}
    return _Words(
        named=Vocabulary(column("en", "cs") + spans),
        beside_spine=Vocabulary(column("en", "cs") + spans + levels),
        hints=Vocabulary(column("hints") + hints),
        czech=Vocabulary(column("cs")),
        english=english,
        any_region=Vocabulary([("any", lexicon["any_region"])]),
        staging=Vocabulary([("staging", lexicon["staging"]["terms"])]),
        code_parts=frozenset({*parts, *words_of(lexicon["code_parts"])}),
        other_letters=Vocabulary([("other", lexicon["other_letters"])]),
        history=Vocabulary([("history", lexicon["history"])]),
        sides=sides,
        letters={language: Vocabulary(row.items()) for language, row in lexicon["side_letters"].items()},
    )


def _without_other_letters(words: Sequence[str]) -> list[str]:
    others = _words().other_letters.positions(words)
    return ["" if at in others else word for at, word in enumerate(words)]


def named_regions(words: Sequence[str]) -> frozenset[str]:
    # The side may stand inside a term: "lower left extremity".
    sided = {term.start for term in _words().sides.find(words) if term.end - term.start == 1}
    sided -= _words().named.positions(words) if sided else set()
    joined = [word for at, word in enumerate(words) if at not in sided]
    found = set(_words().named.meanings(joined))
    if any("spine" in regions()[region].lineage for region in found if region):
        found = set()
        for term in _words().beside_spine.find(_without_other_letters(joined)):
            levels = [meant.removeprefix("level:") for meant in term.meanings if meant.startswith("level:")]
            found.update(levels or term.meanings)
    found.discard("")
    # "Spine" or "leg" beside one of its own parts only says where that part is.
    for general in found & {"spine", "arm", "leg"}:
        if any(general in regions()[region].lineage[1:] for region in found):
            found.discard(general)
    return frozenset(found)


def names_any_region(words: Sequence[str]) -> bool:
    """Whether the words are a billing name that stands for any of several regions."""
    return bool(_words().any_region.meanings(words))


def names_a_disease(words: Sequence[str]) -> bool:
    """Whether the region in the name of a PET scan is that of the tumour, and not all that was scanned."""
    return bool(_words().staging.meanings(words))


def hinted_regions(words: Sequence[str]) -> frozenset[str]:
    """The regions that the words only suggest, by the most telling hint."""
    order = list(regions())
    best = min(
        _words().hints.find(words),
        key=lambda hint: (len(hint.meanings), hint.start - hint.end, order.index(hint.meanings[0])),
        default=None,
    )
    return frozenset(best.meanings if best else ())


def mended(words: Sequence[str], understood: Container[int], modalities: Set[str]) -> tuple[str, ...]:
    """The words, with those that were run together taken apart and mangled regions spelt out.

    The words at the positions ``understood`` mean something else, so they are left alone.
    """
    known = _words()
    terms = known.beside_spine if "spine" in known.named.meanings(words) else known.named
    sound = terms.positions(words) | known.sides.positions(words) | known.hints.positions(words)
    parts = known.code_parts | modalities
    spelt: list[str] = []
    for at, word in enumerate(words):
        if at in understood or at in sound or not word.isalpha():
            spelt.append(word)
        else:
            spelt += pieces_of(word, parts) or [terms.respelt(word, last=at == len(words) - 1) or word]
    return tuple(spelt)


def named_side(words: Sequence[str], among: Iterable[str] = ()) -> Side | None:
    """The side that the words give. A lone letter counts only if one of the regions ``among`` is paired."""
    sides = _words().sides.meanings(words)
    if not sides and (paired := [regions()[region].paired for region in among]) and all(paired):
        czech = _words().czech.positions(words) - _words().english.positions(words)
        sides = _words().letters["cs" if czech else "en"].meanings(_without_other_letters(words))
    return "both" if len(sides) > 1 else cast(Side, sides[0]) if sides else None


def before_history(words: Sequence[str]) -> Sequence[str]:
    return words[: next((term.start for term in _words().history.find(words)), None)]


def anatomical_positions(words: Sequence[str]) -> set[int]:
    """The positions of the words that name a region or a side."""
    return _words().beside_spine.positions(words) | _words().sides.positions(words)
