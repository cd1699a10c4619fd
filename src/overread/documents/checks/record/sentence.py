"""One claim of the document while it is compared with a record."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from overread.assets import terminology
from overread.documents.check import CheckReport, Exhibit
from overread.documents.claims import Claim
from overread.documents.sources.fields import Field, label
from overread.domain.values import Span, Wording
from overread.language.clinical.terms import CONTENT, Term
from overread.language.phrases import Phrases
from overread.language.vocabulary import Vocabulary

PHRASES = Phrases("records")
_CLAIMING = CONTENT | {"no", "absent", "if", "past", "or"}


@cache
def _roles() -> list[tuple[str, Vocabulary]]:
    """A vocabulary for each, because a word may have several."""
    return [(role, Vocabulary([(role, terms)])) for role, terms in terminology("records")["roles"].items()]


class Sentence:
    def __init__(self, claim: Claim, exhibit: Exhibit, report: CheckReport) -> None:
        self.span, self.terms = claim.span, claim.terms
        self.labels = [label(term) for term in self.terms]
        self.document, self._reading = exhibit.document, exhibit.reading
        self.is_question = claim.sentence.question
        self.settled: set[Term] = set()
        """What some comparison has dealt with, whichever way it came out."""
        self.agreed: list[tuple[Span, Wording, Field]] = []
        self._flag, self._report = exhibit.flags[0], report
        self._having: dict[str, set[Term]] = defaultdict(set)
        owners = [term for term in self.terms for _ in term.words]
        words = [word for term in self.terms for word in term.words]
        for role, vocabulary in _roles():
            self._having[role] = {owners[at] for at in vocabulary.positions(words) if not owners[at].figure}

    def has(self, *roles: str, among: Sequence[Term] | None = None) -> bool:
        return any(
            not self._having[role].isdisjoint(self.terms if among is None else among) for role in roles
        )

    def names(self, term: Term) -> bool:
        """Whether it could name a field, or something that the record lacks."""
        return term.kind in CONTENT and not term.figure and not self.has("linking", among=[term])

    def agree(self, terms: Sequence[Term], source: Field, phrase: str = "agrees") -> None:
        self.agreed.append((_span(terms), self._settle(phrase, terms, source), source))

    def dispute(
        self, terms: Sequence[Term], source: Field | None, phrase: str, *, proven: bool, **values: object
    ) -> None:
        say = self._report.confirm if proven else self._report.lead
        say(
            self._flag,
            _span(terms),
            self._settle(phrase, terms, source, **values),
            source.excerpt if source else None,
        )

    def close(self) -> None:
        """Report what agreed. The sentence is accounted for if it says nothing besides."""
        named = {name for _, _, source in self.agreed for name in source.labels | source.owner}
        whole = bool(self.agreed) and all(
            term in self.settled
            or name in named
            or term.kind not in _CLAIMING
            or self.has("linking", "open", "scale", among=[term])
            for term, name in zip(self.terms, self.labels, strict=True)
        )
        if whole:
            self._report.account_for(self.span)
            self._reading.accounted.add(self.span)
        self._reading.settle_spans(span for span, _, _ in self.agreed)
        for span, evidence, source in self.agreed:
            self._report.verify(
                self._flag, span, evidence, source.excerpt, scope=self.span if whole else None
            )

    def _settle(self, phrase: str, terms: Sequence[Term], source: Field | None, **values: object) -> Wording:
        self.settled.update(terms)
        if source:
            values |= {"field": source.path or PHRASES.both("source"), "value": source.shown}
        return PHRASES.both(phrase, said=self.document[slice(*_span(terms))], **values)


def _span(terms: Sequence[Term]) -> Span:
    return terms[0].start, terms[-1].end
