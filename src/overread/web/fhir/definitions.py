"""The profiles, terminology and operations that ship with Overread, and the CapabilityStatement."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version

from overread.assets import asset
from overread.domain.errors import BadInput
from overread.ledger import vocabulary
from overread.service.audit_search.paging import NOT_OUR_CURSOR, Found
from overread.service.audit_search.parameters import Search, parameter_named
from overread.service.audit_search.served import SERVED, Parameter
from overread.store.port import Resource

FHIR_JSON = "application/fhir+json"

_ID = {"_id": Parameter("token", "The last part of its URL.")}
_URL = {"url": Parameter("uri", "Its canonical URL.")}


@cache
def definitions() -> dict[str, dict[str, Resource]]:
    """By type and id. They are shared: do not change what comes back."""
    found: dict[str, dict[str, Resource]] = {}
    for folder in (asset("profiles"), asset("terminology", "fhir"), asset("fhir", "operations")):
        for path in sorted(folder.glob("*.json")):
            resource = json.loads(path.read_text(encoding="utf-8"))
            found.setdefault(resource["resourceType"], {})[resource["id"]] = resource
    return found


def definition_parameters(resource_type: str) -> dict[str, Parameter]:
    return _ID if resource_type == "NamingSystem" else _ID | _URL


def search_definitions(resource_type: str, search: Search) -> Found:
    matches = list(definitions()[resource_type].values())
    for name, value in search.filters:
        parameter_named(name, definition_parameters(resource_type))
        matches = [each for each in matches if each[name.removeprefix("_")] in value.split(",")]
    if not re.fullmatch("[0-9]{1,6}", search.cursor or "0"):
        raise BadInput(NOT_OUR_CURSOR)
    start = int(search.cursor or 0)
    end = start + search.count
    return Found(matches[start:end], str(end) if start < end < len(matches) else None, len(matches))


def capability_statement(base: str) -> Resource:
    """From the same tables that answer the requests, so the two cannot drift apart."""
    stored = [
        _resource(name, ("read", "vread", "search-type"), served.parameters)
        | {"profile": vocabulary.DEFINITIONS + served.profile, "versioning": "versioned"}
        for name, served in SERVED.items()
    ]
    shipped = [
        _resource(name, ("read", "search-type"), definition_parameters(name)) for name in definitions()
    ]
    operations = definitions()["OperationDefinition"].values()
    return {
        "resourceType": "CapabilityStatement",
        "name": "OverreadAuditApi",
        "status": "active",
        "date": definitions()["StructureDefinition"]["record"]["date"],
        "kind": "instance",
        "software": {"name": "Overread", "version": version("overread")},
        "implementation": {"description": "Overread's audit API. It is read-only.", "url": base},
        "fhirVersion": "4.0.1",
        "format": ["json", FHIR_JSON],
        "rest": [
            {
                "mode": "server",
                "security": {
                    "description": "Send `Authorization: Bearer`. Reading needs the role `auditor`."
                },
                "resource": stored + shipped,
                "operation": [{"name": each["code"], "definition": each["url"]} for each in operations],
            }
        ],
    }


def _resource(name: str, interactions: Iterable[str], parameters: Mapping[str, Parameter]) -> Resource:
    return {
        "type": name,
        "interaction": [{"code": code} for code in interactions],
        "searchParam": [
            {"name": each, "type": parameter.kind, "documentation": parameter.documentation}
            for each, parameter in parameters.items()
        ],
    }
