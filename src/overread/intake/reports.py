"""Documents (HL7 v2 chapter 9: MDM), results (chapter 7: ORU) and referrals (chapter 11: REF) as reports."""

from collections.abc import Iterator, Sequence
from zoneinfo import ZoneInfo

from overread.domain.feed import FeedReport, ReportStatus
from overread.domain.values import digest
from overread.intake.hl7 import Fault, Message, Refusal, Segment, absent
from overread.intake.observations import Content, read_codings, read_content
from overread.intake.orders import LABORATORY_SECTIONS, MAX_ORDERS, names_imaging

DOCUMENT_EVENTS = tuple(f"T{number:02}" for number in range(1, 12))
REFERRALS, REFERRAL_EVENTS = ("REF", "RRI"), ("I12", "I13", "I14", "I15", "")
_ADDENDA, _EDITS, _REPLACEMENTS = ("T05", "T06"), ("T07", "T08"), ("T09", "T10")
# HL7 tables 0273 and 0271: a document's availability and completion.
_DOCUMENT_STATUS: dict[str, ReportStatus] = {"CA": "withdrawn", "OB": "superseded"}
# HL7 table 0123. The exam of a result in one of the last has not been made, or not read.
_RESULT_STATUS: dict[str, ReportStatus] = {
    "X": "withdrawn", "D": "withdrawn", "W": "withdrawn", "C": "corrected", "M": "corrected",
    **dict.fromkeys("PRAIOS", "preliminary"),
}  # fmt: skip
_NOT_YET = frozenset("IOSNYZ")
_PATHOLOGY = ("SP", "CP")


def read_reports(
    message: Message, segments: Sequence[Segment], zone: ZoneInfo
) -> list[tuple[FeedReport, Content]]:
    """Of one patient's segments."""
    kind = message.header.type[0]
    if kind == "MDM":
        return [_read_document(message, segments, zone)]
    if kind not in REFERRALS:
        return list(_read_results(message, segments, zone))
    first = next((at for at, one in enumerate(segments) if one.name == "OBR"), len(segments))
    read = [read_referral(message, segments[:first], zone), *_read_results(message, segments[first:], zone)]
    # A referral promises no text, and an OBR without any only names what is asked for.
    return [(report, content) for report, content in read if report.has_content or report.lacks_text]


def read_referral(
    message: Message, segments: Sequence[Segment], zone: ZoneInfo
) -> tuple[FeedReport, Content]:
    rf1 = message.first("RF1")
    content = read_content([one for one in segments if one.name in ("OBX", "NTE")], zone, worded=True)
    written = rf1.day(7) or message.header.msh.day(7)
    report = FeedReport(
        kind="document",
        key=_key(message, f"RF1|{_number(rf1, 6) or digest(content.parts, written)}"),
        # What it tells of earlier exams stays true when the referral is changed or cancelled.
        adds=True,
        lacks_text=bool(content.links),
        date=written,
        place=content.place,
        parts=content.parts,
        sent=message.sent(zone),
    )
    return report, content


def _read_document(
    message: Message, segments: Sequence[Segment], zone: ZoneInfo
) -> tuple[FeedReport, Content]:
    event, txa, obr = message.header.type[1], message.first("TXA"), message.first("OBR")
    content = read_content([one for one in segments if one.name in ("OBX", "NTE")], zone, worded=True)
    number, file_name = _number(txa, 12), txa.get(16)
    if event == "T11" and not (number or file_name):
        raise txa.refusal(Fault.MISSING, 12, "the cancelled document has no number")
    status = "withdrawn" if event == "T11" else _DOCUMENT_STATUS.get(txa.get(19).upper())
    written = txa.day(6) or txa.day(4) or txa.day(7) or txa.day(8) or message.header.msh.day(7)
    # A file name, such as "zprava.pdf", may be that of every document: it never lets one replace another.
    name = number or (f"{txa.get(4)}|{file_name}" if file_name else digest(content.parts, written))
    # TXA-13 is the parent of an addendum too, and stays in every later message about that addendum.
    parent = _number(txa, 13) if _number(txa, 13) != number else ""
    brings_text = any(one.says for one in content.parts) or bool(content.results)
    report = FeedReport(
        kind="document",
        key=_key(message, name),
        numbers=tuple(filter(None, [number.rpartition("|")[2] or file_name, txa.get(15)])),
        status=status or ("corrected" if event in _EDITS else "final"),
        adds=event in _ADDENDA or bool(message.header.msh.get(14)) or not number,
        has_addendum=event in _ADDENDA and not parent,
        lacks_text=bool(content.links) or (event in (*_ADDENDA, *_EDITS, *_REPLACEMENTS) and not brings_text),
        replaces=_key(message, parent) if parent and event in _REPLACEMENTS else "",
        title=txa.text(25) or obr.text(4, 2) or txa.text(2, 2) or txa.text(2),
        codings=read_codings(obr, 4) or (read_codings(txa, 2) if txa.get(2, 3) else ()),
        date=written,
        performed=obr.day(7) or txa.day(4),
        place=content.place,
        parts=content.parts,
        sent=message.sent(zone),
    )
    return report, content


def _read_results(
    message: Message, segments: Sequence[Segment], zone: ZoneInfo
) -> Iterator[tuple[FeedReport, Content]]:
    """One for each OBR among a patient's segments."""
    for orc, obr, details in _orders(segments):
        title = obr.text(4, 2) or obr.text(4, 5) or obr.text(44, 2) or obr.text(4)
        section = _section(obr, title, details)
        worded = section not in LABORATORY_SECTIONS or section in _PATHOLOGY
        content = read_content(details, zone, worded=worded)
        code = obr.get(25).upper()
        status = "withdrawn" if orc.get(1).upper() in ("CA", "OC") else _RESULT_STATUS.get(code, "final")
        if status == "final" and any(one.name == "OBX" and one.get(11).upper() == "C" for one in details):
            status = "corrected"
        is_empty = not (content.results or any(one.says or one.withdrawn for one in content.parts))
        if is_empty and status != "withdrawn" and (code in _NOT_YET or section in LABORATORY_SECTIONS):
            continue
        numbers = tuple(dict.fromkeys(filter(None, (obr.get(3), orc.get(3), obr.get(18)))))
        performed = obr.day(7) or obr.day(8) or content.observed
        places = ((obr, 3), (orc, 3), (obr, 18), (obr, 2), (orc, 2))
        name = next(filter(None, (_number(*place) for place in places)), "") or digest(
            content.parts, performed
        )
        # The link in a radiologist's report mostly opens its images.
        is_linked = worded and content.links and (content.links_to_text or not names_imaging(title[:500]))
        report = FeedReport(
            kind="result",
            key=_key(message, f"{obr.get(4) or title}|{name}"),
            numbers=numbers or tuple(filter(None, [obr.get(2) or orc.get(2)])),
            status=status,
            # Only a correction takes back what a final report has said.
            adds=status != "corrected" or content.is_addendum,
            lacks_text=bool(is_linked),
            title=title,
            codings=read_codings(obr, 4),
            section=section,
            date=obr.day(22) or message.header.msh.day(7),
            performed=performed,
            place=content.place,
            parts=content.parts,
            results=content.results,
            sent=message.sent(zone),
        )
        yield report, content


def _orders(segments: Sequence[Segment]) -> list[tuple[Segment, Segment, list[Segment]]]:
    groups: list[tuple[Segment, Segment, list[Segment]]] = []
    orc = absent("ORC")
    for segment in segments:
        if segment.name == "ORC":
            orc = segment
        elif segment.name == "OBR":
            groups.append((orc, segment, []))
        elif segment.name == "OBX" or (segment.name == "NTE" and groups):
            groups = groups or [(orc, absent("OBR"), [])]
            groups[-1][2].append(segment)
    if len(groups) > MAX_ORDERS:
        raise Refusal(Fault.SEGMENT, f"the message is over the limit of {MAX_ORDERS} results", "OBR")
    # One report on several exams is written once, after the last of their OBRs.
    for at in reversed(range(len(groups) - 1)):
        if not groups[at][2] and names_imaging(groups[at][1].text(4, 2)[:500]):
            groups[at][2].extend(groups[at + 1][2])
    return groups


def _section(obr: Segment, title: str, details: Sequence[Segment]) -> str:
    """A laboratory seldom fills OBR-24, and its "CT" may be calcitonin."""
    section = obr.get(24).upper()
    if section in LABORATORY_SECTIONS:
        return section if section in _PATHOLOGY else "LAB"
    kinds = {one.get(2).upper() for one in details if one.name == "OBX"}
    measured = not kinds.isdisjoint(("NM", "SN")) and kinds.isdisjoint(("TX", "FT", "ED", "RP"))
    return section or ("LAB" if measured and not names_imaging(title[:500]) else "")


def _number(segment: Segment, field: int) -> str:
    """An EI with whoever gave it, since departments count alike. Some senders leave its first part empty."""
    number = segment.get(field) or segment.get(field, 3) or segment.get(field, 2)
    return number and f"{segment.get(field, 2) or segment.get(field, 3)}|{number}"


def _key(message: Message, number: str) -> str:
    msh = message.header.msh
    return "|".join([*(msh.get(field) or msh.get(field, 2) for field in (3, 4)), number])
