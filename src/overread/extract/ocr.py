"""The words on the picture of a page, by Tesseract, and whether they can be trusted."""

import base64
import hashlib
import io
import os
import re
import subprocess
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from cryptography.fernet import Fernet, InvalidToken

from overread.domain.errors import LimitExceeded, Unavailable

LANGUAGES = ("ces", "eng")
MAX_PAGE_SECONDS = 120

# Tesseract's confidence, of 100. `python -m benchmarks.scans` shows what these let through.
# On a faint page it is sure of wrong digits too, so the page as a whole must be read well.
_SURE_PAGE, _SURE_NUMBER, _SURE_WORD, _LEGIBLE_LINE = 93, 75, 30, 60
# Of a page's ink, outside every word: handwriting, a stamp or a picture that it passed over.
_MOST_UNREAD_INK = 0.25
_BLANK_INK = 0.0002
_RULE_PIXELS = 60


class Word(NamedTuple):
    line: str
    box: tuple[int, int, int, int]
    confidence: float
    text: str

    @property
    def sides(self) -> list[int]:
        """The shorter first, whichever way the page lies."""
        left, top, right, bottom = self.box
        return sorted((right - left, bottom - top))

    @property
    def doubtful(self) -> bool:
        if any(map(str.isdigit, self.text)):
            return self.confidence < _SURE_NUMBER
        return self.confidence < _SURE_WORD and sum(map(str.isalpha, self.text)) > 1


class Reading(NamedTuple):
    text: str
    """Without illegible lines. A misread digit is a wrong date, so a doubtful number is question marks."""
    confidence: float | None
    """The mean over its words, from 0 to 1."""
    doubtful: bool


@cache
def missing_languages() -> tuple[str, ...]:
    """All of them where Tesseract is not installed. Without Czech it would misread Czech with confidence."""
    try:
        listed = subprocess.run(["tesseract", "--list-langs"], capture_output=True, text=True).stdout.split()
    except OSError:
        return LANGUAGES
    return tuple(language for language in LANGUAGES if language not in listed)


def read_page(png: bytes, kept_in: Path | None = None) -> Reading:
    """What Tesseract said is kept in a folder, encrypted by the picture itself: it goes with the scan."""
    key = hashlib.sha256(png).digest()
    cipher = Fernet(base64.urlsafe_b64encode(key))
    file = kept_in / hashlib.sha256(key).hexdigest() if kept_in else None
    if file:
        with suppress(OSError, InvalidToken):  # not read yet, or torn by a crash
            return _reading(png, cipher.decrypt(file.read_bytes()))
    table = _tesseract(png)
    if file:
        with suppress(OSError):  # then it is only read again
            file.parent.mkdir(mode=0o700, exist_ok=True)
            file.write_bytes(cipher.encrypt(table))
    return _reading(png, table)


def _tesseract(png: bytes) -> bytes:
    # Mode 1 also turns a page that was scanned sideways or upside down.
    command = ["tesseract", "-", "-", "-l", "+".join(LANGUAGES), "--psm", "1", "-c", "tessedit_create_tsv=1"]
    alone = os.environ | {"OMP_THREAD_LIMIT": "1"}  # its threads only spin on a busy machine
    try:
        done = subprocess.run(command, input=png, capture_output=True, env=alone, timeout=MAX_PAGE_SECONDS)
    except subprocess.TimeoutExpired:
        raise LimitExceeded("reading a scanned page", MAX_PAGE_SECONDS, "seconds") from None
    except OSError as error:
        raise Unavailable(f"Tesseract cannot be started: {error.strerror}") from None
    if done.returncode < 0:  # killed, which says nothing about the page
        raise Unavailable("Tesseract was stopped")
    if done.returncode:
        raise ValueError("Tesseract cannot read the picture")
    return done.stdout


def _reading(png: bytes, table: bytes) -> Reading:
    boxes = _words(table)
    words = [word for word in boxes if word.text]
    ink, unread = _ink(png, boxes)
    if not words:
        return Reading("", None, ink > _BLANK_INK)
    confidence = fmean(word.confidence for word in words)
    doubtful = confidence < _SURE_PAGE or unread > _MOST_UNREAD_INK * ink or any(w.doubtful for w in words)
    lines = (list(line) for _, line in groupby(words, lambda word: word.line))
    legible = (line for line in lines if not doubtful or fmean(w.confidence for w in line) >= _LEGIBLE_LINE)
    text = "\n".join(" ".join(map(_spelled, line)) for line in legible)
    return Reading(text, round(confidence / 100, 2), doubtful)


def _spelled(word: Word) -> str:
    return re.sub(r"\d", "?", word.text) if word.doubtful else word.text


def _words(table: bytes) -> list[Word]:
    """A ruled line or a picture is a word without text."""
    words = []
    for row in table.decode(errors="replace").split("\n"):
        match row.split("\t"):
            case ["5", _, block, paragraph, line, _, *box, confidence, text]:
                left, top, width, height = map(int, box)
                corners = left, top, left + width, top + height
                words.append(Word(f"{block}.{paragraph}.{line}", corners, float(confidence), text.strip()))
    # A line that is not quite level is read as a string of letters, far longer than any real word.
    return [w._replace(text="") if w.doubtful and w.sides[1] > 25 * w.sides[0] else w for w in words]


def _ink(png: bytes, words: list[Word]) -> tuple[float, float]:
    """The share of the page that is dark, and that is dark outside its words and ruled lines."""
    from PIL import Image

    page = Image.open(io.BytesIO(png))
    pixels = page.width * page.height
    dark = sum(page.histogram()[:128])
    for word in words:
        if word.text or word.sides[0] < _RULE_PIXELS:
            page.paste(255, word.box)
    return dark / pixels, sum(page.histogram()[:128]) / pixels
