"""Priors and insurer's statements that a Collector adds or edits, checked and made into records."""

from collections.abc import Collection
from contextlib import suppress
from datetime import date

from overread.domain.actions import Addition, Statement
from overread.domain.dates import PartialDate
from overread.domain.errors import BadInput, NotFound
from overread.domain.priors import AddedPrior, Passage
from overread.domain.values import digest
from overread.language.date_cells import parse_date_cell
from overread.language.exams import modality_code
from overread.priors.billing import billed_exam
from overread.priors.statement import read_claims
from overread.service.case_records import Case
from overread.service.likeness import differences
from overread.service.refusals import Refusal
from overread.service.settling import open_passage
from overread.service.worklist import CaseRow

# Of a passage that names no exam, this many words stand for one until a person edits it.
_WORDS_OF_A_NAME = 8


def typed_date(text: str | None) -> PartialDate | None:
    """A date as a person types it: ``2024-03-12``, ``12. 3. 2024``, ``3/2024`` or ``2024``."""
    try:
        return parse_date_cell(text) if text and text.strip() else None
    except ValueError:
        raise Refusal("no_date", "date") from None


def addition(
    case: Case, given: AddedPrior, today: date, *, passage: str | None = None, replaces: str | None = None
) -> Addition:
    """The fields set in ``given``, over those of the passage or of the prior that is edited."""
    origin, told, base = None, None, given
    if replaces:
        origin = case.entry(replaces).id
        if origin not in case.active.additions:
            raise NotFound("that record is no prior that was added to this case")
        old = case.active.additions[origin]
        told, base = old.passage, old.prior.model_copy(update={"key": old.prior.source.key})
    elif passage:
        told = open_passage(case, passage)
        base = _guessed(told, case.row, today)
    description = given.description.strip() or base.description.strip()
    prior = base.model_copy(update=given.model_dump(exclude_unset=True) | {"description": description})
    if not description:
        raise Refusal("no_exam", "description")
    modality = prior.modality and modality_code(prior.modality)
    if prior.modality and not modality:
        raise Refusal("no_modality", "modality")
    _check_date(prior.date, case.row, today)
    prior = prior.model_copy(update={"modality": modality or None})
    if origin and _is_another_exam(case, prior):
        # What was settled, asked or decided stays with the old key.
        prior = prior.model_copy(update={"key": digest(prior)[:12]})
    return Addition(prior=prior, passage=told, replaces=origin)


def statement(case: Case, data: bytes, name: str, today: date, replaces: str | None = None) -> Statement:
    """Only its imaging lines are kept: the rest is none of our business."""
    origin = _first_added(case, replaces) if replaces else None
    reading = read_claims(data, name)
    claims, unread = [], list(reading.unread)
    for claim in filter(billed_exam, reading.claims):
        future = claim.date and claim.date.earliest > today
        if future:
            unread.append(f"{claim.procedure}, {claim.date}: the date is in the future")
        # The exam was billed, so it is the date that is wrong.
        claims.append(claim.model_copy(update={"date": None}) if future else claim)
    return Statement(claims=tuple(claims), unread=tuple(unread), replaces=origin)


def statement_without(case: Case, record: str, lines: Collection[int]) -> Statement:
    """``lines`` count the statement's imaging lines from 1."""
    origin = _first_added(case, record)
    old = case.active.statements[origin]
    if not lines:
        raise Refusal("no_change", "file")
    if not all(1 <= line <= len(old.claims) for line in lines):
        raise BadInput(f"the statement's imaging lines are numbered from 1 to {len(old.claims)}")
    kept = tuple(claim for line, claim in enumerate(old.claims, 1) if line not in lines)
    return old.model_copy(update={"claims": kept, "replaces": origin, "copy_of": None})


def _is_another_exam(case: Case, edited: AddedPrior) -> bool:
    """Against every version with its key, or a vaguer one in between would lead from one exam to any."""
    bodies = (one.record.body for one in case.chain.entries if one.id not in case.active.taken_back)
    versions = (body.prior for body in bodies if isinstance(body, Addition))
    return any(
        differences(one, edited) or (one.modality and edited.modality not in (None, one.modality))
        for one in versions
        if one.source.key == edited.key
    )


def _first_added(case: Case, record: str) -> str:
    origin = case.entry(record).id
    if origin not in case.active.statements:
        raise NotFound("that record is no statement that was added to this case")
    return origin


def _guessed(passage: Passage, row: CaseRow, today: date) -> AddedPrior:
    """A guessed date that cannot be right is left out: it must not keep the exam from being added."""
    day = None
    with suppress(Refusal):
        _check_date(passage.date, row, today)
        day = passage.date
    named = passage.modality and passage.exam  # else the word that caught the eye may be any verb
    return AddedPrior(
        description=named or " ".join(passage.sentence.split()[:_WORDS_OF_A_NAME]),
        date=day,
        **passage.model_dump(include={"modality", "place", "facility", "report", "sentence"}),
    )


def _check_date(day: PartialDate | None, row: CaseRow, today: date) -> None:
    if day and day.earliest > today:
        raise Refusal("future", "date")
    if day and row.day and day.earliest > row.day.latest:
        raise Refusal("after_case", "date")
    if day and row.birth_date and day.latest < row.birth_date.earliest:
        raise Refusal("before_birth", "date")
