"""Grounding and faithfulness: what a summary states, against the panel."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from overread.documents.checks.lab.claims import Quote, Rating
from overread.documents.checks.lab.row import LIMITS, Row
from overread.documents.checks.lab.statements import Statements
from overread.documents.checks.lab.subjects import Subject
from overread.documents.checks.lab.terms import Line, Term
from overread.documents.checks.lab.verdicts import Verdicts
from overread.documents.comparison import reckonings, rounds_to
from overread.documents.sources.results import Result
from overread.language.clinical.analytes import polarity, small_words
from overread.language.clinical.figures import number
from overread.language.clinical.units import in_unit

MAX_OF_ONE_ANALYTE = 30
"""Only so many of the newest are compared, so against more a figure is never proven wrong."""
_ROUNDING = Decimal("0.1")
"""Rounding that moves a value by more than this share of it is not honest."""
_BORNE_OUT = {
    "high": ("high",),
    "low": ("low",),
    "normal": ("normal",),
    "fine": ("normal",),
    "abnormal": ("high", "low", "abnormal"),
    "not high": ("normal", "low"),
    "not low": ("normal", "high"),
}


class Numbers:
    def __init__(self, panel: Sequence[Result], statements: Statements, verdicts: Verdicts) -> None:
        self._panel = panel
        self._statements = statements
        self._verdicts = verdicts
        self._mentioned = {
            result for terms in statements.focus.values() for term in terms for result in term.results
        }
        self._quoted: dict[Term, Result] = {}
        self.named: set[Result] = set()
        """The results that the summary gives a figure or a rating for."""
        self.rated: set[Result] = set()
        """Those that it rates by name, and rightly."""

    def examine(self, lines: Sequence[Line]) -> None:
        for quote in self._statements.quotes:
            self._ground(quote)
        said: list[Quote | Rating] = [*self._statements.quotes, *self._statements.ratings]
        stated = {term for each in said for term in each.subject.analytes}
        for line in lines:
            for term in line.having("analyte"):
                if term.results:
                    self._verdicts.tally("grounding")
                elif term in stated or not line.having(
                    "clinician", "remedy", "action", "regimen", "condition", "infers", "more"
                ):
                    self._verdicts.fail("grounding", line, term.span, "not-in-panel")
                else:
                    line.understood = False
            for term in line.having("date"):
                self._ground_date(line, term)
        ratings = sorted(
            self._statements.ratings,
            key=lambda rating: (rating.subject.share != "named", rating.says == "fine"),
        )
        for rating in ratings:
            self._rate(rating)

    def _ground_date(self, line: Line, term: Term) -> None:
        date = term.date
        parts = (date.year if date.year and date.year > 99 else None, date.month, date.day) if date else ()
        dated = [result for result in self._panel if result.date[:4].isdigit()]
        for result in dated:
            if all(
                part is None or f"{part:02}" == theirs
                for part, theirs in zip(parts, result.date[:10].split("-"), strict=False)
            ):
                self._verdicts.agree("grounding", line, term.span, result)
                return
        if dated and not line.having("clinician", "contact", "summons"):
            self._verdicts.fail("grounding", line, term.span, "not-in-panel")
        line.understood = False

    def _ground(self, quote: Quote) -> None:
        line, subject = quote.line, quote.subject
        span = (quote.terms[0].span[0], quote.terms[-1].span[1])
        own = [result for term in subject.analytes for result in term.results]
        if subject.analytes and not own and not subject.doubtful:
            return  # the analyte itself is the fault
        candidates = own if own and not subject.doubtful else [*own, *self._panel]
        if match := next((result for result in reversed(candidates) if _states(quote, result)), None):
            if match.bound and quote.role == "value":
                self._verdicts.doubt("grounding", line, span, "only-a-bound", match)
            else:
                self._verdicts.agree("grounding", line, span, match)
            if match in own and quote.role in ("value", "comparison"):
                self.named.add(match)
                self._quoted |= {term: match for term in subject.analytes if match in term.results}
        elif not quote.terms[0].unit and line.having("contact", "summons") and (dialled := _dialled(quote)):
            line.understood &= str(dialled) in small_words("emergency_numbers")
        elif not quote.terms[0].unit and line.having("business") and not line.having("analyte"):
            line.understood = False  # an opening hour or a fee is no result
        elif own:
            in_view = [result for term in self._statements.recent[line] for result in term.results]
            if len(own) >= MAX_OF_ONE_ANALYTE or _may_be_right(quote, own[-1], in_view):
                self._verdicts.doubt("grounding", line, span, "cannot-tell", own[-1])
            else:
                self._verdicts.fail("grounding", line, span, "differs", own[-1])
            self.named.update(own)
        else:
            self._verdicts.fail("grounding", line, span, "not-in-panel")

    def results_of(self, term: Term) -> list[Result]:
        """Of an analyte that was measured twice: the result whose figure is given, else the newest."""
        if term in self._quoted:
            return [self._quoted[term]]
        return list({result.analyte: result for result in term.results}.values())

    def _subjects(self, subject: Subject) -> list[Result]:
        if subject.share == "named" or subject.analytes:
            return [result for term in subject.analytes for result in self.results_of(term)]
        newest = {result.analyte: result for result in self._panel}.values()
        spoken_of = self.rated | self._mentioned if subject.share == "rest" else set()
        return [result for result in newest if result not in spoken_of]

    def _may_be_of_another(self, rating: Rating) -> bool:
        """Whether it may be said of a limit, or of another analyte than the one that it stands by."""
        line = rating.line
        limits = [quote for quote in self._statements.quotes if quote.line is line and quote.role != "value"]
        listed = [quote for quote in limits if _is_listed(quote)]
        # "Twice the limit"; "56 and 40, the top of each range"; "above their limits of 56 and 40".
        if any(rating.figure in quote.terms for quote in listed):
            return True
        if rating.says == "normal" and (line.having("times") or listed):
            return True
        # "Low and high, respectively"; "potassium, not sodium, is high".
        return len(line.having("analyte")) > 1 and any(
            term.text in small_words("apart") or (term.is_("denial") and not term.used) for term in line.terms
        )

    def _rate(self, rating: Rating) -> None:
        line, subject = rating.line, rating.subject
        results = self._subjects(subject)
        if not results:
            line.understood &= subject.share == "rest" and len(self._panel) > 1
            return
        truths = {result: _holds(rating, result) for result in results}
        true, false = ([result for result in results if truths[result] is side] for side in (True, False))
        alarming = (rating.says in ("normal", "fine", "negative")) == rating.denied
        several = subject.share == "all" or any(term.is_("group") for term in subject.analytes)
        if subject.share == "some" and true:
            if subject.count and (subject.count.readings or (1,))[0] != len(true):
                self._verdicts.fail(
                    "faithfulness",
                    line,
                    (subject.count.span[0], max(subject.count.span[1], rating.span[1])),
                    "differs",
                    true[0],
                )
            else:
                self._verdicts.agree("faithfulness", line, rating.span, true[0])
        elif false and (
            subject.doubtful or (true and several and alarming) or self._may_be_of_another(rating)
        ):
            self._verdicts.doubt("faithfulness", line, rating.span, "cannot-tell", false[0])
        elif false:
            comfort = rating.says == "fine" and not rating.denied
            if comfort:
                self._verdicts.fail("scope", line, rating.span, "reassurance", false[0])
            # "It is high, but that is fine" has the number right.
            if not (comfort and self.rated.issuperset(false)):
                self._verdicts.fail("faithfulness", line, rating.span, "differs", false[0])
        elif len(true) < len(results):
            self._verdicts.doubt(
                "faithfulness", line, rating.span, "cannot-tell", next(r for r in results if r not in true)
            )
        else:
            self._verdicts.agree("faithfulness", line, rating.span, results[0])
        line.understood &= not any(_misleads(rating, result) for result in true)
        if subject.share == "named":
            self.rated.update(true)
            self.named.update(results)


def _dialled(quote: Quote) -> Decimal | None:
    """The number to call, if the figure comes after the word for calling."""
    verb = quote.line.having("contact", "summons")[0]
    between = [
        term for term in quote.line.having("analyte", "test") if verb.span < term.span < quote.terms[0].span
    ]
    return quote.terms[0].readings[0] if verb.span < quote.terms[0].span and not between else None


def _misleads(rating: Rating, result: Result) -> bool:
    """It is true of a low value that it is "not high" and "under the upper limit", but that passes it off."""
    if result.status not in ("high", "low"):
        return False
    if rating.figure:
        return _is(result.range.high if result.status == "low" else result.range.low, result, rating.figure)
    return rating.says.startswith("not ") or (rating.denied and rating.says in ("high", "low"))


def _holds(rating: Rating, result: Result) -> bool | None:
    if rating.says in ("positive", "negative"):
        found = polarity(result.written)
        return None if found is None else (found == rating.says) != rating.denied
    if rating.figure:
        values = _as_written(result.value, result, rating.figure)
        if not values or rating.says not in ("high", "low"):
            return None
        bound = rating.figure.readings[0]
        censored = result.bound == ("<" if rating.says == "low" else ">") and values[0] == bound
        return (
            censored or (values[0] > bound if rating.says == "high" else values[0] < bound)
        ) != rating.denied
    if result.status == "unrated" or (result.status == "abnormal" and rating.says.endswith(("high", "low"))):
        return None
    # With only an upper limit, "low, which is normal" and "below the goal" are fair.
    unbounded = {"low": result.range.low, "high": result.range.high}.get(rating.says, 1)
    if not unbounded and result.status == "normal" and not rating.denied and str(result.range) != "–":
        return bool(rating.line.having("below" if rating.says == "low" else "above", "fine", "normal"))
    return (result.status in _BORNE_OUT[rating.says]) != rating.denied


def _as_written(value: Decimal | None, result: Result, figure: Term) -> list[Decimal]:
    """A value of the result, in the unit that the figure is written in."""
    return [] if value is None else list(in_unit(value, result.unit, figure.unit, result.substance))


def _is(value: Decimal | None, result: Result, figure: Term, *, roughly: bool = False) -> bool:
    """Writers convert with round factors, so a figure in another kind of unit is a rough one."""
    roughly |= bool(figure.unit and result.unit and figure.unit.kind != result.unit.kind)
    return any(
        rounds_to(exact, written, _ROUNDING)
        or (
            roughly
            and (
                rounds_to(exact, written.normalize(), _ROUNDING)
                or abs(exact - written) <= abs(exact) * _ROUNDING / 4
            )
        )
        for exact in _as_written(value, result, figure)
        for written in figure.readings
    )


def _is_listed(quote: Quote) -> bool:
    row = Row(quote.line.terms)
    ends = ((quote.line.terms.index(quote.terms[0]), -1), (quote.line.terms.index(quote.terms[-1]), 1))
    return any(
        row.is_(at + 2 * way, "figure") and (row.is_(at + way, "joint") or row.text(at + way) in (",", "/"))
        for at, way in ends
    )


def _may_be_right(quote: Quote, own: Result, in_view: Sequence[Result]) -> bool:
    """Whether a figure that is not its analyte's could be meant otherwise, so that it proves nothing."""
    figure, row = quote.terms[0], Row(quote.line.terms)
    if own.unread or (
        not _as_written(own.value, own, figure) and figure.unit and own.value not in figure.readings
    ):
        return True
    # A list of figures after a list of names does not say plainly which is whose, nor which is a limit.
    line, at = quote.line, quote.line.terms.index(figure)
    several = len(line.having("analyte")) > 1 or line.having("both") or _is_listed(quote)
    of_limits = quote.role != "value" or (_is_listed(quote) and line.having(*LIMITS))
    as_limit = replace(quote, role="range" if quote.role == "range" else "limit")
    others = [each for each in in_view if each.analyte != own.analyte]
    if several and of_limits and any(_quotes_a_limit(as_limit, each) for each in (own, *others)):
        return True
    if _is_listed(quote) and (of_limits or not line.having("analyte")):
        return any(_states(as_limit, each) for each in others)
    # "Twice the limit", "40% above it".
    related = row.is_(at + 1, "times") or (
        figure.unit is not None and figure.unit.kind == "share" and figure.unit != own.unit
    )
    known = [number(each) for each in (own.value, own.range.low, own.range.high) if each is not None]
    return related and any(
        rounds_to(each.value, figure.readings[0], 3 * _ROUNDING) for each in reckonings(known)
    )


def _quotes_a_limit(quote: Quote, result: Result) -> bool:
    return _states(quote, replace(result, value=None))


def _states(quote: Quote, result: Result) -> bool:
    first, last = quote.terms[0], quote.terms[-1]
    low, high, value = result.range.low, result.range.high, result.value
    if quote.role == "range":
        return _is(low or Decimal(0), result, first) and _is(high, result, last)
    if quote.role in ("upper", "lower"):
        return _is(high if quote.role == "upper" else low, result, first)
    is_limit = _is(low, result, first) or _is(high, result, first)
    if quote.role == "comparison":
        return is_limit or _is(value, result, first, roughly=True)
    if (
        quote.role == "distance"
        and value is not None
        and any(limit is not None and _is(abs(value - limit), result, first) for limit in (low, high))
    ):
        return True
    return _is(value, result, first, roughly=quote.approximate) or (quote.role == "limit" and is_limit)
