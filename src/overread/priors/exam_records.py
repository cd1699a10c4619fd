"""Each time that one source names one exam, before the timeline makes one exam of several."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from overread.domain.chart import Chart, Claim, Report, Study, Trigger
from overread.domain.dates import PartialDate, Window
from overread.domain.priors import AddedPrior, Amendments, Mention, Source, SourceKind
from overread.domain.values import digest
from overread.language.exams import ExamReading, read_exam
from overread.language.folding import fold
from overread.language.mentions.timing import before_signing
from overread.priors.billing import billed_exam
from overread.priors.whereabouts import Whereabouts

_MONTH_DAYS = 45


@dataclass(frozen=True, eq=False)
class ExamRecord:
    source: Source
    description: str
    reading: ExamReading
    date: PartialDate | None
    place: str | None = None
    facility: str | None = None
    study: Study | None = None
    report: Report | None = None
    mention: Mention | None = None
    written_at: str | None = None
    """The facility that wrote its report, if that is another than ours."""

    @cached_property
    def window(self) -> Window | None:
        """The days that its own words allow."""
        if self.mention and self.mention.window and not self.mention.window_guessed:
            return self.mention.window
        return self.date.window if self.date else None

    @cached_property
    def precision(self) -> int:
        """3 for a day, 2 for about a month, 1 for longer and 0 for no date."""
        if self.window is None:
            return 0
        if self.date and self.date.precision == "day":
            return 3
        return 2 if (self.window[1] - self.window[0]).days <= _MONTH_DAYS else 1

    @property
    def lacks_year(self) -> bool:
        """Whether its year was supplied from the date of its report."""
        return bool(self.mention and self.mention.lacks_year)

    @property
    def vague(self) -> bool:
        """Whether its date is too loose to tell it from another exam of its kind."""
        return self.precision < 2


def imaging_claims(chart: Chart, amendments: Amendments) -> list[Claim]:
    return [claim for claim in (*chart.claims, *amendments.claims) if billed_exam(claim)]


def exam_records(
    chart: Chart, mentions: Sequence[Mention], amendments: Amendments, whereabouts: Whereabouts
) -> list[ExamRecord]:
    """In the order in which a candidate lists its sources. ``mentions`` are taken as exams that were made."""
    facilities = whereabouts.facilities
    own_exams = [_own_exam(report, whereabouts) for report in chart.reports if report.exam]
    return [
        *(_of_study(study, facilities) for study in sorted(chart.studies, key=lambda study: study.reference)),
        *of_mentions([*own_exams, *mentions], chart.reports, whereabouts),
        *(_of_claim(claim, facilities) for claim in imaging_claims(chart, amendments)),
        *(_of_addition(prior, facilities) for prior in amendments.priors),
    ]


def of_trigger(trigger: Trigger) -> ExamRecord:
    reading = read_exam(trigger.description, modality=trigger.modality, body_site=trigger.body_site)
    return ExamRecord(Source(kind="study", key=""), trigger.description, reading, trigger.date)


def of_mentions(
    mentions: Iterable[Mention], reports: Iterable[Report], whereabouts: Whereabouts
) -> Iterator[ExamRecord]:
    by_reference = {report.reference: report for report in reports}
    # The oldest report first: it gives the id, which then survives every report written later.
    for mention in sorted(mentions, key=lambda one: (by_reference[one.report].date or "", one.report)):
        report, reading = by_reference[mention.report], read_exam(mention.exam, modality=mention.modality)
        precise = mention.date is not None and mention.date.precision != "year"
        key = _key(
            mention.report,
            mention.modality,
            mention.date,
            sorted(reading.regions),
            reading.side,
            fold(mention.place or ""),
            None if precise else mention.sentence,
        )
        told = mention.window and not mention.window_guessed and PartialDate.covering(mention.window)
        yield ExamRecord(
            Source(kind="mention", key=key, reference=mention.report, text=mention.sentence),
            mention.exam,
            reading,
            (told or mention.date) if mention.doubtful else (mention.date or told or None),
            mention.place,
            mention.facility,
            report=report,
            mention=mention,
            written_at=whereabouts.other_writer(report),
        )


def _key(*parts: object) -> str:
    return digest(*parts)[:12]


def _own_exam(report: Report, whereabouts: Whereabouts) -> Mention:
    """The exam that a report's code, type or title names. A performer in no directory may be ours."""
    facility = whereabouts.writer(report)
    return Mention(
        report=report.reference,
        sentence=report.exam,
        exam=report.exam,
        modality=read_exam(report.exam).modality,
        date=report.exam_date or report.date,
        window=None if report.exam_date else before_signing(report.date),
        status="done",
        place=report.place if facility else None,
        facility=facility,
    )


def study_sources(study: Study) -> list[Source]:
    """The key made from its UID keeps decisions with it on its way from a partner to the store."""
    by_uid = f"urn:oid:{study.uid}"
    named: list[tuple[SourceKind, str]] = [] if study.reference == by_uid else [("study", study.reference)]
    if study.archived and (study.available or not study.partner):
        named.append(("study", by_uid))
    if study.partner:
        named.append(("archive", by_uid))
    return [Source(kind=kind, key=_key(name), reference=name, text=study.description) for kind, name in named]


def _of_study(study: Study, facilities: Mapping[str, str | None]) -> ExamRecord:
    reading = read_exam(study.description, modality=study.modality, body_site=study.body_site)
    facility = study.partner or facilities.get(study.place or "")
    source = study_sources(study)[0]
    return ExamRecord(source, study.description, reading, study.date, study.place, facility, study=study)


def _of_claim(claim: Claim, facilities: Mapping[str, str | None]) -> ExamRecord:
    exam = billed_exam(claim) or ""
    key = _key("insurer", claim.date, fold(claim.provider), fold(claim.procedure or exam))
    source = Source(kind="insurer", key=key, reference=claim.reference, text=claim.procedure or exam)
    facility = facilities.get(claim.provider)
    return ExamRecord(source, exam, read_exam(exam), claim.date, claim.provider or None, facility)


def _of_addition(prior: AddedPrior, facilities: Mapping[str, str | None]) -> ExamRecord:
    reading = read_exam(prior.description, modality=prior.modality)
    facility = prior.facility or facilities.get(prior.place or "")
    return ExamRecord(prior.source, prior.description, reading, prior.date, prior.place, facility)
