"""A record as structured extensions and a narrative, so that any FHIR client can read it.

Overread itself reads the signed content, never these.
"""

import re
from collections.abc import Iterator
from html import escape
from typing import Any

from overread.domain.actions import (
    Addition,
    Assignment,
    Decision,
    Dispute,
    FacilityCorrection,
    ImageRequest,
    RecordRequest,
    Rejudgement,
    RequestEnd,
    Restoration,
    Retrieval,
    Ruling,
    Settlement,
    Statement,
    Withdrawal,
)
from overread.domain.priors import Candidate, PlaceMatch, PriorsReview, ReportMentions, Verdict
from overread.ledger.records import Body, DocumentRestoration, Pointer, Record, ReviewedDocument
from overread.ledger.vocabulary import DEFINITIONS

Extension = dict[str, Any]

# A FHIR string holds 1 MB. The signed content keeps whatever is longer, whole.
_LONGEST_STRING = 200_000
_NOT_IN_FHIR = re.compile(r"[\x00-\x1f\x7f\ufffe\uffff]")
_NOT_NARRATED = ("format", "previous", "backed-by-checks", "judge", "base")
_NARRATED_OF_A_VERDICT = ("label", "description", "date", "facility", "availability")


def fhir_string(text: str) -> str:
    """Text that no server will refuse or trim: one line, no control characters."""
    line = " ".join(_NOT_IN_FHIR.sub(" ", text).split())
    return (
        line if len(line) <= _LONGEST_STRING else f"{line[:_LONGEST_STRING]} [… whole in the signed content]"
    )


def extensions(record: Record) -> list[Extension]:
    judge = getattr(record.body, "judge", None)
    own = [
        _value("format", "Integer", record.format),
        _value("sequence", "Integer", record.sequence),
        _value("previous", "String", record.previous),
        _value("state", "Code", record.state),
        _value("reason", "String", record.reason and record.reason.en),
        _value("backed-by-checks", "Boolean", record.backed_by_checks),
        _value(
            "judge", "String", record.author.name if record.author.kind == "judge" else judge and judge.name
        ),
        _value("note", "String", record.note),
        _value("base", "String", record.base),
        _value("shown-in", "String", record.shown_in),
        *(() if record.base else _of_body(record.body)),
    ]
    return [one | {"url": DEFINITIONS + one["url"]} for one in own if one]


def shows_the_same(body: Body, other: Body) -> bool:
    return list(_of_body(body)) == list(_of_body(other))


def narrative(shown: list[Extension], heading: str) -> dict[str, str]:
    """A summary: the extensions hold the rest."""
    rows = "".join(
        f"<tr><th>{name}</th><td>{escape(_words(one))}</td></tr>"
        for one in shown
        if (name := one["url"].removeprefix(DEFINITIONS)) not in _NOT_NARRATED
    )
    table = f"<table>{rows}</table>" if len(rows) < _LONGEST_STRING else ""
    div = f'<div xmlns="http://www.w3.org/1999/xhtml"><p><b>{escape(heading)}</b></p>{table}</div>'
    return {"status": "extensions", "div": div}


def _words(extension: Extension) -> str:
    if "extension" not in extension:
        return next(str(value) for name, value in extension.items() if name != "url")
    parts = extension["extension"]
    if extension["url"] == DEFINITIONS + "verdict":
        parts = [part for part in parts if part["url"] in _NARRATED_OF_A_VERDICT]
    return "; ".join(map(_words, parts))


def _value(url: str, kind: str, value: object) -> Extension | None:
    if isinstance(value, str):
        value = fhir_string(value) or None
    return None if value is None else {"url": url, f"value{kind}": value}


def _group(url: str, *parts: Extension | None) -> Extension:
    return {"url": url, "extension": [part for part in parts if part]}


def _of_body(body: Body) -> Iterator[Extension | None]:
    match body:
        case PriorsReview():
            yield _value("trigger", "String", body.trigger.reference or body.trigger.order)
            yield from map(_verdict, body.candidates, body.verdicts)
        case Rejudgement() | Restoration():
            yield _verdict(body.prior, body.verdict)
        case ReportMentions():
            yield _value("report", "String", body.report)
            for mention in body.mentions:
                yield _group(
                    "mention",
                    _value("sentence", "String", mention.sentence),
                    _value("modality", "Code", mention.modality),
                    _value("date", "Date", mention.date),
                    _value("status", "Code", mention.status),
                    _value("place", "String", mention.place),
                )
        case ReviewedDocument():
            yield _value("trigger", "String", body.reference)
            for finding in body.review.findings:
                yield _group(
                    "finding",
                    _value("id", "String", finding.id),
                    _value("flag", "String", finding.flag),
                    _value("check", "String", finding.check),
                    _value("outcome", "Code", finding.outcome),
                    _value("quote", "String", finding.quote),
                    _value("evidence", "String", finding.evidence.en),
                )
    if isinstance(prior := getattr(body, "prior", None), Candidate):
        sentence = _value("source-sentence", "String", next(iter(prior.sentences), None))
        yield _group("prior", _value("id", "String", prior.id), *_exam(prior), sentence)
    if subject_and_value := _action(body):
        subject, value = subject_and_value
        yield _group(
            "action", _value("subject", "String", subject), _value("value", "String", value or "none")
        )


def _action(body: Body) -> tuple[str | None, str | None] | None:
    match body:
        case Decision():
            return body.prior.id, body.label or "withdrawn"
        case Ruling():
            return body.subject, body.label or "withdrawn"
        case Settlement():
            return body.subject, f"{body.item}: {body.outcome} {body.study or ''}"
        case FacilityCorrection() | ImageRequest():
            return body.prior.id, body.facility
        case RecordRequest() | RequestEnd():
            return body.item, body.outcome if isinstance(body, RequestEnd) else body.facility
        case Dispute():
            return body.prior.id, f"{body.label}: {body.error}"
        case Retrieval():
            return body.prior.id, f"{body.outcome}: {body.study} from {body.facility}"
        case PlaceMatch():
            return body.place, body.facility
        case Pointer() | Restoration() | DocumentRestoration():
            return "record", body.record
        case Addition():
            return "prior", f"{body.prior.description} {body.prior.date or ''}"
        case Statement():
            return "lines", str(len(body.claims))
        case Withdrawal():
            return "records", " ".join(body.records)
        case Assignment():
            return "case", "taken" if body.taken else "released"
    return None


def _verdict(prior: Candidate, verdict: Verdict) -> Extension:
    cited = verdict.guideline
    return _group(
        "verdict",
        _value("prior", "String", prior.id),
        _value("label", "Code", verdict.label),
        *_exam(prior),
        _value("reason", "String", verdict.reason),
        _value("source-sentence", "String", verdict.source_sentence),
        _value("guideline-page", "Integer", cited and cited.page),
        _value("guideline-quote", "String", cited and cited.quote),
        *(_value("step", "String", step) for step in verdict.steps),
    )


def _exam(prior: Candidate) -> list[Extension | None]:
    return [
        _value("description", "String", prior.description),
        _value("modality", "Code", prior.modality),
        _value("date", "Date", prior.date),
        _value("study", "String", prior.study),
        _value("facility", "String", prior.facility),
        _value("availability", "Code", prior.availability),
    ]
