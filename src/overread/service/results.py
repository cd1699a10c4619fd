"""Cases as JSON, the same on the command line and in the HTTP API."""

from typing import Any

from overread.domain.values import Language
from overread.ledger.basic import Entry
from overread.priors.result import priors_result
from overread.service.case_records import Case
from overread.service.worklist import CaseRow


def row_result(row: CaseRow, language: Language) -> dict[str, Any]:
    return {
        "id": row.id,
        "order": row.order,
        "exam": row.title,
        "patient": row.patient,
        "state": row.state,
        "kind": row.kind,
        "trigger": row.reference,
        "date": row.day,
        "modality": row.trigger and row.trigger.modality,
        "patient_name": row.patient_name,
        "reason": row.cause or (row.standing and row.standing.reason[language]),
        "backed_by_checks": bool(row.standing and row.standing.backed_by_checks),
        "missing": [prior.model_dump() | {"name": prior.name[language]} for prior in row.missing],
        "assignee": row.assignee,
        "fallback": row.fallback,
        "head": row.head,
    }


def case_result(case: Case, language: Language) -> dict[str, Any]:
    """The active review with every override applied, under the fields of its worklist row."""
    priors, document, standing = case.active.priors, case.active.document, case.active.standing
    review: dict[str, Any] = {}
    if priors:
        patient = case.row.patient or ""
        review = priors_result(
            patient, priors.review, priors.priors, priors.standing, language=language, cached=False
        )
        del review["cached"]
    elif document:
        review = document.reviewed.review.public(language)
        review |= {"document": document.reviewed.case.document, "rulings": document.rulings}
    still_open = [
        {"kind": item.kind, "subject": item.subject, "text": item.text[language]}
        for item in (standing.open if standing else ())
    ]
    return review | row_result(case.row, language) | {"open": still_open, "head": case.head}


def record_result(entry: Entry) -> dict[str, Any]:
    record = entry.record
    return {
        "id": entry.id,
        "sequence": record.sequence,
        "kind": record.body.kind,
        "tags": list(record.tags),
        "created": record.created.isoformat(timespec="seconds"),
        "author": record.author.name,
        "note": record.note,
        "state": record.state,
    }
