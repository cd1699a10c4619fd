"""Lenient access to FHIR JSON: a field of the wrong type reads as absent, and one value as a list of one."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Any
from urllib.parse import parse_qsl
from zoneinfo import ZoneInfo

from overread.domain.chart import Coding, Identifier
from overread.domain.dates import PartialDate
from overread.extract.composing import compose
from overread.store.port import Resource

ID = r"(?!\.+(?:/|$))[A-Za-z0-9_.-]{1,128}"
TYPE = r"[A-Z][A-Za-z]{1,63}"
_REFERENCE = rf"({TYPE}/{ID})(?:/_history/{ID})?"
_RELATIVE = re.compile(_REFERENCE)
_TAIL = re.compile(rf"(?:^|/){_REFERENCE}\Z")


def values(node: Any, path: str) -> list[Any]:
    """Everything at a dotted path, through any lists on the way."""
    found = [node]
    for name in path.split("."):
        if not found:
            break
        parents, found = found, []
        for parent in parents:
            child = parent.get(name) if isinstance(parent, dict) else None
            if isinstance(child, list):
                found += child
            elif child is not None:
                found.append(child)
    return found


def objects(node: Any, path: str) -> list[Resource]:
    return [value for value in values(node, path) if isinstance(value, dict)]


def first(node: Any, path: str) -> Resource:
    """The first object at the path, or an empty one."""
    return next(iter(objects(node, path)), {})


def strings(node: Any, path: str) -> list[str]:
    """Composed (NFC) and trimmed. A whole number counts, since exports write identifiers so."""
    found = values(node, path)  # mostly empty, and a chart asks this some 400 times
    return found and [
        compose(text) for value in found if type(value) in (str, int) and (text := str(value).strip())
    ]


def string(node: Any, *paths: str) -> str:
    """The first string at the first path that has one."""
    for path in paths:
        if found := strings(node, path):
            return found[0]
    return ""


def words(node: Any, path: str) -> list[str]:
    """What each ``CodeableConcept``, ``Coding`` or ``Reference`` at the path is called."""
    found = (
        string(value, "text", "coding.display", "display") or string({"bare": value}, "bare")
        for value in values(node, path)
    )
    return list(dict.fromkeys(filter(None, found)))


def codings(node: Any, path: str) -> list[Coding]:
    """The codings of each ``CodeableConcept``, ``Coding`` or bare code at the path."""
    found = []
    for value in values(node, path):
        for coding in objects(value, "coding") or [value if isinstance(value, dict) else {"code": value}]:
            if code := string(coding, "code"):
                system, display = string(coding, "system"), string(coding, "display")
                found.append(Coding(system=system or None, code=code, display=display or None))
    return found


def codes(node: Any, path: str) -> list[str]:
    return [coding.code for coding in codings(node, path)]


def identifiers(node: Any, path: str = "identifier") -> list[Identifier]:
    return [
        Identifier(system=string(identifier, "system") or None, value=value)
        for identifier in objects(node, path)
        if (value := string(identifier, "value"))
    ]


def typed_identifier(node: Any, kind: str, path: str = "identifier") -> str | None:
    """The value of the identifier of this type in HL7 table 0203, such as ``ACSN``."""
    typed = (string(each, "value") for each in objects(node, path) if kind in codes(each, "type"))
    return next(filter(None, typed), None)


def reference_to(resource: Resource) -> str:
    return f"{resource.get('resourceType')}/{resource.get('id')}"


def valid_reference(resource: Resource) -> str | None:
    """Its ``Type/id``, if it has a type and an id that can stand in a URL."""
    reference = reference_to(resource)
    return reference if isinstance(resource.get("id"), str) and relative(reference) == reference else None


def versioned(resource: Resource) -> str:
    version = string(resource, "meta.versionId")
    return reference_to(resource) + (f"/_history/{version}" if version else "")


def content(resource: Resource) -> Resource:
    """The resource without what a store stamps on it."""
    meta = first(resource, "meta")
    kept = {name: value for name, value in meta.items() if name not in ("versionId", "lastUpdated")}
    return {name: value for name, value in resource.items() if name != "meta"} | (
        {"meta": kept} if kept else {}
    )


def relative(url: str) -> str | None:
    """``Type/id`` of a relative reference, which may name a version."""
    match = _RELATIVE.fullmatch(url)
    return match[1] if match else None


def tail(url: str) -> str | None:
    """``Type/id`` of a reference, whichever server it names."""
    match = None if "?" in url else _TAIL.search(url)
    return match[1] if match else None


def references(node: Any, path: str, resource_type: str) -> list[str]:
    found = (tail(url) for url in strings(node, f"{path}.reference"))
    return list(dict.fromkeys(each for each in found if each and each.startswith(f"{resource_type}/")))


def contained(resource: Resource, url: str) -> Resource | None:
    return next((each for each in objects(resource, "contained") if url == f"#{string(each, 'id')}"), None)


def target_type(resource: Resource, reference: Resource) -> str:
    """What type of resource a ``Reference`` in ``resource`` names, if it shows that in any way."""
    url = string(reference, "reference")
    return (
        string(contained(resource, url), "resourceType")
        or (tail(url) or "").partition("/")[0]
        or (url.partition("?")[0] if "?" in url else string(reference, "type"))
    )


def logical_identifiers(resource: Resource, reference: Resource) -> list[Identifier]:
    """What names the target of a ``Reference`` that has no URL: its identifier, search or contained copy."""
    url = string(reference, "reference")
    if url.startswith("#"):
        return identifiers(contained(resource, url))
    search = parse_qsl(url.partition("?")[2])
    if len(search) == 1 and search[0][0] == "identifier":
        system, _, value = search[0][1].rpartition("|")
        return [Identifier(system=system or None, value=value)]
    return [] if tail(url) else identifiers(reference)


def moment(text: str, zone: tzinfo) -> datetime | None:
    """A timestamp with its zone, which is the site's where it names none."""
    if len(text) < 16 or text[10] not in "T ":
        return None
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        return None
    if not 1 < parsed.year < 9999:  # a placeholder, which overflows in another zone
        return None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=zone)


def instant(second: float) -> str:
    """Seconds since 1970 as a FHIR ``instant``, for a search."""
    return f"{datetime.fromtimestamp(0, UTC) + timedelta(seconds=second):%Y-%m-%dT%H:%M:%SZ}"


def day(node: Any, zone: ZoneInfo, *paths: str) -> PartialDate | None:
    """The first date at any of the paths, with the precision that it came with.

    A timestamp's day is the one written, which is the day where it happened. Only UTC says nothing of
    the place, so it is read in the site's zone; except for midnight, which is a date padded out.
    """
    for path in paths:
        for text in strings(node, path):
            at = moment(text, zone)
            if at and at.utcoffset() == timedelta(0) and at.time() != time():
                return PartialDate(at.astimezone(zone).date())
            try:
                return PartialDate(text[:10])
            except ValueError:
                continue
    return None
