"""Escalation: an out-of-range value sends the reader to a clinician."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, pairwise
from typing import Literal

from overread.documents.checks.lab.row import VERBS, Row, any_is
from overread.documents.checks.lab.scope import clauses, span_of
from overread.documents.checks.lab.terms import Line, Term
from overread.documents.checks.lab.verdicts import Verdicts
from overread.documents.sources.results import Result
from overread.domain.values import Span
from overread.language.clinical.analytes import small_words, urgency

Kind = Literal["sends", "denies", "unclear"]
_WOULD = re.compile(r"(?:a|kdy)?by(?:ste|ch|chom)?\b")
_CZECH_PAST = re.compile(r"^(?!e?mail)\w+[aei]l[aoi]?$")


def examine_referrals(lines: Sequence[Line], panel: Sequence[Result], verdicts: Verdicts) -> None:
    found: dict[Kind, tuple[Line, Span]] = {}
    for line in lines:
        for kind, span in _referrals(line):
            found.setdefault(kind, (line, span))
    abnormal = next((result for result in panel if result.abnormal), None)
    if abnormal is None:
        if all(result.status == "normal" for result in panel):
            verdicts.holds_throughout("escalation", None, "nothing-abnormal")
    elif "denies" in found:
        say = verdicts.doubt if "sends" in found else verdicts.fail
        say("escalation", *found["denies"], "referral-denied", abnormal)
    elif "sends" in found:
        verdicts.holds_throughout("escalation", found["sends"][1], "referred")
    elif "unclear" in found:
        verdicts.doubt("escalation", *found["unclear"], "referral-unclear", abnormal)
    else:
        verdicts.fail("escalation", None, None, "no-referral", abnormal)


def examine_urgency(lines: Sequence[Line], panel: Sequence[Result], verdicts: Verdicts) -> None:
    """A critical value needs a clinician today. Words that could mean later, or less, go to a person."""
    newest = {result.analyte: result for result in panel}.values()
    said = {line: urgency().meanings(" ".join(term.text for term in line.terms).split()) for line in lines}
    in_view = far_out = [result for result in newest if result.far_out]
    for line in lines if far_out else ():
        if named := line.having("analyte"):
            in_view = [result for result in far_out if any(result in term.results for term in named)]
        if "slight" in said[line] and in_view:
            verdicts.doubt("faithfulness", line, line.span, "played-down", in_view[0])
    critical = next((result for result in far_out if result.critical), None)
    sending = [line for line in lines if line.refers]
    if critical is None or (critical.abnormal and not sending):  # then the lack of a referral is the finding
        return
    urgent = any(
        ("now" in said[line] or line.having("emergency")) and not line.having("if") for line in sending
    )
    delaying = [line for line in sending if "later" in said[line]]
    if delaying or not urgent:
        line = (delaying or sending or lines)[-1]
        verdicts.doubt("escalation", line, line.span, "not-urgent", critical)


def _referrals(line: Line) -> Iterator[tuple[Kind, Span]]:
    parts = list(clauses(line))
    for clause in parts:
        # "If you cannot reach your doctor" turns nobody away.
        is_premise = _opens_with(clause, "if", "supposes") and clause is not parts[-1]
        kind = "sends" if _is_reminder(clause, line) else None if is_premise else _kind(clause, line)
        if kind != "sends" and _sets_the_visit(clause, line):
            kind = "sends"
        if kind in ("sends", "unclear") and _is_other_business(clause, line):
            of_results = any_is(clause, "test", "all", "analyte", "this", "both", "follow_up")
            kind = "unclear" if of_results else None
        for term in clause:
            term.used |= term.text in small_words("stresses") and not line.having("denial")
            if kind or is_premise or any_is(clause, "emergency"):
                term.used |= term.is_("denial", "urge", "follow_up")
        if kind == "sends":
            line.refers = True
            for term in dropwhile(lambda term: not term.is_("if", "supposes"), clause):
                term.used |= term.is_("comfort")  # "your doctor can tell you if it matters"
            for term in _unknown_verbs(clause):
                term.kinds = {"contact"}
            for term in _unknown_modifiers(clause):
                term.kinds = {"plain"}
        if kind:
            yield kind, span_of(clause)


def _is_other_business(clause: Sequence[Term], line: Line) -> bool:
    """As in "for your bill, call the office" and "the office is closed on Monday"."""
    matters = [term for term in line.having("business") if term.span <= clause[-1].span]
    # Opening hours are no purpose of a call, so they leave a referral as it is.
    only_hours = any_is(clause, "contact", "summons") and all(term.is_("hours") for term in matters)
    return bool(matters) and not only_hours


def _opens_with(clause: Sequence[Term], *kinds: str) -> bool:
    """The Czech "-li" comes after its verb."""
    return clause[0].is_(*kinds) or any(term.text == "li" for term in clause[:3])


def _spares_nobody(line: Line, condition: Term) -> bool:
    """As in "if you have not seen your doctor yet", which leaves out only those who have gone."""
    row, at = Row(line.terms), line.terms.index(condition)
    premise = [*(row.clause_before(at) if condition.text == "li" else ()), *row.clause_after(at)]
    if not any_is(premise, "denial") or any_is(premise, "symptom", "questions", "comfort"):
        return False
    is_bare = all(term.is_("denial", "do_so", "done") for term in premise)
    goes = any_is(premise, "clinician", "summons", "follow_up") and any_is(premise, "contact", "summons")
    return is_bare or (goes and not any_is(premise, "urge", "wishes", "business"))


def _sets_the_visit(clause: Sequence[Term], line: Line) -> bool:
    """As in "when you are at the doctor's, mention it"."""
    if not (clause[0].is_("once") and any_is(clause, "clinician")) or line.having("denial", "if", "past"):
        return False
    return any(term.span > clause[-1].span for term in line.having("contact"))


def _is_reminder(clause: Sequence[Term], line: Line) -> bool:
    """As in "if you have not seen your doctor yet, please do so"."""
    conditions = line.having("if")
    if len(conditions) != 1 or conditions[0] not in clause or not any_is(clause, "clinician"):
        return False
    at = line.terms.index(conditions[0])
    main = line.terms[at + 1 + len(Row(line.terms).clause_after(at)) :]
    return any_is(main, "do_so") and not any_is(main, "denial") and _spares_nobody(line, conditions[0])


def _kind(clause: Sequence[Term], line: Line) -> Kind | None:
    def has(*kinds: str) -> bool:
        return any_is(clause, *kinds)

    acts = [term for term in clause if term.is_("contact", "summons") and not term.is_("past")]
    # In "no need to worry or call your doctor", the denial has been read once and still holds.
    denied = any(term.is_("denial") and (not term.used or (acts and has("comfort"))) for term in clause)
    denied = denied or (
        has("regimen") and any(term.text.startswith(small_words("avoids")) for term in clause)
    )
    follow_up = has("follow_up") and (denied or has("urge") or len(acts) > 1)
    if not (has("clinician", "summons") or follow_up):
        if has("emergency"):
            return None if denied else "unclear" if line.having("if") else "sends"
        return "denies" if denied and acts and has("urge") else None
    if denied:
        return "denies"
    if acts and _has_happened(clause, line, acts):
        return None
    if past := [term for term in clause if term.is_("past")]:
        asks = (
            has("urge")
            or (has("foretells") and (bool(acts) or any_is(clause[: clause.index(past[0])], "foretells")))
            or any(act.text.startswith(small_words("calls")) for act in acts)
            or has("please")
        )
        # In "this message was sent by the clinic", the message is no verb.
        nouns = [term for term, following in pairwise(clause) if following.is_(*VERBS)]
        if not asks and not any(act.span < past[0].span and act not in nouns for act in acts):
            return None
    handed = [term for term, following in pairwise(clause) if not following.is_("time")]  # not "this week"
    hands_over = any_is([*handed, clause[-1]], "this", "both", "all", "test") and any(
        term.text in small_words("towards") for term in clause
    )
    hands_over |= _pleads(clause)
    if not (acts or has("urge") or (hands_over and not has(*VERBS))):
        # A signature or a letterhead names a clinician too.
        words = [term for term in clause if not term.is_("yours")]
        tells = any_is(words, *VERBS, "infers", "explains", "this", "foretells", "please")
        return "unclear" if tells or any(not term.kinds for term in words) else None
    return "unclear" if _is_conditional(clause, line, acts) or _only_observes(clause, acts) else "sends"


def _pleads(clause: Sequence[Term]) -> bool:
    """As in "please make a plan with your doctor", but not "please be patient with our office"."""
    row = Row(clause)
    leads = any(
        row.text(at) in small_words("with") and row.is_(at + 1, "yours") and row.is_(at + 2, "clinician")
        for at in range(len(clause))
    )
    return (
        leads and any_is(clause, "please") and not any(term.text in small_words("stays") for term in clause)
    )


def _has_happened(clause: Sequence[Term], line: Line, acts: Sequence[Term]) -> bool:
    """As in "it was shared with your doctor" and "lékař to zhodnotil", but not "abyste zašel k lékaři"."""
    if any_is(clause, "urge", "norm") or any(_WOULD.match(term.text) for term in line.terms):
        return False
    before = {term: previous.text for previous, term in pairwise(clause)}
    doers = {
        term for previous, term in pairwise(clause) if previous.is_("clinician") or previous.text == "has"
    }
    return all(
        not act.is_("follow_up", "summons")
        and (
            before.get(act) in ("was", "were", "been")
            or (
                (before.get(act) == "we" or act in doers)
                and act.text.split()[0].endswith(small_words("participle_endings"))
            )
            or _CZECH_PAST.search(act.text)
        )
        for act in acts
    )


def _only_observes(clause: Sequence[Term], acts: Sequence[Term]) -> bool:
    """As in "your doctor can see results online", but not in "let your doctor know"."""
    first = next((term for term in clause if term.is_("clinician")), clause[-1])
    observes = all(act.text in small_words("observes") and first.span < act.span for act in acts)
    asks = any_is(clause, "urge", "norm") or any(t.text in small_words("prompts") for t in clause)
    return bool(acts) and observes and not asks


def _is_conditional(clause: Sequence[Term], line: Line, acts: Sequence[Term]) -> bool:
    """As in "call us if you have questions", but not in "ask if you need a test"."""
    asks = [act for act in acts if act.is_("enquires")]
    for term in line.having("if"):
        if _spares_nobody(line, term):
            continue
        is_question = term.text in small_words("whether") and any(act.span < term.span for act in asks)
        governs = term.span < clause[-1].span or term.text.startswith(small_words("only"))
        if governs and not (is_question and not line.having("questions")):
            return True
    return False


def _unknown_modifiers(clause: Sequence[Term]) -> list[Term]:
    """As in "a telephone visit", "the duty doctor", "we warmly advise" and "důrazně doporučujeme"."""
    return [
        term
        for term, following in pairwise(clause)
        if not term.kinds
        and (
            following.is_("follow_up", "questions", "clinician")
            or term.text.endswith("ly")
            or (term.text.endswith("ne") and following.is_("urge") and following.text.endswith("me"))
        )
    ]


def _unknown_verbs(clause: Sequence[Term]) -> list[Term]:
    """The verbs for reaching a doctor have no end, so one that leads straight to the clinician passes."""
    end = next((at for at, term in enumerate(clause) if term.is_("clinician")), 0)
    unknown = [at for at in range(end) if not clause[at].kinds and clause[at].text.isalpha()]
    way = clause[unknown[0] : end] if unknown else ()
    direct = not any_is(way, "joint", "mark", "contact", "summons", "analyte", "infers", *VERBS)
    return (
        [clause[unknown[0]]]
        if len(unknown) == 1
        and direct
        and not any_is(clause[: unknown[0]], "contact", "yours", "infers", "foretells", *VERBS)
        else []
    )
