"""The cells of a table in text that a heading shows to be a name, a birth date, a number or a contact."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from overread.domain.values import Span
from overread.judges.names import lexicon, one_of
from overread.language.folding import fold

FORMAT_HINT = r"\([^()\d\n]{1,24}\)"
"""As in ``Date of birth (dd/mm/yyyy)``."""

_NAMES, _BARE_NAMES = "name_columns", "bare_name_columns"
_LISTS = (_NAMES, _BARE_NAMES, "births", "birth_numbers", "phones", "addresses")
_SEPARATORS = "|\t;"
_LONGEST_CELL = 80


@cache
def _heading() -> re.Pattern[str]:
    named = "|".join(f"(?P<{name}>{one_of(name)})" for name in _LISTS)
    return re.compile(rf"\**(?:{named})\.? ?(?:{FORMAT_HINT})?:?\**")


def labelled_cells(text: str) -> Iterator[tuple[str, Span]]:
    """Each with the list in ``masking.toml`` that holds its heading, which stands above it or before it."""
    for separator in filter(text.__contains__, _SEPARATORS):
        columns: list[str | None] = []
        for line in re.finditer(r"[^\r\n]+", text):
            spans = _cells(line, separator)
            cells = [text[start:end] for start, end in spans]
            labels = [_label(cell) for cell in cells] if len(cells) > 1 else []
            if _is_header(cells, labels):
                columns = _with_bare_names(labels)
                continue
            if len(cells) > len(columns) or (not labels and any(map(str.isalnum, line[0]))):
                columns = []
            for label, cell, span in zip(columns or _beside(cells, labels), cells, spans, strict=False):
                if label and len(cell) <= _LONGEST_CELL and _may_be(label, cell):
                    yield label, span


def _cells(line: re.Match[str], separator: str) -> list[Span]:
    spans, at = [], line.start()
    for cell in line[0].split(separator):
        start = at + len(cell) - len(cell.lstrip())
        spans.append((start, start + len(cell.strip())))
        at += len(cell) + 1
    return spans


def _label(cell: str) -> str | None:
    found = _heading().fullmatch(fold(cell)) if len(cell) <= _LONGEST_CELL else None
    return found.lastgroup if found else None


def _is_header(cells: list[str], labels: list[str | None]) -> bool:
    """``Jméno | Radúz Čmelák`` is a row of a form."""
    enough = sum(map(bool, labels)) > 1 or (any(labels) and sum(map(bool, cells)) > 2)
    return enough and not any(char.isdigit() for cell in cells for char in cell)


def _beside(cells: list[str], labels: list[str | None]) -> Iterator[str | None]:
    """In a form, each value follows its label. One word after "Patient" is as likely an answer."""
    yield None
    for (label, own), (before, cell) in zip(pairwise(labels), pairwise(cells), strict=False):
        is_answer = label and " " not in cell and re.fullmatch(one_of("persons"), fold(before))
        yield None if own or is_answer else label


def _with_bare_names(labels: list[str | None]) -> list[str | None]:
    of_people = "births" in labels or "birth_numbers" in labels
    return [_NAMES if label == _BARE_NAMES and of_people else label for label in labels]


def _may_be(label: str, cell: str) -> bool:
    """The rows of another table may follow with no heading of their own."""
    digits = sum(map(str.isdigit, cell))
    if label == _NAMES:
        words = [word for word in cell.split() if word not in lexicon().particles]
        return not digits and all(word[0].isupper() for word in words)
    is_date = re.fullmatch(r"\d{1,4}[./-] ?\d\d?[./-] ?\d{2,4}", cell)
    return digits >= 4 if label == "births" else not is_date and digits >= (1 if label == "addresses" else 6)
