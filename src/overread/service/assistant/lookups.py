"""The tools as the model has them during one question, and all that they have returned.

Text from outside can talk a model into anything, so the limits are here. Once the model has been given one
patient's text, the tools reach that patient alone.
"""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import date
from typing import get_args

from pydantic import JsonValue

from overread.domain.errors import BadInput, NotFound
from overread.domain.trace import Hit
from overread.judges.masking import Mask
from overread.judges.tools import SEARCH_GUIDELINE, SEARCH_REPORTS, Tool
from overread.service.assistant.evidence import Evidence, masked
from overread.service.assistant.tools import Tools
from overread.service.case_records import Case
from overread.service.queries import Queries
from overread.service.worklist import CaseRow, CaseState, Filter, Kind

REFERENCE = re.compile(r"\[?\b(ref\d{1,4})\b\]?")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class Lookups:
    def __init__(self, tools: Tools, note: str, source: str) -> None:
        self._tools, self._note, self._source = tools, note, source
        self._case: CaseRow | None = None
        self.found: dict[str, Evidence] = {}
        """By the name under which the model knows each. It can cite and propose nothing else."""

    def offered(self, packs: Sequence[str]) -> list[Tool]:
        tools = [
            Tool(
                "list_cases",
                "Open cases, soonest first, with their missing priors. The query is `all`, or any of: a day "
                f"(YYYY-MM-DD), a kind ({', '.join(get_args(Kind))}; mdt is a tumour board), a state "
                f"({', '.join(get_args(CaseState))}), `overdue`, `mine`, and words of the title.",
                self._list_cases,
            ),
            Tool(
                "read_case",
                "A case with its priors and verdicts, or its findings. The query is the case's ref. "
                "After that, no other patient can be read or listed.",
                self._read_case,
            ),
            Tool(
                SEARCH_REPORTS, "The reports of the patient whose case you have read.", self._search_reports
            ),
            Tool(SEARCH_GUIDELINE, "The hospital's clinical guidelines.", self._search_guideline),
        ]
        if self._note:
            purpose = f"Check the note that the person attached. The query is a pack: {', '.join(packs)}."
            tools.append(Tool("check_note", purpose, self._check_note))
        return tools

    def enter(self, row: CaseRow) -> list[Hit]:
        """Read a case, and from now on keep to its patient."""
        found = self._tools.read_case(row.id)
        self._case, self._tools = row, self._tools.only_for([row.patient] if row.patient else [])
        return self.keep(found)

    def reaches(self, row: CaseRow) -> bool:
        return self._tools.who.may_see(row)

    def keep(self, found: Iterable[Evidence]) -> list[Hit]:
        hits = []
        for one in found:
            name = f"ref{len(self.found) + 1}"
            self.found[name] = one
            text = json.dumps(one.facts, ensure_ascii=False)
            hits.append(Hit(source=one.kind, title=f"{name} ({one.kind})", text=text))
        return hits

    def _list_cases(self, query: str) -> list[Hit]:
        words = query.replace(",", " ").lower().split()
        kinds = [word for word in words if word in get_args(Kind)]
        states = [word for word in words if word in get_args(CaseState)]
        days = [word for word in words if _DAY.fullmatch(word)]
        text = " ".join(
            word for word in words if word not in (*kinds, *states, *days, "all", "overdue", "mine")
        )
        mine = self._tools.who.author.id if "mine" in words else None
        try:
            (day,) = [date.fromisoformat(one) for one in days] or (None,)
        except ValueError:
            raise BadInput("give one real day at a time") from None
        where = Filter(states=states, kinds=kinds, text=text, assignee_id=mine)
        found, total = self._tools.list_cases(where, day=day, overdue="overdue" in words)
        reach = "" if self._tools.who.patients is None else " Only one patient's cases were searched."
        return [Hit(source="count", text=f"{total} match; {len(found)} follow.{reach}"), *self.keep(found)]

    def _read_case(self, query: str) -> list[Hit]:
        named = REFERENCE.search(query)
        found = self.found.get(named[1]) if named else None
        if found is None or found.row is None:
            raise NotFound("give the ref of a case that you were shown")
        if not self.reaches(found.row):
            raise NotFound("one question reads one patient; the person can ask again about another")
        return self.enter(found.row)

    def _search_reports(self, words: str) -> list[Hit]:
        if self._case is None:
            raise BadInput("read the patient's case first")
        return self.keep(self._tools.search_reports(self._case.id, words))

    def _search_guideline(self, words: str) -> list[Hit]:
        return self.keep(self._tools.search_guideline(words))

    def _check_note(self, pack: str) -> list[Hit]:
        tools = self._tools
        source: JsonValue = self._source
        masks, patient = [Mask(None, prose=[self._note, self._source])], None
        if self._case and self._case.patient:
            case = tools.open(self._case.id, "check_note")
            masks.insert(0, tools.mask(case))
            patient, source = tools.queries.patient_of(case), source or _source_of(case, tools.queries)
        if not source:
            raise BadInput("the person has to paste the note's source too, or ask on the patient's case")
        review = tools.review_document(pack.strip(), source, self._note, patient)
        facts = {"state": review.standing.state, "reason": review.standing.reason[tools.language]}
        facts |= tools.describer.findings(review)
        for mask in masks:
            facts = masked(facts, mask)
        if self._case is None:
            self._tools = tools.only_for([])
        return self.keep([Evidence("check", facts, review=review)])


def _source_of(case: Case, queries: Queries) -> JsonValue:
    """What the case's own document was checked against, or else the patient's reports."""
    if case.active.document:
        return case.active.document.reviewed.case.source
    return "\n\n".join(report.text for report in queries.chart(case).reports if report.text)
