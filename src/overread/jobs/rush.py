"""Letting acknowledgements go first. A sender waits for each one; nobody waits for a review like that."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Messages that follow each other closer than this are a rush.
_GAP_SECONDS = 0.02
# However long a rush lasts, other work may start at the end of each period.
_PERIOD_SECONDS, _CLOSED_SECONDS = 4.0, 3.75


class Rush:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._in_hand = 0
        self._began = self._last = 0.0

    @contextmanager
    def message(self) -> Iterator[None]:
        with self._lock:
            if not self._is_on():
                self._began = time.monotonic()
            self._in_hand += 1
        try:
            yield
        finally:
            with self._lock:
                self._in_hand -= 1
                self._last = time.monotonic()

    def give_way(self) -> None:
        """Call it before a piece of background work."""
        while self._is_on() and (time.monotonic() - self._began) % _PERIOD_SECONDS < _CLOSED_SECONDS:
            time.sleep(_GAP_SECONDS)

    def _is_on(self) -> bool:
        return bool(self._in_hand) or time.monotonic() - self._last < _GAP_SECONDS
