"""One search on a FHIR server, read to its end and checked to be whole."""

import itertools
from urllib.parse import quote, urlencode, urlsplit

from overread.domain.errors import LimitExceeded, StoreRefused, Unavailable
from overread.store import fields
from overread.store.connection import Connection, Reply
from overread.store.port import Resource, UnsupportedSearch
from overread.store.portable import from_server

Pairs = list[tuple[str, str]]

OPTIONAL_TYPES = ("ExplanationOfBenefit", "Composition", "Procedure")
"""Many hospitals' servers lack these, and then there is nothing of them to read."""
_PAGE_SIZE = 1_000  # IRIS cuts it down to 100 without a word


class TooManyMatches(StoreRefused):
    """The server will not give this many matches; IRIS stops at 1,000, whatever the page size."""


class _Incomplete(Exception):
    """The answer is not the whole result, so the search starts again."""


def query_string(pairs: Pairs) -> str:
    return urlencode(pairs, quote_via=quote, safe=",:/")


def whole_result(connection: Connection, resource_type: str, pairs: Pairs) -> list[Resource]:
    size, attempt = _PAGE_SIZE, 0
    while True:
        try:
            return _read_pages(connection, resource_type, pairs, size)
        except _Incomplete as failure:
            connection.pause(attempt, f"a search of {resource_type} {failure}")
            attempt += 1
        except LimitExceeded:  # reports with large attachments inline
            if size == 1:
                raise
            size //= 10


def count_matches(connection: Connection, resource_type: str, pairs: Pairs) -> int | None:
    reply = connection.send("GET", f"{resource_type}?{query_string([*pairs, ('_summary', 'count')])}")
    total = _bundle(reply, resource_type).get("total")
    return total if type(total) is int else None


def _read_pages(connection: Connection, resource_type: str, pairs: Pairs, size: int) -> list[Resource]:
    search = f"{resource_type}?{query_string([*pairs, ('_count', str(size))])}"
    matches: dict[str, Resource] = {}
    total: int | None = None
    path, followed, linked = search, {search}, False
    for number in itertools.count():
        reply = _later_page(connection, path) if number else connection.send("GET", path)
        bundle = _bundle(reply, resource_type)
        page = _matches(bundle, resource_type)
        before = len(matches)
        matches.update(page)
        if type(bundle.get("total")) is int:
            total = bundle["total"] if total is None else min(total, bundle["total"])
        short = total is not None and len(matches) < total
        if link := _next_link(bundle):
            path, linked = _on_our_server(link, connection.base, resource_type), True
        elif not linked and len(matches) > before and (short or (total is None and len(page) >= size)):
            path = f"{search}&_offset={len(matches)}"  # a server that gives no next links
        elif short:
            raise _Incomplete(f"gave {len(matches)} of its {total} matches")
        else:
            break
        if path in followed:
            raise _Incomplete("has pages that run in a circle")
        followed.add(path)
    return [from_server(resource, connection.base) for resource in matches.values()]


def _later_page(connection: Connection, path: str) -> Reply:
    """IRIS keeps a result for a short time only, and then fails with a 500: only a new search helps."""
    try:
        reply = connection.send("GET", path)
    except Unavailable:
        raise _Incomplete("lost its later pages") from None
    if reply.status in (400, 404, 410):
        raise _Incomplete("lost its later pages")
    return reply


def _bundle(reply: Reply, resource_type: str) -> Resource:
    if reply.status == 200 and isinstance(reply.json, dict) and reply.json.get("resourceType") == "Bundle":
        return reply.json
    codes = fields.strings({"issue": reply.issues}, "issue.code")
    if reply.status == 413 or "too-costly" in codes:
        raise TooManyMatches(f"a search of {resource_type} has more matches than the FHIR server will give")
    unknown_type = reply.error_name == "ResourceNotSupported" or (
        reply.status == 404 and "not-supported" in codes
    )
    if unknown_type and resource_type in OPTIONAL_TYPES:
        return {}
    refusal = reply.refusal(f"a search of {resource_type}")
    raise UnsupportedSearch(str(refusal)) if reply.status in (400, 422, 501) else refusal


def _matches(bundle: Resource, resource_type: str) -> dict[str, Resource]:
    matches = {}
    for entry in fields.objects(bundle, "entry"):
        resource = fields.first(entry, "resource")
        if resource.get("resourceType") == "OperationOutcome":
            _check_outcome(resource, resource_type)
        elif (
            resource.get("resourceType") == resource_type and fields.string(entry, "search.mode") != "include"
        ):
            reference = fields.reference_to(resource)
            if "id" not in resource or fields.relative(reference) != reference:
                raise StoreRefused(f"the FHIR server answered with a {resource_type} that has no valid id")
            matches[reference] = resource
    return matches


def _check_outcome(outcome: Resource, resource_type: str) -> None:
    """An outcome among the matches may say that they are unfiltered, or not all."""
    for issue in fields.objects(outcome, "issue"):
        code, said = fields.string(issue, "code"), fields.string(issue, "diagnostics").lower()
        if code == "not-supported" or "param" in said:
            raise UnsupportedSearch(f"the FHIR server ignored a parameter in a search of {resource_type}")
        if code == "too-costly":
            raise TooManyMatches(f"the FHIR server cut a search of {resource_type} short")
        if code in ("incomplete", "timeout") or fields.string(issue, "severity") in ("error", "fatal"):
            raise _Incomplete("ended with an error")


def _next_link(bundle: Resource) -> str:
    links = [link for link in fields.objects(bundle, "link") if link.get("relation") == "next"]
    return fields.string({"link": links}, "link.url")


def _on_our_server(link: str, base: str, resource_type: str) -> str:
    """The link as a path under our base URL. Behind a proxy it names an inner host, which is never asked."""
    try:
        parts = urlsplit(link)
    except ValueError:
        raise StoreRefused("the FHIR server gave a next link that is not a URL") from None
    query = quote(parts.query, safe="%=&+,:/;@")
    last = parts.path.rstrip("/").rpartition("/")[2]
    if last in (resource_type, "_search"):
        return f"{resource_type}?{query}"
    # Other servers page at the base URL itself, or at a path of their own under it.
    rest = link.partition("?")[0].removeprefix(f"{base}/") if link.startswith(f"{base}/") else ""
    return f"{quote(rest, safe='/$')}?{query}" if ".." not in rest else f"?{query}"
