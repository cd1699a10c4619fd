"""From the timeline to a trigger's candidates, and from one review's priors to the next one's."""

from collections.abc import Iterable, Sequence
from datetime import date

from overread.domain.chart import Study, Trigger
from overread.domain.dates import PartialDate, Window
from overread.domain.errors import LimitExceeded
from overread.domain.priors import Amendments, Availability, Candidate, Role
from overread.language.exams import ExamReading, read_exam, same_anatomy
from overread.priors.exam_records import ExamRecord, study_sources
from overread.priors.timeline import Exam

MAX_CANDIDATES = 3000
# An exam that another hospital's report dates this shortly before it, and places nowhere, was made there.
_SAME_STAY_DAYS = 60
_KINDS = ("study", "archive", "mention", "insurer", "collector")


def candidates_of(trigger: Trigger, exams: Iterable[Exam], amendments: Amendments) -> tuple[Candidate, ...]:
    """Newest first. Later studies and the ordered one leave, and their mentions with them."""
    candidates = [candidate_of(exam) for exam in exams if not _is_ordered_exam(exam, trigger)]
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
    found = [c for c in candidates if c.id == prior.id] or [c for c in candidates if prior.id in c.keys]
    found = found or [c for c in candidates if c.keys & keys and _could_be_one_day(c, prior)]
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


def candidate_of(exam: Exam) -> Candidate:
    study, records = exam.first.study, sorted(exam.records, key=_seniority)
    exact = [record for record in records if record.vague == exam.first.vague]
    # The fullest wording; the first wins a tie, and a study's own description always stands.
    fullest = max(exact, key=lambda r: (bool(r.reading.regions), bool(r.reading.side), bool(r.description)))
    named = exam.first if study and exam.first.description else fullest
    sites = (study.body_site if study else "", "" if named is fullest else fullest.description)
    place, facility = _where(exam, records)
    mentions = [record.mention for record in records if record.mention]
    guess = next((mention.window for mention in mentions if mention.window_guessed), None)
    guess = None if exam.first.window else guess
    sources = [*(study_sources(study) if study else ()), *(r.source for r in (*records, *exam.references))]
    return Candidate(
        id=records[0].source.key,
        sources=tuple(dict.fromkeys(sources)),
        description=named.description,
        modality=next((r.reading.modality for r in exam.records if r.reading.modality), None),
        body_site=" ".join(filter(None, sites)),
        date=PartialDate.covering(guess) if guess else _date(exam, records),
        study=study.reference if study else None,
        place=place,
        facility=facility,
        availability=_availability(bool(study and study.available), facility),
        window=_window(exam),
        likely_window=guess,
        regions=() if fullest.reading.regions else tuple(sorted({r for m in mentions for r in m.regions})),
        role=_role(exam),
    )


def _could_be_one_day(one: Candidate, other: Candidate) -> bool:
    """A passing reference may come to mean another exam. It must not take a decision along."""
    return (
        not (one.date and other.date)
        or abs((one.date.earliest - other.date.earliest).days) <= 1
        or one.date.overlaps(other.date)
    )


def _seniority(record: ExamRecord) -> tuple[object, ...]:
    report = record.report
    return (
        _KINDS.index(record.source.kind),
        record.vague,
        (report.date or "", report.reference) if report else (),
    )


def _date(exam: Exam, records: Sequence[ExamRecord]) -> PartialDate | None:
    """Of two reports that are a day apart on it, the earlier was closer to the exam."""
    told = (r for r in records if r.precision == 3 and r.mention and not r.mention.window)
    return next(told, exam.first).date if exam.first.mention else exam.first.date


def _where(exam: Exam, records: Sequence[ExamRecord]) -> tuple[str | None, str | None]:
    """A person's word first, then any source's, then the hospital that wrote of it soon after."""
    by_person = sorted(records, key=lambda record: record.source.kind != "collector")
    located = next((r for r in by_person if r.facility), None) or next(
        (r for r in by_person if r.place), None
    )
    if located:
        return located.place, located.facility
    oldest, window = records[0], exam.first.window
    written = oldest.report and oldest.report.date
    recent = window and written and (written.earliest - window[1]).days <= _SAME_STAY_DAYS
    return None, oldest.written_at if recent else None


def _window(exam: Exam) -> Window | None:
    """An undated exam is at least no later than the first report that tells of it."""
    first = exam.first
    if first.precision == 3:
        return None
    written = [record.report.date.latest for record in exam.records if record.report and record.report.date]
    start, end = first.window or (date.min, date.max)
    window = start, max(start, min([end, *written]))
    return None if window == (first.date.window if first.date else (date.min, date.max)) else window


def _role(exam: Exam) -> Role | None:
    """A passing reference may name the baseline. Only a dated one can say which exam found a relapse."""
    told = [record.mention.role for record in exam.records if record.mention]
    told += [r.mention.role for r in exam.references if r.mention and r.mention.role == "baseline"]
    roles: tuple[Role, ...] = (
        ("baseline", "relapse") if exam.first.study else ("planning", "baseline", "relapse")
    )
    return next((role for role in roles if role in told), None)


def _is_ordered_exam(exam: Exam, trigger: Trigger) -> bool:
    if exam.first.study:
        return _fulfils(exam.first.study, trigger)
    modality = reading_of(trigger).modality
    return all(
        record.report is not None
        and trigger.reference in record.report.based_on
        and record.reading.modality == modality
        and record.date is not None
        and record.date in (record.report.date, record.report.exam_date)
        for record in exam.records
    )


def _fulfils(study: Study, trigger: Trigger) -> bool:
    return (
        trigger.reference in study.based_on
        or (study.accession is not None and study.accession in (trigger.accession, trigger.filler))
        or (study.order is not None and study.order == trigger.order)
    )


def _at_facility(candidate: Candidate, facility: str | None) -> Candidate:
    availability = _availability(candidate.availability == "available", facility)
    return candidate.model_copy(update={"facility": facility, "availability": availability})


def _availability(in_pacs: bool, facility: str | None) -> Availability:
    return "available" if in_pacs else "missing" if facility else "place-unknown"
