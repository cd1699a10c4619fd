"""When an exam was, as seen from the day of the report."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date, timedelta
from typing import Literal

from overread.domain.dates import PartialDate, Window
from overread.language.dates import DatePhrase
from overread.language.mentions.sentence import Anchor, Sentence
from overread.language.mentions.tokens import Token

Tense = Literal["past", "ahead"]

# A date without a year is one of the coming weeks, or of the last few months. Between the two, words decide.
_AHEAD_DAYS, _PAST_DAYS, _PAST_MONTH_DAYS = 75, 200, 130
_UNTIL_SIGNED, _NEARBY, _LATELY = timedelta(days=5), timedelta(days=21), timedelta(days=100)


def window_of(phrase: DatePhrase, today: PartialDate | None, *, future: bool = False) -> Window | None:
    written = phrase.resolve(today, future=future)
    return phrase.window(today, future=future) or (written.window if written else None)


def tense_of(phrase: DatePhrase | None, today: PartialDate | None) -> Tense | None:
    if phrase is None or today is None:
        return None
    last, coming = (window_of(phrase, today, future=future) for future in (False, True))
    if last is None or coming is None or last[0] <= today.latest <= last[1]:
        return None
    if last == coming:
        return "past" if last[1] < today.latest else "ahead"
    if (coming[0] - today.latest).days <= _AHEAD_DAYS:
        return "ahead"
    # A month is named further ahead than a day is booked.
    return (
        "past" if (today.latest - last[1]).days <= (_PAST_DAYS if phrase.day else _PAST_MONTH_DAYS) else None
    )


def past_dates(tokens: Iterable[Token], today: PartialDate | None) -> list[DatePhrase]:
    return [token.phrase for token in tokens if token.phrase and tense_of(token.phrase, today) == "past"]


def nearby_window(sentence: Sentence, anchor: Anchor, today: PartialDate | None) -> Window | None:
    """For an undated exam, the weeks around the sentence's nearest date: that of a stay or an operation."""
    dated = [
        (abs(at - anchor.at), at, token.phrase) for at, token in enumerate(sentence.tokens) if token.phrase
    ]
    for _, _, phrase in sorted(dated)[:2]:
        if tense_of(phrase, today) != "ahead" and today and (window := window_of(phrase, today)):
            try:
                exact = window[0] == window[1]
                return (window[0] - _NEARBY, min(window[1] + _NEARBY, today.latest)) if exact else window
            except OverflowError:
                return None
    return None


def stray_window(sentence: Sentence, today: PartialDate | None) -> Window | None:
    """The sentence's one past date that nothing owns, and that opens no period."""
    owned = {at for anchor in sentence.anchors for at in anchor.dates}
    stray = [
        token.phrase
        for at, token in enumerate(sentence.tokens)
        if token.phrase
        and at not in owned
        and not any(before.has("since") for before in sentence.before(at, 2))
        if tense_of(token.phrase, today) == "past"
    ]
    return window_of(stray[0], today) if len(stray) == 1 else None


def in_year_of(
    phrase: DatePhrase, story: PartialDate | None, today: PartialDate | None
) -> PartialDate | None:
    """A day without a year that follows closely on the full date before it: "dg. 5/2023, CT 12.6."."""
    if not (story and today and phrase.lacks_year and phrase.day) or story.precision == "year":
        return None
    day = replace(phrase, vague=False).resolve(PartialDate(story[:7] + "-01"), future=True)
    close = day and (day.earliest - story.latest).days <= _LATELY.days and day.latest <= today.latest
    # A day of the last months is more likely news than part of an old story.
    recent = (window := window_of(phrase, today)) and today.latest - window[1] <= _LATELY
    return day if close and not recent else None


def before_signing(signed: PartialDate | None) -> Window | None:
    """The days on which the exam may lie that a report of this date is about."""
    return _up_to(signed, _UNTIL_SIGNED)


def this_stay(today: PartialDate | None) -> Window | None:
    return _up_to(today, _NEARBY)


def lately(today: PartialDate | None) -> Window | None:
    return _up_to(today, _LATELY)


def _up_to(day: PartialDate | None, length: timedelta) -> Window | None:
    return (day.earliest - length, day.latest) if day and day.earliest >= date.min + length else None
