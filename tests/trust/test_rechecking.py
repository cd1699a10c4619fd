"""The checks of what a case rests on, turned by hand, and a start that must make them by itself."""

import json
import random
import threading
from base64 import b64encode
from datetime import timedelta

import pytest

from overread import review_priors
from overread.intake.notifications import notify
from overread.jobs import rechecking
from overread.service.worklist import Filter
from tests.support.hl7 import orm, oru
from tests.support.hospital import (
    CHEST_IN_LIPOV,
    TODAY,
    bundle,
    open_case,
    order,
    patient,
    report,
    service_in,
    settings_in,
    study,
)
from tests.support.intake import Feed
from tests.support.iris_standin import IrisStandIn
from tests.support.serving import InProcess, eventually


def merged(name, into):
    return patient(name, link=[{"type": "replaced-by", "other": {"reference": f"Patient/{into}"}}])


@pytest.fixture
def iris():
    with IrisStandIn() as standin:
        yield standin


def test_an_order_that_the_store_never_had_is_not_taken_for_deleted(iris, tmp_path):
    iris.put(patient(), report("d1", CHEST_IN_LIPOV))
    with service_in(tmp_path, **iris.settings) as service:
        feed = Feed(service)
        notify(feed.inbox, json.dumps(order()).encode(), "test")
        feed.work()
        feed.recheck()
        assert feed.row().state == "flagged"


def test_a_case_is_read_once_more_on_the_day_before_its_exam(service, monkeypatch):
    feed = Feed(service)
    feed.load(patient(), order(day=str(TODAY + timedelta(days=3))), report("d1", CHEST_IN_LIPOV))
    feed.poll()
    feed.load(study("s1", "CT hrudníku", "2025-09-12"))  # and no poll or notice tells of it
    for days, state in ((0, "flagged"), (1, "flagged"), (2, "cleared")):
        monkeypatch.setattr(service.case_records, "today", lambda days=days: TODAY + timedelta(days=days))
        feed.recheck()
        assert feed.row().state == state
    asked = feed.row().progress.asked
    feed.recheck()
    assert feed.row().progress.asked == asked


def test_a_chart_that_came_by_hl7_is_not_taken_for_deleted(service):
    feed = Feed(service)
    feed.send(oru(patient="fed", text=CHEST_IN_LIPOV), orm(patient="fed"))
    before = feed.row()
    feed.recheck()
    assert (before.state, feed.row()) == ("flagged", before)


def binary(id, text):
    data = b64encode(text.encode()).decode()
    return {"resourceType": "Binary", "id": id, "contentType": "text/plain; charset=utf-8", "data": data}


def kept_in(url, id, **more):
    return report(id, "", **more) | {"content": [{"attachment": {"url": url}}]}


@pytest.mark.parametrize(
    ("changed", "state"), [("said", "flagged"), ("noted", "flagged"), (None, "escalated")]
)
def test_a_document_follows_its_binary_and_its_transcripts(iris, tmp_path, changed, state):
    dose, marker = "Take amoxicillin 500 mg twice a day.", {"security": [{"code": "AIAST"}]}
    related = {"related": [{"reference": "DocumentReference/visit"}]}
    note = kept_in("Binary/noted", "note", meta=marker, context=related)
    iris.put(patient(), binary("said", dose), binary("noted", dose), kept_in("Binary/said", "visit"), note)
    with service_in(tmp_path, **iris.settings) as service:
        feed = Feed(service)
        assert service.review(service.documents.open(note).id).case.row.state == "cleared"
        iris.put(binary(changed, dose.replace("500", "250"))) if changed else iris.remove("Binary/said")
        feed.recheck()
        assert feed.row().state == state


@pytest.fixture
def feed_with_binaries(service):
    feed = Feed(service)
    feed.load(binary("b1", "Bez obtíží."), binary("b2", "Beze změny."))
    reports = kept_in("Binary/b1/_history/1", "d1"), kept_in("Binary/b2", "d2")
    assert open_case(service, order(), patient(), *reports).row.state == "cleared"
    return feed


def test_a_notice_of_a_binary_reviews_the_case_that_read_it(feed_with_binaries):
    feed = feed_with_binaries
    feed.load(binary("b2", CHEST_IN_LIPOV))
    notify(feed.inbox, b"", "test", "Binary/b2")
    feed.work()
    assert feed.row().state == "flagged"


def test_binaries_take_turns_and_an_older_version_is_not_reviewed_for_ever(feed_with_binaries, monkeypatch):
    feed = feed_with_binaries
    monkeypatch.setattr(rechecking, "_BINARIES_A_ROUND", 1)
    monkeypatch.setattr(rechecking, "_STORE_SHARE", 1)
    checks = rechecking.Rechecking(feed.inbox, threading.Event())
    feed.load(binary("b2", CHEST_IN_LIPOV))
    asked, seen = feed.row().progress.asked, []
    for _ in range(7):
        checks.resources()
        feed.work()
        feed.load(binary("b1", "Kontrola."))
        seen.append((feed.row().state, feed.row().progress.asked - asked))
    assert seen == [("cleared", 0), ("flagged", 1), ("flagged", 1), *[("flagged", 2)] * 4]


def test_a_binary_that_comes_after_its_report_is_read(service):
    feed = Feed(service)
    assert open_case(service, order(), patient(), kept_in("Binary/b1", "d1")).row.state == "escalated"
    feed.load(binary("b1", CHEST_IN_LIPOV))
    feed.recheck()
    assert feed.row().state == "flagged"


@pytest.mark.parametrize("seed", [1, 2])
def test_after_any_changes_each_open_case_stands_as_a_fresh_review_would(iris, tmp_path, seed):
    chance, people = random.Random(seed), ["a", "b", "c", "d"]
    stored, late, cancelled = {}, [], set()

    def put(resource):
        stored[f"{resource['resourceType']}/{resource['id']}"] = resource
        iris.put(resource)

    def remove(kind):
        if found := sorted(name for name in stored if name.startswith(kind)):
            del stored[gone := chance.choice(found)]
            iris.remove(gone)

    def cancel(who):
        late.append(orm(f"H-{who}", patient=who, control="CA"))
        late.append(orm(f"H-{who}", patient=who).replace("20260302081500", "20260301081500"))  # an older NW
        cancelled.add(who)

    # What is named after `other` and given to `who` is new, or has been moved.
    changes = [
        *[lambda who, other: put(merged(min(who, other), max(who, other)))] * 2,
        *[lambda who, _: put(patient(who))] * 2,
        lambda who, other: put(study(f"s-{other}", "CT hrudníku", "2025-09-12", who)),
        lambda who, other: put(report(f"d-{other}", CHEST_IN_LIPOV, subject=who)),
        lambda who, other: put(order(id=f"t-{other}", subject=who)),
        lambda *_: remove(chance.choice(["ImagingStudy", "DocumentReference", "ServiceRequest"])),
        lambda who, _: cancel(who),
    ]
    for who in people:
        for resource in (
            patient(who),
            report(f"d-{who}", CHEST_IN_LIPOV, subject=who),
            order(id=f"t-{who}", subject=who),
        ):
            put(resource)
    with service_in(tmp_path, **iris.settings) as service:
        feed = Feed(service)
        feed.send(*(orm(f"H-{who}", patient=who, when="202603101000") for who in people))
        feed.poll()
        for _ in range(24):
            chance.choice(changes)(*chance.sample(people, 2))
            if late and chance.random() < 0.4:
                feed.send(late.pop(chance.randrange(len(late))))
            if chance.random() < 0.3:
                chance.choice([feed.poll, feed.recheck])()
        feed.send(*late)
        feed.poll()
        feed.recheck()
        rows = [row for row in service.worklist.all(Filter()) if row.state != "cancelled"]
    by_hl7 = [order(id=f"H-{who}", subject=who) for who in people if who not in cancelled]
    fresh = review_priors(
        bundle(*stored.values(), *by_hl7), facilities=service.settings.facilities, embeddings=False
    )
    assert sorted(
        (row.reference or f"ServiceRequest/{row.order}", row.patient, row.state) for row in rows
    ) == sorted((one["trigger"], one["patient"], one["state"]) for one in fresh)


def test_a_start_finds_what_was_deleted_and_a_running_service_a_new_policy_and_directory(iris, tmp_path):
    policy, facilities = tmp_path / "policy.toml", tmp_path / "few.csv"
    policy.write_text('name = "first"\ntext = "Every exam of the region."')
    facilities.write_text("ae_title,name,city\nOTHER,Nemocnice Jinde,Jinde\n")
    iris.put(patient(), order(identifier=[{"value": "O1"}]), report("d1", CHEST_IN_LIPOV))
    iris.put(study("s1", "CT hrudníku", "2025-09-12"))
    settings = {"policy": str(policy), "facilities": facilities} | iris.settings
    with service_in(tmp_path, **settings) as service:
        feed = Feed(service)
        feed.poll()
        assert feed.row().state == "cleared"
    iris.remove("ImagingStudy/s1")
    with InProcess(settings_in(tmp_path, poll=False, **settings), today=TODAY) as site:
        case = site.wait_for("O1", "flagged")
        assert case["missing"][0]["facility"] is None
        facilities.write_text("ae_title,name,city\nLIPOV,Nemocnice Lipov,Lipov\n")
        site.server.jobs.engine.check_now("rules")
        eventually(lambda: site.cases()[0]["missing"][0]["facility"] == "LIPOV")
        policy.write_text('name = "second"\ntext = "The newest exam alone."\ncap = 1')
        site.server.jobs.engine.check_now("rules")
        eventually(lambda: site.service.case_records.load(case["id"]).active.priors.review.policy == "second")
