"""Reports and differences as files: CSV for a spreadsheet, and one HTML page that needs nothing else."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from overread.evaluation.comparing import DIRECTIONS, Difference
from overread.evaluation.report import BASELINES, Report
from overread.extract.csv_writing import as_csv

Result = Report | Difference

_OUTCOMES = {"wrong": "Wrong", "failed": "Failed", "person": "To a person", "right": "Right"}


def cases_csv(results: Sequence[Result]) -> str:
    """Each label beside the answer, or for a difference each change."""
    rows: list[dict[str, object]] = []
    for result in results:
        if isinstance(result, Report):
            rows += ({"set": result.set} | item.model_dump() for item in result.items)
            continue
        for change in result.changes:
            row = {"set": result.after.set, "change": change.direction}
            row |= change.after.model_dump(include={"case", "item", "text", "label"})
            for side, item in (("before", change.before), ("after", change.after)):
                row |= {side: item.answer, f"{side}_outcome": item.outcome, f"{side}_reason": item.reason}
            rows.append({**row})
    return as_csv([rows[0].keys(), *(row.values() for row in rows)] if rows else [("set", "change")])


def figures_csv(results: Sequence[Result]) -> str:
    def rows(result: Result) -> Iterator[Iterable[object]]:
        report = result if isinstance(result, Report) else result.after
        judged = (
            {"judge": report.figures}
            if isinstance(result, Report)
            else {"before": result.before.figures, "after": report.figures}
        )
        for who, figures in (judged | report.baselines).items():
            for name, f in figures.items():
                yield report.set, report.labelled_by, who, name, f.value, f.low, f.high, f.count, f.of

    header = "set", "labelled_by", "of", "figure", "value", "low", "high", "count", "total"
    return as_csv([header, *(row for result in results for row in rows(result))])


def page(results: Sequence[Result]) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests["difference"] = lambda result: isinstance(result, Difference)
    templates.filters["tally"] = lambda items: Counter(item.outcome for item in items)
    templates.filters["thousands"] = "{:,}".format
    return templates.get_template("report.html").render(
        results=results,
        baselines=BASELINES,
        outcomes=_OUTCOMES,
        directions=DIRECTIONS,
        version=version("overread"),
    )
