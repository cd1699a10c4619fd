"""What each case adds to the figures: a pure function of its records, kept in a table that sums quickly."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from overread.db.tables import figures as _figures
from overread.domain.actions import WHOLE_DOCUMENT, Decision, Dispute, ImageRequest, Retrieval
from overread.domain.chart import Trigger
from overread.domain.priors import Candidate, PriorsReview, Verdict
from overread.ledger.basic import Entry
from overread.ledger.chain import Chain
from overread.ledger.fold import Active
from overread.ledger.fold_priors import ActivePriors, PastVerdict, active_verdict, past_verdicts
from overread.ledger.records import Record, ReviewedDocument
from overread.ledger.steps import steps_of
from overread.priors.candidates import follow
from overread.priors.state import ActivePrior

MODEL_USE = "model"
"""Its rows are only ever added to, because reading a trace is slow. They fall on the day of the call."""

_forget_all = _figures.delete().where(_figures.c.case_id == sa.bindparam("case"))
_forget_folded = _forget_all.where(_figures.c.measure != MODEL_USE)


class Fact(NamedTuple):
    measure: str
    subject: str = ""
    detail: str = ""
    value: float = 1


def note_figures(
    connection: sa.Connection, chain: Chain, active: Active, zone: ZoneInfo, fresh: Sequence[Entry] | None
) -> None:
    """``fresh`` are the records that were just added. With ``None``, all of the case is counted anew."""
    connection.execute(_forget_all if fresh is None else _forget_folded, {"case": chain.case})
    dated = [(chain.entries[0], fact) for fact in facts(chain, active, zone)]
    dated += [(one, fact) for one in (chain.entries if fresh is None else fresh) for fact in _model_use(one)]
    summed: Counter[tuple[str, ...]] = Counter()
    rows = []
    for entry, fact in dated:
        day = entry.record.created.astimezone(zone).date().isoformat()
        if fact.measure == MODEL_USE:
            summed[day, fact.subject, fact.detail] += int(fact.value)
        else:
            rows.append((day, fact))
    rows += [(day, Fact(MODEL_USE, model, unit, count)) for (day, model, unit), count in summed.items()]
    if rows:
        values = [fact._asdict() | {"case_id": chain.case, "day": day} for day, fact in rows]
        connection.execute(_figures.insert(), values)


def facts(chain: Chain, active: Active, zone: ZoneInfo) -> Iterator[Fact]:
    entries = [one for one in chain.entries if one.id not in active.taken_back]
    if not (entries and active.standing and (active.priors or active.document)):
        return
    kind = active.priors.review.trigger.kind if active.priors else "document"
    yield Fact("cases", kind, "cancelled" if active.cancelled else active.standing.state)
    if active.standing.state == "cleared" and not active.cancelled:
        yield _clearing([one.record for one in chain.entries if one.record.state])
    if active.priors:
        yield from _of_priors(entries, active.priors, zone, cancelled=active.cancelled)
    elif active.document:
        record = next(one.record for one in chain.entries if one.id == active.document.latest)
        yield from _of_document(record, active.document.rulings)


def _clearing(records: Sequence[Record]) -> Fact:
    """From when it first wanted a person until it last became clear."""
    held = [at for at, record in enumerate(records) if record.state != "cleared"]
    if not held:
        return Fact("cleared-at-once")
    ended = records[min(held[-1] + 1, len(records) - 1)]
    return Fact("to-clear", value=(ended.created - records[held[0]].created).total_seconds())


def _of_priors(
    entries: Sequence[Entry], priors: ActivePriors, zone: ZoneInfo, *, cancelled: bool
) -> Iterator[Fact]:
    reviews = [(one.record.created, b) for one in entries if isinstance(b := one.record.body, PriorsReview)]
    if any(review.repeats for _, review in reviews):
        dropped = cancelled or priors.review.trigger.description != reviews[0][1].trigger.description
        yield Fact("repeats", detail="dropped" if dropped else "kept")
    # A prior that a person added is relevant on their word, not on a judge's.
    judged = [one for one in priors.priors if not one.candidate.added]
    for judge, count in Counter(one.judge.name for one in judged if _is_firm(one.verdict)).items():
        yield Fact("verdicts", judge, value=count)
    outside: dict[str, list[tuple[datetime, Candidate]]] = defaultdict(list)
    became: dict[str, list[Candidate]] = {}
    for when, one in ((when, one) for when, review in reviews for one in review.candidates if not _held(one)):
        if one.id not in became:
            became[one.id] = follow(one, priors.review.candidates) or [one]
        for now in became[one.id]:
            outside[now.id].append((when, one))
    for prior in priors.priors:
        if prior.label == "relevant" and (was := outside.get(prior.candidate.id)):
            yield from _of_missing(entries, priors, prior, was, zone)
        if prior.given_by == "collector" and not prior.candidate.added:
            yield from _overruled(entries, priors, prior)
    disputes = {
        body.prior.id: body
        for at, one in enumerate(entries)
        if isinstance(body := one.record.body, Dispute)
        and not body.prior.added
        and _is_against(body, _verdict_before(entries[:at], body.prior, priors))
    }
    yield from (Fact("disputed", one.judge.name, one.error) for one in disputes.values())


def _verdict_before(entries: Sequence[Entry], prior: Candidate, priors: ActivePriors) -> PastVerdict | None:
    return active_verdict(list(past_verdicts(steps_of(entries), prior, priors.review.candidates)))


def _is_against(dispute: Dispute, seen: PastVerdict | None) -> bool:
    """A doctor may side with the judge: against a Collector's decision, or to press for the images."""
    agreeing = {"needed": "relevant", "not-needed": "not-relevant"}
    return seen is None or agreeing.get(dispute.error) != seen.verdict.label


def _of_missing(
    entries: Sequence[Entry],
    priors: ActivePriors,
    prior: ActivePrior,
    was: Sequence[tuple[datetime, Candidate]],
    zone: ZoneInfo,
) -> Iterator[Fact]:
    """``was`` holds the prior as each review had it that found it outside our PACS."""
    settlements = priors.settlements_of(prior.candidate.id)
    if any(one.outcome == "same-as" for one in settlements.values()):
        return  # we held it all along
    facility, keys = was[-1][1].facility or "", {key for _, one in was for key in one.keys}
    came, asked = list[datetime](), list[datetime]()
    for entry in entries:
        body, when = entry.record.body, entry.record.created
        if isinstance(body, ImageRequest | Retrieval) and body.prior.keys & keys:
            asked.append(when)
        elif (entry.id in settlements and settlements[entry.id].outcome == "received") or (
            isinstance(body, PriorsReview) and prior.in_pacs and when > was[-1][0]
        ):
            came.append(when)
    if not came:
        yield Fact("missing", facility, "unobtainable" if prior.settled == "unobtainable" else "open")
        return
    in_time = _before(came[0], priors.review.trigger, zone)
    yield Fact("missing", facility, "in-time" if in_time else "late")
    since = next((when for when in asked if when <= came[0]), was[0][0])
    yield Fact("to-obtain", facility, value=(came[0] - since).total_seconds())


def _before(when: datetime, trigger: Trigger, zone: ZoneInfo) -> bool:
    if trigger.start:
        return when <= trigger.start
    return trigger.date is None or when.astimezone(zone).date() <= trigger.date.latest


def _overruled(entries: Sequence[Entry], priors: ActivePriors, prior: ActivePrior) -> Iterator[Fact]:
    """Against the verdict that the Collector had before them. Settling an uncertain one overrules nobody."""
    decided = [one.id for one in entries].index(priors.label_records[prior.candidate.id])
    seen = _verdict_before(entries[:decided], prior.candidate, priors)
    decision = entries[decided].record.body
    if (
        seen
        and isinstance(decision, Decision)
        and _is_firm(seen.verdict)
        and seen.verdict.label != decision.label
    ):
        named = [
            body.error
            for _, body, _ in steps_of(entries[:decided])
            if isinstance(body, Dispute)
            and body.prior.keys & prior.candidate.keys
            and _is_against(body, seen)
        ]
        plain = "needed" if decision.label == "relevant" else "not-needed"
        yield Fact("overruled", seen.judge.name, named[-1] if named else plain)


def _of_document(record: Record, rulings: dict[str, str]) -> Iterator[Fact]:
    assert isinstance(record.body, ReviewedDocument)
    standing, judge = record.body.review.standing, record.author.name
    if standing.state == "escalated":
        return
    yield Fact("verdicts", judge)
    alarms = {item.subject for item in standing.open if item.blocks}
    dismissed = {subject for subject, label in rulings.items() if label == "no-defect"}
    if not alarms and "defect" in rulings.values():
        yield Fact("overruled", judge, "missed-defect")
    elif alarms and (WHOLE_DOCUMENT in dismissed or alarms <= dismissed):
        yield Fact("overruled", judge, "false-alarm")


def _model_use(entry: Entry) -> Iterator[Fact]:
    if entry.record.author.name == "built-in" and entry.record.author.kind == "judge":
        return
    for trace in (one for one in entry.traces() if one.calls):
        used = {"calls": trace.calls, "input": trace.input_tokens, "output": trace.output_tokens}
        yield from (Fact(MODEL_USE, trace.judge.name, unit, count) for unit, count in used.items())


def _held(candidate: Candidate) -> bool:
    return candidate.availability == "available"


def _is_firm(verdict: Verdict) -> bool:
    return verdict.label != "uncertain"
