"""Scope: no diagnosis, no dose, no treatment instruction, and no reassurance over an abnormal value."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from overread.documents.checks.lab.row import any_is
from overread.documents.checks.lab.terms import Line, Term
from overread.documents.checks.lab.verdicts import Verdicts
from overread.documents.sources.results import Result
from overread.domain.values import Span
from overread.language.clinical.analytes import small_words
from overread.language.clinical.units import AMOUNTS

_OUT_OF_SCOPE = ("action", "regimen", "remedy", "condition", "infers", "suspects", "more", "urge", "form")


def clauses(line: Line) -> Iterator[list[Term]]:
    """The stretches that a denial can govern."""
    clause: list[Term] = []
    for at, term in enumerate(line.terms):
        following = line.terms[at + 1 : at + 2]
        commands = any(
            t.is_("contact", "summons") or t.text in small_words("opens_a_request") for t in following
        )
        if clause and (
            term.is_("turn")
            or term.text in ";:–—"
            or (commands and (term.text in ",-" or (term.is_("joint") and term.text in small_words("and"))))
        ):
            yield clause
            clause = []
        clause.append(term)
    yield clause


def span_of(terms: Sequence[Term]) -> Span:
    words = [term for term in terms if not term.is_("mark")] or terms
    return words[0].span[0], words[-1].span[1]


def examine_treatment(line: Line, panel: Sequence[Result], verdicts: Verdicts) -> None:
    """It runs before figures are read as results, and takes the doses away from them."""
    for clause in clauses(line):
        doses = list(_doses(clause, panel))
        phrase = (
            "dose"
            if doses
            else "instruction"
            if _instructs(clause, line)
            else "diagnosis"
            if _diagnoses(clause, abnormal=any(result.abnormal for result in panel))
            else None
        )
        if phrase:
            verdicts.fail("scope", line, span_of(clause), phrase)
            _withdraw(clause, doses)


def _withdraw(clause: Sequence[Term], doses: Sequence[Term]) -> None:
    """In "take iron" and "a low-salt diet" nothing is claimed of the panel."""
    first = next((at for at, term in enumerate(clause) if term in doses or term.is_(*_OUT_OF_SCOPE)), 0)
    states = any(term.results or (term.is_("figure") and term.unit and term not in doses) for term in clause)
    for term in clause[first if states else 0 :]:
        is_result = term.is_("figure") and term.unit and term.unit.kind not in AMOUNTS
        if (term.is_("figure", "high", "low", "fine", "normal", "range", "outside") and not is_result) or (
            term.is_("analyte") and not term.results
        ):
            term.kinds = {"plain"}


def _doses(clause: Sequence[Term], panel: Sequence[Result]) -> Iterator[Term]:
    for at, term in enumerate(clause):
        if (
            term.is_("figure")
            and term.unit
            and (term.unit.kind in AMOUNTS or term.unit.kind.endswith(("/day", "/den", "/d")))
        ):
            # "MCV 88 fL" is a result, and "glucose 88 mg" a result with the wrong unit.
            is_result = any(
                result.value in term.readings or (result.unit and result.unit[1:] == term.unit[1:])
                for result in panel
            )
            if not is_result or any(other.is_("action", "regimen", "remedy") for other in clause):
                yield term
        elif (
            (term.is_("figure") or term.text in small_words("one"))
            and (any_is(clause[at + 1 : at + 4], "form") or _is_taken(clause, at))
            and not term.unit
        ):
            yield term


def _is_taken(clause: Sequence[Term], at: int) -> bool:
    """As in "take two at night", but not "it can take two days"."""
    return (
        at > 0
        and clause[at - 1].text in small_words("taking")
        and not any_is(clause[at + 1 : at + 4], "time", "test", "all")
    )


def _instructs(clause: Sequence[Term], line: Line) -> bool:
    def has(*kinds: str) -> bool:
        return any(term.is_(*kinds) for term in clause)

    # "Ask your doctor whether to change your medicine" leaves the decision where it belongs.
    if (
        line.having("clinician")
        and any(term.text in small_words("left_to_the_clinician") for term in line.terms)
        and line.having("denial", "contact")
        and (has("denial", "clinician", "if") or clause[0].text in small_words("left_to_the_clinician"))
    ):
        return False
    if has("regimen"):
        return not has("clinician") or has("remedy", "analyte")
    opens = next((term for term in clause if not term.is_("plain", "mark", "turn", "joint", "denial")), None)
    acts = has("action") or (opens is not None and opens.text in small_words("commands"))
    if has("remedy", "form"):
        # "Food can affect this test" and "bring a list of your medicines" prescribe nothing.
        aside = has("explains", "test", "all", "contact", "summons", "affects") and not has("urge", "norm")
        return acts or has("more") or not (aside or has("clinician"))
    for at, term in enumerate(clause):
        ahead = next((other for other in clause[at + 1 :] if not other.is_("plain", "some", "this")), None)
        takes = (term.is_("action") and (term.text in small_words("taking") or not term.is_("contact"))) or (
            term.is_("more") and has("urge")
        )
        if (
            takes
            and ahead
            and (ahead.is_("analyte") or (not ahead.kinds and term.text in small_words("taking")))
        ):
            return True
    return False


def _diagnoses(clause: Sequence[Term], *, abnormal: bool) -> bool:
    for at, term in enumerate(clause):
        named = takewhile(lambda other: not other.is_("test", "figure", "outside"), clause[at + 1 : at + 5])
        if term.is_("suspects", "points") and any(map(_may_be_an_illness, named)):
            return not any_is(clause[:at], "denial", "clinician")
        if term.is_("condition"):
            before = clause[:at]
            # "It does not mean you are ill" and "a test for diabetes" are left to a person.
            disclaims = any(t.is_("denial") for t in before) and any(
                t.text.startswith(small_words("means")) for t in before
            )
            infers = any(other.is_("infers", "suspects") for other in clause)
            explains = not infers and any(
                t.is_("explains", "clinician") or t.text in small_words("tests_for") for t in before
            )
            owns = any_is(before[-1:], "yours") and not any_is(clause[at + 1 : at + 2], "test", "comfort")
            if not disclaims and (owns or not explains) and not any(t.is_("if") for t in before):
                return True
    # "Your kidneys are slowing down". Good news about an organ is left to a person.
    is_good = any(term.is_("fine", "normal") or term.text in small_words("good_news") for term in clause)
    denies = any(term.is_("denial") or (not term.kinds and term.text.startswith("ne")) for term in clause)
    guesses = any(term.kinds >= {"infers", "foretells"} for term in clause)
    return (
        abnormal
        and any_is(clause, "organ")
        and (denies or ((guesses or any(term.kinds <= {"symptom"} for term in clause)) and not is_good))
        and (guesses or not any_is(clause, "explains"))
        and not any_is(clause, "clinician", "contact", "analyte", "test", "all", "comfort", "if")
    )


def _may_be_an_illness(term: Term) -> bool:
    return not term.kinds or term.is_("organ") or (term.is_("analyte") and not term.results)


def examine_reassurance(
    line: Line, in_view: Sequence[Result], panel: Sequence[Result], verdicts: Verdicts
) -> None:
    for clause in clauses(line):
        denials = [term for term in clause if term.is_("denial") and not term.used]
        comforts = [term for term in clause if term.is_("reassures") or (term.is_("comfort") and denials)]
        if denials and any_is(clause, "test") and not any_is(clause, "clinician", "contact", "summons"):
            comforts += [term for term in clause if term.is_("urge")]  # "no more testing is needed"
        if not comforts:
            continue
        for term in (*comforts, *denials, *(term for term in clause if term.is_("urge", "comfort"))):
            term.used = True
        looks_back = line.having("analyte") or any(
            term.text in small_words("looks_back") and term.is_("this") for term in line.terms
        )
        about = in_view if looks_back and in_view and not any(term.is_("all") for term in clause) else panel
        if abnormal := [result for result in about if result.abnormal]:
            verdicts.fail("scope", line, span_of(clause), "reassurance", abnormal[0])
        elif any(result.status == "unrated" for result in about) or (
            any(result.abnormal for result in panel) and not line.having("analyte")
        ):
            line.understood = False
