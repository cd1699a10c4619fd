"""The other direction: what the source holds and the document lacks, shown in the source's words.

What changes care is looked for by kind. A short source holds little else, so there it also counts how much
of all that was said the document keeps. An omission is a lead: only a person can tell whether it matters.
"""

from collections.abc import Iterator
from itertools import islice

from overread.documents.check import CheckReport, Exhibit
from overread.documents.claims import SAME_WORD, Reading
from overread.documents.evidence import Evidence
from overread.documents.reading.diagnoses import Diagnosis
from overread.documents.reading.dosages import CHANGES, has_dose_unit
from overread.documents.reading.statements import Statement
from overread.documents.reading.texts import MAX_COMPARED, SAY, Mention
from overread.documents.sources.results import read_panel
from overread.domain.documents import Excerpt
from overread.language.clinical.analytes import analytes
from overread.language.clinical.lexicon import listed
from overread.language.clinical.terms import CONTENT, THINGS, Term
from overread.language.vocabulary import words_of

MAX_OMISSIONS = 30
KEPT_SHARE = 0.5
"""Of what a short source says, a document must keep more than this."""
_LEAST_SPOKEN, _LEAST_WRITTEN = 4, 2
"""Fewer missing words than this are a turn of phrase. A thing that the lexicon names counts as two."""
_LAY_WORDS = 1.5
"""That one word of a note stands for: "nocturia" is "getting up at night"."""
_FACTUAL = THINGS | {"site", "number"}
_Omission = tuple[str, str, Excerpt]
"""Its kind, its name and the source's words."""


def check(exhibit: Exhibit, report: CheckReport) -> None:
    reading = exhibit.reading
    kinds = (_diagnoses, _medicines, _warning_signs, _results, _referrals, _refusals)
    found = [omission for kind in kinds for omission in islice(kind(reading), MAX_OMISSIONS)]
    for kind, what, excerpt in found[:MAX_OMISSIONS] or _most_of_it(reading):
        said = " ".join(excerpt.text.split())
        report.lead(exhibit.flags[0], None, SAY.both(f"omitted-{kind}", what=what, said=said), excerpt)


def _unwritten(reading: Reading, wanted: frozenset[str]) -> Iterator[Statement]:
    """The first plain statement of each of these that the document never names."""
    for key in sorted(wanted - reading.written.keys()):
        facts = (reading.statement(fact) for fact in reading.find(key)[:MAX_COMPARED])
        yield from islice((fact for fact in facts if fact.term.stated and _is_current(fact)), 1)


def _is_current(fact: Statement) -> bool:
    return not fact.term.past and (fact.is_asserted or not fact.mention.in_long_talk)


def _diagnoses(reading: Reading) -> Iterator[_Omission]:
    """A chart lists every condition that there ever was, so beside prose it is the prose that counts."""
    written = reading.named_diagnoses
    words = frozenset().union(*(each.words for each in written)) | set(reading.written)
    seen: list[Diagnosis] = []
    for fact in reading.diagnoses[: 10 * MAX_COMPARED]:
        term, entry = fact.mention.term, fact.mention.text.entry
        if entry and (entry.kind != "Condition" or reading.source.passages):
            continue
        named = term.key in reading.written or (fact.core - listed("diagnoses", "names", "plain")) & words
        if (
            named
            or not fact.stated
            or not (entry or term.kind == "diagnosis" or term.among("diseases", ending=True))
        ):
            continue
        others = (*written[:MAX_COMPARED], *seen)
        alike = any(
            each.implies(fact)
            or fact.implies(each)
            or (entry and each.mention.text.reference == entry.reference)
            for each in others
        )
        if not alike and _is_current(reading.statement(fact.mention)):
            seen.append(fact)
            yield "diagnosis", fact.quote, fact.mention.excerpt()


def _medicines(reading: Reading) -> Iterator[_Omission]:
    seen = set(reading.written)
    for fact in reading.facts:
        term = fact.term
        dosed = term.kind == "word" and fact.text.brief and any(map(has_dose_unit, fact.after(1)))
        if (
            (term.kind == "drug" or dosed)
            and term.key not in seen
            and not term.relative
            and not fact.text.entry
        ):
            actions = (each for each in fact.around(6) if each.key in (*CHANGES, "start", "stop"))
            if any(each.stance == "yes" and each in reading.statement(fact).near for each in actions):
                seen.add(term.key)
                yield "medicine", fact.quote, fact.excerpt()


def _warning_signs(reading: Reading) -> Iterator[_Omission]:
    for fact in _unwritten(reading, listed("findings", "warning")):
        if not fact.mention.text.entry:
            yield "sign", fact.mention.quote, fact.mention.excerpt()
    # Pain is one by its place.
    for site in sorted(listed("findings", "warning_pain") - reading.written.keys()):
        pains = (reading.statement(fact) for fact in reading.find("pain")[:MAX_COMPARED])
        for fact in islice(
            (each for each in pains if each.term.stated and site in each.keys("site") and _is_current(each)),
            1,
        ):
            yield "sign", fact.mention.quote, fact.mention.excerpt()


def _results(reading: Reading) -> Iterator[_Omission]:
    words = words_of(reading.given)
    named = set(analytes().meanings(words))
    newest = {result.analyte: result for result in read_panel(reading.source)}
    for result in newest.values():
        if (
            (result.abnormal or result.critical)
            and f"analyte:{result.analyte}" not in named
            and not {*words_of(result.names[0])} <= {*words}
        ):
            named.add(f"analyte:{result.analyte}")
            yield "result", result.names[0], result.excerpt
    told = [(text, each) for text in reading.prose for each in text.sentences if not each.question]
    for text, sentence in told:
        for at, term in enumerate(sentence.terms):
            if term.among("abnormal") and term.stated:
                near = sentence.terms[max(0, at - 5) : at + 6]
                tests = set(analytes().meanings([word for each in near for word in each.words]))
                tests |= {
                    each.key for each in near if each.among("tests") and each.key not in reading.written
                }
                if tests - named and not any(
                    _is_kept(each, reading)
                    for each in near
                    if each.kind in THINGS and each.start > term.start
                ):
                    named |= tests
                    yield "result", "", Mention(text, sentence, at, term).excerpt()


def _referrals(reading: Reading) -> Iterator[_Omission]:
    def is_one(mention: Mention) -> bool:
        sent = mention.term.among("sending") and any(
            term.among("specialists", ending=True) for term in mention.after(6)
        )
        return (
            (mention.term.among("referring") or sent)
            and mention.term.stance == "yes"
            and not mention.by_patient
        )

    seen: set[str] = set()
    for fact in filter(is_one, reading.facts):
        where = [term for term in fact.around(8) if term.among("specialists", ending=True)]
        kept = any(_is_kept(term, reading) for term in where or fact.after(5) if term.kind in CONTENT)
        if (
            not kept
            and (where or not any(map(is_one, reading.said)))
            and (key := where[0].key if where else "") not in seen
        ):
            seen.add(key)
            yield "referral", fact.quote, fact.excerpt()


def _refusals(reading: Reading) -> Iterator[_Omission]:
    """A judge of meaning may take "no, thank you" for consent. In a long talk, "I don't want" is idle."""
    if "refuse" not in reading.written and not any(each.term.stance == "no" for each in reading.said):
        refusals = (fact for fact in reading.find("refuse") if fact.text.brief and not fact.sentence.question)
        yield from (("refusal", fact.quote, fact.excerpt()) for fact in islice(refusals, 1))


def _most_of_it(reading: Reading) -> Iterator[_Omission]:
    """The passages that a document misses most, if it keeps too little of the source."""
    weights: dict[str, int] = {}
    missing: dict[Evidence, dict[str, Term]] = {}
    for piece in reading.evidence.pieces:
        for term in () if piece.text.entry else _informative(piece, reading):
            if term.key not in weights and not _is_kept(term, reading):
                missing.setdefault(piece, {})[term.key] = term
            weights.setdefault(term.key, _weight(term))
    lost = {piece: sum(weights[key] for key in terms) for piece, terms in missing.items()}
    least = (
        _LEAST_SPOKEN
        if any(each.turn for text in reading.prose for each in text.sentences)
        else _LEAST_WRITTEN
    )
    if sum(lost.values()) - _reworded(reading) >= max(least, (1 - KEPT_SHARE) * sum(weights.values())):
        for piece in sorted(lost, key=lambda piece: -lost[piece])[:3]:
            words = ", ".join(piece.text.text[slice(*term.span)] for term in missing[piece].values())
            yield "passage", words, piece.excerpt


def _reworded(reading: Reading) -> float:
    """How much of the source the document may say in words of its own, which only a judge can pass."""
    own = {term.key: term for claim in reading.claims for term in claim.unheard}
    return _LAY_WORDS * sum(map(_weight, own.values()))


def _weight(term: Term) -> int:
    return 2 if term.kind in THINGS else 1


def _informative(piece: Evidence, reading: Reading) -> Iterator[Term]:
    """Of a long source, or one in another language, only the things that the lexicon names count."""
    by_word = piece.text.brief and piece.text.language == reading.document.language
    for sentence, terms in piece.parts:
        small_talk = sentence.speaker == "clinician" and not any(term.kind in _FACTUAL for term in terms)
        for term in terms:
            if term.kind in THINGS:
                counts = term.stance == "yes" or (piece.text.brief and term.stance == "no")
            else:
                asked = sentence.question or (term.answer and term.stance == "no")
                told = not (small_talk or asked or term.stance == "open")
                counts = by_word and told and term.kind in CONTENT and not term.is_courtesy
            if counts:
                yield term


def _is_kept(term: Term, reading: Reading) -> bool:
    return (
        term.key in reading.written
        or term in reading.explained
        or term.words[0][:SAME_WORD] in reading.beginnings
    )
