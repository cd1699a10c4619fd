"""What a case's page says once people have acted on it, or on another case of the patient."""

import pytest

from overread.documents.catalogue import _BUILT_IN_CHECKS
from overread.domain.priors import AddedPrior
from tests.support.hospital import CHEST_IN_LIPOV, TODAY, act, outside, report, settings_in, study
from tests.support.serving import InProcess, eventually
from tests.support.view import new_case, new_document, stored
from tests.web.test_pages import CS, get


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with InProcess(settings_in(tmp_path_factory.mktemp("cases"), poll=False), today=TODAY) as running:
        yield running


def at_rest(site, case):
    eventually(lambda: not site.service.worklist.get(case.id).progress.due)
    return stored(site, case)


def test_a_join_to_an_unlike_study_is_warned_of_named_in_the_history_and_left_in_sight(site):
    held = study("x", "RTG ramene", "2021-05-05"), study("c", "CT hrudníku", "2025-03-04")
    case = new_case(site, *held, report("d1", CHEST_IN_LIPOV))
    now = stored(site, case)
    form = get(site, f"{case.path}/settle", item="missing", subject=outside(now))
    assert form.index('data-differs="date"') < form.index('data-differs="modality, region, date"')
    site.service.actions.settle(
        act(now, "x"), "missing", outside(now), "same-as", f"ImagingStudy/{case.patient}-x"
    )
    at_rest(site, case)
    page = get(site, case.path)
    joined = page.partition('id="joined"')[2].partition("</section>")[0]
    assert "RTG ramene" in joined and "Reopen" in joined and "The study: RTG ramene" in page


def test_a_card_says_what_another_case_was_told_and_has_asked_for(site):
    case, do = new_case(site), site.service.actions
    asked = {"patient": f"Patient/{case.patient}", "kind": "mdt", "name": "MDT plicní", "day": "2026-03-12"}
    other = case._replace(id=site.http("collector").post("/api/cases", json=asked).json()["id"])
    now = stored(site, case)
    now = do.request_images(act(now), outside(now), "Prosíme.")
    do.add_prior(act(now), AddedPrior(description="CT hrudníku", date="2025-11"))
    at_rest(site, other)
    page = get(site, other.path)
    assert "Already asked for in another case" in page
    assert f'<a href="{case.path}">From another case of the patient' in page
    assert "in another case of the patient" in get(site, "/requests/facility", ae="T_LIPOV")


@pytest.mark.parametrize("end", ["cancelled", "unobtainable"])
def test_a_request_that_has_ended_is_not_shown_as_open(site, end):
    case, do = new_case(site), site.service.actions
    now = stored(site, case)
    now = do.request_images(act(now), outside(now), "Prosíme.")
    now = do.rejudge(act(now, "Ve skutečnosti šlo o CT kolene."), outside(now))
    phrases = ("Needs action", "Requested", "while on request")
    assert all(words in get(site, case.path) for words in phrases)
    if end == "cancelled":
        site.service.case_records.cancel(case.id)
    else:
        do.settle(act(now, "Skartováno."), "missing", outside(now), end)
    assert not any(words in get(site, case.path) for words in phrases)


def test_a_disputed_missing_prior_has_one_way_to_settle_it(site):
    case = new_case(site)
    now = stored(site, case)
    site.service.actions.dispute(act(now), outside(now), "wrong-exam")
    assert get(site, case.path).count('aria-keyshortcuts="S"') == 1


def test_a_document_with_a_defect_is_neither_offered_nor_shown_as_sound(site):
    case, do = new_document(site), site.service.actions
    now = stored(site, case)
    now = do.rule(act(now), now.active.document.reviewed.review.findings[0].id, "defect")
    assert "It is sound" not in get(site, case.path) + get(site, f"{case.path}/ruling")
    assert do.rule(act(now), "document", "no-defect").row.state == "flagged"
    assert "is ruled sound" not in get(site, case.path)


def test_checks_have_czech_names_and_sentences_stand_apart(site):
    assert all(CS.named("check", name) != name for name in _BUILT_IN_CHECKS)
    assert "Kontrola: dávka" in get(site, new_document(site).path, "reader", lang="cs")
    assert "stand.Your" not in get(site, "/setup/policy", "admin")
