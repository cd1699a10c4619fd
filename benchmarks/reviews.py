"""One review through the service: reading the store, judging, signing and writing the ledger."""

import time
import tracemalloc
from pathlib import Path
from statistics import median

from benchmarks.history import history
from overread.domain.chart import Trigger
from overread.service.runtime import Service
from overread.store.patients import read_patient
from tests.support.hospital import service_in

ORDER = Trigger(kind="exam", order="1", description="CT hrudníku", modality="CT", date="2026-03-10")


def open_case(service: Service, name: str, times: int = 1) -> str:
    service.store.load(history(name, times))
    return service.priors.open(read_patient(service.store, f"Patient/{name}"), ORDER).id


def measure(folder: Path) -> dict[str, float]:
    """Medians over patients that the warm process has not seen."""
    with service_in(folder, language="cs") as service:
        service.library.guidelines.add_sample()
        service.review(open_case(service, "warm"))
        usual = [open_case(service, f"usual{number}") for number in range(21)]
        long = [open_case(service, f"long{number}", 10) for number in range(5)]
        return {
            "first_ms": median(_timed(service, case, cached=False) for case in usual),
            "cached_ms": median(_timed(service, case, cached=True) for case in usual),
            "tenfold_ms": median(_timed(service, case, cached=False) for case in long),
            "usual_mb": _peak(service, open_case(service, "usual-memory")),
            "tenfold_mb": _peak(service, open_case(service, "long-memory", 10)),
        }


def with_embeddings(folder: Path) -> float | None:
    """The median first review once the model has loaded; none if it cannot be had."""
    with service_in(folder, language="cs", embeddings=True) as service:
        if not service.library.check().startswith("hybrid"):
            return None
        return median(_timed(service, open_case(service, f"usual{n}"), cached=False) for n in range(5))


def _timed(service: Service, case: str, *, cached: bool) -> float:
    started = time.perf_counter()
    reviewed = service.review(case)
    elapsed = time.perf_counter() - started
    if reviewed.cached != cached or reviewed.fallback:
        raise RuntimeError("this is not the review that was to be measured")
    return elapsed * 1000


def _peak(service: Service, case: str) -> float:
    tracemalloc.start()
    service.review(case)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
