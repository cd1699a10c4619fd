"""Finding one patient's names in a text, in any Czech declension."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import translate
from functools import cache
from typing import NamedTuple

from overread.assets import terminology
from overread.domain.values import Span
from overread.language.folding import fold

_WORD = re.compile(r"[^\W\d_]+")
_BETWEEN_NAMES = re.compile(r"[.,:^_'’-]?\s{0,4}")
_ONE_PHRASE = re.compile(r"\.? ?")
_LINE_END_HYPHEN = re.compile(r"-[ \t]*+[\r\n]\s*+")
_NUMBER_FOLLOWS = re.compile(r" (?:of )?\d{1,4}(?!\d)")
_YEAR_FOLLOWS = re.compile(r"\.? (?:\d\d?(?:st|nd|rd|th)?,? )?(?:19|20)\d\d(?![\d/])")

# Endings are written without diacritics, as the folded text has them.
_ADJECTIVE = ("y", "a", "e", "i", "eho", "emu", "em", "ym", "ou", "ych", "ymi")
_OWNED = ("a", "o", "e", "y", "i", "u", "ou", "ym", "ych", "ymi")
_MASCULINE = ("a", "e", "i", "u", "y", "em", "um", "uv", *(f"ov{ending}" for ending in _OWNED))
_FEMININE = ("a", "y", "e", "i", "u", "o", "ou", "in", *(f"in{ending}" for ending in _OWNED))
_SOFTENED = {"k": "c", "h": "z", "g": "z"}


def declensions(name: str) -> set[str]:
    """The forms of a folded name: its cases, its possessives, and those of the spouse's surname."""
    forms = {name}
    if len(name) < 3:
        return forms
    if name.endswith("ova") and len(name) > 5:
        stem = name[:-3]
        husbands = (stem, f"{stem}a", f"{stem[:-1]}e{stem[-1]}")
        return forms.union(*map(declensions, husbands))
    stem = name[:-1]
    if name[-1] == "y":
        forms.update(stem + ending for ending in _ADJECTIVE)
    elif name[-1] == "i":
        forms.update(name + ending for ending in ("ho", "mu", "m", "ch", "ova", "ove", "ovou"))
    elif name[-1] in "aeo":
        forms.update(stem + ending for ending in (*_FEMININE, *_MASCULINE, *_ADJECTIVE))
        if soft := _SOFTENED.get(stem[-1]):  # Lenka, Lence, Lenčin
            forms.update(stem[:-1] + soft + ending for ending in _FEMININE if ending.startswith(("e", "in")))
    else:
        stems = [name, name[:-2] + name[-1]] if name[-2] == "e" else [name]  # Pavel, Pavla
        forms.update(stem + ending for stem in stems for ending in _MASCULINE)
    return forms


@dataclass(frozen=True)
class Lexicon:
    titles: frozenset[str]
    particles: frozenset[str]
    given: frozenset[str]
    everyday: frozenset[str]
    towns: frozenset[str]
    months: frozenset[str]
    findings: re.Pattern[str]
    places: re.Pattern[str]
    before_towns: re.Pattern[str]


@cache
def lexicon() -> Lexicon:
    lists = terminology("masking")

    def declined(key: str) -> frozenset[str]:
        return frozenset(form for word in lists[key] for form in declensions(fold(word)))

    def pattern(key: str) -> re.Pattern[str]:
        return re.compile("|".join(translate(fold(entry)) for entry in lists[key]))

    return Lexicon(
        titles=frozenset(map(fold, lists["titles"])),
        particles=frozenset(lists["particles"]),
        given=declined("czech_given") | frozenset(map(fold, lists["english_given"])),
        everyday=declined("everyday"),
        towns=declined("towns"),
        months=frozenset(fold(word) for month in lists["months"] for word in month),
        findings=pattern("findings"),
        places=pattern("places"),
        before_towns=pattern("before_towns"),
    )


def one_of(key: str) -> str:
    """A pattern for the folded entries of one list."""
    entries = sorted(map(fold, terminology("masking")[key]), key=len, reverse=True)
    spelled = (re.escape(entry).replace(r"\*", "[a-z]{0,9}").replace(r"\ ", " ?") for entry in entries)
    return f"(?:{'|'.join(spelled)})"


class _Word(NamedTuple):
    start: int
    end: int
    folded: str


_NO_WORD = _Word(0, 0, "")


class Names:
    def __init__(self, names: Iterable[str]) -> None:
        parts = {word for name in names for word in _WORD.findall(fold(name)) if len(word) > 1}
        parts -= lexicon().titles - {"pan"}  # Pan is a surname too
        self._forms = frozenset(form for part in parts for form in declensions(part))
        self._parts = frozenset(parts)
        self._initials = frozenset(part[0] for part in parts)

    def find(self, text: str, folded: str) -> Iterator[Span]:
        """Where the names stand in ``text``, with the initials beside them."""
        words = [_NO_WORD, *self._words(folded), _NO_WORD] if self._forms else []
        for at, word in enumerate(words):
            if word.folded not in self._forms:
                continue
            before, after = _neighbours(text, words, at, _BETWEEN_NAMES)
            initials = [other for other in (before, after) if self._is_initial(text, other)]
            if (
                initials
                or self._is_addressed(text, before, word, after)
                or self._is_name(text, word, *_neighbours(text, words, at, _ONE_PHRASE))
            ):
                whole = [word, *initials]
                yield min(whole).start, max(whole).end

    def _words(self, folded: str) -> list[_Word]:
        words: list[_Word] = []
        for found in _WORD.finditer(folded):
            last = words[-1] if words else _NO_WORD
            joined = last.folded + found[0]
            if joined in self._forms and _LINE_END_HYPHEN.fullmatch(folded, last.end, found.start()):
                words[-1:] = [_Word(last.start, found.end(), joined)]
            else:
                words.append(_Word(*found.span(), found[0]))
        return words

    def _is_initial(self, text: str, word: _Word) -> bool:
        return word.folded in self._initials and text[word.start].isupper() and text.startswith(".", word.end)

    def _is_addressed(self, text: str, before: _Word, word: _Word, after: _Word) -> bool:
        """Whether it follows a title, or stands beside another of the names."""
        known = lexicon()
        if before.folded in known.titles and text[before.start : before.end] not in ("MR", "MS"):
            return True
        others = ({before.folded, after.folded} - {word.folded}) & self._forms
        return any(not {other, word.folded} <= known.everyday for other in others)

    def _is_name(self, text: str, word: _Word, before: _Word, after: _Word) -> bool:
        known = lexicon()
        # "Jan 56" is a man and his age, "May 1" a day.
        date = _NUMBER_FOLLOWS if word.folded in known.everyday else _YEAR_FOLLOWS
        if word.folded in known.months and date.match(text, word.end):
            return False
        if known.places.match(f"{before.folded} {word.folded}"):
            return False
        if known.places.match(f"{word.folded} {after.folded}"):
            return False
        if word.folded in known.towns and known.before_towns.match(before.folded):
            return False
        if len(word.folded) < 3:  # Do, Le, An
            return text[word.start : word.end].istitle() and text[before.end : word.start] == " "
        # Declining a short name makes other words by chance: Tim, "time".
        if word.folded in known.everyday or (len(word.folded) < 5 and word.folded not in self._parts):
            describes = text.startswith(" ", word.end) and known.findings.match(after.folded)
            return text[word.start].isupper() and not describes
        return True


def _neighbours(text: str, words: Sequence[_Word], at: int, gap: re.Pattern[str]) -> tuple[_Word, _Word]:
    """The words on either side, where no more than ``gap`` stands between."""
    before, word, after = words[at - 1 : at + 2]
    return (
        before if gap.fullmatch(text, before.end, word.start) else _NO_WORD,
        after if gap.fullmatch(text, word.end, after.start) else _NO_WORD,
    )
