"""Whom and what a message is about, as far as even a broken one says."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from overread.domain.feed import Person
from overread.intake.hl7 import Header, Message, Refusal, read_header
from overread.intake.orders import MAX_ORDERS, is_order_control
from overread.intake.people import MAX_NUMBER, patient_name, patient_numbers
from overread.intake.reports import REFERRALS
from overread.jobs.events import About, RefusalEvent

_MAX_PARTS = 20
_REPORT_TYPES = ("MDM", "ORU", "OUL", *REFERRALS)
_NAMING_SEGMENT = re.compile(
    rb"(?:\A|[\r\n])[\x0b\xef\xbb\xbf \t]{0,9}((?:MSH|PID|TXA|OBR|RF1)[^\w\s][^\r\n]{0,8000})"
)


def about(message: Message) -> About:
    msh, pid, obr, txa = message.header.msh, *map(message.first, ("PID", "OBR", "TXA"))
    numbers = []
    for each in message.all("PID")[:_MAX_PARTS]:
        with suppress(Refusal):
            numbers += [one.model_copy(update={"value": one.key}) for one in patient_numbers(each)]
    places = {"ORC": (2, 3), "OBR": (2, 3), "SCH": (1, 2), "TXA": (12,), "RF1": (6,)}
    orders = (
        next(filter(None, (segment.get(at)[:MAX_NUMBER] for at in places[segment.name])), "")
        for segment in message.all(*places)[:_MAX_PARTS]
    )
    control = message.first("ORC").get(1).upper()
    exam = obr.text(4, 2) or obr.text(4) or txa.text(2, 2) or message.first("SCH").text(7, 2)
    return About(
        type="^".join(message.header.type)[:16],
        control_id=f"{msh.get(3)} {msh.get(10)}"[:MAX_NUMBER] if msh.get(10) else "",
        control=control if is_order_control(control) else "",
        patient=patient_name(pid),
        numbers=tuple(numbers),
        birth_date=pid.day(7),
        orders=tuple(dict.fromkeys(filter(None, orders))),
        # Without what a mended character set would change.
        issuer=re.sub(r"[^ -~]", "", f"{msh.get(4)} {txa.get(12, 2)}")[:MAX_NUMBER] if txa.get(12) else "",
        exam=exam[:MAX_NUMBER],
    )


def about_refused(data: bytes, header: Header | None) -> About | None:
    """Of its opening, in whatever character set that seems to be."""
    with suppress(Refusal):
        if header:
            opening = data[:4] + data[4:].partition(b"\rMSH")[0]
            return about(Message(opening, header, lenient=True))
    return None


def refused_reports(data: bytes) -> list[RefusalEvent]:
    """One for each patient who can be made out, wherever in a frame that is too long or holds too much."""
    lines = (found[1] for found in islice(_NAMING_SEGMENT.finditer(data), 4 * MAX_ORDERS))
    events: list[RefusalEvent] = []
    for part in re.split(rb"\r(?=MSH)", b"\r".join(lines)):
        with suppress(Refusal):
            if (header := read_header(part)).type[0] in _REPORT_TYPES:
                message = Message(part, header, lenient=True)
                name = next(iter(about(message).orders), header.msh.get(10)[:MAX_NUMBER])
                events += [RefusalEvent(person=person, name=name) for person in _people(message)]
    return events


def _people(message: Message) -> Iterator[Person]:
    """Without their names, which a wrong character set garbles."""
    for pid in message.all("PID"):
        with suppress(Refusal):
            if numbers := patient_numbers(pid):
                yield Person(numbers=numbers, birth_date=pid.day(7))
