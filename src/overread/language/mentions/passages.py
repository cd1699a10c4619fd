"""A report's sentences, each as written and as read, and what headings say of the lines under them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from overread.assets import terminology
from overread.domain.values import Language
from overread.language.dates import may_have_date
from overread.language.mentions.context import Context
from overread.language.mentions.learned import Reader, SentenceReader
from overread.language.mentions.places import with_places
from overread.language.mentions.tokens import Token, may_name_exam, tokenise
from overread.language.sentences import may_be_cut, sentence_spans
from overread.language.unwrapping import Unwrapped
from overread.language.vocabulary import Vocabulary, words_of

LONGEST_QUOTE = 1_500


@dataclass
class Passage:
    """One sentence. Most are never tokenised."""

    written: str
    language: Language
    reader: Reader
    goes_on: bool = False
    """Whether it stands on the line of the sentence before it."""

    @cached_property
    def whole(self) -> Unwrapped:
        return Unwrapped(self.written)

    @cached_property
    def learned(self) -> SentenceReader:
        return SentenceReader(self.whole.text, self.reader)

    @cached_property
    def tokens(self) -> list[Token]:
        tokens = tokenise(self.whole.text, self.language)
        if self.learned.may_tell_of_imaging:
            self.learned.mark_exams(tokens)
        return with_places(tokens, self.whole.text, self.language)

    @cached_property
    def context(self) -> Context:
        return Context(self.tokens, self.whole.text, self.language)

    @property
    def may_name_exam(self) -> bool:
        return may_name_exam(self.whole.text) or self.learned.may_tell_of_imaging

    def words(self, token: Token) -> str:
        return " ".join(self.whole.text[token.start : token.end].split())

    def quote(self, token: Token) -> str:
        """The sentence; of one that runs on and on, the words around the exam."""
        if len(self.written) <= LONGEST_QUOTE:
            return self.written
        return around(self.written, self.whole.original((token.start, token.end)), LONGEST_QUOTE // 4)


def around(text: str, span: tuple[int, int], reach: int) -> str:
    """The span with the whole words that lie within ``reach`` characters of it."""
    start, end = span
    first, last = max(0, start - reach), end + reach
    first = text.find(" ", first, start) + 1 or start if first else 0
    last = max(text.rfind(" ", end, last), end) if last < len(text) else last
    return text[first:last].strip()


def sentences_of(text: str, language: Language) -> Iterator[tuple[str, int]]:
    """Each sentence, and how many line breaks precede it."""
    spans = sentence_spans(text)
    done, at = 0, 0
    while at < len(spans):
        start, end = spans[at]
        at += 1
        if at < len(spans) and _awaits_date(text[start:end], text[end : spans[at][1]], language):
            end = spans[at][1]
            at += 1
        yield text[start:end], text.count("\n", done, start)
        done = end


def _awaits_date(exam: str, following: str, language: Language) -> bool:
    """An exam stays with a date after its label's colon, or after a word that may be cut short."""
    if not following.lstrip()[0].isdigit():
        return False
    is_cut = language == "cs" and following[0] != "\n" and may_be_cut(exam) and not may_have_date(exam)
    return (exam[-1] == ":" or is_cut) and may_name_exam(exam) and not may_name_exam(following)


@lru_cache(maxsize=4096)
def heading_kind(label: str, language: Language) -> str | None:
    words = words_of(label)
    whole = (term for term in _headings(language).find(words) if term.end - term.start == len(words))
    return next((term.meanings[0] for term in whole), None) if len(words) <= 3 else None


@cache
def _headings(language: Language) -> Vocabulary:
    return Vocabulary(terminology("mentions")[language]["headings"].items())
