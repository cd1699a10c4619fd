"""What a tool found: masked facts for a model, and for a person the way to see them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote, urlencode

from overread.domain.chart import Patient
from overread.domain.documents import DocumentReview
from overread.domain.trace import Hit
from overread.domain.values import Language
from overread.judges.masking import Mask
from overread.language.exams import read_exam
from overread.priors.directory import Directory
from overread.priors.result import prior_result
from overread.priors.state import ActivePrior
from overread.service.case_records import Case
from overread.service.worklist import CaseRow

_OF_A_PRIOR = (
    "description", "modality", "date", "place", "availability", "label", "given_by", "reason", "steps",
    "source_sentence", "guideline", "second_opinion", "settled",
)  # fmt: skip


@dataclass(frozen=True)
class Evidence:
    kind: Literal["case", "prior", "report", "guideline", "check"]
    facts: dict[str, Any]
    """All that a model is told. The other fields are not masked."""
    path: str | None = None
    """Where the view shows it."""
    row: CaseRow | None = None
    prior: ActivePrior | None = None
    passage: Hit | None = None
    review: DocumentReview | None = None


def masked(value: Any, mask: Mask) -> Any:
    if isinstance(value, dict):
        return {name: masked(one, mask) for name, one in value.items()}
    if isinstance(value, list | tuple):
        return [masked(one, mask) for one in value]
    return mask.apply(value) if isinstance(value, str) else value


def row_mask(row: CaseRow) -> Mask:
    """From what the worklist knows of the patient, which needs no request to the store."""
    patient = Patient(reference=row.patient or "", name=row.patient_name, birth_date=row.birth_date)
    return Mask(patient, also=[*row.patient_numbers, row.order])


@dataclass(frozen=True)
class Describer:
    language: Language
    directory: Directory

    def listed(self, row: CaseRow, *, overdue: bool) -> Evidence:
        """No words of any report, not even a prior's name: a list holds many patients."""
        missing = [
            {
                "modality": read_exam(one.name.en).modality,
                "facility": self._facility(one.facility),
                "requested": one.requested,
            }
            for one in row.missing
        ]
        still_open = sorted({item.kind for item in row.standing.open}) if row.standing else []
        return _of_case(row, {"missing": missing, "overdue": overdue, "open": still_open}, row_mask(row))

    def case(self, case: Case, mask: Mask) -> Iterator[Evidence]:
        """The case, then each of its priors."""
        row, priors, document = case.row, case.active.priors, case.active.document
        standing = case.active.standing
        facts: dict[str, Any] = {
            "reason": row.cause or (standing and standing.reason[self.language]),
            "open": [item.text[self.language] for item in (standing.open if standing else ())],
        }
        if priors:
            review = priors.review
            diagnoses = (*review.trigger.reasons, *review.diagnoses)
            facts |= {
                "order_text": review.trigger.note,
                "diagnoses": [[one.text, *(coding.code for coding in one.codings)] for one in diagnoses],
                "index_date": review.index_date,
                "policy": review.policy,
            }
        elif document:
            facts |= self.findings(document.reviewed.review, document.rulings) | {
                "document": document.reviewed.case.document
            }
        yield _of_case(row, facts, mask)
        for prior in priors.priors if priors else ():
            result = prior_result(prior)
            facts = {name: result[name] for name in _OF_A_PRIOR}
            facts |= {"facility": self._facility(prior.candidate.facility), "requested": prior.requested}
            path = f"/cases/{row.id}/priors/{prior.candidate.id}"
            yield Evidence("prior", masked(facts, mask), path, row, prior)

    def findings(self, review: DocumentReview, rulings: Mapping[str, object] | None = None) -> dict[str, Any]:
        findings = [
            {"flag": one.flag, "outcome": one.outcome, "quote": one.quote}
            | {"evidence": one.evidence[self.language], "ruling": (rulings or {}).get(one.id)}
            for one in review.findings
        ]
        return {"findings": findings, "unverified": [claim.quote for claim in review.unverified]}

    def _facility(self, ae_title: str | None) -> str | None:
        known = self.directory.get(ae_title) if ae_title else None
        return known.name if known else ae_title


def of_report(row: CaseRow, hit: Hit, mask: Mask) -> Evidence:
    facts = masked({"title": hit.title, "text": hit.text}, mask)
    path = f"/cases/{row.id}/report?{urlencode({'reference': hit.source})}"
    return Evidence("report", facts, path, row, passage=hit)


def of_guideline(hit: Hit) -> Evidence:
    path = f"/guidelines/{quote(hit.source, safe='')}#page={hit.page or 1}"
    return Evidence("guideline", hit.model_dump(include={"title", "page", "text"}), path, passage=hit)


def _of_case(row: CaseRow, more: dict[str, Any], mask: Mask) -> Evidence:
    facts = {"kind": row.kind, "title": row.title, "date": row.day, "time": row.time, "state": row.state}
    return Evidence(
        "case", masked(facts | {"taken": bool(row.assignee)} | more, mask), f"/cases/{row.id}", row
    )
