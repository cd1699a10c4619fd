"""A scripted model on a loopback socket, speaking each provider's documented wire format.

    with ModelServer(Say(calls=[("search_reports", {"query": "CT"})]), {"verdicts": [...]}) as server:
        model = server.models().default()

Each step of the script answers one request, and the last one answers all the rest. A step is a `Say`,
a `Fail`, a JSON value, the reply's text, or a function from the `Asked` request to any of those.
"""

import json
import math
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from overread.judges.model import Models
from overread.settings.model import ModelSettings

PROVIDERS = ("openai-compatible", "openai", "azure", "anthropic", "google")
INPUT_TOKENS, OUTPUT_TOKENS = 100, 20
SERVED_BY = "scripted-1"


@dataclass
class Say:
    answer: object = ""
    """The reply's text, or a JSON value."""
    calls: tuple = ()
    """Pairs of a tool's name and its arguments."""
    reasoning: str | None = None
    stop: str = "stop"
    """Or `length`, `refusal` or `filter`."""
    logprobs: dict | None = None
    """The probability of some words; all others have 1. Sent only when the request asks for logprobs."""
    delay: float = 0
    trickle: bool = False

    @property
    def text(self):
        return self.answer if isinstance(self.answer, str) else json.dumps(self.answer, ensure_ascii=False)

    def tokens(self):
        words = re.findall(r"[\w-]+|\W", self.text)
        return [(word, math.log(self.logprobs.get(word, 1))) for word in words]


@dataclass
class Fail:
    status: int = 500
    message: str = "scripted failure"
    body: bytes | None = None
    """The whole body, in place of an error object."""
    retry_after: str | None = None


@dataclass
class Asked:
    """One request, read the same way whatever its wire format."""

    path: str
    headers: dict
    body: dict

    @property
    def wire(self):
        ends = {"/messages": "anthropic", ":generateContent": "google", "/responses": "responses"}
        return next((wire for end, wire in ends.items() if self.path.split("?")[0].endswith(end)), "chat")

    @property
    def text(self):
        """Every string in the request."""
        return "\n".join(_strings(self.body))

    @property
    def system(self):
        body = self.body
        chat = [m["content"] for m in body.get("messages", ()) if m["role"] in ("system", "developer")]
        blocks = body.get("system") or body.get("systemInstruction", {}).get("parts", ())
        return "\n".join([*chat, *(block["text"] for block in blocks)]) or body.get("instructions", "")

    @property
    def user(self):
        """The first user message."""
        turns = self.body.get("messages") or self.body.get("contents") or self.body["input"]
        first = next(turn for turn in turns if turn.get("role") == "user")
        content = first.get("content") or first["parts"]
        return content if isinstance(content, str) else "\n".join(part["text"] for part in content)

    @property
    def tools(self):
        tools = self.body.get("tools", ())
        tools = [each for tool in tools for each in tool.get("functionDeclarations", [tool])]
        return [tool.get("function", tool)["name"] for tool in tools]

    @property
    def schema(self):
        body = self.body
        return (
            body.get("response_format", {}).get("json_schema", {}).get("schema")
            or body.get("output_config", body.get("text", {})).get("format", {}).get("schema")
            or body.get("generationConfig", {}).get("responseJsonSchema")
        )

    @property
    def logprobs(self):
        return bool(
            self.body.get("logprobs") or self.body.get("generationConfig", {}).get("responseLogprobs")
        )


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _strings(child)


def _arguments(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _chat(say, asked, turn):
    message = {"role": "assistant", "content": say.text or None, "refusal": None}
    finish = {"filter": "content_filter", "length": "length"}.get(
        say.stop, "tool_calls" if say.calls else "stop"
    )
    if say.stop == "refusal":
        message |= {"content": None, "refusal": say.text}
    if say.reasoning:
        message["reasoning_content"] = say.reasoning
    if say.calls:
        message["tool_calls"] = [
            {
                "id": f"call_{turn}_{n}",
                "type": "function",
                "function": {"name": name, "arguments": _arguments(args)},
            }
            for n, (name, args) in enumerate(say.calls)
        ]
    choice = {"index": 0, "message": message, "finish_reason": finish, "logprobs": None}
    if asked.logprobs and say.logprobs is not None:
        choice["logprobs"] = {
            "content": [
                {"token": token, "logprob": logprob, "bytes": list(token.encode()), "top_logprobs": []}
                for token, logprob in say.tokens()
            ]
        }
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    return {
        "id": f"chatcmpl-{turn}",
        "object": "chat.completion",
        "created": 1,
        "model": SERVED_BY,
        "choices": [choice],
        "usage": usage | {"total_tokens": INPUT_TOKENS + OUTPUT_TOKENS},
    }


def _responses(say, _asked, turn):
    output = []
    if say.reasoning:
        summary = [{"type": "summary_text", "text": say.reasoning}]
        output.append({"type": "reasoning", "id": f"rs_{turn}", "summary": summary, "encrypted_content": "x"})
    if say.text:
        part = {"type": "output_text", "text": say.text, "annotations": []}
        part = {"type": "refusal", "refusal": say.text} if say.stop == "refusal" else part
        output.append(
            {
                "type": "message",
                "id": f"msg_{turn}",
                "role": "assistant",
                "status": "completed",
                "content": [part],
            }
        )
    for n, (name, args) in enumerate(say.calls):
        ids = {"id": f"fc_{turn}_{n}", "call_id": f"call_{turn}_{n}"}
        output.append({"type": "function_call", **ids, "name": name, "arguments": _arguments(args)})
    reason = {"length": "max_output_tokens", "filter": "content_filter"}.get(say.stop)
    return {
        "id": f"resp_{turn}",
        "object": "response",
        "created_at": 1,
        "model": SERVED_BY,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def _anthropic(say, _asked, turn):
    content = [{"type": "thinking", "thinking": say.reasoning, "signature": "c2ln"}] if say.reasoning else []
    content += [{"type": "text", "text": say.text}] if say.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{turn}_{n}", "name": name, "input": args}
        for n, (name, args) in enumerate(say.calls)
    ]
    stops = {"length": "max_tokens", "refusal": "refusal", "filter": "refusal"}
    return {
        "id": f"msg_{turn}",
        "type": "message",
        "role": "assistant",
        "model": SERVED_BY,
        "content": content,
        "stop_reason": stops.get(say.stop, "tool_use" if say.calls else "end_turn"),
        "stop_sequence": None,
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }


def _google(say, asked, turn):
    parts = [{"text": say.reasoning, "thought": True}] if say.reasoning else []
    parts += [{"text": say.text}] if say.text else []
    parts += [
        {"functionCall": {"name": name, "args": args}, "thoughtSignature": "c2ln"} for name, args in say.calls
    ]
    stops = {"length": "MAX_TOKENS", "refusal": "PROHIBITED_CONTENT", "filter": "SAFETY"}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": stops.get(say.stop, "STOP")}
    if asked.logprobs and say.logprobs is not None:
        chosen = [{"token": token, "logProbability": logprob} for token, logprob in say.tokens()]
        candidate["logprobsResult"] = {"chosenCandidates": chosen}
    return {
        "candidates": [candidate],
        "modelVersion": SERVED_BY,
        "responseId": f"r{turn}",
        "usageMetadata": {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS},
    }


_WIRES = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "google": _google}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def version_string(self):
        return self.server.banner

    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        asked = Asked(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        with server.lock:
            turn = len(server.requests)
            server.requests.append(asked)
            server.open += 1
            server.most_open = max(server.most_open, server.open)
        step = server.script[min(turn, len(server.script) - 1)]
        step = step(asked) if callable(step) else step
        step = step if isinstance(step, Say | Fail) else Say(step)
        server.stopping.wait(getattr(step, "delay", 0))
        with server.lock:
            server.open -= 1
        if isinstance(step, Fail):
            error = {
                "type": "error",
                "error": {"code": step.status, "type": "error", "message": step.message},
            }
            self._send(step.status, step.body or json.dumps(error).encode(), retry_after=step.retry_after)
        else:
            self._send(200, json.dumps(_WIRES[asked.wire](step, asked, turn)).encode(), step.trickle)

    def _send(self, status, body, trickle=False, retry_after=None):
        try:
            self.send_response(status)
            if retry_after:
                self.send_header("Retry-After", retry_after)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            while trickle and body and not self.server.stopping.wait(0.05):
                self.wfile.write(body[:1])
                body = body[1:]
            self.wfile.write(body)
        except OSError:  # the client gave up
            self.close_connection = True


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, *script, banner="scripted"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.banner = list(script), banner
        self.requests = []
        self.open = self.most_open = 0
        self.lock, self.stopping = threading.Lock(), threading.Event()
        self._models = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        for models in self._models:
            models.close()
        self.shutdown()
        self.server_close()

    def url(self, provider="openai-compatible"):
        return f"http://127.0.0.1:{self.server_port}" + ("/v1" if provider.startswith("openai") else "")

    def settings(self, provider="openai-compatible", name="scripted"):
        """The settings that put this server in the judge's seat."""
        return {"model": f"{provider}:{name}", "model_url": self.url(provider)}

    def environment(self, provider="openai-compatible"):
        return {f"OVERREAD_{name.upper()}": value for name, value in self.settings(provider).items()}

    def models(self, provider="openai-compatible", name="scripted", **settings):
        """`Models` for this server, closed with it."""
        self._models.append(Models(ModelSettings(**self.settings(provider, name) | settings)))
        return self._models[-1]
