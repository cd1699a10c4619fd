"""The priors review: from a trigger and a chart to verdicts, with their traces.

It knows nothing of HTTP, the queue or the ledger, so every caller gets the same review.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self, TypeVar

from overread.domain.chart import Chart, Trigger
from overread.domain.priors import (
    Amendments,
    Candidate,
    Mention,
    PlaceMatch,
    PriorsReview,
    ReportMentions,
    ReportProblem,
    Verdict,
)
from overread.domain.trace import Trace
from overread.domain.values import digest
from overread.judges.model import Model
from overread.language.diagnoses import index_date
from overread.language.exams import repeats
from overread.priors.builtin.judge import BuiltinJudge
from overread.priors.candidates import gather, reading_of
from overread.priors.checked_judge import CheckedJudge
from overread.priors.directory import Directory, load_directory
from overread.priors.exam_records import exam_records, imaging_claims
from overread.priors.judge import PriorsJudge, Question
from overread.priors.learning.learned import load_learned
from overread.priors.model_judge import ModelJudge
from overread.priors.overlooked import overlooked
from overread.priors.places import names_our_own
from overread.priors.policy import Policy, load_policy
from overread.search.library import Library
from overread.settings.site import SiteSettings

# Raise it when merging or validation changes, so that no result of the old rules is reused.
RULES_VERSION = 1
# Calls that one review has waiting at a time; the model's own cap decides how many are sent.
_PARALLEL_CALLS = 4

Reusable = ReportMentions | PlaceMatch | PriorsReview
Cache = Callable[[Sequence[str]], Mapping[str, Reusable]]
"""Gives the earlier results of this patient that it has for these keys."""

_Part = TypeVar("_Part", ReportMentions, PlaceMatch)


class Judged(NamedTuple):
    """A result that a judge has just given."""

    key: str
    result: Reusable
    traces: tuple[Trace, ...]
    fallback: bool


@dataclass(frozen=True)
class PriorsOutcome:
    key: str
    review: PriorsReview
    cached: bool
    fresh: tuple[Judged, ...]
    """What was not in the cache: mentions, place matches and, last, the review itself."""
    judge_away: bool = False


@dataclass(frozen=True)
class PriorsReviewer:
    settings: SiteSettings
    library: Library
    policy: Policy
    judge: PriorsJudge
    second_judge: PriorsJudge | None = None
    directory: Directory | None = None
    """Where not given, the site's, which may be loaded anew while a service runs."""

    @classmethod
    def of(cls, settings: SiteSettings, library: Library, model: Model | None) -> Self:
        """As the settings describe it: the built-in judge, or ``model`` with that judge's second opinion."""
        learned = load_learned(settings.learned) if settings.learned else None
        built_in = BuiltinJudge(learned, settings.language)
        policy = load_policy(settings.policy)
        if model is None:
            return cls(settings, library, policy, built_in)
        return cls(settings, library, policy, ModelJudge(model, learned, settings.language), built_in)

    def review(
        self,
        trigger: Trigger,
        chart: Chart,
        *,
        amendments: Amendments | None = None,
        cache: Cache | None = None,
    ) -> PriorsOutcome:
        amendments = amendments or Amendments()
        run = _Run(CheckedJudge(self.judge, trigger, chart, self.library), cache or (lambda _keys: {}))
        found = self._mentions(run, chart)
        mentions = [mention for report in found for mention in report.mentions]
        matches = self._places(run, chart.patient.reference, _places_named(chart, mentions, amendments))
        facilities = {match.place: match.facility for match in matches}
        mentions = [
            m.model_copy(update={"facility": facilities[m.place]}) if m.place else m for m in mentions
        ]

        def question_with(more: Sequence[Mention]) -> Question:
            seen = exam_records(chart, [*mentions, *more], amendments, facilities)
            own = self.settings.own_facility
            return self._question(trigger, chart, gather(trigger, seen, amendments, own))

        question = question_with(())
        candidates, problems = question.candidates, _problems(chart, found)

        # An order that is only moved to another day is no new evidence.
        evidence = digest(trigger.description, trigger.reasons, chart.diagnoses, chart.reports)
        judges = [judge.identity for judge in (self.judge, self.second_judge) if judge]
        guidelines = self.library.guidelines.fingerprint
        key = digest(
            RULES_VERSION,
            question,
            evidence,
            mentions,
            problems,
            chart.gaps,
            judges,
            guidelines,
            self.settings.repeat_days,
        )
        incomplete = any(report.failed for report in found) or any(match.failed for match in matches)
        if not incomplete and isinstance(known := run.cache([key]).get(key), PriorsReview):
            return PriorsOutcome(key, known, cached=True, fresh=tuple(run.fresh))

        traces = [run.judge.trace("verdicts")]
        verdicts = run.judge.verdicts(question, traces[0])
        second: tuple[Verdict, ...] = ()
        if self.second_judge:
            judge = CheckedJudge(self.second_judge, trigger, chart, self.library)
            if candidates:
                traces.append(judge.trace("second-opinion"))
                second = judge.verdicts(question, traces[1])
            missed, readings = overlooked(judge, chart, candidates, question_with)
            # A report whose mentions failed goes to a person as it is.
            failed = {problem.report for problem in problems if problem.kind == "mentions"}
            problems += tuple(problem for problem in missed if problem.report not in failed)
            traces += readings
        review = PriorsReview(
            trigger=trigger,
            diagnoses=chart.diagnoses,
            index_date=question.index_date,
            candidates=candidates,
            verdicts=verdicts,
            second_opinions=second,
            mentions=tuple(mentions),
            problems=problems,
            gaps=chart.gaps,
            repeats=tuple(c.id for c in candidates if self._is_repeated(c, trigger)),
            judge=run.judge.identity,
            policy=self.policy.name,
            evidence=evidence,
            built_on=tuple(run.keys),
            failed=traces[0].error or next((match.failed for match in matches if match.failed), None),
            fallback=incomplete or any(verdict.fallback for verdict in verdicts),
        )
        fresh = (*run.fresh, Judged(key, review, tuple(traces), review.fallback))
        return PriorsOutcome(key, review, cached=False, fresh=fresh, judge_away=run.judge.away is not None)

    def rejudge(
        self,
        review: PriorsReview,
        chart: Chart,
        prior: str,
        note: str,
        watch: Callable[[Trace], None] | None = None,
    ) -> tuple[Verdict, Trace]:
        """One new verdict, with every prior as context. ``watch`` gets the trace while it still fills."""
        judge = CheckedJudge(self.judge, review.trigger, chart, self.library)
        trace = judge.trace("re-judge", prior)
        if watch:
            watch(trace)
        question = self._question(review.trigger, chart, review.candidates)
        (verdict,) = judge.verdicts(question.model_copy(update={"only": prior, "note": note}), trace)
        return verdict, trace

    def _question(self, trigger: Trigger, chart: Chart, candidates: tuple[Candidate, ...]) -> Question:
        return Question(
            trigger=trigger,
            diagnoses=chart.diagnoses,
            index_date=index_date(trigger, chart.diagnoses),
            candidates=candidates,
            policy=self.policy,
            language=self.settings.language,
        )

    def _mentions(self, run: "_Run", chart: Chart) -> list[ReportMentions]:
        judge = run.judge
        identity = judge.identity.model_dump()
        calls = [
            _Call(
                digest(
                    "mentions",
                    RULES_VERSION,
                    identity,
                    report.reference,
                    report.title,
                    report.date,
                    report.text,
                ),
                report.reference,
                partial(judge.mentions, report),
            )
            for report in chart.reports
            if report.text.strip()
        ]
        return run.results("mentions", ReportMentions, calls)

    def _places(self, run: "_Run", patient: str, places: Iterable[str]) -> list[PlaceMatch]:
        judge, directory = run.judge, self.directory or load_directory(self.settings)
        plain, calls = [], []
        for place in places:
            if names_our_own(place):
                plain.append(PlaceMatch(place=place, facility=self.settings.own_facility))
            elif shortlist := directory.shortlist(place):
                # Without the patient, thousands of records would share the key of a big hospital.
                key = digest("place", RULES_VERSION, judge.identity, patient, place, shortlist)
                calls.append(_Call(key, place, partial(judge.place, place, shortlist)))
            else:
                plain.append(PlaceMatch(place=place))
        return plain + run.results("place", PlaceMatch, calls)

    def _is_repeated(self, candidate: Candidate, trigger: Trigger) -> bool:
        if trigger.kind != "exam" or not (trigger.date and candidate.date):
            return False
        recent = (trigger.date.latest - candidate.date.earliest).days <= self.settings.repeat_days
        return recent and repeats(reading_of(trigger), reading_of(candidate))


class _Call(NamedTuple):
    key: str
    subject: str
    ask: Callable[[Trace], ReportMentions | PlaceMatch]


@dataclass
class _Run:
    """The small calls of one review: taken from the cache where they can be, and kept for it otherwise."""

    judge: CheckedJudge
    cache: Cache
    keys: list[str] = field(default_factory=list)
    fresh: list[Judged] = field(default_factory=list)

    def results(self, task: str, kind: type[_Part], calls: Sequence[_Call]) -> list[_Part]:
        def ask(call: _Call) -> Judged:
            trace = self.judge.trace(task, call.subject)
            result = call.ask(trace)
            return Judged(call.key, result, (trace,), fallback=result.failed is not None)

        keys = [call.key for call in calls]
        known = dict(self.cache(keys)) if keys else {}
        due = [call for call in calls if call.key not in known]
        if self.judge.identity.kind == "model" and len(due) > 1:
            with ThreadPoolExecutor(_PARALLEL_CALLS, thread_name_prefix="judge") as pool:
                judged = list(pool.map(ask, due))
        else:
            judged = [ask(call) for call in due]
        self.keys += keys
        self.fresh += judged
        known |= {item.key: item.result for item in judged}
        return [result for key in keys if isinstance(result := known[key], kind)]


def _places_named(chart: Chart, mentions: Sequence[Mention], amendments: Amendments) -> list[str]:
    places = [
        *(study.place for study in chart.studies),
        *(mention.place for mention in mentions),
        *(claim.provider for claim in imaging_claims(chart, amendments)),
        *(prior.place for prior in amendments.priors if not prior.facility),
    ]
    return sorted({place for place in places if place})


def _problems(chart: Chart, found: Sequence[ReportMentions]) -> tuple[ReportProblem, ...]:
    causes = {
        one.report: one.failed or f"{one.dropped} of them quoted a sentence that is not in the report"
        for one in found
        if one.failed or one.dropped
    }
    problems = []
    for report in chart.reports:
        named = {"report": report.reference, "title": report.title, "date": report.date}
        if report.unreadable:
            problems.append(ReportProblem(kind="unreadable", cause=report.unreadable, **named))
        if report.reference in causes:
            problems.append(ReportProblem(kind="mentions", cause=causes[report.reference], **named))
    return tuple(problems)
