"""Search by meaning: the embedding model and the kept vectors, or the reason why they cannot be had."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from overread.domain.errors import OverreadError, Unavailable
from overread.search.iris import IrisVectors
from overread.search.sources import Progress, no_progress
from overread.search.terms import MAX_QUERY_CHARACTERS, plain
from overread.search.vectors import Collection, LocalVectors, Vector, Vectors
from overread.settings.search import SearchSettings

log = logging.getLogger(__name__)

_BATCH = 32
_WAIT_SECONDS = 30  # for a model that another thread is loading, and may be downloading
_RELOAD_SECONDS = 600


class Semantic:
    """Whatever goes wrong here is ``Unavailable``, on which a search goes on by words alone."""

    def __init__(self, settings: SearchSettings, folder: Path | None) -> None:
        self.model = settings.embedding_model
        self._vectors: Vectors = (
            IrisVectors(settings)
            if settings.iris_host
            else LocalVectors(folder / "vectors.sqlite" if folder else None, self.model)
        )
        self._loading = threading.Lock()
        self._embed: Callable[[str], Vector] | None = None
        self._reload_at = 0.0
        self._model_problem = self._vectors_problem = ""
        self._off = "" if settings.embeddings else "the `embeddings` setting is off"
        if not self._off and not find_spec("sentence_transformers"):
            self._off = "the `semantic` extra is not installed"

    @property
    def problem(self) -> str:
        """Why search is lexical, as far as is known without trying; empty if nothing is known to be wrong."""
        return self._off or self._model_problem or self._vectors_problem

    @property
    def loaded(self) -> bool:
        return self._embed is not None

    def embed_query(self, query: str) -> Vector:
        return self._embedder()(plain(query[:MAX_QUERY_CHARACTERS]).encode(errors="replace").decode())

    def keys(self, collection: Collection) -> set[str]:
        with self._kept() as vectors:
            return vectors.keys(collection)

    def keep(
        self, collection: Collection, texts: Mapping[str, str], progress: Progress = no_progress
    ) -> None:
        """Embed and store in batches, so that an interruption loses little."""
        keys = list(texts)
        for start in range(0, len(keys), _BATCH):
            progress("Embedding", start, len(keys))
            embed = self._embedder()
            batch = {key: embed(plain(texts[key])) for key in keys[start : start + _BATCH]}
            with self._kept() as vectors:
                vectors.put(collection, batch)
            progress("Embedding", start + len(batch), len(keys))

    def nearest(
        self, collection: Collection, query: Vector, limit: int, between: tuple[str, str]
    ) -> dict[str, float]:
        with self._kept() as vectors:
            return vectors.nearest(collection, query, limit, between)

    def drop(self, collection: Collection) -> None:
        self._vectors.drop(collection)

    def stop(self) -> None:
        """Make work in progress end at its next batch."""
        self._off = "search has been closed"

    def close(self) -> None:
        self._vectors.close()

    def _embedder(self) -> Callable[[str], Vector]:
        if self._off:
            raise Unavailable(self._off)
        if self._embed:
            return self._embed
        if not self._loading.acquire(timeout=_WAIT_SECONDS):
            raise Unavailable("the embedding model is still loading")
        try:
            if not self._embed and time.monotonic() >= self._reload_at:
                self._load()
        finally:
            self._loading.release()
        if not self._embed:
            raise Unavailable(self._model_problem)
        return self._embed

    def _load(self) -> None:
        try:
            from overread.search.embedding import load_embedder

            self._embed = load_embedder(self.model)
            self._model_problem = ""
        except Exception as error:  # four libraries, each with errors of its own
            cause = str(error).partition("\n")[0][:200] or type(error).__name__
            self._model_problem = f"the embedding model {self.model} cannot be loaded: {cause}"
            self._reload_at = time.monotonic() + _RELOAD_SECONDS
            log.info("search is lexical: %s", self._model_problem)

    @contextmanager
    def _kept(self) -> Iterator[Vectors]:
        if self._off:
            raise Unavailable(self._off)
        try:
            yield self._vectors
        except OverreadError as error:
            if str(error) != self._vectors_problem:
                log.warning("search is lexical: %s", error)
            self._vectors_problem = str(error)
            raise Unavailable(str(error)) from None
        self._vectors_problem = ""
