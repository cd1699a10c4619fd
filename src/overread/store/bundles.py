"""A FHIR Bundle from a file, as resources that a store can hold."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from overread.domain.chart import Identifier
from overread.domain.errors import BadInput
from overread.domain.values import digest
from overread.language.date_cells import parse_date_cell
from overread.store import fields
from overread.store.port import Resource

_LINKS = ("subject", "patient", "actor", "item", "other", "basedOn", "imagingStudy", "result")
"""The references that we follow, which may hold an identifier in place of a URL."""
_READ_TYPES = {
    kind.lower(): kind
    for kind in (
        "Appointment", "Binary", "Composition", "Condition", "DiagnosticReport", "DocumentReference",
        "ExplanationOfBenefit", "ImagingStudy", "List", "Observation", "Patient", "Procedure",
        "ServiceRequest",
    )
}  # fmt: skip
_DATES = (
    "Date",
    "DateTime",
    "date",
    "started",
    "start",
    "end",
    "authoredOn",
    "issued",
    "created",
    "creation",
)
# What is meant as a date, but not in FHIR's form. Other words in a date's place only say that it is unknown.
_OTHER_DATE = re.compile(r"\d\d?[-./ ]+\w{1,9}[-./ ]+\d\d|\d\d?[./] ?\d{4}$|\d{4}[./]\d|[12]\d{7}$")


def resources_of(value: Any, name: str) -> list[Resource]:
    """Each resource of a Bundle (or the one resource), with an id, and references as ``Type/id``.

    An id that we assign is the same on every reading. ``name`` is for the error message.
    """
    resources: dict[str, Resource] = {}
    urls: dict[str, str] = {}
    unnamed: Counter[str] = Counter()
    for where, entry, resource in _entries(value, name):
        full_url = fields.string(entry, "fullUrl")
        resource_id = fields.string(resource, "id") or _id_from(entry, resource)
        if not resource_id:
            alike = digest(resource, full_url)
            unnamed[alike] += 1  # two studies that look the same are still two
            resource_id = digest(alike, unnamed[alike])[:32]
        if not re.fullmatch(fields.ID, resource_id):
            raise BadInput(f"{where}: the id may hold only letters, digits, hyphens and dots")
        resource = _as_meant(resource, where) | {"id": resource_id}
        reference = fields.reference_to(resource)
        earlier = resources.setdefault(reference, resource)
        # A history holds each version, the newest first.
        if fields.content(earlier) != fields.content(resource) and fields.string(value, "type") != "history":
            raise BadInput(f"{where}: a second, different {reference}")
        if full_url and urls.setdefault(full_url, reference) != reference:
            raise BadInput(f"{where}: its fullUrl is also that of {urls[full_url]}")
    resolver = _Resolver(resources, urls)
    return [resolver.resolve(resource, resource) for resource in resources.values()]


def _as_meant(resource: Resource, where: str) -> Resource:
    """A file that was typed must not lose a study to its spelling, or have its dates read as unknown."""
    kind = _READ_TYPES.get(resource["resourceType"].lower())
    if kind and kind != resource["resourceType"]:
        raise BadInput(f"{where}: the resourceType must be written {kind}")
    return _with_fhir_dates(resource, where) if kind else resource


def _with_fhir_dates(node: Any, where: str, field: str = "") -> Any:
    if isinstance(node, dict):
        return {name: _with_fhir_dates(child, where, name) for name, child in node.items()}
    if isinstance(node, list):
        return [_with_fhir_dates(item, where, field) for item in node]
    if not isinstance(node, str) or not field.endswith(_DATES) or not _OTHER_DATE.match(node):
        return node
    try:
        return str(parse_date_cell(node))
    except ValueError as error:
        raise BadInput(f"{where}: {field} {error}") from None


def _entries(value: Any, where: str, entry: Any = None) -> Iterator[tuple[str, Any, Resource]]:
    resource_type = value.get("resourceType") if isinstance(value, dict) else None
    if isinstance(value, list) and value:
        for number, item in enumerate(value, 1):
            yield from _entries(item, f"{where}, item {number}")
    elif not isinstance(resource_type, str) or not re.fullmatch(fields.TYPE, resource_type):
        raise BadInput(f"{where}: not a FHIR resource: it has no resourceType")
    elif resource_type == "Bundle":
        entries = value.get("entry") or []
        if not isinstance(entries, list):
            raise BadInput(f"{where}: the Bundle's entry is not a list")
        for number, item in enumerate(entries, 1):
            if not isinstance(item, dict) or "resourceType" in item:
                raise BadInput(f"{where}, entry {number}: an entry must be an object that holds a resource")
            if item.get("resource") is not None:
                yield from _entries(item["resource"], f"{where}, entry {number}", item)
    elif resource_type != "OperationOutcome":
        yield where, entry, value


def _id_from(entry: Any, resource: Resource) -> str | None:
    for url in (fields.string(entry, "fullUrl"), fields.string(entry, "request.url")):
        if re.fullmatch(r"urn:uuid:[0-9a-fA-F-]{36}", url):
            return url.removeprefix("urn:uuid:")
        resource_type, _, resource_id = (fields.tail(url) or "").partition("/")
        if resource_type == resource["resourceType"]:
            return resource_id
    return None


class _Resolver:
    """Resolves references as FHIR R4 does inside a Bundle (2.36.4.1), and by a unique identifier."""

    def __init__(self, resources: dict[str, Resource], urls: dict[str, str]) -> None:
        self._resources = resources
        self._urls = {f"urn:uuid:{resource['id']}": each for each, resource in resources.items()} | urls
        self._bases = {url.removesuffix(end) for url in urls if (end := fields.tail(url)) and "://" in url}
        self._identified: defaultdict[Identifier, set[str]] = defaultdict(set)
        for reference, resource in resources.items():
            for identifier in fields.identifiers(resource):
                self._identified[identifier].add(reference)

    def resolve(self, node: Any, resource: Resource, field: str = "") -> Any:
        if isinstance(node, list):
            return [self.resolve(item, resource, field) for item in node]
        if not isinstance(node, dict):
            return node
        copy = {
            name: self.resolve(child, resource, name) if isinstance(child, dict | list) else child
            for name, child in node.items()
        }
        if isinstance(url := node.get("url"), str) and field in ("attachment", "presentedForm"):
            copy["url"] = self._by_url(url) or url
        elif isinstance(url := node.get("reference"), str):
            copy["reference"] = self._by_url(url) or self._by_identifier(node, resource, field) or url
        elif field in _LINKS and (target := self._by_identifier(node, resource, field)):
            copy["reference"] = target
        return copy

    def _by_url(self, url: str) -> str | None:
        if url in self._urls or fields.relative(url):
            return self._urls.get(url, url)
        target = fields.tail(url)
        if target is None:
            return None
        base = url[: url.rindex(target)]
        if base + target in self._urls:
            return self._urls[base + target]
        # Where the entries say which server they are from, the same id on another is someone else.
        ours = self._bases == {base} if self._bases else target in self._resources
        return target if ours else None

    def _by_identifier(self, node: Resource, resource: Resource, field: str) -> str | None:
        url = fields.string(node, "reference")
        if url.startswith("#"):
            if fields.string(fields.contained(resource, url), "resourceType") != "Patient":
                return None
            wanted = "Patient"
        else:
            default = "Patient" if field in ("subject", "patient", "other") else ""
            wanted = url.partition("?")[0] if "?" in url else fields.string(node, "type") or default
        found = {
            reference
            for identifier in fields.logical_identifiers(resource, node)
            for reference in self._identified.get(identifier, ())
            if wanted in ("", reference.partition("/")[0]) and reference != fields.reference_to(resource)
        }
        return found.pop() if len(found) == 1 else None
