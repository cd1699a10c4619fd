"""From exam_records to candidates: one for each earlier exam.

A wrong merge hides a missing prior behind one that we hold, while a missed merge costs a Collector one
click. So a record joins an exam only where exactly one fits.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations

from overread.domain.chart import Study, Trigger
from overread.domain.errors import LimitExceeded
from overread.domain.priors import Amendments, Availability, Candidate
from overread.language.exams import ExamReading, read_exam, same_anatomy
from overread.language.folding import fold
from overread.priors.exam_records import ExamRecord

MAX_CANDIDATES = 3000

Exam = list[ExamRecord]
"""The exam_records of one exam. Its study, if it has one, comes first."""


def gather(
    trigger: Trigger, exam_records: Sequence[ExamRecord], amendments: Amendments, own_facility: str | None
) -> tuple[Candidate, ...]:
    """The trigger's candidates, newest first."""
    order = {id(record): place for place, record in enumerate(exam_records)}
    # Later studies and the ordered one take part in merging, so that their mentions leave with them.
    exams = _merge(exam_records, amendments, own_facility)
    candidates = [
        _candidate(sorted(exam, key=lambda record: order[id(record)]))
        for exam in exams
        if not _is_ordered_exam(exam, trigger)
    ]
    candidates = [
        c for c in candidates if not (c.date and trigger.date and c.date.earliest > trigger.date.latest)
    ]
    if len(candidates) > MAX_CANDIDATES:
        raise LimitExceeded("the patient's imaging history", MAX_CANDIDATES, "exams")
    for prior, facility in amendments.facilities:
        corrected = {candidate.id for candidate in follow(prior, candidates)}
        candidates = [_at_facility(c, facility) if c.id in corrected else c for c in candidates]
    return tuple(sorted(candidates, key=lambda candidate: (candidate.date or "", candidate.id), reverse=True))


def follow(prior: Candidate, candidates: Sequence[Candidate]) -> list[Candidate]:
    """What a prior of an earlier review has become in a later one."""
    keys = prior.keys
    found = [c for c in candidates if c.id == prior.id] or [c for c in candidates if c.keys & keys]
    if found or prior.study or prior.date is None:
        return found
    # Another judge, or an amended report, may word the same mention differently.
    alike = [
        c
        for c in candidates
        if (c.modality, c.date, c.facility) == (prior.modality, prior.date, prior.facility)
        and c.sentences
        and same_anatomy(reading_of(c), reading_of(prior)) is not False
    ]
    return alike if len(alike) == 1 else []


def reading_of(exam: Candidate | Trigger) -> ExamReading:
    return read_exam(exam.description, modality=exam.modality, body_site=exam.body_site)


def _merge(exam_records: Sequence[ExamRecord], amendments: Amendments, own: str | None) -> list[Exam]:
    studies = {s.study.reference: [s] for s in exam_records if s.study}
    exams = list(studies.values())
    by_month: dict[str, list[Exam]] = defaultdict(list)
    for exam in exams:
        by_month[(exam[0].date or "")[:7]].append(exam)
    told = {key: study for prior, study in amendments.same_as for key in prior.keys if study in studies}
    reported: set[tuple[str, str]] = set()
    twins: dict[Hashable, Exam] = defaultdict(list)
    for record in exam_records:
        if record.study:
            continue
        study = told.get(record.source.key) or _reported_study(record, by_month, studies, reported)
        (studies[study] if study else twins[_likeness(record)]).append(record)
    # The most exact first, so that a vaguer record sees every exam that it might be.
    for group in sorted(twins.values(), key=lambda group: _exactness(group[0]), reverse=True):
        first = group[0]
        month = [] if first.vague else by_month[(first.date or "")[:7]]
        fitting = [
            exam for exam in month if all(_same_exam(first, other, own) for other in exam if other.date)
        ]
        if len(fitting) == 1 or _parts_of_one_visit(first, fitting):
            fitting[0].extend(group)
        else:
            exams.append(group)
            month.append(group)
    return exams


def _likeness(record: ExamRecord) -> Hashable:
    """Equal for exam_records that say the same thing, as when one report copies another."""
    reading = record.reading
    words = " ".join(fold(record.source.text).split()) if record.vague else None
    where = record.facility or fold(record.place or "")
    return reading.modality, record.date, reading.regions, reading.side, where, words


def _exactness(record: ExamRecord) -> tuple[int, bool, bool, bool]:
    reading = record.reading
    return len(record.date or ""), bool(reading.modality), bool(reading.regions), bool(record.place)


def _reported_study(
    record: ExamRecord, by_month: dict[str, list[Exam]], studies: dict[str, Exam], taken: set[tuple[str, str]]
) -> str | None:
    """The study whose own report this is, for the undated heading that such a report opens with.

    Only the first such mention counts: a later one may be "compared with the previous CT".
    """
    report = record.report
    if report is None or record.date or record.place or not record.reading.modality:
        return None
    linked = [studies[reference][0] for reference in report.studies if reference in studies]
    if not linked and report.date and report.date.precision == "day":
        linked = [exam[0] for exam in by_month[report.date[:7]] if exam[0].date == report.date]
    fitting = [
        other.study.reference
        for other in linked
        if other.study
        and other.reading.modality == record.reading.modality
        and same_anatomy(other.reading, record.reading) is not False
    ]
    if len(fitting) != 1 or (report.reference, fitting[0]) in taken:
        return None
    taken.add((report.reference, fitting[0]))
    return fitting[0]


def _same_exam(one: ExamRecord, other: ExamRecord, own: str | None) -> bool:
    if not (one.date and other.date and one.date.overlaps(other.date)):
        return False
    same_day = one.date.precision == other.date.precision == "day"
    modalities = {one.reading.modality, other.reading.modality}
    if len(modalities - {None}) > 1 or (None in modalities and not same_day):
        return False
    return same_anatomy(one.reading, other.reading) is not False and _same_place(one, other, own, same_day)


def _same_place(one: ExamRecord, other: ExamRecord, own: str | None, same_day: bool) -> bool:
    if one.facility and other.facility:
        return one.facility == other.facility
    if other.study and not other.facility:
        # Such a study is either ours or imported. Only the very day shows that it came from elsewhere.
        elsewhere = (one.facility or one.place) and not (own and one.facility == own)
        return same_day or not elsewhere
    if one.place and other.place:
        return fold(one.place) == fold(other.place)
    return True


def _parts_of_one_visit(record: ExamRecord, fitting: Sequence[Exam]) -> bool:
    """Whether it names together what we hold as several studies: "CT of the chest and abdomen"."""
    parts = [exam[0] for exam in fitting]
    return (
        len(parts) > 1
        and bool(record.reading.regions)
        and all(part.study and part.study.available and part.date == record.date for part in parts)
        and all(same_anatomy(a.reading, b.reading) is False for a, b in combinations(parts, 2))
        and all(part.reading.regions < record.reading.regions for part in parts)
    )


def _is_ordered_exam(exam: Exam, trigger: Trigger) -> bool:
    if exam[0].study:
        return _fulfils(exam[0].study, trigger)
    modality = reading_of(trigger).modality
    return all(
        record.report is not None
        and trigger.reference in record.report.based_on
        and record.reading.modality == modality
        and record.date is not None
        and record.date == record.report.date
        for record in exam
    )


def _fulfils(study: Study, trigger: Trigger) -> bool:
    return (
        trigger.reference in study.based_on
        or (study.accession is not None and study.accession == trigger.accession)
        or (study.order is not None and study.order == trigger.order)
    )


def _candidate(exam: Exam) -> Candidate:
    study = exam[0].study
    # The fullest wording; the first wins a tie, and a study's own description always stands.
    fullest = max(exam, key=lambda s: (bool(s.reading.regions), bool(s.reading.side), bool(s.description)))
    named = exam[0] if study and exam[0].description else fullest
    sites = (study.body_site if study else "", "" if named is fullest else fullest.description)
    located = next((s for s in exam if s.facility), None) or next((s for s in exam if s.place), exam[0])
    dates = [s.date for s in exam if s.date]
    return Candidate(
        id=exam[0].source.key,
        sources=tuple(dict.fromkeys(s.source for s in exam)),
        description=named.description,
        modality=next((s.reading.modality for s in exam if s.reading.modality), None),
        body_site=" ".join(filter(None, sites)),
        date=max(dates, key=len) if dates else None,
        study=study.reference if study else None,
        place=located.place,
        facility=located.facility,
        availability=_availability(bool(study and study.available), located.facility),
    )


def _at_facility(candidate: Candidate, facility: str | None) -> Candidate:
    availability = _availability(candidate.availability == "available", facility)
    return candidate.model_copy(update={"facility": facility, "availability": availability})


def _availability(in_pacs: bool, facility: str | None) -> Availability:
    return "available" if in_pacs else "missing" if facility else "place-unknown"
