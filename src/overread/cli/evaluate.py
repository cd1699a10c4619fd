"""``overread eval``: how good a judge is on labelled cases, and what a change did."""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from overread.cli.common import print_json
from overread.cli.evaluation_options import Choice, Options, option
from overread.cli.options import command_group
from overread.cli.output import Refusals
from overread.domain.errors import BadInput

Many = list[str] | None


class _RunByDefault(TyperGroup):
    """``overread eval FILE`` is ``overread eval run FILE``."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, "--help"):
            args = ["run", *args]
        return super().parse_args(ctx, args)


def run(
    options: Options,
    choice: Choice,
    at_least: Annotated[Many, option("--min", "FIGURE=SHARE", "Exit 1 below this, as in recall=0.9.")] = None,
    at_most: Annotated[Many, option("--max", "FIGURE=SHARE", "Exit 1 above, as in false-clears=0%.")] = None,
) -> None:
    """Run labelled priors, mentions, places or documents through the review, and grade the answers."""
    from overread.cli.evaluation_run import open_evaluation
    from overread.evaluation.figures import Threshold
    from overread.evaluation.report import report_of

    thresholds = [Threshold.parse(text, at_least=True) for text in at_least or ()]
    thresholds += [Threshold.parse(text, at_least=False) for text in at_most or ()]
    with open_evaluation(options) as evaluation:
        runs = [(evaluation.setup(choice, one), one) for one in evaluation.sets(choice.pack)]
        evaluation.confirm(runs)
        for setup, labelled in runs:
            report = report_of(labelled, setup, evaluation.runner, thresholds)
            evaluation.show(report, passed=not report.breaches)


def diff(
    options: Options,
    shared: Choice,
    before: Annotated[
        Many,
        option("--before", "KEY=VALUE", "pack, policy, learned, facilities, model, model-url or report."),
    ] = None,
    after: Annotated[Many, option("--after", "KEY=VALUE", "The same, for the new side.")] = None,
    max_regressed: Annotated[int | None, option("--max-regressed", "N", "Exit 1 if more regress.")] = None,
) -> None:
    """Run two versions of a pack, policy or judge over the same cases: what was fixed, and what regressed."""
    from overread.cli.evaluation_run import open_evaluation
    from overread.evaluation.comparing import compare
    from overread.evaluation.report import Report, report_of, saved_report

    if not before and not after:
        raise BadInput("say what differs, as in --before pack=core@1 --after pack=core@2")
    choices = shared.but(before or ()), shared.but(after or ())
    pack = next((one.pack for one in choices if isinstance(one, Choice) and one.pack), shared.pack)
    with open_evaluation(options) as evaluation:
        pairs = [
            (
                one,
                [saved_report(c, one) if isinstance(c, Path) else evaluation.setup(c, one) for c in choices],
            )
            for one in evaluation.sets(pack)
        ]
        evaluation.confirm([(s, one) for one, sides in pairs for s in sides if not isinstance(s, Report)])
        for labelled, sides in pairs:
            reports = (
                s if isinstance(s, Report) else report_of(labelled, s, evaluation.runner) for s in sides
            )
            difference = compare(*reports)
            within = max_regressed is None or len(difference.of("regressed")) <= max_regressed
            evaluation.show(difference, passed=within)


def calibrate(
    options: Options,
    choice: Choice,
    out: Annotated[
        Path, option("--out", "PATH", "For documents a folder of packs, for priors the learned file.")
    ],
    held_out: Annotated[
        float, typer.Option(min=0.1, max=0.9, help="The share of patients or sources kept for grading.")
    ] = 0.5,
    examples: Annotated[int, typer.Option(min=0, max=20, help="At most this many for each role.")] = 4,
    seed: Annotated[int, typer.Option(help="Another seed gives another split.")] = 0,
) -> None:
    """Pick a judge's examples and thresholds on one part of a set, and grade the other before and after."""
    from overread.cli.evaluation_run import check_writable, open_evaluation
    from overread.evaluation.calibrating import calibrate_documents, calibrate_priors
    from overread.evaluation.fitting import split

    files = options.files or []
    with open_evaluation(options) as evaluation:
        sets = evaluation.sets(choice.pack)
        # The ledger's priors are for `overread learn`, which knows a dismissal for age from one of substance.
        sets = [one for one in sets if one.kind == "documents" or (files and one.kind == "priors")]
        if len(sets) != 1 or len(files) > 1:
            raise BadInput(
                "calibrate takes one file of documents or priors, or the ledger's rulings on documents"
            )
        setup = evaluation.setup(choice, sets[0])
        parts, runner = split(sets[0], held_out, seed), evaluation.runner
        confirm = partial(evaluation.confirm, anew=True)
        check_writable(out if sets[0].kind == "priors" else out / "pack.json", files)
        if sets[0].kind == "priors":
            result = calibrate_priors(setup, parts, runner, confirm, out)
        else:
            result = calibrate_documents(setup, parts, runner, confirm, out, examples=examples)
        evaluation.show_calibrated(result, parts)


def plant(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Sound documents, as for `review documents`.")
    ],
    out: Annotated[Path | None, option("--out", "PATH", "Where to write. Left out: standard output.")] = None,
    recipe: Annotated[Many, option("--recipe", "NAME", "Only this one; may be repeated.")] = None,
    seed: Annotated[int, typer.Option(help="Another seed alters other places.")] = 0,
    originals: Annotated[
        bool, typer.Option(help="Also write each untouched document, labelled sound.")
    ] = True,
) -> None:
    """Make labelled documents from sound ones by planting one defect in each. The recipe is the label."""
    from overread.cli.evaluation_run import check_writable, write_file
    from overread.evaluation.planted_sets import planted_lines

    if out:
        check_writable(out, files)
    with Refusals() as refuse:
        lines = list(planted_lines(files, recipe or (), seed, originals=originals, on_error=refuse))
        if out and lines:
            write_file(out, "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines))
        for line in () if out else lines:
            print_json(line)
        planted = Counter(line["recipe"] for line in lines if line["recipe"])
        counts = ", ".join(f"{name} {count:,}" for name, count in planted.items())
        typer.echo(f"Defects planted: {counts or 'none; no recipe found a place'}.", err=True)


_HELP = "Measure a judge on labelled cases. `overread eval FILE...` is short for `overread eval run`."
app = command_group(_HELP, run, diff, calibrate, plant, cls=_RunByDefault)
