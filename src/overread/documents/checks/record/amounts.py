"""Which field a figure is about, by the words around it, and whether it agrees with that field."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from itertools import takewhile

from overread.documents.checks.record.sentence import Sentence
from overread.documents.claims import Reading
from overread.documents.comparison import Figures, reckonings, states
from overread.documents.sources.fields import Field, keys, label
from overread.language.clinical.analytes import substance_named
from overread.language.clinical.figures import Figure
from overread.language.clinical.terms import CONTENT, Term

ROUNDING = Decimal("0.05")
_REACH = 12
"""How many words before a figure may name its field."""
_ALIKE = 200
"""Fields of one name, past which a figure is said of none of them."""
_SMALL = 10
_SCALES = (5, 10, 100)


class Amounts:
    def __init__(self, fields: Sequence[Field], reading: Reading) -> None:
        self._fields = [field for field in fields if field.figures or field.value is None]
        self._has_prose = bool(reading.source.passages or reading.source.unreadable)
        self._named: dict[str, set[Field]] = defaultdict(set)
        self._of_kind: dict[str, list[Field]] = defaultdict(list)
        for field in self._fields:
            for name in field.labels | field.owner:
                self._named[name].add(field)
            for kind in {figure.kind for figure in field.figures}:
                self._of_kind[kind].append(field)
        self._prose: dict[tuple[str, str], list[Field]] = defaultdict(list)
        for fact in (fact for text in reading.prose for fact in text.mentions):
            if fact.term.figure:
                said = Field(fact.text.reference, fact.said, figures=(fact.term.figure,))
                self._prose[_context(fact.term, fact.before(_REACH), fact.after(1))].append(said)
        self._in_record = Figures(figure for field in fields for figure in field.figures)
        self._in_prose = Figures(field.figures[0] for fields in self._prose.values() for field in fields)

    @cached_property
    def _reckoned(self) -> Figures:
        return Figures(reckonings([*self._in_record.all, *self._in_prose.all]))

    def examine(self, sentence: Sentence) -> None:
        for at, term in enumerate(sentence.terms):
            if not term.figure or term in sentence.settled:
                continue
            before, after = _phrase(sentence.terms, at)
            signed = sentence.document[max(0, term.start - 2) : term.start] in (" -", "(-", " −")
            figure = replace(term.figure, numbers=(-term.figure.value,)) if signed else term.figure
            scaled = sentence.has("scale", among=before[:1]) or sentence.document[term.start - 1] == "/"
            if scaled and figure.kind == "number" and figure.value in _SCALES:  # the 5 of "4 out of 5"
                sentence.settled.add(term)
            elif bound := self._bind(sentence, at, figure, before, after):
                self._compare(sentence, term, figure, bound, before, after)
            else:
                self._unbound(sentence, term, figure, before, after)

    def _bind(
        self, sentence: Sentence, at: int, figure: Figure, before: list[Term], after: list[Term]
    ) -> list[Field]:
        """One word beside the figure names the fields. Further words narrow them down while any are left."""
        counted = after[0] if after and figure.kind == "number" and not figure.unit else None
        bound: set[Field] = set()
        if counted and sentence.names(counted):
            bound = {field for field in self._called(counted, figure) if _counts(field, label(counted))}
            if not bound and not sentence.has("measure", "scale", among=[counted]):
                return []  # it counts something that the record does not
        naming = [term for term in before if label(term) in self._named or sentence.names(term)]
        naming = [
            term
            for term in naming
            if label(term) in self._named or not sentence.has("mean", "measure", among=[term])
        ]
        for term in (*naming[:2], *after[:3]):
            bound = bound or {
                field for field in self._called(term, figure) if not field.path.endswith(".length")
            }
        # Nothing tells one nameless item of a list from another, or from the record's own figure.
        if not any(field.in_list and not field.owner for field in bound):
            for term in (*after[:1], *before, *after[1:]):
                bound = bound & self._named.get(label(term), set()) or bound
            for name in sentence.labels[max(0, at - 3 * _REACH) : at][::-1]:
                bound = {field for field in bound if name in field.owner} or bound
        near = {*map(label, (*before, *after))}
        return sorted(
            (field for field in bound if field.figures or near >= {*field.name}), key=lambda field: field.path
        )

    def _called(self, term: Term, figure: Figure) -> Iterable[Field]:
        fields = self._named.get(label(term), ())
        year = figure.kind == "number" and 1900 <= figure.value <= 2100
        for field in fields if len(fields) <= _ALIKE else ():
            kinds = {fact.kind for fact in field.figures}
            if field.value is None or (
                year if figure.kind == "number" and "date" in kinds else figure.kind in kinds
            ):
                yield field

    def _compare(
        self,
        sentence: Sentence,
        term: Term,
        figure: Figure,
        bound: list[Field],
        before: list[Term],
        after: list[Term],
    ) -> None:
        field = min(bound, key=lambda each: each.in_list)
        substance = substance_named(field.labels | field.owner)
        agreeing = [
            each
            for each in bound
            if any(states(figure, fact, rounding=ROUNDING, substance=substance) for fact in each.figures)
        ]
        exact = (
            term.stance == "yes"
            and not sentence.has("bound", "denial", among=before[:3])
            and figure.upper is None
        )
        # "For 10 years" is in a unit that the field is not known to have, except that an age is in years.
        measures = [each for each in after[:1] if sentence.has("measure", among=[each])]
        aged = "age" in field.labels
        foreign = [
            each
            for each in measures
            if label(each) not in field.labels and not (aged and each.words[0] in keys("years"))
        ]
        whole = sum(fact.kind == figure.kind for fact in field.figures) <= 1  # one figure of "135/85" is not
        if exact and whole and len(agreeing) == len(bound) and not foreign:
            sentence.agree([term], field)
            sentence.settled.update(measures)
        if agreeing or not exact or (figure.spoken and figure.value == 1):
            return
        facts = [fact for each in bound for fact in each.figures]
        worked_out = sentence.has("mean", "reckoned") or (figure.unit and figure.unit.kind == "share")
        if Figures(reckonings(facts)).state(figure, ROUNDING) or (
            worked_out and self._reckoned.state(figure, ROUNDING)
        ):
            return
        units = {fact.unit.kind if fact.unit else None for fact in facts}
        # In a unit that cannot be reached from the field's, a far-off figure may be a right conversion.
        reachable = figure.unit is None or figure.unit.kind in units or (substance and None not in units)
        converted = not reachable and not any(
            abs(each.value) < 2 * abs(figure.value) < 4 * abs(each.value) for each in facts if each.numbers
        )
        # Free text may supply what a null or a range leaves open, and tell of more items than a list holds.
        loose = (
            len(field.figures) != 1 or (field.in_list and not field.owner) or field.path.endswith(".length")
        )
        quoted = (self._has_prose and loose) or (
            self._in_prose.state(figure, ROUNDING) and (len(bound) > 1 or sentence.has("reported"))
        )
        if quoted:
            self._unbound(sentence, term, figure, before, after)
        else:
            sentence.dispute([term], field, "differs", proven=not (foreign or converted))

    def _unbound(
        self, sentence: Sentence, term: Term, figure: Figure, before: list[Term], after: list[Term]
    ) -> None:
        """What the source merely lacks may be true all the same, so it is a lead."""
        exact = term.stance == "yes" and not sentence.has("bound", "denial", among=before[:3])
        recorded, alike = self._in_record.state(figure, ROUNDING), self._of_kind[figure.kind]
        context = _context(term, before, after)
        twins = self._prose.get(context, []) if context[0] and exact else []
        if figure.kind != "number" and len(alike) == 1 and not self._prose and exact:
            if recorded:
                sentence.agree([term], alike[0])
            else:
                sentence.dispute([term], alike[0], "differs", proven=not any(map(sentence.names, before[:2])))
        elif len(twins) == 1 and not states(figure, twins[0].figures[0], rounding=ROUNDING):
            elsewhere = self._in_prose.state(figure, ROUNDING) or self._reckoned.state(figure, ROUNDING)
            sentence.dispute([term], twins[0], "differs", proven=not (twins[0].path or recorded or elsewhere))
        elif not (recorded or self._in_prose.state(figure, ROUNDING)):
            small = figure.spoken and figure.value <= _SMALL and not figure.unit
            if not small and (self._has_prose or not self._reckoned.state(figure, ROUNDING)):
                sentence.dispute(
                    [term], None, "absent-from-prose" if self._has_prose else "absent", proven=False
                )


def _phrase(terms: Sequence[Term], at: int) -> tuple[list[Term], list[Term]]:
    """The words of a figure's own phrase: those before it, nearest first, and those after it."""
    kind, earlier = terms[at].kind, terms[max(0, at - _REACH) : at][::-1]
    # What stands before a comma or an "and" belongs to the previous figure, if there is one.
    ends = (kind, "but", *(("comma", "and") if any(term.kind == kind for term in earlier) else ()))
    after = takewhile(
        lambda term: term.kind not in (kind, "but", "comma", "and", "or", "colon"), terms[at + 1 : at + 5]
    )
    return list(takewhile(lambda term: term.kind not in ends, earlier)), list(after)


def _context(term: Term, before: Sequence[Term], after: Sequence[Term]) -> tuple[str, str]:
    """What a figure in prose is about: the word before it, and its unit or the word after it."""
    subject = next((each.key for each in before if each.kind in CONTENT and not each.figure), "")
    following = next((each.key for each in after[:1] if term.kind == "number"), "")
    return subject, term.figure.unit.kind if term.figure and term.figure.unit else following or term.kind


def _counts(field: Field, name: str) -> bool:
    """Whether the field is a number of that: ``rooms``, ``room_count``, ``num_rooms``."""
    return [each for each in field.name if each not in keys("counting")][-1:] == [name]
