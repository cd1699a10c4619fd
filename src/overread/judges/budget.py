"""Counting and capping what models are asked."""

import threading
from dataclasses import astuple, dataclass
from operator import add, sub

from overread.domain.errors import JudgeFailed

CHARACTERS_PER_TOKEN = 3
"""Rough, and on the dear side: English has about four, Czech about three."""


class BudgetSpent(JudgeFailed):
    """The request was not sent."""


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(add, astuple(self), astuple(other)))

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(*map(sub, astuple(self), astuple(other)))


def estimate_tokens(*texts: str) -> int:
    return -(-sum(map(len, texts)) // CHARACTERS_PER_TOKEN)


class Budget:
    """Shared by threads. Tokens are known only afterwards, so requests already open may pass that cap."""

    def __init__(self) -> None:
        self.used = Usage()
        self._calls: int | None = None
        self._tokens: int | None = None
        self._lock = threading.Lock()

    def cap(self, *, calls: int | None = None, tokens: int | None = None) -> None:
        self._calls, self._tokens = calls, tokens

    @property
    def spent(self) -> bool:
        """Whether the next request would be refused."""
        return (self._calls is not None and self.used.calls >= self._calls) or (
            self._tokens is not None and self.used.tokens >= self._tokens
        )

    def take_call(self) -> None:
        with self._lock:
            if self.spent:
                raise BudgetSpent(
                    f"the budget is spent ({self.used.calls:,} calls, {self.used.tokens:,} tokens)"
                )
            self.used += Usage(calls=1)

    def add_tokens(self, input_tokens: int, output_tokens: int) -> None:
        with self._lock:
            self.used += Usage(0, input_tokens, output_tokens)
