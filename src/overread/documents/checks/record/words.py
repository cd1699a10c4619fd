"""The words of a sentence or of a key, reduced so that the two can be compared."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

from overread.assets import terminology
from overread.documents.checks.tokens import tokenize
from overread.domain.values import Span
from overread.language.folding import fold
from overread.language.phrases import Phrases
from overread.language.vocabulary import Vocabulary

PHRASES = Phrases("records")
_KEY_WORD = re.compile(r"[A-ZÀ-Ž]?[^\W\dA-Z_]+|[A-Z]+(?![a-z])")
_NO_CLAIM = frozenset({"plain", "linking", "joining"})


@dataclass(frozen=True)
class Word:
    text: str
    start: int
    end: int
    roles: frozenset[str]

    @property
    def stem(self) -> str:
        return stem(self.text)

    @property
    def is_content(self) -> bool:
        return self.text.isalpha() and not self.roles & _NO_CLAIM

    @property
    def ends_clause(self) -> bool:
        return self.text in ";:()—–" or "turning" in self.roles


def read_words(text: str, span: Span | None = None, *, czech: bool = False) -> list[Word]:
    tokens = tokenize(text, span)
    texts = [token.text for token in tokens]
    roles = [set(_roles_of(word)) for word in texts]
    for found in _phrases().find(texts):
        for at in range(found.start, found.end):
            roles[at].update(found.meanings)
    for at, word in enumerate(texts):
        if czech and word == "a":
            roles[at].add("joining")
        if "not_denial" in roles[at] or (word == "t" and not (at and texts[at - 1].endswith("n"))):
            roles[at].discard("denial")
    return [Word(*token, frozenset(role)) for token, role in zip(tokens, roles, strict=True)]


def key_words(key: str) -> tuple[str, ...]:
    """``hasOutdoorPool`` and ``has_outdoor_pool`` are both "outdoor", "pool"."""
    words = tuple(fold(word) for word in _KEY_WORD.findall(key))
    return tuple(word for word in words if word not in listed("keys", "empty")) or words


@cache
def listed(table: str, key: str) -> tuple[str, ...]:
    return tuple(fold(word).strip() for word in terminology("records")[table][key].split(","))


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """One form for a folded word's inflections and synonyms."""
    bare = _bare(word)
    return _synonyms().get(bare, bare)


def _bare(word: str) -> str:
    ending = next(
        (end for end in listed("endings", "list") if word.endswith(end) and len(word) - len(end) > 2), ""
    )
    bare = word if word.endswith("ss") else word.removesuffix(ending)
    doubled = ending in ("ed", "ing") and bare[-1] == bare[-2] and bare[-1] not in "lsf"  # "wrapped"
    return bare[:-1] if doubled else bare


@cache
def _synonyms() -> dict[str, str]:
    rows = [
        [_bare(word.strip()) for word in fold(row).split(",")] for row in terminology("records")["synonyms"]
    ]
    return {word: row[0] for row in rows for word in row}


def _terms(*, phrases: bool) -> list[tuple[str, str]]:
    rows = terminology("records")["roles"].items()
    return [
        (role, term)
        for role, terms in rows
        for term in terms.split(",")
        if (len(term.split()) > 1) == phrases
    ]


@cache
def _phrases() -> Vocabulary:
    return Vocabulary(_terms(phrases=True))


@cache
def _single_words() -> list[Vocabulary]:
    """One for each role, because a word may have several."""
    terms = _terms(phrases=False)
    return [Vocabulary(entry for entry in terms if entry[0] == role) for role in dict(terms)]


@lru_cache(maxsize=20_000)
def _roles_of(word: str) -> frozenset[str]:
    return frozenset(role for vocabulary in _single_words() for role in vocabulary.meanings([word]))


@cache
def weekdays() -> Vocabulary:
    """Each meaning is the days' numbers, Monday being 0."""
    return Vocabulary(terminology("records")["days"].items())
