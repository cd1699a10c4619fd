"""The priors review: from a trigger and a chart to verdicts, with their traces.

It knows nothing of HTTP, the queue or the ledger, so every caller gets the same review.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from overread.assets import code_fingerprint
from overread.domain.chart import Chart, Report, Trigger
from overread.domain.priors import (
    ORDER_TEXT,
    Amendments,
    Candidate,
    Mention,
    PriorsReview,
    ReportMentions,
    Verdict,
)
from overread.domain.trace import Trace
from overread.domain.values import digest
from overread.judges.model import Model
from overread.language.diagnoses import index_date
from overread.language.exams import repeats
from overread.language.mentions.learned import Reader
from overread.language.mentions.reader import embedding_model
from overread.priors.builtin.judge import BuiltinJudge
from overread.priors.candidates import candidates_of, reading_of
from overread.priors.checked_judge import CheckedJudge
from overread.priors.coverage import coverage_of, gaps_of, problems_of
from overread.priors.directory import Directory, load_directory
from overread.priors.exam_records import exam_records, imaging_claims, of_mentions, of_trigger
from overread.priors.judge import PriorsJudge, Question
from overread.priors.learning.learned import load_learned
from overread.priors.model_judge import ModelJudge
from overread.priors.places import names_our_own
from overread.priors.policy import Policy, load_policy
from overread.priors.provider_numbers import numbered
from overread.priors.reading import Cache, Judged, Reading
from overread.priors.timeline import Timeline
from overread.priors.unexplained import bookings_gone_by, not_cited, unexplained
from overread.priors.validation import kept_as_added
from overread.priors.whereabouts import Whereabouts
from overread.search.library import Library
from overread.settings.site import SiteSettings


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
    def of(
        cls, settings: SiteSettings, library: Library, model: Model | None, policy: Policy | None = None
    ) -> Self:
        """As the settings describe it: the built-in judge, or ``model`` with that judge's second opinion."""
        learned = load_learned(settings.learned) if settings.learned else None
        reader = Reader(partial(library.embed, model=embedding_model()), learned.passages if learned else {})
        built_in = BuiltinJudge(learned, settings.language, reader)
        policy = policy or load_policy(settings.policy)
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
        amendments, chart = amendments or Amendments(), _with_order_text(chart, trigger)
        judge = CheckedJudge(self.judge, trigger, chart, self.library)
        second = CheckedJudge(self.second_judge, trigger, chart, self.library) if self.second_judge else None
        reading = Reading(judge, cache or (lambda _keys: {}))
        directory, own = self.directory or load_directory(self.settings), self.settings.own_facility

        def known(found: Sequence[ReportMentions]) -> Sequence[Candidate]:
            so_far = _timeline(
                trigger, chart, _mentions_in(found), amendments, Whereabouts(directory, own, {})
            )
            return candidates_of(trigger, so_far.exams, amendments)

        found = reading.mentions(chart.reports, known)
        places = _places_named(chart, _mentions_in(found), amendments)
        picks = {place: _plain_pick(place, directory, own) for place in places}
        shortlists = {
            place: directory.shortlist(place)
            for place in places
            if not picks[place] and not names_our_own(place)
        }
        matches = reading.places(
            chart.patient.reference, {place: one for place, one in shortlists.items() if one}
        )
        whereabouts = Whereabouts(directory, own, picks | {match.place: match.facility for match in matches})
        mentions = whereabouts.placed(_mentions_in(found), chart.reports)
        timeline = _timeline(trigger, chart, mentions, amendments, whereabouts)
        question = self._question(trigger, chart, candidates_of(trigger, timeline.exams, amendments))

        doubts = [mention for mention in mentions if mention.doubtful]
        doubts += bookings_gone_by(mentions, question, own)
        if second:
            # What a model passes over is never a candidate, so no verdict could bring it back.
            again = Reading(second, reading.cache, traces=reading.traces).mentions(chart.reports, known)
            heard = [one for one in _mentions_in(again) if one.status == "done" or one.doubtful]
            doubts += whereabouts.placed(not_cited(heard, question.candidates), chart.reports)
        read = PriorsReview(
            trigger=trigger,
            diagnoses=chart.diagnoses,
            index_date=question.index_date,
            candidates=question.candidates,
            mentions=tuple(mention for mention in mentions if not mention.is_hint),
            problems=problems_of(chart, found),
            gaps=gaps_of(chart, amendments),
            unexplained=unexplained(
                timeline, list(of_mentions(doubts, chart.reports, whereabouts)), question
            ),
            coverage=coverage_of(chart, amendments),
            repeats=tuple(c.id for c in question.candidates if self._is_repeated(c, trigger)),
            judge=judge.identity,
            policy=self.policy.name,
            limits=self.policy.limits,
            language=question.language,
            built_on=tuple(reading.keys),
            failed=next((match.failed for match in matches if match.failed), None),
            fallback=any(report.failed for report in found) or any(match.failed for match in matches),
        )

        rules = code_fingerprint("priors", "language"), self.policy
        key = digest(
            rules, read, chart.reports, second and second.identity, self.library.guidelines.fingerprint
        )
        if not read.fallback and isinstance(stored := reading.cache([key]).get(key), PriorsReview):
            return PriorsOutcome(key, stored, cached=True, fresh=tuple(reading.fresh))
        review, traces = _judged(read, question, judge, second)
        fresh = (*reading.fresh, Judged(key, review, (*traces, *reading.traces), review.fallback))
        return PriorsOutcome(key, review, cached=False, fresh=fresh, judge_away=judge.away is not None)

    def rejudge(
        self,
        review: PriorsReview,
        chart: Chart,
        prior: str,
        note: str,
        watch: Callable[[Trace], None] | None = None,
    ) -> tuple[Verdict, Trace]:
        """One new verdict, with every prior as context. ``watch`` gets the trace while it still fills."""
        chart = _with_order_text(chart, review.trigger)
        judge = CheckedJudge(self.judge, review.trigger, chart, self.library)
        trace = judge.trace("re-judge", prior)
        if watch:
            watch(trace)
        question = self._question(review.trigger, chart, review.candidates)
        (verdict,) = judge.verdicts(question.model_copy(update={"only": prior, "note": note}), trace)
        return verdict, trace

    def forecast(self, review: PriorsReview, chart: Chart, policy: Policy) -> PriorsReview:
        """The same candidates under ``policy``, as the built-in judge alone sees them."""
        chart = _with_order_text(chart, review.trigger)
        judge = CheckedJudge(self.second_judge or self.judge, review.trigger, chart, self.library)
        question = replace(self, policy=policy)._question(review.trigger, chart, review.candidates)
        read = review.model_copy(update={"policy": policy.name, "limits": policy.limits})
        return _judged(read, question, judge, None)[0]

    def _question(self, trigger: Trigger, chart: Chart, candidates: tuple[Candidate, ...]) -> Question:
        return Question(
            trigger=trigger,
            diagnoses=chart.diagnoses,
            index_date=index_date(trigger, chart.diagnoses),
            candidates=candidates,
            policy=self.policy,
            language=self.settings.language,
        )

    def _is_repeated(self, candidate: Candidate, trigger: Trigger) -> bool:
        if trigger.kind != "exam" or not (trigger.date and candidate.date) or candidate.likely_window:
            return False
        recent = (trigger.date.latest - candidate.date.earliest).days <= self.settings.repeat_days
        return recent and candidate.role != "planning" and repeats(reading_of(trigger), reading_of(candidate))


def _judged(
    read: PriorsReview, question: Question, judge: CheckedJudge, second: CheckedJudge | None
) -> tuple[PriorsReview, list[Trace]]:
    traces = [judge.trace("verdicts")]
    added = {candidate.id for candidate in question.candidates if candidate.added}
    verdicts = tuple(
        kept_as_added(verdict, question.language) if verdict.candidate in added else verdict
        for verdict in judge.verdicts(question, traces[0])
    )
    opinions: tuple[Verdict, ...] = ()
    if second and question.candidates:
        traces.append(second.trace("second-opinion"))
        opinions = second.verdicts(question, traces[1])
    outcome = {
        "verdicts": verdicts,
        "second_opinions": opinions,
        "failed": traces[0].error or read.failed,
        "fallback": read.fallback or any(verdict.fallback for verdict in verdicts),
    }
    return read.model_copy(update=outcome), traces


def _with_order_text(chart: Chart, trigger: Trigger) -> Chart:
    """The order's own words are read like any report's."""
    if not trigger.note.strip():
        return chart
    own = Report(reference=ORDER_TEXT, date=trigger.written or trigger.date, text=trigger.note)
    return chart.model_copy(update={"reports": (*chart.reports, own)})


def _mentions_in(found: Iterable[ReportMentions]) -> list[Mention]:
    return [mention for report in found for mention in report.mentions]


def _timeline(
    trigger: Trigger,
    chart: Chart,
    mentions: Sequence[Mention],
    amendments: Amendments,
    whereabouts: Whereabouts,
) -> Timeline:
    made = [mention for mention in mentions if mention.status == "done" and not mention.doubtful]
    timeline = Timeline(
        exam_records(chart, made, amendments, whereabouts), whereabouts.own, of_trigger(trigger)
    )
    timeline.refer(of_mentions([one for one in mentions if one.is_hint], chart.reports, whereabouts))
    for prior, study in amendments.same_as:
        timeline.join(prior, study)
    return timeline


def _plain_pick(place: str, directory: Directory, own: str | None) -> str | None:
    """The facility of a place that needs no judge: "u nás", or a provider's number."""
    by_number = numbered(place, directory.facilities)
    return by_number[0].ae_title if len(by_number) == 1 else own if names_our_own(place) else None


def _places_named(chart: Chart, mentions: Sequence[Mention], amendments: Amendments) -> list[str]:
    places = [
        *(study.place for study in chart.studies),
        *(mention.place for mention in mentions),
        *(claim.provider for claim in imaging_claims(chart, amendments)),
        *(prior.place for prior in amendments.priors if not prior.facility),
    ]
    return sorted({place for place in places if place})
