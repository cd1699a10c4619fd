"""Passages that probably tell of imaging which could matter, and that no exam on the timeline explains."""

from collections import defaultdict
from collections.abc import Sequence

from overread.domain.priors import Candidate, Mention, Passage
from overread.domain.values import digest
from overread.language.exams import like_modalities, read_exam
from overread.language.mentions.fate import POSSIBLY
from overread.language.mentions.hints import LIKELY
from overread.language.mentions.passages import around
from overread.language.vocabulary import words_of
from overread.priors.builtin.ranking import placings_by_words
from overread.priors.candidates import candidate_of, reading_of
from overread.priors.exam_records import ExamRecord
from overread.priors.judge import Question
from overread.priors.timeline import Exam, Timeline

LONGEST_PASSAGE = 500
# The least chance, by whether the words point to another hospital and whether they give a date.
_WORTH_A_LOOK = {(True, True): 0.2, (True, False): 0.3, (False, True): 0.35, (False, False): 0.7}


def unexplained(timeline: Timeline, doubts: Sequence[ExamRecord], question: Question) -> tuple[Passage, ...]:
    """``doubts`` are what a reader may have seen. They are added to the timeline, so call this last."""
    left = {
        candidate_of(exam): exam for exam in timeline.add(one for one in doubts if _is_likely(one, timeline))
    }
    like = like_modalities(reading_of(question.trigger).modality or "CT")
    asked = [one for one in left if one.modality in (None, *like) and _is_before(one, question)]
    if not asked:
        return ()
    placings = placings_by_words(
        question.trigger, question.diagnoses, question.policy, [*question.candidates, *asked]
    )
    kept = {id for id, placing in placings.items() if placing.label != "not-relevant"}
    # A person sees the sentence of an outside prior anyway.
    shown = {
        one.sentences[0] for one in question.candidates if one.id in kept and one.sentences and not one.study
    }
    needed = [one for one in asked if one.id in kept and shown.isdisjoint(one.sentences)]
    passages = {p.id: p for one in needed for record in _telling(left[one]) if (p := _passage(one, record))}
    return tuple(passages.values())


def bookings_gone_by(mentions: Sequence[Mention], question: Question, own: str | None) -> list[Mention]:
    """Exams that were booked elsewhere for a day that has passed, unless a report says they fell through."""
    day = question.trigger.date
    fell_through = {mention.modality for mention in mentions if mention.status == "not-done"}
    return [
        mention
        for mention in mentions
        if mention.status == "planned"
        and not mention.doubtful
        and mention.facility not in (None, own)
        and mention.modality not in fell_through
        and mention.date
        and day
        and mention.date.latest < day.earliest
    ]


def not_cited(mentions: Sequence[Mention], candidates: Sequence[Candidate]) -> list[Mention]:
    """Of a second reader's mentions, those whose sentence the first reader gives for no such exam."""
    cited: dict[str | None, list[tuple[str, Candidate]]] = defaultdict(list)
    for candidate in candidates:
        for source in candidate.sources:
            cited[source.reference].append((source.text, candidate))
    # Two readers may cut a sentence differently, and only one may name the modality or the date.
    return [
        mention
        for mention in mentions
        if not any(
            (text in mention.sentence or mention.sentence in text)
            and (mention.doubtful or mention.modality in (None, candidate.modality) or not candidate.modality)
            and (not (candidate.date and mention.date) or candidate.date.overlaps(mention.date))
            for text, candidate in cited[mention.report]
        )
    ]


def _is_likely(doubt: ExamRecord, timeline: Timeline) -> bool:
    """A sign of another hospital makes a faint doubt worth a look. With no date either, it must be strong."""
    mention = doubt.mention
    outside = (
        (mention and mention.elsewhere) or doubt.written_at or (doubt.place and not timeline.is_here(doubt))
    )
    dated = doubt.window is not None and doubt.date != (doubt.report and doubt.report.date)
    if mention and mention.window_guessed:  # a date in its sentence counts, beside another sign
        dated = bool(doubt.place or mention.modality) or _chance(doubt) >= LIKELY
    return _chance(doubt) >= _WORTH_A_LOOK[bool(outside), dated]


def _chance(record: ExamRecord) -> float:
    return (record.mention and record.mention.doubt) or 1.0


def _is_before(candidate: Candidate, question: Question) -> bool:
    day = question.trigger.date
    return not (candidate.date and day and candidate.date.earliest >= day.latest)


def _telling(exam: Exam) -> list[ExamRecord]:
    """Of the doubts that may be one exam: the one that dates it, and another that names or places it."""
    records = (*exam.records, *exam.references)

    def worth(one: ExamRecord) -> tuple[bool, bool, int, float]:
        dated = not one.vague and _chance(one) >= POSSIBLY
        return dated, dated and bool(read_exam(one.description).modality), dated * one.precision, _chance(one)

    best = max(records, key=worth)
    return [
        best,
        *(
            one
            for one in records
            if (one.reading.modality and _chance(one) > max(_chance(best), _WORTH_A_LOOK[False, False]))
            or (read_exam(one.description).modality and not read_exam(best.description).modality)
            or (one.place and not best.place and _chance(one) >= POSSIBLY)
        ),
    ][:2]


def _passage(candidate: Candidate, record: ExamRecord) -> Passage | None:
    if record.report is None:
        return None
    sentence = record.source.text
    if len(sentence) > LONGEST_PASSAGE:
        name = record.description.split()[0] if record.description.strip() else ""
        start = max(0, sentence.find(name))
        sentence = around(sentence, (start, start + len(name)), LONGEST_PASSAGE // 2 - len(name))[
            :LONGEST_PASSAGE
        ]
    return Passage(
        id=digest(words_of(sentence))[:12],
        report=record.report.reference,
        sentence=sentence,
        title=record.report.title,
        written=record.report.date,
        exam=candidate.description,
        modality=candidate.modality,
        date=candidate.date,
        place=candidate.place,
        facility=candidate.facility,
    )
