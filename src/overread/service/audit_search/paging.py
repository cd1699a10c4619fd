"""One page of a search. Nothing is kept between pages: the cursor in the next link holds it all."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from overread.domain.errors import BadInput
from overread.domain.values import digest
from overread.service.audit_search.parameters import Search, store_query
from overread.service.audit_search.served import Served
from overread.service.runtime import Service
from overread.store import fields
from overread.store.port import Resource

# A page ends early once its attachments pass this, since one record's trace can be a megabyte.
MAX_PAGE_BYTES = 16 * 1024 * 1024
_BATCH = 100
_MAX_BATCHES = 30
# Copies come from writers that race, so they lie close together. The cursor carries this many fingerprints.
_REMEMBERED = 6
_FINGERPRINT = 20
_CURSOR = re.compile(r"([0-9]{1,11}\.[0-9]{3})_([0-9a-f]*)_(.+)")
NOT_OUR_CURSOR = "_cursor is not one that this server gave; follow the bundle's next link"


class Found(NamedTuple):
    resources: list[Resource]
    next: str | None = None
    total: int | None = None


def search_store(service: Service, served: Served, search: Search) -> Found:
    """Oldest first."""
    store, (began, seen, after) = service.store, _position(search.cursor, service)
    query = store_query(served, search.filters, service)
    if query is None:
        return Found([], total=0)
    if served.name == "AuditEvent":
        # Each page writes an event of its own, so without this a client could page for ever.
        query["date"].append(f"le{began.isoformat(timespec='milliseconds')}")
    found: list[Resource] = []
    for _ in range(_MAX_BATCHES if search.count else 0):
        page = store.page(served.name, query, count=min(_BATCH, search.count - len(found)), cursor=after)
        found += _once(filter(served.is_ours, page.resources), seen)
        after = page.next
        if after is None or len(found) == search.count or sum(map(_size, found)) > MAX_PAGE_BYTES:
            break
    total = len(found) if search.count and after is None and search.cursor is None else None
    if total is None and search.wants_total:
        total = sum(1 for _ in _once(filter(served.is_ours, store.search(served.name, query)), {}))
    following = f"{began.timestamp():.3f}_{''.join(list(seen)[-_REMEMBERED:])}_{after}"
    return Found(found, following if after and search.count else None, total)


def read_resource(service: Service, served: Served, reference: str) -> Resource | None:
    """The store also holds other systems' resources, of which an auditor of ours learns nothing."""
    resource = service.store.read(reference)
    return resource if resource and served.is_ours(resource) else None


def _position(cursor: str | None, service: Service) -> tuple[datetime, dict[str, None], str | None]:
    """When the search began, what its last page ended with, and the store's own cursor."""
    zone = service.settings.timezone
    if cursor is None:
        return datetime.now(zone), {}, None
    if not (parts := _CURSOR.fullmatch(cursor)):
        raise BadInput(NOT_OUR_CURSOR)
    seen = dict.fromkeys(re.findall(f".{{{_FINGERPRINT}}}", parts[2]))
    return datetime.fromtimestamp(float(parts[1]), zone), seen, parts[3]


def _once(resources: Iterable[Resource], seen: dict[str, None]) -> Iterator[Resource]:
    """Only an exact copy is dropped: one that differs at all may be the forgery that an auditor looks for."""
    for resource in resources:
        fingerprint = digest(fields.content(resource) | {"id": None})[:_FINGERPRINT]
        if fingerprint not in seen:
            seen[fingerprint] = None
            yield resource


def _size(resource: Resource) -> int:
    return sum(len(str(data)) for data in fields.values(resource, "extension.valueAttachment.data"))
