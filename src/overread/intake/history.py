"""``overread load``: years of messages, DASTA files and FHIR resources, a batch at a time.

Each batch notes how far the load has come, so that the same command goes on from there after a stop.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from overread.db.tables import unfinished_loads as _loads
from overread.domain.errors import BadInput, LimitExceeded
from overread.domain.feed import spellings
from overread.domain.values import Value, digest
from overread.extract.dasta import DastaPatient
from overread.extract.json_values import Entry
from overread.intake.history_files import Item, files_in, items_of
from overread.intake.history_refusals import LoadRefusals
from overread.intake.hl7 import MAX_MESSAGE_BYTES, Message, read_header
from overread.intake.messages import patient_updates, reader_for
from overread.jobs.event_rows import Origin
from overread.jobs.events import About, ChartEvent, Event, IdentityEvent, MergeEvent, OrderEvent
from overread.jobs.inbox import Inbox
from overread.jobs.on_feed import OTHER_BIRTH_DATE, OTHER_NUMBER
from overread.service.runtime import Service
from overread.service.worklist import Filter
from overread.store.bundles import resources_of
from overread.store.feed.entries import TYPES
from overread.store.feed.numbers import Match
from overread.store.patients import AmbiguousPatient
from overread.store.port import Resource

# A running service waits for each batch, with its acknowledgements.
_BATCH_ITEMS, _BATCH_BYTES = 100, 4_000_000


class Place(Value):
    """The first item that has not been loaded."""

    file: int = 0
    item: int = 0
    errors: int = 0


class Loaded(NamedTuple):
    path: Path
    types: Counter[str]


class _Read(NamedTuple):
    where: str
    counts: Counter[str]
    events: Sequence[Event] = ()
    resources: Sequence[Resource] = ()
    message: Message | None = None
    rejected: tuple[str, bytes] | None = None
    """The cause, and the HL7 message."""


class Load:
    def __init__(self, service: Service, paths: Sequence[Path], on_error: Callable[[BadInput], None]) -> None:
        self._service, self._inbox, self._paths, self._on_error = service, Inbox(service), paths, on_error
        self.total_bytes = self.read_bytes = 0
        names = hashlib.sha256()
        for path in files_in(paths):
            size, changed = _stat(path)
            names.update(digest(ascii(path.absolute()), size, changed).encode())
            self.total_bytes += size
        self._name = names.hexdigest()
        with service.database.read() as connection:
            saved = connection.scalar(sa.select(_loads.c.place).where(_loads.c.files == self._name))
        self.start = Place.model_validate_json(saved) if saved else Place()
        self.errors = self.start.errors
        self._batch: list[_Read] = []
        self._refusals = LoadRefusals(self._inbox)

    def run(self) -> Iterator[list[Loaded]]:
        """After each batch, the files that it has finished. Bad input stops nothing else."""
        finished: list[Loaded] = []
        before = stored = 0
        zone = self._service.settings.timezone
        for number, path in enumerate(files_in(self._paths)):
            if number >= self.start.file:
                skipped, counts = self.start.item if number == self.start.file else 0, Counter[str]()
                for at, item in islice(enumerate(items_of(path, zone), 1), skipped, None):
                    self._take(item, counts)
                    self.read_bytes = before + item.offset
                    if len(self._batch) >= _BATCH_ITEMS or self.read_bytes - stored > _BATCH_BYTES:
                        self._store(number, at)
                        yield finished
                        finished, stored = [], self.read_bytes
                finished.append(Loaded(path, counts))
            self.read_bytes = before = before + _stat(path)[0]
        self._store(self.start.file, self.start.item)
        self._review_open_cases()
        with self._service.database.write() as connection:
            connection.execute(_loads.delete().where(_loads.c.files == self._name))
        yield finished

    def _take(self, item: Item, counts: Counter[str]) -> None:
        where, content, _ = item
        try:
            if not isinstance(content, Entry):
                self._batch.append(self._read(where, counts, content))
            elif content.error:
                self._report_error(content.error)
            else:
                self._batch.append(_Read(where, counts, resources=resources_of(content.value, where)))
        except BadInput as error:
            self._report_error(error if isinstance(content, Entry) else BadInput(f"{where}: {error}"))
            if isinstance(content, bytes):
                self._batch.append(_Read(where, counts, rejected=(str(error), content)))

    def _read(self, where: str, counts: Counter[str], content: bytes | DastaPatient) -> _Read:
        if isinstance(content, DastaPatient):
            if not content.person.numbers:
                raise BadInput("the patient has neither rodcis nor id_pac")
            chart = ChartEvent(person=content.person, reports=content.reports, diagnoses=content.diagnoses)
            return _Read(where, counts, [chart])
        header, settings = read_header(content), self._service.settings
        read = reader_for(header)
        if len(content) > MAX_MESSAGE_BYTES:
            raise LimitExceeded("the message", MAX_MESSAGE_BYTES, "bytes")
        message = Message(content, header)
        events = (read and read(message, settings)) or patient_updates(message, settings)
        return _Read(where, counts, events, message=message)

    def _store(self, file: int, item: int) -> None:
        batch, self._batch = self._batch, []
        self._load_resources([one for one in batch if one.resources])
        with self._service.feed.writing() as connection:
            for read in batch:
                if read.rejected:
                    self._refusals.hold(connection, _origin(read), *read.rejected)
                elif read.message:
                    self._refusals.mend(connection, read.message)
                for event in read.events:
                    try:
                        self._apply(connection, read, event)
                    except AmbiguousPatient as error:
                        self._enqueue(connection, read, event)
                        self._report_error(BadInput(f"{read.where}: {error}; see the Messages page"))
            place = Place(file=file, item=item, errors=self.errors).model_dump_json()
            upsert = self._service.database.insert(_loads).values(files=self._name, place=place)
            connection.execute(upsert.on_conflict_do_update(index_elements=["files"], set_={"place": place}))
        self._refusals.release()

    def _load_resources(self, batch: Sequence[_Read]) -> None:
        try:
            if batch:
                self._service.store.load([resource for read in batch for resource in read.resources])
        except BadInput as error:
            if len(batch) == 1:
                self._report_error(BadInput(f"{batch[0].where}: {error}"))
            for read in batch if len(batch) > 1 else ():
                self._load_resources([read])
        else:
            for read in batch:
                read.counts.update(resource["resourceType"] for resource in read.resources)

    def _apply(self, connection: sa.Connection, read: _Read, event: Event) -> None:
        feed = self._service.feed
        if isinstance(event, MergeEvent):
            feed.ties.apply(connection, event.tie, event.merged, event.survivor, event.stamps)
            read.counts["merge"] += 1
        if isinstance(event, OrderEvent) and self._is_ahead(connection, event):
            self._enqueue(connection, read, event)
            read.counts["order"] += 1
        if not isinstance(event, ChartEvent | OrderEvent) or event.person is None:
            return
        record = feed.patients.learn(connection, event.person, event.sent)
        reports = event.reports if isinstance(event, ChartEvent) else ()
        feed.file(connection, record, reports, event.diagnoses, live=False)
        read.counts.update(
            [TYPES[one.kind] for one in reports] + ["Condition"] * len(event.diagnoses) or ["Patient"]
        )
        if isinstance(event, ChartEvent) and event.fault:
            self._report_error(BadInput(f"{read.where}: {event.fault}"))
        matches = feed.patients.matches(connection, event.person) if record.version == 1 else ()
        rivals = {
            one.reference: match for one, match in matches if Match.OTHER_BIRTH_DATE <= match < Match.SAME
        }
        if rivals:
            doubt, key = IdentityEvent(person=event.person), IdentityEvent.key([record.reference, *rivals])
            if self._inbox.add(connection, _origin(read, doubt), [doubt], key=key):
                cause = OTHER_NUMBER if Match.OTHER_NUMBER in rivals.values() else OTHER_BIRTH_DATE
                self._report_error(BadInput(f"{read.where}: {cause}; see the Messages page"))

    def _is_ahead(self, connection: sa.Connection, event: OrderEvent) -> bool:
        """History opens no case. An order that is still to come does, and what follows it applies."""
        cases, day = self._service.case_records, event.trigger.date or event.placed
        if day and day.latest >= cases.today():
            return True
        rows = (row for number in event.numbers for row in cases.worklist.with_order(connection, number))
        return any(map(cases.is_open, rows))

    def _enqueue(self, connection: sa.Connection, read: _Read, event: Event) -> None:
        """To the running service, or to the next that starts."""
        self._inbox.add(connection, _origin(read, event), [event], key=digest("load", event))

    def _review_open_cases(self) -> None:
        """Those whose patients the feed knows. An unchanged chart costs no judge a call."""
        cases, feed = self._service.case_records, self._service.feed
        for row in cases.worklist.all(Filter(open_on=cases.open_since(), kinds=["exam", "mdt"])):
            with feed.database.read() as connection:
                known = feed.patients.numbered(connection, (spellings(one)[0] for one in row.patient_numbers))
            if known and row.patient and row.state != "cancelled":
                cases.request_review(row.id, backlog=True)
            elif known:
                self._inbox.arrived(number.key for record in known for number in record.numbers)

    def _report_error(self, error: BadInput) -> None:
        self.errors += 1
        self._on_error(error)


def _origin(read: _Read, event: Event | None = None) -> Origin:
    person = event.survivor if isinstance(event, MergeEvent) else getattr(event, "person", None)
    return Origin("load", "overread load", read.where[-200:], About.of(person) if person else None)


def _stat(path: Path) -> tuple[int, int]:
    with suppress(OSError):
        found = path.stat()
        return found.st_size, found.st_mtime_ns
    return 0, 0
