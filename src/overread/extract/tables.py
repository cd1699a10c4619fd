"""Tables as people save them: CSV with any usual separator and encoding, or xlsx."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from overread.domain.errors import BadInput, LimitExceeded
from overread.extract.text import decode
from overread.extract.workbooks import MAX_COLUMNS, worksheets

MAX_TABLE_BYTES = 10_000_000
MAX_TABLE_ROWS = 50_000
_HEADER_WITHIN = 40
_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)
_INVISIBLE = dict.fromkeys([*map(ord, "\ufeff\u200b\u00ad\x7f"), *range(9), *range(14, 32)])
_OTHER_FORMATS = {b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file", b"%PDF": "a PDF"}

Columns = Mapping[str, Sequence[str]]
"""The headings under which each column may stand, the surest first."""
Lines = Iterator[tuple[int, list[str]]]


class NoHeader(BadInput):
    """The table is not of the kind that was asked for."""


@dataclass(frozen=True)
class Row:
    number: int
    """As a spreadsheet or an editor counts it."""
    cells: Mapping[str, str]
    """Empty for a row above the header."""
    filled: tuple[str, ...] = ()
    """Every cell that holds something, whatever its column."""
    fault: str = ""
    """Why its cells may be in the wrong columns."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


@dataclass(frozen=True)
class _Header:
    number: int
    headings: list[str]
    positions: dict[str, list[int]]
    above: list[Row]


def read_table(
    data: bytes,
    name: str,
    columns: Columns,
    required: Sequence[str],
    *,
    prose: bool = False,
    printed: bool = False,
) -> list[Row]:
    """The rows under the first header that has every ``required`` column. Other columns are ignored.

    With ``prose``, a cell may hold whole paragraphs. Nothing can then be guessed from what is in a cell,
    so quoting must be exact and no row is a comment.

    A ``printed`` table has headings between its rows. Every row is then given, also those above the header
    and those with a ``fault``, which otherwise refuses the table.
    """
    if len(data) > MAX_TABLE_BYTES:
        raise LimitExceeded(name, MAX_TABLE_BYTES, "bytes")
    for mark, what in _OTHER_FORMATS.items():
        if data.startswith(mark):
            raise BadInput(f"{name}: this is {what}; save the table as xlsx or CSV")
    is_workbook = data.startswith(b"PK\x03\x04")
    rows: list[Row] = []
    nearest: set[str] = set()
    for lines in worksheets(data, name, MAX_TABLE_ROWS) if is_workbook else _readings(data, name, prose):
        try:
            header, seen = _find_header(lines, columns, required)
        except BadInput:
            if is_workbook or not prose:
                raise
            continue  # exact quoting fails under the wrong separator
        nearest = max(nearest, seen, key=len)
        if header:
            rows += header.above if printed else []
            for row in _rows(lines, header, ragged=is_workbook, prose=prose):
                if row.fault and not printed:
                    raise BadInput(f"{name}: row {row.number}: {row.fault}")
                if printed or any(row.cells.values()):
                    rows.append(row)
            if not is_workbook:  # every sheet counts, but only one separator is right
                break
    if absent := [column for column in required if column not in nearest]:
        wanted = "; ".join(f"{column!r} (or {columns[column][1]!r})" for column in absent)
        raise NoHeader(f"{name}: no header row with all the columns; it lacks {wanted}")
    return rows


def _readings(data: bytes, name: str, prose: bool) -> Iterator[Lines]:
    """The text as each separator would cut it. The header shows which is right.

    CleverCSV 0.8.5 knows no header. Offered these four separators, it chose a wrong one for 12 of 1,000
    short generated statements, and the header for none. All 12 had two columns, and commas in their titles
    or cells: "Datum;Výkon" over "CT hrudníku, břicha, pánve".
    """
    text = decode(data, name).lstrip("\ufeff")
    if "\0" in text:
        raise BadInput(f"{name}: this is not a text file; save the table as xlsx or CSV")
    declared = _SEPARATOR_LINE.match(text)
    for separator in declared[1] if declared and declared[1] in _SEPARATORS else _SEPARATORS:
        yield _lines(text, separator, name, prose)


def _lines(text: str, separator: str, name: str, prose: bool) -> Lines:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=prose
    )
    number = 1
    try:
        for cells in reader:
            if number > MAX_TABLE_ROWS:
                raise LimitExceeded(name, MAX_TABLE_ROWS, "rows")
            # An unclosed quote swallows the rows below it, separators and all.
            if not prose and len(cells) > 1 and any(_swallowed_rows(cell, separator) for cell in cells):
                raise BadInput(f"{name}: row {number}: a quotation mark is never closed")
            yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        raise BadInput(
            f"{name}: row {number}: a cell is too long, or a quotation mark is never closed"
        ) from None


def _swallowed_rows(cell: str, separator: str) -> bool:
    below = cell.splitlines()[1:]
    return any(line.count(separator) > (separator == ",") for line in below) or (
        cell.endswith(("\n", "\r")) and separator in cell
    )


def _find_header(lines: Lines, columns: Columns, required: Sequence[str]) -> tuple[_Header | None, set[str]]:
    """The header, or else the most required columns that any one row named."""
    known = {column: [_heading(heading) for heading in headings] for column, headings in columns.items()}
    nearest: set[str] = set()
    above: list[Row] = []
    for number, cells in islice((line for line in lines if any(line[1])), _HEADER_WITHIN):
        headings = [_heading(cell) for cell in cells[:MAX_COLUMNS]]
        positions = {}
        for column, spellings in known.items():
            if surest := next((spelling for spelling in spellings if spelling in headings), None):
                positions[column] = [at for at, heading in enumerate(headings) if heading == surest]
        nearest = max(nearest, positions.keys() & set(required), key=len)
        if len(nearest) == len(required):
            return _Header(number, headings, positions, above), nearest
        if filled := tuple(filter(None, map(_tidy, cells))):
            above.append(Row(number, {}, filled))
    return None, nearest


def _rows(lines: Lines, header: _Header, *, ragged: bool, prose: bool) -> Iterator[Row]:
    width = len(header.headings)
    for number, raw in lines:
        cells = [cell.strip() if prose and "\n" in cell else _tidy(cell) for cell in raw]
        if not any(cells) or (cells[0].startswith("#") and not prose):
            continue
        if all(
            at < len(cells) and _heading(cells[at]) == header.headings[at]
            for at, *_ in header.positions.values()
        ):
            continue  # the header again, as on each printed page
        values, fault = {}, ""
        for column, positions in header.positions.items():
            given = {cells[at] for at in positions if at < len(cells)} - {""}
            if len(given) > 1:
                fault = f"two columns are headed {column!r} and they differ"
            values[column] = min(given, default="")
        if any(cells[width:]) and not ragged:
            fault = (
                f"it has more cells than the header in row {header.number};"
                " put quotation marks around a value that holds the separator"
            )
        yield Row(number, values, tuple(filter(None, cells)), fault)


def _tidy(cell: str) -> str:
    """Composed and trimmed, with single spaces. Line breaks stay: they may part the items of a list."""
    lines = unicodedata.normalize("NFC", cell).translate(_INVISIBLE).splitlines()
    text = "\n".join(filter(None, (" ".join(line.split()) for line in lines)))
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text


def _heading(cell: str) -> str:
    """Its letters and digits, without case, diacritics or a remark in brackets."""
    plain = unicodedata.normalize("NFKD", cell[:100].split("(")[0]).lower()
    return "".join(char for char in plain if char.isascii() and char.isalnum())
