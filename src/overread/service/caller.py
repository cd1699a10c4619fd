"""Who is asking, and which patients they may reach."""

from dataclasses import dataclass, replace

from overread.domain.actions import Author
from overread.service.worklist import CaseRow, Filter


@dataclass(frozen=True)
class Caller:
    author: Author
    patients: tuple[str, ...] | None = None
    """A SMART launch's patient first, then the records merged into it. None: not confined."""

    def confine(self, where: Filter) -> Filter:
        if self.patients is None:
            return where
        wanted = self.patients if where.patients is None else where.patients
        return replace(where, patients=[patient for patient in wanted if patient in self.patients])

    def may_see(self, row: CaseRow) -> bool:
        return self.patients is None or row.patient in self.patients
