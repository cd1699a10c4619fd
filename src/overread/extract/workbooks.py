"""The cells of an xlsx workbook, as text."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date
from typing import Any

from overread.domain.errors import BadInput, LimitExceeded

MAX_UNPACKED_BYTES = 30_000_000
MAX_COLUMNS = 100
MAX_SHEETS = 50
_EXCEL_ROWS = 1_048_576

_Sheet = list[tuple[int, list[str]]]


def worksheets(data: bytes, name: str, max_rows: int) -> list[Iterator[tuple[int, list[str]]]]:
    """For each visible sheet, its rows that hold something, with their numbers. Dates come as ISO."""
    import openpyxl

    try:
        check_unpacked_size(data, name)
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions, which are not read
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            if len(book.worksheets) > MAX_SHEETS:
                raise LimitExceeded(name, MAX_SHEETS, "sheets")
            sheets: list[_Sheet] = []
            for sheet in book.worksheets:
                if sheet.sheet_state == "visible":
                    sheets.append(_filled_rows(sheet))
                if sum(map(len, sheets)) > max_rows:
                    raise LimitExceeded(name, max_rows, "rows")
    except BadInput:
        raise
    except Exception:  # openpyxl passes on whatever zipfile, zlib and its XML parser raise
        raise BadInput(
            f"{name}: this is not a readable xlsx workbook; save it again as xlsx or CSV"
        ) from None
    return [iter(sheet) for sheet in sheets]


def check_unpacked_size(data: bytes, name: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        # zipfile never gives more of a member than the size declared for it.
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise LimitExceeded(f"{name}, unpacked,", MAX_UNPACKED_BYTES, "bytes")


def _filled_rows(sheet: Any) -> _Sheet:
    sheet.reset_dimensions()  # some programs declare a smaller sheet than they wrote
    rows = sheet.iter_rows(max_row=_EXCEL_ROWS, max_col=MAX_COLUMNS, values_only=True)
    return [
        (number, [_text(value) for value in _trimmed(row)])
        for number, row in enumerate(rows, 1)
        if row.count(None) < len(row)
    ]


def _trimmed(row: tuple[object, ...]) -> tuple[object, ...]:
    return row[: max(at for at, value in enumerate(row) if value is not None) + 1]


def _text(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()[:10]
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)
