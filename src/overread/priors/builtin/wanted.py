"""What the doctor wants to see: the modality, regions and side that a trigger asks about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from overread.domain.chart import Diagnosis, Trigger
from overread.domain.dates import PartialDate
from overread.language.anatomy import Side, regions
from overread.language.diagnoses import DiagnosisReading, cancers_of, index_date, read_diagnosis, relapse_date
from overread.language.exams import ExamReading, read_exam


@dataclass(frozen=True)
class Wanted:
    reading: ExamReading
    origin: Literal["asked_exam", "asked_by_reason", "asked_board", "asked_board_named", "asked_board_blind"]
    """Where the regions came from; also the key of the phrase that says so."""
    cancers: tuple[str, ...] = ()
    organs: frozenset[str] = frozenset()
    """The regions that those cancers start in."""
    index: PartialDate | None = None
    """The first record of the cancer."""
    relapse: PartialDate | None = None
    """The first record of its latest return."""
    diagnosed: bool = False
    """Whether the patient has any diagnosis on record."""


def wanted_by(trigger: Trigger, diagnoses: Sequence[Diagnosis]) -> Wanted:
    index, relapse = index_date(trigger, diagnoses), relapse_date(trigger, diagnoses)
    diagnosed = bool(diagnoses or trigger.reasons)
    return replace(_asked_for(trigger, diagnoses), index=index, relapse=relapse, diagnosed=diagnosed)


def _asked_for(trigger: Trigger, diagnoses: Sequence[Diagnosis]) -> Wanted:
    cancers = [read_diagnosis(record) for record in cancers_of(trigger, diagnoses)]
    kinds = tuple(dict.fromkeys(cancer.kind for cancer in cancers if cancer.kind))
    organs = frozenset(cancer.organ for cancer in cancers if cancer.organ)
    reasons = [read_diagnosis(reason) for reason in trigger.reasons]
    if trigger.kind == "mdt":
        if kinds and (board := _of(cancers)).regions:
            return Wanted(board, "asked_board", kinds, organs)
        # "Lung tumour board" names the cancer when the chart does not.
        board = _of([*cancers, *reasons, read_diagnosis(Diagnosis(text=f"{trigger.description} cancer"))])
        return Wanted(board, "asked_board_named" if board.regions else "asked_board_blind")
    exam = read_exam(trigger.description, modality=trigger.modality, body_site=trigger.body_site)
    if not exam.regions and (implied := _of(reasons)).regions:
        exam = replace(exam, regions=implied.regions, side=exam.side or implied.side)
        return Wanted(exam, "asked_by_reason", kinds, organs)
    return Wanted(exam, "asked_exam", kinds, organs)


def _of(diagnoses: Sequence[DiagnosisReading]) -> ExamReading:
    # Breast cancer is a disease of both breasts' images: the other side is screened and compared too.
    sides = {d.side for d in diagnoses if any(regions()[r].paired and r != "breast" for r in d.regions)}
    side: Side | None = sides.pop() if len(sides) == 1 else None
    return ExamReading(regions=frozenset().union(*(d.regions for d in diagnoses)), side=side)
