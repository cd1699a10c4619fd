"""Two files may well call different people ``Patient/1``. In one store, their charts would mix."""

from collections.abc import Sequence

from overread.domain.errors import BadInput
from overread.language.folding import fold
from overread.store import fields
from overread.store.patients import patient_of
from overread.store.port import FhirStore, Resource


def is_another_person(stored: Resource, new: Resource) -> bool:
    """Whether two ``Patient`` resources differ in more of numbers, name and birth date than they share.

    A correction changes one of these. What either leaves out counts for neither side.
    """
    one, other = (patient_of({"": resource}) for resource in (stored, new))
    votes = []
    if {number.system for number in one.identifiers} & {number.system for number in other.identifiers}:
        votes.append(not set(one.identifiers).isdisjoint(other.identifiers))
    if one.name_parts and other.name_parts:
        ours, theirs = (set(map(fold, patient.name_parts)) for patient in (one, other))
        votes.append(ours <= theirs or theirs <= ours or len(ours & theirs) > 1)
    if one.birth_date and other.birth_date:
        votes.append(one.birth_date.overlaps(other.birth_date))
    return votes.count(False) > votes.count(True)


def refuse_taking_from_others(store: FhirStore, resources: Sequence[Resource]) -> None:
    """``BadInput`` if loading these would replace a resource of a patient who is not among them."""
    named = {one for resource in resources for one in _patients(resource)}
    for resource in resources:
        reference = fields.reference_to(resource)
        stored = store.read(reference) if resource["resourceType"] != "Patient" else None
        if stored and (others := _patients(stored) - named):
            raise BadInput(
                f"{reference} is already in the data folder as that of {min(others)}; "
                "use another folder or none, or `overread load` to move it"
            )


def _patients(resource: Resource) -> set[str]:
    if resource["resourceType"] == "Patient":
        return {fields.reference_to(resource), *fields.references(resource, "link.other", "Patient")}
    paths = ("subject", "patient", "participant.actor") if resource["resourceType"] != "List" else ()
    return {one for path in paths for one in fields.references(resource, path, "Patient")}
