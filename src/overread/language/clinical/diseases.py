"""Which diagnosis is a kind of which, by MeSH, ICD-10-CM and the Disease Ontology.

``terminology/diseases.tsv.gz`` holds their names and parents, compiled by ``scripts/compile_diseases.py``.
"""

import gzip
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache

from overread.assets import asset, terminology
from overread.domain.errors import BadInput
from overread.language.clinical.lexicon import groups, items, listed, singular, words_of

FORMAT = "overread-diseases 1"

Name = frozenset[str]
"""A name's words in no order, so that "anemia, iron-deficiency" is "iron deficiency anemia"."""


@lru_cache(maxsize=20_000)
def _normal(word: str) -> tuple[str, ...]:
    word = singular(word.lstrip("'"))
    if word in ("cancer", "malignancy"):
        return "malignant", "neoplasm"
    if not word[:1].isalnum() or word in listed("diagnoses", "names", "ignored"):
        return ()
    return (groups("diagnoses", "names", "same").get(word, word),)


def name_of(words: Iterable[str]) -> Name:
    return frozenset(normal for word in words for normal in _normal(word))


def spelled(name: Name) -> str:
    return " ".join(sorted(name))


@dataclass
class Diseases:
    """Concepts are short strings, and lists of them one string, which halves the memory."""

    concepts: dict[str, str] = field(default_factory=dict)
    parents: dict[str, str] = field(default_factory=dict)
    vocabulary: set[str] = field(default_factory=set)

    def named(self, name: Name) -> frozenset[str]:
        return frozenset(self.concepts.get(spelled(name), "").split())

    def ancestors(self, concepts: Iterable[str]) -> frozenset[str]:
        found: set[str] = set()
        waiting = list(concepts)
        while waiting:
            new = set(self.parents.get(waiting.pop(), "").split()) - found
            found |= new
            waiting += new
        return frozenset(found)

    def include(self, phrase: str, others: Iterable[str] = ()) -> set[str]:
        """A concept of our own, which is also whatever the terminologies know by these spellings."""
        name, own = name_of(words_of(phrase)), phrase.replace(" ", "_")
        known = {own}.union(*(self.named(name_of(words_of(each))) for each in (phrase, *others)))
        self.concepts[spelled(name)] = " ".join(sorted(known))
        self.vocabulary |= name
        return known


@cache
def diseases() -> Diseases:
    known = Diseases()
    path = asset("terminology", "diseases.tsv.gz")
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        if next(lines).strip() != FORMAT:
            raise BadInput(f"{path.name} is not in the format {FORMAT!r}; compile it again")
        for line in lines:
            kind, key, values = line.rstrip("\n").split("\t")
            (known.concepts if kind == "name" else known.parents)[key] = values
    known.vocabulary.update(word for name in known.concepts for word in name.split())
    ours = terminology("notes/diagnoses")
    for key, spellings in ours["diagnosis"].items():
        known.include(key, (other for other in items(spellings.get("en", "")) if len(other) > 4))
    for wider, kinds in ours["narrower"].items():
        above = known.include(wider)
        for concept in {concept for kind in items(kinds) for concept in known.include(kind)} - above:
            known.parents[concept] = " ".join([known.parents.get(concept, ""), *above])
    return known
