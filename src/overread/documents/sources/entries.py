"""A structured record put into words, so that one reading serves prose and FHIR alike."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from overread.assets import terminology
from overread.documents.source import Source, is_prose
from overread.documents.sources.fields import key_words, keys
from overread.store import fields
from overread.store.port import Resource

Standing = Literal["current", "ended", "never", "unsure"]

_STANDINGS: dict[Standing, set[str]] = {
    "never": {"refuted", "not-done", "not-taken", "cancelled"},
    "unsure": {"provisional", "differential", "draft", "preparation", "intended"},
    "ended": {"stopped", "completed", "on-hold", "inactive", "resolved", "remission"},
}
_EVENTS = ("Procedure", "MedicationAdministration", "MedicationDispense", "FamilyMemberHistory")
_NEWEST = 3
_HOURS = {"h": 1, "d": 24, "wk": 168}


class Entry(NamedTuple):
    """One fact of the record."""

    text: str
    reference: str
    kind: str
    """The resource type; empty for a record that is not FHIR."""
    standing: Standing = "current"
    per_day: Decimal | None = None
    """How many doses a day, where a dosage has a timing."""


def entries(source: Source) -> Iterator[Entry]:
    if not source.is_fhir:
        yield from _plain(source.record, "", "")
    medications = {fields.reference_to(found): found for found in source.of_type("Medication")}
    # Of a quantity that was measured many times, only the newest results are put into words.
    measured = [each for each in source.of_type("Observation") if "valueQuantity" in each]
    dated = sorted(measured, key=lambda each: fields.string(each, "effectiveDateTime", "issued"))
    by_name: dict[str, list[Resource]] = defaultdict(list)
    for each in dated:
        by_name[" ".join(fields.words(each, "code"))].append(each)
    older = {id(each) for alike in by_name.values() for each in alike[:-_NEWEST]}
    for resource in (each for each in source.resources if id(each) not in older):
        kind = fields.string(resource, "resourceType")
        entry = Entry("", fields.reference_to(resource), kind, standing_of(resource))
        if kind.startswith("Medication") and kind != "Medication":
            for text, per_day in _dosages(resource, medications):
                yield entry._replace(text=text, per_day=per_day)
        elif kind in ("Condition", "Procedure", "AllergyIntolerance"):
            site = " ".join(fields.words(resource, "bodySite"))
            names = _names(resource, "code") or fields.words(resource, "reaction.substance")
            yield from (entry._replace(text=f"{name} {site}".strip()) for name in names)
        elif kind == "FamilyMemberHistory":
            relative = next(iter(fields.words(resource, "relationship")), "")
            yield from (
                entry._replace(text=f"{relative} {name}") for name in _names(resource, "condition.code")
            )
        elif kind == "Observation":
            found = resource.get("valueBoolean")
            standing: Standing = "unsure" if found is None else "current" if found else "never"
            value = _amount(resource, "valueQuantity", unit="")
            sign = fields.string(resource, "valueQuantity.comparator")
            for name in fields.words(resource, "code"):
                yield entry._replace(text=f"{name} {sign}{value}".strip(), standing=standing)
            yield from (entry._replace(text=name) for name in fields.words(resource, "valueCodeableConcept"))


def standing_of(resource: Resource) -> Standing:
    paths = ("status", "clinicalStatus", "verificationStatus")
    codes = {code for path in paths for code in fields.codes(resource, path)}
    if resource.get("doNotPerform") is True:
        return "never"
    if "unconfirmed" in codes and resource.get("resourceType") == "Condition":
        return "unsure"
    standing: Standing = next((name for name, meant in _STANDINGS.items() if codes & meant), "current")
    return "current" if standing == "ended" and resource.get("resourceType") in _EVENTS else standing


def _names(resource: Resource, path: str) -> list[str]:
    spellings = fields.strings(resource, f"{path}.text") + fields.strings(resource, f"{path}.coding.display")
    return list(dict.fromkeys(spellings))


def _dosages(resource: Resource, medications: dict[str, Resource]) -> Iterator[tuple[str, Decimal | None]]:
    target = fields.string(resource, "medicationReference.reference")
    medication = medications.get(target) or fields.contained(resource, target)
    names = (
        fields.words(resource, "medicationCodeableConcept")
        or fields.words(medication, "code")
        or fields.words(resource, "medicationReference")
    )
    for dosage in fields.objects(resource, "dosageInstruction") + fields.objects(resource, "dosage") or [{}]:
        amount = _amount(dosage, "doseAndRate.doseQuantity") or _amount(dosage, "dose")
        low, high = (_amount(dosage, f"doseAndRate.doseRange.{end}") for end in ("low", "high"))
        if low and high:
            amount = f"{low.split()[0]}-{high}"
        words = [*names[:1], amount, fields.string(dosage, "text") or " ".join(_instructions(dosage))]
        yield " ".join(" ".join(words).split()), _per_day(dosage)


def _instructions(dosage: Resource) -> Iterator[str]:
    """What a dosage without a text says beside its amount and how often."""
    for code in fields.strings(dosage, "timing.repeat.when"):
        yield terminology("notes/medicines")["when"].get(code.partition(".")[0], code)
    if dosage.get("asNeededBoolean") or dosage.get("asNeededCodeableConcept"):
        yield from ("as needed", *fields.words(dosage, "asNeededCodeableConcept")[:1])
    if dosage.get("timing") and (length := _amount(dosage, "timing.repeat.boundsDuration")):
        yield f"for {length}"
    yield from fields.words(dosage, "additionalInstruction")


def _number(node: Any, path: str) -> Decimal | None:
    found = (
        value for value in fields.values(node, path) if type(value) in (int, float) and 0 < value < 10**9
    )
    return next((Decimal(str(value)) for value in found), None)


def _amount(dosage: Resource, path: str, unit: str = "tablet") -> str:
    value = _number(dosage, f"{path}.value")
    unit = fields.string(dosage, f"{path}.unit", f"{path}.code") or unit
    return f"{value.normalize():f} {unit}" if value else ""


def _per_day(dosage: Resource) -> Decimal | None:
    hours = _HOURS.get(fields.string(dosage, "timing.repeat.periodUnit"))
    period = _number(dosage, "timing.repeat.period")
    times = _number(dosage, "timing.repeat.frequency") or 1
    return times * 24 / (period * hours) if hours and period else None


def _plain(value: Any, path: str, key: str, *, listed: bool = False) -> Iterator[Entry]:
    """Any other JSON, each value under its key. An item is one entry, so a dose stays beside its drug."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _plain(item, f"{path}[{index}]", key, listed=True)
    elif isinstance(value, dict):
        whole = listed or (not keys("naming").isdisjoint(value) and not keys("dosing").isdisjoint(value))
        plain = {name: str(item) for name, item in value.items() if whole and _is_plain(item)}
        if plain:
            yield Entry(f"{key}: {' '.join(plain.values())}".lstrip(": "), path, "")
        for name, item in value.items():
            if name not in plain:
                yield from _plain(item, f"{path}.{name}".lstrip("."), key_words(name))
    elif _is_plain(value):
        yield Entry(f"{key}: {value}".lstrip(": "), path, "")
    elif key and not isinstance(value, str):
        yield Entry(key, path, "", "unsure" if value is None else "current" if value else "never")


def _is_plain(value: Any) -> bool:
    return type(value) in (int, float) or (isinstance(value, str) and bool(value) and not is_prose(value))
