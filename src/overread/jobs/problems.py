"""Messages that need a person: whom they are about, and putting them aside."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import sqlalchemy as sa

from overread.db.tables import announced_reports as _announced
from overread.db.tables import events as _events
from overread.domain.actions import Author
from overread.domain.chart import Patient
from overread.domain.errors import Conflict, OverreadError
from overread.domain.feed import Person
from overread.jobs.event_rows import CLOSED, UNDER_WAY
from overread.jobs.events import About, IdentityEvent
from overread.jobs.inbox import EventSummary, Inbox
from overread.service.runtime import Service
from overread.store.feed.patients import FeedPatient
from overread.store.patients import read_patient


class Problem(NamedTuple):
    event: EventSummary
    about: About | None
    rivals: Sequence[Patient]
    """Those who have its patient's number and are kept apart. A person may say that they are one."""


class Problems:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox, self._service, self._database = inbox, inbox.service, inbox.service.database

    def newest(self, *, limit: int, before: int | None = None) -> list[Problem]:
        events = self._inbox.problems(limit=limit, before=before)
        query = sa.select(_events.c.number, _events.c.about, _events.c.key)
        rows = self._database.rows(query.where(_events.c.number.in_([one.id for one in events])))
        found = {row.number: row for row in rows}
        problems = []
        for event, row in ((event, found[event.id]) for event in events if event.id in found):
            about = About.model_validate_json(row.about) if row.about else None
            problems.append(
                Problem(event, about, self._rivals(about) if about and _is_of_identity(row.key) else ())
            )
        return problems

    def _rivals(self, about: About) -> list[Patient]:
        with suppress(OverreadError):  # the page matters most while the store is away
            rivals = self._service.identities.rivals(
                Person(numbers=about.numbers, name=about.patient, birth_date=about.birth_date, sex=about.sex)
            )
            patients = (read_patient(self._service.store, one) for one in rivals)
            return list({one.reference: one for one in patients}.values())
        return []

    def waiting(self, *, limit: int) -> list[About]:
        """What the messages that have yet to be applied are about."""
        query = sa.select(_events.c.about).where(_events.c.state.in_(UNDER_WAY), _events.c.about.is_not(None))
        return list(map(About.model_validate_json, self._database.scalars(query.limit(limit))))

    def dismiss(self, event_id: int, who: Author) -> EventSummary:
        """It leaves the list. A case that it concerns stays as it is, unless a refused report held it."""
        event = self._inbox.event(event_id)
        if event.state not in ("failed", "refused"):
            raise Conflict("only a refused message or a failed event can be dismissed")
        self._inbox.audit("dismiss-message", who, event_id)
        this = (_events.c.number == event_id) & (_events.c.state == event.state)
        self._database.execute(_events.update().where(this), {"state": "dismissed", "message": None})
        if event.state == "refused":
            self._inbox.release(event_id)
        return self._inbox.event(event_id)

    def confirm(self, event_id: int, who: Author) -> EventSummary:
        """The person of this message is the patient who has their number, whatever else differs."""
        self._inbox.event(event_id)
        this = _events.c.number == event_id
        (row,) = self._database.rows(sa.select(_events.c.key, _events.c.body).where(this))
        if not (_is_of_identity(row.key) and row.body):
            raise Conflict("this event asks for no confirmation")
        self._inbox.audit("confirm-patient", who, event_id)
        confirmed = IdentityEvent.model_validate_json(row.body).model_copy(update={"confirmed": True})
        self._database.execute(_events.update().where(this), {"body": confirmed.model_dump_json()})
        return self._inbox.retry_event(event_id)


def forget_patient(service: Service, family: Sequence[FeedPatient]) -> int:
    """Empty the kept messages and events that name the patient, and give their number."""
    numbers = {number for record in family for number in record.numbers}
    keys, authorities = {number.key for number in numbers}, service.feed.authorities
    named = sa.or_(sa.false(), *(_events.c.about.contains(key, autoescape=True) for key in keys))
    with service.database.write() as connection:
        theirs = [
            row.number
            for row in connection.execute(sa.select(_events.c.number, _events.c.about).where(named)).all()
            if any(
                one.key == other.key and authorities.same_authority(one, other)
                for one in About.model_validate_json(row.about).numbers
                for other in numbers
            )
        ]
        erased = _events.c.number.in_(theirs)
        # Only its event can end the wait for an announced report, and that event ends here.
        waiting = sa.select(_events.c.number).where(erased, _events.c.state.in_((*UNDER_WAY, "refused")))
        connection.execute(_announced.delete().where(_announced.c.event.in_(waiting)))
        connection.execute(_events.update().where(erased), CLOSED | {"cause": "the patient was erased"})
    service.database.scrub()
    return len(theirs)


def _is_of_identity(key: str | None) -> bool:
    return str(key).startswith(IdentityEvent.KEY)
