"""How often one caller may do something. Each process counts for itself."""

import math
import threading
import time

from cachetools import LRUCache
from starlette.exceptions import HTTPException

MAX_CALLERS = 10_000


class Rate:
    """A token bucket for each caller, which holds a minute's allowance."""

    def __init__(self, what: str, per_minute: int) -> None:
        self._what = what
        self._per_minute = per_minute
        self._buckets: LRUCache[str, tuple[float, float]] = LRUCache(MAX_CALLERS)
        self._lock = threading.Lock()

    def spend(self, caller: str, amount: int = 1) -> None:
        """429 if the allowance is used up. An ``amount`` of 0 only asks."""
        with self._lock:
            now = time.monotonic()
            left, then = self._buckets.get(caller, (self._per_minute, now))
            left = min(self._per_minute, left + (now - then) * self._per_minute / 60)
            self._buckets[caller] = (left - amount if left >= 1 else left), now
        if left < 1:
            wait = math.ceil((1 - left) * 60 / self._per_minute)
            message = f"over the limit of {self._per_minute:,} {self._what} a minute"
            raise HTTPException(429, message, {"Retry-After": str(wait)})
