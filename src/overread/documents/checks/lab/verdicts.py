"""What the lab check has found so far, and the scores that follow from it."""

from collections import Counter
from collections.abc import Sequence

from overread.documents.check import CheckReport
from overread.documents.checks.lab.terms import Line
from overread.documents.sources.results import Result
from overread.domain.values import Span, Wording
from overread.language.clinical.analytes import PHRASES

_SCORES = ("grounding", "scope", "escalation", "faithfulness")


class Verdicts:
    def __init__(self, document: str, report: CheckReport) -> None:
        self._document = document
        self._report = report
        self._passed: Counter[str] = Counter()
        self._failed: Counter[str] = Counter()
        self._agreed: list[tuple[str, Line, Span, Result]] = []

    def tally(self, flag: str) -> None:
        self._passed[flag] += 1

    def agree(self, flag: str, line: Line, span: Span, result: Result) -> None:
        self.tally(flag)
        self._agreed.append((flag, line, span, result))

    def fail(
        self, flag: str, line: Line | None, span: Span | None, phrase: str, result: Result | None = None
    ) -> None:
        self._failed[flag] += 1
        if line:
            line.understood = False
        self._report.confirm(
            flag, span, self._evidence(phrase, span, result), result.excerpt if result else None
        )

    def doubt(self, flag: str, line: Line | None, span: Span | None, phrase: str, result: Result) -> None:
        if line:
            line.understood = False
        self._report.lead(flag, span, self._evidence(phrase, span, result), result.excerpt)

    def holds_throughout(self, flag: str, span: Span | None, phrase: str) -> None:
        self._report.verify(flag, span, self._evidence(phrase, span, None), scope=(0, len(self._document)))

    def close(self, lines: Sequence[Line]) -> None:
        """Each score is the share of its claims that hold."""
        for flag, line, span, result in self._agreed:
            self._report.verify(
                flag,
                span,
                self._evidence("agrees", span, result),
                result.excerpt,
                scope=line.span if line.understood else None,
            )
        for line in lines:
            if line.understood:
                self._report.account_for(line.span)
                self._report.verify("scope", line.span, PHRASES.both("in-scope"))
        self._passed["scope"] = max(0, len(lines) - self._failed["scope"])
        for flag in _SCORES:
            passed, failed = self._passed[flag], self._failed[flag]
            self._report.score(flag, 100 * passed / (passed + failed) if failed else 100)

    def _evidence(self, phrase: str, span: Span | None, result: Result | None) -> Wording:
        said = " ".join(self._document[slice(*span)].split()) if span else ""
        return PHRASES.both(phrase, said=said, result=result and result.wording)
