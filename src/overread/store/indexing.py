"""The search parameters of the embedded store: what each indexes, and the SQL that finds it."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from overread.domain.dates import PartialDate
from overread.store import fields
from overread.store.port import Query, Resource, UnsupportedSearch, parameters

MAX_SEARCH_VALUES = 400


class Parameter(NamedTuple):
    kind: Literal["identifier", "reference", "token", "date"]
    paths: tuple[str, ...]
    target: str | None = None
    """The one type that a reference parameter finds."""
    shares: str | None = None
    """The parameter whose index it shares."""


def _token(*paths: str) -> Parameter:
    return Parameter("token", paths)


def _reference(*paths: str, target: str | None = None) -> Parameter:
    return Parameter("reference", paths, target)


def _date(path: str) -> Parameter:
    return Parameter("date", (path,))


def _patient(shares: str) -> Parameter:
    return Parameter("reference", (), "Patient", shares)


# A change to what is indexed needs a new format of the embedded store, which indexes again.
_COMMON = {
    "_lastUpdated": _date("meta.lastUpdated"),
    "_tag": _token("meta.tag"),
    "identifier": Parameter("identifier", ("identifier", "masterIdentifier")),
    "subject": _reference("subject", "patient", "for"),
    "patient": _patient("subject"),
    "status": _token("status"),
    "code": _token("code"),
    "based-on": _reference("basedOn"),
}
_BY_TYPE = {
    "Appointment": {"actor": _reference("participant.actor"), "patient": _patient("actor")},
    "AuditEvent": {
        "action": _token("action"),
        "agent": _reference("agent.who"),
        "date": _date("recorded"),
        "entity": _reference("entity.what"),
        "outcome": _token("outcome"),
        "patient": _reference("agent.who", "entity.what", target="Patient"),
        "subtype": _token("subtype"),
        "type": _token("type"),
    },
    "Basic": {"author": _reference("author"), "created": _date("created")},
    "DocumentReference": {
        "author": _reference("author"),
        "related": _reference("context.related"),
        "type": _token("type"),
    },
    "ImagingStudy": {"basedon": Parameter("reference", (), shares="based-on")},
    "List": {"item": _reference("entry.item")},
    "Patient": {"link": _reference("link.other")},
    "Provenance": {
        "agent": _reference("agent.who"),
        "entity": _reference("entity.what"),
        "patient": _patient("target"),
        "recorded": _date("recorded"),
        "target": _reference("target"),
    },
    "Task": {"focus": _reference("focus")},
}
_SELECTIVITY = ("id", "identifier", "reference", "date", "token")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d:\d\d)?", re.ASCII)
# FHIR R4 search, 3.1.1.4.5: both sides are ranges, here in microseconds with the end left out.
_COMPARISONS = {
    "eq": "low >= {low} AND low < {high} AND high <= {high}",
    "ne": "NOT (low >= {low} AND high <= {high})",
    "gt": "high > {high}",
    "lt": "low < {low}",
    "ge": "high > {low} AND (high > {high} OR low >= {low})",
    "le": "low < {high} AND (low < {low} OR high <= {high})",
    "sa": "low >= {high}",
    "eb": "high <= {low}",
}


class _Clause(NamedTuple):
    kind: str
    table: str
    condition: str
    arguments: list[str]
    negated: bool = False


def _parameters_of(resource_type: str) -> dict[str, Parameter]:
    return _COMMON | _BY_TYPE.get(resource_type, {})


def terms(resource: Resource) -> set[tuple[str, str, str]]:
    """The resource's rows in the index of codes and references: parameter, value and system."""
    rows: set[tuple[str, str, str]] = set()
    for name, parameter in _parameters_of(resource["resourceType"]).items():
        name = f"{resource['resourceType']}.{name}"
        for path in parameter.paths:
            if path.partition(".")[0] not in resource:
                continue
            if parameter.kind == "token":
                rows.update((name, c.code, c.system or "") for c in fields.codings(resource, path))
            elif parameter.kind == "identifier":
                rows.update((name, i.value, i.system or "") for i in fields.identifiers(resource, path))
            elif parameter.kind == "reference":
                for reference in fields.objects(resource, path):
                    rows.update(_reference_terms(name, parameter, resource, reference))
    return rows


def _reference_terms(
    name: str, parameter: Parameter, resource: Resource, reference: Resource
) -> Iterator[tuple[str, str, str]]:
    target_type, _, target_id = (fields.relative(fields.string(reference, "reference")) or "").partition("/")
    if target_id and parameter.target in (None, target_type):
        yield name, target_id, target_type
    named = fields.identifiers(reference) if target_id else fields.logical_identifiers(resource, reference)
    for identifier in named:
        yield f"{name}:identifier", identifier.value, identifier.system or ""


def dates(resource: Resource) -> list[tuple[str, int, int]]:
    """The resource's rows in the index of dates: parameter, start and end."""
    return [
        (f"{resource['resourceType']}.{name}", *span)
        for name, parameter in _parameters_of(resource["resourceType"]).items()
        if parameter.kind == "date" and (span := _range(fields.string(resource, *parameter.paths)))
    ]


def _range(text: str) -> tuple[int, int] | None:
    try:
        if match := _TIMESTAMP.fullmatch(text):
            start = datetime.fromisoformat(text if match[3] else f"{text}Z")
            length = 10 ** max(0, 7 - len(match[2])) if match[2] else 10**6 if match[1] else 60 * 10**6
        else:
            date = PartialDate(text)
            start = datetime.combine(date.earliest, datetime.min.time(), UTC)
            length = ((date.latest - date.earliest).days + 1) * 86_400 * 10**6
    except ValueError:
        return None
    low = (start - _EPOCH) // timedelta(microseconds=1)
    return low, low + length


def where(resource_type: str, query: Query, *, scan: bool = False) -> tuple[str, list[str]]:
    """A condition on ``resources``. The most selective parameter finds rows and the others test them.

    For a ``scan`` all of them only test, and the caller says which rows.
    """
    pairs = parameters(query)
    if sum(len(_split(value, ",")) for _, value in pairs) > MAX_SEARCH_VALUES:
        raise UnsupportedSearch(f"a search is over the limit of {MAX_SEARCH_VALUES} values")
    if not all(value for _, value in pairs):
        raise UnsupportedSearch("a search parameter has no value")
    clauses = [_clause(resource_type, name, value) for name, value in pairs]
    clauses.sort(key=lambda clause: (clause.negated, _SELECTIVITY.index(clause.kind)))
    if scan or not clauses or clauses[0].negated:
        clauses.insert(0, _Clause("id", "resources", "type = ?", [resource_type]))
    first, *others = clauses
    finding = "+type = ?" if scan else f"key IN (SELECT key FROM {first.table} WHERE {first.condition})"
    conditions = [finding] + [
        f"{'NOT ' * clause.negated}EXISTS (SELECT 1 FROM {clause.table} AS other"
        f" WHERE other.key = resources.key AND {clause.condition})"
        for clause in others
    ]
    return " AND ".join(conditions), [argument for clause in clauses for argument in clause.arguments]


def _clause(resource_type: str, full_name: str, value: str) -> _Clause:
    name, _, modifier = full_name.partition(":")
    choices = _split(value, ",")
    marks = ",".join("?" * len(choices))
    if full_name == "_id":
        return _Clause("id", "resources", f"type = ? AND id IN ({marks})", [resource_type, *choices])
    parameter = _parameters_of(resource_type).get(name)
    if parameter is None:
        raise UnsupportedSearch(f"{resource_type} has no search parameter {name!r}")
    index = f"{resource_type}.{parameter.shares or name}"
    if parameter.kind == "date" and not modifier:
        comparisons = " OR ".join(f"({_comparison(name, choice)})" for choice in choices)
        return _Clause("date", "dates", f"parameter = ? AND ({comparisons})", [index])
    if parameter.kind == "reference" and modifier == "identifier":
        index, wanted = f"{index}:identifier", [_code(choice) for choice in choices]
    elif parameter.kind == "reference" and (not modifier or re.fullmatch(fields.TYPE, modifier)):
        wanted = [_target(_unescape(choice), modifier or parameter.target) for choice in choices]
    elif parameter.kind in ("token", "identifier") and modifier in ("", "not"):
        wanted = [_code(choice) for choice in choices]
    else:
        raise UnsupportedSearch(f"the search parameter {name!r} has no modifier {modifier!r}")
    tests, arguments = [], [index]
    if all(code is not None for _, code in wanted):  # said twice, so that SQLite seeks by value
        tests.append(f"value IN ({marks})")
        arguments += [code or "" for _, code in wanted]
    alternatives = []
    for system, code in wanted:
        given = {column: each for column, each in (("system", system), ("value", code)) if each is not None}
        alternatives.append(" AND ".join(f"+{column} = ?" for column in given))
        arguments += given.values()
    condition = " AND ".join(["parameter = ?", *tests, f"({' OR '.join(alternatives)})"])
    return _Clause(parameter.kind, "terms", condition, arguments, negated=modifier == "not")


def _comparison(name: str, value: str) -> str:
    prefix, text = (value[:2], value[2:]) if value[:2].isalpha() else ("eq", value)
    span = _range(text.replace(" ", "+"))  # a zone's plus sign, sent unescaped
    if span is None or prefix not in _COMPARISONS:
        raise UnsupportedSearch(f"the search parameter {name!r} needs a date, such as ge2024-03-12")
    return _COMPARISONS[prefix].format(low=span[0], high=span[1])


def searched_identifiers(search: str) -> list[tuple[str | None, str]]:
    """The system and value of each choice of an ``identifier`` search. No system stands for any."""
    return [(system, code) for system, code in map(_code, _split(search, ",")) if code]


def _code(value: str) -> tuple[str | None, str | None]:
    """The system and the code; none stands for any."""
    system, *code = _split(value, "|")
    return (_unescape(system), _unescape("|".join(code)) or None) if code else (None, _unescape(system))


def _target(value: str, only: str | None) -> tuple[str | None, str | None]:
    target_type, _, target_id = (fields.relative(value) or "").partition("/")
    if target_id and only in (None, target_type):
        return target_type, target_id
    return only, value


def _split(value: str, separator: str) -> list[str]:
    if "\\" not in value:
        return value.split(separator)
    parts: list[list[str]] = [[]]
    for piece in re.findall(r"\\.|.", value, re.DOTALL):
        if piece == separator:
            parts.append([])
        else:
            parts[-1].append(piece)
    return ["".join(part) for part in parts]


def _unescape(value: str) -> str:
    return re.sub(r"\\([\\,|$])", r"\1", value)
