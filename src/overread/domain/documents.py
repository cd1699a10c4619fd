"""An AI-written document, what judges and checks say about it, and the review that results.

A span counts characters of ``DocumentCase.document`` exactly as it was given.
"""

from typing import Any, Literal

from pydantic import Field, JsonValue

from overread.domain.chart import Gap, Patient
from overread.domain.standing import Standing
from overread.domain.trace import JudgeIdentity, Trace
from overread.domain.values import Language, Span, Value, Wording

Outcome = Literal["confirmed", "disproved", "inconclusive"]


class DocumentCase(Value):
    id: str
    pack: str
    """A pack's name, ``name@version``, or the path of its folder."""
    source: JsonValue
    """Text, a FHIR Bundle or resource, or any JSON record."""
    document: str
    language: Language | None = None
    """Detected from the document unless given."""
    patient: Patient | None = None
    """Whose identifiers to keep out of prompts, besides those of any ``Patient`` in the source."""
    gaps: tuple[Gap, ...] = ()
    """What is wrong with the source; ``gap-<kind>`` in ``terminology/phrases/documents.toml`` says it."""


class Excerpt(Value):
    """The source's side of a piece of evidence."""

    text: str
    """The source's own words, or a field's value."""
    reference: str = ""
    """A resource (``Observation/o1``), a field's path (``hours.Monday``), a guideline or a connector.
    Empty when the source is plain text."""
    span: Span | None = None
    """Where ``text`` stands in the composed (NFC) prose that ``reference`` names."""


class Signal(Value):
    """A judge's lead. Its quote has been found in the document, or for an omission in the source."""

    role: str
    flag: str
    quote: str
    span: Span | None = None
    """None for an omission."""
    source: Excerpt | None = None
    reason: str = ""
    confidence: float | None = None
    """From token logprobs, never self-reported."""


class Vote(Value):
    """What one seat of the council said."""

    role: str
    judge: JudgeIdentity
    verdict: Literal["pass", "raise", "failed"]
    flags: tuple[str, ...] = ()
    """The flags that it was asked about."""
    signals: tuple[Signal, ...] = ()
    confidence: float | None = None
    """The probability of its verdict, from token logprobs."""
    error: str | None = None
    """Why it failed. A vote that failed keeps whichever of its signals were valid."""


class Finding(Value):
    id: str
    """The same in every review that finds this flag at this place of the same document."""
    flag: str
    check: str | None = None
    """None for a signal whose flag no check is bound to."""
    outcome: Outcome
    span: Span | None = None
    """None for an omission, or a fault of the document as a whole."""
    quote: str = ""
    """The document's words at ``span``."""
    evidence: Wording
    source: Excerpt | None = None
    raised_by: tuple[str, ...] = ()
    """The council roles that signalled it; empty when a check found it unprompted."""
    title: Wording | None = None
    """The flag's name for readers."""
    probability: float | None = None
    """How likely the local judge holds the defect, where the lead is its own."""


class DocumentClaim(Value):
    """Words of the document that a check verified, or that no check could."""

    span: Span | None = None
    quote: str = ""
    flag: str | None = None
    check: str | None = None
    evidence: Wording | None = None
    source: Excerpt | None = None
    probability: float | None = None
    """Of being supported, where it is the local judge that passed it."""


class Opinion(Value):
    """What a judge of single claims holds of one."""

    judge: JudgeIdentity
    verdict: Literal["pass", "raise", "unsure"]
    probability: float
    """That the claim is unsupported, if it is raised; otherwise that it is supported."""
    source: Excerpt | None = None
    """The passage that decided it."""


class ReviewedClaim(Value):
    """One sentence or item of the document, and where it stands."""

    span: Span
    status: Literal["verified", "passed", "raised", "open"]
    """Verified by checks; passed by judges; holding a finding that is not disproved; or none of these."""
    evidence: tuple[Excerpt, ...] = ()
    """The passages of the source that it is about, best first."""
    reservation: Wording | None = None
    """What its evidence says besides. A judge of single claims cannot pass it."""
    opinion: Opinion | None = None

    @property
    def passed_locally(self) -> bool:
        held = self.opinion is not None and self.opinion.verdict == "pass"
        return held and self.status == "passed" and not self.reservation


class DocumentReview(Value):
    id: str
    pack: str
    pack_version: str
    language: Language
    """The document's language."""
    standing: Standing
    findings: tuple[Finding, ...] = ()
    verified: tuple[DocumentClaim, ...] = ()
    unverified: tuple[DocumentClaim, ...] = ()
    """The claims that no check and no judge supported."""
    claims: tuple[ReviewedClaim, ...] = ()
    """Every claim, in the document's order. Empty in a review that an earlier release stored."""
    scores: dict[str, int] = Field(default_factory=dict)
    pass_marks: dict[str, int] = Field(default_factory=dict)
    """The lowest passing value of each score."""
    votes: tuple[Vote, ...] = ()
    traces: tuple[Trace, ...] = ()
    """One for each vote, in the same order; then the local judge's, if it was asked."""
    fallback: bool = False
    """A judge or a check failed, or a connector was away: keep it for audit, never reuse it."""
    note: str | None = None
    """The Collector's note to the council, on a re-judge."""

    def public(self, language: Language) -> dict[str, Any]:
        """The review as ``overread review documents --json`` prints it."""
        shown: dict[str, Any] = {
            "id": self.id,
            "state": self.standing.state,
            "reason": self.standing.reason[language],
            "backed_by_checks": self.standing.backed_by_checks,
            "findings": [_public(finding, language, {"title"}) for finding in self.findings],
        }
        if self.scores:
            shown["scores"] = self.scores
        return shown | {
            "verified": [_public(claim, language, set()) for claim in self.verified],
            "unverified": [
                claim.model_dump(mode="json", include={"span", "quote"}) for claim in self.unverified
            ],
            "claims": [
                claim.model_dump(mode="json")
                | {"reservation": claim.reservation and claim.reservation[language]}
                for claim in self.claims
            ],
            "votes": [vote.model_dump(mode="json") for vote in self.votes],
            "pack": self.pack,
            "pack_version": self.pack_version,
            "fallback": self.fallback,
        }


def _public(item: Finding | DocumentClaim, language: Language, hidden: set[str]) -> dict[str, Any]:
    evidence = item.evidence[language] if item.evidence else None
    return item.model_dump(mode="json", exclude=hidden) | {"evidence": evidence}
