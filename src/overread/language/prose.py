"""The word lists of ``terminology/prose.toml``."""

from functools import cache

from overread.assets import terminology
from overread.language.folding import fold


@cache
def prose_words(table: str, key: str = "words") -> frozenset[str]:
    return frozenset(fold(terminology("prose")[table][key]).split())
