"""The HTTP edge on a real socket, over a service of the test's own and with no queue behind it."""

import socket
import threading
from contextlib import ExitStack, contextmanager

import httpx2
import uvicorn

from overread.jobs.workflows import Jobs
from overread.web.app import create_app
from tests.support.patience import PATIENCE


class Edge:
    def __init__(self, service, url, access, clients):
        self.service, self.url, self.access = service, url, access
        self._clients, self._tokens = clients, {}

    def token(self, role):
        if role not in self._tokens:
            self._tokens[role] = self.access.tokens.create(f"the-{role}", role)
        return self._tokens[role]

    def http(self, role=None, token=None):
        headers = {"Authorization": f"Bearer {token or self.token(role)}"} if role or token else {}
        client = httpx2.Client(base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False)
        return self._clients.enter_context(client)


@contextmanager
def edge_of(service):
    app = create_app(service, Jobs(service), ready=dict)
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
        thread = threading.Thread(target=server.run, args=([listening],), daemon=True)
        thread.start()
        try:
            with ExitStack() as clients:
                yield Edge(
                    service, f"http://127.0.0.1:{listening.getsockname()[1]}", app.state.access, clients
                )
        finally:
            server.should_exit = True
            thread.join()
