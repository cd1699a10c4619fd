"""How long a fresh order takes while other work stands in its way, on SQLite and on PostgreSQL."""

import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks.history import history
from tests.support.hl7 import orm
from tests.support.hospital import missing_ct, order, outside, patient, report, service_in, settings_in, study
from tests.support.intake import all_relevant
from tests.support.iris_standin import IrisStandIn
from tests.support.model_server import ModelServer, Say
from tests.support.postgres import running_postgres
from tests.support.serving import AT_REST, ServeProcess, eventually

IMPORTED = 2000
_LAST = {f"ServiceRequest/i{number}" for number in range(IMPORTED - 10, IMPORTED)}
Row = tuple[str, str, str, bool | None]


def _serving(folder: Path, database: dict[str, str], **settings: object) -> ServeProcess:
    site = settings_in(folder).model_dump(include={"facilities", "own_facility", "language"})
    return ServeProcess(folder / "data", **site, **database, **settings)


def _warm(site: ServeProcess, put: Callable[..., None]) -> None:
    put(*history("warm"), *history("fresh"))
    site.hl7(orm("warm", patient="warm"))
    site.wait_for("warm")


def _fresh(site: ServeProcess) -> float:
    """A usual case, from its message to its result. Its exam is later than any other."""
    started = time.perf_counter()
    site.hl7(orm("FRESH", patient="fresh", when="209912311000"))
    while not any(case["state"] in AT_REST for case in _cases(site, q="FRESH")):
        time.sleep(0.05)
    return time.perf_counter() - started


def _cases(site: ServeProcess, **query: object) -> list[dict]:
    return site.http("reader").get("/api/cases", params=query).json()["cases"]


def _imported(first_day: int) -> list[dict]:
    """The later an order is written, the sooner its exam."""
    start = datetime.now(UTC).date() + timedelta(days=first_day)
    return [
        resource
        for number in range(IMPORTED)
        for resource in (
            patient(f"i{number}"),
            study(f"i{number}", "CT hrudníku", "2015-01-01", f"i{number}"),
            order(
                id=f"i{number}",
                subject=f"i{number}",
                day=str(start + timedelta(days=(IMPORTED - number) // 10)),
            ),
        )
    ]


def _behind_an_import(folder: Path, database: dict[str, str]) -> Iterator[Row]:
    with _serving(folder, database) as site:
        _warm(site, site.load)
        site.load(*_imported(1))
        eventually(lambda: len(_cases(site, limit=5)) == 5)
        took = _fresh(site)
        yield "Fresh order behind an import", f"{took:.2f} s", "2 s", took <= 2
        first = eventually(
            lambda: [one for one in _cases(site, limit=1) if one["trigger"] in _LAST and one["head"]]
        )
        done = len(_cases(site, limit=IMPORTED, state=AT_REST))
        yield (
            "  its last and soonest order",
            f"reviewed among the first {done}",
            "the first tenth",
            bool(first) and done <= IMPORTED / 10,
        )


def _long_past(folder: Path, database: dict[str, str]) -> Iterator[Row]:
    with _serving(folder, database) as site:
        for marker in ("first", "again"):
            site.load(
                *_imported(-300),
                order(id=marker, subject="i0", day="2099-01-01", identifier=[{"value": marker}]),
            )
            site.wait_for(marker)
        cases = len(site.cases()) - 2
        yield "Long-past orders, imported twice", f"{cases} cases", "none", cases == 0


def _hanging_store(folder: Path, database: dict[str, str]) -> Iterator[Row]:
    with IrisStandIn() as iris, _serving(folder, database, **iris.settings) as site:
        _warm(site, iris.put)
        iris.put(patient("hung"))
        iris.fail("commit-then-hang", times=1000, path="hung")
        site.hl7(orm("H", patient="hung"))
        eventually(lambda: any("hung" in request.path for request in iris.requests))
        took = _fresh(site)
        yield "Fresh order, store hangs on another", f"{took:.2f} s", "2 s", took <= 2


def _large_charts(folder: Path, database: dict[str, str]) -> Iterator[Row]:
    with _serving(folder, database) as site:
        _warm(site, site.load)
        for name in ("large1", "large2"):
            lines = [
                f"Kontrola {n}: CT hrudníku {n % 28 + 1}. 3. 2024 bez progrese, TK 130/80."
                for n in range(75_000)
            ]
            site.load(
                patient(name),
                *(report(f"{name}-{n}", "\n".join(lines[n::50]), subject=name) for n in range(50)),
            )
            site.hl7(orm(name, patient=name))
        time.sleep(0.2)
        took = _fresh(site)
        if any(case["state"] in AT_REST for case in _cases(site, q="large")):
            raise RuntimeError("the large charts were not still under review")
        yield "Fresh order beside two 5 MB charts", f"{took:.2f} s", "3 s", took <= 3


def _killed_rejudge(folder: Path, database: dict[str, str]) -> Iterator[Row]:
    with service_in(folder, **database) as service:
        case = missing_ct(service)
    back = threading.Event()

    def answer(asked: Any) -> object:
        if not back.is_set():
            return Say(delay=600)
        return all_relevant(asked) if "verdicts" in asked.schema["properties"] else {"mentions": []}

    with (
        ModelServer(answer) as model,
        _serving(folder, database, **model.settings()) as site,
    ):
        body = {"seen": case.head, "prior": outside(case), "note": "Look again."}
        prefer = {"Prefer": "respond-async"}
        url = (
            site.http("collector")
            .post(f"/api/cases/{case.id}/rejudge", json=body, headers=prefer)
            .json()["url"]
        )
        eventually(lambda: model.open)
        site.kill()
        back.set()
        site.start()
        end = eventually(lambda: {site.http("reader").get(url).json()["state"]} - {"running"}).pop()
        yield "A re-judge whose process is killed", end, "done", end == "done"


def measure(folder: Path, engine: str) -> Iterator[Row]:
    with ExitStack() as parts:
        if engine == "PostgreSQL" and not (
            shutil.which("initdb") or any(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        ):
            yield engine, "not measured: it is not installed", "", None
            return
        new_database = parts.enter_context(running_postgres()) if engine == "PostgreSQL" else None
        yield f"On {engine}", "", "", None
        for trial in (_behind_an_import, _long_past, _hanging_store, _large_charts, _killed_rejudge):
            (own := folder / trial.__name__).mkdir()
            yield from trial(own, {"database_url": new_database()} if new_database else {})
