"""Every route of the view. None changes a case: the pages' script calls the JSON API for that."""

from fastapi import APIRouter

from overread.web.pages import (
    assistant,
    boards,
    by_hand,
    cases,
    documents,
    evidence,
    figures,
    forms,
    mapping,
    public,
    requests,
    setup,
    summaries,
    worklist,
)

router = APIRouter(include_in_schema=False)
for module in (
    public,
    worklist,
    boards,
    cases,
    evidence,
    forms,
    documents,
    requests,
    summaries,
    by_hand,
    figures,
    assistant,
    mapping,
    setup,
):
    router.include_router(module.router)
