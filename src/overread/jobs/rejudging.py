"""Asking the judge again, as a job."""

from itertools import pairwise

from overread.domain.actions import Author
from overread.domain.trace import Trace
from overread.domain.values import Value
from overread.jobs.case_jobs import Report
from overread.jobs.repeating import Repeating
from overread.service.actions import Act
from overread.service.runtime import Service

_REPORT_SECONDS = 0.5


class RejudgeRequest(Value):
    seen: str | None
    who: Author
    note: str
    prior: str | None
    """None for a document."""


def rejudge(service: Service, case: str, asked: RejudgeRequest, report: Report) -> str | None:
    """Give the record with the new verdict. Its progress is the judge's searches so far."""
    entries = service.case_records.load(case).chain.entries
    for before, entry in pairwise(entries):
        said = (before.id, entry.record.author, entry.record.note)
        if said == (asked.seen, asked.who, asked.note) and entry.record.body.kind.endswith("re-judge"):
            return entry.id  # the process died just after it was written
    act = Act(case, asked.seen, asked.who, asked.note)
    if asked.prior is None:
        return service.actions.rejudge_document(act).head
    traces: list[Trace] = []

    def report_searches() -> float:
        steps = [step for trace in traces[-1:] for step in tuple(trace.steps)]
        report([{"tool": step.tool, "query": step.query, "hits": len(step.hits)} for step in steps])
        return _REPORT_SECONDS

    reporter = Repeating("re-judge", report_searches)
    reporter.start()
    try:
        return service.actions.rejudge(act, asked.prior, traces.append).head
    finally:
        reporter.stop()
        report_searches()
