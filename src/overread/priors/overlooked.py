"""The second reading of the reports: needed exams that a model did not list, or listed as not done.

Such an exam is never a candidate, so no verdict, and no second opinion on one, could bring it back.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from overread.domain.chart import Chart, Report
from overread.domain.priors import Candidate, Mention, ReportProblem
from overread.domain.trace import Trace
from overread.priors.checked_judge import CheckedJudge
from overread.priors.judge import Question

TASK = "second-reading"


def overlooked(
    second: CheckedJudge,
    chart: Chart,
    candidates: Sequence[Candidate],
    question_with: Callable[[Sequence[Mention]], Question],
) -> tuple[list[ReportProblem], list[Trace]]:
    """``question_with`` gives the review's question as it would be with some more mentions."""
    unheard: list[Mention] = []
    traces: list[Trace] = []
    for report in chart.reports:
        trace = second.trace(TASK, report.reference)
        found = second.mentions(report, trace).mentions if report.text.strip() else ()
        if more := [one for one in found if one.status == "done" and not _is_heard(one, candidates)]:
            unheard += more
            traces.append(trace)
    if not unheard:
        return [], []
    question = question_with(unheard)
    known = {key for candidate in candidates for key in candidate.keys}
    new = {candidate.id: candidate for candidate in question.candidates if not candidate.keys & known}
    if not new:
        return [], []
    traces.append(second.trace("second-opinion", TASK))
    sentences: dict[str | None, list[str]] = defaultdict(list)
    for verdict in second.verdicts(question, traces[-1]):
        if verdict.label == "relevant" and verdict.candidate in new:
            source = new[verdict.candidate].sources[0]
            sentences[source.reference].append(" ".join(source.text.split()))
    reports = [report for report in chart.reports if report.reference in sentences]
    return [_problem(report, sentences[report.reference]) for report in reports], traces


def _is_heard(mention: Mention, candidates: Sequence[Candidate]) -> bool:
    """Two judges may cut the same sentence differently, and only one may name the modality or the date."""
    return any(
        source.reference == mention.report
        and (source.text in mention.sentence or mention.sentence in source.text)
        for candidate in candidates
        if None in (candidate.modality, mention.modality) or candidate.modality == mention.modality
        if not (candidate.date and mention.date) or candidate.date.overlaps(mention.date)
        for source in candidate.sources
    )


def _problem(report: Report, sentences: Sequence[str]) -> ReportProblem:
    said = " ".join(dict.fromkeys(sentences))
    return ReportProblem(
        kind="overlooked", report=report.reference, title=report.title, date=report.date, cause=said
    )
