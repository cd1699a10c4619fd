"""Reading what a model wrote: its thinking, tool calls written as text, its JSON, and how sure it was."""

import json
import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from pydantic import JsonValue

from overread.domain.errors import BadInput
from overread.extract.json_values import parse_json

MAX_WRITTEN_CALLS = 32

_THINKING_STARTS = re.compile(r"\s*(?:<think(?:ing)?>|\[THINK\])")
_THINKING_ENDS = re.compile(r"</think(?:ing)?>|\[/THINK\]")
_FENCE = re.compile(r"^[ \t]*```[a-zA-Z]*", re.MULTILINE)
_CALL_STARTS = re.compile(
    r"<(?:tool_calls?|function_call|\|tool_call\|)>|<\|python_tag\|>|<function=(?P<name>[\w.-]{1,64})>"
    r"|\[TOOL_CALLS\](?:(?P<mistral>\w{1,64})(?:\[ARGS\])?)?"
)
_PARAMETER = re.compile(r"<parameter=query>([^<]*)")
_SPOKEN_CALL = re.compile(r"""[\s\[`]*(\w{1,64})\(\s*(?:query\s*=\s*)?(["'])([^\n]{0,2000}?)\2""")


class Call(NamedTuple):
    tool: str
    query: str | None
    """None when the arguments could not be read."""
    id: str = ""


class Token(NamedTuple):
    spelling: bytes
    """Bytes, because a token may hold half of a letter such as ř."""
    logprob: float


@dataclass(frozen=True)
class Reply:
    text: str
    calls: tuple[Call, ...] = ()
    reasoning: str = ""
    tokens: tuple[Token, ...] = ()
    failure: str | None = None
    """Why nothing in it may be used: a refusal, a filter or a cut-off."""
    unguided: bool = False
    """Whether the schema was left out only because the server cannot take it beside tools."""
    served_by: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    message: Any = None
    """The provider's own message, which has to go back unchanged with the results of its calls."""


def split_thinking(text: str) -> tuple[str, str]:
    """The thinking that leads a reply, and the rest. A tag inside the answer is only a quoted word."""
    starts, ends = _THINKING_STARTS.match(text), _THINKING_ENDS.search(text)
    if starts and not ends:
        return text[starts.end() :].strip(), ""
    # Some chat templates write the opening tag themselves.
    if ends and (starts or not text.lstrip().startswith(("{", "[", "`"))):
        return text[starts.end() if starts else 0 : ends.start()].strip(), text[ends.end() :].strip()
    return "", text.strip()


def json_in(text: str) -> JsonValue:
    """The one JSON value in a reply, which may stand in a code fence or between sentences."""
    parts = _FENCE.split(text)
    if len(parts) == 3:
        text = parts[1].strip()
    opener, closer = "[]" if text.startswith("[") else "{}"
    try:
        value: JsonValue = parse_json(text[max(0, text.find(opener)) : text.rfind(closer) + 1], "the reply")
    except BadInput:
        raise ValueError("the reply is not one valid JSON object") from None
    return value


def query_of(arguments: object) -> str | None:
    """The query among a call's arguments. All others are ignored: code says whose data a tool reaches."""
    if isinstance(arguments, str):
        try:
            arguments = parse_json(arguments, "the arguments")
        except BadInput:
            return None if "{" in arguments else arguments.strip() or None
    if isinstance(arguments, dict):
        arguments = next((arguments[name] for name in ("query", "q", "text") if name in arguments), None)
    if isinstance(arguments, list) and all(isinstance(word, str) for word in arguments):
        arguments = " ".join(arguments)
    return arguments.strip() or None if isinstance(arguments, str) else None


def written_calls(text: str, tools: Collection[str]) -> list[Call]:
    """Tool calls that a server left in the text, in the spellings of the common open models."""
    tagged = list(islice(_CALL_STARTS.finditer(text), MAX_WRITTEN_CALLS))
    if not tagged or not (tagged[0].start() == 0 or "{" not in text[: tagged[0].start()]):
        spoken = _SPOKEN_CALL.match(text)
        if spoken and spoken[1] in tools:
            return [Call(spoken[1], spoken[3])]
        try:
            return [call for call in _calls_in(json_in(text)) if call.tool in tools]
        except ValueError:
            return []
    calls: list[Call] = []
    for tag, end in zip(tagged, [*(tag.start() for tag in tagged[1:]), len(text)], strict=True):
        body, name = text[tag.end() : end].strip(), tag["name"] or tag["mistral"]
        if name:
            parameter = _PARAMETER.search(body)
            calls.append(Call(name, parameter[1].strip() if parameter else query_of(_leading_json(body))))
        elif body:
            calls += list(_calls_in(_leading_json(body))) or [Call("", None)]
    return calls


def _leading_json(text: str) -> object:
    try:
        _, end = json.JSONDecoder().raw_decode(text)
        return parse_json(text[:end], "the call")
    except (ValueError, RecursionError, BadInput):
        return None


def _calls_in(value: object) -> Iterator[Call]:
    if isinstance(value, dict):
        value = value.get("tool_calls", value.get("tool_call", value))
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict):
            call = item["function"] if isinstance(item.get("function"), dict) else item
            if isinstance(name := call.get("name", call.get("tool")), str):
                yield Call(name, query_of(call.get("arguments", call.get("parameters", call))))


def probability(tokens: Sequence[Token], answer: str, fragment: str, occurrence: int) -> float | None:
    """The joint probability of the tokens that spell one occurrence of ``fragment`` in ``answer``."""
    spelled, wanted = b"".join(token.spelling for token in tokens), fragment.encode()
    # The tokens may also cover the thinking before the answer.
    end = spelled.rfind(answer.encode())
    if end < 0 or not wanted:
        return None
    start = end
    for _ in range(occurrence + 1):
        start = spelled.find(wanted, end)
        if start < 0:
            return None
        end = start + len(wanted)
    at, total = 0, 0.0
    for token in tokens:
        if at < end and at + len(token.spelling) > start:
            total += token.logprob
        at += len(token.spelling)
    return None if math.isnan(total) else math.exp(min(total, 0.0))
