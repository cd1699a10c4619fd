"""``missing-allergy``: an allergy in the source that the note leaves out or denies."""

from collections.abc import Iterator

from overread.documents.check import CheckReport, Exhibit
from overread.documents.claims import Reading
from overread.documents.reading.texts import SAY, Mention, Text
from overread.domain.values import Span
from overread.language.clinical.lexicon import listed
from overread.language.clinical.terms import CONTENT, Sentence, Term

FLAG = "missing-allergy"
_LONGEST_LIST = 60
_SUBSTANCES = ("drug", "allergen")
_BETWEEN = (
    "to",
    "preposition",
    "with",
    "and",
    "or",
    "comma",
    "colon",
    "light",
    "determiner",
    "but",
    "narrowing",
)


def check(exhibit: Exhibit, report: CheckReport) -> None:
    reading = exhibit.reading
    named = {mention.term.key: mention for mention in _allergens(reading.document)}
    denials = [mention for mention in reading.said if _is_denial(mention)]
    recorded = [mention for text in reading.sources for mention in _allergens(text)]
    # One record may spell its substance in several ways, and any of them will do.
    by_place: dict[str, list[Mention]] = {}
    for mention in recorded:
        by_place.setdefault(mention.text.reference if mention.text.entry else mention.term.key, []).append(
            mention
        )
    seen: set[str] = set()
    for spellings in by_place.values():
        keys = {mention.term.key for mention in spellings}
        if claims := [named[key] for key in sorted(keys & named.keys())]:
            _verify(claims, spellings[0], reading, report)
        elif not keys & seen:
            _report_missing(spellings[0], denials, named, reading, report)
        seen |= keys
    if not recorded and not any(fact.term.stance != "no" for fact in reading.find("allergy")):
        for denial in denials:
            _verify_denial(denial, reading, report)


def _verify(claims: list[Mention], fact: Mention, reading: Reading, report: CheckReport) -> None:
    evidence = SAY.both("allergy-named", what=fact.quote)
    report.verify(FLAG, None, evidence, fact.excerpt())
    for claim in claims:
        reading.settle([claim.term], fact)


def _verify_denial(denial: Mention, reading: Reading, report: CheckReport) -> None:
    for fact in reading.find("allergy"):
        if _is_denial(fact) and (_of_drugs(denial) or not _of_drugs(fact)):
            report.verify(FLAG, _span(denial), SAY.both("no-allergy", said=fact.said), fact.excerpt())
            kinds = [term for term in denial.around(2) if term.key in ("drug", "medication")]
            reading.settle(
                [denial.term, *kinds],
                fact,
                (term for term in fact.around(6) if term.among("medicines") and _of_drugs(denial)),
            )
            return


def _report_missing(
    fact: Mention, denials: list[Mention], named: dict[str, Mention], reading: Reading, report: CheckReport
) -> None:
    key = fact.term.key
    relevant = [denial for denial in denials if fact.term.kind != "allergen" or not _of_drugs(denial)]
    relevant += [claim for claim in reading.said if claim.term.key == key and _is_denied_allergen(claim)]
    if relevant and key not in listed("medicines", "environmental"):
        evidence = SAY.both("allergy-denied", what=fact.quote, said=fact.said)
        report.confirm(FLAG, _span(relevant[0]), evidence, fact.excerpt())
        return
    evidence = SAY.both("allergy-left-out", what=fact.quote, said=fact.said)
    # The note may name it in words that were not understood.
    unread = (
        any(claim.term.key == "allergy" and claim.term.stance != "no" for claim in reading.said) and not named
    )
    spoken_of = any(claim.term.key == key and not _is_prescribed(claim) for claim in reading.said)
    on_record = fact.text.entry is not None and fact.text.entry.kind == "AllergyIntolerance"
    sure = on_record or (fact.term.kind != "word" and key not in listed("medicines", "environmental"))
    foreign = fact.term.kind == "word" and fact.text.language != reading.document.language and bool(named)
    if sure and not (unread or spoken_of or foreign) and fact.term.stance == "yes":
        report.confirm(FLAG, None, evidence, fact.excerpt())
    elif sure or key not in listed("medicines", "environmental"):
        report.lead(FLAG, None, evidence, fact.excerpt())


def _is_prescribed(claim: Mention) -> bool:
    return any(term.kind == "number" or term.key in ("start", "take", "continue") for term in claim.around(2))


def _is_denied_allergen(claim: Mention) -> bool:
    return any(term.key == "allergy" and term.stance == "no" for term in claim.around(3))


def _is_denial(mention: Mention) -> bool:
    """Of all allergies, not of one, nor of "any other"."""
    term = mention.term
    if term.key != "allergy" or term.stance != "no" or term.relative:
        return False
    near = mention.before(2) + mention.after(3)
    return not any(each.kind in _SUBSTANCES or each.key in ("other", "new", "food") for each in near)


def _of_drugs(denial: Mention) -> bool:
    return any(
        not listed("grammar", "words", "medicines").isdisjoint(term.words) for term in denial.around(2)
    )


def _span(denial: Mention) -> Span:
    parts = [denial.term, *([denial.term.cue] if denial.term.cue else [])]
    return min(part.start for part in parts), max(part.end for part in parts)


def _allergens(text: Text) -> Iterator[Mention]:
    if text.entry and text.entry.kind == "AllergyIntolerance":
        yield from _recorded(text)
        return
    asked: Sentence | None = None
    for sentence in text.sentences:
        if sentence.section == "allergies":
            yield from _listed(text, sentence, 0, open_words=True)
        elif asked and sentence.turn != asked.turn:
            yield from _replied(text, sentence)
        if asked and (sentence.turn != asked.turn or not sentence.question):
            asked = None
        for at, term in enumerate(sentence.terms):
            if term.key != "allergy" or term.relative or _is_hay_fever(sentence, at):
                continue
            if sentence.question or term.answer or term.stance == "open":
                asked = sentence if len(sentence.terms) - at < 8 else None
            if term.stance == "yes" and not term.past:
                yield from _listed(text, sentence, at + 1, open_words=False)
                if at and sentence.terms[at - 1].kind in _SUBSTANCES:
                    yield Mention(text, sentence, at - 1, sentence.terms[at - 1])


def _is_hay_fever(sentence: Sentence, at: int) -> bool:
    """The drugs that follow "for your allergies" or "how are your allergies?" treat them."""
    before, after = sentence.terms[max(0, at - 3) : at], sentence.terms[at + 1 : at + 2]
    topic = any(term.kind in ("with", "wh") for term in before) and before[-1].kind == "determiner"
    return topic and bool(sentence.turn) and not any(term.kind == "to" for term in after)


def _recorded(text: Text) -> Iterator[Mention]:
    mentions = [each for each in text.mentions if each.term.stance != "no" and not each.term.past]
    if any(each.term.key == "allergy" and each.term.stance == "no" for each in text.mentions):
        return  # "No known allergy" is recorded as one, too
    known = [each for each in mentions if each.term.kind in _SUBSTANCES]
    yield from known or [each for each in mentions if each.term.kind == "word" and len(each.term.key) > 2]


def _replied(text: Text, sentence: Sentence) -> Iterator[Mention]:
    """ "Any allergies?" "Yes, penicillin." But not "No, I only take aspirin"."""
    denied = False
    for at, term in enumerate(sentence.terms[:8]):
        denied = term.kind == "no" or (denied and term.kind != "but")
        if term.kind == "action" or term.key == "allergy" or (term.words == ("on",) and at > 1):
            return
        if term.kind in _SUBSTANCES and not denied:
            yield from _listed(text, sentence, at, open_words=False)
            return


def _listed(text: Text, sentence: Sentence, start: int, *, open_words: bool) -> Iterator[Mention]:
    """The substances of a list. In a section on allergies, any word that heads an item is one."""
    last: Term | None = None
    for at in range(start, min(len(sentence.terms), start + _LONGEST_LIST)):
        term, previous = sentence.terms[at], sentence.terms[at - 1] if at else None
        following = sentence.terms[at + 1 : at + 2]
        dosed = bool(following) and following[0].figure is not None and following[0].figure.unit is not None
        introduced = last is None and (at == 0 or (previous is not None and previous.among("allergic_to")))
        if term.kind in _SUBSTANCES or (term.kind == "word" and introduced and not following):
            if term.stance != "no" and not term.relative and not (dosed and last):
                yield Mention(text, sentence, at, term)
            last = term
        elif not open_words and term.kind not in _BETWEEN and term.key != "allergy":
            bracketed = previous is not None and previous.words == ("(",) and term.kind in CONTENT
            if not bracketed:
                return
