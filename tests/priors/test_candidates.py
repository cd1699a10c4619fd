"""Which exams are candidates, and when several sources are one exam."""

import pytest

from overread.service.bundles import reviewing_bundles
from tests.support.hospital import CHEST_IN_LIPOV, bundle, claim, order, patient, report, settings_in, study


@pytest.fixture
def review(tmp_path):
    with reviewing_bundles(settings_in(tmp_path, data=None, policy="comparison")) as run:

        def result(*resources, trigger=None, who=None):
            (outcome,) = run(bundle(who or patient(), trigger or order(), *resources), "test")
            return outcome.result("en")

        yield result


def sources(result):
    return sorted("+".join(prior["sources"]) for prior in result["priors"])


def test_only_earlier_exams_are_candidates(review):
    result = review(
        study("earlier", "CT hrudníku", "2025-01-01"),
        study("same-day", "RTG S+P", "2026-03-10"),
        study("ordered", "CT hrudníku", "2026-03-10", basedOn=[{"reference": "ServiceRequest/t1"}]),
        study("later", "CT hrudníku", "2026-03-11"),
        study("cancelled", "CT hrudníku", "2025-02-01", status="cancelled"),
        study("wrong", "CT hrudníku", "2025-02-02", status="entered-in-error"),
        report("d1", "CT hrudníku 10.3.2026 bez progrese. MR mozku 20.3.2026 v Lipově.", day="2026-03-25"),
    )
    assert {prior["study"] for prior in result["priors"]} == {"ImagingStudy/earlier", "ImagingStudy/same-day"}


def test_only_a_done_exam_is_a_candidate(review):
    result = review(
        report("d1", "MR mozku pacientka odmítla. Doporučuji PET/CT. CT břicha objednáno na 2.2.2026.")
    )
    assert {mention["status"] for mention in result["mentions"]} == {"not-done", "recommended", "planned"}
    assert result["priors"] == []


def test_one_exam_from_three_sources_is_one_candidate(review):
    result = review(
        study("s1", "CT hrudníku", "2025-09-12"),
        report("d1", CHEST_IN_LIPOV),
        claim("e1", "CT hrudníku", "2025-09-12", "Nemocnice Lipov"),
    )
    (prior,) = result["priors"]
    assert prior["sources"] == ["study", "mention", "insurer"]
    assert (prior["availability"], prior["facility"], result["state"]) == ("available", "T_LIPOV", "cleared")


def test_a_month_takes_the_day_of_the_claim_and_keeps_its_own_otherwise(review):
    mention = report("d1", "CT hrudníku 9/2025 v Lipově.")
    assert review(mention)["priors"][0]["date"] == "2025-09"
    (prior,) = review(mention, claim("e1", "CT hrudníku", "2025-09-12", "Nemocnice Lipov"))["priors"]
    assert (prior["date"], prior["availability"]) == ("2025-09-12", "missing")


@pytest.mark.parametrize(
    ("text", "held"),
    [
        ("CT hrudníku 10/2025.", [("CT hrudníku", "2025-09-02"), ("CT hrudníku", "2025-09-25")]),
        ("CT hrudníku 9/2025 v Lipově.", [("CT hrudníku", "2025-09-02")]),
        ("CT hrudníku v roce 2024.", [("CT hrudníku", "2025-09-02")]),
        ("CT hrudníku 12.9.2025.", [("CT mozku", "2025-09-12")]),
        ("CT hrudníku 12.9.2025.", [("MR hrudníku", "2025-09-12")]),
        ("CT hrudníku 12.9.2025.", [("CT hrudníku", "2025-09-14")]),
        ("RTG kolene vlevo 12.9.2025.", [("RTG kolene vpravo", "2025-09-12")]),
    ],
)
def test_another_date_place_modality_or_body_part_is_another_exam(review, text, held):
    studies = [study(f"s{number}", *one) for number, one in enumerate(held)]
    assert sources(review(report("d1", text), *studies)) == ["mention"] + ["study"] * len(held)


def test_a_month_at_our_own_facility_is_our_study(review):
    held = study("s1", "CT hrudníku", "2025-09-02")
    assert sources(review(report("d1", "CT hrudníku 9/2025 v Nemocnici Domov."), held)) == ["study+mention"]


def test_two_studies_are_never_merged(review):
    twins = [study(name, "CT hrudníku", "2025-09-12") for name in ("a", "b")]
    assert sources(review(*twins)) == ["study", "study"]


def test_the_same_day_in_two_facilities_is_two_exams(review):
    result = review(report("d1", CHEST_IN_LIPOV), report("d2", "CT hrudníku 12.9.2025 v Bukově."))
    assert sorted(prior["facility"] for prior in result["priors"]) == ["T_BUKOV", "T_LIPOV"]


def test_one_visit_held_as_two_studies_is_not_missing(review):
    held = [study("a", "CT hrudníku", "2025-09-12"), study("b", "CT břicha", "2025-09-12")]
    assert review(report("d1", "CT hrudníku a břicha 12.9.2025."), *held)["state"] == "cleared"


def test_a_report_of_a_study_we_hold_adds_no_prior(review):
    own = report("d1", "CT hrudníku: plíce bez ložisek.", day="2025-09-12")
    assert len(review(own, study("s1", "CT hrudníku", "2025-09-12"))["priors"]) == 1


def test_an_id_survives_new_reports(review):
    first = report("d5", CHEST_IN_LIPOV)
    (before,) = review(first)["priors"]
    (after,) = review(report("d0", "Viz CT hrudníku 9/2025 v Lipově.", day="2026-02-01"), first)["priors"]
    assert after["id"] == before["id"]


def test_merged_records_count_and_other_patients_do_not(review):
    survivor = patient(link=[{"type": "replaces", "other": {"reference": "Patient/old"}}])
    theirs = [
        study("s1", "CT hrudníku", "2024-01-01", subject="old"),
        study("s2", "CT hrudníku", "2024-02-02", subject="p2"),
    ]
    result = review(patient("old"), patient("p2"), *theirs, who=survivor)
    assert [prior["study"] for prior in result["priors"]] == ["ImagingStudy/s1"]


@pytest.mark.parametrize(("day", "state"), [("2026-01-27", "flagged"), ("2026-01-26", "cleared")])
def test_a_repeat_within_six_weeks_flags(review, day, state):
    assert review(study("s1", "CT hrudníku", day))["state"] == state


def test_an_unreadable_report_is_named_and_needs_a_person(review):
    result = review(report("scan", b"\x89PNG\r\n\x1a\n", content_type="image/png"))
    assert (result["state"], result["unreadable"]) == ("escalated", ["DocumentReference/scan"])
    assert "DocumentReference/scan" in result["reason"]


def test_flagged_wins_and_the_reason_still_lists_the_rest(review):
    result = review(
        report("scan", b"\x89PNG", content_type="image/png"), report("d1", "CT hrudníku 12.9.2025 ve Vídni.")
    )
    assert (result["state"], result["priors"][0]["availability"]) == ("flagged", "place-unknown")
    assert [item["kind"] for item in result["open"]] == ["missing", "unreadable"]


def test_a_case_cleared_on_the_judges_word_says_so(review):
    assert review(study("s1", "CT hrudníku", "2025-01-01"))["backed_by_checks"] is True
    dismissed = review(report("d1", "RTG kolene 12.9.2025 v Lipově."))
    assert (dismissed["state"], dismissed["backed_by_checks"]) == ("cleared", False)
