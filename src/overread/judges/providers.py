"""Who can serve a model. No provider's library is imported before its first request."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import entry_points
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from overread.domain.errors import BadInput
from overread.judges.endpoint import Endpoint
from overread.settings.model import ModelSettings

if TYPE_CHECKING:
    from httpx2 import AsyncClient
    from pydantic_ai.models import Model as Client

ENTRY_POINTS = "overread.providers"
# The SDKs insist on a key, and would otherwise send one from the environment to any server.
NO_KEY = "none"


@dataclass(frozen=True)
class Provider:
    """What an entry point in the group ``overread.providers`` names."""

    connect: Callable[[Endpoint, "AsyncClient"], "Client"]
    """Builds the Pydantic AI model. It should use the given HTTP client, and never retry."""
    key_variables: tuple[str, ...] = ()
    """Where the key usually is. A provider that names any needs a key, unless it is given a URL."""
    url_variable: str | None = None
    needs_url: bool = False
    logprobs: str | None = None
    """The Pydantic AI setting that asks for token logprobs."""
    hosted: bool = True
    """Whether its models cost money even behind an address on the local network."""


def _openai_compatible(endpoint: Endpoint, http: "AsyncClient") -> "Client":
    from overread.judges.openai_chat import compatible_model

    return compatible_model(endpoint, http)


def _openai(endpoint: Endpoint, http: "AsyncClient") -> "Client":
    from overread.judges.openai_chat import openai_model

    return openai_model(endpoint, http)


def _azure(endpoint: Endpoint, http: "AsyncClient") -> "Client":
    from overread.judges.openai_chat import azure_model

    return azure_model(endpoint, http)


def _anthropic(endpoint: Endpoint, http: "AsyncClient") -> "Client":
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
    from pydantic_ai.providers.anthropic import AnthropicProvider

    url = endpoint.url and endpoint.url.removesuffix("/messages").removesuffix("/v1")
    client = AsyncAnthropic(api_key=endpoint.key, base_url=url, http_client=http, max_retries=0)
    return AnthropicModel(
        endpoint.name,
        provider=AnthropicProvider(anthropic_client=client),
        # Also for a name that the library does not know yet; a model that cannot says so.
        profile={"supports_json_schema_output": True},
        settings=AnthropicModelSettings(anthropic_cache_instructions=True),
    )


def _google(endpoint: Endpoint, http: "AsyncClient") -> "Client":
    from google.genai.types import HttpRetryOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    provider = GoogleProvider(
        api_key=endpoint.key,
        base_url=endpoint.url and endpoint.url.removesuffix("/v1beta"),
        http_client=http,
        retry_options=HttpRetryOptions(attempts=1),
    )
    return GoogleModel(endpoint.name, provider=provider, settings={"thinking_summary": True})


_BUILT_IN = {
    "openai-compatible": Provider(
        _openai_compatible, needs_url=True, logprobs="openai_logprobs", hosted=False
    ),
    "openai": Provider(_openai, ("OPENAI_API_KEY",), "OPENAI_BASE_URL", logprobs="openai_logprobs"),
    "azure": Provider(
        _azure, ("AZURE_OPENAI_API_KEY",), "AZURE_OPENAI_ENDPOINT", needs_url=True, logprobs="openai_logprobs"
    ),
    "anthropic": Provider(_anthropic, ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL"),
    "google": Provider(_google, ("GOOGLE_API_KEY", "GEMINI_API_KEY"), logprobs="google_logprobs"),
}


def resolve(
    spec: str, url: str | None, key: str | None, settings: ModelSettings
) -> tuple[Provider, Endpoint]:
    """Check ``PROVIDER:NAME`` and find its address and key, without a request."""
    kind, _, name = (part.strip() for part in spec.partition(":"))
    if not name:
        raise BadInput(f"model {spec!r}: write it as PROVIDER:NAME, such as openai-compatible:llama3")
    provider = _BUILT_IN.get(kind) or _registered(kind)
    url = url or os.environ.get(provider.url_variable or "")
    key = (key or next(filter(None, map(os.environ.get, provider.key_variables)), "")).strip()
    if provider.needs_url and not url:
        raise BadInput(f"model {spec} needs its server's address in OVERREAD_MODEL_URL")
    if provider.key_variables and not key and not url:
        raise BadInput(f"model {spec} needs a key in OVERREAD_MODEL_KEY or {provider.key_variables[0]}")
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"model {spec}: the key has characters that an HTTP header cannot carry")
    return provider, Endpoint(name, _checked(url, spec) if url else None, key or NO_KEY, settings)


def _registered(kind: str) -> Provider:
    found = entry_points(group=ENTRY_POINTS)
    if kind not in found.names:
        known = ", ".join([*_BUILT_IN, "command", *found.names])
        raise BadInput(f"there is no model provider {kind!r}; use {known}")
    try:
        provider: Any = found[kind].load()
    except Exception as error:
        raise BadInput(f"model provider {kind!r} could not be loaded: {error!r}") from error
    if not isinstance(provider, Provider):
        raise BadInput(f"model provider {kind!r} is not an overread.judges.providers.Provider")
    return provider


def _checked(url: str, spec: str) -> str:
    url = url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise BadInput(f"model {spec}: its URL must look like http://HOST:PORT/v1 or https://HOST")


def is_local(url: str | None) -> bool:
    """Whether the address is on this machine or a private network, as far as its spelling tells."""
    host = urlsplit(url or "").hostname
    if not host:
        return False
    try:
        return ip_address(host).is_private
    except ValueError:
        return "." not in host or host.endswith((".local", ".internal", ".lan"))
