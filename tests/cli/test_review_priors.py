"""`overread review priors` and `overread show`, as the public contract has them."""

import json

import pytest

from tests.support.command import json_lines, overread
from tests.support.hospital import (
    CHEST_IN_LIPOV,
    FACILITIES,
    bundle,
    cancer,
    order,
    patient,
    report,
    save,
    study,
)
from tests.support.needs import shared_data


@pytest.fixture
def files(tmp_path):
    (tmp_path / "facilities.csv").write_text(FACILITIES, encoding="utf-8")
    save(tmp_path / "case.json", patient(), order(), cancer(), report("d1", CHEST_IN_LIPOV))
    return tmp_path


def test_the_result_has_the_contracts_fields_and_nothing_is_kept(files):
    result = overread("review", "priors", "case.json", "--facilities", "facilities.csv", "--json", cwd=files)
    (case,) = json_lines(result)
    expected = {
        "trigger": "ServiceRequest/t1",
        "patient": "Patient/p1",
        "state": "flagged",
        "cached": False,
        "fallback": False,
    }
    assert case.items() >= expected.items()
    (prior,) = case["priors"]
    expected = {
        "sources": ["mention"],
        "study": None,
        "modality": "CT",
        "date": "2025-09-12",
        "facility": "T_LIPOV",
    }
    assert (
        prior.items()
        >= (expected | {"availability": "missing", "label": "relevant", "guideline": None}).items()
    )
    assert (prior["source_sentence"], 3 <= len(prior["steps"]) <= 5) == (CHEST_IN_LIPOV, True)
    expected = {
        "report": "DocumentReference/d1",
        "status": "done",
        "place": "v Lipově",
        "facility": "T_LIPOV",
    }
    assert case["mentions"][0].items() >= expected.items()
    assert (result.returncode, sorted(path.name for path in files.iterdir())) == (
        0,
        ["case.json", "facilities.csv"],
    )


def test_bad_lines_are_named_and_the_others_run_without_mixing(files):
    lines = [
        json.dumps(bundle(patient(), order(), study("s1", "CT hrudníku", "2025-01-01"))),
        '{"resourceType": "Bundle", ',
        json.dumps(bundle(order(subject="nobody"))),
        json.dumps(bundle(patient(), order())),
    ]
    (files / "many.jsonl").write_text("\n".join(lines), encoding="utf-8")
    result = overread("review", "priors", "many.jsonl", "absent.json", "--json", cwd=files)
    assert (result.returncode, [len(case["priors"]) for case in json_lines(result)]) == (2, [1, 0])
    named = [line.split(": ")[1] for line in result.stderr.splitlines()]
    assert named == ["many.jsonl, line 2", "many.jsonl, line 3", "absent.json"]


@pytest.mark.parametrize("option", ["--policy", "--facilities", "--learned"])
def test_a_file_that_is_not_there_is_named(files, option):
    result = overread("review", "priors", "case.json", option, "nothing.here", cwd=files)
    assert (result.returncode, result.stdout, "nothing.here" in result.stderr) == (2, "", True)


def test_with_a_data_folder_the_second_run_is_cached_and_show_prints_it(files):
    runs = [
        json_lines(overread("review", "priors", "case.json", "--data", "d", "--json", cwd=files))[0]
        for _ in "12"
    ]
    assert [run.pop("cached") for run in runs] == [False, True]
    assert runs[0] == runs[1]
    assert runs[0]["case"] in overread("show", "--data", "d", cwd=files).stdout
    assert "Lipov" in overread("show", "ServiceRequest/t1", "--data", "d", cwd=files).stdout
    traces = json_lines(overread("show", runs[0]["case"][:6], "--trace", "--json", "--data", "d", cwd=files))
    assert [(trace["task"], trace["judge"]["name"]) for trace in traces] == [
        ("verdicts", "built-in"),
        ("mentions", "built-in"),
    ]


def test_a_history_of_two_hundred_priors_keeps_the_cap(files):
    studies = [study(f"s{n}", "CT hrudníku", f"{2008 + n // 12}-{n % 12 + 1:02}-03") for n in range(200)]
    save(files / "long.json", patient(), order(), cancer(day="2019-05-01"), *studies)
    (case,) = json_lines(overread("review", "priors", "long.json", "--json", cwd=files))
    relevant = [prior["date"] for prior in case["priors"] if prior["label"] == "relevant"]
    assert (len(case["priors"]), relevant) == (200, ["2024-08-03", "2024-07-03", "2019-05-03"])


def test_synthea_bundles_with_an_order_added(tmp_path):
    expected = []
    for path in sorted(shared_data("formats", "synthea").glob("*.json")):
        content = json.loads(path.read_text(encoding="utf-8"))
        entries = content["entry"]
        subject = next(
            entry["fullUrl"] for entry in entries if entry["resource"]["resourceType"] == "Patient"
        )
        expected.append(sum(entry["resource"]["resourceType"] == "ImagingStudy" for entry in entries))
        entries.append({"resource": order("CT chest") | {"subject": {"reference": subject}}})
        (tmp_path / path.name).write_text(json.dumps(content), encoding="utf-8")
    result = overread("review", "priors", *sorted(tmp_path.iterdir()), "--json")
    cases = json_lines(result)
    assert (result.returncode, [sum(bool(prior["study"]) for prior in case["priors"]) for case in cases]) == (
        0,
        expected,
    )
    assert all(case["index_date"] and not case["unreadable"] for case in cases)
