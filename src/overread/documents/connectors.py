"""Outside tools, over MCP or plain HTTP, as a manifest declares them. Secrets stay in the environment."""

import asyncio
import json
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Literal, Self

from pydantic import ConfigDict, Field, JsonValue, RootModel, model_validator

from overread.documents.data_files import read_data_file
from overread.domain.errors import BadInput, Unavailable
from overread.domain.trace import Hit
from overread.domain.values import Value, digest
from overread.extract.json_values import parse_json
from overread.judges.tools import Tool

MAX_REPLY_BYTES = 2_000_000


class Connector(Value):
    model_config = ConfigDict(extra="forbid")

    transport: Literal["mcp", "http"]
    url: str = Field(pattern=r"^https?://")
    description: str = ""
    """What a judge is told about it."""
    tool: str | None = None
    """The MCP tool to call."""
    method: Literal["GET", "POST"] = "POST"
    argument: str = "query"
    """The name under which a judge's query, or a looked-up value, is sent."""
    token_env: str | None = None
    """The variable that holds a bearer token."""
    headers_env: dict[str, str] = Field(default_factory=dict)
    """Other headers, each with the variable that holds its value."""
    timeout: float = Field(10, gt=0)

    @model_validator(mode="after")
    def _name_a_tool(self) -> Self:
        if self.transport == "mcp" and not self.tool:
            raise ValueError("an MCP connector needs `tool`")
        return self


class _Manifest(RootModel[dict[str, Connector]]):
    pass


class Connectors:
    def __init__(self, manifest: Path | None = None) -> None:
        self._declared = read_data_file(manifest, _Manifest).root if manifest else {}
        self.fingerprint = digest(self._declared)

    def call(self, name: str, arguments: Mapping[str, JsonValue]) -> JsonValue:
        """The tool's reply, parsed if it is JSON. ``Unavailable`` if it is absent, down or refuses."""
        connector = self._connector(name)
        headers = _headers(name, connector)
        try:
            # A thread of its own, because the caller's may already be running an event loop.
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(asyncio.run, _call(connector, headers, dict(arguments))).result()
        except Exception as error:
            raise Unavailable(f"the connector {name!r} gave no answer ({_cause(error)})") from None

    def ask(self, name: str, query: str) -> JsonValue:
        return self.call(name, {self._connector(name).argument: query})

    def tool(self, name: str) -> Tool:
        """For a judge. One that is not declared is still offered, and fails as one that is down does."""

        def search(query: str) -> list[Hit]:
            reply = self.ask(name, query)
            return [
                Hit(
                    source=name,
                    text=reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False),
                )
            ]

        declared = self._declared.get(name)
        return Tool(name, (declared and declared.description) or f"Look something up in {name}.", search)

    def _connector(self, name: str) -> Connector:
        if name not in self._declared:
            raise Unavailable(f"the connector {name!r} is not in the manifest")
        return self._declared[name]


def _headers(name: str, connector: Connector) -> dict[str, str]:
    for variable in (connector.token_env, *connector.headers_env.values()):
        if variable and not os.environ.get(variable):
            raise Unavailable(f"the connector {name!r} needs the variable {variable}")
    headers = {header: os.environ[variable] for header, variable in connector.headers_env.items()}
    if connector.token_env:
        headers["Authorization"] = f"Bearer {os.environ[connector.token_env]}"
    return headers


async def _call(connector: Connector, headers: dict[str, str], arguments: dict[str, JsonValue]) -> JsonValue:
    over = _over_mcp if connector.transport == "mcp" else _over_http
    reply = await over(connector, headers, arguments)
    if isinstance(reply, str):
        with suppress(BadInput):
            parsed: JsonValue = parse_json(reply, "reply")
            return parsed
    return reply


async def _over_http(
    connector: Connector, headers: dict[str, str], arguments: dict[str, JsonValue]
) -> JsonValue:
    import httpx2

    url = httpx2.URL(connector.url)
    if connector.method == "GET":
        url = url.copy_merge_params({name: str(value) for name, value in arguments.items()})
    body = arguments if connector.method == "POST" else None
    async with (
        httpx2.AsyncClient(headers=headers, timeout=None) as client,
        asyncio.timeout(connector.timeout),
        client.stream(connector.method, url, json=body) as response,
    ):
        if not response.is_success:
            raise Unavailable(f"HTTP {response.status_code}")
        data = bytearray()
        async for chunk in response.aiter_bytes():
            data += chunk
            if len(data) > MAX_REPLY_BYTES:
                raise Unavailable("the reply is too long")
        return data.decode(response.encoding or "utf-8")


async def _over_mcp(
    connector: Connector, headers: dict[str, str], arguments: dict[str, JsonValue]
) -> JsonValue:
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    async with AsyncExitStack() as stack:
        http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=connector.timeout))
        await stack.enter_async_context(asyncio.timeout(connector.timeout))
        client = await stack.enter_async_context(
            Client(streamable_http_client(connector.url, http_client=http))
        )
        result = await client.call_tool(connector.tool or "", arguments)
    if result.is_error:
        raise Unavailable("the tool reported an error")
    if result.structured_content is not None:
        structured: JsonValue = result.structured_content
        return structured
    return "\n".join(block.text for block in result.content if block.type == "text")


def _cause(error: BaseException) -> str:
    """Only our own words or the error's type: a library's message may repeat a URL, a header or a query."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) if isinstance(error, Unavailable) else type(error).__name__
