"""Starting the service's parts in order, and stopping them in reverse."""

import logging
import socket
import ssl
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date
from ipaddress import ip_address
from typing import Self

import uvicorn
from fastapi import APIRouter, FastAPI

from overread.domain.errors import BadInput, Unavailable
from overread.intake.mllp import MllpListener
from overread.intake.polling import Poller
from overread.intake.receiving import receive_hl7
from overread.jobs.engine import GRACE_SECONDS
from overread.jobs.inbox import Inbox
from overread.jobs.workflows import Jobs
from overread.server.sockets import listen, tls_context
from overread.service.runtime import Service
from overread.settings import Settings
from overread.web.app import create_app

logger = logging.getLogger(__name__)

MAX_HTTP_CONNECTIONS = 1000
"""Past it a request is answered 503."""


class Server:
    """A context manager. One process can run one at a time, because DBOS can."""

    service: Service
    jobs: Jobs
    inbox: Inbox
    url: str

    def __init__(
        self,
        settings: Settings,
        *,
        host: str = "127.0.0.1",
        port: int,
        mllp_port: int,
        mllp_host: str | None = None,
        today: date | None = None,
        extra_routers: Sequence[APIRouter] = (),
    ) -> None:
        """Port 0 picks a free one, which ``url`` and ``mllp_port`` name once it has started."""
        self.port, self.mllp_port = port, mllp_port
        self._settings, self._host, self._today, self._extra_routers = settings, host, today, extra_routers
        self._mllp_host = mllp_host or host
        self._stopping = False  # no Event: a signal handler that takes its lock can deadlock

    def __enter__(self) -> Self:
        settings = self._settings
        https = tls_context(settings.tls_cert, settings.tls_key)
        mllps = tls_context(settings.mllp_tls_cert, settings.mllp_tls_key, settings.mllp_tls_client_ca)
        with ExitStack() as parts:
            # The ports first: a second start by mistake must end before it has touched the data.
            http = parts.enter_context(listen(self._host, self.port, "--port"))
            mllp = parts.enter_context(listen(self._mllp_host, self.mllp_port, "--mllp-port"))
            if not (settings.names_mllp_senders or ip_address(mllp.getsockname()[0]).is_loopback):
                raise BadInput(
                    f"on {self._mllp_host}, anyone who reaches the MLLP port could open and cancel cases. "
                    'Name its senders (mllp_allow = ["10.1.2.3"]) or their CA (mllp_tls_client_ca), or add '
                    "--mllp-local-until-allowed"
                )
            self.port, self.mllp_port = http.getsockname()[1], mllp.getsockname()[1]
            self.url = f"{'https' if https else 'http'}://{_reachable(self._host)}:{self.port}"
            self.service = parts.enter_context(Service(settings, today=self._today))
            self.jobs = Jobs(self.service)
            self.inbox = self.jobs.inbox
            app = create_app(self.service, self.jobs, ready=self.readiness, extra_routers=self._extra_routers)
            poller = Poller(self.inbox)
            self._listener = MllpListener(
                mllp,
                lambda message, sender: receive_hl7(self.inbox, message, sender).data,
                allow=settings.mllp_allow,
                tls=mllps,
            )
            for part in (self.jobs, poller, self._listener, HttpServer(app, http, https)):
                part.start()
                parts.callback(part.stop)
            self._parts = parts.pop_all()
        logger.info("ready", extra={"url": self.url, "mllp_port": self.mllp_port})
        if settings.model or settings.council:  # the built-in judge searches by words alone
            self.service.library.warm_up()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._parts.close()
        logger.info("stopped")

    def readiness(self) -> dict[str, bool]:
        """Whether events can be taken. They can while the store or the model is away."""
        try:
            with self.service.database.read() as connection:
                database = connection.exec_driver_sql("SELECT 1").scalar() == 1
        except Unavailable:
            database = False
        running = not self._stopping
        return {"database": database, "queue": running and self.jobs.ready, "mllp": self._listener.ready}

    def wait(self) -> None:
        """Until ``stop`` is called."""
        while not self._stopping:
            time.sleep(0.1)

    def stop(self) -> None:
        """Ends ``wait``. It may be called from a signal handler."""
        self._stopping = True


class HttpServer:
    def __init__(self, app: FastAPI, listening: socket.socket, tls: ssl.SSLContext | None = None) -> None:
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,  # its lines hold the query
            server_header=False,
            ws="none",
            limit_concurrency=MAX_HTTP_CONNECTIONS,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        config.load()
        config.ssl = tls
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([listening],), name="http", daemon=True
        )

    def start(self) -> None:
        self._thread.start()
        while not self._server.started:
            if not self._thread.is_alive():
                raise Unavailable("the HTTP server did not start")
            time.sleep(0.005)

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join(GRACE_SECONDS + 1)


def _reachable(host: str) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]" if ":" in host else host
