"""The tools that the assistant and an outside agent share.

None changes anything. Each keeps to the caller's patients, masks what it takes from the hospital's records,
and leaves an ``AuditEvent``.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

from overread.documents.cases import read_case
from overread.domain.chart import Patient
from overread.domain.documents import DocumentReview
from overread.domain.errors import BadInput
from overread.domain.values import Language
from overread.judges.masking import Mask
from overread.priors.checked_judge import patient_mask
from overread.priors.directory import load_directory
from overread.service import audit_trail
from overread.service.assistant.evidence import Describer, Evidence, of_guideline, of_report, row_mask
from overread.service.bundles import BundleReview, review_apart
from overread.service.caller import Caller
from overread.service.case_records import Case
from overread.service.queries import Queries
from overread.service.runtime import Service
from overread.service.worklist import CaseRow, Filter

PAGE = 40


@dataclass(frozen=True)
class Tools:
    service: Service
    who: Caller
    language: Language
    through: str
    """What reads for the caller, as the audit trail names it."""

    @property
    def queries(self) -> Queries:
        return Queries(self.service)

    def only_for(self, patients: Sequence[str]) -> "Tools":
        """It can narrow the caller's reach, and never widen it."""
        kept = self.who.confine(Filter(patients=patients)).patients or ()
        return replace(self, who=Caller(self.who.author, tuple(kept)))

    def list_cases(
        self, where: Filter, *, day: date | None = None, overdue: bool = False, skip: int = 0
    ) -> tuple[list[Evidence], int]:
        """A page of the open cases that match, soonest first, and how many do."""
        rows = [
            row
            for row in self.queries.rows(self.who, replace(where, open_on=self.queries.open_since()))
            if (day is None or row.day == day.isoformat()) and (not overdue or self._is_overdue(row))
        ]
        return self.listed(rows[skip : skip + PAGE], where.text), len(rows)

    def listed(self, rows: Sequence[CaseRow], asked: str = "") -> list[Evidence]:
        rows = [row for row in rows if self.who.may_see(row)]
        self.audit(f"list_cases {asked}", rows)
        return [self.describer.listed(row, overdue=self._is_overdue(row)) for row in rows]

    def read_case(self, case_id: str) -> list[Evidence]:
        case = self.open(case_id, "read_case")
        return list(self.describer.case(case, self.mask(case)))

    def search_reports(self, case_id: str, words: str) -> list[Evidence]:
        case = self.open(case_id, f"search_reports {words}")
        if case.row.patient is None:
            return []
        mask = self.mask(case)
        return [of_report(case.row, hit, mask) for hit in self.queries.search_reports(case, words)]

    def search_guideline(self, words: str) -> list[Evidence]:
        self.audit("search_guideline")
        return [of_guideline(hit) for hit in self.service.library.guidelines.search(words)]

    def review_bundle(self, bundle: Any) -> list[BundleReview | BadInput]:
        """Of the caller's own data, so nothing is masked."""
        self.audit("review_bundle")
        return review_apart(self.service, bundle, "the bundle")

    def review_document(
        self, pack: str, source: Any, document: Any, patient: Patient | None = None
    ) -> DocumentReview:
        """Likewise. It opens no case. ``patient`` is whose identifiers to keep from the judges."""
        self.audit("review_document")
        case = read_case({"pack": pack, "source": source, "document": document}, "the document")
        return self.service.documents.reviewer.review(case.model_copy(update={"patient": patient}))

    def open(self, case_id: str, purpose: str) -> Case:
        case = self.queries.inspect(self.who, case_id)
        self.audit(purpose, [case.row])
        return case

    def mask(self, case: Case) -> Mask:
        """As a judge of this case has it."""
        row, document = case.row, case.active.document
        if row.patient is None:
            return row_mask(row)
        if row.trigger:
            return patient_mask(row.trigger, self.queries.chart(case))
        prose = [document.reviewed.case.document] if document else []
        return Mask(self.queries.patient_of(case), prose=prose)

    def audit(self, asked: str, rows: Sequence[CaseRow] = ()) -> None:
        audit_trail.record_list(self.service, self.who.author, f"{self.through}: {asked}".strip(), rows)

    @cached_property
    def describer(self) -> Describer:
        return Describer(self.language, load_directory(self.service.settings))

    def _is_overdue(self, row: CaseRow) -> bool:
        return bool(row.missing) and row.state != "cancelled" and self.service.requests.is_overdue(row)
