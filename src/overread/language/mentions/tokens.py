"""A sentence as a row of tokens, each tagged with its part in ``terminology/mentions.toml``."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from overread.assets import terminology
from overread.domain.values import Language
from overread.language.anatomy import anatomical_positions
from overread.language.dates import DatePhrase, date_phrases
from overread.language.folding import fold
from overread.language.vocabulary import Vocabulary

_PIECE = re.compile(r"[a-z]+|[0-9]{1,2}:[0-9]{2}(?![0-9])|[0-9]+|[,;:()+]|(?<=\s)[-–](?=\s)")
_LETTERS = re.compile(r"[a-z]+")
_MARKS = {
    ",": "comma", "-": "dash", "–": "dash", ";": "stop", ":": "colon", "(": "open", ")": "close",
    "+": "conjunctions",
}  # fmt: skip
_DATE = "#"
_UNNAMED = frozenset({"imaging", "study", "comparison"})
_SUPPORT = frozenset(
    {"anatomy", "date", "imaging", "study", "shown", "done", "planned", "recommended", "earlier", "technique"}
)
_NOT_BODY = frozenset(
    {"exam", "events", "date", "comparison", "shown", "done", "not_done", "planned", "recommended"}
)
# What follows a stage (cT3), a record number, a slow-release drug (MR 30 mg), a state, or a leak (MR 2+).
_NOT_AN_EXAM_AFTER = re.compile(
    r"[0-9](?![0-9]?[./][0-9 ])|\s?#|\s[0-9]{1,4}\s?(?:mg|tbl|cps)|\s[0-2]-[0-2]-[0-2]"
    r"|\s[0-9],[0-9]{1,2}\s?mg|\s[0-9]{2,3}\s[1-4]x[12]"
    r"|\stbl|:?\s[0-9]{5}|\s[1-4](?:-[1-4])?(?:\+|/4(?![0-9/])|\.\s?st)",
    re.IGNORECASE,
)
_IN_CONNECTICUT = re.compile(r"\b(?:in|from|of) (?:[A-Z][a-z]+ )?[A-Z][a-z]+, \Z")
# A modality in capitals, run together with what kind it is: "iPET", "traumaCT", "wbMRI".
_GLUED = re.compile(r"[a-z]+(?P<PT>PET)|[a-z]{2,}(?:(?P<CT>CT)|(?P<MR>MRI?))")
_LONGEST_TERM = 6


@dataclass(slots=True, eq=False)
class Token:
    start: int
    end: int
    word: str
    """Its first word, folded."""
    tags: frozenset[str]
    modality: str | None = None
    phrase: DatePhrase | None = None
    chance: float = 1.0
    """That it names an exam, where the learned reader and not the lexicon says so."""

    def has(self, *tags: str) -> bool:
        return not self.tags.isdisjoint(tags)


@cache
def _vocabulary(language: Language) -> Vocabulary:
    lexicon = terminology("mentions")
    exams = [
        (f"{strength}:{modality}", terms)
        for modality, row in lexicon["exams"].items()
        for strength, terms in row.items()
    ]
    return Vocabulary(
        [*exams, *((key, terms) for key, terms in lexicon[language].items() if isinstance(terms, str))]
    )


def _terms_in(rows: Iterable[object]) -> list[list[str]]:
    exams = [terms for row in terminology("mentions")["exams"].values() for terms in row.values()]
    listed = (term for row in (*exams, *rows) if isinstance(row, str) for term in row.split(","))
    return [term.split() for term in listed if term.strip()]


@cache
def _openings(language: Language) -> Vocabulary:
    """The first two words of each longer term."""
    terms = _terms_in(terminology("mentions")[language].values())
    return Vocabulary(("term", " ".join(words[:2])) for words in terms if len(words) > 1)


@cache
def _exam_words() -> Vocabulary:
    """The longest word of each term that may name an exam."""
    rows = (
        terminology("mentions")[tongue][key] for tongue in ("cs", "en") for key in (*_UNNAMED, "exam_date")
    )
    return Vocabulary(("term", max(words, key=len)) for words in _terms_in(rows))


# Reports repeat their words endlessly, so what a word or a pair of words means is looked up once.
@lru_cache(maxsize=32768)
def _is_exam_word(word: str) -> bool:
    return any(_exam_words().find([word]))


@lru_cache(maxsize=32768)
def _opens_long_term(pair: tuple[str, ...], language: Language) -> bool:
    return any(_openings(language).find(pair))


@lru_cache(maxsize=32768)
def _term(words: tuple[str, ...], language: Language) -> tuple[int, frozenset[str], str | None]:
    """The length, tags and modality of the term that the words begin with."""
    found = next(_vocabulary(language).find(words), None)
    if found is None or found.start:
        return 1, frozenset(), None
    tags = {meaning.partition(":")[0] for meaning in found.meanings}
    modality = next((meaning.partition(":")[2] for meaning in found.meanings if ":" in meaning), None)
    if "not_exams" in tags:
        return found.end, frozenset({"not_exams"}), None
    return found.end, frozenset(tags | {"exam"} if modality else tags), modality


@cache
def _event_endings(language: Language) -> tuple[str, ...]:
    return tuple(map(str.strip, terminology("mentions")[language]["event_endings"].split(",")))


def may_name_exam(text: str) -> bool:
    """A quick look that spares most sentences the full reading."""
    return any(map(_is_exam_word, _LETTERS.findall(fold(text)))) or "PET" in text


def names_no_facility(place: str) -> bool:
    """Whether it says where without a name: "jinde", "OSH"."""
    languages: tuple[Language, ...] = ("cs", "en")
    return any(token.has("whole_places") for language in languages for token in tokenise(place, language))


def tokenise(text: str, language: Language) -> list[Token]:
    """``text`` is one unwrapped sentence."""
    folded = fold(text)
    pieces = list(_pieces(folded, date_phrases(folded, language)))
    for piece in pieces:
        if text[piece.start : piece.end] == "pět":  # "na CT pět metastáz" is no CT/PET
            piece.word = "5"
    tokens = list(_terms(pieces, language))
    for at in range(len(tokens)):
        if tokens[at].word == "a" and folded.startswith("a.", tokens[at].start):
            tokens[at].tags = frozenset({"anatomy"})  # an artery
        elif not tokens[at].tags and (glued := _GLUED.fullmatch(text, tokens[at].start, tokens[at].end)):
            tokens[at].tags, tokens[at].modality = frozenset({"exam"}), glued.lastgroup
        elif tokens[at].modality and not _is_exam(tokens, at, text, language):
            unnamed = (
                {"imaging"} if tokens[at].has("any_images") or tokens[at].word.startswith("snim") else set()
            )
            tokens[at].tags = tokens[at].tags - {"exam", "technique"} | unnamed
            tokens[at].modality = None
    return tokens


def _pieces(folded: str, dates: Sequence[DatePhrase]) -> Iterator[Token]:
    done, bracketed = 0, False
    for phrase in (*dates, None):
        for found in _PIECE.finditer(folded, done, phrase.span[0] if phrase else len(folded)):
            bracketed = found[0] == "(" or (bracketed and found[0] != ")")
            mark = "comma" if bracketed and found[0] == ";" else _MARKS.get(found[0])
            yield Token(found.start(), found.end(), found[0], frozenset({mark} if mark else ()))
        if phrase:
            yield Token(*phrase.span, _DATE, frozenset({"date"}), phrase=phrase)
            done = phrase.span[1]


def _terms(pieces: list[Token], language: Language) -> Iterator[Token]:
    words = tuple(piece.word for piece in pieces)
    body = _anatomy(words)
    at = 0
    while at < len(pieces):
        token, length = pieces[at], 1
        if not token.tags:
            reach = _LONGEST_TERM if _opens_long_term(words[at : at + 2], language) else 1
            length, token.tags, token.modality = _term(words[at : at + reach], language)
            token.end = pieces[at + length - 1].end
        if not token.tags and token.word.endswith(_event_endings(language)):
            token.tags = frozenset({"events"})
        if at in body and token.tags.isdisjoint(_NOT_BODY):
            token.tags |= {"anatomy"}
        yield token
        at += length


def _anatomy(words: tuple[str, ...]) -> set[int]:
    """The positions of body parts and sides. "S+P" is one, though its plus is a token here."""
    kept = [at for at, word in enumerate(words) if word != "+"]
    return {kept[at] for at in anatomical_positions([words[at] for at in kept])}


def _is_exam(tokens: list[Token], at: int, text: str, language: Language) -> bool:
    token = tokens[at]
    written = text[token.start : token.end]
    before, after = tokens[max(0, at - 1) : at], tokens[at + 1 : at + 7]
    if written == "PET" and text[token.end : token.end + 1].isdigit():
        return True  # the one after so many cycles
    if len(written) <= 3 and (
        not written.isascii() or written == "cT" or _NOT_AN_EXAM_AFTER.match(text, token.end)
    ):
        return False
    if (
        language == "en"
        and written == "CT"
        and _IN_CONNECTICUT.search(text[max(0, token.start - 30) : token.start])
    ):
        return any(other.tags & _SUPPORT for other in after[:2])
    if token.has("sure", "technique"):
        return True
    is_title = (
        language == "en"
        and token.word in ("mr", "mrs")
        and (text[token.end :][:1] == "." or written.istitle())
    )
    is_dose = token.word == "mg" and any(other.word.isdigit() for other in (*before, *after[:1]))
    if is_title or is_dose:
        return False
    is_plain = language == "cs" or token.word != "mr"  # in English it is as often a valve's leak
    if token.has("capitals") and written.isupper() and is_plain:
        return True
    following = next(
        (other for other in after if not other.has("quiet", "dated", "during", "colon", "comma", "open")),
        None,
    )
    if token.has("capitals") and not written.isupper():
        direct = after[:1] if token.word == "uz" else (*before, *after[:1])
        return any(other.has("anatomy") if token.word == "uz" else other.tags & _SUPPORT for other in direct)
    if len(token.word) <= 3 and not written.isupper():
        return False
    needed = _SUPPORT
    if token.has("any_images"):
        needed = frozenset({"anatomy"})
    elif token.has("laboratory"):
        needed = frozenset({"anatomy", "shown", "date"})
    return any(other.tags & needed for other in (*before, following) if other)
