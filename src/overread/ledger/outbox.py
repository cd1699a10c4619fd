"""Resources that are committed but may not have reached the FHIR store yet.

A parcel goes into our database in the same transaction as the case's new head, and leaves once the
store has it. So neither a crash nor a store that is away can lose a record or fork a chain.
One that the store refuses is never dropped: it is tried less and less often, and holds up no other.
"""

import json
import logging
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import outbox as _parcels
from overread.domain.errors import StoreRefused, Unavailable
from overread.ledger import vocabulary
from overread.ledger.basic import identifier_of
from overread.store.port import FhirStore, NewResource, Resource

logger = logging.getLogger(__name__)

_SHORTEST_PAUSE, _LONGEST_PAUSE = 3, 600


@dataclass(frozen=True)
class Parcel:
    records: list[Resource] = field(default_factory=list)
    provenance: Resource | None = None
    """It gets its ``target`` once the store has named the records."""
    events: list[Resource] = field(default_factory=list)


class Refused(NamedTuple):
    case: str
    """Empty for an audit event that is about no one case."""
    posted: datetime
    cause: str


class Outbox:
    def __init__(self, database: Database, store: FhirStore) -> None:
        self._database = database
        self._store = store
        self._restarted = True

    def post(self, connection: sa.Connection, case: str, parcel: Parcel) -> int:
        """Add a parcel within the caller's transaction, and give its number."""
        row = {"case_id": case, "posted": time.time(), "parcel": json.dumps(vars(parcel))}
        return int(connection.execute(_parcels.insert().returning(_parcels.c.number), row).scalar_one())

    def commit(self, case: str, parcel: Parcel) -> int:
        """``post``, in a transaction of its own."""
        with self._database.write() as connection:
            return self.post(connection, case, parcel)

    def waiting_records(self, connection: sa.Connection, case: str) -> list[Resource]:
        rows = connection.scalars(sa.select(_parcels.c.parcel).where(_parcels.c.case_id == case))
        return [record for row in rows for record in json.loads(row)["records"]]

    def count(self, *, refused: bool = False) -> int:
        query = sa.select(sa.func.count(_parcels.c.cause if refused else _parcels.c.number))
        return int(self._database.scalar(query))

    def refused(self, limit: int) -> list[Refused]:
        """Oldest first."""
        query = sa.select(_parcels.c.case_id, _parcels.c.posted, _parcels.c.cause).where(
            _parcels.c.cause.is_not(None)
        )
        rows = self._database.rows(query.order_by(_parcels.c.number).limit(limit))
        return [Refused(case, datetime.fromtimestamp(posted, UTC), cause) for case, posted, cause in rows]

    def send(self, number: int, parcel: Parcel) -> None:
        """Try to deliver one parcel. If that fails it stays, and ``deliver`` tries again."""
        try:
            self._deliver(number, parcel)
        except StoreRefused as error:
            self._put_off(number, error)
        except Unavailable as error:
            logger.warning("parcel %d waits in the outbox: %s", number, error)

    def deliver(self, *, older_than: float = 0.0) -> int:
        """Deliver what is due, and give how many went. Raises ``Unavailable`` while the store is away.

        ``older_than`` (seconds) leaves alone what its own writer is probably still sending.
        """
        now = time.time()
        query = sa.select(_parcels.c.number).where(_parcels.c.posted <= now - older_than)
        if not self._restarted:  # a restart may have brought the right password, so it tries everything
            query = query.where(sa.func.coalesce(_parcels.c.due, 0) <= now)
        numbers = self._database.scalars(query.order_by(_parcels.c.refusals, _parcels.c.number))
        delivered = sum(map(self._try_again, numbers))
        self._restarted = False
        return delivered

    def _try_again(self, number: int) -> bool:
        parcel = self._database.scalar(sa.select(_parcels.c.parcel).where(_parcels.c.number == number))
        if parcel is None:
            return False
        try:
            self._deliver(number, Parcel(**json.loads(parcel)))
        except (StoreRefused, Unavailable) as error:
            if isinstance(error, Unavailable):
                # A server may answer one resource with a 500. If it is away, this raises too.
                list(self._store.search("Basic", {"_id": "none"}))
            self._put_off(number, error)
            return False
        return True

    def _put_off(self, number: int, error: Exception) -> None:
        logger.error("the store refuses parcel %d: %s", number, error)
        this = _parcels.c.number == number
        with self._database.write() as connection:
            refusals = connection.scalar(sa.select(_parcels.c.refusals).where(this)) or 0
            due = time.time() + min(_SHORTEST_PAUSE << refusals, _LONGEST_PAUSE)
            connection.execute(
                _parcels.update().where(this).values(refusals=refusals + 1, due=due, cause=str(error))
            )

    def _deliver(self, number: int, parcel: Parcel) -> None:
        # Each write is conditional, so a delivery that was cut short can be made again.
        references = (
            self._store.create([_once(record) for record in parcel.records]) if parcel.records else []
        )
        rest = [_once(event) for event in parcel.events]
        if parcel.provenance:
            provenance = parcel.provenance | {"target": [{"reference": one} for one in references]}
            rest.append(NewResource(provenance, {"target": references[-1]}))
        if rest:
            self._store.create(rest)
        self._database.execute(_parcels.delete().where(_parcels.c.number == number))


def _once(resource: Resource) -> NewResource:
    if resource["resourceType"] == "Basic":
        record = identifier_of(resource, vocabulary.RECORD_IDS)
        return NewResource(resource, {"identifier": f"{vocabulary.RECORD_IDS}|{record}"})
    # An R4 AuditEvent has no identifier, so ours carries its key as a tag.
    return NewResource(resource, {"_tag": f"{vocabulary.AUDIT_KEYS}|{resource['meta']['tag'][0]['code']}"})
