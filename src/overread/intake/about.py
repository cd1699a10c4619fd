"""Whom and what a message is about, as far as even a broken one says."""

from contextlib import suppress

from overread.intake.hl7 import Header, Message, Refusal
from overread.intake.orders import is_order_control
from overread.intake.people import MAX_NUMBER, patient_name, patient_numbers
from overread.jobs.events import About

_MAX_PARTS = 20


def about(message: Message) -> About:
    msh, pid, obr, txa = message.header.msh, *map(message.first, ("PID", "OBR", "TXA"))
    numbers = []
    for each in message.all("PID")[:_MAX_PARTS]:
        with suppress(Refusal):
            numbers += [one.model_copy(update={"value": one.key}) for one in patient_numbers(each)]
    places = {"ORC": (2, 3), "OBR": (2, 3), "SCH": (1, 2), "TXA": (12,)}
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
        exam=exam[:MAX_NUMBER],
    )


def about_refused(data: bytes, header: Header | None) -> About | None:
    """Of its opening, in whatever character set that seems to be."""
    with suppress(Refusal):
        if header:
            opening = data[:4] + data[4:].partition(b"\rMSH")[0]
            return about(Message(opening, header, lenient=True))
    return None
