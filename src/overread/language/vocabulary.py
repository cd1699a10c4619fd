"""Looking up a lexicon's terms in a short text, such as the name of an exam or a diagnosis."""

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from overread.language.folding import fold

_WORD = re.compile(r"[a-z]+|[0-9]+")
_TERM_WORD = re.compile(r"[a-z]+\*?|[0-9]+")
_VOWEL = re.compile("[aeiou]")
_LONGEST_STEM = 24
_LONGEST_RUN = 32  # letters
_WORDS_REMEMBERED = 2048

_Term = tuple[tuple[str, ...], tuple[str, ...]]
"""Its words, and its meanings."""


def words_of(text: str) -> tuple[str, ...]:
    """Runs of letters and runs of digits, without case or diacritics: ``S+P`` is ``s``, ``p``."""
    return tuple(_WORD.findall(fold(unicodedata.normalize("NFC", text))))


class Found(NamedTuple):
    start: int
    end: int
    meanings: tuple[str, ...]


class Vocabulary:
    """Terms and what they mean. A term is one or more words; a word that ends in ``*`` is a stem.

    Where terms compete the longest wins, so "thoracic spine" is not also the thorax.
    """

    def __init__(self, entries: Iterable[tuple[str, str]]) -> None:
        """Each entry is a meaning and its terms, separated by commas."""
        meanings: dict[tuple[str, ...], dict[str, None]] = {}
        for meaning, terms in entries:
            for term in terms.split(","):
                if pattern := tuple(_TERM_WORD.findall(fold(term))):
                    meanings.setdefault(pattern, {})[meaning] = None
        self._by_first: dict[str, list[_Term]] = {}
        for pattern, meant in meanings.items():
            self._by_first.setdefault(pattern[0], []).append((pattern, tuple(meant)))
        self._opened_by = lru_cache(maxsize=_WORDS_REMEMBERED)(self._terms_opened_by)

    def find(self, words: Sequence[str]) -> Iterator[Found]:
        start = 0
        while start < len(words):
            best = self._best_at(words, start)
            if best:
                yield Found(start, start + len(best[0]), best[1])
            start += len(best[0]) if best else 1

    def meanings(self, words: Sequence[str]) -> list[str]:
        """What the words mean, in the order they say it, each meaning once."""
        return list(dict.fromkeys(meaning for found in self.find(words) for meaning in found.meanings))

    def positions(self, words: Sequence[str]) -> set[int]:
        """Where the words are terms."""
        return {at for found in self.find(words) for at in range(found.start, found.end)}

    def may_start_with(self, word: str) -> bool:
        return bool(self._opened_by(word))

    def spellings(self) -> set[str]:
        """Every word that opens a term, a stem without its star."""
        return {first.rstrip("*") for first in self._by_first}

    def respelt(self, word: str, *, last: bool) -> str | None:
        """The term that a word stands for, if it is one misspelt, short of vowels or cut short.

        Only the ``last`` word of a name can have been cut. A word that could be two things is none.
        """
        meant = {
            meanings: pattern[0].rstrip("*")
            for first, entries in self._by_first.items()
            if first[0] == word[0]
            for pattern, meanings in entries
            if len(pattern) == 1 and _mangles(word, first.rstrip("*"), last)
        }
        return next(iter(meant.values())) if len(meant) == 1 else None

    def _best_at(self, words: Sequence[str], start: int) -> _Term | None:
        for term in self._opened_by(words[start]):
            pattern = term[0]
            rest = words[start + 1 : start + len(pattern)]
            if len(rest) == len(pattern) - 1 and all(map(_matches, pattern[1:], rest)):
                return term
        return None

    def _terms_opened_by(self, word: str) -> tuple[_Term, ...]:
        """The best first."""
        stems = (word[:length] + "*" for length in range(1, min(len(word), _LONGEST_STEM) + 1))
        found = [term for key in (word, *stems) for term in self._by_first.get(key, ())]
        return tuple(sorted(found, key=lambda term: _rank(term[0]), reverse=True))


def pieces_of(word: str, known: Container[str]) -> tuple[str, ...]:
    """The fewest known words that were run together into this one; none if it is not made of them."""
    if len(word) > _LONGEST_RUN:
        return ()
    best: dict[int, tuple[str, ...]] = {0: ()}
    for end in range(1, len(word) + 1):
        ways = [
            (*before, word[start:end])
            for start, before in best.items()
            # A lone letter may only come last, or "canal" and "warm" would hold a region.
            if word[start:end] in known and (end - start > 1 or end == len(word))
        ]
        if ways:
            best[end] = min(ways, key=len)
    return best.get(len(word), ())


def _mangles(word: str, term: str, last: bool) -> bool:
    if len(word) < 4:
        return False
    if last and term.startswith(word):
        return True
    # A short word is one slip away from many others, so it may only lose vowels or swap two letters.
    if _VOWEL.sub("", word[1:]) == _VOWEL.sub("", term[1:]):
        letters = iter(term)
        if all(letter in letters for letter in word) and (len(word) >= 5 or not _VOWEL.search(word[1:])):
            return True
    from rapidfuzz.distance import OSA

    if len(term) >= 7:
        return any(OSA.distance(word[:size], term) <= 1 for size in (len(term), len(term) + 1))
    return len(word) == len(term) >= 5 and sorted(word) == sorted(term) and OSA.distance(word, term) == 1


def _matches(wanted: str, word: str) -> bool:
    return word.startswith(wanted[:-1]) if wanted.endswith("*") else word == wanted


def _rank(pattern: tuple[str, ...]) -> tuple[int, int, int]:
    """More words, then more letters, then whole words before stems."""
    stems = sum(word.endswith("*") for word in pattern)
    return len(pattern), sum(map(len, pattern)) - stems, -stems
