"""One case's records in order, and whatever is wrong with them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from overread.ledger.basic import BadRecord, Entry, claimed_sequence, verify
from overread.ledger.keys import TrustedKeys
from overread.store.port import Resource


class Head(NamedTuple):
    """A case's newest record. It is noted outside the FHIR store, or its deletion would leave no mark."""

    sequence: int
    record: str


class Damage(NamedTuple):
    kind: Literal["invalid", "missing", "forked"]
    where: str
    """``Basic/12``, or ``record 4`` by its sequence number."""
    cause: str


@dataclass(frozen=True)
class Chain:
    case: str
    entries: tuple[Entry, ...] = ()
    """The records that verify, oldest first, each once."""
    damage: tuple[Damage, ...] = ()
    recorded: Head | None = None

    @property
    def head(self) -> Head | None:
        """Where the next record goes. The store is ahead of the recorded head after a backup is restored."""
        newest = Head(self.entries[-1].record.sequence, self.entries[-1].id) if self.entries else None
        if newest is None or (self.recorded and self.recorded.sequence >= newest.sequence):
            return self.recorded
        return newest


def link(case: str, resources: Iterable[Resource], recorded: Head | None, keys: TrustedKeys | None) -> Chain:
    """Verify the resources that claim to belong to ``case``, and put them in order."""
    entries: dict[str, Entry] = {}
    damage: list[Damage] = []
    for resource in sorted(resources, key=claimed_sequence):
        try:
            entry = verify(resource, keys, entries)
            if entry.record.case != case:
                raise BadRecord("it belongs to another case")
        except BadRecord as error:
            damage.append(Damage("invalid", f"Basic/{resource.get('id')}", str(error)))
        else:
            entries[entry.id] = entry
    ordered = tuple(sorted(entries.values(), key=lambda e: (e.record.sequence, e.record.created, e.id)))
    return Chain(case, ordered, (*sorted(damage), *_breaks(ordered, recorded)), recorded)


def _breaks(entries: tuple[Entry, ...], recorded: Head | None) -> Iterator[Damage]:
    found: dict[int, set[str]] = defaultdict(set)
    named: dict[int, set[str | None]] = defaultdict(set)
    for entry in entries:
        found[entry.record.sequence].add(entry.id)
        named[entry.record.sequence - 1].add(entry.record.previous)
    if recorded:
        named[recorded.sequence].add(recorded.record)
    for sequence in range(1, max([0, *found, *named]) + 1):
        if not found[sequence]:
            yield Damage("missing", f"record {sequence}", "it is not in the store, or does not verify")
        elif len(found[sequence] | named[sequence]) > 1:
            yield Damage("forked", f"record {sequence}", "two different records have this place in the chain")
