"""What Overread asks of a FHIR R4 store."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from overread.domain.errors import StoreRefused

Resource = dict[str, Any]
Query = Mapping[str, str | Sequence[str]]
"""FHIR search parameters. A sequence repeats the parameter (AND); commas inside a value are OR."""


class UnsupportedSearch(StoreRefused):
    """The store does not know a search parameter, or cannot read its value."""


class NewResource(NamedTuple):
    resource: Resource
    unless: Query | None = None
    """A conditional create: where this search already finds one, nothing is written."""


class Page(NamedTuple):
    resources: list[Resource]
    next: str | None
    """The cursor of the following page, safe in a URL; none on the last."""


class FhirStore(Protocol):
    """Safe to share between threads. It has no delete, and updates nothing but our own ``Task``.

    Every method raises ``Unavailable`` where the store is away and ``StoreRefused`` where it says no.
    """

    scans: Path | None
    """The folder that keeps what OCR has read from its attachments."""

    def read(self, reference: str) -> Resource | None:
        """The resource ``Type/id``, or none if the store says that it has no such thing."""

    def search(self, resource_type: str, query: Query) -> Iterator[Resource]:
        """Every match, once each and in no promised order, however many there are."""

    def search_many(self, searches: Sequence[tuple[str, Query]]) -> list[list[Resource]]:
        """The matches of each search, fetched at the same time where that is quicker."""

    def page(self, resource_type: str, query: Query, *, count: int, cursor: str | None = None) -> Page:
        """Up to ``count`` matches after ``cursor``, oldest first. ``BadInput`` for a cursor not ours.

        The store keeps nothing between pages. Records appended meanwhile shift no others.
        """

    def local(self, url: str) -> str | None:
        """``Type/id`` if ``url``, relative or absolute, names a resource of this store."""

    def create(self, resources: Sequence[NewResource]) -> list[str]:
        """Write each, in order, and give its reference (or that of the one already there)."""

    def update_task(self, task: Resource) -> None:
        """Replace a ``Task`` of ours; ``Conflict`` if it has changed since it was read."""

    def load(self, resources: Sequence[Resource]) -> None:
        """Import the hospital's resources under their own ids, for ``overread load``."""

    def close(self) -> None: ...


def parameters(query: Query) -> list[tuple[str, str]]:
    """The query as the name and value pairs of a URL."""
    return [
        (name, value)
        for name, values in query.items()
        for value in ([values] if isinstance(values, str) else values)
    ]


def escape(value: str) -> str:
    """Make ``value`` stand for itself in a search parameter (FHIR R4 search, 3.1.1.4.19)."""
    for special in "\\,|$":
        value = value.replace(special, f"\\{special}")
    return value
