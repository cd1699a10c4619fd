"""What a failed request means. A server's words are never repeated: they may quote the prompt."""

import re
from collections.abc import Set
from typing import Literal

import httpx2
from pydantic_ai import exceptions

from overread.domain.errors import JudgeFailed

Feature = Literal[
    "logprobs", "schema-with-tools", "schema", "tools", "max-tokens", "temperature", "reasoning"
]
"""A part of a request that some servers refuse, and that we can do without."""

MAX_PAUSE_SECONDS = 900

_SCHEMA = r"response_?format|json_?schema|output_(?:config|format)|grammar|schema|mime|guided|structured"
_TOOLS = r"tool|function.call"
_COMPLAINTS: dict[Feature, re.Pattern[str]] = {
    "logprobs": re.compile(r"log_?prob"),
    "temperature": re.compile(r"temperature"),
    "max-tokens": re.compile(r"max_?(?:completion_|output_?)?tokens"),
    "reasoning": re.compile(r"reasoning|thinking"),
    "schema-with-tools": re.compile(f"{_SCHEMA}|{_TOOLS}"),
    "schema": re.compile(_SCHEMA),
    "tools": re.compile(_TOOLS),
}
_HINTS = {401: "check the key", 403: "check the key", 404: "check the model's name and URL"}


def refused_feature(error: Exception, used: Set[Feature], *, guess: bool) -> Feature | None:
    """The feature that the server objects to. ``guess`` allows for a server that does not say which."""
    if not isinstance(error, exceptions.ModelHTTPError):
        return None
    if error.status_code == 403 and "logprobs" in used:  # OpenAI's answer for a model that gives none
        return "logprobs"
    if error.status_code not in (400, 422, 500, 501):  # llama.cpp answers 500 to what it does not support
        return None
    complaint = str(error.body)[:2000].lower()
    for feature, words in _COMPLAINTS.items():
        if feature in used and words.search(complaint):
            return feature
    if guess and error.status_code < 500 and not _too_long(error) and not _filtered(error):
        suspects: tuple[Feature, ...] = ("logprobs", "schema-with-tools")
        return next((feature for feature in suspects if feature in used), None)
    return None


def pause_asked(error: Exception) -> float:
    """The seconds of a ``Retry-After``."""
    asked = error.retry_after if isinstance(error, exceptions.ModelHTTPError) else None
    return min(asked or 0, MAX_PAUSE_SECONDS)


def judge_failure(error: Exception, timeout: float) -> JudgeFailed:
    if isinstance(error, TimeoutError | exceptions.ModelTimeoutError | httpx2.TimeoutException):
        return JudgeFailed(f"the model did not answer within {timeout:g} s", away=True)
    if isinstance(error, exceptions.ModelHTTPError):
        status = error.status_code
        hint = _HINTS.get(status)
        if _too_long(error):
            hint = "the input is longer than the model's context"
        elif _filtered(error):
            hint = "a content filter stopped the request"
        return JudgeFailed(
            f"the model's server answered HTTP {status}" + (f": {hint}" if hint else ""),
            away=status in (408, 429) or status >= 500,
        )
    if isinstance(error, exceptions.ModelConnectionError | httpx2.TransportError | OSError):
        return JudgeFailed("the model's server could not be reached", away=True)
    if isinstance(error, exceptions.ContentFilterError):
        return JudgeFailed("the model refused, or a content filter stopped it")
    return JudgeFailed(f"the exchange with the model's server was not understood ({type(error).__name__})")


def _too_long(error: exceptions.ModelHTTPError) -> bool:
    return isinstance(error, exceptions.ModelContextWindowExceededError)


def _filtered(error: exceptions.ModelHTTPError) -> bool:
    return "content_filter" in str(error.body)
