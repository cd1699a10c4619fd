"""What a Collector can do. Each action appends one ``llm-override`` record that says who, when and why."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from overread.domain.actions import (
    WHOLE_DOCUMENT,
    Addition,
    Assignment,
    Author,
    DecidedLabel,
    Decision,
    FacilityCorrection,
    ImageRequest,
    Outcome,
    Rejudgement,
    Restoration,
    Ruling,
    Settlement,
    Statement,
)
from overread.domain.errors import BadInput, Conflict, LimitExceeded, NotFound
from overread.domain.priors import AddedPrior
from overread.domain.trace import Trace
from overread.language.exams import is_imaging, modality_code
from overread.ledger.records import Body, DocumentRestoration, Draft, ReviewedDocument, Tag
from overread.priors.directory import load_directory
from overread.priors.statement import read_statement
from overread.service.case_records import Case, CaseRecords, queued
from overread.service.documents import DocumentCases
from overread.service.priors import PriorsCases
from overread.service.requests import ImageRequests
from overread.settings.site import SiteSettings

MAX_NOTE = 10_000
# How each kind of open item can be settled. Uncertain and contested priors take a decision instead.
OUTCOMES: dict[str, tuple[Outcome, ...]] = {
    "missing": ("received", "same-as", "unobtainable"),
    "repeat": ("acknowledged",),
    "unreadable": ("acknowledged",),
    "mentions": ("acknowledged",),
    "overlooked": ("acknowledged",),
    "ledger": ("acknowledged",),
}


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
    ) -> None:
        self._settings = settings
        self._case_records = case_records
        self._priors = priors
        self._documents = documents
        self._requests = requests

    def decide(self, act: Act, prior: str, label: DecidedLabel | None) -> Case:
        """Give a prior its label, or with ``None`` withdraw the decision."""
        case = self._open(act)
        active = case.prior(prior)
        if label is None and active.given_by != "collector":
            raise BadInput("this prior has no decision to withdraw")
        return self._write(case, act, Decision(prior=active.candidate, label=label))

    def rejudge(self, act: Act, prior: str, watch: Callable[[Trace], None] | None = None) -> Case:
        """Ask the judge again about one prior, with the note. ``watch`` gets the trace while it fills."""
        case = self._open(act, why="a note for the judge")
        candidate, chart = case.prior(prior).candidate, self._priors.chart(case)
        assert case.active.priors is not None
        verdict, trace = self._priors.reviewer.rejudge(
            case.active.priors.review, chart, prior, act.note, watch
        )
        tags: tuple[Tag, ...] = ("llm-override", "llm-fallback") if verdict.fallback else ("llm-override",)
        body = Rejudgement(prior=candidate, verdict=verdict, judge=trace.judge)
        return self._append(
            case, Draft(body, act.who, tags, note=act.note, traces=(trace,)), read=chart.versions
        )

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

    def add_statement(self, act: Act, data: bytes, name: str) -> Case:
        """Add the insurer's statement. Only its imaging lines are kept: the rest is none of our business."""
        case = self._open_priors(act)
        claims = tuple(claim for claim in read_statement(data, name) if is_imaging(claim.procedure))
        return self._write(case, act, Statement(claims=claims), review=True)

    def add_prior(self, act: Act, prior: AddedPrior) -> Case:
        case = self._open_priors(act)
        _within_limit(prior.description + (prior.place or ""), "the prior's description")
        if not prior.description.strip():
            raise BadInput("say which exam it was")
        modality = prior.modality and modality_code(prior.modality)
        if prior.modality and not modality:
            raise BadInput(
                "the modality is not a DICOM code of an imaging exam, such as CT, MR, PT, US or DX"
            )
        if prior.date and case.row.day and prior.date.earliest > case.row.day.latest:
            raise BadInput("a prior cannot be later than the exam that it is for")
        self._require_facility(prior.facility)
        return self._write(
            case, act, Addition(prior=prior.model_copy(update={"modality": modality or None})), review=True
        )

    def correct_facility(self, act: Act, prior: str, facility: str | None) -> Case:
        case = self._open(act)
        self._require_facility(facility)
        return self._write(
            case, act, FacilityCorrection(prior=case.prior(prior).candidate, facility=facility), review=True
        )

    def settle(self, act: Act, item: str, subject: str, outcome: Outcome, study: str | None = None) -> Case:
        """Settle the open item of this ``kind`` and ``subject``; the outcome ``reopened`` undoes that."""
        case = self._open(act, why="a reason")
        if item not in OUTCOMES:
            raise BadInput(f"only these can be settled: {', '.join(OUTCOMES)}")
        if outcome not in (*OUTCOMES[item], "reopened"):
            raise BadInput(f"{item} is settled as one of: {', '.join(OUTCOMES[item])}")
        still_open = case.active.standing.open if case.active.standing else ()
        if outcome != "reopened" and not any(
            (one.kind, one.subject) == (item, subject) for one in still_open
        ):
            raise NotFound("this case has no such open item")
        priors = case.active.priors.priors if case.active.priors else ()
        if (outcome == "same-as") != (study is not None):
            raise BadInput("same-as, and no other outcome, names the study that we hold")
        if study and not any(prior.in_pacs and prior.candidate.study == study for prior in priors):
            raise BadInput("that is not one of this case's studies in PACS")
        prior = case.prior(subject).candidate if item in ("missing", "repeat") else None
        body = Settlement(item=item, subject=subject, prior=prior, outcome=outcome, study=study)
        return self._write(case, act, body, review=item == "missing" and outcome in ("same-as", "reopened"))

    def request_images(self, act: Act, prior: str, text: str) -> Case:
        """Approve the request for a missing prior, which writes its ``Task``."""
        case = self._open(act)
        active = case.prior(prior)
        _within_limit(text, "the request")
        if not active.missing:
            raise BadInput("only a relevant prior that is not in PACS can be requested")
        if not text.strip():
            raise BadInput("the request has no text")
        return self._write(
            case, act, ImageRequest(prior=active.candidate, facility=active.candidate.facility, text=text)
        )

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
        return self._append(case, draft, read=versions)

    def restore_document(self, act: Act, record: str) -> Case:
        case = self._open(act)
        older, active = case.entry(record).record.body, case.active.document
        if not isinstance(older, ReviewedDocument) or active is None:
            raise NotFound("that record is no review of this document")
        if older.case.document != active.reviewed.case.document:
            raise BadInput("that review was of an earlier text of the document")
        return self._write(case, act, DocumentRestoration(record=record))

    def _open(self, act: Act, *, why: str | None = None) -> Case:
        _within_limit(act.note, "the note")
        if why and not act.note.strip():
            raise BadInput(f"this needs {why}")
        case = self._case_records.load(act.case)
        if act.seen != case.head:
            raise Conflict("the case has changed since you last saw it")
        if case.active.standing is None:
            raise BadInput("this case has not been reviewed yet")
        if not self._case_records.is_open(case.row):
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
            raise BadInput("that AE title is not in the facility directory")

    def _write(self, case: Case, act: Act, body: Body, *, review: bool = False) -> Case:
        return self._append(case, Draft(body, act.who, ("llm-override",), note=act.note), review=review)

    def _append(self, case: Case, draft: Draft, *, read: Sequence[str] = (), review: bool = False) -> Case:
        case = self._case_records.append(
            case, [draft], read=read, change=queued if review else lambda row: row
        )
        self._requests.reconcile(case)
        return case


def _within_limit(text: str, what: str) -> None:
    if len(text) > MAX_NOTE:
        raise LimitExceeded(what, MAX_NOTE, "characters")
