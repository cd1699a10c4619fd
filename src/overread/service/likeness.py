"""Whether two descriptions can be of one exam."""

from typing import Literal

from overread.domain.priors import AddedPrior, Candidate
from overread.language.exams import ExamReading, read_exam, same_anatomy
from overread.priors.candidates import reading_of

Difference = Literal["modality", "region", "date"]


def differences(one: AddedPrior | Candidate, other: AddedPrior | Candidate) -> list[Difference]:
    """What either leaves unsaid differs from nothing. Dates may be a day apart, as on the timeline."""
    ours, theirs = _reading(one), _reading(other)
    found: list[Difference] = []
    if ours.modality and theirs.modality and ours.modality != theirs.modality:
        found.append("modality")
    if same_anatomy(ours, theirs) is False:
        found.append("region")
    if one.date and other.date:
        apart = max(one.date.earliest - other.date.latest, other.date.earliest - one.date.latest)
        if apart.days > (one.date.precision == other.date.precision == "day"):
            found.append("date")
    return found


def _reading(exam: AddedPrior | Candidate) -> ExamReading:
    if isinstance(exam, Candidate):
        return reading_of(exam)
    # An edit may change the words and leave the modality as it was chosen for the old ones.
    worded = read_exam(exam.description)
    return worded if worded.modality else read_exam(exam.description, modality=exam.modality)
