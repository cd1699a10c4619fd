"""The date and the place of a mention, from its own sentence, the one before it and its heading."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import pairwise, takewhile
from typing import NamedTuple

from overread.domain.chart import Report
from overread.domain.dates import PartialDate, Window
from overread.domain.priors import Mention, MentionStatus
from overread.language.dates import moved
from overread.language.exams import read_exam
from overread.language.mentions.passages import Passage
from overread.language.mentions.sentence import Anchor, Sentence
from overread.language.mentions.status import lies_ahead
from overread.language.mentions.timing import in_year_of, nearby_window, past_dates, window_of
from overread.language.mentions.tokens import Token

_LOOK_BACK = 60
_STAY, _DAYS_AFTER, _DAY = timedelta(days=31), timedelta(days=2), timedelta(days=1)


@dataclass
class Section:
    """What a heading says of the lines under it."""

    status: MentionStatus | None = None
    date: PartialDate | None = None
    place: str | None = None
    family: bool = False
    """The rest of this line is the family's history."""


class Occasion(NamedTuple):
    window: Window | None
    place: str | None


@dataclass(frozen=True)
class Facts:
    report: Report
    section: Section
    passage: Passage
    earlier: Sequence[Passage]
    """The last few sentences, the nearest first."""
    admitted: Window | None

    def first_day(self) -> Window | None:
        """The sentence's first past day, with the night after it."""
        first = next(iter(past_dates(self.passage.tokens, self.report.date)), None)
        window = first and window_of(first, self.report.date)
        return (window[0], window[0] + _DAY) if window and window[0] == window[1] else None

    @property
    def _paragraph(self) -> list[Passage]:
        """The earlier sentences of this line."""
        pairs = takewhile(lambda pair: pair[0].goes_on, pairwise([self.passage, *self.earlier]))
        return [earlier for _, earlier in pairs]

    @cached_property
    def occasion(self) -> Occasion:
        """What the paragraph has last said of when and where: it tells of a stay, and then of its exams."""
        window = place = None
        today = self.report.date
        for passage in self._paragraph:
            days = sorted(filter(None, (window_of(one, today) for one in past_dates(passage.tokens, today))))
            if days and not window and days[-1][1] - days[0][0] <= _STAY:
                window = days[0][0], days[-1][1] + _DAYS_AFTER
            places = [token for token in passage.tokens if token.has("place")]
            place = place or (passage.words(places[-1]) if places else None)
        return Occasion(window, place)

    def mention(
        self,
        sentence: Sentence,
        anchor: Anchor,
        at: int | None,
        exam: str,
        status: MentionStatus,
        doubt: float | None = None,
    ) -> Mention:
        """``at`` is the position of its date."""
        passage, today = self.passage, self.report.date
        phrase = None if at is None else passage.tokens[at].phrase
        made = status == "done" or doubt is not None
        date, window = self._when(at, status, doubtful=doubt is not None)
        if made and not (date or window) and self.admitted and passage.context.says("on_admission"):
            window = self.admitted
        guess = None if date or window else nearby_window(sentence, anchor, today)
        place = self._place(sentence, anchor, at)
        if made and place and not (date or window or guess):
            guess = self.occasion.window
        is_ahead = date and today and date.earliest > today.latest
        modality = anchor.token.modality or _compared_modality(sentence, anchor)
        unnamed = made and not read_exam(exam, modality=modality).regions
        return Mention(
            report=self.report.reference,
            sentence=passage.quote(anchor.token),
            exam=exam,
            modality=modality,
            date=date,
            status="planned" if status == "done" and is_ahead else status,
            place=place,
            window=window or guess,
            lacks_year=bool(phrase and (phrase.lacks_year or (phrase.vague and phrase.doubtful))),
            window_guessed=guess is not None,
            regions=passage.learned.regions(passage.tokens, anchor.at) if unnamed else (),
            role=passage.context.role_of(sentence, anchor) if made else None,
            elsewhere=made and passage.context.says("not_ours"),
            doubt=doubt,
        )

    def date(self, at: int, *, future: bool = False) -> PartialDate | None:
        token = self.passage.tokens[at]
        if token.phrase and not token.phrase.follows:
            return token.phrase.resolve(self.report.date, future=future)
        _, last = self._last(at, "date")
        # What it counts from has its own sentence, where "3/24" was read as a day.
        window = window_of(last.phrase, self.report.date, future=future) if last and last.phrase else None
        date = PartialDate.covering(window) if window else None
        if date and token.phrase and token.phrase.shift:
            return moved(date, *token.phrase.shift)
        if date and token.has("next_day", "day_before"):
            return moved(date, 1 if token.has("next_day") else -1, "day")
        return date

    def _when(
        self, at: int | None, status: MentionStatus, *, doubtful: bool
    ) -> tuple[PartialDate | None, Window | None]:
        if at is None:
            return self.section.date, None
        phrase, today = self.passage.tokens[at].phrase, self.report.date
        future = lies_ahead(phrase, status, today)
        date = self.date(at, future=future)
        if phrase is None:
            return date, None
        if (doubtful or status == "done") and (day := in_year_of(phrase, self._last_full_date(at), today)):
            return (day, None) if date else (None, day.window)
        # A doubt is whether it has happened, so its window lies in the past.
        return date, window_of(phrase, today) if doubtful else phrase.window(today, future=future)

    def _last_full_date(self, at: int) -> PartialDate | None:
        """The one before this position in the sentence, else the heading's."""
        phrases = (token.phrase for token in reversed(self.passage.tokens[:at]) if token.phrase)
        full = (phrase.resolve(self.report.date) for phrase in phrases if phrase.year and phrase.month)
        return next(full, None) or self.section.date

    def _place(self, sentence: Sentence, anchor: Anchor, date: int | None) -> str | None:
        if (ours := self.passage.context.calls_it_ours(anchor)) is not None:
            return self.passage.words(ours)
        at = sentence.place_of(anchor, date)
        if at is None:
            same_stay = date is not None and self.passage.tokens[date].has("same_day", "next_day")
            return self.section.place or (self.occasion.place if same_stay else None)
        if self.passage.tokens[at].has("place"):
            return self.passage.words(self.passage.tokens[at])
        passage, token = self._last(at, "place")
        return passage.words(token) if token else None

    def _last(self, at: int, tag: str) -> tuple[Passage, Token | None]:
        """What "the same day" or "there" points back to, in this sentence or the one before."""
        for token in reversed(self.passage.tokens[max(0, at - _LOOK_BACK) : at]):
            if token.has(tag):
                return self.passage, token
        for passage in self._paragraph or self.earlier[:1]:
            if found := next((token for token in reversed(passage.tokens) if token.has(tag)), None):
                return passage, found
        return self.passage, None


def _compared_modality(sentence: Sentence, anchor: Anchor) -> str | None:
    """In "MRI unchanged from previous, 3/6/95" the word left out is MRI."""
    if not anchor.token.has("comparison") or anchor is not sentence.anchors[-1]:
        return None
    return next((token.modality for token in sentence.before(anchor.at, _LOOK_BACK) if token.modality), None)
