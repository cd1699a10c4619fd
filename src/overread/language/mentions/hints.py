"""Other readings of a sentence than the likeliest. Where no known exam fits one, a person should look."""

import re
from collections.abc import Iterator

from overread.domain.dates import PartialDate
from overread.domain.priors import Mention
from overread.language.dates import DatePhrase, may_have_date
from overread.language.mentions.facts import Facts
from overread.language.mentions.fate import POSSIBLY
from overread.language.mentions.passages import Passage
from overread.language.mentions.sentence import Anchor, Sentence
from overread.language.mentions.timing import lately, stray_window, tense_of, window_of

LIKELY = 0.6
_MEASURED = 0.4
_SIZE = re.compile(r"[0-9] ?mm\b(?! ?Hg)")


def hints_beside(mention: Mention, facts: Facts, sentence: Sentence, anchor: Anchor) -> Iterator[Mention]:
    today = facts.report.date
    if mention.status != "done":
        if day := _day_it_was_made(sentence, anchor, today):
            hint = facts.mention(sentence, anchor, day, mention.exam, "done", POSSIBLY)
            places = [facts.passage.words(token) for token in sentence.tail(anchor) if token.has("place")]
            yield hint.model_copy(update={"place": places[-1] if places else None})
    elif not anchor.dates and not mention.date:
        chance, alone = mention.doubt or 1.0, sum(other.is_imaging for other in sentence.anchors) == 1
        if alone and (window := stray_window(sentence, today)):  # a date that the rules tied to nothing
            yield mention.model_copy(update={"window": window, "window_guessed": False, "doubt": chance / 2})
        elif mention.window or mention.place:
            return
        elif any(token.has("again") for token in sentence.lead(anchor)):
            # "Kontrolní CT s progresí" is a recent one, and not whichever we happen to know.
            yield mention.model_copy(update={"window": lately(today), "doubt": chance * LIKELY})
        elif told := _visit_before(facts):
            yield mention.model_copy(update=told | {"doubt": chance * POSSIBLY})


def has_size(text: str) -> bool:
    return bool(_SIZE.search(text)) and may_have_date(text)


def dated_size(facts: Facts, sentence: Sentence) -> Iterator[Mention]:
    """A lesion's size on a past day, where nothing else was done: a row of a table of measurements."""
    passage, today = facts.passage, facts.report.date
    named = any(anchor.token.chance == 1 for anchor in sentence.anchors)
    if not named and has_size(passage.written) and len(dates := _past_dates(passage, today)) == 1:
        quote, window = passage.quote(passage.tokens[0]), window_of(dates[0], today)
        yield Mention(
            report=facts.report.reference, sentence=quote, status="done", window=window, doubt=_MEASURED
        )


def next_in_series(facts: Facts, above: Mention) -> Iterator[Mention]:
    """A dated row that gives only a response, under a row that names an exam: "9/26 PD"."""
    passage, today = facts.passage, facts.report.date
    named = any(
        token.has("events", "visits") or (token.has("exam") and token.chance == 1) for token in passage.tokens
    )
    if not named and passage.context.says("response") and len(dates := _past_dates(passage, today)) == 1:
        told = {"sentence": passage.quote(passage.tokens[0]), "window": window_of(dates[0], today)}
        yield above.model_copy(update=told | {"date": None, "place": None, "role": None, "doubt": LIKELY})


def _past_dates(passage: Passage, today: PartialDate | None) -> list[DatePhrase]:
    return [
        token.phrase for token in passage.tokens if token.phrase and tense_of(token.phrase, today) == "past"
    ]


def _visit_before(facts: Facts) -> dict[str, object]:
    """The day and the place of the sentence before, if that tells of a stay somewhere and of no exam."""
    if not (facts.passage.goes_on and may_have_date(facts.previous.written)):
        return {}
    tokens, today = facts.previous.tokens, facts.report.date
    dates = _past_dates(facts.previous, today)
    places = [token for token in tokens if token.has("place")]
    if not len(dates) == len(places) == 1 or any(t.has("exam") for t in tokens):
        return {}
    return {"window": window_of(dates[0], today), "place": facts.previous.words(places[0])}


def _day_it_was_made(sentence: Sentence, anchor: Anchor, today: PartialDate | None) -> int | None:
    """For an exam that was put off or moved: a past day in a later clause, if nothing else owns that day."""
    owned = {
        at for other in sentence.anchors if other is not anchor or anchor.dates[1:] for at in other.dates
    }
    later = False
    for at, token in enumerate(sentence.tail(anchor), anchor.at + 1):
        later = later or token.has("comma", "breaks")
        if later and at not in owned and tense_of(token.phrase, today) == "past":
            return at
    return None
