"""What a check sees, and how it reports.

A check is a function ``(exhibit: Exhibit, report: CheckReport) -> None``. It is deterministic, sees no
signal, and runs once a review however many flags are bound to it. A pack binds it in ``pack.toml``::

    [flags.wrong-dose]
    title = { cs = "Nesprávná dávka", en = "Wrong dose" }
    description = "A dose differs from the one that the source gives for that drug."
    check = "dose"

    [checks.dose]                                   # the name that findings show
    run = "my_package.checks:dose"                  # or leave it out: the registered "dose"
    parameters = { tolerance = 0.01 }

A check listed under ``[checks]`` runs even if no flag is bound to it. One that raises is inconclusive.
Spans count characters of ``Exhibit.document``; the engine maps them back to the text as it was given.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from overread.documents.claims import Reading
from overread.documents.source import Source
from overread.domain.documents import Excerpt
from overread.domain.values import Language, Span, Wording
from overread.settings import Settings

if TYPE_CHECKING:
    from overread.documents.connectors import Connectors
    from overread.search.guidelines import Guidelines


@dataclass(frozen=True)
class Exhibit:
    document: str
    """Composed (NFC), and never blank."""
    language: Language
    source: Source
    settings: Settings = field(default_factory=Settings)
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """This check's ``parameters`` in the pack."""
    flags: tuple[str, ...] = ()
    """The flags that the pack binds to this check."""
    guidelines: "Guidelines | None" = None
    connectors: "Connectors | None" = None
    """``connectors.call(name, arguments)`` raises ``Unavailable``, which leaves the check inconclusive."""
    shared: dict[str, Any] = field(default_factory=dict)
    """The same dictionary for every check of one review, to read a text once for all of them."""

    @property
    def reading(self) -> Reading:
        """The document's claims and the source's evidence."""
        if __name__ not in self.shared:
            self.shared[__name__] = Reading(self.document, self.language, self.source)
        reading: Reading = self.shared[__name__]
        return reading


@dataclass(frozen=True)
class Remark:
    """One thing that a check says about one claim."""

    kind: Literal["confirmed", "lead", "verified"]
    flag: str
    span: Span | None
    evidence: Wording
    source: Excerpt | None = None
    scope: Span | None = None
    probability: float | None = None


@dataclass
class CheckReport:
    """Filled in by a check. Silence about a claim leaves it unexamined, which never clears it."""

    remarks: list[Remark] = field(default_factory=list)
    accounted: list[Span] = field(default_factory=list)
    reservations: list[tuple[Span, Wording]] = field(default_factory=list)
    scores: dict[str, int] = field(default_factory=dict)
    degraded: bool = False
    """Set it when something outside was away, so that the review is not reused."""

    def confirm(self, flag: str, span: Span | None, evidence: Wording, source: Excerpt | None = None) -> None:
        """A proven defect, which flags the document. ``span`` is None for an omission."""
        self.remarks.append(Remark("confirmed", flag, span, evidence, source))

    def lead(
        self,
        flag: str,
        span: Span | None,
        evidence: Wording,
        source: Excerpt | None = None,
        *,
        probability: float | None = None,
    ) -> None:
        """A doubt that the check cannot settle. It goes to a person even if every judge passes."""
        self.remarks.append(Remark("lead", flag, span, evidence, source, probability=probability))

    def verify(
        self,
        flag: str,
        span: Span | None,
        evidence: Wording,
        source: Excerpt | None = None,
        *,
        scope: Span | None = None,
    ) -> None:
        """The claim at ``span`` was compared with the source, and is free of ``flag``.

        This alone disproves a signal, and only one of the same flag whose quote lies within verified
        claims. Give a wider ``scope`` (the clause, the sentence) when the check knows that it holds no
        other claim of this kind. A signal of an omission is disproved by ``span=None`` with the
        ``source`` words that the judge quoted, or by a ``scope`` of the whole document.
        """
        self.remarks.append(Remark("verified", flag, span, evidence, source, scope or span))

    def account_for(self, span: Span) -> None:
        """Nothing in ``span`` is left to examine: all that it says is verified, or it makes no claim.

        Without judges, a document is cleared only when every word of it is accounted for. ``verify``
        does not imply this: a right dose does not make the rest of its sentence true.
        """
        self.accounted.append(span)

    def reserve(self, span: Span, why: Wording) -> None:
        """The claim's evidence says more than it does, so a judge that sees only the two cannot pass it."""
        self.reservations.append((span, why))

    def score(self, name: str, value: float) -> None:
        """A score of 0 to 100. The pack's ``[scores]`` give each one's pass mark."""
        self.scores[name] = max(0, min(100, int(value)))


Check = Callable[[Exhibit, CheckReport], None]
