"""Reports and differences, laid out for a terminal."""

from collections.abc import Mapping

from rich import box
from rich.table import Table
from rich.text import Text

from overread.cli.common import console
from overread.cli.output import say
from overread.evaluation.comparing import DIRECTIONS, Difference
from overread.evaluation.figures import Figure
from overread.evaluation.report import BASELINES, Report

_LISTED = 20
_CAUSES = 5
_TEXT = 100
_STYLES = {"regressed": "bold red", "fixed": "bold green", "changed": "bold"}


def print_report(report: Report) -> None:
    _print_heading(report)
    say(_setup(report))
    columns = {"Judge": report.figures} | {BASELINES[name]: one for name, one in report.baselines.items()}
    console().print(_table(report, columns, detailed=("Judge",)))
    if calibration := report.calibration:
        table = Table("Confidence", "Observed", "95% interval", "Count", box=box.SIMPLE_HEAD, show_edge=False)
        for one in calibration.bins:
            table.add_row(
                f"{one.forecast:.0%}", one.observed.percent, one.observed.interval, f"{one.observed.of:,}"
            )
        console().print(table)
        say(f"Calibration error {calibration.error:.3f}, Brier score {calibration.brier:.3f}.")
    _print_run(report)
    _print_remarks(report.notes, report.warnings)
    for breach in report.breaches:
        say(f"Threshold not met: {breach}", "bold red")
    say()


def print_difference(difference: Difference) -> None:
    before, after = difference.before, difference.after
    _print_heading(after)
    say(f"Before: {_setup(before)}")
    say(f"After: {_setup(after)}")
    columns = {"Before": before.figures, "After": after.figures}
    columns |= {BASELINES[name]: one for name, one in after.baselines.items()}
    console().print(_table(after, columns, detailed=("Before", "After")))
    for direction in DIRECTIONS:
        changes = difference.of(direction)
        if changes or direction != "changed":
            say(f"{direction.capitalize()}: {len(changes):,}", _STYLES[direction])
        for change in changes[:_LISTED]:
            old, new = change.before, change.after
            name = f"{new.case}/{new.item}" if new.item else new.case
            say(f"  {name}: {old.answer} → {new.answer} (label: {_cut(new.label)})  {_cut(new.text)}")
        if len(changes) > _LISTED:
            say(f"  and {len(changes) - _LISTED:,} more: see --html, --csv or --json", "dim")
    if difference.chance is not None:
        say(f"Sign test over patients or sources: p = {difference.chance:.2g}")
    for side, report in (("Before", before), ("After", after)):
        _print_run(report, f"{side}: ")
    _print_remarks(after.notes, difference.warnings)
    say()


def _print_heading(report: Report) -> None:
    say(f"{report.set}: {report.size}", "bold")
    say(f"Labelled by: {report.labeller}")


def _setup(report: Report) -> str:
    return "; ".join(f"{name} {value}" for name, value in report.setup.items())


def _table(report: Report, columns: Mapping[str, Mapping[str, Figure]], detailed: tuple[str, ...]) -> Table:
    table = Table("", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    alone = len(detailed) == 1
    for title in columns:
        more = (("95% interval", "Count") if alone else ("95%",)) if title in detailed else ()
        for heading in (title, *more):
            table.add_column(heading, justify="right", no_wrap=heading not in BASELINES.values())
    for name, meaning in report.meanings.items():
        cells: list[Text | str] = [meaning.title]
        for title, figures in columns.items():
            figure = figures[name]
            cells.append(Text(figure.percent, "bold" if title in detailed else ""))
            if title in detailed:
                cells += [figure.interval, figure.fraction][: 2 if alone else 1]
        table.add_row(*cells)
    return table


def _print_run(report: Report, side: str = "") -> None:
    for cause, count in list(report.failures.items())[:_CAUSES]:
        say(f"{side}{count:,} failed or fell back: {cause}", "yellow")
    if report.resumed:
        say(f"{side}Resumed: {report.resumed:,} cases were already done.")
    if report.calls:
        say(f"{side}Model calls: {report.calls:,}. Tokens: {report.tokens:,}.")


def _print_remarks(notes: tuple[str, ...], warnings: tuple[str, ...]) -> None:
    for note in notes:
        say(f"Note: {note}")
    for warning in warnings:
        say(f"Warning: {warning}", "yellow")


def _cut(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _TEXT else text[: _TEXT - 1] + "…"
