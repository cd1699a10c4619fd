"""The administrator's pages. Only the policy's preview can name a patient, and only to who may see one."""

from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request, Response

from overread.domain.errors import BadInput
from overread.priors.directory import Directory, load_directory
from overread.priors.policy import SHIPPED, read_policy
from overread.service.runtime import Service
from overread.service.setup import council, models, policy
from overread.service.setup.choices import Part
from overread.web.access import ROLES, Admin, TheAccess, TheService
from overread.web.api.setup import TypedPolicy
from overread.web.api.site import facilities_named
from overread.web.pages.rendering import render

router = APIRouter(prefix="/setup")

PAGE = 25


class _Page:
    """Make it before reading what it shows, so that its forms never name a newer version."""

    def __init__(self, request: Request, service: Service, part: Part) -> None:
        stamp = service.setup.choices.stamps().get(part)
        service.setup.follow()
        self._request = request
        self._shared = {"part": part, "stamp": stamp, "fixed": service.setup.is_fixed(part)}

    def show(self, page: str, **values: object) -> Response:
        shared = self._shared | {"page": page} | values
        return render(self._request, f"setup/{page}", status=200, remembered=True, **shared)


@router.get("")
def tokens(request: Request, _who: Admin, service: TheService, access: TheAccess) -> Response:
    page = _Page(request, service, "oidc_roles")
    listed = access.tokens.list()[::-1]
    return page.show(
        "tokens",
        valid=[token for token in listed if token.valid],
        ended=[token for token in listed if not token.valid],
        roles=ROLES,
        issuer=service.settings.oidc_issuer,
        groups=sorted(service.settings.oidc_roles.items()),
    )


@router.get("/facilities")
def facilities(
    request: Request, _who: Admin, service: TheService, q: str = "", start: Annotated[int, Query(ge=0)] = 0
) -> Response:
    page, problem = _Page(request, service, "facilities"), ""
    try:
        directory = load_directory(service.settings)
    except BadInput as error:  # this is the page on which it is mended
        directory, problem = Directory(), str(error)
    found = facilities_named(q, directory.facilities)
    return page.show(
        "facilities",
        problem=problem,
        total=len(directory.facilities),
        found=found[start : start + PAGE],
        q=q,
        earlier=max(0, start - PAGE) if start else None,
        later=start + PAGE if start + PAGE < len(found) else None,
        own=service.settings.own_facility,
    )


@router.get("/guidelines")
def guidelines(request: Request, _who: Admin, service: TheService) -> Response:
    page = _Page(request, service, "guidelines")
    waiting = service.setup.guideline_files.waiting()
    return page.show("guidelines", guidelines=service.library.guidelines.list(), waiting=waiting)


@router.get("/policy")
def written_policy(request: Request, _who: Admin, service: TheService) -> Response:
    page = _Page(request, service, "policy")
    shipped = [read_policy(name).model_dump() for name in SHIPPED]
    return page.show(
        "policy", policy=policy.written_policy(service), shipped=shipped, model=service.settings.model
    )


@router.post("/policy/preview")
def policy_preview(
    request: Request,
    who: Admin,
    service: TheService,
    typed: TypedPolicy,
    start: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> Response:
    named = not who.roles.isdisjoint({"collector", "reader"})
    found = policy.preview(service, who.author, typed.policy(), start, named=named)
    return render(request, "setup/effects", preview=found)


@router.get("/models")
def providers(request: Request, _who: Admin, service: TheService) -> Response:
    page, setup = _Page(request, service, "model"), service.setup
    return page.show(
        "models",
        kinds=get_args(models.Kind),
        judge=service.settings.model,
        of_settings=list(setup.fixed_models()),
        providers=[
            {
                "spec": one.spec,
                "url": one.url,
                "sealed": bool(one.sealed_key),
                "opens": bool(setup.account(one).key),
            }
            for one in models.providers(service).providers
        ],
    )


@router.get("/council")
def seats(request: Request, _who: Admin, service: TheService) -> Response:
    page = _Page(request, service, "council")
    specs = [one.spec for one in models.providers(service).providers]
    return page.show("council", packs=council.members(service), specs=specs, judge=service.settings.model)
