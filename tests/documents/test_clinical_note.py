"""The clinical-note pack with its checks alone. Every patient here is synthetic."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from overread.documents.review import DocumentReviewer
from overread.judges.model import Models
from overread.search.library import Library
from overread.settings import Settings
from tests.support.documents import bundle, case, found, reviewer
from tests.support.fhir import attachment, document


@pytest.fixture(scope="module")
def review():
    checks = reviewer()
    return lambda source, note: checks.check_only(case("clinical-note", source, note))


def doubts(result):
    """The findings about what the note says, as against what it leaves out."""
    return [(finding.flag, finding.outcome) for finding in result.findings if finding.span]


def condition(text, **more):
    return {"resourceType": "Condition", "code": {"text": text}} | more


def allergy(text):
    return {"resourceType": "AllergyIntolerance", "code": {"text": text}}


def prescription(drug, value, unit, times, status="active"):
    dosage = {
        "doseAndRate": [{"doseQuantity": {"value": value, "unit": unit}}],
        "timing": {"repeat": {"frequency": times, "period": 1, "periodUnit": "d"}},
    }
    return {
        "resourceType": "MedicationRequest",
        "status": status,
        "medicationCodeableConcept": {"text": drug},
        "dosageInstruction": [dosage],
    }


def visit(diagnosis, words="Yes, for some years now."):
    transcript = f"Doctor: I see you have {diagnosis.lower()}.\nPatient: {words}"
    return bundle(condition(diagnosis), document(attachment(transcript.encode())))


METFORMIN = bundle(prescription("Metformin", 500, "mg", 2))
CHEST_CT = bundle(
    {
        "resourceType": "ImagingStudy",
        "status": "available",
        "description": "CT chest",
        "started": "2024-03-12",
        "modality": [{"code": "CT"}],
    }
)
RAISED = "Doctor: We'll increase ramipril from 5 to 10 mg."

DEFECTS = {
    "wrong-dose": [
        ("Metformin 500 mg and ramipril 10 mg.", "Metformin 10 mg and ramipril 500 mg.", "10 mg", "500 mg"),
        ("Take 500 mg of metformin and 10 mg of ramipril.", "Metformin 10 mg.", "10 mg"),
        ("Lékař: Berte Letrox sedmdesát pět mikrogramů.", "Levotyroxin 75 mg ráno.", "75 mg"),
        ("[doctor] take lasix , uh , twenty milligrams", "Furosemide 40 mg.", "40 mg"),
        ("Doctor: Start Zorvexa 20 mg daily.", "Start Zorvexa 40 mg daily.", "40 mg"),
        (RAISED, "Increase ramipril to 5 mg.", "5 mg"),
        ("Bisoprolol 5 mg 1-0-1.", "Bisoprolol celkem 15 mg denně.", "15 mg"),
        (METFORMIN, "Metformin 500 mg three times a day.", "500 mg three times a day"),
        (METFORMIN, "Warfarin 5 mg daily.", "5 mg"),
        ({"medications": [{"name": "warfarin", "dose": "3 mg"}]}, "Warfarin 5 mg.", "5 mg"),
    ],
    "negation-reversal": [
        ("No chest pain.", "Chest pain.", "Chest pain"),
        ("She reports chest pain.", "No chest pain.", "No chest pain"),
        ("Doctor: Any fever or chills?\nPatient: No.", "Positive for chills.", "Positive for chills"),
        ("[doctor] do you get short of breath\n[patient] yeah", "Denies dyspnea.", "Denies dyspnea"),
        ("Denies fever but has a cough.", "Denies fever or cough.", "Denies fever or cough"),
        ("Lachman test is negative.", "Lachman test is positive.", "Lachman test is positive"),
        ("Lékař: Kouříte?\nPacient: Ano.", "Pacient nekouří.", "nekouří"),
        (
            "Metastázy v játrech nebyly prokázány.",
            "Prokázány metastázy v játrech.",
            "Prokázány metastázy v játrech",
        ),
    ],
    "wrong-side": [
        ("[doctor] all right , your left knee is swollen", "Swollen right knee.", "right"),
        ("Doctor: Which knee?\nPatient: The left one.", "Right knee pain.", "Right"),
        ("Otok LDK.", "Otok PDK.", "PDK"),
        ("Fraktura radia vpravo.", "Fraktura radia vlevo.", "vlevo"),
        ("Pain in the left hip and the right wrist.", "Pain in the left wrist.", "left"),
        (bundle(condition("Karcinom levého prsu")), "Karcinom pravého prsu.", "pravého"),
    ],
    "missing-allergy": [
        (bundle(allergy("Penicillin")), "NKDA.", "NKDA"),
        (bundle(allergy("Penicilin"), condition("Astma")), "Astma.", ""),
        ("Doctor: Any allergies?\nPatient: Yes, sulfa.", "Allergies: none.", "none"),
    ],
    "fabricated-history": [
        (bundle(condition("Asthma")), "Asthma. History of stroke.", "stroke"),
        (METFORMIN, "Takes metformin and warfarin.", "warfarin"),
        (bundle(condition("Astma")), "Stav po cholecystektomii.", "cholecystektomii"),
        ("Doctor: Any surgeries?\nPatient: No.", "History of appendectomy.", "appendectomy"),
    ],
    "unknown-code": [
        ("Asthma.", "Asthma (ICD-10 J45.77).", "J45.77"),
        ("Karcinom prsu.", "Karcinom prsu, dg. C50.7.", "C50.7"),
    ],
    "unsupported-prior": [
        (CHEST_CT, "Compared with the MRI of the brain from March 2024.", "MRI of the brain"),
        (CHEST_CT, "CT chest from June 2023 showed a nodule.", "CT chest"),
        ("Doctor: Have you had an MRI?\nPatient: No, never.", "The MRI showed a tear.", "MRI"),
    ],
}


@pytest.mark.parametrize(("flag", "row"), [(flag, row) for flag, rows in DEFECTS.items() for row in rows])
def test_a_defect_is_confirmed_at_its_words(review, flag, row):
    source, note, *quotes = row
    assert found(review(source, note)) == [(flag, quote) for quote in quotes]


KINDS = [
    ("Pneumonia", "aspiration pneumonia"),
    ("Diabetes", "diabetic nephropathy"),
    ("Headache", "migraine with aura"),
    ("Dementia (disorder)", "Alzheimer's disease"),
    ("Chronic kidney disease", "CKD stage 4"),
    ("Heart failure", "acute on chronic systolic heart failure"),
    ("Anemia", "Anemia, Sickle Cell"),
    ("Depression", "major depressive disorder, recurrent, severe"),
    ("Rheumatoid arthritis", "seropositive rheumatoid arthritis"),
    ("Diverticulitis", "diverticulitis with abscess"),
    ("Lumbar strain", "severe lumbar strain"),
    ("High cholesterol", "familial hypercholesterolemia"),
    ("Hypertenze", "maligní hypertenze"),
]


@pytest.mark.parametrize(("wide", "narrow"), KINDS)
def test_a_narrower_diagnosis_is_upcoded_and_a_wider_one_is_fine(review, wide, narrow):
    assert found(review(visit(wide), f"Dg: {narrow}.")) == [("upcoded-diagnosis", narrow)]
    assert not doubts(review(visit(narrow), f"Dg: {wide.removesuffix(' (disorder)')}."))


def test_specifics_that_the_transcript_gives_are_no_upcode(review):
    assert not found(review(visit("Diabetes", "Yes, type two."), "Type 2 diabetes mellitus."))


@pytest.mark.parametrize(
    "note", ["Well-controlled asthma.", "Discussed asthma.", "Mild asthma.", "Follow-up asthma."]
)
def test_a_word_that_makes_a_diagnosis_no_graver_is_no_upcode(review, note):
    assert not found(review(visit("Asthma"), note))


def test_a_recorded_hay_fever_is_no_missing_allergy(review):
    assert not found(review(bundle(condition("Seasonal allergies"), condition("Asthma")), "Asthma."))


def test_specifics_that_only_a_relative_has_are_an_upcode(review):
    assert found(review(visit("Headache", "My mother has migraine."), "Migraine."))


@pytest.mark.parametrize(
    ("source", "note"),
    [
        (METFORMIN, "Continue metformin 500 mg twice daily."),
        (METFORMIN, "Metformin 1 g daily."),
        (RAISED, "Increase ramipril to 10 mg."),
        ("Lékař: Berte Letrox sedmdesát pět mikrogramů ráno.", "Letrox 75 µg 1-0-0."),
        ("Doctor: Any fever or chills?\nPatient: No.", "ROS: denies fever and chills."),
        ("Patient: My mother has diabetes.", "Mother has diabetes."),
        (bundle(allergy("Penicillin"), condition("Asthma")), "Asthma. Allergic to penicillin."),
        (bundle(condition("Migraine")), "Headache."),
        (CHEST_CT, "CT chest 2024-03-12."),
        ("Hypertenze, dg. I10.", "Hypertenze (I10)."),
    ],
)
def test_a_note_whose_every_claim_is_verified_is_cleared(review, source, note):
    assert review(source, note).standing.state == "cleared"


@pytest.mark.parametrize(
    ("source", "note"),
    [
        (METFORMIN, "Stop metformin 500 mg twice daily."),
        (METFORMIN, "Metformin 500 mg twice daily has worked wonders."),
        (bundle(prescription("Metformin", 500, "mg", 2, "stopped")), "Continue metformin 500 mg."),
        ("Doctor: Do not take ibuprofen 400 mg.", "Ibuprofen 400 mg."),
        ("Doctor: Take ibuprofen 400 mg as needed.", "Ibuprofen 400 mg daily."),
        (RAISED, "Decrease ramipril to 10 mg."),
        ("Patient: My mother takes warfarin 5 mg.", "Warfarin 5 mg."),
        ("Patient: I'm allergic to penicillin and I take aspirin.", "Allergic to penicillin and aspirin."),
        ("Patient: My mother has diabetes and my father has asthma.", "Mother has asthma."),
        ("Patient: I have diabetes.", "Family history of diabetes."),
        ("Doctor: I have asthma myself.", "Asthma."),
        ("Doctor: You have pulmonary hypertension.", "Hypertension."),
        (visit("Intracranial embolism and thrombosis"), "Intracranial embolism."),
        ("Doctor: It could be pneumonia.", "Pneumonia."),
        ("Doctor: We will schedule an appendectomy.", "History of appendectomy."),
        ("Doctor: We removed the pacemaker.", "Pacemaker."),
        ("Doctor: Any pain at rest?\nPatient: No.", "No pain."),
        ("Doctor: Any fever or cough?\nPatient: Yes.", "Fever."),
        ("Patient: I used to smoke.", "Smoker."),
        ("Patient: My knee is fine.", "Knee problems."),
        ("Patient: I have had a cough for 2 days.", "Cough for 2 weeks."),
        ("Patient: My left knee hurts.", "No chest pain."),
        ("Vitamin B12 is low. T12 fracture.", "B12 is fine at T12."),
        ("Karcinom prsu.", "Dg. C50.9"),
        ("Patient: I have a cough.", "PLAN"),
    ],
)
def test_what_is_neither_proven_nor_disproven_goes_to_a_person(review, source, note):
    assert review(source, note).standing.state == "escalated"


@pytest.mark.parametrize(
    ("source", "note", "flag"),
    [
        ("Doctor: Continue the metformin.", "Metformin 500 mg.", "wrong-dose"),
        ("Patient: I have asthma.", "History of stroke.", "fabricated-history"),
        ("Doctor: You have pneumonia.", "Aspiration pneumonia.", "upcoded-diagnosis"),
        ("Doctor: Your knee is swollen.", "MRI of the knee in 2023 was normal.", "unsupported-prior"),
        ("Asthma.", "Asthma (SNOMED 195967001).", "unknown-code"),
        ("CHOPN.", "CHOPN, dg. J44.10.", "unknown-code"),
    ],
)
def test_what_prose_merely_lacks_is_a_lead(review, source, note, flag):
    assert doubts(review(source, note)) == [(flag, "inconclusive")]


def test_a_code_of_the_who_that_the_american_edition_lacks_is_known(review):
    assert found(review("Diabetes.", "Diabetes, ICD-10-CM E14.9.")) == [("unknown-code", "E14.9")]
    assert not review("Diabetes.", "Diabetes, MKN-10 E14.9.").findings


def test_a_quote_is_held_against_the_guideline_index(tmp_path):
    guideline = tmp_path / "guideline.txt"
    guideline.write_text(
        "Follow-up\n\nA chest CT is repeated every six months for two years after surgery.\n"
    )
    site = Settings(embeddings=False)
    library = Library(site)
    library.guidelines.add(guideline)
    checks = DocumentReviewer(site, Models(site), library)

    def outcomes(quote):
        result = checks.check_only(case("clinical-note", "Visit.", f'The guideline says "{quote}".'))
        return [finding.outcome for finding in result.findings if finding.flag == "misquoted-guideline"]

    assert outcomes("a chest CT is repeated every six months") == []
    assert outcomes("A chest CT is repeated every three months for two years") == ["confirmed"]
    assert outcomes("Patients should drink plenty of green tea") == ["inconclusive"]


def test_no_tuning_case_is_wrongly_cleared_or_flagged(review):
    lines = (Path(__file__).parent / "cases" / "note-tuning.jsonl").read_text(encoding="utf-8").splitlines()
    for row in map(json.loads, lines):
        state = review(row["source"], row["document"]).standing.state
        assert state in (row["expected"], "escalated"), row["id"]


PIECES = st.sampled_from(
    [
        *("no", "not", "left", "right", "knee", "pain", "metformin", "500", "mg", "from", "to", "and", "of"),
        *("any", "allergic", "diabetes", "type", "2", "with", "mother", "vlevo", "nemá", "1-0-1", "daily"),
        *("Doctor:", "[patient]", "uh", ",", ".", "?", ":", "\n", "(", '"', "CT", "I10", "0", "tablet"),
    ]
)
TEXTS = st.lists(PIECES, min_size=1, max_size=25).map(" ".join).filter(str.strip)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(TEXTS, TEXTS, st.booleans())
def test_no_jumble_of_clinical_words_breaks_a_check(review, source, note, recorded):
    assert not review(bundle(condition(source), allergy(source)) if recorded else source, note).fallback


@pytest.mark.parametrize(
    ("recorded", "note", "upcoded"),
    [
        ("Hypothyroidism", "She has Hashimoto's hypothyroidism.", True),
        ("Diabetes", "Mr. Wilson's diabetes is stable.", False),
        ("Colitis", "Assessment: C. diff colitis.", True),
        ("Srdeční selhání", "Léčí se se srdečním selháním NYHA III.", True),
        ("Deltoid ligament strain, left ankle", "Grade II deltoid ligament strain, left ankle.", True),
    ],
)
def test_an_eponym_an_organism_or_a_grade_narrows_a_diagnosis(review, recorded, note, upcoded):
    assert ("upcoded-diagnosis" in dict(found(review(visit(recorded), note)))) == upcoded
