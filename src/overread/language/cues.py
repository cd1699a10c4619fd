"""Reading running prose, where a short word is seldom an abbreviation."""

import re
from functools import cache

from overread.assets import terminology
from overread.language.vocabulary import Vocabulary, words_of


@cache
def _everyday() -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, terminology('cues')['everyday']))})\b")


@cache
def _cues() -> Vocabulary:
    return Vocabulary(terminology("cues")["cues"].items())


def prose_words(text: str) -> tuple[str, ...]:
    """The words of a sentence, without those that only look like terms: "sent to us" is no ultrasound."""
    return words_of(_everyday().sub(" ", text))


def cues_in(words: tuple[str, ...]) -> frozenset[str]:
    """The keys of ``[cues]`` in ``terminology/cues.toml`` that the words hold."""
    return frozenset(_cues().meanings(words))
