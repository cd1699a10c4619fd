"""The real entailment model as a judge, and its absence. Every patient here is synthetic."""

import pytest

from overread.domain.errors import Unavailable
from overread.judges.entailment import entailments
from overread.language.shorthand import fluent, spelt_out
from overread.search.embedding import model_folder
from overread.settings.documents import ENTAILMENT_MODELS, DocumentSettings
from tests.support import needs
from tests.support.documents import bundle, case, reviewer
from tests.support.model_server import ModelServer

WORK = "Doctor: What do you do for a living?\nPatient: I drive a bus, mostly the night line."
PRACE = "Lékař: Čím se živíte?\nPacient: Řídím autobus, většinou noční linku."


@pytest.fixture
def folders(monkeypatch, public_authorities):
    for name, value in public_authorities.items():
        monkeypatch.setenv(name, value)
    needs.module("sentence_transformers")
    try:
        return {kind: model_folder(name) for kind, name in ENTAILMENT_MODELS.items()}
    except Unavailable:
        return needs.missing(f"needs the models {', '.join(ENTAILMENT_MODELS.values())}")


@pytest.fixture
def judged(folders):
    judges = reviewer(local_judge=True)
    return lambda source, note: judges.review(case("clinical-note", source, note))


def test_eight_bits_agree_with_pytorch(folders):
    """The figures are what transformers gives for the published model in 32 bits."""
    from overread.judges.deberta import Int8Deberta

    model = Int8Deberta(folders["multilingual"])
    far_apart = f"{WORK} {'Doctor: Let me write that down. ' * 16}"  # past the exact relative positions
    for passage, claim, expected in (
        (far_apart, "Works as a driver.", [0.936, 0.049, 0.015]),
        (PRACE, "Je v důchodu.", [0.043, 0.929, 0.028]),
        (WORK, "Works as a pilot.", [0.691, 0.274, 0.036]),
    ):
        assert model.probabilities(passage, claim) == pytest.approx(expected, abs=0.07)
    assert model.probabilities("word " * 600, "Word.") is None


@pytest.mark.parametrize(
    ("model", "source", "true", "false"),
    [
        ("english", WORK, "Works as a bus driver.", "Works as a pilot."),
        ("multilingual", "Pacient: Řídím autobus.", "Pracuje jako řidič autobusu.", "Pracuje jako kuchař."),
    ],
)
def test_it_passes_a_paraphrase_and_raises_an_invention(judged, model, source, true, false):
    cleared = judged(source, true)
    assert (cleared.standing.state, cleared.standing.backed_by_checks) == ("cleared", False)
    assert "only the local judge" in cleared.standing.reason.en
    assert [trace.judge.name for trace in cleared.traces] == [f"local:{ENTAILMENT_MODELS[model]}"]
    raised = judged(source, false)
    (lead,) = (finding for finding in raised.findings if finding.span)
    assert (raised.standing.state, lead.outcome, lead.quote) == ("escalated", "inconclusive", false)
    assert lead.probability > 0.5 and lead.source.text in source
    assert reviewer().replay(case("clinical-note", source, false), raised) == raised


STOPPED = {
    "resourceType": "MedicationStatement",
    "status": "stopped",
    "medicationCodeableConcept": {"text": "Warfarin"},
}


@pytest.mark.parametrize(
    ("source", "note"),
    [
        ("An abscess cannot be ruled out.", "No abscess."),
        ("Doctor: Take naproxen 250 mg for five days.", "Naproxen 250 mg."),
        ("Lékař: Tramadol 50 mg berte jen při bolesti.", "Tramadol 50 mg."),
        ("Patient: I had migraines as a student.", "Has migraines."),
        ("Doctor: No cough?\nPatient: I do, at night.", "No cough."),
        ("Bisoprolol 5 mg 1-0-0.", "Bisoprolol 5 mg 0-0-1."),
        ("Patient: I walk about two miles a day.", "Walks about five miles a day."),
        (bundle(STOPPED), "Takes warfarin."),
    ],
)
def test_its_word_clears_nothing_that_differs_from_the_source(judged, source, note):
    assert judged(source, note).standing.state != "cleared"


def test_a_model_whose_process_was_killed_is_started_again(judged):
    judged(WORK, "Drives for a living.")
    process = entailments(DocumentSettings()).english._process
    process.kill()
    process.wait()
    assert not judged(WORK, "Drives a bus for a living.").fallback


def test_a_folder_with_another_kind_of_model_is_refused(tmp_path):
    needs.module("sentence_transformers")
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    judges = reviewer(local_judge=True, local_judge_english_model=str(tmp_path))
    review = judges.review(case("clinical-note", WORK, "Works as a bus driver."))
    assert "it is not a DeBERTa-v3 entailment model" in review.standing.reason.en


def test_a_model_that_cannot_be_loaded_is_named_and_clears_nothing(tmp_path):
    needs.module("sentence_transformers")
    judges = reviewer(local_judge=True, local_judge_english_model=str(tmp_path / "nowhere"))
    review = judges.review(case("clinical-note", WORK, "Works as a bus driver."))
    assert (review.standing.state, review.fallback) == ("escalated", True)
    assert "cannot be loaded: there is no such folder" in review.standing.reason.en
    settled = judges.review(case("clinical-note", "Doctor: Any cough?\nPatient: No.", "No cough."))
    assert (settled.standing.state, settled.traces) == ("cleared", ())


def test_the_council_gets_the_open_claims_with_their_evidence_and_no_name():
    source = {
        "patient": "Alena Vzorová",
        "visit": "Alena Vzorová says that she drives a bus on the night line.",
    }
    with ModelServer({"signals": [], "verdict": "pass"}) as server:
        review = reviewer(**server.settings()).review(case("core", source, "Vzorová is a bus driver."))
    claims = review.traces[0].input.partition("<claims-")[2]
    assert "is a bus driver.\n  > " in claims and "drives a bus" in claims
    assert "Vzorová" not in review.traces[0].input


def test_shorthand_and_speech_become_plain_sentences():
    assert spelt_out("3/7 hx of SOB, pain 7/10, BP 120/52", "en") == (
        "3 days history of shortness of breath, pain 7/10, blood pressure 120/52"
    )
    assert spelt_out("St.p. IM, dá im vodu", "cs") == "stav po infarkt myokardu, dá im vodu"
    assert fluent("Um, I, I, I'm fine, uh, it was, it was 10, 10 mg") == "I, I'm fine, it was 10, 10 mg"
