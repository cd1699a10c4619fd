"""Fetching a study of 2,000 instances from one Orthanc into another, against a direct C-MOVE."""

import multiprocessing
import re
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from overread.domain.chart import Identifier, Patient
from overread.pacs.archives import Archives
from overread.settings.archives import ArchiveSettings
from tests.support.archives import PLUGIN, SYSTEM, Orthanc, instances

MOVESCU = Path("/usr/bin/movescu")
"""DCMTK's, by its path because pynetdicom installs a program of the same name."""
INSTANCES = 2000
SIDE = 288
"""332 MB in all, so that a fetch which held the study whole would miss the aim."""


def can_run() -> bool:
    return PLUGIN.exists() and MOVESCU.exists()


def measure(folder: Path) -> dict[str, float]:
    pacs, partner = Orthanc("PACS"), Orthanc("PARTNER")
    (folder / "partner").mkdir()
    found = {}
    with partner.running(folder / "partner", [pacs]):
        study = partner.add(instances("1", INSTANCES, series=4, side=SIDE))
        for route in ("direct", "dimse", "dicomweb"):
            (folder / route).mkdir()
            with pacs.running(folder / route):
                if route == "direct":
                    found["direct_s"] = _move(partner, pacs, study)
                else:
                    # A process of its own, so that its peak memory is that of the fetch.
                    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                        entries = partner.entry(route, facility="PARTNER"), pacs.entry(route)
                        found[f"{route}_s"], found[f"{route}_mb"] = process.submit(
                            _fetch, entries, study
                        ).result()
                assert len(pacs.held(study)) == INSTANCES
    return found


def _move(partner: Orthanc, pacs: Orthanc, study: str) -> float:
    titles = ["-aet", "OVERREAD", "-aec", partner.title, "-aem", pacs.title]
    keys = ["-k", "QueryRetrieveLevel=STUDY", "-k", f"StudyInstanceUID={study}"]
    started = time.perf_counter()
    subprocess.run([MOVESCU, "-S", *titles, *keys, "127.0.0.1", str(partner.port)], check=True)
    return time.perf_counter() - started


def _fetch(entries: Any, study: str) -> tuple[float, float]:
    import overread.pacs.dicomweb  # noqa: F401 - a service has it loaded from its first review
    from overread.pacs.retrieval import retrieve

    archives = Archives(ArchiveSettings(archives=entries))
    patient = Patient(reference="Patient/1", identifiers=(Identifier(system=SYSTEM, value="1"),))
    before, started = _peak_mb(), time.perf_counter()
    retrieve(archives, *archives.all, patient, study, lambda _done, _total: None)
    return time.perf_counter() - started, _peak_mb() - before


def _peak_mb() -> float:
    """Not from ``getrusage``, which counts the parent's peak too."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
