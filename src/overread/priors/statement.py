"""The insurer's statement of care, from a table that the patient brought."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from overread.assets import terminology
from overread.domain.chart import Claim
from overread.domain.errors import BadInput
from overread.extract.tables import NoHeader, Row, read_table
from overread.language.date_cells import DayOrder, column_order, parse_date_cell
from overread.language.vocabulary import words_of
from overread.priors.billing import billed_exam
from overread.priors.place_words import read_place
from overread.priors.provider_numbers import numbers_in

_CODE_FIRST = re.compile(r"([0-9]{4,7})(?:\.0)?(?:[ :\u2013-]+|\Z)(.*)")
_PERIOD = re.compile(r" [-\u2013] |\u2013")
_PROVIDER_COLUMNS = ("provider", "icz", "icp")


class Reading(NamedTuple):
    claims: list[Claim]
    """Every line, imaging or not. An exam whose date is bad is here without one: it may be the prior."""
    unread: list[str]
    """What is wrong with each row that could not be read. No cell's value is given: these may reach a log."""


def read_claims(data: bytes, name: str) -> Reading:
    """``BadInput`` where it is no statement, or not one of its lines can be read."""
    rows = _table(data, name)
    order = column_order(row["date"] for row in rows)
    claims, unread = [], []
    for row, provider, day in _lines(rows):
        claim, fault = _claim(row, provider, day, order)
        if fault:
            unread.append(f"row {row.number}: {fault}")
        if not fault or billed_exam(claim):
            claims.append(claim)
    if unread and not any(claim.date for claim in claims):
        raise BadInput(f"{name}: {unread[0]}")
    has_column = any(column in row.cells for row in rows for column in _PROVIDER_COLUMNS)
    if claims and not has_column and not any(claim.provider for claim in claims):
        raise NoHeader(
            f"{name}: it lacks 'provider' (or 'poskytovatel', 'IČZ', 'IČP'), as a column or headings"
        )
    return Reading(claims, unread)


def _table(data: bytes, name: str) -> list[Row]:
    columns = terminology("tables")["statement"]
    try:
        return read_table(data, name, columns, ("date", "procedure"), printed=True)
    except NoHeader as lacking:
        try:
            return read_table(data, name, columns, ("date", "code"), printed=True)
        except NoHeader:
            raise lacking from None


def _lines(rows: Sequence[Row]) -> Iterator[tuple[Row, str, str]]:
    """Each row that bills something, with its provider and date, which a grouped table prints once."""
    named = [_provider(row) for row in rows if not _is_caption(row)]
    # Where a provider is ever repeated, an empty cell is one that nobody filled in.
    grouped = not any(one and one == following for one, following in pairwise(named))
    heading = above = day = ""
    for row in rows:
        if _is_caption(row):
            if found := _heading(row):
                # A provider's name and its number may stand on two lines.
                continues = heading and not day and not _has_name(found)
                heading, above, day = f"{heading}, {found}" if continues else found, "", ""
            continue
        own = _provider(row)
        day = row["date"] or (day if grouped and not own else "")
        above = own or (above if grouped else "")
        provider = above if _has_name(above) else ", ".join(filter(None, (heading, above)))
        yield row, provider, day


def _is_caption(row: Row) -> bool:
    """A title, a heading, a remark or a total."""
    if not row.cells or _begins_with(row["date"] or row.filled[0], "footers"):
        return True
    if re.match(r"\W*[0-9]{1,4}[./ -]", row["date"]) and re.search("[0-9]", row["date"][3:]):
        return False
    bills = row["procedure"] or row["code"]
    if len(row.filled) == 1 and bills:  # a heading, or a further procedure of the day above
        return _names_a_provider(bills) and not _CODE_FIRST.fullmatch(bills)
    return not bills or _begins_with(row.filled[0], "provider_labels")


def _heading(row: Row) -> str:
    """The provider that a caption names. Under the header any that we don't know as a remark may be one."""
    text = " ".join(
        " ".join(cell for cell in row.filled if _has_name(cell) or numbers_in(cell) or ":" in cell).split()
    )
    if _begins_with(text, "footers") or _begins_with(text, "remarks"):
        return ""
    if _begins_with(text, "provider_labels") and not _begins_with(text, "number_labels"):
        return text.partition(":")[2].strip() or text
    return _provider(row) or (text if row.cells or _names_a_provider(text) else "")


def _names_a_provider(text: str) -> bool:
    return _begins_with(text, "provider_labels") or bool(read_place(text).kinds)


def _begins_with(text: str, kind: str) -> bool:
    words, starts = words_of(text[:100]), map(words_of, terminology("tables")["captions"][kind])
    return any(words[: len(start)] == start for start in starts)


def _has_name(text: str) -> bool:
    return any(word.isalpha() and word not in ("icz", "icp", "ico", "ic") for word in words_of(text))


def _provider(row: Row) -> str:
    numbers = (f"{label} {row[column]}" for column, label in (("icz", "IČZ"), ("icp", "IČP")) if row[column])
    return " ".join(", ".join(filter(None, (row["provider"], *numbers))).split())


def _claim(row: Row, provider: str, day: str, order: DayOrder | None) -> tuple[Claim, str]:
    """As much of the line as can be read, and what is wrong with it."""
    if row.fault:  # its cells may be in the wrong columns, so only the name of an exam is taken
        exam = next((cell for cell in row.filled if billed_exam(Claim(procedure=cell))), "")
        return Claim(procedure=exam), row.fault
    procedure, code = " ".join(row["procedure"].split()), row["code"].removesuffix(".0")
    if (both := _CODE_FIRST.fullmatch(procedure or code)) and code in ("", both[0], both[1]):
        code, procedure = both.groups()
    elif not procedure and _has_name(code):
        procedure = code
    claim = Claim(provider=provider, procedure=procedure, code=code or None)
    if not procedure:
        claim = claim.model_copy(update={"procedure": billed_exam(claim) or ""})
    if not (procedure or code):
        return claim, "the procedure is empty"
    if not day:
        return claim, "the date is empty"
    try:
        return claim.model_copy(update={"date": parse_date_cell(_PERIOD.split(day)[0], order)}), ""
    except ValueError as error:
        return claim, f"the value in the date column {error}"
