"""Lines, progress and refusals on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from overread.cli.common import complain, console
from overread.domain.errors import OverreadError

STATES = {
    "flagged": ("Flagged", "bold red"),
    "escalated": ("Needs a person", "bold yellow"),
    "cleared": ("Cleared", "bold green"),
    "failed": ("Failed", "bold red"),
}


def say(text: str = "", style: str = "", *, stderr: bool = False) -> None:
    """One line. A report's control characters could otherwise move the cursor or rewrite what is above."""
    line = "".join(char if char.isprintable() else " " for char in text)
    console(stderr=stderr).print(line, style=style, soft_wrap=True)


class Refusals:
    """Bad input is named as it is met, and the rest still runs. Leaving the block then exits 2."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, error: OverreadError) -> None:
        complain(error)
        self.count += 1

    def __enter__(self) -> "Refusals":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self.count and not failure:
            raise typer.Exit(2)


@contextmanager
def progress_bar(*, logged: bool = False) -> Iterator[Callable[[str, int, int], None]]:
    """Tell it the stage, what is done, and the total or 0. It shows on a terminal, while there is work.

    If it is ``logged``, each finished stage leaves a line on standard error, terminal or not.
    """
    from rich import progress

    errors = console(stderr=True)
    title = progress.TextColumn("{task.description}", markup=False)
    columns = title, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    bar = progress.Progress(
        *columns, console=errors, transient=True, redirect_stdout=False, disable=not errors.is_terminal
    )
    task = bar.add_task("")

    def report(stage: str, done: int, total: int) -> None:
        bar.start()
        bar.update(task, description=stage, completed=done, total=total or None)
        if done == total > 0:  # out of the way of what is printed next
            bar.live.stop()
            bar.reset(task)
            if logged:
                say(f"{stage}: 100%", stderr=True)

    try:
        yield report
    finally:
        bar.live.stop()
