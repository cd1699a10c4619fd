"""The insurer's statement of care, from a table that the patient brought."""

from overread.assets import terminology
from overread.domain.chart import Claim
from overread.domain.errors import BadInput
from overread.extract.tables import Row, read_table
from overread.language.date_cells import DayOrder, column_order, parse_date_cell
from overread.language.vocabulary import words_of


def read_statement(data: bytes, name: str) -> list[Claim]:
    """Every line, imaging or not. A line that cannot be read refuses the whole file: it may be the prior."""
    table = read_table(data, name, terminology("tables")["statement"], ("date", "provider", "procedure"))
    rows = [row for row in table if not _is_footer(row)]
    order = column_order(row["date"] for row in rows)
    return [_claim(row, order, name) for row in rows]


def _is_footer(row: Row) -> bool:
    """A total, or a remark that stands alone in the date's column."""
    filled = [cell for cell in row.cells.values() if cell]
    first_word = words_of(row["date"] or filled[0])[:1]
    if any(first_word == words_of(word) for word in terminology("tables")["footers"]["words"]):
        return True
    return filled == [row["date"]] and row["date"][0].isalpha()


def _claim(row: Row, order: DayOrder | None, name: str) -> Claim:
    # The messages give no cell's value: they may reach a log, and these are a patient's data.
    for column in ("date", "procedure"):
        if not row[column]:
            raise BadInput(f"{name}: row {row.number}: the {column} is empty")
    if not any(map(str.isalpha, row["procedure"])):
        raise BadInput(f"{name}: row {row.number}: the procedure is a code; imaging is told by its name")
    try:
        date = parse_date_cell(row["date"], order)
    except ValueError as error:
        raise BadInput(f"{name}: row {row.number}: the value in the date column {error}") from None
    provider, procedure = (" ".join(row[column].split()) for column in ("provider", "procedure"))
    return Claim(
        date=date, provider=provider, procedure=procedure, code=row["code"].removesuffix(".0") or None
    )
