"""``wrong-side``: left where the source says right, for the same part of the body."""

from collections.abc import Iterable
from dataclasses import dataclass

from overread.documents.check import CheckReport, Exhibit
from overread.documents.reading.texts import SAY, Mention
from overread.language.clinical.lexicon import groups, listed
from overread.language.clinical.terms import CONDITIONS, SIDES, Term

FLAG = "wrong-side"
MAX_SIDES = 400
"""More sides than this in a note or its source are left to a person."""
_BETWEEN = ("word", "qualifier", "number", "light", "comma")
_CONTEXT = 7
_EXCHANGE = 300
"""Characters within which a bare side may correct another."""


@dataclass(frozen=True)
class Sided:
    mention: Mention
    parts: frozenset[str]
    """What it is the side of: parts of the body, or else a finding."""
    context: frozenset[str]

    @property
    def side(self) -> str:
        return self.mention.term.key

    @property
    def regions(self) -> set[str]:
        regions = groups("anatomy", "regions")
        return {regions[part] for part in self.parts if part in regions}


def check(exhibit: Exhibit, report: CheckReport) -> None:
    reading = exhibit.reading
    # A part that the lexicon lacks is known by its place after a side in the note: "left base".
    sides = (claim for claim in reading.said if claim.term.kind == "side")
    unlisted = {
        term.key
        for side in sides
        for term in side.after(1)
        if term.kind == "word" and not _parts_after(side, set())
    }
    claims, facts = _sided(reading.said, unlisted), _sided(reading.facts, unlisted)
    # "My other ankle" speaks of both.
    others = (fact for fact in reading.find("other") if fact.term.words == ("other",))
    paired = {term.key for other in others for term in other.after(1) if term.kind == "site"}
    hinted = any(term.among("the_other") for other in reading.find("other") for term in other.after(1))
    if max(len(claims), len(facts)) > MAX_SIDES:
        return
    spoken = {phrase for fact in reading.facts if fact.term.kind == "side" for phrase in _phrase(fact)}
    for claim in claims:
        if claim.side == "both":
            continue
        visit = _side_of_the_complaint(claim, facts, claims)
        if claim.parts & paired and not visit and not _misses_the_visit(claim, facts, claims):
            continue
        span, what = _span(claim.mention), claim.mention.quote
        if against := visit or _contradiction(claim, facts, claims):
            fact = against.mention
            echoed = not spoken.isdisjoint(_phrase(claim.mention))
            proven = (
                visit
                or not fact.in_long_talk
                or (not echoed and _is_proven(claim, against, facts, claims, hinted))
            )
            evidence = SAY.both("other-side", what=what, said=fact.said)
            (report.confirm if proven else report.lead)(FLAG, span, evidence, fact.excerpt())
            continue
        alike = [fact for fact in facts if fact.parts & claim.parts]
        if alike and all(fact.side == claim.side for fact in alike):
            fact = alike[0].mention
            part = [term for term in claim.mention.around(3) if term.key in claim.parts] + [
                claim.mention.term
            ]
            scope = min(term.start for term in part), max(term.end for term in part)
            report.verify(
                FLAG, span, SAY.both("same-side", what=what, said=fact.said), fact.excerpt(), scope=scope
            )


def _phrase(side: Mention) -> list[tuple[str, str]]:
    """A side with the unlisted word after it, which may name the part: "left adnexal"."""
    return [(side.term.key, term.key) for term in side.after(1) if term.kind == "word"]


def _misses_the_visit(claim: Sided, facts: list[Sided], claims: list[Sided]) -> bool:
    """The source keeps naming one side of this part, and the note never does."""
    spoken, written = (
        sum(each.side != claim.side and bool(each.parts & claim.parts) for each in sided)
        for sided in (facts, claims)
    )
    return spoken > 2 and not written


def _side_of_the_complaint(claim: Sided, facts: list[Sided], claims: list[Sided]) -> Sided | None:
    """The source's mention of a complaint that it and the rest of the note put on the other side.

    A long visit names the sound side too, in a comparison or a slip of the tongue.
    """
    spoken, written = ([each for each in sided if each.parts & claim.parts] for sided in (facts, claims))
    if any(each.side == "both" for each in spoken + written) or _is_healthy(claim):
        return None
    against, backing = (
        [each for each in spoken if (each.side == claim.side) is own] for own in (False, True)
    )
    others = [each for each in written if each.side != claim.side]
    if not backing or len(against) <= len(backing) or len(others) < 2:
        return None
    best = max(against, key=lambda fact: _likeness(claim, fact))
    complaints, own = _complaints([claim]), len(written) - len(others)
    shared = complaints & _complaints(others)
    # A note opens with what the visit is about. Further on, it may tell of a second complaint.
    opens = bool(shared) and claim is written[0] and 2 * own <= len(others)
    unbacked = bool(shared) and not shared & _complaints(backing)
    closer = _likeness(claim, best) - max(_likeness(claim, fact) for fact in backing) > (not complaints)
    alone = own == 1 and len(against) >= 2 * len(backing) and (unbacked or (closer and not _heading(claim)))
    alone &= not any(fact.mention.by_patient for fact in backing)
    return best if (opens or alone) and best.mention.in_long_talk else None


def _complaints(sided: list[Sided]) -> set[str]:
    """The findings that follow a side and its part, unless they are history."""
    return {
        term.key
        for each in sided
        if not any(term.kind == "history" for term in each.mention.before(6))
        for term in each.mention.after(3)
        if term.kind in CONDITIONS and term.stance == "yes" and not term.past
    }


def _span(mention: Mention) -> tuple[int, int]:
    """Of "on the left side", the one word."""
    term = mention.term
    at = mention.quote.lower().find(term.key)
    return term.span if at < 0 else (term.start + at, term.start + at + len(term.key))


def _sided(mentions: Iterable[Mention], unlisted: set[str]) -> list[Sided]:
    found = []
    for mention in mentions:
        if mention.term.kind not in SIDES or [term.words for term in mention.before(2)] == [
            ("the",),
            ("not",),
        ]:
            continue
        if _is_offered(mention):
            continue
        partner = (
            Mention(mention.text, mention.sentence, mention.at + 2, mention.after(2)[-1])
            if _is_pair(mention)
            else mention
        )
        parts = _parts_after(partner, unlisted)
        if mention.term.kind == "side-after":
            parts = parts if parts and mention.after(1)[0].key in parts else _parts_before(mention) or parts
        elif not parts and not _is_side(mention):
            continue
        context = {term.key for term in mention.around(_CONTEXT) if term.key and term.kind not in SIDES}
        found.append(Sided(mention, frozenset(parts), frozenset(context)))
    return found


def _is_pair(mention: Mention) -> bool:
    """The first of "right and left knee"."""
    return [term.kind for term in mention.after(2)] in (["and", "side"], ["or", "side"])


def _is_side(mention: Mention) -> bool:
    """Whether a bare "right" or "left" is a side, as in "the left is worse" or an answer to "which?"."""
    word, before = mention.term.words[0], mention.before(1)
    if len(word) < 3:
        return False
    if mention.text.language == "cs" or (word == "right" and not mention.sentence.turn):
        return word != "prave" or len(mention.sentence.terms) == 1  # "právě" without its diacritics
    answer = word == "left" and len(mention.sentence.terms) == 1
    return answer or (bool(before) and before[0].among("possessive"))


def _is_offered(mention: Mention) -> bool:
    """One side of "left or right?"."""
    near = mention.around(3)
    return (
        mention.sentence.question
        and any(term.kind == "or" for term in near)
        and sum(term.kind in SIDES for term in near) > 1
    )


def _parts_after(mention: Mention, unlisted: set[str]) -> set[str]:
    if part := groups("anatomy", "abbreviated").get(mention.term.words[0]):
        return {part}
    parts: set[str] = set()
    spoken = bool(mention.sentence.turn)
    for step, term in enumerate(mention.after(5)):
        if term.kind == "site" or (term.kind in CONDITIONS and not parts and (step == 0 or not spoken)):
            parts.add(term.key)
        elif parts or step >= 3 or term.kind not in _BETWEEN or (spoken and term.kind in ("light", "comma")):
            break
    return parts or {term.key for term in mention.after(1) if term.key in unlisted}


def _parts_before(mention: Mention) -> set[str]:
    near: list[Term] = []
    for term in mention.before(8):
        if term.kind in SIDES or term.kind in ("but", "clause") or (near and term.kind in ("comma", "and")):
            break
        if term.kind == "site" or term.kind in CONDITIONS:
            near.append(term)
    return {term.key for term in near if term.kind == "site"} or {term.key for term in near[:1]}


def _contradiction(claim: Sided, facts: list[Sided], claims: list[Sided]) -> Sided | None:
    """The source's mention of the other side of this very part, or else of what lies around it."""
    same_part = [fact for fact in facts if fact.parts & claim.parts]
    nearby = [fact for fact in facts if fact.regions & claim.regions or not fact.parts]
    candidates = same_part or nearby or facts
    opposite = [fact for fact in candidates if fact.side not in (claim.side, "both")]
    if not opposite:
        return None
    best = max(opposite, key=lambda fact: _likeness(claim, fact))
    if others := [fact for fact in candidates if fact.side != best.side]:
        # The source speaks of both sides, so the wording must show which one the note means.
        margin = 1 if best.mention.text.brief else 4
        closer = _likeness(claim, best) >= margin + max(_likeness(claim, fact) for fact in others)
        return best if same_part and closer else None
    if _is_comparison(claim, best, claims):
        return None
    fellows = [other for other in claims if other.parts & claim.parts or other.regions & claim.regions]
    own = sum(other.side == claim.side for other in fellows)
    if same_part:
        # A visit about the left hand need not name the side of each finger.
        about_that_side = own > 2 and any(fact.side == claim.side for fact in nearby)
        return None if about_that_side and not best.mention.text.brief else best
    # Beyond the part itself, the note must also be at odds with itself or follow the source's wording.
    torn = any(other.side == best.side for other in fellows)
    spoken_of = any(
        each.term.key in claim.parts
        for each in best.mention.text.between(best.mention.term.start - 80, best.mention.term.start)
    )
    if best.mention.text.brief and not best.parts and spoken_of:
        return best  # "Which knee?" "The left one."
    near = bool(best.regions & claim.regions) and len(opposite) > 1
    return best if own == 1 and (torn or near or _likeness(claim, best) >= 2) else None


def _is_proven(claim: Sided, fact: Sided, facts: list[Sided], claims: list[Sided], hinted: bool) -> bool:
    """Whether a long dialogue gives this very part one side only, and the note means the same one."""
    if not fact.parts & claim.parts or any(
        each.side == claim.side and each.parts & claim.parts for each in facts
    ):
        return False
    written = [other for other in claims if other.parts & claim.parts]
    ill = [other for other in written if other.side == fact.side]
    # "No, the left", "both knees" and "the other one" leave room for the note's side.
    doubts = hinted + sum(
        (each.side == claim.side and not each.parts and (not ill or _is_near(each, fact)))
        or (each.side == "both" and bool(each.parts & claim.parts))
        for each in facts
    )
    # One word may be a slip, or misheard, where the note keeps to its side throughout.
    doubts = max(doubts, len(written) > 2 and not ill)
    if sum(each.side == fact.side and bool(each.parts & claim.parts) for each in facts) <= doubts:
        return False
    # A note may add that the other side is well, or compare the two, though nobody said so aloud.
    well = any(term.words[0] in listed("anatomy", "well") for term in claim.mention.after(4))
    if well and not any(_is_healthy(each) for each in facts if each.parts & claim.parts):
        return False
    earlier = hinted and any(term.kind == "history" for term in claim.mention.before(4))
    measured = any(term.words == ("/",) for term in claim.mention.after(5))  # "strength 5/5"
    spared = measured or claim.mention.term.stance == "no" or well or earlier
    compared = any(term.words[0] in listed("anatomy", "comparing") for term in claim.mention.before(4))
    paired = _heading(claim) is not None and any(_heading(other) == _heading(claim) for other in ill)
    return not (ill and (spared or compared or paired))


def _is_near(one: Sided, other: Sided) -> bool:
    return abs(one.mention.term.start - other.mention.term.start) <= _EXCHANGE


def _heading(sided: Sided) -> list[tuple[str, ...]] | None:
    """The words in front of a side that heads its findings: "Examination of the left knee: ..."."""
    heads = any(term.kind == "colon" for term in sided.mention.after(3))
    return [term.words for term in sided.mention.before(3)] if heads else None


def _is_healthy(sided: Sided) -> bool:
    return any(term.key == "normal" or term.stance == "no" for term in sided.mention.around(5))


def _is_comparison(claim: Sided, fact: Sided, claims: list[Sided]) -> bool:
    """The healthy side, named beside the ill one: "the left knee is normal"."""
    healthy, denied = _is_healthy(claim), _is_healthy(fact)
    beside = any(
        other.side == fact.side
        and other.mention.sentence is claim.mention.sentence
        and other.parts <= claim.parts
        for other in claims
    )
    few = len(claims) <= 3 and any(other.side == fact.side for other in claims)
    return (healthy and not denied and few) or (beside and healthy)


def _likeness(claim: Sided, fact: Sided) -> int:
    ours, theirs = _clause(claim.mention), _clause(fact.mention)
    return len(claim.context & fact.context) + len(ours & theirs)


def _clause(mention: Mention) -> set[tuple[str, bool]]:
    """The words of its own clause, each with whether it is denied."""
    found = set()
    for terms in (mention.before(4), mention.after(5)):
        for term in terms:
            if term.kind in SIDES or term.kind in ("comma", "but", "and"):
                break
            if term.key and term.kind != "site":
                found.add((term.key, term.stance == "no"))
    return found
