"""A prior or an insurer's statement that a person adds to one case is known to all of the patient's.

A case stands on its own records alone, so its review copies them into it. The case that first had one may
have closed, so any copy can be edited or taken back: the newest word of a person holds in them all.
"""

from collections.abc import Iterator, Sequence

from overread.domain.actions import Addition, Origin, Statement, Withdrawal
from overread.domain.errors import NotFound
from overread.domain.priors import ORDER_TEXT
from overread.ledger.fold_amendments import Word, first_added, last_words
from overread.ledger.records import OVERREAD, Draft, override
from overread.service.case_records import Case, CaseRecords
from overread.service.other_cases import other_cases
from overread.store.patients import read_patient


def carried_additions(records: CaseRecords, case: Case, patients: Sequence[str]) -> list[Draft]:
    """The records that bring ``case`` in line with the other cases of ``patients``."""
    rows = other_cases(records, case, patients)
    cases = [case, *(records.load(row.id) for row in rows if row.head and row.tells_of_exams)]
    homes = dict(home for one in cases for home in _homes(one))
    words = [word for one in cases for word in last_words(one.chain.entries).items()]
    newest = dict(sorted(words, key=lambda word: word[1].record.created))
    about, ours = first_added(case.chain.entries), {case.id, *(row.id for row in rows)}
    standing: dict[str, Addition | Statement] = {**case.active.additions, **case.active.statements}
    drafts = []
    for first, home in homes.items():
        here = {record: body for record, body in standing.items() if first in about[record]}
        word = newest.get(first)
        if (home not in ours and _is_anothers(records, home, patients)) or (word and word.body is None):
            if here:
                drafts.append(override(Withdrawal(records=tuple(here)), OVERREAD))
        elif word:  # with none, its case cannot be read now, which is no reason to lose an exam
            drafts += _copies(word, first, home, here, carried=home != case.id)
    return drafts


def _homes(case: Case) -> Iterator[tuple[str, str]]:
    """The record that first added each prior and statement that the case has had, with that record's case."""
    for entry in case.chain.entries:
        if isinstance(body := entry.record.body, Addition | Statement) and not body.replaces:
            yield (body.copy_of.record, body.copy_of.case) if body.copy_of else (entry.id, case.id)


def _is_anothers(records: CaseRecords, case: str, patients: Sequence[str]) -> bool:
    """As after a merge is undone. A merged record that was deleted has not become somebody else."""
    row = records.worklist.find(case)
    if row is None:
        return False
    try:
        return read_patient(records.ledger.store, row.subject or row.patient or "").reference not in patients
    except NotFound:
        return False


def _copies(
    word: Word, first: str, home: str, here: dict[str, Addition | Statement], *, carried: bool
) -> Iterator[Draft]:
    assert word.body is not None
    origin = Origin(case=home, record=first, author=word.record.author.name, created=word.record.created)
    body = word.body
    if isinstance(body, Addition):
        # Another order's text is not this one's, so its sentence cannot be shown in it.
        report = None if carried and body.prior.report == ORDER_TEXT else body.prior.report
        prior = body.prior.model_copy(update={"carried": carried, "report": report})
        body = body.model_copy(update={"prior": prior})
    apart = {"replaces", "copy_of"}
    stale = [
        name for name, one in here.items() if one.model_dump(exclude=apart) != body.model_dump(exclude=apart)
    ]
    for record in stale if here else [None]:
        yield override(
            body.model_copy(update={"replaces": record, "copy_of": origin}), OVERREAD, word.record.note
        )
