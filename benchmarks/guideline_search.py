"""Guideline search at the size of Modrá kniha, beside a plain sentence-transformers `encode` of the query.

Recall@5 is of known items: each query is a few words drawn from one passage, and counts if a hit holds
that passage's text. It is given for Overread's 8-bit model and for the plain one, each with an index of
its own, and also for the vectors alone, where words cannot cover for them. The vectors take some
minutes to make, and are kept in the system's temporary folder between runs.

    python benchmarks/guideline_search.py ../shared
"""

import json
import random
import re
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median

from overread.domain.values import digest
from overread.search import int8
from overread.search.embedding import model_folder
from overread.search.guidelines import passage_key
from overread.search.layout import Passage, lay_out
from overread.search.library import Library
from overread.search.semantic import Semantic
from overread.search.sources import fetch, no_progress
from overread.search.vectors import Collection
from overread.settings import Settings

QUERIES = 1000
TIMED = 100
QUERY_WORDS = 6


def measure(shared: Path) -> dict[str, float]:
    from sentence_transformers import SentenceTransformer

    sources = [fetch(path, no_progress) for path in sorted((shared / "data" / "long-texts").glob("*.md"))]
    books = [lay_out(source.pages(no_progress)) for source in sources]
    passages = [passage for book in books for passage in book]
    queries = _queries(passages)
    built_from = digest(Path(int8.__file__).read_text())
    cache = Path(tempfile.gettempdir(), f"overread-bench-guidelines-{built_from[:12]}")

    figures = {"passages": float(len(passages))}
    for suffix, eight_bits in ("", True), ("_plain", False):
        settings = Settings(data=cache / f"index{suffix}")
        if not eight_bits:
            del int8.Int8Bert  # so that the model falls back on PyTorch
        for stale in settings.data.glob("search/index.sqlite*"):
            stale.unlink()
        with closing(Library(settings)) as library:
            collections = [library.guidelines.add(source.where).shelf for source in sources]
            if not library.check().startswith("hybrid"):
                raise RuntimeError(f"search is {library.mode()}")
            search = library.guidelines.search
            found = [text in [hit.text for hit in search(query)] for query, text in queries]
            figures[f"recall_at_5{suffix}"] = sum(found) / len(found)
            if eight_bits:
                plain = SentenceTransformer(str(model_folder(settings.embedding_model)), device="cpu")
                figures |= _timings(
                    [query for query, _ in queries[:TIMED]],
                    search_ms=search,
                    lexical_search_ms=lambda query, search=search: search(query, lexical=True),
                    plain_encode_ms=lambda query, plain=plain: plain.encode(query, show_progress_bar=False),
                )
        figures[f"vector_recall_at_5{suffix}"] = _vector_recall(
            settings, dict(zip(collections, books, strict=True)), queries
        )
    return figures | {"times_as_fast": figures["plain_encode_ms"] / figures["search_ms"]}


def _queries(passages: list[Passage]) -> list[tuple[str, str]]:
    """From prose only: a list of references is nothing that a judge would look for."""
    chance, queries = random.Random(5), []
    for passage in chance.sample(passages, len(passages)):
        words = re.findall(r"(?<!\S)[a-z]{4,}(?=[\s.,;])", passage.text)
        if len(words) >= 4 * QUERY_WORDS and "PUBMED" not in passage.text:
            queries.append(
                (
                    " ".join(words[at] for at in sorted(chance.sample(range(len(words)), QUERY_WORDS))),
                    passage.text,
                )
            )
    return queries[:QUERIES]


def _timings(queries: list[str], **calls: Callable[[str], object]) -> dict[str, float]:
    """Medians. The calls take turns in short runs, so that each meets the same load on the machine."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for start in range(0, len(queries), 10):
        for name, call in calls.items():
            for query in queries[start : start + 10]:
                began = time.perf_counter()
                call(query)
                times[name].append(1000 * (time.perf_counter() - began))
    return {name: median(values) for name, values in times.items()}


def _vector_recall(
    settings: Settings, books: dict[str, list[Passage]], queries: list[tuple[str, str]]
) -> float:
    found = 0
    with closing(Semantic(settings, settings.data / "search")) as semantic:
        for query, text in queries:
            vector = semantic.embed_query(query)
            nearest = [
                (cosine, book[int(key)].text)
                for shelf, book in books.items()
                for key, cosine in semantic.nearest(
                    Collection("guideline", shelf), vector, 5, (passage_key(0), passage_key(len(book)))
                ).items()
            ]
            found += text in [text for _, text in sorted(nearest, reverse=True)[:5]]
    return found / len(queries)


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1])), indent=2))
