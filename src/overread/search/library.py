"""Everything that a judge can search."""

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from overread.domain.chart import Report
from overread.domain.errors import OverreadError, Unavailable
from overread.domain.values import digest
from overread.search.guidelines import EMBED_WHILE_WAITING, Guidelines
from overread.search.reports import ReportSearch
from overread.search.semantic import Semantic
from overread.search.vectors import Collection, Vector

if TYPE_CHECKING:
    from overread.settings import Settings

log = logging.getLogger(__name__)

_CLOSE_SECONDS = 5


class Library:
    """Safe to share between threads. Making one opens and loads nothing."""

    def __init__(self, settings: "Settings") -> None:
        folder = settings.data / "search" if settings.data else None
        self._semantic = Semantic(settings, folder)
        self._in_iris = bool(settings.iris_host)
        self._warming: threading.Thread | None = None
        self.guidelines = Guidelines(folder, self._semantic)

    def reports(self, patient: str, reports: Sequence[Report]) -> ReportSearch:
        return ReportSearch(patient, reports, self._semantic)

    def forget_reports(self, patient: str) -> None:
        """Drop the vectors that were made of this patient's reports."""
        self._semantic.drop(Collection("report", digest(patient)))

    def embed(self, text: str, model: str | None = None) -> "Vector | None":
        """None while search is lexical, or if the caller needs another ``model`` than the site's."""
        with suppress(Unavailable):
            if model in (None, self._semantic.model):
                return self._semantic.embed_query(text)
        return None

    def warm_up(self) -> None:
        """In the background, load the embedding model and give vectors to guidelines that lack them."""
        if not self._warming and not self._semantic.problem:
            self._warming = threading.Thread(target=self._warm, name="embeddings", daemon=True)
            self._warming.start()

    def check(self) -> str:
        """The ``mode``, after really trying the model and the place where vectors are kept."""
        with suppress(Unavailable):
            self._semantic.embed_query("CT")
            self._semantic.keys(Collection("report", "nobody"))
            self.guidelines.embed_short()
        return self.mode()

    def mode(self) -> str:
        """``hybrid`` or ``lexical``, then a colon and the detail. It never waits."""
        if problem := self._semantic.problem:
            return f"lexical: {problem}"
        model = self._semantic.model
        notes = [f"words and {model}" + ("" if self._semantic.loaded else " (not loaded yet)")]
        if self._in_iris:
            notes.append("vectors in IRIS")
        # A short guideline gets its vectors within the first search that needs them.
        long = (guideline for guideline in self.guidelines.list() if guideline.passages > EMBED_WHILE_WAITING)
        if waiting := [guideline.id for guideline in long if guideline.embedding_model != model]:
            notes.append(f"no vectors yet for {', '.join(waiting)}")
        return f"hybrid: {'; '.join(notes)}"

    def close(self) -> None:
        self._semantic.stop()
        if self._warming:
            self._warming.join(_CLOSE_SECONDS)
        self._semantic.close()
        self.guidelines.close()

    def _warm(self) -> None:
        try:
            self.check()
            self.guidelines.embed()
            log.info("search is %s", self.mode())
        except OverreadError as error:
            log.warning("the guideline index cannot be read: %s", error)
