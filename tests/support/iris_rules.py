"""What the IRIS stand-in accepts on a write, and how it matches a search (FHIR R4 definitions)."""

import calendar
import json
import re
from datetime import UTC, datetime
from functools import cache

from fhir.resources.R4B import get_fhir_model_class

MAX_STRING = 1_048_576

EVERY_TYPE = {"_id": "token id", "_tag": "token meta.tag", "_lastUpdated": "date meta.lastUpdated"}
NAMED = {"identifier": "token identifier"}
CLINICAL = NAMED | {"subject": "reference subject", "patient": "patient subject"}
STATUS, CODE, BASED_ON = {"status": "token status"}, {"code": "token code"}, {"based-on": "reference basedOn"}
PARAMETERS = {
    "Appointment": NAMED | STATUS | BASED_ON | {
        "patient": "patient participant.actor", "actor": "reference participant.actor", "date": "date start",
    },
    "AuditEvent": {
        "action": "token action", "agent": "reference agent.who", "date": "date recorded",
        "entity": "reference entity.what", "outcome": "token outcome", "subtype": "token subtype",
        "patient": "patient agent.who entity.what", "type": "token type",
    },
    "Basic": CLINICAL | CODE | {"author": "reference author", "created": "date created"},
    "Binary": {},
    "Composition": CLINICAL | STATUS | {"date": "date date"},
    "Procedure": CLINICAL | STATUS | CODE | {"date": "date performedDateTime"},
    "AllergyIntolerance": NAMED | {"patient": "patient patient"},
    **dict.fromkeys(("MedicationRequest", "MedicationStatement"), CLINICAL),
    "Condition": CLINICAL | CODE | {"recorded-date": "date recordedDate"},
    "DiagnosticReport": CLINICAL | STATUS | CODE | BASED_ON | {"date": "date effectiveDateTime"},
    "DocumentReference": CLINICAL | STATUS | {
        "identifier": "token identifier masterIdentifier", "author": "reference author", "date": "date date",
        "related": "reference context.related", "type": "token type",
    },
    "ExplanationOfBenefit": NAMED | STATUS | {"patient": "patient patient", "created": "date created"},
    "ImagingStudy": CLINICAL | STATUS | {"basedon": "reference basedOn", "started": "date started"},
    "List": CLINICAL | STATUS | CODE | {"item": "reference entry.item", "date": "date date"},
    "Observation": CLINICAL | STATUS | CODE | BASED_ON,
    "Patient": NAMED | {"link": "reference link.other"},
    "Provenance": {
        "agent": "reference agent.who", "entity": "reference entity.what", "patient": "patient target",
        "recorded": "date recorded", "target": "reference target",
    },
    "ServiceRequest": CLINICAL | STATUS | CODE | BASED_ON | {"authored": "date authoredOn"},
    "Task": NAMED | STATUS | CODE | BASED_ON | {
        "subject": "reference for", "patient": "patient for", "focus": "reference focus",
        "authored-on": "date authoredOn",
    },
}  # fmt: skip
ENUMERATIONS = {
    "AuditEvent": {"action": "C R U D E", "outcome": "0 4 8 12"},
    "ImagingStudy": {"status": "registered available cancelled entered-in-error unknown"},
    "ServiceRequest": {"status": "draft active on-hold revoked completed entered-in-error unknown"},
    "Task": {
        "status": "draft requested received accepted rejected ready cancelled in-progress on-hold failed "
        "completed entered-in-error",
        "intent": "unknown proposal plan order original-order reflex-order filler-order instance-order "
        "option",
    },
}


class Refusal(Exception):
    def __init__(self, status, name, code="invalid"):
        self.status, self.name, self.code = status, name, code

    def outcome(self, severity="error"):
        issue = {"severity": severity, "code": self.code, "diagnostics": f"<HSFHIRErr>{self.name}"}
        text = str(self.__cause__ or self.name)
        return {"resourceType": "OperationOutcome", "issue": [issue | {"details": {"text": text}}]}


def validate(resource_type, body):
    """Unknown elements, empty ones and codes outside an enumeration are refused. Profiles are not checked."""
    try:
        resource = json.loads(body.decode("utf-8"))
        if resource.get("resourceType") != resource_type:
            raise ValueError("the body is of another type")
        _check_values(resource)
        get_fhir_model_class(resource_type).model_validate(resource)
        for name, allowed in ENUMERATIONS.get(resource_type, {}).items():
            if name in resource and resource[name] not in allowed.split():
                raise ValueError(f"{name} is outside its enumeration")
    except ValueError as error:
        raise Refusal(400, "InvalidResource") from error
    return resource


def _check_values(node, name=""):
    if node in (None, "", [], {}):
        raise ValueError(f"{name} is empty")
    if isinstance(node, str) and len(node) > MAX_STRING and name not in ("data", "div"):
        raise ValueError(f"{name} is longer than a FHIR string")
    if isinstance(node, str) and max(node) > "\uffff":
        raise ValueError(f"{name} has a character past U+FFFF")
    if name == "reference" and isinstance(node, str) and re.match(r"\w+/[^/]*/", node):
        raise Refusal(400, "MalformedRelativeReference")
    children = (
        node.items()
        if isinstance(node, dict)
        else [(name, each) for each in node]
        if isinstance(node, list)
        else []
    )
    for child_name, child in children:
        _check_values(child, child_name)


def matcher(resource_type, name, value):
    """A test of one resource, or none for a parameter that the type does not have."""
    name, _, modifier = name.partition(":")
    definition = (EVERY_TYPE | PARAMETERS.get(resource_type, NAMED)).get(name)
    if definition is None:
        return None
    kind, *paths = definition.split()
    steps = [path.split(".") for path in paths]

    def elements(resource):
        found = [element for path in steps for element in _walk(resource, path)]
        if kind == "patient" and modifier != "identifier":
            return [each for each in found if each.get("reference", "").startswith("Patient/")]
        return found

    if modifier == "missing":
        return lambda resource: bool(elements(resource)) != (value == "true")
    choices = re.split(r"(?<!\\),", value)
    if name == "_id" and not modifier:
        return lambda resource: resource["id"] in choices
    if kind == "token" and modifier in ("", "not"):
        tests = [_token(choice) for choice in choices]
    elif kind in ("reference", "patient") and modifier == "identifier":
        tests = [lambda each, test=_token(c): test(each.get("identifier", {})) for c in choices]  # noqa: B008
    elif kind in ("reference", "patient") and not modifier:
        tests = [lambda each: not {(url := _unversioned(each)), url.partition("/")[2]}.isdisjoint(choices)]
    elif kind == "date" and not modifier:
        tests = [_date(choice) for choice in choices]
    else:
        raise Refusal(400, "InvalidModifier")
    return lambda resource: any(test(e) for e in elements(resource) for test in tests) != (modifier == "not")


def index_words(node):
    """Every string by which a token or reference search could find this resource."""
    if isinstance(node, str):
        return {_word(node)} if len(node) < 500 else set()
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else []
    return set().union(*map(index_words, children))


def search_words(resource_type, name, value):
    """A match holds one of these index words; none where the parameter cannot say."""
    kind = (EVERY_TYPE | PARAMETERS.get(resource_type, NAMED)).get(name.removesuffix(":identifier"), "date")
    if kind.startswith("date") or "\\" in value:
        return None
    words = [_word(choice.rpartition("|")[2]) for choice in value.split(",")]
    return words if all(words) else None


def _word(text):
    return text.partition("/_history/")[0].rpartition("/")[2].lower()


def _walk(node, path):
    if isinstance(node, list):
        return [found for each in node for found in _walk(each, path)]
    if not path:
        return [node]
    return _walk(node[path[0]], path[1:]) if isinstance(node, dict) and path[0] in node else []


def _unversioned(reference):
    return reference.get("reference", "").partition("/_history/")[0]


def _token(choice):
    *system, code = (re.sub(r"\\(.)", r"\1", part) for part in re.split(r"(?<!\\)\|", choice, maxsplit=1))
    code = code.lower()  # values match in any case; systems do not

    def test(element):
        if isinstance(element, str):
            return element.lower() == code
        return any(
            (not code or each.get("code", each.get("value", "")).lower() == code)
            and (not system or each.get("system", "") == system[0])
            for each in element.get("coding", [element])
        )

    return test


@cache
def _span(text):
    if "T" in text:
        start = datetime.fromisoformat(text)
        start = (start if start.tzinfo else start.replace(tzinfo=UTC)).timestamp()
        return start, start + (0.001 if "." in text else 1)
    year, month, day = (*map(int, text.split("-")), None, None)[:3]
    last = day or calendar.monthrange(year, month or 12)[1]
    return (
        datetime(year, month or 1, day or 1, tzinfo=UTC).timestamp(),
        datetime(year, month or 12, last, tzinfo=UTC).timestamp() + 86400,
    )


def _date(choice):
    prefix, text = (choice[:2], choice[2:]) if choice[:2].isalpha() else ("eq", choice)
    try:
        start, end = _span(text)
        compare = {
            "eq": lambda low, high: start <= low and high <= end,
            "ne": lambda low, high: low < start or high > end,
            "gt": lambda low, high: high > end,
            "lt": lambda low, high: low < start,
            "ge": lambda low, high: high > start,
            "le": lambda low, high: low < end,
            "sa": lambda low, high: low >= end,
            "eb": lambda low, high: high <= start,
        }[prefix]
    except (ValueError, KeyError) as error:
        raise Refusal(400, "InvalidSearchValue") from error
    return lambda element: compare(*_span(element))
