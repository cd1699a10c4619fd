"""A note or a dialogue cut into sentences of terms: words, and phrases that the lexicon knows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from overread.domain.values import Language, Span
from overread.language.clinical.figures import Figure, find_figures
from overread.language.clinical.lexicon import (
    WORD,
    Meaning,
    groups,
    lexicon,
    listed,
    singular,
    spell,
)
from overread.language.clinical.transcripts import Turn
from overread.language.folding import fold
from overread.language.shorthand import SPELT_LETTERS
from overread.language.stems import stem

Stance = Literal["yes", "no", "open"]
"""Stated, denied, or neither: asked, supposed, or beyond what the grammar can tell."""

CONDITIONS = frozenset({"finding", "diagnosis", "procedure"})
THINGS = CONDITIONS | {"drug", "allergen"}
FIGURES = frozenset({"number", "date", "time"})
SIDES = frozenset({"side", "side-after"})
PLACES = SIDES | {"site"}
CONTENT = CONDITIONS | SIDES | {
    *("word", "site", "drug", "allergen", "qualifier", "narrowing", "relative"),
    *FIGURES, "frequency", "action", "measure",
}  # fmt: skip

LISTABLE = CONDITIONS | {"comma", "and", "or", "site", "qualifier"}
"""What a list of findings is made of."""

_LIMITING = ("if", "past", "no", "absent", "narrowing", "relative")
_LABEL = re.compile(
    r"^[ \t•*#>-]*+(?P<label>[^\W\d][^\n:.,?]{0,40}?)\**+(?:\.?:\**+|[ \t\r]*+$)"
    r"|(?<=[.?!] )(?P<inline>[^\W\d]\w{0,24})\.?:",
    re.MULTILINE,
)
_SCHEDULE = re.compile(r"(?<![\w.,/-])(?:(?:\d(?:,5)?|1/2|½) ?[-–] ?){2,3}(?:1/2|\d(?:,5)?|½)(?![\w/-])")
_NUMBERING = re.compile(r"(?:^|(?<=\. )|(?<=\.  ))[ \t]*+\d\d?[.)](?=[ \t]++[A-ZÁ-Ž])", re.MULTILINE)
_PUNCTUATION = {",": "comma", "/": "comma", ":": "colon", "(": "comma", ")": "comma", "–": "comma"}
_SILENT = frozenset("-•*#\"'“”„’_…[]")
_SAMPLE = 2_000
_LONGEST_LEAD = 10


@dataclass(eq=False, slots=True)
class Term:
    kind: str
    key: str
    start: int
    end: int
    words: tuple[str, ...]
    figure: Figure | None = None
    stance: Stance = "yes"
    cue: "Term | None" = None
    """The word that states or denies it."""
    hedge: "Term | None" = None
    """The word that makes it uncertain."""
    answer: Span | None = None
    """The reply that settled it, if it was asked."""
    disputed: bool = False
    """It was asked in the negative, and the reply did not plainly agree or disagree."""
    answers: bool = False
    """It is part of the "yes" or "no" by which a reply begins."""
    relative: str = ""
    """Whom it is about, if not the patient."""
    past: bool = False

    @property
    def span(self) -> Span:
        return self.start, self.end

    @property
    def stated(self) -> bool:
        """As the patient's own."""
        return self.stance == "yes" and not self.relative

    def among(self, name: str, *, ending: bool = False) -> bool:
        """Whether the list of that name in ``grammar.toml`` holds it, or an ``ending`` of it."""
        known = listed("grammar", "words", name)
        if ending:
            return self.words[-1].endswith(tuple(known))
        return self.words[0] in known or (len(self.words) > 1 and " ".join(self.words) in known)

    @property
    def limits(self) -> bool:
        """Whether it may confine, end, doubt or deny what it stands beside."""
        if self.kind == "action":
            return self.key not in ("take", "continue", "start")
        return (
            self.kind in _LIMITING or self.among("limiting") or self.among("lasting") or self.among("times")
        )

    @property
    def is_past_tense(self) -> bool:
        verb = (
            len(self.words) == 1
            and self.kind in ("finding", "action")
            and self.key != "start"
            and self.among("past_endings", ending=True)
        )
        return (self.among("past_tense") and self.kind != "frequency") or (
            verb and not self.among("not_past")
        )

    @property
    def is_courtesy(self) -> bool:
        return self.among("assenting") or self.among("affirming") or self.among("idle")


@dataclass(eq=False, slots=True)
class Sentence:
    turn: int
    """Counts the changes of speaker; 0 outside a dialogue."""
    section: str
    """What its heading is about: a name in the ``headings`` table, or empty."""
    speaker: str = ""
    """``clinician``, ``patient`` or ``other``; empty outside a dialogue."""
    heading: str = ""
    lead: list[Term] = field(default_factory=list)
    """The terms of a line that introduces it, such as "Stopped last week:"."""
    terms: list[Term] = field(default_factory=list)
    question: bool = False

    @property
    def span(self) -> Span:
        return self.terms[0].start, self.terms[-1].end


def language_of(text: str, default: Language) -> Language:
    """By its clinical words, which tell even for one line of a medication list."""
    words = WORD.findall(fold(text[:_SAMPLE]))
    czech, english = lexicon("cs").vocabulary, lexicon("en").vocabulary
    score = sum((word in english or singular(word) in english) - (word in czech) for word in words)
    score -= sum(char in "ěščřžýáíůň" for char in text[:_SAMPLE].lower()) // 2
    return default if score == 0 else "en" if score > 0 else "cs"


class Cutter:
    """Reads one text. Headings and the numbers of a list claim nothing, and are in no sentence."""

    def __init__(self, text: str, language: Language, *, written: bool) -> None:
        """What is ``written`` has no "uh" or "er" to drop."""
        self.text = text
        self.language = language
        self._written = written
        self._folded = fold(text)
        self._sentences = [Sentence(0, "")]
        self._turn, self._speaker = 0, ""
        self._section = self._line_section = ("", "")
        self._after_filler = -2

    def sentences(self, turns: Sequence[Turn], *, bare: bool = False) -> list[Sentence]:
        """Each has its speaker's label, which is no role yet. ``bare`` words have no headings."""
        for turn in turns:
            self._turn, self._speaker = self._turn + bool(turn.speaker), turn.speaker
            self._section = self._line_section = ("", "")
            self._break()
            position = turn.start
            for start, (end, role) in () if bare else sorted(self._labels(turn).items()):
                if start >= position:
                    self._read(position, start)
                    self._enter(role, start, end)
                    position = end
            self._read(position, turn.end)
        sentences = [_with_topic(sentence) for sentence in self._sentences if sentence.terms]
        for earlier, later in pairwise(sentences):
            gap = self.text[earlier.span[1] : later.span[0]]
            if (earlier.turn, earlier.heading) == (later.turn, later.heading):
                titled = earlier.section == "unknown" and self.text[slice(*earlier.span)].isupper()
                if earlier.terms[-1].kind == "colon" or (titled and not earlier.lead):
                    later.lead = earlier.terms[-_LONGEST_LEAD:]
                elif gap.count("\n") < 2:
                    later.lead = earlier.lead
        return sentences

    def _labels(self, turn: Turn) -> dict[int, tuple[int, str]]:
        headings = groups("grammar", "headings")
        labels = {}
        for found in _LABEL.finditer(self._folded, turn.start, turn.end):
            name, colon = (found["label"] or found["inline"]).strip(), ":" in found[0]
            if turn.speaker and found.start() == turn.start and not colon:
                continue  # "Allergies" is an answer here
            if name in headings and (colon or len(name) > 2):
                labels[found.start()] = (found.end(), headings[name])
            elif not colon and self.text[slice(*found.span())].isupper():
                labels[found.start()] = (found.start(), "unknown")
        numbers = _NUMBERING.finditer(self.text, turn.start, turn.end)
        return labels | {found.start(): (found.end(), "number") for found in numbers}

    def _enter(self, role: str, start: int, end: int) -> None:
        if role != "number":
            section = role, self.text[start:end].strip(" \t\r•*#>-:")
            if role == "unknown" or not self.text[end : end + 80].partition("\n")[0].strip():
                self._section, self._line_section = section, ("", "")
            else:
                self._line_section = section
        self._break()

    def _break(self, *, question: bool = False) -> None:
        self._sentences[-1].question |= question
        section, heading = self._line_section if self._line_section[0] else self._section
        self._sentences.append(Sentence(self._turn, section, self._speaker, heading))

    def _read(self, start: int, end: int) -> None:
        part = self._folded[start:end]
        tokens = self._tokens(start, end)
        words = [token[0] for token in tokens]
        stems = [stem(word, self.language) for word in words]
        amounts = {
            start + found.span[0]: found for found in find_figures(self.text[start:end], self.language)
        }
        schedules = {start + found.start(): found for found in _SCHEDULE.finditer(part)}
        known, at, position = lexicon(self.language), 0, start
        while at < len(tokens):
            word, first, _ = tokens[at]
            self._cross(position, first)
            meaning, length = known.match(words, stems, at)
            last, amount = tokens[at + length - 1][2], amounts.get(first)
            if schedule := schedules.get(first):
                meaning, last, amount = (
                    Meaning("frequency", _schedule(schedule[0])),
                    start + schedule.end(),
                    None,
                )
            elif amount and (meaning is None or last < start + amount.span[1]):
                meaning, last = (
                    Meaning(amount.kind, amount.key),
                    start + amount.span[1],
                )
            else:
                amount = None
            after = at + 1
            while after < len(tokens) and tokens[after][1] < last:
                after += 1
            if meaning or word[0].isalnum():
                kind, key = meaning or ("word", stems[at])
                self._add(Term(kind, key, first, last, tuple(words[at:after]), amount))
            else:
                self._punctuate(word, first, words[at - 1] if at else "")
            at, position = after, last
        self._cross(position, end)

    def _tokens(self, start: int, end: int) -> list[tuple[str, int, int]]:
        letters = () if self._written else SPELT_LETTERS.finditer(self.text, start, end)
        ends = {found.start(): found.end() for found in letters}
        tokens: list[tuple[str, int, int]] = []
        for found in WORD.finditer(self._folded[start:end]):
            first, last = start + found.start(), start + found.end()
            if not tokens or first >= tokens[-1][2]:
                last = ends.get(first, last)
                tokens.append((spell(self._folded[first:last].replace(" ", "")), first, last))
        return tokens

    def _cross(self, start: int, end: int) -> None:
        """A line's end closes the sentence, unless the line was wrapped in the middle of one."""
        breaks = self.text.count("\n", start, end)
        if breaks > 1 or (breaks and not self._wrapped(start, end)):
            self._line_section = ("", "")
            self._break()

    def _wrapped(self, start: int, end: int) -> bool:
        terms = self._sentences[-1].terms
        if not terms:
            return False
        long_line = "\n" not in self.text[max(0, start - 40) : start] and start > 40
        following = self.text[end : end + 1]
        unfinished = terms[-1].kind not in CONTENT | {"absent", "present", "no", "colon"}
        unfinished &= not (terms[-1].among("weighty") and following.isupper())  # "no hearing problems"
        return (unfinished and following.isalnum()) or (
            long_line and (following.islower() or following.isdigit())
        )

    def _punctuate(self, sign: str, at: int, before: str) -> None:
        if (
            sign == "?"
            and self.text[at + 1 : at + 2].isalpha()
            and not self.text[at - 1 : at].strip("(:,").strip()
        ):
            self._add(Term("if", "", at, at + 1, (sign,)))  # "?pneumonia" is a clinician's "possibly"
        elif sign in "?!;":
            self._break(question=sign == "?")
        elif sign == ".":
            spaced = not self.text[at + 1 : at + 2].isalnum() or self.text[at + 1].isupper()
            following = self.text[at + 1 : at + 4].lstrip()[:1]
            attached = self.text[at - 1 : at].isalnum()
            shortened = before in listed("grammar", "words", "abbreviations") or (
                self.language == "cs" and (following.islower() or (before.isdigit() and following.isdigit()))
            )
            title = before in listed("grammar", "words", "titles")
            if spaced and not (attached and shortened and (title or not following.isupper())):
                self._break()
        elif sign in _PUNCTUATION:
            self._add(Term(_PUNCTUATION[sign], "", at, at + 1, (sign,)))
        elif sign not in _SILENT:
            self._add(Term("word", sign, at, at + 1, (sign,)))

    def _add(self, term: Term) -> None:
        terms = self._sentences[-1].terms
        if term.kind == "filler" and (self._written or self.text[term.start : term.end] == "ER"):
            term.kind, term.key = "word", " ".join(term.words)
        if term.kind == "filler":
            if (
                terms
                and terms[-1].kind == "comma"
                and terms[max(0, len(terms) - 2)].kind not in ("no", "absent")
            ):
                terms.pop()
            self._after_filler = term.end
            return
        if term.kind == "comma" and (not terms or term.start - self._after_filler <= 1):
            return
        if (
            terms
            and terms[-1].kind in CONTENT
            and self.text[term.start : term.end] == "A"
            and self.language == "en"
        ):
            term.kind, term.key = "word", "a"  # hepatitis A
        if term.kind == "denied":
            term.kind, term.stance = "finding", "no"
        terms.append(term)


def _with_topic(sentence: Sentence) -> Sentence:
    """Under the heading of allergies, a bare "none" denies them."""
    kinds = {term.kind for term in sentence.terms}
    if sentence.section == "allergies" and kinds & {"no", "absent"} and not kinds & CONTENT:
        words = tuple(word for term in sentence.terms for word in term.words)
        sentence.terms = [Term("finding", "allergy", *sentence.span, words, stance="no")]
    return sentence


def _schedule(written: str) -> str:
    """One spelling for a Czech schedule such as 1-0-½: the tablets of each time of day."""
    return "-".join(
        re.split(r" ?[-–] ?", written.replace("1/2", "0.5").replace("½", "0.5").replace(",", "."))
    )
