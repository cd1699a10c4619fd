"""One calibration from start to end: fit on one part, write the result, grade the other part twice."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from overread.documents.pack import Pack
from overread.domain.errors import BadInput
from overread.evaluation.answering import Setup
from overread.evaluation.cases import LabelledSet
from overread.evaluation.comparing import Difference, compare
from overread.evaluation.fitting import (
    Split,
    answered,
    cost,
    next_version,
    with_examples,
    with_thresholds,
    without_thresholds,
)
from overread.evaluation.importing import to_learn_from
from overread.evaluation.report import report_of
from overread.evaluation.running import Runner

Confirm = Callable[[list[tuple[Setup, LabelledSet]]], None]
"""Shown the runs that are to come, before the first call. It raises to refuse."""


@dataclass(frozen=True)
class Calibrated:
    written: Path
    picked: list[str]
    """What was chosen, in words."""
    difference: Difference
    """Before and after, on the held-out part."""


def calibrate_priors(setup: Setup, parts: Split, runner: Runner, confirm: Confirm, out: Path) -> Calibrated:
    """A learned file is both: the built-in judge's thresholds, and the examples that a model is shown."""
    from overread.priors.learning.fit import learn  # SciPy is slow to import

    if out.exists():
        raise BadInput(f"{out} exists; an earlier version is never overwritten")
    confirm([(setup, parts.held_out)] * 2)
    learned, _ = learn(to_learn_from(parts.fitting))
    # Under another name until it is graded, so that an interrupted command can be given again.
    draft = runner.folder / learned.fingerprint[:32] / out.name
    learned.save(draft)
    with closing(Setup(setup.settings.model_copy(update={"learned": draft}))) as after:
        difference = compare(*(report_of(parts.held_out, side, runner) for side in (setup, after)))
    learned.save(out)
    draft.unlink()
    draft.parent.rmdir()
    picked = f"{len(learned.weights):,} weights and {len(learned.decisions):,} example decisions"
    return Calibrated(out, [picked], difference)


def calibrate_documents(
    setup: Setup, parts: Split, runner: Runner, confirm: Confirm, out: Path, *, examples: int
) -> Calibrated:
    """``out`` is a folder of packs, which gets ``<name>/<new version>/pack.json``."""
    pack = _the_pack(setup, parts)
    version = next_version(pack)
    while (folder := out / pack.name / version).exists():
        version = next_version(pack.model_copy(update={"version": version}))
    confirm([(setup, parts.fitting)] * (2 if examples else 1) + [(setup, parts.held_out)] * 2)

    plain = without_thresholds(pack)
    with closing(Setup(setup.settings, plain)) as trial:
        chosen, answers = plain, answered(parts.fitting, runner.run(trial, parts.fitting).answers)
    taught, shown = with_examples(plain, answers, examples)
    if shown:
        with closing(Setup(setup.settings, taught)) as trial:
            again = answered(parts.fitting, runner.run(trial, parts.fitting).answers)
        # A judge that is shown a case's label proves nothing by getting that case right.
        before, after = ([pair for pair in one if pair[0].group not in shown] for one in (answers, again))
        if after and cost(taught.roles, after) <= cost(plain.roles, before):
            chosen, answers = taught, after
    result = with_thresholds(chosen, answers).model_copy(update={"version": version})
    with closing(Setup(setup.settings, result)) as calibrated:
        difference = compare(*(report_of(parts.held_out, side, runner) for side in (setup, calibrated)))
    try:
        result.save(folder)
    except OSError as error:
        raise BadInput(f"{folder}: {error.strerror}") from None
    picked = [
        f"{name}: {len(role.examples) - len(pack.roles[name].examples)} new examples, "
        f"pass_confidence {role.pass_confidence:g}"
        for name, role in result.roles.items()
    ]
    if shown and chosen is plain:
        picked.append(
            "The examples did not prove harmless on the rest of the fitting part, and are left out."
        )
    if all(vote.confidence is None for _, answer in answers for vote in answer.votes):
        picked.append("The model gave no token probabilities, so no threshold could be set.")
    return Calibrated(folder, picked, difference)


def _the_pack(setup: Setup, parts: Split) -> Pack:
    packs = {(p.name, p.version): p for part in (parts.fitting, parts.held_out) for p in setup.packs(part)}
    if len(packs) != 1:
        raise BadInput(f"the documents use {len(packs)} packs; name the one to calibrate with --pack")
    (pack,) = packs.values()
    if not setup.documents.judges(pack):
        raise BadInput("there is no judge to calibrate: checks have no examples or thresholds; give --model")
    if not pack.roles:
        raise BadInput(f"the pack {pack.name} has no roles to hold examples or thresholds")
    return pack
