"""Where the sentences of a clinical text begin and end.

In doubt two sentences stay together: a date cut off from its exam is worse than a long quote.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from overread.domain.values import Span
from overread.language.folding import fold
from overread.language.prose import prose_words

_STOP = re.compile(r"(?<![.!?])[.!?]++[\"'”“)\]]*+(?=\s++(?P<next>\S{1,12}))")
_LINE = re.compile(r"[^\n\r\f]*+(?:\r\n|[\n\r\f]|\Z)")
_ITEM = re.compile(r"[-–•*·▪●]\s|[•▪●]|-[^\W\d]|\(?[a-z]\)\s|\d\d?\)\s|\d\d?\.\s+(?![IVX]+\.)[A-ZČŘŠŽÚ]")
_LABEL = re.compile(r"[A-ZČŘŠŽÚ](?:[^\W\d]|[ ./\u0300-\u036f]){1,32}:(?:\s|\Z)")
_ROW_START = re.compile(r"(?P<date>\d\d?[./-] ?\d|[IVX]{1,4}/\d)|(?P<acronym>[A-Z]{2})")
_CELLS = re.compile(r" [|/] .* [|/] |\t")
_GOES_ON_WITH_A_DATE = re.compile(r"[0-9][0-9./]{2,9}[,;)]")
_ORDINAL = re.compile(r"(?:\d\d?\.)?(?:\d\d?|[ivx]{1,4})")
_ROMAN_MONTH = re.compile(r"[IVX]{1,4}\.")
_LOOK_BACK = 48
_WRAP_WIDTHS = range(28, 141)
_NARROWEST_PAGE = 66
_NEIGHBOURS = 3


def sentence_spans(text: str) -> list[Span]:
    """Each sentence, heading or list item, without the blanks around it."""
    stops = (stop.end() for stop in _STOP.finditer(text) if _ends_sentence(text, stop))
    spans = []
    for start, end in pairwise(sorted({0, *stops, *_line_ends(text), len(text)})):
        piece = text[start:end]
        if stripped := piece.strip():
            first = start + len(piece) - len(piece.lstrip())
            spans.append((first, first + len(stripped)))
    return spans


def may_be_cut(sentence: str) -> bool:
    """Whether its full stop may be an abbreviation's. Czech cuts those after a consonant."""
    return sentence[-1] == "." and sentence[-2:-1].islower() and fold(sentence[-2]) not in "aeiouy"


def _ends_sentence(text: str, stop: re.Match[str]) -> bool:
    before = unicodedata.normalize("NFC", text[max(0, stop.start() - _LOOK_BACK) : stop.start()])
    following = unicodedata.normalize("NFC", stop["next"]).lstrip("\"'„“(")
    if stop[0].startswith("...") and following[:1].isdigit():
        return False  # dots that lead to a value
    if stop[0] == ".)" and before[-1:].isalnum() and not following[1:2].islower():
        return False  # "(Baťova nem.) MR jater"
    if stop[0] != "." or not before.strip():
        return not following[:1].islower()
    earlier, written = ["", *before.split()][-2:]
    written = written.lstrip("([\"'„")
    word = fold(written)
    capitalised = following[:1].isupper() and not following[1:2].isupper()
    if _in_brackets(before, text[stop.end() : stop.end() + _LOOK_BACK]):
        return False
    capitalised = capitalised and stop["next"][0] != "("  # "s k.l. (Nemocnice Lhota, 3.4.)"
    if _ORDINAL.fullmatch(word):
        numbers_an_item = before.rsplit("\n", 1)[-1].strip() == written or earlier.endswith((":", "."))
        date_goes_on = _ROMAN_MONTH.match(following) or following == "A"
        return (
            capitalised and not date_goes_on and not (numbers_an_item and len(word) < 3 and not _day(earlier))
        )
    if _leads_on(written, fold(earlier).strip("(.")):
        return False
    if following[:1].islower():
        # Czech cuts its abbreviations after a consonant, so a vowel or a year does end a sentence.
        return len(word) > 4 and ((word[-1] in "aeiouy" and word.isalpha()) or word[-4:].isdigit())
    if word in prose_words("abbreviations", "closing") or len(word) == 1 or word[-2:-1] == ".":
        return capitalised or word[-1:].isdigit()
    return True


def _in_brackets(before: str, after: str) -> bool:
    return before.rfind("(") > before.rfind(")") and ")" in after.partition("(")[0].partition("\n")[0]


def _day(word: str) -> bool:
    return len(word) <= 3 and word[:-1].isdigit()


def _leads_on(written: str, earlier: str) -> bool:
    """A title, an initial, or the first half of a town's name."""
    word = fold(written)
    if word in prose_words("abbreviations", "leading"):
        return not (written.isupper() and len(word) == 2)  # MR and MS are an exam and a disease
    if not written.istitle() or not word.isalpha():
        return False
    if len(word) == 1:
        return earlier != "n"  # "Ústí n. L." may end a sentence
    return len(word) <= 5 and word[-1] not in "aeiouy" and earlier in prose_words("town_leaders")


def _line_ends(text: str) -> Iterator[int]:
    """The line breaks that the writer meant, as against those of hard wrapping."""
    found = list(_LINE.finditer(text))
    lines = [unicodedata.normalize("NFC", line[0]).strip() for line in found]
    opens = True
    for at, (line, following) in enumerate(pairwise(lines)):
        width = max(map(len, lines[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1]))
        if opens := not line or not following or not _wraps(line, following, width, opens):
            yield found[at].end()


def _wraps(line: str, following: str, width: int, opens: bool) -> bool:
    """``opens``: the line is not itself the rest of the one before."""
    last = line.rsplit(maxsplit=1)[-1]
    if last.islower() and fold(last) in prose_words("joining_words"):
        return True
    if last[-1] in "-\u2010\u00ad" and last[-2:-1].isalpha():
        return True
    full = len(line) + 1 + len(following.split(maxsplit=1)[0]) > 0.85 * width
    if _ITEM.match(following):
        in_running_text = full and width >= 50 and not _ITEM.match(line) and last[-1] not in ".:"
        return in_running_text and following[0] in "-–" and following[2:3].islower()
    if _CELLS.search(line) and _CELLS.search(following):
        return False  # rows of a table
    if last[-1] in ",(/" or following[0] in ",;)":
        return True
    ours, theirs = _ROW_START.match(line), _ROW_START.match(following)
    if ours and ours["date"] and ((theirs and theirs["date"]) or (opens and width < _NARROWEST_PAGE)):
        return False  # a row of the course of the illness
    if following[0].islower() or _GOES_ON_WITH_A_DATE.match(following):
        return full or (last[-1].isalpha() and len(line) > width / 2)
    if _LABEL.match(following) or last[-1] == ":" or (last[-1] == ")" and following[0].isupper()):
        return False
    if line.isupper() and following[1:2].islower():
        return False  # a title
    if ours and theirs and ours.lastgroup == theirs.lastgroup and not line.isupper() and not last.isalpha():
        return False  # rows of a list without bullets
    return full and width in _WRAP_WIDTHS
