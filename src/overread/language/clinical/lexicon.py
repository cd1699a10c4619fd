"""The clinical words of ``terminology/notes/``, looked up whatever their endings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from overread.assets import terminology
from overread.domain.values import Language
from overread.language.folding import fold
from overread.language.stems import stem

WORD = re.compile(
    r"[^\W\d_]\w*?(?=n['’]t\b)|n['’]t\b|['’](?:s|m|re|ve|d|ll|cause)\b|\d+(?:[.,]\d+)*|[^\W_]+|\S"
)
_LONGEST_WORD = 40
_TABLES = {
    "grammar": ("narrowing", "relative", "word"),
    "findings": ("finding", "denied", "procedure"),
    "diagnoses": ("qualifier", "diagnosis"),
    "anatomy": ("side", "side-after", "site"),
    "medicines": ("allergen", "frequency", "action", "measure"),
}
# Their words are too short, or too like others, to be cut down to a stem.
_SPELLED_OUT = ("side", "side-after", "frequency", "narrowing")


class Meaning(NamedTuple):
    kind: str
    """The table that lists it, or its role in the grammar."""
    key: str
    """The same for all spellings, in both languages."""


def items(listed: str) -> list[str]:
    return [item for part in listed.split(",") if (item := part.strip())]


def spell(word: str) -> str:
    """A folded word as the lexicon spells it."""
    word = word.replace("’", "'")
    return "not" if word == "n't" else word


def words_of(phrase: str) -> tuple[str, ...]:
    return tuple(spell(word) for word in WORD.findall(fold(phrase)))


def singular(word: str) -> str:
    if len(word) < 4 or not word.endswith("s") or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith(("shes", "sses", "xes")):
        return word[:-2]
    return word[:-3] + "y" if word.endswith("ies") else word[:-1]


@dataclass
class Lexicon:
    language: Language
    exact: dict[tuple[str, ...], Meaning] = field(default_factory=dict)
    stems: dict[tuple[str, ...], Meaning] = field(default_factory=dict)
    beginnings: dict[str, Meaning] = field(default_factory=dict)
    reach: dict[str, int] = field(default_factory=dict)
    """For a stem, the length of the longest phrase that it opens."""
    vocabulary: set[str] = field(default_factory=set)

    def add(self, phrase: str, meaning: Meaning, *, exact: bool) -> None:
        if phrase.endswith("*"):
            self.beginnings[fold(phrase[:-1])] = meaning
            return
        words = words_of(phrase)
        self.vocabulary.update(word for word in words if word.isalpha())
        spellings = [words, tuple(word for word in words if word != "-")]
        for spelling in spellings:
            stems = tuple(stem(word, self.language) for word in spelling)
            self.exact.setdefault(spelling, meaning)
            if not exact:
                self.stems.setdefault(stems, meaning)
            self.reach[stems[0]] = max(self.reach.get(stems[0], 0), len(stems))

    def match(self, words: Sequence[str], stems: Sequence[str], at: int) -> tuple[Meaning | None, int]:
        """The longest entry that starts at word ``at``, and its length in words."""
        for length in range(min(self.reach.get(stems[at], 0), len(words) - at), 0, -1):
            here = slice(at, at + length)
            if meaning := self.exact.get(tuple(words[here])) or self.stems.get(tuple(stems[here])):
                return meaning, length
        return self.guess(words[at]), 1

    def guess(self, word: str) -> Meaning | None:
        """What an unlisted word is, by how it begins or ends."""
        if len(word) > _LONGEST_WORD:
            return None
        for length in range(len(word) if self.beginnings else 0, 2, -1):
            if meaning := self.beginnings.get(word[:length]):
                return meaning
        if self.language == "cs" and word.startswith("ne") and len(word) > 4:
            root = word[2:]
            meaning = self.stems.get((stem(root, "cs"),)) or self.guess(root)
            if meaning and meaning.kind in ("finding", "action"):
                return Meaning("denied", meaning.key) if meaning.kind == "finding" else Meaning("absent", "")
        base = singular(word) if self.language == "en" else word
        for kind, endings in _endings():
            if len(base) > 6 and base.endswith(endings) and not base.endswith("gnosis"):
                return Meaning(kind, stem(word, self.language))
        return None


@cache
def _endings() -> list[tuple[str, tuple[str, ...]]]:
    findings, medicines = terminology("notes/findings"), terminology("notes/medicines")
    return [
        ("procedure", tuple(items(findings["procedure_endings"]))),
        ("finding", tuple(items(findings["endings"]))),
        ("drug", tuple(items(medicines["endings"]))),
    ]


@cache
def lexicon(language: Language) -> Lexicon:
    known = Lexicon(language)
    for role, spellings in terminology("notes/grammar")["role"].items():
        for phrase in items(spellings.get(language, "")):
            known.add(phrase, Meaning(role, ""), exact=True)
    for meaning, phrase in _entries(language):
        # "Handed" is no hand, and "heading" no head.
        english_site = language == "en" and meaning.kind == "site"
        spelled_out = meaning.kind in _SPELLED_OUT or meaning.key in listed("grammar", "words", "spelled_out")
        known.add(phrase, meaning, exact=english_site or spelled_out)
        if english_site:
            known.add(phrase + "s", meaning, exact=True)
    return known


def _entries(language: Language) -> Iterator[tuple[Meaning, str]]:
    for name, kinds in _TABLES.items():
        for kind in kinds:
            for key, spellings in terminology(f"notes/{name}")[kind].items():
                named = language == "en" and kind not in ("denied", "side-after") and not key[0].isdigit()
                for phrase in [key] * named + items(spellings.get(language, "")):
                    yield Meaning(kind, key), phrase
    for key, others in terminology("notes/medicines")["drug"].items():
        for phrase in (key, *items(others)):
            yield Meaning("drug", key), phrase


def is_clinical(word: str) -> bool:
    """Whether a folded word names a medicine, a finding or a part of the body, in either language."""
    meanings = (lexicon(language).exact.get((word,)) for language in ("cs", "en"))
    return any(meaning and meaning.kind in ("drug", "finding", "diagnosis", "site") for meaning in meanings)


@cache
def listed(name: str, *path: str) -> frozenset[str]:
    """One list of a file in ``terminology/notes/``, folded."""
    value = terminology(f"notes/{name}")
    for key in path:
        value = value.get(key, "")
    return frozenset(fold(item) for item in items(str(value)))


@cache
def keys_listed(name: str, *path: str) -> frozenset[str]:
    """Such a list as the keys of terms: an entry's name, or the stem of a word that has no entry."""
    return listed(name, *path).union(stem(word, "en") for word in listed(name, *path))


@cache
def groups(name: str, *path: str) -> dict[str, str]:
    """A table of lists, turned round: for each folded item, the name of its list."""
    table = terminology(f"notes/{name}")
    for key in path:
        table = table[key]
    return {fold(item): group for group, members in table.items() for item in items(members)}
