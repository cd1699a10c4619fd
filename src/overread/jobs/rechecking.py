"""Reviewing open cases again when what they rest on has changed, and no event has said so."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date

from overread.domain.errors import LimitExceeded, StoreRefused
from overread.jobs.event_rows import Origin
from overread.jobs.events import ResourceEvent
from overread.jobs.inbox import Inbox
from overread.service.evidence import RULES, Versions, versions_of
from overread.service.worklist import CaseRow, Filter
from overread.store import fields

logger = logging.getLogger(__name__)

_CASES_AT_ONCE, _IDS_A_SEARCH = 40, 40
# However many cases are open, the store is asked for no more than this share of the time.
_STORE_SHARE = 0.04
# Few servers search it, and it can be large. So each round reads the next few, one by one.
_BINARY, _BINARIES_A_ROUND, _BINARY_SECONDS = "Binary", 500, 2.0


class Rechecking:
    def __init__(self, inbox: Inbox, stopping: threading.Event) -> None:
        self._inbox, self._service, self._stopping = inbox, inbox.service, stopping
        self._records, self._evidence = inbox.service.case_records, inbox.service.case_records.evidence
        self._checked: tuple[date, str, str] | None = None
        self._last_binary, self._binaries_due = "", 0.0
        self._differing: dict[tuple[str, str], str | None] = {}
        """By case and ``Binary``, a version that has had its review. A report may name an older one."""

    def rules(self) -> None:
        """The set-up or the code has changed, or an exam is tomorrow."""
        self._service.setup.follow()
        priors = self._service.priors
        documents = Filter(kinds=["document"], open_on=self._records.open_since())
        for_priors = priors.rules()
        for_documents = self._service.documents.rules() if self._records.worklist.counts(documents) else ""
        if (now := (self._records.today(), for_priors, for_documents)) == self._checked:
            return
        for rows in self._open_cases():
            known = self._evidence.of([row.id for row in rows])
            for row in rows:
                rules = for_documents if row.kind == "document" else priors.dated(for_priors, row)
                if not (known[row.id].get(RULES) or "").startswith(rules):
                    self._records.request_review(row.id, backlog=True)
        self._checked = now

    def resources(self) -> None:
        """A poll shows no deletion, so ask the store for everything that the open cases have read."""
        for rows in self._in_short_turns():
            known = self._evidence.of([row.id for row in rows])
            names = {name for read in known.values() for name in read} - {RULES}
            now = self._versions(names | {row.reference for row in rows if row.reference})
            for row in rows:
                self._compare(row, known[row.id], now)
        self._binaries()

    def _binaries(self) -> None:
        if (began := time.monotonic()) < self._binaries_due:
            return
        some = self._evidence.of_type(_BINARY, after=self._last_binary, limit=_BINARIES_A_ROUND)
        try:
            for reference, read in some.items():
                self._last_binary = reference
                self._compare_binary(reference, read)
                if self._stopping.is_set() or time.monotonic() - began > _BINARY_SECONDS:
                    return
            if len(some) < _BINARIES_A_ROUND:
                self._last_binary = ""
        finally:
            self._binaries_due = began + (time.monotonic() - began) / _STORE_SHARE

    def _compare_binary(self, reference: str, read: Versions) -> None:
        rows = [row for row in map(self._records.worklist.find, read) if row and self._records.is_open(row)]
        try:
            binary = self._service.store.read(reference) if rows else None
        except (StoreRefused, LimitExceeded):
            binary = None  # a review can no longer read it either
        now = fields.string(binary, "meta.versionId") if binary else None
        for row in rows:
            if now != self._differing.pop((row.id, reference), read[row.id]):
                logger.info("case %s rests on %s, which has changed or gone", row.id, reference)
                self._records.request_review(row.id)
            if now != read[row.id]:
                self._differing[row.id, reference] = now

    def _in_short_turns(self) -> Iterator[list[CaseRow]]:
        """With a rest before each but the first, so that no page waits long for the interpreter."""
        worked, began = 0.0, time.monotonic()
        for rows in self._open_cases():
            began += (rest := worked * (1 / _STORE_SHARE - 1))
            if self._stopping.wait(rest):
                return
            yield rows
            worked, began = time.monotonic() - began, time.monotonic()

    def _compare(self, row: CaseRow, read: dict[str, str | None], now: dict[str, str | None]) -> None:
        if RULES not in read and row.progress.stage == "done" and not row.progress.due:
            self._records.request_review(row.id, backlog=True)  # it was rebuilt from its records
        own = row.reference or ""
        if own in read and now.get(own, "") is None:
            self._inbox.accept(Origin("poll", "store", own), [ResourceEvent(reference=own)])
            return
        if own not in read and now.get(own) is not None:
            self._evidence.amend(row.id, {own: now[own]})
        if row.kind != "document":
            read.pop(own, None)  # a changed order comes as an event
        changed = {name: now[name] for name, version in read.items() if now.get(name, version) != version}
        if changed and not row.progress.due:
            logger.info("case %s rests on %s, which has changed or gone", row.id, min(changed))
            self._records.request_review(row.id)
            self._evidence.amend(row.id, changed)  # so that a review which fails is not asked for each time

    def _versions(self, references: Collection[str]) -> dict[str, str | None]:
        """Without those that the store will not tell of."""
        ids: dict[str, list[str]] = defaultdict(list)
        for kind, _, name in (reference.partition("/") for reference in sorted(references)):
            ids[kind].append(name)
        now: dict[str, str | None] = {}
        for kind in ids.keys() - {_BINARY}:
            for start in range(0, len(ids[kind]), _IDS_A_SEARCH):
                some = ids[kind][start : start + _IDS_A_SEARCH]
                try:
                    found = versions_of(
                        map(fields.versioned, self._service.store.search(kind, {"_id": ",".join(some)}))
                    )
                except StoreRefused as error:
                    logger.warning("%s resources cannot be checked: %s", kind, error)
                    break
                now |= {f"{kind}/{name}": found.get(f"{kind}/{name}") for name in some}
        return now

    def _open_cases(self) -> Iterator[list[CaseRow]]:
        self._service.backup_recovery.ensure()
        where, after = Filter(open_on=self._records.open_since()), None
        while not self._stopping.is_set():
            rows, after = self._records.worklist.page(where, limit=_CASES_AT_ONCE, after=after)
            yield [row for row in rows if row.patient and row.state != "cancelled"]
            if after is None:
                return
