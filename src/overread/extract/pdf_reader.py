"""Runs PDFium and Pillow for ``pdf.py``, as a script that imports nothing of Overread.

A small PDF can inflate to gigabytes inside PDFium, loop, or crash it. Here that ends only this process.
It prints an empty line once it is ready. Then it reads a line with a file's size, the seconds allowed and
whether to draw scanned pages, then the PDF or picture, and answers in lines of JSON: the number of pages or
an error, then each page.
"""

import base64
import faulthandler
import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import pypdfium2 as pdfium
from PIL import Image, ImageOps, ImageSequence

# A scanner or a fax often stamps a line of real text on the picture of the page.
_STAMP_CHARACTERS = 200
_SCAN_COVERAGE = 0.4
_OUTLINED_TEXT_PATHS = 100
_COLUMN, _LETTERHEAD, _FOOTER = 0.4, 0.2, 0.12  # shares of a page's width and height
_LINE_POINTS, _CAPTION_CHARACTERS = 8, 40
_UNMAPPED = re.compile(r"[\x00\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_PICTURE_FORMATS = ("PNG", "JPEG", "TIFF", "GIF", "BMP", "WEBP")
_DOTS_AN_INCH = 300
_LONGEST_SIDE = 3508  # of A4 at that resolution


def main(memory: int) -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # a lower limit is in force, or the system takes none
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    print(flush=True)
    while request := sys.stdin.buffer.readline():
        size, seconds, drawn = map(int, request.split())
        faulthandler.dump_traceback_later(seconds, exit=True)
        data = sys.stdin.buffer.read(size)
        for answer in _frames(data) if drawn and b"%PDF-" not in data[:1024] else _pages(data, drawn):
            print(json.dumps(answer), flush=True)
        faulthandler.cancel_dump_traceback_later()


def _pages(data: bytes, drawn: int) -> Iterator[dict[str, Any]]:
    try:
        with closing(pdfium.PdfDocument(data)) as document:
            yield {"pages": len(document)}
            for index in range(len(document)):
                with closing(document[index]) as page:
                    words = page.get_textpage()
                    text = words.get_text_range()
                    garbled = len(_UNMAPPED.findall(text)) > len(text) / 5  # a font with no map to Unicode
                    if drawn and (garbled or _is_picture(page, len(text.strip()))):
                        yield {"text": "" if garbled else text, "png": _drawn(page)}
                    else:
                        yield {"text": text, "pasted": _pasted(page, words) if drawn else ""}
    except pdfium.PdfiumError as error:
        locked = "password" in str(error).lower() or "security" in str(error).lower()
        yield {"error": "encrypted" if locked else "damaged"}


def _frames(data: bytes) -> Iterator[dict[str, Any]]:
    """A picture as pages: a fax has several."""
    try:
        picture = Image.open(io.BytesIO(data), formats=_PICTURE_FORMATS)
        picture.draft("L", (_LONGEST_SIDE // 2,) * 2)  # or a phone's photo would pass the memory limit
        yield {"pages": getattr(picture, "n_frames", 1)}
        for frame in ImageSequence.Iterator(picture):
            across, down = frame.info.get("dpi") or (1, 1)  # a fax has half as many lines as dots
            frame.load()
            upright = ImageOps.exif_transpose(frame)
            page = Image.new("L", upright.size, 255)
            page.paste(upright, mask=upright.convert("LA") if upright.has_transparency_data else None)
            width, height = page.width, page.height * (float(across / down) if across and down else 1)
            scale = min(2, _LONGEST_SIDE / max(width, height))
            yield {"text": "", "png": _png(page.resize((round(width * scale), round(height * scale))))}
    except (OSError, ValueError, SyntaxError, EOFError):
        yield {"error": "damaged"}


def _pasted(page: Any, words: Any) -> str:
    """The part of a page that holds pictures as wide as a column, amid its text and with none laid over them.

    Text lies over a watermark, and over a scan that has been read already.
    """
    _, _, width, height = page.get_bbox()
    boxes = [
        (left, bottom, right, top)
        for left, bottom, right, top in map(_bounds, page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
        if right - left > _COLUMN * width
        and top - bottom > _LINE_POINTS
        and bottom < (1 - _LETTERHEAD) * height
        and top > _FOOTER * height
        and len(words.get_text_bounded(left, bottom, right, top).strip()) < _CAPTION_CHARACTERS
    ]
    if not boxes:
        return ""
    lefts, bottoms, rights, tops = zip(*boxes, strict=True)
    page.set_cropbox(min(lefts), min(bottoms), max(rights), max(tops))
    return _drawn(page)


def _bounds(shown: Any) -> tuple[float, float, float, float]:
    """On the page, though it may be drawn inside a form that has a scale of its own."""
    box = shown.get_bounds()
    while shown := shown.container:
        box = shown.get_matrix().on_rect(*box)
    return box  # type: ignore[no-any-return]


def _drawn(page: Any) -> str:
    scale = min(_DOTS_AN_INCH / 72, _LONGEST_SIDE / max(page.get_size()))
    return _png(page.render(scale, grayscale=True).to_pil())


def _png(page: Image.Image) -> str:
    page.convert("L").save(out := io.BytesIO(), "png", compress_level=1)
    return base64.b64encode(out.getvalue()).decode()


def _is_picture(page: Any, characters: int) -> bool:
    if characters >= _STAMP_CHARACTERS:
        return False
    images = list(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
    if not characters:
        paths = sum(1 for _ in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_PATH]))
        return bool(images) or paths > _OUTLINED_TEXT_PATHS
    width, height = page.get_size()
    boxes = map(_bounds, images)
    covered = sum(abs(right - left) * abs(top - bottom) for left, bottom, right, top in boxes)
    return bool(covered > _SCAN_COVERAGE * width * height)


if __name__ == "__main__":
    main(int(sys.argv[1]))
