"""Every route of the JSON API."""

from fastapi import APIRouter

from overread.web.api import (
    actions,
    by_hand,
    cases,
    doctors,
    mcp,
    reference,
    rejudging,
    requests,
    retrieving,
    setup,
    site,
)

router = APIRouter()
for _part in (cases, actions, rejudging, retrieving, requests, by_hand, doctors, site, setup, reference, mcp):
    router.include_router(_part.router)
