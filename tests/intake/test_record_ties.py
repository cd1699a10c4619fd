"""Merges, links and their undoing, in the order in which they were written."""

from itertools import permutations

import pytest

from tests.intake.test_feed_chart import KNOWN, QUIET, mdm, open_items, order, person, sent
from tests.support.hospital import patient
from tests.support.intake import Feed

OURS, OTHER = person(KNOWN), person("9^^^NIS")


@pytest.fixture
def feed(service):
    return Feed(service)


def tie(event, minute, ours=OURS, other="9^^^NIS"):
    second = person(other) if event in ("A24", "A37") else f"MRG|{other}"
    return sent(f"ADT^{event}", second, who=ours, at=f"2026030208{minute}00")


@pytest.mark.parametrize(
    ("events", "state"),
    [(("A40", "A37"), "cleared"), (("A37", "A40"), "flagged"), (("A24", "A37"), "cleared")],
)
def test_the_newer_message_stands(feed, events, state):
    for at, turns in enumerate(permutations(range(2))):
        ours, other = person(f"1{at}^^^NIS"), f"2{at}^^^NIS"
        for turn in (*turns, 0):  # the older comes once more, under a new control id
            feed.send(tie(events[turn], 10 + turn, ours, other))
        feed.send(mdm(who=person(other)), mdm(QUIET, who=ours), order(f"O{at}", who=ours))
    assert feed.states() == [("O0", state), ("O1", state)]


def test_a_late_merge_into_somebody_else_changes_nothing(feed):
    feed.send(mdm(who=OTHER), mdm(QUIET, who=OURS), order(who=OURS), tie("A40", 20, person("5^^^NIS")))
    feed.send(tie("A40", 10))
    assert feed.row().state == "cleared"


@pytest.mark.parametrize(("event", "in_store"), [("A24", False), ("A44", True)])
def test_a_linked_record_is_a_gap_until_it_is_merged(feed, event, in_store):
    feed.load(*[patient()] * in_store)
    feed.send(mdm(who=OTHER), mdm(QUIET, who=OURS), order(who=OURS))
    feed.send(tie(event, 10))
    assert [(item.kind, item.subject) for item in feed.row().standing.open] == [("linked-record", "9")]
    feed.send(tie("A40", 20))
    assert open_items(feed.row()) == ["missing"]


def test_a_move_within_one_patient_is_no_link(feed):
    feed.send(mdm(QUIET, who=OURS), order(who=OURS), tie("A44", 10, other=KNOWN), tie("A45", 10, other=""))
    assert feed.row().state == "cleared"
