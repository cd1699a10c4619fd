"""The Collector's actions from the command line."""

import json

import pytest
from typer.testing import CliRunner

from overread.cli import build
from overread.domain.errors import Conflict
from tests.support.hospital import missing_ct, open_case, order, outside, patient, report, study
from tests.support.passages import PASSAGE, SENTENCE, leave_unexplained


@pytest.fixture
def run(service):
    site = {"OVERREAD_FACILITIES": str(service.settings.facilities), "OVERREAD_LANGUAGE": "en"}

    def command(*args):
        arguments = [*map(str, args), "--data", str(service.settings.data), "--json"]
        result = CliRunner().invoke(build(), arguments, env=site, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return [json.loads(line) for line in result.stdout.splitlines()]

    return command


def test_a_case_worked_from_start_to_end(service, run, tmp_path):
    case = missing_ct(service)
    prior = outside(case)
    (tmp_path / "statement.csv").write_text(
        "date,provider,procedure\n2021-06-03,Nemocnice Bukov,RTG kolene\n"
    )
    steps = [
        (("take",), "flagged"),
        (("decide", prior, "not-relevant"), "cleared"),
        (("decide", prior, "withdraw"), "flagged"),
        (("rejudge", prior, "--note", "CT kolene"), "cleared"),
        (("restore", case.head[:10], prior), "flagged"),
        (("facility", prior, "T_BUKOV"), "flagged"),
        (("request", prior, "--text", "Prosíme."), "flagged"),
        (("settle", "missing", prior, "received", "--note", "CD"), "cleared"),
        (("add-statement", tmp_path / "statement.csv"), "cleared"),
        (("add-prior", "CT hrudníku", "--date", "2025-11"), "flagged"),
    ]
    for (action, *rest), state in steps:
        (after,) = run("case", action, case.id, *rest, "--by", "collector-c")
        assert (action, after["state"]) == (action, state)
    assert (len(after["priors"]), after["assignee"]) == (4, "collector-c")
    overrides = [record for record in run("show", case.id, "--history") if "llm-override" in record["tags"]]
    assert [record["author"] for record in overrides] == ["collector-c"] * len(steps)


def test_what_was_added_is_edited_and_taken_back(service, run, tmp_path):
    case = missing_ct(service).id
    (after,) = run("case", "add-prior", case, "CT hrudníku", "--date", "3.11.2025", "--place", "Horní Ves")
    record = after["added_priors"][0]["record"][:12]
    (after,) = run("case", "edit-prior", case, record, "--date", "10/2025", "--place", "")
    assert (after["priors"][0]["date"], after["priors"][0]["place"]) == ("2025-10", None)
    assert run("case", "take-back", case)[0]["priors"][0]["date"] == "2025-11-03"
    assert len(run("case", "take-back", case, record)[0]["priors"]) == 2

    (tmp_path / "a.csv").write_text("date,provider,procedure\n2021-06-03,Nemocnice Bukov,RTG kolene\n")
    (added,) = run("case", "add-statement", case, tmp_path / "a.csv")[0]["statements"]
    assert run("case", "omit-lines", case, added["record"], 1)[0]["statements"][0]["lines"] == []


def test_a_passage_is_printed_with_its_id_and_dealt_with(service, run, monkeypatch):
    leave_unexplained(monkeypatch)
    held = study("s1", "CT hrudníku", "2025-03-04")
    case = open_case(service, order(), patient(), held, report("d1", SENTENCE))
    printed = CliRunner().invoke(build(), ["show", case.id, "--data", str(service.settings.data)]).output
    assert (SENTENCE in printed, PASSAGE in printed) == (True, True)
    prior = case.active.priors.priors[0].candidate.id
    for action, state in ((["add"], "flagged"), (["join", prior], "cleared"), (["dismiss"], "cleared")):
        assert run("case", "passage", case.id, PASSAGE, *action)[0]["state"] == state
        assert [one["id"] for one in run("case", "take-back", case.id)[0]["unexplained"]] == [PASSAGE]


def test_a_stale_view_is_refused(service, run):
    case = missing_ct(service)
    run("case", "take", case.id, "--seen", case.head)
    with pytest.raises(Conflict):
        run("case", "decide", case.id, outside(case), "relevant", "--seen", case.head)


@pytest.mark.parametrize("command", [("ledger", "verify"), ("replay",), ("show",)])
def test_reading_the_ledger_needs_no_models_key(service, command):
    missing_ct(service)
    keyless = {"OVERREAD_MODEL": "anthropic:some-model", "ANTHROPIC_API_KEY": None}
    keyless |= {"OVERREAD_FACILITIES": str(service.settings.facilities), "OVERREAD_LANGUAGE": "en"}
    arguments = [*command, "--data", str(service.settings.data)]
    result = CliRunner().invoke(build(), arguments, env=keyless, catch_exceptions=False)
    assert result.exit_code == 0, result.output
