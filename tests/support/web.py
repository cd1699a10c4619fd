"""Cases and clients for tests of the HTTP edge."""

from itertools import count

import httpx2

from tests.support.hl7 import code_of, orm
from tests.support.hospital import CHEST_IN_LIPOV, patient, report, study
from tests.support.patience import PATIENCE

_numbers = count(1)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def client(site, token=None):
    return httpx2.Client(
        base_url=site.url, headers=bearer(token) if token else {}, timeout=PATIENCE, trust_env=False
    )


def flagged_case(site, family="Zkušební"):
    """A new patient's case, with one prior in PACS and one that only a report names."""
    who = f"w{next(_numbers)}"
    site.load(
        patient(who, name=[{"family": family, "given": ["Květoslava"]}]),
        study(f"{who}-s", "CT hrudníku", "2025-03-04", subject=who),
        report(f"{who}-d", CHEST_IN_LIPOV, subject=who),
    )
    assert code_of(site.hl7(orm(f"O-{who}", patient=who, when="202603101030"))) == "AA"
    return site.http("reader").get(f"/api/cases/{site.wait_for(f'O-{who}', 'flagged')['id']}").json()


def missing_prior(case):
    return next(prior for prior in case["priors"] if prior["availability"] != "available")


def patient_id(case):
    return case["patient"].removeprefix("Patient/")
