"""Asking the store what has changed, by ``_lastUpdated``: IRIS delivers no subscriptions.

A store stamps whole seconds, and may show a resource some time after it has stamped it. So each search
starts at a floor that trails the newest stamp, and the versions seen above the floor are remembered.
"""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import sqlalchemy as sa

from overread.db.tables import poll_cursors as _cursors
from overread.domain.errors import BadInput, NotFound, OverreadError, StoreRefused
from overread.domain.values import Value, digest
from overread.jobs.event_rows import Origin
from overread.jobs.events import ResourceEvent
from overread.jobs.inbox import Inbox
from overread.jobs.on_chart import CHART_TYPES, OnChart
from overread.jobs.on_order import starts_review
from overread.jobs.on_resource import TRIGGER_TYPES, is_long_past
from overread.jobs.repeating import Repeating
from overread.service.worklist import Filter
from overread.store import fields
from overread.store.port import Resource, UnsupportedSearch
from overread.store.triggers import read_triggers

logger = logging.getLogger(__name__)

_DAY = 86_400
_BATCH = 200
_IMPORT = 20
"""More new cases than this in one batch are an import."""
_EMBEDDED_OVERLAP = 2
# How far our clock may be ahead of the server's when we first start.
_SKEW_SECONDS = 300
_REFUSED_PAUSE = 60
_DATES = {"ServiceRequest": "occurrence", "Appointment": "date", "List": "date"}


class Cursor(Value):
    floor: int
    """All that was stamped before this second has been dealt with."""
    seen: Mapping[str, int] = {}
    """The versions at or above the floor, with their seconds."""
    mark: tuple[int, float] | None = None
    """The next floor, and when by our clock the store had reached it."""


class Poller:
    """With ``poll`` off it runs only when a Subscription without a payload calls."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox, self._service = inbox, inbox.service
        self._chart = OnChart(inbox)
        settings = self._service.settings
        self._remote = bool(settings.fhir_url)
        self._overlap = settings.poll_overlap_seconds if self._remote else _EMBEDDED_OVERLAP
        self._pause = settings.poll_seconds or (5 if self._remote else 1)
        self._cursors: dict[str, Cursor] = {}
        self._refused: dict[str, float] = {}
        self._first_turn, self._started = True, int(time.time())
        self._thread = Repeating("poller", self._turn, inbox.poll_wanted)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._thread.stop()

    def poll(self) -> None:
        """One round. Triggers go last, so that a new case is not reviewed again for its own chart."""
        for kind in (*CHART_TYPES, *TRIGGER_TYPES):
            if time.monotonic() < self._refused.get(kind, 0):
                continue
            try:
                self._poll(kind)
            except StoreRefused as error:  # a type that the server lacks must not stop the others
                if kind not in self._refused:
                    logger.warning("%s cannot be polled: %s", kind, error)
                self._refused[kind] = time.monotonic() + (_REFUSED_PAUSE if kind in self._refused else 0)
                self._inbox.metrics.polls.labels("refused").inc()
            else:
                self._refused.pop(kind, None)

    def _turn(self) -> float | None:
        periodic = self._service.settings.poll
        # A notice that we answered just before a stop is made good by one round at the start.
        if periodic or not self._first_turn or self._cursor("Patient"):
            try:
                self.poll()
            except OverreadError:
                self._inbox.metrics.polls.labels("failed").inc()
                raise
            self._inbox.metrics.polls.labels("ok").inc()
        self._first_turn = False
        return self._pause if periodic else None

    def _poll(self, kind: str) -> None:
        started, stored = time.time(), self._cursor(kind)
        cursor = stored or Cursor(floor=self._origin(kind))
        # A hospital's server holds years of orders that nobody closed.
        only_ahead = stored is None and self._remote and kind in TRIGGER_TYPES
        if only_ahead:
            self._take(kind, list(self._still_ahead(kind)), only_ahead=True)
        seen = dict(cursor.seen)
        found = self._service.store.search(kind, {"_lastUpdated": f"ge{fields.instant(cursor.floor)}"})
        while batch := list(islice(found, _BATCH)):
            new = {version: one for one in batch if (version := _version(one)) not in seen}
            self._take(kind, list(new.values()), only_ahead=only_ahead)
            seen |= {version: self._second(one) for version, one in new.items()}
        floor, mark = cursor.floor, cursor.mark
        if mark and started - mark[1] >= self._overlap:
            floor, mark = max(floor, mark[0]), None
        seen = {version: second for version, second in seen.items() if second >= floor}
        if seen and mark is None:
            # A stamp from the future must not carry the floor with it.
            mark = min(max(seen.values()), int(time.time())) + 1, time.time()
        if (moved := Cursor(floor=floor, seen=seen, mark=mark)) != stored:
            self._save(kind, moved)

    def _origin(self, kind: str) -> int:
        if self._remote:
            return self._started - _SKEW_SECONDS
        # All that was loaded into the embedded store counts, but old charts bear on no case yet.
        return 0 if kind in (*TRIGGER_TYPES, "DocumentReference") else self._started - _EMBEDDED_OVERLAP

    def _still_ahead(self, kind: str) -> Iterator[Resource]:
        cases, active = self._service.case_records, {"status": TRIGGER_TYPES[kind]}
        lately = time.time() - self._service.settings.close_after_days * _DAY
        try:
            yield from self._service.store.search(kind, active | {_DATES[kind]: f"ge{cases.today()}"})
        except UnsupportedSearch:
            lately -= 180 * _DAY
        yield from self._service.store.search(kind, active | {"_lastUpdated": f"ge{fields.instant(lately)}"})

    def _take(self, kind: str, resources: Sequence[Resource], *, only_ahead: bool) -> None:
        if kind in TRIGGER_TYPES:
            events = [(one, event) for one in resources if (event := self._trigger_event(one, only_ahead))]
        else:
            written = filter(
                self._service.documents.is_ai_written, resources if kind == "DocumentReference" else ()
            )
            events = [(one, ResourceEvent(reference=fields.reference_to(one))) for one in written]
            self._chart.changed(resources)
        if not events:
            return
        with self._service.database.write() as connection:
            for resource, event in events:
                key = digest(self._name(kind), _version(resource))
                event = event.model_copy(update={"backlog": len(events) > _IMPORT})
                self._inbox.add(connection, Origin("poll", "store", event.reference), [event], key=key)
        self._inbox.on_accepted()

    def _trigger_event(self, resource: Resource, only_ahead: bool) -> ResourceEvent | None:
        """Most orders are the laboratory's, or long past, and need not fill the inbox."""
        settings, cases = self._service.settings, self._service.case_records
        reference = fields.reference_to(resource)
        only_ahead = only_ahead and self._second(resource) < self._started  # what is written since is news
        try:
            orders = read_triggers(resource, self._service.store, settings.timezone, settings.mdt_types)
        except (NotFound, BadInput):
            return None if only_ahead else ResourceEvent(reference=reference)  # it waits, or shows the fault
        triggers = [
            order.trigger
            for order in orders
            if starts_review(order.trigger, settings) and not is_long_past(order.trigger, resource, cases)
        ]
        if only_ahead:
            # An order with no appointment yet has only the day that it was written.
            booked = any(name.startswith("occurrence") or name == "start" for name in resource)
            since = cases.today() if booked else cases.open_since()
            triggers = [
                one for one in triggers if not one.cancelled and (not one.date or one.date.latest >= since)
            ]
        if not triggers and not cases.worklist.page(Filter(reference=reference), limit=1).rows:
            return None
        day = min((one.date.latest for one in triggers if one.date), default=cases.today())
        return ResourceEvent(reference=reference, day=day)

    def _second(self, resource: Resource) -> int:
        stamp = fields.moment(fields.string(resource, "meta.lastUpdated"), self._service.settings.timezone)
        return int(stamp.timestamp() if stamp else time.time())

    def _name(self, kind: str) -> str:
        """Another store starts afresh."""
        return f"{kind} {digest(self._service.settings.fhir_url)[:16]}"

    def _cursor(self, kind: str) -> Cursor | None:
        if kind not in self._cursors:
            with self._service.database.read() as connection:
                text = connection.scalar(
                    sa.select(_cursors.c.cursor).where(_cursors.c.name == self._name(kind))
                )
            if text is not None:
                self._cursors[kind] = Cursor.model_validate_json(text)
        return self._cursors.get(kind)

    def _save(self, kind: str, cursor: Cursor) -> None:
        """Each machine's cursor is whole and true, so it does not matter whose is written last."""
        database, text = self._service.database, cursor.model_dump_json()
        upsert = database.insert(_cursors).values(name=self._name(kind), cursor=text)
        with database.write() as connection:
            connection.execute(upsert.on_conflict_do_update(index_elements=["name"], set_={"cursor": text}))
        self._cursors[kind] = cursor


def _version(resource: Resource) -> str:
    return f"{fields.versioned(resource)} {fields.string(resource, 'meta.lastUpdated')}"
