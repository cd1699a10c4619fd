"""``overread learn``: fit the built-in judge to a site."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from overread.cli.common import DataOption, JsonOption, collector, console, open_service, print_json
from overread.cli.output import Refusals, progress_bar, say
from overread.domain.errors import BadInput

if TYPE_CHECKING:
    from overread.priors.learning.cases import LabelledCase
    from overread.priors.learning.fit import LearningReport

# With fewer patients than this, the figures swing by several points from one sample to the next.
_FEW_PATIENTS = 30
_SET_ASIDE = "Dismissals set aside, because age or the cap may be their only cause: {:,}"


def learn(
    out: Annotated[Path, typer.Option("--out", metavar="PATH", help="Where to write the learned file.")],
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]", help="Labelled cases: JSON lines, CSV or xlsx. Left out: the ledger's."
        ),
    ] = None,
    manifest: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="What the file's fields mean.")
    ] = None,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Learn a site's study names and habits from labelled cases, or from the Collectors' decisions."""
    from overread.evaluation.importing import read_labelled

    if file and out.resolve() == file.resolve():
        raise BadInput(f"{out}: --out would overwrite the labelled cases")
    with Refusals() as refuse:
        cases = read_labelled(file, refuse, manifest) if file else []
        set_aside, passages = 0, []
        if data or not file:
            from overread.evaluation.decisions import corrected_passages, learnable_decisions

            with open_service(data) as service:
                decided, set_aside = learnable_decisions(service, collector(None), refuse)
                passages = corrected_passages(service, collector(None), refuse)
            cases += decided
        if not passages and not any(case.priors for case in cases):
            why = f"; {_SET_ASIDE.format(set_aside).lower()}" if set_aside else ""
            raise BadInput(f"{file or 'the ledger'}: there are no labelled priors to learn from{why}")
        _learn_and_report(cases, passages, out, set_aside, as_json)


def _learn_and_report(
    cases: Sequence["LabelledCase"],
    passages: Sequence[tuple[str, bool]],
    out: Path,
    set_aside: int,
    as_json: bool,
) -> None:
    """Fit, write the learned file, and print how much it helps."""
    from overread.priors.learning import fit
    from overread.priors.learning.learned import Learned
    from overread.priors.learning.passages import fit_passages

    learned, report = Learned(weights={}), None
    if any(case.priors for case in cases):
        with progress_bar() as progress:
            learned, report = fit.learn(cases, partial(progress, "Learning"))
    learned = learned.model_copy(update={"passages": fit_passages(passages)})
    learned.save(out)
    if as_json:
        about = {"out": str(out), "fingerprint": learned.fingerprint, "set_aside": set_aside}
        print_json(about | {"passages": len(passages)} | (report.model_dump() if report else {}))
        return
    if set_aside:
        say(f"{_SET_ASIDE.format(set_aside)}.")
    if report:
        _print_report(report)
    if passages:
        say(f"Passages that Collectors resolved: {len(passages):,}.")
    say(f"Wrote {out}. Switch it on with --learned or the `learned` setting.")


def _print_report(report: "LearningReport") -> None:
    from rich.table import Table

    say(
        f"Labelled priors: {report.labels:,} ({report.relevant:,} relevant). "
        f"Cases: {report.cases:,}. Patients: {report.patients:,}."
    )
    table = Table("", "Accuracy", "Relevant priors missed", box=None)
    for name, score in (("Before learning", report.before), ("After learning", report.after)):
        if score:
            table.add_row(
                name, f"{score.accuracy:.1%}", "-" if score.missed is None else f"{score.missed:.1%}"
            )
    console().print(table)
    if report.after is None:
        say("Not cross-validated: that needs cases of at least two patients.")
    else:
        say(f"Cross-validated by patient in {report.folds} folds; an uncertain prior counts as shown.")
        if report.patients < _FEW_PATIENTS:
            say("With so few patients these figures are rough.")
        if report.after.accuracy <= report.before.accuracy:
            say("Learning did not raise accuracy on these labels.")
