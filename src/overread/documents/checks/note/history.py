"""``upcoded-diagnosis`` and ``fabricated-history``: does the source bear out each diagnosis and operation?

A diagnosis is borne out by the same one or a more specific one. It is upcoded if the source has only
a wider one, and fabricated if the source has nothing like it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from overread.assets import terminology
from overread.documents.check import CheckReport, Exhibit
from overread.documents.checks.note.specifics import Specifics
from overread.documents.claims import Reading
from overread.documents.reading.diagnoses import Diagnosis, english
from overread.documents.reading.texts import MAX_COMPARED, SAY, Mention
from overread.documents.sources.entries import entries, standing_of
from overread.documents.terminology_server import SNOMED, TerminologyServer
from overread.domain.documents import Excerpt
from overread.domain.errors import Unavailable
from overread.domain.values import Span
from overread.language.clinical.diseases import Name, name_of
from overread.language.clinical.lexicon import groups, listed
from overread.language.clinical.terms import CONDITIONS, SIDES, Term
from overread.store import fields

UPCODED = "upcoded-diagnosis"
FABRICATED = "fabricated-history"
_MAX_PAIRS = 100_000
"""Of a diagnosis in the note and one in the source. The note's remaining ones are never verified by kind."""
_NEAR = 300
"""Characters around a diagnosis in the source, within which its specifics are taken to be about it."""


def check(exhibit: Exhibit, report: CheckReport) -> None:
    reading = exhibit.reading
    history = _History(exhibit, reading, report, TerminologyServer(exhibit.settings))
    named = reading.named_diagnoses
    end = 0
    for claim in named[: _MAX_PAIRS // (1 + len(reading.diagnoses))]:
        if claim.stated and claim.mention.term.end > end:
            history.judge(claim)
            end = claim.span[1]
    history.judge_specifics(named)
    judged = {term for claim in named for term in claim.terms}
    for mention in reading.compared:
        term = mention.term
        if term.kind in ("procedure", "diagnosis") and term.stated and term not in judged:
            history.judge_by_word(mention)
        elif term.kind == "drug" and term.stated and reading.closed:
            history.judge_medicine(mention)


@dataclass
class _History:
    exhibit: Exhibit
    reading: Reading
    report: CheckReport
    server: TerminologyServer

    @cached_property
    def _names_a_side(self) -> bool:
        sides = (fact for fact in self.reading.facts if fact.term.kind in SIDES)
        return any(fact.text.entry or len(fact.sentence.terms) > 1 for fact in sides)

    @cached_property
    def _operations(self) -> list[Mention]:
        return [fact for fact in self.reading.facts if fact.term.kind == "procedure"][:MAX_COMPARED]

    def judge(self, claim: Diagnosis) -> None:
        if not self._names_a_side:  # else the side check compares them
            claim = replace(
                claim, words=claim.words | {term.key for term in claim.terms if term.kind in SIDES}
            )
        stated = [fact for fact in self.reading.diagnoses if fact.stated]
        implying = [fact for fact in stated if fact.implies(claim)]
        for fact in implying:
            if claim.words - claim.core <= fact.words:
                self._verify(claim, fact)
                return
        # "End-stage heart failure" goes beyond congestive heart failure, though it drops a word.
        dropped = listed("diagnoses", "names", "customary")
        wider = [fact for fact in stated if claim.implies(fact) or fact.core - dropped <= claim.words]
        beyond = (claim.words - claim.core) if implying else claim.words
        lacking = [beyond - fact.words - self._words_near(fact.mention) - {"disease"} for fact in wider]
        if wider and all(lacking) and not self._implied_in_part(claim, stated):
            self._upcoded(claim, wider, lacking)
        elif not wider and not implying and not self._by_server(claim):
            self._absent(
                claim.mention,
                claim.span,
                [fact.mention for fact in self.reading.diagnoses if fact.implies(claim)],
            )

    def judge_specifics(self, named: list[Diagnosis]) -> None:
        confirmed = [each.span for each in self.report.remarks if each.kind == "confirmed" and each.span]
        for claim, fact in Specifics(self.reading, self.reading.diagnoses, named).unsupported():
            if not any(start < claim.span[1] and claim.span[0] < end for start, end in confirmed):
                evidence = SAY.both("upcoded", what=claim.quote, said=fact.mention.said)
                say = self.report.lead if self.exhibit.source.unreadable else self.report.confirm
                say(UPCODED, claim.span, evidence, fact.mention.excerpt())

    def judge_by_word(self, claim: Mention) -> None:
        found = self.reading.find(claim.term.key)[:MAX_COMPARED]
        operations = self._operations
        own = [fact for fact in found if fact.term.stated]
        if own:
            evidence = SAY.both("in-source", what=claim.quote, said=own[0].said)
            if _is_history(own[0]) or not _is_history(claim):
                self.report.verify(FABRICATED, claim.term.span, evidence, own[0].excerpt())
        elif claim.term.kind == "procedure" and operations and all(map(_denies_all_surgery, operations)):
            self._absent(claim, claim.term.span, operations)
        elif claim.term.key != "surgery" or not operations:
            self._absent(claim, claim.term.span, found)

    def judge_medicine(self, claim: Mention) -> None:
        """One that the patient is said to be on. With a dose, it is the dose check's."""
        taken = claim.sentence.section == "medications" or any(
            term.key in ("take", "continue") for term in claim.before(12)
        )
        dosed = any(term.kind == "number" for term in claim.around(2))
        if taken and not dosed and not self.reading.find(claim.term.key):
            say = self.report.confirm if self._knows_every_medicine else self.report.lead
            say(FABRICATED, claim.term.span, SAY.both("not-in-record", what=claim.quote))

    @cached_property
    def _knows_every_medicine(self) -> bool:
        """If not, the record may hold the drug under a brand that the lexicon lacks."""
        texts = (
            text for text in self.reading.sources if text.entry and text.entry.kind.startswith("Medication")
        )
        return all(any(each.term.kind == "drug" for each in text.mentions) for text in texts)

    def _verify(self, claim: Diagnosis, fact: Diagnosis) -> None:
        evidence = SAY.both("in-source", what=claim.quote, said=fact.mention.said)
        # A name that a terminology lists as a mere synonym is often the narrower one.
        if not (claim.core <= fact.words or fact.is_kind_of(claim)):
            return
        if claim.core <= fact.words and (fact.words - claim.words) & listed("diagnoses", "names", "unlike"):
            return
        if any(
            other.mention.term.stance == "no" and claim.implies(other) for other in self.reading.diagnoses
        ):
            return
        for flag in (UPCODED, FABRICATED):
            self.report.verify(flag, claim.span, evidence, fact.mention.excerpt())
        sides = {term.key for term in fact.mention.around(6) if term.kind in SIDES}
        if fact.mention.term.past <= (claim.mention.term.past or _is_history(claim.mention)):
            proven = [term for term in claim.terms if term.kind not in SIDES or sides == {term.key}]
            self.reading.settle(proven, fact.mention, fact.terms)

    def _words_near(self, fact: Mention) -> Name:
        """What the source says around a diagnosis: "diabetes" ... "which type?" ... "two"."""
        if fact.text.entry:
            return frozenset()
        near = fact.text.between(fact.term.start - _NEAR, fact.term.end + _NEAR)
        return name_of(
            word
            for mention in near
            if mention.term.stance != "no" and not mention.term.relative
            for word in (*english(mention.term, fact.text), *mention.term.words, *_meant(mention.term))
        )

    def _implied_in_part(self, claim: Diagnosis, stated: list[Diagnosis]) -> bool:
        """ "Diabetes with neuropathy", where the source has each by itself."""
        linked = any(term.among("company") for term in claim.terms)
        parts = [fact.words for fact in stated if fact.core <= claim.words]
        return linked and claim.words <= frozenset().union(*parts)

    def _upcoded(self, claim: Diagnosis, wider: list[Diagnosis], lacking: list[Name]) -> None:
        recorded = [fact for fact in wider if fact.mention.text.entry]
        # Where the record says something that the note leaves out, the note may be the wider one.
        plainly = any(
            fact.is_whole and (fact.sites <= claim.sites or claim.is_kind_of(fact)) for fact in recorded
        )
        fact = max(recorded or wider, key=lambda fact: len(fact.words))
        evidence = SAY.both("upcoded", what=claim.quote, said=fact.mention.said if recorded else fact.quote)
        raised = any(
            other.mention.term.stance == "open" and other.implies(claim) and claim.words <= other.words
            for other in self.reading.diagnoses
        )
        # Against prose alone the specifics are merely absent, which is a lead.
        slight = listed("diagnoses", "names", "slight")
        spoken = any(words - slight <= self._spoken for words in lacking)
        spoken = spoken and not self._blames_a_sound_organ(claim, fact)
        if plainly and not (raised or spoken) and not self.exhibit.source.unreadable:
            self.report.confirm(UPCODED, claim.span, evidence, fact.mention.excerpt())
        elif recorded or fact.mention.term.kind == "diagnosis":
            self.report.lead(UPCODED, claim.span, evidence, fact.mention.excerpt())

    def _blames_a_sound_organ(self, claim: Diagnosis, fact: Diagnosis) -> bool:
        """Any visit speaks of the heart, which does not make hypertension "hypertensive heart disease"."""
        organ = claim.words - fact.words - {"disease"}
        return (
            "disease" in claim.words
            and fact.core <= claim.core
            and organ <= terminology("notes/anatomy")["site"].keys()
            and not any(organ <= each.words for each in self.reading.diagnoses if each.stated)
        )

    @cached_property
    def _spoken(self) -> Name:
        """The words stated anywhere in the prose. Specifics among them may be about this diagnosis.

        Not "acute" or "two", which a visit says of many things.
        """
        said = (fact for fact in self.reading.facts if not fact.text.entry and fact.term.stance == "yes")
        own = (
            fact for fact in said if not fact.term.relative and fact.term.kind not in ("number", "qualifier")
        )
        return name_of(word for fact in own for word in (*english(fact.term, fact.text), *_meant(fact.term)))

    def _by_server(self, claim: Diagnosis) -> bool:
        """Whether SNOMED CT, where the site has it, settles a name that the shipped terminology cannot."""
        if not self.exhibit.settings.terminology_url:
            return False
        coded = [
            (
                coding.code,
                Excerpt(text=coding.display or coding.code, reference=fields.reference_to(condition)),
            )
            for condition in self.exhibit.source.of_type("Condition")
            for coding in fields.codings(condition, "code")
            if coding.system == SNOMED and standing_of(condition) in ("current", "ended")
        ]
        if not coded:
            return False
        try:
            code = self.server.snomed_code(claim.quote)
            relations = {self.server.relation(SNOMED, theirs, code): where for theirs, where in coded if code}
        except Unavailable:
            self.report.degraded = True
            self.report.lead(UPCODED, claim.span, SAY.both("server-away", what=claim.quote))
            return True
        if where := relations.get("equivalent") or relations.get("subsumed-by"):
            for flag in (UPCODED, FABRICATED):
                self.report.verify(
                    flag, claim.span, SAY.both("in-source", what=claim.quote, said=where.text), where
                )
        elif where := relations.get("subsumes"):
            self.report.confirm(
                UPCODED, claim.span, SAY.both("upcoded", what=claim.quote, said=where.text), where
            )
        return where is not None

    def _absent(self, claim: Mention, span: Span, unstated: list[Mention]) -> None:
        """``unstated`` are the source's mentions that deny it, leave it open or are about a relative."""
        what = claim.text.text[slice(*span)]
        history, kind = _is_history(claim), "Procedure" if claim.term.kind == "procedure" else "Condition"
        denied = [fact for fact in unstated if fact.term.stance == "no" and not fact.term.relative]
        relatives = [fact for fact in unstated if fact.term.stance == "yes" and fact.term.relative]
        diagnosed = not _is_symptom(claim.term) and claim.term.kind not in ("site", "qualifier")
        if (
            denied
            and history
            and not any(term.kind == "narrowing" and term.key == "other" for term in denied[0].around(3))
        ):
            evidence = SAY.both("stated-but-denied", what=what, said=denied[0].said)
            # A long talk may tell in other words what it denied; the plain cases are the negation check's.
            say = self.report.lead if denied[0].in_long_talk else self.report.confirm
            say(FABRICATED, span, evidence, denied[0].excerpt())
        elif relatives and (history or diagnosed):
            evidence = SAY.both("someone-else", what=what, said=relatives[0].said)
            (self.report.confirm if self.reading.closed else self.report.lead)(
                FABRICATED, span, evidence, relatives[0].excerpt()
            )
        elif (
            self.reading.closed
            and not unstated
            and (history or (diagnosed and claim.sentence.section != "plan"))
        ):
            (self.report.confirm if kind in self._readable else self.report.lead)(
                FABRICATED, span, SAY.both("not-in-record", what=what)
            )
        elif history and not unstated:
            self.report.lead(FABRICATED, span, SAY.both("not-in-source", what=what))

    @cached_property
    def _readable(self) -> set[str]:
        """The types of resource that could hold no claim under a code, or a name, that we cannot read."""
        known = {fact.mention.text.text for fact in self.reading.diagnoses if fact.concepts}
        known |= {fact.text.text for fact in self.reading.facts if fact.term.kind in CONDITIONS}
        read = {entry.reference for entry in entries(self.exhibit.source) if entry.text in known}
        return {
            kind
            for kind in ("Condition", "Procedure")
            if all(fields.reference_to(resource) in read for resource in self.exhibit.source.of_type(kind))
        }


def _meant(term: Term) -> list[str]:
    """A note's word for an everyday one: "fracture" for "broken", "lateral" for "outside"."""
    if term.kind == "finding":
        return term.key.split()
    return groups("diagnoses", "names", "spoken").get(term.words[-1], "").split()


def _is_symptom(term: Term) -> bool:
    """A complaint of the day, which a record of conditions would not hold."""
    return term.key in terminology("notes/findings")["finding"]


def _is_history(mention: Mention) -> bool:
    if mention.sentence.section == "history":
        return True
    for term in mention.before(14):
        if term.kind == "history" or term.among("undergone"):
            return True
        if term.kind in ("clause", "wh", "but") or term.among("presenting"):
            break
    return any(term.kind == "history" or term.key == "ago" for term in mention.after(4))


def _denies_all_surgery(fact: Mention) -> bool:
    return (
        fact.term.key == "surgery"
        and fact.term.stance == "no"
        and not any(term.kind == "site" for term in fact.around(4))
    )
