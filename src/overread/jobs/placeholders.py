"""The row that shows an order on the worklist until its patient has been found in the store."""

from collections.abc import Iterable

from overread.domain.feed import spellings
from overread.domain.values import digest
from overread.jobs.events import OrderEvent
from overread.service.case_records import CaseRecords
from overread.service.worklist import CaseRow


def placeholder_for(event: OrderEvent, case_records: CaseRecords) -> CaseRow:
    person, trigger = event.person, event.trigger
    assert person is not None
    numbers = sorted((number.value, number.namespace, number.universal) for number in person.numbers)
    return CaseRow(
        id=digest("placeholder", trigger.kind, trigger.order, numbers)[:16],
        opened=case_records.real_today(),
        patient_name=person.name,
        patient_numbers=tuple(dict.fromkeys(number.value for number in person.numbers)),
        birth_date=person.birth_date,
        **case_records.trigger_fields(trigger),
    )


def same_order(rows: Iterable[CaseRow], event: OrderEvent) -> list[CaseRow]:
    """Of the rows with the order's number, those that share a number with the patient, if one is named."""
    return [
        row
        for row in rows
        if row.kind == event.trigger.kind
        and (
            event.person is None
            or any(spellings(one)[0] in event.person.values for one in row.patient_numbers)
        )
    ]
