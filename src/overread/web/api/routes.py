"""Every route of the JSON API."""

from fastapi import APIRouter

from overread.web.api import actions, cases, reference, rejudging, retrieving, site

router = APIRouter()
for _part in (cases, actions, rejudging, retrieving, site, reference):
    router.include_router(_part.router)
