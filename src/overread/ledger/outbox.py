"""Resources that are committed but may not have reached the FHIR store yet.

A parcel goes into our database in the same transaction as the case's new head, and leaves once the
store has it. So neither a crash nor a store that is away can lose a record or fork a chain.
"""

import json
import logging
import time
from dataclasses import dataclass, field

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import outbox as _parcels
from overread.domain.errors import StoreRefused, Unavailable
from overread.ledger import vocabulary
from overread.ledger.basic import identifier_of
from overread.store.port import FhirStore, NewResource, Resource

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Parcel:
    records: list[Resource] = field(default_factory=list)
    provenance: Resource | None = None
    """It gets its ``target`` once the store has named the records."""
    events: list[Resource] = field(default_factory=list)


class Outbox:
    def __init__(self, database: Database, store: FhirStore) -> None:
        self._database = database
        self._store = store

    def post(self, connection: sa.Connection, case: str, parcel: Parcel) -> int:
        """Add a parcel within the caller's transaction, and give its number."""
        row = {"case_id": case, "posted": time.time(), "parcel": json.dumps(vars(parcel))}
        return int(connection.execute(_parcels.insert().returning(_parcels.c.number), row).scalar_one())

    def waiting_records(self, connection: sa.Connection, case: str) -> list[Resource]:
        rows = connection.scalars(sa.select(_parcels.c.parcel).where(_parcels.c.case_id == case))
        return [record for row in rows for record in json.loads(row)["records"]]

    def count(self) -> int:
        with self._database.read() as connection:
            return connection.execute(sa.select(sa.func.count()).select_from(_parcels)).scalar_one()

    def send(self, number: int, parcel: Parcel) -> bool:
        """Try to deliver one parcel. If that fails it stays, and ``deliver`` tries again."""
        try:
            self._deliver(number, parcel)
        except (Unavailable, StoreRefused) as error:
            logger.warning("parcel %d waits in the outbox: %s", number, error)
            return False
        return True

    def deliver(self, *, older_than: float = 0.0) -> int:
        """Deliver what waits, and give how many went. Raises ``Unavailable`` while the store is away.

        ``older_than`` (seconds) leaves alone what its own writer is probably still sending.
        """
        due = sa.select(_parcels.c.number).where(_parcels.c.posted <= time.time() - older_than)
        with self._database.read() as connection:
            numbers = connection.scalars(due.order_by(_parcels.c.number)).all()
        delivered = 0
        for number in numbers:
            with self._database.read() as connection:
                row = connection.scalar(sa.select(_parcels.c.parcel).where(_parcels.c.number == number))
            try:
                if row is not None:
                    self._deliver(number, Parcel(**json.loads(row)))
                    delivered += 1
            except StoreRefused as error:  # one refused parcel must not hold up the others
                logger.error("the store refuses parcel %d: %s", number, error)
        return delivered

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
        with self._database.write() as connection:
            connection.execute(_parcels.delete().where(_parcels.c.number == number))


def _once(resource: Resource) -> NewResource:
    if resource["resourceType"] == "Basic":
        record = identifier_of(resource, vocabulary.RECORD_IDS)
        return NewResource(resource, {"identifier": f"{vocabulary.RECORD_IDS}|{record}"})
    # An R4 AuditEvent has no identifier, so ours carries its key as a tag.
    return NewResource(resource, {"_tag": f"{vocabulary.AUDIT_KEYS}|{resource['meta']['tag'][0]['code']}"})
