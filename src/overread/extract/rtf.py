"""The text and the pictures of an RTF document (RTF 1.9.1).

Our own reader, because striprtf 0.0.35 measured worse. It keeps struck-out and deleted text ("510 mg" for a 5
corrected to 10), reads a raised 9 after 10 as 109 and Czech in a font of charset 0 as "bøicha", and its time
on links grows with their cube (0.7 s for 14 kB).
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from overread.extract.markup import RAISED, with_exponents
from overread.extract.pictures import Letter, Picture
from overread.extract.text import guess_encoding

_TOKEN = re.compile(
    rb"\\(?P<word>[a-zA-Z]{1,32})(?P<number>-?[0-9]{1,10})? ?|\\'(?P<hex>[0-9a-fA-F]{2})|\\(?P<symbol>.)"
    rb"|(?P<brace>[{}])|[\r\n]+|(?P<text>[^\\{}\r\n]+)",
    re.DOTALL,
)
_MAX_DEPTH = 1_000
_NOT_TEXT = frozenset(
    b"fonttbl colortbl stylesheet info pict object fldinst listtable listoverridetable revtbl".split()
)
_MARGINS = frozenset(b"header headerl headerr headerf footer footerl footerr footerf".split())
_STRUCK = (b"strike", b"striked", b"deleted", b"v")
_CHARACTERS = {
    b"par": "\n", b"line": "\n", b"row": "\n", b"sect": "\n\n", b"page": "\n\n", b"\n": "\n", b"\r": "\n",
    b"tab": "\t", b"cell": "\t", b"nestcell": "\t", b"~": " ", b"emspace": " ", b"enspace": " ", b"_": "-",
    b"emdash": "—", b"endash": "–", b"bullet": "•", b"lquote": "‘", b"rquote": "’", b"ldblquote": "“",
    b"rdblquote": "”", b"\\": "\\", b"{": "{", b"}": "}", b"super": RAISED,
}  # fmt: skip
# Charset 0 is left to the document's code page: editors label Czech text with it.
_FONT_CHARSETS = {161: "cp1253", 162: "cp1254", 186: "cp1257", 204: "cp1251", 238: "cp1250"}
_CODE_PAGES = {852: "cp852", 28592: "iso-8859-2", 65001: "utf-8"} | {n: f"cp{n}" for n in range(1250, 1259)}
_TWIPS_A_PIXEL = 15


@dataclass
class _Picture:
    in_letterhead: bool
    data: bytearray = field(default_factory=bytearray)
    """In hexadecimal."""
    said: dict[bytes, int] = field(default_factory=dict)

    def read(self) -> Picture:
        width, height = (
            self.said.get(goal, 0) / _TWIPS_A_PIXEL * self.said.get(scale, 100) / 100
            for goal, scale in ((b"picwgoal", b"picscalex"), (b"pichgoal", b"picscaley"))
        )
        data = b""
        with suppress(ValueError):
            data = bytes.fromhex(self.data.decode())
        return Picture(data, (width, height), self.in_letterhead)


@dataclass
class _Group:
    picture: _Picture | None = None
    in_margin: bool = False
    repeated: bool = False
    """A second copy of a picture, for older programs."""
    hidden: bool = False
    struck: bool = False
    font: int | None = None
    fallback_length: int = 1
    """How many characters follow each ``\\u`` for readers without Unicode."""


class _Reader:
    def __init__(self, encoding: str, raw_utf8: bool) -> None:
        self.encoding = encoding
        self.raw_utf8 = raw_utf8
        self.fonts: dict[int | None, str] = {}
        self.default_font: int | None = None
        self.groups = [_Group()]
        self.parts: list[str] = []
        self.pictures: list[_Picture] = []
        self.has_words = False
        self.pending = bytearray()
        self.skip = 0

    def add_bytes(self, data: bytes, *, raw: bool) -> None:
        data, self.skip = data[self.skip :], max(0, self.skip - len(data))
        if picture := self.groups[-1].picture:
            picture.data += data
        elif raw and self.raw_utf8 and not data.isascii():
            self.add_text(data.decode("utf-8", "replace"))
        elif not (self.groups[-1].hidden or self.groups[-1].struck):
            self.pending += data
            self.has_words |= not (self.groups[-1].in_margin or data.isspace())

    def add_text(self, text: str = "") -> None:
        group = self.groups[-1]
        if self.pending:
            font = self.default_font if group.font is None else group.font
            self.parts.append(self.pending.decode(self.fonts.get(font, self.encoding), "replace"))
            self.pending.clear()
        if not (group.hidden or group.struck):
            self.parts.append(text)

    def control(self, word: bytes, number: int) -> None:
        group = self.groups[-1]
        self.add_text(_CHARACTERS.get(word, ""))
        self.skip = 0
        self.note_pictures(word, number)
        if word == b"*" or word in _NOT_TEXT:
            group.hidden = True
        elif word == b"shptxt":  # a text box, inside a shape that is otherwise skipped
            group.hidden = False
        elif word == b"u":
            self.add_text(chr(number % 0x10000))
            self.skip = group.fallback_length
        elif word == b"uc":
            group.fallback_length = max(0, number)
        elif word in _STRUCK:
            group.struck = bool(number)
        elif word == b"f":
            group.font = number
        elif word == b"plain":
            group.font, group.struck = None, False
        elif word == b"deff":
            self.default_font = number
        elif word == b"fcharset" and number in _FONT_CHARSETS:
            self.fonts[group.font] = _FONT_CHARSETS[number]
        elif word == b"ansicpg":
            self.encoding = _CODE_PAGES.get(number, self.encoding)

    def note_pictures(self, word: bytes, number: int) -> None:
        group = self.groups[-1]
        if word == b"*":
            group.picture = None
        elif group.picture:
            group.picture.said[word] = number
        elif word == b"pict" and not (group.repeated or group.struck):
            group.picture = _Picture(in_letterhead=group.in_margin or not self.has_words)
            self.pictures.append(group.picture)
        group.repeated |= word in (b"nonshppict", b"shprslt")
        group.in_margin |= word in _MARGINS

    def brace(self, opens: bool) -> None:
        self.add_text()
        self.skip = 0
        if opens and len(self.groups) > _MAX_DEPTH:
            raise ValueError("RTF groups are nested too deeply")
        if opens:
            self.groups.append(replace(self.groups[-1]))
        elif len(self.groups) > 1:
            self.groups.pop()


def is_rtf(data: bytes) -> bool:
    return data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{\\rtf")


def read_rtf(data: bytes, encoding: str = "cp1250") -> Letter:
    """``encoding`` holds where the document names none. ``ValueError`` if it is cut short."""
    reader = _Reader(encoding, raw_utf8=guess_encoding(data) == "utf-8")
    position = data.find(b"{")
    while token := _TOKEN.match(data, position):
        position = token.end()
        if token["word"] == b"bin":
            position += max(0, int(token["number"] or 0))
            if picture := reader.groups[-1].picture:
                picture.data += data[token.end() : position].hex().encode()
        elif token["word"] or token["symbol"]:
            reader.control(token["word"] or token["symbol"], int(token["number"] or 1))
        elif token["hex"]:
            reader.add_bytes(bytes([int(token["hex"], 16)]), raw=False)
        elif token["text"]:
            reader.add_bytes(token["text"], raw=True)
        elif token["brace"]:
            reader.brace(token["brace"] == b"{")
            if len(reader.groups) == 1:
                # A character beyond the first plane comes as two halves.
                text = with_exponents("".join(reader.parts))
                text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
                return Letter(text.strip(), [picture.read() for picture in reader.pictures])
    raise ValueError("the RTF document is cut short")
