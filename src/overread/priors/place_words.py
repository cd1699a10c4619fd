"""The words of a place's name, and when two of them are forms of one word."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache

from rapidfuzz.distance import OSA

from overread.assets import terminology
from overread.language.folding import fold
from overread.language.vocabulary import Vocabulary

_WORD = re.compile(r"[A-Za-z]+|[0-9]+", re.IGNORECASE)
_LONGEST_NAME = 300
_SHORTEST_STEM = 3
_SHORTEST_MISTYPED = 6
# The locative softens a stem's last consonant: Praha, v Praze; Homolka, na Homolce.
_HARD = {"ce": "k", "ze": "h", "se": "ch"}
_LIKE_SOUNDS = str.maketrans("yzw", "isv")


@dataclass(frozen=True)
class Word:
    """A word that may tell one facility from another."""

    text: str
    capitalised: bool
    acronym: bool
    shortened: bool
    """An initial, or cut short with a full stop."""


@dataclass(frozen=True)
class PlaceName:
    words: tuple[Word, ...]
    kinds: frozenset[str]
    owners: frozenset[str]
    traits: frozenset[str]
    parts: tuple[str, ...]
    """What stands between its legal forms, if it has any: a company, then perhaps one of its hospitals."""


@cache
def _vocabulary() -> Vocabulary:
    lexicon = terminology("places")
    tables = ((table, row) for table in ("kinds", "owners", "traits") for row in lexicon[table].items())
    return Vocabulary(
        [
            *((f"{table}:{key}", terms) for table, (key, terms) in tables),
            *((key, lexicon[key]) for key in ("filler", "legal_forms", "owner")),
        ]
    )


@cache
def _endings(key: str) -> tuple[str, ...]:
    return tuple(ending.strip() for ending in fold(terminology("places")["endings"][key]).split(","))


@lru_cache(maxsize=16384)
def read_place(name: str) -> PlaceName:
    name = unicodedata.normalize("NFC", name[:_LONGEST_NAME])
    found = list(_WORD.finditer(fold(name)))
    meant: set[str] = set()
    known: set[int] = set()
    cuts = [0]
    for term in _vocabulary().find([word[0] for word in found]):
        first = found[term.start]
        written = name[first.start() : first.end()]
        if term.meanings == ("filler",) and _only_looks_like_filler(written, name[first.end() :]):
            continue
        meant.update(term.meanings)
        known.update(range(term.start - ("owner" in term.meanings), term.end))
        if "legal_forms" in term.meanings:
            cuts += [first.start(), found[term.end - 1].end()]
    for at, word in enumerate(found):
        if at not in known and mistyped(word[0], "nemocnice"):
            meant.add("kinds:hospital")
            known.add(at)
    cuts.append(len(name))
    kinds, owners, traits = (
        frozenset(meaning for meaning in meant if meaning.startswith(table))
        for table in ("kinds:", "owners:", "traits:")
    )
    words = tuple(_word(name, word) for at, word in enumerate(found) if at not in known)
    parts = tuple(name[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
    return PlaceName(words, kinds, owners, traits, parts if len(parts) > 1 else ())


def _only_looks_like_filler(written: str, rest: str) -> bool:
    """An initial, as in "N. Jičín" or "Ústí n. O.", is no preposition."""
    if written == "N" and re.match(r"\.\s?\w\b", rest):
        return False  # "ÚSTÍ N. L."
    return len(written) == 1 and written.isupper() and written != "I" and rest[:1] in ("", ".")


def _word(name: str, found: re.Match[str]) -> Word:
    written = name[found.start() : found.end()]
    text = fold(terminology("places")["english"].get(found[0], found[0]))
    shortened = text.isalpha() and (len(text) == 1 or (name[found.end() :][:1] == "." and len(text) < 8))
    return Word(text, not written.islower(), written.isupper() and len(text) > 1, shortened)


@lru_cache(maxsize=16384)
def stems(word: str) -> frozenset[str]:
    """What may be left of a folded word without its case ending. Forms of one word share one.

    Not ``language.stems``, which gives one stem and so cannot follow a changing root: Praha, v Praze.
    """
    found = {word.removesuffix(ending) for ending in _endings("cases")} | {word}
    if word[-2:] in _HARD:
        found.add(word[:-2] + _HARD[word[-2:]])
    found |= {re.sub(r"u(?=[vr]\Z)", "o", stem) for stem in found}  # Jindřichův, Jindřichově; Dvůr, Dvoře
    found |= {
        stem[:-2] for stem in found if len(stem) > 8 and stem.endswith(("ov", "rk"))
    }  # a founder's name
    found |= {stem[:-1] for stem in found if len(stem) > 8 and stem.endswith("rk")}
    return frozenset(_tight(stem) for stem in found if len(stem) >= _SHORTEST_STEM or stem == word)


def _tight(stem: str) -> str:
    """Without the e that comes and goes: Písek, v Písku."""
    return stem[:-2] + stem[-1] if len(stem) > 4 and stem[-2] == "e" and stem[-1] not in "aeiouy" else stem


@lru_cache(maxsize=16384)
def roots(word: str) -> frozenset[str]:
    """The stems of the towns that an adjective may come from: mostecká, Most; pražská, Praha."""
    found: set[str] = set()
    for stem in stems(word):
        base = stem[:-2]
        if stem.endswith("ck"):
            found |= {base + "c", base + "k", base + "t", base.removesuffix("e")}
        elif stem.endswith("sk"):
            short = base.removesuffix("en")
            found |= {
                base,
                base + "k",
                base + "s",
                base + "t",
                short,
                short + "sk",
                re.sub(r"z\Z", "h", base),
            }
    return frozenset(_tight(root) for root in found if len(root) >= _SHORTEST_STEM)


def same_word(ours: str, theirs: str) -> bool:
    """Whether ``ours`` is a case of ``theirs`` or an adjective made from it."""
    return not (stems(ours).isdisjoint(stems(theirs)) and roots(ours).isdisjoint(stems(theirs)))


def is_named_in(place: str, text: str) -> bool:
    """Whether the text has each telling word of the place in some form: Nemocnice Písek, "v Písku"."""
    if place in text:
        return True
    written = set(_WORD.findall(fold(text)))
    return all(
        any(same_word(one, word.text) or same_word(word.text, one) for one in written)
        for word in read_place(place).words
        if not word.shortened
    )


def compounds(adjective: str, first: str, second: str) -> bool:
    """Whether it is made of both words of a town's name, in either order: kutnohorská, Kutná Hora."""
    return any(
        root.startswith(one[:3]) and root.endswith(stem) and len(root) > len(stem) + 2
        for root in roots(adjective)
        for one, other in ((first, second), (second, first))
        for stem in stems(other)
    )


def mistyped(ours: str, theirs: str) -> bool:
    """A letter dropped, doubled or swapped. One letter for another too often spells another town."""
    if ours[0] != theirs[0] or min(len(ours), len(theirs)) < _SHORTEST_MISTYPED:
        return False
    return any(
        OSA.distance(one, other) <= 1
        and min(len(one), len(other)) >= _SHORTEST_MISTYPED - (len(ours) != len(theirs) and one == ours)
        and (
            len(one) != len(other)
            or len(one) > 10
            or sorted(one.translate(_LIKE_SOUNDS)) == sorted(other.translate(_LIKE_SOUNDS))
        )
        for one in stems(ours)
        for other in stems(theirs)
    )


def is_common(word: Word) -> bool:
    """Whether it is too short or too widespread to name a place by itself."""
    short = word.text.isdigit() or (word.shortened and len(word.text) < 4)
    return short or not stems(word.text).isdisjoint(_endings("common_stems"))
