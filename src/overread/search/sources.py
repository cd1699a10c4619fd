"""Where a guideline comes from: a file, a URL, or a manifest that ships with Overread."""

import hashlib
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from overread.assets import asset
from overread.domain.errors import BadInput, LimitExceeded, Unavailable
from overread.extract.text import decode, read_bytes
from overread.language.folding import fold

MAX_BYTES = 100_000_000
TEXT_PAGE_CHARACTERS = 3_000
SAMPLE = "sample"

Progress = Callable[[str, int, int], None]
"""Called with the stage, how much of it is done, and its total (0 if that is not known)."""

_URL = re.compile(r"https?://", re.IGNORECASE)
_WEB_PAGE = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body)", re.IGNORECASE)
_TITLE = re.compile(r"^# +(\S.{0,150})", re.MULTILINE)


def no_progress(stage: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class Source:
    where: str
    """The path or URL, without a password or a query, for messages."""
    name: str
    title: str
    data: bytes

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @property
    def id(self) -> str:
        """Names the content too, so that an old citation never opens another edition."""
        words = "-".join(re.findall(r"[a-z0-9]+", fold(self.name)))[:40].strip("-")
        return f"{words or 'guideline'}-{self.sha256[:8]}"

    @property
    def is_pdf(self) -> bool:
        return b"%PDF-" in self.data[:1024]

    @property
    def is_sample(self) -> bool:
        return self.data == read_bytes(asset("guideline_index", "sample.pdf"))

    def pages(self, progress: Progress) -> list[str]:
        if self.is_pdf or self.where.lower().endswith(".pdf"):
            from overread.extract.pdf import pdf_pages

            return pdf_pages(self.data, self.where, partial(progress, "Reading pages"))
        text = decode(self.data, self.where)
        if "\0" in text or text.startswith("{\\rtf"):
            raise BadInput(f"{self.where}: neither a PDF nor plain text; save it as a PDF")
        if _WEB_PAGE.match(text):
            raise BadInput(f"{self.where}: this is a web page; give the PDF itself")
        return text.removesuffix("\f").split("\f") if "\f" in text else _text_pages(text)


def fetch(source: str | Path, progress: Progress) -> Source:
    given = str(source)
    manifests = {path.stem: path for path in asset("guideline_index").glob("*.toml")}
    if given in manifests and not Path(given).is_file():
        manifest = tomllib.loads(manifests[given].read_text(encoding="utf-8"))
        found = fetch(manifest.get("url") or asset("guideline_index", manifest["file"]), progress)
        return Source(found.where, given, manifest["title"], found.data)
    if _URL.match(given):
        where, data = _download(given, progress)
        name = PurePosixPath(unquote(urlsplit(where).path)).stem
    else:
        path = Path(given)
        where, name, data = given, path.stem, read_bytes(path, MAX_BYTES)
    heading = None if data.startswith(b"%PDF-") else _TITLE.search(data[:4_000].decode(errors="replace"))
    title = heading[1].strip() if heading and "\ufffd" not in heading[1] else name or where
    return Source(where, name, title.encode(errors="replace").decode(), data)


def _download(url: str, progress: Progress) -> tuple[str, bytes]:
    import httpx2

    where = re.sub(r"(?<=://)[^/]*@", "", re.split(r"[?#]", url)[0], count=1)
    data = bytearray()
    try:
        with httpx2.stream(
            "GET", url, follow_redirects=True, timeout=httpx2.Timeout(60, connect=10)
        ) as reply:
            if reply.status_code != 200:
                kind = Unavailable if reply.is_server_error else BadInput
                raise kind(f"{where}: the server answered {reply.status_code} {reply.reason_phrase}")
            length = reply.headers.get("content-length", "")
            total = int(length) if length.isdecimal() else 0
            for piece in reply.iter_bytes():
                data += piece
                if max(total, len(data)) > MAX_BYTES:
                    raise LimitExceeded(where, MAX_BYTES, "bytes")
                progress("Downloading", reply.num_bytes_downloaded, total)
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, ValueError):
        raise BadInput(f"{where}: not a valid URL") from None
    except httpx2.HTTPError as error:
        raise Unavailable(f"{where}: the download failed ({error}); save the file and add that") from None
    return where, bytes(data)


def _text_pages(text: str) -> list[str]:
    """Without form feeds, a page ends with the paragraph (else the line) that fills it."""
    text = re.sub(r"\r\n?", "\n", text)
    pages, start = [], 0
    while start < len(text):
        full = start + TEXT_PAGE_CHARACTERS
        ends = (
            text.find(mark, full, full + TEXT_PAGE_CHARACTERS) for mark in ("\n\n", ".\n", "\n", ". ", " ")
        )
        end = next((at for at in ends if at >= 0), full + TEXT_PAGE_CHARACTERS) + 1
        pages.append(text[start:end])
        start = end
    return pages
