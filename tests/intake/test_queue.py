"""Reviews through DBOS, and what is tried again."""

import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest

from overread.domain.errors import StoreRefused, Unavailable
from overread.jobs.reviewing import FALLBACK_PAUSES
from overread.jobs.workflows import Jobs
from overread.service.worklist import Filter
from tests.support.hl7 import orm
from tests.support.hospital import ALENA, patient, service_in, study
from tests.support.intake import Feed, all_relevant
from tests.support.model_server import Fail, ModelServer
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
        feed.load(patient("p1"), patient("p2"))
        both = threading.Barrier(2, timeout=30)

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
