"""The records of a priors review."""

from typing import Annotated, Literal

from pydantic import Field

from overread.domain.chart import Claim, Diagnosis, Gap, Trigger
from overread.domain.dates import PartialDate, Window
from overread.domain.trace import JudgeIdentity
from overread.domain.values import Language, Value, digest

Label = Literal["relevant", "not-relevant", "uncertain"]
MentionStatus = Literal["done", "planned", "recommended", "not-done"]
Availability = Literal["available", "missing", "place-unknown"]
SourceKind = Literal["study", "archive", "mention", "insurer", "collector"]
Role = Literal["baseline", "relapse", "planning"]
"""What an exam is to the course of the disease: its first, the one that found it again, or radiotherapy's."""
MAX_DAYS = 36_500
ORDER_TEXT = "order"
"""Stands for a report's reference where the words are the trigger's own ``note``."""


class Mention(Value):
    """An exam that a report names."""

    report: str
    sentence: str
    """Word for word from the report."""
    exam: str = ""
    """The words that name this exam and its body part, such as ``CT hrudníku``."""
    modality: str | None = None
    date: PartialDate | None = None
    status: MentionStatus
    place: str | None = None
    facility: str | None = None
    """The AE title, once the place is matched."""
    window: Window | None = None
    """When it was, where the words say so more loosely or more exactly than ``date`` can: "last spring"."""
    lacks_year: bool = False
    """Its year is not written, and was taken from the report's date."""
    window_guessed: bool = False
    """The window rests only on another date that stands nearby."""
    regions: tuple[str, ...] = ()
    """What the reader takes it to show, where ``exam`` names no body part."""
    role: Role | None = None
    elsewhere: bool = False
    """The words around it say that the images are not ours, though they name no place."""
    doubt: float | None = None
    """Where the reader would not vouch that this patient had it, the chance of that."""

    @property
    def doubtful(self) -> bool:
        return self.doubt is not None

    @property
    def is_hint(self) -> bool:
        """Only the timeline can tell whether it is an exam, so no list of mentions has it."""
        return self.doubtful and self.status == "done"


class Source(Value):
    """One place where an exam is on record."""

    kind: SourceKind
    key: str
    """The id that the exam would have if this were its only source. Decisions follow these."""
    reference: str | None = None
    text: str = ""
    """The report's sentence, or the words of the study, the statement's line or the Collector."""
    carried: bool = False
    """A Collector added it to another case, which says that it was made, and not that this one needs it."""


class Candidate(Value):
    """One earlier exam, however many sources name it."""

    id: str
    sources: tuple[Source, ...]
    description: str = ""
    modality: str | None = None
    body_site: str = ""
    date: PartialDate | None = None
    study: str | None = None
    place: str | None = None
    facility: str | None = None
    availability: Availability = "available"
    window: Window | None = None
    """The days that are left by what is known, where ``date`` does not say so."""
    likely_window: Window | None = None
    """For an undated exam, the weeks around a date that stands beside it. ``date`` then comes from these."""
    regions: tuple[str, ...] = ()
    """What a reader takes it to show, where its description names no body part."""
    role: Role | None = None

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(source.key for source in self.sources)

    @property
    def added(self) -> bool:
        """Whether a Collector added it to this very case."""
        return any(source.kind == "collector" and not source.carried for source in self.sources)

    @property
    def only_added(self) -> bool:
        return self.added and all(source.kind == "collector" for source in self.sources)

    @property
    def sentences(self) -> tuple[str, ...]:
        """The report sentences that name it."""
        return tuple(source.text for source in self.sources if source.kind == "mention")


class Citation(Value):
    page: int
    quote: str
    guideline: str | None = None
    """The id of the guideline that validation found the quote in."""


class Verdict(Value):
    """A judge's label for one candidate, after validation."""

    candidate: str
    label: Label
    reason: str
    steps: tuple[str, ...]
    source_sentence: str | None = None
    source_report: str | None = None
    guideline: Citation | None = None
    baseline: bool = False
    """Whether the judge kept it as the baseline around the index date."""
    fallback: bool = False
    """Whether code made it uncertain because the judge failed or its answer did not pass."""


class ReportMentions(Value):
    """What a judge found in one report."""

    kind: Literal["mentions"] = "mentions"
    report: str
    mentions: tuple[Mention, ...] = ()
    dropped: int = 0
    """How many named a sentence that is not in the report."""
    failed: str | None = None
    traced_in: str | None = None
    """Where several were asked in one call, the cache key of the one whose record holds the trace."""


class PlaceMatch(Value):
    """The facility that a judge picked for a place, if any."""

    kind: Literal["place"] = "place"
    place: str
    facility: str | None = None
    failed: str | None = None
    traced_in: str | None = None


class ReportProblem(Value):
    """A report that may name priors which the review does not know of."""

    kind: Literal["unreadable", "mentions", "overlooked"]
    report: str
    title: str = ""
    date: PartialDate | None = None
    cause: str
    """For ``overlooked``, which only release 0.1.0 wrote, the sentences that a model passed over."""


class Passage(Value):
    """Words that probably tell of imaging which could matter, and that no exam on the timeline explains."""

    id: str
    """Made from the words alone, so what a Collector does with it holds when later reports copy it."""
    report: str
    """The first report that has it, or ``ORDER_TEXT``."""
    sentence: str
    """Word for word, and at most 500 characters."""
    title: str = ""
    written: PartialDate | None = None
    exam: str = ""
    """With the next three, the reader's best guess, for a Collector who makes it a prior."""
    modality: str | None = None
    date: PartialDate | None = None
    place: str | None = None
    facility: str | None = None


class Coverage(Value):
    """What a review read. What it could not read is in its problems and gaps."""

    reports: int = 0
    studies: int = 0
    statement_lines: int = 0
    order_text: bool = False


class AddedPrior(Value):
    """An exam that a Collector knows of and nobody found."""

    description: str
    modality: str | None = None
    date: PartialDate | None = None
    place: str | None = None
    facility: str | None = None
    report: str | None = None
    """With ``sentence``, the passage that it was made from."""
    sentence: str | None = None
    key: str | None = None
    """After an edit that leaves it the same exam, its earlier key, so that decisions and requests stay."""
    carried: bool = False
    """It was added to another case of the patient."""

    @property
    def source(self) -> Source:
        said = ("collector", self.description, self.modality, self.date, self.place, self.facility)
        key = self.key or digest(*said, *filter(None, [self.sentence]))[:12]
        text = self.sentence or self.description
        return Source(kind="collector", key=key, reference=self.report, text=text, carried=self.carried)


class Amendments(Value):
    """What Collectors have added to the chart for one case."""

    claims: tuple[Claim, ...] = ()
    priors: tuple[AddedPrior, ...] = ()
    facilities: tuple[tuple[Candidate, str | None], ...] = ()
    """Corrected facilities, oldest first."""
    same_as: tuple[tuple[Candidate, str], ...] = ()
    """Missing priors that are in fact a study we hold."""


_Count = Annotated[int, Field(strict=True, ge=1)]
_Days = Annotated[int, Field(strict=True, ge=0, le=MAX_DAYS)]


class Limits(Value):
    """A policy's numbers. One that is ``None`` does not apply."""

    newest_per_region: _Count | None = None
    cap: _Count | None = None
    baseline_days_before: _Days | None = None
    baseline_days_after: _Days | None = None

    @property
    def keeps_baseline(self) -> bool:
        return self.baseline_days_before is not None or self.baseline_days_after is not None


class PriorsReview(Value):
    """One review of one trigger."""

    kind: Literal["priors-review"] = "priors-review"
    trigger: Trigger
    diagnoses: tuple[Diagnosis, ...] = ()
    index_date: PartialDate | None = None
    candidates: tuple[Candidate, ...] = ()
    """Newest first."""
    verdicts: tuple[Verdict, ...] = ()
    """One for each candidate, in the same order."""
    second_opinions: tuple[Verdict, ...] = ()
    """The built-in judge's, where a model is in the seat."""
    mentions: tuple[Mention, ...] = ()
    problems: tuple[ReportProblem, ...] = ()
    gaps: tuple[Gap, ...] = ()
    unexplained: tuple[Passage, ...] = ()
    coverage: Coverage | None = None
    """None in the records of release 0.1.0."""
    repeats: tuple[str, ...] = ()
    """The candidates that the order repeats."""
    judge: JudgeIdentity
    policy: str
    limits: Limits | None = None
    language: Language = "cs"
    """That of the verdicts."""
    built_on: tuple[str, ...] = ()
    """The cache keys of the mentions and place matches that it used."""
    failed: str | None = None
    """Why the judge gave no verdicts, or why a place could not be matched."""
    fallback: bool = False
