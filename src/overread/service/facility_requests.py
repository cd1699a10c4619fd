"""The open requests by facility, and the one message that asks a facility for all that is due."""

import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from functools import cache, partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from overread.domain.actions import Author, ImageRequest, RecordRequest
from overread.domain.errors import Conflict, NotFound
from overread.domain.values import digest
from overread.ledger.records import override
from overread.service import audit_trail
from overread.service.case_records import Case
from overread.service.contacts import Contact, Reach
from overread.service.letters import Letters, birth_number, paragraphs
from overread.service.mail import send_mail
from overread.service.open_requests import INSURERS, NO_FACILITY, Listed, Wanted
from overread.service.refusals import Refusal
from overread.service.runtime import Service
from overread.service.worklist import CaseRow
from overread.settings.requests import RequestSettings
from overread.store.patients import AmbiguousPatient, read_patient

if TYPE_CHECKING:
    from holidays import HolidayBase

Stage = Literal["late", "to-ask", "received", "waiting"]
STAGES: tuple[Stage, ...] = ("late", "to-ask", "received", "waiting")
MAX_ITEMS = 50
"""On a facility's page, and so in one message. The rest follow once those are approved."""
_ITEMS_SHOWN, _FACILITIES_SHOWN = 5, 12
# Two Collectors who approve at once must not both send.
_approving = threading.Lock()


class Item(NamedTuple):
    row: CaseRow
    wanted: Wanted
    stage: Stage
    other: str | None
    """The patient's other case that has received it, or last asked for it."""


@dataclass(frozen=True)
class Group:
    facility: str
    """An AE title, ``NO_FACILITY`` or ``INSURERS``."""
    contact: Contact | None
    counts: dict[Stage, int]
    items: list[Item]
    """The most pressing."""

    @property
    def left_out(self) -> int:
        return sum(self.counts.values()) - len(self.items)


@dataclass(frozen=True)
class Part:
    """What a message says of one patient."""

    text: str
    items: list[Item]
    numbered: bool
    """Whether it gives a birth number."""

    @property
    def id(self) -> str:
        """Changes with the words, and when any of the items is asked for."""
        items = [(one.row.id, one.wanted.item, one.wanted.record) for one in self.items]
        return digest(self.text, items)[:16]


@dataclass(frozen=True)
class Message:
    subject: str
    opening: str
    parts: list[Part]
    closing: str


def late_before(now: datetime, settings: RequestSettings) -> datetime:
    """A request made at this moment or before has had its working days."""
    calendar, day, hour = _calendar(settings.holidays), now.date(), now.time()
    if not calendar.is_working_day(day):
        day, hour = calendar.get_nth_working_day(day, 1), time.min
    return datetime.combine(
        calendar.get_nth_working_day(day, -settings.request_working_days), hour, now.tzinfo
    )


@cache
def _calendar(country: str) -> "HolidayBase":
    from holidays import country_holidays  # it is slow to import, and most processes never need it

    return country_holidays(country)


class RequestsByFacility:
    """It spans patients, so it is not for a caller who is confined to one."""

    def __init__(self, service: Service, now: datetime | None = None) -> None:
        self._service, self._records = service, service.case_records
        self._late = late_before(now or datetime.now(service.settings.timezone), service.settings).timestamp()

    def groups(self) -> list[Group]:
        """Facilities with a late request first, then those not yet asked; of equals, the soonest needed."""
        by_facility: dict[str, list[Listed]] = defaultdict(list)
        for one in self._listed():
            by_facility[one.facility].append(one)
        shown = [one for each in [*by_facility.values()][:_FACILITIES_SHOWN] for one in each[:_ITEMS_SHOWN]]
        items, contacts = self._items(shown), self._service.contacts.all()
        return [
            Group(
                name,
                contacts.get(name),
                self._counts(listed),
                [one for one in items if one.wanted.facility == name],
            )
            for name, listed in by_facility.items()
        ]

    def group(self, facility: str, who: Author) -> Group:
        """One facility's, which leaves an ``AuditEvent``."""
        group = self._group(facility)
        if rows := [one.row for one in group.items]:
            audit_trail.record_list(self._service, who, f"requests to {facility}", rows)
        return group

    def message(self, group: Group) -> Message | None:
        """None if nothing is due. Patients have insurers of their own, so those get no common message."""
        if group.facility in (NO_FACILITY, INSURERS):
            return None
        due: dict[str, list[Item]] = defaultdict(list)
        for item in group.items:
            if item.stage in ("late", "to-ask") and item.row.patient:
                due[item.row.patient].append(item)
        letters = Letters(self._service.settings)
        parts = list(filter(None, (self._part(letters, *each) for each in due.items())))
        if not parts:
            return None
        return Message(letters.subject(), letters.say("opening_many"), parts, letters.closing())

    def approve(
        self, who: Author, facility: str, parts: Collection[str], opening: str, *, send_to: str | None = None
    ) -> list[str]:
        """Record the message, as it was shown, on each case, and give those.

        ``send_to``, the facility's e-mail as it was shown, has it sent first: if that fails, nothing is
        recorded. A case's record holds the message without the other patients.
        """
        if not parts:
            raise Refusal("no_patient_chosen", "parts")
        if not opening.strip():
            raise Refusal("no_request_text", "opening")
        with _approving:
            group = self._group(facility)
            message = self.message(group)
            chosen = [part for part in (message.parts if message else ()) if part.id in parts]
            if message is None or len(chosen) != len(set(parts)):
                raise Conflict("what is due from this facility has changed since you last saw it")
            # All is read before anything is sent, so that a store which is away stops it here.
            cases = {one.row.id: self._records.load(one.row.id) for part in chosen for one in part.items}
            requests: dict[str, list[ImageRequest | RecordRequest]] = defaultdict(list)
            for part in chosen:
                text = paragraphs([opening, part.text, message.closing])
                for row, wanted, *_ in part.items:
                    requests[row.id].append(_request(cases[row.id], wanted, text))
            how: dict[str, str | None] = {
                "channel": group.contact.reach.channel if group.contact else None,
                "sent_to": None,
            }
            if send_to is not None:
                text = paragraphs([opening, *(part.text for part in chosen), message.closing])
                how = {"channel": "email", "sent_to": self._send(group, send_to, message.subject, text)}
            for name, bodies in requests.items():
                drafts = [override(body.model_copy(update=how), who) for body in bodies]
                cases[name] = self._records.insist(cases[name], partial(self._records.append, drafts=drafts))
        for case in cases.values():
            self._service.requests.reconcile(case)
        return list(cases)

    def confirm_contact(self, who: Author, facility: str, reach: Reach, seen: str) -> Contact:
        contact = self._service.contacts.confirm(facility, reach, seen, who)
        details = {"facility": facility} | contact.reach.model_dump()
        event = audit_trail.case_event(self._service, "contact", who, "", None, details)
        audit_trail.record_briefly(self._service, [event])
        return contact

    def _send(self, group: Group, shown: str, subject: str, text: str) -> str:
        settings, reach = self._service.settings, group.contact and group.contact.reach
        if not settings.smtp_host:
            raise Refusal("no_smtp", "send_to")
        if not (reach and reach.addresses):
            raise Refusal("no_address", "send_to")
        if reach.email != shown:
            raise Conflict("the facility's address has changed since you last saw it")
        return ", ".join(send_mail(settings, reach.addresses, subject, text))

    def _part(self, letters: Letters, reference: str, items: list[Item]) -> Part | None:
        try:
            patient = read_patient(self._service.store, reference)
        except (NotFound, AmbiguousPatient):
            return None  # nobody is asked for a patient whose identity is in doubt
        # Two cases may need one exam. The sooner comes first, and names it.
        lines = {(one.wanted.what, one.wanted.name): one for one in reversed(items)}
        exams = sorted(letters.item(one.wanted, one.row) for one in lines.values())
        numbered = birth_number(patient, self._service.settings.birth_number_system) is not None
        return Part("\n".join([letters.patient(patient), *exams]), items, numbered)

    def _group(self, facility: str) -> Group:
        listed, contact = self._listed(facility), self._service.contacts.get(facility)
        if not (listed or contact or facility in (NO_FACILITY, INSURERS)):
            raise NotFound("that AE title is not in the facility directory")
        return Group(facility, contact, self._counts(listed), self._items(listed[:MAX_ITEMS]))

    def _listed(self, facility: str | None = None) -> list[Listed]:
        listed = self._records.open_requests.listed(self._records.open_since(), facility)
        return sorted(listed, key=lambda one: (STAGES.index(self._stage(one)), one[2:5]))

    def _items(self, listed: Sequence[Listed]) -> list[Item]:
        found = self._records.open_requests.read(listed)
        return [Item(row, wanted, self._stage(one), one.other) for one, row, wanted in found]

    def _counts(self, listed: Sequence[Listed]) -> dict[Stage, int]:
        stages = [self._stage(one) for one in listed]
        return {stage: stages.count(stage) for stage in STAGES}

    def _stage(self, one: Listed) -> Stage:
        if one.received:
            return "received"
        return "to-ask" if one.asked is None else "late" if one.asked <= self._late else "waiting"


def _request(case: Case, wanted: Wanted, text: str) -> ImageRequest | RecordRequest:
    if wanted.what == "images":
        return ImageRequest(prior=case.prior(wanted.item).candidate, facility=wanted.facility, text=text)
    return case.active.record_requests[wanted.item].body.model_copy(update={"text": text})
