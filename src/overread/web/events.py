"""Events over HTTP: HL7 v2, a Subscription's rest-hook, and ``$review``."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from overread.intake.notifications import named_in, notify, request_review
from overread.intake.receiving import receive_hl7
from overread.jobs.inbox import EventSummary
from overread.web.access import Principal, TheInbox, require
from overread.web.errors import RETRY_SECONDS
from overread.web.fhir.definitions import FHIR_JSON

HL7_TYPE = "x-application/hl7-v2+er7"

router = APIRouter(tags=["Events"])


async def _body(request: Request) -> bytes:
    return await request.body()


def _takes(media_type: str, schema: str) -> dict[str, Any]:
    return {"requestBody": {"content": {media_type: {"schema": {"type": schema}}}}}


System = Annotated[Principal, Depends(require("system"))]
Requester = Annotated[Principal, Depends(require("system", "collector"))]
Body = Annotated[bytes, Depends(_body)]


@router.post(
    "/hl7",
    response_class=Response,
    responses={200: {"content": {HL7_TYPE: {}}}},
    openapi_extra=_takes(HL7_TYPE, "string"),
)
def hl7(who: System, inbox: TheInbox, body: Body) -> Response:
    """One HL7 v2 message. The answer is its ACK, with status 200 also for `AE` and `AR`."""
    ack = receive_hl7(inbox, body, who.author.name, "http")
    if ack.try_again:
        return Response(ack.data, 503, {"Retry-After": str(RETRY_SECONDS)}, HL7_TYPE)
    return Response(ack.data, media_type=HL7_TYPE)


@router.post("/notify", openapi_extra=_takes(FHIR_JSON, "object"))
def notification(who: System, inbox: TheInbox, body: Body) -> dict[str, int]:
    """A Subscription's rest-hook: a resource, a notification bundle, or nothing, which starts a poll."""
    return {"events": notify(inbox, body, who.author.name)}


@router.put("/notify/{resource_type}/{resource_id}", openapi_extra=_takes(FHIR_JSON, "object"))
@router.post("/notify/{resource_type}/{resource_id}", include_in_schema=False)
def notification_of(
    who: System, inbox: TheInbox, body: Body, resource_type: str, resource_id: str
) -> dict[str, int]:
    """The rest-hook as R4 sends it with a payload."""
    return {"events": notify(inbox, body, who.author.name, f"{resource_type}/{resource_id}")}


@router.post("/fhir/$review", openapi_extra=_takes(FHIR_JSON, "object"))
def review(who: Requester, inbox: TheInbox, body: Body) -> Response:
    """Review what the parameter `resource` names."""
    return _parameters(request_review(inbox, named_in(body), who.author.name))


@router.post("/fhir/{resource_type}/{resource_id}/$review")
def review_instance(who: Requester, inbox: TheInbox, resource_type: str, resource_id: str) -> Response:
    """Review an order, a booking, a board's list, a document or a patient. The answer names the cases."""
    return _parameters(request_review(inbox, f"{resource_type}/{resource_id}", who.author.name))


def _parameters(event: EventSummary) -> Response:
    if event.state == "failed" and not event.cases:
        raise HTTPException(422, event.cause)
    parameters = [{"name": "case", "valueString": case} for case in event.cases]
    parameters.append({"name": "event", "valueString": str(event.id)})
    parameters += [{"name": "cause", "valueString": event.cause}] if event.cause else []
    status = 202 if event.state in ("pending", "waiting") else 200
    return JSONResponse({"resourceType": "Parameters", "parameter": parameters}, status, media_type=FHIR_JSON)
