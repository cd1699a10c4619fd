"""Cases as JSON, the same on the command line and in the HTTP API."""

from typing import Any

from overread.domain.actions import Ruling
from overread.domain.values import Language
from overread.ledger.basic import Entry
from overread.ledger.fold_priors import ActivePriors
from overread.ledger.records import ReviewedDocument
from overread.priors.result import priors_result
from overread.service.actions import last_action
from overread.service.case_records import Case
from overread.service.worklist import CaseRow


def row_result(row: CaseRow, language: Language) -> dict[str, Any]:
    return {
        "id": row.id,
        "order": row.order,
        "exam": row.title,
        "patient": row.patient,
        "state": row.state,
        "reviewing": row.progress.due is not None,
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
        review |= _corrections(case, priors)
    elif document:
        review = document.reviewed.review.public(language)
        review |= {"document": document.reviewed.case.document, "rulings": document.rulings}
    still_open = [
        {"kind": item.kind, "subject": item.subject, "text": item.text[language]}
        for item in (standing.open if standing else ())
    ]
    return (
        review
        | row_result(case.row, language)
        | {"open": still_open, "head": case.head, "last_action": last_action(case)}
    )


def _corrections(case: Case, priors: ActivePriors) -> dict[str, Any]:
    """What Collectors have added, each with the record by which it is edited or taken back."""
    return {
        "added_priors": [
            {
                "record": record,
                "from_case": case.carried_from(record),
                **one.prior.model_dump(exclude={"key", "carried"}),
            }
            for record, one in case.active.additions.items()
        ],
        "statements": [
            {
                "record": record,
                "from_case": case.carried_from(record),
                "lines": [claim.model_dump() for claim in one.claims],
                "unread": list(one.unread),
            }
            for record, one in case.active.statements.items()
        ],
        "passages": [
            one.passage.model_dump(include={"id", "report", "sentence"})
            | {"outcome": one.outcome, "record": one.record, "prior": one.prior and one.prior.id}
            for one in priors.passages.values()
        ],
    }


def record_result(case: Case, entry: Entry) -> dict[str, Any]:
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
        "ruling": _ruling(case, record.body) if isinstance(record.body, Ruling) else None,
    }


def _ruling(case: Case, ruling: Ruling) -> dict[str, Any]:
    """With the finding's flag and words, from whichever review had it."""
    bodies = (entry.record.body for entry in case.chain.entries)
    findings = (one for body in bodies if isinstance(body, ReviewedDocument) for one in body.review.findings)
    found = next((one for one in findings if one.id == ruling.subject), None)
    quote = found and (found.quote or (found.source and found.source.text))
    return {"subject": ruling.subject, "label": ruling.label, "flag": found and found.flag, "quote": quote}
