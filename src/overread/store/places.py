"""The names of the places that resources refer to."""

from overread.domain.errors import StoreRefused
from overread.language.report_titles import is_person
from overread.store import fields
from overread.store.port import FhirStore, Resource

_PLACES = ("Location", "Organization", "Endpoint")


class Places:
    """Each location and organisation is read at most once."""

    def __init__(self, store: FhirStore) -> None:
        self._store = store
        self._read: dict[str, Resource | None] = {}

    def name(self, resource: Resource, path: str, node: Resource | None = None) -> str:
        """What the first ``Reference`` at the path, in ``node`` or else the resource, calls its target."""
        names = (self._name(resource, each) for each in fields.objects(node or resource, path))
        return next(filter(None, names), "")

    def number(self, resource: Resource, path: str) -> str:
        """The identifier on the ``Reference`` or on its target. A company number (IČO) names no facility."""
        for reference in fields.objects(resource, path):
            for each in fields.identifiers(reference) or fields.identifiers(
                self._target(resource, reference)
            ):
                if not (each.system or "").lower().endswith("ico"):
                    return each.value
        return ""

    def organisation(self, resource: Resource, *paths: str) -> str:
        """The first that is a place, where a ``Reference`` may as well be to a doctor or a device."""
        for reference in (each for path in paths for each in fields.objects(resource, path)):
            kind = fields.target_type(resource, reference)
            if kind == "PractitionerRole":
                name = self.name(resource, "organization", self._target(resource, reference) or reference)
            elif kind in _PLACES or (not kind and not is_person(fields.string(reference, "display"))):
                name = self._name(resource, reference)
            else:
                continue
            if name:
                return name
        return ""

    def _name(self, resource: Resource, reference: Resource) -> str:
        return fields.string(reference, "display") or fields.string(self._target(resource, reference), "name")

    def _target(self, resource: Resource, reference: Resource) -> Resource | None:
        url = fields.string(reference, "reference")
        target = self._store.local(url) or ""
        if target.partition("/")[0] not in (*_PLACES, "PractitionerRole"):
            return fields.contained(resource, url)
        if target not in self._read:
            try:
                self._read[target] = self._store.read(target)
            except StoreRefused:  # no right to read it: the place is then unknown, which a person sees
                self._read[target] = None
        return self._read[target]
