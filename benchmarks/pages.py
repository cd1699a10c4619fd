"""The Collector's pages over HTTP, with 10,000 reviewed cases in the ledger."""

import random
import time
from datetime import date, timedelta
from pathlib import Path

from benchmarks.reviews import ORDER, open_case
from benchmarks.service import START_UP_SECONDS, p95
from overread.store.patients import read_patient
from tests.support.hospital import CHEST_IN_LIPOV, patient, report, service_in, study
from tests.support.serving import ServeProcess

CASES, USUAL = 10_000, 50
LOOKS = 200


def measure(folder: Path) -> dict[str, float]:
    """The cases that are opened are of the usual size. The rest are small, to keep the filling short."""
    chance = random.Random(0)
    with service_in(folder) as service:
        today, settings = service.case_records.real_today(), service.settings
        usual = [service.review(open_case(service, f"usual{number}")).case.id for number in range(USUAL)]
        for number in range(CASES - USUAL):
            name = f"p{number}"
            prior = study(f"{name}-s", "CT hrudníku", "2025-01-01", name)
            service.store.load(
                [patient(name), prior if number % 5 else report(name, CHEST_IN_LIPOV, subject=name)]
            )
            day: date = today + timedelta(days=chance.randrange(60))
            trigger = ORDER.model_validate(dict(ORDER) | {"order": f"Z{number}", "date": str(day)})
            service.review(service.priors.open(read_patient(service.store, f"Patient/{name}"), trigger).id)
    lists = ["/", "/?show=all", "/?q=N-p4711", "/?q=zkusebni+hrudniku"]
    # With other settings, the service would first review every case again.
    same = settings.model_dump(include={"facilities", "own_facility", "language"})
    with ServeProcess(settings.data, **same, poll=False) as site:
        time.sleep(START_UP_SECONDS)
        client = site.http("collector")

        def timed(path: str) -> float:
            started = time.perf_counter()
            client.get(path).raise_for_status()
            return (time.perf_counter() - started) * 1000

        for path in ("/", f"/cases/{usual[0]}"):
            timed(path)  # templates compile once
        return {
            "worklist_p95_ms": p95([timed(chance.choice(lists)) for _ in range(LOOKS)]),
            "case_p95_ms": p95([timed(f"/cases/{chance.choice(usual)}") for _ in range(LOOKS)]),
            "assistant_p95_ms": p95(
                [timed(f"/cases/{chance.choice(usual)}/assistant") for _ in range(LOOKS)]
            ),
        }
