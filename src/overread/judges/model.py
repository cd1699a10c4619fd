"""Language models as judges see them: a question and a schema go in, an answer and a trace come out."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import JsonValue

from overread.domain.errors import BadInput, JudgeFailed
from overread.domain.trace import JudgeIdentity, Trace
from overread.domain.values import digest
from overread.judges.conversation import WORDING, Answer, Request, converse
from overread.judges.dispatch import Dispatcher
from overread.judges.endpoint import Endpoint
from overread.judges.prompting import record
from overread.judges.providers import Provider, is_local, resolve
from overread.judges.tools import Tool
from overread.settings.model import ModelSettings

if TYPE_CHECKING:
    from overread.judges.connection import Connection

__all__ = ["Answer", "Model", "Models"]

T = TypeVar("T")

DEFAULT_MAX_TOKENS = 4096


class Model:
    """Safe to share between threads."""

    def __init__(self, spec: str, provider: Provider, endpoint: Endpoint, dispatcher: Dispatcher) -> None:
        version = digest(WORDING, endpoint.settings.model_reasoning)[:12]
        self.identity = JudgeIdentity(kind="model", name=spec, version=version)
        self.paid = provider.hosted or not is_local(endpoint.url)
        self._provider, self._endpoint, self._dispatcher = provider, endpoint, dispatcher
        self._connection: Connection | None = None
        self._lock = threading.Lock()

    def ask(
        self,
        *,
        system: str,
        user: str,
        schema: dict[str, Any],
        parse: Callable[[JsonValue], T],
        trace: Trace,
        tools: Sequence[Tool] = (),
        logprobs: bool = False,
        max_tokens: int | None = None,
    ) -> Answer[T]:
        """Let the model search and answer, writing all of it into ``trace``, or raise ``JudgeFailed``.

        A ``ValueError`` from ``parse`` earns one repair. Its text goes to the model and into the error,
        so it should name the field and not repeat the value.
        """
        trace.system_prompt, trace.input = system, user
        request = Request(system, user, schema, tools, logprobs, max_tokens or DEFAULT_MAX_TOKENS)
        started = time.monotonic()
        try:
            return converse(self._connect().send, request, parse, trace)
        except JudgeFailed as failure:
            trace.error, trace.away = str(failure), failure.away
            raise
        finally:
            trace.seconds += time.monotonic() - started

    def ping(self) -> Trace:
        """Ask one tiny question with no patient in it, or raise ``JudgeFailed``."""
        trace = Trace(task="ping", judge=self.identity)
        self.ask(
            system="You answer in JSON.",
            user='Reply with {"ok": true}.',
            schema=record(ok={"type": "boolean"}),
            parse=lambda answer: answer,
            trace=trace,
            max_tokens=1024,
        )
        return trace

    def _connect(self) -> "Connection":
        with self._lock:
            if self._connection is None:
                try:
                    from overread.judges.connection import Connection

                    self._connection = Connection(self._provider, self._endpoint, self._dispatcher)
                except Exception as error:  # a provider from an entry point may raise anything
                    cause = type(error).__name__
                    raise JudgeFailed(
                        f"the client for {self.identity.name} did not start ({cause})"
                    ) from error
            return self._connection


class Models:
    """Every model of one process. They share one cap on open requests, and one budget."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._dispatcher = Dispatcher(settings.model_concurrency)
        self.budget = self._dispatcher.budget
        self._models: dict[tuple[str, str | None, str | None], Model] = {}

    def default(self) -> Model | None:
        return self.named(self._settings.model) if self._settings.model else None

    def named(self, spec: str, *, url: str | None = None, key_env: str | None = None) -> Model:
        """The model ``PROVIDER:NAME``, or ``BadInput``. Nothing is sent until it is asked.

        A model of the configured provider shares the configured URL, and at that URL the configured key.
        """
        if (known := self._models.get((spec, url, key_env))) is not None:
            return known
        settings, address, key = self._settings, url, None
        if (settings.model or spec).partition(":")[0] == spec.partition(":")[0]:
            address = url or settings.model_url
            if address == settings.model_url and settings.model_key:
                key = settings.model_key.get_secret_value()
        if key_env and not (key := os.environ.get(key_env)):
            raise BadInput(f"model {spec} needs its key in the variable {key_env}, which is not set")
        model = Model(spec, *resolve(spec, address, key, settings), self._dispatcher)
        return self._models.setdefault((spec, url, key_env), model)

    def close(self) -> None:
        self._dispatcher.close()
