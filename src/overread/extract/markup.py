"""The words of an HTML page or an XML document, as a reader would see them.

One linear pass over the tags. It builds no tree and expands no declared entity, so neither bad nesting
nor an entity bomb can stop it.
"""

import html
import re

_TOKEN = re.compile(
    r"<!--.*?(?:-->|\Z)|<!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)|<[!?][^<>]*+>"
    r"|<(?P<closing>/?)(?:[\w-]++:)?(?P<tag>[A-Za-z][\w.-]*+)(?P<attributes>(?:[\s/][^<>]*+)?)>",
    re.DOTALL,
)
_HIDDEN = frozenset({"script", "style", "title", "template"})
_CELLS = frozenset({"td", "th"})
_LINES = frozenset({"br", "div", "tr", "li", "dt", "dd", "item"})
_INLINE = frozenset(
    "a abbr b big cite code content del em font i ins label linkhtml mark nobr q s small span strong "  # noqa: SIM905
    "sub sup time tt u wbr".split()
)


def markup_text(source: str, *, xml: bool = False) -> str:
    """In XML a ``title`` is a heading; in HTML it is not on the page."""
    parts: list[str] = []
    hidden: str | None = None
    preformatted = False
    position = 0
    for token in _TOKEN.finditer(source):
        if not hidden:
            parts += [_words(source[position : token.start()], preformatted), token["cdata"] or ""]
        position = token.end()
        tag = (token["tag"] or "").lower()
        opens = not token["closing"] and not (token["attributes"] or "").endswith("/")
        if hidden:
            hidden = None if tag == hidden and token["closing"] else hidden
        elif tag in _HIDDEN and opens and not xml:
            hidden = tag
        elif tag in _CELLS:
            parts.append(" ")
        elif tag in _LINES:
            parts.append("\n" if tag == "br" else "\r")
        elif tag and tag not in _INLINE:
            preformatted = opens if tag == "pre" else preformatted
            parts.append("\n\n")
    if not hidden:
        parts.append(_words(source[position:], preformatted))
    # "\r" asks for a new line only where the text is not already at the start of one.
    text = re.sub(r"\r[\r ]*+", "\n", "".join(parts))
    lines = (" ".join(line.split()) for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def _words(text: str, preformatted: bool) -> str:
    spaced = text.replace("\r\n", "\n") if preformatted else re.sub(r"\s+", " ", text)
    return html.unescape(re.sub(r"&#[0-9]{10,}", "", spaced))  # int() refuses a very long number
