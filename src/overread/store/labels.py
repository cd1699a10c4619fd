"""What a resource is labelled as, in the words that settings use."""

from collections.abc import Iterable

from overread.store import fields
from overread.store.port import Resource

SUMMARY_TAG = "overread-summary"
_NOTES = ("DocumentReference", "DiagnosticReport", "Composition")


def tokens(resource: Resource, *paths: str) -> set[str]:
    """Each coding at the paths as a setting may name it: ``system|code``, or the code alone."""
    codings = (coding for path in paths for coding in fields.codings(resource, path))
    return {token for coding in codings for token in (f"{coding.system}|{coding.code}", coding.code)}


def is_ai_note(resource: Resource, markers: Iterable[str]) -> bool:
    labels = tokens(resource, "meta.security", "meta.tag", "securityLabel", "category")
    return resource.get("resourceType") in _NOTES and not labels.isdisjoint(markers)


def is_own_summary(resource: Resource) -> bool:
    """It is filed with the patient's documents, but to read it would make Overread its own witness."""
    return resource.get("resourceType") == "Composition" and SUMMARY_TAG in fields.codes(resource, "meta.tag")
