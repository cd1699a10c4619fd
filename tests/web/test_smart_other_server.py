"""A launch from an EHR whose patient ids are not the store's."""

from tests.support.authority import authority
from tests.support.hospital import TODAY, patient, settings_in
from tests.support.serving import InProcess, eventually
from tests.support.web import bearer, client, flagged_case, missing_prior, patient_id


def test_the_patient_is_found_by_identifier_and_never_by_the_ehrs_id(tmp_path):
    with authority() as ehr:
        smart = {"smart_issuers": [f"{ehr.url}/"], "smart_patients": "identifier", "smart_role": "none"}
        smart |= {"smart_roles": {"Practitioner/u1": "reader"}, "smart_client_secret": "s e:cret"}
        smart |= {"smart_frame_ancestors": ["https://nis.example"]}
        with InProcess(settings_in(tmp_path, **smart), today=TODAY) as site:
            site.load(patient("p1"), patient("p2"))
            ehr.patients = {"p1": patient("p2") | {"id": "p1"}, "p2": patient("p9") | {"id": "p2"}}
            me = site.http().get("/api/me", headers=bearer(ehr.session(site.url, "p1")))
            assert (me.json()["patient"], me.json()["reference"]) == (
                "Patient/p2",
                f"{ehr.url}/Practitioner/u1",
            )
            assert me.headers["Content-Security-Policy"].endswith("frame-ancestors https://nis.example")
            (redeemed,) = (one for one in ehr.requests if one.path == "/token")
            assert redeemed.headers["Authorization"] == "Basic b3ZlcnJlYWQ6cyUyMGUlM0FjcmV0"
            assert ehr.launch(site.url, "p2").status_code == 404
            ehr.claims = {"fhirUser": "Practitioner/u2"}
            assert ehr.launch(site.url, "p1").status_code == 403


def test_nobody_is_opened_until_the_site_has_said_whose_ids_they_are(tmp_path):
    with authority() as ehr, InProcess(settings_in(tmp_path, smart_issuers=[ehr.url])) as site:
        refused = site.http().get("/smart/launch", params={"iss": ehr.url, "launch": "1"})
        assert (refused.status_code, "smart_patients" in refused.text, ehr.requests) == (403, True, [])


def test_a_smart_1_ehrs_user_is_one_person_in_the_launch_in_cds_hooks_and_in_the_audit(tmp_path):
    with authority() as ehr:
        smart = {"smart_issuers": [ehr.url], "smart_patients": "identifier", "smart_role": "collector"}
        with InProcess(settings_in(tmp_path, **smart), today=TODAY) as site:
            case, theirs = flagged_case(site), {"id": "e1"}
            ehr.smart_1, ehr.claims = True, {"name": "Vzorná, Eva"}
            ehr.patients = {"e1": patient(patient_id(case)) | theirs}
            body = {"seen": case["head"], "prior": missing_prior(case)["id"], "label": "relevant"}
            with client(site, ehr.session(site.url, "e1")) as frame:
                frame.post(f"/api/cases/{case['id']}/decide", json=body).raise_for_status()
            (asked,) = (one.query for one in ehr.requests if one.path == "/authorize")
            assert asked["scope"].endswith("patient/Patient.read")

            call = {"hook": "patient-view", "hookInstance": "h", "prefetch": {"patient": ehr.patients["e1"]}}
            call["context"] = {"userId": "Practitioner/u1", "patientId": "e1"}
            assert site.http("reader").post("/cds-services/patient-view", json=call).json()["cards"]

            def found(kind, **query):
                bundle = site.http("auditor").get(f"/fhir/{kind}", params=query).raise_for_status().json()
                return [entry["resource"] for entry in bundle.get("entry", ())]

            for named in ("Practitioner/u1", f"{ehr.url}/Practitioner/u1", "u1", "Vzorná\\, Eva"):
                (decision,) = found("Basic", author=named)
                (look,) = eventually(lambda named=named: found("AuditEvent", agent=named, subtype="look"))
                assert look["agent"][1]["who"] == decision["author"]
                assert len(found("AuditEvent", agent=named, subtype="decision")) == 1
            assert found("Basic", author="Practitioner/u2") == []
