"""The analytes and the wording of laboratory summaries, from ``terminology/``."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from overread.assets import terminology
from overread.domain.values import Language
from overread.language.clinical.units import Substance
from overread.language.folding import fold
from overread.language.phrases import Phrases
from overread.language.stems import stem
from overread.language.vocabulary import Vocabulary, words_of

PHRASES = Phrases("lab")
ANALYTE, GROUP = "analyte:", "group:"
LANGUAGES: tuple[Language, ...] = ("en", "cs")
_SHORTEST_STEM = {"en": 4, "cs": 5}
_INFLECTED = {"plain", "test", "time", "contact", "foretells", "business"}
_MARKS = {"bare", "enquires", "follow_up"}
_NITROGEN_OF_UREA = 28.014
_URINE = re.compile(r"\burin|\bmoc[ie]?\b|^u[-_ ]")


def analyte(key: str) -> dict[str, Any]:
    entry: dict[str, Any] = terminology("analytes")["analytes"].get(key, {})
    return entry


def _analyte_terms() -> list[tuple[str, str]]:
    return [(ANALYTE + key, entry["names"]) for key, entry in terminology("analytes")["analytes"].items()]


@cache
def analytes() -> Vocabulary:
    return Vocabulary(_analyte_terms())


@cache
def wording(language: Language) -> Vocabulary:
    groups = [(GROUP + key, terms) for key, terms in terminology("analytes")["groups"].items()]
    return Vocabulary([*terminology("lab_summary")[language].items(), *_analyte_terms(), *groups])


@cache
def _senses(language: Language) -> Vocabulary:
    return Vocabulary(terminology("lab_summary")["senses"][language].items())


def senses_of(text: str, language: Language) -> frozenset[str]:
    words = text.split()
    found = next(_senses(language).find(words), None)
    return frozenset(found.meanings if found and found.end - found.start == len(words) else ())


def homograph(written: str) -> list[str]:
    """The kinds of a word that only its accents tell from another."""
    kinds: str = terminology("lab_summary")["homographs"].get(
        unicodedata.normalize("NFC", written.lower()), ""
    )
    return kinds.split()


@cache
def topics(key: str) -> Vocabulary:
    """The words that may explain this analyte."""
    about = terminology("analytes")["about"]
    return Vocabulary(
        (name, about[name]) for name in ("any", "classes", *analyte(key).get("about", "").split())
    )


@cache
def errands() -> Vocabulary:
    return Vocabulary(terminology("lab_summary")["errands"].items())


@cache
def urgency() -> Vocabulary:
    return Vocabulary(terminology("lab_summary")["urgency"].items())


@cache
def symbols() -> dict[str, str]:
    entries = terminology("analytes")["analytes"].items()
    return {symbol: key for key, entry in entries for symbol in entry.get("symbols", "").split()}


@cache
def endings(kind: str) -> tuple[str, ...]:
    return tuple(ending.strip() for ending in terminology("lab_summary")["endings"][kind].split(","))


@cache
def small_words(name: str) -> tuple[str, ...]:
    return tuple(word.strip() for word in terminology("lab_summary")["small_words"][name].split(","))


@cache
def naming(key: str) -> tuple[str, ...]:
    return tuple(fold(term.strip()) for term in terminology("analytes")["naming"][key].split(","))


def _root(word: str, language: Language) -> str:
    """The stem of a verb too, whatever its person and tense."""
    ending = next((each for each in endings(language) if word.endswith(each)), "")
    return stem(word.removesuffix(ending), language)


@cache
def _kinds_by_stem(language: Language) -> dict[str, set[str]]:
    kinds: dict[str, set[str]] = {}
    for kind, terms in terminology("lab_summary")[language].items():
        for term in terms.split(","):
            if (word := fold(term.strip())).isalpha():
                kinds.setdefault(_root(word, language), set()).add(kind)
    return kinds


def inflected(word: str, language: Language) -> set[str]:
    """The kinds of an unlisted form of a listed word, if no word with its stem can make a claim."""
    roots = {
        root
        for root in (stem(word, language), _root(word, language))
        if len(root) >= _SHORTEST_STEM[language]
    }
    kinds = {kind for root in roots for kind in _kinds_by_stem(language).get(root, ())}
    return kinds & _INFLECTED if kinds <= _INFLECTED | _MARKS else set()


def substance(key: str, name: str = "") -> Substance:
    entry = analyte(key)
    mass = (
        _NITROGEN_OF_UREA
        if key == "urea" and {*words_of(name)} & {"bun", "nitrogen"}
        else entry.get("molar_mass", 0)
    )
    return Substance(Decimal(str(mass)), entry.get("valence", 0))


def substance_named(words: Iterable[str]) -> Substance | None:
    key = analyte_of([name := " ".join(sorted(words))], [])
    return substance(key, name) if key else None


@cache
def spellings(table: str, name: str) -> tuple[str, ...]:
    return tuple(term.strip() for term in terminology("analytes")[table][name].split(","))


@cache
def _named_by(table: str) -> dict[str, str]:
    return {fold(term): name for name in terminology("analytes")[table] for term in spellings(table, name)}


def column_of(heading: str) -> str:
    """What a table's column holds; empty if it is not known."""
    words = words_of(heading[:60])
    return _named_by("columns").get(" ".join(words)) or _named_by("columns").get("_".join(words), "")


def flag_of(written: str) -> str:
    return _named_by("flags").get(fold(written), "")


def analyte_of(names: Sequence[str], codes: Sequence[str]) -> str | None:
    """By its name, which is what a summary's writer saw; else by its LOINC code."""
    return _analyte_of(tuple(names), tuple(codes))


@lru_cache(maxsize=5_000)
def _analyte_of(names: tuple[str, ...], codes: tuple[str, ...]) -> str | None:
    for name in names:
        if symbol := symbols().get(re.sub(r"^[SPB][-_ ]", "", name)):
            return symbol
        found = list(analytes().find(words_of(name)))
        keys = [key.removeprefix(ANALYTE) for term in found for key in term.meanings]
        is_ratio = {*words_of(name)} & {*naming("ratio")}
        if is_ratio and (len(set(keys)) > 1 or ("/" in name and all(f.end - f.start < 3 for f in found))):
            break  # neither of its two sides
        if keys:
            # "Cholesterol, LDL" is the narrower of the two.
            key = next((key for key in keys if analyte(key).get("stands_for") in keys), keys[0])
            return key if key.startswith("urine") or not _URINE.search(fold(name)) else f"urine {key}"
    entries = terminology("analytes")["analytes"].items() if codes else ()
    return next((key for key, entry in entries if {*entry["loinc"].split()} & {*codes}), None)


def polarity(text: str) -> str | None:
    """``positive`` or ``negative``, for a result given in words."""
    words = words_of(text[:200])
    meanings = {meaning for language in LANGUAGES for meaning in wording(language).meanings(words)}
    if "negative" in meanings or words[:1] == ("neg",):
        return "negative"
    return "positive" if "positive" in meanings or words[:1] in (("pos",), ("poz",)) else None
