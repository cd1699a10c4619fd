"""What the words around an exam say: whose it is, its part in the disease, and where its images are."""

import re
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from itertools import takewhile

from overread.assets import terminology
from overread.domain.priors import Role
from overread.domain.values import Language
from overread.language.folding import fold
from overread.language.mentions.sentence import OUTCOME, Anchor, Sentence
from overread.language.mentions.tokens import Token
from overread.language.vocabulary import Vocabulary, words_of

_BESIDE = 3
_RESULT = 14
_SENTENCE = 30


@cache
def _vocabulary(language: Language, kind: str) -> Vocabulary:
    return Vocabulary([(kind, terminology("mentions")[language]["context"][kind])])


@lru_cache(maxsize=32768)
def _openings(word: str, language: Language) -> list[str]:
    """The lists that have a term which begins with this word."""
    kinds = terminology("mentions")[language]["context"]
    return [kind for kind in kinds if _vocabulary(language, kind).may_start_with(word)]


@cache
def _pattern(kind: str, language: Language) -> re.Pattern[str]:
    terms = fold(terminology("mentions")[language]["context"][kind]).split(",")
    return re.compile(
        "|".join(r"\b" + r"\s".join(term.split()).replace("*", r"\w*") + r"\b" for term in terms)
    )


def text_says(kind: str, text: str, language: Language) -> bool:
    """For a sentence that may not be worth tokenising."""
    return bool(_pattern(kind, language).search(fold(text)))


class Context:
    """The lists of ``[<language>.context]``, found in one sentence."""

    def __init__(self, tokens: list[Token], text: str, language: Language) -> None:
        self._tokens, self._text, self._language = tokens, text, language

    def says(self, kind: str, at: int | None = None) -> bool:
        """At one position, or anywhere."""
        return any(kind in kinds for kinds in self._kinds) if at is None else kind in self._kinds[at]

    def role_of(self, sentence: Sentence, anchor: Anchor) -> Role | None:
        name = len(
            list(takewhile(lambda token: not token.has("colon", "dash", *OUTCOME), sentence.tail(anchor)))
        )
        beside = [anchor.at, *self._run(anchor.at, -1, _BESIDE), *self._run(anchor.at, 1, min(name, _RESULT))]
        role: Role
        for role in ("planning", "baseline"):
            if any(self.says(role, at) for at in beside):
                return role
        result = range(anchor.at + 1, anchor.at + 1 + len(sentence.tail(anchor)[:_RESULT]))
        for at in (*result, *self._run(anchor.at, -1, _RESULT)):
            around = range(max(0, at - _BESIDE), min(at + 2, len(self._tokens)))
            if self.says("relapse", at) and not any(self.says("denials", other) for other in around):
                return "relapse"
        return None

    def is_a_relatives(self, anchor: Anchor) -> bool:
        """Whether a relative is the last person named before the exam, and does not only tell of it."""
        for at in reversed(range(max(0, anchor.at - _SENTENCE), anchor.at)):
            if self.says("telling", at):
                return False
            if self.says("relatives", at):
                return not any(self.says("company", before) for before in range(max(0, at - 2), at))
        return False

    def calls_it_ours(self, anchor: Anchor) -> Token | None:
        """The word by which the writer claims the exam: "our June CT"."""
        return next((self._tokens[at] for at in self._run(anchor.at, -1, 2) if self.says("ours", at)), None)

    def _run(self, start: int, step: int, count: int) -> Iterator[int]:
        """The positions beside ``start``, as far as they are about the same exam."""
        for at in range(start + step, start + step * (count + 1), step):
            if not 0 <= at < len(self._tokens) or self._tokens[at].has("comma", "stop", "breaks"):
                return
            yield at

    @cached_property
    def _kinds(self) -> list[set[str]]:
        owners: list[int] = []
        words: list[str] = []
        for at, token in enumerate(self._tokens):
            own = words_of(self._text[token.start : token.end])
            owners += [at] * len(own)
            words += own
        kinds: list[set[str]] = [set() for _ in self._tokens]
        for at, word in enumerate(words):
            for kind in _openings(word, self._language):
                if any(
                    term.start == 0 for term in _vocabulary(self._language, kind).find(words[at : at + 3])
                ):
                    kinds[owners[at]].add(kind)
        return kinds
