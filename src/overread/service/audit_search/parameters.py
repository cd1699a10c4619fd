"""A client's search parameters, checked and put in the store's terms.

Whatever is not understood is refused, since a server that ignores a parameter answers a wider question.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from overread.domain.dates import PartialDate
from overread.domain.errors import BadInput, LimitExceeded
from overread.ledger import vocabulary
from overread.service.audit_search.served import Parameter, Served
from overread.service.ehrs import shares_ids
from overread.service.people import People
from overread.service.runtime import Service
from overread.settings import Settings
from overread.store import fields
from overread.store.patients import read_patient
from overread.store.port import FhirStore, Query

DEFAULT_COUNT, MAX_COUNT = 100, 1000
# The store gets the search in a URL, which servers hold to about 8 kB.
MAX_VALUES, MAX_CHARACTERS = 100, 4000

Pairs = Sequence[tuple[str, str]]

# FHIR R4 search, 3.1.1.5. None takes any value; `_totalMethod` is how fhirpy asks for a count.
_RESULT_PARAMETERS: dict[str, tuple[str, ...] | None] = {
    "_count": None,
    "_cursor": None,
    "_elements": None,
    "_format": None,
    "_pretty": ("true", "false"),
    "_sort": ("_lastUpdated",),
    "_summary": ("count", "false"),
    "_total": ("none", "estimate", "accurate"),
    "_totalMethod": ("count",),
}
_DATE = re.compile(
    r"(eq|ne|gt|lt|ge|le|sa|eb)?([\d-]{4,10})(T\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d:\d\d)?)?", re.ASCII
)
_CHOICE = re.compile(r"(?:\\.|[^\\,])+")
_PEOPLE = ("Practitioner/", "PractitionerRole/", "Patient/", "RelatedPerson/", "Organization/")


@dataclass(frozen=True)
class Search:
    filters: Pairs
    count: int
    """0 asks for the total alone."""
    cursor: str | None
    wants_total: bool
    elements: frozenset[str] | None


def read_search(pairs: Pairs) -> Search:
    if sum(len(name) + len(value) for name, value in pairs if name != "_cursor") > MAX_CHARACTERS:
        raise LimitExceeded("the search", MAX_CHARACTERS, "characters")
    result: dict[str, str] = {}
    for name, value in pairs:
        if not value.strip() or not value.isprintable():
            raise BadInput(f"the parameter {name[:64]!r} has no value, or a control character in it")
        if name in _RESULT_PARAMETERS:
            allowed = _RESULT_PARAMETERS[name]
            if allowed and value not in allowed:
                raise BadInput(f"{name} can only be: {', '.join(allowed)}")
            result[name] = value
    filters = [pair for pair in pairs if pair[0] not in _RESULT_PARAMETERS]
    if sum(len(_CHOICE.findall(value)) for _, value in filters) > MAX_VALUES:
        raise LimitExceeded("the search", MAX_VALUES, "values")
    given = result.get("_count", str(DEFAULT_COUNT))
    if not (given.isascii() and given.isdecimal()):
        raise BadInput("_count needs a whole number, from 0")
    count = 0 if result.get("_summary") == "count" else min(int(given), MAX_COUNT)
    elements = frozenset(map(str.strip, result["_elements"].split(","))) if "_elements" in result else None
    return Search(
        filters, count, result.get("_cursor"), not count or result.get("_total") == "accurate", elements
    )


def parameter_named(name: str, known: Mapping[str, Parameter]) -> Parameter:
    if name not in known:
        raise BadInput(f"there is no search parameter {name[:64]!r} here; there are: {', '.join(known)}")
    return known[name]


def store_query(served: Served, filters: Pairs, service: Service) -> dict[str, list[str]] | None:
    """Only for our own resources. None where nothing can match."""
    query: dict[str, list[str]] = defaultdict(list)
    query[served.mark.parameter].append(f"{served.mark.system}|{served.mark.code}")
    matches_nothing = False
    for name, value in filters:
        stored_name, choices = _translate(served, name, value, service)
        query[stored_name].append(",".join(choices))
        matches_nothing |= not choices
    return None if matches_nothing else query


def _translate(served: Served, full_name: str, value: str, service: Service) -> tuple[str, list[str]]:
    path, _, chained = full_name.partition(".")
    name, _, modifier = path.partition(":")
    parameter = parameter_named(name, served.parameters)
    choices = _CHOICE.findall(value)
    if ",".join(choices) != value or any(not choice.strip("| ") for choice in choices):
        raise BadInput(f"{name} has an empty value in its list, or a stray backslash")
    stored = parameter.stored_as or name
    match parameter.kind, parameter.names, modifier, chained:
        case "date", _, "", "":
            return stored, [_date(name, choice) for choice in choices]
        case "token", _, "" | "not", "" if full_name != "_id:not":
            return full_name, choices
        case _, "patient", "" | "Patient", "":
            return stored, [choice if "/" in choice else f"Patient/{choice}" for choice in choices]
        case (_, "patient", "" | "Patient", "identifier") | (_, "patient", "identifier", ""):
            return stored, _patients_numbered(value, service.store)
        case _, "person", "" | "identifier", "":
            return _people(served, name, choices, service)
        case "reference", _, "" | "identifier", "":
            return full_name, choices
        case "reference", _, _, "" if re.fullmatch(fields.TYPE, modifier):
            return stored, [f"{modifier}/{choice.removeprefix(f'{modifier}/')}" for choice in choices]
    raise BadInput(f"{name} cannot be searched as {full_name[:64]!r}")


def _date(name: str, choice: str) -> str:
    choice = choice.replace(" ", "+")  # a zone's plus sign, sent unescaped
    if parts := _DATE.fullmatch(choice):
        try:
            datetime.fromisoformat(parts[2] + parts[3]) if parts[3] else PartialDate(parts[2])
        except ValueError:
            pass
        else:
            return choice
    raise BadInput(f"{name} needs a date, such as ge2024-03-12 or lt2024-03-12T10:00:00+01:00")


def _patients_numbered(identifier: str, store: FhirStore) -> list[str]:
    found = store.page("Patient", {"identifier": identifier}, count=MAX_VALUES)
    if found.next:
        raise LimitExceeded("the list of patients with this identifier", MAX_VALUES, "patients")
    patients = (read_patient(store, fields.reference_to(each)) for each in found.resources)
    return sorted({reference for patient in patients for reference in patient.references})


def _people(served: Served, name: str, choices: list[str], service: Service) -> tuple[str, list[str]]:
    """A name finds every account that has had it. A bare word that is nobody's name is an id, as in FHIR."""
    people = People(service.database)
    words = [_person_named(choice, service.settings) for choice in choices]
    ids = list(dict.fromkeys(each for word in words for each in (word, *people.ids(word))))
    referenced = [word.startswith(_PEOPLE) and "," not in word for word in words]
    if all(referenced) and not any("://" in each for each in ids):
        return name, words
    if any(referenced) and not all(referenced):
        raise BadInput(f"{name} takes user names or references, but not both in one list")
    users = [_user_identifier(each) for each in ids]
    by_name: Query = {f"{name}:identifier": ",".join(users)}
    could_be_ids = all(re.fullmatch(fields.ID, choice) for choice in choices)
    if could_be_ids and not service.store.page(served.name, by_name, count=1).resources:
        return name, choices
    return f"{name}:identifier", users


def _person_named(choice: str, settings: Settings) -> str:
    """A search value as plain text, and the URL of one of the store's own people as a relative reference."""
    word = re.sub(r"\\(.)", r"\1", choice.removeprefix(f"{vocabulary.USERS}|"))
    user = fields.tail(word)
    return user if user and shares_ids(settings, word.removesuffix(user)) else word


def _user_identifier(person: str) -> str:
    """An ``Author.id`` as a search value: an account's system is its issuer."""
    parts = person.split("|", 1) if re.match(r"https?://[^|]+\|", person) else (vocabulary.USERS, person)
    return "|".join(re.sub(r"[\\|,$]", r"\\\g<0>", part) for part in parts)
