from overread.server.doctor import examine
from tests.support.command import json_lines, overread
from tests.support.hospital import missing_ct, settings_in
from tests.support.iris_standin import IrisStandIn
from tests.support.model_server import ModelServer


def faults(settings):
    return {topic: check for topic, check in examine(settings) if not check.ok}


def test_a_sound_site_has_nothing_to_fix(tmp_path):
    with IrisStandIn() as iris, ModelServer({"ok": True}) as model:
        assert faults(settings_in(tmp_path, **iris.settings, **model.settings())) == {}
        assert len(model.requests) == 1


def test_each_fault_is_found_and_has_its_remedy(tmp_path, service, closed_port):
    missing_ct(service)
    (tmp_path / "data" / "keys" / "signing.pem").chmod(0o644)
    nowhere = f"http://127.0.0.1:{closed_port}"
    wrong = {"model": "openai-compatible:m", "model_url": nowhere, "fhir_url": nowhere, "fhir_retries": 0}
    found = faults(settings_in(tmp_path, own_facility="NONE", tls_cert=tmp_path / "none.pem", **wrong))
    assert set(found) == {"store", "model", "directory", "tls", "data"}
    assert all(check.fix for check in found.values())


def test_the_command_exits_1_on_a_fault(tmp_path):
    result = overread("doctor", "--json", "--data", tmp_path, env={"OVERREAD_OWN_FACILITY": "NONE"})
    assert result.returncode == 1
    assert [line["topic"] for line in json_lines(result) if not line["ok"]] == ["directory"]


def test_a_partner_that_the_directory_lacks_is_a_fault(tmp_path):
    export = tmp_path / "partner.csv"
    export.write_text("PatientID,StudyDate\n")
    found = faults(settings_in(tmp_path, archives=[{"csv": export, "facility": "T_LIPOW"}]))
    assert "T_LIPOW is not in the directory" in found["directory"].what
