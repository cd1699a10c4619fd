"""What HL7 v2 messages and DASTA files say about a patient, before it is known whose chart it is."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from overread.domain.chart import Coding
from overread.domain.dates import PartialDate
from overread.domain.values import Value

BIRTH_NUMBERS = "https://ncez.mzcr.cz/fhir/sid/rcis"
"""The identifier system of the Czech birth number (rodné číslo)."""
BROKEN = "?"
"""In place of an attachment's data that could not be decoded."""
_BIRTH_NUMBER = re.compile(r"([0-9]{6}) ?/? ?([0-9]{3,4})")
_UNKNOWN_NUMBER = re.compile(r"[0/ -]+|9[9/ -]{8,}|unk(nown)?|nezn[aá]m\w*|n/a|\W+", re.IGNORECASE)


def is_a_number(value: str) -> bool:
    """Zeros or nines stand in for a number that is not known, and would make one patient of many."""
    return bool(value) and not _UNKNOWN_NUMBER.fullmatch(value)


def spellings(value: str) -> tuple[str, ...]:
    """A birth number is the same with its slash and without. The first is the one to compare."""
    parts = _BIRTH_NUMBER.fullmatch(value)
    return ("".join(parts.groups()), "/".join(parts.groups())) if parts else (value,)


class Stamp(Value):
    """A time as exactly as it was written: "20260302" is that whole day."""

    start: datetime
    end: datetime


def is_newer(ours: Sequence[Stamp], theirs: Sequence[Stamp]) -> bool:
    """Of when two messages were written and sent. Many senders repeat the first, so MSH-7 settles a tie."""
    for one, other in zip(ours, theirs, strict=False):
        if one.start >= other.end or other.start >= one.end:
            return one.start > other.start
    return False


class PatientNumber(Value):
    """An HL7 v2 identifier. Its authority is mapped late, so that a mended setting helps at once."""

    value: str
    namespace: str = ""
    universal: str = ""
    """The authority's OID, UUID or URI."""
    is_birth_number: bool = False
    """Its source says so, and names no authority of the hospital's: a DASTA file."""

    @property
    def key(self) -> str:
        return spellings(self.value)[0]


class Person(Value):
    """Whom a message is about. Only the numbers find a patient; a birth date can only tell two apart."""

    numbers: tuple[PatientNumber, ...]
    name: str = ""
    birth_date: PartialDate | None = None
    sex: str | None = None
    contacts: tuple[str, ...] = ()
    """Phone numbers, e-mail addresses and street lines, to keep out of prompts."""

    @property
    def values(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(one for number in self.numbers for one in (number.key, number.value)))


Tie = Literal["merge", "link", "unlink"]
"""What a message says of two records. A link makes neither a part of the other."""


class Attachment(Value):
    content_type: str = ""
    data: str = ""
    """Base64, unless it was broken. Empty for one that was named and not sent."""

    @property
    def is_broken(self) -> bool:
        return self.data == BROKEN


class Part(Value):
    """A line of a report, or an attachment."""

    key: str = ""
    """The observation that it belongs to, by which a correction names it. A comment has none."""
    heading: str = ""
    text: str = ""
    attachment: Attachment | None = None
    withdrawn: bool = False

    @property
    def says(self) -> str:
        return self.attachment.data or BROKEN if self.attachment else self.text


class Result(Value):
    """One measured or coded value."""

    key: str
    name: str = ""
    codings: tuple[Coding, ...] = ()
    number: float | None = None
    comparator: str = ""
    words: str = ""
    """The value, where it is not a number."""
    unit: str = ""
    normal: str = ""
    flag: str = ""
    """A code of HL7 table 0078, such as ``H``."""
    note: str = ""
    time: str = ""
    withdrawn: bool = False


ReportStatus = Literal["preliminary", "final", "corrected", "superseded", "withdrawn"]


class FeedReport(Value):
    """A document or a result as one message gives it, or as all of its messages have left it."""

    kind: Literal["document", "result"]
    key: str
    """The same in each message about it."""
    numbers: tuple[str, ...] = ()
    """Its own, by which a FHIR server may know it too."""
    status: ReportStatus = "final"
    adds: bool = False
    """Its text goes after what came before, and not in its place."""
    has_addendum: bool = False
    """One came under the document's own number."""
    lacks_text: bool = False
    """A message has announced more text, or linked to it, and has not brought it."""
    replaces: str = ""
    """The key of the report that it supersedes."""
    title: str = ""
    codings: tuple[Coding, ...] = ()
    section: str = ""
    """A code of HL7 table 0074, such as ``RAD`` or ``LAB``."""
    date: PartialDate | None = None
    performed: PartialDate | None = None
    place: str = ""
    parts: tuple[Part, ...] = ()
    results: tuple[Result, ...] = ()
    sent: datetime | None = None
    revised: datetime | None = None
    """When we learnt that what it first said no longer holds."""

    @property
    def text(self) -> str:
        """Where the lines have several headings they are written out: one may say that a part is a plan."""
        lines = [one for one in self.parts if not (one.attachment or one.withdrawn)]
        headed = len({one.heading for one in lines if one.heading}) > 1
        written, heading = [], ""
        for line in lines:
            if headed and line.heading not in ("", heading) and line.text:
                written += ["", f"{line.heading.rstrip(':')}:"]
                heading = line.heading
            written.append(line.text)
        return "\n".join(written).strip()

    @property
    def attachments(self) -> tuple[Attachment, ...]:
        return tuple(one.attachment for one in self.parts if one.attachment and not one.withdrawn)

    @property
    def has_content(self) -> bool:
        return bool(self.results) or any(one.says and not one.withdrawn for one in self.parts)

    @property
    def in_force(self) -> bool:
        emptied = not (self.has_content or self.lacks_text) and any(one.withdrawn for one in self.parts)
        return self.status not in ("superseded", "withdrawn") and not emptied

    @property
    def is_only_announced(self) -> bool:
        return self.in_force and not self.has_content


class FeedDiagnosis(Value):
    text: str = ""
    codings: tuple[Coding, ...] = ()
    date: PartialDate | None = None
    withdrawn: bool = False

    @property
    def key(self) -> str:
        return self.codings[0].code.replace(".", "").upper() if self.codings else self.text.casefold()
