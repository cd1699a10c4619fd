"""The names under which each account has signed in, and the language that it reads.

A FHIR reference holds one identifier, which is the account's. The names let an auditor still search by name.
"""

import time

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import people as _people
from overread.db.tables import view_languages as _languages
from overread.domain.actions import Author
from overread.domain.values import Language, digest


class People:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._noted: set[Author] = set()

    def note(self, person: Author) -> None:
        if not (person.issuer or person.reference) or person in self._noted:
            return
        row = self._database.insert(_people).values(id=person.id, name=person.name, seen=time.time())
        with self._database.write() as connection:
            again = {"seen": row.excluded.seen}
            connection.execute(row.on_conflict_do_update(index_elements=["id", "name"], set_=again))
        self._noted.add(person)

    def ids(self, word: str) -> list[str]:
        """Of those whose name, subject or ``fhirUser`` it is. Somebody's whole id means them alone."""
        endings = (_people.c.id.endswith(mark + word, autoescape=True) for mark in "|/")
        query = (
            sa.select(_people.c.id)
            .distinct()
            .where(sa.or_(_people.c.id == word, _people.c.name == word, *endings))
        )
        with self._database.read() as connection:
            found = sorted(connection.scalars(query))
        return [word] if word in found else found

    def at_ehr(self, reference: str) -> Author:
        """The person whom an EHR names by a reference alone, under the name of their last launch."""
        query = sa.select(_people.c.name).where(_people.c.id == reference).order_by(_people.c.seen.desc())
        with self._database.read() as connection:
            person = Author(name=connection.scalar(query.limit(1)) or reference, reference=reference)
        self.note(person)
        return person

    def language(self, person: Author) -> Language | None:
        query = sa.select(_languages.c.language).where(_languages.c.person == digest(person.id))
        with self._database.read() as connection:
            chosen: Language | None = connection.scalar(query)
        return chosen

    def choose_language(self, person: Author, language: Language) -> None:
        row = self._database.insert(_languages).values(person=digest(person.id), language=language)
        with self._database.write() as connection:
            connection.execute(
                row.on_conflict_do_update(index_elements=["person"], set_={"language": language})
            )
