"""The diagnoses that a text names, and how two of them compare."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from overread.documents.reading.texts import Mention, Text
from overread.domain.values import Span
from overread.language.clinical.diseases import Name, diseases, name_of
from overread.language.clinical.lexicon import listed, words_of
from overread.language.clinical.terms import CONDITIONS, SIDES, Sentence, Term

_LONGEST = 7
_NAMING = CONDITIONS | {"word", "site", "qualifier", "allergen", "drug", "number", "narrowing"}
_JOINING = ("preposition", "with", "determiner", "to")
_GRADED = ("type", "stage", "grade", "class")


@dataclass(eq=False)
class Named:
    mention: Mention
    """The last term of its name."""
    terms: list[Term]
    """Its name with the words that qualify it."""

    @property
    def span(self) -> Span:
        return self.terms[0].start, self.terms[-1].end

    @property
    def quote(self) -> str:
        return self.mention.text.text[slice(*self.span)]

    @property
    def sites(self) -> set[str]:
        return {term.key for term in self.terms if term.kind == "site"}


@dataclass(eq=False)
class Diagnosis(Named):
    core: Name
    concepts: frozenset[str]
    words: Name

    @property
    def stated(self) -> bool:
        return self.mention.term.stated

    @cached_property
    def ancestors(self) -> frozenset[str]:
        # One terminology may know the whole name, and another only a part of it.
        known, text = diseases(), self.mention.text
        parts = (known.named(name_of(english(term, text))) for term in self.terms if term.kind == "diagnosis")
        inside = frozenset().union(*parts) if len(self.terms) > 1 else frozenset()
        return (known.ancestors(self.concepts | inside) | inside) - self.concepts

    @property
    def is_whole(self) -> bool:
        """Whether it is all that its text names, as a recorded condition should be."""
        return self.words | {"disease"} >= _all_words(self.mention.text, self.mention.sentence)

    def is_kind_of(self, other: "Diagnosis") -> bool:
        """By the terminologies alone. Where they disagree on the direction, neither is."""
        return bool(other.concepts & self.ancestors) and not self.concepts & other.ancestors

    def implies(self, other: "Diagnosis") -> bool:
        """Whether to have this is to have the other, whatever qualifies that one's name."""
        if other.core <= self.words:
            return True
        if self.core < other.core and other.core - self.core - _harmless():
            return False  # terminologies file many a narrower name as a synonym
        return self.is_kind_of(other) or (bool(self.concepts & other.concepts) and not other.is_kind_of(self))


def _harmless() -> frozenset[str]:
    return listed("diagnoses", "names", "harmless") | {"disease", "headache"}


def english(term: Term, text: Text) -> tuple[str, ...]:
    """A term's words as the terminologies would spell them."""
    if term.kind == "number":
        return (term.key,)
    translated = term.kind in ("diagnosis", "qualifier") or (text.language == "cs" and term.kind != "word")
    return words_of(term.key) if translated else term.words


def find_diagnoses(text: Text, recorded: Sequence[Name] = ()) -> Iterator[Diagnosis]:
    """``recorded`` are the names of the patient's conditions, which no terminology need know."""
    for sentence in text.sentences:
        terms, at = sentence.terms, 0
        while at < len(terms):
            end, core, concepts = _longest_name(terms, at, text)
            if (found := _recorded_name(terms, at, text, recorded)) and found[0] > end:
                end, core, concepts = *found, diseases().named(found[1])
            if not core:
                at += 1
                continue
            first, after = _qualified(terms, at, end, text)
            named = terms[first:after]
            words = name_of(
                word
                for term in named
                if term.kind not in (*SIDES, "determiner")
                for word in english(term, text)
            )
            if words & listed("diagnoses", "names", "cancers"):
                words |= name_of(["cancer"])
            yield Diagnosis(
                Mention(text, sentence, end - 1, terms[end - 1]), named, core, concepts, words | core
            )
            at = end
        if text.entry and text.entry.kind == "Condition":
            yield from _whole(text, sentence)


def _all_words(text: Text, sentence: Sentence) -> Name:
    return name_of(word for term in sentence.terms if term.kind in _NAMING for word in english(term, text))


def _whole(text: Text, sentence: Sentence) -> Iterator[Diagnosis]:
    """A recorded condition is a diagnosis, whether or not a terminology knows its name."""
    terms = [term for term in sentence.terms if term.kind in _NAMING]
    name = _all_words(text, sentence)
    if sentence.terms[-2:][0].words == ("disorder",) and len(name) > 2:  # SNOMED CT's "(disorder)"
        name -= {"disease"}
    if name and not diseases().named(name):
        mention = Mention(text, sentence, sentence.terms.index(terms[-1]), terms[-1])
        yield Diagnosis(mention, terms, name, frozenset(), name)


def _recorded_name(
    terms: list[Term], start: int, text: Text, recorded: Sequence[Name]
) -> tuple[int, Name] | None:
    """The end of the longest recorded name that starts here, and that name."""
    best, words = None, frozenset[str]()
    for at in range(start, min(len(terms), start + 2 * _LONGEST)):
        if terms[at].kind in _NAMING:
            more = words | name_of(english(terms[at], text))
            if more and more != words and more in recorded:
                best = at + 1, more
            words = more
        elif terms[at].kind not in (*_JOINING, *SIDES, "and", "comma"):
            break
        if not words or not any(words <= name for name in recorded):
            break
    return best


def _longest_name(terms: list[Term], start: int, text: Text) -> tuple[int, Name, frozenset[str]]:
    """The end of the longest known name that starts here, its words and its concepts."""
    known = diseases()
    best: tuple[int, Name, frozenset[str]] = start, frozenset(), frozenset()
    spelled: Name = frozenset()
    translated: Name = frozenset()
    for at in range(start, min(len(terms), start + _LONGEST)):
        term = terms[at]
        if term.kind not in _NAMING and term.words != ("non",):
            joins = (term.kind in _JOINING and not term.among("settings")) or term.among("filling")
            # An index writes "anemia, sickle cell"; a list of two diagnoses is no such name.
            inverted = term.kind == "comma" and not any(
                each.kind in CONDITIONS for each in terms[at + 1 : at + 2]
            )
            if at == start or not (joins or inverted):
                break
            continue
        if at > start and name_of(english(term, text)) <= translated:
            continue
        spelled, translated = spelled | name_of(term.words), translated | name_of(english(term, text))
        if not (spelled <= known.vocabulary or translated <= known.vocabulary):
            break
        if name := next((name for name in (translated, spelled) if known.named(name)), None):
            best = at + 1, name, known.named(name)
    return best


def _qualified(terms: list[Term], first: int, after: int, text: Text) -> tuple[int, int]:
    """The name widened by what qualifies it: "severe ...", "..., stage 3", "... with neuropathy"."""
    start, end, link = first, after, ""
    # In "home diabetes supplies" the word in front belongs to what follows.
    heads = not any(
        term.kind == "word" and not _qualifies(terms, after, text) for term in terms[after : after + 1]
    )
    while start > max(0, first - 5) and (
        _qualifies(terms, start - 1, text) or (heads and _modifies(terms, start - 1, text))
    ):
        start -= 1
    if _is_eponym(terms, start, text):
        start -= 2
    for at in range(after, min(len(terms), after + 9)):
        term = terms[at]
        heads_another = any(each.kind in CONDITIONS | {"word"} for each in terms[at + 1 : at + 2])
        if term.among("settings") or term.stance != terms[after - 1].stance != "no":
            break
        if term.kind in ("with", "preposition", "comma"):
            link = "" if term.kind == "comma" else term.kind
        elif (
            is_graded(terms, at)
            or (term.kind == "qualifier" and (link == "with" or not heads_another))
            or (term.kind in CONDITIONS and link == "with" and term.kind != "procedure")
            or (link == "with" and _is_complication(term))
            or (term.kind == "site" and link)
            or (
                not heads_another
                and not link
                and _qualifies(terms, at, text)
                and terms[at - 1].kind != "site"
            )
        ):
            end = at + 1
        elif term.key not in _GRADED and not (
            (link or term.kind in SIDES)
            and (
                term.kind == "determiner"
                or term.among("filling")
                or _qualifies(terms, at, text)
                or _modifies(terms, at, text)
            )
        ):
            break
    return start, end


def _is_eponym(terms: list[Term], at: int, text: Text) -> bool:
    """Whether a kind of it is named in front: "Hashimoto's hypothyroidism", but not "Wilson's diabetes"."""
    if at < 2 or terms[at - 1].words != ("'s",):
        return False
    known = diseases()
    kinds = known.named(name_of([*terms[at - 2].words, "disease"]))
    return bool(known.ancestors(kinds) & known.named(name_of(english(terms[at], text))))


def _is_complication(term: Term) -> bool:
    name = name_of(term.words)
    known = bool(diseases().named(name)) or not name.isdisjoint(listed("diagnoses", "names", "complications"))
    return term.kind == "word" and known


def _modifies(terms: list[Term], at: int, text: Text) -> bool:
    """An unlisted word that narrows the name after it: "seropositive", "MRSA", "catheter-associated"."""
    term = terms[at]
    word = term.words[-1]
    if text.language != "en" or term.kind not in ("word", "drug") or word in _harmless() or len(word) < 3:
        return False
    if term.stance == "no":  # "non-healing"
        return False
    if term.kind == "word" and word in listed("diagnoses", "names", "modifiers"):
        return True
    if "-" in (text.text[term.start - 1 : term.start], text.text[term.end : term.end + 1]):
        return not any(each.words[-1] in _harmless() for each in terms[at + 1 : at + 2])
    line = text.text[max(0, term.start - 20) : term.end + 20]
    abbreviated = (
        text.text[term.start : term.end].isupper() and not line.isupper() and word in diseases().vocabulary
    )
    return term.kind == "word" and (
        abbreviated or (len(word) > 8 and word.endswith(tuple(listed("diagnoses", "names", "learned"))))
    )


def is_graded(terms: list[Term], at: int) -> bool:
    """The "3" of "stage 3" or of "3. stadium", and the "b" of "3b"."""
    near = terms[max(0, at - 2) : at + 2]
    small = terms[at].kind == "number" or (
        len(terms[at].words[0]) <= 4 and terms[at].words[0].strip("iv") in ("", "a", "b", "c")
    )
    return small and any(term.key in _GRADED for term in near if term is not terms[at])


def _qualifies(terms: list[Term], at: int, text: Text) -> bool:
    term = terms[at]
    if term.kind in ("qualifier", "site") or term.kind in SIDES or is_graded(terms, at):
        return True
    word = term.words[-1]
    if term.kind == "diagnosis" or term.key == "metastasis":
        return word.endswith(tuple(listed("diagnoses", "names", "adjectives"))) or text.language == "cs"
    if term.kind != "word" or word in _harmless():
        return False
    if text.language == "cs":
        return word.endswith(tuple(listed("diagnoses", "names", "czech_adjectives")))
    return word in diseases().vocabulary and word.endswith(tuple(listed("diagnoses", "names", "adjectives")))
