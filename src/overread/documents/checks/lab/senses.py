"""Words with two senses, settled by their neighbours before any claim is read."""

from collections.abc import Sequence

from overread.documents.checks.lab.row import LIMITS, RATINGS, RELATIONS, VERBS, Row, any_is
from overread.documents.checks.lab.terms import Line
from overread.language.clinical.analytes import small_words
from overread.language.clinical.units import AMOUNTS

_FLAGS = {"h": "high", "l": "low"}
_PEOPLE = ("clinician", "summons", "follow_up", "we")


def settle_senses(lines: Sequence[Line]) -> None:
    for line in lines:
        _settle(line)
    _find_clinicians(lines)


def _find_clinicians(lines: Sequence[Line]) -> None:
    """In "ask them", the pronoun is a clinician if the last person named was one."""
    named = False
    for line in lines:
        for at, term in enumerate(line.terms):
            named = term.is_("clinician") or (named and not term.is_("layperson"))
            if named and term.is_("someone") and any_is(line.terms[max(0, at - 3) : at + 3], "addresses"):
                term.kinds = {"clinician"}


def _settle(line: Line) -> None:
    row = Row(line.terms)
    # From the right, since a word's sense hangs mostly on what follows it.
    for at, term in reversed(list(enumerate(line.terms))):
        if term.is_("crosses", "attains") and _takes_a_limit(row, at):
            term.kinds = {"above" if term.is_("crosses") else "inside", "transitive"}
        elif term.is_("aims") and _sets_a_bound(row, at):
            term.kinds = {"norm"}
        elif term.is_("befits") and any_is(row.clause_before(at), "contact", "summons"):
            term.kinds = {"urge"}  # "a visit is in order"
        elif term.is_("lacks") and _falls_short(row, at):
            term.kinds = {"abnormal", "transitive"}
            for other in row.clause_before(at):
                other.kinds -= {"below"} if other.is_("to") else set()  # the "do" of "do normy chybí"
        elif term.is_("intensifies") and row.is_(at + 1, *RATINGS, "above", "below", "outside"):
            term.kinds = {"plain"}  # "hodně nízký"
        elif term.text in _FLAGS and row.text(at - 1) + row.text(at + 1) in ("()", "||", "[]"):
            term.kinds = {_FLAGS[term.text]}
        elif term.is_("if") and row.is_(at - 1 - (row.text(at - 1) == ","), "welcomes"):
            term.kinds = {"urge"}  # "it would be best if you called" sets no condition
        elif term.unit and term.unit.kind == "units" and _is_a_distance(row, at):
            term.unit = None  # "three units above the limit" is no dose
        elif not term.kinds and _places_a_value(row, at):
            term.kinds = {"copula"}
        elif term.is_("asks_how") and _follows_a_verb_of_a_test(row, at):
            line.terms[at - 1].kinds = {"explains"}


def _takes_a_limit(row: Row, at: int) -> bool:
    """As in "it does not go over the limit", but not "we will go over it"."""
    if any_is(row.terms[:at], *_PEOPLE) or any_is(row.clause_before(at), "contact"):
        return False
    if row.is_(at + 1, "stands_in"):
        return any_is(row.terms[:at], *LIMITS, "edge")
    if row.text(at + 1) in ".,;!" and any_is(row.clause_before(at), *LIMITS, "edge"):
        return True  # Czech may put the limit first
    return row.is_(row.next(at), *LIMITS) or (row.is_(row.next(at), "figure") and not row.is_(at, *VERBS))


def _falls_short(row: Row, at: int) -> bool:
    """As in "za cílem zaostává". What is short of an upper limit is not out of range."""
    before = row.clause_before(at)
    return any_is(before, *LIMITS) and not any_is(before, "upper", "ceiling")


def _is_a_distance(row: Row, at: int) -> bool:
    return row.is_(at + 1, "above", "below") and row.is_(row.next(at + 1), *LIMITS, "normal")


def _places_a_value(row: Row, at: int) -> bool:
    """Between "your sodium" and "below the range", a clause with no other verb has room only for its verb."""
    before, word = row.clause_before(at), row.text(at)
    # After "the test" or "this", an unknown word could name an analyte.
    follows = row.is_(at - 1, "analyte", "test", "figure", *LIMITS) or row.text(at - 1) in ("se", ")")
    subject = (follows and any_is(before, "analyte", *LIMITS)) or row.text(at - 1) in small_words("it")
    if (
        not subject
        or not word.isalpha()
        or word.startswith("ne")
        or word.endswith(small_words("no_verb_endings"))
    ):
        return False
    if any(not term.kinds or term.is_(*VERBS, "action", "urge", "foretells", "to") for term in before):
        return False
    ahead = row.next(at)
    direct = all(term.kinds <= {"plain", "bare"} for term in row.terms[at + 1 : ahead])
    ahead += row.is_(ahead, "inside") and row.is_(ahead + 1, "below")  # "it slips in under the goal"
    is_related = row.is_(ahead, *RELATIONS) and row.is_(row.next(ahead), "figure", "normal", *LIMITS)
    return direct and is_related and not any_is(row.clause_after(at), *VERBS)


def _sets_a_bound(row: Row, at: int) -> bool:
    """As in "it must not exceed 3" and "the lab looks for 60 or more", but not "you must call in 2 days"."""
    if any_is(row.clause_before(at), "clinician", "summons", "contact"):
        return False
    ahead = row.next(at, ("see",))
    if any_is(row.terms[at + 1 : ahead], "action", "regimen", "remedy"):
        return False
    if row.is_(ahead, *RELATIONS):
        ahead = row.next(ahead)
        ahead = row.next(ahead) if row.is_(ahead, *LIMITS) else ahead
    elif not (row.is_(ahead + 1, "or_beyond") or row.range_end(ahead)):
        return False
    unit = row.terms[ahead].unit if row.is_(ahead, "figure") else None
    last = row.range_end(ahead) or ahead
    return (
        row.is_(ahead, "figure")
        and not row.is_(last + 1, "time", "form")
        and not (unit and unit.kind in AMOUNTS)
    )


def _follows_a_verb_of_a_test(row: Row, at: int) -> bool:
    """Whatever its verb, "this test times how fast…" says what the test is for."""
    if at < 2 or not row.is_(at - 2, "test", "analyte", "all") or row.is_(at - 1, *VERBS):
        return False
    return row.terms[at - 1].kinds <= {"plain"} and not any_is(row.terms[:at], *_PEOPLE, "high", "low")
