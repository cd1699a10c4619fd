"""A FHIR resource against the R4B models, and against what those models let through."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, ValidationError

from overread.assets import terminology
from overread.documents.checks.generated.formats import Problem, json_span
from overread.domain.errors import BadInput, LimitExceeded
from overread.domain.values import Span
from overread.extract.json_values import parse_json
from overread.store import fields

Path = tuple[str | int, ...]
Fault = tuple[Path, str, bool]


def fhir_problems(document: str, span: Span) -> Iterator[Problem]:
    try:
        value = parse_json(document[slice(*span)], "the document")
    except LimitExceeded:
        raise
    except BadInput as error:
        yield Problem(str(error), span)
        return
    resources: list[tuple[Path, Any]] = (
        [((at,), each) for at, each in enumerate(value)] if isinstance(value, list) else [((), value)]
    )
    for root, resource in resources:
        for path, text, certain in _faults(resource, root):
            name = ".".join(map(str, path))
            place = json_span(document, span[0], path) if path else None
            yield Problem(f"{name}: {text}" if name else text, place, certain)


def _faults(resource: Any, root: Path) -> Iterator[Fault]:
    if unknown := list(_unknown_types(resource, root, is_resource=True)):
        yield from unknown
        return
    try:
        model = _model(resource["resourceType"]).model_validate(resource)
    except ValidationError as error:
        for problem in error.errors():
            yield (*root, *problem["loc"]), problem["msg"].removeprefix("Value error, ")[:200], True
    except (ValueError, TypeError, AttributeError, LookupError) as error:
        yield root, f"the models cannot read it ({type(error).__name__})", False
    else:
        yield from _let_through(model, resource, root)


def _model(name: str) -> type[BaseModel]:
    from fhir.resources.R4B import get_fhir_model_class

    found: type[BaseModel] = get_fhir_model_class(name)
    return found


def _unknown_types(value: Any, path: Path, *, is_resource: bool) -> Iterator[Fault]:
    """The models crash on an unknown type, and read a resource without one as anything."""
    if is_resource and not isinstance(value, list):
        name = value.get("resourceType") if isinstance(value, dict) else None
        if not isinstance(name, str):
            # Other JSON may be what was asked for, so only one that looks like FHIR is a broken resource.
            like_fhir = bool(path) or (
                isinstance(value, dict)
                and bool({"status", "code", "subject", "entry", "gender", "birthDate"} & value.keys())
            )
            yield path, "resourceType is missing", like_fhir
        elif not _is_resource_type(name):
            yield (*path, "resourceType"), "there is no such resource type", True
    if isinstance(value, list):
        for at, child in enumerate(value):
            yield from _unknown_types(child, (*path, at), is_resource=is_resource)
    elif isinstance(value, dict):
        for key, child in value.items():
            holds = key == "contained" or (key == "resource" and path[-2:-1] == ("entry",))
            yield from _unknown_types(child, (*path, key), is_resource=holds)


def _is_resource_type(name: str) -> bool:
    try:
        return name not in ("Resource", "DomainResource") and "implicitRules" in _model(name).model_fields
    except (LookupError, ValueError):
        return False


def _let_through(model: BaseModel, raw: dict[str, Any], path: Path) -> Iterator[Fault]:
    """Codes outside a required value set, and values of the wrong JSON type."""
    codes = terminology("required_codes")
    for name, field in type(model).model_fields.items():
        key = field.alias or name
        if key not in raw or key == "resourceType":
            continue
        element = f"{type(model).__name__}.{key}"
        extra: Any = field.json_schema_extra or {}
        allowed = codes["fhir"].get(element, "").split() or extra.get("enum_values", ())
        parsed, given = getattr(model, name), raw[key]
        if given is None or given in ("", {}, []):
            yield (*path, key), "an element may not be empty", True
            continue
        many = isinstance(parsed, list) and isinstance(given, list)
        for at, (one, written) in enumerate(zip(parsed, given, strict=False) if many else [(parsed, given)]):
            here = (*path, key, at) if many else (*path, key)
            if isinstance(one, BaseModel) and isinstance(written, dict):
                concept = codes["fhir_concepts"].get(element, "").split()
                if concept and not set(fields.codes({"concept": written}, "concept")) & set(concept):
                    yield here, f"it needs one of the codes {', '.join(concept)}", True
                yield from _let_through(one, written, here)
            elif written is not None and (wanted := _wrong_json_type(one, written)):
                yield here, f"it must be a JSON {wanted}", True
            elif allowed and isinstance(one, str) and one not in allowed:
                yield here, f"the code is not one of {', '.join(allowed)}", "+" not in allowed


def _wrong_json_type(parsed: object, written: object) -> str | None:
    if isinstance(parsed, BaseModel):
        return "object"
    if isinstance(parsed, bool):
        return None if isinstance(written, bool) else "boolean"
    if isinstance(parsed, int | float | Decimal):
        return None if type(written) in (int, float) else "number"
    return None if isinstance(written, str) else "string"
