"""What is active for each prior.

The Collector's decision if one stands, else the newest re-judge or restore, else the newest verdict.
A prior whose images were asked for stays, and stays relevant, until a person says otherwise.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from overread.domain.actions import (
    Decision,
    Dispute,
    FacilityCorrection,
    ImageRequest,
    Rejudgement,
    Restoration,
    Settlement,
    Statement,
)
from overread.domain.chart import Gap
from overread.domain.priors import Candidate, PriorsReview, Verdict
from overread.domain.standing import OpenItem, Standing
from overread.domain.trace import JudgeIdentity
from overread.domain.values import digest
from overread.language.phrases import Phrases
from overread.ledger.fold_amendments import added, joins
from overread.ledger.fold_passages import ResolvedPassage, resolved_passages
from overread.ledger.records import Pointer
from overread.ledger.steps import Step, acknowledged
from overread.priors.candidates import follow
from overread.priors.freed_places import with_freed_places
from overread.priors.new_evidence import new_evidence
from overread.priors.state import ActivePrior, as_judged, gap_item, name_prior, priors_standing

_phrases = Phrases("summary")
_ROWS_NAMED = 3
_PriorAction = Decision | Rejudgement | Restoration | Settlement | ImageRequest | Dispute


class PastVerdict(NamedTuple):
    record: str
    kind: Literal["priors-review", "re-judge", "restore"]
    verdict: Verdict
    judge: JudgeIdentity


class _Act(NamedTuple):
    record: str
    body: _PriorAction
    prior: Candidate
    seen: PriorsReview | None
    """The review that the Collector had before them."""


@dataclass(frozen=True)
class ActivePriors:
    review: PriorsReview
    record: str
    """The record that holds the review."""
    priors: tuple[ActivePrior, ...]
    standing: Standing
    label_records: dict[str, str] = field(default_factory=dict)
    """For each prior, the record that its active label comes from."""
    verdict_records: dict[str, str] = field(default_factory=dict)
    """For each prior, the record whose trace belongs to its active verdict."""
    request_records: dict[str, str] = field(default_factory=dict)
    """Each request that no later one has replaced, oldest first: its record, and the prior it is for."""
    settlements: dict[str, tuple[str, Settlement]] = field(default_factory=dict)
    """The settlements of priors that stand, by their records, each with the prior that it is now about."""
    passages: dict[str, ResolvedPassage] = field(default_factory=dict)

    def settlements_of(self, candidate: str) -> dict[str, Settlement]:
        return {record: body for record, (name, body) in self.settlements.items() if name == candidate}

    def prior(self, candidate: str) -> ActivePrior | None:
        return next((prior for prior in self.priors if prior.candidate.id == candidate), None)


def fold_priors(steps: Sequence[Step], also_open: Sequence[OpenItem]) -> ActivePriors | None:
    reviews = {step.record: step.body for step in steps if isinstance(step.body, PriorsReview)}
    held: list[str] = []
    acts: list[_Act] = []
    for record, body, _ in steps:
        if isinstance(body, PriorsReview):
            held.append(record)
        elif isinstance(body, Pointer) and body.record in reviews:
            held.append(body.record)
        elif isinstance(body, _PriorAction) and body.prior:
            acts.append(_Act(record, body, body.prior, reviews[held[-1]] if held else None))
    if not held:
        return None

    review = reviews[held[-1]]
    judged = [(prior, held[-1]) for prior in as_judged(review)]
    judged += _dropped(steps, acts, [(record, reviews[record]) for record in reversed(held)])
    candidates = [prior.candidate for prior, _ in judged]
    by_prior: dict[str, list[_Act]] = {candidate.id: [] for candidate in candidates}
    for act in acts:
        for candidate in follow(act.prior, candidates):
            by_prior[candidate.id].append(act)
    # A join to a study that has since left PACS settles nothing.
    in_pacs = {candidate.study for candidate in candidates if candidate.availability == "available"}
    joined = {record for record, (_, study) in joins(steps).items() if study in in_pacs}
    passages = resolved_passages(steps, candidates)

    priors, settled_items = [], acknowledged(steps) | {("unexplained", name) for name in passages}
    labels, verdicts = {}, {}
    requests: dict[str, str] = {}
    settlements: dict[str, tuple[str, Settlement]] = {}
    for reviewed, record in judged:
        name, own = reviewed.candidate.id, by_prior[reviewed.candidate.id]
        asked, settled = _requests(own), _settlements(own, joined)
        prior, labels[name], verdicts[name] = _apply(reviewed, own, asked, review, record)
        outcomes = {body.item: body.outcome for body in settled.values()}
        told = tuple(one.passage for one in passages.values() if one.prior and one.prior.id == name)
        priors.append(replace(prior, settled=outcomes.get("missing"), passages=told, dispute=_dispute(own)))
        settled_items |= {(item, name) for item in outcomes}
        requests |= dict.fromkeys(asked, name)
        settlements |= {one: (name, body) for one, body in settled.items()}
    priors = with_freed_places(review, priors)
    unread = [
        gap_item(Gap(kind="unread-rows", subject=digest(one.unread)[:12], cause=_first_of(one.unread)))
        for one in added(steps, Statement).values()
        if one.unread
    ]
    also_open = [*(_disputed(prior) for prior in priors if prior.dispute), *unread, *also_open]
    standing = priors_standing(review, priors, acknowledged=settled_items, also_open=also_open)
    return ActivePriors(
        review, held[-1], tuple(priors), standing, labels, verdicts, requests, settlements, passages
    )


def past_verdicts(
    steps: Sequence[Step], prior: Candidate, among: Sequence[Candidate]
) -> Iterator[PastVerdict]:
    """Every verdict that this prior has had, oldest first. ``among`` are the case's priors now."""
    for record, body, _ in steps:
        if isinstance(body, PriorsReview):
            before = {candidate.id for candidate in follow(prior, body.candidates)}
            verdict = next((verdict for verdict in body.verdicts if verdict.candidate in before), None)
            if verdict:
                yield PastVerdict(record, body.kind, verdict, body.judge)
        elif isinstance(body, Rejudgement | Restoration) and prior in follow(body.prior, among):
            yield PastVerdict(record, body.kind, body.verdict, body.judge)


def active_verdict(past: Sequence[PastVerdict]) -> PastVerdict | None:
    """The newest re-judge or restore, else the newest review's."""
    return next((one for one in reversed(past) if one.kind != "priors-review"), past[-1] if past else None)


def _dropped(
    steps: Sequence[Step], acts: Sequence[_Act], reviews: Sequence[tuple[str, PriorsReview]]
) -> list[tuple[ActivePrior, str]]:
    """The requested priors that the first of ``reviews`` lacks, each from the newest review that has it."""
    found: dict[str, tuple[ActivePrior, str]] = {}
    for act in acts:
        if not isinstance(act.body, ImageRequest):
            continue
        known = ((record, one, follow(act.prior, one.candidates)) for record, one in reviews)
        record, review, then = next((one for one in known if one[2]), (*reviews[0], []))
        if record == reviews[0][0]:
            continue
        for prior in (one for one in as_judged(review) if one.candidate in then and not one.in_pacs):
            candidate = prior.candidate
            # No review will apply a correction to it any more.
            for _, body, _ in steps:
                if isinstance(body, FacilityCorrection) and body.prior.id == candidate.id:
                    availability = "missing" if body.facility else "place-unknown"
                    candidate = candidate.model_copy(
                        update={"facility": body.facility, "availability": availability}
                    )
            found[candidate.id] = (replace(prior, candidate=candidate, dropped=True), record)
    return list(found.values())


def _requests(acts: Sequence[_Act]) -> dict[str, ImageRequest]:
    """Asking again replaces a request. Priors that have become one keep a request each."""
    found: dict[str, ImageRequest] = {}
    for record, body, prior, _ in acts:
        if isinstance(body, ImageRequest):
            found = {name: old for name, old in found.items() if not old.prior.keys & prior.keys}
            found[record] = body
    return found


def _dispute(acts: Sequence[_Act]) -> Dispute | None:
    for act in reversed(acts):
        if isinstance(act.body, Dispute):
            return act.body
        if isinstance(act.body, Decision) and act.body.label:
            break
    return None


def _disputed(prior: ActivePrior) -> OpenItem:
    text = _phrases.both("open_dispute", prior=name_prior(prior.candidate))
    return OpenItem(kind="disputed", subject=prior.candidate.id, blocks=False, text=text)


def _settlements(acts: Sequence[_Act], joined: Collection[str]) -> dict[str, Settlement]:
    """The newest of each item, and each join that holds: a study can take in several priors."""
    newest = {act.body.item: act.record for act in acts if isinstance(act.body, Settlement)}
    return {
        record: body
        for record, body, _, _ in acts
        if isinstance(body, Settlement)
        and (record in joined if body.study else record == newest[body.item] and body.outcome != "reopened")
    }


def _apply(
    judged: ActivePrior,
    acts: Sequence[_Act],
    requests: dict[str, ImageRequest],
    review: PriorsReview,
    record: str,
) -> tuple[ActivePrior, str, str]:
    """The prior after its overrides, with the records of its label and of its verdict."""
    asked = next(reversed(requests), None)
    prior = judged if asked is None else replace(judged, request=requests[asked])
    override, verdict_record = None, record
    for act in acts:
        if isinstance(body := act.body, Rejudgement | Restoration):
            prior = replace(
                prior, verdict=body.verdict, judge=body.judge, label=body.verdict.label, given_by=body.kind
            )
            override, verdict_record = act, body.record if isinstance(body, Restoration) else act.record
    decision = next((act for act in reversed(acts) if isinstance(act.body, Decision)), None)
    if decision and isinstance(decision.body, Decision) and decision.body.label:
        prior, override = replace(prior, label=decision.body.label, given_by="collector"), decision
    elif asked is not None and prior.label != "relevant" and not prior.in_pacs:
        return replace(prior, label="relevant", given_by="request"), asked, verdict_record
    if override is None:
        return prior, record, record
    if prior.label == "not-relevant" and judged.label == "relevant" and override.seen and not prior.dropped:
        evidence = new_evidence(override.prior, override.seen, judged.candidate, judged.verdict, review)
        prior = replace(prior, contested=evidence)
    return prior, override.record, verdict_record


def _first_of(rows: Sequence[str]) -> str:
    return "; ".join([*rows[:_ROWS_NAMED], *(["…"] if rows[_ROWS_NAMED:] else [])])
