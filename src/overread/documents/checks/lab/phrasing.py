"""Turns of phrase around a rating or a figure that the words alone decide, whatever was read before."""

from collections.abc import Sequence

from overread.documents.checks.lab.row import LIMITS, RATINGS, VERBS, Row, any_is
from overread.documents.checks.lab.terms import Term
from overread.language.clinical.analytes import small_words

YARDSTICKS = ("normal", "norm", "fine", *LIMITS)


def compares_amount(row: Row, at: int) -> bool:
    """As in "less iron than normal", where "normal" is no rating."""
    norm = row.next(at + 2)
    compares = row.is_(at + 1, "analyte") and row.text(at + 2) in small_words("than")
    if compares and row.is_(norm, *YARDSTICKS):
        row.terms[norm].used = True
        return True
    return False


def introduces_range(row: Row, at: int) -> bool:
    """As in "(normal 13 to 17)" and "A normal level is below 5", but not "it is normal at 14"."""
    clause = row.clause_before(at)
    if any_is(clause, *VERBS, "points_back"):
        if row.range_end(at + 1) and not any_is(clause, "analyte", "points_back", "test", "denial"):
            return True  # "pro vás je normální 120 až 160"
        asks = clause[0].is_("what") and not any_is(clause, "denial")  # "What is normal: 30 to 100"
        return asks and row.text(at + 1) == ":" and row.range_end(at + 2) is not None
    ahead = row.next(at, (":", "=", "analyte", "for", "in", "u", "v", "norm"))
    if row.is_(ahead, "above", "below", "inside"):
        return row.is_(row.next(ahead), "figure")
    if not row.is_(ahead, "figure"):
        return row.is_(ahead, *LIMITS)
    defines = any_is(row.terms[at:ahead], *VERBS) and not any_is([*clause, *row.terms[at:ahead]], "analyte")
    return defines or row.range_end(ahead) is not None or row.is_(ahead + 1, "or_beyond")


def is_predicate(row: Row, at: int) -> bool:
    before = [term for term in row.clause_before(at) if not term.kinds <= {"plain", "bare"}]
    return any_is(before[-1:], *VERBS, "denial", "reader")


def reached(row: Row, at: int, limit: Sequence[Term]) -> str | None:
    """What does not reach the range is outside it, but what does not reach its top is not high."""
    if not (row.is_(at, "attains") and any_is(limit, "upper")):
        return None
    return "high" if any_is(row.clause_before(at), "denial") else "normal"


def definition(row: Row, first: int, last: int) -> int | None:
    """Where the rating stands, if these figures define it: "levels under 100 are normal"."""
    rating = row.next(last)
    linked = any_is(row.terms[last:rating], *VERBS) or row.text(rating - 1) in small_words("as")
    linked |= any_is(row.clause_before(first), "deems") or row.text(rating - 1) == "is the"
    if any_is(row.clause_before(first), "yours", "this", *VERBS) or not linked:
        return None
    if not row.is_(rating, *RATINGS, "norm", "range"):
        return None
    row.terms[rating].used = True
    return rating


def verb_after(row: Row, end: int, tail: Sequence[Term]) -> Sequence[Term]:
    """Czech may put the verb, with its denial, last: "zvýšené není", "do rozmezí 20–42 se nevejde"."""
    if tail and tail[-1].is_(*VERBS, "inside", "lies"):
        between = [term for term in tail[:-1] if not term.is_("denial")]
        if all(term.is_("figure", "plain", "mark", "to", "this", "test", "turn") for term in between):
            tail[-1].used |= tail[-1].is_("inside")
            return tail
    return [term for term in row.terms[end + 1 : end + 2] if term.is_(*VERBS) or term.text == "ne"]
