"""Each time that one source names one exam, before the sources are merged."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from overread.domain.chart import Chart, Claim, Report, Study
from overread.domain.dates import PartialDate
from overread.domain.priors import AddedPrior, Amendments, Mention, Source
from overread.domain.values import digest
from overread.language.exams import ExamReading, read_exam
from overread.language.folding import fold
from overread.priors.billing import billed_exam


@dataclass(frozen=True)
class ExamRecord:
    source: Source
    description: str
    reading: ExamReading
    date: PartialDate | None
    place: str | None = None
    facility: str | None = None
    study: Study | None = None
    report: Report | None = None

    @property
    def vague(self) -> bool:
        """Whether its date is too loose to tell it from another exam of its kind."""
        return self.date is None or self.date.precision == "year"


def imaging_claims(chart: Chart, amendments: Amendments) -> list[Claim]:
    return [claim for claim in (*chart.claims, *amendments.claims) if billed_exam(claim)]


def exam_records(
    chart: Chart, mentions: Sequence[Mention], amendments: Amendments, facilities: Mapping[str, str | None]
) -> list[ExamRecord]:
    """In the order in which a candidate lists its sources. ``facilities`` gives each place's AE title."""
    return [
        *(_of_study(study, facilities) for study in sorted(chart.studies, key=lambda study: study.reference)),
        *_of_mentions(mentions, chart.reports),
        *(_of_claim(claim, facilities) for claim in imaging_claims(chart, amendments)),
        *(_of_addition(prior, facilities) for prior in amendments.priors),
    ]


def _key(*parts: object) -> str:
    return digest(*parts)[:12]


def _of_study(study: Study, facilities: Mapping[str, str | None]) -> ExamRecord:
    source = Source(
        kind="study", key=_key(study.reference), reference=study.reference, text=study.description
    )
    reading = read_exam(study.description, modality=study.modality, body_site=study.body_site)
    facility = facilities.get(study.place or "")
    return ExamRecord(source, study.description, reading, study.date, study.place, facility, study=study)


def _of_mentions(mentions: Iterable[Mention], reports: Iterable[Report]) -> Iterator[ExamRecord]:
    by_reference = {report.reference: report for report in reports}
    done = [mention for mention in mentions if mention.status == "done"]
    # The oldest report first: it gives the id, which then survives every report written later.
    for mention in sorted(
        done, key=lambda mention: (by_reference[mention.report].date or "", mention.report)
    ):
        reading = read_exam(mention.exam, modality=mention.modality)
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
        source = Source(kind="mention", key=key, reference=mention.report, text=mention.sentence)
        report = by_reference[mention.report]
        yield ExamRecord(
            source, mention.exam, reading, mention.date, mention.place, mention.facility, report=report
        )


def _of_claim(claim: Claim, facilities: Mapping[str, str | None]) -> ExamRecord:
    key = _key("insurer", claim.date, fold(claim.provider), fold(claim.procedure))
    source = Source(kind="insurer", key=key, reference=claim.reference, text=claim.procedure)
    facility = facilities.get(claim.provider)
    exam = billed_exam(claim) or ""
    return ExamRecord(source, exam, read_exam(exam), claim.date, claim.provider or None, facility)


def _of_addition(prior: AddedPrior, facilities: Mapping[str, str | None]) -> ExamRecord:
    key = _key("collector", prior.description, prior.modality, prior.date, prior.place, prior.facility)
    source = Source(kind="collector", key=key, text=prior.description)
    reading = read_exam(prior.description, modality=prior.modality)
    facility = prior.facility or facilities.get(prior.place or "")
    return ExamRecord(source, prior.description, reading, prior.date, prior.place, facility)
