"""What each type of HL7 v2 message asks of us, as events."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from overread.domain.feed import FeedReport, PatientNumber, Person, Tie
from overread.intake.acks import is_served
from overread.intake.hl7 import Fault, Header, Message, Refusal, Segment
from overread.intake.orders import BOOKING_EVENTS, MAX_ORDERS, read_booking, read_orders
from overread.intake.people import read_conditions, read_numbers, read_person
from overread.intake.reports import DOCUMENT_EVENTS, REFERRAL_EVENTS, REFERRALS, read_referral, read_reports
from overread.jobs.events import ChartEvent, Event, MergeEvent, ReportEvent
from overread.settings import Settings

Reader = Callable[[Message, Settings], Sequence[Event]]

_ADMISSIONS = ("A01", "A04", "A05", "A08", "A28", "A31")
_MERGES = ("A18", "A30", "A34", "A36", "A39", "A40", "A46", "A47")
# An identifier, an account or a visit goes to another patient. Which reports go with it, no message says.
_MOVES = ("A35", "A41", "A42", "A43", "A44", "A45")
# Their PID is a question, or an echo of ours.
_NOT_STATEMENTS = ("ACK", "QRY", "QBP", "VXQ")


def reader_for(header: Header) -> Reader | None:
    """None for a type that we do not use."""
    msh, (kind, event) = header.msh, header.type
    if not kind:
        raise msh.refusal(Fault.MISSING, 9, "the message type is missing")
    if kind == "MDM" and not event:  # passed over, its document would be missing unseen
        raise msh.refusal(Fault.MISSING, 9, "the event is missing, here and in EVN-1")
    readers: list[tuple[str, tuple[str, ...], Reader]] = [
        # Old senders leave out the event of a type that has only one.
        ("ORM", ("O01", ""), _read_orders),
        ("OMI", ("O23", ""), _read_orders),
        ("OMG", ("O19", ""), _read_orders),
        ("SIU", BOOKING_EVENTS, read_booking),
        ("ORU", ("R01", "R03", "R30", "R31", "R32", ""), _read_reports),
        ("OUL", ("R21",), _read_reports),
        ("MDM", DOCUMENT_EVENTS, _read_reports),
        *((name, REFERRAL_EVENTS, _read_reports) for name in REFERRALS),
        ("ADT", _ADMISSIONS, _read_patients),
        ("ADT", _MERGES, _read_merges),
        ("ADT", _MOVES, _read_moves),
        ("ADT", ("A24", "A37"), _read_link),
    ]
    read = next((read for name, events, read in readers if name == kind and event in events), None)
    if read:
        for field, name in ((10, "control id"), (12, "version")):
            if not msh.get(field):
                raise msh.refusal(Fault.MISSING, field, f"the {name} is missing")
        if not is_served(header.version):
            raise msh.refusal(Fault.VERSION, 12, "only versions 2.x are handled")
    return read


def patient_updates(message: Message, settings: Settings) -> list[ChartEvent]:
    """Of a message that asks nothing else of us, and so is never refused."""
    with suppress(Refusal):
        if message.header.type[0] not in _NOT_STATEMENTS:
            return _read_patients(message, settings)
    return []


def _patients(message: Message) -> Iterator[tuple[Segment, list[Segment]]]:
    """Each PID with the segments that follow it. A lone patient has them all."""
    pids = message.all("PID")
    if not 0 < len(pids) <= MAX_ORDERS:
        raise Refusal(Fault.SEGMENT, f"the message needs from 1 to {MAX_ORDERS} PID segments", "PID")
    starts = [at for at, segment in enumerate(message.segments) if segment.name == "PID"]
    for pid, start, end in zip(pids, starts, [*starts[1:], None], strict=True):
        yield pid, message.segments if len(pids) == 1 else message.segments[start:end]


def _read_patients(message: Message, settings: Settings) -> list[ChartEvent]:
    # After a board's last PID, a DG1 could be anyone's.
    own = len(message.all("PID")) == 1 or message.header.type[0] in ("ADT", "ORU")
    return [
        ChartEvent(
            person=read_person(pid),
            sent=message.sent(settings.timezone),
            diagnoses=read_conditions(message, segments) if own else (),
        )
        for pid, segments in _patients(message)
    ]


def _read_orders(message: Message, settings: Settings) -> list[Event]:
    """A file that comes with an order is a referral, and is filed before the order is reviewed."""
    orders = read_orders(message, settings)
    enclosures: list[Event] = []
    if any(order.opens for order in orders) and message.all("OBX"):
        for event, (_, segments) in zip(_read_patients(message, settings), _patients(message), strict=True):
            files = [one for one in segments if one.name == "OBX" and one.get(2).upper() in ("ED", "RP")]
            report, content = read_referral(message, files, settings.timezone)
            if report.has_content or report.lacks_text:
                enclosures.append(event.model_copy(update={"reports": (report,), "fault": content.fault}))
    return [*enclosures, *orders]


def _read_reports(message: Message, settings: Settings) -> list[Event]:
    if message.header.type[0] == "MDM" and len(message.all("PID")) > 1:
        raise Refusal(Fault.SEGMENT, "a document has one PID segment", "PID", sequence=2)
    events: list[Event] = []
    for event, (_, segments) in zip(_read_patients(message, settings), _patients(message), strict=True):
        read = read_reports(message, segments, settings.timezone)
        reports = tuple(report for report, _ in read)
        fault = next((content.fault for _, content in read if content.fault), None)
        events.append(event.model_copy(update={"reports": reports, "fault": fault}))
        if any(report.is_only_announced for report in reports):
            events.append(_announcement(event.person, reports, segments))
    return events


def _announcement(person: Person, reports: Sequence[FeedReport], segments: Sequence[Segment]) -> ReportEvent:
    places = {"TXA": (14, 15, 16), "OBR": (2, 3), "ORC": (2, 3)}
    numbers = [number for report in reports for number in report.numbers]
    numbers += [segment.get(at) for segment in segments for at in places.get(segment.name, ())]
    return ReportEvent(person=person, numbers=tuple(dict.fromkeys(filter(None, numbers)))[:80])


def _read_merges(message: Message, settings: Settings) -> list[MergeEvent]:
    patients, merges = _read_patients(message, settings), message.all("MRG")
    if len(merges) != len(patients):
        raise Refusal(Fault.SEGMENT, "each PID of a merge needs its MRG segment", "MRG")
    events = []
    for patient, mrg in zip(patients, merges, strict=True):
        if not (numbers := _prior_numbers(mrg)):
            raise mrg.refusal(Fault.MISSING, 1, "the merged patient has no identifier")
        events.append(_tied(message, settings, "merge", *_told_apart(patient.person, numbers)))
    return events


def _read_moves(message: Message, settings: Settings) -> list[Event]:
    patients = _read_patients(message, settings)
    events: list[Event] = [*patients]
    for patient, (_, segments) in zip(patients, _patients(message), strict=True):
        named = dict.fromkeys(_prior_numbers(one) for one in segments if one.name == "MRG")
        pairs = (_told_apart(patient.person, numbers) for numbers in islice(filter(None, named), MAX_ORDERS))
        events += [_tied(message, settings, "link", *pair) for pair in pairs]
    return events


def _read_link(message: Message, settings: Settings) -> list[MergeEvent]:
    patients = _read_patients(message, settings)
    if len(patients) != 2:
        raise Refusal(Fault.SEGMENT, "a linking or unlinking needs two PID segments", "PID")
    one, other = (patient.person for patient in patients)
    if message.header.type[1] == "A24":
        return [_tied(message, settings, "link", one, other)]
    # By their numbers alone, since a merge may have given one the other's birth date.
    return [_tied(message, settings, "unlink", *_told_apart(Person(numbers=one.numbers), other.numbers))]


def _prior_numbers(mrg: Segment) -> tuple[PatientNumber, ...]:
    return read_numbers(mrg, 1) or read_numbers(mrg, 4)


def _told_apart(patient: Person, others: tuple[PatientNumber, ...]) -> tuple[Person, Person]:
    """PID-3 may list the numbers of both records, and MRG-1 one that both have."""
    others = _without(others, patient.numbers) or others
    rest = _without(patient.numbers, others) or patient.numbers
    if len({(one.namespace.casefold(), one.universal) for one in rest}) == 1:
        # A merge stays within one authority, which some senders name only in the PID.
        named = {"namespace": rest[0].namespace, "universal": rest[0].universal}
        others = tuple(
            one if one.namespace or one.universal else one.model_copy(update=named) for one in others
        )
    return patient.model_copy(update={"numbers": rest}), Person(numbers=others)


def _without(numbers: Sequence[PatientNumber], others: Sequence[PatientNumber]) -> tuple[PatientNumber, ...]:
    theirs = {(one.key, one.namespace.casefold(), one.universal) for one in others}
    return tuple(one for one in numbers if (one.key, one.namespace.casefold(), one.universal) not in theirs)


def _tied(message: Message, settings: Settings, tie: Tie, survivor: Person, merged: Person) -> MergeEvent:
    stamps = message.stamps(message.first("EVN").get(2), settings.timezone)
    return MergeEvent(survivor=survivor, merged=merged, tie=tie, stamps=stamps)
