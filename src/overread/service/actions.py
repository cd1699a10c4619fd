"""What a Collector can do. Each action appends one ``llm-override`` record that says who, when and why."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import Literal

from overread.domain.actions import (
    WHOLE_DOCUMENT,
    Assignment,
    Author,
    DecidedLabel,
    Decision,
    Dispute,
    ErrorKind,
    FacilityCorrection,
    ImageRequest,
    Outcome,
    RecordRequest,
    Rejudgement,
    RequestEnd,
    Restoration,
    Ruling,
    Withdrawal,
)
from overread.domain.errors import BadInput, Conflict, LimitExceeded, NotFound
from overread.domain.priors import AddedPrior
from overread.domain.trace import Trace
from overread.ledger.fold import fold
from overread.ledger.records import Body, DocumentRestoration, Draft, ReviewedDocument, override
from overread.priors.directory import load_directory
from overread.service import additions, settling
from overread.service.case_records import Case, CaseRecords, queued
from overread.service.dismissals import own_dismissals
from overread.service.documents import DocumentCases
from overread.service.other_cases import review_other_cases
from overread.service.priors import PriorsCases
from overread.service.refusals import Refusal
from overread.service.requests import ImageRequests, is_reported
from overread.service.retrievals import Retrievals, under_way
from overread.settings.site import SiteSettings

MAX_NOTE = 10_000
# A re-judge is undone by a restore, and taking a case by releasing it.
CAN_TAKE_BACK = (
    "decision", "statement", "added-prior", "facility", "settlement", "request", "ruling", "withdrawal",
    "report-request", "statement-request", "request-end",
)  # fmt: skip


@dataclass(frozen=True)
class Act:
    """Who acts on which case, having last seen which record, and why."""

    case: str
    seen: str | None
    who: Author
    note: str = ""


class Actions:
    """Each method gives the case as it then stands, or raises ``Conflict`` if ``act.seen`` is stale."""

    def __init__(
        self,
        settings: SiteSettings,
        case_records: CaseRecords,
        priors: PriorsCases,
        documents: Callable[[], DocumentCases],
        requests: ImageRequests,
        retrievals: Retrievals,
    ) -> None:
        self._settings = settings
        self._records = case_records
        self._priors = priors
        self._documents = documents
        self._requests = requests
        self._retrievals = retrievals

    def decide(
        self, act: Act, prior: str, label: DecidedLabel | None, *, facility: str | EllipsisType | None = ...
    ) -> Case:
        """Give a prior its label, or with ``None`` withdraw the decision. ``facility`` corrects that too."""
        case = self._open(act)
        active = case.prior(prior)
        if label is None and active.given_by != "collector":
            raise BadInput("this prior has no decision to withdraw")
        bodies: list[Body] = [Decision(prior=active.candidate, label=label)]
        if facility is not ... and facility != active.candidate.facility:
            self._require_facility(facility)
            bodies.append(FacilityCorrection(prior=active.candidate, facility=facility))
        return self._write(case, act, *bodies)

    def rejudge(self, act: Act, prior: str, watch: Callable[[Trace], None] | None = None) -> Case:
        """Ask the judge again about one prior, with the note. ``watch`` gets the trace while it fills."""
        case = self._open(act, why="a note for the judge")
        if case.prior(prior).dropped:
            raise BadInput("no source names this prior any longer, so there is nothing to judge")
        candidate, chart = case.prior(prior).candidate, self._priors.chart(case)
        assert case.active.priors is not None
        verdict, trace = self._priors.reviewer.rejudge(
            case.active.priors.review, chart, prior, act.note, watch
        )
        body = Rejudgement(prior=candidate, verdict=verdict, judge=trace.judge)
        draft = override(body, act.who, act.note, (trace,), fallback=verdict.fallback)
        return self._append(case, [draft], read=chart.versions)

    def restore(self, act: Act, prior: str, record: str) -> Case:
        """Make the verdict that ``record`` gave this prior the active one. A decision still wins over it."""
        case = self._open(act)
        past = next((past for past in case.past_verdicts(prior) if past.record == record), None)
        if past is None:
            raise NotFound("that record gave this prior no verdict")
        restored = case.entry(record).record.body
        origin = restored.record if isinstance(restored, Restoration) else record
        body = Restoration(
            prior=case.prior(prior).candidate, record=origin, verdict=past.verdict, judge=past.judge
        )
        return self._write(case, act, body)

    def add_statement(self, act: Act, data: bytes, name: str, *, replaces: str | None = None) -> Case:
        """Add the insurer's statement, or put it in the place of the one that a record first added."""
        case, today = self._open_priors(act), self._records.today()
        return self._write(case, act, additions.statement(case, data, name, today, replaces))

    def omit_lines(self, act: Act, statement: str, lines: Collection[int]) -> Case:
        """Leave lines, counted from 1, out of the statement that a record first added."""
        case = self._open_priors(act)
        return self._write(case, act, additions.statement_without(case, statement, lines))

    def add_prior(
        self, act: Act, prior: AddedPrior, *, passage: str | None = None, replaces: str | None = None
    ) -> Case:
        """Add a prior, make one of an unexplained ``passage``, or edit the one that a record first added."""
        case, today = self._open_priors(act), self._records.today()
        _within_limit(prior.description + (prior.place or ""), "the prior's description")
        self._require_facility(prior.facility)
        added = additions.addition(case, prior, today, passage=passage, replaces=replaces)
        bodies: list[Body] = [added]
        # An earlier correction of the facility would otherwise win over the one chosen now.
        corrected = [
            one for one, _ in case.active.amendments.facilities if added.prior.source.key in one.keys
        ]
        if corrected and "facility" in prior.model_fields_set:
            bodies.append(FacilityCorrection(prior=corrected[-1], facility=prior.facility))
        return self._write(case, act, *bodies)

    def correct_facility(self, act: Act, prior: str, facility: str | None) -> Case:
        case = self._open(act)
        self._require_facility(facility)
        return self._write(
            case, act, FacilityCorrection(prior=case.prior(prior).candidate, facility=facility)
        )

    def settle(
        self,
        act: Act,
        item: str,
        subject: str,
        outcome: Outcome,
        study: str | None = None,
        prior: str | None = None,
    ) -> Case:
        """Settle the open item of this ``kind`` and ``subject``; the outcome ``reopened`` undoes that."""
        case = self._open(act)
        if item != "unexplained" and not act.note.strip():
            raise Refusal("no_reason", "note")
        if outcome == "reopened":
            return self._write(case, act, *settling.reopening(case, item, subject))
        return self._write(case, act, settling.settlement(case, item, subject, outcome, study, prior))

    def take_back(self, act: Act, records: Sequence[str]) -> Case:
        """Undo the actions in these records.

        An action often starts a review, which is no reason to refuse its undoing: only what a person has
        done since ``act.seen`` is a conflict.
        """
        with suppress(Conflict):  # that review may end at this very moment
            return self._take_back(act, records)
        return self._take_back(act, records)

    def request_images(self, act: Act, prior: str, text: str) -> Case:
        """Approve the request for a missing prior, which writes its ``Task``."""
        case = self._open(act)
        active = case.prior(prior)
        _within_limit(text, "the request")
        if not active.missing:
            raise BadInput("only a relevant prior that is not in PACS can be requested")
        if not text.strip():
            raise Refusal("no_request_text", "text")
        return self._write(
            case, act, ImageRequest(prior=active.candidate, facility=active.candidate.facility, text=text)
        )

    def request_report(self, act: Act, prior: str, facility: str, text: str) -> Case:
        """For a study that we hold. With no text it waits for the next message to that facility."""
        case = self._open_priors(act)
        active = case.prior(prior)
        _within_limit(text, "the request")
        self._require_facility(facility)
        if not (active.in_pacs and active.candidate.study):
            raise BadInput("only the report of a study that we hold is requested by itself")
        if is_reported(active.candidate, self._priors.chart(case)):
            raise Refusal("has_report", "prior")
        body = RecordRequest(
            kind="report-request", prior=active.candidate, facility=facility, text=text.strip()
        )
        return self._write(case, act, body)

    def request_statement(self, act: Act, text: str) -> Case:
        case = self._open_priors(act)
        _within_limit(text, "the request")
        if not text.strip():
            raise Refusal("no_request_text", "text")
        return self._write(case, act, RecordRequest(kind="statement-request", text=text))

    def end_request(self, act: Act, end: RequestEnd) -> Case:
        case = self._open_priors(act)
        if (request := case.active.record_requests.get(end.item)) is None or request.outcome:
            raise NotFound("this case has no such open request")
        return self._write(case, act, end)

    def dispute(self, act: Act, prior: str, error: ErrorKind) -> Case:
        """A doctor's word against a verdict, which brings the case back to a Collector."""
        case = self._open(act)
        active = case.prior(prior)
        if error == "other" and not act.note.strip():
            raise Refusal("no_reason", "note")
        body = Dispute(prior=active.candidate, label=active.label, judge=active.judge, error=error)
        return self._write(case, act, body)

    def retrieve(self, act: Act, prior: str) -> Case:
        """Ask for a partner's study to be fetched into our PACS, unless that is under way."""
        case = self._open(act)
        request = self._retrievals.request(case, prior)
        if any(other.study == request.study for other in under_way(case).values()):
            return case
        return self._write(case, act, request)

    def take(self, act: Act, *, taken: bool = True) -> Case:
        """Show colleagues who has the case. It locks nobody out."""
        return self._write(self._open(act), act, Assignment(taken=taken))

    def rule(self, act: Act, subject: str, label: Literal["defect", "no-defect"] | None) -> Case:
        """Rule on one finding or on ``WHOLE_DOCUMENT``, or with ``None`` withdraw the ruling."""
        case = self._open(act)
        document = case.active.document
        findings = {finding.id for finding in document.reviewed.review.findings} if document else set()
        if document is None or subject not in {WHOLE_DOCUMENT, *findings, *document.rulings}:
            raise NotFound("this case has no such finding")
        if label is None and subject not in document.rulings:
            raise BadInput("there is no ruling to withdraw")
        return self._write(case, act, Ruling(subject=subject, label=label))

    def rejudge_document(self, act: Act) -> Case:
        case = self._open(act, why="a note for the judges")
        if case.active.document is None:
            raise BadInput("this is not a document's case")
        draft, versions = self._documents().rejudge(case, act.who, act.note)
        return self._append(case, [draft], read=versions)

    def restore_document(self, act: Act, record: str) -> Case:
        case = self._open(act)
        older, active = case.entry(record).record.body, case.active.document
        if not isinstance(older, ReviewedDocument) or active is None:
            raise NotFound("that record is no review of this document")
        if older.case.document != active.reviewed.case.document:
            raise BadInput("that review was of an earlier text of the document")
        return self._write(case, act, DocumentRestoration(record=record))

    def _take_back(self, act: Act, records: Sequence[str]) -> Case:
        case = self._records.load(act.case)
        ids = [entry.id for entry in case.chain.entries]
        if act.seen in ids:
            since = case.chain.entries[ids.index(act.seen) + 1 :]
            if not any(one.record.author.kind == "person" for one in since):
                act = replace(act, seen=case.head)
        self._open(act, case)
        entries = {entry.id: entry for entry in map(case.entry, records)}
        if not entries:
            raise BadInput("there is nothing to take back")
        for entry in entries.values():
            if entry.record.body.kind not in CAN_TAKE_BACK:
                raise BadInput(f"only these records can be taken back: {', '.join(CAN_TAKE_BACK)}")
            if entry.id in case.active.taken_back:
                raise BadInput("that has been taken back already")
        return self._write(case, act, Withdrawal(records=tuple(entries)))

    def _open(self, act: Act, case: Case | None = None, *, why: str | None = None) -> Case:
        _within_limit(act.note, "the note")
        if why and not act.note.strip():
            raise BadInput(f"this needs {why}")
        case = case or self._records.load(act.case)
        if act.seen != case.head:
            raise Conflict("the case has changed since you last saw it")
        if case.active.standing is None:
            raise BadInput("this case has not been reviewed yet")
        if not self._records.is_open(case.row):
            raise BadInput(
                "this case is cancelled" if case.row.state == "cancelled" else "this case has closed"
            )
        return case

    def _open_priors(self, act: Act) -> Case:
        case = self._open(act)
        if case.row.kind == "document":
            raise BadInput("a document's case has no priors")
        return case

    def _require_facility(self, ae_title: str | None) -> None:
        if ae_title is not None and load_directory(self._settings).get(ae_title) is None:
            raise Refusal("no_facility", "facility")

    def _write(self, case: Case, act: Act, *bodies: Body) -> Case:
        return self._append(case, [override(body, act.who, act.note) for body in bodies])

    def _append(self, case: Case, drafts: Sequence[Draft], *, read: Sequence[str] = ()) -> Case:
        amended = fold(case.chain, drafts).amendments != case.active.amendments
        after = self._records.append(case, drafts, read=read, change=queued if amended else lambda row: row)
        self._requests.reconcile(after)
        if _said_of_patient(after) != _said_of_patient(case):
            review_other_cases(self._records, after)
        return after


def _said_of_patient(case: Case) -> tuple[object, ...]:
    return own_dismissals(case).keys(), case.active.additions, case.active.statements


def last_action(case: Case) -> list[str]:
    """The records of the newest action by a person, if it can be taken back."""
    own = [entry for entry in case.chain.entries if entry.record.author.kind == "person"]
    together = [entry for entry in own if entry.record.created == own[-1].record.created]
    return [entry.id for entry in together if entry.record.body.kind in CAN_TAKE_BACK]


def _within_limit(text: str, what: str) -> None:
    if len(text) > MAX_NOTE:
        raise LimitExceeded(what, MAX_NOTE, "characters")
