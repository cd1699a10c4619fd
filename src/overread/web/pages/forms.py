"""The panels in which a Collector acts on a case. Their forms go to the JSON API."""

from collections.abc import Sequence
from urllib.parse import quote

from fastapi import APIRouter, Depends, Response

from overread.domain.errors import NotFound
from overread.ledger.fold_priors import PastVerdict
from overread.priors.state import ActivePrior
from overread.service.actions import OUTCOMES
from overread.store.patients import read_patient
from overread.web.access import require
from overread.web.pages.case_view import TheCaseView
from overread.web.pages.timeline import MODALITIES

router = APIRouter(prefix="/cases/{case_id}")
_COLLECTOR = [Depends(require("collector", confined=True))]


@router.get("/priors/{prior_id}/verdicts")
def verdicts(view: TheCaseView, prior_id: str, compare: bool = False) -> Response:
    """Re-judge and restore. A reader sees the same history, without the forms."""
    past = view.case.past_verdicts(prior_id)
    return view.show(
        "panels/verdicts",
        prior=view.case.prior(prior_id),
        past=past,
        active=_active(past),
        before=_active(past[:-1]) if compare else None,
    )


@router.get("/priors/{prior_id}/change", dependencies=_COLLECTOR)
def change(view: TheCaseView, prior_id: str) -> Response:
    return view.show("panels/change", prior=view.case.prior(prior_id))


@router.get("/priors/{prior_id}/request", dependencies=_COLLECTOR)
def request_images(view: TheCaseView, prior_id: str) -> Response:
    prior, service = view.case.prior(prior_id), view.service
    patient = read_patient(service.store, view.case.row.patient or "")
    prepared = service.requests.prepare(view.case, prior, patient)
    address = prepared.facility and prepared.facility.email
    return view.show(
        "panels/request",
        prior=prior,
        prepared=prepared,
        mailto=f"mailto:{quote(address or '', safe='@')}?subject={quote(prepared.subject, safe='')}",
    )


@router.get("/settle", dependencies=_COLLECTOR)
def settle(view: TheCaseView, item: str, subject: str) -> Response:
    found = next((one for one in view.open_items if (one.kind, one.subject) == (item, subject)), None)
    if found is None or item not in OUTCOMES:
        raise NotFound("this case has no such open item")
    studies = _likeliest(view.case.prior(subject), view.priors) if item == "missing" else []
    outcomes = [outcome for outcome in OUTCOMES[item] if studies or outcome != "same-as"]
    return view.show("panels/settle", item=found, outcomes=outcomes, studies=studies)


@router.get("/add-prior", dependencies=_COLLECTOR)
def add_prior(view: TheCaseView) -> Response:
    return view.show("panels/add_prior", modalities=MODALITIES)


@router.get("/statement", dependencies=_COLLECTOR)
def statement(view: TheCaseView) -> Response:
    return view.show("panels/statement")


def _active(past: Sequence[PastVerdict]) -> PastVerdict | None:
    """The newest re-judge or restore, else the newest review's."""
    return next((one for one in reversed(past) if one.kind != "priors-review"), past[-1] if past else None)


def _likeliest(missing: ActivePrior, priors: Sequence[ActivePrior]) -> list[ActivePrior]:
    """The studies in PACS: those of the missing prior's modality first, the nearest in time on top."""
    wanted = missing.candidate

    def distance(prior: ActivePrior) -> tuple[bool, int]:
        day = prior.candidate.date
        days = abs((day.earliest - wanted.date.earliest).days) if day and wanted.date else 0
        return prior.candidate.modality != wanted.modality, days

    return sorted((prior for prior in priors if prior.in_pacs and prior.candidate.study), key=distance)
