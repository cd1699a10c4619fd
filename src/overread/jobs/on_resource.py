"""Applying a new or changed FHIR resource. The store is asked afresh, so a late notice does no harm."""

import time
from dataclasses import replace

import sqlalchemy as sa

from overread.db.tables import applied_triggers as _applied
from overread.domain.chart import Patient, Trigger
from overread.domain.errors import BadInput, NotFound
from overread.domain.values import digest
from overread.jobs.events import ResourceEvent
from overread.jobs.inbox import STALE_ORDER, Inbox
from overread.jobs.on_chart import OnChart
from overread.jobs.on_order import starts_review, unless_replaced
from overread.jobs.turns import Due, Outcome
from overread.service.case_records import CaseRecords
from overread.service.priors import updated_trigger
from overread.service.worklist import CaseRow, Filter
from overread.store import fields
from overread.store.patients import AmbiguousPatient, read_patient
from overread.store.port import Resource
from overread.store.triggers import Order, read_triggers

TRIGGER_TYPES = {"ServiceRequest": "active", "Appointment": "booked", "List": "current"}
"""Each with its usual status while it is still to come."""


def is_long_past(trigger: Trigger, resource: Resource, records: CaseRecords) -> bool:
    """A store holds years of orders that nobody closed. One that is not booked has its day of writing."""
    booked = resource["resourceType"] != "ServiceRequest" or any(
        name.startswith("occurrence") for name in resource
    )
    since = records.open_since() if booked else records.today() - STALE_ORDER
    return trigger.date is not None and trigger.date.latest < since


class OnResource:
    def __init__(self, inbox: Inbox, chart: OnChart) -> None:
        self._service = inbox.service
        self._records = inbox.service.case_records
        self._chart = chart

    def handle(self, due: Due, event: ResourceEvent) -> Outcome:
        """``NotFound`` where something that the resource names has yet to reach the store."""
        kind = event.reference.partition("/")[0]
        resource = self._service.store.read(event.reference)
        if resource is None and (cases := self._gone(event.reference)):
            return Outcome(cause=f"{event.reference} has been deleted", cases=cases)
        if resource is not None and kind in TRIGGER_TYPES:
            outcome = self._trigger(resource, event)
            for case in outcome.cases:  # one that only a payload has told of cannot be missed
                self._records.evidence.amend(case, {event.reference: ""})
            return outcome
        if resource is None and kind in TRIGGER_TYPES:
            resource = event.payload
        if resource is None:
            late = time.time() - due.received >= self._service.settings.report_wait_seconds
            cause = f"{event.reference} is not in the store"
            return Outcome("failed" if late else "waiting", cause, awaits=[event.reference])
        if kind in TRIGGER_TYPES:
            return self._trigger(resource, event)
        if kind == "DocumentReference" and event.requested:
            return self._document(resource, event)
        cases = self._chart.changed([resource])
        if kind == "DocumentReference" and self._service.documents.is_ai_written(resource):
            outcome = self._document(resource, event)
            return replace(outcome, cases=list(dict.fromkeys([*cases, *outcome.cases])))
        if kind == "Patient" and event.requested:
            cases += self._active_triggers(event.reference)
        return Outcome(cases=list(dict.fromkeys(cases)))

    def prune(self) -> None:
        old = time.time() - self._service.settings.keep_events_days * 86_400
        self._service.database.execute(_applied.delete().where(_applied.c.applied < old))

    def _gone(self, reference: str) -> list[str]:
        """End the cases that a deleted resource had opened, and review those that had read it."""
        rows = self._records.resting_on([reference])
        for row in filter(self._records.is_open, rows):
            # A store that has lost the case's records too was restored, and nobody withdrew the order.
            if row.reference == reference and not self._records.load(row.id).chain.damage:
                self._cancel(row)
            else:
                self._records.request_review(row.id)
            self._records.evidence.amend(row.id, {}, forget=[reference])
        if rows:
            self._service.database.execute(_applied.delete().where(_applied.c.reference == reference))
        return [row.id for row in rows]

    def _document(self, resource: Resource, event: ResourceEvent) -> Outcome:
        try:
            row = self._service.documents.open(resource, backlog=event.backlog)
        except (NotFound, BadInput) as error:
            cases = [row.id for row in self._records.worklist.all(Filter(reference=event.reference))]
            names = fields.strings(resource, "subject.identifier.value")
            names += filter(None, [self._service.store.local(fields.string(resource, "subject.reference"))])
            return Outcome("waiting" if isinstance(error, NotFound) else "failed", str(error), cases, names)
        return Outcome(cases=[row.id] if row else [])

    def _active_triggers(self, reference: str) -> list[str]:
        """Open the cases of a patient's orders and bookings, and give those that are the patient's own."""
        patients = read_patient(self._service.store, reference).references
        for kind in ("ServiceRequest", "Appointment"):
            query = {"patient": ",".join(patients), "status": TRIGGER_TYPES[kind]}
            for resource in self._service.store.search(kind, query):
                self._trigger(resource, ResourceEvent(reference=fields.reference_to(resource)))
        return [row.id for row in self._records.open_cases(patients)]

    def _trigger(self, resource: Resource, event: ResourceEvent) -> Outcome:
        settings, database = self._service.settings, self._service.database
        content = digest(fields.content(resource))
        before = list(self._records.worklist.all(Filter(reference=event.reference)))
        last = database.scalar(sa.select(_applied.c.content).where(_applied.c.reference == event.reference))
        if last == content and not event.requested and all(row.patient for row in before):
            return Outcome(cause="it has not changed", cases=[row.id for row in before])
        orders = read_triggers(resource, self._service.store, settings.timezone, settings.mdt_types)
        past = orders and all(is_long_past(order.trigger, resource, self._records) for order in orders)
        numbered = (
            self._records.worklist.page(Filter(order=one.trigger.order)).rows
            for one in orders
            if one.trigger.order
        )
        if past and not event.requested and not before and not any(numbered):
            return Outcome(cause="its day is long past")
        rows: list[CaseRow] = []
        stuck: dict[str, CaseRow] = {}
        for order in orders:
            try:
                row = self._order(order.read_patient(self._service.store), order, event)
            except (NotFound, AmbiguousPatient) as error:
                row = self._placeholder(order, event, error)
                stuck |= {order.named_as or order.patient: row} if row and row.state != "cancelled" else {}
            rows += [row] if row else []
        cases = list(dict.fromkeys(row.id for row in rows))
        emptied = resource["resourceType"] == "List" and resource.get("status") in ("current", "retired")
        # A member who cannot be told apart just now may be one of those who had a case.
        whole = (orders or emptied) and not any(
            order.problem for order in orders if not order.trigger.cancelled
        )
        for row in before:
            # A placeholder is also given up when its order is over.
            dropped = row.patient is None or (whole and row.state != "cancelled")
            if dropped and row.id not in cases and self._records.worklist.find(row.id):
                self._cancel(row)
        if stuck:
            waits = any(row.state == "waiting" for row in stuck.values())
            return Outcome("waiting" if waits else "failed", next(iter(stuck.values())).cause, cases, stuck)
        if not cases:
            return Outcome(cause="it starts no review")
        applied = {"reference": event.reference, "content": content, "applied": time.time()}
        database.execute(database.upsert(_applied), applied)
        return Outcome(cases=cases)

    def _order(self, patient: Patient, order: Order, event: ResourceEvent) -> CaseRow | None:
        priors, trigger = self._service.priors, order.trigger
        known = priors.find(patient, trigger)
        placeholder = self._records.worklist.find(_placeholder_id(order))
        placeholder = None if placeholder and placeholder.patient else placeholder
        if not event.requested and not placeholder:
            if known is None and not starts_review(trigger, self._service.settings):
                return None
            trigger = unless_replaced(known.trigger if known else None, trigger, self._service.settings)
            if known and known.trigger and not trigger.cancelled:
                merged = updated_trigger(known.trigger, trigger)
                if known.state == "cancelled" and known.reference is None:
                    # HL7 has cancelled it, and the store is only now catching up with the order.
                    return self._records.worklist.change(known.id, **self._records.trigger_fields(merged))
                unchanged = merged == known.trigger and patient.asked_for == known.subject
                if unchanged and known.state != "cancelled":
                    return known
        if placeholder and trigger.cancelled and known is None:
            return self._cancel(placeholder)
        # HL7 may cancel it while we are here, and that must stand.
        reopens = known is not None and known.state == "cancelled"
        return priors.open(
            patient,
            trigger,
            placeholder=placeholder.id if placeholder else None,
            reopens=reopens,
            backlog=event.backlog,
        )

    def _placeholder(self, order: Order, event: ResourceEvent, error: Exception) -> CaseRow | None:
        row = self._records.worklist.find(_placeholder_id(order))
        if order.trigger.cancelled:
            return row and self._cancel(row)
        if row is None and not (event.requested or starts_review(order.trigger, self._service.settings)):
            return None
        said = self._records.trigger_fields(order.trigger)
        if row is None:
            row = CaseRow(id=_placeholder_id(order), opened=self._records.real_today(), **said)
            self._records.worklist.add_placeholder(row)
        elif row.trigger != order.trigger or row.state == "cancelled":
            row = self._records.worklist.change(row.id, progress=row.progress.requested(anew=True), **said)
        waits = isinstance(error, NotFound) and self._records.is_open(row)
        self._records.worklist.stall(row, "waiting" if waits else "failed", str(error))
        return self._records.worklist.get(row.id)

    def _cancel(self, row: CaseRow) -> CaseRow:
        case = self._records.cancel(row.id)
        if row.patient:
            self._service.requests.reconcile(case)
        return case.row


def _placeholder_id(order: Order) -> str:
    return digest("placeholder", order.trigger.reference, order.named_as or order.patient)[:16]
