"""Claims, their evidence, and the judge that gets the open ones. Every patient here is synthetic."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from overread.domain.documents import DocumentReview, Opinion
from overread.domain.errors import JudgeFailed
from overread.domain.trace import JudgeIdentity
from overread.language.clinical.transcripts import read_transcript
from tests.support.documents import case, found, reviewer

TALK = [
    ("Have you had any", "chills?"),
    ("No.",),
    ("And the knee?",),
    ("My left knee", "is swollen."),
]
NOTE = "Reports chills. Left knee swelling."


def spoken(line, names=("Doctor", "Patient"), cut=False, head=""):
    cues = [
        (names[at % 2], words)
        for at, turn in enumerate(TALK)
        for words in (turn if cut else [" ".join(turn)])
    ]
    return head + "".join(
        line.format(n=n + 1, name=name, words=words) for n, (name, words) in enumerate(cues)
    )


PEOPLE = ("Alice Alder", "Bob Birch")
FORMS = {
    "stamps": spoken("[00:0{n}:10] {name}: {words}\n", ("Dr. Alder", "Mr. Birch")),
    "bare stamps": spoken("00:0{n} {name}: {words}\r\n", PEOPLE),
    "stamps after names": spoken("{name} (00:0{n}:10): {words}\n", ("MUDr. Olšová", "pan Bříza")),
    "names alone": spoken("{name}: {words}\n", PEOPLE),
    "initials": spoken("{name}: {words}\n", ("D", "P")),
    "numbered speakers": spoken("[0:0{n}] {name}: {words}\n", ("SPEAKER_00", "SPEAKER_01")),
    "name above words": spoken("{name}   0:0{n}\n{words}\n\n", PEOPLE),
    "one line": spoken("{name}: {words} "),
    "bold": spoken("**{name}:** {words}\n"),
    "webvtt": spoken(
        "cue-{n}\n00:0{n}.000 --> 00:0{n}.900 align:start\n<v {name}>{words}</v>\n\n",
        PEOPLE,
        cut=True,
        head="\ufeffWEBVTT\nKind: captions\n\nNOTE fever and cough\nare tested\n\n",
    ),
    "srt": spoken("{n}\r\n00:00:0{n},000 --> 00:00:0{n},900\r\n{name}: <i>{words}</i>\r\n\r\n", cut=True),
    "srt without speakers": spoken("{n}\n00:00:0{n},000 --> 00:00:0{n},900\n- {words}\n\n", cut=True),
}


def review(source, note, judge=None):
    checks = reviewer()
    checks.claim_judge = judge
    return checks.review(case("clinical-note", source, note))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_transcript_gives_the_result_of_the_plain_one(form):
    source = FORMS[form]
    result, plain = review(source, NOTE), review(spoken("{name}: {words}\n"), NOTE)
    assert found(result) == found(plain) == [("negation-reversal", "Reports chills")]
    assert [claim.status for claim in result.claims] == [claim.status for claim in plain.claims]
    (evidence,) = result.claims[0].evidence
    assert source[slice(*evidence.span)] == evidence.text
    assert "chills?" in evidence.text and "No" in evidence.text


@pytest.mark.parametrize(
    "text", ["Abdomen: soft.\nLungs: clear.", "Mother: diabetes\nFather: gout", "08:00 Metformin: 500 mg"]
)
def test_a_heading_or_the_hour_of_a_dose_is_no_speaker(text):
    assert read_transcript(text).text == text


PIECES = [
    "Doctor:",
    "[patient]",
    "Ann:",
    "00:01",
    "[0:02:03]",
    "-->",
    "\n",
    "\n\n",
    "<v A>",
    "</v>",
    "no",
    "?",
]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, " ", "WEBVTT", "1", "00:01.000 --> 00:02.000\n"]), max_size=20))
def test_each_word_of_a_transcript_leads_back_to_itself(pieces):
    transcript = read_transcript(text := "".join(pieces))
    for at, char in enumerate(transcript.text):
        assert char.isspace() or text[slice(*transcript.to_given((at, at + 1)))] == char


SCRIPTED = JudgeIdentity(kind="built-in", name="scripted", version="1")


def saying(verdict):
    def judge(claims, reading, trace):
        judge.shown = [claim.text for claim in claims]
        return dict.fromkeys(claims, Opinion(judge=SCRIPTED, verdict=verdict, probability=0.9))

    judge.identity = SCRIPTED
    return judge


WORK = "Doctor: Any cough?\nPatient: No.\nDoctor: What do you do?\nPatient: I drive a bus."


def test_a_judge_gets_the_open_claims_and_a_case_cleared_on_its_word_says_so():
    result = review(WORK, "No cough. Works as a bus driver.", judge := saying("pass"))
    assert judge.shown == ["Works as a bus driver."]
    assert (result.standing.state, result.standing.backed_by_checks) == ("cleared", False)
    assert [claim.status for claim in result.claims] == ["verified", "passed"]
    assert "I drive a bus" in result.claims[1].evidence[0].text
    assert not result.unverified
    assert DocumentReview.model_validate_json(result.model_dump_json()) == result


def test_a_judge_raises_a_lead_and_never_confirms():
    result = review(WORK, "Works as a pilot.", saying("raise"))
    assert [(each.outcome, each.probability) for each in result.findings if each.span] == [
        ("inconclusive", 0.9)
    ]
    assert reviewer().replay(case("clinical-note", WORK, "Works as a pilot."), result) == result


def test_a_judge_that_fails_is_not_one_that_found_nothing():
    def judge(claims, reading, trace):
        raise JudgeFailed("no model")

    judge.identity = SCRIPTED
    result = review(WORK, "Works as a bus driver.", judge)
    assert (result.standing.state, result.fallback) == ("escalated", True)
