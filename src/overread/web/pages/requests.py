"""The open requests, one facility's message, and the panel that asks for a report or a statement."""

from typing import Any, get_args
from urllib.parse import quote

from fastapi import APIRouter, Depends, Request, Response

from overread.domain.actions import Channel
from overread.service.facility_requests import RequestsByFacility
from overread.service.open_requests import INSURERS, NO_FACILITY
from overread.service.requests import is_reported
from overread.web.access import TheQueries, TheService, Unconfined, require
from overread.web.pages.case_view import TheCaseView
from overread.web.pages.rendering import render

router = APIRouter()


def _show(request: Request, service: TheService, template: str, **values: Any) -> Response:
    return render(
        request,
        f"requests/{template}",
        INSURERS=INSURERS,
        NO_FACILITY=NO_FACILITY,
        is_near=service.requests.is_overdue,
        working_days=service.settings.request_working_days,
        **values,
    )


def _mailto(addresses: str | None, subject: str) -> str:
    return f"mailto:{quote(addresses or '', safe='@,')}?subject={quote(subject, safe='')}"


@router.get("/requests")
def open_requests(request: Request, _who: Unconfined, service: TheService, queries: TheQueries) -> Response:
    revision = queries.revision()
    return _show(request, service, "all", revision=revision, groups=RequestsByFacility(service).groups())


@router.get("/requests/facility")
def one_facility(request: Request, who: Unconfined, service: TheService, ae: str = "") -> Response:
    by_facility = RequestsByFacility(service)
    group = by_facility.group(ae, who.author)
    message = by_facility.message(group) if "collector" in who.roles else None
    addresses = group.contact.reach.addresses if group.contact else []
    return _show(
        request,
        service,
        "facility",
        group=group,
        message=message,
        can_send=bool(service.settings.smtp_host and addresses),
        can_retrieve=bool(service.archives.target and service.archives.partner(ae)),
        mailto=message and _mailto(",".join(addresses), message.subject),
        channels=get_args(Channel),
    )


@router.get("/cases/{case_id}/request-record", dependencies=[Depends(require("collector", confined=True))])
def request_record(view: TheCaseView, prior: str = "") -> Response:
    """For the report of ``prior``, or with none for the insurer's statement."""
    case, queries = view.case, view.queries
    held = case.prior(prior) if prior else None
    prepared = view.service.requests.prepare_record(case, held, queries.patient_of(case))
    return view.show(
        "panels/request_record",
        prepared=prepared,
        reported=held and is_reported(held.candidate, queries.chart(case)),
        mailto=_mailto(None, prepared.subject),
        **({"prior": held} if held else {}),
    )
