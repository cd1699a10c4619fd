"""What reviews write to the FHIR store: every resource, as compact JSON in UTF-8."""

import json
from itertools import pairwise
from pathlib import Path

from benchmarks.history import history
from benchmarks.reviews import ORDER
from overread.service.runtime import Service
from overread.store.patients import read_patient
from overread.store.portable import OUR_TYPES, for_server
from tests.support.hospital import act, report, service_in


def measure(folder: Path) -> dict[str, float]:
    """In kB, and in the form that goes to a server, which is the larger."""
    with service_in(folder, language="cs") as service:
        service.library.guidelines.add_sample()
        service.store.load(history("usual"))
        case = service.priors.open(read_patient(service.store, "Patient/usual"), ORDER).id
        service.review(case)
        sizes = [_written(service)]
        for number in range(10):
            service.store.load([report(f"note{number}", f"Bez obtíží, váha 7{number} kg.", subject="usual")])
            reviewed = service.review(case)
            if reviewed.cached:
                raise RuntimeError("this is not the review that was to be measured")
            sizes.append(_written(service))
        prior = reviewed.case.active.priors.priors[0].candidate.id
        service.actions.decide(act(reviewed.case, "Onkolog ho nepotřebuje."), prior, "not-relevant")
        return {
            "first_kb": sizes[0],
            "unchanged_kb": max(after - before for before, after in pairwise(sizes)),
            "decision_kb": _written(service) - sizes[-1],
        }


def _written(service: Service) -> float:
    resources = (for_server(one, "") for kind in OUR_TYPES for one in service.store.search(kind, {}))
    return (
        sum(len(json.dumps(one, ensure_ascii=False, separators=(",", ":")).encode()) for one in resources)
        / 1000
    )
