"""A case's way from flagged to cleared, through the running service and two real archives."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from overread.domain.errors import Unavailable
from overread.service.retrievals import under_way
from tests.support import hospital
from tests.support.archives import SYSTEM, free_ports, instances
from tests.support.hospital import TODAY, act, open_case, order, outside, report, service_in, settings_in
from tests.support.serving import InProcess, ServeProcess, eventually

CHEST = {"PatientBirthDate": "19610407", "StudyDescription": "CT hrudníku"}


def person(number):
    return hospital.patient(identifier=[{"system": SYSTEM, "value": number}])


def archives(pacs, partner, protocol="dimse", **more):
    return [pacs.entry(protocol), partner.entry(protocol, facility="T_LIPOV", **more)]


def retrieve(site, case, prior, role="collector"):
    body = {"seen": case["head"], "prior": prior["id"], "note": "Ke srovnání."}
    return site.http(role).post(f"/api/cases/{case['id']}/retrieve", json=body)


def shown(site, state):
    return site.http("reader").get(f"/api/cases/{site.wait_for('O1', state)['id']}").json()


def ordered(**more):
    return order(identifier=[{"value": "O1"}], **more)


@pytest.mark.parametrize("protocol", ["dimse", "dicomweb"])
def test_a_partners_study_is_fetched_on_a_collectors_word(protocol, tmp_path, pacs, partner, number):
    pacs.add(instances(number, 1, **CHEST))
    wanted = partner.add(instances(number, 3, StudyDate="20250912", **CHEST))
    partner.add(instances(number, 1, StudyDate="20251001", IssuerOfPatientID="ELSEWHERE", **CHEST))
    with InProcess(settings_in(tmp_path, archives=archives(pacs, partner, protocol)), today=TODAY) as site:
        open_case(site.service, ordered(), person(number))
        case = shown(site, "flagged")
        theirs, ours = case["priors"]
        assert (theirs["availability"], theirs["facility"], theirs["sources"]) == (
            "missing",
            "T_LIPOV",
            ["archive"],
        )
        assert (ours["availability"], ours["sources"]) == ("available", ["study"])
        site.server.jobs.retrieving.check()
        assert retrieve(site, case, ours).status_code in (400, 422)
        assert not pacs.held(wanted)

        retrieve(site, case, theirs).raise_for_status()
        case = shown(site, "cleared")
        assert len(pacs.held(wanted)) == 3
        assert case["priors"][0]["id"] == theirs["id"]
        (progress,) = site.http("reader").get(f"/api/cases/{case['id']}/retrieve").json()["retrievals"]
        assert (progress["state"], progress["done"]) == ("fetched", 3)
        assert "Retrieved 3 instances" in site.http("reader").get(f"/cases/{case['id']}?lang=en").text


def test_a_kill_in_mid_fetch_loses_and_doubles_nothing(tmp_path, pacs, partner, number):
    now = datetime.now(UTC)
    wanted = partner.add(instances(number, 90, series=3, StudyDate=f"{now - timedelta(99):%Y%m%d}", **CHEST))
    entries = [pacs.entry("dimse"), partner.entry("dicomweb", facility="T_LIPOV")]
    with ServeProcess(tmp_path / "data", archives=entries) as site:
        site.load(person(number), ordered(day=f"{now + timedelta(7):%Y-%m-%d}"))
        case = shown(site, "flagged")
        retrieve(site, case, case["priors"][0]).raise_for_status()
        eventually(lambda: pacs.held(wanted))
        site.kill()
        site.start()
        shown(site, "cleared")
        assert len(pacs.held(wanted)) == 90
        records = site.http("reader").get(f"/api/cases/{case['id']}/history").json()["records"]
        assert sum(record["kind"] == "retrieval" for record in records) == 2


def test_what_happens_with_nobody_watching(tmp_path, pacs, partner, number):
    """A study that comes on a CD is noticed, a named partner's is fetched, and a failure is shown."""
    partner.add(instances(number, 1, **CHEST))
    entries = archives(pacs, partner, retrieve_automatically=True)
    with InProcess(settings_in(tmp_path, archives=entries), today=TODAY) as site:
        service, check = site.service, site.server.jobs.retrieving.check
        case = open_case(service, ordered(), person(number), report("d1", "CT hrudníku 12.9.2025 v Bukově."))
        assert len(case.row.missing) == 2
        check()
        eventually(lambda: len(service.worklist.get(case.id).missing) == 1)
        pacs.add(instances(number, 1, StudyDate="20250912", **CHEST))
        check()
        site.wait_for("O1", "cleared")

        clash = partner.add(instances(number, 1, StudyDate="20251201", **CHEST))
        pacs.add(instances("SOMEBODY", 1, StudyInstanceUID=clash))
        service.review(case.id)
        check()
        eventually(lambda: "under another patient" in site.http("collector").get(f"/cases/{case.id}").text)
        head = service.case_records.load(case.id).head
        check()
        assert service.case_records.load(case.id).head == head


def test_a_partners_study_dates_and_places_a_vague_mention(tmp_path, pacs, partner, number):
    partner.add(instances(number, 1, StudyDate="20250912", **CHEST))
    with service_in(tmp_path, archives=archives(pacs, partner)) as service:
        case = open_case(
            service, order(), person(number), report("d1", "CT hrudníku v září 2025 extramurálně.")
        )
        (prior,) = (each.candidate for each in case.active.priors.priors)
        assert (prior.date, prior.facility) == ("2025-09-12", "T_LIPOV")
        assert {source.kind for source in prior.sources} == {"archive", "mention"}
        once = service.actions.retrieve(act(case), prior.id)
        assert len(under_way(once)) == 1 and service.actions.retrieve(act(once), prior.id).head == once.head


def test_a_decision_follows_a_study_from_the_archive_into_the_store(tmp_path, pacs, partner, number):
    uid = partner.add(instances(number, 1, **CHEST))
    with service_in(tmp_path, archives=archives(pacs, partner)) as service:
        case = open_case(service, order(), person(number))
        service.actions.decide(act(case), outside(case), "not-relevant")
        named = [{"system": "urn:dicom:uid", "value": f"urn:oid:{uid}"}]
        service.store.load(
            [hospital.study("s1", "CT plic", "2025-03-10", status="registered", identifier=named)]
        )
        (prior,) = service.review(case.id).case.active.priors.priors
        assert (prior.candidate.study, prior.given_by) == ("ImagingStudy/s1", "collector")


def test_a_case_waits_for_our_pacs_and_needs_a_person_for_a_partners(tmp_path, pacs, partner, number):
    pacs.add(instances(number, 1, **CHEST))
    (port,) = free_ports(1)
    with service_in(tmp_path / "a", archives=archives(pacs, partner, port=port)) as service:
        standing = open_case(service, order(), person(number)).active.standing
        assert (standing.state, [item.kind for item in standing.open]) == ("escalated", ["archive-away"])
    with (
        service_in(tmp_path / "b", archives=[pacs.entry("dimse", port=port)]) as service,
        pytest.raises(Unavailable),
    ):
        open_case(service, order(), person(number))


def test_review_priors_asks_the_archives(tmp_path, pacs, partner, number, monkeypatch):
    partner.add(instances(number, 1, **CHEST))
    monkeypatch.setenv("OVERREAD_ARCHIVES", json.dumps(archives(pacs, partner)))
    monkeypatch.setenv("OVERREAD_EMBEDDINGS", "false")
    file = hospital.save(tmp_path / "bundle.json", person(number), order())
    command = [sys.executable, "-m", "overread", "review", "priors", file, "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (result["state"], result["priors"][0]["facility"]) == ("flagged", "T_LIPOV")
