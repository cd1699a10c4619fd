"""The clinical lead's figures, as a page with plots and as CSV."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Depends, Request, Response

from overread.extract.csv_writing import as_csv
from overread.service.figures import Figures, Hours
from overread.web.access import TheService
from overread.web.api import doctors
from overread.web.pages.rendering import render

router = APIRouter()

STATES = ("flagged", "escalated", "cleared", "cancelled")
OUTCOMES = ("in-time", "late", "unobtainable", "open")
_PERIODS = (7, 30, 90, 365)
_PLOT_HEIGHT, _LABELS = 150, 4


class Bar(NamedTuple):
    start: date
    x: float
    """With ``width``, in per cent of the plot."""
    width: float
    pieces: list[tuple[str, int, float, float]]
    """The name, count, top and height of each."""
    labelled: bool


class Plot(NamedTuple):
    names: Sequence[str]
    bars: list[Bar]
    top: int
    height: int = _PLOT_HEIGHT


TheFigures = Annotated[Figures, Depends(doctors.figures)]


@router.get("/figures")
def page(request: Request, service: TheService, figures: TheFigures) -> Response:
    today = datetime.now(service.settings.timezone).date()
    return render(
        request,
        "figures",
        figures=figures,
        periods=[(days, today - timedelta(days=days - 1), today) for days in _PERIODS],
        cases=_plot({one.start: one.cases for one in figures.series}, STATES),
        missing=_plot({one.start: one.missing for one in figures.series}, OUTCOMES),
    )


@router.get("/figures.csv")
def table(figures: TheFigures) -> Response:
    """One figure a row, so that a pivot table can make any view of them."""
    header = ("table", "from", "name", "figure", "value")
    name = f"overread-figures-{figures.start}-{figures.end}.csv"
    return Response(
        as_csv([header, *_rows(figures)]),
        media_type="text/csv",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


def _plot(series: Mapping[date, Counter[str]], names: Sequence[str]) -> Plot:
    most = max(2, *(counts.total() for counts in series.values()))
    unit = 2 * 10 ** max(0, len(str(most)) - 2)
    top, slot, every = -(-most // unit) * unit, 100 / len(series), -(-len(series) // _LABELS)
    bars = []
    for at, (start, counts) in enumerate(series.items()):
        pieces, y = [], float(_PLOT_HEIGHT)
        for name in (name for name in names if counts[name]):
            height = counts[name] / top * _PLOT_HEIGHT
            y -= height
            pieces.append((name, counts[name], round(y, 1), round(height, 1)))
        bars.append(Bar(start, round((at + 0.12) * slot, 2), round(0.76 * slot, 2), pieces, at % every == 0))
    return Plot(names, bars, top)


def _rows(figures: Figures) -> Iterator[tuple[object, ...]]:
    def rows(
        table: str, name: str, values: Mapping[str, object], day: date = figures.start
    ) -> Iterator[tuple[object, ...]]:
        for figure, value in values.items():
            if value is not None:
                yield table, str(day), name, figure, round(value, 4) if isinstance(value, float) else value

    for table, counts in (("total", figures.total), *((figures.step, one) for one in figures.series)):
        values = _counted("cases", counts.cases, STATES) | _counted("missing", counts.missing, OUTCOMES)
        yield from rows(
            table, "", values | _counted("repeats", counts.repeats, ("dropped", "kept")), counts.start
        )
    waits = _timed("to-clear", figures.to_clear) | _timed("to-obtain", figures.to_obtain)
    yield from rows("total", "", {"cleared-at-once": figures.cleared_at_once} | waits)
    for facility in figures.facilities:
        values = _counted("missing", facility.missing, OUTCOMES) | _timed("to-obtain", facility.to_obtain)
        yield from rows("facility", facility.name, values)
    for judge in figures.judges:
        values = _counted("overruled", judge.overruled) | _counted("disputed", judge.disputed)
        yield from rows("judge", judge.name, {"verdicts": judge.verdicts} | values)
    for model in figures.models:
        yield from rows("model", model.name, model.model_dump(exclude={"name"}))


def _counted(what: str, counts: Counter[str], names: Sequence[str] = ()) -> dict[str, object]:
    return {what: counts.total(), **{f"{what} {name}": counts[name] for name in names or sorted(counts)}}


def _timed(what: str, hours: Hours) -> dict[str, object]:
    return {
        f"{what} count": hours.count,
        f"{what} median hours": hours.median,
        f"{what} p90 hours": hours.ninetieth,
    }
