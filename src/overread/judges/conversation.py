"""One question to a model: rounds of searches, the answer, and at most one repair."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from pydantic import JsonValue, ValidationError

from overread.domain.errors import JudgeFailed
from overread.domain.trace import ToolStep, Trace
from overread.domain.values import first_mistake
from overread.judges.prompting import Schema, record
from overread.judges.replies import Call, Reply, Token, json_in, probability, split_thinking, written_calls
from overread.judges.tools import MAX_ROUNDS, Tool, call_tool

T = TypeVar("T")

MAX_CALLS_A_ROUND = 8
MAX_QUERY = 500
TOOL_ARGUMENTS = record(query={"type": "string", "description": "A few words to search for."})

WORDING = {
    "withdrawn": "The searches are over. Give your answer now, as JSON only.",
    "repair": "That cannot be used: {problem}. Give the whole answer again, as JSON only.",
    "schema": "Give your final answer as one JSON object by this schema, with no other text:\n{schema}",
    "search_first": "First call the search tools. Give your answer once you have read their results.",
    "tools": "Before you answer you may search. To search, reply with only "
    '<tool_call>{{"name": "TOOL", "arguments": {{"query": "WORDS"}}}}</tool_call>. The tools:\n{tools}',
}


@dataclass(frozen=True)
class Turn:
    """A reply and what we said to it."""

    reply: Reply
    results: tuple[str, ...] = ()
    """One for each of the reply's own calls. Without them only the reply's text goes back."""
    remark: str = ""


@dataclass
class Request:
    system: str
    user: str
    schema: Schema
    tools: Sequence[Tool]
    logprobs: bool
    max_tokens: int
    turns: list[Turn] = field(default_factory=list)

    def prompt(self, *, with_tools: bool, with_schema: bool) -> str:
        """The question, and in words what the server cannot be given as a field."""
        parts = [self.user]
        if with_tools and self.tools:
            tools = "\n".join(f"- {tool.name}: {tool.description}" for tool in self.tools)
            parts.append(WORDING["tools"].format(tools=tools))
        if with_schema:
            parts.append(WORDING["schema"].format(schema=json.dumps(self.schema, separators=(",", ":"))))
        return "\n\n".join(parts)


@dataclass(frozen=True)
class Answer(Generic[T]):
    value: T
    text: str = ""
    """The final reply, without its thinking."""
    tokens: tuple[Token, ...] = ()

    def confidence(self, fragment: str, occurrence: int = 0) -> float | None:
        """The probability of these characters of the final reply; None without token logprobs."""
        return probability(self.tokens, self.text, fragment, occurrence)


def converse(
    send: Callable[[Request, Trace], Reply], request: Request, parse: Callable[[JsonValue], T], trace: Trace
) -> Answer[T]:
    names = [tool.name for tool in request.tools]
    repaired = False
    while True:
        reply = send(request, trace)
        text = _record(reply, trace)
        if reply.failure:
            raise JudgeFailed(reply.failure)
        calls = reply.calls or (written_calls(text, names) if names else ())
        if calls and request.tools:
            _search(request, reply, calls, trace)
            continue
        try:
            if calls:
                raise ValueError("it calls a tool, and there is none to call")
            if not text:
                raise ValueError("the reply is empty")
            answer = json_in(text)
            value = parse(answer)
        except ValueError as error:
            if reply.unguided:
                # It has only said that it is done searching. What it made up meanwhile does not go back.
                request.tools = ()
                continue
            problem = first_mistake(error, "the answer") if isinstance(error, ValidationError) else error
            if repaired:
                raise JudgeFailed(f"the model gave no usable answer: {problem}") from None
            repaired, request.tools = True, ()
            request.turns.append(Turn(reply, remark=WORDING["repair"].format(problem=problem)))
        else:
            trace.answer = answer
            return Answer(value, text, reply.tokens)


def _record(reply: Reply, trace: Trace) -> str:
    thinking, text = split_thinking(reply.text)
    if reply.text or not reply.calls:
        trace.raw_output.append(reply.text)
    trace.reasoning = "\n\n".join(filter(None, (trace.reasoning, reply.reasoning, thinking))) or None
    trace.served_by = reply.served_by or trace.served_by
    trace.input_tokens += reply.input_tokens
    trace.output_tokens += reply.output_tokens
    return text


def _search(request: Request, reply: Reply, calls: Sequence[Call], trace: Trace) -> None:
    round = len(request.turns) + 1
    results = []
    for number, call in enumerate(calls):
        if call.query and number < MAX_CALLS_A_ROUND:
            step = call_tool(request.tools, call.tool, call.query[:MAX_QUERY], round=round, trace=trace)
        else:
            error = (
                f"at most {MAX_CALLS_A_ROUND} searches a round" if call.query else 'give {"query": "words"}'
            )
            step = ToolStep(round=round, tool=call.tool, query=call.query or "", error=error)
            trace.steps.append(step)
        results.append(_result(step))
    remarks = [] if reply.calls else [f"<tool_response>\n{result}\n</tool_response>" for result in results]
    if round == MAX_ROUNDS:
        request.tools = ()
        remarks.append(WORDING["withdrawn"])
    if reply.calls:
        request.turns.append(Turn(reply, tuple(results), "\n".join(remarks)))
    else:
        # Only the calls go back: a small model writes on past them, and would then keep to what it invented.
        request.turns.append(Turn(Reply("\n".join(map(_written, calls))), remark="\n".join(remarks)))


def _written(call: Call) -> str:
    spelled = json.dumps({"name": call.tool, "arguments": {"query": call.query}}, ensure_ascii=False)
    return f"<tool_call>{spelled}</tool_call>"


def _result(step: ToolStep) -> str:
    """The hits without their sources, which are references into the hospital's store."""
    hits = [hit.model_dump(include={"page", "title", "text"}, exclude_defaults=True) for hit in step.hits]
    result = json.dumps({"error": step.error} if step.error else {"hits": hits}, ensure_ascii=False)
    return result.replace("</", "<\\/")  # the same JSON, in which no passage can close a tag
