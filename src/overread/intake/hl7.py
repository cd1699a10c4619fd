"""The pipe-and-hat encoding of HL7 v2 (chapter 2.5 to 2.7), read only as far as it is asked.

It knows no message structures, so Z-segments, newer segments and their order do not trouble it.
"""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from enum import Enum
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

from overread.domain.dates import PartialDate
from overread.domain.errors import BadInput
from overread.domain.feed import Stamp
from overread.extract.text import guess_encoding
from overread.intake.free_text import made_whole

MAX_MESSAGE_BYTES = 10 * 1024 * 1024
MAX_SEGMENTS = 20_000
MAX_REPETITIONS = 50
MAX_VALUE = 2_000
"""Characters that are read of one value."""
_MAX_HEADER = 8_192

_LINE = re.compile(r"[^\r\n]+")
_LINE_BREAK = re.compile(r"\r\n?|\n")
_HEADER = re.compile(rb"MSH([^\w\s])([^\r\n]*)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]+")
_TIME = re.compile(
    r"(\d{4})(\d\d)?(\d\d)?(\d\d)?(\d\d)?(\d\d)?(?:\.\d{1,9})?(Z|[+-]\d\d(?::?\d\d)?)?", re.ASCII
)
# HL7 table 0211 and the spellings that senders use instead, as letters and digits. None is to be guessed.
_CHARSETS = {
    "": None, "ASCII": None, "USASCII": None, "ISOIR6": None, "UNICODE": None,
    "UNICODEUTF8": "utf-8", "UTF8": "utf-8", "ISOIR192": "utf-8",
    "ISOIR100": "iso-8859-1", "LATIN1": "iso-8859-1", "ISOIR101": "iso-8859-2", "LATIN2": "iso-8859-2",
    **{f"{iso}8859{n}": f"iso-8859-{n}" for iso in ("", "ISO") for n in (*range(1, 10), 15)},
    **{f"{name}{n}": f"windows-{n}" for name in ("CP", "WIN", "WINDOWS") for n in (1250, 1251, 1252)},
}  # fmt: skip


class Fault(Enum):
    """HL7 table 0357."""

    SEGMENT = 100, "Segment sequence error"
    MISSING = 101, "Required field missing"
    DATA_TYPE = 102, "Data type error"
    TABLE_VALUE = 103, "Table value not found"
    MESSAGE_TYPE = 200, "Unsupported message type"
    VERSION = 203, "Unsupported version id"
    INTERNAL = 207, "Application internal error"


class Refusal(BadInput):
    """Why a message is not accepted, and where. Its text never repeats patient data."""

    code = "AE"

    def __init__(
        self, fault: Fault, cause: str, segment: str = "MSH", field: int = 0, sequence: int = 1
    ) -> None:
        super().__init__(cause)
        self.fault, self.segment, self.field, self.sequence = fault, segment, field, sequence


class NotStored(Refusal):
    """The only cause of an AR. An interface engine sends that message again for ever, and none after it."""

    code = "AR"

    def __init__(self) -> None:
        super().__init__(Fault.INTERNAL, "not stored: send it again later")


class Delimiters(NamedTuple):
    field: str = "|"
    component: str = "^"
    repetition: str = "~"
    escape: str = "\\"
    subcomponent: str = "&"

    def escaped(self, text: str) -> str:
        table = {
            ord(char): f"{self.escape}{name}{self.escape}" for name, char in zip("FSRET", self, strict=True)
        }
        return _CONTROL.sub(" ", text).translate(table)

    def unescaped(self, text: str, encoding: str) -> str:
        parts = text.split(self.escape)
        known = dict(zip("FSRET", self, strict=True)) | {"P": "#", "H": "", "N": ""}
        plain, at = [parts[0]], 1
        while at < len(parts):
            meaning = _meaning(parts[at], known, encoding) if at + 1 < len(parts) else None
            # A lone backslash, as in a path, is no escape.
            plain += [self.escape, parts[at]] if meaning is None else [meaning, parts[at + 1]]
            at += 1 if meaning is None else 2
        return "".join(plain)


def _meaning(sequence: str, known: dict[str, str], encoding: str) -> str | None:
    if sequence in known:
        return known[sequence]
    if re.fullmatch(r"\.[a-z]{2} ?[+-]?\d*", sequence):  # a formatting command
        return {".br": "\n", ".ce": "\n", ".sp": "\n\n"}.get(sequence[:3], " ")
    if re.fullmatch(r"[CM]([0-9A-Fa-f]{2}){2,3}", sequence):  # a change of character set
        return ""
    if re.fullmatch(r"X([0-9A-Fa-f]{2})+", sequence):
        data = bytes.fromhex(sequence[1:])
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            return data.decode("windows-1250", "replace")
    return None


class Segment:
    def __init__(self, line: str, delimiters: Delimiters, encoding: str, sequence: int = 1) -> None:
        self.name = line[:3]
        self.sequence = sequence
        """Its number among the segments of its name."""
        self._line, self._delimiters, self._encoding = line, delimiters, encoding
        self._fields: list[str] | None = None
        self._split: dict[tuple[int, int], list[str]] = {}

    def raw(self, field: int) -> str:
        """The field as it was written."""
        if self._fields is None:
            self._fields = self._line.split(self._delimiters.field, 100)
        index = field - 1 if self.name == "MSH" else field  # MSH-1 is the separator itself
        return self._fields[index] if index < len(self._fields) else ""

    def repetitions(self, field: int) -> range:
        return range(min(self.raw(field).count(self._delimiters.repetition) + 1, MAX_REPETITIONS))

    def get(self, field: int, component: int = 1, subcomponent: int = 1, *, repetition: int = 0) -> str:
        """One value as plain text; empty where it is absent or null."""
        value = self.raw(field) and self._component(field, component, repetition)
        if subcomponent > 1 or self._delimiters.subcomponent in value:
            value = _part(value, self._delimiters.subcomponent, subcomponent - 1)
        return value and self._plain(value)

    def text(self, field: int, component: int = 1, *, repetition: int = 0) -> str:
        """Words, in which senders often leave an ampersand unescaped."""
        value = self._component(field, component, repetition)
        return value and self._plain(value.strip(self._delimiters.subcomponent))

    def prose(self, field: int) -> str:
        """Free text, whole, with a line for each repetition and line break. An unescaped caret is a space."""
        marks = self._delimiters
        text = self.raw(field).replace(marks.component, " ").replace(marks.repetition, "\n")
        if text.isprintable() and marks.escape not in text and text != '""':  # most lines of a long report
            return unicodedata.normalize("NFC", text.strip())
        lines = _LINE_BREAK.split(marks.unescaped(text, self._encoding))
        text = "\n".join(_CONTROL.sub(" ", line).strip() for line in lines).strip()
        return "" if text == '""' else unicodedata.normalize("NFC", text)

    def day(self, field: int) -> PartialDate | None:
        """The day as it was written, which is the day where it happened."""
        found = read_time(self.get(field)[:8], UTC)  # with no hour, the zone does not count
        return found[0] if found else None

    def components(self, field: int) -> list[str]:
        """Whole, however long."""
        marks = self._delimiters
        return [marks.unescaped(part, self._encoding) for part in self.raw(field).split(marks.component, 9)]

    def refusal(self, fault: Fault, field: int, cause: str) -> Refusal:
        return Refusal(fault, f"{self.name}-{field}: {cause}", self.name, field, self.sequence)

    def _component(self, field: int, component: int, repetition: int) -> str:
        if (parts := self._split.get((field, repetition))) is None:
            marks = self._delimiters
            parts = _part(self.raw(field), marks.repetition, repetition).split(marks.component, 30)
            self._split[field, repetition] = parts
        return parts[component - 1] if component <= len(parts) else ""

    def _plain(self, value: str) -> str:
        value = value[:MAX_VALUE]
        if self._delimiters.escape in value:
            value = self._delimiters.unescaped(value, self._encoding)
        if not (value.isascii() and value.isprintable()):
            value = unicodedata.normalize("NFC", _CONTROL.sub(" ", value))
        return "" if value == '""' else value.strip()


def _part(value: str, separator: str, index: int) -> str:
    parts = value.split(separator, index + 1)
    return parts[index] if index < len(parts) else ""


@dataclass(frozen=True)
class Header:
    """The MSH segment, read byte for byte, so that even a message that cannot be decoded gets its answer."""

    msh: Segment
    delimiters: Delimiters
    event: str = ""
    """EVN-1, where versions up to 2.3 may give it instead of in MSH-9."""

    @cached_property
    def type(self) -> tuple[str, str]:
        return self.msh.get(9).upper(), (self.msh.get(9, 2) or self.event).upper()

    @cached_property
    def version(self) -> tuple[int, ...]:
        version = self.msh.get(12)
        return (
            tuple(map(int, version.split("."))) if re.fullmatch(r"[0-9](\.[0-9]{1,2}){1,2}", version) else ()
        )


def read_header(data: bytes) -> Header:
    start = _trimmed(data[:_MAX_HEADER])
    if start.startswith((b"FHS", b"BHS")):
        raise Refusal(Fault.MESSAGE_TYPE, "batches are not handled: send one message at a time")
    if not (match := _HEADER.match(start)):
        raise Refusal(Fault.SEGMENT, "the message does not begin with an MSH segment")
    marks = (match[1] + match[2].partition(match[1])[0]).decode("latin-1")
    if (
        not 3 <= len(marks) <= 6
        or len(set(marks)) < len(marks)
        or not re.fullmatch(r"[!-/:-@\[-`{-~]+", marks)
    ):
        raise Refusal(Fault.DATA_TYPE, "MSH-2: the encoding characters are not usable", field=2)
    # The escape and subcomponent characters may be left out.
    spare = "".join(mark for mark in "\\&^~|"[len(marks) == 4 :] if mark not in marks)
    delimiters = Delimiters(*(marks + spare)[:5])
    evn = re.search(rb"[\r\n]EVN%b([A-Za-z][0-9]{2})\b" % re.escape(match[1]), start)
    msh = Segment(match[0].decode("latin-1"), delimiters, "latin-1")
    return Header(msh, delimiters, evn[1].decode() if evn and msh.get(9).upper() in ("ADT", "MDM") else "")


class Message:
    def __init__(self, data: bytes, header: Header, *, lenient: bool = False) -> None:
        """``lenient`` only to show what a refused one is about."""
        self.header = header
        encoding = _undeclared(data) if lenient else _encoding(data, header.msh)
        try:
            text = (
                _trimmed(data)
                .decode(encoding, "replace" if lenient else "strict")
                .rstrip("\x1c\r\n\x00\x1a ")
            )
        except UnicodeDecodeError as error:
            raise header.msh.refusal(
                Fault.DATA_TYPE,
                18,
                f"the text is not in the declared character set ({encoding}, byte {error.start})",
            ) from None
        self.lines = list(_segment_lines(text, header.delimiters.field))
        self.segments: list[Segment] = []
        counts: dict[str, int] = {}
        for line in self.lines:
            counts[line[:3]] = counts.get(line[:3], 0) + 1
            if line.startswith(("OBX", "NTE")):
                line = made_whole(line, header.delimiters.field, header.delimiters.escape)
            self.segments.append(Segment(line, header.delimiters, encoding, counts[line[:3]]))
        if counts.get("MSH", 0) > 1:  # read as one, they would put an order under the wrong patient
            raise Refusal(Fault.SEGMENT, "a second MSH segment: send one message at a time", sequence=2)

    def all(self, *names: str) -> list[Segment]:
        return [segment for segment in self.segments if segment.name in names]

    def sent(self, zone: ZoneInfo) -> datetime | None:
        stamp = read_stamp(self.header.msh.get(7), zone)
        return stamp[0] if stamp else None

    def stamps(self, written: str, zone: ZoneInfo) -> tuple[Stamp, ...]:
        """When what it tells was ``written``, else MSH-7, and then MSH-7."""
        sent = read_stamp(self.header.msh.get(7), zone)
        spans = filter(None, (read_stamp(written, zone) or sent, sent))
        return tuple(Stamp(start=start, end=end) for start, end in spans)

    def first(self, name: str) -> Segment:
        """An empty one where there is none."""
        return next(iter(self.all(name)), None) or absent(name)


def absent(name: str) -> Segment:
    return Segment(name, Delimiters(), "ascii")


def _trimmed(data: bytes) -> bytes:
    return data.lstrip(b"\x0b\r\n\t ").removeprefix(codecs.BOM_UTF8).lstrip(b"\x0b\r\n\t ")


def _encoding(data: bytes, msh: Segment) -> str:
    declared = re.sub(r"[^A-Z0-9]", "", msh.get(18).upper())
    if declared not in _CHARSETS and not data.isascii():
        raise msh.refusal(Fault.TABLE_VALUE, 18, "unknown character set; use UNICODE UTF-8 or 8859/2")
    encoding = _CHARSETS.get(declared)
    if codecs.BOM_UTF8 in data[:8] or data.isascii():
        return encoding if encoding and data.isascii() else "utf-8"
    # ISO 8859 has no letters there: the sender writes a Windows page or UTF-8, whatever it says.
    if encoding is None or (encoding == "iso-8859-2" and re.search(rb"[\x80-\x9f]", data)):
        return _undeclared(_trimmed(data))
    return encoding


def _undeclared(data: bytes) -> str:
    """UTF-8, or a Czech page: a message may have too few accents to tell those from a Western one."""
    with suppress(UnicodeDecodeError):
        data.decode()
        return "utf-8"
    is_iso = not re.search(rb"[\x80-\x9f]", data) and guess_encoding(data.replace(b"\0", b" ")).startswith(
        "iso"
    )
    return "iso-8859-2" if is_iso else "windows-1250"


def _segment_lines(text: str, separator: str) -> Iterator[str]:
    """A line that starts no segment is the rest of a text that was broken without an escape."""
    start = re.compile(rf"[ \t\ufeff]*+([A-Z][A-Z0-9]{{2}}(?:{re.escape(separator)}|\Z))")
    parts: list[str] = []
    for count, found in enumerate(_LINE.finditer(text)):
        if count > MAX_SEGMENTS:
            raise Refusal(Fault.SEGMENT, f"the message is over the limit of {MAX_SEGMENTS:,} segments")
        line = found[0]
        match = start.match(line)
        if match and match[1] == f"ADD{separator}" and parts:  # chapter 2.10.2: the segment goes on
            parts[-1] += line[match.end() :]
        # Within a text, a line such as "EKG" is no segment.
        elif match and (match[1].endswith(separator) or not (parts and parts[0].startswith(("OBX", "NTE")))):
            if parts:
                yield " ".join(parts)
            parts = [line[match.start(1) :]]
        else:
            parts.append(line)
    yield " ".join(parts)


def read_time(text: str, zone: tzinfo) -> tuple[PartialDate, datetime | None] | None:
    """A DTM's day at the site, with the moment if it gives an hour; none if it is no time."""
    if not (match := _TIME.fullmatch(text)):
        return None
    year = int(match[1])
    month, day, hour, minute, second = (int(part) if part else None for part in match.groups()[1:6])
    try:
        if not 1800 < year < 3000:
            return None
        if month is None or day is None or hour is None:
            return PartialDate.of(year, month, day), None
        moment = datetime(year, month, day, hour, minute or 0, second or 0, tzinfo=_zone(match[7]) or zone)
    except ValueError:
        return None
    if not (hour or minute or second):  # a date padded out
        return PartialDate(moment.date()), None
    return PartialDate(moment.astimezone(zone).date()), moment


def read_stamp(text: str, zone: ZoneInfo) -> tuple[datetime, datetime] | None:
    """The start and end of the day, hour, minute or second that a DTM names."""
    if not (match := _TIME.fullmatch(text)) or not match[3] or not (found := read_time(text, zone)):
        return None
    day, moment = found
    if moment is None:
        start = datetime.combine(day.earliest, time(), zone)
        return start, start + timedelta(days=1)
    return moment, moment + timedelta(seconds=1 if match[6] else 60 if match[5] else 3600)


def _zone(offset: str | None) -> timezone | None:
    if offset is None:
        return None
    digits = offset[1:].replace(":", "").ljust(4, "0")
    shift = timedelta(hours=int(digits[:2]), minutes=int(digits[2:]))
    return timezone(-shift if offset[0] == "-" else shift)
