"""`overread load` of a synthetic history, in a process of its own: reports a second, and memory."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks.service import resident_mb
from tests.support.hl7 import message, msh, segment

SMALL, LARGE, REPORTS_A_PATIENT = 1_000, 10_000, 5
_LINE = "Kontrola po léčbě, pacientka je bez obtíží, doporučeno další sledování ve spádové ambulanci."


def measure(folder: Path) -> Iterator[tuple[str, str, str, bool | None]]:
    _, small_mb = _load(folder, SMALL)
    seconds, large_mb = _load(folder, LARGE)
    yield (
        "Load of HL7 history, with start-up",
        f"{LARGE / seconds:.0f} reports a second",
        "300",
        seconds <= LARGE / 300,
    )
    memory = f"{large_mb:.0f} / {small_mb:.0f} MB"
    yield "Its memory, ten times the reports", memory, "20 MB more", large_mb <= small_mb + 20


def _load(folder: Path, reports: int) -> tuple[float, float]:
    file = folder / f"{reports}.hl7"
    with file.open("wb") as out:
        out.writelines(_report(number).encode("windows-1250") for number in range(reports))
    command = [sys.executable, "-m", "overread", "load", file, "--data", folder / f"data{reports}"]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0.0
    while process.poll() is None:  # the peak that the kernel reports would include this process's own
        with suppress(OSError, KeyError):  # it has just ended
            peak = max(peak, resident_mb(process.pid))
        time.sleep(0.05)
    if process.returncode:
        raise RuntimeError("the load failed")
    return time.perf_counter() - started, peak


def _report(number: int) -> str:
    """Of twenty lines, in Windows-1250 that is not declared."""
    pid = segment(
        "PID", f3=f"{number // REPORTS_A_PATIENT + 1}^^^NIS", f5="Zkušební^Květoslava", f7="19610407"
    )
    lines = (f"OBX|{at}|TX|||{_LINE} ({number})" for at in range(20))
    txa = segment("TXA", f2="DS", f4="20240201", f12=f"D{number}")
    return message(msh("MDM^T02"), pid, "DG1|1||C50.4^^I10", txa, *lines)
