"""Which lines of an insurer's statement are imaging exams, and of what."""

from overread.domain.chart import Claim
from overread.language.exams import is_imaging


def billed_exam(claim: Claim) -> str | None:
    """The name of the exam that the line bills, as ``read_exam`` reads it; none if it is no imaging."""
    return claim.procedure if is_imaging(claim.procedure) else None
