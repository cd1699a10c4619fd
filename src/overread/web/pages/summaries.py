"""The doctor's summary of a case, and the panel that disputes a verdict."""

from fastapi import APIRouter, Response

from overread.domain.actions import ErrorKind
from overread.domain.priors import Label
from overread.service.summaries import summarise
from overread.web.pages.case_view import TheCaseView

router = APIRouter(prefix="/cases/{case_id}")

_WHATEVER_THE_LABEL: tuple[ErrorKind, ...] = ("wrong-exam", "no-such-exam", "wrong-reason", "other")
_AGAINST: dict[Label, tuple[ErrorKind, ...]] = {
    "relevant": ("not-needed",),
    "not-relevant": ("needed",),
    "uncertain": ("needed", "not-needed"),
}


@router.get("/summary")
def summary(view: TheCaseView) -> Response:
    made, priors = summarise(view.service, view.case), view.case.active.priors
    assert priors is not None
    return view.show("case/summary", summary=made, review=priors.review)


@router.get("/priors/{prior_id}/dispute")
def dispute(view: TheCaseView, prior_id: str) -> Response:
    prior = view.case.prior(prior_id)
    return view.show("panels/dispute", prior=prior, errors=_AGAINST[prior.label] + _WHATEVER_THE_LABEL)
