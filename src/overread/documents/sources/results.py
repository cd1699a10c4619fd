"""The results that a summary is about: from Observations, similar plain JSON, or pasted text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache, cached_property
from itertools import islice
from typing import Any, Literal

from overread.documents.source import Source
from overread.documents.sources.pasted import pasted_rows
from overread.domain.documents import Excerpt
from overread.domain.values import Wording
from overread.language.clinical.analytes import (
    PHRASES,
    analyte,
    analyte_of,
    flag_of,
    polarity,
    spellings,
    substance,
)
from overread.language.clinical.units import Substance, in_unit, lab_unit, unknown_unit
from overread.language.folding import fold
from overread.language.quantities import Unit
from overread.store import fields

Status = Literal["high", "low", "normal", "abnormal", "unrated"]

MAX_RESULTS = 2_000
_NUMBER = r"-?\d{1,15}(?:[.,]\d{1,15}){0,2}"
_VALUE = re.compile(rf"\s*+(?P<sign>[<>≤≥]=?)?\s*+(?P<number>{_NUMBER})\s*+(?P<unit>.{{0,30}})")
_BETWEEN = re.compile(rf"({_NUMBER})\s?(?:[^\W\d][\w/]{{0,9}}\s)?(?:[-–—]|to|az|do|\.\.)\s?({_NUMBER})")
_AT_MOST = re.compile(
    rf"(<|≤|below|under|less than|up to|\bdo|\bpod|mene nez|max)(=?)[\s.]{{0,3}}({_NUMBER})"
    rf"|({_NUMBER}) or (?:less|lower|below)"
)
_AT_LEAST = re.compile(
    rf"(>|≥|above|over|more than|greater than|at least|\bnad|\bod|vice nez|min)(=?)[\s.]{{0,3}}({_NUMBER})"
    rf"|({_NUMBER}) or (?:more|higher|above)"
)
_STATUSES: tuple[Status, ...] = ("high", "low", "abnormal", "normal")
_FHIR_PATHS = {
    "name": ("code",),
    "value": ("valueQuantity.value", "valueInteger", "valueString", "valueBoolean", "value.value"),
    "unit": ("valueQuantity.unit", "valueQuantity.code", "value.unit"),
    "low": ("low.value",),
    "high": ("high.value",),
}


@cache
def _paths(column: str) -> tuple[str, ...]:
    """Where a FHIR Observation has it, or a plain record under a key such as ``ref_range`` or ``rozmezi``."""
    keys = (
        key for key in spellings("columns", column) if " " not in key and key not in ("results", "component")
    )
    return (*_FHIR_PATHS.get(column, ()), *dict.fromkeys(each for key in keys for each in (key, fold(key))))


@dataclass(frozen=True)
class Range:
    low: Decimal | None = None
    high: Decimal | None = None
    open: bool = False
    """The bound itself is outside, as in ``<5``."""
    text: str = ""

    def __str__(self) -> str:
        if self.low is not None and self.high is not None:
            return f"{self.low}–{self.high}"
        return self.text or (
            f"≥ {self.low}" if self.low is not None else f"≤ {self.high}" if self.high is not None else "–"
        )


@dataclass(frozen=True, eq=False)
class Result:
    reference: str
    names: tuple[str, ...]
    analyte: str
    """Its key in the lexicon, or its own name."""
    value: Decimal | None
    written: str
    """The value as the source gives it, with its unit."""
    unit: Unit | None
    range: Range
    status: Status
    date: str = ""
    bound: str = ""
    """``<`` or ``>`` where the laboratory gave a bound and no value."""
    flagged_critical: bool = False
    unread: bool = False
    """Its line names it, but could not be taken apart."""
    passage: Excerpt | None = None

    @cached_property
    def substance(self) -> Substance:
        return substance(self.analyte, " ".join(self.names))

    @property
    def critical(self) -> bool:
        limits = analyte(self.analyte).get("critical", {})
        unit = lab_unit(limits.get("unit", ""))
        if self.flagged_critical or self.value is None or (unit and not self.unit and not self.abnormal):
            return self.flagged_critical
        value = next(in_unit(self.value, self.unit if unit else None, unit, self.substance), None)
        sides = {"low": -1, "high": 1}
        return value is not None and any(
            side in limits
            and self.status in (side, "unrated" if limits[side] else side)
            and sign * float(value) >= sign * limits[side]
            for side, sign in sides.items()
        )

    @property
    def far_out(self) -> bool:
        """No "slightly" fits it. Of an analyte that the lexicon lacks, less is taken to be far."""
        times = 3 if analyte(self.analyte) else 2
        low, high, value = self.range.low, self.range.high, self.value
        beyond = value is not None and (
            (high and value >= times * high) or (low and 0 <= times * value <= low)
        )
        return self.critical or bool(beyond)

    @property
    def abnormal(self) -> bool:
        return self.status in ("high", "low", "abnormal")

    @property
    def wording(self) -> Wording:
        return PHRASES.both(
            "result",
            name=self.names[0],
            value=self.written,
            status=PHRASES.both(self.status),
            range=self.range,
        )

    @property
    def excerpt(self) -> Excerpt:
        return self.passage or Excerpt(
            text=f"{self.names[0]}: {self.written} ({self.range})", reference=self.reference
        )


def read_panel(source: Source) -> list[Result]:
    """Oldest first."""
    if not source.is_fhir:
        found = list(_in_record(source.record, "", ""))
    else:
        contained = [each for resource in source.resources for each in fields.objects(resource, "contained")]
        found = [
            result
            for observation in (*source.resources, *contained)
            if observation.get("resourceType") == "Observation"
            and observation.get("status") not in ("cancelled", "entered-in-error")
            for part in (observation, *fields.objects(observation, "component"))
            if (result := _result(part, f"Observation/{observation.get('id', '')}", "", _date(observation)))
        ]
    structured = {result.analyte for result in found}
    for passage in source.passages:
        for row, span in islice(pasted_rows(passage.text), MAX_RESULTS + 1):
            result = _result(row, passage.reference, "", _date(row))
            if result and result.analyte not in structured:
                found.append(replace(result, passage=passage.excerpt(span), unread="unread" in row))
    return sorted(found, key=lambda result: result.date)


def _date(node: Any) -> str:
    return fields.string(
        node, "effectiveDateTime", "effectivePeriod.start", "effectiveInstant", "issued", "date"
    )


def _in_record(node: Any, path: str, key: str) -> Iterator[Result]:
    if isinstance(node, list):
        for index, child in enumerate(node):
            yield from _in_record(child, f"{path}[{index}]", "")
    elif isinstance(node, dict):
        if result := _result(node, path, key, _date(node)):
            yield result
        for name, child in node.items():
            if not result or name == "component":
                yield from _in_record(child, f"{path}.{name}" if path else name, name.replace("_", " "))
    elif analyte_of([key], []) and (result := _result({"value": node}, path, key, "")):
        yield result


def _first(node: Any, paths: Sequence[str]) -> Any:
    return next(
        (value for path in paths for value in fields.values(node, path) if not isinstance(value, dict)), None
    )


def _decimal(value: Any) -> Decimal | None:
    text = str(value).strip()
    if isinstance(value, str):
        text = text.replace(",", "" if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text) else ".")
    return Decimal(text) if re.fullmatch(r"-?\d{1,18}(\.\d{1,20})?(e[+-]?\d\d?)?", text) else None


def _result(node: dict[str, Any], reference: str, key: str, date: str) -> Result | None:
    names = [
        name
        for path in _paths("name")
        for name in (*fields.words(node, path), *fields.strings(node, f"{path}.coding.display"))
    ]
    codes = [*fields.codes(node, "code"), *fields.strings(node, "loinc")]
    names = sorted(dict.fromkeys(names or filter(None, [key, *codes])), key=lambda name: name in codes)
    given = next(iter(fields.words(node, "valueCodeableConcept")), None) or _first(node, _paths("value"))
    if given is None or not names:
        return None
    if isinstance(given, bool):
        given = "positive" if given else "negative"
    value, sign, unit = (
        _decimal(given),
        fields.string(node, "valueQuantity.comparator"),
        fields.string(node, *_paths("unit")),
    )
    written = f"{sign}{given} {unit}".strip()
    if value is None and "unread" not in node and (parts := _VALUE.fullmatch(str(given))):
        value, sign, unit = _decimal(parts["number"]), parts["sign"] or "", unit or parts["unit"]
    ranges = _ranges(node)
    statuses = {_status(value, sign, str(given), each) for each in ranges}
    # Ranges for several groups of people settle nothing unless they agree.
    status = statuses.pop() if len(statuses) == 1 else "unrated"
    flags = {
        word
        for path in ("interpretation", "flag")
        for flag in (*fields.codes(node, path), *fields.words(node, path))
        for word in flag_of(flag).split()
    }
    flagged: Status = next((name for name in _STATUSES if name in flags), "unrated")
    if status == "unrated" or (status == "normal" and flagged not in ("normal", "unrated")):
        status = flagged
    known = (
        lab_unit(unit)
        or lab_unit(fields.string(node, "valueQuantity.code"))
        or (unknown_unit(unit) if unit else None)
    )
    return Result(
        reference,
        tuple(names),
        analyte_of(names, codes) or fold(names[0]),
        value,
        written,
        known,
        ranges[0],
        status,
        date,
        sign[:1].replace("≤", "<").replace("≥", ">"),
        "critical" in flags,
    )


def _ranges(node: dict[str, Any]) -> list[Range]:
    given = next((node[key] for key in _paths("range") if node.get(key)), node)
    if isinstance(given, list) and len(given) == 2 and not any(isinstance(each, dict) for each in given):
        return [Range(_decimal(given[0]), _decimal(given[1]))]
    listed = given if isinstance(given, list) else [given]
    normal = [each for each in listed if {*fields.codes(each, "type")} <= {"normal"}]
    return [_range(each, own=each is not node) for each in normal or listed]


def _range(given: Any, *, own: bool) -> Range:
    low, high = _decimal(_first(given, _paths("low"))), _decimal(_first(given, _paths("high")))
    text = given if isinstance(given, str) else fields.string(given, "text") if own else ""
    if low is not None or high is not None:
        return Range(low, high)
    folded = fold(text[:200])
    if both := _BETWEEN.search(folded):
        return Range(_decimal(both[1]), _decimal(both[2]), text=text)
    for pattern in (_AT_MOST, _AT_LEAST):
        if found := pattern.search(folded):
            bound, is_open = _decimal(found[3] or found[4]), found[1] in ("<", ">") and not found[2]
            return (
                Range(None, bound, is_open, text)
                if pattern is _AT_MOST
                else Range(bound, None, is_open, text)
            )
    return Range(text=text)


def _status(value: Decimal | None, sign: str, text: str, normal: Range) -> Status:
    if value is None:
        ours, theirs = polarity(text), polarity(normal.text)
        if ours and theirs:
            return "normal" if ours == theirs else "abnormal"
        return "normal" if fold(text) == fold(normal.text) else "unrated"
    low, high = normal.low, normal.high
    if low is None and high is None:
        return "unrated"
    if sign[:1] in ("<", "≤"):
        return (
            "low"
            if low and value <= low
            else "normal"
            if not low and high is not None and value <= high
            else "unrated"
        )
    if sign[:1] in (">", "≥"):
        return (
            "high"
            if high is not None and value >= high
            else "normal"
            if high is None and low is not None and value >= low
            else "unrated"
        )
    if high is not None and (value > high or (normal.open and value == high)):
        return "high"
    return "low" if low is not None and (value < low or (normal.open and value == low)) else "normal"
