"""Text from bytes, in the encodings that Czech offices save."""

import base64
import codecs
import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from overread.domain.errors import BadInput, LimitExceeded
from overread.extract.composing import compose

MAX_FILE_BYTES = 200_000_000

_CHUNK_BYTES = 65_536
_ENCODINGS = ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "windows-1252")
# Offered both Czech pages, chardet reads "Euthyrox® 50 µg" as "EuthyroxŽ 50 ľg", and errs the other way on
# "žluťoučký". So it is offered ISO 8859-2 only where that page's Š, Ť, Ž, š, ť or ž stands within a word.
_ISO_LETTER = re.compile(
    rb"[\xb9\xbe]|[\xa9\xab\xae][A-Za-z\xc0-\xff]|[A-Z\xc0-\xde][\xa9\xab]|[a-z]\xbb[a-z]"
)
_WINDOWS_ONLY = re.compile(rb"[\x80-\x9f]")


def guess_encoding(data: bytes) -> str:
    """For text that declares none."""
    sample = data[:4096]
    if b"\0" not in sample[:400]:
        with suppress(UnicodeDecodeError):
            return "utf-8-sig" if data.decode().startswith("\ufeff") else "utf-8"
        # Amid pages of ASCII, chardet takes a few Czech words for Western ones.
        accents = (found.start() for found in islice(re.finditer(rb"[\x80-\xff]+", data), 500))
        sample = b" ".join(data[max(0, at - 12) : at + 12] for at in accents)
    if data.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    import chardet

    czech = "iso-8859-2" if _ISO_LETTER.search(sample) and not _WINDOWS_ONLY.search(sample) else "cp1250"
    return (
        chardet.detect(sample, include_encodings=(*_ENCODINGS, czech), compat_names=False)["encoding"]
        or czech
    )


def decode(data: bytes, name: str) -> str:
    """The text of ``data``, exactly as written. ``name`` is for the error message."""
    encoding = guess_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise BadInput(f"{name}: byte {error.start} is not {encoding} text; save it as UTF-8") from None


def from_base64(encoded: str) -> bytes:
    """As senders write it: in lines, in either alphabet, padded or not. ``ValueError`` otherwise."""
    compact = "".join(encoded.split()).rstrip("=")
    return base64.b64decode(compact + "=" * (-len(compact) % 4), altchars="-_", validate=True)


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            chunks = []
            if size <= limit:  # a pipe tells no size, so it is counted as well
                size = 0
                while size <= limit and (chunk := file.read(_CHUNK_BYTES)):
                    chunks.append(chunk)
                    size += len(chunk)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if size > limit:
        raise LimitExceeded(f"{path}: the file", limit, "bytes")
    return b"".join(chunks)


def read_text(path: Path) -> str:
    """A file's text, composed (NFC)."""
    return compose(decode(read_bytes(path), str(path)))
