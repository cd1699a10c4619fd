"""The process that runs PDFium for ``pdf.py``. It is run as a script, and imports nothing of Overread.

A small PDF can inflate to gigabytes inside PDFium, loop, or crash it. Here that ends only this process.
It prints an empty line once it is ready. Then it reads a line with a PDF's size and the seconds allowed,
then the PDF, and answers in lines of JSON: the number of pages or an error, then each page.
"""

import faulthandler
import json
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import pypdfium2 as pdfium

# A scanner or a fax often stamps a line of real text on the picture of the page.
_STAMP_CHARACTERS = 200
_SCAN_COVERAGE = 0.4
_OUTLINED_TEXT_PATHS = 100


def main(memory: int) -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # a lower limit is in force, or the system takes none
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    print(flush=True)
    while request := sys.stdin.buffer.readline():
        size, seconds = map(int, request.split())
        faulthandler.dump_traceback_later(seconds, exit=True)
        for answer in _answers(sys.stdin.buffer.read(size)):
            print(json.dumps(answer), flush=True)
        faulthandler.cancel_dump_traceback_later()


def _answers(data: bytes) -> Iterator[dict[str, Any]]:
    try:
        with closing(pdfium.PdfDocument(data)) as document:
            yield {"pages": len(document)}
            for index in range(len(document)):
                with closing(document[index]) as page:
                    text = page.get_textpage().get_text_range()
                    yield {"text": text, "pictured": _is_picture(page, len(text.strip()))}
    except pdfium.PdfiumError as error:
        locked = "password" in str(error).lower() or "security" in str(error).lower()
        yield {"error": "encrypted" if locked else "damaged"}


def _is_picture(page: Any, characters: int) -> bool:
    if characters >= _STAMP_CHARACTERS:
        return False
    images = list(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
    if not characters:
        paths = sum(1 for _ in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_PATH]))
        return bool(images) or paths > _OUTLINED_TEXT_PATHS
    width, height = page.get_size()
    boxes = [image.get_bounds() for image in images]
    covered = sum(abs(right - left) * abs(top - bottom) for left, bottom, right, top in boxes)
    return bool(covered > _SCAN_COVERAGE * width * height)


if __name__ == "__main__":
    main(int(sys.argv[1]))
