"""The words of an HTML page or an XML document, as a reader would see them."""

import html
import re
from collections.abc import Iterator
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser, LexborNode

from overread.domain.errors import LimitExceeded
from overread.extract.pictures import Letter, Picture
from overread.extract.text import from_base64

MAX_UNCLOSED_TAGS = 10_000
"""The parser's time grows with the square of the depth."""
RAISED = "\x0e"
"""Stands before superscript text, until ``with_exponents``."""
_LINE, _BREAK = "\x01", "\x02"

_UNSEEN = (
    "script, style, title, template, [hidden], [style*='display:none' i], [style*='display: none' i], "
    "del, s, strike, [style*=line-through i], [revised=delete]"
)
_INLINE = (
    "a, abbr, b, big, cite, code, content, em, font, i, ins, label, linkhtml, mark, nobr, q, small, span, "
    "strong, sub, time, tt, u, wbr, tbody, thead, tfoot"
)
# What stands before and after an element's text. Any other element is a paragraph.
_EDGES = {
    "sup": (RAISED, ""),
    "br": (_BREAK, ""),
    **dict.fromkeys(("td", "th"), (" ", " ")),
    **dict.fromkeys(("div", "tr", "li", "dt", "dd", "item"), (_LINE, _LINE)),
}
# What XML has and HTML has not.
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_PREFIX = re.compile(r"(</?)[\w-]++:")
_EMPTY = re.compile(r"<(?!br\b)([\w.-]++)[^<>]*+(?<=/)>")


def markup_text(source: str, *, xml: bool = False) -> str:
    return _text(_seen(source, xml=xml))


def read_html(source: str) -> Letter:
    page = _seen(source, xml=False)
    pictures = list(_pictures(page.body)) if page.body and page.css_first("img") else []
    return Letter(_text(page), pictures, encloses=bool(page.css_first("embed, object, iframe")))


def _seen(source: str, *, xml: bool) -> LexborHTMLParser:
    """In XML a ``title`` is a heading; in HTML it is not on the page."""
    source = _EMPTY.sub(r"<\1></\1>", _PREFIX.sub(r"\1", source))
    source = _CDATA.sub(lambda data: html.escape(data[1]), source)
    if source.count("<") - 2 * source.count("</") - source.lower().count("<br") > MAX_UNCLOSED_TAGS:
        raise LimitExceeded("the markup", MAX_UNCLOSED_TAGS, "unclosed tags")
    page = LexborHTMLParser(re.sub(r"(</?)title\b", r"\1h1", source) if xml else source)
    for node in reversed(page.css(_UNSEEN)):
        node.decompose()
    return page


def _pictures(body: LexborNode) -> Iterator[Picture]:
    has_words = False
    for node in body.traverse(include_text=True):
        has_words = has_words or (node.is_text_node and bool(node.text().strip()))
        if node.tag == "img":
            source, width, height = (node.attributes.get(name) or "" for name in ("src", "width", "height"))
            data, across = b"", int(width) if re.fullmatch("[0-9]{1,9}", width) else 0
            with suppress(ValueError):
                data = from_base64(source.partition(";base64,")[2])
            down = int(height) if re.fullmatch("[0-9]{1,9}", height) else across // 10
            yield Picture(data, (across, down), in_letterhead=not has_words)


def _text(page: LexborHTMLParser) -> str:
    for node in (
        node for block in page.css("pre:not(pre pre)") for node in list(block.traverse(include_text=True))
    ):
        if node.is_text_node:
            node.replace_with(node.text().replace("\n", _BREAK))
    for node in page.css(f"body :not({_INLINE})"):
        before, after = _EDGES.get(node.tag or "", (_BREAK * 2, _BREAK * 2))
        node.insert_before(before)
        node.insert_after(after)
    text = " ".join(with_exponents(page.body.text() if page.body else "").split())
    # An edge asks for a new line only where the text is not already at the start of one.
    lines = re.split(f"{_LINE}[{_LINE} ]*+|{_BREAK}", text)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.strip, lines))).strip()


def with_exponents(text: str) -> str:
    """A raised 9 after 10 is 10^9, never 109. Elsewhere raised text is just text: 12th, m2."""
    return re.sub(rf"(?<=\d){RAISED}(?=[-+−]?\d)", "^", text).replace(RAISED, "")
