"""Figures that count results and are no result themselves."""

from overread.documents.checks.lab.row import RATINGS, VERBS, Row, any_is
from overread.language.clinical.analytes import small_words

_LARGEST_COUNT = 40


def is_count(row: Row, at: int, *, named: bool) -> bool:
    """As in "two of your results" and "all three". ``named``: an analyte has come before it."""
    term = row.terms[at]
    if term.unit or term.readings[0] not in range(1, _LARGEST_COUNT) or {*term.text} & {".", ","}:
        return False
    if _whole_of(row, at) is not None or is_whole(row, at):
        return True
    phrase = row.terms[at + 1 : min(at + 4, row.next(at, RATINGS))]
    counted = any_is(phrase, "all", "test", "rest", "things") and not any_is(phrase[:1], *VERBS)
    ahead = row.next(at)
    counted |= term.is_("spoken") and row.is_(at + 1, "gloss")
    counted |= row.is_(ahead, "group") and (term.is_("spoken") or row.text(at + 1) in small_words("of"))
    if not term.is_("spoken"):
        return counted and not named
    return (
        counted
        or row.is_(at - 1, "all", "rest", "both")
        or (row.is_(at - 2, "time") and row.is_(at - 1, "joint"))  # "a day or two"
        or (row.is_(at + 1, "plural") and not named)
    )


def _whole_of(row: Row, at: int) -> int | None:
    """Where the "three" stands, if the term at ``at`` is the "two" of "two of your three tests"."""
    whole = at + 2 + (not row.is_(at + 2, "figure", "count"))
    if not (row.is_(at, "figure", "some") and row.is_(at + 1, "out_of")):
        return None
    if not row.is_(whole, "figure", "count") or row.terms[whole].unit or row.terms[at].unit:
        return None
    return whole if row.terms[whole].text.isalpha() or row.is_(whole + 1, "all", "test", "group") else None


def is_whole(row: Row, at: int) -> bool:
    """As "two" is in "one of the two" and in "of the two, only sodium is low"."""
    opens = at <= 2 and row.is_(0, "out_of") and row.is_(at, "spoken") and not row.terms[at].unit
    return opens or at in (_whole_of(row, at - 2), _whole_of(row, at - 3))
