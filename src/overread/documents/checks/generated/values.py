"""The amounts and dates of a generated resource or message, against the record that it was made from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from overread.documents.check import CheckReport, Exhibit
from overread.documents.checks.generated.formats import Generated, json_span
from overread.documents.checks.record.amounts import ROUNDING
from overread.documents.checks.record.sentence import PHRASES
from overread.documents.comparison import states
from overread.documents.sources.fields import Field, labels_of, read_fields
from overread.domain.errors import BadInput
from overread.domain.values import Span
from overread.extract.json_values import parse_json
from overread.language.clinical.figures import Figure

MAX_VALUES = 500
_STEP = re.compile(r"\[(\d+)\]|([^.\[]+)")
_NUMERIC_RESULT = re.compile(
    r"(?<![^\r\n])OBX\|[^|\r\n]*\|NM\|([^|\r\n]*)\|[^|\r\n]*\|(-?\d{1,18}(?:\.\d{1,18})?)(?![^|\r\n])"
)


def examine_generated(
    exhibit: Exhibit, found: Generated, facts: Sequence[Field], report: CheckReport
) -> None:
    flag, document = exhibit.flags[0], exhibit.document
    stated = _results(document) if found.format == "hl7" else _elements(document, found.span)
    for field, span in stated:
        figure, said = field.figures[0], document[slice(*span)].strip('"')
        alike = [fact for fact in facts if _kinds(fact) & {figure.kind} and not fact.path.endswith(".length")]
        bound = [fact for fact in alike if _is_same_field(field, fact)]
        agreeing = [
            fact
            for fact in bound or alike
            if any(states(figure, each, rounding=ROUNDING) for each in fact.figures)
        ]
        if bound:
            fact = (agreeing or bound)[0]
            say, phrase = (report.verify, "agrees") if agreeing else (report.confirm, "differs")
            if len(agreeing) in (0, len(bound)):
                say(
                    flag,
                    span,
                    PHRASES.both(phrase, said=said, field=fact.path, value=fact.shown),
                    fact.excerpt,
                )
        elif not agreeing and not any(said in passage.text for passage in exhibit.source.passages):
            # A generator adds values of its own, such as the time of writing, so absence is only a lead.
            report.lead(flag, span, PHRASES.both("absent", said=said))


def _kinds(field: Field) -> set[str]:
    return {figure.kind for figure in field.figures}


def _is_same_field(stated: Field, fact: Field) -> bool:
    if fact.name == stated.name and fact.group[-1:] == stated.group[-1:]:
        return not (stated.owner and fact.owner) or stated.owner <= fact.owner or fact.owner <= stated.owner
    # A plain record keys a result by what FHIR holds as its code: {"hemoglobin": 9.8}.
    is_result = stated.group in (labels_of("quantity", "en"), labels_of("result", "en"))
    return is_result and not fact.in_list and bool(fact.name) and fact.labels & stated.owner >= {*fact.name}


def _elements(document: str, span: Span) -> Iterator[tuple[Field, Span]]:
    try:
        value = parse_json(document[slice(*span)], "the document")
    except BadInput:
        return  # the structure check reports it
    stated = [field for field in read_fields(value, "en") if _is_amount_or_date(field)]
    for field in stated[:MAX_VALUES]:
        path = [int(index) if index else key for index, key in _STEP.findall(field.path)]
        if place := json_span(document, span[0], path):
            yield field, place


def _is_amount_or_date(field: Field) -> bool:
    first: Figure | None = next(iter(field.figures), None)
    counted = type(field.value) in (int, float) and not field.path.endswith((".length", "total", "sequence"))
    return first is not None and (counted or (first.kind == "date" and first.span[0] == 0))


def _results(document: str) -> Iterator[tuple[Field, Span]]:
    for found in list(_NUMERIC_RESULT.finditer(document))[:MAX_VALUES]:
        item = [{"name": " ".join(found[1].split("^")[:2]), "result": {"value": float(found[2])}}]
        yield replace(read_fields(item, "en")[-1], path="OBX-5"), found.span(2)
