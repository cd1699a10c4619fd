"""The policy's list rules: the newest exams of each region, the baseline and the cap.

A date stands for every day that it could mean. A prior is dismissed only if it loses on all of them,
and one that may or may not be needed is uncertain and takes no other prior's place.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from overread.domain.dates import PartialDate
from overread.domain.priors import Label, Limits, Role
from overread.priors.builtin.wanted import Wanted

Rule = Literal[
    "every", "newest", "as_ordered", "baseline", "stated_baseline", "relapse_baseline", "added",
    "older", "older_anyway", "capped",
    "vague_date", "maybe_baseline", "doubtful",
]  # fmt: skip
BASELINES = ("baseline", "stated_baseline", "relapse_baseline")
_DISMISSING = ("older", "older_anyway", "capped")
_UNCERTAIN = ("vague_date", "maybe_baseline", "doubtful")
# Exams that show a relapse within this many days of each other show the same one.
_ONE_RELAPSE_DAYS = 240


@dataclass(frozen=True, eq=False)
class Entry:
    """A prior that is comparable, or may be."""

    id: str
    regions: frozenset[str]
    """The lists that it stands in."""
    strong: frozenset[str]
    """Those in which it goes before any weaker comparison."""
    sure: bool
    """Whether it is known to be comparable."""
    first: int
    last: int
    """The first and last day that its date could mean, as ordinals."""
    as_ordered: bool = False
    """Whether it is of the ordered modality."""
    role: Role | None = None

    @property
    def dated(self) -> bool:
        return self.first > date.min.toordinal()


@dataclass(frozen=True)
class Placing:
    rule: Rule
    """The rule that decided; also the key of the phrase that says so."""
    regions: frozenset[str] = frozenset()
    """The regions that it is among the newest of."""
    ahead: tuple[str, ...] = ()
    """The ids of the priors that took its place."""
    presumed: bool = False
    """It is kept on a guess at its region or its date."""

    @property
    def label(self) -> Label:
        return (
            "not-relevant"
            if self.rule in _DISMISSING
            else "uncertain"
            if self.rule in _UNCERTAIN
            else "relevant"
        )


def place_all(entries: Sequence[Entry], limits: Limits, wanted: Wanted) -> dict[str, Placing]:
    """Each entry's outcome, by its id."""
    newest_first = sorted(entries, key=lambda e: (not e.dated, -e.first - e.last, e.id))
    lists = [
        _RegionList(region, [e for e in newest_first if region in e.regions], limits.newest_per_region)
        for region in sorted({region for entry in entries for region in entry.regions})
    ]
    dates: dict[Rule, PartialDate | None] = {"baseline": wanted.index, "relapse_baseline": wanted.relapse}
    windows = {rule: _Window(limits, day) for rule, day in dates.items() if day and limits.keeps_baseline}
    baselines = {rule: window.baselines(newest_first, wanted.organs) for rule, window in windows.items()}

    # Under the cap: the baseline, the newest of each region, other baselines, the rest, weaker ones.
    claims: dict[Entry, list[tuple[bool, float, Rule]]] = defaultdict(list)
    for rule, chosen in baselines.items():
        for entry in chosen:
            claims[entry].append((False, 0 if entry is chosen[0] else 1.5, rule))
    for one in lists:
        for entry, place in one.kept.items():
            claims[entry].append(
                (
                    one.region not in entry.strong,
                    place + 1.0,
                    "newest" if limits.newest_per_region else "every",
                )
            )
        for entry, rule in one.kept_anyway(baselines=limits.keeps_baseline):
            if rule != "as_ordered" or entry not in one.kept:
                claims[entry].append((False, 1.2 if rule == "as_ordered" else 0.5, rule))
    ranked = sorted((entry for entry in newest_first if entry in claims), key=lambda e: min(claims[e])[:2])
    within_cap = set(ranked[: limits.cap])

    def placing(entry: Entry) -> Placing:
        own = [one for one in lists if one.region in entry.regions]
        if entry in within_cap:
            rule = min(claims[entry], key=lambda claim: (claim[2] not in BASELINES, claim))[2]
            return Placing(rule, frozenset(one.region for one in own if entry in one.kept))
        if any(window.could_be_baseline(entry, baselines[rule]) for rule, window in windows.items()):
            return Placing("maybe_baseline")
        if entry in claims:
            return Placing("capped" if entry.dated else "vague_date")
        stated = limits.keeps_baseline and entry.role == "baseline" and entry.strong and not entry.sure
        if stated or any(one.has_room_for(entry) for one in own):
            return Placing("vague_date" if entry.sure else "doubtful")
        ahead = dict.fromkeys(kept.id for one in own for kept in one.kept)
        return Placing("older" if entry.sure else "older_anyway", ahead=tuple(ahead))

    return {entry.id: placing(entry) for entry in entries}


class _RegionList:
    """The exams that one region keeps, each with its place from 0."""

    def __init__(self, region: str, newest_first: Sequence[Entry], limit: int | None) -> None:
        self.region = region
        self.kept: dict[Entry, int] = {}
        self._limit = limit or len(newest_first) + 1
        sure = [entry for entry in newest_first if entry.sure]
        self._like = [entry for entry in sure if region in entry.strong]
        self._as_ordered = next((entry for entry in self._like if entry.as_ordered and entry.dated), None)
        # The first day of each dated exam, to count those that are certainly newer than another.
        self._firsts = {
            strong: sorted(e.first for e in sure if e.dated and (region in e.strong) == strong)
            for strong in (True, False)
        }
        for strong in (True, False):
            tier = [entry for entry in sure if (region in entry.strong) == strong]
            taken, lasts = len(self.kept), sorted(e.last for e in tier if e.dated)
            for entry in tier:
                if not entry.dated:
                    rivals = len(tier) - 1
                elif entry.first < entry.last:
                    rivals = len(lasts) - bisect_right(lasts, entry.first) - 1
                else:  # Exams of one day share a place: nothing says which of them to drop.
                    rivals = self._newer(entry, strong)
                if taken + rivals < self._limit:
                    self.kept[entry] = taken + rivals

    def kept_anyway(self, *, baselines: bool) -> Iterator[tuple[Entry, Rule]]:
        """The newest of the ordered modality, and what the reports themselves call a baseline."""
        if self._as_ordered:
            yield self._as_ordered, "as_ordered"
        if not baselines:
            return
        stated = [entry for entry in self._like if entry.role == "baseline"]
        for entry in dict.fromkeys(stated[:1] + stated[-1:]):
            yield entry, "stated_baseline"
        relapses = [entry for entry in self._like if entry.role == "relapse" and entry.dated]
        if last := [entry for entry in relapses if relapses[0].first - entry.first <= _ONE_RELAPSE_DAYS]:
            yield last[-1], "relapse_baseline"

    def has_room_for(self, entry: Entry) -> bool:
        """Whether it would be kept if it were comparable and as new as its date allows."""
        if self.region in entry.strong:
            newest_as_ordered = not self._as_ordered or self._as_ordered.first <= entry.last
            return self._newer(entry, True) < self._limit or (entry.as_ordered and newest_as_ordered)
        return len(self._firsts[True]) + self._newer(entry, False) < self._limit

    def _newer(self, entry: Entry, strong: bool) -> int:
        firsts = self._firsts[strong]
        return len(firsts) - bisect_left(firsts, entry.last + 1)


class _Window:
    """The days around the index date in which the baseline lies."""

    def __init__(self, limits: Limits, index: PartialDate) -> None:
        self._first, self._last = index.earliest.toordinal(), index.latest.toordinal()
        self._opens = self._first - (limits.baseline_days_before or 0)
        self._closes = self._last + (limits.baseline_days_after or 0)
        self._vague = index.precision == "year"

    def baselines(self, entries: Sequence[Entry], organs: frozenset[str]) -> list[Entry]:
        """The baseline, one for each region that it does not show, and the same in the ordered modality."""
        inside = [e for e in entries if e.sure and self._opens <= e.first and e.last <= self._closes]
        chosen: list[Entry] = []
        for entry in sorted(inside, key=lambda e: (not e.strong, self._farthest(e), e.first, e.id)):
            rivals = (other.strong for other in chosen if other.as_ordered or not entry.as_ordered)
            if not chosen or entry.strong.difference(*rivals):
                chosen.append(entry)
        return sorted(chosen, key=lambda entry: organs.isdisjoint(entry.strong))

    def could_be_baseline(self, entry: Entry, baselines: Sequence[Entry]) -> bool:
        """Whether better knowledge of its date, its kind or the index date could make it a baseline."""
        if entry.last < self._opens or self._closes < entry.first:
            return False
        if entry.sure and entry.first == entry.last and not self._vague:
            return False
        nearest = max(self._first - entry.last, entry.first - self._last, 0)
        closer = [other for other in baselines if self._farthest(other) < nearest]
        if not entry.strong:
            return not closer and not any(other.strong for other in baselines)
        return bool(entry.strong.difference(*(other.strong for other in closer)))

    def _farthest(self, entry: Entry) -> int:
        return max(self._first - entry.first, entry.last - self._last, 0)
