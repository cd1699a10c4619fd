"""Uploaded guidelines. They are kept in the database, so that every machine can index them."""

import logging
from pathlib import PurePosixPath

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import guideline_files as _files
from overread.domain.errors import BadInput, NotFound
from overread.search.guidelines import Guidelines
from overread.search.sources import Source

logger = logging.getLogger(__name__)


class GuidelineFiles:
    def __init__(self, database: Database, guidelines: Guidelines) -> None:
        self._database, self._guidelines = database, guidelines

    def receive(self, file_name: str, title: str, content: bytes) -> str:
        """Keep it until it has been indexed, and give its id. No other machine takes it up before that."""
        id = _source(file_name, title, content).id
        row = {"id": id, "state": "uploaded", "file_name": file_name, "title": title, "content": content}
        self._database.execute(self._database.upsert(_files, _files.c.state != "added"), row)
        return id

    def waiting(self) -> list[str]:
        """The names of the files that are being indexed."""
        return self._database.scalars(sa.select(_files.c.file_name).where(_files.c.state == "uploaded"))

    def source(self, id: str) -> Source:
        for row in self._database.rows(
            sa.select(_files).where(_files.c.id == id, _files.c.state != "removed")
        ):
            return _source(row.file_name, row.title, row.content)
        raise NotFound("the uploaded file is no longer kept; upload it again")

    def discard(self, id: str) -> None:
        self._database.execute(_files.delete().where(_files.c.id == id, _files.c.state == "uploaded"))

    def mark_added(self, connection: sa.Connection, id: str) -> None:
        connection.execute(_files.update().where(_files.c.id == id).values(state="added"))

    def mark_removed(self, connection: sa.Connection, id: str) -> None:
        """Also one that the command line added, which has no row yet."""
        row = {"id": id, "state": "removed", "file_name": "", "title": "", "content": b""}
        connection.execute(self._database.upsert(_files), row)

    def index_all(self) -> None:
        """Bring this machine's index level."""
        states = {row.id: row.state for row in self._database.rows(sa.select(_files.c.id, _files.c.state))}
        indexed = {guideline.id for guideline in self._guidelines.list()}
        # Removals first: content that is still there under an old name would not be added under its new one.
        gone = [id for id in indexed if states.get(id) == "removed"]
        new = [id for id, state in states.items() if state == "added" and id not in indexed]
        for id in (*gone, *new):
            try:
                if id in gone:
                    self._guidelines.remove(id)
                else:
                    self._guidelines.add(self.source(id), lexical=True)
            except (BadInput, NotFound) as error:  # one guideline must not stop every review
                logger.warning("guideline %s stays as it was on this machine: %s", id, error)


def _source(file_name: str, title: str, content: bytes) -> Source:
    stem = PurePosixPath(file_name).stem
    return Source(where=file_name, name=stem, title=title or stem, data=content)
