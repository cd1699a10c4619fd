"""Templates, and what every one of them is given."""

from functools import cache
from pathlib import Path
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from overread.service.actions import MAX_NOTE
from overread.web.access import principal_of
from overread.web.pages.languages import language_of
from overread.web.pages.words import Words

WEB = Path(__file__).resolve().parent.parent


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(WEB / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(link=link, MAX_NOTE=MAX_NOTE)
    return templates


def link(path: str, /, **query: object) -> str:
    """An address with those of the parameters that have a value."""
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"{path}?{given}" if given else path


def render(
    request: Request, template: str, /, *, status: int = 200, remembered: bool = True, **values: object
) -> HTMLResponse:
    """``remembered=False`` keeps off the database, for a page that may be about its being away."""
    service, who = request.app.state.service, principal_of(request)
    words = Words(language_of(request, remembered=remembered), service.settings.timezone)
    shared = {
        "t": words,
        "who": who,
        "collector": bool(who and "collector" in who.roles),
        "today": request.app.state.queries.today(),
        "site_language": service.settings.language,
        "sample_ehr": getattr(request.app.state, "sample_ehr", None),
        "switch": _in_language(request, "en" if words.language == "cs" else "cs"),
    }
    page = _templates().get_template(f"{template}.html").render(shared | values)
    # A JSON text from outside can hold half of a surrogate pair.
    return HTMLResponse(page.encode(errors="replace"), status)


def _in_language(request: Request, language: str) -> str:
    kept = [(name, value) for name, value in request.query_params.multi_items() if name != "lang"]
    return f"?{urlencode([*kept, ('lang', language)])}"
