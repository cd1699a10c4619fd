"""One line of a summary, read into its figures and its ratings."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from overread.assets import terminology
from overread.documents.checks.lab.claims import Quote, Rating, Role
from overread.documents.checks.lab.counts import is_count, is_whole
from overread.documents.checks.lab.phrasing import (
    YARDSTICKS,
    compares_amount,
    definition,
    introduces_range,
    is_predicate,
    reached,
    verb_after,
)
from overread.documents.checks.lab.row import LIMITS, RATINGS, RELATIONS, VERBS, Row, any_is
from overread.documents.checks.lab.subjects import Subject, Subjects
from overread.documents.checks.lab.terms import Line, Term
from overread.language.clinical.analytes import small_words

_SAYS = {
    "above": "high",
    "below": "low",
    "inside": "normal",
    "outside": "abnormal",
    "edge": "normal",
    "near": "normal",
}
_OTHER_BUSINESS = ("clinician", "contact", "summons", "topic")
_CZECH_AMOUNTS: dict[str, str] = terminology("lab_summary")["amounts"]["cs"]
_AMOUNTS: dict[str, str] = terminology("lab_summary")["amounts"]["en"] | _CZECH_AMOUNTS
_FRONT = 8
"""At most this many terms stand before a phrase that comes ahead of its verb."""
_PAUSES = (",", ";", ":", "(", "–", "—")


class LineReader:
    """Each method reads from a term's index, and gives the index to go on from."""

    def __init__(
        self, line: Line, subjects: Subjects, earlier: Sequence[Rating], quoted: Sequence[Quote]
    ) -> None:
        self.ratings: list[Rating] = []
        self.quotes: list[Quote] = []
        self._quoted = quoted
        self._line = line
        self._row = row = Row(line.terms)
        self._subjects = subjects
        self._normative = False
        """The line now says what a value should be, not what it is."""
        at = 0
        while at < len(line.terms):
            term = line.terms[at]
            if term.is_("analyte"):
                self._normative &= not subjects.named or row.is_(at - 1, "for", *LIMITS)
                subjects.meet(term)
            elif term.is_("turn", "yours") or term.text in (";", ")"):
                self._normative &= row.is_(at - 1, "for")
            elif term.is_("denial") and not term.used and row.text(at + 1) in _PAUSES:
                self._read_contrast(at, [*earlier, *self.ratings])
            at = max(at + 1, at if term.used else self._statement(at))
        self._read_echo([*earlier, *self.ratings])

    def _read_contrast(self, at: int, earlier: Sequence[Rating]) -> None:
        """As in "sodium is normal. Potassium is not; it is 5.7"."""
        term, clause = self._row.terms[at], self._row.clause_before(at)
        left = [each for each in self._subjects.unrated if each in clause]
        if left and earlier and not earlier[-1].figure and not earlier[-1].denied:
            term.used = True
            self.ratings.append(Rating(self._line, term.span, earlier[-1].says, True, Subject(left)))

    def _read_echo(self, earlier: Sequence[Rating]) -> None:
        """As in "and so is sodium", "sodium is too" and "but sodium is not"."""
        row, line = self._row, self._line
        since = max((rating.span[1] for rating in self.ratings), default=0)
        left = [term for term in self._subjects.unrated if term.span[0] >= since]
        if not left or not earlier:
            return
        last = max(at for at in range(len(line.terms)) if not row.is_(at, "mark"))
        denies = row.is_(last, "denial")
        also = row.text(last) in small_words("also")
        if echo := line.having("echo") or line.terms[last : last + (denies or also)]:
            echo[0].used = True
            like = earlier[-1]
            self.ratings.append(Rating(line, echo[0].span, like.says, like.denied != denies, Subject(left)))
        elif self.ratings and not self._subjects.figured >= {*left}:
            # Named after a rating, with none of its own: the rating may well be meant for it too.
            line.understood &= (
                bool(line.having("except", "contact", "explains"))
                or self.ratings[-1].subject.share != "named"
                or any(term in self.ratings[-1].subject.analytes for term in left)
            )

    def _statement(self, at: int) -> int:
        term = self._line.terms[at]
        if term.is_("figure"):
            last = self._row.range_end(at) or at + self._row.is_(at + 1, "or_beyond")
            rating = definition(self._row, at, last) if last > at else None
            return max(self._figure(at, "value"), (rating or 0) + 1)
        if term.is_(*RELATIONS):
            return self._relation(at, next(kind for kind in RELATIONS if term.is_(kind)))
        if term.text in _AMOUNTS and compares_amount(self._row, at):
            self._rate(at, at, _AMOUNTS[term.text])
        elif term.is_(*RATINGS) and not (term.is_("normal", "fine") and introduces_range(self._row, at)):
            self._rate(at, at, next(kind for kind in RATINGS if term.is_(kind)))
        elif term.text in _CZECH_AMOUNTS and self._row.is_(at + 1, "mark", "analyte"):
            if any_is(self._row.terms[:at], "copula"):  # "máte jich méně"
                self._rate(at, at, _CZECH_AMOUNTS[term.text])
        elif term.is_(*YARDSTICKS):
            self._yardstick(at)
        elif term.is_(*VERBS):
            self._affirmation(at)
        return at

    def _affirmation(self, at: int) -> None:
        """As in "it should be under 5, and it is"."""
        row = self._row
        clause, end = row.clause_before(at), at + row.is_(at + 1, "denial")
        is_bare = row.text(end + 1) in ".!" and all(term.is_("this", "plain") for term in clause)
        if not (is_bare and row.is_(at - len(clause) - 1, "joint", "turn")):
            return
        if (
            self.quotes
            and self.quotes[-1].role != "value"
            and not self._line.having("high", "low", "abnormal")
        ):
            denials = [term for term in row.terms[at : end + 1] if term.is_("denial")]
            for term in denials:
                term.used = True
            subject = self._subjects.of_rating(at, end, alarming=False)
            span = (row.terms[at].span[0], row.terms[end].span[1])
            self.ratings.append(Rating(self._line, span, "normal", bool(denials), subject))
        elif any_is(clause, "this"):
            self._line.understood = False

    def _yardstick(self, at: int) -> None:
        """It brings in the range's figures. With none to follow, "that is the usual level" is a rating."""
        row, line = self._row, self._line
        self._normative = row.terms[at].used = True
        is_of_a_result = self._subjects.named or line.having("this")
        if not is_of_a_result or any_is(row.terms[at:], "figure") or line.having(*_OTHER_BUSINESS):
            return
        clause, ahead = row.clause_before(at), row.next(at, LIMITS)
        bound = self.quotes[-1] if self.quotes and self.quotes[-1].role == "comparison" else None
        if bound and row.is_(at, *LIMITS) and row.terms[at - len(clause) - 2] is bound.terms[0]:
            # "Under 70, the lowest normal value"
            bound.role = "upper" if row.is_(at, "upper") else "lower" if row.is_(at, "lower") else "limit"
            return
        if any_is(clause, "above", "below", "outside", "inside") or row.is_(ahead, "transitive"):
            return
        if row.text(at - 1) == "z" and row.is_(ahead, "abnormal"):
            return  # "z normy nevybočuje" is rated by its verb
        stops = row.text(ahead) in ".,;!" or row.is_(ahead, "turn", "joint")
        tail = ("plain", "test", *LIMITS, *(("both", "this", "to") if any_is(clause, "what") else ()))
        ends = stops and all(term.is_(*tail) for term in row.terms[at + 1 : ahead])
        if (
            ends
            and all(term.kinds for term in clause[-2:])
            and (self._subjects.has_figure or any_is(clause, "this", *VERBS))
        ):
            self._rate(at, at, "normal")
        else:
            line.understood = False

    def _relation(self, at: int, kind: str) -> int:
        row = self._row
        ahead = row.next(at)
        if (
            (
                kind in ("above", "below", "outside")
                or row.is_(at, "transitive")
                or row.text(at) in small_words("within")
                or (kind == "inside" and any_is(row.terms[:at], *LIMITS))
            )
            and row.is_(at + 1, "stands_in")
            and (row.text(at + 2) == "level" or not row.is_(at + 2, *LIMITS, "test", "time"))
            and not (row.text(at) == "over" and any_is(row.clause_before(at), "contact", "summons"))
        ):
            # "Below it" is below the bound or the range just spoken of.
            says = "normal" if row.text(at) == "do" else _SAYS[kind]
            self._rate(at, at + 1, says, self._last_bound() if says in ("high", "low") else None)
            return at + 2
        if row.text(at) == "od" and row.is_(ahead, *YARDSTICKS):
            # "Od normy" gives no direction. The verb does: "se od normy neodchyluje".
            beside = [*row.clause_before(at), *row.terms[ahead : row.next(ahead) + 1]]
            self._line.understood &= any_is(beside, "abnormal")
            row.terms[at].used = row.terms[ahead].used = True
            return ahead + 1
        follows_value = row.is_(at - 1, "figure") or self._subjects.has_figure
        if kind == "edge" and follows_value and row.is_(at + 1, "figure"):
            return self._figure(at + 1, "limit")  # "1,6 při horní hranici 0,78"
        if (
            row.is_(ahead, "figure")
            and not row.is_(ahead - 1, "by")
            and not (ahead > at + 2 and row.is_(ahead - 1, "at"))
        ):
            return self._relation_to_figure(at, ahead, kind)
        if kind in ("above", "below", "outside") and row.is_(ahead, "edge"):
            row.terms[ahead].used = True  # "over the top of the range"
            ahead = row.next(ahead)
        if not row.is_(ahead, *YARDSTICKS):
            self._bare_relation(at, kind)
            return at
        # In "resulted in normal sodium", the "in" relates nothing.
        if kind == "inside" and not row.is_(ahead, *LIMITS) and row.is_(row.next(ahead), "analyte"):
            return at
        end = ahead
        while row.is_(row.next(end), *YARDSTICKS):
            end = row.next(end)
        for part in row.terms[at : end + 1]:
            part.used |= part.is_(*YARDSTICKS, *RELATIONS)
        # "The top of the range is 100" and "should be within the range of 1 to 5" rate nothing.
        defines = (
            row.is_(end + 1, "copula")
            if kind == "edge"
            else self._normative and row.is_(row.next(end), "figure")
        )
        if kind != "near" and not defines:
            self._relation_to_limit(at, ahead, end, kind)
        self._normative = True
        return end + 1

    def _bare_relation(self, at: int, kind: str) -> None:
        row = self._row
        term = row.terms[at]
        limit_first = any(
            t.is_(*LIMITS, "edge") or t.text in small_words("the_limit") for t in row.clause_before(at)
        )
        if term.is_("transitive") and limit_first:
            # Czech may put the limit first: "normu nepřekračuje".
            self._rate(at, at, reached(self._row, at, row.clause_before(at)) or _SAYS[kind])
        elif kind == "edge" and row.text(at + 1) in ".,;!":
            self._rate(at, at, "normal")  # "leží na horní hranici"
        elif term.is_("transitive") and kind != "inside":
            self._line.understood = False  # "higher than last time": the panel does not hold that
        elif kind != "near" and is_predicate(self._row, at):
            ends = row.text(at + 1 + row.is_(at + 1, "this", "plain")) in ".,;!"
            # "Your results are in" and "it is in the blood" rate nothing.
            term.used |= ends and term.text == "in" and any_is(row.clause_before(at), "all", "test", "group")
            if (
                ends
                and not any_is(row.clause_before(at), "all", "test")
                and row.text(at) not in small_words("in")
            ):
                self._rate(at, at, _SAYS[kind])  # "yours is above that"

    def _last_bound(self) -> Term | None:
        """The limit last quoted, if no other analyte has been named since."""
        limits = [quote for quote in (*self._quoted, *self.quotes)[-2:] if quote.role != "value"]
        if not limits or limits[-1].role not in ("upper", "lower", "limit"):
            return None
        theirs = {result for term in limits[-1].subject.analytes for result in term.results}
        is_same = all(theirs.issuperset(term.results) for term in self._subjects.named[-1:])
        return limits[-1].terms[0] if is_same else None

    def _relation_to_limit(self, at: int, limit: int, end: int, kind: str) -> None:
        row = self._row
        figure = row.next(end)
        single = row.is_(figure, "figure") and row.range_end(figure) is None
        single &= not row.is_(figure - 1, "at", "by")
        if row.text(at) == "do":
            self._rate(at, end, "normal")
        elif kind in ("above", "below") and single:
            self._rate(at, end, _SAYS[kind], row.terms[figure])
        elif says := reached(self._row, at, row.terms[limit : limit + 1]):
            self._rate(at, end, says)
        elif kind == "above" and row.is_(limit, "lower"):
            self._rate(at, end, "not low")
        elif kind == "below" and row.is_(limit, "upper", "ceiling"):
            self._rate(at, end, "not high")
        else:
            self._rate(at, end, _SAYS[kind])

    def _relation_to_figure(self, at: int, figure: int, kind: str) -> int:
        row = self._row
        row.terms[at].used = True
        if row.is_(figure + 1, "time") or is_count(row, figure, named=bool(self._subjects.named)):
            return figure
        if (rating := definition(self._row, at, row.range_end(figure) or figure)) is not None:
            # "Under 100 is normal" and "over 100 is high" both quote the upper limit.
            is_upper = (kind == "below") == row.is_(rating, "normal", "fine", "norm", "range")
            self._figure(figure, "upper" if is_upper else "lower")
            return rating + 1
        if (end := row.range_end(figure)) is not None:
            opens = row.text(at) == "od"
            if not (self._normative or row.text(at - 1) == "(" or (opens and not row.is_(at - 1, *VERBS))):
                self._rate(at, end, "normal" if opens else _SAYS[kind])
            return self._figure(figure, "range")
        if kind == "inside" and row.is_(at, "transitive") and self._normative:
            return self._figure(figure, "lower")  # "it has to reach 30"
        if kind not in ("above", "below"):
            return self._figure(figure, "value")
        # A bound that stands beside the value, as in "92 (<100)", is its range.
        beside = row.text(at - 1) in ("(", "|") and self._subjects.has_figure and len(row.text(at)) < 3
        if self._normative or beside:
            denials = [term for term in row.clause_before(at) if term.is_("denial") and not term.used]
            for term in denials:
                term.used = True  # "it should not be over 5"
            return self._figure(figure, "upper" if (kind == "below") != bool(denials) else "lower")
        self._rate(at, figure, _SAYS[kind], row.terms[figure])
        return self._figure(figure, "comparison")

    def _figure(self, at: int, role: Role) -> int:
        row = self._row
        end = row.range_end(at)
        last = at if end is None else end
        terms = [row.terms[at]] if end is None else [row.terms[at], row.terms[end]]
        if not terms[-1].unit and row.is_(last + 1, "time"):
            for term in terms:
                term.kinds = {"time"}
        elif is_count(row, at, named=bool(self._subjects.named)):
            terms[0].kinds = {"total", "count"} if is_whole(row, at) else {"count", "some"}
        else:
            terms[0].unit = terms[0].unit or terms[-1].unit
            role = "range" if end is not None else self._role_of(at) if role == "value" else role
            if (
                role == "value"
                and row.is_(at - 1, "joint")
                and self.quotes
                and self.quotes[-1].terms[-1] is row.terms[at - 2]
            ):
                role = self.quotes[-1].role  # "above 56 and 40"
            subject = self._subjects.of_figure(at, normative=self._normative)
            self.quotes.append(Quote(self._line, terms, role, subject, approximate=row.is_(at - 1, "about")))
            if role == "value":
                self._subjects.figured.update(subject.analytes)
        return last + 1

    def _role_of(self, at: int) -> Role:
        row = self._row
        if row.is_(at + 1, "or_beyond"):
            row.terms[at + 1].used = True
            return "upper" if row.is_(at + 1, "below") else "lower"
        is_placed = self._subjects.has_figure or not self._subjects.named or row.is_(at + 1, "points_of")
        if row.is_(row.next(at), "above", "below") and is_placed and not row.is_(at - 1, *LIMITS):
            return "distance"
        clause = row.clause_before(at)
        if row.is_(at - 1, "by") and any_is(clause, "above", "below", "outside", "high", "low", "abnormal"):
            return "distance"
        if any_is(clause, "measured") and not any_is(clause, *YARDSTICKS):
            return "value"  # "pod dolní mezí, naměřili jsme 3,1"
        if not self._normative or (row.is_(at - 1, "at") and not self._subjects.has_figure):
            return "value"
        if row.text(at - 1) in (",", "(") and self._subjects.named and not self._subjects.has_figure:
            return "limit"  # in "it is under the upper limit (4.2)", the figure may be the value
        side = next((t for t in reversed(row.terms[:at][-6:]) if t.is_("upper", "lower", "figure")), None)
        return "limit" if not side or side.is_("figure") else "upper" if side.is_("upper") else "lower"

    def _rate(self, at: int, end: int, says: str, figure: Term | None = None) -> None:
        row = self._row
        clause = row.clause_before(at)
        row.terms[at].used = True
        is_verb = row.text(at) == "lower" and row.is_(at - 1, "to", "foretells", "explains")
        if is_verb or any_is(clause, "if", "supposes"):
            self._line.understood = False
            return
        is_fronted = row.is_(at, *RELATIONS) and len(clause) <= _FRONT and not any_is(clause, *VERBS)
        tail = row.clause_after(end) if is_fronted else ()
        trailing = verb_after(self._row, end, tail)
        governed = [*takewhile(lambda term: term.text != ":", reversed(clause))]
        denials = [term for term in (*governed, *trailing) if term.is_("denial") and not term.used]
        continues = (
            all(term.kinds == {"plain"} for term in clause)
            and row.text(at - len(clause) - 1) in small_words("nor")
            and self.ratings
            and self.ratings[-1].denied
        )
        for term in denials:
            term.used = True
        spans = [term.span for term in (row.terms[at], row.terms[end], *denials)]
        subject = self._subjects.of_rating(
            at, end, alarming=says in ("high", "low", "abnormal") and not denials
        )
        span = (min(spans)[0], max(spans)[1])
        # A denial may be of an unknown word, and "the low end" may be of the range or beyond it.
        misreads = denials and any(not term.kinds and span[0] < term.span[0] for term in governed)
        misreads = misreads or any(not verb.kinds for verb in tail[-1:])
        if misreads or (at == end and row.is_(at, "vague")):
            subject = replace(subject, doubtful=True)
        self.ratings.append(Rating(self._line, span, says, bool(denials or continues), subject, figure))
