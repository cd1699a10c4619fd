"""The pages of an attachment that a person would have to look at: of a PDF, a picture or a Word file."""

import io
from contextlib import suppress
from functools import lru_cache

from overread.domain.errors import BadInput
from overread.extract.pdf import PdfPage, read_pdf
from overread.extract.text import from_base64
from overread.extract.word import is_word, read_word

MAX_REPORT_CHARACTERS = 1_000_000
MAX_REPORT_SECONDS = 60
# A smaller picture in a letter is a logo or a signature. A finding that was pasted in may be one line high.
_SCAN_PIXELS, _LINE_PIXELS = (500, 500), (16, 600)
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\x00", b"MM\x00*", b"GIF8")


def is_paged(data: bytes) -> bool:
    return data.startswith(_PICTURES) or data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-")


def read_pages(data: bytes) -> list[PdfPage]:
    if is_word(data):
        document = read_word(data)
        pasted = [one for one in document.pictures if _is_at_least(one, _LINE_PIXELS, _SCAN_PIXELS)]
        pasted += [one for one in document.letterhead if _is_at_least(one, _SCAN_PIXELS)]
        return [PdfPage(document.text, None), *(page for picture in pasted for page in read_pages(picture))]
    return read_pdf(
        data, "attachment", max_characters=MAX_REPORT_CHARACTERS, max_seconds=MAX_REPORT_SECONDS, scans=True
    )


@lru_cache(maxsize=2)  # a browser asks for the pages one by one
def scanned_pages(encoded: str) -> list[bytes]:
    """Each as a PNG, from base64. An attachment that cannot be opened has none."""
    with suppress(BadInput, ValueError):
        return [page.scan for page in read_pages(from_base64(encoded)) if page.scan]
    return []


def _is_at_least(picture: bytes, *sizes: tuple[int, int]) -> bool:
    """As large as one of these, each with its shorter side first."""
    from PIL import Image

    try:
        short, long = sorted(
            Image.open(io.BytesIO(picture), formats=("PNG", "JPEG", "TIFF", "GIF", "BMP")).size
        )
    except Image.DecompressionBombError:
        return True
    except OSError:  # a drawing
        return False
    return any(short >= least and long >= longest for least, longest in sizes)
