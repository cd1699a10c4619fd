"""Upcodes that no terminology names: a recorded condition with specifics that nothing in the source gives.

"Knee sprain" becomes "knee LCL sprain", or "knee pain" becomes "prepatellar bursitis". A long visit says a
thing in many ways, so a specific counts only if nothing like it is heard anywhere in the source.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice, pairwise

from rapidfuzz import fuzz, process

from overread.assets import terminology
from overread.documents.claims import Reading
from overread.documents.reading.diagnoses import Diagnosis, Named, english, is_graded
from overread.documents.reading.texts import MAX_COMPARED, Mention
from overread.language.clinical.diseases import Name, diseases, name_of
from overread.language.clinical.lexicon import groups, keys_listed, listed
from overread.language.clinical.terms import SIDES, Term

MAX_PHRASES = 200
_REACH = 8
"""Terms on each side of its head that a name may take up."""
_ILLS = ("finding", "diagnosis")
_ALIKE = 80
"""How like a spoken word must be, of 100, to pass for one that speech recognition garbled."""


class Phrase(Named):
    """The name of a complaint: its head noun, with what stands before it and what is tied to it."""

    @property
    def sites(self) -> set[str]:
        places = groups("diagnoses", "names", "places")
        implied = {places[word] for term in self.terms for word in term.words if word in places}
        return implied | super().sites

    @property
    def is_title(self) -> bool:
        """Whether it stands alone, as in a list of problems."""
        terms = self.mention.sentence.terms
        following = terms[len(self.terms) : len(self.terms) + 1]
        return terms[0] is self.terms[0] and all(term.kind in ("comma", "colon") for term in following)

    def name(self, term: Term) -> Name:
        return name_of(english(term, self.mention.text))


class Specifics:
    def __init__(self, reading: Reading, facts: list[Diagnosis], claims: list[Diagnosis]) -> None:
        self._reading, self._facts = reading, facts
        self._claims = {term: claim for claim in claims for term in claim.terms}
        texts = (text for text in reading.sources if text.entry and text.entry.kind == "Condition")
        heads = (_head(text.mentions) for text in texts if text.language == "en")
        self._recorded = [_phrase(head) for head in heads if head and head.term.stated][:MAX_COMPARED]

    def unsupported(self) -> Iterator[tuple[Phrase, Phrase]]:
        """Each name in the note that goes beyond a recorded one, with that one."""
        if not self._recorded or self._reading.document.language != "en":
            return
        wanted = {fact.mention.term.key for fact in self._recorded}
        heads = (
            claim
            for claim in self._reading.said
            if claim.term.stated and (claim.term.key in wanted or self._names_a_disease(claim.term))
        )
        end = 0
        for head in islice(heads, MAX_PHRASES):
            if head.term.start < end or any(map(_is_naming, head.after(1))):
                continue
            claim = _phrase(head)
            for fact in self._recorded:
                if self._narrows(claim, fact) or self._explains(claim, fact):
                    yield claim, fact
                    end = claim.span[1]
                    break

    def _names_a_disease(self, term: Term) -> bool:
        claim = self._claims.get(term)
        known = claim is not None and claim.mention.term is term and bool(claim.concepts)
        return (known or term.key in _injuries()) and term.key not in _complaints()

    def _narrows(self, claim: Phrase, fact: Phrase) -> bool:
        """The same complaint, with a structure, a grade, a cause or a complication added."""
        if claim.mention.term.key != fact.mention.term.key or claim.mention.term.key in _complaints():
            return False
        if claim.sites and fact.sites and not claim.sites & fact.sites:
            return False
        recorded = frozenset().union(*map(fact.name, fact.terms))
        first = next(
            at
            for at, term in enumerate(claim.terms)
            if claim.name(term) & recorded or term is claim.mention.term
        )
        # In running text, a word in front of the name may be a verb, or about something else.
        own = claim.terms if claim.is_title else claim.terms[first:]
        inside = claim.terms[first : claim.terms.index(claim.mention.term)]
        # A word in place of a recorded one may be the wider: "arthropod bite" for "tick bite".
        kept = frozenset().union(*map(claim.name, claim.terms)) | listed("diagnoses", "names", "plain")
        if any(term.kind == "word" and not fact.name(term) <= kept for term in fact.terms):
            own = [term for term in own if term.kind not in ("word", "site")]
        return any(self._is_new(term, claim, inside=term in inside) for term in own)

    def _explains(self, claim: Phrase, fact: Phrase) -> bool:
        """A disease where the record has only a complaint of that part, or a tear where it has a sprain."""
        head = claim.mention.term
        vague = _complaints()
        if head.key in keys_listed("diagnoses", "names", "broken"):
            vague |= keys_listed("diagnoses", "names", "stretched")
        if not (claim.is_title and self._names_a_disease(head) and fact.mention.term.key in vague):
            return False
        disease = self._claims.get(head)
        organs = (diseases().named(name_of([site, "disease"])) for site in fact.sites)
        if not (claim.sites & fact.sites or (disease and any(disease.ancestors & each for each in organs))):
            return False
        if disease and any(each.implies(disease) or disease.implies(each) for each in self._diseases):
            return False
        core = [term for term in claim.terms if claim.name(term) & disease.core] if disease else [head]
        return any(self._is_new(term, claim) for term in core if term.kind != "qualifier")

    @cached_property
    def _diseases(self) -> list[Diagnosis]:
        return [fact for fact in self._facts if fact.concepts and fact.mention.term.key not in _complaints()]

    def _is_new(self, term: Term, claim: Phrase, *, inside: bool = False) -> bool:
        """Whether it makes a name more specific, and the source has nothing like it."""
        name = claim.name(term) - listed("diagnoses", "names", "plain")
        name -= listed("diagnoses", "names", "slight")
        if term.kind == "site":
            specific = not listed("anatomy", "structures").isdisjoint(term.words)
        elif term.kind == "word":
            specific = _is_learned(term, claim, inside=inside)
        else:
            specific = term.kind in (*_ILLS, "qualifier") and term.key not in _complaints()
            specific = specific and not self._reading.find(term.key)
            name -= set(terminology("notes/anatomy")["site"])  # to hear "liver" is not to hear "cirrhosis"
        unheard = specific and bool(name) and not any(map(self._is_heard, name))
        return unheard and not self._is_abbreviated(term, claim)

    def _is_heard(self, word: str) -> bool:
        if word in self._heard or word in self._initials:
            return True
        return len(word) > 5 and bool(
            process.extractOne(word, self._sounds, scorer=fuzz.ratio, score_cutoff=_ALIKE)
        )

    def _is_abbreviated(self, term: Term, claim: Phrase) -> bool:
        """Whether the source has it by its initials: "PCL" for the posterior cruciate ligament."""
        at = claim.terms.index(term)
        runs = (
            claim.terms[start : start + size]
            for size in (3, 4)
            for start in range(max(0, at - size + 1), at + 1)
        )
        initials = ("".join(word[0] for each in run for word in each.words) for run in runs if len(run) > 2)
        return any(each in self._abbreviations for each in initials)

    @cached_property
    def _said(self) -> list[str]:
        return [word for fact in self._reading.facts for word in fact.term.words]

    @cached_property
    def _heard(self) -> Name:
        facts = self._reading.facts
        return name_of(self._said) | name_of(word for fact in facts for word in english(fact.term, fact.text))

    @cached_property
    def _abbreviations(self) -> frozenset[str]:
        return frozenset(word for word in self._said if len(word) in (3, 4))

    @cached_property
    def _initials(self) -> frozenset[str]:
        """Of words that may be a name spelled out, or letters that were spoken one by one."""
        known = diseases().vocabulary
        letters = "".join(word[0] if word in known or len(word) == 1 else " " for word in self._said)
        return frozenset(letters[at : at + size] for size in (2, 3, 4) for at in range(len(letters)))

    @cached_property
    def _sounds(self) -> list[str]:
        """A word that speech recognition does not know often comes out as two."""
        return list(self._heard | {first + second for first, second in pairwise(self._said)})


def _complaints() -> frozenset[str]:
    return keys_listed("diagnoses", "names", "complaints")


def _injuries() -> frozenset[str]:
    return keys_listed("diagnoses", "names", "stretched") | keys_listed("diagnoses", "names", "broken")


def _is_naming(term: Term) -> bool:
    inflamed = term.words[-1].endswith("itis")  # the lexicon files "epicondylitis" under its place
    return inflamed or (term.kind in ("word", "allergen", *_ILLS, "procedure") and term.words[0].isalnum())


def _is_learned(term: Term, claim: Phrase, *, inside: bool) -> bool:
    """A word of medicine, rather than of the sentence around the name. Inside a name, any word is."""
    word = term.words[-1]
    if (
        len(word) < 3
        or term.among("verb_endings", ending=True)
        or word in listed("diagnoses", "names", "harmless")
    ):
        return False
    abbreviated = claim.mention.text.text[slice(*term.span)].isupper() and not claim.quote.isupper()
    return (
        inside
        or abbreviated
        or claim.name(term) <= diseases().vocabulary
        or word.endswith(tuple(listed("diagnoses", "names", "latin")))
    )


def _head(mentions: list[Mention]) -> Mention | None:
    """The noun that a condition's name is about: the last before a comma, a preposition or the like."""
    nouns = (each for each in mentions if _is_naming(each.term) and not any(map(_is_naming, each.after(1))))
    return next((each for each in nouns if not any(term.kind == "site" for term in each.after(1))), None)


def _phrase(head: Mention) -> Phrase:
    terms, first, last = head.sentence.terms, head.at, head.at

    def belongs(at: int) -> bool:
        term = terms[at]
        named = _is_naming(term) and term.kind != "procedure"
        return (
            named
            or term.kind in (*SIDES, "site", "qualifier")
            or term.words == ("non",)
            or is_graded(terms, at)
        )

    while first > max(0, head.at - _REACH) and belongs(first - 1):
        first -= 1
    tied = False
    for at in range(head.at + 1, min(len(terms), head.at + _REACH)):
        term = terms[at]
        if " ".join(term.words) in listed("diagnoses", "names", "ties"):
            tied = True
        elif not (tied and (belongs(at) or term.kind == "determiner")):
            break
        elif (
            term.kind in (*_ILLS, "site", "qualifier")
            or term.key in _injuries()
            or diseases().named(name_of(term.words))
            or term.words == ("disease",)
        ):
            last = at
    return Phrase(head, terms[first : last + 1])
