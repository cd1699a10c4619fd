"""What only a process of the service's own may do: take over signals, and tune the interpreter."""

import ctypes
import gc
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from overread.jobs.repeating import Repeating
from overread.server.server import Server

# A thread that has waited for a socket or the disk waits this long again for each busy thread, and one
# acknowledgement waits a dozen times. Python's own 5 ms would be most of its time.
_SWITCH_SECONDS = 0.0002
_M_ARENA_MAX = -8  # from glibc's malloc.h
_SWEEP_SECONDS = 20
# A parent such as make passes on a signal that its whole process group already got.
_ECHO_SECONDS = 1


@contextmanager
def running(server: Server) -> Iterator[Server]:
    """Start it from the main thread. SIGTERM and SIGINT end its ``wait``; a later one ends the process."""
    first: float | None = None

    def stop(number: int, _frame: object) -> None:
        nonlocal first
        server.stop()
        if first is None:
            first = time.monotonic()
        elif time.monotonic() - first > _ECHO_SECONDS:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    sys.setswitchinterval(_SWITCH_SECONDS)
    # glibc gives threads heaps of their own, eight for each core, and each grows to its busiest moment.
    _tell_glibc("mallopt", _M_ARENA_MAX, 1)
    sweeper = Repeating("sweeper", _sweep)
    with server:
        gc.freeze()  # or each full collection walks all the libraries, for 100 ms
        sweeper.start()
        try:
            yield server
        finally:
            sweeper.stop()


def _sweep() -> float:
    """Give back what is free. Python puts off a full collection, and glibc keeps the holes in its heap."""
    gc.collect()
    _tell_glibc("malloc_trim", 0)
    return _SWEEP_SECONDS


def _tell_glibc(function: str, *arguments: int) -> None:
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):  # another C library
            getattr(ctypes.CDLL(None), function)(*arguments)
