"""The ``support`` check: which claims the source bears out whole, so that nobody need read them again.

It raises no flag. Where the evidence says more than the claim, and in a way that may change it, the claim
is reserved: a judge that sees only the two would take it for supported.
"""

from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import chain, islice

from overread.assets import terminology
from overread.documents.check import CheckReport, Exhibit
from overread.documents.claims import Claim, Reading
from overread.documents.comparison import Comparison, Figures, compare, difference, leftover
from overread.documents.reading.statements import Statement
from overread.documents.reading.texts import MAX_COMPARED, SAY, Mention
from overread.domain.values import Wording
from overread.language.clinical.lexicon import listed
from overread.language.clinical.terms import CONTENT, FIGURES, SIDES, THINGS, Term

FLAG = "unsupported-statement"
_CANDIDATES = 4
_LATER = 12
"""Sentences within which a speaker may take a word back."""
_RETRACTION = 80
"""Characters after a "wait" that say what was wrong."""
_AT_ONCE = 4
_EXACT = FIGURES | SIDES | {"drug"}
_UNFINISHED = {"light", "determiner", "preposition", "with", "to", "from", "and", "or", "clause", "wh"}


def check(exhibit: Exhibit, report: CheckReport) -> None:
    reading = exhibit.reading
    if all(claim.span in reading.accounted for claim in reading.claims):
        return
    unread = reading.said[len(reading.compared) :]
    heard = _in_other_words(reading)
    doubts = list(islice(_doubts(reading), 1))
    for claim in reading.claims:
        if unread and claim.span[1] > unread[0].term.start:
            report.reserve(claim.span, SAY.both("not-compared"))
            continue
        if claim.span in reading.accounted:
            continue
        subjects = list(_subjects(claim, reading))
        best = [_best(subject, reading) for subject in subjects]
        found = [each for each in best if each]
        why = (
            _cut_short(claim, reading)
            or _unheard(claim, found, heard, reading)
            or next(filter(None, (_reservation(each, reading) for each in found)), None)
            or _unsettled_denial(claim, doubts)
        )
        if why:
            report.reserve(claim.span, why)
        elif found and len(found) == len(best) and all(_is_whole(each, reading) for each in found):
            fact = found[0].fact.mention
            report.verify(FLAG, claim.span, SAY.both("supported", said=fact.said), fact.excerpt())
            report.account_for(claim.span)


def _subjects(claim: Claim, reading: Reading) -> Iterator[Statement]:
    """What a claim is about: each thing that it names, or else its rarest word."""
    said = reading.document.between(*claim.span)
    things = [each for each in said if each.term.kind in THINGS]
    if any(each.term.kind in ("drug", "allergen") for each in things):  # an allergy is known by what it is to
        things = [each for each in things if each.term.key != "allergy" or each.term.stance != "yes"]
    words = sorted(said, key=lambda each: (each.term.kind != "word", len(reading.find(each.term.key))))
    return map(reading.statement, things or words[:1])


def _best(claim: Statement, reading: Reading) -> Comparison | None:
    settled = reading.settled.get(claim.term)
    if settled is claim.mention:  # a code, an exam or a field, verified by other means
        rest = [each for each in claim.near if each.kind in CONTENT and each not in reading.settled]
        recorded = reading.source.record is not None and not reading.source.is_fhir
        return None if recorded or claim.term.stance != "yes" else Comparison(claim, claim, None, rest, [])
    found = [settled] if settled else reading.find(claim.term.key)[-MAX_COMPARED:]
    # A plain record's fields are compared as such, by their keys.
    facts = (
        reading.statement(each)
        for each in found
        if claim.term.kind in THINGS or not each.text.entry or each.text.entry.kind
    )
    ranked = sorted(facts, key=lambda fact: (bool(difference(claim, fact)), -claim.likeness(fact)))
    compared = (compare(claim, fact, reading) for fact in ranked[:_CANDIDATES])
    return min(
        compared, key=lambda each: (bool(each.differs), len(each.lacking), len(each.leftover)), default=None
    )


def _is_whole(best: Comparison, reading: Reading) -> bool:
    claim, fact = best.claim, best.fact.mention
    # In a classification, "embolism and thrombosis" means either.
    classified = fact.text.entry is not None and fact.text.entry.kind == "Condition"
    either = classified and any(term.kind in ("and", "or") for term in fact.around(9))
    all_read = len(reading.find(claim.term.key)) <= MAX_COMPARED
    return (
        best.agrees and all_read and _says_enough(claim) and not (either or claim.mention.sentence.question)
    )


def _unsettled_denial(claim: Claim, doubts: list[Mention]) -> Wording | None:
    denies = any(term.stance == "no" for term in claim.terms)
    return SAY.both("said-later", said=doubts[0].said) if denies and doubts else None


def _doubts(reading: Reading) -> Iterator[Mention]:
    """What may undo any denial of a short talk, which has no small talk.

    That is a negative question that was not plainly answered, or news from the patient after a "no".
    """
    for text in (text for text in reading.sources if text.brief):
        denied = False
        for sentence in text.sentences:
            said = text.between(*sentence.span)
            yield from (each for each in said if each.term.disputed)
            news = [each for each in said if not each.term.is_courtesy and not each.term.answers]
            unwritten = len(news) > 1 and all(
                _is_news(each, reading) and each.term.kind not in THINGS for each in news
            )
            if denied and unwritten and sentence.speaker == "patient" and not _on_topic(news[0], reading):
                yield news[0]
            denied |= any(each.term.stance == "no" for each in said)


def _on_topic(news: Mention, reading: Reading) -> bool:
    """Whether it plainly answers a question about something that the document states."""
    question = news.text.before(news.sentence)
    if not question or not question.question or any(term.kind == "but" for term in news.sentence.terms):
        return False
    stated = (each for term in question.terms for each in reading.written.get(term.key, ()))
    return any(each.term.stance == "yes" and not each.term.is_courtesy for each in stated)


def _cut_short(claim: Claim, reading: Reading) -> Wording | None:
    """A writer that ran out of room has left something out, whatever it was."""
    last = claim.terms[-1]
    unfinished = last.kind in _UNFINISHED and not last.among("weighty") and claim.text[-1] not in ".!?"
    return SAY.both("cut-short") if unfinished and claim is reading.claims[-1] else None


def _in_other_words(reading: Reading) -> Callable[[Term], bool]:
    """Whether the source has a figure in another unit, or inside a word such as "twice" or "osmnáctiletý"."""
    figures = Figures(fact.term.figure for fact in reading.facts if fact.term.figure)
    words = {word for fact in reading.facts for word in fact.term.words}
    counted = {
        key
        for key in terminology("notes/grammar")["counting"]
        if any(word.startswith(tuple(listed("grammar", "counting", key))) for word in words)
    }
    return lambda term: (
        term.key in ("1", "both", *counted) or bool(term.figure and figures.state(term.figure, Decimal(0)))
    )


def _unheard(
    claim: Claim, found: list[Comparison], heard: Callable[[Term], bool], reading: Reading
) -> Wording | None:
    """A judge of meaning does not tell one figure, side or medicine from another."""
    terms = [term for term in claim.unheard if term.kind in _EXACT and not heard(term)]
    for best in found:
        for kinds in (FIGURES, SIDES, {"frequency"}):
            if any(
                term.kind in kinds
                for term in (best.fact.near if best.fact.mention.text.brief else best.leftover)
            ):
                bare = {term.key for term in best.fact.near if term.figure and not term.figure.unit}
                terms += [
                    term
                    for term in best.lacking
                    if term.kind in kinds and not (term.figure and term.figure.unit and term.key in bare)
                ]
    words = [reading.given[slice(*term.span)] for term in terms if term not in reading.settled]
    return SAY.both("not-in-source", what=words[0]) if words else None


def _reservation(best: Comparison, reading: Reading) -> Wording | None:
    claim, fact = best.claim, best.fact
    alike = not best.lacking and (_says_enough(claim) or fact.term.hedge)
    if fact is claim or not (claim.term.kind in THINGS or alike):
        return None
    if _is_misleading(best):
        return SAY.both(f"other-{best.differs}", said=fact.mention.said)
    if changing := [term for term in best.leftover if _may_change(term, claim, fact)]:
        words = " ".join(fact.mention.text.text[slice(*term.span)] for term in changing[:8])
        return SAY.both("left-over", words=words, said=fact.mention.said)
    later = next(chain(_said_otherwise(claim, fact, reading), _taken_back(claim, fact, reading)), None)
    return SAY.both("said-later", said=later.said) if later else None


def _says_enough(claim: Statement) -> bool:
    return claim.term.kind in THINGS or sum(term.kind in CONTENT for term in claim.near) > 1


def _is_misleading(best: Comparison) -> bool:
    """Whether the difference is real, and not only an answer or a turn of speech that was misread."""
    claim, fact = best.claim, best.fact
    if best.differs == "certainty" and fact.term.stance == "open":
        return fact.term.disputed or (
            not fact.asks and (fact.term.hedge is not None or fact.mention.text.brief)
        )
    if best.differs == "tense" and fact.mention.in_long_talk:
        return fact.term.past and not claim.term.past
    if best.differs == "person" and claim.term.relative and fact.mention.text.brief:
        # "She has diabetes" and "does it run in the family?" leave open whose it is, and the judge reads all.
        own = any(term.among("oneself") or term.among("first_person") for term in fact.item.own)
        return own or fact.term.relative not in ("", "family")
    if best.differs == "tense" and claim.term.stance == "no" and fact.term.answer:
        return not (claim.is_history or any(term.among("formerly") for term in claim.near))
    if best.differs == "setting":
        return claim.term.kind in ("drug", "allergen", "procedure")
    return best.differs is not None and (best.differs != "certainty" or fact.mention.text.brief)


def _may_change(term: Term, claim: Statement, fact: Statement) -> bool:
    """Any word at all may change a dose or narrow a denial. A statement takes a word that limits it."""
    brief, own = fact.mention.text.brief, term in fact.item.own or term in fact.mention.sentence.lead
    if term.among("affirming") or (term.is_courtesy and not term.limits):
        return term.among("affirming") and brief
    if claim.term.kind == "drug" and any(each.figure for each in (*claim.item.own, *claim.item.more)):
        return brief or own or term.limits
    if term.kind == "if" and term.among("idle"):
        return False
    if term in fact.asked:
        return term.kind in ("past", "relative") or term.key == "stop"
    if term in fact.reply:
        # "It is gone", "not any more", "no, but I did last week".
        objects = (
            term.kind == "but" if claim.term.stance == "no" else term.kind == "no" and not term.among("idle")
        )
        ends = objects or term.kind == "past" or term.key == "stop"
        at_once = term in fact.reply[:_AT_ONCE] and not term.among("conditional")
        return (ends and at_once) or (brief and claim.term.stance == "no" and term in fact.answer)
    if claim.term.stance == "no":
        return (own or (brief and term in fact.near)) and (brief or term.limits)
    timed = claim.term.kind != "drug" and term.among("lasting")  # "a cough for three days" is a cough
    return (
        (own or (brief and term in fact.item.more))
        and term.limits
        and not timed
        and (brief or term.kind not in CONTENT)
    )


def _said_otherwise(claim: Statement, fact: Statement, reading: Reading) -> Iterator[Mention]:
    """The source's other mentions of the same thing that deny, end, doubt or confine it."""
    text = fact.mention.text
    for other in map(reading.statement, reading.find(fact.term.key)[-MAX_COMPARED:]):
        later = other.mention.text is not text or other.term.start > fact.term.start
        places = claim.keys("site"), other.keys("site")
        if (
            other is fact
            or claim.term.kind not in THINGS
            or (all(places) and places[0].isdisjoint(places[1]))
        ):
            continue
        differs = difference(claim, other)
        if differs == "polarity":
            denial, stated = (claim, other) if claim.term.stance == "no" else (other, claim)
            told = text.brief or (later and other.mention.by_patient and stated.is_asserted)
            changes = told and denial.keys() <= stated.context
        elif differs:
            doubted = (
                differs == "certainty" and text.brief and other.term.hedge is not None and not other.asks
            )
            changes = (
                later and claim.term.stance == "yes" and (doubted or (differs == "tense" and other.term.past))
            )
        else:
            left = leftover(claim, other, reading) if later and claim.term.kind == "drug" else []
            changes = any(term.limits and _may_change(term, claim, other) for term in left)
        if changes:
            yield other.mention


def _taken_back(claim: Statement, fact: Statement, reading: Reading) -> Iterator[Mention]:
    """What is said later in other words: "Oh, wait, the thermometer did say 39"."""
    text, sentence = fact.mention.text, fact.mention.sentence
    hints = listed("findings", "hints", claim.term.key) if claim.term.stance == "no" else frozenset()
    for later in text.after(sentence, _LATER if text.brief else _LATER // 4):
        said = text.between(*later.span)
        yield from (each for each in said if each.term.words[0] in hints and _is_news(each, reading))
        marker = next((term for term in later.terms if term.among("retracting") and not term.answer), None)
        if marker and later.speaker in ("patient", sentence.speaker) and not later.question:
            rest = text.between(marker.end, marker.end + _RETRACTION)
            if not any(each.term.kind in THINGS and each.sentence is later for each in rest):
                yield from (
                    each for each in rest if each.sentence.turn == later.turn and _is_news(each, reading)
                )


def _is_news(mention: Mention, reading: Reading) -> bool:
    untroubled = mention.term.is_courtesy or any(term.among("untroubled") for term in mention.after(5))
    return not untroubled and mention.term.key not in reading.written and not mention.sentence.question
