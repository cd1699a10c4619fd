"""Faults that strike a service under traffic. Each trial ends in `Traffic.check`, and gives its summary."""

import random
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from typing import get_args

from overread.assets import Folder, asset
from tests.support.hl7 import code_of, orm
from tests.support.hospital import order
from tests.support.intake import all_relevant
from tests.support.iris_standin import IrisStandIn
from tests.support.model_server import ModelServer, Say
from tests.support.needs import ROOT
from tests.support.patience import PATIENCE
from tests.support.serving import AT_REST, eventually
from tests.support.traffic import Traffic, Worker

STORE_FAULTS = (
    {"kind": "commit-then-hang", "method": "POST", "path": "Basic"},
    {"kind": "lost-answer", "method": "POST", "times": 4},
    {"kind": 429, "retry_after": "1", "times": 4},
    {"kind": 500, "times": 8},
    {"kind": "half-body", "times": 6},
    {"kind": "half-entries", "path": "Basic?", "times": 6},
    {"kind": "half-entries", "path": "DocumentReference?patient", "times": 2},
)
_SCRATCH_BYTES = 64 * 2**20


def killed_at_random(folder, times):
    chance = random.Random(times)
    with Worker(folder) as site:
        with Traffic(site, orders=40 * times, seconds=60 * times + PATIENCE, order_pause=0.6) as traffic:
            traffic.progress()
            for _ in range(times):
                traffic.progress(orders=1, actions=chance.randrange(2))  # however slow the machine
                time.sleep(chance.random())
                site.kill()
                site.start()
            traffic.progress()
        return traffic.check(site)


def unreliable_store(folder, away_seconds):
    with IrisStandIn() as iris, Worker(folder, iris=iris, fhir_timeout=3, poll_seconds=1) as site:
        with Traffic(site, orders=1000, order_pause=1) as traffic:
            traffic.progress()
            for fault in STORE_FAULTS:
                iris.fail(**fault)
                traffic.progress(orders=0, actions=1)
                eventually(iris.faults_spent)
            with iris.away():
                traffic.progress(actions=0)  # orders are still acknowledged
                time.sleep(away_seconds)
            traffic.progress()
        return traffic.check(site)


class _Moody:
    """A model's script: no answer while it is `hanging`."""

    hanging = True

    def __call__(self, asked):
        if self.hanging:
            return Say(delay=600)
        asked_for = asked.schema["properties"]
        return all_relevant(asked) if "verdicts" in asked_for else {name: [] for name in asked_for}


def hanging_model(folder):
    script = _Moody()
    with ModelServer(script) as model, Worker(folder, model_timeout=2, **model.settings()) as site:
        with Traffic(site, patients=6, orders=6) as traffic:
            traffic.progress(orders=6)  # people can work meanwhile
            reviewed = [case for case in site.cases() if case["state"] in AT_REST]
            assert reviewed and all(case["fallback"] for case in reviewed)
            script.hanging = False
            traffic.progress(orders=0)
        return traffic.check(site)


def full_disk(folder):
    with (
        _small_disk(folder / "disk") as real,
        Worker(folder, folder / "disk/data") as site,
    ):
        with Traffic(site, fhir=False) as traffic:
            traffic.progress()
            with _filled(folder / "disk") if real else _no_file_grows(site.process.pid):
                eventually(lambda: traffic.refusals["AR"] > 5 or traffic.faults)
            traffic.progress()
        return f"{'A tmpfs was filled' if real else 'RLIMIT_FSIZE stood in'}. {traffic.check(site)}"


@contextmanager
def _small_disk(folder):
    """Gives whether the folder is a file system of its own, which takes root."""
    folder.mkdir(parents=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={_SCRATCH_BYTES}", "tmpfs", folder]
    real = (
        bool(shutil.which("mount")) and not subprocess.run(mount, capture_output=True, check=False).returncode
    )
    try:
        yield real
    finally:
        if real:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def _filled(folder):
    with suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
        for _ in range(_SCRATCH_BYTES // 4096):
            filler.write(bytes(4096))
    try:
        yield
    finally:
        (folder / "filler").unlink()


@contextmanager
def _no_file_grows(pid):
    import resource

    room = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, room[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, room)


def one_of_two_killed(folder, database_url):
    """Each has a data folder and a signing key of its own, as two machines would."""
    with IrisStandIn() as iris:
        shared = {"iris": iris, "database_url": database_url, "poll_seconds": 1}
        with Worker(folder / "a", **shared) as first, Worker(folder / "b", **shared) as second:
            with Traffic(first, second) as traffic:
                traffic.progress(orders=10, actions=5)
                eventually(lambda: "review ended" in first.log and "review ended" in second.log)
                first.kill()
                traffic.progress(orders=4, actions=4)
            shutil.rmtree(first.data)
            return traffic.check(second)


def upgrade_with_work_queued(folder):
    """Reviews are under way and waiting at the stop. DBOS would know a release by its workflows' source."""
    script = _Moody()
    with ModelServer(script) as model, Worker(folder, workers=2, **model.settings()) as site:
        with Traffic(site) as traffic:
            traffic.progress(orders=8, actions=0)
            eventually(lambda: model.open)
            assert site.terminate() == 0
            with site.service() as service:
                assert service.worklist.count_due()
            script.hanging = False
            site.run_from(_next_release(folder / "next"))
            site.start()
            traffic.progress()
        return traffic.check(site)


def _next_release(folder):
    package = shutil.copytree(ROOT / "src" / "overread", folder / "overread")
    for name in get_args(Folder):
        shutil.copytree(asset(name), package / "_data" / name)
    queue, old = package / "jobs" / "engine.py", "function(*arguments)\n"
    source = queue.read_text(encoding="utf-8")
    assert old in source
    queue.write_text(source.replace(old, "function(*list(arguments))\n"), encoding="utf-8")
    return folder


def backup_restored(folder):
    """As docs/running.md says, under traffic. The FHIR server goes on, so it is newer than the backup."""
    with IrisStandIn() as iris, Worker(folder, iris=iris, poll_seconds=1) as site:
        with Traffic(site) as traffic:
            traffic.progress()
            backup = folder / "backup"
            shutil.copytree(site.data / "keys", backup / "keys")
            with (
                closing(sqlite3.connect(site.data / "overread.sqlite")) as live,
                closing(sqlite3.connect(backup / "overread.sqlite")) as copy,
            ):
                live.backup(copy)
            traffic.progress(orders=8, actions=6)
        traffic.check(site)
        site.kill()
        shutil.rmtree(site.data)
        shutil.copytree(backup, site.data)
        # The last order came by HL7 after the backup. Now the store shows it too, and HL7 sends it again.
        number = [number for number in traffic.orders if number not in traffic.cancelled][-1]
        name = traffic.orders[number]
        iris.put(order(day="2099-03-10", id=f"{name}-{number}", subject=name, identifier=[{"value": number}]))
        site.start()
        assert code_of(site.hl7(orm(number, patient=name))) == "AA"
        traffic.replay_cancellations(site)
        with traffic:
            traffic.progress()
        return traffic.check(site)
