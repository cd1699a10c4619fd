"""What the name of an exam says: modality, body regions and side, in Czech or English."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from overread.assets import terminology
from overread.domain.values import Wording
from overread.language import anatomy
from overread.language.anatomy import Side, covers, opposite
from overread.language.vocabulary import Vocabulary, words_of

# Some systems drop the space after the modality: "CTchest".
_GLUED = re.compile(r"\b(CT|MRI?|NM|US|XR)(?=[a-z]{3})")
# The R of a product's name, such as "R2", is no side.
_PRODUCT = re.compile(r"\bR(?=[0-9]\b)")
# A hybrid exam goes by its first half, and "MAM US breast" is an ultrasound in the mammography department.
_PRECEDENCE = ("PT", "NM", "BMD", "MR", "CT", "US", "MG", "XA", "RF", "DX")
_MOST_MENDED = 12  # words; a longer text is no exam's name


@dataclass(frozen=True)
class ExamReading:
    """What is not known is ``None`` or empty."""

    modality: str | None = None
    regions: frozenset[str] = frozenset()
    """Ids from ``terminology/anatomy.toml``."""
    side: Side | None = None
    traits: frozenset[str] = frozenset()
    """The kind of exam, such as ``screening`` or ``procedure``."""


@dataclass(frozen=True)
class _Words:
    named: Vocabulary
    leading: Vocabulary
    implied: Vocabulary
    traits: Vocabulary
    kinds: Vocabulary
    codes: dict[str, str]
    code_parts: frozenset[str]


@cache
def _words() -> _Words:
    lexicon = terminology("modalities")
    rows = lexicon["modalities"]

    def column(*keys: str) -> Vocabulary:
        return Vocabulary((code, row.get(key, "")) for code, row in rows.items() for key in keys)

    return _Words(
        named=column("en", "cs"),
        leading=column("leading"),
        implied=column("implied"),
        traits=Vocabulary(lexicon["traits"].items()),
        kinds=Vocabulary(
            (key, lexicon[key]) for key in ("any_imaging", "never_imaging", "not_imaging", "filler")
        ),
        codes={code: ours for ours, row in rows.items() for code in row["codes"]},
        code_parts=frozenset(words_of(lexicon["code_parts"])),
    )


def modality_code(code: str) -> str | None:
    """Our code for a DICOM or HL7 table 0074 one; none for what is not an imaging modality (SR, LAB)."""
    return _words().codes.get(code.strip().upper())


def modality_name(modality: str) -> Wording:
    row = terminology("modalities")["modalities"].get(modality)
    return Wording(**row["name"]) if row else Wording(cs=modality, en=modality)


def like_modalities(modality: str) -> Sequence[str]:
    """The modalities whose images stand in for this one's."""
    like: list[str] = terminology("modalities")["modalities"].get(modality, {}).get("like", [modality])
    return like


def modalities_in(words: Sequence[str]) -> list[str]:
    """Every modality that the words name outright. PET/CT gives both."""
    return sorted(_words().named.meanings(words), key=_PRECEDENCE.index)


@lru_cache(maxsize=8192)
def read_exam(description: str, *, modality: str | None = None, body_site: str = "") -> ExamReading:
    """Read an exam's name. A given ``modality`` wins over the words; ``body_site`` adds to them."""
    words, site = _split(description), words_of(body_site)
    blanket = anatomy.names_any_region(words)
    if not blanket and not anatomy.named_regions(site):
        words = _legible(words)
    stated = (modality_code(modality) or modality) if modality else _named(words)
    modality = stated or _implied(words)
    if modality == "DX" and not (stated or site or _shown(words)):
        modality = None  # "snímky" and "films" of no body part are images of any kind
    traits = frozenset(_words().traits.meanings(words))
    told = () if blanket else words
    named = anatomy.named_regions(told) | anatomy.named_regions(site)
    shown = named or anatomy.hinted_regions(told + site) or _shown(_legible(site))
    regions = _regions(shown, modality, traits, staging=anatomy.names_a_disease(words))
    side = anatomy.named_side(site) or anatomy.named_side(anatomy.before_history(words), regions)
    return ExamReading(modality, regions, side, traits)


def is_imaging(text: str) -> bool:
    """Whether an order or a statement's line is for imaging, as far as its words tell."""
    words = _split(text)
    kinds = _words().kinds.meanings(words)
    if "never_imaging" in kinds:
        return False
    legible = _legible(words)
    if _words().named.meanings(legible):
        return True
    has_region = bool(_shown(legible))
    if has_region and _named(words):
        return True
    endings = tuple(terminology("modalities")["not_imaging_endings"])
    if "not_imaging" in kinds or (not _implied(words) and any(word.endswith(endings) for word in words)):
        return False
    modality = _named(words) or _implied(words)
    # "AP" or "view" alone could be anything, and "Mg" is magnesium.
    if "any_imaging" in kinds or (modality and (has_region or modality not in ("DX", "MG", "RF"))):
        return True
    # Radiology systems often give the body part alone: "Chest", "NECK SOFT TISSUE".
    if has_region and "^" in text:  # a scanner's protocol, as DICOM writes it
        return True
    known = anatomy.anatomical_positions(words) | _words().kinds.positions(words)
    return has_region and all(at in known or word.isdigit() for at, word in enumerate(words))


def names_nothing(text: str) -> bool:
    """Whether the words give at most a modality, as in "CT with contrast"."""
    words = _split(text)
    return len(_words().named.positions(words) | _words().kinds.positions(words)) == len(words)


def same_anatomy(a: ExamReading, b: ExamReading) -> bool | None:
    """Whether by region and side the two could be one exam; none if either names no region."""
    if opposite(a.side, b.side):
        return False
    if not a.regions or not b.regions:
        return None
    return covers(a.regions, b.regions) or covers(b.regions, a.regions)


def repeats(order: ExamReading, prior: ExamReading) -> bool:
    """Whether the prior, in the same modality, already covers what the order asks for."""
    if not order.modality or order.modality != prior.modality or not order.regions:
        return False
    if {"procedure", "planning"} & (order.traits | prior.traits):
        return False
    one_sided = prior.side in ("left", "right") and any(anatomy.regions()[r].paired for r in order.regions)
    if one_sided and order.side not in (None, prior.side):
        return False
    # A scan of the chest takes in the heart, but is no cardiac study.
    special = order.regions & set(terminology("anatomy")["own_exam"])
    return covers(prior.regions, order.regions) and special <= prior.regions


def _split(text: str) -> tuple[str, ...]:
    return words_of(_GLUED.sub(r"\1 ", _PRODUCT.sub("", text)))


def _shown(words: Sequence[str]) -> frozenset[str]:
    return anatomy.named_regions(words) or anatomy.hinted_regions(words)


def _legible(words: tuple[str, ...]) -> tuple[str, ...]:
    """The words as they were meant, if as written they give no region, or no level of the spine."""
    if not 0 < len(words) <= _MOST_MENDED or (shown := _shown(words)) - {"spine"}:
        return words
    known = _words()
    vocabularies = (known.named, known.implied, known.traits, known.kinds)
    understood = {at for one in vocabularies for at in one.positions(words)}
    mended = anatomy.mended(words, understood, known.code_parts)
    return mended if _shown(mended) - shown else words


def _named(words: Sequence[str]) -> str | None:
    return _foremost(_words().named.meanings(words)) or _foremost(_words().leading.meanings(words[:1]))


def _implied(words: Sequence[str]) -> str | None:
    return _foremost(_words().implied.meanings(words))


def _foremost(modalities: Sequence[str]) -> str | None:
    return min(modalities, key=_PRECEDENCE.index, default=None)


def _regions(
    named: frozenset[str], modality: str | None, traits: frozenset[str], *, staging: bool
) -> frozenset[str]:
    lexicon = terminology("anatomy")
    if modality in lexicon["always"]:
        return frozenset(lexicon["always"][modality])
    found = set(named)
    if not named or (staging and not covers(frozenset(lexicon["staging"]["except"]), named)):
        found.update(lexicon["usually"].get(modality, ()))
    if limbs := next((limbs for trait, limbs in lexicon["vessels"].items() if trait in traits), None):
        found = {limbs.get(anatomy.regions()[region].lineage[-1], region) for region in found}
    for region in found & lexicon["outweighs"].keys():
        found -= set(lexicon["outweighs"][region])
    return frozenset(found)
