"""A document as claims, each with its evidence. It is read once for all checks and judges of a review."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, islice

from overread.documents.evidence import Evidence, EvidenceIndex
from overread.documents.reading.diagnoses import Diagnosis, find_diagnoses
from overread.documents.reading.statements import Statement
from overread.documents.reading.texts import MAX_COMPARED, Mention, Text, read_text
from overread.documents.source import Source
from overread.documents.sources.entries import entries
from overread.domain.errors import LimitExceeded
from overread.domain.values import Language, Span
from overread.language.clinical.diseases import Name
from overread.language.clinical.terms import CONTENT, Sentence, Term
from overread.language.clinical.transcripts import Transcript, read_transcript

MAX_DOCUMENT_CHARACTERS = 50_000
MAX_SOURCE_CHARACTERS = 200_000
MAX_ENTRIES = 2_500
MAX_COMPARISONS = 8_000
MAX_DIAGNOSES = 500
"""Past either, the rest of a document is left to a person."""
SAME_WORD = 5
"""Words that share this many first letters are forms of one word."""


@dataclass(eq=False)
class Claim:
    """A sentence or an item of a list: what is verified, passed or left to a person as a whole."""

    span: Span
    text: str
    """Its words, led by the denial that reaches it from an earlier line, if one does."""
    sentence: Sentence
    """It knows the ``heading`` above it, and what that is about (``section``)."""
    terms: list[Term]
    evidence: list[Evidence]
    """Best first."""
    unheard: list[Term]
    """Its words that stand nowhere in the source."""


@dataclass(eq=False)
class Reading:
    """Past a limit, each part raises ``LimitExceeded``."""

    given: str
    language: Language
    source: Source
    settled: dict[Term, Mention] = field(default_factory=dict)
    """Terms of the document that a check has verified, each with the mention in the source that did it."""
    explained: set[Term] = field(default_factory=set)
    """Terms of the source that the document says in another way, such as the parts of a daily total."""
    accounted: set[Span] = field(default_factory=set)
    """Claims that are verified whole against the fields of a record."""
    _statements: dict[Term, Statement] = field(default_factory=dict)

    @cached_property
    def document(self) -> Text:
        if len(self.given) > MAX_DOCUMENT_CHARACTERS:
            raise LimitExceeded("the document", MAX_DOCUMENT_CHARACTERS, "characters")
        return read_text(Transcript.of_prose(self.given), self.language, written=True)

    @cached_property
    def prose(self) -> list[Text]:
        passages = self.source.passages
        if sum(len(each.text) for each in passages) > MAX_SOURCE_CHARACTERS or len(passages) > MAX_ENTRIES:
            raise LimitExceeded("the source's prose", MAX_SOURCE_CHARACTERS, "characters")
        return [
            read_text(read_transcript(each.text), self.document.language, each.reference) for each in passages
        ]

    @cached_property
    def sources(self) -> list[Text]:
        """The prose, and each different fact of a structured record."""
        facts = list({each._replace(reference=""): each for each in entries(self.source)}.values())
        if len(facts) > MAX_ENTRIES or sum(len(each.text) for each in facts) > MAX_SOURCE_CHARACTERS // 2:
            raise LimitExceeded("the source", MAX_ENTRIES, "different facts")
        language = self.document.language
        return [
            *self.prose,
            *(read_text(Transcript.of_prose(each.text), language, each.reference, each) for each in facts),
        ]

    @property
    def closed(self) -> bool:
        """The source is FHIR resources alone, so what it lacks no prose could have supplied."""
        source = self.source
        says_something = len(source.resources) > len(source.of_type("Patient"))
        return says_something and not (source.passages or source.unreadable or source.partial)

    @cached_property
    def evidence(self) -> EvidenceIndex:
        try:
            return EvidenceIndex(self.sources)
        except LimitExceeded:  # a long record is compared by its fields, and a long panel by its results
            return EvidenceIndex(self.prose)

    @cached_property
    def claims(self) -> list[Claim]:
        return [
            self._claim(sentence, terms)
            for sentence in self.document.sentences
            for terms in _items(sentence, self.given)
        ]

    @cached_property
    def said(self) -> list[Mention]:
        """The document's words that carry meaning."""
        return self.document.mentions

    @cached_property
    def compared(self) -> list[Mention]:
        """Those of them that there is time to set against each of their mentions in the source."""
        costs = accumulate(1 + min(len(self.find(each.term.key)), MAX_COMPARED) for each in self.said)
        return self.said[: sum(cost <= MAX_COMPARISONS for cost in costs)]

    @cached_property
    def written(self) -> dict[str, list[Mention]]:
        return _by_key(self.said)

    @cached_property
    def beginnings(self) -> set[str]:
        """Of the document's words, by which "driver" is "drive" and "cardiology" the "cardiologist"."""
        return {word[:SAME_WORD] for each in self.said for word in each.term.words}

    @cached_property
    def diagnoses(self) -> list[Diagnosis]:
        """Those that the source names, a few of each kind."""
        kept: dict[tuple[Name, str, str, bool], list[Diagnosis]] = defaultdict(list)
        for text in self.sources:
            for fact in find_diagnoses(text):
                kept[
                    fact.words, fact.mention.term.stance, fact.mention.term.relative, bool(text.entry)
                ].append(fact)
        return [fact for alike in kept.values() for fact in alike[:5]]

    @cached_property
    def named_diagnoses(self) -> list[Diagnosis]:
        """Those that the document names."""
        recorded = [fact.core for fact in self.diagnoses if fact.mention.text.entry and not fact.concepts]
        return list(islice(find_diagnoses(self.document, recorded[:MAX_COMPARED]), MAX_DIAGNOSES))

    @cached_property
    def facts(self) -> list[Mention]:
        return [mention for text in self.sources for mention in text.mentions]

    @cached_property
    def _index(self) -> dict[str, list[Mention]]:
        return _by_key(self.facts)

    def find(self, key: str) -> list[Mention]:
        return self._index.get(key, [])

    def statement(self, mention: Mention) -> Statement:
        if mention.term not in self._statements:
            self._statements[mention.term] = Statement(mention)
        return self._statements[mention.term]

    def settle(self, ours: Iterable[Term], fact: Mention, theirs: Iterable[Term] = ()) -> None:
        self.settled.update((term, fact) for term in ours)
        self.explained.update(theirs)

    def claim_at(self, at: int) -> Claim:
        return self.claims[
            bisect_left(self.claims, at, hi=len(self.claims) - 1, key=lambda each: each.span[1] - 1)
        ]

    def settle_spans(self, spans: Iterable[Span]) -> None:
        """Mark words as verified by something other than a mention, such as a code or an exam."""
        self.settled.update((each.term, each) for span in spans for each in self.document.between(*span))

    def _claim(self, sentence: Sentence, terms: list[Term]) -> Claim:
        text = self.document.words(terms)
        start = terms[0].start
        cue = next((term.cue for term in terms if term.stance == "no" and term.cue), None)
        lead = f"{self.given[cue.start : cue.end]} " if cue and cue.start < start else ""
        unheard = [term for term in terms if term.kind in CONTENT and not self.evidence.holds(term)]
        return Claim(
            (start, start + len(text)), lead + text, sentence, terms, self.evidence.find(terms), unheard
        )


def _by_key(mentions: Iterable[Mention]) -> dict[str, list[Mention]]:
    index: dict[str, list[Mention]] = {}
    for mention in mentions:
        index.setdefault(mention.term.key, []).append(mention)
    return index


def _items(sentence: Sentence, text: str) -> list[list[Term]]:
    """A sentence, or its lines where it lists one thing a line."""
    items: list[list[Term]] = [[]]
    for term in sentence.terms:
        last = items[-1][-1] if items[-1] else None
        if last and last.kind == "comma" and "\n" in text[last.end : term.start]:
            items.append([])
        items[-1].append(term)
    return items
