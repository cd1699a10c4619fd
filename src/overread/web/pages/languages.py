"""Which language a person reads. The choice is kept here, because a frame inside an EHR can keep nothing."""

import threading

import sqlalchemy as sa
from fastapi import Request

from overread.db.database import Database
from overread.domain.values import Language, digest
from overread.web.access import principal_of

_SPOKEN: dict[str, Language] = {"cs": "cs", "sk": "cs", "en": "en"}

_tables = sa.MetaData()
_choices = sa.Table(
    "view_languages",
    _tables,
    sa.Column("person", sa.String, primary_key=True),
    sa.Column("language", sa.String, nullable=False),
)
_choice = sa.select(_choices.c.language).where(_choices.c.person == sa.bindparam("person"))
_preparing = threading.Lock()


def language_of(request: Request, *, remembered: bool = True) -> Language:
    """``?lang=``, else the person's last choice, else their browser's language, else the site's."""
    chosen = _SPOKEN.get(request.query_params.get("lang", ""))
    if remembered and (who := principal_of(request)):
        database, person = _database(request), digest(who.author.reference or who.author.name)
        if chosen:
            insert = database.insert(_choices).values(person=person, language=chosen)
            with database.write() as connection:
                connection.execute(
                    insert.on_conflict_do_update(index_elements=["person"], set_={"language": chosen})
                )
        else:
            with database.read() as connection:
                chosen = _SPOKEN.get(connection.scalar(_choice, {"person": person}) or "")
    wishes = (wish.strip()[:2].lower() for wish in request.headers.get("Accept-Language", "").split(","))
    site: Language = request.app.state.service.settings.language
    return chosen or next((_SPOKEN[wish] for wish in wishes if wish in _SPOKEN), site)


def _database(request: Request) -> Database:
    state = request.app.state
    database: Database = state.service.database
    with _preparing:
        if not hasattr(state, "languages_prepared"):
            database.prepare("view-languages", 1, _tables)
            state.languages_prepared = True
    return database
