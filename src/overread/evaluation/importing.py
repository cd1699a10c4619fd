"""From a file to a labelled set."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from overread.documents.cases import read_case
from overread.domain.chart import Chart, Patient, Report, Study, Trigger
from overread.domain.dates import PartialDate
from overread.domain.errors import BadInput, LimitExceeded
from overread.domain.priors import Candidate, MentionStatus, Source
from overread.domain.values import Span, digest
from overread.evaluation.cases import (
    Case,
    Defect,
    DocumentsCase,
    ExpectedMention,
    Kind,
    LabelledSet,
    MentionsCase,
    PlaceCase,
    PriorsCase,
)
from overread.evaluation.manifest import (
    Manifest,
    label_words,
    manifest_beside,
    manifest_by_file_name,
    named_manifest,
)
from overread.evaluation.records import Fields, Record, read_records
from overread.extract.composing import compose
from overread.extract.json_values import parse_json
from overread.language.date_cells import DayOrder, column_order, parse_date_cell
from overread.language.exams import modality_code
from overread.language.folding import fold
from overread.priors.learning.cases import LabelledCase

MAX_NAME = 1_000
_DATES = ("current_date", "prior_date", "report_date", "date")
_NAMED_LABELLERS = 5


def import_set(
    path: Path,
    on_error: Callable[[BadInput], None],
    *,
    manifest: str | None = None,
    pack: str | None = None,
    by_patient: bool = False,
) -> LabelledSet:
    """A bad case goes to ``on_error`` and is left out.

    ``pack`` is for documents that name none. With ``by_patient``, a case of priors must name its patient.
    """
    mapping, kind, found = _read(path, manifest)
    records = [record for record in found if isinstance(record, Record)]
    rows = [fields.values for record in records for fields in (record.case, *record.items)]
    dates = (row[name] for row in rows for name in _DATES if isinstance(row.get(name), str))
    reader = _Reader(mapping.day_order or column_order(dates), pack, by_patient)
    builders: dict[Kind, Callable[[Record, str], Case]] = {
        "priors": reader.priors,
        "mentions": reader.mentions,
        "places": reader.place,
        "documents": reader.document,
    }
    cases: list[Case] = []
    seen: Counter[str] = Counter()
    for number, record in enumerate(found, 1):
        try:
            if isinstance(record, BadInput):
                raise record
            name = _text(record.case, "id") or str(number)
            seen[name] += 1
            cases.append(builders[kind](record, name if seen[name] == 1 else f"{name}#{seen[name]}"))
        except BadInput as error:
            on_error(error)
    if not cases:
        raise BadInput(f"{path}: there is no usable labelled case")
    labellers = sorted({str(row["labelled_by"]) for row in rows if row.get("labelled_by")})
    notes = list(mapping.notes)
    if len(cases) < len(found):
        notes.append(f"Left out, because they could not be read: {len(found) - len(cases):,} of its cases.")
    if kind == "priors" and not all(
        record.case.values.get("patient") not in (None, "") for record in records
    ):
        notes.append(
            "A case that names no patient counts as a patient of its own, which narrows the intervals."
        )
    directory = path.parent / mapping.facilities if mapping.facilities else None
    return LabelledSet(
        name=path.name,
        kind=kind,
        cases=tuple(cases),
        labelled_by=mapping.labelled_by or name_some(labellers) or None,
        notes=tuple(notes),
        policy=mapping.policy or ("comparison" if kind == "priors" else None),
        facilities=directory if directory and directory.is_file() else None,
    )


def read_labelled(
    path: Path, on_error: Callable[[BadInput], None], manifest: str | None = None
) -> list[LabelledCase]:
    """A file's cases to learn from."""
    labelled = import_set(path, on_error, manifest=manifest, by_patient=True)
    if labelled.kind != "priors":
        raise BadInput(f"{path}: these are labelled {labelled.kind}; habits are learned from labelled priors")
    return to_learn_from(labelled)


def to_learn_from(labelled: LabelledSet) -> list[LabelledCase]:
    cases = (case for case in labelled.cases if isinstance(case, PriorsCase))
    return [LabelledCase(case.id, case.group, case.trigger, case.labels) for case in cases]


def name_some(names: list[str]) -> str:
    more = len(names) - _NAMED_LABELLERS
    return "; ".join(names[:_NAMED_LABELLERS]) + (f" and {more} more" if more > 0 else "")


def _read(path: Path, spec: str | None) -> tuple[Manifest, Kind, list[Record | BadInput]]:
    manifest = named_manifest(spec) if spec else manifest_beside(path)
    if manifest is None and (guess := manifest_by_file_name(path)):
        with suppress(BadInput):  # the name was a coincidence
            return guess, *read_records(path, guess)
    manifest = manifest or Manifest()
    return manifest, *read_records(path, manifest)


@dataclass(frozen=True)
class _Reader:
    order: DayOrder | None
    pack: str | None
    by_patient: bool

    def priors(self, record: Record, name: str) -> PriorsCase:
        if not record.listed and not record.items:
            raise BadInput(f"{record.case.where}: there is no prior")
        patient = _text(record.case, "patient")
        if self.by_patient and not patient:
            raise BadInput(
                f"{record.case.where}: `patient` is missing; it keeps a patient's cases in one part"
            )
        trigger = Trigger(
            kind="exam",
            description=_exam(record.case, "current"),
            date=self._date(record.case, "current_date"),
        )
        studies, labels = [], []
        for at, item in enumerate(record.items, 1):
            study = Study(
                reference=f"ImagingStudy/{at}",
                description=_exam(item, "prior"),
                date=self._date(item, "prior_date"),
                available=_yes(item, "in_pacs") if _text(item, "in_pacs") else True,
            )
            id = _text(item, "prior_id") or str(at)
            prior = Candidate(
                id=id,
                sources=(Source(kind="study", key=id, reference=study.reference, text=study.description),),
                description=study.description,
                date=study.date,
                study=study.reference,
                availability="available" if study.available else "place-unknown",
            )
            studies.append(study)
            labels.append((prior, _yes(item, "relevant")))
        chart = Chart(patient=Patient(reference="Patient/labelled"), studies=tuple(studies))
        return PriorsCase(id=name, group=patient or name, trigger=trigger, chart=chart, labels=tuple(labels))

    def mentions(self, record: Record, name: str) -> MentionsCase:
        if not record.listed and "status" not in record.case.values:
            raise BadInput(f"{record.case.where}: `mentions` is missing")
        text = _text(record.case, "text", required=True)
        return MentionsCase(
            id=name,
            group=_text(record.case, "patient") or digest(text),
            report=Report(
                reference="DocumentReference/labelled", text=text, date=self._date(record.case, "report_date")
            ),
            expected=tuple(map(self._mention, record.items)),
        )

    def place(self, record: Record, name: str) -> PlaceCase:
        if "ae_title" not in record.case.values:
            raise BadInput(f"{record.case.where}: `ae_title` is missing; write null for no facility")
        place = _text(record.case, "place", required=True)
        return PlaceCase(id=name, group=place, place=place, facility=_text(record.case, "ae_title") or None)

    def document(self, record: Record, name: str) -> DocumentsCase:
        fields = record.case
        values = {key: fields.values[key] for key in ("pack", "source", "document") if key in fields.values}
        if isinstance(source := values.get("source"), str) and source.startswith("{"):
            with suppress(BadInput):  # a table holds a record as its text
                values["source"] = parse_json(source, fields.where)
        subject = read_case(
            values | {"id": name}, fields.where, pack=None if values.get("pack") else self.pack
        )
        defects = tuple(_defect(item, subject.document) for item in record.items)
        if _text(fields, "defective"):
            defective = _yes(fields, "defective")
        elif record.listed or defects:
            defective = bool(defects)
        else:
            raise BadInput(f"{fields.where}: there is no label; give `defective` or a list of `defects`")
        if defects and not defective:
            raise BadInput(f"{fields.where}: it is labelled sound, yet lists a defect")
        group = _text(fields, "patient") or digest(subject.source)
        return DocumentsCase(id=name, group=group, subject=subject, defective=defective, defects=defects)

    def _mention(self, item: Fields) -> ExpectedMention:
        status = label_words("status").get(fold(_text(item, "status")))
        if status is None:
            raise BadInput(f"{item.where}: `status` must be done, planned, recommended or not-done")
        written = _text(item, "modality")
        modality = modality_code(written.upper()) if written else None
        if written and not modality:
            raise BadInput(f"{item.where}: `modality` must be a DICOM code such as CT, MR, PT, US or DX")
        return ExpectedMention(
            modality=modality,
            date=self._date(item, "date"),
            status=cast(MentionStatus, status),
            facility=_text(item, "ae_title") or None,
            facility_labelled="ae_title" in item.values,
        )

    def _date(self, fields: Fields, name: str) -> PartialDate | None:
        written = _text(fields, name)
        try:
            return parse_date_cell(written, self.order) if written else None
        except ValueError as error:
            raise BadInput(f"{fields.where}: `{name}` {error}") from None


def _text(fields: Fields, name: str, *, required: bool = False) -> str:
    value = fields.values.get(name)
    if isinstance(value, dict | list):
        raise BadInput(f"{fields.where}: `{name}` must be text")
    text = "" if value is None else compose(str(value)).strip()
    if required and not text:
        raise BadInput(f"{fields.where}: `{name}` is missing")
    return text


def _exam(fields: Fields, name: str) -> str:
    """An exam's name. It may be empty, as in a PACS, but not absent."""
    if not isinstance(fields.values.get(name), str):
        raise BadInput(f"{fields.where}: `{name}` must have a text `description`")
    if len(text := _text(fields, name)) > MAX_NAME:
        raise LimitExceeded(f"{fields.where}: the description", MAX_NAME, "characters")
    return text


def _yes(fields: Fields, name: str) -> bool:
    meaning = (label_words("yes_no") | label_words(name)).get(fold(_text(fields, name)))
    if meaning is None:
        raise BadInput(f"{fields.where}: `{name}` must be true or false")
    return meaning == "yes"


def _defect(item: Fields, document: str) -> Defect:
    span: Span | None = None
    match item.values.get("span"):
        case [int(start), int(end)] if 0 <= start <= end <= len(document):
            span = start, end
        case None | "":
            if quote := _text(item, "quote"):
                if (start := document.find(quote)) < 0:
                    raise BadInput(f"{item.where}: `quote` is not in the document")
                span = start, start + len(quote)
        case _:
            raise BadInput(f"{item.where}: `span` must be [start, end] within the document")
    return Defect(flag=_text(item, "flag") or None, span=span)
