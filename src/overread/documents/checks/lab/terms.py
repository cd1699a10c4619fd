"""A summary's sentences as rows of terms: analytes, figures, and words of known kinds."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from overread.documents.checks.lab.names import own_names
from overread.documents.sources.results import Result
from overread.domain.errors import LimitExceeded
from overread.domain.values import Language, Span
from overread.language.clinical.analytes import (
    ANALYTE,
    GROUP,
    LANGUAGES,
    analyte,
    analytes,
    endings,
    homograph,
    inflected,
    senses_of,
    small_words,
    symbols,
    wording,
)
from overread.language.clinical.units import unit_at
from overread.language.dates import DatePhrase, date_phrases
from overread.language.folding import fold
from overread.language.quantities import Unit, find_numbers
from overread.language.sentences import sentence_spans
from overread.language.vocabulary import Vocabulary, words_of

MAX_SENTENCE_TERMS = 600
_BULLET = re.compile(r"\s*(?:[-–•*·]|\d\d?[.)](?!\d))\s")
_NEW_SENTENCE = re.compile(
    r"(?<=[\d)%|:lL])[ \t\r]?\n\s*+(?=[|A-ZČŘŠŽ])"
    r"|(?:(?<=/[lL]\.)|(?<=/\w[lL]\.)) (?=[A-ZČŘŠŽ])"
    r"|(?:(?<=: [2-9]\.)|(?<=: \d\d\.)) (?=[A-ZČŘŠŽ])"
    r"|(?<=.{4}\d\.) (?=[A-Z][A-Z\d]|eGFR)"  # "…at 99. ALT is", but not the item "1. ALT"
)
_SIGNS = {
    "<": "below",
    "≤": "below",
    ">": "above",
    "≥": "above",
    "↑": "high",
    "↓": "low",
    "~": "about",
    "≈": "about",
    "&": "joint",
}
_DASHES = "-–—"
_PLACEHOLDER = "#"  # no token of a text is this


# Hyphens and apostrophes only part words; other punctuation also ends a term.
_TOKEN = re.compile(r"[^\W\d_]+|[0-9]+|(?<!\w)[-–—]|[-–—](?!\w)|[^\s\-–—\u2010\u2011'’`*_#\"“”„]")


class Token(NamedTuple):
    text: str
    start: int
    end: int


@dataclass(eq=False)
class Term:
    text: str
    """Folded."""
    span: Span
    kinds: set[str] = field(default_factory=set)
    """Empty for a word that no lexicon knows."""
    senses: frozenset[str] = frozenset()
    """What else it may be, depending on its neighbours."""
    results: tuple[Result, ...] = ()
    """What an analyte or a group names in the panel."""
    analyte: str = ""
    readings: tuple[Decimal, ...] = ()
    unit: Unit | None = None
    date: DatePhrase | None = None
    used: bool = False
    """Some rule has understood what it does in its sentence."""

    def is_(self, *kinds: str) -> bool:
        return not (self.kinds.isdisjoint(kinds) and self.senses.isdisjoint(kinds))


@dataclass(eq=False)
class Line:
    """A sentence, a heading or an item of a list."""

    span: Span
    terms: list[Term]
    listed: bool = False
    understood: bool = True
    refers: bool = False
    """It sends the reader to a clinician."""

    def having(self, *kinds: str) -> list[Term]:
        return [term for term in self.terms if term.is_(*kinds)]


class Reader:
    def __init__(self, document: str, panel: Sequence[Result], guess: Language) -> None:
        self._document = document
        self._panel = panel
        words = words_of(document)
        # A list of results has too few common words for the general detector.
        self.language = max(
            LANGUAGES,
            key=lambda each: (sum(f.end - f.start for f in wording(each).find(words)), each == guess),
        )
        self._wording = wording(self.language)
        named = {result.names: result for result in panel}.values()
        self._own = Vocabulary((result.analyte, ",".join(own_names(result))) for result in named)
        self._results = cache(self._results_of)

    def lines(self) -> list[Line]:
        lines = []
        for start, end in self._spans():
            bullet = _BULLET.match(self._document, start, end)
            terms = list(self._terms((bullet.end() if bullet else start, end)))
            if len(terms) > MAX_SENTENCE_TERMS:
                raise LimitExceeded("a sentence", MAX_SENTENCE_TERMS, "words")
            lines.append(Line((start, end), terms, listed=bool(bullet)))
        return lines

    def _spans(self) -> Iterator[Span]:
        """Sentences. What follows a figure or a unit with a capital is a new one, however it looks."""
        for start, end in sentence_spans(self._document):
            for found in _NEW_SENTENCE.finditer(self._document[start:end]):
                yield start, found.start() + (offset := end - len(found.string))
                start = found.end() + offset
            yield start, end

    def _terms(self, span: Span) -> Iterator[Term]:
        words = _TOKEN.finditer(fold(self._document[slice(*span)]))
        tokens = [Token(word[0], span[0] + word.start(), span[0] + word.end()) for word in words]
        figures = {term.span[0]: term for term in self._figures(span, tokens)}
        covered = {at for term in figures.values() for at in range(*term.span)}
        tokens = sorted(
            [t for t in tokens if t.start not in covered]
            + [Token(_PLACEHOLDER, *term.span) for term in figures.values()],
            key=lambda t: t.start,
        )
        listed_words = self._wording.positions([token.text for token in tokens])
        tokens = [
            part
            for at, token in enumerate(tokens)
            for part in ([token] if at in listed_words else self._without_ne(token))
        ]
        # Czech sets a comma before "než" and "jak", inside what is one term here.
        tokens = [
            t
            for at, t in enumerate(tokens)
            if not (
                t.text == ","
                and tokens[at + 1 : at + 2]
                and (tokens[at + 1].text in small_words("after_a_comma") or tokens[at - 1].text == "tam")
            )
        ]
        tokens = _without_marks_in_names(_without_polite_aside(tokens), self._own)
        texts = [token.text for token in tokens]
        known = {found.start: found for found in self._wording.find(texts)}
        own = {found.start: found for found in self._own.find(texts)}
        at = 0
        while at < len(tokens):
            ours, listed = own.get(at), known.get(at) or next(self._wording.find(texts[at : at + 1]), None)
            length = listed.end - listed.start if listed else 1
            meanings = listed.meanings if listed else ()
            if ours and ours.end - at >= length:
                length, meanings = ours.end - at, tuple(ANALYTE + key for key in ours.meanings)
            place = (tokens[at].start, tokens[at + length - 1].end)
            yield (
                figures[place[0]]
                if texts[at] == _PLACEHOLDER
                else self._term(" ".join(texts[at : at + length]), place, meanings, texts[at + 1 : at + 2])
            )
            at += length

    def _without_ne(self, token: Token) -> list[Token]:
        rest = token.text[2:]
        if (
            self.language == "cs"
            and token.text.startswith("ne")
            and len(rest) > 2
            and self._wording.meanings([rest])
        ):
            return [Token("ne", token.start, token.start + 2), Token(rest, token.start + 2, token.end)]
        return [token]

    def _term(self, text: str, span: Span, meanings: Sequence[str], following: Sequence[str]) -> Term:
        symbol = symbols().get(self._document[slice(*span)])
        if symbol and (not meanings or {*following} & {_PLACEHOLDER, ":", ")", "(", "je", "+", ","}):
            meanings = [ANALYTE + symbol]
        for meaning in meanings:
            if meaning.startswith(ANALYTE):
                key = meaning.removeprefix(ANALYTE)
                return Term(text, span, {"analyte"}, results=self._results(key), analyte=key)
            if meaning.startswith(GROUP):
                members = tuple(
                    r for r in self._panel if analyte(r.analyte).get("group") == meaning.removeprefix(GROUP)
                )
                return Term(text, span, {"analyte", "group"}, results=members)
        if not text[0].isalnum():
            # A picture may well make a claim, so only punctuation passes as such.
            mark = text in ".,;:!?()[]/|=+•·…%\\" or text in _DASHES
            return Term(text, span, {_SIGNS[text]} if text in _SIGNS else {"mark"} if mark else set())
        meanings = homograph(self._document[slice(*span)]) or meanings
        guessed = {kind for kind in ("condition", "remedy") if len(text) > 6 and text.endswith(endings(kind))}
        kinds = set(meanings) or guessed or inflected(text, self.language)
        return Term(text, span, kinds, senses_of(text, self.language))

    def _results_of(self, key: str) -> tuple[Result, ...]:
        exact = tuple(result for result in self._panel if result.analyte == key)
        return exact or tuple(
            r
            for r in self._panel
            if analyte(r.analyte).get("stands_for") == key or r.analyte == f"urine {key}"
        )

    def _figures(self, span: Span, tokens: Sequence[Token]) -> Iterator[Term]:
        offset = span[0]
        letters = list(fold(self._document[slice(*span)]))

        def blank(start: int, end: int) -> None:
            letters[start:end] = "|" * (end - start)

        texts = [token.text for token in tokens]
        for found in (*analytes().find(texts), *self._own.find(texts)):  # the digits of "B12" and "CA 19-9"
            blank(tokens[found.start].start - offset, tokens[found.end - 1].end - offset)
        for date in date_phrases("".join(letters), self.language):
            if (
                date.month
                and (date.day or date.year)
                and not date.doubtful
                and not re.fullmatch(r"\d+\.\d+\.?", "".join(letters[slice(*date.span)]))
            ):
                yield Term("date", (offset + date.span[0], offset + date.span[1]), {"date"}, date=date)
                blank(*date.span)
        text, done = "".join(letters), 0
        for number in find_numbers(text, self.language):
            start, end = number.span
            unit, after = unit_at(text, end)
            if start < done or (number.spoken and number.value == 1 and not unit):
                continue
            done = after
            minus = (
                text[max(0, start - 2) : start] in (" -", "(-", " −")
                and not text[:start].rstrip(" -−")[-1:].isdigit()
            )
            readings = (*number.readings, *(-value for value in number.readings if minus))
            kinds = {"figure", "spoken"} if number.spoken else {"figure"}
            yield Term(text[start:end], (offset + start, offset + after), kinds, readings=readings, unit=unit)
            if text[after : after + 1] in _DASHES and text[after + 1 : after + 2].isdigit():
                yield Term("-", (offset + after, offset + after + 1), {"mark"})


def _without_polite_aside(tokens: Sequence[Token]) -> list[Token]:
    """A "prosím" between commas parts no clauses."""
    texts = [token.text for token in tokens]
    asides = [
        at
        for at in range(len(texts))
        if texts[at : at + 3 : 2] == [",", ","] and texts[at + 1] in small_words("please")
    ]
    dropped = {at + step for at in asides for step in range(3)}
    return [token for at, token in enumerate(tokens) if at not in dropped]


def _without_marks_in_names(tokens: Sequence[Token], own: Vocabulary) -> list[Token]:
    """The marks in "HDL (good) cholesterol" and "albumin/creatinine ratio" do not part the name."""
    words = [token for token in tokens if token.text not in "(),/"]
    texts = [token.text for token in words]
    found = [*analytes().find(texts), *own.find(texts)]
    names = [
        (words[name.start].start, words[name.end - 1].end) for name in found if name.end - name.start > 2
    ]
    return [
        t for t in tokens if t.text not in "(),/" or not any(start < t.start < end for start, end in names)
    ]
