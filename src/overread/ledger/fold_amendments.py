"""What Collectors have added to the chart of one case, as it stands after their edits."""

from collections.abc import Sequence
from typing import TypeVar

from overread.domain.actions import Addition, FacilityCorrection, Settlement, Statement
from overread.domain.priors import Amendments, Candidate
from overread.ledger.steps import Step

_Added = TypeVar("_Added", Addition, Statement)


def added(steps: Sequence[Step], kind: type[_Added]) -> dict[str, _Added]:
    """The newest version of each, under the record that first added it."""
    found: dict[str, _Added] = {}
    for record, body, _ in steps:
        # An edit goes with its first version when that is taken back.
        if isinstance(body, kind) and (body.replaces is None or body.replaces in found):
            found[body.replaces or record] = body
    return found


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
