"""``unknown-code``: a code that its code system does not hold.

That a code exists does not make it the patient's: it counts as verified only if the source has it too.
"""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from overread.documents.check import CheckReport, Exhibit
from overread.documents.reading.texts import SAY
from overread.documents.terminology_server import SNOMED, TerminologyServer
from overread.domain.errors import Unavailable
from overread.domain.values import Span
from overread.language.clinical.codes import in_icd10cm, in_who_icd10

FLAG = "unknown-code"
MAX_CODES = 500
"""Past this many, the rest is left to a person."""
_ICD = re.compile(r"(?<![\w./-])[A-Z]\d[\dAB](?:\.[\dA-Z]{1,5}|\d{1,4})?(?![\w/]|\.\d)")
_ICD_LABEL = re.compile(
    r"\b(?:ICD|MKN)(?:[- ]?(?P<edition>\d\d?|O))?(?P<cm>[- ]?CM)?(?: codes?| kód)?\b", re.IGNORECASE
)
_CODE_WORD = re.compile(r"\b(?:dg|dx|codes?|kód|kódy|diagnóza|diagnosis)\b[.:]{0,2} {0,2}\Z", re.IGNORECASE)
_OTHER = re.compile(
    r"\b(?P<name>SNOMED(?:[- ]CT)?|SCTID|LOINC|RxNorm)"
    r"(?: code| kód| ID)?[:# ]{1,3}(?P<code>\d{3,18}(?:-\d)?)\b",
    re.IGNORECASE,
)
_SYSTEMS = {"s": SNOMED, "l": "http://loinc.org", "r": "http://www.nlm.nih.gov/research/umls/rxnorm"}
_LABEL_REACH = 60


class _Code(NamedTuple):
    text: str
    span: Span
    label: re.Match[str] | None
    declared: bool
    """The note says that it is a code; "B12" and "T12" alone are none."""


def check(exhibit: Exhibit, report: CheckReport) -> None:
    for code in islice(_icd_codes(exhibit.document), MAX_CODES):
        _judge_icd(code, exhibit, report)
    server = TerminologyServer(exhibit.settings)
    for found in _OTHER.finditer(exhibit.document):
        words = {"code": found["code"], "system": found["name"]}
        try:
            known = server.knows(_SYSTEMS[found["name"][0].lower()], found["code"])
        except Unavailable:
            report.degraded |= bool(exhibit.settings.terminology_url)
            if exhibit.settings.terminology_url or not _in_source(found["code"], exhibit):
                report.lead(FLAG, found.span("code"), SAY.both("code-unchecked", **words))
            continue
        if known:
            report.verify(FLAG, found.span("code"), SAY.both("code-known", **words), scope=found.span())
            _settle(found["code"], [found.span()], exhibit)
        else:
            report.confirm(FLAG, found.span("code"), SAY.both("code-unknown", **words))


def _icd_codes(text: str) -> Iterator[_Code]:
    for found in _ICD.finditer(text):
        start, end = found.span()
        reach = max(0, start - _LABEL_REACH)
        labels = list(_ICD_LABEL.finditer(text, reach, start))
        label = labels[-1] if labels else None
        if label and label["edition"] not in (None, "10"):
            continue
        adjoining = label is not None and not re.search(r"[a-z]{3}", text[label.end() : start])
        declared = adjoining or bool(_CODE_WORD.search(text, reach, start))
        opens = not text[reach:start].rstrip(" ").rpartition("\n")[2].rpartition(":")[2]
        if (
            declared
            or opens
            or "." in found[0]
            or (text[start - 1 : start] in "([" and text[end : end + 1] in ")]")
        ):
            yield _Code(found[0], found.span(), label, declared)


def _judge_icd(code: _Code, exhibit: Exhibit, report: CheckReport) -> None:
    czech = exhibit.reading.document.language == "cs" or bool(
        code.label and code.label[0].upper().startswith("MKN")
    )
    modification = bool(code.label and code.label["cm"])
    words = {"code": code.text, "system": "ICD-10-CM" if modification else "MKN-10" if czech else "ICD-10"}
    bare = code.text.replace(".", "")
    if in_icd10cm(bare) or (in_who_icd10(bare) and not modification):
        scope = code.label.start() if code.label and code.declared else code.span[0], code.span[1]
        report.verify(FLAG, code.span, SAY.both("code-known", **words), scope=scope)
        _settle(code.text, [code.span, *([code.label.span()] if code.label else [])], exhibit)
    elif czech and ((len(bare) == 5 and in_who_icd10(bare[:4]) and _has_fifth_place(bare)) or bare[0] == "U"):
        if not _in_source(code.text, exhibit):
            report.lead(
                FLAG, code.span, SAY.both("code-national", parent=code.text[:-1].rstrip("."), **words)
            )
    elif code.declared or "." in code.text:
        report.confirm(FLAG, code.span, SAY.both("code-unknown", **words))


def _has_fifth_place(code: str) -> bool:
    """ICD-10 has optional fifth places for sites, fractures and causes; MKN-10 adds some of its own."""
    return code[0] in "MSTVWXY" or code[4] in "01234" or code[:3] in ("J44", "J96", "K35")


def _in_source(code: str, exhibit: Exhibit) -> bool:
    if __name__ not in exhibit.shared:
        texts = [passage.text for passage in exhibit.source.passages]
        texts += [json.dumps(resource.get("code")) for resource in exhibit.source.resources]
        exhibit.shared[__name__] = set(re.findall(r"[\w-]+", " ".join(texts).upper().replace(".", "")))
    return code.replace(".", "") in exhibit.shared[__name__]


def _settle(code: str, spans: list[Span], exhibit: Exhibit) -> None:
    if _in_source(code, exhibit):
        exhibit.reading.settle_spans(spans)
