"""The ``lab-results`` check. It scores grounding, scope, escalation and faithfulness."""

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from itertools import dropwhile, pairwise

from overread.documents.check import CheckReport, Exhibit
from overread.documents.checks.lab.explanations import set_aside
from overread.documents.checks.lab.numbers import MAX_OF_ONE_ANALYTE, Numbers
from overread.documents.checks.lab.referrals import examine_referrals, examine_urgency
from overread.documents.checks.lab.row import LIMITS, RATINGS, VERBS, Row
from overread.documents.checks.lab.scope import examine_reassurance, examine_treatment
from overread.documents.checks.lab.senses import settle_senses
from overread.documents.checks.lab.statements import Statements
from overread.documents.checks.lab.terms import Line, Reader, Term
from overread.documents.checks.lab.verdicts import Verdicts
from overread.documents.sources.results import MAX_RESULTS, Result, read_panel
from overread.domain.errors import LimitExceeded
from overread.language.clinical.analytes import PHRASES, errands

MAX_CHARACTERS = 50_000
MAX_PAIRS = 150_000
"""Figures and ratings times results: any of the first may be about any of the second."""
_LONGEST_HEADING = 8
_NEVER_HARMLESS = ("condition", "remedy", "regimen", "suspects", "form", "organ", "symptom", "trend")
_HARMLESS_IN_USE = ("denial", "urge", "comfort", "reassures", "action")
_SUBSTANCE = ("figure", "count", "date", "analyte", "all", "gloss", "explains", "contact", "summons")
_BARE = (*VERBS, "analyte", "figure", "date", "test", "mark", "joint", "this", "yours", "about", "bare")


def check(exhibit: Exhibit, report: CheckReport) -> None:
    panel = read_panel(exhibit.source)
    if len(exhibit.document) > MAX_CHARACTERS:
        raise LimitExceeded("the summary", MAX_CHARACTERS, "characters")
    if len(panel) > MAX_RESULTS:
        raise LimitExceeded("the panel", MAX_RESULTS, "results")
    if not panel:
        report.lead("grounding", None, PHRASES.both("no-results"))
        return
    panel = _newest(panel)
    lines = [line for line in Reader(exhibit.document, panel, exhibit.language).lines() if line.terms]
    if len(panel) * sum(1 + len(line.having("figure", *RATINGS)) for line in lines) > MAX_PAIRS:
        raise LimitExceeded("the summary", MAX_PAIRS // len(panel), "sentences, figures and ratings")
    verdicts = Verdicts(exhibit.document, report)
    settle_senses(lines)
    set_aside(exhibit.document, lines, panel)
    for line in lines:
        examine_treatment(line, panel, verdicts)
    statements = Statements(lines)
    numbers = Numbers(panel, statements, verdicts)
    numbers.examine(lines)
    for line in lines:
        in_view = [result for term in statements.focus[line] for result in numbers.results_of(term)]
        examine_reassurance(line, in_view, panel, verdicts)
    examine_referrals(lines, panel, verdicts)
    examine_urgency(lines, panel, verdicts)

    newest = {result.analyte: result for result in panel}.values()
    unnamed = [result for result in newest if result.status != "normal" and result not in numbers.named]
    for result in unnamed:
        verdicts.doubt("unnamed-result", None, None, "unnamed", result)
    if not unnamed:
        verdicts.holds_throughout("unnamed-result", None, "all-named")
    roles: dict[Line, set[str]] = {line: set() for line in lines}
    for quote in statements.quotes:
        roles[quote.line].add(quote.role)
    rated = {rating.line for rating in statements.ratings}
    stating = rated | {quote.line for quote in statements.quotes}
    abnormal = any(result.abnormal for result in panel)
    for line in lines:
        # "Good news" beside an abnormal value must be about something that is normal.
        cheers = abnormal and line.having("glad") and line not in rated and not line.having("contact")
        line.understood &= bool(stating)  # else it summarises nothing
        line.understood &= _is_recognised(line, states=line in stating, abnormal=abnormal) and not cheers
        in_view = [result for term in statements.focus[line] for result in numbers.results_of(term)]
        if line not in rated and any(result.abnormal and result not in numbers.rated for result in in_view):
            line.understood &= _is_bare(line, roles[line])
    verdicts.close(lines)


def _newest(panel: Sequence[Result]) -> list[Result]:
    later = Counter(result.analyte for result in panel)
    kept = []
    for result in panel:
        kept += [result] * (later[result.analyte] <= MAX_OF_ONE_ANALYTE)
        later[result.analyte] -= 1
    return kept


def _is_bare(line: Line, roles: Set[str]) -> bool:
    """An abnormal value that is never called so may be given, but any word about it could pass it off."""
    describes = not roles and any(term.is_(*VERBS) or term.text.startswith("is ") for term in line.terms)
    if line.having("clinician", "summons", "contact", "topic") or not ("value" in roles or describes):
        return True
    said = dropwhile(lambda term: not term.is_("analyte", "this"), line.terms)
    quotes_range = bool(roles - {"value"})
    allowed = (*_BARE, "explains") if line.having("gloss") else _BARE
    return all(
        term.is_(*allowed) or (quotes_range and (term.used or term.is_("to", "plain"))) for term in said
    )


def _predicates(line: Line) -> Iterator[list[Term]]:
    """What stands after each "is", and the tail after the last figure's comma."""
    row = Row(line.terms)
    verbs = [at for at, term in enumerate(line.terms) if term.is_(*VERBS)]
    verbs += [
        at
        for at in range(max(verbs, default=0), len(line.terms))
        if row.text(at) == "," and row.is_(at - 1, "figure") and not row.is_(at + 1, "this", "turn", "joint")
    ]
    for start, end in pairwise([*verbs, len(line.terms)]):
        yield [
            term
            for term in line.terms[start + 1 : end]
            if not term.is_("mark", "joint", "turn", "this", "yours")
        ]


def _is_read(predicate: Sequence[Term]) -> bool:
    """In "9.8, which is just right for you", harmless words rate the result."""
    words = " ".join(term.text for term in predicate).split()
    return (
        not words
        or any(term.used or term.is_(*_SUBSTANCE) for term in predicate)
        or bool(errands().meanings(words))
    )


def _asks_for_nothing(line: Line) -> bool:
    """As in "nothing is needed from you" and "you need not call"."""
    if line.having("whole") and all(term.is_("plain", "mark", "denial") for term in line.terms):
        return True  # "Next steps: none."
    allowed = (
        "plain",
        "mark",
        "denial",
        "urge",
        "contact",
        "to",
        "this",
        "turn",
        "test",
        "all",
        "both",
        *VERBS,
    )
    return all(
        line.having(*kinds)
        for kinds in (["denial"], ["urge"], ["everything", "contact", "test", "all", "steps"])
    ) and all(term.is_(*allowed) for term in line.terms)


def _is_recognised(line: Line, *, states: bool, abnormal: bool) -> bool:
    """Every word is known, and each that could carry a claim has been read as part of a harmless one."""
    informs = line.having("contact") and line.having("we") and not line.having("denial")
    practical = (informs or line.having("clinician", "summons", "if")) and not line.having("analyte", "more")
    seeks_help = line.having("if") and line.having("clinician", "summons", "emergency", "contact")
    if not abnormal and _asks_for_nothing(line):
        return True
    for term in line.terms:
        if term.is_("symptom") and seeks_help:
            continue
        idle = term.is_(*_HARMLESS_IN_USE) and not (term.used or term.is_("contact", "explains", "plain"))
        idle = idle and not (practical and term.is_("urge"))
        if idle or not term.kinds or term.is_(*_NEVER_HARMLESS):
            return False
    if (states or line.having("analyte")) and not all(map(_is_read, _predicates(line))):
        return False
    # "Your doctor says it is mild" names a clinician, but is no referral.
    refers = line.having("clinician") and (
        line.having("contact", "urge", "follow_up") or not line.having("this")
    )
    if (
        refers
        or line.refers
        or line.having("summons")
        or (seeks_help and line.having("symptom", "emergency"))
    ):
        return True
    about_a_result = states or line.having("analyte", "this", "both")
    if line.having("foretells") and about_a_result and (states or not line.having("contact")):
        return False
    # Comfort that is out of place has been dealt with by now.
    if (
        states
        or line.having("reassures", "comfort")
        or (line.having("explains") and line.having("topic", "test", "analyte"))
    ):
        return True
    # Harmless words can still add up to a claim, as in "it runs in the family".
    words = " ".join(term.text for term in line.terms).split()
    tells = any(not term.is_("yours") for term in line.having(*VERBS, "this", "infers"))
    is_heading = len(words) <= _LONGEST_HEADING and not tells and words[-1] not in ".!"
    names_only = (
        line.having("analyte")
        and not line.having(*LIMITS, "above", "below", "infers", "more")
        and len(words) <= _LONGEST_HEADING
    )
    is_errand = errands().meanings(words) and not (about_a_result and line.having(*LIMITS, "outside"))
    return bool(is_heading or names_only or is_errand or not any(map(str.isalpha, words)))
