"""The eight-digit numbers by which Czech insurers name a provider (IČZ) and each of its workplaces (IČP)."""

import re
from collections.abc import Sequence

from overread.domain.chart import Facility

# A spreadsheet drops the leading zero of Prague's. The company number (IČO) looks the same and is another.
_NUMBER = re.compile(
    r"(?:\b(?P<label>I[ČC][ZPO]?)\b[ .:]{0,3}|(?<![0-9]))"
    r"(?P<digits>[0-9]{7,8}|[0-9]{2} [0-9]{3} [0-9]{3})(?![0-9])",
    re.IGNORECASE,
)


def numbers_in(text: str) -> tuple[str, ...]:
    return tuple(
        found["digits"].replace(" ", "").zfill(8)
        for found in _NUMBER.finditer(text)
        if (found["label"] or "Z")[-1].upper() in "ZP"
    )


def without_numbers(text: str) -> str:
    bare = _NUMBER.sub("", text)
    return text if bare == text else re.sub(r"\([ ,;]*\)", "", bare).strip(" ,;-")


def numbered(place: str, facilities: Sequence[Facility]) -> list[Facility]:
    """Those whose number the place gives. A workplace's is the more exact."""
    if not (numbers := set(numbers_in(place))):
        return []
    by_workplace = [facility for facility in facilities if numbers.intersection(facility.icp)]
    return by_workplace or [facility for facility in facilities if numbers.intersection(facility.icz)]
