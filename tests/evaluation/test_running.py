"""Interruptions, budgets, and asking before a paid model is called."""

import os
import pty
import subprocess
import sys
import threading
import time

import pytest

from overread.evaluation import running
from tests.support.evaluating import PASS, prose, seat
from tests.support.model_server import Fail, ModelServer, Say
from tests.support.patience import PATIENCE
from tests.support.questions import write_lines


@pytest.fixture
def cases(tmp_path):
    return write_lines(tmp_path / "d.jsonl", [prose(n) for n in range(6)])


def journals(tmp_path):
    return list((tmp_path / "cache").rglob("*.jsonl"))


def start(*args, **more):
    return subprocess.Popen([sys.executable, "-m", "overread", *map(str, args)], **more)


def test_a_killed_run_resumes_past_a_torn_line(cli, cases, tmp_path, monkeypatch):
    monkeypatch.setenv("OVERREAD_MODEL_CONCURRENCY", "1")
    hanging = threading.Event()
    with ModelServer(PASS, PASS, PASS, lambda _: hanging.set() or Say(PASS, delay=600), PASS) as server:
        process = start("eval", cases, *seat(server))
        assert hanging.wait(PATIENCE)
        (journal,) = journals(tmp_path)
        while journal.read_bytes().count(b"\n") < 3:
            time.sleep(0.01)
        process.kill()
        process.wait()
        journal.write_bytes(journal.read_bytes()[:-9])
        done = cli("eval", cases, "--json", *seat(server))
    assert (done.json["resumed"], done.json["calls"], done.counts("accuracy")) == (2, 4, (6, 6))
    assert journals(tmp_path) == []


def test_a_budget_stops_the_run_and_no_case_is_paid_for_twice(cli, cases):
    with ModelServer(PASS) as server:
        command = "eval", cases, "--json", *seat(server)
        stopped = cli(*command, "--max-calls", 2)
        assert (stopped.code, stopped.out, "after 2 of 6" in stopped.err) == (3, "", True)
        assert "after 4 of 6" in cli(*command, "--max-tokens", 240).err
        done = cli(*command, "--max-calls", 2)
    assert (done.code, done.counts("failed"), len(server.requests)) == (0, (0, 6), 6)


def test_a_run_never_resumes_under_another_judge_pack_or_data(cli, cases):
    with ModelServer(PASS) as server:
        command = "eval", cases, "--json", *seat(server)
        cli(*command, "--max-calls", 2)
        assert cli(*command, "--model", "openai-compatible:other").json["resumed"] == 0
        assert cli(*command, "--pack", "clinical-note").json["resumed"] == 0
        write_lines(cases, [prose(n, defective=n == 0) for n in range(6)])
        assert cli(*command).json["resumed"] == 0
        write_lines(cases, [prose(n) for n in range(6)])
        assert cli(*command, "--fresh").json["resumed"] == 0


def test_both_sides_of_a_diff_share_one_budget(cli, cases):
    with ModelServer(PASS) as server:
        command = "eval", "diff", cases, "--after", "model=openai-compatible:other", *seat(server)
        assert (cli(*command, "--max-calls", 8).code, len(server.requests)) == (3, 8)
        assert (cli(*command).code, len(server.requests)) == (0, 12)


def test_an_outage_counts_as_failed_and_is_asked_again(cli, cases, monkeypatch):
    with ModelServer(lambda asked: Fail(503) if "Visit x:" in asked.user else PASS) as server:
        command = "eval", cases, "--json", *seat(server)
        done = cli(*command)
        assert (done.counts("accuracy"), done.counts("failed")) == ((5, 6), (1, 6))
        monkeypatch.setattr(running, "AWAY_IN_A_ROW", 1)
        assert "found the model away" in cli(*command).err
        server.script = [PASS]
        done = cli(*command)
    assert (done.json["resumed"], done.counts("accuracy")) == (5, (6, 6))


def test_a_paid_model_is_not_called_without_consent(cli, cases):
    with ModelServer(PASS) as server:
        command = "eval", cases, *seat(server, "openai")
        refused = cli(*command)
        assert (refused.code, server.requests) == (2, [])
        assert ("about 6 calls" in refused.err, "--yes" in refused.err) == (True, True)
        cli(*command, "--yes", "--max-calls", 4)
        assert "about 2 calls" in cli(*command, "--yes").err
    assert len(server.requests) == 6


@pytest.mark.parametrize(("typed", "code", "calls"), [(b"y\n", 0, 6), (b"\n", 3, 0)])
def test_on_a_terminal_it_asks(cli, cases, typed, code, calls):
    ours, theirs = pty.openpty()
    with ModelServer(PASS) as server:
        process = start("eval", cases, *seat(server, "openai"), stdin=theirs, stderr=subprocess.PIPE)
        os.write(ours, typed)
        said = process.communicate(timeout=PATIENCE)[1]
    os.close(ours)
    os.close(theirs)
    assert (process.returncode, b"Go on?" in said, len(server.requests)) == (code, True, calls)


def test_the_estimate_counts_a_passage_and_its_place(cli, tmp_path):
    (tmp_path / "f.csv").write_text("ae_title,name,city\nT,Nemocnice Lipov,Lipov\n")
    mentions = write_lines(tmp_path / "m.jsonl", [{"text": "CT hrudníku 9/2025 v Lipově.", "mentions": []}])
    with ModelServer(PASS) as server:
        refused = cli("eval", mentions, "--facilities", "f.csv", *seat(server, "openai"))
    assert ("about 2 calls" in refused.err, server.requests) == (True, [])
