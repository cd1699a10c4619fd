"""The messages about one order, in the order in which they were written rather than received."""

from collections.abc import Iterable
from functools import reduce

from overread.domain.feed import is_newer
from overread.jobs.events import OrderEvent
from overread.service.priors import updated_trigger


def overtakers(event: OrderEvent, applied: Iterable[OrderEvent]) -> list[OrderEvent]:
    """Of the messages that came before this one, those that were written after it. Oldest first."""
    later = [
        other for other in applied if is_newer(other.stamps, event.stamps) and is_same_order(event, other)
    ]
    return as_written(later)


def as_written(events: Iterable[OrderEvent]) -> list[OrderEvent]:
    return sorted(events, key=lambda event: [stamp.start for stamp in event.stamps])


def as_if_in_time(event: OrderEvent, later: Iterable[OrderEvent]) -> OrderEvent:
    """What the messages say together. A late one only fills in what the newer ones leave out."""
    return reduce(_followed_by, later, event)


def is_same_order(older: OrderEvent, newer: OrderEvent) -> bool:
    """Of two that share a number. Two systems can give one number to different patients' orders."""
    if older.person is None or newer.person is None or set(older.person.values) & set(newer.person.values):
        return True
    told_apart = (older.placer, newer.placer), (older.trigger.filler, newer.trigger.filler)
    return newer.moves and not any(first and second and first != second for first, second in told_apart)


def _followed_by(older: OrderEvent, newer: OrderEvent) -> OrderEvent:
    cancelled = newer.trigger.cancelled or (older.trigger.cancelled and not newer.opens)
    number = older.trigger.order if newer.lacks_placer_number else newer.trigger.order
    said = updated_trigger(older.trigger, newer.trigger)
    return older.model_copy(
        update={
            "person": newer.person or older.person,
            "trigger": said.model_copy(update={"cancelled": cancelled, "order": number}),
            "opens": (older.opens or newer.opens) and not cancelled,
            "moves": newer.moves,
        }
    )
