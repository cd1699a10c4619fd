"""Language models as judges see them: a question and a schema go in, an answer and a trace come out."""

import copy
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self, TypeVar

from pydantic import JsonValue

from overread.domain.errors import BadInput, JudgeFailed
from overread.domain.trace import JudgeIdentity, Trace
from overread.domain.values import digest
from overread.judges.command import Command, find_program
from overread.judges.conversation import WORDING, Answer, Request, converse
from overread.judges.dispatch import Dispatcher
from overread.judges.endpoint import Endpoint
from overread.judges.prompting import record
from overread.judges.providers import NO_KEY, Provider, is_local, resolve
from overread.judges.replies import Reply
from overread.judges.tools import Tool
from overread.settings.model import ModelSettings

__all__ = ["Account", "Answer", "Model", "Models"]

T = TypeVar("T")
Send = Callable[[Request, Trace], Reply]

DEFAULT_MAX_TOKENS = 4096


class Model:
    """Safe to share between threads."""

    def __init__(self, spec: str, connect: Callable[[], Send], *, variant: object, paid: bool) -> None:
        """``variant`` is what, besides its name, makes it answer differently."""
        self.identity = JudgeIdentity(kind="model", name=spec, version=digest(WORDING, variant)[:12])
        self.paid = paid
        self._connect = connect
        self._send: Send | None = None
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
            return converse(self._connected(), request, parse, trace)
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

    def _connected(self) -> Send:
        with self._lock:
            if self._send is None:
                try:
                    self._send = self._connect()
                except Exception as error:  # a provider from an entry point may raise anything
                    cause = type(error).__name__
                    raise JudgeFailed(
                        f"the client for {self.identity.name} did not start ({cause})"
                    ) from error
            return self._send


@dataclass(frozen=True)
class Account:
    """A model's own address and key. It is given no key from the settings or the environment."""

    url: str | None
    key: str | None = field(repr=False)


class Models:
    """Every model of one process. They share one cap on open requests, and one budget."""

    def __init__(self, settings: ModelSettings, accounts: Mapping[str, Account] | None = None) -> None:
        self._settings, self._accounts = settings, accounts or {}
        self._dispatcher = Dispatcher(settings.model_concurrency)
        self.budget = self._dispatcher.budget
        self._models: dict[tuple[str, str | None, str | None], Model] = {}

    def reconfigured(self, settings: ModelSettings, accounts: Mapping[str, Account]) -> Self:
        """Under the same cap and budget. Requests under way end as they began."""
        models = copy.copy(self)
        models._settings, models._accounts, models._models = settings, accounts, {}
        return models

    def default(self) -> Model | None:
        return self.named(self._settings.model) if self._settings.model else None

    def named(self, spec: str, *, url: str | None = None, key_env: str | None = None) -> Model:
        """The model ``PROVIDER:NAME``, or ``BadInput``. Nothing is sent until it is asked.

        A model of the configured provider shares the configured URL, and at that URL the configured key.
        """
        if (known := self._models.get((spec, url, key_env))) is not None:
            return known
        kind, _, name = (part.strip() for part in spec.partition(":"))
        model = self._of_program(spec, name) if kind == "command" else self._of_provider(spec, url, key_env)
        return self._models.setdefault((spec, url, key_env), model)

    def _of_program(self, spec: str, name: str) -> Model:
        program = find_program(name, self._settings)
        command = Command(program, self._settings.model_timeout, self._dispatcher)
        return Model(spec, lambda: command.send, variant=program.arguments, paid=True)

    def _of_provider(self, spec: str, url: str | None, key_env: str | None) -> Model:
        settings, address, key = self._settings, url, None
        if account := self._accounts.get(spec):
            address, key = account.url, account.key or NO_KEY
        elif (settings.model or spec).partition(":")[0] == spec.partition(":")[0]:
            address = url or settings.model_url
            if address == settings.model_url and settings.model_key:
                key = settings.model_key.get_secret_value()
        if key_env and not (key := os.environ.get(key_env)):
            raise BadInput(f"model {spec} needs its key in the variable {key_env}, which is not set")
        provider, endpoint = resolve(spec, address, key, settings)
        paid = provider.hosted or not is_local(endpoint.url)
        connect = partial(self._connect, provider, endpoint)
        return Model(spec, connect, variant=settings.model_reasoning, paid=paid)

    def _connect(self, provider: Provider, endpoint: Endpoint) -> Send:
        from overread.judges.connection import Connection  # the providers' libraries are slow to import

        return Connection(provider, endpoint, self._dispatcher).send

    def close(self) -> None:
        self._dispatcher.close()
