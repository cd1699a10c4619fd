"""What is under test: the service's own reviews, with one judge, policy and pack."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from overread.assets import code_fingerprint
from overread.documents.pack import Pack
from overread.documents.review import DocumentReviewer
from overread.domain.chart import Chart, Facility, Patient, Report, Study, Trigger
from overread.domain.documents import Finding, Vote
from overread.domain.errors import BadInput
from overread.domain.priors import Candidate, Mention, PlaceMatch, PriorsReview, ReportMentions
from overread.domain.standing import State
from overread.domain.trace import JudgeIdentity, Trace
from overread.domain.values import Value, digest
from overread.evaluation.cases import Case, DocumentsCase, LabelledSet, MentionsCase, PlaceCase, PriorsCase
from overread.judges.budget import Usage, estimate_tokens
from overread.judges.model import Model, Models
from overread.judges.tools import Tool
from overread.priors.builtin.judge import BuiltinJudge
from overread.priors.candidates import follow
from overread.priors.directory import Directory, load_directory
from overread.priors.judge import PriorsJudge, Proposal, Question
from overread.priors.model_judge import ModelJudge
from overread.priors.review import PriorsOutcome, PriorsReviewer
from overread.priors.state import as_judged, priors_standing
from overread.search.library import Library
from overread.settings import Settings

_TOKENS_A_VOTE = 150
_NO_ORDER = Trigger(kind="exam")
_NOBODY = Patient(reference="Patient/labelled")
_REVIEWING = ("documents", "domain", "evaluation", "judges", "language", "priors", "search")
# Every setting, besides the judges and the files, that can change an answer.
_DECIDING = {
    "language", "own_facility", "repeat_days", "model_url", "model_schema_with_tools", "council",
    "embeddings", "embedding_model",
}  # fmt: skip


class PriorAnswer(Value):
    label: str
    """A verdict's label, ``failed`` for a fallback, or ``absent`` where the review has no such prior."""
    reason: str = ""
    chance: float | None = None


class Answer(Value):
    """What a review said of one case: as much as grading needs."""

    state: State | None = None
    reason: str = ""
    failed: str | None = None
    away: bool = False
    """The model could not be reached, so asking again may go better."""
    priors: tuple[PriorAnswer, ...] = ()
    """One for each labelled prior."""
    mentions: tuple[Mention, ...] = ()
    facility: str | None = None
    findings: tuple[Finding, ...] = ()
    votes: tuple[Vote, ...] = ()
    backed_by_checks: bool = False


class Setup:
    """``pack`` replaces each document's own. Close it to release its models and indexes."""

    def __init__(self, settings: Settings, pack: str | Pack | None = None) -> None:
        self.settings = settings
        self.models = Models(settings)
        self._library = Library(settings)
        self.documents = DocumentReviewer(settings, self.models, self._library)
        self._pack = self.documents.catalogue.pack(pack) if isinstance(pack, str) else pack

    @cached_property
    def directory(self) -> Directory:
        return load_directory(self.settings)

    @cached_property
    def priors(self) -> PriorsReviewer:
        reviewer = PriorsReviewer.of(self.settings, self._library, self.models.default())
        return replace(reviewer, directory=self.directory)

    def packs(self, labelled: LabelledSet) -> list[Pack]:
        """Those that the set's documents get. A name that is no pack fails its own cases."""
        found = []
        for name in sorted({c.subject.pack for c in labelled.cases if isinstance(c, DocumentsCase)}):
            with suppress(BadInput):
                found.append(self._pack or self.documents.catalogue.pack(name))
        return found[:1] if self._pack else found

    def models_asked(self, labelled: LabelledSet) -> list[Model]:
        if labelled.kind == "documents":
            return [judge.model for pack in self.packs(labelled) for judge in self.documents.judges(pack)]
        return [model] if (model := self.models.default()) else []

    def describe(self, labelled: LabelledSet) -> dict[str, str]:
        models = ", ".join(dict.fromkeys(model.identity.name for model in self.models_asked(labelled)))
        if labelled.kind == "documents":
            packs = ", ".join(f"{pack.name}@{pack.version}" for pack in self.packs(labelled))
            return {"judge": models or "checks alone", "pack": packs}
        identity, policy = self.priors.judge.identity, self.priors.policy
        said = {"judge": f"{identity.name} {identity.version}"}
        if labelled.kind != "priors":
            return said | {"directory": f"{len(self.directory.facilities):,} facilities"}
        said["policy"] = f"{policy.name} {policy.version}"
        return said | ({"learned": self.settings.learned.name} if self.settings.learned else {})

    def fingerprint(self, labelled: LabelledSet) -> str:
        """Changes with anything that could change an answer on this set."""
        shared = (
            labelled.fingerprint,
            code_fingerprint(*_REVIEWING),
            self.settings.model_dump(include=_DECIDING),
        )
        if isinstance(first := labelled.cases[0], DocumentsCase):
            return digest(shared, [self.documents.key(first.subject, pack=p) for p in self.packs(labelled)])
        reviewer = self.priors
        guidelines = self._library.guidelines.fingerprint
        return digest(
            shared, reviewer.judge.identity, reviewer.policy, self.directory.fingerprint, guidelines
        )

    def answer(self, case: Case) -> Answer:
        try:
            if isinstance(case, DocumentsCase):
                return self._document(case)
            outcome = self._review(case, self.priors)
        except BadInput as error:
            return Answer(failed=str(error))
        return _of_priors(case, outcome) if isinstance(case, PriorsCase) else _of_reading(outcome)

    def estimate(self, case: Case) -> Usage:
        """About what ``answer`` would ask of models. It asks nothing."""
        with suppress(BadInput):
            if isinstance(case, DocumentsCase):
                prompts = self.documents.prompts(case.subject, pack=self._pack)
                return Usage(len(prompts), estimate_tokens(*prompts), _TOKENS_A_VOTE * len(prompts))
            if isinstance(self.priors.judge, ModelJudge):
                estimating = _Estimating(self.priors.judge)
                self._review(case, replace(self.priors, judge=estimating, second_judge=None))
                return estimating.usage
        return Usage()

    def close(self) -> None:
        self.models.close()
        self._library.close()

    def _review(self, case: PriorsCase | MentionsCase | PlaceCase, reviewer: PriorsReviewer) -> PriorsOutcome:
        if isinstance(case, PriorsCase):
            return reviewer.review(case.trigger, case.chart, amendments=case.amendments)
        if isinstance(case, MentionsCase):
            chart = Chart(patient=_NOBODY, reports=(case.report,))
        else:
            chart = Chart(patient=_NOBODY, studies=(Study(reference="ImagingStudy/1", place=case.place),))
        return replace(reviewer, judge=_MentionsOnly(reviewer.judge), second_judge=None).review(
            _NO_ORDER, chart
        )

    def _document(self, case: DocumentsCase) -> Answer:
        review = self.documents.review(case.subject, pack=self._pack)
        cause = next((vote.error for vote in review.votes if vote.error), "a check or a tool did not finish")
        return Answer(
            state=review.standing.state,
            reason=review.standing.reason.en,
            failed=cause if review.fallback else None,
            away=any(trace.away for trace in review.traces),
            findings=tuple(finding for finding in review.findings if finding.outcome == "confirmed"),
            votes=review.votes,
            backed_by_checks=review.standing.backed_by_checks,
        )


@dataclass(frozen=True)
class _MentionsOnly:
    """A judge that is asked only for mentions and places: verdicts would cost calls that nothing grades."""

    judge: PriorsJudge

    @property
    def identity(self) -> JudgeIdentity:
        return self.judge.identity

    def mentions(self, reports: Sequence[Report], known: Sequence[Candidate], trace: Trace) -> list[Mention]:
        return self.judge.mentions(reports, known, trace)

    def places(self, shortlists: Mapping[str, Sequence[Facility]], trace: Trace) -> dict[str, str | None]:
        return self.judge.places(shortlists, trace)

    def verdicts(self, question: Question, tools: Sequence[Tool], trace: Trace) -> list[Proposal]:
        return []


@dataclass
class _Estimating:
    """The built-in judge stands in for a model, to find which calls a review would make."""

    model: ModelJudge
    stand_in: BuiltinJudge = field(default_factory=BuiltinJudge)
    usage: Usage = field(default_factory=Usage)

    @property
    def identity(self) -> JudgeIdentity:
        return self.model.identity

    def mentions(self, reports: Sequence[Report], known: Sequence[Candidate], trace: Trace) -> list[Mention]:
        self.usage += self.model.estimate(reports=reports)
        return [mention for mention in self.stand_in.mentions(reports, known, trace) if not mention.doubtful]

    def places(self, shortlists: Mapping[str, Sequence[Facility]], trace: Trace) -> dict[str, str | None]:
        self.usage += self.model.estimate(places=shortlists)
        return self.stand_in.places(shortlists, trace)

    def verdicts(self, question: Question, tools: Sequence[Tool], trace: Trace) -> list[Proposal]:
        self.usage += self.model.estimate(question=question)
        return []


def _of_priors(case: PriorsCase, outcome: PriorsOutcome) -> Answer:
    review = outcome.review
    verdicts = {verdict.candidate: verdict for verdict in review.verdicts}
    by_study = {candidate.study: candidate for candidate in review.candidates if candidate.study}
    chances = _learned_chances(outcome)
    unread = _reading_failure(outcome)

    def answer(prior: Candidate) -> PriorAnswer:
        found = by_study.get(prior.study or "") or next(iter(follow(prior, review.candidates)), None)
        if found is None:
            return PriorAnswer(label="failed" if unread else "absent", reason=unread or "")
        verdict = verdicts[found.id]
        label = "failed" if verdict.fallback else verdict.label
        return PriorAnswer(label=label, reason=verdict.reason, chance=chances.get(found.id))

    standing = priors_standing(review, as_judged(review))
    rejected = "validation rejected a verdict" if review.fallback else None
    return Answer(
        state=standing.state,
        failed=review.failed or unread or rejected,
        away=outcome.judge_away,
        priors=tuple(answer(prior) for prior, _ in case.labels),
    )


def _of_reading(outcome: PriorsOutcome) -> Answer:
    review = outcome.review
    dropped = next((problem.cause for problem in review.problems), None)
    return Answer(
        failed=_reading_failure(outcome) or dropped,
        away=outcome.judge_away,
        mentions=review.mentions,
        facility=next((candidate.facility for candidate in review.candidates), None),
    )


def _reading_failure(outcome: PriorsOutcome) -> str | None:
    for judged in outcome.fresh:
        if isinstance(judged.result, ReportMentions | PlaceMatch) and judged.result.failed:
            return judged.result.failed
        if isinstance(judged.result, PlaceMatch) and judged.traces and judged.traces[0].rejections:
            return judged.traces[0].rejections[0].why
    return None


def _learned_chances(outcome: PriorsOutcome) -> dict[str, float | None]:
    """The built-in judge writes its working into its trace. A model's verdicts have no confidence."""
    trace = next(judged.traces[0] for judged in outcome.fresh if isinstance(judged.result, PriorsReview))
    if trace.judge.kind != "built-in" or not trace.raw_output:
        return {}
    return {row["candidate"]: row["learned_chance"] for row in json.loads(trace.raw_output[-1])}
