"""What a diagnosis says: whether it is a cancer, which, and where imaging looks for it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise

from overread.assets import terminology
from overread.domain.chart import Diagnosis, Trigger
from overread.domain.dates import PartialDate
from overread.domain.values import Wording
from overread.language import anatomy
from overread.language.anatomy import Side, covers, opposite
from overread.language.exams import read_exam
from overread.language.vocabulary import Vocabulary, words_of

_ICD10 = re.compile(r"([A-Z][0-9]{2})\.?([0-9][0-9A-Z]{0,3})?")
# In running text "C50" is a code, but "C5" is a vertebra and "B12" a vitamin.
_ICD10_IN_TEXT = re.compile(r"\b[CD][0-9]{2}(?:\.?[0-9]{1,2})?\b")
_QUIET_DAYS = 180
_TRUNK = frozenset({"chest", "abdomen", "pelvis"})


@dataclass(frozen=True)
class DiagnosisReading:
    cancer: bool = False
    icd10: str | None = None
    """As coded, or else the usual code of the cancer that the words name."""
    regions: frozenset[str] = frozenset()
    """The organ, and for a cancer the regions where it is staged."""
    side: Side | None = None
    kind: str | None = None
    """The cancer's id in ``terminology/cancers.toml``."""
    organ: str | None = None
    """The region that it starts in."""
    secondary: bool = False


@cache
def _words() -> dict[str, Vocabulary]:
    lexicon = terminology("cancers")
    columns = {
        key: Vocabulary((kind, row.get(key, "")) for kind, row in lexicon["cancers"].items())
        for key in ("sites", "names")
    }
    return columns | {
        key: Vocabulary([(key, lexicon[key])])
        for key in ("malignant", "shorthand", "not_a_cancer", "secondary", "relapse")
    }


def cancer_named(words: Sequence[str], *, sure: bool = False) -> list[str]:
    """The cancers whose name or organ is among the words. If ``sure``, an organ needs a word for cancer."""
    organs = not sure or _words()["malignant"].meanings(words)
    return _words()["names"].meanings(words) + (_words()["sites"].meanings(words) if organs else [])


def cancer_name(kind: str) -> Wording:
    return Wording(**terminology("cancers")["cancers"][kind]["name"])


@lru_cache(maxsize=2048)
def read_diagnosis(d: Diagnosis) -> DiagnosisReading:
    lexicon = terminology("cancers")
    text = " ; ".join([d.text, *(coding.display or "" for coding in d.codings)])
    words = words_of(text)
    said = {key: vocabulary.meanings(words) for key, vocabulary in _words().items()}
    code, named = _code(d, text), anatomy.named_regions(words)
    side = anatomy.named_side(words, named)
    # A Z code gives the reason for a visit, such as follow-up, and leaves the disease to the words.
    if code and code[0] == "Z" and said["sites"] + said["names"]:
        code = None
    if code:
        cancer = _among(code, lexicon["icd10"])
        secondary = _among(code, lexicon["icd10_secondary"])
    else:
        cancer = (
            bool(said["names"] or said["malignant"] or (said["shorthand"] and said["sites"]))
            and not said["not_a_cancer"]
        )
        secondary = cancer and _is_metastasis(words)
    if not cancer:
        return DiagnosisReading(icd10=code, regions=named, side=side)
    if secondary:
        return DiagnosisReading(True, code or "C79", named or _TRUNK, side, secondary=True)
    coded = [kind for kind, row in lexicon["cancers"].items() if code and _among(code, row["icd10"])]
    kind = next(iter(coded + said["names"] + said["sites"]), None)
    if kind is None:
        return DiagnosisReading(True, code, named, side)
    row = lexicon["cancers"][kind]
    extra = named if row.get("anywhere") or said["secondary"] else frozenset()
    organ = next(iter(row["regions"]), None)
    return DiagnosisReading(
        True, code or row["icd10"][0], frozenset(row["regions"]) | extra, side, kind, organ
    )


def cancers_of(trigger: Trigger, diagnoses: Sequence[Diagnosis]) -> list[Diagnosis]:
    """The records of the cancer that the trigger is about: of several, if nothing tells them apart."""
    cancers = [d for d in dict.fromkeys((*trigger.reasons, *diagnoses)) if read_diagnosis(d).cancer]
    primaries = [d for d in cancers if read_diagnosis(d).kind]
    exam = read_exam(trigger.description, modality=trigger.modality, body_site=trigger.body_site)
    sites = cancer_named(words_of(trigger.description))

    def shows(regions: Iterable[str | None]) -> bool:
        wanted = frozenset(filter(None, regions))
        return any(covers(wanted, [region]) for region in exam.regions) or any(
            covers(exam.regions, [region]) for region in wanted
        )

    chosen = (
        [d for d in primaries if d in trigger.reasons]
        or [d for d in primaries if read_diagnosis(d).kind in sites]
        or [d for d in primaries if shows([read_diagnosis(d).organ])]
        or [d for d in primaries if shows(read_diagnosis(d).regions)]
        or [d for d in primaries if read_diagnosis(d).organ]
        or primaries
    )
    readings = [read_diagnosis(d) for d in chosen]
    return [d for d in cancers if not readings or any(_same_cancer(read_diagnosis(d), r) for r in readings)]


def index_date(trigger: Trigger, diagnoses: Sequence[Diagnosis]) -> PartialDate | None:
    """The first record of the cancer that the trigger is about. Of two cancers, the later one is meant."""
    return min((d.date for d in _one_cancer(trigger, diagnoses) if d.date), default=None)


def relapse_date(trigger: Trigger, diagnoses: Sequence[Diagnosis]) -> PartialDate | None:
    """When that cancer was last recorded as back or as spread, if that was well after its first record."""
    returned = [
        d.date
        for d in _one_cancer(trigger, diagnoses)
        if d.date and (read_diagnosis(d).secondary or _words()["relapse"].meanings(words_of(d.text)))
    ]
    # A diagnosis is recorded again at each visit. A relapse begins with the first after a quiet spell.
    days = sorted([*returned, *filter(None, [index_date(trigger, diagnoses)])])
    return next(
        (b for a, b in reversed(list(pairwise(days))) if (b.earliest - a.latest).days > _QUIET_DAYS), None
    )


def icd10_codes(trigger: Trigger, diagnoses: Sequence[Diagnosis]) -> tuple[str, ...]:
    """The codes of that cancer, those of its metastases last."""
    readings = sorted(map(read_diagnosis, _one_cancer(trigger, diagnoses)), key=lambda r: r.kind is None)
    return tuple(dict.fromkeys(reading.icd10 for reading in readings if reading.icd10))


def _one_cancer(trigger: Trigger, diagnoses: Sequence[Diagnosis]) -> list[Diagnosis]:
    records = cancers_of(trigger, diagnoses)
    by_kind: dict[str, list[Diagnosis]] = {}
    for record in records:
        if kind := read_diagnosis(record).kind:
            by_kind.setdefault(kind, []).append(record)
    if not by_kind:
        return records
    latest = max(by_kind.values(), key=lambda group: min((d.date for d in group if d.date), default=""))
    others = [d for d in records if not read_diagnosis(d).kind]
    # A record that names no organ may belong to the other cancer, so it dates this one only if it is alone.
    alone = len({read_diagnosis(d).kind for d in (*diagnoses, *trigger.reasons)} - {None}) == 1
    return latest + others if alone or not any(d.date for d in latest) else latest


def _same_cancer(record: DiagnosisReading, chosen: DiagnosisReading) -> bool:
    if record.kind is None:
        return True
    kinds = {record.kind, chosen.kind}
    return (len(kinds) == 1 or kinds == {"colon", "rectum"}) and not opposite(record.side, chosen.side)


def _is_metastasis(words: Sequence[str]) -> bool:
    """In "liver metastases" the organ is where it spread to; in "lung cancer with metastases" it is not."""
    spread = next(_words()["secondary"].find(words), None)
    if spread is None:
        return False
    before = words[: spread.start]
    return not (_words()["malignant"].meanings(before) or _words()["names"].meanings(before))


def _code(d: Diagnosis, text: str) -> str | None:
    """The ICD-10 code (MKN-10 in Czech), with its dot. Of several, a cancer's comes first."""
    coded = [
        coding.code.strip().upper()
        for coding in d.codings
        if not coding.system
        or any(mark in coding.system.lower() for mark in ("icd", "mkn", "i10", ".6.3", ".6.90"))
    ]
    matches = filter(None, map(_ICD10.fullmatch, coded + _ICD10_IN_TEXT.findall(text)))
    codes = [".".join(filter(None, match.groups())) for match in matches]
    return min(codes, key=lambda code: not _among(code, terminology("cancers")["icd10"]), default=None)


def _among(code: str, ranges: Iterable[str]) -> bool:
    return any(span[:3] <= code[:3] <= span[-3:] for span in ranges)
