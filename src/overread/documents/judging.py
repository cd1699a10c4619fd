"""Where each claim stands after the checks, and the judge that gets those which they left open."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from overread.documents.check import CheckReport
from overread.documents.claims import Claim, Reading
from overread.documents.composed import Composed
from overread.documents.evidence import MAX_EVIDENCE
from overread.documents.settling import Coverage
from overread.documents.state import PHRASES
from overread.domain.documents import DocumentClaim, DocumentReview, Excerpt, Finding, Opinion, ReviewedClaim
from overread.domain.errors import JudgeFailed, LimitExceeded
from overread.domain.trace import JudgeIdentity, Trace
from overread.domain.values import Span

UNSUPPORTED = "unsupported-statement"
"""The flag of a judge's lead. A pack that lacks it is not shown to a judge of claims."""
LOCAL_JUDGE = "local-judge"
ENTAILMENT = "entailment"
"""The task in its trace."""


class ClaimJudge(Protocol):
    """It can pass a claim or raise a lead. It never confirms a defect."""

    identity: JudgeIdentity

    def __call__(self, claims: Sequence[Claim], reading: Reading, trace: Trace) -> Mapping[Claim, Opinion]:
        """A claim that it leaves out stays open. It raises ``JudgeFailed`` if it cannot answer."""
        ...


class Account:
    """The claims of one document, and what the checks and a judge have said of each."""

    def __init__(self, document: Composed, reading: Reading, reports: Iterable[CheckReport]) -> None:
        self._document, self._reading = document, reading
        try:
            self._claims = reading.claims
        except LimitExceeded:
            self._claims = []
        reports = list(reports)
        self._accounted = Coverage(document.text, (span for report in reports for span in report.accounted))
        remarks = [remark for report in reports for remark in report.remarks if remark.span]
        self._doubted = Coverage(document.text, (r.span for r in remarks if r.span and r.kind != "verified"))
        self._cited: dict[Claim, list[Excerpt]] = defaultdict(list)
        for remark in sorted(remarks, key=lambda remark: remark.kind == "verified") if self._claims else ():
            if remark.span and remark.source:
                self._cited[reading.claim_at(remark.span[0])].append(remark.source)
        self._reserved = {
            reading.claim_at(span[0]): why
            for report in reports
            for span, why in (report.reservations if self._claims else ())
        }
        self._opinions: Mapping[Claim, Opinion] = {}
        self.trace: Trace | None = None
        """Of the judge of claims, if it was asked."""

    def ask(self, judge: ClaimJudge) -> None:
        """Show it the claims that the checks neither verified nor raised."""
        left = self._left()
        if not left:
            return
        self.trace, started = (
            Trace(task=ENTAILMENT, judge=judge.identity, subject=LOCAL_JUDGE),
            time.monotonic(),
        )
        try:
            self._opinions = judge(left, self._reading, self.trace)
        except JudgeFailed as failure:
            self.trace.error, self.trace.away = str(failure), failure.away
        self.trace.seconds = time.monotonic() - started

    def recall(self, stored: DocumentReview) -> None:
        """Take what the judge said in an earlier review of the same text."""
        said = {self._document.from_given(each.span): each.opinion for each in stored.claims if each.opinion}
        self._opinions = {claim: said[claim.span] for claim in self._left() if claim.span in said}
        self.trace = next((trace for trace in stored.traces if trace.task == ENTAILMENT), None)

    def with_evidence(self) -> list[tuple[str, list[Excerpt]]]:
        """For the council: each claim that the checks did not verify, and the passages found for it."""
        return [
            (claim.text, [*self._decided(claim), *(piece.excerpt for piece in claim.evidence)])
            for claim in self._claims
            if not self._holds(claim)
        ]

    def leads(self) -> CheckReport:
        report = CheckReport()
        for claim, opinion in self._opinions.items():
            if opinion.verdict == "raise":
                why = PHRASES.both("judge-doubts", percent=round(100 * opinion.probability))
                report.lead(UNSUPPORTED, claim.span, why, opinion.source, probability=opinion.probability)
        return report

    def claims(self, findings: Sequence[Finding], *, council_passes: bool) -> list[ReviewedClaim]:
        text = self._document.text
        spans = (each.span for each in findings if each.span and each.outcome != "disproved")
        raised = Coverage(text, map(self._document.from_given, spans))

        def reviewed(span: Span, claim: Claim | None) -> ReviewedClaim:
            opinion = self._opinions.get(claim) if claim else None
            reservation = self._reserved.get(claim) if claim else None
            passed = council_passes or (opinion and opinion.verdict == "pass" and not reservation)
            verified = self._accounted.holds(span) and not reservation
            return ReviewedClaim(
                span=self._document.to_given(span),
                status="raised"
                if raised.touches(span)
                else "verified"
                if verified
                else "passed"
                if passed
                else "open",
                evidence=self._evidence(claim) if claim else (),
                reservation=reservation,
                opinion=opinion,
            )

        # Headings alone, or a text too long to cut up, are one claim.
        return [reviewed(claim.span, claim) for claim in self._claims] or [reviewed((0, len(text)), None)]

    def _left(self) -> list[Claim]:
        return [each for each in self._claims if not (self._holds(each) or self._doubted.touches(each.span))]

    def _decided(self, claim: Claim) -> list[Excerpt]:
        opinion = self._opinions.get(claim)
        return [opinion.source] if opinion and opinion.source else []

    def _holds(self, claim: Claim) -> bool:
        return self._accounted.holds(claim.span) and claim not in self._reserved

    def _evidence(self, claim: Claim) -> tuple[Excerpt, ...]:
        kept: list[Excerpt] = []
        for excerpt in (
            *self._decided(claim),
            *self._cited[claim],
            *(piece.excerpt for piece in claim.evidence),
        ):
            if len(kept) < MAX_EVIDENCE and not any(_repeats(excerpt, other) for other in kept):
                kept.append(excerpt)
        return tuple(kept)


def _repeats(one: Excerpt, other: Excerpt) -> bool:
    if one.reference != other.reference:
        return False
    return not (one.span and other.span) or (one.span[0] < other.span[1] and other.span[0] < one.span[1])


def as_words(claim: ReviewedClaim, document: str) -> DocumentClaim:
    """For the lists of what is verified and what is not."""
    passed = claim.opinion if claim.status == "passed" else None
    return DocumentClaim(
        span=claim.span,
        quote=document[slice(*claim.span)],
        flag=passed and UNSUPPORTED,
        check=passed and LOCAL_JUDGE,
        evidence=PHRASES.both("judge-passes", percent=round(100 * passed.probability))
        if passed
        else claim.reservation,
        source=claim.evidence[0] if claim.evidence else None,
        probability=passed and passed.probability,
    )
