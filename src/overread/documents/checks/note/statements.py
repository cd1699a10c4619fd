"""A finding together with the words that say where, when and of what kind."""

from dataclasses import dataclass
from functools import cached_property

from overread.documents.reading.terms import SIDES, Term
from overread.documents.reading.texts import Mention

_DETAILS = SIDES | {"site", "word", "qualifier", "narrowing", "number", "drug", "allergen"}
_PASSED = ("light", "determiner", "any", "history")
_LINKS = ("preposition", "with", "to")
_CONTEXT = 9


@dataclass(frozen=True)
class Statement:
    mention: Mention
    details: tuple[Term, ...]

    def keys(self, *kinds: str) -> set[str]:
        return {term.key for term in self.details if not kinds or term.kind in kinds}

    @cached_property
    def context(self) -> set[str]:
        return {term.key for term in self.mention.around(_CONTEXT)} | self.keys()

    def likeness(self, other: "Statement") -> int:
        """How many of their neighbouring words two mentions share. Their own details count double."""
        ours = {term.key for term in self.mention.around(5) if term.key and term.kind != "side"}
        theirs = {term.key for term in other.mention.around(6) if term.key}
        return len(ours & theirs) - 1 + len(self.keys() & other.keys())


def statement(mention: Mention) -> Statement:
    czech = mention.text.language == "cs"
    details: list[Term] = []
    opened = False
    for term in mention.before(5):
        opened |= term.kind == "any"
        if opened and term.kind == "narrowing":
            break  # "some other symptoms any joint pain"
        if term.kind in _DETAILS:
            details.append(term)
        elif term.kind not in _PASSED and not (czech and term.kind in ("preposition", "yes", "no")):
            break
    linked = czech or not mention.sentence.turn
    after = mention.after(10)
    for at, term in enumerate(after[:9]):
        placed = any(detail.kind == "site" and detail.start > mention.term.start for detail in details)
        examined = any(each.words[0] in ("exam", "examination") for each in after[at + 1 : at + 2])
        if mention.sentence.turn and (examined or (placed and term.kind == "preposition")):
            break  # "no rash on your heart exam I hear..." has moved on
        if term.kind in _LINKS:
            linked = True
        elif term.kind in _DETAILS and (linked or term.kind not in ("word", "site")):
            details.append(term)
        elif term.kind not in _PASSED:
            break
    if not any(term.kind == "site" for term in details):
        details += _shared_site(mention)
    return Statement(mention, tuple(details))


def _shared_site(mention: Mention) -> list[Term]:
    """A place named once for several: "joint pain or swelling", "Abdomen: no masses"."""
    before, after = mention.before(3), [term for term in mention.after(7) if term.words != ("some",)]
    joined = ("or", "and")
    if (
        len(before) == 3
        and before[0].kind in joined
        and (before[1].kind, before[2].kind) == ("finding", "site")
    ):
        return before[2:]
    if (
        len(after) > 3
        and after[0].kind in joined
        and (after[1].kind, after[2].kind) == ("finding", "preposition")
    ):
        return [term for term in after[3:] if term.kind == "site"]
    opening = mention.sentence.terms[: min(mention.at, 7)]
    colon = next((at for at, term in enumerate(opening) if term.kind == "colon"), 0)
    return [term for term in opening[:colon] if term.kind == "site" or term.kind in SIDES]
