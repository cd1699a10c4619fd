"""One judge and one patient's chart: each call is masked, traced and validated here."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

from overread.domain.chart import Chart, Diagnosis, Facility, Report, Study, Trigger
from overread.domain.errors import JudgeFailed
from overread.domain.priors import Candidate, PlaceMatch, ReportMentions, Verdict
from overread.domain.trace import JudgeIdentity, Trace
from overread.judges.masking import UNMASKED, Mask
from overread.judges.tools import SEARCH_GUIDELINE, SEARCH_REPORTS, Tool
from overread.language.diagnoses import icd10_codes
from overread.priors.judge import PriorsJudge, Question
from overread.priors.mention_check import MentionCheck
from overread.priors.validation import SeenReport, VerdictCheck, check_place, fallback_verdict
from overread.search.library import Library


def mask_for(trigger: Trigger, chart: Chart, judge: JudgeIdentity) -> Mask:
    """The built-in judge runs in our process, so only a model needs identifiers kept from it."""
    return UNMASKED if judge.kind == "built-in" else patient_mask(trigger, chart)


def patient_mask(trigger: Trigger, chart: Chart) -> Mask:
    exams: list[Trigger | Study] = [trigger, *chart.studies]
    numbers = [number for exam in exams for number in (exam.order, exam.accession)]
    return Mask(
        chart.patient, also=[*numbers, trigger.filler], prose=(report.text for report in chart.reports)
    )


class CheckedJudge:
    def __init__(self, judge: PriorsJudge, trigger: Trigger, chart: Chart, library: Library) -> None:
        self.judge = judge
        self.identity = judge.identity
        self.away: str | None = None
        """Why the judge could not be reached, once that has happened."""
        self._trigger = trigger
        self._chart = chart
        self._library = library

    def trace(self, task: str, subject: str = "") -> Trace:
        return Trace(task=task, judge=self.identity, subject=subject)

    def mentions(
        self, reports: Sequence[Report], known: Sequence[Candidate], trace: Trace
    ) -> list[ReportMentions]:
        """One for each report."""
        seen = [self._seen[report.reference] for report in reports]
        with self._call(trace):
            self._not_if_away()
            proposed = self.judge.mentions([one.report for one in seen], [*map(self._hidden, known)], trace)
            check = MentionCheck(self._seen, known, trace, trusts_dates=self.identity.kind == "built-in")
            return check.mentions(proposed, seen)
        return [ReportMentions(report=report.reference, failed=trace.error) for report in reports]

    def places(self, shortlists: Mapping[str, Sequence[Facility]], trace: Trace) -> list[PlaceMatch]:
        """One for each place."""
        masked = {place: self._mask.apply(place) for place in shortlists}
        with self._call(trace):
            self._not_if_away()
            picks = self.judge.places({masked[place]: listed for place, listed in shortlists.items()}, trace)
            return [
                PlaceMatch(place=place, facility=check_place(picks.get(masked[place]), listed, trace))
                for place, listed in shortlists.items()
            ]
        return [PlaceMatch(place=place, failed=trace.error) for place in shortlists]

    def verdicts(self, question: Question, trace: Trace) -> tuple[Verdict, ...]:
        asked = [candidate for candidate in question.candidates if question.only in (None, candidate.id)]
        if not asked:
            return ()
        trace.versions |= {"policy": question.policy.name, "guidelines": self._library.guidelines.fingerprint}
        with self._call(trace):
            proposals = self.judge.verdicts(self._masked(question), self._tools(question), trace)
            trace.answer = [proposal.model_dump(mode="json") for proposal in proposals]
            return VerdictCheck(self._seen, trace, question.language).verdicts(proposals, asked)
        return tuple(fallback_verdict(c.id, trace.error or "", question.language) for c in asked)

    @contextmanager
    def _call(self, trace: Trace) -> Iterator[None]:
        """Time a call. A judge's failure ends the block and is left in the trace."""
        started = time.perf_counter()
        try:
            yield
        except JudgeFailed as failure:
            trace.error, trace.away = str(failure), failure.away
            if failure.away:
                self.away = self.away or str(failure)
        finally:
            trace.seconds = round(time.perf_counter() - started, 4)

    def _not_if_away(self) -> None:
        # Fifty reports must not each wait out the timeout of a model that hangs.
        if self.away:
            raise JudgeFailed(f"not asked, because an earlier call failed: {self.away}", away=True)

    @cached_property
    def _mask(self) -> Mask:
        return mask_for(self._trigger, self._chart, self.identity)

    @cached_property
    def _seen(self) -> dict[str, SeenReport]:
        return {report.reference: SeenReport(report, self._mask) for report in self._chart.reports}

    def _tools(self, question: Question) -> list[Tool]:
        # The search holds this patient's reports and no others, so no query can reach further.
        reports = self._library.reports(
            self._chart.patient.reference, [seen.report for seen in self._seen.values()]
        )
        guidelines = self._library.guidelines
        chapter = icd10_codes(question.trigger, question.diagnoses)
        lexical = self.identity.kind == "built-in"
        return [
            Tool(
                SEARCH_GUIDELINE,
                "Search the hospital's clinical guideline. Returns passages with their page.",
                lambda query: guidelines.search(query, icd10=chapter, lexical=lexical),
            ),
            Tool(
                SEARCH_REPORTS,
                "Search this patient's reports. Returns passages.",
                lambda query: reports.search(query, lexical=lexical),
            ),
        ]

    def _hidden(self, one: Candidate) -> Candidate:
        if self._mask is UNMASKED:
            return one
        hide = self._mask.apply
        sources = tuple(source.model_copy(update={"text": hide(source.text)}) for source in one.sources)
        words = {"description": hide(one.description), "body_site": hide(one.body_site)}
        return one.model_copy(update=words | {"place": one.place and hide(one.place), "sources": sources})

    def _masked(self, question: Question) -> Question:
        if self._mask is UNMASKED:
            return question
        hide, trigger = self._mask.apply, question.trigger

        def diagnosis(one: Diagnosis) -> Diagnosis:
            return one.model_copy(update={"text": hide(one.text)})

        words = {"description": hide(trigger.description), "body_site": hide(trigger.body_site)}
        words["note"] = hide(trigger.note)
        return question.model_copy(
            update={
                "trigger": trigger.model_copy(
                    update=words | {"reasons": tuple(map(diagnosis, trigger.reasons))}
                ),
                "diagnoses": tuple(map(diagnosis, question.diagnoses)),
                "candidates": tuple(map(self._hidden, question.candidates)),
                "note": question.note and hide(question.note),
            }
        )
