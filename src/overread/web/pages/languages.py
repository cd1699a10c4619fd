"""Which language a person reads. The choice is kept here, because a frame inside an EHR can keep nothing."""

import sqlalchemy as sa
from fastapi import Request

from overread.db.database import Database
from overread.db.tables import view_languages as _choices
from overread.domain.values import Language
from overread.web.access import principal_of

_SPOKEN: dict[str, Language] = {"cs": "cs", "sk": "cs", "en": "en"}

_choice = sa.select(_choices.c.language).where(_choices.c.person == sa.bindparam("person"))


def language_of(request: Request, *, remembered: bool = True) -> Language:
    """``?lang=``, else the person's last choice, else their browser's language, else the site's."""
    chosen = _SPOKEN.get(request.query_params.get("lang", ""))
    if remembered and (who := principal_of(request)):
        database: Database = request.app.state.service.database
        if chosen:
            insert = database.insert(_choices).values(person=who.key, language=chosen)
            with database.write() as connection:
                connection.execute(
                    insert.on_conflict_do_update(index_elements=["person"], set_={"language": chosen})
                )
        else:
            with database.read() as connection:
                chosen = _SPOKEN.get(connection.scalar(_choice, {"person": who.key}) or "")
    wishes = (wish.strip()[:2].lower() for wish in request.headers.get("Accept-Language", "").split(","))
    site: Language = request.app.state.service.settings.language
    return chosen or next((_SPOKEN[wish] for wish in wishes if wish in _SPOKEN), site)
