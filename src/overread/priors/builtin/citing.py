"""Finding the guideline's sentence that bears on a verdict, if there is one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from overread.assets import terminology
from overread.domain.chart import Diagnosis
from overread.domain.priors import Citation
from overread.domain.trace import Trace
from overread.judges.tools import SEARCH_GUIDELINE, Tool, call_tool
from overread.language.anatomy import covers, named_regions
from overread.language.cues import cues_in, prose_words
from overread.language.diagnoses import cancer_name, cancer_named, read_diagnosis
from overread.language.exams import ExamReading, modalities_in, modality_name
from overread.language.quotes import locate
from overread.language.sentences import sentence_spans
from overread.language.vocabulary import words_of
from overread.priors.builtin.wanted import Wanted
from overread.search.terms import plain

_QUOTE_LENGTHS = range(20, 500)
_ONE_CHAPTER = frozenset({"colon", "rectum"})


@dataclass(frozen=True)
class _Sentence:
    citation: Citation
    cues: frozenset[str]
    modalities: frozenset[str]
    regions: frozenset[str]
    cancers: frozenset[str]
    """The cancers that its chapter is about, or else that it names itself; none in a general one."""

    def fit(self, prior: ExamReading, *, baseline: bool) -> int:
        """How much it bears on keeping this prior; 0 if not at all."""
        if self.modalities and prior.modality not in self.modalities:
            return 0
        shown = any(covers(prior.regions, [r]) for r in self.regions) or any(
            covers(self.regions, [r]) for r in prior.regions
        )
        if self.regions and not shown:
            return 0
        imaging = bool(self.modalities) or "imaging" in self.cues
        comparing = "comparing" in self.cues and (imaging or "exam" in self.cues)
        specific = bool(self.cancers) + bool(self.modalities) + shown
        if "baseline" in self.cues and (imaging or comparing):
            if baseline:
                return 20 + specific
            if "earlier" not in self.cues:
                return 0
        if comparing and not self.cues.isdisjoint({"earlier", "newest"}):
            return 10 + specific
        return specific if self.cancers and self.modalities and "advice" in self.cues else 0


class Passages:
    """The sentences that one run's guideline searches returned."""

    def __init__(
        self,
        wanted: Wanted,
        kept: Sequence[ExamReading],
        tools: Sequence[Tool],
        trace: Trace,
        *,
        baseline: bool,
        limited: bool,
    ) -> None:
        """``baseline`` says that one was kept, and ``limited`` that the policy keeps only the newest."""
        general = terminology("cues")["queries"]
        queries = [general["comparison"], *([general["baseline"]] if baseline else [])]
        modalities = sorted({prior.modality for prior in kept if prior.modality})
        if wanted.cancers and modalities:
            names = [cancer_name(wanted.cancers[0]), *map(modality_name, modalities)]
            queries.append(" ".join(dict.fromkeys(word for name in names for word in (name.cs, name.en))))
        steps = [call_tool(tools, SEARCH_GUIDELINE, query, round=2, trace=trace) for query in queries]
        self.failed = all(step.error for step in steps)
        ours = {*wanted.cancers, *(_ONE_CHAPTER if _ONE_CHAPTER.intersection(wanted.cancers) else ())}
        beside_the_point = {"against"}
        if not wanted.origin.startswith("asked_board"):
            beside_the_point.add("board")
        if not limited:
            beside_the_point.add("newest")
        hits = dict.fromkeys((hit.title, hit.text, hit.page) for step in steps for hit in step.hits)
        self._sentences = [
            sentence
            for title, text, page in hits
            if kept and page
            for sentence in _sentences(title, text, page)
            if (not sentence.cancers or sentence.cancers & ours)
            and sentence.cues.isdisjoint(beside_the_point)
        ]
        self._best: dict[tuple[ExamReading, bool], Citation | None] = {}

    def citation(self, prior: ExamReading, *, baseline: bool) -> Citation | None:
        """The sentence that best supports keeping the prior."""
        if (prior, baseline) not in self._best:
            best = max(self._sentences, key=lambda s: s.fit(prior, baseline=baseline), default=None)
            self._best[prior, baseline] = (
                best.citation if best and best.fit(prior, baseline=baseline) else None
            )
        return self._best[prior, baseline]


@lru_cache(maxsize=1024)
def _sentences(title: str, text: str, page: int) -> tuple[_Sentence, ...]:
    heading = read_diagnosis(Diagnosis(text=title))
    chapter = [*cancer_named(words_of(title)), *([heading.kind or "other"] if heading.cancer else [])]
    found = []
    for start, end in sentence_spans(text):
        quote = plain(text[start:end])
        # A line in capitals is a heading, which advises nothing.
        if len(quote) in _QUOTE_LENGTHS and not quote.isupper() and locate(quote, text):
            words = prose_words(quote)
            found.append(
                _Sentence(
                    Citation(page=page, quote=quote),
                    cues_in(words),
                    frozenset(modalities_in(words)),
                    named_regions(words),
                    frozenset(chapter or cancer_named(words, sure=True)),
                )
            )
    return tuple(found)
