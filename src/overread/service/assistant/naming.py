"""Which patients a question names. Code has to find them, because the model is not shown their names."""

import re
from collections.abc import Iterable
from functools import cache

from overread.judges.names import Names
from overread.language.folding import fold
from overread.service.worklist import CaseRow

_WORD = re.compile(r"[^\W_]+")
_SHORTEST_NUMBER = 4


def named_in(question: str, rows: Iterable[CaseRow]) -> list[tuple[int, CaseRow]]:
    """The cases whose patient's name or numbers stand in it, each with how many letters of it do."""
    folded = fold(question)
    # A Czech name keeps its first two letters in every grammatical case, so most rows need no closer look.
    starts = {word[:2] for word in _WORD.findall(folded)}
    typed = {_bare(word) for word in folded.split()}

    @cache
    def letters(name: str) -> int:
        if starts.isdisjoint(word[:2] for word in _WORD.findall(fold(name))):
            return 0
        return sum(end - start for start, end in Names([name]).find(question, folded))

    def weight(row: CaseRow) -> int:
        numbers = {_bare(fold(number)) for number in (*row.patient_numbers, row.order or "")} & typed
        by_number = sum(len(number) for number in numbers if len(number) >= _SHORTEST_NUMBER)
        return by_number + sum(map(letters, row.patient_name.split()))

    return [(found, row) for row in rows if (found := weight(row))]


def _bare(number: str) -> str:
    return "".join(_WORD.findall(number))
