"""Requests: to a facility for all that is due from it, and for one case's report or statement."""

from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Literal

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from overread.domain.actions import Channel, RequestEnd
from overread.domain.errors import Conflict
from overread.domain.values import Language
from overread.language.phrases import Phrases
from overread.service.actions import MAX_NOTE
from overread.service.contacts import Contact, Reach
from overread.service.facility_requests import MAX_ITEMS, Group, RequestsByFacility, Stage
from overread.service.mail import MailFailed
from overread.web.access import TheService, Unconfined, UnconfinedCollector
from overread.web.api.acting import Action, TheActing
from overread.web.api.routing import TheLanguage, api_router
from overread.web.api.shapes import CaseDetail, Stale
from overread.web.errors import BadEntry, Refused

router = api_router("Requests")
_action = partial(router.post, responses={409: {"model": Stale}}, response_model_exclude_unset=True)


class OpenRequest(BaseModel):
    case: str
    item: str = Field(description="A prior's id, `report:` and a study, or `statement`.")
    what: Literal["images", "report", "statement"]
    name: str
    stage: Stage
    other_case: str | None = Field(description="The patient's case that has received it, or last asked.")
    asked: datetime | None
    channel: Channel | None


class FacilityContact(BaseModel):
    channel: Channel
    email: str
    phone: str
    contact: str
    version: str
    confirmed: datetime | None
    confirmed_by: str


class FacilityRequests(BaseModel):
    facility: str = Field(description="An AE title, `\\unknown` or `\\insurers`.")
    contact: FacilityContact | None
    counts: dict[Stage, int]
    items: list[OpenRequest] = Field(description="The most pressing of them.")


class AllRequests(BaseModel):
    facilities: list[FacilityRequests]


class MessagePart(BaseModel):
    id: str
    text: str = Field(description="One patient and their exams.")


class PreparedMessage(FacilityRequests):
    subject: str = ""
    opening: str = ""
    parts: list[MessagePart] = Field([], description="Empty if nothing is due.")
    closing: str = ""


class Approval(BaseModel):
    model_config = ConfigDict(extra="forbid")

    facility: str = Field(max_length=400)
    parts: list[str] = Field([], max_length=MAX_ITEMS, description="The `id` of each part to keep.")
    opening: str = Field("", max_length=MAX_NOTE)
    send_to: str | None = Field(None, description="The contact's `email`, to have Overread mail it there.")


class Approved(BaseModel):
    cases: list[str]


class Confirmation(BaseModel):
    model_config = ConfigDict(extra="forbid")

    facility: str = Field(max_length=400)
    version: str = Field(description="The contact's, when you last read it.")
    channel: Channel
    email: str = Field("", max_length=400)
    phone: str = Field("", max_length=100)
    contact: str = Field("", max_length=1000)


class RequestReport(Action):
    prior: str = Field(description="A study that we hold.")
    facility: str = Field(description="The AE title of the facility that made it.")
    text: str = Field("", description="Left out, it waits for the next message to that facility.")


class RequestStatement(Action):
    text: str = ""


class EndRequest(Action):
    item: str = Field(description="`report:` and the study, or `statement`.")
    outcome: Literal["received", "unobtainable", "withdrawn"]


@router.get("/requests")
def list_requests(_who: Unconfined, service: TheService, language: TheLanguage) -> AllRequests:
    """What is wanted, by facility. Those with a late request come first."""
    return AllRequests(
        facilities=[_requests(group, language) for group in RequestsByFacility(service).groups()]
    )


@router.get("/requests/message")
def prepare_message(
    who: Unconfined,
    service: TheService,
    language: TheLanguage,
    facility: Annotated[str, Query(max_length=400)],
) -> PreparedMessage:
    """One message for all that this facility has not been asked for, or is late with."""
    by_facility = RequestsByFacility(service)
    group = by_facility.group(facility, who.author)
    if (message := by_facility.message(group)) is None:
        return PreparedMessage(**dict(_requests(group, language)))
    parts = [MessagePart(id=part.id, text=part.text) for part in message.parts]
    return PreparedMessage(**dict(_requests(group, language)) | vars(message) | {"parts": parts})


@router.post("/requests/message")
def approve_message(who: UnconfinedCollector, service: TheService, body: Approval) -> Approved:
    """Record it on each case, with a `Task` for each item. If mailing it fails, nothing is recorded."""
    by_facility = RequestsByFacility(service)
    try:
        cases = by_facility.approve(who.author, body.facility, body.parts, body.opening, send_to=body.send_to)
    except Conflict as error:
        raise _worded(409, "conflict", error, "message_changed", "parts") from None
    except MailFailed as error:
        raise _worded(503, "unavailable", error, "mail_failed", "send_to") from None
    return Approved(cases=cases)


@router.post("/requests/contact")
def confirm_contact(who: UnconfinedCollector, service: TheService, body: Confirmation) -> FacilityContact:
    """Confirm how a facility is reached, or correct it. That outlives new uploads of the directory."""
    reach = Reach.model_validate(dict(body))
    try:
        return _contact(
            RequestsByFacility(service).confirm_contact(who.author, body.facility, reach, body.version)
        )
    except Conflict as error:
        raise _worded(409, "conflict", error, "contact_changed", "version") from None


@_action("/cases/{case_id}/request-report")
def request_report(acting: TheActing, body: RequestReport) -> CaseDetail:
    """Ask for the missing report of a study that we hold. It ends by itself when the report comes."""
    actions = acting.service.actions
    return acting.do(body, lambda act: actions.request_report(act, body.prior, body.facility, body.text))


@_action("/cases/{case_id}/request-statement")
def request_statement(acting: TheActing, body: RequestStatement) -> CaseDetail:
    """Ask for the insurer's statement. It ends by itself when one is uploaded."""
    return acting.do(body, lambda act: acting.service.actions.request_statement(act, body.text))


@_action("/cases/{case_id}/end-request")
def end_request(acting: TheActing, body: EndRequest) -> CaseDetail:
    """End the request for a report or a statement."""
    end = RequestEnd(item=body.item, outcome=body.outcome)
    return acting.do(body, lambda act: acting.service.actions.end_request(act, end))


def _worded(status: int, word: str, error: Exception, phrase: str, field: str) -> Refused:
    wording = Phrases("refusals").both(phrase, cause=str(error))
    return Refused(status, BadEntry(error=word, message=str(error), field=field, wording=wording))


def _contact(contact: Contact) -> FacilityContact:
    return FacilityContact.model_validate(
        dict(contact) | dict(contact.reach) | {"version": contact.reach.version}
    )


def _requests(group: Group, language: Language) -> FacilityRequests:
    items = [
        OpenRequest(
            case=row.id,
            name=wanted.name[language],
            stage=stage,
            other_case=other,
            asked=datetime.fromtimestamp(wanted.asked, UTC) if wanted.asked else None,
            **wanted.model_dump(include={"item", "what", "channel"}),
        )
        for row, wanted, stage, other in group.items
    ]
    contact = _contact(group.contact) if group.contact else None
    return FacilityRequests(facility=group.facility, contact=contact, counts=group.counts, items=items)
