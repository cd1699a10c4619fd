"""From the bytes of an HL7 v2 message to its acknowledgement, the same over MLLP and HTTP."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress

from overread.domain.errors import Unavailable
from overread.intake.acks import Ack, acknowledge, is_served
from overread.intake.hl7 import MAX_MESSAGE_BYTES, Fault, Header, Message, NotStored, Refusal, read_header
from overread.intake.orders import (
    BOOKING_EVENTS,
    LABORATORY_SECTIONS,
    MAX_ORDERS,
    names_imaging,
    read_booking,
    read_orders,
)
from overread.intake.people import read_numbers, read_person
from overread.jobs.events import Event, MergeEvent, Person, ReportEvent
from overread.jobs.inbox import Inbox, Origin, Route
from overread.jobs.on_chart import letters
from overread.settings import Settings

logger = logging.getLogger(__name__)

_PROSE = ("TX", "FT", "ST")
_MEASURED = ("NM", "SN", "NA")
_EXCERPT_LETTERS = range(40, 200)


def receive_hl7(inbox: Inbox, data: bytes, sender: str, route: Route = "mllp") -> Ack:
    """It never raises, and answers ``AA`` only once all that the message asks for is durable."""
    with inbox.metrics.ack_seconds.time():
        ack = _receive(inbox, data, sender, route)
    inbox.metrics.acks.labels(ack.code).inc()
    return ack


def _receive(inbox: Inbox, data: bytes, sender: str, route: Route) -> Ack:
    settings, header = inbox.service.settings, None
    origin = Origin(route, sender, "not HL7 v2")
    try:
        header = read_header(data)
        origin = Origin(route, sender, f"{'^'.join(header.type)[:16]} {header.msh.get(10)[:200]}")
        if (read := _reader(header)) is None:
            inbox.pass_over(origin, "its type is not used", key=hashlib.sha256(data).hexdigest())
            return acknowledge(header, settings.timezone)
        if len(data) > MAX_MESSAGE_BYTES:
            raise Refusal(Fault.DATA_TYPE, f"the message is over the limit of {MAX_MESSAGE_BYTES:,} bytes")
        message = Message(data, header)
        if events := read(message, settings):
            inbox.accept(origin, events, key=_key(message))
        else:
            inbox.pass_over(origin, "it starts no review", key=_key(message))
        return acknowledge(header, settings.timezone)
    except Refusal as error:
        refusal = error
    except Unavailable as error:
        logger.error("a message could not be stored: %s", error)
        return acknowledge(header, settings.timezone, NotStored())
    except Exception:
        logger.exception("a message met an internal error")
        refusal = Refusal(Fault.INTERNAL, "internal error: the message was not accepted")
    logger.warning("a message was refused with %s: %s", refusal.code, refusal, extra={"sender": sender})
    with suppress(Unavailable):
        inbox.refuse(origin, f"{refusal.code}: {refusal}", data)
    return acknowledge(header, settings.timezone, refusal)


def _reader(header: Header) -> Callable[[Message, Settings], Sequence[Event]] | None:
    msh, (kind, event) = header.msh, header.type
    if not kind:
        raise msh.refusal(Fault.MISSING, 9, "the message type is missing")
    readers: dict[str, tuple[Callable[[Message, Settings], Sequence[Event]], tuple[str, ...]]] = {
        # Old senders leave out the event of a type that has only one.
        "ORM": (read_orders, ("O01", "")),
        "OMI": (read_orders, ("O23", "")),
        "OMG": (read_orders, ("O19", "")),
        "SIU": (read_booking, BOOKING_EVENTS),
        "ORU": (_read_report, ("R01", "")),
        "MDM": (_read_report, ("T02",)),
        "ADT": (_read_merge, ("A40",)),
    }
    if kind not in readers or event not in readers[kind][1]:
        return None
    for field, name in ((10, "control id"), (12, "version")):
        if not msh.get(field):
            raise msh.refusal(Fault.MISSING, field, f"the {name} is missing")
    if not is_served(header.version):
        raise msh.refusal(Fault.VERSION, 12, "only versions 2.x are handled")
    return readers[kind][0]


def _key(message: Message) -> str:
    """The same for a resend, which may be stamped anew; another for a control id that is used again."""
    named = [message.header.msh.raw(field) for field in (3, 4, 9, 10)]
    return hashlib.sha256("\r".join(named + message.lines[1:]).encode()).hexdigest()


def _people(message: Message, settings: Settings) -> list[Person]:
    pids = message.all("PID")
    if not 0 < len(pids) <= MAX_ORDERS:
        raise Refusal(Fault.SEGMENT, f"the message needs from 1 to {MAX_ORDERS} PID segments", "PID")
    return [read_person(pid, settings.timezone) for pid in pids]


def _read_report(message: Message, settings: Settings) -> list[ReportEvent]:
    people = dict.fromkeys(_people(message, settings))
    if _is_laboratory(message):
        return []
    places = {"TXA": (12, 14, 15, 16), "OBR": (2, 3), "ORC": (2, 3)}
    numbers = (segment.get(at) for segment in message.all(*places)[:20] for at in places[segment.name])
    texts = [obx.text(5) for obx in message.all("OBX")[:200] if obx.get(2).upper() in _PROSE]
    excerpt = letters(max(texts, key=len, default=""))[: _EXCERPT_LETTERS[-1]]
    known = tuple(dict.fromkeys(filter(None, numbers)))
    return [
        ReportEvent(person=person, numbers=known, excerpt=excerpt if len(excerpt) in _EXCERPT_LETTERS else "")
        for person in people
    ]


def _is_laboratory(message: Message) -> bool:
    """A blood count names no prior, and must not keep a case waiting. A pathology report may."""
    orders = message.all("OBR")[:MAX_ORDERS]
    if message.header.type[0] != "ORU" or any(names_imaging(obr.text(4, 2)[:500]) for obr in orders):
        return False
    sections = {obr.get(24).upper() for obr in orders}
    kinds = {obx.get(2).upper() for obx in message.all("OBX")}
    measured = not kinds.isdisjoint(_MEASURED) and kinds.isdisjoint(("TX", "FT", "ED", "RP"))
    return measured or (bool(sections) and sections <= LABORATORY_SECTIONS - {"SP", "CP"})


def _read_merge(message: Message, settings: Settings) -> list[MergeEvent]:
    people, merges = _people(message, settings), message.all("MRG")
    if len(merges) != len(people):
        raise Refusal(Fault.SEGMENT, "each PID of a merge needs its MRG segment", "MRG")
    events = []
    for survivor, mrg in zip(people, merges, strict=True):
        if not (numbers := read_numbers(mrg, 1) or read_numbers(mrg, 4)):
            raise mrg.refusal(Fault.MISSING, 1, "the merged patient has no identifier")
        events.append(MergeEvent(survivor=survivor, merged=Person(numbers=numbers)))
    return events
