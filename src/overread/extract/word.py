"""The text of a Word document (ECMA-376), with its headers, footnotes and text boxes.

Our own reader, because python-docx 1.2 reads a struck-out 5 with a tracked correction to 10 as "5".
"""

import io
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from overread.domain.errors import BadInput
from overread.extract.markup import RAISED, with_exponents
from overread.extract.pictures import Letter, Picture
from overread.extract.workbooks import check_unpacked_size

_PARTS = ("header", "document", "footnotes", "endnotes", "comments", "footer")
# `Fallback` repeats a text box for older programs.
_NOT_TEXT = frozenset({"del", "moveFrom", "Fallback", "pPr", "rPr"})
_STRUCK = ("strike", "dstrike", "vanish")
_ENDINGS = {"p": "\n", "br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}


def is_word(data: bytes) -> bool:
    return data.startswith(b"PK") and b"word/document" in data


def read_word(data: bytes) -> Letter:
    """``ValueError`` for a damaged one."""
    try:
        check_unpacked_size(data, "the Word document")
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = sorted(archive.namelist())
            parts = (name for part in _PARTS for name in names if re.fullmatch(rf"word/{part}\d*\.xml", name))
            texts = ("".join(_text(ElementTree.fromstring(archive.read(name)))).strip() for name in parts)
            text = with_exponents("\n\n".join(filter(None, dict.fromkeys(texts))))
            margins = _media(archive, r"(header|footer)\d*") - _media(archive, "document")
            media = (name for name in names if name.startswith("word/media/"))
            return Letter(
                text,
                [Picture(archive.read(name), in_letterhead=name in margins) for name in media],
                encloses=any(re.match(r"word/(?:embeddings/\w|[aA][fF][cC]hunk)", name) for name in names),
            )
    except BadInput:
        raise
    except Exception as error:  # zipfile, each decompressor and the XML parser have errors of their own
        raise ValueError("the Word document is damaged") from error


def _media(archive: zipfile.ZipFile, parts: str) -> set[str]:
    """The files that these parts refer to."""
    lists = (name for name in archive.namelist() if re.fullmatch(rf"word/_rels/{parts}\.xml\.rels", name))
    targets = (one.get("Target", "") for name in lists for one in ElementTree.fromstring(archive.read(name)))
    return {f"word/{target.removeprefix('/word/')}" for target in targets}


def _text(node: ElementTree.Element) -> Iterator[str]:
    tag = node.tag.rpartition("}")[2]
    if tag in _NOT_TEXT or (
        tag == "r" and any(_format(node, name) in ("1", "true", "on") for name in _STRUCK)
    ):
        return
    if tag == "r" and _format(node, "vertAlign") == "superscript":
        yield RAISED
    inner = "".join(text for child in node for text in _text(child))
    if tag in ("tc", "tr"):  # a row is one line
        yield inner.rstrip("\n\t") + ("\t" if tag == "tc" else "\n")
    else:
        yield (node.text or "" if tag == "t" else inner) + _ENDINGS.get(tag, "")


def _format(run: ElementTree.Element, name: str) -> str | None:
    found = run.find(f"{{*}}rPr/{{*}}{name}")
    return None if found is None else next(iter(found.attrib.values()), "on")
