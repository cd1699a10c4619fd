"""Laboratory results in text: a table copied from a report, lines such as "K 5.9 (3.5-5.1)", or OBX segments.

Each becomes the plain record that a JSON source would have given.
"""

import csv
import re
from collections.abc import Iterator
from typing import Any

from overread.domain.values import Span
from overread.language.clinical.analytes import analyte_of, analytes, column_of, flag_of
from overread.language.folding import fold
from overread.language.vocabulary import words_of

_LINE = re.compile(r"[^\r\n]+")
_LONGEST_LINE = 300
_LONGEST_NAME = 8
_SEPARATORS = {"|": "|", "\t": "\t", ";": ";", "  ": None, ",": ","}
_NUMBER = r"\d++(?:[.,]\d++)*+"
_VALUE = re.compile(rf"(?<![^\s:=|;,*])(?:[<>≤≥]=? ?)?-?{_NUMBER}(?![-–/.]\w)")
_RANGE = re.compile(rf"(?<![\w^*./])(?:{_NUMBER} *+(?:[-–—]|to|až|\.\.) *+|(?:[<>≤≥]=?|do|up to) ?){_NUMBER}")
_UNIT = re.compile(r"(?:[x×] ?)?[^\s|;()\[\]]*[/%][^\s|;()\[\]]*(?: m[2²])?|(?<!\S)[^\W\d]{1,4}(?![^\s|;,.])")
_NEXT_RESULT = re.compile(r"[,;] (?=[^\W\d][\w -]{0,24}:? [<>]?\d)")

Row = dict[str, Any]


def pasted_rows(text: str) -> Iterator[tuple[Row, Span]]:
    """A line that names an analyte and cannot be read gives a row that is marked ``unread``."""
    header: tuple[str, list[str]] | None = None
    for found in _LINE.finditer(text):
        line = found[0].strip()
        if line.startswith("OBX|"):
            rows = _observation(line.split("|"))
        elif len(line) > _LONGEST_LINE:
            continue
        elif heads := _header(line):
            header, rows = heads, []
        else:
            rows = (_by_header(line, *header) if header else []) or _by_shape(line)
        yield from ((row, found.span()) for row in rows)


def _observation(segment: list[str]) -> list[Row]:
    """OBX-3 names it, 5 to 8 are its value, unit, range and flag, 11 is its status and 14 its time."""
    kind, name, _, value, unit, normal, flag, _, _, status, _, _, time = [*segment, *[""] * 14][2:15]
    code, _, display = name.partition("^")
    parts = value.split("^")
    if not value or status in ("X", "D", "W") or kind in ("ED", "RP"):
        return []
    return [
        {
            "name": display.partition("^")[0] or code,
            "loinc": code,
            "value": parts[1] if kind in ("CE", "CWE") and len(parts) > 1 else "".join(parts),
            "unit": unit.replace("\\S\\", "*")
            if re.match(r"x?10(\^|\\S\\)\d", unit)
            else unit.partition("^")[0],
            "range": normal,
            "flag": flag.partition("^")[0].split("~"),
            "date": "-".join(filter(None, (time[:4], time[4:6], time[6:]))),
        }
    ]


def _cells(line: str, separator: str) -> list[str]:
    delimiter = _SEPARATORS[separator]
    cells = next(csv.reader([line.strip("|")], delimiter=delimiter)) if delimiter else re.split(" {2,}", line)
    return [cell.strip() for cell in cells]


def _header(line: str) -> tuple[str, list[str]] | None:
    for separator in (each for each in _SEPARATORS if each in line):
        columns = [column_of(cell) for cell in _cells(line, separator)]
        if "value" in columns and "name" in columns:
            return separator, columns
    return None


def _by_header(line: str, separator: str, columns: list[str]) -> list[Row]:
    """Blanks do not show which cell is empty, so a row that they part may lack only its flag."""
    cells = _cells(line, separator)
    complete = columns[len(cells) :] in ([], ["flag"]) or (_SEPARATORS[separator] and len(cells) > 1)
    if len(cells) > len(columns) or not complete:
        return []
    row: Row = {
        column: cell for column, cell in reversed([*zip(columns, cells, strict=False)]) if column and cell
    }
    if "name" not in row or not any(map(str.isalnum, row.get("value", ""))):
        return []
    value, _, last = row["value"].rpartition(" ")
    return [row | {"value": value, "flag": last} if value and flag_of(last) else row]


def _by_shape(line: str) -> list[Row]:
    if not any(map(str.isdigit, line)):
        return []
    parts = _NEXT_RESULT.split(line)
    listed = len(parts) > 1 and all(analyte_of([_split(part)[0]], []) for part in parts)
    return [row for part in (parts if listed else [line]) if (row := _row(part))]


def _split(line: str) -> tuple[str, str, str]:
    """Its name, its value and the rest. The digits of "CA 125" and "25-OH vitamin D" are the name's."""
    for found in _VALUE.finditer(line):
        name, words = line[: found.start()].strip(" \t|;,:=*•-."), words_of(line[: found.end()])
        if name and len(words) - 1 not in analytes().positions(words):
            return name, found[0], line[found.end() :]
    return line, "", ""


def _row(line: str) -> Row | None:
    name, value, rest = _split(line)
    normal = _RANGE.search(rest)
    rest = _RANGE.sub(" ", rest, count=1)
    if len(name.split()) > _LONGEST_NAME or not (analyte_of([name], []) or (normal and value)):
        return None
    words = re.split(r"[\s|;,()\[\]]+", rest)
    flags = [word for word in words if flag_of(word)]
    units = (found[0].rstrip(".,") for found in _UNIT.finditer(rest))
    unit = next((each for each in units if each not in flags and not column_of(fold(each))), "")
    # A second figure may be the earlier result, or a limit. Without headings nobody can tell.
    if not value or any(map(str.isdigit, rest.replace(unit, ""))):
        return {"name": name, "value": line, "unread": True}
    return {"name": name, "value": value, "unit": unit, "range": normal[0] if normal else "", "flag": flags}
