"""One case as a person has it before them: what needs action first, and who said what."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from fastapi import Depends, Request, Response

from overread.domain.actions import Addition, Retrieval, Settlement, Statement
from overread.domain.priors import ORDER_TEXT, Candidate, Passage
from overread.domain.standing import OpenItem
from overread.domain.values import Wording
from overread.ledger.basic import Entry
from overread.ledger.fold_passages import ResolvedPassage
from overread.ledger.records import Record
from overread.priors.directory import Directory, load_directory
from overread.priors.state import ActivePrior, not_read, what_was_read
from overread.service.case_records import Case, image_requests
from overread.service.open_requests import Elsewhere
from overread.service.queries import Queries
from overread.service.retrievals import newest_retrievals
from overread.service.runtime import Service
from overread.service.settling import DOUBTS
from overread.service.worklist import CaseRow
from overread.web.access import Principal, TheService, Viewer, VisibleCase
from overread.web.pages.rendering import render
from overread.web.pages.timeline import Timeline, draw

Section = Literal["kept", "joined", "dismissed"]

_ABOUT_A_PRIOR = ("missing", "repeat", *DOUBTS)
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
            revision=revision_of(case.row),
            here=f"/cases/{case.id}",
            api=f"/api/cases/{case.id}",
            can_act=self.can_act,
            directory=self.directory,
            is_overdue=self.service.requests.is_overdue,
            ORDER_TEXT=ORDER_TEXT,
            DOUBTS=DOUBTS,
            **values,
        )

    @property
    def queries(self) -> Queries:
        return Queries(self.service)

    @property
    def is_open(self) -> bool:
        return self.queries.is_open(self.case.row)

    @property
    def can_act(self) -> bool:
        return "collector" in self.who.roles and self.is_open and self.case.active.standing is not None

    @cached_property
    def directory(self) -> Directory:
        return load_directory(self.service.settings)

    @property
    def age(self) -> int | None:
        born, today = self.case.row.birth_date, self.queries.today()
        if born is None or born.precision != "day":
            return None
        return today.year - born.earliest.year - (today.isoformat()[5:] < born[5:])

    @property
    def order_note(self) -> str:
        """The order's own text, but for its reasons, which are shown apart."""
        trigger = self.case.active.trigger
        reasons = {"", *(reason.text for reason in trigger.reasons)} if trigger else set()
        return "\n".join(line for line in trigger.note.splitlines() if line not in reasons) if trigger else ""

    @property
    def open_items(self) -> tuple[OpenItem, ...]:
        """A cancelled case asks nothing of anybody."""
        standing = self.case.active.standing
        return standing.open if standing and self.case.row.state != "cancelled" else ()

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
        return [
            item for item in self.open_items if item.subject not in self.issues and item.kind != "unexplained"
        ]

    @cached_property
    def unexplained(self) -> list[Passage]:
        still_open = {item.subject for item in self.open_items if item.kind == "unexplained"}
        passages = self.case.active.priors.review.unexplained if self.case.active.priors else ()
        return [passage for passage in passages if passage.id in still_open]

    @property
    def resolved(self) -> list[ResolvedPassage]:
        return list(self.case.active.priors.passages.values()) if self.case.active.priors else []

    @property
    def set_aside(self) -> list[ResolvedPassage]:
        return [one for one in self.resolved if one.outcome in ("dismissed", "acknowledged")]

    def joined_passages(self, prior: ActivePrior) -> list[ResolvedPassage]:
        return [one for one in self.resolved if one.outcome == "same-as" and one.passage in prior.passages]

    @cached_property
    def read(self) -> Wording | None:
        return what_was_read(self.case.active.priors.review) if self.case.active.priors else None

    @cached_property
    def not_read(self) -> list[OpenItem]:
        return not_read(self.case.active.priors.review) if self.case.active.priors else []

    @property
    def priors(self) -> tuple[ActivePrior, ...]:
        return self.case.active.priors.priors if self.case.active.priors else ()

    @cached_property
    def timeline(self) -> Timeline | None:
        active, day = self.case.active.priors, self.case.row.day
        if not (active and active.priors):
            return None
        return draw(active.priors, day.earliest if day else self.queries.today(), active.review.index_date)

    @cached_property
    def studies(self) -> list[ActivePrior]:
        """Those in PACS, to which another prior can be joined."""
        return [prior for prior in self.priors if prior.in_pacs and prior.candidate.study]

    @property
    def urgent(self) -> list[ActivePrior]:
        named = {prior.candidate.id: prior for prior in self.priors}
        return [named[name] for name in self.issues]

    def at_rest(self, section: Section) -> list[ActivePrior]:
        calm = (prior for prior in self.priors if prior.candidate.id not in self.issues)
        return [prior for prior in calm if self._section(prior) == section]

    def _section(self, prior: ActivePrior) -> Section:
        """A study that has taken in a missing prior is never folded away: the join may be a mistake."""
        assert self.case.active.priors is not None
        if prior.label != "not-relevant":
            return "kept"
        settled = self.case.active.priors.settlements_of(prior.candidate.id).values()
        return "joined" if any(one.study for one in settled) else "dismissed"

    def study_of(self, join: Settlement) -> Candidate | None:
        """The first release's records have only its reference."""
        held = (one.candidate for one in self.studies if one.candidate.study == join.study)
        return join.joined or next(held, None)

    @cached_property
    def elsewhere(self) -> dict[str, Elsewhere]:
        """The missing priors that another case of the patient has asked for or received."""
        if not (self.is_open and self.case.row.missing):
            return {}
        return self.queries.asked_elsewhere(self.case)

    @cached_property
    def records(self) -> dict[str, Record]:
        return {entry.id: entry.record for entry in self.case.chain.entries}

    def label_record(self, prior: ActivePrior) -> Record:
        assert self.case.active.priors is not None
        return self.records[self.case.active.priors.label_records[prior.candidate.id]]

    def request_records(self, prior: ActivePrior) -> list[str]:
        """Every request for it that has not been taken back, so that none revives when the newest is."""
        assert self.case.active.priors is not None
        standing = self.case.active.priors.request_records
        keys = {
            key for one, name in standing.items() if name == prior.candidate.id for key in self._asked[one]
        }
        return [record for record, asked in self._asked.items() if asked & keys]

    @cached_property
    def _asked(self) -> dict[str, frozenset[str]]:
        gone = self.case.active.taken_back
        return {
            one.id: body.prior.keys for one, body in image_requests(self.case.chain) if one.id not in gone
        }

    def additions_behind(self, prior: ActivePrior) -> list[str]:
        """The records that first added this prior."""
        additions = self.case.active.additions.items()
        return [record for record, one in additions if one.prior.source.key in prior.candidate.keys]

    def newest_version(self, record: str) -> Record:
        """The last edit that stands of what a record added, or else that record."""
        edits = [
            one
            for name, one in self.records.items()
            if isinstance(one.body, Addition | Statement)
            and one.body.replaces == record
            and name not in self.case.active.taken_back
        ]
        return edits[-1] if edits else self.records[record]

    def retrieval(self, prior: ActivePrior) -> tuple[Retrieval | None, Entry | None]:
        """The request that would fetch it, if one can, and the newest record of fetching it."""
        offered = self.service.retrievals.offered(prior)
        newest = newest_retrievals(self.case).get(offered.study) if offered else None
        return offered, newest[0] if newest else None

    def history(self, since: str | None = None) -> list[Entry]:
        """Newest first. ``since`` is the last record that the person had seen."""
        seen = self.records[since].sequence if since in self.records else 0
        entries = (entry for entry in reversed(self.case.chain.entries) if entry.record.sequence > seen)
        return [entry for entry in entries if entry.record.body.kind not in _WORKINGS]


def revision_of(row: CaseRow) -> str:
    return f"{row.state}-{row.progress.due == 'now'}-{row.head}"


def _case_view(request: Request, row: VisibleCase, who: Viewer, service: TheService) -> CaseView:
    return CaseView(request, service, who, Queries(service).read_case(who, row.id))


TheCaseView = Annotated[CaseView, Depends(_case_view)]
"""The path's case, if the caller may see it. Each use leaves an ``AuditEvent``."""
