"""What belongs to no one case: the caller, the directory, events that went wrong, and the workbench."""

from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import Depends, Query, Response
from pydantic import BaseModel, Field, JsonValue

from overread.documents.cases import read_case
from overread.domain.chart import Facility
from overread.intake.receiving import retry
from overread.jobs.inbox import EventState, EventSummary
from overread.jobs.problems import Problems
from overread.language.folding import fold
from overread.settings.access import Role
from overread.web.access import (
    ROLES,
    Principal,
    TheInbox,
    TheService,
    Unconfined,
    UnconfinedCollector,
    Viewer,
    require,
)
from overread.web.api.routing import TheLanguage, api_router
from overread.web.api.shapes import CheckedDocument

router = api_router("Site")


class Caller(BaseModel):
    name: str
    reference: str | None = Field(description="The `fhirUser` of a launch.")
    roles: list[Role]
    patient: str | None = Field(description="The only patient that a launch reaches.")


class Facilities(BaseModel):
    facilities: list[Facility]


class Events(BaseModel):
    events: list[EventSummary]


class Draft(BaseModel):
    """A line of `overread review documents`."""

    id: str | int = "workbench"
    pack: str = Field(examples=["core", "clinical-note", "lab-summary"])
    source: JsonValue = Field(description="Text, a FHIR Bundle or any JSON record.")
    document: str | dict[str, JsonValue]


@router.get("/me")
async def read_caller(who: Annotated[Principal, Depends(require(*ROLES, confined=True))]) -> Caller:
    """Who these credentials stand for. Any role may ask."""
    patient = who.patients[0] if who.patients else None
    return Caller(
        name=who.author.name, reference=who.author.reference, roles=sorted(who.roles), patient=patient
    )


@router.get("/facilities")
def list_facilities(
    _who: Viewer,
    service: TheService,
    q: Annotated[str, Query(max_length=200, description="Words of a name, town, alias or AE title.")] = "",
) -> Facilities:
    """The facility directory, with the contacts as Collectors have corrected them."""
    known = (contact.facility for contact in service.contacts.all().values())
    return Facilities(facilities=facilities_named(q, known))


def facilities_named(query: str, facilities: Iterable[Facility]) -> list[Facility]:
    """Those that have each word in their AE title, name, town or aliases."""
    words = fold(query).split()

    def fits(one: Facility) -> bool:
        return all(word in fold(" ".join((one.ae_title, one.name, one.city, *one.aliases))) for word in words)

    return list(filter(fits, facilities))


# Events name any patient's cases, so none of their routes is open to a launch.
@router.get("/events")
def list_events(
    _who: Unconfined,
    inbox: TheInbox,
    state: Annotated[list[EventState] | None, Query(description="Failed and refused otherwise.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    before: Annotated[int | None, Query(description="The last `id` of the page before.")] = None,
) -> Events:
    """Refused messages and failed events, newest first."""
    if state:
        return Events(events=inbox.events(sorted(set(state)), limit=limit, before=before))
    return Events(events=inbox.problems(limit=limit, before=before))


@router.get("/events/{event_id}/content", response_class=Response)
def read_event_content(inbox: TheInbox, event_id: int, who: UnconfinedCollector) -> Response:
    """A refused message as it came. It may hold patient data, so it needs the role `collector`."""
    download = {"Content-Disposition": f'attachment; filename="event-{event_id}.txt"'}
    return Response(
        inbox.content(event_id, who.author), headers=download, media_type="application/octet-stream"
    )


@router.post("/events/{event_id}/retry")
def retry_event(inbox: TheInbox, event_id: int, _who: UnconfinedCollector) -> EventSummary:
    """Try a failed or waiting event again now, or read a refused message again."""
    return retry(inbox, event_id)


@router.post("/events/{event_id}/dismiss")
def dismiss_event(inbox: TheInbox, event_id: int, who: UnconfinedCollector) -> EventSummary:
    """Take a refused message or a failed event off the list."""
    return Problems(inbox).dismiss(event_id, who.author)


@router.post("/events/{event_id}/confirm")
def confirm_patient(inbox: TheInbox, event_id: int, who: UnconfinedCollector) -> EventSummary:
    """Say that a patient who came with another birth date is the one who has that number already."""
    return Problems(inbox).confirm(event_id, who.author)


@router.post("/workbench", response_model=CheckedDocument, response_model_exclude_unset=True)
def check_document(
    _who: Unconfined, draft: Draft, service: TheService, language: TheLanguage
) -> dict[str, Any]:
    """Run a pack's checks on a document and its source. No model is asked and nothing is stored."""
    case = read_case(dict(draft), "the request's body")
    return service.documents.reviewer.check_only(case).public(language)
