"""Where each prior goes on the drawn timeline. Positions across are percentages; those down are pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple, get_args

from overread.domain.dates import PartialDate
from overread.priors.state import ActivePrior

Shape = Literal["missing", "uncertain", "held", "settled", "dismissed"]
SHAPES: tuple[Shape, ...] = get_args(Shape)
MODALITIES = ("CT", "MR", "PT", "NM", "US", "MG", "DX", "RF", "XA", "BMD")

_TOP, _ROW, _GAP, _AXIS = 36, 20, 4, 20
# A lane grows to this many rows, and then the priors that need nothing overlap.
_MAX_ROWS = 3
_MIN_DAYS = 150
# Past this the scale is a square root, or a long history would squeeze its last year into a corner.
_LINEAR_DAYS = 4 * 365
_UNDATED_X, _TICK_ROOM = 5.0, 15.0


class Mark(NamedTuple):
    prior: ActivePrior
    shape: Shape
    x: float
    y: int
    range: tuple[float, float] | None
    """Both ends of a date that names only a month or a year."""


class Lane(NamedTuple):
    modality: str | None
    y: int
    height: int


class Tick(NamedTuple):
    day: date
    x: float


@dataclass(frozen=True)
class Timeline:
    height: int
    lanes: list[Lane]
    marks: list[Mark]
    """In the order of drawing: what matters most lies on top."""
    ticks: list[Tick]
    years: bool
    """Whether the ticks are years; otherwise they are months."""
    trigger: float
    index: tuple[float, float] | None
    undated: float | None
    compressed: bool

    @property
    def shapes(self) -> list[Shape]:
        return [shape for shape in SHAPES if any(mark.shape == shape for mark in self.marks)]


@dataclass(frozen=True)
class _Scale:
    end: date
    days: int
    left: float

    def __call__(self, day: date) -> float:
        back = (self.end - day).days / self.days
        share = back**0.5 if self.days > _LINEAR_DAYS else back
        return round(98 - (98 - self.left) * share, 2)


def shape_of(prior: ActivePrior) -> Shape:
    if prior.label == "uncertain":
        return "uncertain"
    if prior.label == "not-relevant":
        return "dismissed"
    return "missing" if prior.missing else "held" if prior.in_pacs else "settled"


def draw(priors: Sequence[ActivePrior], trigger: date, index: PartialDate | None) -> Timeline:
    dates = [day for day in (index, *(prior.candidate.date for prior in priors)) if day]
    start = min([trigger, *(day.earliest for day in dates)])
    end = max([trigger, *(day.earliest for day in dates)])
    undated = any(prior.candidate.date is None for prior in priors)
    scale = _Scale(end, max((end - start).days, _MIN_DAYS), 19 if undated else 5)

    def ends(day: PartialDate) -> tuple[float, float]:
        return scale(day.earliest), scale(min(day.latest, end))

    lanes: list[Lane] = []
    marks: list[Mark] = []
    y = _TOP
    for modality in sorted({prior.candidate.modality for prior in priors}, key=_lane_order):
        rows: list[list[tuple[float, float]]] = []
        own = (prior for prior in priors if prior.candidate.modality == modality)
        for prior in sorted(own, key=lambda prior: SHAPES.index(shape_of(prior))):
            day, shape = prior.candidate.date, shape_of(prior)
            left, right = ends(day) if day else (_UNDATED_X, _UNDATED_X)
            room = 1.2 if shape == "dismissed" else 2.8
            row = _free_row(rows, (left - room, right + room), grow=shape == "missing")
            vague = (left, right) if day and day.precision != "day" else None
            marks.append(Mark(prior, shape, round((left + right) / 2, 2), y + 15 + row * _ROW, vague))
        lanes.append(Lane(modality, y, len(rows) * _ROW + 10))
        y += lanes[-1].height + _GAP
    years = scale.days > 2 * 365
    return Timeline(
        height=y + _AXIS,
        lanes=lanes,
        marks=sorted(marks, key=lambda mark: -SHAPES.index(mark.shape)),
        ticks=list(_ticks(scale, years=years)),
        years=years,
        trigger=scale(trigger),
        index=ends(index) if index else None,
        undated=_UNDATED_X if undated else None,
        compressed=scale.days > _LINEAR_DAYS,
    )


def _lane_order(modality: str | None) -> tuple[int, str]:
    return MODALITIES.index(modality) if modality in MODALITIES else len(MODALITIES), modality or "~"


def _free_row(rows: list[list[tuple[float, float]]], taken: tuple[float, float], *, grow: bool) -> int:
    """``grow`` is for a mark that nothing may hide."""
    clashes = [sum(left < taken[1] and taken[0] < right for left, right in row) for row in rows]
    if all(clashes) and (grow or len(rows) < _MAX_ROWS):
        rows.append([])
        clashes.append(0)
    number = clashes.index(min(clashes))
    rows[number].append(taken)
    return number


def _ticks(scale: _Scale, *, years: bool) -> Iterator[Tick]:
    """Backwards from the end, each round date that has room for its label."""
    step = 12 if years else 6 if scale.days > 450 else 3 if scale.days > 200 else 1
    room = _TICK_ROOM * (0.7 if years else 1)
    last = 200.0
    newest = (scale.end.year * 12 + scale.end.month - 1) // step * step
    for months in range(newest, 11, -step):
        day = date(months // 12, months % 12 + 1, 1)
        if (scale.end - day).days > scale.days:
            return
        if last - scale(day) >= room:
            last = scale(day)
            yield Tick(day, last)
