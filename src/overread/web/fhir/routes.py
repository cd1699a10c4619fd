"""The interactions of FHIR R4's RESTful API that a read-only server has."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from email.utils import format_datetime
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, Depends, Request, Response
from starlette.exceptions import HTTPException

from overread.domain.errors import BadInput, NotFound
from overread.extract.json_values import parse_json
from overread.service import audit_trail, ledger_maintenance
from overread.service.audit_search.paging import Found, read_resource, search_store
from overread.service.audit_search.parameters import Pairs, Search, read_search
from overread.service.audit_search.served import SERVED
from overread.service.runtime import Service
from overread.store import fields
from overread.store.port import Resource
from overread.web.access import ROLES, Principal, TheService, base_url, require
from overread.web.events import Body
from overread.web.fhir.definitions import FHIR_JSON, capability_statement, definitions, search_definitions

_JSON = (FHIR_JSON, "application/json", "application/json+fhir", "json", "application/*", "*/*")
_FORM = "application/x-www-form-urlencoded"
_SUBSETTED = {"system": "http://terminology.hl7.org/CodeSystem/v3-ObservationValue", "code": "SUBSETTED"}
_ALWAYS = frozenset({"resourceType", "id", "meta"})

router = APIRouter(prefix="/fhir", include_in_schema=False)

Auditor = Annotated[Principal, Depends(require("auditor"))]


def _parameters(request: Request, body: Body) -> Pairs:
    """Those of the URL and of a form. It also settles that the client can take JSON."""
    pairs = request.query_params.multi_items()
    if body and request.url.path.endswith("/_search"):
        if request.headers.get("Content-Type", "").partition(";")[0].strip().lower() != _FORM:
            raise HTTPException(415, f"the body of a search is {_FORM}")
        pairs += parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
    wanted = dict(pairs).get("_format") or request.headers.get("Accept") or FHIR_JSON
    # A plus sign that was sent unescaped arrives as a space.
    kinds = (each.partition(";")[0].strip().replace(" ", "+").lower() for each in wanted.split(","))
    if not any(kind in _JSON for kind in kinds):
        raise HTTPException(406, f"this server gives only {FHIR_JSON}")
    return pairs


Parameters = Annotated[Pairs, Depends(_parameters)]


@router.get("/metadata", dependencies=[Depends(require(*ROLES, confined=True))])
def metadata(request: Request, pairs: Parameters) -> Response:
    return _answer(capability_statement(f"{base_url(request)}/fhir"), pairs)


@router.api_route("/$verify-ledger", methods=["GET", "POST"])
def verify(who: Auditor, service: TheService, pairs: Parameters, body: Body) -> Response:
    inputs = [*(pair for pair in pairs if pair[0] not in ("_format", "_pretty")), *_inputs(body)]
    if len(inputs) > 1 or any(
        name != "case" or not fields.relative(f"Basic/{value}") for name, value in inputs
    ):
        raise BadInput("$verify-ledger takes nothing, or one `case` with a case's id")
    result = ledger_maintenance.verify(service, inputs[0][1] if inputs else None)
    _audit(service, audit_trail.VERIFY_LEDGER, who, "$verify-ledger", inputs)
    parameters: list[dict[str, Any]] = [
        {"name": "ok", "valueBoolean": not result.damage},
        {"name": "cases", "valueInteger": result.cases},
        {"name": "records", "valueInteger": result.records},
    ]
    for case, damage in result.damage:
        parts = {"case": case, **damage._asdict()}.items()
        parameters.append(
            {"name": "damage", "part": [{"name": name, "valueString": text} for name, text in parts if text]}
        )
    return _answer({"resourceType": "Parameters", "parameter": parameters}, pairs)


@router.get("/{resource_type}")
@router.get("/{resource_type}/")
@router.api_route("/{resource_type}/_search", methods=["GET", "POST"])
def search_type(
    who: Auditor, service: TheService, request: Request, pairs: Parameters, resource_type: str
) -> Response:
    _require_type(resource_type)
    search = read_search(pairs)
    if served := SERVED.get(resource_type):
        found = search_store(service, served, search)
        patients = (patient for each in found.resources for patient in served.patients(each))
        _audit(service, audit_trail.AUDIT_SEARCH, who, resource_type, pairs, patients)
    else:
        found = search_definitions(resource_type, search)
    return _answer(_searchset(f"{base_url(request)}/fhir/{resource_type}", pairs, search, found), pairs)


@router.get("/{resource_type}/{path:path}")
def read(who: Auditor, service: TheService, pairs: Parameters, resource_type: str, path: str) -> Response:
    """``path`` is an id, or an id and ``/_history/`` a version."""
    _require_type(resource_type)
    search, reference = read_search(pairs), f"{resource_type}/{path}"
    if search.filters or not search.count:
        raise BadInput("a read takes only _elements, _format and _pretty")
    if served := SERVED.get(resource_type):
        if resource := read_resource(service, served, reference):
            _audit(service, audit_trail.AUDIT_READ, who, reference, (), served.patients(resource))
            return _answer(_subset(resource, search), pairs, _version_headers(resource))
    elif resource := definitions()[resource_type].get(path):
        return _answer(_subset(resource, search), pairs)
    raise NotFound(f"Overread has no {reference[:200]!r}")


@router.api_route("", methods=["POST", "PUT", "PATCH", "DELETE"])
@router.api_route("/{_path:path}", methods=["POST", "PUT", "PATCH", "DELETE"])
def refuse_change() -> None:
    raise HTTPException(405, "the audit API is read-only, for every role", {"Allow": "GET"})


@router.get("")
@router.get("/")
def refuse_search_of_everything(_who: Auditor) -> None:
    raise BadInput(f"search one type at a time: {', '.join(SERVED)}; /fhir/metadata says how")


def _require_type(resource_type: str) -> None:
    if resource_type == "$review":
        raise HTTPException(405, "$review changes a case, so it takes POST", {"Allow": "POST"})
    if resource_type not in SERVED and resource_type not in definitions():
        raise NotFound(f"the audit API has no {resource_type[:64]!r}; it has {', '.join(SERVED)}")


def _inputs(body: bytes) -> Pairs:
    if not body.strip():
        return []
    given = parse_json(body, "the request")
    if not isinstance(given, dict) or given.get("resourceType", "Parameters") != "Parameters":
        raise BadInput("the body of an operation is a Parameters resource")
    return [
        (fields.string(each, "name"), fields.string(each, "valueString"))
        for each in fields.objects(given, "parameter")
    ]


def _audit(
    service: Service, action: str, who: Principal, path: str, pairs: Pairs, patients: Iterable[str] = ()
) -> None:
    """Before the answer leaves: a read that cannot be recorded is not made."""
    asked = f"{path}?{urlencode(pairs)}" if pairs else path
    event = audit_trail.read_event(service, action, who.author, asked, patients)
    audit_trail.record(service, [event])()


def _searchset(url: str, pairs: Pairs, search: Search, found: Found) -> Resource:
    links = {"self": pairs}
    if found.next:
        # Counting reads every match, so only the first page does it.
        kept = [pair for pair in pairs if pair[0] not in ("_cursor", "_total")]
        links["next"] = [*kept, ("_cursor", found.next)]
    bundle: Resource = {
        "resourceType": "Bundle",
        "type": "searchset",
        "timestamp": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "link": [
            {"relation": relation, "url": f"{url}?{urlencode(query)}" if query else url}
            for relation, query in links.items()
        ],
    }
    if found.total is not None:
        bundle["total"] = found.total
    if found.resources:  # FHIR has no empty lists
        bundle["entry"] = [
            {"fullUrl": f"{url}/{each['id']}", "resource": _subset(each, search), "search": {"mode": "match"}}
            for each in found.resources
        ]
    return bundle


def _subset(resource: Resource, search: Search) -> Resource:
    if search.elements is None:
        return resource
    kept = {name: value for name, value in resource.items() if name in _ALWAYS | search.elements}
    tags = [*fields.objects(resource, "meta.tag"), _SUBSETTED]
    return kept | {"meta": resource.get("meta", {}) | {"tag": tags}}


def _version_headers(resource: Resource) -> dict[str, str]:
    version, updated = fields.string(resource, "meta.versionId"), fields.string(resource, "meta.lastUpdated")
    headers = {"ETag": f'W/"{version}"'} if version else {}
    if updated:
        headers["Last-Modified"] = format_datetime(datetime.fromisoformat(updated).astimezone(UTC), True)
    return headers


def _answer(resource: Resource, pairs: Pairs, headers: dict[str, str] | None = None) -> Response:
    text = json.dumps(resource, ensure_ascii=False, indent=2 if ("_pretty", "true") in pairs else None)
    return Response(text.encode(errors="replace"), headers=headers, media_type=f"{FHIR_JSON}; charset=utf-8")
