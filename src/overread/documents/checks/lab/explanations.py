"""Words that only say what a test is, or who is greeted. They are set aside before claims are read."""

from collections.abc import Sequence, Set

from overread.documents.checks.lab.row import LIMITS, RATINGS, VERBS, Row, any_is
from overread.documents.checks.lab.terms import Line, Term
from overread.documents.sources.results import Result
from overread.language.clinical.analytes import small_words, topics

_LONGEST_NAME = 4
_LONGEST_SIGNATURE = 8
_LONGEST_THANKS = 10
_LOADED = (
    "condition",
    "remedy",
    "action",
    "regimen",
    "comfort",
    "fine",
    "urge",
    "norm",
    "explains",
    "contact",
    "rest",
    "above",
    "analyte",
    "organ",
)


def set_aside(document: str, lines: Sequence[Line], panel: Sequence[Result]) -> None:
    in_view: list[Term] = []
    signed = False
    for line in lines:
        _names(document, line, signed)
        signed = signed or bool(line.having("farewell"))
        _thanks(line)
        _merge_synonyms(line)
        _explanation(line, in_view, panel)
        in_view = line.having("analyte") or in_view
        _direction(line, in_view)


def _names(document: str, line: Line, signed: bool) -> None:
    """A capitalised word after "Dear" or "Dr", or in the signature, is a name."""
    room = 0
    for term in line.terms:
        capital = document[term.span[0]].isupper()
        is_signature = (
            signed
            and len(line.terms) <= _LONGEST_SIGNATURE
            and not line.having("action", "urge", "infers", "copula")
        )
        if capital and not term.kinds and (room or is_signature):
            term.kinds = {"plain"}
        elif term.is_("title", "farewell", "glad") or term.text == "dobry den":
            room = _LONGEST_NAME
        elif not (term.text in ".," or capital) or (term.text == "," and room < _LONGEST_NAME):
            room = 0
        room -= bool(
            room and capital and not term.is_("title", "farewell", "glad") and term.text != "dobry den"
        )


def _thanks(line: Line) -> None:
    """What the reader is thanked for has no end either. A clause of thanks may hold one unlisted word."""
    unknown = [term for term in line.terms if not term.kinds and term.text.isalpha()]
    is_short = len(line.terms) <= _LONGEST_THANKS and not line.having("turn", "joint", "analyte", *VERBS)
    if line.terms[0].is_("thanks") and len(unknown) <= 1 and is_short:
        for term in unknown or [term for term in line.terms[1:2] if term.is_("urge")]:
            term.kinds = {"plain"}


def _direction(line: Line, in_view: Sequence[Term]) -> None:
    """To say "higher is better" explains a test that has only a lower limit, and is unknown of any other."""
    ranges = [result.range for term in in_view for result in term.results]
    for term in line.having("higher_is_better", "lower_is_better"):
        open_ends = [each.high if term.is_("higher_is_better") else each.low for each in ranges]
        fits = ranges and not any(open_ends)
        term.kinds = {"explains", "topic", "plain"} if fits else set()


def _merge_synonyms(line: Line) -> None:
    """As in "your thyroid test (TSH)", which names one thing."""
    last: Term | None = None
    for term in line.terms:
        if term.is_("analyte"):
            if (
                last
                and last.results
                and term.results
                and ({*term.results} <= {*last.results} or {*last.results} <= {*term.results})
            ):
                term, other = (term, last) if len(term.results) < len(last.results) else (last, term)
                other.kinds = {"test", "gloss"}
            last = term
        elif term.is_("figure", "high", "low", "normal", "range", "turn") or (
            term.is_("joint") and term.text not in small_words("alternatives")
        ):
            last = None


def _explanation(line: Line, in_view: Sequence[Term], panel: Sequence[Result]) -> None:
    """Only words of the analyte's own topic pass, so a wrong explanation is left unrecognised."""
    named = [term for term in line.having("analyte") if term.results]
    for clause, is_aside in _clauses(line.terms):
        frame = _frame(clause)
        if frame and _appraises(clause, frame, line):
            line.understood = False
        if frame and not named and _is_of_the_reader(clause, frame):
            frame = None
        subjects = [term for term in named if frame is None or term.span < frame.span]
        subjects = subjects or ([*in_view] if frame else []) or named[:1]
        keys = {result.analyte for term in subjects for result in term.results}
        if not named and (not keys or any_is(clause, "all", "both", "test")):
            keys = {result.analyte for result in panel}  # "These tests check your kidneys"
        row = Row(clause)
        for at, term in enumerate(clause):
            framed = frame is not None and (frame.span < term.span or term.kinds <= {"organ"})
            framed |= not term.results and row.text(at + 1).startswith("use it")  # "red cells use it to…"
            # As "kidney" does in "your kidney blood marker".
            beside = clause[max(0, at - 3) : at + 4]
            labels = term.kinds <= {"organ"} and any_is(beside, "test", "analyte", "all")
            labels &= not (row.is_(at - 1, *VERBS) and term.text.endswith("ing"))  # "are fighting germs"
            if not (framed or is_aside or labels) or term in subjects or _states_a_result(row, at, framed):
                continue
            spelt = _topics_of(term.text, row.text(at + 1), keys - {term.analyte})
            same = term.is_("group") and any(result.analyte in keys for result in term.results)
            if spelt == {"any"} and not (
                framed or is_aside or line.having("explains", "analyte", "organ", "topic")
            ):
                continue  # "your results show full health"
            if (term.is_(*_LOADED) or not term.kinds) and (same or spelt):
                term.kinds = {"plain", "gloss"} if spelt == {"any"} else {"plain", "gloss", "topic"}
                if frame is None and term.is_("topic") and _opens_definition(row, at):
                    frame = term
                    term.kinds.add("explains")


def _opens_definition(row: Row, at: int) -> bool:
    """As in "bilirubin je žluté barvivo, které…"."""
    follows = row.text(at + 1) == "," and row.text(at + 2).startswith("kter")
    defines = row.is_(0, "analyte") and row.is_(1, *VERBS)
    return follows and defines and not any_is(row.terms, *RATINGS, "infers", "denial")


def _topics_of(text: str, following: str, keys: Set[str]) -> set[str]:
    """The topics that hold every word of the text. "Tiny" passes only as part of "tiny cells"."""
    words = text.split()
    spelt: set[str] = set()
    for vocabulary in map(topics, keys):
        for phrase in (words, [*words, following]):
            if len(vocabulary.positions(phrase)) == len(phrase):
                spelt.update(vocabulary.meanings(phrase))
                break
    return spelt


def _frame(clause: Sequence[Term]) -> Term | None:
    """The word that opens an explanation. "High CRP is a sign of…" is about the reader, and has none."""
    at = next((at for at, term in enumerate(clause) if term.is_("explains")), None)
    infers = [term for term in clause if term.is_("infers", "suspects") and not term.is_("explains")]
    if (
        at is None
        or any_is(clause[:at], "high", "low", "abnormal")
        or any(t.text not in small_words("shows") for t in infers)
    ):
        return None
    return clause[at]


def _appraises(clause: Sequence[Term], frame: Term, line: Line) -> bool:
    """As in "it carries oxygen well" and "nepomáhají srážet krev", but not "it shows how well…"."""
    at = clause.index(frame)
    if Row(clause).is_(at - 1, "denial") and not any_is(clause, "test", "all"):
        return True
    words = " ".join(term.text for term in line.terms)
    judges = any(term.text in small_words("manner") for term in clause[at:]) or words.endswith("you have .")
    return judges and not any(word.startswith(small_words("in_general")) for word in words.split())


def _is_of_the_reader(clause: Sequence[Term], frame: Term) -> bool:
    """As in "your body needs iron" and "your blood carries less oxygen", which name no test."""
    names_a_test = any(term.is_("test", "all", "analyte") and term.span < frame.span for term in clause)
    if {*frame.text.split()[1:]} & {*small_words("objects")}:
        return False  # "your body needs it to make red cells"
    return frame.text.startswith(small_words("body")) or (clause[0].is_("yours") and not names_a_test)


def _states_a_result(row: Row, at: int, framed: bool) -> bool:
    """The same word may explain ("over three months") or rate ("over the limit", "a good number")."""
    if row.is_(at, "analyte"):
        return bool(row.terms[at].results) and (not framed or row.is_(row.next(at), "figure", *RATINGS))
    if row.is_(at, "above"):
        return row.is_(row.next(at), "normal", "norm", "edge", *LIMITS)
    return row.is_(at, "fine") and (
        row.is_(at + 1, "test", "all", "some") or row.is_(at - 1, *VERBS) or row.text(at + 1) == ")"
    )


def _asks_how_much(before: Sequence[Term]) -> bool:
    """In "how much iron you have stored", the "you have" goes on with the explanation."""
    words = " ".join(term.text for term in before).split()
    return bool({*small_words("how_much")} & {*words}) and not any_is(before, "mark", "joint", "turn")


def _clauses(terms: Sequence[Term]) -> list[tuple[list[Term], bool]]:
    """Each clause, and whether it is an aside: in brackets, or between commas after an analyte."""
    clauses: list[tuple[list[Term], bool]] = [([], False)]
    for at, term in enumerate(terms):
        follows_name = at > 0 and terms[at - 1].is_("analyte", "test")
        aside = term.text == "(" or (
            term.text == "," and follows_name and any(other.text == "," for other in terms[at + 1 :])
        )
        # "Kreatinin, odpadní látka, kterou vylučují ledviny, je…" goes on with its aside.
        aside |= term.text == "," and clauses[-1][1] and Row(terms).text(at + 1).startswith("kter")
        resumes = (
            term.text in (")", ";")
            or term.is_("turn")
            or (term.text == "," and clauses[-1][1])
            or term.text == "yours"
            or (
                term.text in small_words("about_the_reader")
                and not _asks_how_much(terms[max(0, at - 4) : at])
            )
        )
        if aside or resumes:
            clauses.append(([], aside))
        clauses[-1][0].append(term)
    return clauses
