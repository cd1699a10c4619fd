"""Which analytes a figure or a rating is said of."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

from overread.documents.checks.lab.row import LIMITS, RATINGS, RELATIONS, VERBS, Row, any_is
from overread.documents.checks.lab.terms import Term
from overread.language.clinical.analytes import analyte, small_words


@dataclass
class Subject:
    """Analytes that are named, or some share of the panel."""

    analytes: list[Term] = field(default_factory=list)
    share: Literal["named", "all", "rest", "some"] = "named"
    count: Term | None = None
    doubtful: bool = False
    """An unknown word may be the real subject."""


def _count(words: Sequence[Term]) -> Term | None:
    """The word "one" is exact only in "one of the two"."""
    exact = ("count", "one") if any_is(words, "total") else ("count",)
    return next((term for term in words if term.is_(*exact) and not term.is_("total")), None)


def _has_own_subject(clause: Sequence[Term]) -> bool:
    """As the second clause has in "sodium is low, and the Xyz is normal"."""
    return not any_is(clause, "analyte") and any(not a.kinds and b.is_(*VERBS) for a, b in pairwise(clause))


class Subjects:
    """Follows one line. ``in_view`` is what the lines before it last named, and ``both`` the last two."""

    def __init__(self, row: Row, in_view: list[Term], both: list[Term]) -> None:
        self._row = row
        self._in_view = in_view
        self._both = both
        self.named: list[Term] = []
        self.figured: set[Term] = set()
        self.unrated: list[Term] = []
        self._rated: set[Term] = set()
        self._last: Subject | None = None

    def meet(self, name: Term) -> None:
        self.named.append(name)
        self.unrated.append(name)

    @property
    def has_figure(self) -> bool:
        """Whether the analyte in hand has had its value given."""
        return bool(self.named) and self.named[-1] in self.figured

    def of_figure(self, at: int, *, normative: bool) -> Subject:
        row = self._row
        ahead = row.next(at)
        if row.is_(ahead, "analyte") and (not self.named or self.has_figure) and not normative:
            return Subject([row.terms[ahead]])
        later = [term for term in row.terms[at:] if term.is_("analyte")]
        if not self.named:
            return Subject(later[:1] or self._in_view, doubtful=self._has_unknown(at))
        # "Sodium and potassium are 140 and 4.2": the figures come in the order of the names.
        waiting = [term for term in self.unrated or self.named if term not in self.figured]
        in_order = len(waiting) > 1 and row.is_(at + 2, "figure") and row.range_end(at) is None
        doubtful = _has_own_subject(row.clause_before(at))
        return Subject(waiting[:1] if in_order else self.named[-1:], doubtful=doubtful)

    def of_rating(self, at: int, end: int, *, alarming: bool) -> Subject:
        self._last = self._find(at, end, alarming)
        self._rated.update(self._last.analytes)
        return self._last

    def _find(self, at: int, end: int, alarming: bool) -> Subject:
        row = self._row
        clause = row.clause_before(at)
        if self._is_of_the_rest(at):
            self.unrated.clear()
            return Subject(share="rest")
        if not any_is(clause, "analyte"):
            ahead = row.next(end, (":", "in", "v"))
            if row.is_(ahead, "analyte") and (ahead == end + 1 or not self.unrated):
                return Subject(self._list_from(ahead))
            if alarming and self._picks_out(at, clause):
                return Subject(share="some")
            if share := self._share(clause, row.terms[end + 1 : row.next(end)]):
                return share
        if any_is(self.unrated[-1:], "group") and row.is_(row.next(end), "analyte"):
            self.unrated.clear()
            return Subject(self._list_from(row.next(end)))  # "z minerálů je mimo normu jen vápník"
        if any_is(self.unrated[-1:], "group") and any_is(clause, "some") and not any_is(clause, "whole"):
            return Subject(self._take_unrated(at), "some", _count(clause))  # "two of your liver tests"
        if self.unrated:
            return Subject(self._take_unrated(at))
        if self._last:
            return replace(self._last, doubtful=True) if _has_own_subject(clause) else self._last
        if any_is(row.terms[:at], "rest"):
            return Subject(share="rest")  # "the rest, as far as we tested, is normal"
        if later := [term for term in row.terms if term.is_("analyte")]:
            return Subject(later[:1], doubtful=True)
        several = any_is(row.terms[: end + 2], "both", "plural")
        pairs = any(
            term.is_("both") and term.text not in small_words("they") for term in row.terms[: end + 2]
        )
        # "They" is the platelets alone, if the last sentence named nothing else.
        several &= pairs or not (len(self._in_view) == 1 and analyte(self._in_view[0].analyte).get("plural"))
        # After "sodium is 140 and potassium 4.2", "this" may be both.
        meant = self._both if several else self._in_view[-1:]
        return Subject(meant, "named" if meant else "all", doubtful=self._has_unknown(at))

    def _picks_out(self, at: int, clause: Sequence[Term]) -> bool:
        """A referral about "the low result" rates no analyte in view."""
        terms = self._row.terms
        if self.named:
            in_referral = any_is(clause, "contact", "summons", "clinician") and not any_is(clause, *VERBS)
            return in_referral and not self.unrated
        if any(term.text in small_words("it") or term.is_("count") for term in clause[-3:]):
            return False
        leads = any_is(terms[:at], "contact", "summons") and not any_is(clause[-2:], "copula")
        return leads or (any_is(terms, "contact", "summons") and not any_is(clause, *VERBS))

    def _is_of_the_rest(self, at: int) -> bool:
        """As in "all is normal except sodium" and "except for sodium, all is normal"."""
        terms = self._row.terms
        excepted = next((index for index, term in enumerate(terms) if term.is_("except")), None)
        if excepted is None or self._last:
            return False
        return not any_is(terms[: min(excepted, at)], "analyte") and any_is(terms, "all", "rest")

    def _share(self, clause: Sequence[Term], after: Sequence[Term]) -> Subject | None:
        words = [*clause, *after]
        count = _count(words)
        doubtful = any(not term.kinds for term in clause)
        if any_is(words, "rest"):
            partly = any_is([term for term in words if term is not count], "some")
            return Subject(share="some" if partly else "rest", doubtful=doubtful)
        whole = any_is(words, "whole")
        looks_back = any_is(words, "both", "points_back")
        if not whole and not any_is(words, "points_back") and any_is(words, "some"):
            return Subject(share="some", count=count, doubtful=doubtful)
        if (self.named and not any_is(words, "everything")) or (looks_back and not whole and self._in_view):
            return None
        if whole and any_is(words, "both", "count") and len(self._in_view) > 1:
            return Subject(self._in_view)
        return Subject(share="all", doubtful=doubtful) if whole or any_is(clause, "all") else None

    def _list_from(self, at: int) -> list[Term]:
        """The analytes after "high" or "normal:", up to one that has a rating of its own."""
        row = self._row
        found = [row.terms[at]]
        for ahead in range(at + 1, len(row.terms)):
            if row.is_(ahead, "turn", "contact", "clinician"):
                break
            relates = row.is_(ahead, *RELATIONS) and row.is_(row.next(ahead), *LIMITS, "normal")
            if relates and len(found) > 1:
                return found[:-1]
            if row.is_(ahead, *RATINGS) or (row.is_(ahead, *VERBS) and len(found) > 1):
                return found if row.is_(row.next(ahead), "analyte") else found[:-1] or found
            if row.is_(ahead, "analyte"):
                found.append(row.terms[ahead])
        return found

    def _take_unrated(self, at: int) -> list[Term]:
        """The last analyte, with those listed before it: "sodium (140) and potassium (4.2) are normal"."""
        terms = self._row.terms
        taken = [self.unrated.pop()]
        tail = terms[terms.index(taken[0]) : at]
        for term in reversed(self.unrated):
            gap = terms[terms.index(term) : terms.index(taken[0])]
            apart = any_is(gap, *VERBS, "turn") or any(part.text == ";" for part in gap)
            listed = not apart and (any_is(tail, "plural") or term not in self.figured)
            if term in self._rated or not (listed or any_is(tail, "both", "whole")):
                break
            taken.insert(0, term)
        self.unrated.clear()
        return taken

    def _has_unknown(self, at: int) -> bool:
        return any(not term.kinds for term in self._row.terms[: at + 2])
