"""The doctor's summary as a FHIR ``Composition``.

Nothing is overwritten: each version is a new resource, with the same ``identifier`` as those before it,
which it replaces (FHIR R4, Composition.identifier and .relatesTo).
"""

from collections.abc import Sequence
from datetime import datetime
from html import escape
from typing import NamedTuple

from overread.domain.errors import Unavailable
from overread.domain.values import digest
from overread.ledger import vocabulary
from overread.ledger.extensions import fhir_string
from overread.store import fields
from overread.store.labels import SUMMARY_TAG
from overread.store.port import FhirStore, NewResource, Resource
from overread.store.portable import is_from_feed

_VERSION = "http://hl7.org/fhir/StructureDefinition/composition-clinicaldocument-versionNumber"
_ATTEMPTS = 3


class Line(NamedTuple):
    text: str
    sources: list[str]
    link: str | None


class Section(NamedTuple):
    title: str
    lines: list[Line]


class StoredVersion(NamedTuple):
    reference: str
    number: int
    date: datetime


def store_version(
    store: FhirStore,
    case: str,
    patient: str,
    title: str,
    language: str,
    sections: Sequence[Section],
    now: datetime,
) -> StoredVersion:
    """The version that says this, written if the newest says something else."""
    content = digest(patient, title, sections)[:32]
    for _ in range(_ATTEMPTS):
        versions = store.search("Composition", {"identifier": f"{vocabulary.SUMMARY_IDS}|{case}"})
        last = max(versions, key=_number, default=None)
        if last and content in fields.codes(last, "meta.tag"):
            date = datetime.fromisoformat(fields.string(last, "date"))
            return StoredVersion(fields.reference_to(last), _number(last), date)
        number = _number(last) + 1 if last else 1
        keys = (f"{case}-{number}", content)
        resource: Resource = {
            "resourceType": "Composition",
            "meta": {
                "profile": [vocabulary.DEFINITIONS + "summary"],
                "tag": [
                    {"system": vocabulary.TAGS, "code": SUMMARY_TAG},
                    *({"system": vocabulary.SUMMARY_KEYS, "code": key} for key in keys),
                ],
            },
            "language": language,
            "extension": [{"url": _VERSION, "valueString": str(number)}],
            "identifier": {"system": vocabulary.SUMMARY_IDS, "value": case},
            "status": "amended" if last else "final",
            "type": {"coding": [{"system": vocabulary.TAGS, "code": SUMMARY_TAG}], "text": title},
            "subject": {"reference": patient},
            "date": now.isoformat(timespec="seconds"),
            "author": [{"display": "Overread"}],
            "title": title,
            "section": list(map(_section, sections)),
        }
        if last:
            older = {"reference": fields.reference_to(last)}
            resource["relatesTo"] = [{"code": "replaces", "targetReference": older}]
        # Of two who write this version at once one wins, and the other sees which on the next round.
        store.create([NewResource(resource, {"_tag": f"{vocabulary.SUMMARY_KEYS}|{keys[0]}"})])
    raise Unavailable("the store does not show the summary that it was given")


def _number(composition: Resource) -> int:
    stated = (
        one.get("valueString")
        for one in fields.objects(composition, "extension")
        if one.get("url") == _VERSION
    )
    number = str(next(stated, ""))
    return int(number) if number.isdecimal() else 0


def _section(section: Section) -> Resource:
    items = "".join(f"<li>{_words(line)}</li>" for line in section.lines)
    div = f'<div xmlns="http://www.w3.org/1999/xhtml"><ul>{items}</ul></div>'
    shown: Resource = {"title": fhir_string(section.title), "text": {"status": "generated", "div": div}}
    # What only the HL7 feed gave is no resource of the store.
    sources = dict.fromkeys(one for line in section.lines for one in line.sources if not is_from_feed(one))
    return shown | ({"entry": [{"reference": one} for one in sources]} if sources else {})


def _words(line: Line) -> str:
    text = escape(fhir_string(line.text))
    return f'<a href="{escape(line.link)}">{text}</a>' if line.link else text
