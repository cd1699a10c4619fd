import json

import pytest

from overread.documents.catalogue import Catalogue
from overread.evaluation.fitting import split
from overread.evaluation.importing import import_set
from tests.support.evaluating import PASS, objection, prose, seat
from tests.support.model_server import ModelServer, Say
from tests.support.questions import labelled, write_lines


@pytest.fixture
def cases(tmp_path):
    lines = [prose(n, defective=n % 2 == 0) for n in range(16)]
    for line in lines:
        line["source"] += " Rodné číslo 610407/1230."
    return write_lines(tmp_path / "d.jsonl", lines)


def role_of(folder, spec="core"):
    return Catalogue(folder).pack(spec).roles["fact-checker"]


def false_clears(result):
    return [result[side]["figures"]["false_clears"]["count"] for side in ("before", "after")]


def test_a_split_keeps_a_patient_on_one_side_and_defects_on_both(tmp_path):
    lines = [prose(n, defective=n < 4) | {"patient": n // 2} for n in range(20)]
    for seed in range(5):
        parts = split(import_set(write_lines(tmp_path / "d.jsonl", lines), print), 0.5, seed)
        fitting, held_out = ({case.group for case in part.cases} for part in (parts.fitting, parts.held_out))
        assert (len(fitting), len(held_out), fitting & held_out) == (5, 5, set())
        assert sum(case.defective for case in parts.held_out.cases) == 2


def test_examples_come_masked_from_the_fitting_part_and_make_a_new_version(cli, cases, tmp_path):
    def learner(asked):
        return objection("dragon") if "dragon" in asked.system and "dragon" in asked.user else PASS

    with ModelServer(learner) as server:
        command = "eval", "calibrate", cases, "--out", "packs", "--examples", 2, *seat(server)
        result = cli(*command, "--json").json
        assert "core/1.calibrated-2" in cli(*command).out
    assert (false_clears(result), result["after"]["setup"]["pack"]) == ([4, 0], "core@1.calibrated-1")
    examples = role_of(tmp_path / "packs", "core@1.calibrated-1").examples
    assert [(one.flag, one.quote) for one in examples] == [("unsupported-statement", "a famous dragon")] * 2
    held_out = split(import_set(cases, print), 0.5, 0).held_out.cases
    visits = {one.source.partition(":")[0] for one in examples}
    assert not visits & {case.subject.source.partition(":")[0] for case in held_out}
    assert not any("610407" in one.source for one in examples)
    assert role_of(tmp_path / "packs", "core@1").examples == ()


def test_a_threshold_parts_the_unsure_passes_from_the_sure(cli, cases, tmp_path):
    with ModelServer(
        lambda asked: Say(PASS, logprobs={"pass": 0.6 if "dragon" in asked.user else 0.9})
    ) as server:
        done = cli("eval", "calibrate", cases, "--out", "packs", "--examples", 0, "--json", *seat(server))
    assert role_of(tmp_path / "packs").pass_confidence == pytest.approx(0.75)
    assert (false_clears(done.json), done.json["after"]["figures"]["sound_cleared"]["value"]) == ([4, 0], 1)


def test_examples_that_do_harm_are_left_out(cli, cases, tmp_path):
    def contrary(asked):
        return objection("bread") if "A past case" in asked.system and "for fresh" in asked.user else PASS

    with ModelServer(contrary) as server:
        done = cli("eval", "calibrate", cases, "--out", "packs", "--examples", 1, *seat(server))
    assert (role_of(tmp_path / "packs").examples, "are left out" in done.out) == ((), True)
    assert "no token probabilities" in done.out


def test_a_stopped_calibration_writes_nothing_and_resumes(cli, cases, tmp_path):
    with ModelServer(PASS) as server:
        command = "eval", "calibrate", cases, "--out", "packs", *seat(server, "openai")
        assert (cli(*command, "--yes", "--max-calls", 30).code, (tmp_path / "packs").exists()) == (3, False)
        assert (cli(*command).code, len(server.requests)) == (2, 30)
        assert (cli(*command, "--yes").code, len(server.requests)) == (0, 32)


def test_checks_alone_have_nothing_to_calibrate(cli, cases):
    done = cli("eval", "calibrate", cases, "--out", "packs")
    assert (done.code, "no judge to calibrate" in done.err) == (2, True)


def test_priors_are_calibrated_into_a_learned_file(cli, tmp_path):
    lines = [labelled(f"p{n}", "CT hrudníku", ("RTG S+P", False), ("CT hrudníku", True)) for n in range(30)]
    command = "eval", "calibrate", write_lines(tmp_path / "p.jsonl", lines), "--out", "site.json", "--json"
    result = cli(*command).json
    assert [result[side]["figures"]["accuracy"]["value"] for side in ("before", "after")] == [0.5, 1]
    assert json.loads((tmp_path / "site.json").read_text(encoding="utf-8"))["labels"] == 30
    assert "never overwritten" in cli(*command).err
