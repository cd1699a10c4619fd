"""An entailment model on this machine: loaded when first needed, and asked each question once."""

import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

from overread.assets import code_fingerprint
from overread.domain.errors import JudgeFailed, Unavailable
from overread.domain.trace import JudgeIdentity
from overread.search.embedding import model_folder
from overread.settings.documents import DocumentSettings

ADAPTERS = Path(__file__).with_name("adapters")
_REMEMBERED_PAIRS = 5_000
_RELOAD_SECONDS = 60


class Relation(NamedTuple):
    """How likely a passage supports a claim, does not speak of it, or contradicts it."""

    supports: float
    silent: float
    contradicts: float


class Entailment:
    """Safe to share between threads."""

    def __init__(self, model: str, adapter: str) -> None:
        self.identity = JudgeIdentity(kind="model", name=f"local:{model}", version=code_fingerprint("judges"))
        self._model, self._adapter = model, ADAPTERS / f"{adapter}.safetensors"
        self._sending, self._receiving = threading.Lock(), threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._problem, self._reload_at = "", 0.0
        # A document that is edited, or reviewed again on a changed source, keeps most of its pairs.
        self._remembered = lru_cache(_REMEMBERED_PAIRS)(self._ask)

    def relate(self, passage: str, claim: str) -> Relation | None:
        """None if the two cannot be read together. ``JudgeFailed`` if there is no model."""
        return self._remembered(passage, claim)

    def _ask(self, passage: str, claim: str) -> Relation | None:
        # The next pair is sent while this one is worked on, and answers are taken in the order of asking.
        with self._sending:
            process = self._running()
            assert process.stdin and process.stdout
            with suppress(BrokenPipeError):
                print(json.dumps([passage, claim]), file=process.stdin, flush=True)
            self._receiving.acquire()
        try:
            answer = process.stdout.readline()
        finally:
            self._receiving.release()
        if not answer:
            raise JudgeFailed(f"the process of the entailment model {self._model} has ended", away=True)
        return (found := json.loads(answer)) and Relation(*found)

    def _running(self) -> subprocess.Popen[str]:
        if self._process and self._process.poll() is None:
            return self._process
        if time.monotonic() >= self._reload_at:
            try:
                self._process = self._start()
                return self._process
            except Exception as error:  # a download has errors of its own
                cause = str(error).partition("\n")[0][:200] or type(error).__name__
                self._problem = f"the entailment model {self._model} cannot be loaded: {cause}"
                self._reload_at = time.monotonic() + _RELOAD_SECONDS
        raise JudgeFailed(self._problem, away=True)

    def _start(self) -> subprocess.Popen[str]:
        files = model_folder(self._model), self._adapter
        command = [sys.executable, "-P", "-m", "overread.judges.entailment_process", *map(str, files)]
        process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True)
        assert process.stdout
        if problem := json.loads(process.stdout.readline() or '"its process ended"'):
            process.communicate()
            raise Unavailable(problem)
        return process


class Entailments(NamedTuple):
    multilingual: Entailment
    english: Entailment
    """It tells a supported claim from an invented one better, but reads nothing else."""


def entailments(settings: DocumentSettings) -> Entailments | None:
    """None where the local judge is off, or the ``semantic`` extra is not installed."""
    if not (settings.local_judge and find_spec("sentence_transformers")):
        return None
    return Entailments(
        _shared(settings.local_judge_model, "multilingual"),
        _shared(settings.local_judge_english_model, "english"),
    )


_shared = cache(Entailment)
