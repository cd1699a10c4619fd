"""A thread for a chore that each process does for itself, or more often than a schedule can."""

import logging
import threading
from collections.abc import Callable

from overread.domain.errors import OverreadError

logger = logging.getLogger(__name__)

_PAUSE_AFTER_FAILURE = 2.0


def cause_of(error: Exception) -> str:
    """Only our own errors are known to hold no patient text."""
    return str(error) if isinstance(error, OverreadError) else f"internal error ({type(error).__name__})"


class Repeating:
    """``chore`` gives the seconds until its next turn, or none for no limit. ``wake`` cuts them short."""

    def __init__(
        self, name: str, chore: Callable[[], float | None], wake: threading.Event | None = None
    ) -> None:
        self._chore = chore
        self._wake = wake or threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self, patience: float = 1.0) -> None:
        self._stopping.set()
        self._wake.set()
        if self.alive:
            self._thread.join(patience)

    def _run(self) -> None:
        told = None
        while not self._stopping.is_set():
            self._wake.clear()
            try:
                pause, told = self._chore(), None
            except Exception as error:
                cause = cause_of(error)
                if cause != told and not self._stopping.is_set():  # an outage is told once
                    unexpected = not isinstance(error, OverreadError)
                    logger.warning("%s: %s", self._thread.name, cause, exc_info=unexpected)
                told = cause
                self._stopping.wait(_PAUSE_AFTER_FAILURE)
            else:
                if not self._stopping.is_set():
                    self._wake.wait(pause)
