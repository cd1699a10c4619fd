"""Discovery, the two services and their feedback."""

import uuid
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, BackgroundTasks, Depends, Request, Response
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from overread.domain.actions import Author
from overread.domain.errors import BadInput, NotFound
from overread.domain.values import digest
from overread.language.phrases import Phrases
from overread.ledger.extensions import fhir_string
from overread.service import audit_trail
from overread.service.ehrs import user_reference
from overread.service.runtime import Service
from overread.service.shown_cards import ShownCard
from overread.settings import Settings
from overread.store import fields
from overread.store.port import Resource
from overread.web.access import Access, Principal, TheAccess, TheService, base_url, of_app
from overread.web.cds.advice import Adviser, has_own_ids
from overread.web.cds.cards import card
from overread.web.cds.clients import identify
from overread.web.cds.messages import Feedback, FeedbackCall, HookCall, read_call
from overread.web.errors import error_response
from overread.web.events import Body

HOOKS = ("patient-view", "order-select")
"""Each is also the id of its service."""
LAUNCH_PATH = "/smart/launch"

_phrases = Phrases("cds")
# No credentials are allowed, so a page of these origins still needs a JWT or a token.
_CORS = {
    "Access-Control-Allow-Methods": "GET, POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "600",
}


class _CrossOriginRoute(APIRoute):
    """Lets the pages of the configured EHRs read an answer, an error too."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_with_headers(request: Request) -> Response:
            try:
                response = await handle(request)
            except Exception as error:
                response = await run_in_threadpool(error_response, request, error)
            response.headers["Vary"] = "Origin"
            if (origin := request.headers.get("Origin")) in request.app.state.service.settings.cds_origins:
                response.headers.update(_CORS | {"Access-Control-Allow-Origin": str(origin)})
            return response

        return handle_with_headers


router = APIRouter(prefix="/cds-services", include_in_schema=False, route_class=_CrossOriginRoute)


Caller = Annotated[Principal, Depends(identify)]


def _hook(service_id: str, who: Caller) -> str:
    if who.roles <= {"system", "admin"}:
        raise HTTPException(403, "cards hold patient data, which this role does not see; use reader")
    if service_id not in HOOKS:
        raise NotFound(f"there is no such service; there are: {', '.join(HOOKS)}")
    return service_id


Hook = Annotated[str, Depends(_hook)]


@router.options("")
@router.options("/{service_id}")
@router.options("/{service_id}/feedback")
def preflight() -> Response:
    return Response(status_code=204)


@router.get("")
def discovery(_who: Caller, service: TheService) -> dict[str, Any]:
    language = service.settings.language
    return {
        "services": [
            {
                "hook": hook,
                "id": hook,
                "title": _phrases.say(language, "title"),
                "description": _phrases.say(language, hook),
                "prefetch": {"patient": "Patient/{{context.patientId}}"},
            }
            for hook in HOOKS
        ]
    }


@router.post("/{service_id}")
def invoke(
    hook: Hook,
    who: Caller,
    service: TheService,
    access: TheAccess,
    adviser: Annotated[Adviser, of_app("adviser")],
    request: Request,
    body: Body,
    later: BackgroundTasks,
) -> dict[str, Any]:
    call = read_call(HookCall, body)
    if call.hook != hook:
        raise BadInput(f"this service answers the hook {hook}")
    advice = {str(uuid.uuid4()): each for each in adviser.advise(call, who)}
    if advice:
        viewer = _viewer(service.settings, call)
        shown = [
            ShownCard(key, one.row.id, one.row.patient, one.topic, viewer) for key, one in advice.items()
        ]
        access.shown_cards.add(shown)
        details = {"hook": hook, "hook-instance": call.hook_instance}
        looks = [_event(service, access, audit_trail.CARD_SHOWN, who, each, details) for each in shown]
        later.add_task(audit_trail.record(service, looks))  # durable before the answer, sent after it
    launch = base_url(request) + LAUNCH_PATH
    return {"cards": [card(each, key, service.settings.language, launch) for key, each in advice.items()]}


@router.post("/{service_id}/feedback")
def feedback(
    hook: Hook, who: Caller, service: TheService, access: TheAccess, body: Body, later: BackgroundTasks
) -> dict[str, Any]:
    """All of it is recorded. The answer lists the cards that could not be tied to a case."""
    events, unknown = [], []
    for each in read_call(FeedbackCall, body).feedback:
        key = fhir_string(each.card).lower()
        shown = access.shown_cards.find(key)
        if shown is None or (who.patients is not None and shown.patient not in who.patients):
            unknown.append(each.card)
            shown = ShownCard(key, "", None, "", "")
        details = {"hook": hook} | _said(each)
        event = _event(service, access, audit_trail.CARD_FEEDBACK, who, shown, details)
        # A client may send the same feedback again, and the store takes each key once.
        event["meta"]["tag"][0]["code"] = digest(who.author.id, key, details)[:32]
        events.append(event)
    if events:
        later.add_task(audit_trail.record(service, events))
    return {"recorded": len(events), "unknown": unknown}


def _said(given: Feedback) -> dict[str, str]:
    override = given.override_reason
    reason = override.reason if override else None
    return {
        "outcome": given.outcome,
        "outcome-time": given.outcome_timestamp.isoformat(),
        "reason": "|".join(filter(None, (reason.system, reason.code))) if reason else "",
        "comment": override.user_comment or "" if override else "",
    }


def _viewer(settings: Settings, call: HookCall) -> str:
    """The user whom the EHR names, as a launch from it would name them."""
    user = fhir_string(call.context.user_id or "")
    # A call that names no server is from the site's EHR, if it has just one.
    server = call.fhir_server or (settings.smart_issuers[0] if len(settings.smart_issuers) == 1 else "")
    if server and fields.tail(user) and (call.fhir_server or has_own_ids(settings, call)):
        return user_reference(settings, fhir_string(server), user)
    return user


def _event(
    service: Service, access: Access, action: str, who: Principal, shown: ShownCard, details: dict[str, str]
) -> Resource:
    """A trusted EHR speaks for the user whom it names. Any other caller stands first, the user second."""
    agents = [who.author]
    if shown.viewer and shown.viewer != who.author.id:
        user = access.people.at_ehr(shown.viewer) if fields.tail(shown.viewer) else Author(name=shown.viewer)
        agents = [user] if who.author.kind == "system" else [who.author, user]
    details = {"card": shown.uuid, "topic": shown.topic, "client": who.author.name} | details
    event, *others = (
        audit_trail.case_event(service, action, agent, shown.case_id, shown.patient, details)
        for agent in agents
    )
    event["agent"] += [other["agent"][0] | {"requestor": False} for other in others]
    return event
