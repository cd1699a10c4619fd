"""What Collectors have made of the passages that no exam explained."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from overread.domain.actions import Addition, Outcome, Settlement
from overread.domain.priors import Candidate, Passage
from overread.ledger.fold_amendments import added
from overread.ledger.steps import Step
from overread.priors.candidates import follow


class ResolvedPassage(NamedTuple):
    passage: Passage
    outcome: Outcome | Literal["added"]
    record: str
    """Taking this record back opens the passage again."""
    prior: Candidate | None = None
    """The prior that it became or was joined to."""


def resolved_passages(steps: Sequence[Step], priors: Sequence[Candidate]) -> dict[str, ResolvedPassage]:
    """By the passage's id, which later reports that copy its words share."""
    found: dict[str, ResolvedPassage] = {}
    for record, body, _ in steps:
        if isinstance(body, Settlement) and body.passage:
            prior = next(iter(follow(body.joined, priors)), None) if body.joined else None
            # A prior that has left the case explains nothing.
            if prior or not body.joined:
                found[body.passage.id] = ResolvedPassage(body.passage, body.outcome, record, prior)
    for record, addition in added(steps, Addition).items():
        if addition.passage:
            key = addition.prior.source.key
            prior = next((one for one in priors if key in one.keys), None)
            found[addition.passage.id] = ResolvedPassage(addition.passage, "added", record, prior)
    return found
