"""Settling a case's open items and reopening them, checked and made into records."""

from overread.domain.actions import Outcome, Settlement, Withdrawal
from overread.domain.errors import BadInput, NotFound
from overread.domain.priors import Passage
from overread.domain.standing import OpenItem
from overread.service.case_records import Case

# These ask for a decision. All that can be settled about them is that we hold the exam after all.
DOUBTS = ("uncertain", "objection", "contested", "disputed")
_OUTCOMES: dict[str, tuple[Outcome, ...]] = {
    "missing": ("received", "same-as", "unobtainable"),
    "unexplained": ("dismissed", "same-as", "acknowledged"),
    **dict.fromkeys(DOUBTS, ("same-as",)),
}


def outcomes(case: Case, item: str) -> tuple[Outcome, ...]:
    """How an open item of this kind is settled. A document's findings take a ruling instead."""
    if case.active.priors:
        return _OUTCOMES.get(item, ("acknowledged",))
    return ("acknowledged",) if item == "ledger" else ()


def open_item(case: Case, item: str, subject: str) -> OpenItem:
    for one in case.active.standing.open if case.active.standing else ():
        if (one.kind, one.subject) == (item, subject):
            return one
    raise NotFound("this case has no such open item")


def open_passage(case: Case, passage: str) -> Passage:
    open_item(case, "unexplained", passage)
    assert case.active.priors is not None
    return next(one for one in case.active.priors.review.unexplained if one.id == passage)


def settlement(
    case: Case, item: str, subject: str, outcome: Outcome, study: str | None, prior: str | None
) -> Settlement:
    """For ``same-as``, a prior is joined to the ``study`` that we hold, and a passage to any ``prior``."""
    allowed = outcomes(case, item)
    if not allowed:
        raise BadInput("a document's finding is not settled: rule on it")
    if outcome not in allowed:
        raise BadInput(f"{item[:64]} is settled as one of: {', '.join(allowed)}")
    open_item(case, item, subject)
    priors = case.active.priors.priors if case.active.priors else ()
    if (outcome == "same-as") != bool(study or prior):
        raise BadInput("same-as, and no other outcome, names the study or the prior that it is")
    same = (
        case.prior(prior)
        if prior
        else next((p for p in priors if study and p.candidate.study == study), None)
    )
    if outcome == "same-as" and not (same and (same.in_pacs or item == "unexplained")):
        raise BadInput("that is not one of this case's studies in PACS")
    if item == "unexplained":
        passage, joined = open_passage(case, subject), same.candidate if same else None
        return Settlement(item=item, subject=subject, outcome=outcome, passage=passage, joined=joined)
    if same:
        if case.prior(subject).in_pacs:
            raise BadInput("this prior is in PACS already")
        candidate, held = case.prior(subject).candidate, same.candidate
        return Settlement(
            item="missing", subject=subject, prior=candidate, outcome=outcome, study=held.study, joined=held
        )
    about = case.prior(subject).candidate if item in ("missing", "repeat") else None
    return Settlement(item=item, subject=subject, prior=about, outcome=outcome)


def reopening(case: Case, item: str, subject: str) -> list[Settlement] | list[Withdrawal]:
    """A joined prior has no card of its own: it is named as it was, or by the study that took it in."""
    priors, item = case.active.priors, "missing" if item in DOUBTS else item
    if priors and item == "unexplained" and subject in priors.passages:
        return [Withdrawal(records=(priors.passages[subject].record,))]
    now = priors.prior(subject) if priors else None
    standing = [
        *(body for body in case.active.acknowledged.values() if body.subject == subject),
        *(priors.settlements_of(now.candidate.id).values() if priors and now else ()),
        *(body for _, body in (priors.settlements.values() if priors else ()) if body.subject == subject),
    ]
    undone = [
        Settlement(item=item, subject=body.subject, prior=body.prior, outcome="reopened")
        for body in dict.fromkeys(standing)
        if body.item == item
    ]
    if not undone:
        raise NotFound("nothing of that kind is settled on this case")
    return undone
