"""The doctor's summary of a case, and the panel that disputes a verdict."""

from datetime import UTC, datetime
from functools import partial

from fastapi import APIRouter, Response

from overread.domain.actions import ErrorKind
from overread.domain.priors import Label
from overread.service.summaries import summarise
from overread.web.pages.case_view import TheCaseView
from overread.web.pages.cases import revision_of
from overread.web.pages.timeline import draw

router = APIRouter(prefix="/cases/{case_id}")

_WHATEVER_THE_LABEL: tuple[ErrorKind, ...] = ("wrong-exam", "no-such-exam", "wrong-reason", "other")
_AGAINST: dict[Label, tuple[ErrorKind, ...]] = {
    "relevant": ("not-needed",),
    "not-relevant": ("needed",),
    "uncertain": ("needed", "not-needed"),
}


@router.get("/summary")
def summary(view: TheCaseView) -> Response:
    made, row, priors = summarise(view.service, view.case), view.case.row, view.case.active.priors
    assert priors is not None
    day = row.day.earliest if row.day else view.queries.today()
    return view.show(
        "case/summary",
        revision=revision_of(row),
        summary=made,
        review=priors.review,
        timeline=draw(view.priors, day, priors.review.index_date) if view.priors else None,
        moment=partial(datetime.fromtimestamp, tz=UTC),
    )


@router.get("/priors/{prior_id}/dispute")
def dispute(view: TheCaseView, prior_id: str) -> Response:
    prior = view.case.prior(prior_id)
    return view.show("panels/dispute", prior=prior, errors=_AGAINST[prior.label] + _WHATEVER_THE_LABEL)
