"""Which lines of an insurer's statement are imaging exams, and of what."""

import re

from overread.assets import terminology
from overread.domain.chart import Claim
from overread.language.exams import is_imaging, read_exam
from overread.language.vocabulary import words_of

# A spreadsheet drops a leading zero, and some insurers pad to seven digits.
_CODE = re.compile(r"0{0,2}([0-9]{4,5})(?:\.0)?")


def billed_exam(claim: Claim) -> str | None:
    """The name of the exam that the line bills, as ``read_exam`` reads it; none if it is no imaging."""
    codes = terminology("billing_codes")
    words = claim.procedure if any(map(str.isalpha, claim.procedure)) else ""
    number = _CODE.fullmatch(claim.code or claim.procedure)
    code = number[1].zfill(5) if number else ""
    if code in codes["supplements"]:
        return None
    listed: str | None = codes["codes"].get(code)
    if listed and (_is_cut_from(listed, words) or not (is_imaging(words) and read_exam(words).modality)):
        return listed
    if words:
        return words if is_imaging(words) else None
    group = max((start for start in codes["groups"] if code.startswith(start)), key=len, default=None)
    return group and f"{codes['groups'][group]} ({code})"


def _is_cut_from(listed: str, words: str) -> bool:
    """A narrow column leaves "MR zobrazení hlavy" of a name that goes on to the limbs and the spine."""
    whole, cut = (" ".join(words_of(each)) for each in (listed, words))
    return whole != cut and whole.startswith(cut)
