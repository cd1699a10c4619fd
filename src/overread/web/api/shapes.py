"""What the API answers with. ``service.results`` fills these, so the command line prints the same."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from overread.domain.documents import Excerpt, Outcome, Vote
from overread.domain.priors import Mention
from overread.domain.standing import State
from overread.domain.values import Span
from overread.service.worklist import CaseState, Kind
from overread.web.errors import Problem


class Shape(BaseModel):
    # A field that a review gains reaches callers even before it is described here.
    model_config = ConfigDict(extra="allow", defer_build=True)


class MissingPrior(Shape):
    id: str
    name: str
    facility: str | None
    requested: bool


class CaseSummary(Shape):
    id: str
    order: str | None = Field(description="The placer order number.")
    exam: str = Field(description="The order's text, the board's name or the document's title.")
    patient: str | None = Field(description="Null while the patient is not in the store.")
    state: CaseState
    reviewing: bool = Field(description="Another review is due; `state` may be the last one's result.")
    kind: Kind
    trigger: str | None = Field(description="The order, booking or document in the store.")
    date: str | None
    modality: str | None
    patient_name: str
    reason: str | None = Field(description="Why it is in this state.")
    backed_by_checks: bool
    missing: list[MissingPrior]
    assignee: str | None
    fallback: bool
    head: str | None = Field(description="The newest record. An action names it as `seen`.")


class CaseList(Shape):
    cases: list[CaseSummary]
    next: str | None = Field(description="The path of the next page, or null on the last.")


class Counts(Shape):
    states: dict[str, int]


class Citation(Shape):
    page: int
    quote: str


class SecondOpinion(Shape):
    label: str
    reason: str


class ApprovedRequest(Shape):
    facility: str | None = Field(description="Whom it asked. The prior's facility may since be another.")
    text: str


class Prior(Shape):
    id: str
    sources: list[str]
    study: str | None
    modality: str | None
    date: str | None
    description: str | None
    facility: str | None = Field(description="An AE title.")
    place: str | None
    availability: Literal["available", "missing", "place-unknown"]
    label: Literal["relevant", "not-relevant", "uncertain"]
    given_by: str
    baseline: bool
    reason: str
    steps: list[str]
    source_sentence: str | None
    guideline: Citation | None
    settled: str | None
    request: ApprovedRequest | None
    dropped: bool = Field(description="No source names it any longer; it stays because it was requested.")
    new_evidence: list[str] = Field(description="The new words that contest its dismissal.")
    second_opinion: SecondOpinion | None


class OpenItem(Shape):
    kind: str
    subject: str
    text: str


class Passage(Shape):
    id: str
    report: str = Field(description="A reference, or `order` for the order's own text.")
    sentence: str


class ResolvedPassage(Passage):
    outcome: str = Field(description="`added`, `same-as`, `dismissed` or `acknowledged`.")
    record: str
    prior: str | None


class Finding(Shape):
    id: str
    flag: str
    check: str | None
    outcome: Outcome
    span: Span | None = Field(description="Characters of the document; null for an omission.")
    quote: str
    evidence: str | None
    source: Excerpt | None


class DocumentFields(Shape):
    findings: list[Finding] = []
    scores: dict[str, int] = {}
    verified: list[dict[str, Any]] = Field([], description="Claims that a check found in the source.")
    unverified: list[dict[str, Any]] = Field([], description="Sentences that no check could account for.")
    votes: list[Vote] = []
    pack: str | None = None


class CheckedDocument(DocumentFields):
    id: str
    state: State
    reason: str
    backed_by_checks: bool


class CaseDetail(DocumentFields, CaseSummary):
    """An exam or a board has `priors` and `mentions`; a document has `document` and `findings`."""

    open: list[OpenItem] = Field(description="What keeps the case from being cleared.")
    priors: list[Prior] = []
    mentions: list[Mention] = []
    unexplained: list[Passage] = Field([], description="Passages about imaging that no exam explains.")
    passages: list[ResolvedPassage] = Field([], description="Those that a Collector has dealt with.")
    read_text: str | None = Field(None, description="What the review read, in words.")
    not_read: list[OpenItem] = Field([], description="What it could not, acknowledged or not.")
    added_priors: list[dict[str, Any]] = Field([], description="Each with its `record` and `from_case`.")
    statements: list[dict[str, Any]] = Field([], description="Likewise, with `lines` and `unread`.")
    last_action: list[str] = Field([], description="The records to take back to undo the newest action.")
    index_date: str | None = None
    judge: str | None = None
    document: str | None = None
    rulings: dict[str, str] = {}


class Record(Shape):
    id: str
    sequence: int
    kind: str
    tags: list[str]
    created: datetime
    author: str
    note: str
    state: str | None
    ruling: dict[str, str | None] | None = Field(
        None, description="For a ruling: its `subject` and `label`, and the finding's `flag` and `quote`."
    )


class Stale(Problem):
    head: str | None = Field(None, description="The newest record now.")
    meanwhile: list[Record] = Field([], description="The records since `seen`, oldest first.")
