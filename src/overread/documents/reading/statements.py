"""What is said of one finding, diagnosis or medicine: its own phrase, and every word that bears on it.

Any word may change what a sentence says. So a word bears on a statement unless it plainly belongs to
another, and what follows it bears on it until the text turns to something else.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, takewhile

from overread.documents.reading.texts import Mention
from overread.language.clinical.terms import CONTENT, LISTABLE, PLACES, SIDES, THINGS, Sentence, Term

_OPENERS = ("comma", "and", "or", "but", "clause", "ask", "any", "wh", "no", "yes")
_OWN_CLAUSE = ("clause", "yes", "no", "absent", "action", "ask", "any")
_DETAILS = PLACES | {"word", "qualifier", "narrowing", "number", "drug", "allergen"}
_PASSED = ("light", "determiner", "any", "history")
_LINKS = ("preposition", "with", "to")
_CONTEXT = 9
_REACH = 60
"""Terms on either side, in a sentence without an end, that may still bear on a statement."""
_FOLLOWING = 4


@dataclass(eq=False)
class Item:
    own: list[Term]
    """The phrase that names the thing."""
    more: list[Term] = field(default_factory=list)
    """Phrases beside it that name nothing of their own: "only as needed"."""

    @property
    def is_clause(self) -> bool:
        """It has a subject, a verb or a denial of its own, where an item of a list shares the list's."""
        leading = list(takewhile(lambda term: term.kind not in THINGS, self.own))
        return any(term.kind in _OWN_CLAUSE or term.among("having") for term in leading)


def items_of(terms: list[Term]) -> list[Item]:
    phrases: list[list[Term]] = [[]]
    filled = False
    for at, term in enumerate(terms):
        # Speech sets no commas: "any fever chills cough".
        listed_on = at > 0 and term.kind == terms[at - 1].kind and term.kind in ("finding", "drug")
        if filled and (term.kind in _OPENERS or listed_on):
            phrases.append([])
            filled = False
        phrases[-1].append(term)
        filled |= term.kind in CONTENT
    if not filled and len(phrases) > 1:
        phrases[-2:] = [phrases[-2] + phrases[-1]]
    items: list[Item] = []
    waiting: list[Term] = []
    for phrase in phrases:
        kinds = {term.kind for term in phrase} & CONTENT
        if kinds & THINGS:
            items.append(Item(phrase, waiting))
            waiting = []
        elif items and not kinds <= PLACES:  # a bare place is the next one's: "fever, chest or back pain"
            items[-1].more += [*waiting, *phrase]
            waiting = []
        else:
            waiting += phrase
    if not items:
        return [Item(terms)]
    items[-1].more += waiting
    return items


@dataclass(eq=False)
class Statement:
    mention: Mention

    @property
    def term(self) -> Term:
        return self.mention.term

    @cached_property
    def _items(self) -> list[Item]:
        return items_of(self.mention.around(_REACH))

    @cached_property
    def item(self) -> Item:
        return next(item for item in self._items if self.term in item.own or self.term in item.more)

    @cached_property
    def near(self) -> list[Term]:
        """The terms of its sentence that bear on it, and those of a line that introduces the sentence."""
        terms = [*self.item.own, *self.item.more, *self.mention.sentence.lead]
        after = False
        for item in self._items:
            if item is self.item:
                after = True
            else:
                terms += _shared(item, apart=(item if after else self.item).is_clause)
        if self.term.answer and (opener := self._opener):
            # "You said that you cough, so is there any fever?" asks only from its opener on.
            terms = [term for term in terms if term.start >= opener.start or term.limits]
        places = [term for term in self.details if term.kind in PLACES and term not in terms]
        return sorted([*terms, *places], key=lambda term: term.start)

    @property
    def _opener(self) -> Term | None:
        return next((term for term in self.mention.before(_REACH) if term.kind in ("ask", "any")), None)

    @cached_property
    def asked(self) -> list[Term]:
        """The question that it answers. A whole sentence needs less of it than a bare word does."""
        sentence = self.mention.sentence
        question = self.mention.text.before(sentence)
        if not question or not (
            question.question or any(term.kind in ("ask", "wh") for term in question.terms)
        ):
            return []
        terms = [term for term in question.terms[-_CONTEXT * 2 :] if term.kind != "wh" and not term.answer]
        if self._items[0].is_clause:
            return [term for term in terms if term.kind in ("past", "relative")]
        return terms

    @cached_property
    def reply(self) -> list[Term]:
        """What follows it while nothing else is named: an answer, "Not any more", "This was stopped"."""
        terms: list[Term] = []
        answer = self.term.answer
        if self.mention.in_long_talk and not answer and len(self.mention.after(_CONTEXT)) == _CONTEXT:
            return []  # the speaker has gone on to other things
        for sentence in self.mention.text.after(
            self.mention.sentence, _FOLLOWING, since=answer and answer[0]
        ):
            if _asks_anew(sentence) or sentence.heading != self.mention.sentence.heading:
                break
            items = items_of(sentence.terms[:_REACH])
            if not any(term.kind in THINGS for term in items[0].own):
                terms += sentence.terms[:_REACH]
                continue
            if answer == sentence.span:
                terms += [term for item in items for term in item.more]
            break
        return terms

    @property
    def answer(self) -> list[Term]:
        """The part of the reply that is said by the same speaker, or by the one who answers."""
        sentence = self.mention.sentence
        following = self.mention.text.after(sentence, _FOLLOWING) if sentence.turn else []
        ends = [each.span[1] for each in following if each.turn <= sentence.turn + 1 and not each.question]
        return [term for term in self.reply if ends and term.start < ends[-1]]

    @property
    def asks(self) -> bool:
        return self.mention.sentence.question or (self._opener is not None and self.term.stance == "open")

    @cached_property
    def details(self) -> tuple[Term, ...]:
        """The words that say where, when and of what kind it is."""
        return _details(self.mention)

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

    @cached_property
    def is_past(self) -> bool:
        """By a word, a tense or a heading, it was so and need not be so now."""
        if self.term.past or (self.term.kind != "diagnosis" and self.is_history):
            return True
        before = {later: earlier for earlier, later in pairwise(self._tensed)}
        # "I have had" and "for the last week" are not over.
        return any(
            term.is_past_tense and not before.get(term, term).among("perfect") for term in self._tensed
        )

    @property
    def _tensed(self) -> list[Term]:
        """Speech changes its tense from phrase to phrase."""
        return self.item.own if self.mention.in_long_talk else self.near

    @property
    def is_history(self) -> bool:
        return self.mention.sentence.section == "history" or any(term.kind == "history" for term in self.near)

    @property
    def is_planned(self) -> bool:
        return self.mention.sentence.section == "plan" or any(term.among("future") for term in self._tensed)

    @cached_property
    def is_asserted(self) -> bool:
        """Whether somebody is said to have it. Advice, a warning and a remedy name a finding too."""
        mention = self.mention
        if mention.text.entry or self.term.answer:
            return True
        leading = list(
            takewhile(lambda term: term.kind not in ("clause", "but", "colon"), mention.before(30))
        )
        if self.is_planned or any(term.among("advising") or term.among("conditional") for term in leading):
            return False
        governing = next(
            (term for term in leading if term.kind not in LISTABLE | SIDES | {"number", "narrowing"}), None
        )
        if governing and governing.kind == "with" and not governing.among("having"):
            return False  # "ondansetron for nausea"
        if [term.kind for term in mention.around(1)] == ["determiner", "diagnosis", "word"]:
            return False  # "the stroke clinic"
        had = self.term.cue or any(term.among("having") or term.key == "take" for term in leading[:8])
        if mention.in_long_talk:
            told = any(term.among("first_person") for term in mention.before(8))
            return bool(had or told or self.keys("site") or self.term.key == "pain")
        # With no verb of having, only a bare finding is: "Mild swelling", but not "Fever needs a visit".
        phrase = takewhile(lambda term: term.kind != "comma", leading)
        governed = any(term.kind in ("to", "preposition", "action") for term in phrase)
        return bool(had) or not (
            governed or any(term.kind == "if" or term.among("advising") for term in mention.after(12))
        )


def _shared(item: Item, *, apart: bool) -> list[Term]:
    """The terms of a neighbouring item that may be said of the whole list."""
    if apart and not any(term.kind in ("if", "wh") or term.among("conditional") for term in item.own):
        return item.more
    head = next(term for term in item.own if term.kind in THINGS)
    own = PLACES | THINGS | ({"number", "frequency", "measure"} if head.kind == "drug" else set())
    return [
        term
        for term in (*item.own, *item.more)
        if term.kind not in own and not (term.start < head.start and term.kind in ("qualifier", "but"))
    ]


def _asks_anew(sentence: Sentence) -> bool:
    opening = {term.kind for term in sentence.terms[:3]}
    asks = sentence.question or not opening.isdisjoint(("ask", "wh"))
    return (sentence.question and "wh" in opening) or (
        asks and any(term.kind in THINGS | {"word", "site"} and not term.limits for term in sentence.terms)
    )


def _details(mention: Mention) -> tuple[Term, ...]:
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
        examined = any(each.among("examining") for each in after[at + 1 : at + 2])
        if mention.sentence.turn and (examined or (placed and term.kind == "preposition")):
            break  # "no rash on your heart exam I hear..." has moved on
        if term.kind in _LINKS:
            linked = True
        elif term.kind in _DETAILS and (linked or term.kind not in ("word", "site")):
            details.append(term)
        elif term.kind not in _PASSED:
            break
    return (*details, *(() if any(term.kind == "site" for term in details) else _shared_site(mention)))


def _shared_site(mention: Mention) -> list[Term]:
    """A place named once for several: "joint pain or swelling", "Abdomen: no masses"."""
    before, after = mention.before(3), [term for term in mention.after(7) if term.kind != "light"]
    for joint in ("or", "and"):
        if [term.kind for term in before] == [joint, "finding", "site"]:
            return before[2:]
        if [term.kind for term in after[:3]] == [joint, "finding", "preposition"]:
            return [term for term in after[3:] if term.kind == "site"]
    opening = mention.sentence.terms[: min(mention.at, 7)]
    colon = next((at for at, term in enumerate(opening) if term.kind == "colon"), 0)
    return [term for term in opening[:colon] if term.kind in PLACES]
