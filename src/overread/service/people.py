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
        row = {"id": person.id, "name": person.name, "seen": time.time()}
        self._database.execute(self._database.upsert(_people), row)
        self._noted.add(person)

    def ids(self, word: str) -> list[str]:
        """Of those whose name, subject or ``fhirUser`` it is. Somebody's whole id means them alone."""
        endings = (_people.c.id.endswith(mark + word, autoescape=True) for mark in "|/")
        query = (
            sa.select(_people.c.id)
            .distinct()
            .where(sa.or_(_people.c.id == word, _people.c.name == word, *endings))
        )
        found = sorted(self._database.scalars(query))
        return [word] if word in found else found

    def at_ehr(self, reference: str) -> Author:
        """The person whom an EHR names by a reference alone, under the name of their last launch."""
        query = sa.select(_people.c.name).where(_people.c.id == reference).order_by(_people.c.seen.desc())
        person = Author(name=self._database.scalar(query.limit(1)) or reference, reference=reference)
        self.note(person)
        return person

    def language(self, person: Author) -> Language | None:
        query = sa.select(_languages.c.language).where(_languages.c.person == digest(person.id))
        chosen: Language | None = self._database.scalar(query)
        return chosen

    def choose_language(self, person: Author, language: Language) -> None:
        row = {"person": digest(person.id), "language": language}
        self._database.execute(self._database.upsert(_languages), row)
