"""Orders and Collectors' actions streaming into real `overread serve` processes, and the check afterwards.

    with Worker(folder) as site:
        with Traffic(site) as traffic:
            traffic.progress()
            site.kill(); site.start()
        traffic.check(site)

It notes only what was acknowledged. As an interface engine does, it sends a message again until it gets AA.
"""

import random
import threading
import time
from collections import Counter
from contextlib import suppress

import httpx2

from overread.domain.actions import ImageRequest
from overread.ledger import vocabulary
from overread.service.runtime import Service
from overread.service.worklist import Filter
from overread.settings import Settings
from tests.support.command import overread
from tests.support.hl7 import code_of, orm
from tests.support.hospital import CHEST_IN_LIPOV, FACILITIES, order, patient, report, study
from tests.support.patience import PATIENCE
from tests.support.serving import AT_REST, ServeProcess, eventually


class Worker(ServeProcess):
    """A process that takes new ports at each start, and is `up` only while they are its own."""

    def __init__(self, folder, data=None, iris=None, env=None, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "facilities.csv").write_text(FACILITIES, encoding="utf-8")
        self.settings = {"facilities": folder / "facilities.csv", "own_facility": "T_HOME"} | settings
        self.settings |= iris.settings if iris else {}
        self.iris, self.up = iris, False
        super().__init__(data or folder / "data", env, **self.settings)

    def start(self):
        self.port = self.mllp_port = 0
        super().start()
        self.up = True
        return self

    def kill(self):
        self.up = False
        super().kill()

    def terminate(self):
        self.up = False
        return super().terminate()

    def load(self, *resources):
        (self.iris.put if self.iris else super().load)(*resources)

    def run_from(self, folder):
        """From the next start on, run the package that is in this folder."""
        self._env["PYTHONPATH"] = str(folder)

    def service(self):
        return Service(Settings(data=self.data, embeddings=False, local_judge=False, **self.settings))

    def command(self, *arguments):
        return overread(*arguments, "--data", self.data, env=self._env)


def chart(name):
    """Every id starts with the patient's, so that a resource in the wrong case shows."""
    return [
        patient(name),
        study(f"{name}-s", "CT hrudníku", "2025-03-04", name),
        report(f"{name}-d", CHEST_IN_LIPOV, subject=name),
    ]


class Traffic:
    def __init__(self, *sites, patients=20, orders=400, pause=0.1, order_pause=0.3, seconds=600, fhir=True):
        """It ends by itself after `orders` or `seconds`. With `fhir`, some orders reach the store too."""
        self.sites, self._store, self._pause, self._fhir = sites, sites[0], pause, fhir
        self._order_pause = order_pause
        self._most, self._deadline = orders, time.monotonic() + seconds
        self.patients = [f"p{number}" for number in range(patients)]
        self.orders, self.cancelled, self.in_doubt = {}, set(), set()
        self.actions = []
        """The case, the record and the note of each."""
        self.refusals, self.faults = Counter(), []
        self._store.load(*(resource for name in self.patients for resource in chart(name)))
        self._token = sites[0].token("collector")
        self._stopping = threading.Event()

    def __enter__(self):
        self._stopping.clear()
        self._threads = [
            threading.Thread(target=self._guarded, args=(work, number), daemon=True)
            for number, work in enumerate((self._send_orders, self._collect, self._collect))
        ]
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for thread in self._threads:
            thread.join(PATIENCE)

    def progress(self, orders=2, actions=2):
        """Wait until so many more of each have been acknowledged."""
        orders, actions = len(self.orders) + orders, len(self.actions) + actions
        eventually(
            lambda: self.faults or (len(self.orders) >= orders and len(self.actions) >= actions), PATIENCE
        )
        assert not self.faults

    def replay_cancellations(self, site):
        for number in self.cancelled:
            assert code_of(site.hl7(orm(number, patient=self.orders[number], control="CA"))) == "AA"

    def _guarded(self, work, number):
        try:
            work(random.Random(f"{number} {len(self.orders)}"))
        except Exception as error:
            self.faults.append(repr(error))

    def _going(self):
        return not self._stopping.wait(self._pause) and time.monotonic() < self._deadline

    def _site(self, chance):
        running = [site for site in self.sites if site.up]
        return chance.choice(running) if running else None

    def _send_orders(self, chance):
        for _ in range(self._most):
            number, name = f"O{len(self.orders) + len(self.in_doubt)}", chance.choice(self.patients)
            if not self._deliver(chance, number, orm(number, patient=name)):
                return
            self.orders[number] = name
            self._stopping.wait(self._order_pause)
            if (luck := chance.random()) < 0.2 and self._fhir:
                self._also_as_fhir(number, name)
            elif luck < 0.3 and self._deliver(chance, number, orm(number, patient=name, control="CA")):
                self.cancelled.add(number)

    def _also_as_fhir(self, number, name):
        known = {"id": f"{name}-{number}", "subject": name, "identifier": [{"value": number}]}
        self._store.load(order(day="2099-03-10", **known))

    def _deliver(self, chance, number, message):
        while self._going():
            if site := self._site(chance):
                self.in_doubt.add(number)
                with suppress(OSError):
                    if (code := code_of(site.hl7(message))) == "AA":
                        self.in_doubt.discard(number)
                        return True
                    self.refusals[code] += 1
        return False

    def _collect(self, chance):
        headers = {"Authorization": f"Bearer {self._token}"}
        with httpx2.Client(headers=headers, timeout=PATIENCE, trust_env=False) as client:
            while self._going():
                try:
                    if (site := self._site(chance)) and self.orders:
                        self._act(chance, client, site.url)
                except httpx2.HTTPStatusError as error:
                    self.refusals[status := error.response.status_code] += 1
                    if status not in (400, 404, 409, 503):
                        self.faults.append(f"{status} {error.request.url.path} {error.response.text}")
                except httpx2.TransportError:
                    pass

    def _act(self, chance, client, url):
        query = {"state": AT_REST, "q": str(chance.randrange(len(self.orders)))[:-1], "limit": 20}
        listed = client.get(f"{url}/api/cases", params=query).raise_for_status().json()["cases"]
        if not listed:
            return
        url = f"{url}/api/cases/{chance.choice(listed)['id']}"
        case = client.get(url).raise_for_status().json()
        if not case.get("priors"):
            return
        choices = [("take", {})] + [
            ("decide", {"prior": prior["id"], "label": label})
            for prior in case["priors"]
            for label in ("relevant", "not-relevant")
        ]
        for prior in case["missing"]:
            settled = {"kind": "missing", "subject": prior["id"], "outcome": "unobtainable"}
            asked = {"prior": prior["id"], "text": "Prosíme o snímky."}
            choices += [("settle", settled) if prior["requested"] else ("request", asked)] * 3
        action, body = chance.choice(choices)
        note = f"note {chance.random()}"
        reply = client.post(f"{url}/{action}", json=body | {"seen": case["head"], "note": note})
        reply.raise_for_status()
        self.actions.append((case["id"], case["head"], note))

    def check(self, site):
        """Once the running `site` has caught up: what was acknowledged is there, once, and in its place."""
        assert not self.faults
        assert self.orders and self.actions
        with site.service() as service:
            rows, cases = self._at_rest(service)
            assert len({row.order for row in rows}) == len(rows), "an order has two cases"
            notes = {}
            for row, case in zip(rows, cases, strict=True):
                assert case.row == row, f"the worklist was behind the records: {row!r} {case.row!r}"
                notes |= {(row.id, entry.record.previous): entry.record.note for entry in case.chain.entries}
                _check_whose(case, self.orders.get(row.order) or row.patient.removeprefix("Patient/"))
            assert [action for action in self.actions if notes.get(action[:2]) != action[2]] == []
            with suppress(AssertionError):
                eventually(lambda: not _wrong_tasks(service, rows))
            assert not (wrong := _wrong_tasks(service, rows)), wrong
        verified = site.command("ledger", "verify")
        assert verified.returncode == 0, verified.stdout + verified.stderr
        assert f" in {len(rows)} cases" in verified.stdout, (
            "the store has records of a case that is not listed"
        )
        acknowledged = f"{len(self.orders)} orders and {len(self.actions)} actions acknowledged"
        return f"{acknowledged}. {verified.stdout.strip()}"

    def _at_rest(self, service):
        """The rows and their cases, read with no event between: a poll may still find the last order."""
        deadline = time.monotonic() + PATIENCE
        while True:
            time.sleep(0.3)
            events = _count_events(service)
            if not (unfinished := self.unfinished(service)):
                rows = list(service.worklist.all(Filter()))
                cases = [service.case_records.load(row.id) for row in rows]
                moved = any(row.progress != case.row.progress for row, case in zip(rows, cases, strict=True))
                if events == _count_events(service) and not moved:
                    return rows, cases
            assert time.monotonic() < deadline, unfinished or "events keep coming"

    def unfinished(self, service):
        rows = {row.order: row for row in service.worklist.all(Filter())}
        late = {}
        for number in rows.keys() | self.orders.keys():
            wanted = ("cancelled",) if number in self.cancelled else AT_REST
            wanted += ("cancelled",) if number in self.in_doubt else ()
            row = rows.get(number)
            unsettled = row and (row.progress.due or (row.fallback and row.state != "cancelled"))
            if row is None or row.state not in wanted or unsettled:
                late[number] = row and (row.state, row.cause, row.fallback)
        with service.database.read() as connection:
            events = connection.exec_driver_sql("SELECT cause FROM events WHERE state != 'done'").all()
        return late or events or service.ledger.outbox.count()


def _count_events(service):
    with service.database.read() as connection:
        return connection.exec_driver_sql("SELECT count(*) FROM events").scalar()


def _check_whose(case, name):
    assert {case.row.patient, *(entry.record.patient for entry in case.chain.entries)} == {f"Patient/{name}"}
    if case.active.priors:
        review = case.active.priors.review
        read = [one.study for one in review.candidates if one.study] + [one.report for one in review.mentions]
        assert read and all(f"/{name}-" in reference for reference in read)


def _wrong_tasks(service, rows):
    """Each approved request has its Task, which is open exactly while the case still wants the images."""
    wrong = []
    for case in (service.case_records.load(row.id) for row in rows):
        requests = case.active.priors.request_records if case.active.priors else {}
        wanted = {record for record, name in requests.items() if case.prior(name).missing}
        for entry in (entry for entry in case.chain.entries if isinstance(entry.record.body, ImageRequest)):
            tasks = service.store.search("Task", {"identifier": f"{vocabulary.REQUEST_IDS}|{entry.id}"})
            found = {(task["for"]["reference"], task["status"] == "requested") for task in tasks}
            if found != {(case.row.patient, entry.id in wanted and not case.active.cancelled)}:
                wrong.append((case.id, entry.id, found))
    return wrong
