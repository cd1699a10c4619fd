"""What Collectors have added to the chart of one case, as it stands after their edits."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from overread.domain.actions import Addition, FacilityCorrection, Settlement, Statement, Withdrawal
from overread.domain.priors import Amendments, Candidate
from overread.ledger.basic import Entry
from overread.ledger.records import Record
from overread.ledger.steps import Step, steps_of, taken_back

_Added = TypeVar("_Added", Addition, Statement)


def added(steps: Sequence[Step], kind: type[_Added]) -> dict[str, _Added]:
    """The newest version of each, under the record that first added it."""
    found: dict[str, _Added] = {}
    for record, body, _ in steps:
        # An edit goes with its first version when that is taken back.
        if isinstance(body, kind) and (body.replaces is None or body.replaces in found):
            found[body.replaces or record] = body
    return found


class Word(NamedTuple):
    """What a person last did about an added prior or statement."""

    record: Record
    body: Addition | Statement | None
    """As it then stood. None once it was taken back."""


def first_added(entries: Sequence[Entry]) -> dict[str, set[str]]:
    """For each record about added priors or statements, the records that first added those, in any case."""
    found: dict[str, set[str]] = {}
    for record, body, _ in steps_of(entries):
        if isinstance(body, Addition | Statement):
            own = {body.copy_of.record if body.copy_of else record}
            found[record] = found.get(body.replaces, set()) if body.replaces else own
        elif isinstance(body, Withdrawal):
            found[record] = {first for named in body.records for first in found.get(named, ())}
    return found


def last_words(entries: Sequence[Entry]) -> dict[str, Word]:
    """By the record that first added each."""
    about, steps = first_added(entries), steps_of(entries)
    last = {
        first: at
        for at, step in enumerate(steps)
        if step.author.kind == "person"
        for first in about.get(step.record, ())
    }
    words = {}
    for first, at in last.items():
        gone = taken_back(steps[: at + 1])
        own = [
            one for one in steps[: at + 1] if one.record not in gone and first in about.get(one.record, ())
        ]
        stood: list[Addition | Statement] = [*added(own, Addition).values(), *added(own, Statement).values()]
        words[first] = Word(entries[at].record, stood[-1] if stood else None)
    return words


def joins(steps: Sequence[Step]) -> dict[str, tuple[Candidate, str]]:
    """Each prior that a person has joined to a study, with that study, by the record that says so."""
    found: dict[str, tuple[Candidate, str]] = {}
    for record, body, _ in steps:
        if isinstance(body, Settlement) and body.item == "missing" and body.prior:
            found = {name: join for name, join in found.items() if not join[0].keys & body.prior.keys}
            if body.study:
                found[record] = (body.prior, body.study)
    return found


def amendments_of(steps: Sequence[Step]) -> Amendments:
    return Amendments(
        claims=tuple(claim for one in added(steps, Statement).values() for claim in one.claims),
        priors=tuple(one.prior for one in added(steps, Addition).values()),
        facilities=tuple(
            (body.prior, body.facility) for _, body, _ in steps if isinstance(body, FacilityCorrection)
        ),
        same_as=tuple(joins(steps).values()),
    )
