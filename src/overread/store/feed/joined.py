"""The FHIR store and the feed's chart, read as one. Whatever is written goes to the store alone.

A record of the feed is linked to the store's ``Patient`` each time that it is read, and never for good.
So it does not matter which of the two came first, and a mended number or setting holds at once.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import sqlalchemy as sa

from overread.domain.feed import FeedReport, spellings
from overread.store import fields
from overread.store.feed.chart import FeedChart
from overread.store.feed.entries import TYPES, Entry
from overread.store.feed.numbers import Match, Traits
from overread.store.feed.patients import FeedPatient
from overread.store.feed.resources import entry_resource, observations, patient_resource
from overread.store.indexing import searched_identifiers
from overread.store.patients import patient_of
from overread.store.port import FhirStore, NewResource, Page, Query, Resource, escape, parameters
from overread.store.portable import is_from_feed

_ENTRY_TYPES = (*TYPES.values(), "Condition", "Observation")


class JoinedStore:
    """A ``FhirStore``. The feed takes one of ``_id``, ``patient``, ``link``, ``identifier`` and ``name``."""

    def __init__(self, store: FhirStore, feed: FeedChart, *, remote: bool) -> None:
        self.own, self._feed, self.remote = store, feed, remote
        self.scans = store.scans

    def read(self, reference: str) -> Resource | None:
        if not is_from_feed(reference):
            resource = self.own.read(reference)
            return resource and self._linked(resource)
        kind, name, *history = reference.split("/")
        found = next(iter(self._named(kind, [name])), None)
        if found is None or (history and history[1] != found["meta"]["versionId"]):
            return None
        return self._linked(found)

    def search(self, resource_type: str, query: Query) -> Iterator[Resource]:
        if _asks_feed(resource_type, query):
            return iter(self.search_many([(resource_type, query)])[0])
        if resource_type == "Patient" and query.keys() == {"name"}:
            with self._feed.database.read() as connection:
                named = self._feed.patients.named(connection, [word for _, word in parameters(query)])
            return chain(self.own.search(resource_type, query), self._patients(named))
        return self.own.search(resource_type, query)

    def search_many(self, searches: Sequence[tuple[str, Query]]) -> list[list[Resource]]:
        theirs = [
            (kind, _without_feed(query) if _asks_feed(kind, query) else query) for kind, query in searches
        ]
        answers = iter(self.own.search_many([(kind, query) for kind, query in theirs if query is not None]))
        results = []
        for (kind, query), (_, asked) in zip(searches, theirs, strict=True):
            found = [] if asked is None else next(answers)
            if _asks_feed(kind, query):
                found = found + self._search(kind, query)
            results.append(list(map(self._linked, found)) if "link" in query else found)
        return results

    def page(self, resource_type: str, query: Query, *, count: int, cursor: str | None = None) -> Page:
        page = self.own.page(resource_type, query, count=count, cursor=cursor)
        is_last = page.next is None and _asks_feed(resource_type, query)
        return Page(page.resources + self._search(resource_type, query), None) if is_last else page

    def local(self, url: str) -> str | None:
        return self.own.local(url)

    def create(self, resources: Sequence[NewResource]) -> list[str]:
        return self.own.create(resources)

    def update_task(self, task: Resource) -> None:
        self.own.update_task(task)

    def load(self, resources: Sequence[Resource]) -> None:
        self.own.load(resources)

    def close(self) -> None:
        self.own.close()

    def stored_patients(self, person: Traits) -> list[tuple[Resource, Match]]:
        """The store's own patients who have one of these numbers, of whichever authority."""
        values = dict.fromkeys(
            one for number in person.numbers for one in (number.value, *spellings(number.value))
        )
        found = self.own.search("Patient", {"identifier": ",".join(map(escape, values))}) if values else ()
        return [(one, match) for one in found if (match := self._match(person, one))]

    def feed_records(self, patient: Resource) -> list[tuple[FeedPatient, Match]]:
        """The feed's records that have a number of this ``Patient`` of the store."""
        keys = [spellings(one.value)[0] for one in fields.identifiers(patient)]
        with self._feed.database.read() as connection:
            records = self._feed.patients.numbered(connection, keys)
        return [(one, match) for one in records if (match := self._match(one.traits, patient))]

    def _match(self, person: Traits, stored: Resource) -> Match:
        return self._feed.authorities.with_stored(person, Traits.of_stored(patient_of({"": stored})))

    def _linked(self, resource: Resource) -> Resource:
        """A ``seealso`` link says that the other record may be this person's. It is never read as theirs."""
        if resource["resourceType"] != "Patient":
            return resource
        reference = fields.reference_to(resource)
        if is_from_feed(reference):
            # Inactive, so that in a circle of merges the store's record survives.
            resource = resource | {"active": False}
            with self._feed.database.read() as connection:
                record = self._feed.patients.get(connection, reference)
                told = list(self._told_links(connection, record)) if record else []
            links = self._links_from_feed(record) if record else []
        else:
            links, told = list(self._links_to_feed(resource)), []
        added = [{"type": kind, "other": {"reference": other}} for kind, other in links] + told
        return resource | {"link": fields.objects(resource, "link") + added} if added else resource

    def _links_to_feed(self, patient: Resource) -> Iterator[tuple[str, str]]:
        for record, match in self.feed_records(patient):
            if match is Match.SAME:
                # A merge that only the feed has told of takes the store's record along.
                yield "replaced-by" if record.merged_into else "replaces", record.reference
            else:
                with self._feed.database.read() as connection:
                    if self._holds_anything(connection, record):
                        yield "seealso", record.reference

    def _told_links(self, connection: sa.Connection, record: FeedPatient) -> Iterator[Resource]:
        """Each by a number that only the other record has, which a person can look up."""
        own = {number.key for number in record.numbers}
        for other in self._feed.ties.linked(connection, record):
            named: Resource = {"reference": other.reference}
            if number := next((one for one in other.numbers if one.key not in own), None):
                identifier = self._feed.authorities.identifiers(number)[0]
                named = {"identifier": identifier.model_dump(exclude_none=True)}
            yield {"type": "seealso", "other": named}

    def _links_from_feed(self, record: FeedPatient) -> list[tuple[str, str]]:
        patients, authorities = self._feed.patients, self._feed.authorities
        with self._feed.database.read() as connection:
            links = [("replaced-by", record.merged_into)] if record.merged_into else []
            for other in patients.numbered(connection, (number.key for number in record.numbers)):
                if other != record and authorities.between(record.traits, other.traits):
                    links += [("seealso", other.reference)] if self._holds_anything(connection, other) else []
        same = "replaces" if record.merged_into else "replaced-by"
        return links + [
            (same if match is Match.SAME else "seealso", fields.reference_to(stored))
            for stored, match in self.stored_patients(record.traits)
        ]

    def _holds_anything(self, connection: sa.Connection, record: FeedPatient) -> bool:
        family = self._feed.patients.family(connection, record)
        return self._feed.entries.any_of(connection, [one.reference for one in family])

    def _search(self, kind: str, query: Query) -> list[Resource]:
        ((name, value),) = query.items()
        assert isinstance(value, str)
        wanted = [one for one in value.split(",") if is_from_feed(one)]
        if not wanted and name != "identifier":
            return []
        if name == "_id":
            return self._named(kind, wanted)
        patients = self._feed.patients
        with self._feed.database.read() as connection:
            if name == "identifier":
                return list(self._identified(connection, value))
            if name == "link":
                return self._patients(
                    one for each in wanted for one in patients.merged_into(connection, each)
                )
            types = TYPES.values() if kind == "Observation" else [kind] if kind in _ENTRY_TYPES else []
            entries = [one for each in types for one in self._feed.entries.of(connection, wanted, each)]
        # Beside a server, a report that was only announced is for the server to hold.
        held = (one for one in entries if not (self.remote and _is_only_announced(one)))
        return _resources(kind, held)

    def _identified(self, connection: sa.Connection, search: str) -> Iterator[Resource]:
        wanted = {(system, spellings(value)[0]) for system, value in searched_identifiers(search)}
        for patient in self._patients(self._feed.patients.numbered(connection, (key for _, key in wanted))):
            for one in fields.identifiers(patient):
                if any((system, spellings(one.value)[0]) in wanted for system in (None, one.system or "")):
                    yield patient
                    break

    def _named(self, kind: str, ids: Sequence[str]) -> list[Resource]:
        with self._feed.database.read() as connection:
            if kind == "Patient":
                return self._patients(self._feed.patients.get(connection, f"Patient/{one}") for one in ids)
            entries = self._feed.entries.named(connection, {one.partition(".")[0] for one in ids})
        return [one for one in _resources(kind, entries) if one["id"] in ids and one["resourceType"] == kind]

    def _patients(self, records: Iterable[FeedPatient | None]) -> list[Resource]:
        return [patient_resource(record, self._feed.authorities) for record in records if record]


def _resources(kind: str, entries: Iterable[Entry]) -> list[Resource]:
    if kind == "Observation":
        return [one for entry in entries for one in observations(entry)]
    return list(map(entry_resource, entries))


def _is_only_announced(entry: Entry) -> bool:
    return isinstance(entry.content, FeedReport) and entry.content.is_only_announced


def _asks_feed(kind: str, query: Query) -> bool:
    if len(query) != 1 or not isinstance(value := next(iter(query.values())), str):
        return False
    if kind == "Patient" and "identifier" in query:
        return True
    return query.keys() <= {"_id", "patient", "link"} and any(map(is_from_feed, value.split(",")))


def _without_feed(query: Query) -> Query | None:
    """None where nothing is left to ask the store."""
    ((name, value),) = query.items()
    rest = ",".join(one for one in str(value).split(",") if name == "identifier" or not is_from_feed(one))
    return {name: rest} if rest else None
