"""Applying an HL7 order or booking to its case.

While the patient is unknown, each change is folded into the placeholder as it comes. All that then waits
is the search for the patient, so the order of changes cannot be disturbed by who is retried when.
"""

import time
from dataclasses import replace

from overread.domain.chart import Patient, Trigger
from overread.domain.feed import Person
from overread.jobs.events import OrderEvent
from overread.jobs.inbox import Inbox
from overread.jobs.on_feed import OnFeed
from overread.jobs.order_history import as_if_in_time, is_same_order, overtakers
from overread.jobs.order_numbers import OrderNumbers, moves_by_filler_number
from overread.jobs.placeholders import placeholder_for, same_order
from overread.jobs.turns import Due, Outcome
from overread.language.exams import modality_code
from overread.service.priors import updated_trigger
from overread.service.worklist import CaseRow, Filter
from overread.settings.intake import IntakeSettings
from overread.store.patients import AmbiguousPatient, read_patient

NO_CASE = "no case has this order number"
OVERTAKEN = "a newer message about this order came first, and stands"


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


class OnOrder:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox, self._feed = inbox, OnFeed(inbox)
        self._service = inbox.service
        self._records, self._numbers = inbox.service.case_records, OrderNumbers(inbox.service)

    def handle(self, due: Due, event: OrderEvent) -> Outcome:
        known_as = self._numbers.by_filler_number(event)
        if len({row.order for row in known_as}) > 1:
            cases = ", ".join(row.id for row in known_as)
            return Outcome("failed", f"the filler number fits several cases: {cases}")
        named = _with(event, order=known_as[0].order) if known_as else event
        before = self._inbox.turns.said_before(due, named)
        if (number := as_if_in_time(named, overtakers(named, before)).trigger.order) != named.trigger.order:
            # A newer message has given the placer number, by which alone others may have named the order.
            before = self._inbox.turns.said_before(due, _with(named, order=number))
        later = overtakers(named, before)
        meant = as_if_in_time(named, later)
        unnumbered = self._numbers.without_placer_number(meant)
        if self._numbers.join(meant, unnumbered, before) and not meant.trigger.cancelled:
            meant = meant.model_copy(update={"opens": True})
        self._drop_stray_placeholder(event, meant)
        outcome = self._handle(due, meant, before, unnumbered)
        return replace(outcome, cause=outcome.cause or OVERTAKEN) if later else outcome

    def _handle(
        self, due: Due, event: OrderEvent, before: list[OrderEvent], unnumbered: list[CaseRow]
    ) -> Outcome:
        numbered = list(self._records.worklist.all(Filter(order=event.trigger.order)))
        strays = [row for row in unnumbered if moves_by_filler_number(event) and not same_order([row], event)]
        if not numbered and not event.opens:
            if event.person:
                self._feed.learn(due, event.person, event.sent, diagnoses=event.diagnoses)
            return Outcome(cause=NO_CASE)
        rows = same_order(numbered, event)
        if (person := event.person) is None:
            return self._by_number_alone(rows, event)
        placeholder = self.placeholder(due, event)
        if due.waited and due.cases:
            if placeholder is None:
                return Outcome(cases=due.cases)
        elif placeholder:
            placeholder = self._fold(placeholder, event)
        try:
            patient, ambiguity = self._patient(due, event, person), None
        except AmbiguousPatient as error:
            patient, ambiguity = None, str(error)
        if patient and (earlier := self._under_merged_number(patient, event, numbered)):
            self._drop(placeholder)
            placeholder, numbered = self._fold(earlier, event), []
        if patient:
            misfiled = self._misfiled(patient, event, numbered, before) or self._misfiled(
                patient, event, strays, before
            )
            if misfiled and misfiled.trigger:
                # The diagnoses came from the wrong patient's record.
                kept = misfiled.trigger.model_copy(update={"reasons": (), "reference": None})
                event = event.model_copy(
                    update={"trigger": updated_trigger(kept, event.trigger), "opens": True}
                )
                # The new row first, which then holds all that a try after a crash needs.
                placeholder = self._fold(placeholder or self._shown(event), event)
                self._service.requests.reconcile(self._records.cancel(misfiled.id))
            row = self._adopt(patient, placeholder, event) if placeholder else self._apply(patient, event)
            return Outcome(cases=[row.id]) if row else Outcome(cause=NO_CASE)
        if placeholder is None and (rows or not event.opens):
            # The order's number and the patient's both fit a case whose patient was found another way.
            return self._by_number_alone(rows, event)
        return self._wait(placeholder or self._shown(event), person, ambiguity)

    def _patient(self, due: Due, event: OrderEvent, person: Person) -> Patient | None:
        """A FHIR server that lacks the patient may only be behind, and is given its time."""
        settings = self._service.settings
        in_time = time.time() - due.received < settings.report_wait_seconds
        if self._service.store.remote and in_time and self._service.identities.find(person) is None:
            return None
        return self._feed.learn(due, person, event.sent, diagnoses=event.diagnoses)[0]

    def _shown(self, event: OrderEvent) -> CaseRow:
        return self._records.worklist.add_placeholder(placeholder_for(event, self._records))

    def placeholder(self, due: Due, event: OrderEvent) -> CaseRow | None:
        if event.person is None:
            return None
        rows = same_order(self._records.worklist.all(Filter(order=event.trigger.order)), event)
        own = due.cases[0] if due.cases else placeholder_for(event, self._records).id
        return min((row for row in rows if row.patient is None), key=lambda row: row.id != own, default=None)

    def _drop_stray_placeholder(self, received: OrderEvent, meant: OrderEvent) -> None:
        """The row that was shown on receipt, where the order turns out to have another number or patient."""
        row = received.person and self._records.worklist.find(placeholder_for(received, self._records).id)
        if row and not (row.order == meant.trigger.order and same_order([row], meant)):
            self._drop(row)

    def _drop(self, placeholder: CaseRow | None) -> None:
        if placeholder:
            with self._service.database.write() as connection:
                self._records.worklist.drop_placeholder(connection, placeholder.id)

    def _under_merged_number(
        self, patient: Patient, event: OrderEvent, rows: list[CaseRow]
    ) -> CaseRow | None:
        """The order's placeholder, if it was shown under a record that has since been merged."""
        numbers, own = {one.value for one in patient.identifiers}, same_order(rows, event)
        waiting = (row for row in rows if row.patient is None and row.kind == event.trigger.kind)
        return next((row for row in waiting if row not in own and numbers & set(row.patient_numbers)), None)

    def _misfiled(
        self, patient: Patient, event: OrderEvent, numbered: list[CaseRow], before: list[OrderEvent]
    ) -> CaseRow | None:
        """The order's open case under another patient. Its decisions are about that patient, and stay."""
        if not event.moves or not all(is_same_order(older, event) for older in before):
            return None
        ours = {row.id for row in same_order(numbered, event)}
        rows = [row for row in numbered if row.kind == "exam" and self._records.is_open(row)]
        others = [row for row in rows if row.id not in ours and row.patient not in patient.references]
        has_own = any(row.patient in patient.references for row in rows)
        return others[0] if len(others) == 1 and not has_own else None

    def _by_number_alone(self, rows: list[CaseRow], event: OrderEvent) -> Outcome:
        rows = [row for row in rows if self._records.is_open(row)] or rows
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
        fields = self._records.trigger_fields(trigger)
        if cancelled != (row.state == "cancelled"):
            fields["progress"] = row.progress.cancelled() if cancelled else row.progress.requested(anew=True)
        return (
            row if row.model_copy(update=fields) == row else self._records.worklist.change(row.id, **fields)
        )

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
            row = self._records.worklist.update(placeholder.id, lambda row: row.of_patient(patient))
            return self._records.cancel(row.id).row
        trigger = _dated(placeholder.trigger, known, event).model_copy(update={"cancelled": cancelled})
        return self._service.priors.open(patient, trigger, placeholder=placeholder.id)

    def _wait(self, row: CaseRow, person: Person, ambiguity: str | None) -> Outcome:
        closed = row.last_day < self._records.open_since()
        if row.state == "cancelled" and (ambiguity or closed):
            return Outcome(cases=[row.id])
        if ambiguity or closed:
            cause = ambiguity or "the patient never reached the store"
            self._records.worklist.stall(row, "failed", cause)
            return Outcome("failed", cause, [row.id], person.values)
        cause = "the patient is not in the store"
        if not any(map(self._service.feed.authorities.is_known, person.numbers)):
            cause += ", or the setting hl7_authorities lacks the assigning authority of PID-3"
        self._records.worklist.stall(row, "waiting", cause)
        return Outcome("waiting", cause, [row.id], person.values)


def _with(event: OrderEvent, **said: object) -> OrderEvent:
    return event.model_copy(update={"trigger": event.trigger.model_copy(update=said)})


def _dated(trigger: Trigger, known: CaseRow | None, event: OrderEvent) -> Trigger:
    return (
        trigger
        if trigger.date or (known and known.day)
        else trigger.model_copy(update={"date": event.placed})
    )
