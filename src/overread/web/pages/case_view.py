"""One case as a person has it before them: what needs action first, and who said what."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from fastapi import Depends, Request, Response

from overread.domain.actions import Settlement
from overread.domain.standing import OpenItem
from overread.ledger.basic import Entry
from overread.ledger.records import Record
from overread.priors.directory import Directory, load_directory
from overread.priors.state import ActivePrior
from overread.service.case_records import Case
from overread.service.runtime import Service
from overread.web.access import Principal, TheService, Viewer, VisibleCase
from overread.web.pages.rendering import render

_ABOUT_A_PRIOR = ("missing", "repeat", "uncertain", "objection", "contested")
# Steps on the way to a review, which the AI log shows.
_WORKINGS = ("mentions", "place")


@dataclass(frozen=True)
class CaseView:
    request: Request
    service: Service
    who: Principal
    case: Case

    def show(self, template: str, /, **values: Any) -> Response:
        case = self.case
        return render(
            self.request,
            template,
            view=self,
            case=case,
            row=case.row,
            here=f"/cases/{case.id}",
            api=f"/api/cases/{case.id}",
            can_act=self.can_act,
            directory=self.directory,
            is_overdue=self.service.requests.is_overdue,
            **values,
        )

    @property
    def is_open(self) -> bool:
        return self.service.case_records.is_open(self.case.row)

    @property
    def can_act(self) -> bool:
        return "collector" in self.who.roles and self.is_open and self.case.active.standing is not None

    @cached_property
    def directory(self) -> Directory:
        return load_directory(self.service.settings)

    @property
    def age(self) -> int | None:
        born, today = self.case.row.birth_date, self.service.case_records.today()
        if born is None or born.precision != "day":
            return None
        return today.year - born.earliest.year - (today.isoformat()[5:] < born[5:])

    @property
    def open_items(self) -> tuple[OpenItem, ...]:
        return self.case.active.standing.open if self.case.active.standing else ()

    @cached_property
    def issues(self) -> dict[str, list[OpenItem]]:
        """The open items of each prior that has any, those that flag the case first."""
        found = defaultdict(list)
        for item in self.open_items:
            if item.kind in _ABOUT_A_PRIOR and self.case.active.priors:
                found[item.subject].append(item)
        return dict(found)

    @property
    def other_items(self) -> list[OpenItem]:
        return [item for item in self.open_items if item.subject not in self.issues]

    @property
    def priors(self) -> tuple[ActivePrior, ...]:
        return self.case.active.priors.priors if self.case.active.priors else ()

    @property
    def urgent(self) -> list[ActivePrior]:
        named = {prior.candidate.id: prior for prior in self.priors}
        return [named[name] for name in self.issues]

    def at_rest(self, *, dismissed: bool) -> list[ActivePrior]:
        calm = (prior for prior in self.priors if prior.candidate.id not in self.issues)
        return [prior for prior in calm if (prior.label == "not-relevant") == dismissed]

    @cached_property
    def records(self) -> dict[str, Record]:
        return {entry.id: entry.record for entry in self.case.chain.entries}

    def label_record(self, prior: ActivePrior) -> Record:
        assert self.case.active.priors is not None
        return self.records[self.case.active.priors.label_records[prior.candidate.id]]

    def request_record(self, prior: ActivePrior) -> Record | None:
        assert self.case.active.priors is not None
        request = self.case.active.priors.requests.get(prior.candidate.id)
        return self.records[request[0]] if request else None

    @property
    def acknowledged(self) -> list[Record]:
        """The settlements that stand and can be reopened, but for those shown on a missing prior."""
        newest = {
            (record.body.item, record.body.subject): (record, record.body)
            for record in self.records.values()
            if isinstance(record.body, Settlement)
        }
        present = {prior.candidate.id for prior in self.priors}
        return [
            record
            for record, body in newest.values()
            if body.outcome == "acknowledged" and (body.prior is None or body.subject in present)
        ]

    def history(self, since: str | None = None) -> list[Entry]:
        """Newest first. ``since`` is the last record that the person had seen."""
        seen = self.records[since].sequence if since in self.records else 0
        entries = (entry for entry in reversed(self.case.chain.entries) if entry.record.sequence > seen)
        return [entry for entry in entries if entry.record.body.kind not in _WORKINGS]


def _case_view(request: Request, row: VisibleCase, who: Viewer, service: TheService) -> CaseView:
    return CaseView(request, service, who, service.look(row.id, who.author))


TheCaseView = Annotated[CaseView, Depends(_case_view)]
"""The path's case, if the caller may see it. Each use leaves an ``AuditEvent``."""
