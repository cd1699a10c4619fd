"""A text that has been read, and each of its terms where it stands."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from overread.documents.sources.entries import Entry
from overread.domain.documents import Excerpt
from overread.domain.values import Language, Span
from overread.language.clinical.stance import settle
from overread.language.clinical.terms import CONTENT, Cutter, Sentence, Term, language_of
from overread.language.clinical.transcripts import Transcript, role_of
from overread.language.phrases import Phrases

SAY = Phrases("notes")
MAX_COMPARED = 60
"""A word that the source holds more often than this is compared with none of its occurrences."""
_BRIEF = 1_200
_EXCERPT_TERMS = 10
_PAIR = ("patient", "clinician")
_SECTIONS = {
    "AllergyIntolerance": "allergies",
    "Condition": "history",
    "Procedure": "history",
    "FamilyMemberHistory": "family",
}


@dataclass(eq=False)
class Text:
    transcript: Transcript
    language: Language
    sentences: list[Sentence]
    reference: str = ""
    entry: Entry | None = None
    """The fact of a structured record that it puts into words."""

    @property
    def brief(self) -> bool:
        """So short that nothing in it is said in passing. A long visit is read with more caution."""
        return len(self.text) < _BRIEF

    @property
    def text(self) -> str:
        """What the terms' spans count in: the words alone, without speakers and time stamps."""
        return self.transcript.text

    @cached_property
    def mentions(self) -> list["Mention"]:
        return [
            Mention(self, sentence, at, term)
            for sentence in self.sentences
            for at, term in enumerate(sentence.terms)
            if term.kind in CONTENT
        ]

    def words(self, terms: Sequence[Term]) -> str:
        """From the first to the last, with the mark that closes them."""
        end = terms[-1].end
        return self.text[terms[0].start : end + (self.text[end : end + 1] in (".", "?", "!"))]

    def excerpt(self, span: Span) -> Excerpt:
        if self.entry:
            return Excerpt(text=self.text, reference=self.reference)
        start, end = self.transcript.to_given(span)
        return Excerpt(text=self.transcript.given[start:end], reference=self.reference, span=(start, end))

    def between(self, start: int, end: int) -> list["Mention"]:
        first, after = (
            bisect_left(self.mentions, at, key=lambda each: each.term.start) for at in (start, end)
        )
        return self.mentions[first:after]

    def before(self, sentence: Sentence) -> Sentence | None:
        at = self._index(sentence.span[0])
        return self.sentences[at - 1] if at else None

    def after(self, sentence: Sentence, count: int, *, since: int | None = None) -> list[Sentence]:
        """The sentences that follow it, or those from a later place on."""
        first = self._index(since or sentence.span[1])
        return self.sentences[first : first + count]

    def _index(self, at: int) -> int:
        return bisect_left(self.sentences, at, key=lambda each: each.terms[0].start)


@dataclass(eq=False, slots=True)
class Mention:
    """A term where it stands."""

    text: Text
    sentence: Sentence
    at: int
    term: Term

    @property
    def in_long_talk(self) -> bool:
        """Much of a long dialogue cannot be read, so only its plainest passages prove anything."""
        return bool(self.sentence.turn) and not self.text.brief

    @property
    def by_patient(self) -> bool:
        return self.sentence.speaker == "patient"

    @property
    def quote(self) -> str:
        return self.text.text[self.term.start : self.term.end]

    def before(self, count: int) -> list[Term]:
        """The terms in front of it, nearest first."""
        return self.sentence.terms[max(0, self.at - count) : self.at][::-1]

    def after(self, count: int) -> list[Term]:
        return self.sentence.terms[self.at + 1 : self.at + 1 + count]

    def around(self, count: int) -> list[Term]:
        return self.sentence.terms[max(0, self.at - count) : self.at + count + 1]

    def excerpt(self) -> Excerpt:
        """The source's words around it, with the reply if it was a question."""
        near = self.around(_EXCERPT_TERMS)
        end = min(self.term.answer[1], self.term.answer[0] + 60) if self.term.answer else near[-1].end
        return self.text.excerpt((near[0].start, end))

    @property
    def said(self) -> str:
        return " ".join(self.excerpt().text.split())


def read_text(
    transcript: Transcript,
    default: Language,
    reference: str = "",
    entry: Entry | None = None,
    *,
    written: bool = False,
) -> Text:
    language = language_of(transcript.text, default)
    sentences = Cutter(transcript.text, language, written=written or bool(entry)).sentences(transcript.turns)
    _assign_roles(sentences)
    settle(sentences, language)
    if entry:
        _apply_standing(sentences, entry)
    return Text(transcript, language, sentences, reference, entry)


def _assign_roles(sentences: list[Sentence]) -> None:
    """The clinician is who asks, where labels do not tell or speech recognition has mixed them up."""
    asks: Counter[str] = Counter()
    for sentence in sentences:
        if sentence.speaker:
            asks[sentence.speaker] += sum(term.kind == "ask" for term in sentence.terms) or sentence.question
    roles = {speaker: role_of(speaker) for speaker in asks}
    for role, unplaced in (("clinician", [speaker for speaker, _ in asks.most_common()]), ("patient", asks)):
        if role not in roles.values() and (
            first := next((each for each in unplaced if not roles[each]), None)
        ):
            roles[first] = role
    patient, clinician = (sum(asks[each] for each in asks if roles[each] == role) for role in _PAIR)
    swap = dict(zip(_PAIR, reversed(_PAIR), strict=True)) if patient > 2 * clinician + 3 else {}
    for sentence in sentences:
        if sentence.speaker:
            role = roles[sentence.speaker] or "other"
            sentence.speaker = swap.get(role, role)


def _apply_standing(sentences: list[Sentence], entry: Entry) -> None:
    for sentence in sentences:
        sentence.section = (
            "medications" if entry.kind.startswith("Medication") else _SECTIONS.get(entry.kind, "")
        )
        for term in sentence.terms:
            if sentence.section == "family":
                term.relative = term.relative or "family"
            term.past = entry.standing == "ended"
            if entry.standing in ("never", "unsure"):
                term.stance = "no" if entry.standing == "never" else "open"
