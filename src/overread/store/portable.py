"""Our own resources in a form that IRIS and HAPI both accept, and back again.

IRIS refuses a character past U+FFFF and a relative reference with a version. HAPI refuses a reference to
another server or to what it lacks, and drops versions.
"""

import re
from collections.abc import Callable
from typing import Any

from overread.store import fields
from overread.store.port import Resource

OUR_TYPES = ("Basic", "Provenance", "AuditEvent", "Task")
FEED_ID = "overread-"
"""With 24 hex digits, the id of a resource that only the feed's chart holds."""
_FROM_FEED = re.compile(rf"(?:[A-Za-z]+/)?{FEED_ID}[0-9a-f]{{24}}(?:\.[0-9]+)?(?:/_history/[0-9]+)?")
_ORIGINAL = "http://hl7.org/fhir/StructureDefinition/originalText"
_PAST_BMP = re.compile("[\U00010000-\U0010ffff]")
_SPELLED = re.compile(r"\[U\+((?:10|[1-9A-F])[0-9A-F]{4})\]")


def is_from_feed(name: str) -> bool:
    """Of an id or a relative reference."""
    return _FROM_FEED.fullmatch(name) is not None


def spell_emoji(text: str) -> str:
    return text if text.isascii() else _PAST_BMP.sub(lambda found: f"[U+{ord(found[0]):X}]", text)


def unspell_emoji(text: str) -> str:
    return _SPELLED.sub(lambda found: chr(int(found[1], 16)), text)


def respelled(node: Any, spell: Callable[[str], str]) -> Any:
    if isinstance(node, dict):
        return {name: respelled(child, spell) for name, child in node.items()}
    if isinstance(node, list | tuple):
        return [respelled(child, spell) for child in node]
    return spell(node) if isinstance(node, str) else node


def for_server(resource: Resource, base: str) -> Resource:
    """A reference that has to change keeps its original in an extension."""
    written: Resource = respelled(resource, spell_emoji)
    for reference in _references(written):
        if (url := reference.get("reference")) and (plain := _plain(url, base)) != url:
            del reference["reference"]
            reference |= {"reference": plain} if plain else {}
            reference["extension"] = [{"url": _ORIGINAL, "valueString": url}]
    return written


def from_server(resource: Resource, base: str) -> Resource:
    """Put the originals back, where they name what the server searches by."""
    for reference in _references(resource) if resource.get("resourceType") in OUR_TYPES else ():
        if fields.strings(reference, "extension.url") == [_ORIGINAL]:
            url = fields.string(reference, "extension.valueString")
            if url and _plain(url, base) == _plain(fields.string(reference, "reference"), base):
                del reference["extension"]
                reference["reference"] = url
    return resource


def _plain(url: str, base: str) -> str | None:
    return None if is_from_feed(url) else fields.relative(url.removeprefix(f"{base}/"))


def _references(resource: Resource) -> list[Resource]:
    """Those that may name a version, or something on another server."""
    paths = ("author", "agent.who", "entity.what", "requester", "focus", "basedOn", "reasonReference")
    patient = ("subject", "for")  # one whom only the feed knows
    return [reference for path in (*paths, *patient) for reference in fields.objects(resource, path)]
