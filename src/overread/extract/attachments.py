"""A report's attachment as text, or the reason why it has none."""

import codecs
import hashlib
import re
import threading
from collections.abc import Sequence
from enum import StrEnum
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache, cached

from overread.domain.errors import BadInput, LimitExceeded
from overread.extract import ocr
from overread.extract.composing import compose
from overread.extract.dasta import UnknownVersion, heading, is_dasta, read_dasta
from overread.extract.markup import markup_text, read_html
from overread.extract.pdf import EncryptedPdf, PdfPage
from overread.extract.pictures import Letter
from overread.extract.rtf import is_rtf, read_rtf
from overread.extract.scans import MAX_REPORT_CHARACTERS, is_paged, pasted_pages, read_pages
from overread.extract.text import from_base64, guess_encoding
from overread.extract.word import is_word, read_word

MAX_ATTACHMENT_BYTES = 20_000_000
_REMEMBERED_CHARACTERS = 8_000_000

_CHARSET = re.compile(r"(?:charset|encoding)\s{0,9}=\s{0,9}[\"']?([\w.:-]{1,40})", re.IGNORECASE)
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f]")
_HTML = re.compile(rb"<(?:!doctype html|html|body)\b", re.IGNORECASE)
_CDA_BODY = re.compile(r"<(?:\w{1,20}:)?(structuredBody|nonXMLBody)\b")
_CDA_MEDIA_TYPE = re.compile(r"mediaType=[\"']([^\"'<>]{1,100})")
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
# Systems write "ASCII Text" or "TXT" for a type, and call whatever Word opens a Word file.
_MAY_BE_TEXT = re.compile(r"[^/]*|.*text.*|application/(?:octet-stream|msword|txt)", re.DOTALL)


class Cause(StrEnum):
    """Why all or part of a report could not be read. ``Report.unreadable`` holds one of these."""

    SCAN = "a scan or picture with no text"
    DOUBTFUL_SCAN = "part of the scan is not surely legible"
    NO_OCR = "a scan, and Tesseract with Czech and English is not installed"
    OLD_OFFICE = "a Word 97 file, or one with a password"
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
    confidence: float | None = None
    """Of OCR on its worst page; none where nothing was scanned."""


def joined(parts: Sequence[Extract], between: str = "\n\n") -> Extract:
    return Extract(
        between.join(part.text for part in parts if part.text),
        next((part.cause for part in parts if part.cause), None),
        min((part.confidence for part in parts if part.confidence is not None), default=None),
    )


def base64_text(encoded: str, content_type: str, scans: Path | None = None) -> Extract:
    """The text of FHIR ``base64Binary`` content. No content makes it raise."""
    if len(encoded) > MAX_ATTACHMENT_BYTES * 1.4:
        return Extract(cause=Cause.TOO_LARGE)
    try:
        data = from_base64(encoded)
    except ValueError:
        return Extract(cause=Cause.DAMAGED)
    return attachment_text(data, content_type, scans)


def attachment_text(data: bytes, content_type: str, scans: Path | None = None) -> Extract:
    """The text, composed (NFC). The content counts for more than the type that it is said to have.

    ``scans`` is the folder that keeps what OCR has read.
    """
    if len(data) > MAX_ATTACHMENT_BYTES:
        return Extract(cause=Cause.TOO_LARGE)
    return _remembered(data, content_type, scans)


# Each review reads the whole chart again. An empty extract takes room too.
@cached(
    LRUCache(_REMEMBERED_CHARACTERS, getsizeof=lambda extract: len(extract.text) + 200),
    key=lambda data, *others: (hashlib.sha256(data).digest(), *others),
    condition=threading.Condition(),
)
def _remembered(data: bytes, content_type: str, scans: Path | None) -> Extract:
    try:
        extract = _extract(data, content_type, scans)
    except LimitExceeded:
        return Extract(cause=Cause.TOO_LARGE)
    except EncryptedPdf:
        return Extract(cause=Cause.ENCRYPTED)
    except (BadInput, ValueError):
        return Extract(cause=Cause.DAMAGED)
    if len(extract.text) > MAX_REPORT_CHARACTERS:
        return Extract(cause=Cause.TOO_LARGE)
    return extract._replace(text=compose(extract.text) if extract.text.strip() else "")


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _extract(data: bytes, content_type: str, scans: Path | None) -> Extract:
    kind = media_type(content_type)
    head = data[:1024].removeprefix(codecs.BOM_UTF8).lstrip()
    charset = _charset(content_type)
    if not head and len(data) <= 1024:
        return Extract(cause=Cause.MISSING)
    if is_word(data):
        return _letter(read_word(data), scans)
    if is_paged(data):
        return _paged(read_pages(data), scans)
    if head.startswith(_OLD_OFFICE):
        return Extract(cause=Cause.OLD_OFFICE)
    if is_rtf(data):
        return _letter(read_rtf(data, charset if charset and charset != "utf-8" else "cp1250"), scans)
    if is_dasta(data):
        return _dasta(data, scans)
    if kind == "application/pdf" or kind.startswith("image/"):
        return _paged(read_pages(data), scans)
    is_html = "html" in kind or bool(_HTML.match(head))
    is_xml = kind.endswith(("/xml", "+xml")) or head.startswith((b"<?xml", b"<ClinicalDocument"))
    if not (is_html or is_xml or _MAY_BE_TEXT.fullmatch(kind)):
        return Extract(cause=Cause.UNKNOWN_FORMAT)
    if is_html or is_xml:
        charset = charset or _charset(head.decode("latin-1"))
    text = _decode(data, charset).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x00\x1a")
    if len(_CONTROLS.findall(text)) > 2 + len(text) / 50:
        return Extract(cause=Cause.UNKNOWN_FORMAT)
    text = _CONTROLS.sub(" ", text)
    if is_html:
        return _letter(read_html(text), scans)
    if is_xml:
        return _xml(text, scans)
    return Extract(text, Cause.DAMAGED if text.count("\ufffd") > 2 + len(text) / 100 else None)


def _paged(pages: Sequence[PdfPage], scans: Path | None) -> Extract:
    read = joined([_page(page, scans) for page in pages], "\n")  # a sentence may run on
    return read if read.text.strip() or read.cause == Cause.NO_OCR else Extract(cause=Cause.SCAN)


def _page(page: PdfPage, scans: Path | None) -> Extract:
    if page.scan is None:
        return Extract(page.text)
    if ocr.missing_languages():
        return Extract(page.text, Cause.NO_OCR)
    text, confidence, doubtful = ocr.read_page(page.scan, scans)
    cause = Cause.DOUBTFUL_SCAN if text else Cause.SCAN
    return Extract(text or page.text, cause if doubtful else None, confidence)


def _letter(letter: Letter, scans: Path | None) -> Extract:
    read = _paged([PdfPage(letter.text, None), *pasted_pages(letter)], scans)
    return read._replace(cause=read.cause or Cause.UNKNOWN_FORMAT) if letter.is_partly_unread else read


def _xml(source: str, scans: Path | None) -> Extract:
    body = _CDA_BODY.search(source)
    text = markup_text(source[body.start() :] if body else source, xml=True)
    if body and body[1] == "nonXMLBody" and "B64" in (opening := source[body.end() : body.end() + 1000]):
        inner = _CDA_MEDIA_TYPE.search(opening)
        return base64_text(text, inner[1] if inner else "", scans)
    return Extract(text, None if text else Cause.UNKNOWN_FORMAT)


def _dasta(data: bytes, scans: Path | None) -> Extract:
    try:
        patients = list(read_dasta(BytesIO(data)))
    except UnknownVersion:
        return Extract(cause=Cause.DASTA_VERSION)
    if len({patient.person.numbers for patient in patients}) > 1:
        return Extract(cause=Cause.ANOTHER_PATIENT)
    parts = []
    for report in (one for patient in patients for one in patient.reports if one.in_force):
        parts.append(Extract(f"{heading(report)}\n\n{report.text}".strip()))
        parts += [base64_text(one.data, one.content_type, scans) for one in report.attachments]
    return joined(parts) if parts else Extract(cause=Cause.MISSING)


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
