"""One request to one model through Pydantic AI, in the form that its server accepts."""

import asyncio
import time
from collections.abc import Set
from typing import Any, cast

import httpx2
from pydantic_ai import messages as wire
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from overread.domain.errors import JudgeFailed
from overread.domain.trace import Trace
from overread.judges.budget import estimate_tokens
from overread.judges.conversation import TOOL_ARGUMENTS, WORDING, Request
from overread.judges.dispatch import Dispatcher
from overread.judges.endpoint import Endpoint
from overread.judges.failures import Feature, judge_failure, pause_asked, refused_feature
from overread.judges.providers import Provider
from overread.judges.replies import Call, Reply, Token, query_of, split_thinking

TOKENS_A_TIMEOUT = 8192
THINKING_TOKENS = {None: 8192, "low": 8192, "medium": 10_000, "high": 16_384}
"""Providers count thinking against the output limit. Each is at least Anthropic's budget for that effort."""
WAIT_SECONDS = 10
"""A longer ``Retry-After`` is honoured too, but the work waits in the queue, not in a thread."""
CONNECT_SECONDS = 10
_PAST_THE_CALLS = ("</tool_call>\n\n", "<tool_response>")
_FAILURES = {
    "length": "the model's answer was cut off at its output limit",
    "content_filter": "the model refused, or a content filter stopped it",
    "error": "the model stopped with an error",
}


class Connection:
    def __init__(self, provider: Provider, endpoint: Endpoint, dispatcher: Dispatcher) -> None:
        self._provider, self._settings, self._dispatcher = provider, endpoint.settings, dispatcher
        self._http = httpx2.AsyncClient(
            timeout=httpx2.Timeout(self._settings.model_timeout, connect=CONNECT_SECONDS),
            # Shorter than servers keep a connection, so that none is reused just as it closes.
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=2),
            follow_redirects=False,
            event_hooks={"response": [self._recognise]},
        )
        dispatcher.on_close(self._http.aclose)
        self._client = provider.connect(endpoint, self._http)
        profile = self._client.profile
        self._thinks = bool(self._settings.model_reasoning or profile.get("thinking_enabled_by_default"))
        self._paused_until = 0.0
        self._refused: frozenset[Feature] = frozenset()
        if not (
            self._settings.model_schema_with_tools and profile.get("google_supports_tool_combination", True)
        ):
            self._refused |= {"schema-with-tools"}
        if not profile.get("supports_json_schema_output"):
            self._refused |= {"schema"}
        if not provider.logprobs or (self._thinks and profile.get("openai_supports_reasoning")):
            self._refused |= {"logprobs"}

    async def _recognise(self, response: httpx2.Response) -> None:
        # It takes a schema and tools together, but the schema's grammar leaves no way to call one.
        if response.headers.get("server") == "llama.cpp":
            self._refused |= {"schema-with-tools"}

    def send(self, request: Request, trace: Trace) -> Reply:
        """Send the request, and again without any feature that the server refuses."""
        dropped: set[Feature] = set()
        waited = False
        timeout = self._settings.model_timeout * max(1, request.max_tokens / TOKENS_A_TIMEOUT)
        while True:
            used = self._features(request, self._refused | dropped)
            unguided = "schema" not in used | self._refused | dropped
            try:
                response = self._exchange(request, used, unguided, timeout, trace)
                reply = _read(response, request, unguided)
            except JudgeFailed:
                raise
            except Exception as error:  # the SDKs raise all kinds for a malformed reply
                if pause := pause_asked(error):
                    self._paused_until = max(self._paused_until, time.monotonic() + pause)
                    if pause <= WAIT_SECONDS and not waited:
                        waited = True
                        continue
                feature = refused_feature(error, used, guess=not dropped)
                if feature is None:
                    raise judge_failure(error, timeout) from None
                dropped.add(feature)
            else:
                # Remembered only now that it helped. The output limit depends on the request.
                self._refused |= dropped - {"max-tokens"}
                self._dispatcher.budget.add_tokens(reply.input_tokens, reply.output_tokens)
                if reply.calls or "schema-with-tools" not in used & self._refused:
                    return reply
                # The server has only now named itself as one that could not have searched.
                trace.raw_output.append(reply.text)
                trace.input_tokens += reply.input_tokens
                trace.output_tokens += reply.output_tokens

    def _features(self, request: Request, refused: Set[Feature]) -> set[Feature]:
        wanted: dict[Feature, object] = {
            "logprobs": request.logprobs,
            "temperature": not (self._provider.hosted or self._thinks),
            "max-tokens": True,
            "reasoning": self._settings.model_reasoning,
            "tools": request.tools,
            "schema": not (request.tools and {"schema-with-tools", "tools"} & refused),
        }
        used = {feature for feature, on in wanted.items() if on and feature not in refused}
        return used | {"schema-with-tools"} if {"schema", "tools"} <= used else used

    def _exchange(
        self, request: Request, used: Set[Feature], unguided: bool, timeout: float, trace: Trace
    ) -> wire.ModelResponse:
        prompt = request.prompt(
            with_tools="tools" not in used, with_schema=not ("schema" in used or unguided)
        )
        if unguided:  # shown a schema here, a small model copies it out and never searches
            prompt += f"\n\n{WORDING['search_first']}"
        trace.input = max(trace.input, prompt, key=len)
        messages, parameters = _messages(request, prompt), _parameters(request, used)
        settings = self._request_settings(request, used, unguided, timeout)

        async def exchange() -> wire.ModelResponse:
            if (pause := self._paused_until - time.monotonic()) > WAIT_SECONDS:
                raise JudgeFailed(f"the model's server asked for a pause of {pause:.0f} s more", away=True)
            await asyncio.sleep(pause)
            trace.calls += 1
            # HTTP timeouts count only silence, which a server that trickles never keeps.
            async with asyncio.timeout(timeout):
                return await self._client.request(messages, settings, parameters)

        return self._dispatcher.run(exchange)

    def _request_settings(
        self, request: Request, used: Set[Feature], unguided: bool, timeout: float
    ) -> ModelSettings:
        settings: dict[str, Any] = {
            "timeout": timeout
            if self._client.system == "google"
            else httpx2.Timeout(timeout, connect=CONNECT_SECONDS),
            "framing_announcement": "never",  # the trace holds the whole system prompt
        }
        if "max-tokens" in used:
            thinking = THINKING_TOKENS[self._settings.model_reasoning] if self._thinks else 0
            settings["max_tokens"] = request.max_tokens + thinking
        if unguided and not (self._provider.hosted or self._thinks):
            # Left free, a small model invents its searches' results or rambles, for minutes on a CPU. So it
            # is stopped where its calls end or its answer begins, and gives that answer under the schema.
            opening = [f'"{name}":' for name in list(request.schema.get("properties", ()))[:1]]
            settings["stop_sequences"] = [*_PAST_THE_CALLS, *opening]
        if "temperature" in used:
            settings["temperature"] = 0
        if "reasoning" in used:
            settings |= {"thinking": self._settings.model_reasoning, "thinking_summary": True}
        if "logprobs" in used and self._provider.logprobs:
            settings[self._provider.logprobs] = True
        return cast(ModelSettings, settings)


def _messages(request: Request, prompt: str) -> list[wire.ModelMessage]:
    messages: list[wire.ModelMessage] = [wire.ModelRequest([wire.UserPromptPart(prompt)])]
    for turn in request.turns:
        parts: list[wire.ModelRequestPart] = []
        if turn.results:
            messages.append(turn.reply.message)
            for call, result in zip(turn.reply.calls, turn.results, strict=True):
                parts.append(wire.ToolReturnPart(call.tool, result, call.id))
        else:
            said = split_thinking(turn.reply.text)[1] or "(no answer)"
            messages.append(wire.ModelResponse([wire.TextPart(said)]))
        if turn.remark:
            parts.append(wire.UserPromptPart(turn.remark))
        messages.append(wire.ModelRequest(parts))
    return messages


def _parameters(request: Request, used: Set[Feature]) -> ModelRequestParameters:
    tools = [
        ToolDefinition(
            name=tool.name, description=tool.description, parameters_json_schema=TOOL_ARGUMENTS, strict=True
        )
        for tool in request.tools
    ]
    answer = OutputObjectDefinition(request.schema, name="answer", strict=True)
    return ModelRequestParameters(
        instruction_parts=[wire.InstructionPart(content=request.system)],
        function_tools=tools if "tools" in used else [],
        output_mode="native" if "schema" in used else "text",
        output_object=answer if "schema" in used else None,
    )


def _read(response: wire.ModelResponse, request: Request, unguided: bool) -> Reply:
    details = response.provider_details or {}
    text = "".join(part.content for part in response.parts if isinstance(part, wire.TextPart))
    calls = []
    for part in response.tool_calls:
        query = query_of(part.args)
        calls.append(Call(_whole(part.tool_name), query and _whole(query), part.tool_call_id))
        if not isinstance(part.args, dict):  # servers refuse a history with broken arguments in it
            part.args = {"query": calls[-1].query or ""}
    usage = response.usage
    return Reply(
        text=_whole(text or details.get("refusal") or ""),
        calls=tuple(calls),
        reasoning=_whole(response.thinking or ""),
        tokens=_tokens(details.get("logprobs")),
        failure=_FAILURES.get(response.finish_reason or ""),
        unguided=unguided,
        served_by=_whole(response.model_name or ""),
        # A server that reports no usage must not get round the budget.
        input_tokens=usage.input_tokens or estimate_tokens(request.system, request.user),
        output_tokens=usage.output_tokens or estimate_tokens(text),
        message=response,
    )


def _tokens(logprobs: Any) -> tuple[Token, ...]:
    if isinstance(logprobs, dict):  # Gemini
        chosen = logprobs.get("chosen_candidates") or ()
        return tuple(
            Token((token["token"] or "").encode(), token["log_probability"] or 0.0) for token in chosen
        )
    return tuple(
        Token(bytes(token["bytes"] or token["token"].encode(errors="replace")), token["logprob"])
        for token in logprobs or ()
    )


def _whole(text: str) -> str:
    """Without half characters, which no record could store."""
    return text.encode(errors="replace").decode()
