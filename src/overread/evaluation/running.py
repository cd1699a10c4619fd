"""Running a set through a setup, so that whatever interrupts it loses no finished case."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from overread.domain.errors import BadInput, OverreadError
from overread.domain.values import Value
from overread.evaluation.answering import Answer, Setup
from overread.evaluation.cases import Case, LabelledSet
from overread.judges.budget import Usage

# Each case would otherwise wait out its retries, and a night's run would measure only the outage.
AWAY_IN_A_ROW = 10

Progress = Callable[[str, int, int], None]
"""Gets the run's title, and its cases done and due."""


class Stopped(OverreadError):
    """The run ended early. The same command resumes it."""


class _Line(Value):
    format: Literal[1] = 1
    case: int
    answer: Answer


class Journal:
    """One run's finished answers, one a line. Its name is the fingerprint of the cases and the setup."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> dict[int, Answer]:
        answers = {}
        with suppress(OSError):
            for text in self.path.read_bytes().split(b"\n"):
                with suppress(ValidationError):  # a line torn by a crash: that case runs again
                    line = _Line.model_validate_json(text)
                    answers[line.case] = line.answer
        return answers

    @contextmanager
    def writing(self) -> Iterator[Callable[[int, Answer], None]]:
        def write(case: int, answer: Answer) -> None:
            # The line break comes first, so that a torn line never swallows the next.
            line = "\n" + _Line(case=case, answer=answer).model_dump_json()
            with self._naming_the_file():
                os.write(descriptor, line.encode())

        with self._naming_the_file():
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            yield write
        finally:
            os.close(descriptor)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise BadInput(f"{self.path.parent}: {error.strerror}; name another with --journal") from None


@dataclass(frozen=True)
class Run:
    answers: Sequence[Answer]
    """One for each case of the set, in its order."""
    resumed: int
    used: Usage


@dataclass
class Runner:
    """The runs of one command. They share its budget."""

    folder: Path
    max_calls: int | None = None
    max_tokens: int | None = None
    fresh: bool = False
    progress: Progress = lambda _title, _done, _due: None
    used: Usage = field(default_factory=Usage)
    _journals: list[Journal] = field(default_factory=list)
    _unreached: bool = False

    def expected(self, setup: Setup, labelled: LabelledSet, *, anew: bool = False) -> Usage:
        """What the cases would ask of models: those that no earlier attempt finished, unless ``anew``."""
        known = {} if anew else self._known(self._journal(setup, labelled))
        return sum((setup.estimate(c) for at, c in enumerate(labelled.cases) if at not in known), Usage())

    def run(self, setup: Setup, labelled: LabelledSet) -> Run:
        journal = self._journal(setup, labelled)
        answers = self._known(journal)
        if self.fresh:
            journal.path.unlink(missing_ok=True)
        resumed, total, away = len(answers), len(labelled.cases), 0
        self._journals.append(journal)
        budget, before = setup.models.budget, setup.models.budget.used
        budget.cap(
            calls=None if self.max_calls is None else before.calls + self.max_calls - self.used.calls,
            tokens=None if self.max_tokens is None else before.tokens + self.max_tokens - self.used.tokens,
        )
        due = {at: case for at, case in enumerate(labelled.cases) if at not in answers}
        self.progress(labelled.name, resumed, total)
        with journal.writing() as write, self._answering(setup, labelled, due) as coming:
            for at, answer in coming:
                if answer.failed and budget.spent and setup.models_asked(labelled):
                    raise Stopped(
                        f"{labelled.name}: the budget is spent after {len(answers):,} of {total:,} cases"
                    )
                answers[at] = answer
                away = away + 1 if answer.away else 0
                self._unreached |= answer.away
                if away == AWAY_IN_A_ROW:
                    raise Stopped(
                        f"{labelled.name}: {away} cases in a row found the model away ({answer.failed})"
                    )
                if not answer.away:
                    write(at, answer)
                self.progress(labelled.name, len(answers), total)
        used = budget.used - before
        self.used += used
        return Run([answers[at] for at in range(total)], resumed, used)

    def finish(self) -> None:
        """Once the results are out, forget them, unless a second attempt could fill in for an outage."""
        for journal in () if self._unreached else self._journals:
            journal.path.unlink(missing_ok=True)

    def _journal(self, setup: Setup, labelled: LabelledSet) -> Journal:
        return Journal(self.folder / f"{setup.fingerprint(labelled)[:32]}.jsonl")

    def _known(self, journal: Journal) -> dict[int, Answer]:
        return {} if self.fresh else journal.read()

    @contextmanager
    def _answering(
        self, setup: Setup, labelled: LabelledSet, due: dict[int, Case]
    ) -> Iterator[Iterator[tuple[int, Answer]]]:
        # Under a cap, one case at a time: several would share its last calls, and none of them finish.
        capped = self.max_calls is not None or self.max_tokens is not None
        if capped or not setup.models_asked(labelled):
            yield ((at, setup.answer(case)) for at, case in due.items())
            return
        pool = ThreadPoolExecutor(setup.settings.model_concurrency, thread_name_prefix="eval")
        try:
            futures = {pool.submit(setup.answer, case): at for at, case in due.items()}
            yield ((futures[future], future.result()) for future in as_completed(futures))
        except BaseException:
            setup.models.budget.cap(calls=0)  # the cases under way must not go on spending
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def default_journal_folder(data: Path | None) -> Path:
    """Answers may quote patients' text, so they stay in the data folder where there is one."""
    if data:
        return data / "eval"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "overread", "eval")
