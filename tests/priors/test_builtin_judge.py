import json
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from overread.domain.chart import Diagnosis, Facility, Report, Trigger
from overread.domain.errors import Unavailable
from overread.domain.trace import Hit, Trace
from overread.judges.tools import MAX_ROUNDS, SEARCH_GUIDELINE, SEARCH_REPORTS, Tool
from overread.language.quotes import locate
from overread.priors.builtin.judge import BuiltinJudge
from overread.priors.policy import load_policy
from overread.search.library import Library
from overread.settings import Settings
from tests.support.questions import judged, labels, prior, question

YES, NO, UNSURE = "relevant", "not-relevant", "uncertain"
LUNG = (Diagnosis(text="Karcinom plic", date="2022-03-01"),)
TWO_NEWEST = (prior("a", "CT hrudníku", "2025-12-01"), prior("b", "CT hrudníku", "2025-06-15"))


@pytest.fixture(scope="module")
def library():
    library = Library(Settings(embeddings=False))
    library.guidelines.add_sample()
    yield library
    library.close()


def searches(library, *reports):
    search = library.reports("Patient/p1", reports)
    return [
        Tool(
            SEARCH_GUIDELINE, "", lambda query: library.guidelines.search(query, icd10=["C34"], lexical=True)
        ),
        Tool(SEARCH_REPORTS, "", lambda query: search.search(query, lexical=True)),
    ]


@pytest.mark.parametrize(
    ("order", "earlier", "label"),
    [
        ("CT hrudníku", "RTG S+P", YES),
        ("CT břicha", "UZ ledvin", YES),
        ("CT chest", "PET/CT trupu", YES),
        ("CT chest", "CT břicha", NO),
        ("CT chest", "Mamografie", NO),
        ("RTG plic", "Echokardiografie", NO),
        ("PET/CT trupu", "RTG S+P", NO),
        ("MR levého kolena", "RTG kolena vpravo", NO),
        ("MR levého kolena", "RTG obou kolen", YES),
        ("MR levého kolena", "RTG kolena", YES),
        ("CT levé plíce", "CT pravé plíce", YES),
        ("RTG hlezna", "RTG nohy", YES),
        ("CT hrudníku", "Externí dokumentace", UNSURE),
        ("Protokol 7", "CT hrudníku", UNSURE),
        ("Denzitometrie", "CT", NO),
    ],
)
def test_what_compares(order, earlier, label):
    assert labels(question(order, prior("a", earlier, "2004-01-01"), policy="comparison")) == {"a": label}


def test_oncology_keeps_the_two_newest_and_the_baseline():
    older = [prior("c", "CT hrudníku", "2024-01-01"), prior("d", "CT hrudníku", "2022-05-01")]
    asked = question(
        "CT hrudníku", *TWO_NEWEST, *older, prior("e", "CT plic", "2022-02-20"), index_date="2022-03-01"
    )
    proposals, _ = judged(asked)
    assert [p.label for p in proposals.values()] == [YES, YES, NO, NO, YES]
    assert [id for id, p in proposals.items() if p.baseline] == ["e"]
    assert "2025-12-01" in proposals["c"].reason


def test_each_region_has_its_own_newest():
    asked = question("CT hrudníku a břicha", *TWO_NEWEST, prior("c", "MR jater", "2019-01-01"))
    assert set(labels(asked).values()) == {YES}


def test_the_cap_spares_the_baseline_and_each_regions_newest():
    exams = [
        prior(f"{region}{n}", f"CT {region}", f"2025-0{n}-1{at}")
        for at, region in enumerate(["neck", "chest", "abdomen", "pelvis"])
        for n in (1, 2)
    ]
    asked = question("PET/CT", *exams, prior("base", "PET/CT", "2020-01-05"), index_date="2020-01-01")
    kept = {id for id, label in labels(asked).items() if label == YES}
    assert kept == {"base", "neck2", "chest2", "abdomen2", "pelvis2", "pelvis1"}


@pytest.mark.parametrize(
    ("third", "label"),
    [
        (prior("c", "RTG S+P", "2026-02-01"), NO),
        (prior("c", "CT hrudníku", None), UNSURE),
        (prior("c", "CT hrudníku", "2025"), UNSURE),
        (prior("c", "CT hrudníku", "2025-06"), UNSURE),
        (prior("c", "CT hrudníku", "2025-05"), NO),
        (prior("c", "CT hrudníku", "2025-06-15"), YES),
        (prior("c", "CT", "2026-01-01"), UNSURE),
        (prior("c", "Hrudník", "2026-01-01"), YES),
        (prior("c", "CT", "2024-01-01"), NO),
        (prior("c", "CT", "2022-03-04"), UNSURE),
        (prior("c", "CT hrudníku", "2022"), UNSURE),
        (prior("c", "CT hrudníku", "2022-03"), YES),
    ],
)
def test_a_weak_or_doubtful_prior_takes_no_place_and_is_dismissed_only_if_it_cannot_matter(third, label):
    asked = question("CT hrudníku", *TWO_NEWEST, third, index_date="2022-03-01")
    assert labels(asked) == {"a": YES, "b": YES, "c": label}


def test_an_undated_prior_is_relevant_while_there_is_room():
    assert labels(question("CT hrudníku", TWO_NEWEST[0], prior("c", "CT plic", None))) == {"a": YES, "c": YES}


def test_newer_mammograms_do_not_push_out_the_last_breast_mr():
    exams = [
        prior("a", "Mamografie"),
        prior("b", "UZ prsů", "2025-01-11"),
        prior("c", "MR prsů", "2023-01-01"),
    ]
    assert labels(question("MR prsů", *exams))["c"] == YES


_DAYS = st.dates(date(2021, 1, 1), date(2024, 12, 31))


@settings(max_examples=120, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(_DAYS, st.sampled_from([0, 4, 7, 10])), min_size=1, max_size=7, unique_by=lambda e: e[0]
    )
)
def test_a_prior_that_its_true_date_would_keep_is_never_dismissed_for_a_vague_one(exams):
    def run(dates):
        priors = [prior(str(at), "CT hrudníku", day or None) for at, day in enumerate(dates)]
        return labels(question("CT hrudníku", *priors, index_date="2022-03-01"))

    exact, vague = run([str(day) for day, _ in exams]), run([str(day)[:kept] for day, kept in exams])
    assert all(vague[id] != NO for id, label in exact.items() if label == YES)


def test_a_board_takes_its_regions_from_the_diagnosis():
    exams = [prior("a", "CT hrudníku"), prior("b", "MR mozku"), prior("c", "MR kolena")]
    board = Trigger(kind="mdt", description="MDT", date="2026-03-10")
    assert labels(question(board, *exams, diagnoses=LUNG)) == {"a": YES, "b": YES, "c": NO}
    assert set(labels(question(board, *exams)).values()) == {UNSURE}
    assert labels(question(board.model_copy(update={"description": "Plicní tým"}), *exams))["a"] == YES


def test_an_order_without_a_region_leans_on_its_reason():
    order = Trigger(kind="exam", description="CT s kontrastem", reasons=LUNG)
    proposals, _ = judged(question(order, prior("a", "CT hrudníku")))
    assert proposals["a"].label == YES
    assert "order's reason" in proposals["a"].steps[0]


def test_a_report_of_the_same_day_gives_the_region(library):
    report = Report(
        reference="DiagnosticReport/r", title="CT břicha", date="2025-01-10", text="CT: játra bez ložisek."
    )
    tools = searches(library, report)
    proposals, _ = judged(question("CT břicha", prior("a", "CT"), prior("b", "CT", "2025-02-02")), tools)
    assert (proposals["a"].label, proposals["b"].label) == (YES, UNSURE)
    assert "from the report “CT břicha" in proposals["a"].steps[1]
    twins = question("CT hlavy", prior("a", "CT"), prior("b", "CT"))
    assert set(labels(twins, tools).values()) == {UNSURE}


def test_an_exam_that_a_report_compares_with_shows_that_reports_region(library):
    sentence = "Srovnáno s CT z 10. 1. 2025."
    tools = searches(library, Report(reference="DocumentReference/d1", title="CT hrudníku", text=sentence))
    mentioned = prior("a", "CT", sentence=sentence)
    proposals, _ = judged(question("CT hrudníku", mentioned), tools)
    assert (proposals["a"].label, proposals["a"].source_sentence) == (YES, sentence)
    assert labels(question("CT břicha", mentioned), tools) == {"a": UNSURE}


def test_citations_come_from_this_runs_hits_and_bear_on_the_verdict(library):
    exams = [*TWO_NEWEST, prior("base", "CT hrudníku", "2022-03-02"), prior("knee", "RTG kolena")]
    asked = question("CT hrudníku", *exams, diagnoses=LUNG, index_date="2022-03-01")
    proposals, trace = judged(asked, searches(library))
    hits = [hit for step in trace.steps if step.tool == SEARCH_GUIDELINE for hit in step.hits]
    for id, word in (("a", "předchozí"), ("base", "vstupní")):
        cited = proposals[id].guideline
        assert word in cited.quote.lower()
        assert any(hit.page == cited.page and locate(cited.quote, hit.text) for hit in hits)
    assert proposals["knee"].guideline is None


@pytest.mark.parametrize(
    ("title", "text"),
    [
        ("ZHOUBNÝ NOVOTVAR PRSU (C50)", "Kontrolní CT se srovnává s předchozím vyšetřením."),
        ("ZHOUBNÝ NOVOTVAR NEZNÁMÉHO PŮVODU (C80)", "Kontrolní CT se srovnává s předchozím vyšetřením."),
        ("KARCINOM PLIC (C34)", "Kontrolní MR mozku se srovnává s předchozí MR mozku."),
        ("KARCINOM PLIC (C34)", "Cisplatina prodloužila přežití ve srovnání s předchozí léčbou."),
        ("KARCINOM PLIC (C34)", "Kontrolní CT hrudníku se po pěti letech nedoporučuje."),
    ],
)
def test_a_passage_on_something_else_is_not_cited(title, text):
    tool = Tool(SEARCH_GUIDELINE, "", lambda _: [Hit(source="g", title=title, text=text, page=3)])
    proposals, _ = judged(question("CT hrudníku", *TWO_NEWEST, diagnoses=LUNG), [tool])
    assert proposals["a"].guideline is None


def test_a_failed_search_is_not_told_as_one_that_found_nothing():
    def away(_query):
        raise Unavailable("the index is away")

    tools = [Tool(SEARCH_GUIDELINE, "", away), Tool(SEARCH_REPORTS, "", away)]
    proposals, _ = judged(question("CT hrudníku", TWO_NEWEST[0], prior("c", "CT")), tools)
    assert "guideline failed" in proposals["a"].steps[-1]
    assert "reports failed" in proposals["c"].steps[1]


@pytest.mark.parametrize("language", ["cs", "en"])
def test_a_long_history_takes_few_searches_and_leaves_a_full_trace(library, language):
    names = ["CT hrudníku", "RTG S+P", "CT", "MR kolena vlevo"]
    exams = [prior(f"s{n}", names[n % 4], str(date(2026, 1, 1) - timedelta(days=9 * n))) for n in range(200)]
    asked = question("CT hrudníku", *exams, diagnoses=LUNG, index_date="2022-03-01", language=language)
    proposals, trace = judged(asked, searches(library))
    assert sum(p.label == YES for p in proposals.values()) == 3
    assert all(3 <= len(p.steps) <= 5 and p.reason and "None" not in str(p.steps) for p in proposals.values())
    assert {step.tool for step in trace.steps} == {SEARCH_GUIDELINE, SEARCH_REPORTS}
    assert len(trace.steps) <= 12
    assert max(step.round for step in trace.steps) <= MAX_ROUNDS
    assert trace.system_prompt == load_policy("oncology").text
    assert len(json.loads(trace.input)["candidates"]) == len(json.loads(trace.raw_output[0])) == 200


@pytest.mark.parametrize(
    ("note", "label", "said"),
    [
        ("Bylo to CT hrudníku z 5. 1. 2026.", YES, "CT, chest, 2026-01-05"),
        ("Není to hrudník, ale pravé koleno.", NO, "took: knee, right."),
        ("It was a chest CT on March 3, 2020, they told us.", NO, "CT, chest, 2020-03-03"),
        ("Právě jsem to už vyžádala.", UNSURE, "found no region, side, date or modality"),
    ],
)
def test_a_re_judge_takes_facts_from_the_note(note, label, said):
    proposals, _ = judged(question("CT hrudníku", *TWO_NEWEST, prior("c", "CT", None), only="c", note=note))
    assert list(proposals) == ["c"]
    assert proposals["c"].label == label
    assert said in proposals["c"].steps[1]


def test_mentions_and_places_are_traced():
    judge = BuiltinJudge()
    trace = Trace(task="mentions", judge=judge.identity)
    report = Report(reference="DocumentReference/d1", text="CT hrudníku 12. 9. 2025 bez ložisek.")
    assert [mention.date for mention in judge.mentions([report], (), trace)] == ["2025-09-12"]
    assert trace.versions["reader"] == "character n-grams"
    trace = Trace(task="place", judge=judge.identity)
    shortlist = [Facility(ae_title="T_LIPOV", name="Nemocnice Lipov", city="Lipov")]
    assert judge.places({"v nemocnici Lipov": shortlist}, trace) == {"v nemocnici Lipov": "T_LIPOV"}
    assert "T_LIPOV" in trace.raw_output[0]
