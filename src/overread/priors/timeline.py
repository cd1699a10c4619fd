"""One timeline for the patient: the records of all sources, resolved against each other and against PACS.

The most exact records come first and make the exams. A vaguer one ("dle CT", "the August MRI") refers to an
exam that is already known, unless something says otherwise: another place, or a date that fits none.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

from overread.domain.priors import Candidate
from overread.language.anatomy import covers, opposite
from overread.language.exams import like_modalities, read_exam, same_anatomy
from overread.language.folding import fold
from overread.priors.exam_records import ExamRecord
from overread.priors.place_words import is_named_in
from overread.priors.places import names_our_own

_HALF_A_YEAR = 150


@dataclass(eq=False)
class Exam:
    records: list[ExamRecord]
    """Those that say what and when it was. The most exact comes first: its study, if it has one."""
    references: list[ExamRecord] = field(default_factory=list)
    """Those that only point to it, or that a person joined to it. They lend it no date, region or place."""

    @property
    def first(self) -> ExamRecord:
        return self.records[0]

    @property
    def is_ours(self) -> bool:
        """Whether nothing says that it was made anywhere but here."""
        study = self.first.study
        return bool(study and study.available and "imported" not in self.first.reading.traits)


class Timeline:
    def __init__(self, records: Sequence[ExamRecord], own_facility: str | None, ordered: ExamRecord) -> None:
        """``ordered`` is the trigger's own exam, which reports look ahead to."""
        self.exams: list[Exam] = []
        self._own, self._ordered = own_facility, Exam([ordered])
        self._by_month: dict[int, list[Exam]] = defaultdict(list)
        self._studies = {record.study.reference: self._open([record]) for record in records if record.study}
        self.add(record for record in records if not record.study)

    def add(self, records: Iterable[ExamRecord]) -> list[Exam]:
        """Resolve each record, and give the exams that were not known before."""
        known = len(self.exams)
        for copies in sorted(_copies(records), key=lambda group: _exactness(group[0]), reverse=True):
            exam = self._reported_on(copies[0]) or self._meant_by(copies[0])
            if exam is None and self._looks_ahead(copies[0]):
                continue
            if exam is None:
                self._open(copies)
            elif _only_refers(copies[0], exam):
                exam.references += copies
            else:
                exam.records += copies
        return self.exams[known:]

    def refer(self, hints: Iterable[ExamRecord]) -> None:
        """A hint makes no exam, but it may say which of them is the baseline."""
        for hint in hints:
            if hint.mention and hint.mention.role == "baseline" and (exam := self._meant_by(hint)):
                exam.references.append(hint)

    def join(self, prior: Candidate, study: str) -> None:
        """A Collector's word that a prior is a study which we hold. All of its sources go with it."""
        if (held := self._studies.get(study)) is None:
            return
        for exam in list(self.exams):
            in_pacs = exam.first.study and exam.first.study.available
            if exam is not held and not in_pacs and any(r.source.key in prior.keys for r in exam.records):
                held.references += [*exam.records, *exam.references]
                self.exams.remove(exam)

    def _open(self, records: list[ExamRecord]) -> Exam:
        self.exams.append(exam := Exam(records))
        if not exam.first.vague:
            for month in _months(exam.first):
                self._by_month[month].append(exam)
        return exam

    def _reported_on(self, record: ExamRecord) -> Exam | None:
        """The study that the record's report is linked to, if the record is that report's own exam."""
        report = record.report
        # In the report's text, a date or a place tells of another exam.
        if report is None or (record.source.text != report.exam and (record.date or record.place)):
            return None
        linked = (self._studies[reference] for reference in report.studies if reference in self._studies)
        return next((exam for exam in linked if _is_of_kind(record, exam)), None)

    def _meant_by(self, record: ExamRecord) -> Exam | None:
        near = self.exams if record.vague else [e for month in _months(record) for e in self._by_month[month]]
        fitting = [
            exam
            for exam in near
            if _is_of_time(record, exam) and _is_of_kind(record, exam) and self._is_of_place(record, exam)
        ]
        return max(fitting, key=lambda exam: _likelihood(record, exam), default=None)

    def _looks_ahead(self, record: ExamRecord) -> bool:
        """Whether a bare "CT v prosinci" means the coming December, for which a CT is known or ordered."""
        written = record.report and record.report.date
        if not (record.lacks_year and record.window and written) or (
            record.place and not self.is_here(record)
        ):
            return False
        if (written.earliest - record.window[1]).days < _HALF_A_YEAR:
            return False
        first, last = (day.toordinal() + 365 for day in record.window)
        return any(
            exam.first.precision == 3
            and exam.first.window
            and first - 1 <= exam.first.window[0].toordinal() <= last + 1
            and _is_of_kind(record, exam)
            for exam in (self._ordered, *self.exams)
        )

    def _is_of_place(self, record: ExamRecord, exam: Exam) -> bool:
        here = self.is_here(record)
        facility = next((other.facility for other in exam.records if other.facility), None)
        if record.facility and facility:
            return record.facility == facility
        if here:
            return facility in (None, self._own) and (
                not record.vague or exam.is_ours or not exam.first.place
            )
        told_elsewhere = record.mention and record.mention.elsewhere and record.vague
        if not (record.place or record.facility or told_elsewhere):
            return True
        places = [other.place for other in exam.records if other.place and not self.is_here(other)]
        if exam.is_ours and not places and facility in (None, self._own):
            # Only the very day shows that a study which we hold came from elsewhere.
            return _same_day(record, exam) or bool(
                record.place and is_named_in(record.place, exam.first.description)
            )
        if record.place and places and record.vague:
            return any(
                is_named_in(record.place, other) or is_named_in(other, record.place) for other in places
            )
        return True

    def is_here(self, record: ExamRecord) -> bool:
        if record.facility:
            return record.facility == self._own
        return bool(record.place and names_our_own(record.place))


def _copies(records: Iterable[ExamRecord]) -> Iterator[list[ExamRecord]]:
    """The records that say the same, as when one report copies another. The oldest comes first."""
    groups: dict[Hashable, list[ExamRecord]] = {}
    for record in records:
        reading, words = record.reading, " ".join(fold(record.source.text).split())
        where = record.facility or fold(record.place or "")
        # A day and month that is copied into next year's report is still the same day.
        when = (words, (record.date or "")[4:]) if record.vague or record.lacks_year else record.date
        role = record.mention and record.mention.role == "baseline"
        groups.setdefault((reading.modality, reading.regions, reading.side, where, when, role), []).append(
            record
        )
    yield from groups.values()


def _exactness(record: ExamRecord) -> tuple[int, bool, bool, bool, bool]:
    reading, signed = record.reading, bool(record.mention and record.mention.window and record.mention.date)
    return record.precision, not signed, bool(record.place), bool(reading.modality), bool(reading.regions)


def _months(record: ExamRecord) -> range:
    assert record.window
    first, last = (day.toordinal() for day in record.window)
    return range((first - 1) // 30, (last + 1) // 30 + 1)


def _same_day(record: ExamRecord, exam: Exam) -> bool:
    return record.precision == 3 and record.date == exam.first.date


def _is_of_time(record: ExamRecord, exam: Exam) -> bool:
    theirs, written = exam.first.window, record.report and record.report.date
    if theirs is None:
        return record.vague
    if record.window is None:
        # A doubt, or an exam with a place of its own, is no passing reference: the date beside it counts.
        if record.mention and (record.place or record.mention.doubtful) and (guess := record.mention.window):
            return guess[0] <= theirs[1] and theirs[0] <= guess[1]
        return not written or theirs[0] <= written.latest
    apart = max((record.window[0] - theirs[1]).days, (theirs[0] - record.window[1]).days)
    if apart == 1 and record.precision == exam.first.precision == 3:
        # Ordered on one day and made after midnight, or misremembered: unless one report names both days.
        told = [other for other in exam.records if other.precision == 3]
        told += [other for other in exam.references if other.source.text == record.source.text]
        return not any(record.report and other.report is record.report for other in told)
    return apart <= 0


def _is_of_kind(record: ExamRecord, exam: Exam) -> bool:
    if not _is_of_modality(record, exam):
        return False
    ours, shown = record.reading, [other.reading for other in exam.records]
    if all(same_anatomy(ours, other) is not False for other in shown):
        return True
    # Writers name the part of an exam that interests them, and one visit may be held as several studies.
    overlapping = any(covers(shown[0].regions, [region]) for region in ours.regions)
    same_side = not any(opposite(ours.side, other.side) for other in shown)
    return overlapping and same_side and (_same_day(record, exam) or not record.place)


def _is_of_modality(record: ExamRecord, exam: Exam) -> bool:
    ours = record.reading.modality
    theirs = next((other.reading.modality for other in exam.records if other.reading.modality), None)
    learned = record.mention and record.mention.doubtful and not read_exam(record.description).modality
    guessed = learned and not record.vague
    if ours and theirs and not guessed:
        return ours == theirs or (_same_day(record, exam) and (ours, theirs) == ("CT", "PT"))
    if ours and not theirs and record.vague and exam.first.study:
        return False  # neither the day nor the kind says that it is this study
    # A "scan" is no ultrasound or plain film, unless the day says so and its writer does not list both.
    listed = record.report and any(
        other.report is record.report and other.source.text != record.source.text for other in exam.records
    )
    by_day = _same_day(record, exam) and not listed
    return ours == theirs or by_day or {ours, theirs} <= {None, "NM", *like_modalities("CT")}


def _likelihood(record: ExamRecord, exam: Exam) -> tuple[object, ...]:
    """Of several exams that fit: the very day's, else the first for a baseline, else the last."""
    day = (exam.first.window or (date.min,))[0].toordinal()
    guess = record.mention and record.mention.window
    return (
        _same_day(record, exam),
        record.reading.modality == exam.first.reading.modality,
        bool(guess and guess[0].toordinal() <= day <= guess[1].toordinal()),
        bool(same_anatomy(record.reading, exam.first.reading)),
        -day if record.mention and record.mention.role == "baseline" else day,
    )


def _only_refers(record: ExamRecord, exam: Exam) -> bool:
    doubtful = record.mention and record.mention.doubtful
    return bool(doubtful or (record.vague and not exam.first.vague and not record.place))
