"""What a summary states: each figure in its role, and each "high", "low" or "normal"."""

from collections.abc import Sequence

from overread.documents.checks.lab.claims import Quote, Rating
from overread.documents.checks.lab.line_reader import LineReader
from overread.documents.checks.lab.row import VERBS, Row
from overread.documents.checks.lab.subjects import Subject, Subjects
from overread.documents.checks.lab.terms import Line, Term


class Statements:
    """Reads the lines in order, since "it" and "this" look back."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.ratings: list[Rating] = []
        self.quotes: list[Quote] = []
        self.focus: dict[Line, list[Term]] = {}
        """The analytes in view at the end of each line."""
        self.recent: dict[Line, list[Term]] = {}
        """Those that "both" would mean there."""
        in_view: list[Term] = []
        both: list[Term] = []
        heading: Rating | None = None
        for line in lines:
            reader = LineReader(
                line, Subjects(Row(line.terms), in_view, both), self.ratings[-1:], self.quotes[-2:]
            )
            self.ratings += reader.ratings
            self.quotes += reader.quotes
            named = line.having("analyte")
            if not named or (line.having(*VERBS) and not line.listed):
                heading = reader.ratings[-1] if reader.ratings and _is_heading(line) else None
            elif heading and not reader.ratings:
                self._under_heading(heading, line)
            if len(named) > 1:
                both = named
            elif named:
                both = [term for term in both if term.results != named[0].results][-1:] + named
            in_view = self.focus[line] = named or in_view
            self.recent[line] = both

    def _under_heading(self, heading: Rating, line: Line) -> None:
        """A heading such as "Out of range:" is said of the items below it, not of the panel."""
        self.ratings.append(
            Rating(line, heading.span, heading.says, heading.denied, Subject(line.having("analyte")))
        )
        if heading in self.ratings and not heading.line.having("whole"):
            self.ratings.remove(heading)


def _is_heading(line: Line) -> bool:
    last = line.terms[-1].text
    return not line.having("analyte") and (last == ":" or not (last in ".!" or line.having(*VERBS, "figure")))
