"""The source in pieces that can bear a claim out, and which of them a claim is about."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log

from overread.documents.reading.texts import Text
from overread.domain.documents import Excerpt
from overread.language.clinical.terms import CONTENT, Sentence, Term

MAX_EVIDENCE = 3
_LONGEST = 60
"""Terms of one piece. Speech recognition may set no full stop in a whole turn."""
_SHORT_REPLY = 4
_COMMON = 200
"""A word in more pieces than this points at none of them."""


@dataclass(eq=False)
class Evidence:
    """A sentence, a question together with its answer, or one fact of a structured record."""

    text: Text
    parts: list[tuple[Sentence, list[Term]]]

    @property
    def terms(self) -> list[Term]:
        return [term for _, terms in self.parts for term in terms]

    @property
    def turns(self) -> list[tuple[str, str]]:
        """Who speaks (``clinician``, ``patient``, ``other``, or nobody) and the bare words."""
        return [(sentence.speaker, self.text.words(terms)) for sentence, terms in self.parts]

    @property
    def answered(self) -> list[Term]:
        """What was asked and answered. The ``stance`` of each is that of the answer."""
        return [term for term in self.terms if term.answer and term.kind in CONTENT]

    @cached_property
    def excerpt(self) -> Excerpt:
        return self.text.excerpt((self.parts[0][1][0].start, self.parts[-1][1][-1].end))


class EvidenceIndex:
    def __init__(self, texts: Iterable[Text]) -> None:
        self.pieces = [piece for text in texts for piece in _pieces(text)]
        """The whole source, in its order."""
        self._holding: dict[str, list[int]] = defaultdict(list)
        for at, piece in enumerate(self.pieces):
            for key in {term.key for term in piece.terms if term.kind in CONTENT}:
                self._holding[key].append(at)

    def holds(self, term: Term) -> bool:
        return term.key in self._holding

    def find(self, terms: Sequence[Term]) -> list[Evidence]:
        """The pieces that share the rarest words with these terms, best first."""
        scores: Counter[int] = Counter()
        for key in dict.fromkeys(term.key for term in terms if term.kind in CONTENT):
            holding = self._holding.get(key, [])
            weight = round(100 * log(1 + len(self.pieces) / len(holding))) if holding else 0
            for at in holding[-_COMMON:]:
                scores[at] += weight
        best = scores.most_common(MAX_EVIDENCE)
        return [self.pieces[at] for at, score in best if 2 * score >= best[0][1]]


def _pieces(text: Text) -> Iterator[Evidence]:
    piece: Evidence | None = None
    for sentence in text.sentences:
        for start in range(0, len(sentence.terms), _LONGEST):
            part = sentence, sentence.terms[start : start + _LONGEST]
            if piece and not start and _awaits(piece, sentence):
                piece.parts.append(part)
                continue
            if piece:
                yield piece
            piece = Evidence(text, [part])
    if piece:
        yield piece


def _awaits(piece: Evidence, sentence: Sentence) -> bool:
    """Whether the piece ends in a question, or in a short answer that the next sentence goes on with."""
    last, terms = piece.parts[-1]
    if len(piece.parts) >= 4:
        return False
    if last.question or any(term.answer or term.kind in ("ask", "wh") for term in terms if last.turn):
        return last.question or sentence.turn != last.turn
    answers = len(piece.parts) > 1 and sentence.turn == last.turn and not sentence.question
    return answers and len(terms) <= _SHORT_REPLY
