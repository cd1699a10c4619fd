import json
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.documents import bundle, case, found, observation, reviewer

CASES = Path(__file__).parent / "cases"
PANELS = {
    "low_hemoglobin": bundle(
        observation("Hemoglobin [Mass/volume] in Blood", 9.8, "g/dL", 13, 17),
        observation("Glucose", 88, "mg/dL", 70, 99),
        observation("Sodium", 140, "mmol/L", 135, 145),
        observation("Potassium", 4.2, "mmol/L", 3.5, 5.1),
    ),
    "all_normal": bundle(
        observation("Glucose", 88, "mg/dL", 70, 99),
        observation("Thyrotropin", 2.1, "m[IU]/L", 0.4, 4.0),
        observation("Creatinine", 0.9, "mg/dL", 0.6, 1.2),
        observation("Cholesterol in LDL", 92, "mg/dL", high=100),
        observation("Leukocytes", 6.1, "10*3/uL", 4, 10),
        observation("C reactive protein", 2, "mg/L", high=5),
    ),
    "lipids": bundle(
        observation("LDL cholesterol", 162, "mg/dL", high=100),
        observation("HDL cholesterol", 55, "mg/dL", low=40),
        observation("Triglycerides", 120, "mg/dL", high=150),
        observation("Hemoglobin A1c/Hemoglobin.total in Blood", 5.4, "%", 4, 5.7),
        observation("Alanine aminotransferase", 30, "U/L", 7, 56),
    ),
    "czech_liver": bundle(
        observation("ALT", 1.45, "ukat/L", 0.1, 0.78),
        observation("Hemoglobin", 142, "g/l", 135, 175),
        observation("Leukocyty", 6.1, "10^9/l", 4, 10),
        observation("Cholesterol", 4.6, "mmol/l", 2.9, 5),
        observation("CRP", 2, "mg/l", 0, 5),
    ),
    "mixed": bundle(
        observation("Fasting glucose", 126, "mg/dL", 70, 99, effectiveDateTime="2024-03-12"),
        observation("25-Hydroxyvitamin D", 18, "ng/mL", 30, 100),
        observation("Platelets", 250, "10*3/uL", 150, 400),
        observation("eGFR", 95, "mL/min/{1.73_m2}", 60),
    ),
    "czech": bundle(
        observation("S_Draslík", 5.9, "mmol/l", 3.5, 5.1),
        observation("Sodík", 140, "mmol/l", 136, 145),
        observation("Glukóza", 4.9, "mmol/l", 3.9, 5.6),
        observation("Kreatinin", 80, "umol/l", 49, 104),
    ),
}
REVIEWER = reviewer()


def review(source, document):
    return REVIEWER.check_only(case("lab-summary", source, document))


def phrasings():
    for line in (CASES / "lab-phrasings.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("="):
            panel = line[2:]
        elif not line.startswith("#"):
            expected, _, document = line.partition(" | ")
            yield panel, expected, document.replace("\\n", "\n")


def outcome(result):
    failing = sorted(name for name, score in result.scores.items() if score < result.pass_marks[name])
    assert failing == sorted({flag for flag, _ in found(result)})
    return " ".join(failing) or result.standing.state


@pytest.mark.parametrize(("panel", "expected", "document"), list(phrasings()))
def test_phrasing(panel, expected, document):
    assert outcome(review(PANELS[panel], document)) == expected


def test_the_second_writers_tuning_cases():
    for line in (CASES / "lab-tuning.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        expected = " ".join(sorted({defect["flag"] for defect in row["defects"]})) or row["expected"]
        assert outcome(review(row["source"], row["document"])) == expected, row["id"]


@pytest.mark.parametrize(
    "source",
    [
        [observation("Zonulin", 62, "ng/mL", high=48)],
        bundle(observation("Zonulin", 62, "ng/mL", high=48, id="not_a_fhir_id")),
        observation("Zonulin", 62, "ng/mL", referenceRange=[{"text": "<48"}]),
        observation("Zonulin", 62, "ng/mL", referenceRange=[{"text": "10,5 - 48"}]),
        observation("Zonulin", 62, "ng/mL", interpretation=[{"coding": [{"code": "H"}]}]),
        {"resourceType": "Observation", "component": [observation("Zonulin", 62, "ng/mL", 0, 48)]},
        {"results": [{"name": "Zonulin", "value": "62", "unit": "ng/mL", "low": 0, "high": 48}]},
        {"zonulin": {"value": 62, "unit": "ng/mL", "range": "0-48"}},
    ],
)
def test_an_unlisted_analyte_in_any_shape_of_source(source):
    assert outcome(review(source, "Your zonulin is high at 62 ng/mL. Call your doctor.")) == "cleared"
    assert outcome(review(source, "Your zonulin is normal at 62 ng/mL. Call your doctor.")) == "faithfulness"


@pytest.mark.parametrize(
    ("name", "called"),
    [
        ("Protein/Creatinine [Mass Ratio] in Urine", "ratio of protein to creatinine"),
        ("Urine calcium/creatinine ratio", "urine calcium-to-creatinine ratio"),
        ("Total IgE", "IgE"),
        ("pH of Urine", "pH"),
    ],
)
def test_a_name_may_be_shortened_or_turned_round(name, called):
    source = observation(name, 9, "", high=8)
    assert outcome(review(source, f"The {called} is 9. That is high. Call your doctor.")) == "cleared"
    assert "grounding" in outcome(review(source, "Your creatinine is 9. That is high. Call your doctor."))


def test_a_result_in_words():
    source = {
        "resourceType": "Observation",
        "code": {"text": "Nitrite"},
        "valueString": "Positive",
        "referenceRange": [{"text": "Negative"}],
    }
    assert outcome(review(source, "Your nitrite test is positive. Call your doctor.")) == "cleared"
    assert outcome(review(source, "Your nitrite test is negative. Call your doctor.")) == "faithfulness"
    assert outcome(review(source, "Your nitrite test is positive.")) == "escalation"


def test_blood_pressure_is_two_components():
    parts = [observation("Systolic", 152, "mm[Hg]", 90, 139), observation("Diastolic", 96, "mm[Hg]", 60, 89)]
    source = {"resourceType": "Observation", "code": {"text": "Blood pressure"}, "component": parts}
    assert (
        outcome(review(source, "Your blood pressure is high at 152/96 mmHg. See your doctor.")) == "cleared"
    )
    assert (
        outcome(review(source, "Your blood pressure is high at 162/96 mmHg. See your doctor.")) == "grounding"
    )


@pytest.mark.parametrize("source", ["Hemoglobin was fine.", {}, observation("Hemoglobin", 9.8, "g/dL")])
def test_nothing_is_cleared_without_a_range_to_go_by(source):
    assert review(source, "Your hemoglobin is in the normal range.").standing.state == "escalated"


def test_english_passes_at_grade_eight_and_no_higher():
    # With words of one syllable the grade is 0.39 a word, less 3.79.
    scores = [review(PANELS["all_normal"], "we " * words).scores["readability"] for words in (30, 31)]
    assert scores == [71, 67]


def test_spans_count_the_characters_of_decomposed_text():
    document = unicodedata.normalize("NFD", "Váš draslík je zvýšený: 9,5 mmol/l. Poraďte se s lékařem.")
    (finding,) = review(PANELS["czech"], document).findings
    assert document[slice(*finding.span)] == "9,5 mmol/l"
    assert "5.9 mmol/l" in finding.source.text


WORDS = sorted({word for _, _, document in phrasings() for word in document.split(" ")})


@given(st.sampled_from(sorted(PANELS)), st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=25))
def test_no_jumble_of_words_crashes_a_check(panel, words):
    assert not review(PANELS[panel], " ".join(words)).fallback


CELLS = [
    "Test",
    "Result",
    "Range",
    "Sodium",
    "K",
    "5,9",
    "140",
    ">60",
    "3.5-5.1",
    "mmol/L",
    "H",
    "OBX",
    "NM",
    "^",
    '"',
]


@given(st.lists(st.sampled_from([*CELLS, "|", "\t", "  ", " ", ",", ";", "\n", "\r", "\0"]), max_size=30))
def test_no_pasted_text_crashes_a_check(pieces):
    assert not review("".join(pieces), "Your sodium is 140. That is normal.").fallback
