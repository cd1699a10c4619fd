"""The real service on the sample hospital, with what only a demo may have: a sign-in link and an EHR."""

import secrets
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import APIRouter, FastAPI, Request, Response

from overread.demo.archives import SampleArchives
from overread.demo.ehr import SampleEhr
from overread.demo.folder import demo_folder
from overread.demo.hospital import TODAY, Sample, demo_settings, install_sample, read_sample
from overread.demo.orders import send_orders
from overread.domain.actions import Author
from overread.domain.errors import BadInput
from overread.server.logs import log_as_json
from overread.server.process import running
from overread.server.server import Server
from overread.server.sockets import listen
from overread.service.caller import Caller
from overread.service.queries import Queries
from overread.service.sessions import Session
from overread.service.worklist import Filter
from overread.settings import Settings
from overread.web import signin
from overread.web.access import TheAccess

COLLECTOR = Author(name="Demo Collector")
USUAL_PORT, USUAL_MLLP_PORT = 8080, 2575
_POLL_SECONDS = 0.05
_BEGUN = "demo.begun"
"""Left once the sample is in place and all its orders have been accepted."""


class Demo:
    def __init__(self, server: Server, sample: Sample, key: str, resumed: bool) -> None:
        self.resumed = resumed
        self.server, self.service, self.sample = server, server.service, sample
        self.link = f"{server.url}/signin/demo?key={key}"
        self.documents = sum(map(self.service.documents.is_ai_written, sample.documents))
        self._serving = threading.Thread(target=server.wait, name="demo", daemon=True)
        self._serving.start()

    def review_sample(self) -> bool:
        """Send the orders and wait for every review. False if the demo was stopped meanwhile."""
        if self.resumed:
            return self._wait_until(lambda: self._reviewed(0))
        send_orders(self.sample.visits, self.server.mllp_port)
        (Path(self.service.settings.data or "") / _BEGUN).touch()
        return self._wait_until(lambda: self._reviewed(len(self.sample.visits) + self.documents))

    def settled_search_mode(self) -> str | None:
        """The mode once the embedding model has been tried, which may take a download. None if stopped."""
        trying = threading.Thread(target=self.service.library.check, name="demo-search", daemon=True)
        trying.start()
        return self.service.library.mode() if self._wait_until(lambda: not trying.is_alive()) else None

    def _reviewed(self, expected: int) -> bool:
        states, events = (
            Queries(self.service).count_cases(Caller(COLLECTOR), Filter()),
            self.server.inbox.depth(),
        )
        # An event that went wrong opens no case, and must not keep us waiting for one.
        seen = sum(states.values()) + events["failed"] + events["waiting"]
        return seen >= expected and not events["pending"] and not events["reviews"]

    def _wait_until(self, done: Callable[[], bool]) -> bool:
        while self._serving.is_alive() and not done():
            self._serving.join(_POLL_SECONDS)
        return self._serving.is_alive()


@contextmanager
def run_demo(
    site: Settings, data: Path | None, port: int | None, mllp_port: int | None, *, fresh: bool = False
) -> Iterator[Demo]:
    """From the main thread. Without ``data`` it works in a temporary folder, which it removes."""
    with ExitStack() as parts:
        data = data or Path(
            parts.enter_context(TemporaryDirectory("-overread-demo", ignore_cleanup_errors=True))
        )
        parts.enter_context(demo_folder(data, fresh=fresh))
        ehr, key = parts.enter_context(SampleEhr()), secrets.token_urlsafe(24)
        archives, resumed = SampleArchives(data), (data / _BEGUN).exists()
        settings = demo_settings(site, data, archives=parts.enter_context(archives.serving()), **ehr.settings)
        log_as_json(settings.log_level)
        if not resumed:
            install_sample(settings)
        sample = read_sample(settings)
        archives.stock(sample.visits)
        server = Server(
            settings,
            port=_if_free(USUAL_PORT) if port is None else port,
            mllp_port=_if_free(USUAL_MLLP_PORT) if mllp_port is None else mllp_port,
            today=TODAY,
            extra_routers=[_router(key, ehr.url)],
        )
        parts.enter_context(running(server))
        ehr.open(server.url, sample.visits)
        yield Demo(server, sample, key, resumed)


def _router(key: str, ehr: str) -> APIRouter:
    @asynccontextmanager
    async def name_the_ehr(app: FastAPI) -> AsyncIterator[None]:
        app.state.sample_ehr = ehr
        yield

    router = APIRouter(include_in_schema=False, lifespan=name_the_ehr)

    @router.get("/signin/demo")
    def by_link(request: Request, access: TheAccess) -> Response:
        if not secrets.compare_digest(request.query_params.get("key", "").encode(), key.encode()):
            return signin.page(request, "/", failure="old_link", status=401)
        return signin.signed_in(
            request, access, Session(author=COLLECTOR, roles=frozenset({"collector", "admin"}))
        )

    return router


def _if_free(port: int) -> int:
    """The port, or 0 for any other."""
    try:
        listen("127.0.0.1", port, "--port").close()
    except BadInput:
        return 0
    return port
