"""What the local judge reads: a claim as a plain sentence, and a few short passages that might bear on it."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from heapq import nlargest
from itertools import groupby
from typing import NamedTuple

from overread.assets import terminology
from overread.documents.claims import Claim, Reading
from overread.documents.evidence import Evidence
from overread.domain.documents import Excerpt
from overread.language.clinical.terms import CONTENT
from overread.language.shorthand import fluent, spelt_out
from overread.search.vectors import Vector

WORDS = 50
"""Of one premise. The model reads a longer one worse, and more slowly."""
WHOLE_SOURCE_WORDS = 110
MOST_EMBEDDED = 1_200
"""A source of more pieces is searched by its words alone."""

Embed = Callable[[str], "Vector | None"]


class Premise(NamedTuple):
    text: str
    source: Excerpt


def as_sentence(claim: Claim, reading: Reading) -> str:
    language = reading.document.language
    section = terminology("shorthand")["sections"].get(claim.sentence.section)
    return spelt_out(
        " ".join(f"{section[language]}: {claim.text}".split()) if section else claim.text, language
    )


class Premises:
    def __init__(self, reading: Reading, embed: Embed) -> None:
        # A stopped medicine or a refuted diagnosis reads like a current one, so those are left to the checks.
        self._pieces = [
            piece
            for piece in reading.evidence.pieces
            if not piece.text.entry or piece.text.entry.standing == "current"
        ]
        self._places = {piece: at for at, piece in enumerate(self._pieces)}
        self._sizes = [len(piece.terms) for piece in self._pieces]
        self._index, self._embed = reading.evidence, embed
        self.whole = sum(self._sizes) <= WHOLE_SOURCE_WORDS
        """Whether the source is so short that it is the one premise of every claim."""

    def of(self, claim: Claim, sentence: str) -> Iterator[Premise]:
        """The likeliest first. Each is made only when it is asked for."""
        seen: list[set[int]] = []
        for best, places in self._choices(claim, sentence):
            if not any(places <= earlier for earlier in seen):
                seen.append(places)
                yield Premise(self._words(sorted(places)), self._pieces[best].excerpt)

    def prepare(self) -> None:
        """Embed the source now, and not when a claim first needs it."""
        self._by_meaning("")

    def _choices(self, claim: Claim, sentence: str) -> Iterator[tuple[int, set[int]]]:
        by_words = [self._places[piece] for piece in claim.evidence if piece in self._places]
        if self._pieces and self.whole:
            yield (by_words or self._by_meaning(sentence) or [0])[0], set(range(len(self._pieces)))
            return
        if by_words:
            yield by_words[0], self._around(by_words[0])
            yield by_words[0], self._together([*self._covering(claim), *by_words])
        by_meaning = self._by_meaning(sentence)
        for at in (*by_meaning[:1], *by_words[1:2]):
            yield at, self._around(at)
        if by_meaning:
            yield by_meaning[0], self._together([*by_words[:1], *by_meaning])

    def _around(self, at: int) -> set[int]:
        """A piece with what follows it, which may take it back, and what leads up to it."""
        places, room = {at}, WORDS - self._sizes[at]
        for step in (1, -1, 2, -2, 3, 4, -3):
            near = at + step
            adjoins = near - 1 in places or near + 1 in places
            inside = 0 <= near < len(self._pieces) and self._pieces[near].text is self._pieces[at].text
            if adjoins and inside and self._sizes[near] <= room:
                places.add(near)
                room -= self._sizes[near]
        return places

    def _covering(self, claim: Claim) -> Iterator[int]:
        """The best piece, then the best for the words that it lacks, and so on."""
        left, found = claim.terms, claim.evidence
        while found and found[0] in self._places:
            yield self._places[found[0]]
            held = {term.key for term in found[0].terms}
            left = [term for term in left if term.key not in held]
            found = self._index.find(left)

    def _together(self, candidates: Iterable[int]) -> set[int]:
        """For a claim that sums up things said far apart."""
        places: set[int] = set()
        for at in candidates:
            if not places or sum(self._sizes[each] for each in places | {at}) <= 2 * WORDS:
                places.add(at)
        return places

    def _by_meaning(self, sentence: str) -> list[int]:
        query = self._embed(sentence) if len(self._pieces) <= MOST_EMBEDDED else None
        if query is None:
            return []
        return nlargest(3, self._vectors, key=lambda at: float(self._vectors[at] @ query))

    @cached_property
    def _vectors(self) -> dict[int, Vector]:
        vectors = {
            at: self._embed(" ".join(words for _, words in _turns(piece)))
            for at, piece in enumerate(self._pieces)
            if any(term.kind in CONTENT for term in piece.terms)
        }
        return {at: vector for at, vector in vectors.items() if vector is not None}

    def _words(self, places: list[int]) -> str:
        turns = (turn for at in places for turn in _turns(self._pieces[at]))
        return " ".join(
            f"{label}: " * bool(label) + " ".join(words for _, words in said)
            for label, said in groupby(turns, key=lambda turn: turn[0])
        )


def _turns(piece: Evidence) -> Iterator[tuple[str, str]]:
    """Each sentence, after its speaker or else the heading that it stands under."""
    names, language = terminology("shorthand"), piece.text.language
    for (sentence, _), (speaker, words) in zip(piece.parts, piece.turns, strict=True):
        label = names["speakers"].get(speaker) or names["sections"].get(sentence.section)
        yield label[language] if label else "", spelt_out(fluent(words), language)
