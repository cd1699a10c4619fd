"""What the ``overread eval`` commands share: the sets, asking before spending, and the results."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, fields, replace
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from overread.cli.common import collector, complain, console, open_service, print_json
from overread.domain.errors import BadInput
from overread.evaluation import exports
from overread.evaluation.answering import Setup
from overread.evaluation.cases import LabelledSet
from overread.evaluation.importing import import_set
from overread.evaluation.report import Report
from overread.evaluation.running import Runner, Stopped, default_journal_folder
from overread.evaluation.terminal import print_difference, print_report, say
from overread.judges.budget import Usage
from overread.settings import load_settings

if TYPE_CHECKING:
    from overread.evaluation.calibrating import Calibrated
    from overread.evaluation.picking import Split

STOPPED = 3
_BUILT_IN, _NONE = "built-in", "none"


@dataclass(frozen=True)
class Choice:
    """What the flags change in the settings."""

    model: str | None = None
    model_url: str | None = None
    policy: str | None = None
    learned: str | None = None
    facilities: str | None = None
    pack: str | None = None
    report: str | None = None
    """A saved report, in place of a run."""

    def but(self, changes: Iterable[str]) -> Self:
        keys, chosen = [field.name for field in fields(self)], self
        for change in changes:
            key, _, value = change.partition("=")
            if key.replace("-", "_") not in keys or not value:
                raise BadInput(f"{change}: write KEY=VALUE, with one of {', '.join(keys).replace('_', '-')}")
            chosen = replace(chosen, **{key.replace("-", "_"): value})
        return chosen


@dataclass(frozen=True)
class Outputs:
    as_json: bool
    html: Path | None
    csv: Path | None
    figures_csv: Path | None


@dataclass(frozen=True)
class Cost:
    yes: bool
    max_calls: int | None
    max_tokens: int | None
    fresh: bool
    journal: Path | None


class Evaluation:
    """One command. Leaving it writes the files and sets the exit code."""

    def __init__(self, files: Sequence[Path], data: Path | None, outputs: Outputs, cost: Cost) -> None:
        self._files, self._outputs, self._yes = files, outputs, cost.yes
        if data and not data.is_dir():
            raise BadInput(f"{data}: there is no such data folder")
        if min(cost.max_calls or 0, cost.max_tokens or 0) < 0:
            raise BadInput("--max-calls and --max-tokens cannot be negative")
        paths = [path for path in (outputs.html, outputs.csv, outputs.figures_csv) if path]
        for at, path in enumerate(paths):
            check_writable(path, [*files, *paths[:at]])
        self._data = load_settings(data=data).data
        folder = cost.journal or default_journal_folder(self._data)
        self.runner = Runner(folder, cost.max_calls, cost.max_tokens, cost.fresh, self._advance)
        errors = console(stderr=True)
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
        )
        self._bar = Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)
        self._task = self._bar.add_task("")
        self._opened = ExitStack()
        self._results: list[exports.Result] = []
        self._bad_input, self._passed = False, True

    def sets(self, manifest: str | None, pack: str | None) -> list[LabelledSet]:
        if not self._files:
            return self._decided()
        found = []
        for path in self._files:
            try:
                found.append(import_set(path, self._refuse, manifest=manifest, pack=pack))
            except BadInput as error:
                self._refuse(error)
        if not found:
            raise typer.Exit(2)
        return found

    def setup(self, choice: Choice, labelled: LabelledSet) -> Setup:
        """Flags win over the site's settings, and those over what the set's manifest suggests."""
        given = {name: value for name, value in vars(choice).items() if name not in ("pack", "report")}
        settings = load_settings(data=self._data, **given)
        changes: dict[str, Any] = {}
        if settings.model == _BUILT_IN:
            changes |= {"model": None, "council": ()}
        if choice.learned == _NONE:
            changes["learned"] = None
        for name, suggested in (("policy", labelled.policy), ("facilities", labelled.facilities)):
            if suggested and name not in settings.model_fields_set:
                changes[name] = suggested
        setup = self._opened.enter_context(closing(Setup(settings.model_copy(update=changes), choice.pack)))
        if labelled.kind == "places" and not setup.directory.facilities:
            raise BadInput(f"{labelled.name}: places are matched against a directory; give --facilities")
        return setup

    def confirm(self, runs: Sequence[tuple[Setup, LabelledSet]], *, anew: bool = False) -> None:
        """``anew``: the runs stand for others like them, so no journal of theirs can be counted on."""
        paid = [(setup, one) for setup, one in runs if any(model.paid for model in setup.models_asked(one))]
        usage = sum((self.runner.expected(setup, one, anew=anew) for setup, one in paid), Usage())
        if not usage.calls:
            return
        names = {
            model.identity.name for setup, one in paid for model in setup.models_asked(one) if model.paid
        }
        say(
            console(stderr=True),
            f"This sends the cases to a paid model ({', '.join(sorted(names))}): "
            f"about {usage.calls:,} calls, {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out. "
            "Further searches and repairs add to that.",
        )
        if self._yes:
            return
        if not (sys.stdin and sys.stdin.isatty()):
            raise BadInput(
                "there is no terminal to ask on: give --yes, and cap it with --max-calls or --max-tokens"
            )
        typer.echo("Go on? [y/N] ", nl=False, err=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            typer.echo("Nothing was sent.", err=True)
            raise typer.Exit(STOPPED)

    def show(self, result: exports.Result, *, passed: bool = True) -> None:
        self._keep(result)
        self._passed &= passed
        if self._outputs.as_json:
            shown = result.model_dump(mode="json") if isinstance(result, Report) else result.public()
            print_json(shown | {"passed": passed})
        elif isinstance(result, Report):
            print_report(console(), result)
        else:
            print_difference(console(), result)

    def show_calibrated(self, result: "Calibrated", parts: "Split") -> None:
        fitted = len(parts.fitting.cases)
        if self._outputs.as_json:
            self._keep(result.difference)
            about = {"out": str(result.written), "picked": result.picked, "fitted_on": fitted}
            print_json(result.difference.public() | about)
            return
        self.show(result.difference)
        flag = "--learned" if parts.fitting.kind == "priors" else "--pack"
        lines = [f"Picked on the other {fitted:,} cases:", *(f"  {line}" for line in result.picked)]
        if len(result.difference.of("fixed")) <= len(result.difference.of("regressed")):
            lines.append("On the held-out part it fixed no more than it broke.")
        for line in (*lines, f"Wrote {result.written}. Try it with {flag} {result.written.absolute()}"):
            say(console(), line)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, at: TracebackType | None
    ) -> None:
        self._bar.stop()
        self._opened.close()
        if isinstance(error, Stopped | KeyboardInterrupt):
            complain(Stopped(f"{str(error) or 'interrupted'}. Give the same command again to resume."))
            raise typer.Exit(STOPPED) from None
        if error:
            return
        outputs = self._outputs
        writers = {
            outputs.html: exports.page,
            outputs.csv: exports.cases_csv,
            outputs.figures_csv: exports.figures_csv,
        }
        for path, write in writers.items():
            if path:
                write_file(path, write(self._results))
        self.runner.finish()
        if self._bad_input or not self._passed:
            raise typer.Exit(2 if self._bad_input else 1)

    def _decided(self) -> list[LabelledSet]:
        from overread.evaluation.decisions import decided_sets  # the ledger's libraries are slow to import

        if self._data is None:
            raise BadInput("name a labelled FILE, or a data folder with --data for the Collectors' decisions")
        with open_service(self._data) as service:
            found = decided_sets(service, collector(None), self._refuse)
        if not found:
            raise BadInput(f"{self._data}: the ledger holds no standing decision or ruling of a Collector")
        return found

    def _keep(self, result: exports.Result) -> None:
        self._bar.stop()
        self._results.append(result)

    def _refuse(self, error: BadInput) -> None:
        complain(error)
        self._bad_input = True

    def _advance(self, title: str, done: int, due: int) -> None:
        self._bar.start()
        if self._bar.tasks[0].finished:
            self._bar.reset(self._task)
        self._bar.update(self._task, completed=done, total=due, description=title)


def check_writable(path: Path, inputs: Iterable[Path]) -> None:
    """Before the run, which may take hours."""
    if any(path.resolve() == other.resolve() for other in inputs):
        raise BadInput(f"{path}: writing there would overwrite another file of this command")
    nearest = next(one for one in (path.absolute(), *path.absolute().parents) if os.access(one, os.F_OK))
    if (nearest == path.absolute()) == nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise BadInput(f"{path}: a file cannot be written there")


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="")
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
