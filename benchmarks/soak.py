"""`python -m benchmarks.soak [MINUTES]`: does a service under a light, steady load stay the same size? Linux.

Orders, new reports, Collectors' actions and page views go to one `overread serve` process for 20 minutes.
"""

import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import linear_regression
from typing import NamedTuple

import httpx2

from benchmarks.service import resident_mb
from tests.support.hl7 import oru
from tests.support.hospital import report
from tests.support.traffic import Traffic, Worker

SAMPLE_SECONDS, PAUSE_SECONDS, PATIENTS = 10, 3.0, 200
FLAT_MB = 5
"""The most that memory may grow over the second half."""


class Sample(NamedTuple):
    minute: float
    memory_mb: float
    threads: int
    files: int
    queue_mb: float


def soak(folder: Path, minutes: float) -> tuple[list[Sample], str]:
    chance, samples, seconds = random.Random(0), [], minutes * 60
    with Worker(folder) as site:
        traffic = Traffic(
            site, patients=PATIENTS, orders=int(seconds), pause=PAUSE_SECONDS, order_pause=0, seconds=seconds
        )
        with traffic:
            started = time.monotonic()
            for number in range(int(seconds / SAMPLE_SECONDS)):
                if (due := started + (number + 1) * SAMPLE_SECONDS) < time.monotonic():
                    continue  # the machine is busy, and the soak must still end on time
                try:
                    if traffic.orders:
                        _report_and_look(site, number, *chance.choice(list(traffic.orders.items())))
                except (httpx2.TimeoutException, TimeoutError):
                    print("A page or a report got no answer in time.", file=sys.stderr)
                time.sleep(max(0, due - time.monotonic()))
                samples.append(_sample(site, (time.monotonic() - started) / 60))
                if number % 6 == 5:
                    print("| {:.0f} | {:.1f} | {} | {} | {:.1f} |".format(*samples[-1]), flush=True)
        return samples, traffic.check(site)


def _report_and_look(site: Worker, number: int, order: str, patient: str) -> None:
    text = f"Kontrola číslo {number}. MR mozku {1 + number % 28}.{1 + number % 12}.2024 v Bukově bez nálezu."
    site.load(report(f"{patient}-r{number}", text, subject=patient))
    site.hl7(oru(f"{patient}-r{number}", patient, text))
    case = site.cases(order)[0]["id"]
    for path in ("/", "/revision", "/boards", "/metrics", f"/cases/{case}", f"/cases/{case}/history"):
        site.http("collector").get(path).raise_for_status()


def _sample(site: Worker, minute: float) -> Sample:
    process = Path(f"/proc/{site.process.pid}")
    threads, files = (len(list((process / name).iterdir())) for name in ("task", "fd"))
    queue = sum(file.stat().st_size for file in site.data.glob("queue.sqlite*"))
    return Sample(minute, resident_mb(site.process.pid), threads, files, queue / 1e6)


def main(minutes: float) -> int:
    print("| Minute | Resident MB | Threads | Open files | Queue on disk, MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="overread-soak-") as folder:
        samples, checked = soak(Path(folder), minutes)
    late = samples[len(samples) // 2 :]
    slope = linear_regression([one.minute for one in late], [one.memory_mb for one in late]).slope
    print(f"\n{checked}\nMemory over the second half: {slope:+.2f} MB a minute.")
    return int(slope * minutes / 2 > FLAT_MB)


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if len(sys.argv) > 1 else 20))
