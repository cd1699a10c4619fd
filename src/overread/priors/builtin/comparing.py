"""Whether one prior compares with what the doctor wants to see, by the lexicons alone."""

from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from typing import Literal, NamedTuple

from overread.assets import terminology
from overread.language.anatomy import opposite, regions
from overread.language.exams import ExamReading, like_modalities

Ground = Literal[
    "same_region", "near_region", "whole_body", "other_region", "other_question", "other_side",
    "other_modality", "prior_unknown", "order_unknown", "habit_for", "habit_against",
]  # fmt: skip
_COMPARABLE = ("same_region", "near_region", "whole_body", "habit_for")
_UNKNOWN = ("prior_unknown", "order_unknown")


@dataclass(frozen=True)
class Comparison:
    ground: Ground
    """Why it compares or does not; also the key of the phrase that says so."""
    regions: frozenset[str] = frozenset()
    """The wanted regions that the prior is a comparison for."""
    strong: frozenset[str] = frozenset()
    """Those of them that it shows itself, in a like modality."""
    chance: float | None = None
    """A learned estimate that the site's doctors would want it."""

    @property
    def comparable(self) -> bool | None:
        return None if self.ground in _UNKNOWN else self.ground in _COMPARABLE


@lru_cache(maxsize=16384)
def compare(wanted: ExamReading, prior: ExamReading) -> Comparison:
    if not wanted.regions or not prior.regions:
        return Comparison(_without_region(wanted, prior))
    shown, strong, nested_any, sided = set(), set(), False, False
    for ours, theirs in product(wanted.regions, prior.regions):
        nested = ours in regions()[theirs].lineage or theirs in regions()[ours].lineage
        nested_any |= nested
        pair = (_Exam(ours, wanted.modality), _Exam(theirs, prior.modality))
        if not _ruled("together", *pair) and (not nested or _ruled("apart", *pair)):
            continue
        if opposite(wanted.side, prior.side) and regions()[ours].paired and regions()[theirs].paired:
            sided = True
            continue
        shown.add(ours)
        if nested and is_like(wanted, prior, ours):
            strong.add(ours)
    if not shown and (bones := _bones_of_whole_body(wanted, prior)):
        return Comparison("whole_body", bones)
    if shown:
        return Comparison("same_region" if nested_any else "near_region", frozenset(shown), frozenset(strong))
    return Comparison("other_side" if sided else "other_question" if nested_any else "other_region")


def is_like(wanted: ExamReading, prior: ExamReading, region: str | None) -> bool:
    """Whether the prior's images can stand in for the wanted ones. A board looks at what CT would show."""
    if {"procedure", "planning"} & (prior.traits - wanted.traits):
        return False
    # The last breast MR must not lose its place to a newer mammogram when another MR is ordered.
    first_line = regions()[region].like if region and wanted.modality in (None, "US") else frozenset()
    return prior.modality is None or prior.modality in {
        *like_modalities(wanted.modality or "CT"),
        *first_line,
    }


def _bones_of_whole_body(wanted: ExamReading, prior: ExamReading) -> frozenset[str]:
    """The wanted regions in which one exam shows the whole skeleton and the other some of its bones."""
    rule = terminology("overlaps")["whole_body"]

    def is_whole(exam: ExamReading) -> bool:
        return any(exam.regions >= set(shown) for shown in rule["shown"].get(exam.modality, ()))

    def bones(exam: ExamReading) -> frozenset[str]:
        return (
            exam.regions & set(rule["bones"]) if exam.modality in (None, *rule["modalities"]) else frozenset()
        )

    return (
        bones(wanted)
        if is_whole(prior)
        else wanted.regions
        if is_whole(wanted) and bones(prior)
        else frozenset()
    )


def _without_region(wanted: ExamReading, prior: ExamReading) -> Ground:
    """Only the modalities can still rule the prior out."""
    if wanted.regions or prior.regions:
        could_be = product(_possible(wanted), _possible(prior))
        if not any(compare(ours, theirs).comparable for ours, theirs in could_be):
            return "other_modality"
    # A needle is guided along images of a like modality, wherever it goes.
    for guided, other in ((wanted, prior), (prior, wanted)):
        needle = not guided.regions and "procedure" in guided.traits
        if needle and guided.modality and other.modality not in (None, *like_modalities(guided.modality)):
            return "other_modality"
    return "prior_unknown" if wanted.regions else "order_unknown"


def _possible(exam: ExamReading) -> list[ExamReading]:
    """The exam itself or, if its region is unknown, one for each region that its modality can show."""
    if exam.regions:
        return [exam]
    only_by = terminology("overlaps")["shown_only_by"]
    return [
        ExamReading(exam.modality, frozenset({region}))
        for region in regions()
        if not exam.modality or region not in only_by or exam.modality in only_by[region]
    ]


class _Exam(NamedTuple):
    region: str
    modality: str | None


class _Side(NamedTuple):
    """One half of a rule. An empty set means any."""

    regions: frozenset[str]
    modalities: frozenset[str]

    def holds(self, exam: _Exam) -> bool:
        return (not self.regions or exam.region in self.regions) and (
            not self.modalities or exam.modality in self.modalities
        )


@cache
def _rules(kind: str) -> list[tuple[_Side, _Side]]:
    def side(text: str) -> _Side:
        words = frozenset(text.split()) - {"any"}
        modalities = frozenset(filter(str.isupper, words))
        return _Side(words - modalities, modalities)

    rules = []
    for rule in terminology("overlaps")[kind]:
        first, second = map(side, rule["pair"])
        rules += [(first, second)] if rule.get("one_way") else [(first, second), (second, first)]
    return rules


@lru_cache(maxsize=16384)
def _ruled(kind: str, ordered: _Exam, prior: _Exam) -> bool:
    return any(first.holds(ordered) and second.holds(prior) for first, second in _rules(kind))
