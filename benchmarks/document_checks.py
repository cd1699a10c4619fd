"""The checks of each pack on the largest inputs that their limits allow. All of it is synthetic."""

import time
from collections.abc import Iterator
from itertools import count, cycle
from typing import Any

from overread.documents.checks.lab.summary import MAX_CHARACTERS, MAX_PAIRS
from overread.documents.checks.record.values import MAX_FIELDS, MAX_FIGURES
from overread.documents.claims import MAX_DOCUMENT_CHARACTERS, MAX_ENTRIES, MAX_SOURCE_CHARACTERS
from overread.documents.sources.results import MAX_RESULTS
from tests.support.documents import bundle, case, observation, reviewer

_TALK = (
    "Doctor: Any fever, cough or pain in the left knee?\nPatient: No, I take metformin {n} mg daily.\n",
    "Doctor: You have asthma, and the CT from March 2024 showed a cyst.\nPatient: My mother had diabetes.\n",
    "Doctor: We will increase ramipril to {n} mg and refer you to cardiology.\nPatient: Okay, word{n}.\n",
)
_NOTE = (
    "Denies fever and cough. Left knee pain. Metformin {n} mg twice daily. ",
    "History of asthma. CT in March 2024 showed a cyst. Increase ramipril to {n} mg. ",
)


def _filled(parts: tuple[str, ...], size: int) -> str:
    pieces, length = [], 0
    for number, part in zip(count(2), cycle(parts)):
        length += len(piece := part.format(n=number % 900 + 2))
        if length > size:
            break
        pieces.append(piece)
    return "".join(pieces)


def _name(number: int) -> str:
    return "".join(chr(97 + int(digit)) for digit in f"{number:05}") + "ol"


def inputs() -> Iterator[tuple[str, str, Any, str]]:
    source, note = MAX_SOURCE_CHARACTERS, MAX_DOCUMENT_CHARACTERS
    for pack in ("clinical-note", "core"):
        yield "a talk", pack, _filled(_TALK, source), _filled(_NOTE, note)
    yield "no full stop", "clinical-note", _filled(("no pain or ",), source), _filled(("pain and no ",), note)
    yield (
        "doses alone",
        "clinical-note",
        _filled(("aspirin {n} mg, ",), source),
        _filled(("Aspirin {n} mg. ",), note),
    )
    yield (
        "a few mentions",
        "clinical-note",
        _filled(("no pain or cough, ",), 1_000),
        _filled(("pain, cough and ",), note),
    )
    conditions = [
        {"resourceType": "Condition", "code": {"text": f"{_name(n)} disease"}} for n in range(MAX_ENTRIES)
    ]
    yield "a long chart", "clinical-note", bundle(*conditions), _filled(_NOTE, note)
    record = {"items": [{"name": _name(n), "dose": n} for n in range(MAX_FIELDS // 2 - 1)]}
    yield "a long list", "core", record, "".join(f"{_name(n)} dose is {n + 7}. " for n in range(MAX_FIGURES))
    summary = _filled(("Your glucose is {n} mg/dL, which is high. All else is normal. ",), MAX_CHARACTERS)
    alike = [observation("Glucose", 1_000 + n, "mg/dL", 70, 99) for n in range(MAX_RESULTS)]
    yield "results of one name", "lab-summary", bundle(*alike), summary
    several = [observation(_name(n), 5, "mg/dL", 1, 4) for n in range(MAX_RESULTS)]
    yield (
        "results of many names",
        "lab-summary",
        bundle(*several),
        "It is 77. " * (MAX_PAIRS // MAX_RESULTS // 2),
    )
    pasted = "".join(f"{_name(n)}  5  mg/dL  1-4\n" for n in range(MAX_RESULTS))
    yield "a pasted table", "lab-summary", pasted, "All is normal. " * (MAX_PAIRS // MAX_RESULTS // 2)


def measure() -> Iterator[tuple[str, float]]:
    """CPU seconds of each, with the lexicons already loaded."""
    checks = reviewer()
    checks.check_only(case("clinical-note", "Asthma, I10.", "Asthma, I10."))
    for name, pack, source, document in inputs():
        start = time.process_time()
        review = checks.check_only(case(pack, source, document))
        assert not review.fallback, f"{name} is past a limit: {review.standing.reason.en[:200]}"
        yield f"{pack}: {name}", time.process_time() - start
