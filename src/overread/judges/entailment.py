"""An entailment model on this machine: loaded when first needed, and asked each question once."""

import threading
import time
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from overread.assets import code_fingerprint
from overread.domain.errors import JudgeFailed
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
        self._loading = threading.Lock()
        self._relate: Callable[[str, str], Relation | None] | None = None
        self._problem, self._reload_at = "", 0.0

    def relate(self, passage: str, claim: str) -> Relation | None:
        """None if the two are too long to be read together. ``JudgeFailed`` if there is no model."""
        with self._loading:
            if not self._relate and time.monotonic() >= self._reload_at:
                self._load()
        if not self._relate:
            raise JudgeFailed(self._problem, away=True)
        return self._relate(passage, claim)

    def _load(self) -> None:
        try:
            from overread.judges.deberta import Int8Deberta

            model = Int8Deberta(model_folder(self._model), self._adapter)
        except Exception as error:  # four libraries, each with errors of its own
            cause = str(error).partition("\n")[0][:200] or type(error).__name__
            self._problem = f"the entailment model {self._model} cannot be loaded: {cause}"
            self._reload_at = time.monotonic() + _RELOAD_SECONDS
            return

        # A document that is edited, or reviewed again on a changed source, keeps most of its pairs.
        @lru_cache(_REMEMBERED_PAIRS)
        def relate(passage: str, claim: str) -> Relation | None:
            found = model.probabilities(passage, claim)
            return None if found is None else Relation(*found.tolist())

        self._relate = relate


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
