"""What the header of a CDA document says of the exam, its day and its author's organisation."""

import base64
import re
from contextlib import suppress
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from overread.domain.dates import PartialDate
from overread.extract.composing import compose
from overread.language.exam_codes import exam_name

_HEADER_CHARACTERS = 128_000  # of base64
_EVENT = "{*}documentationOf/{*}serviceEvent"
_PLACES = (
    "{*}author/{*}assignedAuthor/{*}representedOrganization/{*}name",
    "{*}custodian/{*}assignedCustodian/{*}representedCustodianOrganization/{*}name",
)


class Header(NamedTuple):
    names: tuple[str, ...] = ()
    """Its title, and what its service event and its type are called."""
    written: PartialDate | None = None
    performed: PartialDate | None = None
    place: str = ""


def cda_header(encoded: str) -> Header | None:
    """Of FHIR ``base64Binary`` content; none if it is no CDA document."""
    root = _root(encoded)
    if root is None:
        return None
    codes = [*root.iterfind(f"{_EVENT}/{{*}}code"), *root.iterfind("{*}code")]
    names = [
        root.findtext("{*}title"),
        *(
            each.get("displayName") or exam_name(each.get("codeSystem"), each.get("code", ""))
            for each in codes
        ),
    ]
    return Header(
        names=tuple(_plain(name) for name in names if name and name.strip()),
        written=_day(root, "{*}effectiveTime"),
        performed=_day(root, f"{_EVENT}/{{*}}effectiveTime"),
        place=next(filter(None, (_plain(root.findtext(path) or "") for path in _PLACES)), ""),
    )


def _root(encoded: str) -> Element | None:
    """As much of the tree as the opening holds. A body that is cut or malformed does not spoil the header."""
    opening = "".join(encoded[:_HEADER_CHARACTERS].split())
    parser: XMLPullParser[Element] = XMLPullParser(["start"])
    with suppress(ValueError, LookupError, ParseError):
        data = base64.b64decode(opening[: len(opening) // 4 * 4], altchars="-_")
        if b"ClinicalDocument" in data[:2000] and b"<!ENTITY" not in data:
            parser.feed(data.lstrip())
            return next((event[-1] for event in parser.read_events() if isinstance(event[-1], Element)), None)
    return None


def _day(root: Element, path: str) -> PartialDate | None:
    for time in (*root.iterfind(path), *root.iterfind(f"{path}/{{*}}low")):
        if digits := re.match(r"(\d{4})(\d\d)?(\d\d)?", time.get("value", "")):
            with suppress(ValueError):
                return PartialDate("-".join(filter(None, digits.groups())))
    return None


def _plain(text: str) -> str:
    return compose(" ".join(text.split()))
