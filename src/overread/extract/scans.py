"""The pages of an attachment that a person would have to look at: scans, and pasted pictures."""

from contextlib import suppress
from functools import lru_cache

from overread.domain.errors import BadInput, LimitExceeded
from overread.extract.markup import read_html
from overread.extract.pdf import MAX_SCANNED_PAGES, PdfPage, read_pdf
from overread.extract.pictures import Letter
from overread.extract.rtf import is_rtf, read_rtf
from overread.extract.text import from_base64, guess_encoding
from overread.extract.word import is_word, read_word

MAX_REPORT_CHARACTERS = 1_000_000
MAX_REPORT_SECONDS = 60
MAX_PICTURES = 1_000
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\x00", b"MM\x00*", b"GIF8")


def is_paged(data: bytes) -> bool:
    return data.startswith(_PICTURES) or data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-")


def read_pages(data: bytes) -> list[PdfPage]:
    return read_pdf(
        data, "attachment", max_characters=MAX_REPORT_CHARACTERS, max_seconds=MAX_REPORT_SECONDS, scans=True
    )


def pasted_pages(letter: Letter) -> list[PdfPage]:
    if len(letter.pictures) > MAX_PICTURES:
        raise LimitExceeded("attachment: the letter", MAX_PICTURES, "pictures")
    if len(scans := letter.scans) > MAX_SCANNED_PAGES:
        raise LimitExceeded("attachment: the letter", MAX_SCANNED_PAGES, "scans")
    return [page for picture in scans for page in read_pages(picture)]


@lru_cache(maxsize=2)  # a browser asks for the pages one by one
def scanned_pages(encoded: str) -> list[bytes]:
    """Each as a PNG, from base64. An attachment that cannot be opened has none."""
    with suppress(BadInput, ValueError):
        return [page.scan for page in _pages_of(from_base64(encoded)) if page.scan]
    return []


def _pages_of(data: bytes) -> list[PdfPage]:
    if is_word(data):
        return pasted_pages(read_word(data))
    if is_rtf(data):
        return pasted_pages(read_rtf(data))
    if not is_paged(data) and b";base64," in data:
        return pasted_pages(read_html(data.decode(guess_encoding(data), "replace")))
    return read_pages(data)
