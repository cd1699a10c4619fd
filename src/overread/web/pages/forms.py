"""The panels in which a Collector acts on a case. Their forms go to the JSON API."""

from collections.abc import Sequence
from urllib.parse import quote

from fastapi import APIRouter, Depends, Response

from overread.domain.errors import NotFound
from overread.domain.priors import Candidate, Passage
from overread.language.phrases import spell_date
from overread.ledger.fold_priors import active_verdict
from overread.priors.state import ActivePrior
from overread.service import settling
from overread.service.likeness import differences
from overread.web.access import require
from overread.web.pages.case_view import TheCaseView
from overread.web.pages.evidence import quoted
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
        active=active_verdict(past),
        before=active_verdict(past[:-1]) if compare else None,
    )


@router.get("/priors/{prior_id}/change", dependencies=_COLLECTOR)
def change(view: TheCaseView, prior_id: str) -> Response:
    return view.show("panels/change", prior=view.case.prior(prior_id))


@router.get("/priors/{prior_id}/request", dependencies=_COLLECTOR)
def request_images(view: TheCaseView, prior_id: str) -> Response:
    prior, service = view.case.prior(prior_id), view.service
    patient = view.queries.patient_of(view.case)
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
    found, outcomes = settling.open_item(view.case, item, subject), settling.outcomes(view.case, item)
    joinable = item in ("missing", *settling.DOUBTS)
    studies = []
    if joinable:
        wanted = view.case.prior(subject).candidate
        studies = [(one, differences(wanted, one.candidate)) for one in _likeliest(wanted, view.studies)]
        studies.sort(key=lambda study: len(study[1]))
    offered = [outcome for outcome in outcomes if studies or outcome != "same-as"]
    if not offered:
        raise NotFound("this open item is not one to settle")
    return view.show("panels/settle", item=found, outcomes=offered, studies=studies)


@router.get("/passages/{passage_id}")
def passage(view: TheCaseView, passage_id: str, join: bool = False) -> Response:
    """An unexplained passage in its report. A reader sees the same, without the buttons."""
    found = settling.open_passage(view.case, passage_id)
    return view.show(
        "panels/passage",
        passage=found,
        quoted=quoted(view, found.report, [found.sentence]),
        likeliest=_likeliest(found, view.priors),
        join=join,
    )


@router.get("/add-prior", dependencies=_COLLECTOR)
def add_prior(view: TheCaseView, replaces: str = "") -> Response:
    added = view.case.active.additions.get(replaces)
    if replaces and added is None:
        raise NotFound("this prior has been taken back")
    old = added.prior if added else None
    corrected = [
        at for one, at in view.case.active.amendments.facilities if old and old.source.key in one.keys
    ]
    return view.show(
        "panels/add_prior",
        modalities=dict.fromkeys([*MODALITIES, *filter(None, [old and old.modality])]),
        replaces=replaces,
        old=old,
        facility=corrected[-1] if corrected else old and old.facility,
        spell_date=spell_date,
    )


@router.get("/statement", dependencies=_COLLECTOR)
def statement(view: TheCaseView, replaces: str = "") -> Response:
    old = view.case.active.statements.get(replaces)
    if replaces and old is None:
        raise NotFound("this statement has been taken back")
    return view.show("panels/statement", replaces=replaces, old=old)


def _likeliest(wanted: Candidate | Passage, priors: Sequence[ActivePrior]) -> list[ActivePrior]:
    """Those of the wanted modality first, the nearest in time on top."""

    def distance(prior: ActivePrior) -> tuple[bool, int]:
        day = prior.candidate.date
        days = abs((day.earliest - wanted.date.earliest).days) if day and wanted.date else 0
        return prior.candidate.modality != wanted.modality, days

    return sorted(priors, key=distance)
