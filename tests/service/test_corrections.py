"""Corrections hold, can be edited and taken back, and lose nothing on the way."""

from contextlib import suppress
from random import Random

import pytest

from overread.domain.chart import Gap
from overread.domain.errors import BadInput, Conflict, NotFound
from overread.domain.priors import AddedPrior, Coverage
from overread.ledger.records import Draft
from overread.priors.state import what_was_read
from overread.service.actions import last_action
from overread.service.results import case_result
from tests.support.hospital import (
    BORIS,
    CHEST_IN_LIPOV,
    act,
    cancer,
    missing_ct,
    open_case,
    order,
    outside,
    patient,
    report,
    study,
)
from tests.support.passages import PASSAGE, SENTENCE, leave_unexplained

HELD = study("s1", "CT hrudníku", "2025-03-04")
HEADER = "Datum;Poskytovatel;Výkon\n"
IN_BUKOV = "3. 6. 2025;Nemocnice Bukov;CT hrudníku\n"


def reviewed(service, case, *resources):
    service.store.load(list(resources))
    return service.review(case.id).case


def undo(service, case):
    return reviewed(service, service.actions.take_back(act(case), last_action(case)))


def missing(case):
    return sorted(prior.candidate.date for prior in case.active.priors.priors if prior.missing)


def tasks(service):
    return sorted(task["status"] for task in service.store.search("Task", {}))


def kinds(case):
    return [item.kind for item in case.active.standing.open]


def with_review(service, case, **fields):
    """The case after a later review that differs in these fields."""
    return service.case_records.append(case, [Draft(case.active.priors.review.model_copy(update=fields))])


@pytest.mark.parametrize("way", ["undo", "by its old id", "by the study"])
def test_a_join_is_undone_in_one_step(service, way):
    case = missing_ct(service)
    prior = outside(case)
    case = reviewed(
        service, service.actions.settle(act(case, "x"), "missing", prior, "same-as", "ImagingStudy/s1")
    )
    (held,) = case.active.priors.priors
    if way == "undo":
        case = undo(service, case)
    else:
        subject = prior if way == "by its old id" else held.candidate.id
        case = reviewed(service, service.actions.settle(act(case, "x"), "missing", subject, "reopened"))
    assert (case.row.state, outside(case)) == ("flagged", prior)
    assert [one.settled for one in case.active.priors.priors] == [None, None]
    with pytest.raises(NotFound, match="nothing of that kind"):
        service.actions.settle(act(case, "x"), "missing", prior, "reopened")


def test_a_join_settles_nothing_once_its_study_has_left_pacs(service):
    case = missing_ct(service)
    service.actions.settle(act(case, "x"), "missing", outside(case), "same-as", "ImagingStudy/s1")
    assert missing(reviewed(service, case, HELD | {"status": "entered-in-error"})) == ["2025-09-12"]


def test_an_uncertain_prior_can_be_joined(service):
    case = open_case(service, order(), patient(), HELD)
    case = reviewed(
        service, service.actions.add_prior(act(case), AddedPrior(description="?", date="2025-06"))
    )
    prior, review = outside(case), case.active.priors.review
    doubts = tuple(
        one.model_copy(update={"label": "uncertain"}) if one.candidate == prior else one
        for one in review.verdicts
    )
    case = with_review(service, case, verdicts=doubts)
    service.actions.settle(act(case, "x"), "uncertain", prior, "same-as", "ImagingStudy/s1")
    case = reviewed(service, case)
    assert (len(case.active.priors.priors), case.row.state) == (1, "cleared")


def test_an_edited_prior_keeps_its_request_and_goes_with_all_its_versions(service):
    case = open_case(service, order(), patient(), HELD)
    case = service.actions.add_prior(
        act(case), AddedPrior(description="CT hrudníku", date="2025-05", facility="T_BUKOV")
    )
    added, case = case.head, reviewed(service, case)
    case = service.actions.request_images(act(case), outside(case), "Prosíme.")
    asked = case.head
    case = reviewed(
        service,
        service.actions.add_prior(act(case), AddedPrior(description="", date="2025-05-02"), replaces=added),
    )
    assert (missing(case), case.prior(outside(case)).requested, tasks(service)) == (
        ["2025-05-02"],
        True,
        ["requested"],
    )
    case = undo(service, case)
    assert missing(case) == ["2025-05"]
    case = undo(service, case)
    assert missing(case) == ["2025-05-02"]
    case = reviewed(service, service.actions.take_back(act(case), [added, asked]))
    assert (case.row.state, len(case.active.priors.priors), tasks(service)) == ("cleared", 1, ["cancelled"])


@pytest.mark.parametrize(
    ("edits", "same"),
    [
        ([{"description": "CT bricha s kontrastem", "date": "2025-10-14"}], True),
        ([{"description": "PET/CT trupu"}], False),
        ([{"description": "CT mozku"}], False),
        ([{"date": "2025-12-01"}], False),
        ([{"date": "2025"}, {"date": "2025-02"}], False),
    ],
)
def test_a_settlement_stays_with_an_edited_prior_only_while_it_is_the_same_exam(service, edits, same):
    case, do = open_case(service, order(), patient(), HELD), service.actions
    case = do.add_prior(act(case), AddedPrior(description="CT břicha", modality="CT", date="2025-10"))
    added, case = case.head, reviewed(service, case)
    case = do.settle(act(case, "Na CD."), "missing", outside(case), "received")
    for edit in edits:
        case = do.add_prior(act(case), AddedPrior(**{"description": ""} | edit), replaces=added)
    assert reviewed(service, case).row.state == ("cleared" if same else "flagged")


def test_the_facility_of_an_edit_wins_over_an_earlier_correction(service):
    case = open_case(service, order(), patient(), HELD)
    case = service.actions.add_prior(act(case), AddedPrior(description="CT hrudníku", date="2025-05"))
    added, case = case.head, reviewed(service, case)
    case = service.actions.correct_facility(act(case), outside(case), "T_BUKOV")
    service.actions.add_prior(act(case), AddedPrior(description="", facility="T_LIPOV"), replaces=added)
    assert reviewed(service, case).row.missing[0].facility == "T_LIPOV"


def test_a_statement_loses_a_line_is_replaced_and_is_taken_back(service):
    case, do = open_case(service, order(), patient(), HELD), service.actions
    case = do.add_statement(
        act(case), f"{HEADER}{IN_BUKOV}1. 8. 2025;Nemocnice Lipov;CT hrudníku\n".encode(), "a.csv"
    )
    added = case.head
    case = reviewed(service, do.omit_lines(act(case), added, [2]))
    assert missing(case) == ["2025-06-03"]
    other = f"{HEADER}9. 9. 2025;Nemocnice Bukov;CT hrudníku\n".encode()
    case = reviewed(service, do.add_statement(act(case), other, "b.csv", replaces=added[:8]))
    assert missing(case) == ["2025-09-09"]
    assert reviewed(service, do.take_back(act(case), [added])).row.state == "cleared"


@pytest.mark.parametrize("day", ["1. 5. 2026", "31. 2. 2025"])
def test_a_bad_row_is_shown_and_keeps_the_case_open_while_the_rest_is_read(service, day):
    case = open_case(service, order(), patient(), HELD)
    table = f"{HEADER}{IN_BUKOV}{day};Nemocnice Lipov;RTG kolene\n"
    case = reviewed(service, service.actions.add_statement(act(case), table.encode(), "a.csv"))
    assert (missing(case), kinds(case)) == (["2025-06-03"], ["missing", "unread-rows"])
    case = service.actions.settle(
        act(case, "x"), "unread-rows", case.active.standing.open[1].subject, "acknowledged"
    )
    assert kinds(case) == ["missing"]


def requested(service):
    case = missing_ct(service)
    return service.actions.request_images(act(case), outside(case), "Prosíme."), outside(case)


def test_a_requested_prior_stays_relevant_whatever_a_judge_says(service):
    case, prior = requested(service)
    case = service.actions.rejudge(act(case, "Ve skutečnosti šlo o CT kolene."), prior)
    assert (case.prior(prior).verdict.label, case.prior(prior).given_by) == ("not-relevant", "request")
    assert (case.row.state, tasks(service)) == ("flagged", ["requested"])
    case = service.actions.decide(act(case), prior, "not-relevant")
    assert (case.row.state, tasks(service)) == ("cleared", ["cancelled"])


def test_a_requested_prior_stays_when_its_source_goes(service):
    case, prior = requested(service)
    asked = case.head
    case = reviewed(service, case, report("d1", "Bez obtíží."))
    assert (case.prior(prior).dropped, case.row.state, tasks(service)) == (True, "flagged", ["requested"])
    assert "the request for it still stands" in case.active.standing.reason.en
    case = service.actions.take_back(act(case), [asked])
    assert (case.row.state, tasks(service)) == ("cleared", ["cancelled"])


def test_a_corrected_facility_has_not_been_asked(service):
    case, prior = requested(service)
    case = reviewed(service, service.actions.correct_facility(act(case), prior, "T_BUKOV"))
    assert not case.row.missing[0].requested
    shown = next(one for one in case_result(case, "en")["priors"] if one["id"] == prior)
    assert (shown["facility"], shown["request"]) == ("T_BUKOV", {"facility": "T_LIPOV", "text": "Prosíme."})
    case = service.actions.request_images(act(case), prior, "Prosíme vás.")
    assert (case.row.missing[0].requested, tasks(service)) == (True, ["cancelled", "requested"])


@pytest.mark.parametrize(
    ("news", "contested"),
    [
        (report("d2", "TK 130/80.", day="2026-02-20"), False),
        (report("d2", f"Kontrola.\n{CHEST_IN_LIPOV}", day="2026-02-20"), False),
        (cancer("I10", "2026-02-20"), False),
        (cancer("C34.1", "2025-09-20"), True),
    ],
)
def test_only_evidence_about_a_dismissed_prior_reopens_it(service, news, contested):
    case = missing_ct(service)
    service.actions.decide(act(case), outside(case), "not-relevant")
    assert kinds(reviewed(service, case, news)) == ["contested"] * contested


def test_new_evidence_is_shown_in_its_own_words(service):
    case, new = missing_ct(service), "Nutno srovnat s CT hrudníku z 12.9.2025."
    service.actions.decide(act(case), outside(case), "not-relevant")
    result = case_result(reviewed(service, case, report("d2", new, day="2026-02-20")), "en")
    assert (result["priors"][0]["source_sentence"], result["priors"][0]["new_evidence"]) == (new, [new])
    assert new in result["reason"]


def test_a_changed_order_reopens_a_dismissal(service):
    case = missing_ct(service)
    service.actions.decide(act(case), outside(case), "not-relevant")
    assert kinds(open_case(service, order(day="2026-03-12"))) == []
    assert kinds(open_case(service, order("CT hrudníku a břicha"))) == ["contested"]


def test_undo_brings_back_the_earlier_decision_with_its_author_and_note(service):
    case = missing_ct(service)
    prior = outside(case)
    case = service.actions.decide(act(case, "Chce ho onkolog.", BORIS), prior, "relevant")
    first = case.head
    case = undo(service, service.actions.decide(act(case), prior, "not-relevant", facility="T_BUKOV"))
    assert (case.active.priors.label_records[prior], case.prior(prior).candidate.facility) == (
        first,
        "T_LIPOV",
    )


def test_undo_passes_over_a_review_but_not_over_a_colleague(service):
    case = missing_ct(service)
    seen = service.actions.correct_facility(act(case), outside(case), "T_BUKOV")
    reviewed(service, case)
    case = service.actions.take_back(act(seen), [seen.head])
    service.actions.take(act(case, who=BORIS))
    with pytest.raises(Conflict):
        service.actions.take_back(act(case), [case.head])


def test_a_review_cannot_be_taken_back(service):
    case = missing_ct(service)
    with pytest.raises(BadInput, match="only these records"):
        service.actions.take_back(act(case), [case.head])


@pytest.mark.parametrize(("day", "words"), [("2026-03-05", "future"), ("1925", "born")])
def test_an_impossible_date_is_refused(service, day, words):
    with pytest.raises(BadInput, match=words):
        service.actions.add_prior(act(missing_ct(service)), AddedPrior(description="CT", date=day))


def test_any_kind_of_gap_is_acknowledged_and_is_still_said_to_be_unread(service):
    gaps = (Gap(kind="never-came", subject="R-1"), Gap(kind="of-a-new-kind", subject="X/1"))
    case = with_review(service, open_case(service, order(), patient(), HELD), gaps=gaps)
    for gap in gaps:
        assert case.row.state == "escalated"
        case = service.actions.settle(act(case, "Ověřeno."), gap.kind, gap.subject, "acknowledged")
    assert (case.row.state, len(case_result(case, "cs")["not_read"])) == ("cleared", 2)
    assert kinds(service.actions.settle(act(case, "x"), "never-came", "R-1", "reopened")) == ["never-came"]


def test_what_was_read_is_counted_in_both_languages(service):
    review = missing_ct(service).active.priors.review

    def read(**counts):
        return what_was_read(review.model_copy(update={"coverage": Coverage(**counts)}))

    assert read(reports=14, studies=3, order_text=True).en == "14 reports, 3 studies, the order's text"
    assert [read(reports=n, studies=n).cs for n in (0, 1, 4, 22)] == [
        "nic",
        "1 zpráva, 1 studie",
        "4 zprávy, 4 studie",
        "22 zpráv, 22 studií",
    ]


@pytest.fixture
def puzzled(service, monkeypatch):
    leave_unexplained(monkeypatch)
    return open_case(service, order(), patient(), HELD, report("d1", SENTENCE))


def test_a_passage_becomes_a_prior_that_keeps_its_sentence(service, puzzled):
    case = service.actions.add_prior(act(puzzled), AddedPrior(description=""), passage=PASSAGE)
    assert case.chain.entries[-1].record.body.passage == puzzled.active.priors.review.unexplained[0]
    case = reviewed(service, case)
    prior = case.prior(outside(case))
    assert (kinds(case), prior.candidate.facility, prior.sentence) == (["missing"], "T_LIPOV", SENTENCE)
    assert kinds(undo(service, case)) == ["unexplained"]


def test_a_passage_whose_guessed_date_is_impossible_still_becomes_a_prior(service, monkeypatch):
    leave_unexplained(monkeypatch, date="2026-11")
    case = open_case(service, order(), patient(), report("d1", SENTENCE))
    case = service.actions.add_prior(act(case), AddedPrior(description=""), passage=PASSAGE)
    assert [prior.date for prior in case.active.amendments.priors] == [None]


def test_a_joined_passage_opens_again_when_its_prior_leaves(service, puzzled):
    (held,) = puzzled.active.priors.priors
    case = service.actions.settle(act(puzzled), "unexplained", PASSAGE, "same-as", prior=held.candidate.id)
    assert case.row.state == "cleared"
    assert kinds(reviewed(service, case, HELD | {"status": "entered-in-error"})) == ["unexplained"]


def test_a_dismissal_holds_for_copies_of_the_passage(service, puzzled):
    service.actions.settle(act(puzzled), "unexplained", PASSAGE, "dismissed")
    case = reviewed(service, puzzled, report("d1", "Bez obtíží."), report("d2", f"Opis: {SENTENCE}"))
    assert (case.row.state, case.active.priors.review.unexplained[0].report) == (
        "cleared",
        "DocumentReference/d2",
    )
    assert kinds(service.actions.settle(act(case), "unexplained", PASSAGE, "reopened")) == ["unexplained"]


def test_a_dismissal_and_its_undoing_reach_the_same_patient_s_other_cases(service, puzzled):
    earlier = open_case(service, order(id="t2"))
    stranger = open_case(
        service, order(id="t9", subject="p2"), patient("p2"), report("d9", SENTENCE, subject="p2")
    )
    case = service.actions.settle(act(puzzled), "unexplained", PASSAGE, "dismissed")
    assert service.worklist.get(earlier.id).progress.due
    later = open_case(service, order(id="t3"))
    assert [kinds(reviewed(service, one)) for one in (earlier, later, stranger)] == [[], [], ["unexplained"]]

    # Whoever reopens a copy has the last word on their own case.
    later = service.actions.settle(act(later), "unexplained", PASSAGE, "reopened")
    assert kinds(reviewed(service, later)) == ["unexplained"]
    undo(service, case)
    assert service.worklist.get(earlier.id).progress.due
    assert kinds(reviewed(service, earlier)) == ["unexplained"]


def test_a_passage_that_one_case_does_not_need_stays_open_in_another(service, puzzled):
    assert service.actions.settle(act(puzzled), "unexplained", PASSAGE, "acknowledged").row.state == "cleared"
    assert kinds(open_case(service, order(id="t2"))) == ["unexplained"]


@pytest.mark.parametrize("seed", range(3))
def test_undoing_any_run_of_actions_passes_back_through_the_same_cases(service, seed):
    do, case, chance = service.actions, missing_ct(service), Random(seed)
    actions = [
        lambda prior: do.decide(act(case, "a"), prior, "relevant", facility="T_BUKOV"),
        lambda prior: do.decide(act(case), prior, "not-relevant"),
        lambda prior: do.request_images(act(case), prior, "Prosíme."),
        lambda prior: do.settle(act(case, "b"), "missing", prior, "received"),
        lambda prior: do.settle(act(case, "c"), "missing", prior, "same-as", "ImagingStudy/s1"),
        lambda prior: do.settle(act(case, "d"), "missing", prior, "reopened"),
        lambda _: do.add_prior(act(case), AddedPrior(description="CT hrudníku", date="2025-11")),
        lambda _: do.add_statement(act(case), f"{HEADER}{IN_BUKOV}".encode(), "a.csv"),
    ]

    def shown():
        return case_result(case, "en") | {"head": None, "last_action": None}

    done = []
    while len(done) < 5:
        before = shown()
        with suppress(BadInput, NotFound):
            case = reviewed(service, chance.choice(actions)(chance.choice(before["priors"])["id"]))
            done.append((before, last_action(case)))
    for before, records in reversed(done):
        case = reviewed(service, do.take_back(act(case), records))
        assert shown() == before


def test_a_dismissed_prior_frees_its_place_with_no_new_review(service):
    held = [study(f"s{month}", "CT hrudníku", f"2025-{month}-05") for month in (10, 11)]
    case = open_case(service, order(), patient(), *held, report("d1", "CT plic 3.2.2025 v Lipově: ložisko."))
    assert case.row.state == "cleared"
    case = service.actions.decide(act(case), case.active.priors.priors[0].candidate.id, "not-relevant")
    assert (case.row.state, missing(case), service.review(case.id).cached) == (
        "flagged",
        ["2025-02-03"],
        True,
    )
    assert undo(service, case).row.state == "cleared"
