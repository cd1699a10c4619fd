"""The pages of a PDF or a picture: the text of each, and a drawing of each that is a scan."""

import atexit
import base64
import json
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from overread.domain.errors import BadInput, LimitExceeded, Unavailable
from overread.extract.composing import compose

MAX_PDF_BYTES = 100_000_000
MAX_PDF_PAGES = 5_000
MAX_PDF_CHARACTERS = 20_000_000
MAX_PDF_MEMORY = 500_000_000
MAX_PDF_SECONDS = 600
MAX_SCANNED_PAGES = 50

_READERS = 2  # so that a long guideline does not hold up a report
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")

Progress = Callable[[int, int], None]
"""Told the pages done and the pages in all."""


class EncryptedPdf(BadInput):
    """The PDF opens only with a password."""


class PdfPage(NamedTuple):
    text: str
    scan: bytes | None
    """The page as a PNG, where it shows something that its text does not hold."""


def pdf_pages(data: bytes, name: str, progress: Progress | None = None) -> list[str]:
    """Each page's text, composed (NFC), with its line ends. ``name`` is for the error message."""
    return [page.text for page in read_pdf(data, name, progress)]


def read_pdf(
    data: bytes,
    name: str,
    progress: Progress | None = None,
    *,
    max_characters: int = MAX_PDF_CHARACTERS,
    max_seconds: int = MAX_PDF_SECONDS,
    scans: bool = False,
) -> list[PdfPage]:
    """With ``scans``, scanned pages and pasted pictures are drawn, and ``data`` may be a picture.

    ``Unavailable`` if the process that reads it cannot run, which says nothing about the PDF.
    """
    if len(data) > MAX_PDF_BYTES:
        raise LimitExceeded(f"{name}: the PDF", MAX_PDF_BYTES, "bytes")
    with _borrowed_reader() as reader:
        count = reader.open(data, name, max_seconds, scans)
        if count > MAX_PDF_PAGES:
            raise LimitExceeded(f"{name}: the PDF", MAX_PDF_PAGES, "pages")
        pages, characters = [], 0
        for index in range(count):
            answer = reader.answer()
            pages.append(_page(answer["text"], answer.get("png", "")))
            characters += len(pages[-1].text)
            if pasted := answer.get("pasted"):
                pages.append(_page("", pasted))
            if characters > max_characters:
                raise LimitExceeded(f"{name}: the PDF's text", max_characters, "characters")
            if pages[-1].scan and sum(bool(page.scan) for page in pages) > MAX_SCANNED_PAGES:
                raise LimitExceeded(f"{name}: the scan", MAX_SCANNED_PAGES, "pages")
            if progress:
                progress(index + 1, count)
    return pages


def _page(text: str, png: str) -> PdfPage:
    # PDFium joins a word broken at a line end and leaves a mark. The hyphen may be the word's own.
    raw = text.replace("\ufffe", "-\n").replace("\x02", "-\n")
    return PdfPage(compose(_CONTROLS.sub("", re.sub(r"\r\n?", "\n", raw))), base64.b64decode(png) or None)


class _Reader:
    """One ``pdf_reader.py`` process. It ends when we do, for its input closes."""

    def __init__(self) -> None:
        script = Path(__file__).with_name("pdf_reader.py")
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", script, str(MAX_PDF_MEMORY)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C must not look like a PDF that crashed it
            )
        except OSError as error:
            raise Unavailable(f"the PDF reader cannot be started: {error.strerror}") from None
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        if not self._output.readline():
            self.close()
            raise Unavailable("the PDF reader cannot be started: is pypdfium2 installed?")

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def open(self, data: bytes, name: str, seconds: int, scans: bool) -> int:
        """Hand over a PDF, and give its number of pages."""
        self._name, self._seconds, self._started = name, seconds, time.monotonic()
        with suppress(OSError):  # it has died, as the answer will show
            self._input.writelines([b"%d %d %d\n" % (len(data), seconds, scans), data])
            self._input.flush()
        return int(self.answer()["pages"])

    def answer(self) -> dict[str, Any]:
        line = self._output.readline()
        if not line.endswith(b"\n"):
            if self._process.wait() == -signal.SIGTERM:  # a service manager stops us all at once
                raise Unavailable("the PDF reader was stopped")
            if time.monotonic() - self._started >= self._seconds:
                raise LimitExceeded(f"{self._name}: reading the PDF", self._seconds, "seconds")
            raise LimitExceeded(f"{self._name}: reading the PDF", MAX_PDF_MEMORY, "bytes of memory")
        answer: dict[str, Any] = json.loads(line)
        if answer.get("error") == "encrypted":
            raise EncryptedPdf(f"{self._name}: the PDF needs a password")
        if "error" in answer:
            raise BadInput(f"{self._name}: not a PDF, or a damaged one")
        return answer

    def close(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()


_slots = threading.Semaphore(_READERS)
_idle: list[_Reader] = []


@contextmanager
def _borrowed_reader() -> Iterator[_Reader]:
    """Starting a reader costs more than reading a report, so one that has done well is kept."""
    with _slots:
        try:
            while not (reader := _idle.pop()).alive:
                reader.close()
        except IndexError:
            reader = _Reader()
        try:
            yield reader
        except BaseException:
            reader.close()
            raise
        _idle.append(reader)


@atexit.register
def _close_readers() -> None:
    while _idle:
        _idle.pop().close()
