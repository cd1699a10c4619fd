"""The council: on each pack, its judges' roles, criteria and models."""

from dataclasses import dataclass

from overread.documents.council import seats_on
from overread.documents.pack import Pack
from overread.domain.actions import Author
from overread.domain.values import one_line
from overread.service.runtime import Service
from overread.service.setup.changing import Mistake, prose, require_free, save
from overread.service.setup.choices import Council
from overread.service.setup.models import providers
from overread.settings.documents import Seat


@dataclass(frozen=True)
class Member:
    role: str
    criteria: str
    model: str | None
    """None for the model in the judge's seat."""
    of_pack: bool
    """Whether the pack has this role."""
    changed: bool


def members(service: Service) -> dict[str, list[Member]]:
    """By pack."""
    catalogue, seats = service.documents.reviewer.catalogue, service.settings.council
    packs = map(catalogue.pack, catalogue.names())
    return {
        pack.name: [
            Member(
                seat.role,
                seat.criteria or (role.criteria if role else ""),
                seat.model,
                bool(role),
                seat in seats,
            )
            for seat, role in sorted(seats_on(pack, seats), key=lambda pair: (not pair[1], pair[0].role))
        ]
        for pack in packs
    }


def set_seat(
    service: Service, who: Author, pack: str, role: str, criteria: str, model: str | None, seen: str | None
) -> None:
    """Without ``criteria``, a role of the pack keeps the pack's."""
    require_free(service, "council")
    if not (role := one_line(role)):
        raise Mistake("setup_no_name", "role")
    own = next((usual for seat, usual in seats_on(_pack(service, pack), ()) if seat.role == role), None)
    if not (criteria := prose(criteria)) and own is None:
        raise Mistake("setup_no_criteria", "criteria")
    if model and providers(service).get(model) is None:
        raise Mistake("setup_gone", "model")
    # Criteria that were left as they are go on following the pack.
    changed = None if own and criteria == prose(own.criteria) else criteria or None
    seat = Seat(role=role, criteria=changed, model=model or None, packs=(pack,))
    _replace(service, who, pack, role, seat if seat.criteria or seat.model else None, seen)


def remove_seat(service: Service, who: Author, pack: str, role: str, seen: str | None) -> None:
    """A role of the pack goes back to what the pack says."""
    require_free(service, "council")
    _replace(service, who, pack, role, None, seen)


def _pack(service: Service, name: str) -> Pack:
    catalogue = service.documents.reviewer.catalogue
    if name not in catalogue.names():  # never a path, for a pack names code to run
        raise Mistake("setup_gone", "pack")
    return catalogue.pack(name)


def _replace(
    service: Service, who: Author, pack: str, role: str, seat: Seat | None, seen: str | None
) -> None:
    seats = {(one.packs[0], one.role): one for one in service.setup.choices.read("council", Council).seats}
    before = seats.pop((pack, role), None)
    if seat:
        seats[pack, role] = seat
    details = {
        name: one.model_dump_json(exclude_defaults=True)
        for name, one in (("before", before), ("after", seat))
        if one
    }
    if before != seat:
        save(
            service, who, "council", Council(seats=tuple(seats[key] for key in sorted(seats))), seen, details
        )
