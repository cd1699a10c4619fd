"""A prior that a person dismissed frees its place in the policy's lists.

A decision does not start a new review, so this is worked out where the records are folded.
"""

from collections.abc import Sequence
from dataclasses import replace

from overread.domain.priors import Candidate, PriorsReview
from overread.language.phrases import Phrases
from overread.priors.builtin.listing import Placing
from overread.priors.builtin.ranking import placings_by_words
from overread.priors.state import ActivePrior

_phrases = Phrases("priors")


def with_freed_places(review: PriorsReview, priors: Sequence[ActivePrior]) -> list[ActivePrior]:
    """Only a prior that the judge dismissed moves, and only up."""
    dismissed = {p.candidate.id for p in priors if p.label == "not-relevant" and p.given_by != "judge"}
    limits = review.limits
    if not dismissed or limits is None or not (limits.newest_per_region or limits.cap):
        return list(priors)

    def placed(candidates: Sequence[Candidate]) -> dict[str, Placing]:
        return placings_by_words(review.trigger, review.diagnoses, limits, candidates)

    before = placed(review.candidates)
    after = placed([candidate for candidate in review.candidates if candidate.id not in dismissed])

    def moved_up(prior: ActivePrior) -> ActivePrior:
        was, now = before.get(prior.candidate.id), after.get(prior.candidate.id)
        passed_over = prior.given_by == "judge" and not prior.dropped and prior.label == "not-relevant"
        if not (passed_over and was and now and was.label == "not-relevant" != now.label):
            return prior
        reason = _phrases.say(review.language, "place_freed")
        return replace(prior, label=now.label, verdict=prior.verdict.model_copy(update={"reason": reason}))

    return [moved_up(prior) for prior in priors]
