"""What the API's routes share."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from overread.domain.errors import BadInput
from overread.domain.values import Language
from overread.extract.json_values import parse_json
from overread.web.access import TheService
from overread.web.errors import Problem, explain
from overread.web.guard import limited

MAX_JSON_BYTES = 8 * 1024 * 1024


class _StrictJson(Request):
    """Refuses deep nesting, NaN and half characters, all of which Python's own reader lets in."""

    async def json(self) -> Any:
        try:
            return parse_json(await self.body(), "the request's body")
        except BadInput as error:
            status, problem = explain(error)
            raise HTTPException(status, problem.message) from None


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def strictly(request: Request) -> Response:
            upload = request.headers.get("Content-Type", "").startswith("multipart/form-data")
            receive = request.receive if upload else limited(request.receive, MAX_JSON_BYTES)
            return await handle(_StrictJson(request.scope, receive))

        return strictly


def api_router(tag: str, prefix: str = "") -> APIRouter:
    return APIRouter(
        prefix=f"/api{prefix}",
        tags=[tag],
        route_class=_Route,
        responses={"4XX": {"model": Problem}, "5XX": {"model": Problem}},
        generate_unique_id_function=lambda route: route.name,
    )


async def _language(
    service: TheService,
    lang: Annotated[Language | None, Query(description="Of the reasons. The site's own otherwise.")] = None,
) -> Language:
    return lang or service.settings.language


TheLanguage = Annotated[Language, Depends(_language)]
