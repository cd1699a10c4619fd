"""A report's attachment as text, or the reason why it has none."""

import base64
import codecs
import hashlib
import re
import threading
from collections import OrderedDict
from enum import StrEnum
from io import BytesIO
from typing import NamedTuple

from overread.domain.errors import BadInput, LimitExceeded
from overread.extract.composing import compose
from overread.extract.dasta import UnknownVersion, heading, is_dasta, read_dasta
from overread.extract.markup import markup_text
from overread.extract.pdf import EncryptedPdf, read_pdf
from overread.extract.rtf import rtf_text
from overread.extract.text import guess_encoding

MAX_ATTACHMENT_BYTES = 20_000_000
MAX_REPORT_CHARACTERS = 1_000_000
MAX_REPORT_SECONDS = 60
_REMEMBERED_CHARACTERS = 8_000_000

_CHARSET = re.compile(r"(?:charset|encoding)\s{0,9}=\s{0,9}[\"']?([\w.:-]{1,40})", re.IGNORECASE)
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f]")
_HTML = re.compile(rb"<(?:!doctype html|html|body)\b", re.IGNORECASE)
_CDA_BODY = re.compile(r"<(?:\w{1,20}:)?(structuredBody|nonXMLBody)\b")
_CDA_MEDIA_TYPE = re.compile(r"mediaType=[\"']([^\"'<>]{1,100})")
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\x00", b"MM\x00*", b"GIF8")
_UNTYPED = ("", "application/octet-stream")


class Cause(StrEnum):
    """Why all or part of a report could not be read. ``Report.unreadable`` holds one of these."""

    SCAN = "a scan or picture with no text"
    ENCRYPTED = "encrypted"
    TOO_LARGE = "too large"
    DAMAGED = "damaged"
    UNKNOWN_FORMAT = "an unknown format"
    DASTA_VERSION = "a version of DASTA other than 4"
    MISSING = "the attachment is missing"
    ELSEWHERE = "the attachment is on another server"
    REFUSED = "the store refused the attachment"
    RESULT = "one of its results is missing, withheld or another patient's"
    ANOTHER_PATIENT = "the attachment is another patient's"


class Extract(NamedTuple):
    text: str = ""
    cause: Cause | None = None


class _Remembered:
    """The newest extracts by the hash of their source, because each review reads the whole chart again."""

    def __init__(self) -> None:
        self._extracts: OrderedDict[bytes, Extract] = OrderedDict()
        self._characters = 0
        self._lock = threading.Lock()

    def get(self, key: bytes) -> Extract | None:
        with self._lock:
            if key in self._extracts:
                self._extracts.move_to_end(key)
            return self._extracts.get(key)

    def put(self, key: bytes, extract: Extract) -> None:
        with self._lock:
            if key not in self._extracts:
                self._extracts[key] = extract
                self._characters += self._weight(extract)
            while self._characters > _REMEMBERED_CHARACTERS:
                self._characters -= self._weight(self._extracts.popitem(last=False)[1])

    @staticmethod
    def _weight(extract: Extract) -> int:
        return len(extract.text) + 200  # an empty one takes room too


_REMEMBERED = _Remembered()


def base64_text(encoded: str, content_type: str) -> Extract:
    """The text of FHIR ``base64Binary`` content. No content makes it raise."""
    if len(encoded) > MAX_ATTACHMENT_BYTES * 1.4:
        return Extract(cause=Cause.TOO_LARGE)
    compact = "".join(encoded.split()).rstrip("=")
    try:
        data = base64.b64decode(compact + "=" * (-len(compact) % 4), altchars="-_", validate=True)
    except ValueError:
        return Extract(cause=Cause.DAMAGED)
    return attachment_text(data, content_type)


def attachment_text(data: bytes, content_type: str) -> Extract:
    """The text, composed (NFC). The content counts for more than the type that it is said to have."""
    if len(data) > MAX_ATTACHMENT_BYTES:
        return Extract(cause=Cause.TOO_LARGE)
    key = hashlib.sha256(f"{content_type!a}\n".encode() + data).digest()
    if remembered := _REMEMBERED.get(key):
        return remembered
    try:
        text, cause = _extract(data, content_type)
    except LimitExceeded:
        text, cause = "", Cause.TOO_LARGE
    except EncryptedPdf:
        text, cause = "", Cause.ENCRYPTED
    except (BadInput, ValueError):
        text, cause = "", Cause.DAMAGED
    if len(text) > MAX_REPORT_CHARACTERS:
        text, cause = "", Cause.TOO_LARGE
    extract = Extract(compose(text) if text.strip() else "", cause)
    _REMEMBERED.put(key, extract)
    return extract


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _extract(data: bytes, content_type: str) -> Extract:
    kind = media_type(content_type)
    head = data[:1024].removeprefix(codecs.BOM_UTF8).lstrip()
    charset = _charset(content_type)
    if not head and len(data) <= 1024:
        return Extract(cause=Cause.MISSING)
    if head.startswith(b"%PDF-") or kind == "application/pdf":
        pages = read_pdf(
            data, "attachment", max_characters=MAX_REPORT_CHARACTERS, max_seconds=MAX_REPORT_SECONDS
        )
        text = "\n".join(page.text for page in pages)
        return Extract(text, Cause.SCAN if not text.strip() or any(p.pictured for p in pages) else None)
    if head.startswith(b"{\\rtf"):
        text = rtf_text(data, charset if charset and charset != "utf-8" else "cp1250").strip()
        return _unless_pictured(text, b"\\pict" in data or b"\\object" in data)
    if is_dasta(data):
        return _dasta(data)
    if kind.startswith("image/") or head.startswith(_PICTURES):
        return Extract(cause=Cause.SCAN)
    is_html = "html" in kind or bool(_HTML.match(head))
    is_xml = kind.endswith(("/xml", "+xml")) or head.startswith((b"<?xml", b"<ClinicalDocument"))
    if not (is_html or is_xml or kind.startswith("text/") or kind in _UNTYPED):
        return Extract(cause=Cause.UNKNOWN_FORMAT)
    if is_html or is_xml:
        charset = charset or _charset(head.decode("latin-1"))
    text = _decode(data, charset).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x00\x1a")
    if len(_CONTROLS.findall(text)) > 2 + len(text) / 50:
        return Extract(cause=Cause.UNKNOWN_FORMAT)
    text = _CONTROLS.sub(" ", text)
    if is_html:
        return _unless_pictured(markup_text(text), bool(re.search("<(?:img|embed|object)", text, re.I)))
    if is_xml:
        return _xml(text)
    return Extract(text, Cause.DAMAGED if text.count("\ufffd") > 2 + len(text) / 100 else None)


def _unless_pictured(text: str, has_picture: bool) -> Extract:
    """A picture beside a few words is a scan with a caption; beside a whole report it is a logo."""
    return Extract(text, Cause.SCAN if has_picture and len(text) < 40 else None)


def _xml(source: str) -> Extract:
    body = _CDA_BODY.search(source)
    text = markup_text(source[body.start() :] if body else source, xml=True)
    if body and body[1] == "nonXMLBody" and "B64" in (opening := source[body.end() : body.end() + 1000]):
        inner = _CDA_MEDIA_TYPE.search(opening)
        return base64_text(text, inner[1] if inner else "")
    return Extract(text, None if text else Cause.UNKNOWN_FORMAT)


def _dasta(data: bytes) -> Extract:
    try:
        patients = list(read_dasta(BytesIO(data)))
    except UnknownVersion:
        return Extract(cause=Cause.DASTA_VERSION)
    if len({patient.person.numbers for patient in patients}) > 1:
        return Extract(cause=Cause.ANOTHER_PATIENT)
    parts = []
    for report in (one for patient in patients for one in patient.reports if one.in_force):
        parts.append(Extract(f"{heading(report)}\n\n{report.text}".strip()))
        parts += [base64_text(one.data, one.content_type) for one in report.attachments]
    cause = next((part.cause for part in parts if part.cause), None if parts else Cause.MISSING)
    return Extract("\n\n".join(part.text for part in parts if part.text), cause)


def _charset(declaration: str) -> str | None:
    named = _CHARSET.search(declaration)
    try:
        name = named[1].lower().replace("win-", "windows-").removeprefix("x-") if named else ""
        b"a".decode(name, "replace")  # refuses a codec that is not a character set
        codec = codecs.lookup(name).name
    except (LookupError, ValueError):
        return None
    return None if codec.endswith(("escape", "punycode")) else codec


def _decode(data: bytes, charset: str | None) -> str:
    """By a byte-order mark, else as declared, else by a guess where the declaration cannot be right."""
    guess = guess_encoding(data)
    # Czech in a one-byte code page is never valid UTF-8 by chance.
    if charset and not guess.startswith("utf"):
        try:
            text = data.decode(charset)
            if not re.search("[\x80-\x9f]", text):  # Windows-1250 called ISO 8859-2
                return text
        except UnicodeError:
            lenient = data.decode(charset, "replace")
            if charset == "utf-8" and lenient.count("\ufffd") < len(re.findall("[\xa0-\u017f]", lenient)):
                return lenient  # UTF-8 with a broken byte
    return data.decode(guess, "replace")
