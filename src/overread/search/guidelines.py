"""The site's guidelines: adding them, and searching them."""

import builtins
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from overread.db.files import write_whole
from overread.domain.errors import BadInput, LimitExceeded, NotFound, Unavailable
from overread.domain.trace import Hit
from overread.domain.values import digest
from overread.language.quotes import locate
from overread.search.index import FORMAT, Guideline, Index, Indexed
from overread.search.layout import lay_out
from overread.search.ranking import fuse
from overread.search.semantic import Semantic
from overread.search.sources import SAMPLE, Progress, Source, fetch, no_progress
from overread.search.terms import index_terms, query_terms
from overread.search.vectors import Collection

MAX_PASSAGES = 100_000
_CANDIDATES = 40
EMBED_WHILE_WAITING = 200  # passages; a longer guideline gets its vectors from ``embed``

# The patient's chapter comes first and other cancers' last; general chapters stay in between.
_OWN_CHAPTER = 1.6
_OTHER_CHAPTER = 0.7


class Guidelines:
    def __init__(self, folder: Path | None, semantic: Semantic) -> None:
        self._folder = folder
        self._index = Index(folder / "index.sqlite" if folder else None)
        self._semantic = semantic
        self._adding = threading.Lock()
        self._originals: dict[str, Path] = {}  # where the files are, when there is no folder to copy them to
        self._embedded: set[range] = set()

    @property
    def fingerprint(self) -> str:
        return digest(FORMAT, sorted(guideline.id for guideline in self.list()))

    def list(self) -> builtins.list[Guideline]:
        return [indexed.guideline for indexed in self._index.guidelines()]

    def file(self, id: str) -> Path | None:
        """The PDF or text as it was added."""
        guideline = next((guideline for guideline in self.list() if guideline.id == id), None)
        path = self._folder / guideline.file_name if guideline and self._folder else self._originals.get(id)
        return path if guideline and path and path.is_file() else None

    def add(
        self, source: str | Path | Source, *, progress: Progress | None = None, lexical: bool = False
    ) -> Guideline:
        """Index a path, a URL or a manifest's name. Content that is already there is not added again."""
        progress = progress or no_progress
        found = source if isinstance(source, Source) else fetch(source, progress)
        with self._adding:
            known = next((guideline for guideline in self.list() if guideline.sha256 == found.sha256), None)
            guideline = known or self._build(found, progress)
        if not lexical:
            self.embed(progress)
        return self._indexed(guideline.id).guideline

    def add_sample(self) -> Guideline:
        """Never waits for embeddings: ``Library.check`` or the first hybrid search makes its vectors."""
        return self.add(SAMPLE, lexical=True)

    def remove(self, id: str) -> Guideline:
        guideline, ids = self._indexed(id)
        self._index.remove(ids)
        if self._folder:
            (self._folder / guideline.file_name).unlink(missing_ok=True)
        with suppress(Unavailable):  # vectors left behind are never searched
            self._semantic.drop(Collection("guideline", guideline.shelf))
        return guideline

    def embed(self, progress: Progress | None = None) -> None:
        """Give vectors to the passages that lack them, if embeddings can be had. It resumes."""
        with suppress(Unavailable):  # ``Library.mode`` says why
            for indexed in self._index.guidelines():
                self._has_vectors(indexed, MAX_PASSAGES, progress or no_progress)

    def embed_short(self) -> builtins.list[Indexed]:
        """Give vectors to the guidelines that are quick to embed, and list all that have theirs."""
        return [
            indexed
            for indexed in self._index.guidelines()
            if self._has_vectors(indexed, EMBED_WHILE_WAITING, no_progress)
        ]

    def search(
        self, query: str, *, icd10: Sequence[str] = (), limit: int = 5, lexical: bool = False
    ) -> builtins.list[Hit]:
        """The best passages, those of the chapters that cover ``icd10`` preferred."""
        terms = query_terms(query)
        if not terms or limit < 1:
            return []
        chapters = self._index.chapters() if icd10 else []
        own = [ids for chapter, ids in chapters if any(map(chapter.covers, icd10))]
        depth = max(_CANDIDATES, limit)
        by_words = self._index.match(terms, depth)
        coverage = len(self._index.terms(next(iter(by_words), 0)).intersection(terms)) / len(terms)
        for ids in own:
            by_words |= self._index.match(terms, depth, ids)
        scores = fuse(by_words, {} if lexical else self._by_meaning(query, depth, own), coverage or 1.0)
        for at in scores:
            if any(at in ids for ids in own):
                scores[at] *= _OWN_CHAPTER
            elif any(at in ids for _, ids in chapters):
                scores[at] *= _OTHER_CHAPTER
        best = self._index.passages(sorted(scores, key=lambda at: (-scores[at], at))[:limit])
        return [hit.model_copy(update={"score": round(scores[at], 4)}) for at, hit in best.items()]

    def find_quote(self, quote: str) -> Hit | None:
        """The passage in which ``quote`` stands word for word, or the two on one page that it spans."""
        ids = [*self._index.match(query_terms(quote), _CANDIDATES)]
        passages = self._index.passages([near for at in ids for near in (at, at - 1, at + 1)])
        candidates = [passages[at] for at in ids if at in passages]
        for first in (near for at in ids[:5] for near in (at, at - 1)):
            one, other = passages.get(first), passages.get(first + 1)
            if one and other and (one.source, one.page) == (other.source, other.page):
                candidates.append(one.model_copy(update={"text": f"{one.text}\n{other.text}"}))
        return next((hit for hit in candidates if locate(quote, hit.text)), None)

    def close(self) -> None:
        self._index.close()

    def _indexed(self, id: str) -> Indexed:
        for indexed in self._index.guidelines():
            if indexed.guideline.id == id:
                return indexed
        raise NotFound(f"there is no guideline {id!r}; `overread guideline list` shows their ids")

    def _build(self, source: Source, progress: Progress) -> Guideline:
        pages = source.pages(progress)
        passages = lay_out(pages)
        if len(passages) > MAX_PASSAGES:
            raise LimitExceeded(source.where, MAX_PASSAGES, "passages")
        terms = []
        for passage in passages:
            # A passage seldom repeats what its chapter is about.
            terms.append(" ".join(index_terms(passage.text) + query_terms(passage.chapter.title)))
            progress("Indexing", len(terms), len(passages))
        if not any(terms):
            advice = "; a scan needs OCR first" if source.is_pdf else ""
            raise BadInput(f"{source.where}: it holds no text{advice}")
        guideline = Guideline(
            id=source.id,
            title=source.title,
            pages=len(pages),
            passages=len(passages),
            chapters=len({passage.chapter for passage in passages if passage.chapter.title}),
            sample=source.is_sample,
            origin=source.where.encode(errors="replace").decode(),
            sha256=source.sha256,
            file_name=source.id + (".pdf" if source.is_pdf else ".txt"),
            shelf=digest(source.id, [passage.text for passage in passages]),
        )
        if self._folder:
            write_whole(self._folder / guideline.file_name, source.data)
        else:
            self._originals[guideline.id] = Path(source.where)
        self._index.add(guideline, passages, terms)
        return guideline

    def _has_vectors(self, indexed: Indexed, at_most: int, progress: Progress) -> bool:
        guideline, ids = indexed
        if ids in self._embedded:
            return True
        collection = Collection("guideline", guideline.shelf)
        kept = self._semantic.keys(collection)
        missing = [at for at in ids if passage_key(at - ids[0]) not in kept]
        if len(missing) > at_most:
            return False
        texts = {passage_key(at - ids[0]): hit.text for at, hit in self._index.passages(missing).items()}
        self._semantic.keep(collection, texts, progress)
        if guideline.embedding_model != self._semantic.model:
            self._index.update(guideline.model_copy(update={"embedding_model": self._semantic.model}))
        self._embedded.add(ids)
        return True

    def _by_meaning(self, query: str, depth: int, own: Sequence[range]) -> dict[int, float]:
        cosines: dict[int, float] = {}
        try:
            ready = self.embed_short()
            if not ready:
                return {}
            vector = self._semantic.embed_query(query)
            for guideline, ids in ready:
                for part in (ids, *(chapter for chapter in own if chapter[0] in ids)):
                    between = passage_key(part[0] - ids[0]), passage_key(part[-1] - ids[0])
                    found = self._semantic.nearest(
                        Collection("guideline", guideline.shelf), vector, depth, between
                    )
                    cosines |= {ids[int(key)]: cosine for key, cosine in found.items()}
        except Unavailable:  # ``Library.mode`` says why
            return {}
        return cosines


def passage_key(position: int) -> str:
    return f"{position:06}"
