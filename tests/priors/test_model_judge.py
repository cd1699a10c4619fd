import json

import pytest

from overread.domain.chart import Diagnosis, Facility, Report, Trigger
from overread.domain.errors import JudgeFailed
from overread.domain.priors import Candidate, Citation, Source
from overread.domain.trace import Hit, Trace
from overread.domain.values import Value
from overread.judges.tools import SEARCH_REPORTS, Tool
from overread.priors.judge import Proposal, Question
from overread.priors.model_judge import CHARACTERS_A_CALL, ModelJudge
from overread.priors.policy import load_policy
from tests.support.model_server import ModelServer, Say

SENTENCE = "CT hrudníku 3/2024 v Motole bez recidivy."
REPORT = Report(reference="DocumentReference/d1", title="Ambulantní zpráva", date="2025-01-10", text=SENTENCE)
MENTION = {
    "sentence": SENTENCE,
    "exam": "CT hrudníku",
    "modality": "CT",
    "date": "2024-03",
    "status": "done",
    "place": "v Motole",
}
SHORTLIST = [
    Facility(ae_title="MOTOL", name="FN Motol", phone="224 000 000"),
    Facility(ae_title="B", name="Brno"),
]
QUESTION = Question(
    trigger=Trigger(
        kind="exam",
        reference="ServiceRequest/t1",
        order="ORD-77",
        accession="ACC-88",
        description="CT hrudníku",
    ),
    diagnoses=[
        Diagnosis(reference="Condition/c1", text="Ca plic", date=date) for date in ("2024", "2023-05")
    ],
    index_date="2023-05",
    candidates=(
        Candidate(id="older", sources=(), study="ImagingStudy/s1", description="RTG S+P", date="2021-02-01"),
        Candidate(
            id="newer",
            sources=[Source(kind="mention", key="k", reference=REPORT.reference, text=SENTENCE)],
            date="2024-03",
            availability="missing",
        ),
    ),
    policy=load_policy("oncology"),
)


def verdict(id, **changes):
    return {"id": id, "label": "relevant", "reason": "Proto.", "steps": ["a", "b", "c"]} | changes


def one_each(asked):
    ids = asked.schema["properties"]["verdicts"]["items"]["properties"]["id"]["enum"]
    return {"verdicts": [verdict(id) for id in ids]}


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def judge(server):
    return ModelJudge(server.models().default())


@pytest.fixture
def trace(judge):
    return Trace(task="test", judge=judge.identity)


def test_mentions(server, judge, trace):
    server.script = [{"mentions": [MENTION, MENTION | {"sentence": "Not in the report."}]}]
    found = judge.mentions([REPORT], (), trace)
    assert found[0].model_dump(exclude_defaults=True) == MENTION | {"report": REPORT.reference}
    assert found[1].sentence == "Not in the report."
    assert trace.answer == [mention.model_dump(exclude_defaults=True) for mention in found]
    (asked,) = server.requests
    assert SENTENCE in asked.user
    assert "2025-01-10" in asked.user
    assert "DocumentReference" not in asked.text


@pytest.mark.parametrize(
    ("field", "written", "read"),
    [
        ("modality", "PET/CT", "PT"),
        ("modality", "mri", "MR"),
        ("modality", "CR", "DX"),
        ("modality", "unknown", None),
        ("date", "2024-03-00", "2024-03"),
        ("date", "2024-3-5T10:00:00Z", "2024-03-05"),
        ("date", 2024, "2024"),
        ("status", "Not done", "not-done"),
        ("place", "", None),
    ],
)
def test_spelling_is_forgiven(server, judge, trace, field, written, read):
    server.script = [[MENTION | {field: written}]]
    assert getattr(judge.mentions([REPORT], (), trace)[0], field) == read


@pytest.mark.parametrize(
    "bad",
    [
        {"mentions": [MENTION, MENTION | change]}
        for change in ({"date": "2024-02-30"}, {"status": "Nováková"}, {"sentence": None}, {"modality": "?"})
    ]
    + [{}, {"mentions": None}, {"mentions": ["CT"]}],
)
def test_a_malformed_mention_never_just_vanishes(server, judge, trace, bad):
    server.script = [bad, {"mentions": [MENTION]}, bad]
    assert len(judge.mentions([REPORT], (), trace)) == 1
    with pytest.raises(JudgeFailed, match="mention") as failure:
        judge.mentions([REPORT], (), trace)
    assert "Nováková" not in str(failure.value)


def test_reports_are_read_together_with_the_known_exams(server, judge, trace):
    later = Report(reference="DocumentReference/d2", date="2025-03-01", text="Dle snímku stac. Otec měl CT.")
    vague = {"report": "r2", "sentence": "Dle snímku stac.", "status": "done"}
    server.script = [
        {
            "mentions": [
                MENTION | {"report": "r1", "regions": ["chest", "nose"], "role": "baseline"},
                vague | {"same_as": "1"},
                vague | {"same_as": "k1"},
                vague | {"same_as": "1", "modality": "MR"},
                vague | {"sentence": "Otec měl CT.", "whose": "other"},
            ]
        }
    ]
    found = judge.mentions([REPORT, later], QUESTION.candidates[:1], trace)
    assert [(one.report[-2:], one.modality, one.date, one.place) for one in found] == [
        ("d1", "CT", "2024-03", "v Motole"),
        ("d2", "CT", "2024-03", "v Motole"),
        ("d2", None, "2021-02-01", None),
        ("d2", "MR", None, None),
    ]
    assert (found[0].regions, found[0].role) == (("chest",), "baseline")
    (asked,) = server.requests
    assert all(words in asked.user for words in (SENTENCE, later.text, "RTG S+P"))


def test_a_very_long_report_is_read_whole_in_parts(server, judge, trace):
    sentences = [f"Kontrola číslo {n} bez potíží." for n in range(CHARACTERS_A_CALL // 20)]
    server.script = [{"mentions": [MENTION]}]
    found = judge.mentions([REPORT.model_copy(update={"text": " ".join(sentences)})], (), trace)
    assert len(found) == len(trace.answer) == trace.calls == 2
    assert all(sentence in trace.input for sentence in sentences)


@pytest.mark.parametrize("pick", ["MOTOL", None, "INVENTED"])
def test_place(server, judge, trace, pick):
    server.script = [{"places": [{"id": "p2", "ae_title": "B"}, {"id": "p1", "ae_title": pick}]}]
    picks = judge.places({"v Motole": SHORTLIST, "v Brně": SHORTLIST}, trace)
    assert picks == trace.answer == {"v Motole": pick, "v Brně": "B"}
    (asked,) = server.requests
    assert asked.schema["properties"]["places"]["items"]["properties"]["ae_title"]["anyOf"][0]["enum"] == [
        "MOTOL",
        "B",
    ]
    assert "224 000 000" not in server.requests[0].text


def test_verdicts_come_back_under_real_ids_and_no_reference_goes_out(server, judge, trace):
    cited = {"source_sentence": SENTENCE, "guideline": {"page": "3", "quote": "Quoted."}, "baseline": True}
    server.script = [
        Say(calls=[(SEARCH_REPORTS, {"query": "CT"})]),
        {"verdicts": [verdict("e1", **cited), verdict("E2")]},
    ]
    tools = [Tool(SEARCH_REPORTS, "Search.", lambda _: [Hit(source=REPORT.reference, text=SENTENCE)])]
    newer, older = judge.verdicts(QUESTION, tools, trace)
    assert (newer.candidate, newer.source_sentence, newer.baseline) == ("newer", SENTENCE, True)
    assert (newer.guideline, older.candidate) == (Citation(page=3, quote="Quoted."), "older")
    assert [Proposal(**item) for item in trace.answer] == [newer, older]
    sent = server.requests[-1]
    assert QUESTION.policy.text in sent.system
    assert "Czech" in sent.system
    assert sent.user.count("Ca plic") == 1
    for secret in ("ServiceRequest", "ImagingStudy", "DocumentReference", "Condition", "ORD-77", "ACC-88"):
        assert secret not in sent.text


def test_what_is_wrong_in_substance_is_left_for_validation(server, judge, trace):
    wrong = [verdict("e9"), verdict("e1", label="maybe", steps="one"), verdict("e1", guideline="no page")]
    server.script = [{"verdicts": wrong}]
    unknown, badly_labelled, twice = judge.verdicts(QUESTION, (), trace)
    assert (unknown.candidate, badly_labelled.label, badly_labelled.steps) == ("e9", "maybe", ("one",))
    assert (twice.candidate, twice.guideline.page, trace.calls) == ("newer", 0, 1)


def test_a_re_judge_asks_for_one_verdict_with_the_rest_as_context(server, judge, trace):
    server.script = [one_each]
    question = QUESTION.model_copy(update={"only": "older", "note": "Lékař ho chce.", "language": "en"})
    assert [proposal.candidate for proposal in judge.verdicts(question, (), trace)] == ["older"]
    assert all(words in server.requests[0].text for words in ("Lékař ho chce.", SENTENCE, "in English"))


def test_200_priors_are_one_call_under_the_same_system_prompt(server, judge, trace):
    server.script = [one_each]
    many = tuple(Candidate(id=f"id{n}", sources=(), description="CT") for n in range(200))
    judge.verdicts(QUESTION, (), trace)
    proposals = judge.verdicts(QUESTION.model_copy(update={"candidates": many}), (), trace)
    assert [proposal.candidate for proposal in proposals] == [candidate.id for candidate in many]
    short, long = server.requests
    assert long.system == short.system
    assert long.body["max_tokens"] >= 200 * 200


def test_every_schema_suits_strict_mode(server, judge, trace):
    server.script = [{"mentions": []}, {"ae_title": None}, one_each]
    (
        judge.mentions([REPORT], (), trace),
        judge.places({"x": SHORTLIST}, trace),
        judge.verdicts(QUESTION, (), trace),
    )
    nodes = []
    json.loads(
        json.dumps([asked.schema for asked in server.requests]), object_hook=lambda o: nodes.append(o) or o
    )
    objects = [node for node in nodes if node.get("type") == "object"]
    assert len(objects) == 7
    assert all(o["required"] == list(o["properties"]) and o["additionalProperties"] is False for o in objects)


def test_learned_examples_are_shown_and_change_the_version(server, judge, trace):
    class Example(Value):
        prior: str = "SKIAGRAM HRUDNIKU"

    class Learned:
        fingerprint = "f1"

        def examples(self, _question):
            return [Example()]

    server.script = [one_each]
    taught = ModelJudge(server.models().default(), Learned())
    taught.verdicts(QUESTION, (), trace)
    assert "SKIAGRAM HRUDNIKU" in server.requests[0].user
    assert taught.identity.version != judge.identity.version


def test_an_estimate_asks_nothing(server, judge):
    usage = judge.estimate(reports=[REPORT] * 3, places={"v Motole": SHORTLIST}, question=QUESTION)
    assert (usage.calls, server.requests) == (4, [])
    assert usage.input_tokens > judge.estimate(question=QUESTION).input_tokens > 0
