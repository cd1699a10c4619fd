"""What the CDS Hooks services remember: which case each card was about, and which JWTs have been used."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import cds_cards as _cards
from overread.db.tables import cds_nonces as _nonces
from overread.domain.values import digest

# Feedback that comes later is still recorded, but without its case.
KEPT_SECONDS = 90 * 86_400


class ShownCard(NamedTuple):
    uuid: str
    case_id: str
    patient: str | None
    topic: str
    viewer: str
    """The user whom the EHR named; empty if it named none."""


class ShownCards:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, cards: Sequence[ShownCard]) -> None:
        now = time.time()
        with self._database.write() as connection:
            connection.execute(_cards.delete().where(_cards.c.until < now))
            connection.execute(
                _cards.insert(), [one._asdict() | {"until": now + KEPT_SECONDS} for one in cards]
            )

    def find(self, uuid: str) -> ShownCard | None:
        query = sa.select(*(_cards.c[name] for name in ShownCard._fields)).where(_cards.c.uuid == uuid)
        with self._database.read() as connection:
            row = connection.execute(query).first()
        return None if row is None else ShownCard(*row)

    def spend_nonce(self, issuer: str, nonce: str, *, until: float) -> bool:
        """False if any process on this database has seen it before."""
        insert = self._database.insert(_nonces).values(digest=digest(issuer, nonce), until=until)
        with self._database.write() as connection:
            connection.execute(_nonces.delete().where(_nonces.c.until < time.time()))
            added = connection.execute(insert.on_conflict_do_nothing().returning(_nonces.c.digest))
            return added.first() is not None
