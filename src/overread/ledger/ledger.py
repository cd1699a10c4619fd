"""Reading a case's chain and adding to it. Nothing here updates or deletes a record."""

from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from overread.db.database import Database
from overread.db.tables import heads as _heads
from overread.db.tables import outbox as _outbox
from overread.db.tables import public_keys as _public_keys
from overread.domain.actions import Author
from overread.domain.errors import Conflict
from overread.domain.priors import PlaceMatch, PriorsReview, ReportMentions
from overread.domain.standing import Standing
from overread.ledger import vocabulary
from overread.ledger.audit import audit_event, provenance
from overread.ledger.basic import BadRecord, Entry, claimed_sequence, identifier_of, sign, verify
from overread.ledger.chain import Chain, Head, link
from overread.ledger.extensions import shows_the_same
from overread.ledger.keys import (
    SigningKey,
    TrustedKeys,
    key_id,
    parse_public_key,
    public_pem,
    read_public_keys,
)
from overread.ledger.outbox import Outbox, Parcel
from overread.ledger.records import KINDS, Body, Draft, Pointer, Record, ReviewedDocument
from overread.store.port import FhirStore, Resource, escape

# Keys in one search: twenty keep its URL well under the usual 8 kB.
_KEYS_AT_ONCE = 20
_LAST_HEADS = 3


def case_records(store: FhirStore, case: str) -> Iterator[Resource]:
    return store.search("Basic", {"identifier": f"{vocabulary.CASE_IDS}|{escape(case)}"})


def claimed_cases(store: FhirStore, since: datetime | None = None) -> Iterator[tuple[str | None, Resource]]:
    """Every ``Basic`` with one of our codes, and the case that it says it belongs to."""
    codes = ",".join(f"{vocabulary.RECORD_KINDS}|{kind}" for kind in KINDS)
    lately = {"_lastUpdated": f"ge{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"} if since else {}
    for resource in store.search("Basic", {"code": codes} | lately):
        yield identifier_of(resource, vocabulary.CASE_IDS), resource


class Ledger:
    def __init__(self, store: FhirStore, database: Database, keys: Path, zone: ZoneInfo) -> None:
        self.store = store
        self.outbox = Outbox(database, store)
        self.signing_key = SigningKey(keys, self._publish)
        self._database = database
        self._keys = keys
        self._trusted = TrustedKeys(self.public_keys)
        self._zone = zone

    def read(self, case: str) -> Chain:
        # The head, then the outbox, then the store: a record that moves on meanwhile is still seen.
        with self._database.read() as connection:
            row = connection.execute(sa.select(_heads).where(_heads.c.case_id == case)).first()
            waiting = self.outbox.waiting_records(connection, case)
        recorded = Head(row.sequence, row.record) if row else None
        return link(case, [*waiting, *case_records(self.store, case)], recorded, self._trusted)

    def reusable(self, keys: Sequence[str], patients: Collection[str]) -> Iterator[Entry]:
        """The verified ``llm-cache`` records of these patients, in any case, that have one of the keys."""
        for resource in self._with_identifiers(vocabulary.CACHE_KEYS, keys):
            try:
                entry = verify(resource, self._trusted, {})
            except BadRecord:
                continue  # its own case shows the damage, or it is a review that builds on another
            if entry.record.patient in patients and "llm-cache" in entry.record.tags:
                yield entry

    def append(
        self,
        chain: Chain,
        patient: str,
        drafts: Sequence[Draft],
        standing: Standing | None,
        *,
        read: Sequence[str] = (),
        alongside: Callable[[sa.Connection, Chain], None] | None = None,
    ) -> Chain:
        """Add records after the head of ``chain``; ``Conflict`` if somebody else has done so first.

        ``read`` is for the ``Provenance``, and ``alongside`` runs in the same transaction.
        """
        now, key = datetime.now(self._zone), self.signing_key.current()
        head = chain.head or Head(0, "")
        entries: list[Entry] = []
        for draft in drafts:
            # A long history has hundreds of these and a long reason: they carry the state alone.
            brief = isinstance(draft.body, ReportMentions | PlaceMatch)
            record = Record(
                case=chain.case,
                patient=patient,
                sequence=head.sequence + 1,
                previous=head.record or None,
                created=now,
                author=draft.author,
                tags=draft.tags,
                key=draft.key,
                note=draft.note,
                state=standing and standing.state,
                reason=None if brief else standing and standing.reason,
                backed_by_checks=standing and standing.backed_by_checks,
                body=draft.body,
                read=() if brief else tuple(read),
            )
            entries.append(sign(record, draft.traces, key, _base([*chain.entries, *entries], draft.body)))
            head = Head(record.sequence, entries[-1].id)
        actions = [draft for draft in drafts if draft.author.kind == "person"]
        since = None
        if entries[-1].base or isinstance(drafts[-1].body, Pointer):
            since = next((entry for entry in reversed(chain.entries) if entry.record.read), None)
        parcel = Parcel(
            [entry.resource for entry in entries],
            provenance(drafts[-1].author, now, read, since) if read else None,
            [audit_event(draft.body.kind, draft.author, now, chain.case, patient) for draft in actions],
        )
        longer = Chain(chain.case, (*chain.entries, *entries), chain.damage, head)
        with self._database.write() as connection:
            self._move_head(connection, chain, head, now)
            number = self.outbox.post(connection, chain.case, parcel)
            if alongside:
                alongside(connection, longer)
        self.outbox.send(number, parcel)
        return longer

    def audit(self, action: str, who: Author, case: str, patient: str | None) -> None:
        """Note a look at a case, or something done to it that writes no record."""
        parcel = Parcel(events=[audit_event(action, who, datetime.now(self._zone), case, patient)])
        self.outbox.send(self.outbox.commit(case, parcel), parcel)

    def ahead_of_us(self, since: datetime | None) -> set[str]:
        """The cases in which the store has got a record, since then, that claims to be past our head."""
        newest: dict[str, int] = {}
        for case, resource in claimed_cases(self.store, since):
            if case:
                newest[case] = max(claimed_sequence(resource), newest.get(case, 0))
        # Read afterwards: a head moves before its record is sent, so no running writer looks ahead.
        heads = self.heads() if newest else {}
        return {case for case, last in newest.items() if case not in heads or heads[case].sequence < last}

    def lost_heads(self, checked: float | None) -> set[str]:
        """Of the last records that were delivered, now and by that time, the cases of those that are gone.

        A store that was restored from a backup lacks the newest first, so these few tell.
        """
        delivered = ~sa.exists().where(_outbox.c.case_id == _heads.c.case_id)
        last = sa.select(_heads.c.record, _heads.c.case_id).where(delivered).order_by(_heads.c.written.desc())
        then = last.where(_heads.c.written <= (checked or 0))
        rows = [row for query in (last, then) for row in self._database.rows(query.limit(_LAST_HEADS))]
        cases = {row.record: row.case_id for row in rows}
        for resource in self._with_identifiers(vocabulary.RECORD_IDS, list(cases)):
            cases.pop(identifier_of(resource, vocabulary.RECORD_IDS), None)
        return set(cases.values())

    def unverified(self, case: str) -> Chain:
        """What a case's records say, whoever signed them. It may bring a case to a person, and no more."""
        resources = list(case_records(self.store, case))
        return link(case, [one for one in resources if claimed_sequence(one) <= len(resources)], None, None)

    def adopt_head(self, chain: Chain) -> None:
        """Note the head of a chain that the store has and our database lacks."""
        if chain.head and chain.head != chain.recorded:
            with self._database.write() as connection:
                self._move_head(connection, chain, chain.head, chain.entries[-1].record.created)

    def heads(self) -> dict[str, Head]:
        return {row.case_id: Head(row.sequence, row.record) for row in self._database.rows(_heads.select())}

    def public_keys(self) -> list[Ed25519PublicKey]:
        rows = self._database.rows(_public_keys.select())
        shared = [parse_public_key(row.pem.encode(), row.id) for row in rows]
        return shared + (read_public_keys(self._keys) if self._keys.is_dir() else [])

    def _with_identifiers(self, system: str, values: Sequence[str]) -> Iterator[Resource]:
        for start in range(0, len(values), _KEYS_AT_ONCE):
            wanted = ",".join(f"{system}|{value}" for value in values[start : start + _KEYS_AT_ONCE])
            yield from self.store.search("Basic", {"identifier": wanted})

    def _publish(self, key: Ed25519PublicKey) -> None:
        insert = self._database.insert(_public_keys).values(id=key_id(key), pem=public_pem(key).decode())
        self._database.execute(insert.on_conflict_do_nothing())

    def _move_head(self, connection: sa.Connection, chain: Chain, head: Head, written: datetime) -> None:
        move: sa.Insert | sa.Update
        values = head._asdict() | {"case_id": chain.case, "written": written.timestamp()}
        if chain.recorded is None:
            move = self._database.insert(_heads).values(values).on_conflict_do_nothing()
        else:
            unmoved = (_heads.c.case_id == chain.case) & (_heads.c.record == chain.recorded.record)
            move = _heads.update().where(unmoved).values(values)
        if connection.execute(move.returning(_heads.c.case_id)).first() is None:
            raise Conflict("the case has changed since it was read")


def _base(entries: Sequence[Entry], body: Body) -> Entry | None:
    """The review before this one, if it said the same. An action never depends on another record."""
    if not isinstance(body, PriorsReview | ReviewedDocument) or body.kind == "document-re-judge":
        return None
    last = next((entry for entry in reversed(entries) if entry.record.body.kind == body.kind), None)
    return last if last and shows_the_same(last.record.body, body) else None
