"""``overread eval``: how good a judge is on labelled cases, and what a change did."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from overread.cli.common import JsonOption, complain, print_json
from overread.domain.errors import BadInput

if TYPE_CHECKING:
    from overread.evaluation.comparing import Difference

_JUDGE, _OUTPUT, _COST = "What is measured", "Output", "Cost and resuming"


def _option(name: str, metavar: str | None, help: str, panel: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


Files = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[FILE]...", help="Labelled sets: JSON lines, CSV or xlsx. Left out: the ledger's."
    ),
]
Data = Annotated[
    Path | None,
    _option("--data", "DIR", "The data folder: its guidelines, directory and, with no FILE, decisions."),
]
Manifest = Annotated[
    str | None, _option("--manifest", "NAME|PATH", "What the fields mean, and who labelled.")
]
Model = Annotated[str | None, _option("--model", "PROVIDER:NAME", "The judge, or built-in.", _JUDGE)]
Url = Annotated[str | None, _option("--model-url", "URL", "The model's base URL.", _JUDGE)]
Policy = Annotated[str | None, _option("--policy", "NAME|PATH", "oncology, comparison or a file.", _JUDGE)]
Learned = Annotated[
    str | None, _option("--learned", "PATH", "A file from `overread learn`, or none.", _JUDGE)
]
Facilities = Annotated[str | None, _option("--facilities", "CSV", "The facility directory.", _JUDGE)]
Pack = Annotated[str | None, _option("--pack", "NAME[@VERSION]|PATH", "For every document.", _JUDGE)]
Html = Annotated[Path | None, _option("--html", "PATH", "Write a self-contained report.", _OUTPUT)]
Csv = Annotated[Path | None, _option("--csv", "PATH", "Write each case's label and answer.", _OUTPUT)]
FiguresCsv = Annotated[Path | None, _option("--figures-csv", "PATH", "Write the figures.", _OUTPUT)]
Yes = Annotated[bool, _option("--yes", None, "Call a paid model without asking.", _COST)]
MaxCalls = Annotated[int | None, _option("--max-calls", "N", "Stop after this many model calls.", _COST)]
MaxTokens = Annotated[int | None, _option("--max-tokens", "N", "Stop after this many tokens.", _COST)]
Fresh = Annotated[bool, _option("--fresh", None, "Start again instead of resuming.", _COST)]
Journal = Annotated[Path | None, _option("--journal", "DIR", "Where unfinished runs are kept.", _COST)]


class _RunByDefault(TyperGroup):
    """``overread eval FILE`` is ``overread eval run FILE``."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, "--help"):
            args = ["run", *args]
        return super().parse_args(ctx, args)


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        cls=_RunByDefault,
        help="Measure a judge on labelled cases. `overread eval FILE...` is short for `overread eval run`.",
        no_args_is_help=True,
    )
    for command in (run, diff, calibrate, plant):
        group.command()(command)
    app.add_typer(group, name="eval")


def run(
    files: Files = None,
    data: Data = None,
    manifest: Manifest = None,
    at_least: Annotated[
        list[str] | None, _option("--min", "FIGURE=SHARE", "Exit 1 below this, as in recall=0.9.")
    ] = None,
    at_most: Annotated[
        list[str] | None, _option("--max", "FIGURE=SHARE", "Exit 1 above this, as in false-clears=0%.")
    ] = None,
    model: Model = None,
    model_url: Url = None,
    policy: Policy = None,
    learned: Learned = None,
    facilities: Facilities = None,
    pack: Pack = None,
    as_json: JsonOption = False,
    html: Html = None,
    csv: Csv = None,
    figures_csv: FiguresCsv = None,
    yes: Yes = False,
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    fresh: Fresh = False,
    journal: Journal = None,
) -> None:
    """Run labelled priors, mentions, places or documents through the review, and grade the answers."""
    from overread.cli.evaluation_run import Choice, Cost, Evaluation, Outputs
    from overread.evaluation.figures import Threshold
    from overread.evaluation.report import report_of

    thresholds = [Threshold.parse(text, at_least=True) for text in at_least or ()]
    thresholds += [Threshold.parse(text, at_least=False) for text in at_most or ()]
    choice = Choice(model, model_url, policy, learned, facilities, pack)
    outputs, cost = Outputs(as_json, html, csv, figures_csv), Cost(yes, max_calls, max_tokens, fresh, journal)
    with Evaluation(files or [], data, outputs, cost) as evaluation:
        runs = [(evaluation.setup(choice, one), one) for one in evaluation.sets(manifest, pack)]
        evaluation.confirm(runs)
        for setup, labelled in runs:
            report = report_of(labelled, setup, evaluation.runner.run(setup, labelled), thresholds)
            evaluation.show(report, passed=not report.breaches)


def diff(
    files: Files = None,
    before: Annotated[
        list[str] | None,
        _option("--before", "KEY=VALUE", "pack, policy, learned, facilities, model, model-url or report."),
    ] = None,
    after: Annotated[list[str] | None, _option("--after", "KEY=VALUE", "The same, for the new side.")] = None,
    max_regressed: Annotated[int | None, _option("--max-regressed", "N", "Exit 1 if more regress.")] = None,
    data: Data = None,
    manifest: Manifest = None,
    model: Model = None,
    model_url: Url = None,
    policy: Policy = None,
    learned: Learned = None,
    facilities: Facilities = None,
    pack: Pack = None,
    as_json: JsonOption = False,
    html: Html = None,
    csv: Csv = None,
    figures_csv: FiguresCsv = None,
    yes: Yes = False,
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    fresh: Fresh = False,
    journal: Journal = None,
) -> None:
    """Run two versions of a pack, policy or judge over the same cases: what was fixed, and what regressed."""
    from overread.cli.evaluation_run import Choice, Cost, Evaluation, Outputs
    from overread.evaluation.comparing import compare
    from overread.evaluation.report import Report, report_of, saved_report

    if not before and not after:
        raise BadInput("say what differs, as in --before pack=core@1 --after pack=core@2")
    shared = Choice(model, model_url, policy, learned, facilities, pack)
    choices = shared.but(before or ()), shared.but(after or ())
    outputs, cost = Outputs(as_json, html, csv, figures_csv), Cost(yes, max_calls, max_tokens, fresh, journal)
    with Evaluation(files or [], data, outputs, cost) as evaluation:
        pairs = [
            (
                one,
                [
                    saved_report(Path(c.report), one) if c.report else evaluation.setup(c, one)
                    for c in choices
                ],
            )
            for one in evaluation.sets(manifest, choices[0].pack or choices[1].pack)
        ]
        evaluation.confirm([(s, one) for one, sides in pairs for s in sides if not isinstance(s, Report)])
        for labelled, sides in pairs:
            old, new = (
                side
                if isinstance(side, Report)
                else report_of(labelled, side, evaluation.runner.run(side, labelled))
                for side in sides
            )
            difference = compare(old, new)
            evaluation.show(difference, passed=_within(difference, max_regressed))


def _within(difference: "Difference", most: int | None) -> bool:
    return most is None or len(difference.of("regressed")) <= most


def calibrate(
    out: Annotated[
        Path, _option("--out", "PATH", "For documents a folder of packs, for priors the learned file.")
    ],
    files: Files = None,
    held_out: Annotated[
        float, typer.Option(min=0.1, max=0.9, help="The share of patients or sources kept for grading.")
    ] = 0.5,
    examples: Annotated[int, typer.Option(min=0, max=20, help="At most this many for each role.")] = 4,
    seed: Annotated[int, typer.Option(help="Another seed gives another split.")] = 0,
    data: Data = None,
    manifest: Manifest = None,
    model: Model = None,
    model_url: Url = None,
    policy: Policy = None,
    pack: Pack = None,
    as_json: JsonOption = False,
    html: Html = None,
    csv: Csv = None,
    figures_csv: FiguresCsv = None,
    yes: Yes = False,
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    fresh: Fresh = False,
    journal: Journal = None,
) -> None:
    """Pick a judge's examples and thresholds on one part of a set, and grade the other before and after."""
    from overread.cli.evaluation_run import Choice, Cost, Evaluation, Outputs, check_writable
    from overread.evaluation.calibrating import calibrate_documents, calibrate_priors
    from overread.evaluation.picking import split

    outputs, cost = Outputs(as_json, html, csv, figures_csv), Cost(yes, max_calls, max_tokens, fresh, journal)
    with Evaluation(files or [], data, outputs, cost) as evaluation:
        sets = evaluation.sets(manifest, pack)
        # The ledger's priors are for `overread learn`, which knows a dismissal for age from one of substance.
        sets = [one for one in sets if one.kind == "documents" or (files and one.kind == "priors")]
        if len(sets) != 1 or len(files or ()) > 1:
            raise BadInput(
                "calibrate takes one file of documents or priors, or the ledger's rulings on documents"
            )
        setup = evaluation.setup(Choice(model, model_url, policy, pack=pack), sets[0])
        parts, runner = split(sets[0], held_out, seed), evaluation.runner
        confirm = partial(evaluation.confirm, anew=True)
        check_writable(out if sets[0].kind == "priors" else out / "pack.json", files or ())
        if sets[0].kind == "priors":
            result = calibrate_priors(setup, parts, runner, confirm, out)
        else:
            result = calibrate_documents(setup, parts, runner, confirm, out, examples=examples)
        evaluation.show_calibrated(result, parts)


def plant(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Sound documents, as for `review documents`.")
    ],
    out: Annotated[
        Path | None, _option("--out", "PATH", "Where to write. Left out: standard output.")
    ] = None,
    recipe: Annotated[
        list[str] | None, _option("--recipe", "NAME", "Only this one; may be repeated.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Another seed alters other places.")] = 0,
    originals: Annotated[
        bool, typer.Option(help="Also write each untouched document, labelled sound.")
    ] = True,
) -> None:
    """Make labelled documents from sound ones by planting one defect in each. The recipe is the label."""
    import json
    from collections import Counter

    from overread.cli.evaluation_run import check_writable, write_file
    from overread.evaluation.planting import planted_lines

    if out:
        check_writable(out, files)
    errors: list[BadInput] = []
    lines = list(planted_lines(files, recipe or (), seed, originals=originals, on_error=errors.append))
    for error in errors:
        complain(error)
    if out and lines:
        write_file(out, "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines))
    for line in () if out else lines:
        print_json(line)
    planted = Counter(line["recipe"] for line in lines if line["recipe"])
    counts = ", ".join(f"{name} {count:,}" for name, count in planted.items())
    typer.echo(f"Defects planted: {counts or 'none; no recipe found a place'}.", err=True)
    if errors:
        raise typer.Exit(2)
