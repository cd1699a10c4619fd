"""FHIR events that are pushed to us: a Subscription's rest-hook, and the ``$review`` operation."""

import time
from collections.abc import Iterator
from typing import Any

from overread.domain.errors import BadInput, LimitExceeded, NotFound
from overread.extract.json_values import parse_json
from overread.jobs.event_rows import Origin
from overread.jobs.events import ResourceEvent
from overread.jobs.inbox import EventSummary, Inbox
from overread.jobs.on_chart import CHART_TYPES
from overread.jobs.on_resource import TRIGGER_TYPES
from overread.service.queries import Queries
from overread.store import fields

MAX_NOTICES = 1000
"""Resources in one notification."""
REVIEWABLE = (*TRIGGER_TYPES, "DocumentReference", "Patient")
ANSWER_SECONDS = 15
"""How long ``$review`` waits for its cases to be opened."""

_LOOK_SECONDS = 0.02


def notify(inbox: Inbox, body: bytes, sender: str, about: str | None = None) -> int:
    """Store what a rest-hook says, and give the number of events. ``about`` is the ``Type/id`` of its URL.

    A notification that names no resource starts a poll.
    """
    if about is not None and fields.relative(about) != about:
        raise BadInput("the URL does not end in a resource's type and id")
    notices: dict[str, dict[str, Any] | None] = dict.fromkeys([about] if about else [])
    # Of an XML payload we need only know that it came.
    if body.strip() and not body.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"<"):
        try:
            notices |= _notices(parse_json(body, "the notification"), about)
        except BadInput as error:
            inbox.refuse(Origin("subscription", sender, about or "notification"), str(error), body)
            raise
    inbox.service.case_records.evidence.check_wanted.set()
    if not notices:
        inbox.poll_wanted.set()
        return 0
    kinds = (*CHART_TYPES, *TRIGGER_TYPES, "Binary")
    events = [
        ResourceEvent(reference=reference, payload=payload if kind in TRIGGER_TYPES else None)
        for reference, payload in notices.items()
        if (kind := reference.partition("/")[0]) in kinds
    ]
    with inbox.service.database.write(urgent=True) as connection:
        for event in events:
            inbox.add(connection, Origin("subscription", sender, event.reference), [event])
    inbox.on_accepted()
    return len(events)


def _notices(payload: Any, about: str | None) -> dict[str, dict[str, Any] | None]:
    kind = fields.string(payload, "resourceType") if isinstance(payload, dict) else ""
    if not kind:
        raise BadInput("the notification is not a FHIR resource")
    if kind == "Bundle" and about is None:
        entries = fields.objects(payload, "entry")
        if len(entries) > MAX_NOTICES:
            raise LimitExceeded("the notification", MAX_NOTICES, "resources")
        return dict(notice for entry in entries for notice in _entry(entry))
    payload = {"id": about.partition("/")[2]} | payload if about else payload
    reference = fields.valid_reference(payload)
    if reference is None or about not in (None, reference):
        raise BadInput("the resource needs a valid id, the same as in the URL")
    return {reference: payload}


def _entry(entry: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any] | None]]:
    """An entry of a notification bundle holds its resource, or only its URL, or the subscription's status."""
    resource = fields.first(entry, "resource")
    if fields.string(resource, "resourceType") in ("Parameters", "SubscriptionStatus"):
        return
    if reference := fields.valid_reference(resource):
        yield reference, resource
    elif reference := fields.tail(fields.string(entry, "fullUrl", "request.url")):
        yield reference, None


def named_in(body: bytes) -> str:
    """The reference that the body of a system-level ``$review`` gives."""
    parameters = parse_json(body, "the request")
    named = [one for one in fields.objects(parameters, "parameter") if one.get("name") == "resource"]
    if len(named) != 1 or not (url := fields.string(named[0], "valueReference.reference", "valueString")):
        raise BadInput("send Parameters with one `resource`, whose valueReference names what to review")
    return url


def request_review(inbox: Inbox, url: str, sender: str) -> EventSummary:
    """Ask for the review of a resource in the store, and wait until its cases are open, or a while."""
    queries = Queries(inbox.service)
    reference = queries.local_reference(url)
    if reference is None or reference.partition("/")[0] not in REVIEWABLE:
        raise BadInput(f"$review takes a resource of this store: one of {', '.join(REVIEWABLE)}")
    if queries.version(reference) is None:
        raise NotFound(f"{reference} is not in the store")
    origin = Origin("operation", sender, reference)
    (number,) = inbox.accept(origin, [ResourceEvent(reference=reference, requested=True)])
    deadline = time.monotonic() + ANSWER_SECONDS
    # Another machine may handle it, so only the database can say when.
    while not (event := inbox.event(number)).attempts and event.state == "pending":
        if time.monotonic() > deadline:
            break
        time.sleep(_LOOK_SECONDS)
    queries.await_reviews(event.cases)
    return event
