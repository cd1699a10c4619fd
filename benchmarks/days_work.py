"""The requests, the summaries, a check by hand and the figures, over HTTP.

A few cases are really reviewed and worked. The rest are copies of their rows in our own tables, with
patients of their own, since these pages read the ledger only of the cases that they open.
"""

import random
import time
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import sqlalchemy as sa

from benchmarks.reviews import open_case
from benchmarks.service import START_UP_SECONDS, p95
from overread.db import tables
from overread.domain.chart import Trigger
from overread.domain.dates import PartialDate
from overread.service.case_records import Case
from overread.service.evidence import RULES
from overread.service.runtime import Service
from overread.store.patients import read_patient
from tests.support.hospital import CHEST_IN_LIPOV, act, outside, patient, report, service_in, study
from tests.support.serving import ServeProcess

OPEN, COUNTED, ON_THE_BOARD = 10_000, 100_000, 10
FACILITIES, DAYS, LOOKS = 40, 3 * 365, 100


def measure(folder: Path) -> Iterator[tuple[str, str, str, bool]]:
    viewer = "https://pacs.example.org/?patient={patient_id}"
    with service_in(folder, today=None, poll=False, viewer_url=viewer) as service:
        today, settings = service.case_records.real_today(), service.settings
        usual = service.review(open_case(service, "usual")).case
        worked = [_worked(service, number, today) for number in range(ON_THE_BOARD)]
        _copy_open_cases(service, worked, today)
        _copy_figures(service, worked, today)
    period = f"start={today - timedelta(days=DAYS)}"
    pages = {
        "Requests": "/requests",
        "One facility's message": "/requests/facility?ae=T_LIPOV",
        "Doctor's summary": f"/cases/{usual.id}/summary",
        "Tumour boards": "/boards",
        f"A board of {ON_THE_BOARD}": f"/boards/{worked[0].id}",
        "Patient by name": "/start?q=prijmeni4711",
        "Naming a check": "/start/check?patient=Patient/c4711",
    }
    same = settings.model_dump(include={"facilities", "own_facility", "language", "viewer_url"})
    with ServeProcess(settings.data, **same, poll=False) as site:
        time.sleep(START_UP_SECONDS)

        def timed(path: str) -> float:
            started = time.perf_counter()
            site.http("collector").get(path, follow_redirects=True).raise_for_status()
            return (time.perf_counter() - started) * 1000

        for name, path in pages.items():
            took = p95([timed(path) for _ in range(LOOKS + 1)][1:])  # templates compile once
            yield f"{name} p95", f"{took:.0f} ms at {OPEN:,} cases", "100 ms", took < 100
        for name, path in (("Figures", f"/figures?{period}"), ("Figures as CSV", f"/figures.csv?{period}")):
            took = max([timed(path) for _ in range(4)][1:])
            yield f"{name}, slowest of 3", f"{took:.0f} ms over {COUNTED:,} cases", "1000 ms", took < 1000


def _worked(service: Service, number: int, today: date) -> Case:
    """Of ten, two still lack a prior, two have got it, one's was dismissed, and five never lacked any."""
    name = f"b{number}"
    service.store.load([patient(name), study(f"{name}-s", "CT hrudníku", "2025-01-01", name)])
    service.store.load([report(name, CHEST_IN_LIPOV, subject=name)] if number < 5 else [])
    trigger = Trigger(kind="mdt", order=name, description="MDT plicní", date=PartialDate(today))
    row = service.priors.open(read_patient(service.store, f"Patient/{name}"), trigger)
    case = service.review(row.id).case
    if number in (2, 3):
        return service.actions.settle(act(case, "On a CD."), "missing", outside(case), "received")
    return service.actions.decide(act(case), outside(case), "not-relevant") if number == 4 else case


def _copy_open_cases(service: Service, worked: list[Case], today: date) -> None:
    """One in fifty is on a board. Half of what is missing is at one facility."""
    chance, names = random.Random(0), range(OPEN - len(worked) - 1)
    service.store.load([patient(f"c{n}", name=[{"family": f"Příjmení{n}", "given": ["Eva"]}]) for n in names])
    with service.database.write() as connection:
        wanted = connection.execute(sa.select(tables.open_requests)).mappings().all()
        # So that the service finds no copy in need of a review.
        rules = {"reference": RULES, "version": f"{service.priors.rules()} on the eve"}
        connection.execute(tables.evidence.insert(), [rules | {"case_id": f"c{n}"} for n in names])
        for number in names:
            case, day = worked[number % len(worked)], today + timedelta(days=chance.randrange(1, 60))
            own = {"id": f"c{number}", "patient": f"Patient/c{number}", "day": PartialDate(day)}
            own["kind"] = "exam" if number % 50 else "mdt"
            service.worklist.add(connection, case.row.model_copy(update=own))
            facility = "T_LIPOV" if number % 2 else f"T_{chance.randrange(FACILITIES)}"
            for item in (one for one in wanted if one["case_id"] == case.id):
                copied = {"case_id": own["id"], "facility": facility}
                copied["body"] = item["body"].replace("T_LIPOV", facility)
                connection.execute(tables.open_requests.insert(), {**item, **copied})


def _copy_figures(service: Service, worked: list[Case], today: date) -> None:
    """As if a model had judged each."""
    chance, columns = random.Random(0), tables.figures.c
    with service.database.write() as connection:
        query = sa.select(columns.case_id, columns.measure, columns.subject, columns.detail, columns.value)
        found = connection.execute(query).all()
        used = [("model", "openai:gpt-4o", unit, 3) for unit in ("calls", "input", "output")]
        facts = [[row[1:] for row in found if row[0] == case.id] + used for case in worked]
        rows = []
        for number in range(COUNTED):
            day = str(today - timedelta(days=DAYS - number * DAYS // COUNTED))
            for measure, subject, detail, value in facts[number % len(facts)]:
                subject = f"T_{chance.randrange(FACILITIES)}" if subject == "T_LIPOV" else subject
                value = chance.uniform(0, 5e5) if measure.startswith("to-") else value
                rows.append((f"f{number:06}", measure, day, subject, detail, value))
        connection.exec_driver_sql("INSERT INTO figures VALUES (?, ?, ?, ?, ?, ?)", rows)
