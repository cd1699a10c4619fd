"""A JSON record as a flat list of fields, each with the words that would name it in a sentence."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from overread.assets import terminology
from overread.documents.source import is_prose
from overread.domain.documents import Excerpt
from overread.domain.values import Language
from overread.language.clinical.figures import Figure, find_figures, number
from overread.language.clinical.lexicon import items
from overread.language.clinical.terms import FIGURES, Cutter, Term, language_of
from overread.language.clinical.transcripts import Turn
from overread.language.folding import fold
from overread.language.quantities import Unit, read_unit
from overread.language.stems import stem

# FHIR identifiers and encoded content: their digits are no values, and their words name nothing.
_OPAQUE_KEYS = frozenset(
    {"id", "status", "system", "reference", "fullUrl", "url", "data", "div", "meta", "resourceType"}
)
_NAMING_KEYS = frozenset({"text", "display", "name", "coding"})
_KEY_WORD = re.compile(r"[A-ZÀ-Ž]?[^\W\dA-Z_]+|[A-Z]+(?![a-z])")


@dataclass(frozen=True, eq=False)
class Field:
    path: str
    value: Any
    name: tuple[str, ...] = ()
    """The words of its own key."""
    group: tuple[str, ...] = ()
    """The words of the key above."""
    labels: frozenset[str] = frozenset()
    """Those of every key on its path."""
    owner: frozenset[str] = frozenset()
    """Those of what names the list item that it belongs to: a drug's name, for its dose."""
    in_list: bool = False
    figures: tuple[Figure, ...] = ()

    @property
    def shown(self) -> str:
        return self.value if isinstance(self.value, str) else json.dumps(self.value, ensure_ascii=False)

    @property
    def excerpt(self) -> Excerpt:
        return Excerpt(text=self.shown, reference=self.path)

    @property
    def truth(self) -> bool | None:
        if isinstance(self.value, str):
            return next(
                (answer == "yes" for answer in ("yes", "no") if fold(self.value) in keys(answer)), None
            )
        return self.value if isinstance(self.value, bool) else None


@cache
def keys(name: str) -> frozenset[str]:
    return frozenset(map(fold, items(terminology("records")["keys"][name])))


def label(term: Term) -> str:
    """One form for a word of a key or of a sentence, whatever its ending, synonym or language."""
    return _synonyms().get(term.words[-1] if len(term.words) == 1 else "") or _synonyms().get(
        key := _key(term), key
    )


def _key(term: Term) -> str:
    return term.key or " ".join(term.words)


@lru_cache(maxsize=20_000)
def terms_of(text: str, language: Language) -> tuple[Term, ...]:
    sentences = Cutter(text, language_of(text, language), written=True).sentences(
        [Turn(0, len(text), "")], bare=True
    )
    return tuple(term for sentence in sentences for term in sentence.terms)


@lru_cache(maxsize=20_000)
def labels_of(text: str, language: Language) -> tuple[str, ...]:
    terms = (
        term for term in terms_of(text, language) if term.kind not in FIGURES and term.words[0].isalpha()
    )
    return tuple(label(term) for term in terms if " ".join(term.words) not in keys("empty"))


def key_words(key: str) -> str:
    """``hasOutdoorPool`` and ``has_outdoor_pool`` are the same three words."""
    return " ".join(_KEY_WORD.findall(key)).lower()


@cache
def _synonyms() -> dict[str, str]:
    found: dict[str, str] = {}
    for row in map(items, terminology("records")["synonyms"]):
        name = _key(terms_of(row[0], "en")[0])
        for word in map(fold, row):
            found |= dict.fromkeys((word, stem(word, "en"), stem(word, "cs")), name)
    return found


def read_fields(record: Any, language: Language) -> list[Field]:
    """Every field but the free text. A list also gives a field for its length."""
    fields = list(_walk(Field("", record), language, None, False))
    # The word that several keys open with names the record's subject, not any one field.
    names = {field.name for field in fields} | {field.group for field in fields}
    openers = Counter(name[0] for name in names if len(name) > 1)

    def own(name: tuple[str, ...]) -> tuple[str, ...]:
        return name[1:] if len(name) > 1 and openers[name[0]] > 1 else name

    shortened = Counter(map(own, names))
    return [
        replace(field, name=own(field.name), group=own(field.group))
        if not field.figures and shortened[own(field.name)] == 1
        else field
        for field in fields
    ]


def _walk(at: Field, language: Language, unit: Unit | None, in_fhir: bool) -> Iterator[Field]:
    value = at.value
    if isinstance(value, dict):
        in_fhir = in_fhir or "resourceType" in value
        units = (
            read_unit(child) for key, child in value.items() if key in keys("unit") and isinstance(child, str)
        )
        unit = next(units, None)
        named = at.in_list or "resourceType" in value
        owner = (
            at.owner.union(*(labels_of(name, language) for name in _names(value, 0))) if named else at.owner
        )
        for key, child in value.items():
            if not (in_fhir and key in _OPAQUE_KEYS):
                words = key_words(
                    key.partition("/")[0] if isinstance(child, dict) and "resourceType" in child else key
                )
                name, path = labels_of(words, language), f"{at.path}.{key}" if at.path else key
                field = Field(path, child, name, at.name, at.labels | {*name}, owner, at.in_list)
                yield from _walk(field, language, _unit_in(words) or unit, in_fhir)
    elif isinstance(value, list):
        yield replace(at, path=f"{at.path}.length", value=len(value), figures=(number(Decimal(len(value))),))
        for index, child in enumerate(value):
            yield from _walk(
                replace(at, path=f"{at.path}[{index}]", value=child, in_list=True), language, unit, in_fhir
            )
    elif isinstance(value, str):
        if not is_prose(value):
            yield replace(at, figures=_figures(value, language) if any(map(str.isdigit, value)) else ())
    else:
        yield (
            at
            if isinstance(value, bool | None)
            else replace(at, figures=(number(Decimal(str(value)), unit),))
        )


@lru_cache(maxsize=5_000)
def _figures(value: str, language: Language) -> tuple[Figure, ...]:
    return tuple(find_figures(value, language, exact=True))


def _unit_in(words: str) -> Unit | None:
    """That of ``weight_kg`` or ``glucose_mg_dl``."""
    after = words.split()[1:]
    return read_unit("/".join(after[-2:])) or read_unit(after[-1]) if after else None


def _names(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, str) and not is_prose(value) and not read_unit(value):
        yield value
    elif isinstance(value, list) and depth:
        yield from (name for child in value for name in _names(child, depth))
    elif isinstance(value, dict):
        for key, child in value.items():
            if key not in _OPAQUE_KEYS and (depth == 0 or key in _NAMING_KEYS):
                yield from _names(child, depth + 1)
