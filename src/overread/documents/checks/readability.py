"""The ``readability`` check: the Flesch–Kincaid grade, with coefficients of its own for Czech.

Czech words have more syllables and its sentences fewer words, so the English ones would fail nearly any
Czech text. Its own are Bendová and Cinková's (2021).
Parameters: ``grade`` and ``czech_grade``, the highest grades that pass.
"""

import re
from collections.abc import Iterator, Set
from typing import Any, NamedTuple

from overread.documents.check import CheckReport, Exhibit
from overread.documents.source import is_prose
from overread.documents.state import PHRASES
from overread.domain.values import Language
from overread.language.folding import fold
from overread.language.sentences import sentence_spans
from overread.language.vocabulary import words_of

PASS_MARK = 70
_POINTS_A_GRADE = 10
_SAME_WORD = 6
"""Words that share this many first letters are forms of one word."""
_COEFFICIENTS = {"en": (0.39, 11.8, 15.59), "cs": (0.52, 9.133, 16.393)}
# A figure or a unit such as "mmol/L" is one word of one syllable: the writer cannot choose a simpler one.
_WORD = re.compile(r"\w++(?:['’./,^]\w++)*+")
_CZECH_NUCLEUS = re.compile(r"[aeo]u|[aeiouy]|(?<=[^aeiouy])[rl](?![aeiouy])")
_ENGLISH_NUCLEUS = re.compile(r"[aeiouy]+")
_ENGLISH_SILENT = re.compile(
    r"(?:[^aeiouyl]e|[aeiouy]le|[^aeiouytd]ed|[^aeiouyscxzghl]es|[aeiouy]les)$|[aeiouy][^aeiouy]e(?:ly|ful|ment|less)$"
)
_ENGLISH_SPLIT = re.compile(r"[^cst]i[aou]|[^gq]ua|[aeiouy]ing$|iet|eo(?!p)|creat(?!u)|[sth]ium")


class Measure(NamedTuple):
    words: int
    syllables: int


def syllables(word: str, language: Language) -> int:
    if not word.replace("'", "").replace("’", "").isalpha() or word.isupper():
        return 1
    word = fold(word)
    if language == "cs":
        return max(1, len(_CZECH_NUCLEUS.findall(word)))
    count = len(_ENGLISH_NUCLEUS.findall(word)) + len(_ENGLISH_SPLIT.findall(word))
    return max(1, count - bool(_ENGLISH_SILENT.search(word[-8:])))


def measure(text: str, language: Language, given: Set[str] = frozenset()) -> Measure:
    """A name that the source gives, such as "triglycerides", counts as two syllables at most."""
    words = _WORD.findall(text)
    counts = ((syllables(word, language), fold(word)[:_SAME_WORD] in given) for word in words)
    return Measure(len(words), sum(min(count, 2) if is_given else count for count, is_given in counts))


def _names_in(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        yield from (
            name for key, child in value.items() for name in _names_in(child, key) if key != "category"
        )
    elif isinstance(value, list):
        yield from (name for child in value for name in _names_in(child, key))
    elif isinstance(value, str) and key in ("text", "display", "name") and not is_prose(value):
        yield from (word[:_SAME_WORD] for word in words_of(value))


def grade(sentences: list[Measure], language: Language) -> float:
    words = sum(sentence.words for sentence in sentences)
    length, weight = words / len(sentences), sum(sentence.syllables for sentence in sentences) / words
    per_word, per_syllable, offset = _COEFFICIENTS[language]
    return per_word * length + per_syllable * weight - offset


def check(exhibit: Exhibit, report: CheckReport) -> None:
    flag, language = exhibit.flags[0], exhibit.language
    limit = exhibit.parameters.get("grade", 8)
    limit = exhibit.parameters.get("czech_grade", limit) if language == "cs" else limit
    given = set(_names_in(exhibit.source.record))
    measured = {
        span: measure(exhibit.document[slice(*span)], language, given)
        for span in sentence_spans(exhibit.document)
    }
    sentences = {span: sentence for span, sentence in measured.items() if sentence.words}
    if not sentences:
        return
    level = round(grade(list(sentences.values()), language), 1)
    report.score(flag, PASS_MARK + round((limit - level) * _POINTS_A_GRADE))
    shown = max(level, 1)
    if level <= limit:
        report.verify(
            flag, None, PHRASES.both("readable", grade=shown, limit=limit), scope=(0, len(exhibit.document))
        )
    else:
        hardest = max(
            sentences, key=lambda span: grade([sentences[span]], language) * min(sentences[span].words, 10)
        )
        report.confirm(flag, hardest, PHRASES.both("hard-to-read", grade=shown, limit=limit))
