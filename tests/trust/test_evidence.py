"""A result does not outlive what it rests on. Through real sockets, with the store across one too."""

import itertools

import pytest

from tests.support.hl7 import code_of, orm
from tests.support.hospital import (
    CHEST_IN_LIPOV,
    TODAY,
    bundle,
    order,
    patient,
    report,
    settings_in,
    study,
)
from tests.support.iris_standin import IrisStandIn
from tests.support.serving import InProcess, eventually

_numbers = itertools.count()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with IrisStandIn() as iris:
        settings = settings_in(tmp_path_factory.mktemp("evidence"), poll=False, **iris.settings)
        with InProcess(settings, today=TODAY) as site:
            site.iris = iris
            yield site


def notify(site, *resources):
    site.iris.put(*resources)
    site.http("system").post("/notify", json=bundle(*resources) if resources else None).raise_for_status()


def with_a_prior(site, *, held):
    """A new patient, whose one prior we hold or not, and their order by FHIR. All share the name."""
    name = f"e{next(_numbers)}"
    site.iris.put(patient(name), report(f"{name}-d", CHEST_IN_LIPOV, subject=name))
    if held:
        site.iris.put(study(f"{name}-s", "CT hrudníku", "2025-09-12", name))
    notify(site, order(id=name, subject=name, identifier=[{"value": name}]))
    site.wait_for(name, "cleared" if held else "flagged")
    return name


def merged(name, into):
    return patient(name, link=[{"type": "replaced-by", "other": {"reference": f"Patient/{into}"}}])


def stands(site, number, who, state):
    eventually(
        lambda: (
            [(case["patient"], case["state"]) for case in site.cases(number)] == [(f"Patient/{who}", state)]
        )
    )


def test_a_case_returns_to_its_patient_when_a_merge_is_undone(site):
    first, other = with_a_prior(site, held=False), with_a_prior(site, held=True)
    notify(site, merged(first, other))
    stands(site, first, other, "cleared")
    assert code_of(site.hl7(orm("meanwhile", patient=first))) == "AA"
    stands(site, "meanwhile", other, "cleared")
    notify(site, patient(first))
    stands(site, first, first, "flagged")
    stands(site, "meanwhile", first, "flagged")
    site.hl7(orm(first, patient=first, control="XO", when="209904011000"))
    eventually(lambda: [case["date"] for case in site.cases(first)] == ["2099-04-01"])
    site.hl7(orm(first, patient=first, control="CA"))
    stands(site, first, first, "cancelled")


def test_a_study_that_is_moved_to_another_patient(site):
    name = with_a_prior(site, held=True)
    notify(site, patient("stranger"), study(f"{name}-s", "CT hrudníku", "2025-09-12", "stranger"))
    site.wait_for(name, "flagged")


@pytest.mark.parametrize("named", [False, True])
def test_a_study_that_is_deleted(site, named):
    name = with_a_prior(site, held=True)
    site.iris.remove(f"ImagingStudy/{name}-s")
    site.http("system").post(f"/notify/ImagingStudy/{name}-s" if named else "/notify").raise_for_status()
    site.wait_for(name, "flagged")


def test_a_deleted_order_is_cancelled_and_can_come_back(site):
    name = with_a_prior(site, held=False)
    site.iris.remove(f"ServiceRequest/{name}")
    notify(site)
    site.wait_for(name, "cancelled")
    notify(site, order(id=name, subject=name, identifier=[{"value": name}]))
    site.wait_for(name, "flagged")


def test_a_document_is_checked_again_when_its_source_goes_and_cancelled_when_it_goes_itself(site):
    condition = {"resourceType": "Condition", "id": "c1", "subject": {"reference": "Patient/noted"}}
    site.iris.put(patient("noted"), condition | {"code": {"text": "Astma"}})
    notify(site, report("note", "Astma.", subject="noted", meta={"security": [{"code": "AIAST"}]}))

    def case():
        return next((one for one in site.cases() if one["trigger"] == "DocumentReference/note"), {})

    head = eventually(lambda: case().get("head"))
    site.iris.remove("Condition/c1")
    notify(site)
    eventually(lambda: case()["head"] != head)
    site.iris.remove("DocumentReference/note")
    notify(site)
    eventually(lambda: case()["state"] == "cancelled")
