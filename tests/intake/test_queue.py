"""Reviews through DBOS, and what is tried again."""

import threading
from contextlib import contextmanager

import pytest
from dbos import DBOS

from overread.domain.errors import StoreRefused, Unavailable
from overread.jobs.dispatch import Queue
from overread.jobs.reviewing import FALLBACK_PAUSES
from overread.service.worklist import Filter
from tests.support.hl7 import orm
from tests.support.hospital import ALENA, patient, service_in, study
from tests.support.intake import Feed, all_relevant
from tests.support.model_server import Fail, ModelServer
from tests.support.postgres import postgres_server, postgres_url  # noqa: F401
from tests.support.serving import eventually


@contextmanager
def running(feed):
    queue = Queue(feed.service, feed.inbox)
    queue.start()
    try:
        yield queue
    finally:
        queue.stop()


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
            turns = DBOS.list_workflows()
        assert service.worklist.counts(Filter()) == {"cleared": 6}
    for who in ("Patient/p1", "Patient/p2"):
        assert [step for one, step in steps if one == who] == ["9", "end", "5", "end", "8", "end"]
    assert {turn.input["args"][0] for turn in turns} == {"inbox", "Patient/p1", "Patient/p2"}


def test_a_request_from_another_process_is_reviewed_and_finished_turns_are_pruned(feed, tmp_path):
    feed.send(orm())
    with running(feed), service_in(tmp_path) as other:
        other.case_records.request_review(feed.row().id)
        eventually(lambda: feed.row().state == "cleared" and DBOS.list_workflows(status="SUCCESS"))
    with running(feed):
        eventually(lambda: not DBOS.list_workflows())


def test_the_outbox_is_drained(feed, monkeypatch):
    def away(_resources):
        raise Unavailable("the store is away")

    with monkeypatch.context() as patch:
        patch.setattr(feed.service.store, "create", away)
        feed.send(orm())
    assert feed.inbox.depth()["outbox"] == 1
    monkeypatch.setattr("overread.jobs.dispatch._OUTBOX_AGE", 0.1)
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
            feed.reviewing.adopt_fallbacks()
            feed.later()
            calls.append(feed.service.models.budget.used.calls)
    assert len(set(calls)) == len(FALLBACK_PAUSES) + 1
