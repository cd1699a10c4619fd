"""The one interface behind which the built-in judge and a language model sit."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from overread.domain.chart import Diagnosis, Facility, Report, Trigger
from overread.domain.dates import PartialDate
from overread.domain.priors import Candidate, Citation, Mention
from overread.domain.trace import JudgeIdentity, Trace
from overread.domain.values import Language, Value
from overread.judges.tools import Tool
from overread.priors.policy import Policy


class Question(Value):
    """All that a judge is given for one trigger. For a model, identifiers are already masked."""

    trigger: Trigger
    diagnoses: tuple[Diagnosis, ...] = ()
    index_date: PartialDate | None = None
    candidates: tuple[Candidate, ...]
    policy: Policy
    language: Language = "cs"
    only: str | None = None
    """In a re-judge, the one candidate that needs a verdict; the others are context."""
    note: str | None = None
    """In a re-judge, what the Collector wrote."""


class Proposal(Value):
    """A verdict as the judge gave it. Nothing in it is trusted until validation has passed it."""

    candidate: str
    label: str
    reason: str = ""
    steps: tuple[str, ...] = ()
    source_sentence: str | None = None
    guideline: Citation | None = None
    baseline: bool = False


class PriorsJudge(Protocol):
    """Each method writes what it was given and what it did into ``trace``, and may raise ``JudgeFailed``."""

    @property
    def identity(self) -> JudgeIdentity: ...

    def mentions(self, reports: Sequence[Report], known: Sequence[Candidate], trace: Trace) -> list[Mention]:
        """Every imaging exam that the reports name. ``known`` is the timeline so far."""

    def places(self, shortlists: Mapping[str, Sequence[Facility]], trace: Trace) -> dict[str, str | None]:
        """For each place, the AE title of the one facility of its shortlist that it means, or none."""

    def verdicts(self, question: Question, tools: Sequence[Tool], trace: Trace) -> list[Proposal]:
        """One proposal for each candidate, or for ``question.only``."""
