"""The service as a hospital runs it: a process of its own, over real sockets."""

import json
import signal
import socket
import ssl
import sys
import threading
import time

import httpx2
import pytest

from tests.support.certificates import self_signed
from tests.support.command import json_lines, overread
from tests.support.hl7 import code_of, orm
from tests.support.hospital import CHEST_IN_LIPOV, TODAY, order, patient, report, settings_in, study
from tests.support.intake import all_relevant
from tests.support.model_server import ModelServer, Say
from tests.support.patience import PATIENCE
from tests.support.postgres import postgres_server, postgres_url  # noqa: F401
from tests.support.serving import InProcess, ServeProcess, eventually

PRIOR = study("s1", "CT hrudníku", "2025-03-04")


def test_from_an_order_to_a_clean_stop(tmp_path):
    with ServeProcess(tmp_path) as site:
        assert site.url.startswith("http://127.0.0.1:")
        assert site.http().get("/health").status_code == 200
        assert code_of(site.hl7(orm())) == "AA"
        assert code_of(site.hl7(orm(number=""))) == "AE"
        empty = site.wait_for("O1", "escalated")
        site.load(patient(), report("d1", CHEST_IN_LIPOV))
        assert site.wait_for("O1", "flagged")["id"] == empty["id"]
        site.http("reader").get("/api/cases", params={"q": "Zkušební"})
        assert site.terminate() == 0
        assert json.loads(site.log.splitlines()[-1])["message"] == "stopped"
        assert all(json.loads(line)["level"] in ("info", "warning") for line in site.log.splitlines())
        assert not any(text in site.log for text in ("Zku", "N-p1", "Lipov", site.token("reader")))
    (refused,) = json_lines(overread("events", "--problems", "--json", "--data", tmp_path))
    assert "Květoslava" in overread("events", "show", refused["id"], "--data", tmp_path).stdout


def test_a_signal_that_comes_several_times_at_once_is_one_clean_stop(tmp_path):
    """As from make or timeout, which pass on what the whole process group already got."""
    with ServeProcess(tmp_path) as site:
        until = time.monotonic() + 0.05
        while time.monotonic() < until:
            site.process.send_signal(signal.SIGTERM)
        assert site.process.wait(PATIENCE) == 0
        assert json.loads(site.log.splitlines()[-1])["message"] == "stopped"


def test_mllp_is_not_opened_to_everyone(tmp_path):
    result = overread("serve", "--data", tmp_path, "--host", "0.0.0.0", "--port", 0, "--mllp-port", 0)
    assert result.returncode == 2
    assert "mllp_allow" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_port_that_is_taken(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = overread("serve", "--data", tmp_path, "--port", 0, "--mllp-port", port)
    assert result.returncode == 2
    assert f"port {port} is already in use; choose another with --mllp-port" in result.stderr


@pytest.fixture
def stuck_model():
    """It never answers its first request, and answers all the others."""
    with ModelServer(Say(delay=600), all_relevant) as model:
        yield model


@pytest.mark.parametrize("end", ["kill", "terminate"])
def test_a_review_that_was_cut_short_is_taken_up_again(tmp_path, stuck_model, end):
    with ServeProcess(tmp_path, **stuck_model.settings()) as site:
        site.load(patient(), PRIOR)
        site.hl7(orm())
        eventually(lambda: stuck_model.requests)
        getattr(site, end)()
        site.start()
        assert site.wait_for("O1", "cleared")


def test_a_dead_workers_case_is_taken_over(tmp_path, stuck_model, postgres_url):  # noqa: F811
    settings = stuck_model.settings() | {"database_url": postgres_url}
    with ServeProcess(tmp_path, **settings) as first:
        first.load(patient(), PRIOR)
        first.hl7(orm())
        eventually(lambda: stuck_model.requests)
        with ServeProcess(tmp_path, **settings) as second:
            assert (second.cases()[0]["state"], len(stuck_model.requests)) == ("queued", 1)
            first.kill()
            assert second.wait_for("O1", "cleared")


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_the_service_goes_on_once_a_full_disk_has_room(tmp_path):
    import resource

    with ServeProcess(tmp_path) as site, site.mllp() as sender:
        site.load(patient())
        sender.send(orm("A"))
        eventually(lambda: "event 1 is" in site.log)  # its workflows may be unable to end
        room = resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (0, room[1]))
        assert code_of(sender.send(orm("B"))) == "AR"
        time.sleep(1)
        resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, room)
        assert code_of(sender.send(orm("B"))) == "AA"
        assert site.wait_for("A") and site.wait_for("B")


def test_fhir_events_and_hl7_over_http(tmp_path):
    with InProcess(settings_in(tmp_path, poll=False), today=TODAY) as site:
        system = site.http("system")
        site.load(patient(), order("RTG hrudníku", identifier=[{"value": "X"}]), report("d1", "Bez obtíží."))
        assert site.http("reader").post("/hl7", content=orm()).status_code == 403
        assert code_of(system.post("/hl7", content=orm()).content) == "AA"
        assert code_of(system.post("/hl7", content="nonsense").content) == "AE"
        site.wait_for("O1")

        def cases(reply):
            found = reply.raise_for_status().json()["parameter"]
            return {one["valueString"] for one in found if one["name"] == "case"}

        asked = cases(site.http("collector").post("/fhir/ServiceRequest/t1/$review"))
        assert asked == {site.wait_for("X")["id"]}
        named = [{"name": "resource", "valueReference": {"reference": "DocumentReference/d1"}}]
        assert len(cases(system.post("/fhir/$review", json={"parameter": named}))) == 1
        assert cases(system.post("/fhir/Patient/p1/$review")) == {case["id"] for case in site.cases()}
        assert system.post("/fhir/ServiceRequest/none/$review").status_code == 404
        assert system.post("/fhir/Basic/1/$review").status_code == 400

        system.put("/notify/ServiceRequest/t2", json=order(id="t2", identifier=[{"value": "P"}]))
        site.wait_for("P")
        site.load(order(id="t3", identifier=[{"value": "Q"}]))
        system.post("/notify").raise_for_status()
        site.wait_for("Q")
        assert system.post("/notify", content="{").status_code == 400
        metrics = site.inbox.metrics.render().decode()
        assert 'overread_hl7_acks_total{code="AA"} 1.0' in metrics
        assert 'overread_queue_depth{kind="refused"} 2.0' in metrics


def test_many_senders_of_one_order_make_one_case(tmp_path):
    with InProcess(settings_in(tmp_path), today=TODAY) as site:
        site.load(patient(), order(identifier=[{"value": "O1"}]))
        senders = [threading.Thread(target=site.hl7, args=(orm(),)) for _ in range(8)]
        for sender in senders:
            sender.start()
        for sender in senders:
            sender.join()
        eventually(lambda: [event.state for event in site.inbox.events()] == ["done"] * 9)
        assert len(site.cases()) == 1


def test_https(tmp_path):
    certificate = self_signed(tmp_path / "server.pem")
    with InProcess(settings_in(tmp_path, tls_cert=certificate)) as site:
        trust = ssl.create_default_context(cafile=certificate)
        assert httpx2.get(f"{site.url}/health", verify=trust, trust_env=False).status_code == 200
        assert site.url.startswith("https://")
