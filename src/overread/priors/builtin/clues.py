"""What else tells what a prior is: the patient's reports, and the Collector's note."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from overread.domain.dates import PartialDate
from overread.domain.priors import Candidate
from overread.domain.trace import Hit, Trace
from overread.domain.values import Language
from overread.judges.tools import SEARCH_REPORTS, Tool, call_tool
from overread.language.anatomy import Side, in_order, named_regions, named_side, regions
from overread.language.cues import cues_in, prose_words
from overread.language.dates import find_dates
from overread.language.detect import detect_language
from overread.language.exams import ExamReading, modalities_in, modality_name, read_exam
from overread.language.phrases import spell_date
from overread.language.sentences import sentence_spans
from overread.priors.builtin.comparing import compare

MAX_REPORT_SEARCHES = 8
_LONGEST_QUERY = 200
_CLAUSE_END = re.compile(r"[,;!?\n]|\.\s+(?=[A-ZÁ-Ž][a-zá-ž])|\b(?:ale|nýbrž|but)\b")


@dataclass(frozen=True)
class Noted:
    """What a note says about the prior."""

    reading: ExamReading
    date: PartialDate | None


@dataclass(frozen=True)
class Prior:
    """A candidate as the judge understands it."""

    candidate: Candidate
    reading: ExamReading
    date: PartialDate | None
    clue: Literal["clue_report", "clue_sentence", "clue_none", "clue_failed"] | None = None
    """What came of looking for a missing region; also the key of the phrase that says so."""
    clue_title: str = ""
    noted: Noted | None = None

    @classmethod
    def of(cls, candidate: Candidate) -> "Prior":
        reading = read_exam(candidate.description, modality=candidate.modality, body_site=candidate.body_site)
        if candidate.role == "planning":
            reading = replace(reading, traits=reading.traits | {"planning"})
        return cls(candidate, reading, candidate.date)


def with_note(prior: Prior, note: str, language: Language, today: PartialDate | None) -> Prior:
    """The prior as the Collector corrects it. What the note denies ("not the left one") is passed over."""
    clauses = [c for c in _CLAUSE_END.split(_keep_dates(note)) if "denial" not in cues_in(prose_words(c))]
    said = " ; ".join(clauses)
    words = prose_words(said)
    # The note may be in either language: the fuller date wins, and of two as full the site's own reading.
    languages: tuple[Language, ...] = (language, "cs", "en")
    dates = [found.date for one in languages for found in find_dates(said, language=one, reference=today)[:1]]
    modality = next(iter(modalities_in(words)), None)
    named = named_regions(words)
    side: Side | None = named_side(words)
    noted = Noted(ExamReading(modality, named, side), max(dates, key=len, default=None))
    was = prior.reading
    reading = ExamReading(modality or was.modality, named or was.regions, side or was.side, was.traits)
    return replace(prior, reading=reading, date=noted.date or prior.date, noted=noted)


def _keep_dates(note: str) -> str:
    """The comma of "March 3, 2024" ends no clause."""
    return re.sub(r"(?<=\d),(?= ?\d{4}\b)", "", note)


def with_reports(
    priors: Sequence[Prior], wanted: ExamReading, language: Language, tools: Sequence[Tool], trace: Trace
) -> list[Prior]:
    """Look in the reports for the region of the newest priors that name none."""
    blank = sorted((p for p in priors if not p.reading.regions), key=lambda p: p.date or "", reverse=True)
    studies = Counter((p.date, p.reading.modality) for p in priors if p.candidate.study)
    found: dict[str, Prior] = {}
    searches = 0
    for prior in blank:
        if filled := with_own_sentence(prior, wanted):
            found[prior.candidate.id] = filled
        elif searches < MAX_REPORT_SEARCHES and (query := _query(prior, language)):
            searches += 1
            step = call_tool(tools, SEARCH_REPORTS, query, round=1, trace=trace)
            # With two such studies on one day, a report could be about either.
            alone = studies[prior.date, prior.reading.modality] <= 1
            filled = _from_hits(prior, wanted, step.hits) if alone else None
            found[prior.candidate.id] = filled or replace(
                prior, clue="clue_failed" if step.error else "clue_none"
            )
    return [found.get(prior.candidate.id, prior) for prior in priors]


def reports_on(wanted: ExamReading, language: Language, tools: Sequence[Tool], trace: Trace) -> Sequence[Hit]:
    """What the reports say of the wanted regions."""
    names = [regions()[region].name[language] for region in in_order(wanted.regions)]
    query = " ".join([modality_name(wanted.modality)[language], *names] if wanted.modality else names)
    return call_tool(tools, SEARCH_REPORTS, query, round=1, trace=trace).hits if query else ()


def _query(prior: Prior, language: Language) -> str:
    if prior.candidate.sentences:
        return prior.candidate.sentences[0][:_LONGEST_QUERY]
    if not prior.date:
        return ""
    modality = modality_name(prior.reading.modality)[language] if prior.reading.modality else ""
    return f"{modality} {spell_date(prior.date, language)}".strip()


def with_own_sentence(prior: Prior, wanted: ExamReading) -> Prior | None:
    """A finding in the liver proves that the liver was on the exam, but not that nothing else was.

    A plain film or an ultrasound shows little more than the part that its sentence is about.
    """
    for sentence in () if prior.reading.regions else prior.candidate.sentences:
        words = prose_words(sentence)
        if len(modalities_in(words)) <= 1:
            reading = replace(prior.reading, regions=named_regions(words))
            narrow = (
                reading.regions and reading.modality in ("DX", "US") and wanted.modality != reading.modality
            )
            if narrow or compare(wanted, reading).comparable:
                return replace(prior, reading=reading, clue="clue_sentence")
    return None


def _from_hits(prior: Prior, wanted: ExamReading, hits: Sequence[Hit]) -> Prior | None:
    told = [(reading, hit) for hit in hits for reading in _exams_of_that_day(prior, hit)]
    # A report compares its exam with one of the same region. That may keep a prior, never drop one.
    comparing = {
        source.reference
        for source in prior.candidate.sources
        if "comparing" in cues_in(prose_words(source.text))
    }
    for hit in hits:
        if hit.source in comparing:
            exam = (
                read_exam(hit.title)
                if read_exam(hit.title).regions
                else read_exam(hit.text.partition("\n")[0])
            )
            if exam.modality and compare(wanted, replace(prior.reading, regions=exam.regions)).comparable:
                told.append((exam, hit))
    if not told:
        return None
    shown = frozenset().union(*(reading.regions for reading, _ in told))
    sides = {reading.side for reading, _ in told}
    side = prior.reading.side or (sides.pop() if len(sides) == 1 else None)
    reading = replace(prior.reading, regions=shown, side=side)
    return replace(
        prior, reading=reading, clue="clue_report", clue_title=told[0][1].title or told[0][1].source
    )


def _exams_of_that_day(prior: Prior, hit: Hit) -> list[ExamReading]:
    """The hit's title and sentences that name one exam, of the prior's day and modality, with a region."""
    if not (prior.date and prior.date.precision == "day" and prior.reading.modality):
        return []
    language = detect_language(hit.text)
    exams = []
    for line in (hit.title, *(hit.text[start:end] for start, end in sentence_spans(hit.text))):
        if not prior.candidate.study and line in prior.candidate.sentences:
            continue  # what it names is a finding, and ``with_own_sentence`` has weighed that
        words = prose_words(line)
        if modalities_in(words) not in ([prior.reading.modality], [prior.reading.modality, "CT"]):
            continue
        dates = [found.date for found in find_dates(line, language=language, reference=None)]
        if dates == [prior.date] and (shown := named_regions(words)):
            exams.append(ExamReading(prior.reading.modality, shown, named_side(words)))
    return exams
