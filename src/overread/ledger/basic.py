"""A record to and from a signed FHIR ``Basic``.

The signature covers the unpacked bytes of the ``content`` extension. Those name the patient, the case,
the kind and the tags, and hold a digest of the readable extensions and the traces. What a server may
rewrite (id, version, times, narrative) is left out.
"""

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import ValidationError

from overread.domain.actions import Author
from overread.domain.trace import Trace
from overread.domain.values import digest
from overread.ledger import vocabulary
from overread.ledger.attachments import attach, detach
from overread.ledger.extensions import Extension, extensions, fhir_string, narrative
from overread.ledger.keys import TrustedKeys, key_id
from overread.ledger.records import FORMAT, Record
from overread.store import fields
from overread.store.port import Resource
from overread.store.portable import respelled, spell_emoji, unspell_emoji

_CONTENT = vocabulary.DEFINITIONS + "content"
_SIGNATURE = vocabulary.DEFINITIONS + "signature"
_TRACE = vocabulary.DEFINITIONS + "llm-trace"
_AUTHOR_TYPES = ("Practitioner", "PractitionerRole", "Patient", "RelatedPerson", "Organization")
UNTRUSTED = "it is signed with a key that is not trusted"


class BadRecord(Exception):
    """A ``Basic`` that is not a record we signed, as we signed it."""


@dataclass(frozen=True)
class Entry:
    """A record that has passed verification."""

    id: str
    """The SHA-256 of the signed content."""
    record: Record
    resource: Resource
    content: bytes = field(repr=False)
    base: "Entry | None" = field(repr=False, compare=False)
    """The record that ``content`` and the traces were compressed against."""

    def traces(self) -> list[Trace]:
        return [Trace.model_validate_json(one) for one in self.trace_bytes()]

    def trace_bytes(self) -> list[bytes]:
        line = [self]
        while line[-1].base:
            line.append(line[-1].base)
        traces: list[bytes] = []
        for entry in reversed(line):
            base = b"".join(traces)
            traces = [detach(one, base) for one in entry.resource["extension"] if one["url"] == _TRACE]
        return traces


def sign(record: Record, traces: Sequence[Trace], key: Ed25519PrivateKey, base: Entry | None = None) -> Entry:
    if base:
        record = record.model_copy(update={"base": base.id, "shown_in": base.record.shown_in or base.id})
    shown, earlier = extensions(record), b"".join(base.trace_bytes() if base else ())
    attached = [attach(_TRACE, trace.model_dump_json().encode(), earlier) for trace in traces]
    resource: Resource = {
        "resourceType": "Basic",
        "meta": {"profile": [vocabulary.DEFINITIONS + "record"]},
        "text": narrative(shown, f"Overread {record.body.kind}, by {fhir_string(record.author.name)}"),
        "extension": [*shown, *attached],
        "code": {"coding": [{"system": vocabulary.RECORD_KINDS, "code": record.body.kind}]},
        "subject": {"reference": record.patient},
        "created": record.created.date().isoformat(),
    }
    if record.tags:
        resource["meta"]["tag"] = [{"system": vocabulary.TAGS, "code": tag} for tag in record.tags]
    if record.author.kind == "person":
        resource["author"] = person_reference(record.author)
    record = record.model_copy(update={"seal": _seal(resource, spell_emoji)})
    content = record.model_dump_json().encode()
    signature = [
        {"url": "key", "valueString": key_id(key.public_key())},
        {"url": "ed25519", "valueBase64Binary": b64encode(key.sign(content)).decode()},
    ]
    record_id = hashlib.sha256(content).hexdigest()
    packed = attach(_CONTENT, content, base.content if base else b"")
    resource["extension"] += [packed, {"url": _SIGNATURE, "extension": signature}]
    resource["identifier"] = [{"system": s, "value": v} for s, v in _identifiers(record_id, record)]
    return Entry(record_id, record, resource, content, base)


def verify(resource: Resource, keys: TrustedKeys | None, earlier: Mapping[str, Entry]) -> Entry:
    """Raises ``BadRecord``, with the cause, for anything but a whole record signed by a trusted key.

    Its base must be among ``earlier``. Without ``keys`` it gives what the record claims, whoever signed it.
    """
    try:
        return _verify(resource, keys, earlier)
    except (KeyError, TypeError, ValueError, AttributeError):
        raise BadRecord("it is not in the form of a record") from None


def claimed_sequence(resource: Resource) -> int:
    sequence = _shown(resource, "sequence").get("valueInteger")
    return sequence if isinstance(sequence, int) else 0


def identifier_of(resource: Resource, system: str) -> str | None:
    """What a ``Basic`` claims, verified or not."""
    found = resource.get("identifier")
    for identifier in found if isinstance(found, list) else ():
        if isinstance(identifier, dict) and identifier.get("system") == system:
            return str(identifier.get("value"))
    return None


def person_reference(author: Author) -> dict[str, Any]:
    """Somebody on another server is named by the identifier alone: a reference would not resolve here."""
    identifier = {"system": vocabulary.USERS, "value": fhir_string(author.id) or "unknown"}
    if author.issuer and author.subject and not author.reference:
        identifier = {"system": author.issuer, "value": author.subject}
    reference: dict[str, Any] = {"identifier": identifier, "display": fhir_string(author.name) or "unknown"}
    if author.reference and author.reference.partition("/")[0] in _AUTHOR_TYPES:
        reference["reference"] = author.reference
    return reference


def _shown(resource: Resource, name: str) -> Extension:
    url = vocabulary.DEFINITIONS + name
    return next((one for one in fields.objects(resource, "extension") if one.get("url") == url), {})


def _verify(resource: Resource, keys: TrustedKeys | None, earlier: Mapping[str, Entry]) -> Entry:
    (attachment,) = (one for one in resource["extension"] if one["url"] == _CONTENT)
    (signed,) = (one for one in resource["extension"] if one["url"] == _SIGNATURE)
    parts = {part["url"]: part for part in signed["extension"]}
    signer, base_id = parts["key"]["valueString"], _shown(resource, "base").get("valueString")
    if keys and not keys.knows(signer):
        raise BadRecord(UNTRUSTED)
    if base_id and base_id not in earlier:
        raise BadRecord("the record that it builds on is not in the store, or does not verify")
    base = earlier.get(base_id or "")
    content = detach(attachment, base.content if base else b"")
    if keys and not keys.verifies(signer, b64decode(parts["ed25519"]["valueBase64Binary"]), content):
        raise BadRecord("its signature does not match its content")
    record, record_id = _parse(content), hashlib.sha256(content).hexdigest()
    tags = resource.get("meta", {}).get("tag", ())
    comparisons = {
        "patient": _relative(resource["subject"]["reference"]) == record.patient,
        "tags": {tag["code"] for tag in tags if tag.get("system") == vocabulary.TAGS} == set(record.tags),
        "kind": _ours(resource["code"]["coding"], "code") == {(vocabulary.RECORD_KINDS, record.body.kind)},
        "identifiers": _ours(resource["identifier"], "value") == set(_identifiers(record_id, record)),
        # A server gets emoji spelled out, and format 1 sealed them as they were.
        "extensions, author or trace": any(
            _seal(resource, spell) == record.seal for spell in (None, spell_emoji, unspell_emoji)
        ),
    }
    for what, same in comparisons.items():
        if not same:
            raise BadRecord(f"what it shows as its {what} is not what was signed")
    return Entry(record_id, record, resource, content, base)


def _parse(content: bytes) -> Record:
    try:
        record = Record.model_validate_json(content)
    except ValidationError:
        if json.loads(content)["format"] <= FORMAT:
            raise
    else:
        if record.format <= FORMAT:
            return record
    raise BadRecord("it was written by a newer release of Overread")


def _ours(items: list[dict[str, Any]], name: str) -> set[tuple[str, str]]:
    return {
        (item["system"], item[name]) for item in items if item.get("system", "").startswith(vocabulary.BASE)
    }


def _identifiers(record_id: str, record: Record) -> list[tuple[str, str]]:
    reusable = [(vocabulary.CACHE_KEYS, record.key)] if record.key and "llm-cache" in record.tags else []
    return [(vocabulary.RECORD_IDS, record_id), (vocabulary.CASE_IDS, record.case), *reusable]


def _seal(resource: Resource, spell: Callable[[str], str] | None) -> str:
    ours = [one for one in resource["extension"] if one["url"].startswith(vocabulary.DEFINITIONS)]
    shown = [one for one in ours if one["url"] not in (_CONTENT, _SIGNATURE, _TRACE)]
    traces = [
        hashlib.sha256(b64decode(one["valueAttachment"]["data"])).hexdigest()
        for one in ours
        if one["url"] == _TRACE
    ]
    author = resource.get("author", {})
    who = [author.get("identifier", {}).get("value"), _relative(author.get("reference", ""))]
    if _shown(resource, "format").get("valueInteger") != 1:
        who += [author.get("identifier", {}).get("system"), author.get("display")]
    return digest(*respelled((shown, traces, who), spell)) if spell else digest(shown, traces, who)


def _relative(reference: str) -> str:
    """``Type/id``: a server may put its base before a reference, or a version after it."""
    return "/".join(reference.partition("/_history/")[0].split("/")[-2:])
