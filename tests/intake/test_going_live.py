"""What shows an integration engineer and a Collector that the feed works."""

import time
import tomllib

import pytest
import sqlalchemy as sa

from overread.db.tables import feed_hours
from overread.intake.checkup import check_feed
from overread.jobs.silence import Silence
from overread.settings import Settings
from tests.intake.test_feed_chart import KNOWN, mdm, order, person, result
from tests.support.command import overread
from tests.support.hl7 import code_of
from tests.support.hospital import CHEST_IN_LIPOV, report, service_in, settings_in
from tests.support.intake import Feed
from tests.support.serving import InProcess, eventually


def test_init_writes_settings_that_load(tmp_path):
    answers = "\nen\n\nT_HOME\n10.1.2.3, 10.1.8.0/24\n\nPACS@10.0.0.5:11112\nRC\n"
    assert overread("init", cwd=tmp_path, stdin=answers).returncode == 0
    settings = Settings.model_validate(tomllib.loads((tmp_path / "overread.toml").read_text("utf-8")))
    assert (settings.language, len(settings.mllp_allow), settings.fhir_url) == ("en", 2, None)
    assert [(one.ae_title, one.port, one.identifier_system) for one in settings.archives] == [
        ("PACS", 11112, "RC")
    ]
    assert "--force" in overread("init", cwd=tmp_path, stdin="").stderr


def test_init_asks_again_after_a_mistake(tmp_path):
    # A script's next line answers another question, and must not move the rest up by one.
    assert overread("init", cwd=tmp_path, stdin="\n\nEurope/Wien\n\n10.1.2.3\n").returncode == 2
    assert overread("init", cwd=tmp_path, stdin="\n\nEurope/Wien\nEurope/Vienna\n").returncode == 0
    assert 'timezone = "Europe/Vienna"' in (tmp_path / "overread.toml").read_text("utf-8")


def test_doctor_names_each_authority_and_its_setting(feed):
    feed.send(
        order(who=person("N-p1^^^NIS~6104071234^^^RC")), order("O2", who=person("N-p2^^^&2.999.1.1&ISO"))
    )
    found = {check.what.split("'")[1]: check for check in check_feed(feed.service) if "'" in check.what}
    assert {name: check.ok for name, check in found.items()} == {
        "NIS": False,
        "RC": True,
        "urn:oid:2.999.1.1": True,
    }
    assert 'hl7_authorities = { "NIS" = "urn:oid:2.999.1.1" }' in found["NIS"].fix


def test_the_messages_page_and_a_silent_feed(tmp_path):
    with InProcess(settings_in(tmp_path)) as site:
        collector = site.http("collector")

        def page(path="/problems"):
            return collector.get(path, headers={"Accept-Language": "cs"}).text

        broken = [order(number).replace("20990310", "20991345") for number in ("A1", "B2")]
        assert {code_of(site.hl7(one.encode("windows-1250"))) for one in broken} == {"AE"}
        for words in ("Květoslava Zkušební", "žádanka A1", "CT hrudníku", "čas není ve tvaru"):
            assert words in page()
        site.hl7(order("B2", who=person("another")))
        site.hl7(order("A1"))
        eventually(lambda: "žádanka A1" not in page())
        (left,) = collector.get("/api/events").json()["events"]
        assert "OBR-36" in collector.post(f"/api/events/{left['id']}/retry").text
        assert collector.post(f"/api/events/{left['id']}/dismiss").json()["state"] == "dismissed"
        assert ("žádanka B2" in page(), "feed-silent" in page("/")) == (False, False)

        with site.service.database.write() as connection:
            connection.execute(sa.text("UPDATE feed_hours SET hour = hour - 30, last = last - 30 * 3600"))
        assert "feed-silent" in page("/")
        assert b"overread_hl7_silent 1.0" in site.inbox.metrics.render()


@pytest.mark.parametrize(("quiet_before", "silent"), [(False, True), (True, False)])
def test_a_pause_is_silence_only_where_the_feed_usually_sends(service, quiet_before, silent):
    now = int(time.time() // 3600)
    hours = [hour for hour in range(now - 400, now - 5) if not quiet_before or (now - hour) % 168 > 5]
    with service.database.write() as connection:
        connection.execute(feed_hours.insert(), [{"hour": hour, "last": hour * 3600} for hour in hours])
    assert (Silence(service).since() is not None) == silent


def test_beside_a_server_nothing_of_the_feed_is_written_there(iris, tmp_path):
    iris.put(report("d1", CHEST_IN_LIPOV))
    with service_in(tmp_path, **iris.settings) as service:
        feed, stranger = Feed(service), person("77^^^NIS")
        feed.send(
            mdm(who=person(KNOWN)), order(who=person(KNOWN)), mdm(who=stranger), order("O2", who=stranger)
        )
        assert [(row.state, len(row.missing)) for row in feed.rows()] == [("flagged", 1)] * 2
        assert service.ledger.outbox.count() == 0
        assert service.case_records.load(feed.rows()[1].id).chain.damage == ()
        held = [
            one["id"]
            for kind in ("Patient", "DocumentReference")
            for one in service.store.own.search(kind, {})
        ]
        assert held == ["p1", "d1"]


@pytest.mark.parametrize("related", [[{"identifier": {"value": "F1"}}], []])
def test_a_lab_summary_is_checked_against_the_feeds_results(feed, related):
    feed.send(
        result("OBX|1|NM|718-7^Hemoglobin^LN||98|g/l|120-160|L", exam="^Krevní obraz", who=person(KNOWN))
    )
    summary = report("s1", "Váš hemoglobin je 140 g/l.") | {
        "date": "2026-02-02T10:00:00Z",
        "type": {"coding": [{"code": "11502-2"}]},
        "meta": {"security": [{"code": "AIAST"}]},
        "context": {"related": related},
    }
    feed.load(summary)
    feed.poll()
    assert feed.row().state == "flagged"
