"""Which language a person reads. The choice is kept here, because a frame inside an EHR can keep nothing."""

from fastapi import Request

from overread.domain.values import Language
from overread.service.people import People
from overread.web.access import principal_of

_SPOKEN: dict[str, Language] = {"cs": "cs", "sk": "cs", "en": "en"}


def language_of(request: Request, *, remembered: bool = True) -> Language:
    """``?lang=``, else the person's last choice, else their browser's language, else the site's."""
    chosen = _SPOKEN.get(request.query_params.get("lang", ""))
    if remembered and (who := principal_of(request)):
        people: People = request.app.state.access.people
        if chosen:
            people.choose_language(who.author, chosen)
        chosen = chosen or people.language(who.author)
    wishes = (wish.strip()[:2].lower() for wish in request.headers.get("Accept-Language", "").split(","))
    site: Language = request.app.state.service.settings.language
    return chosen or next((_SPOKEN[wish] for wish in wishes if wish in _SPOKEN), site)
