"""The policy, and what another one would do to the open cases."""

import time
from dataclasses import dataclass, field
from itertools import islice

from overread.domain.actions import Author
from overread.domain.errors import LimitExceeded, OverreadError
from overread.ledger.fold_priors import ActivePriors
from overread.priors.policy import Policy, read_policy, with_limits
from overread.service import audit_trail
from overread.service.runtime import Service
from overread.service.setup.changing import Mistake, prose, require_free, save
from overread.service.setup.choices import ChosenPolicy
from overread.service.worklist import CaseRow, Filter

MAX_CHARACTERS = 20_000
_PREVIEW_SECONDS = 1.5


class TypedPolicy(Policy):
    """A policy, with the version of the set-up's part that was shown beside it."""

    seen: str | None = None

    def policy(self) -> Policy:
        if len(self.name + self.version + self.text) > MAX_CHARACTERS:
            raise LimitExceeded("the policy", MAX_CHARACTERS, "characters")
        window = ("baseline_days_before", "baseline_days_after")
        # One alone would be read as 0 days, where any other empty field means no limit.
        if len(empty := [name for name in window if getattr(self, name) is None]) == 1:
            raise Mistake("setup_half_window", empty[0])
        return Policy(**self.model_dump(exclude={"seen"}) | {"text": prose(self.text)})


@dataclass(frozen=True)
class Effect:
    before: str
    after: str
    """The case's state."""
    gained: int
    lost: int
    """How many priors become relevant, and how many stop being so."""
    row: CaseRow | None
    """None for whoever may see no patient."""


@dataclass
class Preview:
    total: int
    done: int
    """How many open cases have been tried, with those of the batches before."""
    effects: list[Effect] = field(default_factory=list)
    untried: int = 0
    """How many of this batch could not be read."""


def written_policy(service: Service) -> Policy:
    """The one in force, as its author wrote it."""
    setup = service.setup
    chosen = None if setup.is_fixed("policy") else setup.choices.read("policy", ChosenPolicy).policy
    return chosen or read_policy(setup.given.policy)


def set_policy(service: Service, who: Author, policy: Policy, seen: str | None) -> None:
    require_free(service, "policy")
    details = {"before": written_policy(service).model_dump_json(), "after": policy.model_dump_json()}
    save(service, who, "policy", ChosenPolicy(policy=policy), seen, details)


def preview(service: Service, who: Author, policy: Policy, start: int, *, named: bool) -> Preview:
    """A batch of the open cases, from the ``start``th. No model is asked, and no case is changed.

    Only if it is ``named`` does it say which cases they are, and that look is put on record.
    """
    service.setup.follow()
    policy, deadline = with_limits(policy), time.monotonic() + _PREVIEW_SECONDS
    where = Filter(
        kinds=["exam", "mdt"],
        states=["flagged", "escalated", "cleared"],
        open_on=service.case_records.open_since(),
    )
    found = Preview(total=sum(service.worklist.counts(where).get(one, 0) for one in where.states), done=start)
    for row in islice(service.worklist.all(where), start, None):
        try:
            before, after = service.priors.forecast(service.case_records.load(row.id), policy)
        except OverreadError:
            found.untried += 1
        else:
            was, will = _relevant(before), _relevant(after)
            states = before.standing.state, after.standing.state
            if states[0] != states[1] or _labels(before) != _labels(after):
                found.effects.append(
                    Effect(*states, len(will - was), len(was - will), row if named else None)
                )
        found.done += 1
        if time.monotonic() > deadline:
            break
    else:
        found.total = found.done
    if shown := [effect.row for effect in found.effects if effect.row]:
        audit_trail.record_list(service, who, "policy preview", shown)
    return found


def _labels(priors: ActivePriors) -> dict[str, str]:
    return {prior.candidate.id: prior.label for prior in priors.priors}


def _relevant(priors: ActivePriors) -> set[str]:
    return {prior for prior, label in _labels(priors).items() if label == "relevant"}
