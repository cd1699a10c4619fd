"""Hours by day of the week: "Monday to Friday from 9 am to 5 pm" is a claim about five fields."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise

from overread.assets import terminology
from overread.documents.checks.record.fields import Field
from overread.documents.checks.record.figures import Figure
from overread.documents.checks.record.sentence import Sentence
from overread.documents.checks.record.words import PHRASES, Word, stem, weekdays
from overread.domain.values import Span
from overread.language.vocabulary import words_of

_WEEK = 7
_HALF_DAY = 12 * 60
_SHORT_NAME = 3
"""Abbreviations such as "sat" and "sun" are also words, so they count only with a capital."""


@dataclass(frozen=True)
class _Run:
    """Days named together, or times named together."""

    span: Span
    days: frozenset[int] = frozenset()
    times: tuple[Figure, ...] = ()
    closed: bool = False


class Schedule:
    def __init__(self, fields: Sequence[Field], *, has_prose: bool) -> None:
        self._has_prose = has_prose
        names = {
            stem(word): int(days)
            for days, terms in terminology("records")["days"].items()
            if len(days) == 1
            for word in words_of(terms)
        }
        self._hours: dict[int, list[tuple[Figure, Field]]] = defaultdict(list)
        for field in fields:
            days = sorted(names[label] for label in (field.labels | field.owner) & names.keys())
            for day in range(days[0], days[-1] + 1) if days else ():
                for figure in field.figures:
                    if figure.kind == "time":
                        self._hours[day].append((figure, field))

    def examine(self, sentences: Sequence[Sentence]) -> None:
        if not self._hours:
            return
        read = [(sentence, _runs(sentence)) for sentence in sentences if self._is_about_hours(sentence)]
        groups = {run.days for _, runs in read for run in runs if run.days}
        for sentence, runs in read:
            # "9 to 5 every day, and until 3 on Sunday": the narrower statement holds for its days.
            stated = [
                replace(
                    run, days=run.days.difference(*(other for other in groups if len(other) < len(run.days)))
                )
                for run in runs
            ]
            for run, narrowed in zip(runs, stated, strict=True):
                if run.days:
                    excepted = (other.days for other in runs if other.closed and other is not run)
                    self._examine_days(
                        sentence, replace(run, days=run.days.difference(*excepted)), narrowed.days
                    )
            for times, beside, sure in _pairs(runs, stated):
                self._examine_times(sentence, times, beside, sure)

    def _examine_days(self, sentence: Sentence, run: _Run, unqualified: frozenset[int]) -> None:
        listed = sorted(day for day in run.days if day in self._hours)
        if run.closed:
            says_closed = any(word.text.startswith(("closed", "zavren")) for word in sentence.words)
            if listed and says_closed and all(map(self._has_hours, listed)):
                sentence.confirm(run.span, self._hours[listed[0]][0][1])
        elif missing := sorted(unqualified - self._hours.keys()):
            # "At weekends" is true of a Saturday alone, and the sentence may be saying that the day is shut.
            if (len(run.days) == 2 and listed) or _may_exclude(sentence):
                return
            sentence.confirm(run.span, None, "day-absent", day=PHRASES.both(f"day-{missing[0]}"))
        elif listed and len(listed) == len(run.days) and all(map(self._has_hours, listed)):
            sentence.agree(run.span, self._hours[listed[0]][0][1])

    def _has_hours(self, day: int) -> bool:
        """``0:0-0:0`` may mean closed, or always open."""
        return len({figure.numbers for figure, _ in self._hours[day]}) > 1 or len(self._hours[day]) == 1

    def _examine_times(self, sentence: Sentence, run: _Run, beside: Sequence[_Run], sure: bool) -> None:
        usable = [day for day in self._hours if self._has_hours(day)]
        readings = [[day for day in usable if day in other.days] for other in beside if not other.closed]
        if not usable or not all(readings):
            return
        loose = not readings or (sentence.has("bound") and not sure) or _hedged(sentence, run)
        for index, figure in enumerate(run.times):
            place = index % 2 if len(run.times) % 2 == 0 else None
            wrong = [
                [day for day in days if not self._holds(day, figure, place)] for days in readings or [usable]
            ]
            if loose and any(self._holds(day, figure, place) for day in usable):
                continue
            # A record's "9:00-5:00" may be on the 12-hour clock.
            earlier = replace(figure, numbers=tuple(minutes - _HALF_DAY for minutes in figure.numbers))
            twelve_hour = place == 1 and all(self._holds(day, earlier, place) for day in wrong[0])
            if all(wrong) and (twelve_hour or (self._has_prose and not (sure and place is not None))):
                sentence.lead(figure.span, self._field(wrong[0][0], place), "differs")
            elif all(wrong):
                sentence.confirm(figure.span, self._field(wrong[0][0], place))
            elif (
                sure
                and all(len(self._hours[day]) <= max(2, len(run.times)) for day in readings[0])
                and (place is not None or len(self._hours[readings[0][0]]) == 1)
            ):
                sentence.agree(figure.span, self._field(readings[0][0], place))

    def _holds(self, day: int, figure: Figure, place: int | None) -> bool:
        hours = self._hours[day]
        facts = hours[place::2] if place is not None and len(hours) % 2 == 0 else hours
        return any(figure.states(fact) for fact, _ in facts)

    def _field(self, day: int, place: int | None) -> Field:
        return self._hours[day][-1 if place else 0][1]

    def _is_about_hours(self, sentence: Sentence) -> bool:
        """Free text may give the times of other things, so beside it a sentence must say that it is."""
        timed = any(figure.kind == "time" for figure in sentence.figures)
        return sentence.has("open") or (timed and not self._has_prose)


def _may_exclude(sentence: Sentence) -> bool:
    return any(word.roles & {"closed", "denial", "denial_after", "unknown"} for word in sentence.words)


def _hedged(sentence: Sentence, run: _Run) -> bool:
    before = [word for word in sentence.words if word.end <= run.span[0]]
    return any(word.text.startswith(("vary", "varie", "rang", "most", "depend")) for word in before)


def _pairs(runs: Sequence[_Run], stated: Sequence[_Run]) -> Iterator[tuple[_Run, list[_Run], bool]]:
    """Each run of times, the days that it may be about, and whether that is beyond doubt."""
    kept = [narrowed for run, narrowed in zip(runs, stated, strict=True) if not run.closed]
    couples = list(zip(kept[::2], kept[1::2], strict=False))
    if len(kept) % 2 == 0 and all(bool(one.times) != bool(other.times) for one, other in couples):
        for one, other in couples:
            yield (one, [other], True) if one.times else (other, [one], True)
        return
    for at, run in enumerate(kept):
        if run.times:
            yield run, [other for other in kept[max(0, at - 1) : at + 2] if not other.times], False


def _runs(sentence: Sentence) -> list[_Run]:
    words = sentence.words
    found = [_Run(figure.span, times=(figure,)) for figure in _times(sentence)]
    for term in weekdays().find([word.text for word in words]):
        first, last = words[term.start], words[term.end - 1]
        if first.text == "daily" and any(
            w.is_content and not w.roles for w in words[term.end : term.end + 1]
        ):
            continue  # "daily visits" are no opening hours
        if (
            len(first.text) > _SHORT_NAME
            or term.end > term.start + 1
            or sentence.document[first.start].isupper()
        ):
            found.append(_Run((first.start, last.end), frozenset(map(int, term.meanings[0]))))
    runs: list[_Run] = []
    previous = None
    for run in sorted(found, key=lambda run: run.span):
        joined = _join(runs[-1], previous, run, sentence) if previous else None
        runs[len(runs) - bool(joined) :] = [joined or run]
        previous = run
    edges = [sentence.span[0], *(run.span[1] for run in runs)]
    return [
        replace(run, closed=bool(run.days) and _is_closed(sentence, start, run))
        for start, run in zip(edges, runs, strict=False)
    ]


def _times(sentence: Sentence) -> list[Figure]:
    """In a sentence about hours, "from 9 to 5" is two times as well."""
    figures = sentence.figures
    for at, (one, other) in enumerate(pairwise(figures)):
        bare = all(
            f.kind == "number" and not f.unit and f.numbers[0] in range(25) and sentence.is_open(f.span)
            for f in (one, other)
        )
        between, after = (
            _between(sentence, one.span[1], other.span[0]),
            _between(sentence, other.span[1], sentence.span[1])[:1],
        )
        counts = any(word.is_content and not list(weekdays().find([word.text])) for word in after)
        if (
            bare
            and not counts
            and len(between) <= 1
            and all("span" in word.roles or word.text in "-–" for word in between)
        ):
            figures[at : at + 2] = [
                Figure(
                    "time", f.span, tuple(Decimal((int(f.numbers[0]) + half) % 24 * 60) for half in (0, 12))
                )
                for f in (one, other)
            ]
    return [figure for figure in figures if figure.kind == "time" and sentence.is_open(figure.span)]


def _between(sentence: Sentence, start: int, end: int) -> list[Word]:
    return [word for word in sentence.words if start <= word.start and word.end <= end]


def _join(run: _Run, last: _Run, following: _Run, sentence: Sentence) -> _Run | None:
    between = _between(sentence, run.span[1], following.span[0])
    span = (run.span[0], following.span[1])
    if run.times and following.times:
        # A comma after a whole range starts the next statement: "9 to 5, 10 to 2 on Saturday".
        parted = len(run.times) % 2 == 0 and bool(between)
        return None if parted or len(between) > 4 else _Run(span, times=run.times + following.times)
    if run.times or following.times:
        return None
    if (
        len(between) <= 1
        and len(last.days) == len(following.days) == 1
        and all("span" in word.roles or word.text in "-–—" for word in between)
    ):
        first, final = min(last.days), min(following.days)
        return _Run(span, run.days | {(first + step) % _WEEK for step in range((final - first) % _WEEK + 1)})
    listing = all(
        word.text in (",", "&", "/", "on", "v", "ve") or "joining" in word.roles for word in between
    )
    return _Run(span, run.days | following.days) if listing and len(between) <= 3 else None


def _is_closed(sentence: Sentence, start: int, run: _Run) -> bool:
    before = _between(sentence, start, run.span[0])[-5:]
    after = _between(sentence, run.span[1], sentence.span[1])[:3]
    says_after = next((word for word in after if word.is_content or word.text in (",", "and")), None)
    return any(word.roles & {"closed", "denial"} for word in before) or bool(
        says_after and says_after.text.startswith(("closed", "zavren"))
    )
