"""A passage that tells of no exam tells of none in the patient's other cases either.

A case stands on its own records alone, so its review copies such a dismissal into it, and withdraws the
copy once the original is taken back.
"""

from collections.abc import Sequence

from overread.domain.actions import Settlement, Withdrawal
from overread.domain.priors import Passage
from overread.ledger.records import OVERREAD, Draft, Record, override
from overread.service.case_records import Case, CaseRecords
from overread.service.other_cases import other_cases


def own_dismissals(case: Case) -> dict[str, tuple[str, Record]]:
    """Those that a person made on this very case: the record and its id, by passage."""
    passages = case.active.priors.passages if case.active.priors else {}
    entries = {name: case.entry(one.record) for name, one in passages.items() if one.outcome == "dismissed"}
    return {name: (one.id, one.record) for name, one in entries.items() if one.record.author.kind == "person"}


def copied_dismissals(
    records: CaseRecords, case: Case, patients: Sequence[str], unexplained: Sequence[Passage]
) -> list[Draft]:
    """The records that bring ``case`` in line with the other cases of ``patients``."""
    resolved = case.active.priors.passages if case.active.priors else {}
    copies, refused = {}, set()
    for entry in case.chain.entries:
        body = entry.record.body
        if isinstance(body, Settlement) and body.copy_of:
            copies[entry.id] = body.copy_of
        elif isinstance(body, Withdrawal) and entry.record.author.kind == "person":
            refused |= {copies[record] for record in body.records if record in copies}
    standing = {name: one.record for name, one in resolved.items() if one.record in copies}
    if not standing and all(passage.id in resolved for passage in unexplained):
        return []

    others = (records.load(row.id) for row in other_cases(records, case, patients) if row.head)
    originals = {name: found for other in others for name, found in own_dismissals(other).items()}
    stale = tuple(record for name, record in standing.items() if name not in originals)
    drafts = [override(Withdrawal(records=stale), OVERREAD)] if stale else []
    for passage in unexplained:
        if passage.id in originals and passage.id not in resolved and originals[passage.id][0] not in refused:
            record, original = originals[passage.id]
            copy = Settlement(
                item="unexplained", subject=passage.id, outcome="dismissed", passage=passage, copy_of=record
            )
            drafts.append(override(copy, OVERREAD, original.note))
    return drafts
