"""The workbench's preview of a mapping from a site's own export. No model is asked, and nothing is kept."""

import json
from dataclasses import dataclass
from itertools import islice

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from overread.assets import terminology
from overread.documents.cases import read_case
from overread.documents.mapping import PARTS, ExportMapping, Unmapped
from overread.documents.review import DocumentReviewer
from overread.domain.documents import DocumentCase
from overread.domain.errors import BadInput
from overread.domain.standing import Standing
from overread.domain.values import Wording
from overread.extract.json_values import Entry, json_values
from overread.web.access import TheService, Viewer
from overread.web.pages.rendering import render

router = APIRouter(prefix="/workbench/mapping")

SHOWN, MAX_RECORDS = 5, 1_000


class Typed(BaseModel):
    export: str
    expressions: dict[str, str]


@dataclass(frozen=True)
class Record:
    number: int
    case: DocumentCase | None = None
    standing: Standing | None = None
    problem: Wording | None = None

    @property
    def source(self) -> str:
        source = self.case and self.case.source
        return source if isinstance(source, str) else json.dumps(source, ensure_ascii=False, indent=1)


@router.get("")
def mapping(request: Request, _who: Viewer) -> Response:
    return render(request, "mapping", parts=PARTS, example=terminology("phrases/view_mapping_example"))


@router.post("")
def mapping_preview(request: Request, _who: Viewer, service: TheService, typed: Typed) -> Response:
    try:
        mapped = ExportMapping(typed.expressions, "the mapping")
    except Unmapped as error:
        return render(request, "panels/mapped", problem=error.wording)
    entries = list(islice(mapped.cases(json_values(typed.export, "JSON")), MAX_RECORDS + 1))
    reviewer = service.documents.reviewer
    records = [_record(number, entry, reviewer) for number, entry in enumerate(entries[:MAX_RECORDS], 1)]
    unfit = [record for record in records if record.problem]
    return render(
        request,
        "panels/mapped",
        problem=None,
        count=len(records),
        more=len(entries) > MAX_RECORDS,
        unfit=unfit,
        records=[record for record in records if record.standing],
        file=mapped.as_toml(),
        shown=SHOWN,
    )


def _record(number: int, entry: Entry, reviewer: DocumentReviewer) -> Record:
    try:
        if entry.error:
            raise entry.error
        case = read_case(entry.value, entry.where)
        reviewer.catalogue.pack(case.pack)
        return Record(number, case, reviewer.check_only(case).standing if number <= SHOWN else None)
    except Unmapped as error:
        return Record(number, problem=error.wording)
    except BadInput as error:
        return Record(number, problem=Wording(cs=str(error), en=str(error)))
