"""Reviews through DBOS, and what is tried again."""

import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest

from overread.domain.errors import StoreRefused, Unavailable
from overread.jobs.event_rows import Origin
from overread.jobs.events import ResourceEvent
from overread.jobs.reviewing import FALLBACK_PAUSES
from overread.jobs.workflows import Jobs
from overread.service.worklist import Filter
from tests.support.hl7 import orm
from tests.support.hospital import ALENA, CHEST_IN_LIPOV, order, patient, report, service_in, study
from tests.support.intake import Feed, all_relevant, quiet
from tests.support.model_server import Fail, ModelServer
from tests.support.patience import PATIENCE
from tests.support.postgres import postgres_server, postgres_url  # noqa: F401
from tests.support.serving import eventually


@contextmanager
def running(feed):
    jobs = Jobs(feed.service)
    jobs.start()
    try:
        yield jobs
    finally:
        jobs.stop()


@contextmanager
def judged_by(script, folder):
    with (
        ModelServer(script) as model,
        service_in(folder, **model.settings()) as service,
    ):
        service.store.load([patient(), study("s1", "CT hrudníku", "2025-03-04")])
        yield Feed(service)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_one_patient_at_a_time_in_order_and_patients_in_parallel(tmp_path, request, database):
    url = request.getfixturevalue("postgres_url") if database == "postgresql" else None
    with service_in(tmp_path, database_url=url) as service:
        feed, review, steps = Feed(service), service.review, []
        feed.load(*quiet("p1"), *quiet("p2"))
        both = threading.Barrier(2, timeout=PATIENCE)

        def watched(case):
            row = service.worklist.get(case)
            steps.append((row.patient, row.order))
            if row.order == "9":
                both.wait()
            reviewed = review(case)
            steps.append((row.patient, "end"))
            return reviewed

        service.review = watched
        for number in "958":
            for who in ("p1", "p2"):
                feed.receive(orm(number, patient=who))
        with running(feed) as queue:
            assert queue.ready
            eventually(lambda: len(steps) == 12)
        assert service.worklist.counts(Filter()) == {"cleared": 6}
    for who in ("Patient/p1", "Patient/p2"):
        assert [step for one, step in steps if one == who] == ["9", "end", "5", "end", "8", "end"]


def test_a_request_from_another_process_is_reviewed_and_ended_workflows_are_forgotten(
    feed, tmp_path, monkeypatch
):
    feed.send(orm())
    with running(feed) as jobs, service_in(tmp_path) as other:
        assert other.case_records.request_review(feed.row().id).state == "cleared"
        eventually(lambda: not feed.row().progress.due and jobs.engine.list(name="reviews", status="SUCCESS"))
        monkeypatch.setattr("overread.jobs.engine.KEEP_ENDED", timedelta(seconds=-2))
        jobs.engine.check_now("forget-workflows")
        eventually(lambda: not jobs.engine.list(name="reviews"))


@pytest.mark.parametrize("stuck", ["events", "reviews", "documents"])
def test_work_that_hangs_holds_up_no_other_order(feed, monkeypatch, stuck):
    service, release, hanging = feed.service, threading.Event(), []
    holder, name = (service.identities, "find") if stuck == "events" else (service, "review")
    work = getattr(holder, name)

    def hangs_on_others(what):
        row = None if stuck == "events" else service.worklist.get(what)
        if row.order != "fresh" if row else "N-p1" not in str(what):
            hanging.append(what)
            release.wait()
        return work(what)

    others = [] if stuck == "documents" else ["p2", "p3", "p4"]
    feed.load(*map(patient, others), report("note", "Bez obtíží.", meta={"security": [{"code": "AIAST"}]}))
    if stuck == "documents":
        feed.poller.poll()
    monkeypatch.setattr(holder, name, hangs_on_others)
    with running(feed):
        try:
            for other in others:
                feed.receive(orm(other, patient=other))
            eventually(lambda: len(hanging) >= max(1, len(others)))
            feed.receive(orm("fresh"))
            eventually(lambda: any(row.standing for row in feed.rows() if row.order == "fresh"))
        finally:
            release.set()
        eventually(lambda: all(row.standing for row in feed.rows()))


def test_the_soonest_exam_goes_first_and_an_import_gives_way(feed, monkeypatch):
    reviewed, review = [], feed.service.review
    monkeypatch.setattr(
        feed.service,
        "review",
        lambda case: reviewed.append(feed.service.worklist.get(case).day) or review(case),
    )
    days = [f"2098-01-{day:02}" for day in range(28, 0, -1)]
    feed.load(*(one for day in days for one in (patient(day), order(id=day, subject=day, day=day))))
    feed.poller.poll()
    feed.send(orm("later", when="209902011000"), orm("sooner", patient="p2", when="209901011000"))
    assert reviewed == ["2099-01-01", "2099-02-01", *reversed(days)]


def test_orders_that_are_long_past_give_no_case_unless_asked_for(feed):
    unbooked = {name: value for name, value in order(id="unbooked").items() if name != "occurrenceDateTime"}
    old = order(id="old", day="2026-01-10")
    feed.load(old, order(id="lately", day="2026-02-25"), unbooked | {"authoredOn": "2026-01-10"})
    feed.poll()
    feed.load(old | {"note": [{"text": "Imported again."}]})
    feed.poll()
    feed.inbox.accept(Origin("subscription", "test", "old"), [ResourceEvent(reference="ServiceRequest/old")])
    feed.send(orm("replayed", when="201903101030"))
    assert {row.reference for row in feed.rows()} == {"ServiceRequest/lately", "ServiceRequest/unbooked"}
    feed.inbox.accept(
        Origin("operation", "test", "old"), [ResourceEvent(reference="ServiceRequest/old", requested=True)]
    )
    feed.work()
    assert len(feed.rows()) == 3


def test_a_case_shows_its_last_result_during_another_review_unless_its_exam_has_changed(feed):
    feed.load(report("d1", CHEST_IN_LIPOV))
    feed.send(orm())
    for exam, state in (("CT hrudníku", "flagged"), ("MR mozku", "queued")):
        feed.receive(orm(exam=exam, control="XO", when="209904011000"))
        feed.jobs.handling.handle(feed.inbox.events()[0].id)
        assert (feed.row().state, feed.row().progress.due) == (state, "now")
        assert feed.service.worklist.counts(Filter()) == {state: 1}


def test_work_whose_timer_was_lost_is_tried_again(feed, monkeypatch):
    def away(*_):
        raise Unavailable("the store is away")

    feed.send(orm("A"))
    with running(feed) as jobs:
        with monkeypatch.context() as patch:
            patch.setattr("overread.jobs.workflows._TIMERS", "nobody-runs-these")
            patch.setattr(feed.service.store, "search_many", away)
            feed.service.case_records.request_review(feed.row().id)
            feed.receive(orm("B", patient="p2"))
            eventually(lambda: {row.state for row in feed.rows()} == {"waiting"} and not jobs.engine.running)
        jobs.engine.check_now("held-up")
        eventually(lambda: all(row.progress.stage == "done" for row in feed.rows()))


def test_a_cancellation_does_not_pass_an_order_whose_outcome_could_not_be_stored(feed, monkeypatch):
    def full(*_):
        raise Unavailable("the disk is full")

    feed.receive(orm())
    feed.receive(orm(control="CA"))
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(feed.inbox.turns, "settle", full)
        feed.jobs.handling.handle("1")
    feed.jobs.handling.handle("2")
    feed.work()
    assert feed.row().state == "cancelled"


def test_the_outbox_is_drained(feed, monkeypatch):
    def away(_resources):
        raise Unavailable("the store is away")

    with monkeypatch.context() as patch:
        patch.setattr(feed.service.store, "create", away)
        feed.send(orm())
    assert feed.inbox.depth()["outbox"] == 1
    monkeypatch.setattr("overread.jobs.workflows.OUTBOX_SECONDS", 1)
    with running(feed):
        eventually(lambda: feed.inbox.depth()["outbox"] == 0)
    assert list(feed.service.store.search("Basic", {}))


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (StoreRefused("no right to read"), "no right to read"),
        (KeyError("Zkušební"), "internal error (KeyError)"),
    ],
)
def test_what_fails_for_good_shows_its_cause_and_can_be_retried(feed, monkeypatch, error, cause):
    def fail(_case):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(feed.service, "review", fail)
        feed.send(orm())
    feed.later()
    assert (feed.row().state, feed.row().cause) == ("failed", cause)
    feed.inbox.retry_case(feed.row().id, ALENA)
    feed.work()
    assert feed.row().state == "cleared"


def test_a_judge_that_is_away_is_tried_until_it_is_back(tmp_path):
    back = threading.Event()
    with judged_by(lambda asked: all_relevant(asked) if back.is_set() else Fail(503), tmp_path) as feed:
        feed.send(orm())
        for _ in range(len(FALLBACK_PAUSES) + 1):
            feed.later()
        assert feed.row().fallback
        back.set()
        feed.later()
        assert (feed.row().fallback, feed.row().state) == (False, "cleared")


def test_a_judge_that_talks_nonsense_is_tried_only_so_often(tmp_path):
    with judged_by("nonsense", tmp_path) as feed:
        feed.send(orm())
        calls = [feed.service.models.budget.used.calls]
        for _ in range(len(FALLBACK_PAUSES) + 2):
            feed.jobs.reviewing.retry_fallbacks()
            feed.later()
            calls.append(feed.service.models.budget.used.calls)
    assert len(set(calls)) == len(FALLBACK_PAUSES) + 1
