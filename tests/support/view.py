"""Cases for the view's tests. Each has a patient of its own, so tests can share one running service."""

import itertools
from typing import NamedTuple

from overread.service.tokens import Tokens
from overread.store.patients import read_patient
from overread.store.triggers import read_triggers
from tests.support.hospital import CHEST_IN_LIPOV, order, patient, report, study
from tests.support.serving import AT_REST, eventually

VISIT = "Doctor: Take metformin 500 mg twice a day.\nPatient: I will."
WRONG_NOTE = "Metformin 850 mg twice a day."
_numbers = itertools.count(1)


class Opened(NamedTuple):
    id: str
    patient: str
    """The resource's id."""
    name: str

    @property
    def path(self):
        return f"/cases/{self.id}"


def token_for(site, role="collector"):
    """A token, and the name of the person who holds it."""
    name = f"{role}-{next(_numbers)}"
    return Tokens(site.service.database).create(name, role), name


def new_patient(site, family=None):
    id = f"v{next(_numbers)}"
    family = family or f"Pokusná{id}x"
    site.load(patient(id, name=[{"family": family, "given": ["Eva"]}]))
    return id, f"Eva {family}"


def board(text="MDT plicní", day="2026-03-05"):
    return {
        "resourceType": "Appointment",
        "status": "booked",
        "description": text,
        "start": f"{day}T13:00:00+01:00",
    }


def new_case(site, *resources, trigger=None, family=None):
    """By default a flagged one: a chest CT in PACS, and one in Lipov that only a report names."""
    id, name = new_patient(site, family)
    resources = resources or (study("s1", "CT hrudníku", "2025-03-04"), report("d1", CHEST_IN_LIPOV))
    trigger = _of_patient(trigger or order(), id)
    site.load(*(_of_patient(resource, id) for resource in resources), trigger)
    service = site.service
    (found,) = read_triggers(trigger, service.store, service.settings.timezone)
    row = service.priors.open(read_patient(service.store, found.patient), found.trigger)
    return _reviewed(site, Opened(row.id, id, name))


def new_document(site, text=WRONG_NOTE, source=VISIT):
    id, name = new_patient(site)
    related = {"related": [{"reference": f"DocumentReference/{id}-visit"}]}
    note = _of_patient(report("note", text, meta={"security": [{"code": "AIAST"}]}, context=related), id)
    site.load(_of_patient(report("visit", source), id), note)
    return _reviewed(site, Opened(site.service.documents.open(note).id, id, name))


def stored(site, case):
    return site.service.case_records.load(case.id)


def last_record(site, case):
    return stored(site, case).chain.entries[-1].record


def _of_patient(resource, id):
    reference = {"reference": f"Patient/{id}"}
    whose = {"subject": reference}
    if resource["resourceType"] == "Appointment":
        whose = {"participant": [{"actor": reference, "status": "accepted"}]}
    return resource | whose | {"id": f"{id}-{resource.get('id', 'board')}"}


def _reviewed(site, case):
    eventually(lambda: site.service.worklist.get(case.id).state in AT_REST)
    return case
