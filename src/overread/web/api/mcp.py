"""``/mcp``: the MCP server over Streamable HTTP, behind the same guard as everything else."""

from typing import TYPE_CHECKING

from fastapi import APIRouter, Response
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from overread.service.assistant.tools import Tools
from overread.web.access import TheService, Viewer
from overread.web.api.routing import MAX_JSON_BYTES, TheLanguage

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

router = APIRouter(include_in_schema=False)


class _Exchange(Response):
    """Hands the request to the SDK. It has no session, so each request is its own caller's."""

    def __init__(self, tools: Tools) -> None:
        super().__init__()
        self._tools = tools

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        manager = await run_in_threadpool(_manager, self._tools)
        async with manager.run():
            await manager.handle_request(scope, receive, send)


@router.post("/mcp")
async def mcp(who: Viewer, service: TheService, language: TheLanguage) -> Response:
    return _Exchange(Tools(service, who, language, "MCP"))


def _manager(tools: Tools) -> "StreamableHTTPSessionManager":
    # The SDK is slow to import, and most sites never call it.
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    from overread.mcp.server import server_of

    return StreamableHTTPSessionManager(
        server_of(tools), json_response=True, stateless=True, max_request_body_size=MAX_JSON_BYTES
    )
