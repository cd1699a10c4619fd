"""What a run of OBX and NTE segments holds: text, attachments and values (HL7 v2 chapter 7.4.2)."""

import re
from base64 import b64encode
from collections.abc import Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

from overread.domain.chart import Coding
from overread.domain.dates import PartialDate
from overread.domain.feed import BROKEN, Attachment, Part, Result
from overread.extract.text import from_base64
from overread.intake.hl7 import Segment, read_time

_PROSE = ("TX", "FT")
_CODED = ("CE", "CWE", "CNE", "CF")
_NOT_FOR_READING = ("HD", "EI", "RP", "NA", "MA")
_WITHDRAWN = ("W", "D", "X")
_SYSTEMS = {
    "LN": "http://loinc.org",
    "SCT": "http://snomed.info/sct",
    "DCM": "http://dicom.nema.org/resources/ontology/DCM",
}
_NUMBER = re.compile(r"([<>]=?)?=? ?([+-]?(?:[0-9]{1,15}(?:[.,][0-9]{0,15})?|[.,][0-9]{1,15}))")
# HL7 table 0291. Any other subtype is told by its content.
_MEDIA_TYPES = {"pdf": "application/pdf", "html": "text/html", "xml": "text/xml", "rtf": "text/rtf"}
_ENCODINGS = ("base64", "hex", "a")
_FILE_STARTS = ("JVBERi", "e1xydG", "UEsDB", "iVBORw", "/9j/", "SUkqA", "TU0AK", "PD94bW", "0M8R4K")
_BASE64 = re.compile(r"[A-Za-z0-9+/]+={0,2}")
_ENCODED_FILE = re.compile(r"(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+/]{60}")
_LINK_TO_IMAGES = re.compile(r"dicom|wado|study_?(instance_?)?uid", re.IGNORECASE)
_LINK_TO_TEXT = re.compile(r"\b(pdf|rtf|docx?|txt|text)\b", re.IGNORECASE)


class Content(NamedTuple):
    parts: tuple[Part, ...]
    results: tuple[Result, ...]
    place: str
    observed: PartialDate | None
    is_addendum: bool
    links: tuple[str, ...]
    """Each ``RP`` that does not say that it leads to images. None is followed."""
    fault: str | None
    """What is wrong with an attachment. The report is kept, and reads as damaged."""

    @property
    def links_to_text(self) -> bool:
        return any(map(_LINK_TO_TEXT.search, self.links))


def read_content(segments: Sequence[Segment], zone: ZoneInfo, *, worded: bool) -> Content:
    """``worded`` for a report that is read as prose, of which a short string or a code is a line."""
    lines: list[Part] = []
    links: list[str] = []
    names: dict[tuple[str, str], tuple[str, str]] = {}
    files: list[list[Segment]] = []
    results: dict[str, Result] = {}
    last: str | None = None
    for before, segment in zip([None, *segments], segments, strict=False):
        kind = _kind(segment, follows_file=bool(files) and files[-1][-1] is before)
        if segment.name == "NTE" and last and not worded:
            note = f"{results[last].note}\n{segment.prose(3)}".strip()
            results[last] = results[last].model_copy(update={"note": note})
            continue
        last, withdrawn = None, segment.get(11).upper() in _WITHDRAWN
        if segment.name == "NTE":
            lines.append(Part(text=segment.prose(3)))
        elif kind in ("NM", "SN") or not (worded or kind in (*_PROSE, "ED", *_NOT_FOR_READING)):
            result = _result(segment, zone)
            if withdrawn or result.number is not None or result.words:
                last = result.key if result.key not in results else f"{result.key} {segment.sequence}"
                results[last] = result.model_copy(update={"key": last, "withdrawn": withdrawn})
        elif kind in _NOT_FOR_READING:
            if kind == "RP" and not (withdrawn or _LINK_TO_IMAGES.search(segment.raw(5))):
                links += filter(None, [segment.prose(5)])
        elif kind != "ED":
            if (named := (segment.raw(3), segment.raw(4))) not in names:  # a long report repeats them
                names[named] = _observation(segment), segment.text(3, 2)
            key, heading = names[named]
            lines.append(Part(key=key, heading=heading, text=_words(segment), withdrawn=withdrawn))
        elif files and _continues(files[-1][-1], segment):
            files[-1].append(segment)
        else:
            files.append([segment])
    attachments = [_attachment(parts) for parts in files]
    observations = [one for one in segments if one.name == "OBX"]
    return Content(
        parts=(*lines, *(part for part, _ in attachments)),
        results=tuple(results.values()),
        place=next(filter(None, (one.text(23) for one in observations)), ""),
        observed=next(filter(None, (one.day(14) for one in observations)), None),
        is_addendum=bool(observations) and all(one.get(3, 1, 2).upper() == "ADT" for one in observations),
        links=tuple(links),
        fault=next((fault for _, fault in attachments if fault), None),
    )


def read_codings(segment: Segment, field: int) -> tuple[Coding, ...]:
    triples = ([segment.get(field, at + part) for part in range(3)] for at in (1, 4))
    return tuple(
        Coding(system=_SYSTEMS.get(system.upper(), system or None), code=code, display=name or None)
        for code, name, system in triples
        if code
    )


def _kind(obx: Segment, *, follows_file: bool) -> str:
    """OBX-2, but a file that was sent as text is a file."""
    kind = obx.get(2).upper()
    if obx.name != "OBX" or kind not in (*_PROSE, "ST", "") or " " in obx.raw(5)[:60].strip():
        return kind
    parts = obx.components(5)
    declared = any(part.strip().lower() in ("base64", "hex") for part in parts[1:4])
    data = parts[-1]
    goes_on = follows_file and len(data) % 4 == 0 and not data.isalpha() and _BASE64.fullmatch(data)
    return "ED" if declared or goes_on or _ENCODED_FILE.match(data[:60]) else kind


def _observation(obx: Segment) -> str:
    """What a correction names it by (chapter 7.4.2.4)."""
    return f"{obx.text(3) or obx.text(3, 2)}|{obx.get(4)}"


def _words(obx: Segment) -> str:
    if obx.get(2).upper() in _CODED:
        return ", ".join(
            obx.text(5, 2, repetition=at) or obx.text(5, repetition=at) for at in obx.repetitions(5)
        )
    return obx.prose(5)


def _result(obx: Segment, zone: ZoneInfo) -> Result:
    kind = obx.get(2).upper()
    value = "".join(obx.get(5, part) for part in (1, 2, 3, 4)) if kind == "SN" else _words(obx)
    number = None if kind in _CODED else _NUMBER.fullmatch(value)
    time = read_time(obx.get(14), zone)
    return Result(
        key=f"{obx.get(3) or obx.text(3, 2)}|{obx.get(4)}",
        name=obx.text(3, 2) or obx.text(3),
        codings=read_codings(obx, 3),
        number=float(number[2].replace(",", ".")) if number else None,
        comparator=(number and number[1]) or "",
        words="" if number else value,
        unit=_unit(obx),
        normal=obx.text(7),
        flag=obx.get(8).upper(),
        time=(time[1].isoformat() if time[1] else time[0]) if time else "",
    )


def _unit(obx: Segment) -> str:
    """Senders write 10^9/l with its caret unescaped."""
    first, second = obx.text(6), obx.text(6, 2)
    return f"{first}^{second}" if first.endswith("10") and second[:1].isdigit() else first or second


def _encoded(obx: Segment) -> tuple[str, str]:
    """The encoding and the data, also from a sender who leaves out a component before them."""
    parts = obx.components(5)
    at = next((at for at, part in enumerate(parts[:4]) if at and part.strip().lower() in _ENCODINGS), None)
    if at is None:
        return "base64", parts[-1]
    return parts[at].strip().lower(), " ".join(parts[at + 1 :])


def _continues(before: Segment, obx: Segment) -> bool:
    """A long attachment is cut over several segments."""
    stand_alike = (obx.get(11).upper() in _WITHDRAWN) == (before.get(11).upper() in _WITHDRAWN)
    starts_anew = _encoded(obx)[1].lstrip().startswith(_FILE_STARTS)
    return obx.raw(3) == before.raw(3) and stand_alike and not starts_anew


def _attachment(parts: Sequence[Segment]) -> tuple[Part, str | None]:
    attachment, fault = _decoded(parts)
    withdrawn = parts[0].get(11).upper() in _WITHDRAWN
    said = None if withdrawn and not attachment.data else attachment
    part = Part(key=f"ED {_observation(parts[0])}", attachment=said, withdrawn=withdrawn)
    return part, None if withdrawn else fault


def _decoded(parts: Sequence[Segment]) -> tuple[Attachment, str | None]:
    first = parts[0]
    named = [first.get(5, at).lower() for at in (3, 2)]
    media_type = next(filter(None, (name if "/" in name else _MEDIA_TYPES.get(name) for name in named)), "")
    encoding, text = _encoded(first)[0], "\n".join(_encoded(one)[1] for one in parts)
    compact = "".join(text.split())
    try:
        if encoding == "a":
            data, media_type = text.strip().encode(), f"{media_type or 'text/plain'}; charset=utf-8"
        elif encoding == "hex":
            data = bytes.fromhex(compact)
        else:  # each segment may have been encoded by itself
            data = b"".join(map(from_base64, filter(None, compact.split("="))))
    except ValueError:
        fault = f"OBX-5: the attachment is not valid {encoding.title()}, so the report is filed as damaged"
        return Attachment(content_type=media_type, data=BROKEN), fault
    return Attachment(content_type=media_type, data=b64encode(data).decode()), None
