"""Other readings of a sentence than the likeliest. Where no known exam fits one, a person should look."""

import re
from collections.abc import Iterator
from itertools import takewhile

from overread.domain.dates import PartialDate, Window
from overread.domain.priors import Mention
from overread.language.dates import may_have_date
from overread.language.mentions.facts import Facts
from overread.language.mentions.fate import POSSIBLY
from overread.language.mentions.sentence import Anchor, Sentence
from overread.language.mentions.timing import lately, past_dates, stray_window, tense_of, this_stay, window_of

LIKELY = 0.6
_MEASURED = 0.4
_SAME_OCCASION, _SURE, _SURE_ALONE = 0.5, 0.75, 0.95
_DITTO_MARK = re.compile(r"""(?<!\S)-? ?(?:["“”„〃]|''|//|\|\|) ?-?(?!\S)""")
_SIZE = re.compile(r"[0-9] ?mm\b(?! ?Hg)")


def hints_beside(mention: Mention, facts: Facts, sentence: Sentence, anchor: Anchor) -> Iterator[Mention]:
    today = facts.report.date
    if mention.status != "done":
        if day := _day_it_was_made(sentence, anchor, today):
            hint = facts.mention(sentence, anchor, day, mention.exam, "done", POSSIBLY)
            places = [facts.passage.words(token) for token in sentence.tail(anchor) if token.has("place")]
            yield hint.model_copy(update={"place": places[-1] if places else None})
        elif mention.status != "not-done" and (day := _day_of_the_story(facts, anchor)):
            yield facts.mention(sentence, anchor, day, mention.exam, "done", LIKELY)
    elif anchor.dates and not (mention.date or mention.window):
        # "That same evening" tells of an event, though its day is not known.
        yield mention.model_copy(update={"window": this_stay(today), "doubt": (mention.doubt or 1) * LIKELY})
    elif anchor.dates and (window := _one_more(sentence, anchor, today)):
        when = {"date": None, "window": window, "window_guessed": False}
        yield mention.model_copy(update=when | {"role": None, "doubt": _MEASURED})
    elif not anchor.dates and not mention.date:
        chance, alone = mention.doubt or 1.0, sum(other.is_imaging for other in sentence.anchors) == 1
        if alone and (window := stray_window(sentence, today)):  # a date that the rules tied to nothing
            yield mention.model_copy(update={"window": window, "window_guessed": False, "doubt": chance / 2})
        elif mention.window_guessed and not (
            mention.place or mention.doubtful or _is_cited(sentence, anchor)
        ):
            # The rules gave the sentence's date to something else, and may be wrong.
            yield mention.model_copy(update={"doubt": LIKELY})
        elif mention.window or mention.place:
            return
        elif any(token.has("again") for token in sentence.lead(anchor)):
            # "Kontrolní CT s progresí" is a recent one, and not whichever we happen to know.
            yield mention.model_copy(update={"window": lately(today), "doubt": chance * LIKELY})
        elif (stay := facts.occasion).place or (stay.window and anchor.token.chance < 1):
            # A day alone will do for "they scanned her", which tells of an event, where "dle CT" refers.
            told = {"window": stay.window, "place": stay.place, "doubt": chance * _SAME_OCCASION}
            yield mention.model_copy(update=told)
        elif _heads_its_result(sentence, anchor) and not mention.doubtful:
            yield mention.model_copy(update={"window": this_stay(today), "doubt": POSSIBLY})


def _one_more(sentence: Sentence, anchor: Anchor, today: PartialDate | None) -> Window | None:
    """The day of a further exam that is not named again: "další 11.8.", "v lednu 18 mm, v dubnu 26 mm"."""
    tail = sentence.tail(anchor)
    again = any(token.has("again", "elliptic") for token in tail)
    return stray_window(sentence, today) if again or sum(t.word == "mm" for t in tail) > 1 else None


def _is_cited(sentence: Sentence, anchor: Anchor) -> bool:
    lead = list(sentence.lead(anchor))
    return any(token.has("cited", "earlier", "comparison") for token in lead) or any(
        token.has("relative_to") for token in lead[:1]
    )


def _heads_its_result(sentence: Sentence, anchor: Anchor) -> bool:
    """As a ward or an emergency room writes down its own exam: "Statim CT břicha: bez perforace"."""
    named = takewhile(lambda token: not token.has("colon"), sentence.tokens)
    return any(token.has("colon") for token in sentence.tail(anchor)) and all(
        token.has("exam", "anatomy", "quiet", "conjunctions", "comma") for token in named
    )


def pooled(hints: list[Mention], facts: Facts) -> tuple[Mention, bool] | None:
    """A sentence's guesses as one exam, and whether it is sure. One word tells its day, another its kind."""
    made = [hint for hint in hints if hint.status == "done"]
    dated = [hint for hint in made if hint.window and not hint.window_guessed]
    modalities = {hint.modality for hint in made} - {None}
    if len({hint.window for hint in dated}) != 1 or len(modalities) > 1:
        return None
    best = max(made, key=lambda hint: (bool(hint.modality), hint.doubt))
    chance = max(hint.doubt or 0 for hint in made)
    places = [facts.passage.words(token) for token in facts.passage.tokens if token.has("place")]
    place = next((hint.place for hint in made if hint.place), places[0] if len(places) == 1 else None)
    when = max(dated, key=lambda hint: hint.date is not None)
    told = {
        "date": when.date,
        "window": when.window,
        "window_guessed": False,
        "place": place,
        "doubt": chance,
    }
    return best.model_copy(update=told), chance >= (_SURE if place or best.modality else _SURE_ALONE)


def has_size(text: str) -> bool:
    return bool(_SIZE.search(text)) and may_have_date(text)


def dated_size(facts: Facts, sentence: Sentence) -> Iterator[Mention]:
    """A lesion's size on a past day, where nothing else was done: a row of a table of measurements."""
    passage, today = facts.passage, facts.report.date
    named = any(anchor.token.chance == 1 for anchor in sentence.anchors)
    if not named and has_size(passage.written) and len(dates := past_dates(passage.tokens, today)) == 1:
        quote, window = passage.quote(passage.tokens[0]), window_of(dates[0], today)
        yield Mention(
            report=facts.report.reference, sentence=quote, status="done", window=window, doubt=_MEASURED
        )


def next_in_series(facts: Facts, above: Mention) -> Iterator[Mention]:
    """A dated row that gives only a response or ditto marks, under a row that names an exam: "9/26 PD"."""
    passage, today = facts.passage, facts.report.date
    named = any(
        token.has("events", "visits") or (token.has("exam") and token.chance == 1) for token in passage.tokens
    )
    if (
        not named
        and (passage.context.says("response") or _DITTO_MARK.search(passage.written))
        and len(dates := past_dates(passage.tokens, today)) == 1
    ):
        told = {"sentence": passage.quote(passage.tokens[0]), "window": window_of(dates[0], today)}
        yield above.model_copy(update=told | {"date": None, "place": None, "role": None, "doubt": LIKELY})


def _day_of_the_story(facts: Facts, anchor: Anchor) -> int | None:
    """A day that counts from an earlier one and has gone by, whatever the verb: "o dva dny později"."""
    for at in anchor.dates[:1]:
        phrase, day, today = facts.passage.tokens[at].phrase, facts.date(at), facts.report.date
        if (phrase is None or phrase.follows) and day and today and day.latest < today.earliest:
            return at
    return None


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
