"""What the learned reader sees of a sentence: its words, where they stand, and what the lexicon calls them.

A cue is a role and a word. Its features are the word and, for most roles, its character n-grams, which is
what carries over to declensions, typos and words that were run together.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from math import sqrt
from zlib import crc32

from overread.language.folding import fold
from overread.language.mentions.sentence import OUTCOME, Anchor, Sentence
from overread.language.mentions.tokens import Token

Cue = tuple[str, str, float]
"""A role, a word, and how much it counts."""

_WORD = re.compile(r"[a-z]+|[0-9]+|[?%/+]")
_GRAMS = (3, 4, 5)
_LONGEST_WORD = 24
_REACH = 24
_SITE_SCALE = 3
_CLAUSE_ENDS = ("comma", "stop", "breaks")
# Roles whose words are taken whole.
_WHOLE = "="


def features(role: str, word: str) -> list[tuple[int, float]]:
    """Each feature's hash and value."""
    found = [(crc32(f"{role} {word}".encode()), 1.0)]
    if not role.startswith(_WHOLE):
        marked = f"<{word[:_LONGEST_WORD]}>"
        grams = [marked[at : at + size] for size in _GRAMS for at in range(len(marked) - size + 1)]
        found += [(crc32(f"{role}:{gram}".encode()), 1.5 / sqrt(len(grams))) for gram in grams]
    return found


def words_in(text: str) -> list[str]:
    return ["0" if word[0].isdigit() else word for word in _WORD.findall(fold(text))]


def of_passage(text: str) -> list[Cue]:
    return [("passage", word, 1.0) for word in dict.fromkeys(words_in(text))]


def passage_features(text: str) -> dict[int, float]:
    """For a site's own correction: by words alone, and of the same size whatever the passage's length."""
    found = dict(
        feature for word in words_in(text) if word.isalpha() for feature in features("passage", word)
    )
    size = sqrt(sum(value * value for value in found.values())) / _SITE_SCALE
    return {key: value / size for key, value in found.items()}


def of_word(tokens: Sequence[Token], at: int, text: str) -> list[Cue]:
    """For telling whether a word names an exam."""
    cues = _own(tokens[at], text)
    for step in (-2, -1, 1, 2):
        if 0 <= at + step < len(tokens):
            other = tokens[at + step]
            cues += _said(f"{step}" if abs(step) == 1 else f"={step}", other, text, 0.7)
            cues += _tags(f"={step} tag", other, 0.5)
        else:
            cues.append((f"={step}", "", 0.5))
    near = tokens[max(0, at - _REACH) : at + _REACH]
    cues += [("near", _spelling(other), 0.3) for other in near if other is not tokens[at]]
    return cues + [("=near tag", tag, 0.3) for tag in {tag for other in near for tag in other.tags}]


def of_exam(tokens: Sequence[Token], at: int, text: str) -> list[Cue]:
    """For telling an exam's modality and region."""
    cues = _own(tokens[at], text)
    for side in (tokens[max(0, at - _REACH) : at][::-1], tokens[at + 1 : at + _REACH]):
        for distance, token in enumerate(side):
            cues += _said("beside" if distance < 3 else "near", token, text, 0.8 if distance < 3 else 0.5)
    return cues


def of_status(
    sentence: Sentence, anchor: Anchor, text: str, by_rules: str | None, *, relative: bool
) -> list[Cue]:
    """For telling whose exam it is and whether it was made. The rules' answer is one cue among the rest."""
    cues = [*_said("own", anchor.token, text, 0.5), ("=rules", by_rules or "", 1.0)]
    cues += [("=relative", "", 3.0)] * relative + [("passage", word, 0.4) for _, word, _ in of_passage(text)]
    tail = {tag for token in sentence.tail(anchor) for tag in token.tags}
    cues.append(
        (
            "=bare",
            f"{by_rules} {bool(anchor.dates)} {bool(anchor.cues)} {bool(tail & {*OUTCOME, 'colon', 'dash'})}",
            1.5,
        )
    )
    cues += [("=cue", tag, 0.7) for at in anchor.cues for tag in sentence.tokens[at].tags]
    cues += [("=date", _kind_of_date(sentence.tokens[at]), 0.7) for at in anchor.dates[:1]]
    cues += _side("before", sentence.before(anchor.at, _REACH), text)
    return cues + list(_side("after", sentence.tokens[anchor.at + 1 : anchor.at + _REACH], text))


def _side(name: str, nearest_first: Iterable[Token], text: str) -> Iterator[Cue]:
    """Words count for less beyond the exam's own clause, and for little beyond another exam."""
    zone, weight, last = "clause", 0.7, ""
    for distance, token in enumerate(nearest_first):
        if token.has("exam") and distance:
            zone, weight = "other", 0.25
        elif token.has(*_CLAUSE_ENDS) and zone == "clause":
            zone, weight = "sentence", 0.45
        yield from _said(f"{name} {zone}", token, text, weight)
        yield from _said("anywhere", token, text, weight * 0.8)
        yield from _tags(f"={name} {zone} tag", token, weight * 0.7)
        if distance < 2:
            yield f"={name} {distance}", _spelling(token), 0.7
            yield from _tags(f"={name} {distance} tag", token, 0.5)
        if zone != "other":
            yield f"={name} pair", f"{last} {_spelling(token)}", weight * 0.7
        last = _spelling(token)


def _own(token: Token, text: str) -> list[Cue]:
    written = text[token.start : token.end]
    shape = "A" if written.isupper() else "Aa" if written.istitle() else "a" if written.islower() else "aA"
    return [*_said("own", token, text, 1.5), ("=shape", shape, 0.5), *_tags("=own tag", token, 0.7)]


def _said(role: str, token: Token, text: str, weight: float) -> list[Cue]:
    if token.end - token.start == len(token.word) or not token.word.isalpha():
        return [(role, _spelling(token), weight)]
    return [(role, word, weight) for word in words_in(text[token.start : token.end])]


def _tags(role: str, token: Token, weight: float) -> list[Cue]:
    return [(role, tag, weight) for tag in token.tags]


def _spelling(token: Token) -> str:
    return "0" if token.word[0].isdigit() else token.word


def _kind_of_date(token: Token) -> str:
    phrase = token.phrase
    if phrase is None:
        return "relative"
    if phrase.shift:
        return "ahead" if phrase.shift[0] > 0 else "back"
    return "no year" if phrase.lacks_year else "year"
