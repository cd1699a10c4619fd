"""``wrong-side``: left where the source says right, for the same part of the body."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from overread.documents.check import CheckReport, Exhibit
from overread.documents.reading.texts import SAY, Mention
from overread.domain.values import Span
from overread.language.clinical.lexicon import groups, listed
from overread.language.clinical.terms import CONDITIONS, SIDES, Term

FLAG = "wrong-side"
MAX_SIDES = 300
"""More sides than this in a note or its source are left to a person."""
_BETWEEN = ("word", "qualifier", "number")
_CONTEXT = 7
_EXCHANGE = 300
"""Characters within which a bare side may correct another."""


@dataclass(frozen=True)
class Sided:
    mention: Mention
    parts: frozenset[str]
    """What it is the side of: parts of the body, or else a finding."""

    @property
    def side(self) -> str:
        return self.mention.term.key

    @property
    def regions(self) -> set[str]:
        regions = groups("anatomy", "regions")
        return {regions[part] for part in self.parts if part in regions}

    @property
    def is_healthy(self) -> bool:
        """A note may add that the other side is well, or compare the two, though nobody said so aloud."""
        mention = self.mention
        well = any(
            term.words[0] in listed("anatomy", "well") or term.key == "normal" for term in mention.after(4)
        )
        compared = any(term.words[0] in listed("anatomy", "comparing") for term in mention.before(4))
        return well or compared or mention.term.stance == "no"

    def likeness(self, other: "Sided") -> int:
        ours, theirs = (
            {
                (term.key, term.stance == "no")
                for term in each.mention.around(_CONTEXT)
                if term.key and term.kind not in SIDES
            }
            for each in (self, other)
        )
        return len((ours & theirs) | {(part, False) for part in self.parts & other.parts})


def check(exhibit: Exhibit, report: CheckReport) -> None:
    reading = exhibit.reading
    # A part that the lexicon lacks is known by its place after a side in the note: "left base".
    sides = (claim for claim in reading.said if claim.term.kind == "side" and not _parts_after(claim, set()))
    unlisted = {term.key for side in sides for term in side.after(1) if term.kind == "word"}
    claims, facts = list(_sided(reading.said, unlisted)), list(_sided(reading.facts, unlisted))
    # "My other ankle" speaks of both.
    paired = {term.key for other in reading.find("other") for term in other.after(1) if term.kind == "site"}
    for claim in claims if max(len(claims), len(facts)) <= MAX_SIDES else ():
        spoken, written = ([each for each in sided if each.parts & claim.parts] for sided in (facts, claims))
        span, what = _span(claim.mention), claim.mention.quote
        if spoken and all(fact.side == claim.side for fact in spoken):
            terms = [
                claim.mention.term,
                *(term for term in claim.mention.around(3) if term.key in claim.parts),
            ]
            scope = min(term.start for term in terms), max(term.end for term in terms)
            fact = spoken[0].mention
            report.verify(
                FLAG, span, SAY.both("same-side", what=what, said=fact.said), fact.excerpt(), scope=scope
            )
            continue
        found = (
            _of_the_part(claim, spoken, written, facts) if spoken else _of_its_region(claim, claims, facts)
        )
        if found and claim.side != "both":
            fact, proven = found[0].mention, found[1] and not (claim.parts & paired and len(spoken) < 3)
            evidence = SAY.both("other-side", what=what, said=fact.said)
            (report.confirm if proven else report.lead)(FLAG, span, evidence, fact.excerpt())


def _of_the_part(
    claim: Sided, spoken: list[Sided], written: list[Sided], facts: list[Sided]
) -> tuple[Sided, bool] | None:
    """The source's mention of the other side of this very part, and whether it is proof."""
    against = [fact for fact in spoken if fact.side not in (claim.side, "both")]
    if not against:
        return None
    best = max(against, key=claim.likeness)
    backing = [fact for fact in spoken if fact not in against]
    others = [each for each in written if each.side == best.side]
    if claim.is_healthy and others and not best.is_healthy:
        return None
    if backing:
        # Both sides are spoken of, so the wording must show which one the note means. A long visit also
        # names the sound side in a comparison or a slip of the tongue.
        lead = claim.likeness(best) - max(map(claim.likeness, backing))
        if not best.mention.in_long_talk:
            return (best, True) if lead > 0 else None
        both = any(each.side == "both" for each in (*spoken, *written))
        own = len(written) - len(others)
        shared = _complaints([claim]) & _complaints(others)
        opens = bool(shared) and claim is written[0] and 2 * own <= len(others)
        alone = (
            own == 1
            and len(against) >= 2 * len(backing)
            and not any(fact.mention.by_patient for fact in backing)
        )
        odd = opens or (alone and (lead > 1 or bool(shared - _complaints(backing))))
        return (best, True) if odd and not both and len(others) > 1 and len(against) > len(backing) else None
    if not best.mention.in_long_talk:
        return best, True
    # "No, the left" leaves room for the note's side, and one word may be a slip of the tongue.
    start = best.mention.term.start
    bare = [each for each in facts if each.side == claim.side and not each.parts]
    doubts = sum(not others or abs(each.mention.term.start - start) <= _EXCHANGE for each in bare)
    return best, len(against) > max(doubts, len(written) > 2 and not others) and not claim.is_healthy


def _of_its_region(claim: Sided, claims: list[Sided], facts: list[Sided]) -> tuple[Sided, bool] | None:
    """Where the source gives the part no side: the one side that it gives to all around it."""
    nearby = [fact for fact in facts if fact.regions & claim.regions or not fact.parts] or facts
    if not nearby or any(fact.side in (claim.side, "both") for fact in nearby) or claim.is_healthy:
        return None
    best = max(nearby, key=claim.likeness)
    text, start = best.mention.text, best.mention.term.start
    if (
        text.brief
        and not best.parts
        and any(each.term.key in claim.parts for each in text.between(start - 80, start))
    ):
        return best, True  # "Which knee?" "The left one."
    # Beyond the part itself, the note must also be at odds with itself or follow the source's wording.
    fellows = [each.side for each in claims if each.parts & claim.parts or each.regions & claim.regions]
    odd = (
        best.side in fellows
        or (bool(best.regions & claim.regions) and len(nearby) > 1)
        or claim.likeness(best) > 1
    )
    return (best, not best.mention.in_long_talk) if odd and fellows.count(claim.side) == 1 else None


def _complaints(sided: list[Sided]) -> set[str]:
    """The findings that follow a side and its part, unless they are history."""
    current = (
        each.mention for each in sided if all(term.kind != "history" for term in each.mention.before(6))
    )
    return {term.key for each in current for term in each.after(3) if term.kind in CONDITIONS and term.stated}


def _span(mention: Mention) -> Span:
    """Of "on the left side", the one word."""
    term = mention.term
    at = mention.quote.lower().find(term.key)
    return term.span if at < 0 else (term.start + at, term.start + at + len(term.key))


def _sided(mentions: Iterable[Mention], unlisted: set[str]) -> Iterator[Sided]:
    for mention in (each for each in mentions if each.term.kind in SIDES):
        near = [term.kind for term in mention.around(3)]
        offered = mention.sentence.question and "or" in near and sum(kind in SIDES for kind in near) > 1
        before = mention.before(2)
        if offered or (
            len(before) == 2 and before[0].kind == "determiner" and before[1].among("denying_verbs")
        ):
            continue  # "Left or right?", "not the left"
        parts = _parts_after(mention, unlisted)
        if mention.term.kind == "side-after" and not (parts and mention.after(1)[0].key in parts):
            parts = _parts_before(mention) or parts
        if parts or mention.term.kind == "side-after" or _is_a_side(mention):
            yield Sided(mention, frozenset(parts))


def _is_a_side(mention: Mention) -> bool:
    """Whether a bare "right" or "left" is one, as in "the left is worse" or an answer to "which?"."""
    term, alone = mention.term, len(mention.sentence.terms) == 1
    if len(term.words[0]) < 3:
        return False
    if not term.among("not_always_sides") or any(each.among("possessive") for each in mention.before(1)):
        return True
    return (alone and not term.among("assenting")) or (term.among("assenting") and not mention.sentence.turn)


def _parts_after(mention: Mention, unlisted: set[str]) -> set[str]:
    if part := groups("anatomy", "abbreviated").get(mention.term.words[0]):
        return {part}
    after, spoken = mention.after(7), bool(mention.sentence.turn)
    if [term.kind for term in after[:2]] in (["and", "side"], ["or", "side"]):
        after = after[2:]  # "right and left knee"
    parts: set[str] = set()
    for step, term in enumerate(after[:5]):
        if term.kind == "site" or (term.kind in CONDITIONS and not parts and (step == 0 or not spoken)):
            # A "kidney stone" gives its side to the kidney too.
            parts |= {term.key, *groups("anatomy", "regions").keys() & term.key.split()}
        elif (
            parts
            or step >= 3
            or not (term.kind in _BETWEEN or (term.kind in ("light", "comma") and not spoken))
        ):
            break
    return parts or {term.key for term in after[:1] if term.key in unlisted}


def _parts_before(mention: Mention) -> set[str]:
    near: list[Term] = []
    for term in takewhile(lambda each: each.kind not in (*SIDES, "but", "clause"), mention.before(8)):
        if near and term.kind in ("comma", "and"):
            break
        if term.kind == "site" or term.kind in CONDITIONS:
            near.append(term)
    return {term.key for term in near if term.kind == "site"} or {term.key for term in near[:1]}
