"""A stored review again, with its traces in the judge's seat: today's validation and checks, and no model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from overread.domain.actions import Rejudgement
from overread.domain.chart import Chart, Facility, Report
from overread.domain.documents import DocumentReview
from overread.domain.errors import BadInput, JudgeFailed, NotFound
from overread.domain.priors import Candidate, Mention, PriorsReview, Verdict
from overread.domain.trace import JudgeIdentity, Trace
from overread.domain.values import Value
from overread.judges.tools import Tool
from overread.ledger.basic import Entry
from overread.ledger.records import ReviewedDocument
from overread.priors.judge import PriorsJudge, Proposal, Question
from overread.priors.review import PriorsReviewer
from overread.priors.state import as_judged, priors_standing
from overread.service.case_records import Case
from overread.service.queries import Queries
from overread.service.runtime import Service


class Replay(Value):
    case: str
    record: str
    kind: str
    judge: str
    holds: bool
    before: str
    """The state as the judge left it, or a re-judge's label."""
    after: str
    differences: tuple[str, ...]
    changed: tuple[str, ...]
    """What has changed in the store since the review read it."""
    notes: tuple[str, ...] = ()


def standing_records(case: Case) -> list[Entry]:
    """The active review, and each re-judge whose verdict is active."""
    priors, document = case.active.priors, case.active.document
    ids = (
        [priors.record, *priors.verdict_records.values()] if priors else [document.record] if document else []
    )
    return [case.entry(id) for id in dict.fromkeys(ids)]


def replay(service: Service, case: Case, entry: Entry, pack: str | None = None) -> Replay:
    """``pack`` replaces the one that a document was reviewed with."""
    body, read = entry.record.body, Queries(service).versions_read(entry)
    notes = [] if read else ["No Provenance names what it read, so changes in the store cannot be told."]
    if isinstance(body, ReviewedDocument):
        before, after, differences = _document(service, case, entry, body, pack, notes)
    elif isinstance(body, PriorsReview | Rejudgement):
        then = Queries(service).as_it_stood(case, entry)
        chart = _as_read(Queries(service).chart(case), read, notes)
        if isinstance(body, PriorsReview):
            before, after, differences = _review(service, then, entry, body, chart)
        else:
            before, after, differences = _rejudge(service, then, entry, body, chart)
    else:
        raise BadInput(f"a record of the kind {body.kind} cannot be replayed; name a review or a re-judge")
    return Replay(
        case=case.id,
        record=entry.id,
        kind=body.kind,
        judge=", ".join(dict.fromkeys(trace.judge.name for trace in entry.traces())) or "checks alone",
        holds=before == after and not differences,
        before=before,
        after=after,
        differences=tuple(differences),
        changed=tuple(_changes(service, read)),
        notes=tuple(notes),
    )


@dataclass(frozen=True)
class _Recording:
    """A judge that gives the answers in some traces, and fails where they failed."""

    identity: JudgeIdentity
    traces: Sequence[Trace]
    built_in: PriorsJudge
    """Its readings are not stored, and are worked out again."""

    def mentions(self, reports: Sequence[Report], known: Sequence[Candidate], trace: Trace) -> list[Mention]:
        if self.identity.kind == "built-in":
            return self.built_in.mentions(reports, known, trace)
        return [
            mention
            for report in reports
            for mention in _answer(self._stored(trace.task, report.reference), list[Mention])
            if mention.report == report.reference
        ]

    def places(self, shortlists: Mapping[str, Sequence[Facility]], trace: Trace) -> dict[str, str | None]:
        if self.identity.kind == "built-in":
            return self.built_in.places(shortlists, trace)
        # Release 0.1.0 asked for one place at a time, and stored the bare pick.
        picks = {
            p: _answer(self._stored(trace.task, p), dict[str, str | None] | str | None) for p in shortlists
        }
        return {place: pick.get(place) if isinstance(pick, dict) else pick for place, pick in picks.items()}

    def verdicts(self, question: Question, tools: Sequence[Tool], trace: Trace) -> list[Proposal]:
        stored = self._stored(trace.task, trace.subject)
        # A citation is checked against what that run retrieved, not against today's index.
        trace.steps = stored.steps
        return list(_answer(stored, list[Proposal]))

    def _stored(self, task: str, subject: str) -> Trace:
        stored = next((t for t in self.traces if t.task == task and subject in t.subject.split("\n")), None)
        if stored is None:
            raise JudgeFailed("no stored trace answers this")
        return stored


def _answer(stored: Trace, shape: Any) -> Any:
    if stored.error:
        raise JudgeFailed(stored.error)
    try:
        return TypeAdapter(shape).validate_python(stored.answer)
    except ValidationError:
        raise JudgeFailed("the stored answer no longer has the form that is asked for") from None


def _review(
    service: Service, then: Case, entry: Entry, stored: PriorsReview, chart: Chart
) -> tuple[str, str, list[str]]:
    traces = [*Queries(service).traces_behind(then), *entry.traces()]
    second = next((t.judge for t in traces if t.task == "second-opinion"), None)
    reviewer = _reviewer(service, stored.judge, traces)
    if second or stored.judge.kind == "model":
        built_in = _built_in(service)
        reviewer = replace(reviewer, second_judge=_Recording(second or built_in.identity, traces, built_in))
    again = reviewer.review(stored.trigger, chart, amendments=then.active.amendments).review
    before, after = (priors_standing(one, as_judged(one)).state for one in (stored, again))
    return before, after, _differences(_said_of_priors(stored), _said_of_priors(again))


def _rejudge(
    service: Service, then: Case, entry: Entry, stored: Rejudgement, chart: Chart
) -> tuple[str, str, list[str]]:
    if then.active.priors is None:
        raise NotFound("the review that this re-judge belongs to is not in the ledger")
    review = then.active.priors.review.model_copy(update={"candidates": (stored.prior,)})
    reviewer = _reviewer(service, stored.judge, entry.traces())
    verdict, _ = reviewer.rejudge(review, chart, stored.prior.id, entry.record.note)
    said = [{f"prior {stored.prior.id}": _verdict(one)} for one in (stored.verdict, verdict)]
    return stored.verdict.label, verdict.label, _differences(*said)


def _reviewer(service: Service, judge: JudgeIdentity, traces: Sequence[Trace]) -> PriorsReviewer:
    return replace(
        service.priors.reviewer, judge=_Recording(judge, traces, _built_in(service)), second_judge=None
    )


def _built_in(service: Service) -> PriorsJudge:
    return service.priors.reviewer.second_judge or service.priors.reviewer.judge


def _document(
    service: Service, case: Case, entry: Entry, stored: ReviewedDocument, pack: str | None, notes: list[str]
) -> tuple[str, str, list[str]]:
    reviewer, review = service.documents.reviewer, stored.review
    try:
        rules = reviewer.catalogue.pack(pack or f"{review.pack}@{review.pack_version}")
    except BadInput:
        if pack:
            raise
        rules = reviewer.catalogue.pack(review.pack)
        notes.append(f"{review.pack}@{review.pack_version} is not installed, so version {rules.version} ran.")
    # The judges quoted the masked text, so the same identifiers must be masked again.
    subject = stored.case.model_copy(update={"patient": Queries(service).patient_of(case)})
    again = reviewer.replay(subject, review.model_copy(update={"traces": tuple(entry.traces())}), pack=rules)
    differences = _differences(_said_of_document(review), _said_of_document(again))
    return review.standing.state, again.standing.state, differences


def _as_read(chart: Chart, read: dict[str, str], notes: list[str]) -> Chart:
    """Without what reached the store later: the judge never saw that, and a new review will."""
    if not read:
        return chart
    parts: dict[str, Sequence[Any]] = {
        "diagnoses": chart.diagnoses,
        "studies": chart.studies,
        "reports": chart.reports,
        "claims": chart.claims,
    }
    newer = {one.reference for part in parts.values() for one in part if one.reference} - read.keys()
    if newer:
        notes.append(f"Left out, as newer than the review: {', '.join(sorted(newer))}.")
    kept = {name: tuple(one for one in part if one.reference not in newer) for name, part in parts.items()}
    return chart.model_copy(update=kept)


def _changes(service: Service, read: dict[str, str]) -> Iterator[str]:
    for reference, version in sorted(read.items()):
        if (now := Queries(service).version(reference)) is None:
            yield f"{reference} is no longer in the store"
        elif version and now != version:
            yield f"{reference} has changed since: version {version} was read, and it is now {now}"


def _said_of_priors(review: PriorsReview) -> dict[str, str]:
    said = {
        f"report {problem.report} ({problem.kind})": "for a person to read" for problem in review.problems
    }
    for report in {mention.report for mention in review.mentions}:
        said[f"mentions in {report}"] = "; ".join(
            _words(m.modality or "exam", m.date, m.status, m.facility)
            for m in review.mentions
            if m.report == report
        )
    for prior in as_judged(review):
        candidate, second = prior.candidate, prior.second_opinion
        said[f"prior {candidate.id} ({_words(candidate.modality, candidate.date)})"] = _words(
            _verdict(prior.verdict),
            candidate.availability,
            candidate.facility,
            f"second opinion {second.label}" if second else None,
            "repeated by the order" if candidate.id in review.repeats else None,
            between=", ",
        )
    return said


def _verdict(verdict: Verdict) -> str:
    cited = f"citing page {verdict.guideline.page}" if verdict.guideline else None
    return _words(verdict.label, "by fallback" if verdict.fallback else None, cited)


def _said_of_document(review: DocumentReview) -> dict[str, str]:
    said: dict[str, str] = {f"vote of {vote.role}": vote.verdict for vote in review.votes}
    said |= {f"score {name}": str(score) for name, score in review.scores.items()}
    for finding in review.findings:
        where = f"at {finding.span[0]}–{finding.span[1]}" if finding.span else f"({finding.id})"
        said[f"{finding.flag} {where}"] = finding.outcome
    return said


def _words(*parts: str | None, between: str = " ") -> str:
    return between.join(filter(None, parts))


def _differences(before: dict[str, str], after: dict[str, str]) -> list[str]:
    subjects = sorted(before.keys() | after.keys())
    return [
        f"{subject}: was {before.get(subject, 'not there')}; now {after.get(subject, 'not there')}"
        for subject in subjects
        if before.get(subject) != after.get(subject)
    ]
