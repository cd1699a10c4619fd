"""The words that a FHIR resource holds outside attachments: narratives, sections, notes and results."""

import re
from collections.abc import Collection, Iterable, Iterator

from overread.domain.errors import StoreRefused
from overread.extract.attachments import Cause, Extract
from overread.extract.composing import compose
from overread.extract.markup import markup_text
from overread.store import fields
from overread.store.port import FhirStore, Resource

MAX_RESULTS = 2_000
"""Observations of one report."""
_IDS_IN_A_SEARCH = 50
_LINKS = ("result", "hasMember")
# A laboratory's value of fewer words than this is a finding such as "CT: negative", where CT is chlamydia.
_SENTENCE_WORDS = 4


def narrative(node: Resource) -> str:
    if fields.string(node, "text.status") == "empty":
        return ""
    return compose(markup_text(fields.string(node, "text.div")))


def written_narrative(resource: Resource) -> str:
    """The narrative, unless it was generated from fields and so says nothing that they don't."""
    return (
        "" if fields.string(resource, "text.status") in ("generated", "extensions") else narrative(resource)
    )


def notes(resource: Resource) -> list[str]:
    return fields.strings(resource, "note.text") + fields.strings(resource, "note")


def joined(texts: Iterable[str]) -> str:
    """As paragraphs, without one that an earlier one has said already."""
    kept: list[str] = []
    said = ""
    for text in texts:
        words = " ".join(["", *re.findall(r"\w+", text.lower()), ""])
        if words.strip() and words not in said:
            kept.append(text)
            said += words
    return "\n\n".join(kept)


def sections(composition: Resource) -> Iterator[Resource]:
    """Nested ones too, in the order in which they are read."""
    waiting = fields.objects(composition, "section")[::-1]
    while waiting:
        yield (section := waiting.pop())
        waiting += fields.objects(section, "section")[::-1]


def section_text(section: Resource) -> str:
    """Under its heading, which may say that it is the family's history or a plan."""
    heading = fields.string(section, "title") or next(iter(fields.words(section, "code")), "")
    return "\n".join(filter(None, (heading and f"{heading.rstrip(':')}:", narrative(section))))


def observation_text(observation: Resource, *, laboratory: bool = False) -> str:
    if fields.string(observation, "status") in ("entered-in-error", "cancelled"):
        return ""
    lines = []
    for part in (observation, *fields.objects(observation, "component")):
        said = fields.strings(part, "valueString") + fields.words(part, "valueCodeableConcept")
        value = " ".join(said) or fields.string(part, "valueDateTime", "valuePeriod.start")[:10]
        if value and not (laboratory and len(value.split()) < _SENTENCE_WORDS):
            lines.append(": ".join([*fields.words(part, "code")[:1], value]))
    return joined(["\n".join(lines), *notes(observation), written_narrative(observation)])


def has_prose(observation: Resource) -> bool:
    """Whether a change to it can bear on a review. Most observations are numbers, and cannot."""
    worded = ("valueString", "component.valueString", "note")
    return any(fields.values(observation, path) for path in worded) or bool(written_narrative(observation))


class Results:
    """The ``Observation`` resources that one patient's reports refer to."""

    def __init__(self, store: FhirStore) -> None:
        self._store = store
        self._found: dict[str, Resource | Cause] = {}
        self.versions: list[str] = []

    def fetch(self, reports: Iterable[Resource]) -> None:
        """In a few searches, since a chart's laboratory reports have hundreds of results between them."""
        targets = (self._store.local(url) or "" for report in reports for url in _urls(report)[:MAX_RESULTS])
        wanted = sorted({each for each in targets if each.startswith("Observation/")} - self._found.keys())
        ids = [each.partition("/")[2] for each in wanted]
        searches = [
            ("Observation", {"_id": ",".join(ids[at : at + _IDS_IN_A_SEARCH])})
            for at in range(0, len(ids), _IDS_IN_A_SEARCH)
        ]
        try:
            pages = self._store.search_many(searches) if searches else []
        except StoreRefused:
            self._found |= dict.fromkeys(wanted, Cause.RESULT)
        else:
            held = {fields.reference_to(each): each for page in pages for each in page}
            self._found |= {each: held.get(each, Cause.RESULT) for each in wanted}

    def text(self, report: Resource, patient: Collection[str], *, laboratory: bool) -> Extract:
        """Of its results, and of their members in turn. ``patient`` is the references of its subject."""
        texts: list[str] = []
        causes: list[Cause] = []
        seen: set[str] = set()
        level = [report]
        while level:
            self.fetch(level)
            urls = [
                url for url in dict.fromkeys(url for each in level for url in _urls(each)) if url not in seen
            ]
            seen.update(urls)
            if len(seen) > MAX_RESULTS:
                return Extract(joined(texts), Cause.TOO_LARGE)
            found = [self._result(report, url, patient) for url in urls]
            causes += [each for each in found if isinstance(each, Cause)]
            level = [each for each in found if not isinstance(each, Cause)]
            texts += [observation_text(each, laboratory=laboratory) for each in level]
        shown = (fields.string(each, "display") for each in _links(report) if not each.get("reference"))
        return Extract(joined([*texts, *(() if laboratory else shown)]), next(iter(causes), None))

    def _result(self, report: Resource, url: str, patient: Collection[str]) -> Resource | Cause:
        inside = fields.contained(report, url)
        found = inside or self._found.get(self._store.local(url) or "", Cause.RESULT)
        if isinstance(found, Cause):
            return found
        subject = fields.first(found, "subject")
        named = self._store.local(fields.string(subject, "reference"))
        if subject and named not in patient and subject not in fields.objects(report, "subject"):
            return Cause.RESULT
        if not inside:
            self.versions.append(fields.versioned(found))
        return found


def _links(resource: Resource) -> list[Resource]:
    """A section's entries count only where it has no narrative, which otherwise says all that they do."""
    entries = [
        entry
        for section in sections(resource)
        if not narrative(section)
        for entry in fields.objects(section, "entry")
        if "Observation/" in (url := fields.string(entry, "reference")) or url.startswith("#")
    ]
    return [link for path in _LINKS for link in fields.objects(resource, path)] + entries


def _urls(resource: Resource) -> list[str]:
    """An empty one stands for a result that is named by an identifier, which cannot be followed."""
    return [
        fields.string(link, "reference")
        for link in _links(resource)
        if link.get("reference") or link.get("identifier")
    ]
