"""What is said, asked or received on one case of a patient is known to the others, and to nobody else's."""

from datetime import UTC, datetime, timedelta

import pytest

from overread.domain.priors import AddedPrior
from overread.service.facility_requests import RequestsByFacility
from overread.service.results import case_result
from overread.service.summaries import summarise
from tests.service.test_corrections import HEADER, HELD, IN_BUKOV, missing, reviewed, undo
from tests.support.hospital import ALENA, BORIS, act, missing_ct, open_case, order, outside, patient, study

CHEST = AddedPrior(description="CT hrudníku", date="2025-10", facility="T_BUKOV")


@pytest.fixture
def first(service):
    return open_case(service, order(), patient(), HELD)


def caught_up(service, case):
    """After the review that an action on another case has asked for."""
    assert service.worklist.get(case.id).progress.due
    case = reviewed(service, case)
    assert reviewed(service, case).head == case.head
    return case


def test_an_added_prior_its_edit_and_its_taking_back_reach_the_patient_s_other_cases(service, first):
    second, do = open_case(service, order(id="t2")), service.actions
    first = do.add_prior(act(first), CHEST)
    added, first = first.head, reviewed(service, first)
    stranger = open_case(
        service, order(id="t9", subject="p2"), patient("p2"), study("s9", "CT hrudníku", "2025-03-04", "p2")
    )
    second = caught_up(service, second)
    assert [missing(one) for one in (second, stranger)] == [["2025-10"], []]
    assert case_result(second, "en")["added_priors"][0]["from_case"] == first.id

    first = do.add_prior(act(first), AddedPrior(description="", date="2025-10-07"), replaces=added)
    assert missing(caught_up(service, second)) == ["2025-10-07"]
    first = do.take_back(act(first), [added])
    assert caught_up(service, second).row.state == "cleared"
    undo(service, first)
    assert missing(caught_up(service, second)) == ["2025-10-07"]


def test_each_case_judges_such_a_prior_for_itself(service, first):
    knee = AddedPrior(description="RTG kolene", date="2025-10")
    first = reviewed(service, service.actions.add_prior(act(first), knee))
    later = open_case(service, order(id="t2"))
    assert [one.prior(outside(one)).label for one in (first, later)] == ["relevant", "not-relevant"]


def test_what_a_cancelled_case_was_told_lives_on_and_is_corrected_on_any_other(service, first):
    do = service.actions
    first = do.add_prior(act(first), CHEST)
    do.add_statement(act(first), f"{HEADER}{IN_BUKOV}".encode(), "a.csv")
    service.case_records.cancel(first.id)
    second, third = (open_case(service, order(id=name)) for name in ("t2", "t3"))
    assert missing(second) == ["2025-06-03", "2025-10"]

    (prior,), (statement,) = second.active.additions, second.active.statements
    second = do.add_prior(act(second, who=BORIS), AddedPrior(description="", date="2025-11"), replaces=prior)
    second = do.omit_lines(act(second), statement, [1])
    assert [missing(caught_up(service, one)) for one in (second, third)] == [["2025-11"]] * 2
    do.take_back(act(second), [prior])
    assert missing(caught_up(service, third)) == missing(open_case(service, order(id="t4"))) == []


@pytest.mark.parametrize("cancelled", [False, True])
def test_an_added_prior_goes_back_to_its_own_patient_when_a_merge_is_undone(service, first, cancelled):
    theirs = open_case(
        service, order(id="t9", subject="p2"), patient("p2"), study("s9", "CT hrudníku", "2025-03-04", "p2")
    )
    first = reviewed(
        service, first, patient(link=[{"type": "replaced-by", "other": {"reference": "Patient/p2"}}])
    )
    service.store.load([patient("p2", link=[{"type": "replaces", "other": {"reference": "Patient/p1"}}])])
    service.actions.add_prior(act(first), CHEST)
    assert missing(caught_up(service, theirs)) == ["2025-10"]
    if cancelled:
        service.case_records.cancel(first.id)
    assert reviewed(service, theirs, patient(), patient("p2")).active.additions == {}
    assert missing(open_case(service, order(id="t8", subject="p2"))) == []
    assert missing(open_case(service, order(id="t2"))) == ["2025-10"]


def test_a_facility_that_was_asked_for_one_case_is_not_asked_again_for_another(service):
    first, second = missing_ct(service), open_case(service, order(id="t2", day="2026-03-20"))

    def due(days=0):
        requests = RequestsByFacility(service, datetime.now(UTC) + timedelta(days=days))
        group = requests.group("T_LIPOV", ALENA)
        return [(one.stage, one.other) for one in group.items], requests.message(group)

    (part,) = due()[1].parts
    assert (len(part.items), part.text.count("CT hrudníku")) == (2, 1)
    first = service.actions.request_images(act(first), outside(first), "Prosíme.")
    assert due() == ([("waiting", None), ("waiting", first.id)], None)
    assert summarise(service, second).shelves["on-the-way"]
    (reminder,) = due(days=9)[1].parts
    assert (len(reminder.items), reminder.text.count("a reminder")) == (2, 1)

    first = service.actions.settle(act(first, "Na CD."), "missing", outside(first), "received")
    assert due(days=9) == ([("received", first.id)], None)
    assert [group.facility for group in RequestsByFacility(service).groups()] == ["T_LIPOV"]
    undo(service, first)
    service.case_records.cancel(first.id)
    assert due() == ([("waiting", first.id)], None)
    service.actions.correct_facility(act(second), outside(second), "T_BUKOV")
    reviewed(service, second)
    assert [one.stage for one in RequestsByFacility(service).group("T_BUKOV", ALENA).items] == ["to-ask"]
