"""Whole charts: what is read, which mentions are one exam, what is left unexplained, and what is needed."""

import pytest

from overread.service.bundles import reviewing_bundles
from tests.support.hospital import bundle, cancer, claim, order, patient, report, settings_in, study

HELD = study("s1", "CT hrudníku", "2025-08-12")


@pytest.fixture(scope="module")
def review(tmp_path_factory):
    with reviewing_bundles(settings_in(tmp_path_factory.mktemp("site"), data=None)) as run:

        def result(*parts, trigger=None):
            """A text is a report of 15 January 2026."""
            resources = [report(f"d{n}", one) if isinstance(one, str) else one for n, one in enumerate(parts)]
            (outcome,) = run(bundle(patient(), trigger or order(), *resources), "test")
            return outcome.result("en")

        yield result


def asked_for(result, *fields):
    """The priors that a Collector is asked to act on."""
    shown = [p for p in result["priors"] if p["availability"] != "available" and p["label"] != "not-relevant"]
    return [tuple(prior[field] for field in fields or ("modality", "date")) for prior in shown]


def kept(result):
    return [prior["date"] for prior in result["priors"] if prior["label"] == "relevant"]


def test_the_orders_own_text_is_read(review):
    note = [{"text": "Minulé CT plic 3.11.2025 v Bukově, prosím porovnat."}]
    result = review("Bez potíží.", trigger=order(note=note))
    assert asked_for(result, "date", "facility") == [("2025-11-03", "T_BUKOV")]
    assert result["read"] == {"reports": 1, "studies": 0, "statement_lines": 0, "order_text": True}


def radiology_report(day, performer):
    return {
        "resourceType": "DiagnosticReport",
        "id": "r1",
        "status": "final",
        "subject": {"reference": "Patient/p1"},
        "code": {"text": "CT hrudníku"},
        "effectiveDateTime": day,
        "performer": [{"display": performer}],
        "conclusion": "Uzlík 7 mm.",
    }


def test_a_reports_own_exam_is_missing_elsewhere_and_is_our_study_here(review):
    theirs = review(radiology_report("2025-10-02", "Nemocnice Bukov"))
    assert asked_for(theirs, "date", "facility") == [("2025-10-02", "T_BUKOV")]
    assert review(radiology_report("2025-08-12", "Radiologie"), HELD)["state"] == "cleared"


@pytest.mark.parametrize(
    ("text", "exam"),
    [
        ("Chystáme MR, neboť CT plic 2.10.2025 v Lipově bylo nejednoznačné.", ("CT", "2025-10-02")),
        ("11/25 CT plic (Lipov) progrese\nplánována změna léčby", ("CT", "2025-11")),
        ("Objednané CT hrudníku 6.11.2025 v Bukově: regrese.", ("CT", "2025-11-06")),
        ("Will request the chest CT from Elm Valley Hospital (11/20/25) to compare.", ("CT", "2025-11-20")),
        ("4.12.2025 PSMA (Lipov): ložiska ve skeletu a v plicích.", ("PT", "2025-12-04")),
        ("ePET 9.12.2025 Bukov: Deauville 3.", ("PT", "2025-12-09")),
        ("CT plic 7. čvn 2025 v Lipově bez progrese.", ("CT", "2025-06-07")),
        ("Chest CT on 11/18 at Elm Valley Hospital showed two new nodules.", ("CT", "2025-11-18")),
        ("CT plic 7. lis 2025 v Lipově bez progrese.", ("CT", "2025-11-07")),
        ("CT plic provedeno 27/11 v Lipově.", ("CT", "2025-11-27")),
        ("Exam: CT CHEST W/O\nPerformed: 11/20/2025\nSite: Elm Valley Imaging", ("CT", "2025-11-20")),
        (
            "Fell on 11/18. Taken to Elm Valley Hospital. The chest CT next day was clear.",
            ("CT", "2025-11-19"),
        ),
        ("CT plic v Lipově 12/9, bez progrese.", ("CT", "2025-09-12")),
        ("3.12.2025 v Lipově na CT pět metastáz v plicích.", ("CT", "2025-12-03")),
        ("CT plic naposledy 10/2025 v Lipově, od té doby nikde nebyl.", ("CT", "2025-10")),
        ("3.12.2025 ošetřen na chir. Lipov, tam CT plic.", ("CT", "2025-12-03")),
        ("Dcera přinesla popis CT plic z 3.12.2025 z Lipova.", ("CT", "2025-12-03")),
        ("Doplněno CT plic nízkodávk. 3.12.2025 - uzel roste.", ("CT", "2025-12-03")),
        ("Udělali EKG, UZ a 3.12.2025 též CT plic.", ("CT", "2025-12-03")),
        ("Na podzim zhubl, CT plic proto proběhlo 3.12.2025.", ("CT", "2025-12-03")),
        ("Hospitalizace 3.12.-9.12.2025\nDušnost.\nCT plic při přijetí: embolie.", ("CT", "2025-12")),
        ("Admitted 12/3/2025.\nShort of breath.\nChest CT on arrival showed a clot.", ("CT", "2025-12")),
        ("The chest M.R.I. of 12/3/2025 showed a mass.", ("MR", "2025-12-03")),
        ("CT plic | Uh. Lhota | 3.12.2025 | uzel 9 mm", ("CT", "2025-12-03")),
        ("Modalita: CT\nOblast: plíce\nProvedeno: 3.12.2025\nPracoviště: Lipov", ("CT", "2025-12-03")),
        ("CTCAP was done on 12/3/2025 and showed new nodules.", ("CT", "2025-12-03")),
    ],
)
def test_an_exam_that_is_told_awkwardly_is_found(review, text, exam):
    assert asked_for(review(text, HELD)) == [exam]


def test_dtto_repeats_the_line_above(review):
    result = review(
        "2.5.2025 CT plic Lipov - SD\n9.10.2025 dtto, progrese\n1.11.2025 pásový opar\n5.12.2025 dtto"
    )
    assert asked_for(result, "date", "facility") == [("2025-10-09", "T_LIPOV"), ("2025-05-02", "T_LIPOV")]


@pytest.mark.parametrize(
    "text",
    [
        "Dle CT trvá remise.",
        "Vstupní CT: tumor 31 mm.",
        "Na srpnovém CT beze změny.",
        "CT 8/25 bez progrese.",
        "CT hrudníku 13.8.2025 bez progrese.",
        "V létě CT plic v pořádku.",
        "The August CT showed stable disease.",
        "RA: matka ca plic, na CT 2021 v Bukově generalizace.",
        "Her husband had a chest CT at Elm Valley Hospital on 11/4/25.",
        "Na CT plic 3.11.2025 do Lipova se nedostavila.",
        "Probrána možnost PET/CT, zatím není indikováno.",
        "CT 8/2025, NED.",
        "Nemocnice Lipov\nPoslední CT měla u Vás v srpnu.",
        "Elm Valley Hospital reviewed our August CT and agreed.",
        "Další CT 10.3., poté kontrola.",
    ],
)
def test_a_chart_that_lacks_nothing_is_left_in_peace(review, text):
    result = review(text, HELD)
    assert (result["state"], asked_for(result)) == ("cleared", [])


@pytest.mark.parametrize(
    "text",
    [
        "CT plic v Lipově bez progrese.",
        "Na říjnovém CT plic progrese.",
        "Přináší CD s CT plic, popis nemáme.",
        "Pacient přinesl CD se snímky z Lipova.",
        "V listopadu přešetřena v Bukově, prý progrese, snímky nemáme.",
        "She was restaged at an outside hospital in November and the images are not available.",
    ],
)
def test_another_place_or_a_date_that_fits_none_is_not_the_exam_that_we_hold(review, text):
    result = review(text, HELD)
    shown = [sentence for (sentence,) in asked_for(result, "source_sentence")]
    assert shown + [passage["sentence"] for passage in result["unexplained"]] == [text]
    assert result["state"] != "cleared"


@pytest.mark.parametrize(
    "text",
    [
        "In obs at Elm Valley Hospital 11/18-11/20. Got fluids. They scanned her chest with dye.",
        "18.11. přijat v Lipově pro dušnost. Kyslík, diuretika. Na CT hrudníku výpotek vpravo.",
        "Nemocnice Lipov\nPřichází pro bolest.\nStatim CT hrudníku: bez embolie, nový uzel 9 mm.",
        "Screened for a trial. Their own imaging had a new 2 cm lung nodule.",
        "Admitted to Elm Valley Memorial 11/18. They scanned her chest that night, w/ dye.",
        "Kašel od 3.11.2025. Nechtěl čekat a o dva dny později zaplatil CT plic.",
        "Dne 3.12.2025 bronchoskopie, bez komplikací; CT plic ukázalo nový uzel.",
        "Od srpnového CT plic podstoupil ještě další, totiž 3.12.2025 u sousedů.",
        "Collapsed at the lake. Her chest was scanned that same night and they saw a clot.",
        "CT plic: v srpnu měřil uzel 8 mm, kdežto počátkem listopadu 14 mm.",
        '3/2/2025  CT chest  Elm Valley Hospital  8\n11/20/2025  "  "  11',
    ],
)
def test_an_undated_exam_of_another_stay_is_not_taken_for_ours(review, text):
    result = review(text, HELD)
    shown = [each["sentence"] for each in result["unexplained"]] + [*asked_for(result, "source_sentence")]
    assert result["state"] != "cleared" and text.split(". ")[-1].split("\n")[-1] in str(shown)


def test_findings_in_a_neighbouring_organ_do_not_narrow_a_scan(review):
    held = [study(f"s{month}", "CT pankreatu", f"2025-0{month}-03") for month in (2, 4, 6)]
    result = review("CT 3.12.2025 v Lipově: játra bez ložisek.", *held, trigger=order("CT pankreatu"))
    assert asked_for(result) == [("CT", "2025-12-03")]


def test_a_finding_elsewhere_dismisses_no_scan(review):
    result = review("CT 3.12.2025 v Lipově, vedlejším nálezem cysta v lopatě kyčelní.", HELD)
    assert asked_for(result) == [("CT", "2025-12-03")]


def test_an_exam_with_no_name_may_have_two_dates(review):
    result = review("We imaged her chest at Elm Valley Hospital on October 6 and again on December 3.", HELD)
    assert sorted(asked_for(result, "date")) == [("2025-10-06",), ("2025-12-03",)]


def test_an_undated_ct_is_not_a_study_of_no_known_kind(review):
    result = review("Na CT hrudníku ložisko vpravo.", study("s2", "Nefrostomie", "2025-09-01"))
    assert asked_for(result) == [("CT", None)]


def test_dates_in_a_list_lend_each_other_no_year(review):
    assert asked_for(review("Chest CTs 7/9, 8/6 and 11/10 at Elm Valley Hospital were all clear.")) == [
        ("CT", "2025-11-10"),
        ("CT", "2025-08-06"),
        ("CT", "2025-07-09"),
    ]


def test_a_guided_procedure_that_we_hold_troubles_nobody(review):
    assert review(HELD, study("s2", "Drenáž pod CT kontrolou", "2025-09-01"), cancer())["state"] == "cleared"


def test_a_disc_of_images_is_no_x_ray(review):
    assert "DX" not in [
        mention["modality"] for mention in review("Přinesla CD se snímky z Lipova.")["mentions"]
    ]


def test_an_exam_written_a_day_apart_takes_one_place(review):
    first = "CT hrudníku 4.3.2025 Bukov: SD. CT hrudníku 20.10.2025 Lipov: PD."
    assert kept(review(first, "CT hrudníku 21.10.2025 Lipov: PD.")) == ["2025-10-20", "2025-03-04"]


def test_two_days_that_one_report_names_are_two_exams(review):
    assert (
        len(
            review("CT hrudníku 20.10.2025 s výpotkem. Po drenáži CT hrudníku 21.10.2025 bez výpotku.")[
                "priors"
            ]
        )
        == 2
    )


def test_a_day_and_month_copied_into_next_years_report_is_the_same_day(review):
    line = "CT plic 4.8. v Lipově: regrese."
    result = review(report("a", line, day="2024-09-01"), report("b", line, day="2025-09-01"))
    assert asked_for(result) == [("CT", "2024-08-04")]


@pytest.mark.parametrize(
    ("heading", "more", "facility"),
    [
        ("Nemocnice Lipov, a.s.\nInterní oddělení\n", {}, "T_LIPOV"),
        ("PROPOUŠTĚCÍ ZPRÁVA\nChirurgie\nNemocnice Bukov\n\n", {}, "T_BUKOV"),
        ("Ambulance\nOdeslán z Nemocnice Lipov\n", {}, "T_HOME"),
        ("", {"custodian": {"display": "Nemocnice Bukov"}}, "T_BUKOV"),
        ("Onkologická ambulance\n", {}, "T_HOME"),
    ],
)
def test_here_is_where_the_report_was_written(review, heading, more, facility):
    result = review(report("d", f"{heading}CT hrudníku u nás 2.12.2025: progrese.", **more))
    assert asked_for(result, "facility") == [(facility,)]


def test_our_own_insurers_lines_join_our_studies(review):
    lines = [
        claim(f"e{n}", code, "2025-08-12", "Nemocnice Domov")
        for n, code in enumerate(["CT hrudníku", "CT s kontrastem"])
    ]
    assert [prior["sources"] for prior in review(HELD, *lines)["priors"]] == [["study", "insurer"]]


def test_a_booking_elsewhere_whose_day_has_passed_is_shown_unless_it_fell_through(review):
    booked = report("b", "CT plic objednáno na 12.11.2025 v Lipově.", day="2025-10-01")
    assert len(review(booked, HELD)["unexplained"]) == 1
    assert review(booked, HELD, "Na CT se nedostavila.")["state"] == "cleared"


def test_a_passage_that_is_copied_is_one_item_with_one_id(review):
    line = "CT plic objednáno na 12.11.2025 v Lipově."
    first, again = (
        report("a", line, day="2025-10-01"),
        report("b", f"Kontrola. {line.upper()}", day="2025-10-20"),
    )
    assert review(first, again)["unexplained"] == review(first)["unexplained"] != []


def test_an_empty_chart_does_not_clear(review):
    result = review(cancer())
    assert (result["state"], [item["kind"] for item in result["open"]]) == ("escalated", ["nothing-read"])


def test_the_newest_exam_of_the_ordered_modality_is_kept(review):
    newer = [study(f"s{month}", "CT břicha a pánve", f"2025-{month}-01") for month in ("06", "11")]
    result = review("MR pánve 3.2.2024 v Lipově: tumor.", *newer, trigger=order("MR rekta"))
    assert asked_for(result) == [("MR", "2024-02-03")]


def test_a_planning_ct_takes_no_diagnostic_exams_place(review):
    planning = study("p", "CT hrudníku pro plánování RT", "2026-02-20")
    result = review("CT hrudníku 3.2.2025 v Lipově: tumor.", HELD, planning)
    assert (kept(result), [item["kind"] for item in result["open"]]) == (
        ["2025-08-12", "2025-02-03"],
        ["missing"],
    )


TWO_NEWER = [HELD, study("s2", "CT hrudníku", "2025-12-01")]


@pytest.mark.parametrize(
    "parts",
    [
        ["Výchozí CT plic 3.2.2024 v Lipově: tumor 40 mm."],
        ["Baseline chest CT 2/3/24 at Elm Valley Hospital: 4 cm mass."],
        ["CT plic 3.2.2024 v Lipově: tumor.", "Oproti vstupnímu CT regrese."],
        ["CT plic 3.2.2024 v Lipově: recidiva v hilu.", cancer(day="2020-05-01")],
        [
            "CT plic 3.2.2024 v Lipově: ložiska.",
            cancer(day="2020-05-01"),
            cancer("C78.0", "2024-02-20", id="c2"),
        ],
    ],
)
def test_a_stated_baseline_and_a_relapses_are_kept(review, parts):
    assert asked_for(review(*parts, *TWO_NEWER), "date", "baseline") == [("2024-02-03", True)]


def test_an_old_exam_that_found_no_relapse_is_no_baseline(review):
    assert (
        review("CT plic 3.2.2024 v Lipově bez recidivy.", cancer(day="2020-05-01"), *TWO_NEWER)["state"]
        == "cleared"
    )


@pytest.mark.parametrize(
    ("ordered", "prior"),
    [("MR bederní páteře", "PET/CT trupu"), ("Celotělové low-dose CT", "MR hrudní páteře")],
)
def test_whole_body_exams_compare_with_bones_and_spine(review, ordered, prior):
    assert kept(review(study("s", prior, "2025-05-05"), trigger=order(ordered))) == ["2025-05-05"]


def test_a_guess_at_the_region_keeps_a_prior_and_takes_no_others_place(review):
    texts = "CT hrudníku 3.2.2025 v Bukově: tumor.", "CT 4.12.2025 v Lipově: PD."
    assert kept(review(*texts, HELD, cancer(day="2020-01-01"))) == ["2025-12-04", "2025-08-12", "2025-02-03"]
