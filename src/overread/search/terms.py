"""Words reduced to what search compares."""

import re
import unicodedata
from functools import lru_cache

from overread.assets import terminology
from overread.language.folding import fold
from overread.language.stems import stem

MAX_QUERY_CHARACTERS = 2_000
MAX_QUERY_TERMS = 64

_WORD = re.compile(r"[^\W_]{1,40}")
_HYPHENATION = re.compile(r"(?<=[^\W\d])(?:[-\u2010][ \t]*+[\r\n]\s*+(?=[^\W\d])|\u00ad\s*+)")


def plain(text: str) -> str:
    """The text on one line, with hyphenated words whole again."""
    return " ".join(_HYPHENATION.sub("", unicodedata.normalize("NFKC", text)).split())


def terms(text: str) -> list[str]:
    return [term for term in map(_term, _WORD.findall(plain(text))) if term]


def query_terms(query: str) -> list[str]:
    """Letters and digits only, so no query is ever syntax."""
    return list(dict.fromkeys(terms(query[:MAX_QUERY_CHARACTERS])))[:MAX_QUERY_TERMS]


def index_terms(text: str) -> list[str]:
    """The terms, and what else should find this text: its lemmas, and the halves of a hyphenated word.

    Lemmas cover what endings cannot ("noze", "noha"). Only indexing uses them, so a search never waits
    for the dictionary.
    """
    found = terms(text)
    others = [*map(_lemma_term, _WORD.findall(plain(text))), *map(_term, _WORD.findall(text))]
    return found + sorted(set(others) - {"", *found})


@lru_cache(maxsize=50_000)
def _term(word: str) -> str:
    return "" if fold(word) in terminology("search")["stop_words"] else stem(word)


@lru_cache(maxsize=50_000)
def _lemma_term(word: str) -> str:
    from simplemma.strategies import DictionaryLookupStrategy
    from simplemma.strategies.dictionaries import LOW_MEMORY_DICTIONARY_FACTORY

    lemma = DictionaryLookupStrategy(LOW_MEMORY_DICTIONARY_FACTORY).get_lemma(word, "cs")
    return _term(lemma) if lemma and _term(word) else ""
