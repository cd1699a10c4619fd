"""A FHIR R4 server over REST: InterSystems IRIS for Health, or any other."""

import base64
import re
import threading
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from overread.domain.errors import BadInput, Conflict, StoreRefused
from overread.settings.store import StoreSettings
from overread.store import fields
from overread.store.connection import Connection
from overread.store.port import NewResource, Page, Query, Resource, UnsupportedSearch, parameters
from overread.store.portable import for_server, from_server
from overread.store.searchsets import query_string
from overread.store.time_windows import Search

_URI = "urn:ietf:rfc:3986"
_CREATE_LOCKS = 64


class RestStore:
    """A ``FhirStore`` on a server. Nothing is sent until the first call."""

    def __init__(self, settings: StoreSettings, scans: Path | None = None) -> None:
        self.scans = scans
        self._connection = Connection(settings)
        self._threads = settings.fhir_connections
        # IRIS searches and then inserts without a lock, so two of our own threads must not race.
        self._creating = [threading.Lock() for _ in range(_CREATE_LOCKS)]

    def read(self, reference: str) -> Resource | None:
        target = fields.relative(reference)
        if target is None:
            return None
        resource_type, _, resource_id = target.partition("/")
        reply = self._connection.send("GET", reference)
        if reply.status == 410 or (reply.status == 404 and reply.issues):
            return None
        if reply.status == 404:
            # IRIS answers a wrong password so. A search tells which it is: it fails unless signed in.
            if any(each["id"] == resource_id for each in self.search(resource_type, {"_id": resource_id})):
                raise reply.refusal(f"to read {target}")
            return None
        if reply.status != 200:
            raise reply.refusal(f"to read {target}")
        if isinstance(reply.json, dict) and "resourceType" in reply.json:
            if fields.reference_to(reply.json) != target:
                raise StoreRefused(f"the FHIR server answered a read of {target} with another resource")
            return from_server(reply.json, self._connection.base)
        if resource_type != "Binary":
            raise reply.refusal(f"to read {target}")
        version = re.fullmatch(r'(?:W/)?"([A-Za-z0-9.-]{1,64})"', reply.headers.get("ETag", ""))
        return {  # some servers give a Binary's content as it is, whatever was asked for
            "resourceType": "Binary",
            "id": resource_id,
            **({"meta": {"versionId": version[1]}} if version else {}),
            "contentType": reply.headers.get("Content-Type", ""),
            "securityContext": {"reference": reply.headers.get("X-Security-Context", "")},
            "data": base64.b64encode(reply.body).decode(),
        }

    def search(self, resource_type: str, query: Query) -> Iterator[Resource]:
        return self._search(resource_type, query).matches()

    def search_many(self, searches: Sequence[tuple[str, Query]]) -> list[list[Resource]]:
        with ThreadPoolExecutor(self._threads, "fhir") as threads:
            return list(threads.map(lambda search: list(self.search(*search)), searches))

    def page(self, resource_type: str, query: Query, *, count: int, cursor: str | None = None) -> Page:
        return self._search(resource_type, query).page(max(1, count), cursor)

    def local(self, url: str) -> str | None:
        return fields.relative(url.removeprefix(f"{self._connection.base}/"))

    def create(self, resources: Sequence[NewResource]) -> list[str]:
        return [self._create(new) for new in resources]

    def update_task(self, task: Resource) -> None:
        reference, version = fields.reference_to(task), fields.string(task, "meta.versionId")
        if task.get("resourceType") != "Task" or not fields.relative(f"{reference}/_history/{version}"):
            raise StoreRefused(f"{reference} is not a Task that was read from the store")
        # IRIS takes no other spelling of the version.
        written = for_server(task, self._connection.base)
        reply = self._connection.send("PUT", reference, written, {"If-Match": f'W/"{version}"'})
        if reply.status in (409, 412):
            # After a time-out, the change that is in the way may be our own.
            if not (
                reply.repeated
                and _same(for_server(self.read(reference) or {}, self._connection.base), written)
            ):
                raise Conflict(f"{reference} has changed since it was read")
        elif reply.status not in (200, 204):
            raise reply.refusal(f"to update {reference}")

    def load(self, resources: Sequence[Resource]) -> None:
        """Only adds. What a hospital's server holds under the same id may be another patient's."""
        if not all(map(fields.valid_reference, resources)):
            raise BadInput("a resource to load needs a resourceType and a valid id")
        with ThreadPoolExecutor(self._threads, "fhir") as threads:
            held = list(
                zip(resources, threads.map(self.read, map(fields.reference_to, resources)), strict=True)
            )
        for resource, stored in held:
            if stored and not _same(stored, resource):
                raise BadInput(
                    f"the FHIR server holds a different {fields.reference_to(resource)}, "
                    "which is never overwritten"
                )
        # Patients first, for servers that refuse a reference to what they lack.
        for resource, stored in sorted(held, key=lambda pair: pair[0]["resourceType"] != "Patient"):
            if stored is None:
                reply = self._connection.send("PUT", fields.reference_to(resource), fields.content(resource))
                if reply.status not in (200, 201, 204):
                    raise reply.refusal(f"to load {fields.reference_to(resource)}")

    def close(self) -> None:
        self._connection.close()

    def _search(self, resource_type: str, query: Query) -> Search:
        if not re.fullmatch(fields.TYPE, resource_type):
            raise UnsupportedSearch("not a resource type")
        pairs = parameters(query)
        if not all(value for _, value in pairs):  # a server ignores an empty one, and matches everything
            raise UnsupportedSearch("a search parameter has no value")
        return Search(self._connection, resource_type, pairs)

    def _create(self, new: NewResource) -> str:
        resource = for_server(fields.content(new.resource), self._connection.base)
        resource.pop("id", None)
        resource_type, unless = resource["resourceType"], new.unless
        if not unless:
            # An answer can be lost after the commit. The tag lets the second attempt find the first.
            mark = f"urn:uuid:{uuid.uuid4()}"
            tags = [*fields.objects(resource, "meta.tag"), {"system": _URI, "code": mark}]
            resource["meta"] = resource.get("meta", {}) | {"tag": tags}
            unless = {"_tag": f"{_URI}|{mark}"}
        condition = query_string(parameters(unless))
        with self._creating[hash(condition) % _CREATE_LOCKS]:
            reply = self._connection.send("POST", resource_type, resource, {"If-None-Exist": condition})
        if reply.status in (200, 201):
            # IRIS sends no body, and its Location may name an inner host.
            location = reply.headers.get("Location") or reply.headers.get("Content-Location") or ""
            in_body = fields.reference_to(reply.json) if fields.string(reply.json, "id") else ""
            for reference in map(fields.tail, (location, in_body)):
                if reference and reference.startswith(f"{resource_type}/"):
                    return reference
        elif reply.status != 412:  # several are there already, as writers on two machines can leave
            raise reply.refusal(f"to create a {resource_type}")
        existing = [fields.reference_to(each) for each in self.search(resource_type, unless)]
        if not existing:
            raise StoreRefused(f"the FHIR server does not hold the {resource_type} that it seemed to accept")
        return min(existing, key=lambda reference: (len(reference), reference))


def _same(stored: Resource, ours: Resource) -> bool:
    """But for what a server may add: its own meta, and a narrative."""
    return all(
        stored.get(name) == ours.get(name) for name in (stored.keys() | ours.keys()) - {"meta", "text"}
    )
