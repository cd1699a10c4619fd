"""A CSV export of a PACS's studies, for a site that allows no query."""

import csv
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from overread.assets import terminology
from overread.domain.errors import Unavailable
from overread.extract.text import guess_encoding
from overread.language.date_cells import DayOrder, column_order, parse_date_cell
from overread.language.vocabulary import words_of
from overread.pacs.port import Answer, ArchiveRefused, Attributes, Level

if TYPE_CHECKING:
    from pydicom import Dataset

_REQUIRED = ("PatientID", "StudyDate")
_DATES = ("StudyDate", "PatientBirthDate")
_HEADER_WITHIN = 40
_SAMPLE_BYTES = 4_000_000
_reading = threading.Lock()


class ExportConnection:
    def __init__(self, path: Path) -> None:
        self._path = path

    def echo(self) -> None:
        self.find("STUDY", {})

    def find(self, level: Level, keys: Attributes) -> Answer:
        if level != "STUDY":
            return Answer([])
        with _reading:
            try:
                status = self._path.stat()
                index, order = _index(self._path, (status.st_ino, status.st_mtime_ns, status.st_size))
            except OSError as error:
                raise Unavailable(f"{self._path}: {error.strerror}") from None
            rows = index.execute(
                "SELECT * FROM studies WHERE PatientID = ?", [keys.get("PatientID")]
            ).fetchall()
        # An export of one PACS seldom names the issuer, which is then that PACS's own.
        implied = {"IssuerOfPatientID": keys.get("IssuerOfPatientID", "")}
        return Answer([dict.fromkeys(keys, "") | implied | _as_dicom(dict(row), order) for row in rows])

    def get(self, study: str, series: str, receive: Callable[["Dataset"], None]) -> None:
        raise ArchiveRefused("an export holds no images")

    def store(self, instances: Sequence["Dataset"]) -> None:
        raise ArchiveRefused("an export takes no images")

    def close(self) -> None:
        pass


def _as_dicom(row: dict[str, str], order: DayOrder | None) -> dict[str, str]:
    for column in row.keys() & _DATES:
        cell, row[column] = row[column], ""
        with suppress(ValueError):
            row[column] = parse_date_cell(cell, order).replace("-", "")
    row["ModalitiesInStudy"] = "\\".join(words_of(row.get("ModalitiesInStudy", ""))).upper()
    return {column: cell for column, cell in row.items() if cell}


@lru_cache(maxsize=4)
def _index(path: Path, _version: tuple[int, int, int]) -> tuple[sqlite3.Connection, DayOrder | None]:
    """In a temporary database, since years of a PACS are millions of rows."""
    index = sqlite3.connect("", check_same_thread=False)
    index.row_factory = sqlite3.Row
    rows = _rows(path)
    columns = next(rows)
    index.execute(f"CREATE TABLE studies ({', '.join(f'{column} TEXT' for column in columns)})")
    index.executemany(f"INSERT INTO studies VALUES ({', '.join('?' * len(columns))})", rows)
    index.execute("CREATE INDEX by_patient ON studies (PatientID)")
    return index, column_order(
        day for (day,) in index.execute("SELECT DISTINCT StudyDate FROM studies LIMIT 9999")
    )


def _rows(path: Path) -> Iterator[list[str]]:
    """First the keywords of the columns that it has, then each study's cells."""
    with path.open("rb") as raw:
        sample = raw.read(_SAMPLE_BYTES)
    encoding = guess_encoding(sample[: sample.rfind(b"\n") + 1] if len(sample) == _SAMPLE_BYTES else sample)
    with path.open(encoding=encoding, errors="replace", newline="") as lines:
        try:
            start, separator, positions, width = _header(lines, path)
            yield list(positions)
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
            for cells in reader:
                if any(cells[width:]):
                    raise ArchiveRefused(
                        f"{path}: row {start + reader.line_num} has more cells than the header"
                    )
                yield [" ".join(cells[at].split()) if at < len(cells) else "" for at in positions.values()]
        except csv.Error:
            raise ArchiveRefused(f"{path}: it is no CSV, or a quotation mark is never closed") from None


def _header(lines: Iterator[str], path: Path) -> tuple[int, str, dict[str, int], int]:
    """Its row, its separator, where each column is, and its width."""
    known = {
        "".join(words_of(heading)): keyword
        for keyword, headings in terminology("tables")["pacs_export"].items()
        for heading in (keyword, *headings)
    }
    for number, line in zip(range(1, _HEADER_WITHIN + 1), lines, strict=False):
        separator = max(",;\t|", key=line.count)
        cells = ["".join(words_of(cell)) for cell in next(csv.reader([line], delimiter=separator), [])]
        positions = {known[cell]: at for at, cell in reversed(list(enumerate(cells))) if cell in known}
        if positions.keys() >= set(_REQUIRED):
            return number, separator, positions, len(cells)
    raise ArchiveRefused(f"{path}: it is no CSV with a header row that has {' and '.join(_REQUIRED)}")
