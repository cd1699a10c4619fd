"""What a Collector does to a case. Each is the body of one ledger record.

An action holds the whole prior that it is about, so that it can follow that exam into later reviews.
"""

from datetime import datetime
from typing import Literal

from overread.domain.chart import Claim
from overread.domain.priors import AddedPrior, Candidate, Label, Passage, Verdict
from overread.domain.trace import JudgeIdentity
from overread.domain.values import Value

DecidedLabel = Literal["relevant", "not-relevant"]
Outcome = Literal["received", "same-as", "unobtainable", "acknowledged", "dismissed", "reopened"]
Channel = Literal["epacs", "email", "phone", "archive"]
"""How a facility is asked."""
ErrorKind = Literal["needed", "not-needed", "wrong-exam", "no-such-exam", "wrong-reason", "other"]
STATEMENT = "statement"


class Author(Value):
    name: str
    kind: Literal["person", "judge", "system"] = "person"
    reference: str | None = None
    """A person's ``fhirUser``, where the sign-in gave one. Absolute if it is on another server than ours."""
    issuer: str | None = None
    subject: str | None = None
    """The ``iss`` and ``sub`` of the account that signed in by OpenID Connect."""

    @property
    def id(self) -> str:
        """What tells one person from another. Two people can share a name, and a name can change.

        The ``fhirUser`` comes first because it is all that a CDS Hooks call says of its user.
        """
        return self.reference or (f"{self.issuer}|{self.subject}" if self.issuer else self.name)


class Decision(Value):
    kind: Literal["decision"] = "decision"
    prior: Candidate
    label: DecidedLabel | None
    """None withdraws the decision."""


class Rejudgement(Value):
    kind: Literal["re-judge"] = "re-judge"
    prior: Candidate
    verdict: Verdict
    judge: JudgeIdentity


class Restoration(Value):
    kind: Literal["restore"] = "restore"
    prior: Candidate
    record: str
    """The record that first gave this verdict."""
    verdict: Verdict
    judge: JudgeIdentity


class Origin(Value):
    """Where a prior or a statement comes from that Overread brought from another case of the patient."""

    case: str
    record: str
    """The one that first added it, to ``case``. All of its copies and their edits go by this."""
    author: str
    created: datetime
    """With ``author``, of the newest word on it, in whichever case."""


class Statement(Value):
    kind: Literal["statement"] = "statement"
    claims: tuple[Claim, ...]
    unread: tuple[str, ...] = ()
    """Each row that could not be read, with its number and the cause."""
    replaces: str | None = None
    """For an edit, the record that first added the statement."""
    copy_of: Origin | None = None


class Addition(Value):
    kind: Literal["added-prior"] = "added-prior"
    prior: AddedPrior
    passage: Passage | None = None
    """The unexplained passage that tells of this prior."""
    replaces: str | None = None
    """For an edit, the record that first added the prior."""
    copy_of: Origin | None = None


class FacilityCorrection(Value):
    kind: Literal["facility"] = "facility"
    prior: Candidate
    facility: str | None


class Settlement(Value):
    """Closes one open item, or opens it again."""

    kind: Literal["settlement"] = "settlement"
    item: str
    """The ``kind`` of the open item."""
    subject: str
    prior: Candidate | None = None
    outcome: Outcome
    study: str | None = None
    """For a prior settled ``same-as``, the study we hold."""
    passage: Passage | None = None
    """For an ``unexplained`` item. If ``dismissed``, it tells of no exam that this patient had."""
    joined: Candidate | None = None
    """For ``same-as``, the prior that a passage tells of, or the study as the Collector saw it."""
    copy_of: str | None = None
    """For a dismissal that Overread brought from another case of the patient, its record there."""


class ImageRequest(Value):
    """The approved request to another facility."""

    kind: Literal["request"] = "request"
    prior: Candidate
    facility: str | None
    text: str
    """Of a message about several patients, only what is about this one."""
    channel: Channel | None = None
    sent_to: str | None = None
    """The addresses, where Overread mailed it. Otherwise a person has sent it."""


class RecordRequest(Value):
    """A request for the report of a study that we hold, or for the insurer's statement."""

    kind: Literal["report-request", "statement-request"]
    prior: Candidate | None = None
    facility: str | None = None
    text: str = ""
    """Empty while it only waits for the next message to its facility."""
    channel: Channel | None = None
    sent_to: str | None = None

    @property
    def item(self) -> str:
        return f"report:{self.prior.study}" if self.prior else STATEMENT


class RequestEnd(Value):
    kind: Literal["request-end"] = "request-end"
    item: str
    """That of the ``RecordRequest``."""
    outcome: Literal["received", "unobtainable", "withdrawn"]


class Dispute(Value):
    """A doctor says that a verdict is wrong. It changes no label, and is open until a Collector decides."""

    kind: Literal["dispute"] = "dispute"
    prior: Candidate
    label: Label
    """The one that the doctor saw."""
    judge: JudgeIdentity
    error: ErrorKind


class Retrieval(Value):
    """The request to fetch a partner's study into our PACS, or how that request ended."""

    kind: Literal["retrieval"] = "retrieval"
    prior: Candidate
    facility: str
    study: str
    """Its Study Instance UID."""
    outcome: Literal["requested", "fetched", "failed"] = "requested"
    instances: int = 0
    cause: str = ""


class Withdrawal(Value):
    """Takes back earlier actions. They stay in the ledger, and the case stands as if they were not there."""

    kind: Literal["withdrawal"] = "withdrawal"
    records: tuple[str, ...]


class Assignment(Value):
    kind: Literal["assignment"] = "assignment"
    taken: bool
    """Whether the record's author takes the case or lets it go."""


WHOLE_DOCUMENT = "document"


class Ruling(Value):
    """A Collector's word on one finding of a document, or on all of it."""

    kind: Literal["ruling"] = "ruling"
    subject: str
    """A finding's id, or ``WHOLE_DOCUMENT``."""
    label: Literal["defect", "no-defect"] | None
    """None withdraws the ruling."""
