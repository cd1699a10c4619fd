"""Search in one patient's reports. It holds the reports it was given, and can return nothing else."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from overread.domain.chart import Report
from overread.domain.errors import Unavailable
from overread.domain.trace import Hit
from overread.domain.values import digest
from overread.search.passages import passage_spans
from overread.search.ranking import fuse
from overread.search.semantic import Semantic
from overread.search.terms import query_terms, terms
from overread.search.vectors import Collection

_K1, _B = 1.2, 0.75  # BM25's usual constants, as in FTS5


class _Passage(NamedTuple):
    report: Report
    text: str
    counts: Counter[str]
    length: int


class ReportSearch:
    def __init__(self, patient: str, reports: Sequence[Report], semantic: Semantic) -> None:
        self._patient = patient
        self._reports = tuple(reports)
        self._semantic = semantic

    def search(self, query: str, *, limit: int = 5, lexical: bool = False) -> list[Hit]:
        wanted = query_terms(query)
        if not wanted or not self._passages:
            return []
        by_words = self._by_words(wanted)
        best = self._passages[max(by_words, key=by_words.__getitem__, default=0)]
        coverage = sum(term in best.counts for term in wanted) / len(wanted)
        scores = fuse(by_words, {} if lexical else self._by_meaning(query), coverage)
        hits = []
        for at in sorted(scores, key=lambda at: (-scores[at], at))[: max(limit, 0)]:
            report, text, *_ = self._passages[at]
            title = ", ".join(str(part) for part in (report.title, report.date) if part)
            hits.append(Hit(source=report.reference, text=text, title=title, score=round(scores[at], 4)))
        return hits

    @cached_property
    def _passages(self) -> list[_Passage]:
        passages = []
        for report in self._reports:
            for start, end in passage_spans(report.text):
                found = terms(text := report.text[start:end])
                passages.append(_Passage(report, text, Counter(found), len(found)))
        return passages

    def _by_words(self, wanted: Sequence[str]) -> dict[int, float]:
        """BM25 in memory: for a few hundred passages it is quicker than building an index."""
        passages = self._passages
        mean_length = sum(passage.length for passage in passages) / len(passages)
        scores: dict[int, float] = {}
        for term in wanted:
            holding = [(at, passage) for at, passage in enumerate(passages) if term in passage.counts]
            rarity = math.log(1 + (len(passages) - len(holding) + 0.5) / (len(holding) + 0.5))
            for at, passage in holding:
                count, damping = passage.counts[term], _K1 * (1 - _B + _B * passage.length / mean_length)
                scores[at] = scores.get(at, 0.0) + rarity * count / (count + damping)
        return scores

    def _by_meaning(self, query: str) -> dict[int, float]:
        collection = Collection("report", digest(self._patient))
        try:
            kept = self._semantic.keys(collection)
            # With the patient in the hash, equal keys never show that two patients share a sentence.
            keys = [digest(self._patient, passage.text) for passage in self._passages]
            missing = {key: p.text for key, p in zip(keys, self._passages, strict=True) if key not in kept}
            self._semantic.keep(collection, missing)
            vector = self._semantic.embed_query(query)
            cosines = self._semantic.nearest(
                collection, vector, len(kept) + len(missing), (min(keys), max(keys))
            )
        except Unavailable:  # ``Library.mode`` says why
            return {}
        return {at: cosines[key] for at, key in enumerate(keys) if key in cosines}
