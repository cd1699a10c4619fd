import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import uvicorn

from tests.support import needs
from tests.support.documents import case, found, reviewer
from tests.support.model_server import ModelServer, Say
from tests.support.patience import PATIENCE

EXAMPLES = needs.ROOT / "examples"
TOKEN = "not-a-real-token"


@pytest.fixture(scope="module")
def mcp_port():
    needs.module("mcp")
    from mcp.server.mcpserver import MCPServer

    phone_book = MCPServer("phone-book")

    @phone_book.tool()
    def find_extension(extension: str) -> dict[str, bool]:
        if extension == "x0000":
            raise ValueError("broken")
        return {"listed": extension == "x2041"}

    app = phone_book.streamable_http_app()

    async def guarded(scope, receive, send):
        if scope["type"] == "http" and (b"authorization", f"Bearer {TOKEN}".encode()) not in scope["headers"]:
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body"})
        else:
            await app(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(guarded, log_level="critical", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        yield listener.getsockname()[1]
        server.should_exit = True
        thread.join()


class PhoneBook(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(self.path)

    def do_POST(self):
        self.answer(self.rfile.read(int(self.headers["Content-Length"])).decode())

    def answer(self, asked):
        self.send_response(200 if self.headers["Authorization"] == f"Bearer {TOKEN}" else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"listed": "x2041" in asked}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def http_port():
    with ThreadingHTTPServer(("127.0.0.1", 0), PhoneBook) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("PHONE_BOOK_TOKEN", TOKEN)

    def settings(port, transport="mcp", more="", timeout=PATIENCE):
        text = (EXAMPLES / "connectors.toml").read_text().replace("8765", str(port))
        text = text.replace('"mcp"', f'"{transport}"')
        (tmp_path / "connectors.toml").write_text(f"{text}timeout = {timeout}\n{more}")
        return {"packs": EXAMPLES / "packs", "connectors": tmp_path / "connectors.toml"}

    return settings


def letter(settings, text="You can call us at extension x2041 or at extension x9999."):
    return reviewer(**settings).review(case("appointment-letter", {"room": 14}, text))


@pytest.mark.parametrize(("transport", "more"), [("mcp", ""), ("http", ""), ("http", 'method = "GET"')])
def test_a_check_calls_an_outside_tool(request, site, transport, more):
    review = letter(site(request.getfixturevalue(f"{transport}_port"), transport, more))
    assert found(review) == [("unknown-phone", "x9999")]
    assert "x2041" in [claim.quote for claim in review.verified]


@pytest.mark.parametrize("transport", ["mcp", "http"])
@pytest.mark.parametrize("trouble", ["down", "silent", "wrong secret", "no secret", "absent"])
def test_a_connector_that_gives_no_answer_is_inconclusive(request, site, monkeypatch, transport, trouble):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if trouble == "silent":
            ours.listen()
        port = request.getfixturevalue(f"{transport}_port") if "secret" in trouble else ours.getsockname()[1]
        settings = site(port, transport, timeout=0.2 if trouble == "silent" else PATIENCE)
        monkeypatch.setenv("PHONE_BOOK_TOKEN", "" if trouble == "no secret" else "another-secret")
        review = letter(settings | {"connectors": None} if trouble == "absent" else settings)
    assert found(review, "inconclusive") == [("unknown-phone", "x2041"), ("unknown-phone", "x9999")]
    assert (review.standing.state, review.fallback) == ("escalated", True)
    assert "another-secret" not in review.model_dump_json()


def test_an_error_of_the_tool_is_inconclusive(site, mcp_port):
    assert found(letter(site(mcp_port), "Call extension x0000."), "inconclusive") == [
        ("unknown-phone", "x0000")
    ]


@pytest.mark.parametrize(("query", "state"), [("x2041", "cleared"), ("x0000", "escalated")])
def test_a_judge_calls_an_outside_tool(site, mcp_port, query, state):
    script = Say(calls=[("phone-book", {"query": query})]), {"signals": [], "verdict": "pass"}
    with ModelServer(*script) as server:
        seats = {"council": [{"role": "receptionist", "tools": ["phone-book"]}]}
        review = letter(site(mcp_port) | server.settings() | seats, "Call us at the feed.")
    assert review.standing.state == state
    assert [hit.text for hit in review.traces[0].steps[0].hits] == ['{"listed": true}'] * (state == "cleared")
