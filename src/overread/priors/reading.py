"""A judge's reading of the chart: its reports' mentions and its places, each asked once and then reused."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from overread.assets import code_fingerprint
from overread.domain.chart import Facility, Report
from overread.domain.priors import Candidate, PlaceMatch, PriorsReview, ReportMentions
from overread.domain.trace import Trace
from overread.domain.values import digest
from overread.priors.checked_judge import CheckedJudge
from overread.priors.model_judge import CHARACTERS_A_CALL

# Calls that one review has waiting at a time; the model's own cap decides how many are sent.
_PARALLEL_CALLS = 4
_PLACES_A_CALL = 20

Reusable = ReportMentions | PlaceMatch | PriorsReview
Cache = Callable[[Sequence[str]], Mapping[str, Reusable]]
"""Gives the earlier results of this patient that it has for these keys."""

_Part = TypeVar("_Part", ReportMentions, PlaceMatch)
_Item = TypeVar("_Item")


class Judged(NamedTuple):
    """A result that a judge has just given."""

    key: str
    result: Reusable
    traces: tuple[Trace, ...]
    fallback: bool


@dataclass
class Reading:
    """A model's answers become records of their own. The built-in judge's are cheaper to work out again."""

    judge: CheckedJudge
    cache: Cache
    keys: list[str] = field(default_factory=list)
    """Of the records that the review rests on."""
    fresh: list[Judged] = field(default_factory=list)
    traces: list[Trace] = field(default_factory=list)
    """The built-in judge's, which go with the review."""

    def mentions(
        self, reports: Sequence[Report], known: Callable[[Sequence[ReportMentions]], Sequence[Candidate]]
    ) -> list[ReportMentions]:
        """``known`` gives the timeline from the reports that have been read and the rest of the chart."""
        reports = sorted((report for report in reports if report.text.strip()), key=lambda r: r.date or "")
        if not self._keeps:
            return self._at_once("mentions", reports, lambda trace: self.judge.mentions(reports, (), trace))
        keyed = {self._key("mentions", r.reference, r.title, r.date, r.text): r for r in reports}
        found = self._cached(ReportMentions, keyed)
        due = {key: report for key, report in keyed.items() if key not in found}
        timeline = known(list(found.values())) if due else ()

        def ask(batch: Mapping[str, Report]) -> tuple[Trace, list[ReportMentions]]:
            trace = self.judge.trace("mentions", "\n".join(report.reference for report in batch.values()))
            return trace, self.judge.mentions(list(batch.values()), timeline, trace)

        found |= self._asked(list(_batches(due, lambda report: len(report.text), CHARACTERS_A_CALL)), ask)
        return self._in_order(keyed, found)

    def places(self, patient: str, shortlists: Mapping[str, Sequence[Facility]]) -> list[PlaceMatch]:
        if not self._keeps:
            return self._at_once("place", shortlists, lambda trace: self.judge.places(shortlists, trace))
        # Without the patient, thousands of records would share the key of a big hospital.
        keyed = {self._key("place", patient, place, listed): place for place, listed in shortlists.items()}
        found = self._cached(PlaceMatch, keyed)

        def ask(batch: Mapping[str, str]) -> tuple[Trace, list[PlaceMatch]]:
            trace = self.judge.trace("place", "\n".join(batch.values()))
            return trace, self.judge.places({place: shortlists[place] for place in batch.values()}, trace)

        due = {key: place for key, place in keyed.items() if key not in found}
        found |= self._asked(list(_batches(due, lambda _place: 1, _PLACES_A_CALL)), ask)
        return self._in_order(keyed, found)

    @property
    def _keeps(self) -> bool:
        return self.judge.identity.kind == "model"

    def _key(self, task: str, *given: object) -> str:
        return digest(task, code_fingerprint("priors", "language"), self.judge.identity, *given)

    def _at_once(self, task: str, items: object, ask: Callable[[Trace], list[_Part]]) -> list[_Part]:
        if not items:
            return []
        self.traces.append(self.judge.trace(task))
        return ask(self.traces[-1])

    def _cached(self, kind: type[_Part], keyed: Mapping[str, object]) -> dict[str, _Part]:
        known = self.cache(list(keyed)) if keyed else {}
        return {key: result for key in keyed if isinstance(result := known.get(key), kind)}

    def _asked(
        self,
        batches: Sequence[Mapping[str, _Item]],
        ask: Callable[[Mapping[str, _Item]], tuple[Trace, list[_Part]]],
    ) -> dict[str, _Part]:
        found = {}
        with ThreadPoolExecutor(_PARALLEL_CALLS, thread_name_prefix="judge") as pool:
            for batch, (trace, results) in zip(batches, pool.map(ask, batches), strict=True):
                first = next(iter(batch))
                for key, result in zip(batch, results, strict=True):
                    found[key] = result if key == first else result.model_copy(update={"traced_in": first})
                    traces = (trace,) if key == first else ()
                    self.fresh.append(Judged(key, found[key], traces, fallback=result.failed is not None))
        return found

    def _in_order(self, keyed: Mapping[str, object], found: Mapping[str, _Part]) -> list[_Part]:
        traced: list[str | None] = [found[key].traced_in for key in keyed]
        self.keys += dict.fromkeys([*keyed, *filter(None, traced)])
        return [found[key] for key in keyed]


def _batches(
    items: Mapping[str, _Item], size: Callable[[_Item], int], limit: int
) -> Iterator[dict[str, _Item]]:
    batch: dict[str, _Item] = {}
    filled = 0
    for key, item in items.items():
        if batch and filled + size(item) > limit:
            yield batch
            batch, filled = {}, 0
        batch[key] = item
        filled += size(item)
    if batch:
        yield batch
