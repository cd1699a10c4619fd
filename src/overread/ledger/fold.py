"""What is active on a case: a pure function of its records."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from overread.domain.actions import Addition, Assignment, Author, Settlement, Statement
from overread.domain.chart import Trigger
from overread.domain.priors import Amendments, PriorsReview
from overread.domain.standing import OpenItem, Standing
from overread.domain.values import Wording, digest
from overread.language.phrases import Phrases
from overread.ledger.chain import Chain, Damage
from overread.ledger.fold_amendments import added, amendments_of
from overread.ledger.fold_document import ActiveDocument, fold_document
from overread.ledger.fold_priors import ActivePriors, fold_priors
from overread.ledger.fold_requests import StandingRequest, record_requests
from overread.ledger.records import Cancellation, Draft, Pointer, ReviewedDocument
from overread.ledger.steps import Step, acknowledged, acknowledgements, steps_of, taken_back

_phrases = Phrases("ledger")


@dataclass(frozen=True)
class Active:
    standing: Standing | None = None
    """None until the first review, unless the chain is damaged."""
    priors: ActivePriors | None = None
    document: ActiveDocument | None = None
    amendments: Amendments = Amendments()  # noqa: RUF009 - immutable
    trigger: Trigger | None = None
    assignee: Author | None = None
    cancelled: bool = False
    additions: dict[str, Addition] = field(default_factory=dict)
    """With ``statements``, what stands of each, under the record that first added it."""
    statements: dict[str, Statement] = field(default_factory=dict)
    acknowledged: dict[str, Settlement] = field(default_factory=dict)
    """The settlements that stand of items about no prior or passage, by their records."""
    taken_back: frozenset[str] = frozenset()
    """The records that no longer count."""
    record_requests: dict[str, StandingRequest] = field(default_factory=dict)


def fold(chain: Chain, drafts: Sequence[Draft] = ()) -> Active:
    """``drafts`` shows the case as it will be once they are appended."""
    steps = steps_of(chain.entries)
    steps += [Step(f"draft {at}", draft.body, draft.author) for at, draft in enumerate(drafts)]
    gone = frozenset(taken_back(steps))
    steps = [step for step in steps if step.record not in gone]
    damage = _damage_items(chain.damage, steps)
    priors, document = fold_priors(steps, damage), fold_document(steps, damage)
    standing = priors.standing if priors else document.standing if document else None
    if standing is None and (damage := [i for i in damage if (i.kind, i.subject) not in acknowledged(steps)]):
        standing = Standing.of(damage, clear=damage[0].text, backed_by_checks=False)
    assignee, cancelled, trigger = None, False, priors.review.trigger if priors else None
    for step in steps:
        match step.body:
            case Assignment(taken=taken):
                assignee = step.author if taken else None
            case Cancellation():
                cancelled, trigger = True, trigger or step.body.trigger
            case PriorsReview() | Pointer() | ReviewedDocument(kind="document-review"):
                cancelled = False
    return Active(
        standing,
        priors,
        document,
        amendments_of(steps),
        trigger,
        assignee,
        cancelled,
        additions=added(steps, Addition),
        statements=added(steps, Statement),
        acknowledged=acknowledgements(steps),
        taken_back=gone,
        record_requests=record_requests(steps),
    )


def _damage_items(damage: Sequence[Damage], steps: Sequence[Step]) -> list[OpenItem]:
    """A lost key spoils every record twice over, and a person acknowledges that once."""
    items, settled = [_damage_item(one) for one in damage], acknowledged(steps) if damage else ()
    left = [item for item in items if (item.kind, item.subject) not in settled]
    if len(left) <= 2:
        return items
    first, last = left[0].text, left[-1].text
    text = Wording(cs=f"{first.cs} … {last.cs}", en=f"{first.en} … {last.en}")
    return [
        OpenItem(kind="ledger", subject=digest([one.subject for one in left])[:12], blocks=False, text=text)
    ]


def _damage_item(damage: Damage) -> OpenItem:
    text = _phrases.both(f"damage_{damage.kind}", where=damage.where, number=damage.where.rpartition(" ")[2])
    return OpenItem(kind="ledger", subject=digest(*damage)[:12], blocks=False, text=text)
