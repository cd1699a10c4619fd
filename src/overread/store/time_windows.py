"""Searches of any size on a server that caps a result, by splitting them into spans of time."""

import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from overread.domain.errors import BadInput, StoreRefused
from overread.store import fields
from overread.store.connection import Connection
from overread.store.port import Page, Resource, UnsupportedSearch
from overread.store.searchsets import Pairs, TooManyMatches, count_matches, whole_result

MAX_PATIENTS_TO_SPLIT_BY = 20_000
IDS_A_SEARCH = 40
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_USUAL_CAP = 1_000
_FEW = 100
_DAY = 86_400
_CURSOR = re.compile(rf"([0-9]{{1,17}})~([0-9]{{1,10}})~({fields.ID})")
_OWN_DATES = {
    "Appointment": "date",
    "AuditEvent": "date",
    "Basic": "created",
    "Condition": "recorded-date",
    "DiagnosticReport": "date",
    "DocumentReference": "date",
    "ExplanationOfBenefit": "created",
    "ImagingStudy": "started",
    "List": "date",
    "Provenance": "recorded",
    "ServiceRequest": "authored",
    "Task": "authored-on",
}


class _Place(NamedTuple):
    """Where a resource stands in the order of pages. IRIS's times are whole seconds and its ids counters."""

    microseconds: int
    id_length: int
    id: str

    @property
    def second(self) -> int:
        return self.microseconds // 10**6


class Search:
    def __init__(self, connection: Connection, resource_type: str, pairs: Pairs) -> None:
        self._connection = connection
        self._type = resource_type
        self._pairs = pairs

    def matches(self) -> Iterator[Resource]:
        seen: set[str] = set()
        for resource in self._by_time([]):
            if resource["id"] not in seen:
                seen.add(resource["id"])
                yield resource

    def page(self, count: int, cursor: str | None) -> Page:
        """A record with its trace can be large, so spans of time are counted until one is short enough."""
        after, span = _Place(0, 0, ""), None
        if cursor is not None:
            if not (parts := _CURSOR.fullmatch(cursor)):
                raise BadInput("the page cursor is not one that this store gave")
            after, span = _Place(int(parts[1]), len(parts[3]), parts[3]), max(1, int(parts[2]))
        found: dict[_Place, Resource] = {}
        for window in self._windows([], "_lastUpdated", after.second, span, most=max(4 * count, _FEW)):
            found |= {place: resource for resource in window if (place := _place(resource)) > after}
            if len(found) > count:
                break
        chosen = sorted(found)[:count]
        resources = list({place.id: found[place] for place in chosen}.values())
        if len(found) <= count:
            return Page(resources, None)
        last = chosen[-1]
        # The next page starts with a span that would have held this one twice.
        return Page(resources, f"{last.microseconds}~{2 * (last.second - chosen[0].second + 1)}~{last.id}")

    def _result(self, extra: Pairs, most: int = 0) -> list[Resource]:
        if most and (total := count_matches(self._connection, self._type, self._pairs + extra)) is not None:
            if total > most:
                raise TooManyMatches("more than a page needs")
            if total == 0:
                return []
        return whole_result(self._connection, self._type, self._pairs + extra)

    def _by_time(self, extra: Pairs, parameter: str = "_lastUpdated") -> Iterator[Resource]:
        return (resource for window in self._windows(extra, parameter, 0, None) for resource in window)

    def _windows(
        self, extra: Pairs, parameter: str, low: int, span: int | None, most: int = 0
    ) -> Iterator[list[Resource]]:
        """The matches from second ``low`` on, a span at a time: shorter after a refusal, else longer."""
        while True:
            bounds = [(parameter, f"ge{fields.instant(low)}")] if low else []
            bounds += [(parameter, f"lt{fields.instant(low + span)}")] if span else []
            horizon = int(time.time()) + _DAY
            try:
                window = self._result(extra + bounds, most if span != 1 else 0)
            except TooManyMatches:
                if span != 1:
                    span = max(1, (span or max(horizon - low, _DAY)) // 4)
                    continue
                if parameter != "_lastUpdated" or not low:
                    raise
                window = self._crowded_second(extra + bounds)
            yield window
            if span is None:
                return
            low += span
            span = span * 2 if low < horizon - _DAY or (low < horizon and window) else None

    def _crowded_second(self, extra: Pairs) -> list[Resource]:
        """A bulk import stamps too many with one second. Split by their own date, or else by patient."""
        if self._type in _OWN_DATES:
            for split in (self._by_own_date, self._by_patient):
                try:
                    found = list(split(extra))
                except (TooManyMatches, UnsupportedSearch):
                    continue
                # No more than the server would have given at once: the split has missed some.
                if len({resource["id"] for resource in found}) > _USUAL_CAP:
                    return found
        raise StoreRefused(
            f"more {self._type} resources were written in one second than the FHIR server gives in one "
            "search; raise its limit (MaxSearchResults in IRIS) or narrow the search"
        )

    def _by_own_date(self, extra: Pairs) -> Iterator[Resource]:
        parameter = _OWN_DATES[self._type]
        yield from self._result([*extra, (f"{parameter}:missing", "true")])
        yield from self._by_time([*extra, (f"{parameter}:missing", "false")], parameter)

    def _by_patient(self, extra: Pairs) -> Iterator[Resource]:
        if any(name in ("patient", "subject") for name, _ in self._pairs):
            raise TooManyMatches("the search is already by patient")
        # Only a resource that names a Patient whom the server lacks escapes this split.
        yield from self._result([*extra, ("patient:missing", "true")])
        patients = []
        for patient in Search(self._connection, "Patient", [("_summary", "data")]).matches():
            patients.append(fields.reference_to(patient))
            if len(patients) > MAX_PATIENTS_TO_SPLIT_BY:
                raise TooManyMatches("too many patients to ask for each")
        groups = [patients[start : start + IDS_A_SEARCH] for start in range(0, len(patients), IDS_A_SEARCH)]
        while groups:
            group = groups.pop()
            try:
                yield from self._result([*extra, ("patient", ",".join(group))])
            except TooManyMatches:
                if len(group) == 1:
                    raise
                groups += [group[::2], group[1::2]]


def _place(resource: Resource) -> _Place:
    updated = fields.moment(fields.string(resource, "meta.lastUpdated"), UTC)
    if updated is None:
        raise StoreRefused(f"the FHIR server gave {fields.reference_to(resource)} without meta.lastUpdated")
    return _Place((updated - _EPOCH) // timedelta(microseconds=1), len(resource["id"]), resource["id"])
