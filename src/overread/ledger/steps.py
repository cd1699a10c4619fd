"""What the folds need of a record, so that they read a draft as they read a signed one."""

from collections.abc import Sequence
from typing import NamedTuple

from overread.domain.actions import Author, Settlement, Withdrawal
from overread.ledger.basic import Entry
from overread.ledger.records import Body


class Step(NamedTuple):
    record: str
    """The record's id. A draft has a stand-in."""
    body: Body
    author: Author


def steps_of(entries: Sequence[Entry]) -> list[Step]:
    return [Step(entry.id, entry.record.body, entry.record.author) for entry in entries]


def taken_back(steps: Sequence[Step]) -> set[str]:
    """The records that a withdrawal names, unless it was taken back in its turn."""
    records: set[str] = set()
    for record, body, _ in reversed(steps):
        if isinstance(body, Withdrawal) and record not in records:
            records.update(body.records)
    return records


def acknowledgements(steps: Sequence[Step]) -> dict[str, Settlement]:
    """The settlements that stand of items about no prior or passage, by their records."""
    newest = {
        (body.item, body.subject): (record, body)
        for record, body, _ in steps
        if isinstance(body, Settlement) and body.prior is None and body.passage is None
    }
    return {record: body for record, body in newest.values() if body.outcome != "reopened"}


def acknowledged(steps: Sequence[Step]) -> set[tuple[str, str]]:
    """The kind and subject of each of those."""
    return {(body.item, body.subject) for body in acknowledgements(steps).values()}
