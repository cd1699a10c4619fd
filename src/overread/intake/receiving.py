"""From the bytes of an HL7 v2 message to its acknowledgement, the same over MLLP and HTTP."""

import hashlib
import logging
from contextlib import suppress

from overread.domain.errors import BadInput, Unavailable
from overread.intake.about import about, about_refused, refused_reports
from overread.intake.acks import Ack, acknowledge
from overread.intake.hl7 import MAX_MESSAGE_BYTES, Fault, Header, Message, NotStored, Refusal, read_header
from overread.intake.messages import patient_updates, reader_for
from overread.jobs.event_rows import Origin, Route
from overread.jobs.inbox import MAX_KEPT_BYTES, EventSummary, Inbox

logger = logging.getLogger(__name__)


def receive_hl7(inbox: Inbox, data: bytes, sender: str, route: Route = "mllp") -> Ack:
    """It never raises, and answers ``AA`` only once all that the message asks for is durable."""
    with inbox.metrics.ack_seconds.time(), inbox.receiving():
        ack = _receive(inbox, data, Origin(route, sender, "not HL7 v2"))
    inbox.metrics.acks.labels(ack.code).inc()
    return ack


def retry(inbox: Inbox, event_id: int) -> EventSummary:
    """A failed event runs again. A refused message is read again, as an upgrade may have helped."""
    if (refused := inbox.refused(event_id)) is None:
        return inbox.retry_event(event_id)
    origin, data = refused
    if len(data) >= MAX_KEPT_BYTES:
        raise BadInput("only the start of this message was kept: send it anew")
    try:
        _accept(inbox, data, read_header(data), origin)
    except Refusal as error:
        raise BadInput(f"{error}; mend the message and send it anew") from None
    return inbox.close(event_id, "it was read again, and accepted")


def _receive(inbox: Inbox, data: bytes, origin: Origin) -> Ack:
    zone, header = inbox.service.settings.timezone, None
    try:
        header = read_header(data)
        origin = origin._replace(label=f"{'^'.join(header.type)[:16]} {header.msh.get(10)[:200]}")
        inbox.silence.heard()
        _accept(inbox, data, header, origin)
        return acknowledge(header, zone)
    except Refusal as error:
        refusal = error
    except Unavailable as error:
        logger.error("a message could not be stored: %s", error)
        return acknowledge(header, zone, NotStored())
    except Exception:
        logger.exception("a message met an internal error")
        refusal = Refusal(Fault.INTERNAL, "internal error: the message was not accepted")
    logger.warning(
        "a message was refused with %s: %s", refusal.code, refusal, extra={"sender": origin.sender}
    )
    with suppress(Unavailable):
        origin = origin._replace(about=about_refused(data[:MAX_KEPT_BYTES], header))
        inbox.refuse(origin, f"{refusal.code}: {refusal}", data, refused_reports(data))
    return acknowledge(header, zone, refusal)


def _accept(inbox: Inbox, data: bytes, header: Header, origin: Origin) -> None:
    settings, read = inbox.service.settings, reader_for(header)
    try:
        if len(data) > MAX_MESSAGE_BYTES:
            raise Refusal(Fault.DATA_TYPE, f"the message is over the limit of {MAX_MESSAGE_BYTES:,} bytes")
        message = Message(data, header)
    except Refusal:
        if read:
            raise
        inbox.pass_over(origin, "its type is not used", key=hashlib.sha256(data).hexdigest())
        return
    origin = origin._replace(about=about(message))
    if read and (events := read(message, settings)):
        inbox.accept(origin, events, key=_key(message))
    else:
        why = "it starts no review" if read else "its type is not used"
        inbox.pass_over(origin, why, patient_updates(message, settings), key=_key(message))


def _key(message: Message) -> str:
    """The same for a resend, which may be stamped anew; another for a control id that is used again."""
    named = [message.header.msh.raw(field) for field in (3, 4, 9, 10)]
    return hashlib.sha256("\r".join(named + message.lines[1:]).encode()).hexdigest()
