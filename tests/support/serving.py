"""A running service on a data folder of the test's own: in a real `overread serve` process, or in this one.

    with ServeProcess(tmp_path / "data", model="...") as site:      # keywords are settings
    with InProcess(settings_in(tmp_path), today=TODAY) as site:     # quicker; one at a time
        site.load(patient())
        assert code_of(site.hl7(orm("O1"))) == "AA"
        case = site.wait_for("O1", "cleared")
        site.http("collector").get(f"/api/cases/{case['id']}")

A process also has `.kill()`, `.terminate()`, `.start()` (on the same ports) and `.log`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import httpx2

from overread.db.database import Database
from overread.store.embedded import EmbeddedStore
from overread.store.opening import STORE_FILE
from tests.support.hl7 import MllpClient
from tests.support.patience import PATIENCE

AT_REST = ("flagged", "escalated", "cleared")


def eventually(probe, timeout=PATIENCE):
    """The first true value that `probe` gives."""
    started = time.monotonic()
    while not (value := probe()):
        waited = time.monotonic() - started
        assert waited < timeout, "it never came to pass"
        time.sleep(min(0.03 + waited / 10, 0.25))  # probing takes the processor from what is waited for
    return value


class _Site:
    def __init__(self, data, database_url):
        self.data, self._database_url = Path(data), database_url
        self._tokens, self._clients = {}, {}

    def token(self, role):
        from overread.service.tokens import Tokens

        if role not in self._tokens:
            with closing(Database(self.data, self._database_url)) as database:
                self._tokens[role] = Tokens(database).create(f"{role}-{os.urandom(3).hex()}", role)
        return self._tokens[role]

    def http(self, role=None):
        """A client with a token of that role, or with none."""
        if role not in self._clients:
            headers = {"Authorization": f"Bearer {self.token(role)}"} if role else {}
            self._clients[role] = httpx2.Client(
                base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False
            )
        return self._clients[role]

    def mllp(self, tls=None):
        return MllpClient(self.mllp_port, tls)

    def hl7(self, message):
        with self.mllp() as client:
            return client.send(message)

    def load(self, *resources):
        """Into the embedded store, as `overread load` would."""
        with closing(EmbeddedStore(self.data / STORE_FILE)) as store:
            store.load(resources)

    def cases(self, order=None):
        reply = self.http("reader").get("/api/cases", params={"limit": 1000}).raise_for_status()
        return [case for case in reply.json()["cases"] if order in (None, case["order"])]

    def wait_for(self, order, *states, timeout=PATIENCE):
        """The order's one case, once it is in one of the states (by default, reviewed)."""
        (case,) = eventually(
            lambda: [case for case in self.cases(order) if case["state"] in (states or AT_REST)], timeout
        )
        return case

    def _close_clients(self):
        while self._clients:
            self._clients.popitem()[1].close()


class InProcess(_Site):
    def __init__(self, settings, **options):
        from overread.server.server import Server

        super().__init__(settings.data, settings.database_url and settings.database_url.get_secret_value())
        self.server = Server(settings, port=0, mllp_port=0, **options)

    def __enter__(self):
        server = self.server.__enter__()
        self.url, self.mllp_port = server.url, server.mllp_port
        self.service, self.inbox = server.service, server.inbox
        return self

    def __exit__(self, *failure):
        self._close_clients()
        self.server.__exit__(*failure)


class ServeProcess(_Site):
    def __init__(self, data, env=None, **settings):
        super().__init__(data, settings.get("database_url"))
        self._env = {"OVERREAD_EMBEDDINGS": "false"} | (env or {})
        for name, value in settings.items():
            self._env[f"OVERREAD_{name.upper()}"] = (
                str(value) if isinstance(value, str | Path) else json.dumps(value)
            )
        self.port = self.mllp_port = 0

    @property
    def log(self):
        """Its standard error. `.printed` is the file of its standard output."""
        return self._log.read_text(encoding="utf-8")

    def start(self):
        before = len(self.log)
        ports = ["--port", str(self.port), "--mllp-port", str(self.mllp_port)]
        with self._log.open("ab") as log, self.printed.open("ab") as printed:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "overread", "serve", "--data", str(self.data), *ports],
                env=os.environ | self._env,
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=log,
            )

        def announced():
            assert self.process.poll() is None, self.log
            return [line for line in self.log[before:].split("\n")[:-1] if '"message": "ready"' in line]

        try:
            ready = json.loads(eventually(announced)[0])
        except BaseException:
            self.kill()
            raise
        self.url, self.mllp_port = ready["url"], ready["mllp_port"]
        self.port = httpx2.URL(self.url).port
        return self

    def kill(self):
        self._close_clients()
        self.process.kill()
        self.process.wait()

    def terminate(self):
        """SIGTERM. Gives the exit code."""
        self._close_clients()
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="overread-log-")
        self._log = Path(self._folder.name) / "serve.log"
        self.printed = self._log.with_suffix(".out")
        self._log.touch()
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()
