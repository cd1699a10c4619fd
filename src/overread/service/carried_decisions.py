"""When two cases turn out to be one order, the one that stays gets what people have decided on the other.

Added priors, statements and dismissed passages need no help: each review takes them from all of the
patient's cases.
"""

from collections.abc import Iterator

from overread.domain.actions import (
    Decision,
    Dispute,
    FacilityCorrection,
    ImageRequest,
    RecordRequest,
    Rejudgement,
    RequestEnd,
    Restoration,
    Retrieval,
    Settlement,
)
from overread.ledger.basic import Entry
from overread.ledger.records import OVERREAD, Body, Draft, override
from overread.service.case_records import Case, CaseRecords, queued
from overread.service.retrievals import under_way

_OnPrior = Decision | Rejudgement | Restoration | FacilityCorrection | ImageRequest | Dispute


def carry_decisions(records: CaseRecords, double: Case, kept: str) -> Case:
    """It can be repeated. Where people have spoken on both cases, the newer word stands."""

    def write(case: Case) -> Case:
        drafts = list(_copies(double, case))
        return records.append(case, drafts, change=queued) if drafts else case

    return records.insist(records.load(kept), write)


def _copies(double: Case, case: Case) -> Iterator[Draft]:
    there = [one.record for one in case.chain.entries]
    own = [one.record for one in _standing(case) if one.record.author.kind == "person"]
    for entry in _standing(double):
        record, body, judged = entry.record, entry.record.body, entry
        if isinstance(body, Retrieval) and entry.id not in under_way(double):
            continue
        if any(one.created > record.created and _topics(one.body) & _topics(body) for one in own):
            continue
        if isinstance(body, Restoration):  # the record that it names is not in this chain
            judged = double.entry(body.record)
            body = Rejudgement(prior=body.prior, verdict=body.verdict, judge=body.judge)
        # The person did not act on this case, so Overread signs, and the note says whose word it is.
        note = ": ".join(filter(None, (record.author.name, record.note)))
        if not any((one.author, one.note, one.body) == (OVERREAD, note, body) for one in there):
            yield override(body, OVERREAD, note, tuple(judged.traces()))


def _standing(case: Case) -> Iterator[Entry]:
    entries = (one for one in case.chain.entries if one.id not in case.active.taken_back)
    return (one for one in entries if _topics(one.record.body))


def _topics(body: Body) -> set[tuple[str, str]]:
    """What a record rules on, and a later one may overrule. Nothing for one that is not carried."""
    if isinstance(body, _OnPrior | Retrieval):
        return {("re-judge" if body.kind == "restore" else body.kind, key) for key in body.prior.keys}
    if isinstance(body, RecordRequest | RequestEnd):
        return {("record-request", body.item)}
    if isinstance(body, Settlement) and body.outcome != "dismissed":
        return {(body.item, key) for key in (body.prior.keys if body.prior else [body.subject])}
    return set()
