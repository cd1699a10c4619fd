"""The files that ``overread load`` is given, cut into messages, patients and resources as they are read."""

import gzip
import re
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import tzinfo
from functools import lru_cache, partial
from io import BufferedReader
from itertools import chain, islice
from pathlib import Path, PureWindowsPath
from typing import IO, Any, NamedTuple

from overread.domain.errors import BadInput, LimitExceeded
from overread.extract.attachments import MAX_ATTACHMENT_BYTES
from overread.extract.dasta import DastaPatient, is_dasta, read_dasta
from overread.extract.json_values import Entry, json_entry, read_json_values
from overread.extract.text import MAX_FILE_BYTES
from overread.intake.hl7 import MAX_MESSAGE_BYTES

_CHUNK_BYTES = 1 << 18
_HL7 = re.compile(rb"(?:\xef\xbb\xbf|[\s\x0b])*(?:MSH|FHS|BHS)[^\w\s]")
# Where a message, or the header or trailer of a batch, begins a line. With the usual delimiters a message is
# known anywhere, as after a log's time stamp or a file that ended without a line break.
_HL7_BREAK = re.compile(
    rb"[\r\n\x0b\x1c][ \t]{0,4}(?:\xef\xbb\xbf)?(?=(?:MSH|FHS|BHS)[^\w\s][^\w\s]|[BF]TS[|\r\n])"
    rb"|(?=MSH\|\^~\\&)"
)
# What a bulk export writes beside its resources, and what a DASTA file may enclose.
_NOT_FOR_LOADING = re.compile(
    r"\..*|manifest\.json|log\.ndjson|.*\.(pdf|rtf|docx?|jpe?g|png|tiff?)", re.IGNORECASE
)


class Item(NamedTuple):
    where: str
    content: bytes | DastaPatient | Entry
    """Bytes are an HL7 message, and an ``Entry`` is JSON or an error."""
    offset: int = 0
    """How far the file has been read."""


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    """A folder's files go by name, which for most exports is by time."""
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        try:
            names = sorted(
                (one.name for one in path.iterdir() if not _NOT_FOR_LOADING.fullmatch(one.name)), key=_natural
            )
        except OSError as error:
            raise BadInput(f"{path}: {error.strerror}") from None
        inside = (path / name for name in names)
        yield from files_in(one for one in inside if not (one.is_symlink() and one.is_dir()))


def items_of(path: Path, zone: tzinfo) -> Iterator[Item]:
    """A file that cannot be read further ends with its error."""
    try:
        with path.open("rb") as raw:
            source = _unpacked(raw)
            for where, content in _contents(path, source, zone, whole=source is raw and path.is_file()):
                yield Item(where, content, raw.tell() if raw.seekable() else 0)
    except (BadInput, OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        yield Item(str(path), Entry(str(path), None, BadInput(f"{path}: {cause}")))


def _unpacked(raw: "BufferedReader[Any]") -> "BufferedReader[Any]":
    return BufferedReader(gzip.GzipFile(fileobj=raw)) if raw.peek(2).startswith(b"\x1f\x8b") else raw


def _contents(
    path: Path, source: "BufferedReader[Any]", zone: tzinfo, *, whole: bool
) -> Iterator[tuple[str, bytes | DastaPatient | Entry]]:
    """``whole`` if the file can be opened again, to be read in one piece."""
    head = source.peek(4096)
    if _HL7.match(head):
        yield from ((f"{path}, message {at}", one) for at, one in enumerate(_messages(source), 1))
    elif is_dasta(head):
        patients = read_dasta(source, partial(_enclosure, path.parent), zone)
        yield from ((f"{path}, patient {at}", one) for at, one in enumerate(patients, 1))
    elif _HL7.match(head.replace(b"\0", b"").lstrip(b"\xff\xfe")):
        raise BadInput("HL7 v2 in UTF-16 is not read; save the file as UTF-8")
    elif _is_enclosure(path):
        return
    elif head.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] not in (b"{", b"[", b"") and b"\0" not in head[:8]:
        raise BadInput("not valid JSON, HL7 v2 or DASTA")
    else:
        yield from ((entry.where, entry) for entry in _json(path, source, whole=whole))


def _messages(source: IO[bytes]) -> Iterator[bytes]:
    """One over the limit is cut just past it, and so refused."""
    held, tail = b"", b""
    for chunk in chain(iter(partial(source.read, _CHUNK_BYTES), b""), [b"\r"]):
        *ended, rest = _HL7_BREAK.split(tail + chunk)
        for piece in ended:
            yield from _if_message(held + piece)
            held = b""
        held, tail = (held + rest[:-16])[: MAX_MESSAGE_BYTES + 1], rest[-16:]
    yield from _if_message(held + tail)


def _if_message(piece: bytes) -> Iterator[bytes]:
    message = piece.removeprefix(b"\xef\xbb\xbf").lstrip(b" \t\r\n\x0b").rstrip(b"\r\n\x0b\x1c")
    if message.startswith(b"MSH"):
        yield message


def _json(path: Path, source: IO[bytes], *, whole: bool) -> Iterator[Entry]:
    lines = enumerate(iter(partial(source.readline, MAX_FILE_BYTES + 1), b""), 1)
    filled = ((number, line) for number, line in lines if line.strip())
    first = list(islice(filled, 2))
    if len(first) == 2 and any(line.startswith(b"{") and line.rstrip().endswith(b"}") for _, line in first):
        yield from (_entry(line, f"{path}, line {number}") for number, line in chain(first, filled))
    elif whole:
        yield from read_json_values(path)
    else:
        yield _entry(b"".join(line for _, line in first) + source.read(MAX_FILE_BYTES + 1), str(path))


def _entry(data: bytes, where: str) -> Entry:
    if len(data) > MAX_FILE_BYTES:
        return Entry(where, None, LimitExceeded(f"{where}: the value", MAX_FILE_BYTES, "bytes"))
    return json_entry(data, where)


def _enclosure(folder: Path, named: str) -> bytes:
    """Only a file beside the one that names it."""
    path = folder / PureWindowsPath(named).name
    with suppress(OSError, ValueError):
        if path.is_file() and not path.is_symlink() and path.suffix.lower() != ".xml":
            with path.open("rb") as file:
                return file.read(MAX_ATTACHMENT_BYTES + 1)
    return b""


def _is_enclosure(path: Path) -> bool:
    """Then it is read with the DASTA file that names it."""
    if not path.is_file() or {".json", ".ndjson", ".jsonl", ".xml"}.intersection(path.suffixes):
        return False
    return path.name in _enclosed_in(path.parent, path.parent.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _enclosed_in(folder: Path, _changed: int) -> set[str]:
    """The names of the files that the folder's DASTA files enclose."""
    names = set()

    def note(named: str) -> bytes:
        names.add(PureWindowsPath(named).name)
        return b""

    for path in filter(Path.is_file, folder.iterdir()):
        with suppress(BadInput, OSError, EOFError, zlib.error), path.open("rb") as raw:  # named in its turn
            if is_dasta((source := _unpacked(raw)).peek(4096)):
                deque(read_dasta(source, note), maxlen=0)
    return names


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"([0-9]+)", name)]
