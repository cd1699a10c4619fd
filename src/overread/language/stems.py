"""One stemmer for Czech and English, with or without diacritics: a text's language is not always known."""

import re
from functools import cache, lru_cache

from overread.assets import terminology
from overread.domain.values import Language
from overread.language.folding import fold

_FLEETING_E = re.compile(r"(?<=.[^aeiouy])e(?=[^aeiouy]$)")  # jater, pánev, mozek


@lru_cache(maxsize=50_000)
def stem(word: str, language: Language | None = None) -> str:
    """Folded, and without its endings. A lemmatiser would not do: it reads "nemá" as "mít".

    A search may take off the endings of both languages. A check names one, or "sort" would be Sortis.
    """
    word, endings = fold(word), _endings(language)
    if not word.isalpha():
        return word
    while size := next((n for n in (3, 2, 1) if len(word) - n >= endings.get(word[-n:], len(word))), 0):
        word = word[:-size]
    return word if language == "en" else _FLEETING_E.sub("", word)


@cache
def _endings(language: Language | None) -> dict[str, int]:
    """How many letters must remain when each is taken off."""
    groups = (each for each in terminology("search")["endings"] if (language or "either") in each["of"])
    return {ending: group["remain"] for group in groups for ending in group["endings"]}
