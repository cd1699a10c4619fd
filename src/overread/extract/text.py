"""Text from bytes, in the encodings that Czech offices save."""

import codecs
import os
from pathlib import Path

from overread.domain.errors import BadInput, LimitExceeded
from overread.extract.composing import compose

MAX_FILE_BYTES = 200_000_000

_CHUNK_BYTES = 65_536
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# The two Central European code pages differ in Š, Ť, Ž, š, ť and ž.
_ONLY_WINDOWS = frozenset(range(0x80, 0xA0))
_ONLY_ISO = frozenset("ŠŤŽšťž".encode("iso-8859-2"))


def guess_encoding(data: bytes) -> str:
    """By a byte-order mark; else UTF-16 by its zeros, UTF-8 if it is valid, or a Central European page."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:400]
    if head.count(0) > len(head) // 4:
        return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        used = set(data)
        return "iso-8859-2" if used & _ONLY_ISO and not used & _ONLY_WINDOWS else "windows-1250"
    return "utf-8"


def decode(data: bytes, name: str) -> str:
    """The text of ``data``, exactly as written. ``name`` is for the error message."""
    encoding = guess_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise BadInput(f"{name}: byte {error.start} is not {encoding} text; save it as UTF-8") from None


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            chunks = []
            if size <= MAX_FILE_BYTES:  # a pipe tells no size, so it is counted as well
                size = 0
                while size <= MAX_FILE_BYTES and (chunk := file.read(_CHUNK_BYTES)):
                    chunks.append(chunk)
                    size += len(chunk)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if size > MAX_FILE_BYTES:
        raise LimitExceeded(f"{path}: the file", MAX_FILE_BYTES, "bytes")
    return b"".join(chunks)


def read_text(path: Path) -> str:
    """A file's text, composed (NFC)."""
    return compose(decode(read_bytes(path), str(path)))
