"""What the ``overread eval`` commands share: the sets, asking before spending, and the results."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from overread.cli.common import collector, complain, open_service, print_json
from overread.cli.evaluation_options import Choice, Options
from overread.cli.evaluation_printing import print_difference, print_report
from overread.cli.output import Refusals, progress_bar, say
from overread.domain.errors import BadInput
from overread.evaluation import exports
from overread.evaluation.answering import Setup
from overread.evaluation.cases import LabelledSet
from overread.evaluation.importing import import_set
from overread.evaluation.report import Report
from overread.evaluation.running import Runner, Stopped, default_journal_folder
from overread.judges.budget import Usage
from overread.settings import load_settings

if TYPE_CHECKING:
    from overread.evaluation.calibrating import Calibrated
    from overread.evaluation.fitting import Split

STOPPED = 3
_BUILT_IN, _NONE = "built-in", "none"


@contextmanager
def open_evaluation(options: Options) -> Iterator["Evaluation"]:
    """One command. Leaving it writes the files and sets the exit code."""
    if options.data and not options.data.is_dir():
        raise BadInput(f"{options.data}: there is no such data folder")
    if min(options.max_calls or 0, options.max_tokens or 0) < 0:
        raise BadInput("--max-calls and --max-tokens cannot be negative")
    paths = options.html, options.csv, options.figures_csv
    writers = exports.page, exports.cases_csv, exports.figures_csv
    outputs = [(path, write) for path, write in zip(paths, writers, strict=True) if path]
    for at, (path, _) in enumerate(outputs):
        check_writable(path, [*(options.files or ()), *(other for other, _ in outputs[:at])])
    data = load_settings(data=options.data).data
    folder = options.journal or default_journal_folder(data)
    with Refusals() as refuse:
        try:
            with progress_bar() as progress, ExitStack() as opened:
                runner = Runner(folder, options.max_calls, options.max_tokens, options.fresh, progress)
                yield (evaluation := Evaluation(runner, options, data, refuse, opened))
        except (Stopped, KeyboardInterrupt) as error:
            complain(Stopped(f"{str(error) or 'interrupted'}. Give the same command again to resume."))
            raise typer.Exit(STOPPED) from None
        for path, write in outputs:
            write_file(path, write(evaluation.results))
        runner.finish()
    if not evaluation.passed:
        raise typer.Exit(1)


@dataclass
class Evaluation:
    runner: Runner
    _options: Options
    _data: Path | None
    _refuse: Refusals
    _opened: ExitStack
    results: list[exports.Result] = field(default_factory=list)
    passed: bool = True

    def sets(self, pack: str | None) -> list[LabelledSet]:
        if not self._options.files:
            return self._decided()
        found = []
        for path in self._options.files:
            try:
                found.append(import_set(path, self._refuse, manifest=self._options.manifest, pack=pack))
            except BadInput as error:
                self._refuse(error)
        if not found:
            raise typer.Exit(2)
        return found

    def setup(self, choice: Choice, labelled: LabelledSet) -> Setup:
        """Flags win over the site's settings, and those over what the set's manifest suggests."""
        given = {name: value for name, value in vars(choice).items() if name != "pack"}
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
            f"This sends the cases to a paid model ({', '.join(sorted(names))}): "
            f"about {usage.calls:,} calls, {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out. "
            "Further searches and repairs add to that.",
            stderr=True,
        )
        if self._options.yes:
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
        self.results.append(result)
        self.passed &= passed
        if self._options.as_json:
            shown = result.model_dump(mode="json") if isinstance(result, Report) else result.public()
            print_json(shown | {"passed": passed})
        elif isinstance(result, Report):
            print_report(result)
        else:
            print_difference(result)

    def show_calibrated(self, result: "Calibrated", parts: "Split") -> None:
        fitted = len(parts.fitting.cases)
        if self._options.as_json:
            self.results.append(result.difference)
            about = {"out": str(result.written), "picked": result.picked, "fitted_on": fitted}
            print_json(result.difference.public() | about)
            return
        self.show(result.difference)
        flag = "--learned" if parts.fitting.kind == "priors" else "--pack"
        lines = [f"Picked on the other {fitted:,} cases:", *(f"  {line}" for line in result.picked)]
        if len(result.difference.of("fixed")) <= len(result.difference.of("regressed")):
            lines.append("On the held-out part it fixed no more than it broke.")
        for line in (*lines, f"Wrote {result.written}. Try it with {flag} {result.written.absolute()}"):
            say(line)

    def _decided(self) -> list[LabelledSet]:
        from overread.evaluation.decisions import decided_sets  # the ledger's libraries are slow to import

        if self._data is None:
            raise BadInput("name a labelled FILE, or a data folder with --data for the Collectors' decisions")
        with open_service(self._data) as service:
            found = decided_sets(service, collector(None), self._refuse)
        if not found:
            raise BadInput(f"{self._data}: the ledger holds no standing decision or ruling of a Collector")
        return found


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
