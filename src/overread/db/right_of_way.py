"""Other threads pause while a sender waits for its acknowledgement."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_PAUSE = 0.05


class RightOfWay:
    """An acknowledgement lets go of the interpreter a dozen times, and busy threads return it late."""

    def __init__(self) -> None:
        self._takers = 0
        self._over = threading.Condition()
        self._thread = threading.local()

    @property
    def is_taken(self) -> bool:
        return self._takers > 0

    @contextmanager
    def taken(self) -> Iterator[None]:
        with self._over:
            self._takers += 1
        try:
            with self.awaited():
                yield
        finally:
            with self._over:
                self._takers -= 1
                self._over.notify_all()

    @contextmanager
    def awaited(self) -> Iterator[None]:
        """This thread goes on meanwhile, since a sender may be waiting for it."""
        before, self._thread.awaited = getattr(self._thread, "awaited", False), True
        try:
            yield
        finally:
            self._thread.awaited = before

    def give(self) -> None:
        """Until one acknowledgement has gone, so that a flood of messages stops nothing."""
        if self._takers and not getattr(self._thread, "awaited", False):
            with self._over:
                if self._takers:
                    self._over.wait(_LONGEST_PAUSE)
