"""Every route of the view. None changes a case: the pages' script calls the JSON API for that."""

from fastapi import APIRouter

from overread.web.pages import boards, cases, documents, evidence, forms, public, worklist

router = APIRouter(include_in_schema=False)
for module in (public, worklist, boards, cases, evidence, forms, documents):
    router.include_router(module.router)
