"""What a later review knows about one prior that the person who dismissed it did not."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from overread.domain.chart import Diagnosis, Trigger
from overread.domain.priors import Candidate, PriorsReview, Source, Verdict
from overread.language.vocabulary import words_of
from overread.priors.candidates import follow


class NewEvidence(NamedTuple):
    sources: tuple[Source, ...]
    """Those of the prior's sources that say something new. A copied sentence does not."""
    order: bool
    """Whether the order now asks for another exam, or gives another reason."""
    diagnoses: tuple[Diagnosis, ...]
    """New diagnoses, where they have changed how the prior is judged."""


def new_evidence(
    seen: Candidate, then: PriorsReview, prior: Candidate, verdict: Verdict, now: PriorsReview
) -> NewEvidence | None:
    """``seen`` is the prior as the person had it before them, in the review ``then``."""
    read = [(source.kind, _words(source.text)) for source in seen.sources]
    sources = tuple(
        source
        for source in prior.sources
        if not any(kind == source.kind and _words(source.text) in words for kind, words in read)
    )
    before = {candidate.id for candidate in follow(seen, then.candidates)}
    judged_alike = then.index_date == now.index_date and any(
        old.candidate in before and (old.label, old.baseline) == (verdict.label, verdict.baseline)
        for old in then.verdicts
    )
    known = _named(then.diagnoses)
    diagnoses = () if judged_alike else tuple(one for one in now.diagnoses if _named([one]) - known)
    evidence = NewEvidence(sources, _asked(then.trigger) != _asked(now.trigger), diagnoses)
    return evidence if any(evidence) else None


def _words(text: str) -> str:
    return f" {' '.join(words_of(text))} "


def _named(diagnoses: Iterable[Diagnosis]) -> frozenset[Hashable]:
    return frozenset((tuple(c.code for c in one.codings) or _words(one.text), one.date) for one in diagnoses)


def _asked(trigger: Trigger) -> Hashable:
    """An order that is only moved to another day asks for the same."""
    return _words(trigger.description), _words(trigger.body_site), _named(trigger.reasons)
