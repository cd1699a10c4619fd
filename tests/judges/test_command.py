"""`command:NAME`, with real programs."""

import json
import os
import sys
from contextlib import closing
from pathlib import Path

import pytest

from overread.domain.errors import BadInput, JudgeFailed
from overread.domain.trace import Hit, Trace
from overread.judges.model import Models
from overread.judges.prompting import record
from overread.judges.tools import Tool
from overread.settings.model import ModelSettings
from tests.support.serving import eventually

SEARCHING = """
import json, sys
prompt = sys.stdin.buffer.read().decode()
if "<tool_response>" in prompt:
    print(json.dumps({"prompt": prompt}))
else:
    print('<tool_call>{"name": "search_reports", "arguments": {"query": "CT"}}</tool_call>')
"""
REPORTING = """
import json, os, sys
print(json.dumps({"arguments": sys.argv[1:], "variables": list(os.environ), "files": os.listdir()}))
"""


def own(script, *arguments, **more):
    commands = {"own": [sys.executable, "-I", "-S", "-c", script, *map(str, arguments)]}
    return ModelSettings(model="command:own", model_commands=commands, **more)


def ask(settings, user="Kde je CT hrudníku?", **more):
    with closing(Models(settings)) as models:
        model = models.default()
        trace = Trace(task="test", judge=model.identity)
        asked = {"system": "You judge.", "user": user, "schema": record(), "trace": trace}
        return model.ask(parse=lambda value: value, **asked, **more), trace


def test_a_program_searches_by_writing_calls_and_has_no_confidence():
    tool = Tool("search_reports", "The reports.", lambda query: [Hit(source="r", text=f"{query} v Lipově")])
    answer, trace = ask(own(SEARCHING), tools=[tool], logprobs=True)
    prompt = answer.value["prompt"]
    assert prompt.startswith("You judge.\n\nKde je CT hrudníku?") and "CT v Lipově" in prompt
    assert (answer.confidence("prompt"), trace.calls, trace.judge.name) == (None, 2, "command:own")


def test_it_gets_no_shell_no_settings_and_an_empty_folder_and_need_not_read_its_input(monkeypatch):
    monkeypatch.setenv("OVERREAD_FHIR_PASSWORD", "secret")
    seen = ask(own(REPORTING, "$HOME; *"), user="x" * 500_000)[0].value
    assert (seen["arguments"], seen["files"]) == (["$HOME; *"], [])
    assert "PATH" in seen["variables"] and "OVERREAD_FHIR_PASSWORD" not in seen["variables"]


def test_the_time_limit_ends_the_program_and_what_it_started(tmp_path):
    script = (
        "import os, sys, time\nos.fork() or open(sys.argv[1], 'w').write(str(os.getpid()))\ntime.sleep(99)"
    )
    with pytest.raises(JudgeFailed, match="took over 2 s") as failed:
        ask(own(script, tmp_path / "child", model_timeout=2))
    assert failed.value.away

    def ended():
        try:
            return ") Z" in Path(f"/proc/{(tmp_path / 'child').read_text()}/stat").read_text()
        except OSError:
            return True

    eventually(ended)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("import sys; print('{}'); sys.exit(sys.stdin.read())", "ended with status 1$"),
        ("while True: print('x' * 100_000)", "wrote more than"),
        ("print('Please log in.')", "no usable answer"),
    ],
)
def test_a_program_that_fails_gives_no_answer(script, cause):
    with pytest.raises(JudgeFailed, match=cause):
        ask(own(script))


@pytest.mark.parametrize(
    ("name", "cause"), [("other", "add it to model_commands"), ("gone", "not a program")]
)
def test_an_unknown_program_is_refused_at_the_start(tmp_path, name, cause):
    settings = ModelSettings(model=f"command:{name}", model_commands={"gone": [str(tmp_path / "gone")]})
    with pytest.raises(BadInput, match=cause):
        Models(settings).default()


def test_the_preset_turns_the_programs_own_tools_off(tmp_path, monkeypatch):
    stand_in = tmp_path / "claude"
    stand_in.write_text(f"#!{os.path.realpath(sys.executable)} -IS\n{REPORTING}")
    stand_in.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))  # so that no real one can be found
    seen = ask(ModelSettings(model="command:claude"))[0].value
    assert '"--tools", "", "--strict-mcp-config"' in json.dumps(seen["arguments"])
    assert "CLAUDE_CODE_DISABLE_ATTACHMENTS" in seen["variables"]
