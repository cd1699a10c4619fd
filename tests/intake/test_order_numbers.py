"""An order that two systems have numbered is one live case, and none once it is cancelled."""

from itertools import permutations

import pytest

from overread.service.actions import Act
from tests.support.hl7 import message, msh, pid, segment
from tests.support.hospital import ALENA, CHEST_IN_LIPOV, report


def order(minute, control, placer="", filler="", *, who="p1", exam="^CT hrudníku", day=""):
    orc = segment("ORC", f1=control, f2=placer, f3=filler, f9=f"20260302080{minute}")
    return message(msh(), who and pid(who), orc, exam and segment("OBR", f4=exam, f36=day))


def live(feed):
    return [row for row in feed.rows() if row.state != "cancelled"]


@pytest.mark.parametrize(
    "both", [{"control": "XO"}, {"control": "NA", "exam": "", "who": None}], ids=["XO", "NA"]
)
def test_two_cases_turn_out_to_be_one_order(feed, both):
    feed.send(order(1, "NW", "P", day="20990301"), order(2, "SN", "", "F", day="20990302"))
    feed.send(order(3, placer="P", filler="F", **both))
    (row,) = live(feed)
    assert (row.order, row.day, row.state) == ("P", "2099-03-02", "cleared")
    feed.send(order(4, "XO", "", "F", day="20990303"))
    assert [(one.id, one.day) for one in live(feed)] == [(row.id, "2099-03-03")]
    feed.send(order(5, "CA", "", "F", exam="", who=None))
    assert live(feed) == []


def test_a_cancellation_with_both_numbers_leaves_nothing_whichever_comes_first(feed):
    for at, turns in enumerate(permutations(range(3))):
        placer, filler = f"P{at}", f"F{at}"
        messages = order(1, "NW", placer), order(2, "SN", "", filler), order(3, "CA", placer, filler)
        for turn in turns:
            feed.send(messages[turn])
        assert live(feed) == [], turns


@pytest.mark.parametrize(("first", "then", "step"), [("", "P", 1), ("", "P", -1), ("P", "", 1)])
def test_the_filler_number_moves_an_order_to_another_patient(feed, first, then, step):
    for one in [order(1, "SN", first, "F"), order(2, "XO", then, "F", who="p2")][::step]:
        feed.send(one)
    assert [(row.order, row.patient) for row in live(feed)] == [("P", "Patient/p2")]


def test_another_departments_filler_number_moves_nothing(feed):
    feed.send(order(1, "NW", "P", "F"), order(1, "SN", "", "G"))
    feed.send(order(2, "SC", "", "F", who="p2", exam=""), order(2, "SC", "L", "G", who="p2", exam=""))
    assert [row.patient for row in live(feed)] == ["Patient/p1"] * 2


@pytest.mark.parametrize(
    ("control", "known", "assigned"), [("NA", ("", "F"), ("P", "")), ("OK", ("P", ""), ("", "F"))]
)
def test_a_bare_confirmation_assigns_the_other_number(feed, control, known, assigned):
    feed.send(order(1, "NW", *known), order(2, control, "P", "F", exam=""), order(2, control, "Q", exam=""))
    assert feed.states() == [("P", "cleared")]
    feed.send(order(3, "CA", *assigned, exam=""))
    assert feed.states() == [("P", "cancelled")]


def decide(feed, number, label):
    case = feed.service.case_records.load(next(row.id for row in live(feed) if row.order == number))
    (prior,) = case.active.priors.priors
    feed.service.actions.decide(Act(case.id, case.head, ALENA, "Stará"), prior.candidate.id, label)


@pytest.mark.parametrize(
    ("decisions", "state"),
    [
        ([("F", "not-relevant")], "cleared"),
        ([("F", "not-relevant"), ("P", "relevant")], "flagged"),
        ([("P", "not-relevant"), ("F", "relevant")], "flagged"),
    ],
)
def test_the_newest_decision_on_either_case_stands(feed, decisions, state):
    feed.load(report("d1", CHEST_IN_LIPOV))
    feed.send(order(1, "NW", "P"), order(2, "SN", "", "F"))
    for number, label in decisions:
        decide(feed, number, label)
    feed.send(order(3, "XO", "P", "F"))
    (row,) = live(feed)
    feed.send(order(4, "XO", "P", "F"))
    assert (row.state, [one.head for one in live(feed)]) == (state, [row.head])
