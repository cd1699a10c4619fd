"""One set under one setup: its figures beside the baselines, and what a reader must know about them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import ValidationError

from overread.domain.errors import BadInput
from overread.domain.values import Value
from overread.evaluation.answering import Answer, Setup
from overread.evaluation.cases import DocumentsCase, Kind, LabelledSet, MentionsCase, PlaceCase, PriorsCase
from overread.evaluation.figures import (
    MEANINGS,
    Calibration,
    Figure,
    Meaning,
    Threshold,
    calibration_of,
    figures_of,
)
from overread.evaluation.grading import Item, grade, trivial_answer
from overread.evaluation.running import Runner
from overread.extract.json_values import read_json_values
from overread.priors.learning.learned import load_learned

FORMAT = 1
BASELINES = {"always_yes": "Always yes", "always_no": "Always no"}
# Patients share study names, so a held-out set repeats many learned pairs, but never nearly all.
_SEEN_IN_LEARNING = 0.98


class Report(Value):
    format: int = FORMAT
    set: str
    kind: Kind
    cases: int
    groups: int
    """Patients or sources: the units that the intervals treat as independent."""
    labelled_by: str | None
    setup: dict[str, str]
    figures: dict[str, Figure]
    baselines: dict[str, dict[str, Figure]]
    calibration: Calibration | None = None
    failures: dict[str, int]
    """The cases that failed or fell back, by cause."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """Figures that are true by construction."""
    breaches: tuple[str, ...] = ()
    """The thresholds that were not met."""
    resumed: int = 0
    calls: int = 0
    tokens: int = 0
    set_fingerprint: str
    fingerprint: str
    items: tuple[Item, ...]

    @property
    def labeller(self) -> str:
        return self.labelled_by or "The set does not say. Give `labelled_by` in a manifest."

    @property
    def meanings(self) -> dict[str, Meaning]:
        """The figures to show. Those about spans, flags and facilities need a set that labels them."""
        extras = [name for name in self.figures if name.startswith(("right_", "wrong_"))]
        idle = {name for name in extras if not self.figures[name].of}
        return {name: meaning for name, meaning in MEANINGS[self.kind].items() if name not in idle}

    @property
    def size(self) -> str:
        if self.kind == "priors":
            return f"{len(self.items):,} priors in {self.cases:,} cases of {self.groups:,} patients"
        size = f"{self.cases:,} {'passages with their mentions' if self.kind == 'mentions' else self.kind}"
        return size + (f" of {self.groups:,} patients or sources" if self.groups < self.cases else "")


def report_of(
    labelled: LabelledSet, setup: Setup, runner: Runner, thresholds: Sequence[Threshold] = ()
) -> Report:
    def graded(answers: Sequence[Answer]) -> list[Item]:
        pairs = zip(labelled.cases, answers, strict=True)
        return [item for case, answer in pairs for item in grade(case, answer, setup.directory)]

    run = runner.run(setup, labelled)
    items = graded(run.answers)
    figures = figures_of(labelled.kind, items)
    baselines = {
        name: graded([trivial_answer(c, setup.directory, yes=name == "always_yes") for c in labelled.cases])
        for name in BASELINES
    }
    return Report(
        set=labelled.name,
        kind=labelled.kind,
        cases=len(labelled.cases),
        groups=len({case.group for case in labelled.cases}),
        labelled_by=labelled.labelled_by,
        setup=setup.describe(labelled),
        figures=figures,
        baselines={name: figures_of(labelled.kind, theirs) for name, theirs in baselines.items()},
        calibration=calibration_of(items),
        failures=dict(Counter(answer.failed for answer in run.answers if answer.failed).most_common()),
        notes=(*labelled.notes, *_notes(labelled, setup)),
        warnings=(*_by_construction(labelled.kind, figures, items), *_seen_before(labelled, setup)),
        breaches=tuple(filter(None, (threshold.breach(figures) for threshold in thresholds))),
        resumed=run.resumed,
        calls=run.used.calls,
        tokens=run.used.tokens,
        set_fingerprint=labelled.fingerprint,
        fingerprint=setup.fingerprint(labelled),
        items=tuple(items),
    )


def saved_report(path: Path, labelled: LabelledSet) -> Report:
    """The report on these very cases that ``overread eval --json`` once wrote to a file."""
    for entry in read_json_values(path):
        if entry.error:
            raise entry.error
        version = entry.value.get("format") if isinstance(entry.value, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise BadInput(f"{entry.where}: format {version} needs a newer Overread")
        try:
            report = Report.model_validate(entry.value)
        except ValidationError:
            raise BadInput(f"{entry.where}: not a report of `overread eval --json`") from None
        if report.set_fingerprint == labelled.fingerprint:
            return report
    raise BadInput(f"{path}: it holds no report on the cases and labels of {labelled.name}")


def _notes(labelled: LabelledSet, setup: Setup) -> Iterator[str]:
    if labelled.kind == "priors" and labelled.policy not in (None, setup.settings.policy):
        yield f"The labels are taken to follow the policy {labelled.policy}, and the judge ran under another."
    titles = {case.facility for case in labelled.cases if isinstance(case, PlaceCase)} | {
        one.facility for case in labelled.cases if isinstance(case, MentionsCase) for one in case.expected
    }
    unknown = [title for title in titles if title and not setup.directory.get(title)]
    if unknown and not setup.directory.facilities:
        yield "Facilities are not graded without a directory: give --facilities."
    elif unknown:
        yield f"{len(unknown):,} labelled AE titles are not in the directory, so no judge can pick them."


def _by_construction(kind: Kind, figures: dict[str, Figure], items: Sequence[Item]) -> Iterator[str]:
    answers = {item.answer for item in items}
    if kind == "documents" and figures["false_clears"].of and "cleared" not in answers:
        yield "No document was cleared, so there are no false clears by construction."
    if kind == "documents" and figures["false_flags"].of and "flagged" not in answers:
        yield "No document was flagged, so there are no false flags by construction."
    if kind == "priors" and figures["missed"].of and not answers & {"not-relevant", "absent"}:
        yield "No prior was dismissed, so none is missed by construction."
    if kind == "places" and answers == {"none"}:
        yield "No facility was picked, so none is wrong by construction."
    positives = figures["recall"].of
    if not positives:
        yield "No label is a yes: recall cannot be measured, and “always no” is perfect by construction."
    elif kind in ("priors", "documents") and positives == len(items):
        yield "Every label is a yes: precision cannot fall, and “always yes” is perfect by construction."


def _seen_before(labelled: LabelledSet, setup: Setup) -> Iterator[str]:
    if labelled.kind == "priors" and setup.settings.learned:
        learned = {(one.current, one.prior) for one in load_learned(setup.settings.learned).decisions}
        pairs = [
            (case.trigger.description, prior.description)
            for case in labelled.cases
            if isinstance(case, PriorsCase)
            for prior, _ in case.labels
        ]
        if pairs and sum(pair in learned for pair in pairs) >= _SEEN_IN_LEARNING * len(pairs):
            yield (
                "The learned file holds these very pairs of exams. If it was fitted on these cases, "
                "the figures are not held out: use `overread eval calibrate`."
            )
    shown = {
        one.document for pack in setup.packs(labelled) for r in pack.roles.values() for one in r.examples
    }
    if seen := sum(isinstance(c, DocumentsCase) and c.subject.document in shown for c in labelled.cases):
        yield f"{seen:,} of these documents are among the pack's examples, with their labels."
