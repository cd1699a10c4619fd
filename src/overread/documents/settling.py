"""Checks settle the council's signals, and what is left gives the state."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from overread.documents.check import CheckReport, Remark
from overread.documents.composed import Composed
from overread.documents.pack import Pack
from overread.documents.state import PHRASES
from overread.domain.documents import DocumentClaim, Excerpt, Finding, Outcome, Signal
from overread.domain.values import Span, Wording, digest

_WORD = re.compile(r"[^\W_]+")
_SAYS_SOMETHING = re.compile(r"[^\W_]+|[\u2600-\u27bf\U0001f000-\U0001faff]")  # a thumbs-up reassures too


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


class Coverage:
    """Which characters of a text lie in any of some spans."""

    def __init__(self, text: str, spans: Iterable[Span]) -> None:
        self._text = text
        self._covered = bytearray(len(text))
        for start, end in set(spans):
            self._covered[start:end] = b"\1" * (end - start)

    def touches(self, span: Span) -> bool:
        return self._covered.find(1, *span) >= 0

    def holds(self, span: Span) -> bool:
        return all(
            self._covered.find(0, *word.span()) < 0 for word in _SAYS_SOMETHING.finditer(self._text, *span)
        )


class Settlement:
    """The checks' reports on one document. It takes and gives spans of the document as given."""

    def __init__(self, document: Composed, pack: Pack, reports: Mapping[str, CheckReport]) -> None:
        self._document = document
        self._pack = pack
        self._reports = reports
        self._remarks = [(check, remark) for check, report in reports.items() for remark in report.remarks]
        self._seed = digest(document.given)

    def findings(self, signals: Sequence[Signal]) -> list[Finding]:
        found: dict[str, Finding] = {}
        for check, remark in sorted(self._remarks, key=lambda pair: pair[1].kind != "confirmed"):
            if remark.kind != "verified":
                finding = self._of_remark(check, remark)
                found.setdefault(finding.id, finding)
        for signal in signals:
            finding = self._settle(signal)
            finding = found.get(finding.id, finding)
            roles = tuple(dict.fromkeys((*finding.raised_by, signal.role)))
            found[finding.id] = finding.model_copy(update={"raised_by": roles})
        return sorted(found.values(), key=lambda finding: (finding.span is None, finding.span or (0, 0)))

    def verified(self) -> list[DocumentClaim]:
        return [
            DocumentClaim(
                span=self._given(remark.span),
                quote=self._quote(remark.span),
                flag=remark.flag,
                check=check,
                evidence=remark.evidence,
                source=remark.source,
            )
            for check, remark in self._remarks
            if remark.kind == "verified"
        ]

    def _settle(self, signal: Signal) -> Finding:
        span = self._document.from_given(signal.span) if signal.span else None
        # A quote does not say which of several equal passages it means, so all of them count.
        places = list(self._occurrences(span)) if span else []
        about = [
            (check, remark)
            for check, remark in self._remarks
            if remark.flag == signal.flag and self._is_about(remark, places, signal.source)
        ]
        for kind in ("confirmed", "lead"):
            for check, remark in about:
                if remark.kind == kind:
                    return self._of_remark(check, remark)
        verified = Coverage(self._document.text, (remark.scope for _, remark in about if remark.scope))
        if about and all(map(verified.holds, places)):
            check, remark = about[0]
            return self._finding(
                signal.flag,
                check,
                "disproved",
                span,
                remark.evidence,
                remark.source if span else signal.source,
            )
        bound = self._pack.flags[signal.flag].check
        evidence = PHRASES.both("unsettled" if bound else "no-check", role=signal.role, reason=signal.reason)
        return self._finding(signal.flag, bound, "inconclusive", span, evidence, signal.source)

    def _is_about(self, remark: Remark, places: Sequence[Span], source: Excerpt | None) -> bool:
        if places:
            here = remark.scope or remark.span
            return here is not None and any(overlap(here, place) for place in places)
        if remark.scope == (0, len(self._document.text)):
            return True
        return not remark.span and _same_passage(remark.source, source, wholly=remark.kind == "verified")

    def _occurrences(self, span: Span) -> Iterator[Span]:
        yield span
        text = self._document.text
        for again in re.finditer(rf"(?<!\w){re.escape(text[span[0] : span[1]])}(?!\w)", text):
            yield again.span()

    def _of_remark(self, check: str, remark: Remark) -> Finding:
        outcome: Outcome = "confirmed" if remark.kind == "confirmed" else "inconclusive"
        finding = self._finding(remark.flag, check, outcome, remark.span, remark.evidence, remark.source)
        return finding.model_copy(update={"probability": remark.probability})

    def _finding(
        self,
        flag: str,
        check: str | None,
        outcome: Outcome,
        span: Span | None,
        evidence: Wording,
        source: Excerpt | None,
    ) -> Finding:
        # What has no place in the document is told apart by what it says.
        place = span or (source, evidence.en if not source or outcome == "confirmed" else "")
        return Finding(
            id="f-" + digest(self._seed, flag, place)[:12],
            flag=flag,
            check=check,
            outcome=outcome,
            span=self._given(span),
            quote=self._quote(span),
            evidence=evidence,
            source=source,
            title=self._pack.title(flag),
        )

    def _given(self, span: Span | None) -> Span | None:
        return self._document.to_given(span) if span else None

    def _quote(self, span: Span | None) -> str:
        return self._document.given[slice(*self._document.to_given(span))] if span else ""


def _same_passage(examined: Excerpt | None, quoted: Excerpt | None, *, wholly: bool) -> bool:
    """Whether a check looked at the source words that a judge quoted: all of them, to disprove."""
    if not examined or not quoted:
        return False
    ours, theirs = (Counter(_WORD.findall(side.text.casefold())) for side in (examined, quoted))
    return bool(ours and theirs) and (theirs <= ours or (not wholly and ours <= theirs))
