"""Whether an exam was done, is planned, is only recommended, or did not happen."""

from overread.domain.dates import PartialDate
from overread.domain.priors import MentionStatus
from overread.language.dates import DatePhrase
from overread.language.mentions.sentence import OUTCOME, Anchor, Sentence

_CLAUSE = 30
_SOON_DAYS = 45
_LATELY_DAYS = 31
_WAS = ("was", "were", "byl", "byla", "bylo", "byly")
# Infinitives and nouns: "objednat", "objednání", "plán", "scheduling".
_NOT_YET_BOOKED = ("at", "it", "ni", "plan", "ing", "order", "schedule", "arrange")


def status_of(
    sentence: Sentence, anchor: Anchor, today: PartialDate | None, scope: MentionStatus | None
) -> tuple[MentionStatus | None, MentionStatus | None]:
    """The anchor's status, which is none if the sentence says that there is no such exam, and the next scope.

    ``scope`` is the intent that a heading or an earlier part of the sentence has declared. It holds for an
    exam that nothing else speaks for.
    """
    if len(sentence.tokens) > 2 and sentence.tokens[-2].has("colon") and sentence.tokens[-1].has("none"):
        return (scope or "done") if anchor.dates else None, scope
    cues = [sentence.tokens[at] for at in anchor.cues]
    stated = _stated(sentence, anchor)
    if any(sentence.tokens[at - 1].has("since") for at in anchor.dates if at):
        return "done", scope  # "no mammogram since 2003"
    if any(cue.has("absent") for cue in cues) and not any(
        t.has("findings") for t in sentence.tail(anchor)[:1]
    ):
        was_made = any(cue.has("done") for cue in cues) and not any(
            t.has("earlier") for t in sentence.lead(anchor)
        )
        return ("not-done" if was_made or stated else None), scope
    if stated == "not-done" or (not anchor.dates and _is_replaced(sentence, anchor)):
        return "not-done", scope
    if _has_happened(sentence, anchor, today, stated):
        return "done", scope
    leads = any(at < anchor.at for at in anchor.cues)
    if stated:
        return stated, stated if leads else scope
    if _is_due(sentence, anchor, today):
        follow_up = any(
            token.word.startswith("follow") or token.word == "repeat" for token in sentence.lead(anchor)
        )
        status = scope or ("recommended" if follow_up else "planned")
        return status, status
    phrase = sentence.tokens[anchor.dates[0]].phrase if anchor.dates else None
    if phrase and phrase.lacks_year and not _is_sooner_ahead(phrase, today):
        return "done", scope
    if anchor.at == 0 and anchor.token.has("visits") and anchor.token.word.startswith("ko"):
        told = any(token.has("shown", "findings") for token in sentence.tokens[:_CLAUSE])
        return scope or "done", scope or (None if told else "planned")  # "Kontrola v září, před ní CT."
    near = sentence.around(anchor.at, 8)
    routine = any(t.has("routine") for t in near) and not (anchor.dates or any(t.has(*OUTCOME) for t in near))
    return scope or ("recommended" if routine else "done"), scope


def is_new_booking(sentence: Sentence, anchor: Anchor, date: int) -> bool:
    """Whether this is the further date of an exam that fell through: "CT 3.6. zrušeno, nový termín 28.6."."""
    lead = sentence.before(date, 4)
    refused = [at for at in anchor.cues if at < date and sentence.tokens[at].has("not_done", "unable")]
    parted = refused and any(
        token.has("comma", "stop", "dash") for token in sentence.between(refused[-1], date)
    )
    booked = any(token.has("planned", "will", "elliptic") for token in lead)
    return booked and bool(parted or date != anchor.dates[0])


def lies_ahead(phrase: DatePhrase | None, status: MentionStatus, today: PartialDate | None) -> bool:
    """Whether a day and month mean the next such day. An exam may be called off before its day or after."""
    return (
        _is_soon(phrase, today) if phrase and status == "not-done" else status in ("planned", "recommended")
    )


def _is_replaced(sentence: Sentence, anchor: Anchor) -> bool:
    """Whether another exam took its place: "místo MR", "MR nahrazena CT"."""
    before = next((t for t in sentence.lead(anchor) if not t.has("quiet", "anatomy", "planned")), None)
    return bool(before and before.has("instead")) or any(t.has("replaced") for t in sentence.tail(anchor)[:3])


def _stated(sentence: Sentence, anchor: Anchor) -> MentionStatus | None:
    tags = {tag for at in anchor.cues for tag in sentence.tokens[at].tags}
    tail = sentence.tail(anchor)
    exists = any(t.has("shown") for t in tail) or any(t.has("cited") for t in tail[:1])  # "the CT report"
    if "not_done" in tags or ("unable" in tags and not exists):
        refused = max(at for at in anchor.cues if sentence.tokens[at].has("not_done", "unable"))
        rebooked = any(at > refused + 1 and sentence.tokens[at].has("planned") for at in anchor.cues)
        return "planned" if rebooked and any(date > refused for date in anchor.dates[:1]) else "not-done"
    wished = not tags.isdisjoint(("recommended", "should", "condition"))
    if "planned" in tags or "will" in tags:
        # "Dop. objednat CT" books nothing yet; "doporučeno CT, objednáno na 5.6." does.
        words = [sentence.tokens[at].word for at in anchor.cues if sentence.tokens[at].has("planned")]
        booked = anchor.dates or not all(word.endswith(_NOT_YET_BOOKED) for word in words)
        # In "will order an MRI for further evaluation" the wish is only the reason.
        leading = {tag for at in anchor.cues if at < anchor.at for tag in sentence.tokens[at].tags}
        booked = booked or (
            "planned" in leading and leading.isdisjoint(("recommended", "should", "condition"))
        )
        return "recommended" if wished and not booked else "planned"
    return "recommended" if wished else None


def _has_happened(
    sentence: Sentence, anchor: Anchor, today: PartialDate | None, stated: MentionStatus | None
) -> bool:
    tokens = sentence.tokens
    cues = [(at, tokens[at]) for at in anchor.cues]
    modal = max(
        (at for at, cue in cues if cue.has("will", "should", "condition") or cue.word == "to"), default=None
    )
    intent = max(
        (at for at, cue in cues if cue.has("planned", "recommended", "will", "should", "condition")),
        default=-1,
    )
    if any(token.has("earlier", "comparison") or token.word == "outside" for token in sentence.lead(anchor)):
        return True
    if any(
        cue.has("cited") and (at > intent or not stated) and (at < anchor.at or modal is None)
        for at, cue in cues
    ):
        return True
    for at, cue in cues:
        parted = any(token.has("conjunctions", "comma") for token in tokens[max(intent + 1, at - 8) : at])
        reported = at > anchor.at and tokens[at - 1].word in _WAS  # "was done in order to plan surgery"
        if cue.has("done") and (
            not stated or reported or (at > intent and (parted or (modal is None and at > anchor.at)))
        ):
            return True
    if modal is None and _result_follows(sentence, anchor, intent):
        return True
    past = [at for at in anchor.dates if _is_past(sentence, at, today)]
    if stated is None:
        return bool(past) or any(tokens[at - 1].has("dated") for at in anchor.dates if at)
    if any(_was_lately(sentence, at, today) for at in anchor.dates[:1]):
        return True
    if any(at > anchor.at and tokens[at - 1].word in ("z", "ze") for at in anchor.dates):
        return True  # "CT z 2.12." exists, whatever is wished for beside it
    return any(at > anchor.at and (stated == "recommended" or tokens[at - 1].has("dated")) for at in past)


def _result_follows(sentence: Sentence, anchor: Anchor, intent: int) -> bool:
    for at, token in enumerate(sentence.tail(anchor), anchor.at + 1):
        if token.has("shown"):
            return at > intent
        if token.has("stop", "relative_to") or (intent >= 0 and token.word in ("k", "ke", "to", "if", "zda")):
            return False
    return False


def _is_past(sentence: Sentence, at: int, today: PartialDate | None) -> bool:
    """Whether the date is past however it is read; a day and month alone may be either."""
    phrase = sentence.tokens[at].phrase
    if phrase is None or phrase.lacks_year or phrase.follows:
        return False
    if phrase.shift:
        return phrase.shift[0] < 0
    date = phrase.resolve(today)
    return bool(date and today and date.latest < today.earliest)


def _is_due(sentence: Sentence, anchor: Anchor, today: PartialDate | None) -> bool:
    for at in anchor.dates[:1]:
        phrase = sentence.tokens[at].phrase
        if phrase is None or phrase.follows:
            continue
        if phrase.shift:
            return phrase.shift[0] > 0
        if phrase.lacks_year:
            if any(token.word == "na" and not phrase.season for token in sentence.before(at)):
                return True
            # "Kontrolní CT v září", with no result, written in June.
            awaited = any(token.has("again") for token in sentence.lead(anchor)) or _is_soon(phrase, today)
            told = any(token.has("shown", "findings", "colon", "dash") for token in sentence.tail(anchor))
            return awaited and not told and _is_sooner_ahead(phrase, today)
        date = phrase.resolve(today)
        return bool(date and today and date.earliest > today.latest)
    return False


def _was_lately(sentence: Sentence, at: int, today: PartialDate | None) -> bool:
    """A day and month just past are no booking for next year, unless they are written as one."""
    phrase = sentence.tokens[at].phrase
    last = phrase.resolve(today) if phrase and phrase.lacks_year and phrase.day else None
    booked = any(token.has("planned") or token.word == "na" for token in sentence.before(at))
    return bool(today and last and 0 < (today.earliest - last.latest).days <= _LATELY_DAYS) and not booked


def _is_soon(phrase: DatePhrase, today: PartialDate | None) -> bool:
    """Nobody leaves out the year of a day that is almost a year past."""
    coming = phrase.resolve(today, future=True) if phrase.day else None
    return bool(today and coming and 0 < (coming.earliest - today.latest).days <= _SOON_DAYS)


def _is_sooner_ahead(phrase: DatePhrase | None, today: PartialDate | None) -> bool:
    """Whether the next such day and month is nearer than the last."""
    past, coming = (phrase and phrase.resolve(today, future=future) for future in (False, True))
    return bool(
        today and past and coming and coming.earliest - today.earliest <= today.earliest - past.latest
    )
