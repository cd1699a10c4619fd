"""The tool loop and every provider, over HTTP."""

import json
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from overread.domain.errors import BadInput, JudgeFailed
from overread.domain.trace import Hit, Trace
from overread.judges.budget import BudgetSpent, Usage
from overread.judges.model import Models
from overread.judges.prompting import record, string
from overread.judges.tools import Tool
from overread.settings.model import ModelSettings
from tests.support.model_server import PROVIDERS, SERVED_BY, Fail, ModelServer, Say
from tests.support.needs import ROOT
from tests.support.patience import PATIENCE

SCHEMA = record(vote=string(10))
YES = {"vote": "yes"}
SEARCH = Say(calls=[("search", {"query": "CT"})])
TOOLS = [Tool("search", "Search.", lambda query: [Hit(source="DocumentReference/d1", text=f"found {query}")])]

# With reasoning, `openai` and `azure` speak the Responses API.
WIRES = [(provider, {}) for provider in PROVIDERS] + [
    (provider, {"name": "o3", "model_reasoning": "low"}) for provider in ("openai", "azure")
]
every_wire = pytest.mark.parametrize(("provider", "options"), WIRES)
pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated")


@pytest.fixture(autouse=True)
def no_provider_variables(monkeypatch):
    for name in ("OPENAI", "AZURE_OPENAI", "ANTHROPIC", "GOOGLE", "GEMINI"):
        for ending in ("API_KEY", "BASE_URL", "ENDPOINT"):
            monkeypatch.delenv(f"{name}_{ending}", raising=False)


def vote(answer):
    if not isinstance(answer, dict) or "vote" not in answer:
        raise ValueError("there is no vote")
    return answer["vote"]


def ask(model, **options):
    """The answer or the failure, and the trace."""
    trace = Trace(task="council", judge=model.identity)
    try:
        return model.ask(
            system="Fixed.", user="Case.", schema=SCHEMA, parse=vote, trace=trace, **options
        ), trace
    except JudgeFailed as failure:
        return failure, trace


@every_wire
def test_tool_rounds_reasoning_and_usage(provider, options):
    with ModelServer(Say(calls=SEARCH.calls, reasoning="Look first."), SEARCH, YES) as server:
        answer, trace = ask(server.models(provider, **options).default(), tools=TOOLS)
    assert answer.value == "yes"
    assert [(step.round, step.query, len(step.hits)) for step in trace.steps] == [(1, "CT", 1), (2, "CT", 1)]
    assert (trace.calls, trace.input_tokens, trace.output_tokens) == (3, 300, 60)
    assert (trace.reasoning, trace.served_by, trace.answer) == ("Look first.", SERVED_BY, YES)
    assert (trace.system_prompt, trace.input, trace.raw_output) == ("Fixed.", "Case.", [json.dumps(YES)])
    first, _, last = server.requests
    assert (first.system, first.user, first.tools) == ("Fixed.", "Case.", ["search"])
    assert first.schema["required"] == ["vote"]
    assert "found CT" in last.text
    assert "DocumentReference" not in last.text


@every_wire
def test_after_six_rounds_the_tools_are_withdrawn(provider, options):
    with ModelServer(lambda asked: SEARCH if asked.tools else YES) as server:
        answer, trace = ask(server.models(provider, **options).default(), tools=TOOLS)
    assert (answer.value, len(trace.steps)) == ("yes", 6)
    assert [bool(asked.tools) for asked in server.requests] == [True] * 6 + [False]


@every_wire
def test_a_refusal_a_filter_or_a_cut_off_is_never_an_answer(provider, options):
    causes = {"refusal": "refused", "filter": "filter", "length": "cut off"}
    with ModelServer(*(Say(YES, stop=stop) for stop in causes)) as server:
        model = server.models(provider, **options).default()
        for cause in causes.values():
            failure, trace = ask(model)
            assert cause in str(failure)
            assert (failure.away, trace.error, trace.calls) == (False, str(failure), 1)


@every_wire
def test_errors_are_not_retried_and_repeat_nothing(provider, options):
    statuses = {400: False, 401: False, 404: False, 429: True, 500: True, 503: True}
    with ModelServer(*(Fail(status, "Nováková sk-secret") for status in statuses)) as server:
        model = server.models(provider, model_key="sk-secret", **options).default()
        for status, away in statuses.items():
            failure, trace = ask(model)
            assert str(status) in str(failure)
            assert failure.away == trace.away == away
            assert "Nováková" not in str(failure)
            assert "sk-secret" not in str(failure)
    assert len(server.requests) == len(statuses)
    assert any("sk-secret" in value for value in server.requests[0].headers.values())


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_body_that_is_no_reply(provider):
    bodies = (b"<html>Proxy</html>", b"{}", b'{"choices": []}', b"[1]")
    with ModelServer(*(Fail(200, body=body) for body in bodies)) as server:
        model = server.models(provider).default()
        assert all(isinstance(ask(model)[0], JudgeFailed) for _ in bodies)


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("slow", [Say(YES, delay=60), Say(YES, trickle=True)])
def test_a_model_that_hangs_or_trickles(provider, slow):
    with ModelServer(slow) as server:
        failure, _ = ask(server.models(provider, model_timeout=0.2).default())
    assert failure.away
    assert "within 0.2 s" in str(failure)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_server_that_is_down(provider):
    with socket.socket() as unused, ModelServer(YES) as server:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        failure, _ = ask(server.models(provider, model_url=url).default())
    assert failure.away
    assert "could not be reached" in str(failure)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_confidence_comes_only_from_logprobs(provider):
    with ModelServer(Say(YES, logprobs={"yes": 0.75}), YES) as server:
        model = server.models(provider).default()
        given, dropped = (ask(model, logprobs=True)[0].confidence("yes") for _ in range(2))
    assert given == (None if provider == "anthropic" else pytest.approx(0.75))
    assert dropped is None


@pytest.mark.parametrize("complaint", ["logprobs are not supported", "Bad request"])
@pytest.mark.parametrize("provider", ["openai-compatible", "google"])
def test_refused_logprobs_are_not_asked_for_again(provider, complaint):
    with ModelServer(lambda asked: Fail(400, complaint) if asked.logprobs else YES) as server:
        model = server.models(provider).default()
        assert [ask(model, logprobs=True)[0].value for _ in range(2)] == ["yes", "yes"]
    assert [asked.logprobs for asked in server.requests] == [True, False, False]


def test_a_403_for_logprobs_is_tried_without_them_and_a_wrong_key_is_still_named():
    forbidden = Fail(403, "You are not allowed to request logprobs from this model")
    with ModelServer(lambda asked: forbidden if asked.logprobs else YES) as server:
        assert ask(server.models("openai").default(), logprobs=True)[0].value == "yes"
    with ModelServer(Fail(403)) as server:
        assert "check the key" in str(ask(server.models("openai").default(), logprobs=True)[0])


@every_wire
def test_nothing_is_sent_during_a_long_retry_after(provider, options):
    with ModelServer(Fail(429, retry_after="30"), YES) as server:
        model = server.models(provider, **options).default()
        assert [ask(model)[0].away for _ in range(5)] == [True] * 5
    assert len(server.requests) == 1


def test_a_short_retry_after_is_waited_out_once():
    times = []
    with ModelServer(lambda _: times.append(time.monotonic()) or Fail(429, retry_after="1")) as server:
        assert ask(server.models().default())[0].away
    first, second = times
    assert second - first >= 1


@pytest.mark.parametrize("provider", ["azure", "openai"])
def test_the_reasoning_effort_reaches_a_deployment_of_any_name(provider):
    with ModelServer(YES) as server:
        ask(server.models(provider, name="radiologie-prod", model_reasoning="high").default())
    assert server.requests[0].body["reasoning"]["effort"] == "high"


@pytest.mark.parametrize("effort", ["low", "medium", "high"])
@pytest.mark.parametrize("name", ["claude-sonnet-4-5", "behind-a-gateway"])
def test_anthropics_thinking_leaves_room_for_the_whole_answer(name, effort):
    with ModelServer(YES) as server:
        ask(server.models("anthropic", name=name, model_reasoning=effort).default(), max_tokens=1000)
    body = server.requests[0].body
    assert body["max_tokens"] - body["thinking"]["budget_tokens"] >= 1000


def test_a_server_that_refuses_a_schema_beside_tools():
    def llama(asked):
        if asked.tools and asked.schema:
            return Fail(500, "Cannot use custom grammar constraints with tools.")
        return YES if asked.schema else "I vote yes." if "found CT" in asked.text else SEARCH

    with ModelServer(llama) as server:
        answer, trace = ask(server.models().default(), tools=TOOLS)
    assert (answer.value, len(trace.steps)) == ("yes", 1)
    assert "First call the search tools" in server.requests[1].user
    assert trace.input == server.requests[1].user


def test_a_free_answer_beside_tools_does_not_use_up_the_repair():
    with ModelServer("I vote no.", "Still no JSON.", YES) as server:
        answer, trace = ask(server.models(model_schema_with_tools=False).default(), tools=TOOLS)
    assert (answer.value, trace.raw_output[0]) == ("yes", "I vote no.")
    assert [bool(asked.schema) for asked in server.requests] == [False, True, True]
    assert ['"vote":' in asked.body.get("stop", ()) for asked in server.requests] == [True, False, False]
    assert "I vote no." not in server.requests[-1].text


@pytest.mark.parametrize(
    ("banner", "options"),
    [
        ("llama.cpp", {}),
        ("other", {"model_schema_with_tools": False}),
        ("other", {"provider": "google", "name": "gemini-2.5-flash"}),
    ],
)
def test_schema_and_tools_go_apart_where_together_they_fail_silently(banner, options):
    with ModelServer(YES, banner=banner) as server:
        model = server.models(**options).default()
        assert ask(model, tools=TOOLS)[0].value == "yes"
    assert (server.requests[-1].schema, server.requests[-1].tools) == (None, ["search"])


def test_a_server_with_neither_tools_nor_schemas():
    def bare(asked):
        if asked.tools or asked.schema:
            return Fail(400, "does not support tools" if asked.tools else "unknown field response_format")
        call = '<think>Hm.</think><tool_call>{"name": "search", "arguments": {"query": "CT"}}</tool_call>'
        return f"```json\n{json.dumps(YES)}\n```" if "found CT" in asked.text else call

    with ModelServer(bare) as server:
        model = server.models().default()
        answer, trace = ask(model, tools=TOOLS)
        assert (answer.value, trace.steps[0].query, trace.reasoning) == ("yes", "CT", "Hm.")
        assert "- search: Search." in trace.input
        server.script = [lambda asked: bare(asked) if asked.schema else YES]
        assert ask(model)[0].value == "yes"


def test_an_answer_made_up_after_written_calls_is_neither_taken_nor_sent_back():
    call = '<tool_call>\n{"name": "search", "arguments": {"query": "CT"}}\n</tool_call>\n'
    with ModelServer(call * 2 + '{"vote": "invented"}\n</tool_call>', YES) as server:
        answer, trace = ask(server.models().default(), tools=TOOLS)
    assert (answer.value, len(trace.steps)) == ("yes", 2)
    assert "invented" in trace.raw_output[0]
    assert "invented" not in server.requests[1].text


def test_an_output_limit_that_is_too_high_for_the_model():
    with ModelServer(
        lambda asked: Fail(400, "max_tokens is too large") if "max_tokens" in asked.body else YES
    ) as s:
        assert ask(s.models().default())[0].value == "yes"


def test_a_reply_without_its_bookkeeping():
    call = {"function": {"name": "search", "arguments": {"query": "CT"}}}
    messages = ({"tool_calls": [call]}, {"content": json.dumps(YES)})
    bodies = (json.dumps({"choices": [{"message": message}]}).encode() for message in messages)
    with ModelServer(*(Fail(200, body=body) for body in bodies)) as server:
        answer, trace = ask(server.models().default(), tools=TOOLS)
    assert (answer.value, trace.steps[0].query) == ("yes", "CT")
    assert trace.input_tokens > 0


def test_wrong_calls_are_answered_and_recorded():
    calls = [
        ("search", {"query": "CT", "patient": "Patient/other"}),
        ("search", '{"query": '),
        ("erase", {"query": "x"}),
    ]
    with ModelServer(Say(calls=calls + [("search", {"query": "MR"})] * 7), YES) as server:
        answer, trace = ask(server.models().default(), tools=TOOLS)
    assert answer.value == "yes"
    assert [bool(step.hits) for step in trace.steps] == [True, False, False] + [True] * 5 + [False] * 2
    assert all(step.hits or step.error for step in trace.steps)
    assert [message["role"] for message in server.requests[1].body["messages"]].count("tool") == 10


@pytest.mark.parametrize("bad", ["", "Sorry.", '{"vote": ', {"other": 1}, "<think>and on", "\ud83d", SEARCH])
def test_one_repair_and_no_more(bad):
    with ModelServer(bad, YES, bad) as server:
        model = server.models().default()
        answer, repaired = ask(model)
        failure, failed = ask(model)
    assert (answer.value, repaired.calls, repaired.error) == ("yes", 2, None)
    assert "cannot be used" in server.requests[1].text
    assert (failure.away, failed.calls) == (False, 2)
    assert Trace.model_validate_json(failed.model_dump_json()) == failed


def test_a_model_that_only_ever_searches():
    with ModelServer(SEARCH) as server:
        failure, trace = ask(server.models().default(), tools=TOOLS)
    assert isinstance(failure, JudgeFailed)
    assert (len(trace.steps), trace.calls) == (6, 8)


def test_all_models_share_one_cap():
    together = threading.Barrier(3, timeout=PATIENCE)

    def when_three_are_open(_asked):
        together.wait()
        return Say(YES, delay=0.05)

    with ModelServer(when_three_are_open) as server, ThreadPoolExecutor(12) as pool:
        models = server.models(model_concurrency=3)
        answers = pool.map(ask, [models.default(), models.named("openai-compatible:other")] * 6)
        assert [answer.value for answer, _ in answers] == ["yes"] * 12
    assert server.most_open == 3


@pytest.mark.parametrize("cap", [{"calls": 2}, {"tokens": 200}])
def test_the_budget_stops_requests(cap):
    with ModelServer(SEARCH) as server:
        models = server.models()
        models.budget.cap(**cap)
        failure, trace = ask(models.default(), tools=TOOLS)
    assert isinstance(failure, BudgetSpent)
    assert (models.budget.used, len(server.requests), trace.calls) == (Usage(2, 200, 40), 2, 2)


def test_closing_ends_an_open_request():
    arrived = threading.Event()
    with ModelServer(lambda _: arrived.set() or Say(YES, delay=600)) as server, ThreadPoolExecutor() as pool:
        models = server.models()
        pending = pool.submit(ask, models.default())
        assert arrived.wait(PATIENCE)
        models.close()
        assert pending.result()[0].away


def test_a_key_goes_only_to_its_own_server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv("SECOND_KEY", "second")
    with ModelServer(YES) as first, ModelServer(YES) as second:
        models = first.models(model_key="first")
        models.default().ping()
        models.named("openai-compatible:b", url=second.url()).ping()
        models.named("openai-compatible:b", url=second.url(), key_env="SECOND_KEY").ping()
        models.named("openai:b", url=second.url()).ping()
    keys = [asked.headers["authorization"].split()[1] for asked in first.requests + second.requests]
    assert keys == ["first", "none", "second", "for-openai"]


def test_anthropic_is_told_to_cache_the_fixed_part():
    with ModelServer(YES) as server:
        ask(server.models("anthropic").default())
    assert server.requests[0].body["system"][0]["cache_control"]["type"] == "ephemeral"


@pytest.mark.parametrize(
    ("provider", "given", "path"),
    [
        ("openai-compatible", "", "/v1/chat/completions"),
        ("openai-compatible", "/api/chat/completions", "/api/chat/completions"),
        ("azure", "/", "/openai/deployments/scripted/chat/completions?api-version=2024-10-21"),
        ("azure", "/openai/v1/", "/openai/v1/chat/completions"),
        ("anthropic", "/v1", "/v1/messages"),
        ("google", "/v1beta", "/v1beta/models/scripted:generateContent"),
    ],
)
def test_base_urls_as_people_write_them(provider, given, path):
    with ModelServer(YES) as server:
        server.models(provider, model_url=f"http://127.0.0.1:{server.server_port}{given}").default().ping()
    assert server.requests[0].path == path


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model": "llama3"}, "PROVIDER:NAME"),
        ({"model": "olama:x"}, "no model provider 'olama'"),
        ({"model": "openai-compatible:x"}, "OVERREAD_MODEL_URL"),
        ({"model": "anthropic:x"}, "ANTHROPIC_API_KEY"),
        ({"model": "openai-compatible:x", "model_url": "localhost:8080"}, "must look like"),
    ],
)
def test_wrong_settings_are_named_before_any_request(settings, cause):
    with pytest.raises(BadInput, match=cause):
        Models(ModelSettings(**settings)).default()


def test_only_a_local_server_counts_as_free():
    with ModelServer(YES) as server:
        assert [server.models(provider).default().paid for provider in PROVIDERS] == [False] + [True] * 4


def test_a_provider_registers_by_entry_point(tmp_path, monkeypatch):
    example = (ROOT / "docs" / "models.md").read_text(encoding="utf-8").split("```python")[1].split("```")[0]
    (tmp_path / "site_provider.py").write_text(example)
    info = tmp_path / "site_provider-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: site-provider\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[overread.providers]\nsite = site_provider:GATEWAY\n")
    monkeypatch.syspath_prepend(tmp_path)
    with ModelServer(YES) as server:
        assert ask(server.models("site", model_url=server.url()).default())[0].value == "yes"


def test_no_provider_library_is_imported_without_a_model():
    program = (
        "import sys, overread.priors.model_judge\n"
        "from overread.judges.model import Models, ModelSettings\n"
        "assert Models(ModelSettings()).default() is None\n"
        "assert not {'pydantic_ai', 'openai', 'anthropic', 'google.genai'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
