"""Priors cases: one for each order or place on a board, whichever way it reaches us."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from overread.assets import code_fingerprint
from overread.domain.actions import Author
from overread.domain.chart import Chart, Gap, Patient, Trigger
from overread.domain.errors import BadInput, NotFound, Unavailable
from overread.domain.priors import PlaceMatch, PriorsReview, ReportMentions
from overread.domain.values import digest
from overread.judges.model import Model
from overread.ledger.fold import fold
from overread.ledger.fold_priors import ActivePriors
from overread.ledger.ledger import Ledger
from overread.ledger.records import Draft, Pointer
from overread.pacs.archives import Archives
from overread.pacs.charts import with_holdings
from overread.priors.directory import load_directory
from overread.priors.policy import Policy, load_policy
from overread.priors.reading import Judged, Reusable
from overread.priors.review import PriorsOutcome, PriorsReviewer
from overread.service.carried_additions import carried_additions
from overread.service.case_records import Case, CaseRecords, Reviewed
from overread.service.dismissals import copied_dismissals
from overread.service.evidence import RULES, versions_of
from overread.service.requests import ImageRequests
from overread.service.worklist import CaseRow, Filter
from overread.settings import Settings
from overread.store.charts import read_chart
from overread.store.portable import is_from_feed

logger = logging.getLogger(__name__)

AWAITS_REPORT = "a new report has been announced, and is not in the store yet"


class PriorsCases:
    def __init__(
        self,
        settings: Settings,
        case_records: CaseRecords,
        reviewer: PriorsReviewer,
        requests: ImageRequests,
        archives: Archives,
    ) -> None:
        self.reviewer = reviewer
        self._settings = settings
        self._records = case_records
        self._requests = requests
        self._archives = archives
        self._policy = reviewer.policy
        self._chosen_policy: Policy | None = None
        self._chosen_model: object = None

    def take_up(self, policy: Policy | None, model: Model | None, chosen_model: object) -> None:
        """What was chosen in the view. ``chosen_model`` names ``model``, unless that is the settings'."""
        reviewer = self.reviewer
        self._chosen_policy, self._chosen_model = policy, chosen_model
        self.reviewer = PriorsReviewer.of(reviewer.settings, reviewer.library, model, policy or self._policy)

    def forecast(self, case: Case, policy: Policy) -> tuple[ActivePriors, ActivePriors]:
        """The case under the policy in force and under ``policy``, with the decisions that stand."""
        if case.active.priors is None:
            raise NotFound("this case has not been reviewed")
        reviewer, review, chart = self.reviewer, case.active.priors.review, self.chart(case)
        before, after = (
            fold(case.chain, [Draft(reviewer.forecast(review, chart, one))]).priors
            for one in (reviewer.policy, policy)
        )
        assert before is not None and after is not None
        return before, after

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
        records = self._records
        self._cancel_under_other_patients(patient, trigger)
        with records.worklist.opening(patient.reference) as connection:
            row = known = self.find(patient, trigger)
            if placeholder and (known or trigger.cancelled):
                records.worklist.drop_placeholder(connection, placeholder)
            if not trigger.cancelled and (reopens or not known or known.state != "cancelled"):
                said = updated_trigger(known.trigger, trigger) if known and known.trigger else trigger
                fields = records.trigger_fields(said)
                # A later message may name the survivor of a merge. Only the order's own resource moves it.
                if trigger.reference or not (known and known.subject):
                    fields["subject"] = patient.asked_for
                row = known or CaseRow(
                    id=placeholder or self._new_id(patient, trigger), opened=records.real_today(), **fields
                )
                row = records.admit(connection, row, patient, fields, backlog=backlog)
        records.on_queued()
        if known and trigger.cancelled:
            records.worklist.update(known.id, lambda row: row.of_patient(patient))
            case = records.cancel(known.id)
            self._requests.reconcile(case)
            return case.row
        return row

    def find(self, patient: Patient, trigger: Trigger) -> CaseRow | None:
        """The case of this trigger: by its resource, or by its order number where one side came as HL7 v2."""
        worklist, kinds = self._records.worklist, [trigger.kind]
        rows = [*worklist.all(Filter(reference=trigger.reference, kinds=kinds))] if trigger.reference else []
        numbered = worklist.all(Filter(order=trigger.order, kinds=kinds)) if trigger.order else ()
        rows += [row for row in numbered if not (row.reference and trigger.reference)]
        # By the record that the order names, so that it is found the moment that a merge is undone.
        theirs = [row for row in rows if row.patient and (row.subject or row.patient) in patient.references]
        return min(theirs, key=lambda row: row.subject != patient.asked_for, default=None)

    def rules(self) -> str:
        """A digest of all that decides a review, apart from its order, its chart and the settings' model.

        A new model would cost a call for every open case at once, so each gets it at its next review.
        The view warns of that cost, so a model chosen there counts.
        """
        reviewer, settings = self.reviewer, self._settings
        try:
            policy = self._chosen_policy or load_policy(settings.policy)
        except BadInput as error:
            logger.warning("the policy stays as it was: %s", error)
        else:
            if policy != self._policy:
                self._policy, self.reviewer = policy, replace(reviewer, policy=policy)
        return digest(
            self.reviewer.policy,
            self._chosen_model,
            load_directory(settings).fingerprint,
            (reviewer.second_judge or reviewer.judge).identity,  # the built-in one, with what it has learned
            reviewer.library.guidelines.fingerprint,
            (settings.own_facility, settings.repeat_days, str(settings.timezone), settings.hl7_authorities),
            code_fingerprint("priors", "language", "extract", "store"),
        )

    def dated(self, rules: str, row: CaseRow) -> str:
        """It is longer on the day before the exam, so that the case is then read once more."""
        near = row.day and (row.day.earliest - self._records.today()).days in (0, 1)
        return f"{rules} on the eve" if near else rules

    def chart(self, case: Case) -> Chart:
        store, zone = self._records.ledger.store, self.reviewer.settings.timezone
        try:
            return read_chart(store, _subject(case), zone)
        except NotFound:
            if _subject(case) == case.row.patient:
                raise
            return read_chart(store, case.row.patient or "", zone)  # merged, and then deleted with its link

    def review(self, case: Case) -> Reviewed:
        records, asked, trigger = self._records, case.row.progress.asked, case.row.trigger
        assert trigger is not None
        rules = self.dated(self.rules(), case.row)
        chart = self._with_archives(self.chart(case))
        case = self._under(chart.patient, case)
        announced = records.evidence.announced(chart.patient.references)
        refused = records.evidence.refused(chart.patient.references) if announced else ()
        lacking = (
            Gap(kind="refused-report" if name in refused else "never-came", subject=name)
            for name, overdue in announced.items()
            if overdue
        )
        lost = records.feed_losses.gaps(chart.patient.references)
        chart = chart.model_copy(update={"gaps": (*chart.gaps, *lacking, *lost)})
        awaits = None if all(announced.values()) else AWAITS_REPORT
        sought = dict.fromkeys((*chart.patient.references, *chart.absent))
        rests_on = sought | versions_of(chart.versions) | {RULES: rules}
        new = records.evidence.replace(case.id, rests_on, keep=trigger.reference)
        cache = _LedgerCache(records.ledger, case, chart.patient)
        outcomes: list[PriorsOutcome] = []

        def write(case: Case) -> Case:
            if case.row.state == "cancelled":
                return case
            # After a conflict this runs again, for the Collector may have amended the case; the cache
            # then holds what was just judged, so no call is made twice.
            cache.case = case
            drafts = carried_additions(records, case, chart.patient.references)
            amendments = (fold(case.chain, drafts) if drafts else case.active).amendments
            outcomes.append(self.reviewer.review(trigger, chart, amendments=amendments, cache=cache))
            cache.unwritten |= {item.key: item for item in outcomes[-1].fresh if not item.fallback}
            drafts += _drafts(case, outcomes[-1], cache.unwritten)
            drafts += copied_dismissals(
                records, case, chart.patient.references, outcomes[-1].review.unexplained
            )
            return records.conclude(case, drafts, asked=asked, read=chart.versions, awaits=awaits)

        case = records.insist(case, write)
        self._requests.reconcile(case)
        if not new.isdisjoint(one for one in chart.patient.merged if not is_from_feed(one)):
            # What came for a merged record during this review could not yet be traced to the case.
            records.request_review(case.id, backlog=True)
        if not outcomes:
            return Reviewed(case)
        return Reviewed(case, outcomes[0].cached, outcomes[-1].review.fallback, outcomes[-1].judge_away)

    def _new_id(self, patient: Patient, trigger: Trigger) -> str:
        """The same each time, so that an order which comes back to a patient has its decisions again."""
        case = digest(patient.asked_for, trigger.kind, trigger.order, trigger.reference)[:16]
        while (taken := self._records.worklist.find(case)) and taken.state != "cancelled":
            case = digest(case)[:16]  # a merge has left it with another patient of the same board
        return case

    def _under(self, patient: Patient, case: Case) -> Case:
        """The case follows a merge, and its undoing."""
        subject = _subject(case) if _subject(case) in patient.references else patient.reference

        def moved(row: CaseRow) -> CaseRow:
            # Otherwise the order has moved meanwhile.
            same = (row.subject, row.patient) == (case.row.subject, case.row.patient)
            return row.of_patient(patient).model_copy(update={"subject": subject}) if same else row

        if moved(case.row) != case.row:
            self._records.worklist.update(case.id, moved)
        return Case(moved(case.row), case.chain, case.active)

    def _with_archives(self, chart: Chart) -> Chart:
        """Without our own PACS every prior would look missing, so the case waits for it."""
        holdings = self._archives.holdings(chart.patient)
        if away := next((each.away for each in holdings if each.archive.own and each.away), None):
            raise Unavailable(f"our PACS is away: {away.cause}")
        return with_holdings(chart, holdings)

    def _cancel_under_other_patients(self, patient: Patient, trigger: Trigger) -> None:
        """An order that was moved to another patient must not stay on the first one's list."""
        if trigger.reference and trigger.reference.startswith("ServiceRequest/"):
            for row in self._records.worklist.all(Filter(reference=trigger.reference)):
                if (
                    row.patient
                    and (row.subject or row.patient) not in patient.references
                    and row.state != "cancelled"
                ):
                    self._requests.reconcile(self._records.cancel(row.id))


def _subject(case: Case) -> str:
    """The first release's rows do not say, but a case's first record was written under it."""
    first = next((entry.record.patient for entry in case.chain.entries), None)
    return case.row.subject or first or case.row.patient or ""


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
