"""One order is one case, whether a message names it by the placer's number, the filler's, or both."""

from collections.abc import Sequence
from functools import reduce

from overread.jobs.events import OrderEvent
from overread.jobs.order_history import as_written, is_same_order
from overread.jobs.placeholders import same_order
from overread.service.carried_decisions import carry_decisions
from overread.service.priors import updated_trigger
from overread.service.runtime import Service
from overread.service.worklist import CaseRow, Filter


class OrderNumbers:
    def __init__(self, service: Service) -> None:
        self._service, self._records, self._worklist = service, service.case_records, service.worklist

    def by_filler_number(self, event: OrderEvent) -> list[CaseRow]:
        """The cases, not yet closed, that a message means which has only radiology's own number."""
        if not event.lacks_placer_number:
            return []
        number = event.trigger.order
        own = same_order(self._worklist.all(Filter(order=number)), event)
        # A cancelled one may be the double of a case that has the placer number.
        if any(row.patient and row.state != "cancelled" for row in own):
            return []
        found = [
            row
            for row in self._worklist.all(Filter(accession=number, open_on=self._records.open_since()))
            if row.order != number and _has_filler_number(row, number)
        ]
        live = [row for row in found if row.kind == event.trigger.kind and row.state != "cancelled"]
        return same_order(found, event) or (live if moves_by_filler_number(event) and len(live) == 1 else [])

    def without_placer_number(self, event: OrderEvent) -> list[CaseRow]:
        """Of a message with both numbers: the cases of any patient that still go by its filler number."""
        return [
            row
            for number in (() if event.lacks_placer_number else event.numbers[1:])
            for row in self._worklist.all(Filter(order=number))
            if _has_filler_number(row, number)
        ]

    def join(self, event: OrderEvent, unnumbered: Sequence[CaseRow], before: Sequence[OrderEvent]) -> bool:
        """Leave the order one case, under the placer number. True if that takes a live one's place."""
        rows, replaced = same_order(unnumbered, event), False
        # With no patient named, a number that several patients' orders have tells nothing.
        for row in rows if event.person or len(rows) == 1 else ():
            assert row.trigger is not None
            placed = same_order(self._worklist.all(Filter(order=event.trigger.order)), event)
            theirs = (one for one in placed if event.person or _of_one_patient(one, row))
            kept = min(theirs, key=lambda one: one.patient is None, default=None)
            if kept and (kept.patient or not row.patient):
                replaced |= self._give_way(row, kept, event, before)
            elif kept or not placed:
                trigger = row.trigger.model_copy(update={"order": event.trigger.order})
                self._worklist.change(row.id, trigger=trigger)
        return replaced

    def _give_way(
        self, double: CaseRow, kept: CaseRow, event: OrderEvent, before: Sequence[OrderEvent]
    ) -> bool:
        """Each step can be repeated. The double is cancelled first, so that nobody decides on it later."""
        assert double.trigger is not None and kept.trigger is not None
        is_live = double.state != "cancelled"
        if is_live:
            said = (one.trigger for one in as_written(before) if is_same_order(one, event))
            both = reduce(updated_trigger, [kept.trigger, *said], double.trigger)
            both = both.model_copy(update={"order": kept.order, "cancelled": False})
            self._worklist.change(kept.id, **self._records.trigger_fields(both))
        if double.patient is None:
            with self._service.database.write() as connection:
                self._worklist.drop_placeholder(connection, double.id)
        else:
            cancelled = self._records.cancel(double.id)
            self._service.requests.reconcile(cancelled)
            self._service.requests.reconcile(carry_decisions(self._records, cancelled, kept.id))
        return is_live


def moves_by_filler_number(event: OrderEvent) -> bool:
    """Only a change that names an exam of ours, since a laboratory may count as radiology does."""
    return event.moves and event.opens


def _has_filler_number(row: CaseRow, number: str | None) -> bool:
    return row.trigger is not None and number in (row.trigger.filler, row.trigger.accession)


def _of_one_patient(one: CaseRow, other: CaseRow) -> bool:
    if one.patient and other.patient:
        return one.patient == other.patient
    return not set(one.patient_numbers).isdisjoint(other.patient_numbers)
