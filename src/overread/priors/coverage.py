"""A review's account of what it read, and of what it should have read and could not."""

from collections.abc import Sequence

from overread.domain.chart import Chart, Gap
from overread.domain.priors import ORDER_TEXT, Amendments, Coverage, ReportMentions, ReportProblem


def problems_of(chart: Chart, found: Sequence[ReportMentions]) -> tuple[ReportProblem, ...]:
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


def gaps_of(chart: Chart, amendments: Amendments) -> tuple[Gap, ...]:
    """An empty chart is as likely the wrong record, or one that has not been loaded, as a first visit."""
    read = coverage_of(chart, amendments)
    unreadable = any(report.unreadable for report in chart.reports)
    if read.reports or read.studies or read.statement_lines or unreadable:
        return chart.gaps
    return (*chart.gaps, Gap(kind="nothing-read", subject=chart.patient.reference))


def coverage_of(chart: Chart, amendments: Amendments) -> Coverage:
    read = [report.reference for report in chart.reports if report.text.strip() or report.exam]
    return Coverage(
        reports=len(read) - read.count(ORDER_TEXT),
        studies=len(chart.studies),
        statement_lines=len(chart.claims) + len(amendments.claims),
        order_text=ORDER_TEXT in read,
    )
