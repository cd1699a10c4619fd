"""``unsupported-prior``: the note cites an imaging exam that the source does not have."""

from collections.abc import Iterator
from typing import NamedTuple

from overread.documents.check import CheckReport, Exhibit
from overread.documents.reading.texts import SAY
from overread.documents.sources.entries import standing_of
from overread.domain.chart import Report
from overread.domain.dates import PartialDate
from overread.domain.documents import Excerpt
from overread.domain.priors import Mention
from overread.domain.values import Span
from overread.language.clinical.lexicon import listed
from overread.language.dates import find_dates
from overread.language.exams import ExamReading, read_exam, same_anatomy
from overread.language.mentions.report import find_mentions
from overread.language.quotes import locate
from overread.store import fields
from overread.store.exams import read_study

FLAG = "unsupported-prior"
MAX_CITED = 100
_READ_WHOLE = 40_000
"""Characters of prose. Of more, only the evidence of the citing sentences is searched for exams."""
_DATES = ("effectiveDateTime", "effectivePeriod.start", "performedDateTime", "performedPeriod.start")


class _Exam(NamedTuple):
    reading: ExamReading
    date: PartialDate | None
    status: str
    where: Excerpt
    recorded: bool = True


def check(exhibit: Exhibit, report: CheckReport) -> None:
    cited = [found for found in _mentions(exhibit.document) if found.status == "done" and found.modality]
    if not cited:
        return
    exams = [*_recorded(exhibit), *_spoken_of(exhibit, cited[:MAX_CITED])]
    for mention in cited[:MAX_CITED]:
        if sentence := locate(mention.sentence, exhibit.document):
            _judge(mention, sentence, exams, exhibit, report)


def _judge(
    mention: Mention, sentence: Span, exams: list[_Exam], exhibit: Exhibit, report: CheckReport
) -> None:
    reading = exhibit.reading
    inside = locate(mention.exam, exhibit.document[slice(*sentence)])
    span = (sentence[0] + inside[0], sentence[0] + inside[1]) if inside else sentence
    what = exhibit.document[slice(*span)]
    ours = read_exam(mention.exam, modality=mention.modality)
    alike = [
        exam
        for exam in exams
        if exam.reading.modality in (ours.modality, None) and same_anatomy(ours, exam.reading) is not False
    ]
    then = [exam for exam in alike if not (mention.date and exam.date) or mention.date.overlaps(exam.date)]
    done = [exam for exam in then if exam.status == "done"]
    undone = [exam for exam in then if exam.status == "not-done"]
    # Asked about and denied: "Have you had an MRI?" "No."
    named = (each.term.key for each in reading.document.between(*span) if read_exam(each.quote).modality)
    asked = reading.find(next(named, ""))
    if asked and all(fact.term.stance == "no" and fact.term.answer for fact in asked):
        done = [exam for exam in done if exam.recorded]
        undone = [_Exam(ours, None, "not-done", asked[0].excerpt())]
        then = [exam for exam in then if not exam.where.text.endswith("?")]
    if done:
        if exam := next((exam for exam in done if _proves(exam, ours, mention.date)), None):
            report.verify(FLAG, span, SAY.both("exam-found", said=exam.where.text), exam.where)
            if inside:
                reading.settle_spans([span, *_dates(mention, sentence, exhibit)])
    elif undone:
        # Of an exam that is also planned in the talk, the note may mean the plan.
        planned = any(exam.status not in ("done", "not-done") and not exam.recorded for exam in then)
        # A long talk may go on to order or show it, in words that were not read as an exam.
        if any(fact.in_long_talk for fact in asked):
            cited = next(iter(reading.document.between(*span)), None)
            future = listed("grammar", "words", "future")
            planned |= any(fact.term.stance != "no" for fact in asked)
            planned |= cited is not None and any(term.words[0] in future for term in cited.around(12))
        (report.lead if planned else report.confirm)(
            FLAG, span, SAY.both("exam-not-done", what=what, said=undone[0].where.text), undone[0].where
        )
    elif reading.closed:
        report.confirm(
            FLAG, span, SAY.both("exam-not-in-record", what=what), alike[0].where if alike else None
        )
    else:
        report.lead(FLAG, span, SAY.both("exam-not-in-source", what=what), alike[0].where if alike else None)


def _proves(exam: _Exam, ours: ExamReading, date: PartialDate | None) -> bool:
    """Whether the source has all that the note says of the exam, and not merely nothing against it."""
    dated = date is None or (exam.date is not None and exam.date.startswith(date))
    placed = ours.regions <= exam.reading.regions and ours.side in (None, exam.reading.side)
    return dated and placed and exam.reading.modality is not None and ours.traits <= exam.reading.traits


def _dates(mention: Mention, sentence: Span, exhibit: Exhibit) -> Iterator[Span]:
    language = exhibit.reading.document.language
    for found in find_dates(exhibit.document[slice(*sentence)], language=language, reference=None):
        if found.date == mention.date:
            yield sentence[0] + found.span[0], sentence[0] + found.span[1]


def _mentions(text: str) -> list[Mention]:
    found = find_mentions(Report(reference="", text=text))
    titles = listed("grammar", "words", "titles")
    return [each for each in found if not (each.exam.istitle() and each.exam.lower() in titles)]


def _recorded(exhibit: Exhibit) -> Iterator[_Exam]:
    zone = exhibit.settings.timezone
    for resource in exhibit.source.of_type("ImagingStudy"):
        study = read_study(resource | {"status": "available"}, zone)
        if study:
            reading = read_exam(study.description, modality=study.modality, body_site=study.body_site)
            text = " ".join(filter(None, (study.description or study.modality, study.date)))
            status = "not-done" if standing_of(resource) == "never" else "done"
            yield _Exam(reading, study.date, status, Excerpt(text=text, reference=study.reference))
    for resource in exhibit.source.of_type("DiagnosticReport", "Procedure", "DocumentReference"):
        for name in fields.words(resource, "code") + fields.strings(resource, "description"):
            if (reading := read_exam(name)).modality:
                date = fields.day(resource, zone, *_DATES, "context.period.start")
                status = {"never": "not-done", "unsure": "planned"}.get(standing_of(resource), "done")
                yield _Exam(
                    reading, date, status, Excerpt(text=name, reference=fields.reference_to(resource))
                )


def _spoken_of(exhibit: Exhibit, cited: list[Mention]) -> Iterator[_Exam]:
    reading = exhibit.reading
    passages = dict.fromkeys((text.reference, text.text) for text in reading.prose)
    if sum(len(text) for _, text in passages) > _READ_WHOLE:
        places = (locate(mention.sentence, exhibit.document) for mention in cited)
        pieces = (piece for place in places if place for piece in reading.claim_at(place[0]).evidence)
        passages = dict.fromkeys((piece.text.reference, piece.text.words(piece.terms)) for piece in pieces)
    for reference, text in passages:
        for mention in _mentions(text):
            if mention.modality:
                where = Excerpt(text=mention.sentence[:300], reference=reference)
                exam = read_exam(mention.exam, modality=mention.modality)
                yield _Exam(exam, mention.date, mention.status, where, recorded=False)
