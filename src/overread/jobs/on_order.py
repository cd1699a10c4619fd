"""Applying an HL7 order or booking to its case.

While the patient is unknown, each change is folded into the placeholder as it comes. All that then waits
is the search for the patient, so the order of changes cannot be disturbed by who is retried when.
"""

from overread.domain.chart import Identifier, Patient, Trigger
from overread.jobs.events import OrderEvent, Person
from overread.jobs.inbox import Due, Outcome
from overread.jobs.placeholders import placeholder_for, same_order, show
from overread.language.exams import modality_code
from overread.service.priors import updated_trigger
from overread.service.runtime import Service
from overread.service.worklist import CaseRow, Filter
from overread.settings.intake import IntakeSettings
from overread.store.patients import AmbiguousPatient, find_patient, read_patient

NO_CASE = "no case has this order number"


def starts_review(trigger: Trigger, settings: IntakeSettings) -> bool:
    if trigger.kind == "mdt":
        return settings.trigger_mdt
    wanted = {modality_code(code) or code for code in settings.trigger_modalities}
    return trigger.unknown_exam or trigger.modality in wanted


def unless_replaced(known: Trigger | None, trigger: Trigger, settings: IntakeSettings) -> Trigger:
    """A CT that was changed to an X-ray is, for us, cancelled."""
    changed = known and trigger.modality and trigger.modality != known.modality
    gone = changed and not starts_review(trigger, settings)
    return trigger.model_copy(update={"cancelled": True}) if gone else trigger


def identify(service: Service, person: Person) -> Patient | None:
    """By identifier and assigning authority. An authority that is not mapped stands only for itself."""
    mapped = service.settings.hl7_authorities
    identifiers = []
    for number in person.numbers:
        names = [name for name in (number.universal, number.namespace) if name] or [""]
        names += [number.universal.removeprefix("urn:oid:")] if number.universal else []
        systems = [mapped[name] for name in names if name in mapped] + [names[0]]
        identifiers += [Identifier(system=system or None, value=number.value) for system in systems]
    return find_patient(service.store, identifiers)


class OnOrder:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._book = service.case_records

    def handle(self, due: Due, event: OrderEvent) -> Outcome:
        numbered = list(self._book.worklist.all(Filter(order=event.trigger.order)))
        if not numbered and not event.opens:
            return self._by_filler_number(event)
        rows = same_order(numbered, event)
        if event.person is None:
            return self._by_number_alone(rows, event)
        placeholder = self.placeholder(due, event)
        if due.waited and due.cases:
            if placeholder is None:
                return Outcome(cases=due.cases)
        elif placeholder:
            placeholder = self._fold(placeholder, event)
        try:
            patient, ambiguity = identify(self._service, event.person), None
        except AmbiguousPatient as error:
            patient, ambiguity = None, str(error)
        if patient:
            row = self._adopt(patient, placeholder, event) if placeholder else self._apply(patient, event)
            return Outcome(cases=[row.id]) if row else Outcome(cause=NO_CASE)
        if placeholder is None and (rows or not event.opens):
            # The order's number and the patient's both fit a case whose patient was found another way.
            return self._by_number_alone(rows, event)
        if placeholder is None:
            placeholder = placeholder_for(event, self._book)
            with self._service.database.write() as connection:
                self._book.worklist.add(connection, placeholder)
        return self._wait(placeholder, event.person, ambiguity)

    def placeholder(self, due: Due, event: OrderEvent) -> CaseRow | None:
        if event.person is None:
            return None
        rows = same_order(self._book.worklist.all(Filter(order=event.trigger.order)), event)
        own = due.cases[0] if due.cases else placeholder_for(event, self._book).id
        return min((row for row in rows if row.patient is None), key=lambda row: row.id != own, default=None)

    def _by_filler_number(self, event: OrderEvent) -> Outcome:
        """Radiology's own system may cancel by the number that it gave, which we keep as the accession."""
        trigger = event.trigger
        if not trigger.cancelled or trigger.order != trigger.accession:
            return Outcome(cause=NO_CASE)
        found = self._book.worklist.all(Filter(accession=trigger.order, open_on=self._book.open_since()))
        rows = [
            row for row in same_order(found, event) if row.trigger and row.trigger.accession == trigger.order
        ]
        if len(rows) != 1:
            several = f"the filler number fits several cases: {', '.join(row.id for row in rows)}"
            return Outcome("failed", several) if rows else Outcome(cause=NO_CASE)
        named = trigger.model_copy(update={"order": rows[0].order, "reference": rows[0].reference})
        return self._by_number_alone(rows, event.model_copy(update={"trigger": named}))

    def _by_number_alone(self, rows: list[CaseRow], event: OrderEvent) -> Outcome:
        rows = [row for row in rows if self._book.is_open(row)] or rows
        cases = [row.id for row in rows]
        if event.trigger.kind == "exam" and len({row.patient or row.id for row in rows}) > 1:
            return Outcome(
                "failed", f"the order number fits the cases of several patients: {', '.join(cases)}"
            )
        for row in rows:
            if row.patient is None:
                self._fold(row, event)
            else:
                self._apply(read_patient(self._service.store, row.patient), event)
        return Outcome(cause=None if rows else NO_CASE, cases=cases)

    def _fold(self, row: CaseRow, event: OrderEvent) -> CaseRow:
        assert row.trigger is not None
        news = unless_replaced(row.trigger, event.trigger, self._service.settings)
        cancelled = news.cancelled or (row.state == "cancelled" and not event.opens)
        trigger = row.trigger if cancelled else updated_trigger(row.trigger, news)
        fields = self._book.trigger_fields(trigger)
        if cancelled != (row.state == "cancelled"):
            fields["progress"] = row.progress.cancelled() if cancelled else row.progress.requested(anew=True)
        return row if row.model_copy(update=fields) == row else self._book.worklist.change(row.id, **fields)

    def _apply(self, patient: Patient, event: OrderEvent) -> CaseRow | None:
        known = self._service.priors.find(patient, event.trigger)
        if not event.opens and (known is None or known.state == "cancelled"):
            return known
        trigger = unless_replaced(known.trigger if known else None, event.trigger, self._service.settings)
        return self._service.priors.open(patient, _dated(trigger, known, event))

    def _adopt(self, patient: Patient, placeholder: CaseRow, event: OrderEvent) -> CaseRow | None:
        assert placeholder.trigger is not None
        cancelled = placeholder.state == "cancelled"
        known = self._service.priors.find(patient, placeholder.trigger)
        if cancelled and known is None:
            # It was acknowledged, so it stays on the list, now under its patient.
            row = self._book.worklist.update(placeholder.id, lambda row: row.of_patient(patient))
            return self._book.cancel(row.id).row
        trigger = _dated(placeholder.trigger, known, event).model_copy(update={"cancelled": cancelled})
        return self._service.priors.open(patient, trigger, placeholder=placeholder.id)

    def _wait(self, row: CaseRow, person: Person, ambiguity: str | None) -> Outcome:
        closed = row.last_day < self._book.open_since()
        if row.state == "cancelled" and (ambiguity or closed):
            return Outcome(cases=[row.id])
        if ambiguity or closed:
            cause = ambiguity or "the patient never reached the store"
            show(self._book, row, "failed", cause)
            return Outcome("failed", cause, [row.id], person.values)
        cause = "the patient is not in the store"
        mapped = self._service.settings.hl7_authorities
        if not any(number.universal or number.namespace in mapped for number in person.numbers):
            cause += ", or the setting hl7_authorities lacks the assigning authority of PID-3"
        show(self._book, row, "waiting", cause)
        return Outcome("waiting", cause, [row.id], person.values)


def _dated(trigger: Trigger, known: CaseRow | None, event: OrderEvent) -> Trigger:
    return (
        trigger
        if trigger.date or (known and known.day)
        else trigger.model_copy(update={"date": event.placed})
    )
