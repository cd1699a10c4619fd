"""A structured record put into words, so that one reading serves prose and FHIR alike."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from overread.documents.source import Source
from overread.store import fields
from overread.store.port import Resource

Standing = Literal["current", "ended", "never", "unsure"]

_STANDINGS: dict[Standing, set[str]] = {
    "never": {"refuted", "not-done", "not-taken", "cancelled"},
    "unsure": {"provisional", "differential", "draft", "preparation", "intended"},
    "ended": {"stopped", "completed", "on-hold", "inactive", "resolved", "remission"},
}
_EVENTS = ("Procedure", "MedicationAdministration", "MedicationDispense", "FamilyMemberHistory")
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
        yield from _plain(source.record, "", {passage.text for passage in source.passages})
    medications = {fields.reference_to(found): found for found in source.of_type("Medication")}
    for resource in source.resources:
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
            yield from (
                entry._replace(text=name, standing=standing) for name in fields.words(resource, "code")
            )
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
        words = [*names[:1], amount, fields.string(dosage, "text")]
        yield " ".join(" ".join(words).split()), _per_day(dosage)


def _number(node: Any, path: str) -> Decimal | None:
    found = (
        value for value in fields.values(node, path) if type(value) in (int, float) and 0 < value < 10**9
    )
    return next((Decimal(str(value)) for value in found), None)


def _amount(dosage: Resource, path: str) -> str:
    value = _number(dosage, f"{path}.value")
    unit = fields.string(dosage, f"{path}.unit", f"{path}.code") or "tablet"
    return f"{value.normalize():f} {unit}" if value else ""


def _per_day(dosage: Resource) -> Decimal | None:
    hours = _HOURS.get(fields.string(dosage, "timing.repeat.periodUnit"))
    period = _number(dosage, "timing.repeat.period")
    times = _number(dosage, "timing.repeat.frequency") or 1
    return times * 24 / (period * hours) if hours and period else None


def _plain(value: Any, path: str, prose: set[str]) -> Iterator[Entry]:
    """Any other JSON: an object's plain fields make one entry, so a dose stays beside its drug."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _plain(item, f"{path}[{index}]", prose)
    elif isinstance(value, dict):
        plain = [
            str(item) for item in value.values() if type(item) in (str, int, float) and item not in prose
        ]
        if plain:
            yield Entry(" ".join(plain), path, "")
        for name, item in value.items():
            inside = f"{path}.{name}".lstrip(".")
            if isinstance(item, bool):
                yield Entry(name.replace("_", " "), inside, "", "current" if item else "never")
            elif isinstance(item, dict | list):
                yield from _plain(item, inside, prose)
    elif isinstance(value, str) and value not in prose:
        yield Entry(value, path, "")
