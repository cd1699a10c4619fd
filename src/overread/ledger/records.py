"""What one ledger record holds. This is the signed content."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal, get_args

from pydantic import Field

from overread.domain.actions import (
    Addition,
    Assignment,
    Author,
    Decision,
    Dispute,
    FacilityCorrection,
    ImageRequest,
    RecordRequest,
    Rejudgement,
    RequestEnd,
    Restoration,
    Retrieval,
    Ruling,
    Settlement,
    Statement,
    Withdrawal,
)
from overread.domain.chart import Trigger
from overread.domain.dates import PartialDate
from overread.domain.documents import DocumentCase, DocumentReview
from overread.domain.priors import PlaceMatch, PriorsReview, ReportMentions
from overread.domain.standing import State
from overread.domain.trace import Trace
from overread.domain.values import Value, Wording

FORMAT = 2

Tag = Literal["llm-cache", "llm-override", "llm-fallback"]
OVERREAD = Author(name="Overread", kind="system")


class ReviewedDocument(Value):
    """A document's review, with the text and the source that its spans and evidence point into."""

    kind: Literal["document-review", "document-re-judge"] = "document-review"
    reference: str
    title: str = ""
    date: PartialDate | None = None
    case: DocumentCase
    review: DocumentReview


class DocumentRestoration(Value):
    kind: Literal["document-restore"] = "document-restore"
    record: str


class Pointer(Value):
    """An older review of this case holds again, because its input has come back."""

    kind: Literal["pointer"] = "pointer"
    record: str


class Cancellation(Value):
    kind: Literal["cancellation"] = "cancellation"
    trigger: Trigger | None = None
    """The order, so that one cancelled before its first review is still on record."""


Body = (
    ReportMentions
    | PlaceMatch
    | PriorsReview
    | ReviewedDocument
    | Pointer
    | Cancellation
    | Decision
    | Rejudgement
    | Restoration
    | Statement
    | Addition
    | FacilityCorrection
    | Settlement
    | ImageRequest
    | RecordRequest
    | RequestEnd
    | Dispute
    | Retrieval
    | Withdrawal
    | Assignment
    | Ruling
    | DocumentRestoration
)
KINDS: tuple[str, ...] = tuple(
    kind for body in get_args(Body) for kind in get_args(body.model_fields["kind"].annotation)
)


class Record(Value):
    format: int = FORMAT
    case: str
    patient: str
    sequence: int
    """From 1. Order rests on this, never on a time."""
    previous: str | None
    """The id of the record before."""
    created: datetime
    author: Author
    tags: tuple[Tag, ...] = ()
    key: str | None = None
    """The cache key of the result."""
    note: str = ""
    """Why a Collector acted."""
    state: State | None = None
    """The case's state once this record, and those written with it, stood."""
    reason: Wording | None = None
    backed_by_checks: bool | None = None
    body: Annotated[Body, Field(discriminator="kind")]
    read: tuple[str, ...] = ()
    """The versions of the resources that were read for it. Format 1 has them only in the ``Provenance``."""
    base: str | None = None
    """The review before, if it said the same. This record is then stored as its differences from that one."""
    shown_in: str | None = None
    """With ``base``, the record whose readable extensions hold the verdicts or findings."""
    seal: str = ""
    """A digest of the rest of the ``Basic``, traces included, which puts all that under the signature."""


@dataclass(frozen=True)
class Draft:
    """A record before it has its place in the chain."""

    body: Body
    author: Author = OVERREAD
    tags: tuple[Tag, ...] = ()
    key: str | None = None
    note: str = ""
    traces: tuple[Trace, ...] = ()


def override(
    body: Body, who: Author, note: str = "", traces: tuple[Trace, ...] = (), *, fallback: bool = False
) -> Draft:
    """The record of a Collector's action."""
    tags: tuple[Tag, ...] = ("llm-override", "llm-fallback") if fallback else ("llm-override",)
    return Draft(body, who, tags, note=note, traces=traces)
