"""Priors cases: one for each order or place on a board, whichever way it reaches us."""

from collections.abc import Mapping, Sequence

from overread.domain.actions import Author
from overread.domain.chart import Chart, Patient, Trigger
from overread.domain.priors import PlaceMatch, PriorsReview, ReportMentions
from overread.domain.values import digest
from overread.ledger.ledger import Ledger
from overread.ledger.records import Draft, Pointer
from overread.priors.review import Judged, PriorsOutcome, PriorsReviewer, Reusable
from overread.service.case_records import Case, CaseRecords, Reviewed
from overread.service.requests import ImageRequests
from overread.service.worklist import CaseRow, Filter
from overread.store.charts import read_chart


class PriorsCases:
    def __init__(self, case_records: CaseRecords, reviewer: PriorsReviewer, requests: ImageRequests) -> None:
        self.reviewer = reviewer
        self._case_records = case_records
        self._requests = requests

    def open(
        self,
        patient: Patient,
        trigger: Trigger,
        *,
        placeholder: str | None = None,
        reopens: bool = True,
        backlog: bool = False,
    ) -> CaseRow | None:
        """Open, change or cancel the trigger's case; all but the last ask for its review.

        ``placeholder`` is the row that showed the order while its patient was unknown: it becomes the
        case, unless the order already has one. Cancelling an order that we never had gives none.
        """
        book = self._case_records
        self._cancel_under_other_patients(patient, trigger)
        with book.worklist.opening(patient.reference) as connection:
            row = known = self.find(patient, trigger)
            if placeholder and (known or trigger.cancelled):
                book.worklist.drop_placeholder(connection, placeholder)
            if not trigger.cancelled and (reopens or not known or known.state != "cancelled"):
                said = updated_trigger(known.trigger, trigger) if known and known.trigger else trigger
                fields = book.trigger_fields(said)
                new = (
                    placeholder
                    or digest(patient.reference, trigger.kind, trigger.order, trigger.reference)[:16]
                )
                row = book.admit(
                    connection,
                    known or CaseRow(id=new, opened=book.real_today(), **fields),
                    lambda row: row.of_patient(patient).model_copy(update=fields),
                    backlog=backlog,
                )
        book.on_queued()
        if known and trigger.cancelled:
            case = book.cancel(known.id)
            self._requests.reconcile(case)
            return case.row
        return row

    def find(self, patient: Patient, trigger: Trigger) -> CaseRow | None:
        """The case of this trigger: by its resource, or by its order number where one side came as HL7 v2."""
        rows = list(
            self._case_records.worklist.all(Filter(patients=patient.references, kinds=[trigger.kind]))
        )
        by_resource = (row for row in rows if trigger.reference and row.reference == trigger.reference)
        by_number = (
            row
            for row in rows
            if trigger.order and row.order == trigger.order and not (row.reference and trigger.reference)
        )
        return next(by_resource, None) or next(by_number, None)

    def chart(self, case: Case) -> Chart:
        return read_chart(
            self._case_records.ledger.store, case.row.patient or "", self.reviewer.settings.timezone
        )

    def review(self, case: Case) -> Reviewed:
        book, asked, trigger = self._case_records, case.row.progress.asked, case.row.trigger
        assert trigger is not None
        chart = self.chart(case)
        if (merged := case.row.of_patient(chart.patient)) != case.row:
            book.worklist.change(case.id, **merged.model_dump(include=_PATIENT_FIELDS))
            case = Case(merged, case.chain, case.active)
        cache = _LedgerCache(book.ledger, case, chart.patient)
        outcomes: list[PriorsOutcome] = []

        def write(case: Case) -> Case:
            if case.row.state == "cancelled":
                return case
            # After a conflict this runs again, for the Collector may have amended the case; the cache
            # then holds what was just judged, so no call is made twice.
            cache.case = case
            outcomes.append(
                self.reviewer.review(trigger, chart, amendments=case.active.amendments, cache=cache)
            )
            cache.unwritten |= {item.key: item for item in outcomes[-1].fresh if not item.fallback}
            drafts = _drafts(case, outcomes[-1], cache.unwritten)
            return book.conclude(case, drafts, asked=asked, read=chart.versions)

        case = book.insist(case, write)
        self._requests.reconcile(case)
        if not outcomes:
            return Reviewed(case)
        return Reviewed(case, outcomes[0].cached, outcomes[-1].review.fallback, outcomes[-1].judge_away)

    def _cancel_under_other_patients(self, patient: Patient, trigger: Trigger) -> None:
        """An order that was moved to another patient must not stay on the first one's list."""
        if trigger.reference and trigger.reference.startswith("ServiceRequest/"):
            for row in self._case_records.worklist.all(Filter(reference=trigger.reference)):
                if row.patient and row.patient not in patient.references and row.state != "cancelled":
                    self._requests.reconcile(self._case_records.cancel(row.id))


_PATIENT_FIELDS = {"patient", "patient_name", "patient_numbers", "birth_date"}


class _LedgerCache:
    """Earlier results: this case's own first, then those of the patient's other cases."""

    def __init__(self, ledger: Ledger, case: Case, patient: Patient) -> None:
        self.case = case
        self.unwritten: dict[str, Judged] = {}
        self._ledger = ledger
        self._patient = patient

    def __call__(self, keys: Sequence[str]) -> Mapping[str, Reusable]:
        found = {key: item.result for key, item in self.unwritten.items()}
        for entry in self.case.chain.entries:
            record = entry.record
            if record.key and "llm-cache" in record.tags and isinstance(record.body, Reusable):
                found[record.key] = record.body
        for entry in self._ledger.reusable(
            [key for key in keys if key not in found], self._patient.references
        ):
            # A review belongs to one case, whose chain must hold it.
            if entry.record.key and isinstance(entry.record.body, ReportMentions | PlaceMatch):
                found[entry.record.key] = entry.record.body
        return found


def _drafts(case: Case, outcome: PriorsOutcome, unwritten: Mapping[str, Judged]) -> list[Draft]:
    judge = Author(name=outcome.review.judge.name, kind="judge")
    written = {entry.record.key: entry.id for entry in case.chain.entries if "llm-cache" in entry.record.tags}
    fresh = {key: item for key, item in unwritten.items() if key not in written}
    fresh |= {item.key: item for item in outcome.fresh if item.fallback}
    active = None if case.active.cancelled else case.active.priors
    if outcome.judge_away and active and active.review == outcome.review:
        # A model that stays away is tried again and again; the first record of that says it all.
        fresh = {key: item for key, item in fresh.items() if not item.fallback}
    # Reviews go last, and of those the one that now holds.
    ordered = sorted(
        fresh.values(), key=lambda item: (isinstance(item.result, PriorsReview), item.key == outcome.key)
    )
    drafts = [
        Draft(
            item.result,
            judge,
            ("llm-fallback" if item.fallback else "llm-cache",),
            item.key,
            traces=item.traces,
        )
        for item in ordered
    ]
    displaced = any(isinstance(draft.body, PriorsReview) for draft in drafts)
    reused = outcome.cached and outcome.key in written
    if reused and (displaced or active is None or active.record != written[outcome.key]):
        drafts.append(Draft(Pointer(record=written[outcome.key]), tags=("llm-cache",)))
    return drafts


def updated_trigger(known: Trigger, new: Trigger) -> Trigger:
    """The newer word on an order. What it leaves out, the other route may have said."""
    given = {name: value for name, value in new if value}
    if new.description and new.description != known.description:
        given |= {"modality": new.modality, "body_site": new.body_site, "unknown_exam": new.unknown_exam}
    if new.date and new.date != known.date:
        given |= {"start": new.start}
    return known.model_copy(update=given)
