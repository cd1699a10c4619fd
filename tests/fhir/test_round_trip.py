"""A whole case through servers that store, and give back, FHIR in their own way."""

import shutil

import pytest

from overread.ledger.verification import verify_ledger
from overread.service.worklist import Filter
from tests.support.hospital import (
    CHEST_IN_LIPOV,
    act,
    open_case,
    order,
    outside,
    patient,
    report,
    service_in,
    study,
)
from tests.support.iris_standin import IrisStandIn
from tests.support.medplum_store import medplum_url


@pytest.fixture(params=["iris", "medplum"])
def server(request):
    if request.param == "iris":
        with IrisStandIn() as iris:
            yield iris.settings
    else:
        with medplum_url() as url:
            yield {"fhir_url": url}


def test_a_case_is_reviewed_decided_requested_verified_and_rebuilt(server, tmp_path):
    with service_in(tmp_path / "first", **server) as service:
        case = open_case(service, order(), patient(), report("d1", CHEST_IN_LIPOV))
        prior = outside(case)
        case = service.actions.decide(act(case, "Chce ho onkolog: „ano“ <b>"), prior, "relevant")
        case = service.actions.request_images(act(case), prior, "Prosíme o snímky.")
        (requested,) = service.store.search("Task", {})
        assert (case.row.state, requested["status"]) == ("flagged", "requested")
        assert service.review(case.id).cached

        service.store.load([study("s2", "CT hrudníku", "2025-09-12")])
        case = service.review(case.id).case
        (task,) = service.store.search("Task", {})
        assert (task["status"], task["output"][0]["valueReference"]["reference"]) == (
            "completed",
            "ImagingStudy/s2",
        )
        assert [(one.label, one.given_by) for one in case.active.priors.priors] == [("relevant", "collector")]
        verified = verify_ledger(service.ledger)
        assert (verified.damage, verified.records, service.ledger.outbox.count()) == ([], 4, 0)
        assert [len(list(service.store.search(kind, {}))) for kind in ("Provenance", "AuditEvent")] == [2, 2]

    shutil.copytree(tmp_path / "first/data/keys", tmp_path / "second/data/keys")
    with service_in(tmp_path / "second", **server) as service:
        assert service.case_records.rebuild() == 1
        (row,) = service.worklist.all(Filter())
        assert (row.id, row.state, row.head, row.standing) == (
            case.id,
            "cleared",
            case.head,
            case.row.standing,
        )
        assert (
            service.case_records.load(case.id).chain.entries[0].traces()
            == case.chain.entries[0].traces()
            != []
        )
