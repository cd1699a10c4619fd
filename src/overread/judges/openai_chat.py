"""The three providers that speak OpenAI's wire format."""

import json
from typing import Any
from urllib.parse import urlsplit

from httpx2 import AsyncClient
from openai import AsyncAzureOpenAI, AsyncOpenAI
from openai.types.chat import ChatCompletion
from pydantic_ai.models import Model as Client
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel, OpenAIResponsesModelSettings
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider
from pydantic_ai.providers.azure import AzureProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

from overread.judges.endpoint import Endpoint

# The library would cut `<think>` out of any part of a reply, a quoted sentence included.
_NO_THINKING_TAGS = ("\0<think>", "\0</think>")


class _ChatModel(OpenAIChatModel):
    def validate_completion(self, response: ChatCompletion) -> Any:
        """Fill in the bookkeeping that small servers leave out."""
        response.id = response.id or ""
        response.model = response.model or self.model_name
        response.object = "chat.completion"
        if usage := response.usage:
            usage.prompt_tokens = usage.prompt_tokens or 0
            usage.completion_tokens = usage.completion_tokens or 0
            usage.total_tokens = usage.prompt_tokens + usage.completion_tokens
        for choice in response.choices or ():
            choice.index = 0
            choice.message.role = "assistant"
            for token in (choice.logprobs and choice.logprobs.content) or ():
                token.top_logprobs = []
            for number, call in enumerate(choice.message.tool_calls or ()):
                call.id = call.id or f"call_{number}"
                if (function := getattr(call, "function", None)) and not isinstance(function.arguments, str):
                    function.arguments = json.dumps(function.arguments)
        return super().validate_completion(response)


def compatible_model(endpoint: Endpoint, http: AsyncClient) -> Client:
    # The name is the site's own, so nothing that the library would guess from it is trusted.
    profile = OpenAIModelProfile(
        supports_json_schema_output=True,
        supports_thinking=True,
        json_schema_transformer=None,  # it would drop the length limits that keep a small model short
        openai_chat_supports_max_completion_tokens=False,
        thinking_tags=_NO_THINKING_TAGS,
    )
    return _ChatModel(
        endpoint.name,
        provider=OpenAICompatibleProvider("openai-compatible", openai_client=_client(endpoint, http)),
        profile=lambda _guessed: profile,
    )


def openai_model(endpoint: Endpoint, http: AsyncClient) -> Client:
    return _hosted(endpoint, OpenAIProvider(openai_client=_client(endpoint, http)))


def azure_model(endpoint: Endpoint, http: AsyncClient) -> Client:
    url = endpoint.url or ""
    resource = url.partition("/openai")[0].removesuffix("/v1")
    if url.endswith("/v1") or _needs_responses(endpoint):
        url = url if url.endswith("/v1") else f"{resource}/openai/v1"
        client: Any = AsyncOpenAI(base_url=url, api_key=endpoint.key, http_client=http, max_retries=0)
    else:
        client = AsyncAzureOpenAI(
            azure_endpoint=resource,
            api_key=endpoint.key,
            api_version=endpoint.settings.model_api_version,
            http_client=http,
            max_retries=0,
        )
    return _hosted(endpoint, AzureProvider(openai_client=client))


def _client(endpoint: Endpoint, http: AsyncClient) -> AsyncOpenAI:
    url = endpoint.url and endpoint.url.removesuffix("/chat/completions")
    if url and not urlsplit(url).path:
        url += "/v1"
    return AsyncOpenAI(base_url=url, api_key=endpoint.key, http_client=http, max_retries=0)


def _needs_responses(endpoint: Endpoint) -> bool:
    """Only the Responses API gives a reasoning summary, and the newest models call tools only there."""
    profile = OpenAIProvider.model_profile(endpoint.name) or {}
    return bool(
        endpoint.settings.model_reasoning or profile.get("openai_chat_function_tools_require_reasoning_off")
    )


def _hosted(endpoint: Endpoint, provider: Provider[AsyncOpenAI]) -> Client:
    if _needs_responses(endpoint):
        # That API keeps each exchange on the provider's side unless told not to.
        settings = OpenAIResponsesModelSettings(openai_store=False)
        # A deployment's name is the site's own, so the library cannot tell from it that the model reasons.
        profile = OpenAIModelProfile(
            supports_thinking=True,
            openai_supports_reasoning=True,
            openai_supports_encrypted_reasoning_content=True,
        )
        return OpenAIResponsesModel(endpoint.name, provider=provider, settings=settings, profile=profile)
    return _ChatModel(endpoint.name, provider=provider, profile={"thinking_tags": _NO_THINKING_TAGS})
