"""Hours by day of the week: "Monday to Friday from 9 am to 5 pm" is a claim about five fields."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from overread.assets import terminology
from overread.documents.checks.record.sentence import PHRASES, Sentence
from overread.documents.comparison import states
from overread.documents.sources.fields import Field, key_words
from overread.language.clinical.figures import DAY, Figure
from overread.language.clinical.terms import Term
from overread.language.vocabulary import Vocabulary, words_of

_WEEK = 7
_SHORT_NAME = 3
"""Abbreviations such as "sat" and "sun" are also words, so they count only with a capital."""
_Hours = dict[int, list[tuple[Figure, Field]]]


@dataclass
class _Run:
    """Days named together, or times named together."""

    first: int
    last: int
    days: set[int] = field(default_factory=set)
    times: list[Term] = field(default_factory=list)
    closed: bool = False


@cache
def _weekdays() -> Vocabulary:
    """Each meaning is the days' numbers, Monday being 0."""
    return Vocabulary(terminology("records")["days"].items())


def examine_hours(sentences: Sequence[Sentence], fields: Sequence[Field], *, has_prose: bool) -> None:
    hours: _Hours = defaultdict(list)
    for each in fields:
        times = [figure for figure in each.figures if figure.kind == "time"]
        words = words_of(" ".join([key_words(each.path), *each.owner])) if times else ()
        days = sorted(int(day) for day in _weekdays().meanings(words) if len(day) == 1)
        for day in range(days[0], days[-1] + 1) if days else ():
            hours[day] += [(figure, each) for figure in times]
    # Free text may give the times of other things, so beside it a sentence must say that it is about hours.
    read = [(each, _runs(each)) for each in sentences if hours and (each.has("open") or not has_prose)]
    groups = {frozenset(run.days) for _, runs in read for run in runs if run.days}
    for sentence, runs in read:
        for run in runs:
            # "9 to 5 every day, and until 3 on Sunday": the narrower statement holds for its days.
            own = run.days.difference(*(other for other in groups if len(other) < len(run.days)))
            if run.days and sentence.has("open"):
                _examine_days(sentence, run, own, hours)
            run.days = own
        stated = [run for run in runs if not run.closed]
        couples = list(zip(stated[::2], stated[1::2], strict=False))
        if len(stated) % 2 == 0 and all(bool(one.times) != bool(other.times) for one, other in couples):
            for one, other in couples:
                _examine_times(sentence, one.times or other.times, one.days | other.days, hours)
        for run in runs:
            sentence.settled.update(
                term for term in run.times if term.kind == "number" and sentence.has("varying")
            )


def _has_hours(day: int, hours: _Hours) -> bool:
    """``0:0-0:0`` may mean closed, or always open."""
    return day in hours and len({figure.numbers for figure, _ in hours[day][:2]}) == min(2, len(hours[day]))


def _examine_days(sentence: Sentence, run: _Run, own: set[int], hours: _Hours) -> None:
    terms, listed = sentence.terms[run.first : run.last + 1], sorted(run.days & hours.keys())
    usable = bool(listed) and all(_has_hours(day, hours) for day in listed)
    excepts = sentence.has("closed", "excepting", "unknown", "varying") or any(
        term.kind == "no" for term in sentence.terms
    )
    if run.closed:
        if usable and sentence.has("closed") and not sentence.has("excepting"):
            sentence.dispute(terms, hours[listed[0]][0][1], "differs", proven=True)
    elif missing := sorted(own - hours.keys()):
        # "At weekends" is true of a Saturday alone, and the sentence may be saying that the day is shut.
        if not excepts and not (len(run.days) == 2 and listed):
            sentence.dispute(terms, None, "day-absent", proven=True, day=PHRASES.both(f"day-{missing[0]}"))
    elif usable and len(listed) == len(run.days):
        sentence.agree(terms, hours[listed[0]][0][1])


def _examine_times(sentence: Sentence, times: list[Term], days: set[int], hours: _Hours) -> None:
    """Each time against its place, opening or closing, on each of the days."""
    known = [hours[day] for day in sorted(days) if _has_hours(day, hours) and len(hours[day]) == len(times)]
    for place, term in enumerate(times if known else ()):
        said = term.figure and _as_time(term.figure)
        wrong = [each[place] for each in known if said and not states(said, each[place][0])]
        if not wrong and len(known) == len(days):
            sentence.agree([term], known[0][place][1])
        elif wrong and said:
            # A record's "9:00-5:00" may be on the 12-hour clock.
            earlier = replace(said, numbers=tuple(minutes - DAY // 2 for minutes in said.numbers))
            twelve_hour = place % 2 == 1 and all(states(earlier, fact) for fact, _ in wrong)
            sentence.dispute(
                [term], wrong[0][1], "differs", proven=not (twelve_hour or sentence.has("varying"))
            )


def _as_time(figure: Figure) -> Figure:
    if figure.kind == "time":
        return figure
    return Figure("time", figure.span, tuple((figure.value + half) % 24 * 60 for half in (0, 12)))


def _runs(sentence: Sentence) -> list[_Run]:
    terms = sentence.terms
    owners = [at for at, term in enumerate(terms) for _ in term.words]
    found = [_Run(at, at, times=[term]) for at, term in enumerate(terms) if _is_time(sentence, at)]
    for name in _weekdays().find([word for term in terms for word in term.words]):
        first, last = owners[name.start], owners[name.end - 1]
        short = (
            terms[last].end - terms[first].start <= _SHORT_NAME
            and sentence.document[terms[first].start].islower()
        )
        # "Daily visits" are no opening hours.
        attribute = terms[first].key == "daily" and any(
            sentence.names(term) and not sentence.has("open", among=[term])
            for term in terms[last + 1 : last + 2]
        )
        if not (short or attribute or (terms[first].figure and first == last)):
            found.append(_Run(first, last, set(map(int, name.meanings[0]))))
    runs: list[_Run] = []
    previous: set[int] = set()
    for run in sorted(found, key=lambda run: run.first):
        named = set(run.days)
        if not (runs and _join(runs[-1], previous, run, sentence)):
            runs.append(run)
        previous = named
    for run, start in zip(runs, [-1, *(run.last for run in runs)], strict=False):
        before, after = terms[max(start + 1, run.first - 5) : run.first], terms[run.last + 1 : run.last + 4]
        said_after = next(
            (term for term in after if sentence.names(term) or term.kind in ("comma", "and")), None
        )
        shut = sentence.has("closed", "excepting", among=before) or any(term.kind == "no" for term in before)
        run.closed = bool(run.days) and (
            shut or (said_after is not None and sentence.has("closed", among=[said_after]))
        )
    return runs


def _is_time(sentence: Sentence, at: int) -> bool:
    """In a sentence about hours, "from 9 to 5" is two times as well."""
    terms = sentence.terms
    if terms[at].kind != "number" or terms[at] in sentence.settled:
        return terms[at].kind == "time"
    pairs = (terms[start : start + 3] for start in (at - 2, at) if 0 <= start < len(terms) - 2)
    return sentence.has("open") and any(
        sentence.has("span", among=[joint])
        and all(each.kind == "number" and each.key.isdigit() and int(each.key) <= 24 for each in (one, other))
        for one, joint, other in pairs
    )


def _join(run: _Run, last_named: set[int], following: _Run, sentence: Sentence) -> bool:
    between = sentence.terms[run.last + 1 : following.first]
    if run.times and following.times:
        # A comma after a whole range starts the next statement: "9 to 5, 10 to 2 on Saturday".
        joins = len(between) <= 4 and not (len(run.times) % 2 == 0 and between)
    elif run.times or following.times:
        joins = False
    elif len(last_named) == len(following.days) == 1 and _is_through(sentence, run, following):
        first, final = min(last_named), min(following.days)
        following.days, joins = {(first + step) % _WEEK for step in range((final - first) % _WEEK + 1)}, True
    else:
        joins = len(between) <= 3 and all(
            term.kind in ("comma", "and", "or", "preposition") or term.key == "&" for term in between
        )
    if joins:
        run.last, run.days, run.times = following.last, run.days | following.days, run.times + following.times
    return joins


def _is_through(sentence: Sentence, run: _Run, following: _Run) -> bool:
    between = sentence.terms[run.last + 1 : following.first]
    gap = sentence.document[sentence.terms[run.last].end : sentence.terms[following.first].start]
    return gap.strip() in ("-", "–", "—") or (len(between) == 1 and sentence.has("span", among=between))
