"""Rows as a CSV file that a spreadsheet opens right, and in which text stays text."""

import csv
import io
from collections.abc import Iterable

_FORMULA = tuple("=+-@＝＋－＠")


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    # The mark makes Excel read UTF-8. Quotes keep a cell whole where the separator is taken to be ";".
    out = io.StringIO("\ufeff")
    out.seek(1)
    csv.writer(out, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_as_text, row) for row in rows)
    return out.getvalue()


def _as_text(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA) or cell.startswith(("\t", "\r"))):
        return f"'{cell}"
    return cell
