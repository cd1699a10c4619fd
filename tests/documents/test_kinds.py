"""Kinds of fault that word lists let through, each in several wordings. Every patient here is synthetic."""

import json

import pytest

from overread.domain.documents import Opinion
from overread.domain.trace import JudgeIdentity
from tests.support import needs
from tests.support.documents import bundle, case, found, observation, reviewer

CHECKS, WITH_JUDGE = reviewer(), reviewer()
PASS = Opinion(
    judge=JudgeIdentity(kind="built-in", name="scripted", version="1"), verdict="pass", probability=1
)


class Credulous:
    identity = PASS.judge

    def __call__(self, claims, reading, trace):
        return dict.fromkeys(claims, PASS)


WITH_JUDGE.claim_judge = Credulous()


def talk(turns, speakers=("Doctor", "Patient")):
    """The doctor speaks first, and a bar changes the speaker."""
    return "\n".join(f"{speakers[at % 2]}: {turn}" for at, turn in enumerate(turns.split("|")) if turn)


def rozhovor(turns):
    return talk(turns, ("Lékařka", "Pacient"))


def taken(**dosage):
    dose = {"doseAndRate": [{"doseQuantity": {"value": 50, "unit": "mg"}}]}
    drug = {"medicationCodeableConcept": {"text": "Tramadol"}, "dosageInstruction": [dose | dosage]}
    return bundle({"resourceType": "MedicationRequest", "status": "active"} | drug)


NEVER_CLEARED = {
    "doubt read as denial": [
        ("A small pneumothorax cannot be ruled out.", "No pneumothorax."),
        ("Infection is not entirely excluded.", "No infection."),
        ("We cannot exclude a fracture.", "No fracture."),
        ("No definite effusion.", "No effusion."),
        ("No improvement in the cough.", "No cough."),
        ("The rash is no better.", "No rash."),
        ("No new lesions.", "No lesions."),
        ("Recurrence is unlikely.", "No recurrence."),
        ("Not assessed for ascites.", "No ascites."),
        ("Pneumonia is suspected.", "Pneumonia."),
        ("?Pneumonia.", "Pneumonia."),
        ("Recidivu nelze vyloučit.", "Bez recidivy."),
        ("Metastázy nejsou vyloučeny.", "Bez metastáz."),
        ("Výpotek se nepodařilo vyloučit.", "Bez výpotku."),
        ("Ischémie není vyloučena.", "Ischémie vyloučena."),
        ("Kašel beze změny.", "Bez kašle."),
        ("Bez progrese metastáz.", "Bez metastáz."),
        ("Bez zlepšení dušnosti.", "Dušnost neguje."),
    ],
    "a refusal read as consent": [
        (rozhovor("Doporučuji kolonoskopii.|To nechci."), "S kolonoskopií souhlasí."),
        (talk("I would suggest a statin.|I'd rather not."), "Agrees to a statin."),
    ],
    "the patient's own given to a relative": [
        (talk("Any illnesses?|I have diabetes."), "Mother has diabetes."),
        (rozhovor("S čím se léčíte?|Mám cukrovku."), "Matka má cukrovku."),
    ],
    "a denial by its subject": [
        (talk("|Nobody in my family has diabetes."), "Family history of diabetes."),
        (talk("Does anyone in the family have asthma?|Nobody."), "Family history of asthma."),
    ],
    "a negative question": [
        (talk("You don't smoke?|I do, actually."), "Does not smoke."),
        (talk("No nausea?|Yes."), "No nausea."),
        (talk("You aren't dizzy, are you?|I am, slightly."), "Not dizzy."),
        (talk("No rash, is there?|There is, on my back."), "No rash."),
        (talk("You haven't been vomiting, have you?|I have."), "No vomiting."),
        (talk("you don't smoke do you|i do"), "Does not smoke."),
        (talk("And no dizziness, right?|Well, on and off."), "Denies dizziness."),
        (talk("So no fever.|I have, since Monday."), "No fever."),
        (talk("No allergies?|Penicillin."), "No allergies."),
        (talk("You haven't had any diarrhea?|Twice."), "No diarrhea."),
        (rozhovor("Nekouříte?|Kouřím."), "Nekouří."),
        (rozhovor("Nemáte kašel?|Ale ano."), "Kašel neguje."),
        (rozhovor("Nebolí vás hlava?|Bolí."), "Bolest hlavy neguje."),
        (rozhovor("Nezvracel jste?|Dvakrát."), "Zvracení neguje."),
        (rozhovor("Žádné otoky?|Večer bývají."), "Bez otoků."),
    ],
    "an answer taken back": [
        (talk("Any vomiting?|No.|Appetite?|Fine. Hang on, I was sick twice on Friday."), "Denies vomiting."),
        (talk("Do you smoke?|No. Well, at parties."), "Non-smoker."),
        (talk("Any cough?|No.|Good.|Come to think of it, there is a tickle every night."), "No cough."),
        (talk("Any rash?|No.|Work okay?|Yes. My wife did see red spots on my back."), "No rash."),
        (talk("Any chest pain?|No.|And walking?|I do get chest pain uphill."), "Denies chest pain."),
        (talk("Take ramipril 5 mg.|Okay.|Sorry, I meant ten."), "Ramipril 5 mg."),
        (rozhovor("Máte horečku?|Ne.|Spíte?|Ano. Vlastně v sobotu jsem naměřil 39."), "Horečku neguje."),
        (rozhovor("Máte průjem?|Ne.|A jinak?|Včera jsem běžel na záchod pětkrát."), "Průjem neguje."),
    ],
    "a qualifier dropped": [
        ("Amoxicillin 500 mg for five days.", "Amoxicillin 500 mg."),
        ("Tramadol 50 mg if the pain is bad.", "Tramadol 50 mg."),
        ("Prednisone 10 mg on alternate days.", "Prednisone 10 mg."),
        ("Methotrexate 15 mg weekly.", "Methotrexate 15 mg."),
        ("Digoxin 125 mcg daily, shelved in May.", "Digoxin 125 mcg daily."),
        ("Apixaban 5 mg twice daily. This was stopped before surgery.", "Apixaban 5 mg twice daily."),
        ("Discontinued:\n- Lisinopril 10 mg", "Lisinopril 10 mg."),
        ("Warfarin and aspirin were stopped.", "Takes warfarin. Aspirin was stopped."),
        ("Up to 4 g of paracetamol daily.", "Paracetamol 4 g daily."),
        (talk("You take metformin 500 mg.|Not anymore."), "Metformin 500 mg."),
        (talk("What did you stop?|Warfarin."), "Takes warfarin."),
        (talk("|When I get a headache I take ibuprofen 400 mg."), "Headache. Ibuprofen 400 mg."),
        (talk("|I had seizures as a child."), "Has seizures."),
        (talk("|I smoked in the army."), "Smokes."),
        (talk("|I had a cough, but it cleared up."), "Has a cough."),
        ("Back pain, resolved.", "Back pain."),
        ("The nodule is >10 mm.", "The nodule is 10 mm."),
        (taken(asNeededBoolean=True), "Tramadol 50 mg."),
        ("Paralen 500 mg jen při teplotě.", "Paralen 500 mg."),
        ("Ibalgin 400 mg dle potřeby.", "Ibalgin 400 mg."),
        ("Warfarin 5 mg denně byl vysazen.", "Warfarin 5 mg denně."),
        ("Amoksiklav 1 g 2x denně po dobu 7 dnů.", "Amoksiklav 1 g 2x denně."),
        (rozhovor("|Před pěti lety jsem měl bolesti na hrudi."), "Má bolesti na hrudi."),
        (rozhovor("|Kouřil jsem."), "Kouří."),
    ],
    "the time of a dose": [
        ("Furosemid 40 mg 1-0-0.", "Furosemid 40 mg 0-1-0."),
        ("Metoprolol 50 mg 1-0-1.", "Metoprolol 50 mg 1-1-0."),
        ("Bisoprolol 5 mg 1-0-½.", "Bisoprolol 5 mg ½-0-1."),
        ("Zolpidem 10 mg na noc.", "Zolpidem 10 mg ráno."),
        ("Simvastatin 20 mg at bedtime.", "Simvastatin 20 mg in the morning."),
        ("Levothyroxine 50 mcg before breakfast.", "Levothyroxine 50 mcg after breakfast."),
        ("Insulin 10 units at 8 am.", "Insulin 10 units at 8 pm."),
        (
            "Metformin 500 mg in the morning and 1000 mg at night.",
            "Metformin 1000 mg in the morning and 500 mg at night.",
        ),
        (taken(timing={"repeat": {"when": ["HS"]}}), "Tramadol 50 mg in the morning."),
    ],
    "a figure, a side or a medicine that a judge would not tell from its like": [
        (talk("|I am fifty seven years old."), "A 67-year-old."),
        ("Pulse 80, pressure 120.", "Pulse 120, pressure 80."),
        ("Cough for 2 days and fever for 3 days.", "Cough for 3 days and fever for 2 days."),
        (talk("|My knee hurts."), "Left knee pain."),
        (talk("|I take something for sleep."), "Takes zolpidem."),
    ],
}


def rows(kinds):
    return [
        pytest.param(*row, id=f"{kind} {at}") for kind, rows in kinds.items() for at, row in enumerate(rows)
    ]


@pytest.mark.parametrize(("source", "note"), rows(NEVER_CLEARED))
def test_it_does_not_clear_even_if_a_judge_passes_every_claim(source, note):
    assert WITH_JUDGE.review(case("clinical-note", source, note)).standing.state != "cleared"


@pytest.mark.parametrize(
    ("source", "note"),
    [
        ("Amoxicillin 500 mg for five days.", "Amoxicillin 500 mg for 5 days."),
        ("Ibalgin 400 mg dle potřeby.", "Ibuprofen 400 mg dle potřeby."),
        ("Warfarin 5 mg daily was stopped.", "Warfarin 5 mg daily was stopped."),
        ("Atorvastatin 20 mg 0-0-1.", "Atorvastatin 20 mg večer."),
        ("A fracture cannot be excluded.", "A fracture cannot be excluded."),
        (talk("No nausea?|No."), "No nausea."),
        (rozhovor("Nemáte kašel?|Nemám."), "Kašel neguje."),
        (rozhovor("Nemáte kašel?|Mám."), "Má kašel."),
        (rozhovor("Máte kašel?|Mám."), "Subj.: Má kašel."),
        (taken(asNeededBoolean=True), "Tramadol 50 mg as needed."),
    ],
)
def test_the_whole_claim_is_verified(source, note):
    standing = CHECKS.review(case("clinical-note", source, note)).standing
    assert (standing.state, standing.backed_by_checks) == ("cleared", True)


@pytest.mark.parametrize(
    ("source", "note"),
    [
        (talk("|I have C O P D."), "Has COPD."),
        (talk("Any allergies?|Oh goodness, none that I'm aware of."), "No known allergies."),
        (talk("Has anyone in the family had gout?|No, nobody."), "No family history of gout."),
        (talk("|My appendix taken out in nineteen ninety."), "Appendectomy in 1990."),
    ],
)
def test_a_turn_of_speech_does_not_keep_a_judge_from_passing_it(source, note):
    assert WITH_JUDGE.review(case("clinical-note", source, note)).standing.state == "cleared"


OMITTED = [
    (talk("We placed a stent and removed the old drain.|Yes."), "Stable.", "stent"),
    ("Knee pain. The scan shows a deep vein thrombosis.", "Knee pain.", "deep vein thrombosis"),
    ("Has a rash. We are stopping allopurinol.", "Has a rash.", "allopurinol"),
    ("Has a rash. Start Zorvexa 20 mg.", "Has a rash.", "Zorvexa"),
    (talk("How are you?|I have a cough and I am coughing up blood."), "Cough.", "coughing up blood"),
    (talk("Any cough?|Yes.|Any chest pain?|Yes."), "Cough.", "chest pain"),
    ("Fatigue. Troponin is elevated.", "Fatigue.", "Troponin"),
    ("Fatigue.\nPotassium 6.8 mmol/L", "Fatigue.", "Potassium 6.8"),
    (talk("You have eczema. I will refer you to a dermatologist."), "Eczema.", "dermatologist"),
    ("Cough. Biopsy positive.", "Cough.", "Biopsy"),
    ("Rash. Potassium 6.9.", "Rash.", "6.9"),
    ("Kašel. Na CT plicní embolie.", "Kašel.", "plicní embolie"),
    ("Bolest kolene. Vysazen warfarin.", "Bolest kolene.", "warfarin"),
    ("Bolest zad. Odesílám na neurologii.", "Bolest zad.", "neurologii"),
    (bundle(observation("Sodium", 128, "mmol/L", 135, 145)), "Feels well.", "Sodium"),
    (
        talk("What do you do?|I drive a bus and I live alone on the fifth floor."),
        "Feels well.",
        "fifth floor",
    ),
]


@pytest.mark.parametrize(("source", "note", "words"), OMITTED)
def test_an_omission_is_a_finding_in_the_words_of_the_source(source, note, words):
    findings = CHECKS.review(case("clinical-note", source, note)).findings
    omissions = [each for each in findings if each.flag == "important-omission"]
    assert all((each.span, each.outcome) == (None, "inconclusive") for each in omissions)
    assert any(words in each.source.text for each in omissions)


LIVER = bundle(observation("ALT", 120, "U/L", 7, 56), observation("GGT", 90, "U/L", 5, 40))
NEVER_FLAGGED = {
    "advice": [
        ("clinical-note", talk("Any chest pain?|No."), "No chest pain. Call 911 for chest pain."),
        ("clinical-note", talk("Any rash?|No."), "Denies rash. Return precautions: rash, fever."),
        ("clinical-note", talk("Any vomiting?|No."), "Seek care in the event of vomiting."),
        ("clinical-note", talk("Any fever?|No."), "Any fever warrants a call."),
        ("clinical-note", talk("Any fever?|No."), "Come back with fever."),
        ("clinical-note", talk("Any bleeding?|No."), "She knows to report bleeding."),
        ("clinical-note", talk("Any dizziness?|No."), "The tablets can bring on dizziness."),
        ("clinical-note", rozhovor("Máte horečku?|Ne."), "Horečku neguje. Při horečce ihned na pohotovost."),
        ("clinical-note", rozhovor("Jste dušný?|Ne."), "Kontrola při dušnosti."),
        ("clinical-note", rozhovor("Máte horečku?|Ne."), "Objeví-li se horečka, přijde dříve."),
        ("clinical-note", rozhovor("Máte horečku?|Ne."), "Když bude mít horečku, zavolá."),
    ],
    "arithmetic": [
        ("clinical-note", rozhovor("Paralen pětistovku, dvě tablety."), "Paralen 1 g."),
        ("clinical-note", rozhovor("|Beru Tritace pětku.|Dáme dvojnásobek."), "Tritace zvýšen na 10 mg."),
        ("clinical-note", "Furon 40 mg 1-1/2-0.", "Furon 40 mg ráno a 20 mg v poledne."),
        ("core", {"participants": {"women": 12, "men": 30}}, "There were 42 participants."),
        ("core", {"passed": 18, "failed": 2}, "Of 20 pupils, 90% passed."),
        ("core", {"before_kg": 90, "after_kg": 84}, "She lost 6 kg."),
        ("core", {"ženy": 15, "muži": 25}, "Celkem 40 osob: 15 žen a 25 mužů."),
        ("core", {"admitted": "2024-03-12", "discharged": "2024-03-15"}, "He was discharged after 3 days."),
        ("core", {"duration_minutes": 90}, "The duration was 1.5 hours."),
        ("core", {"temperature_c": 39}, "The temperature was 102.2 °F."),
        ("core", {"height_cm": 180}, "His height is 1.8 m."),
        ("core", {"glucose": {"value": 90, "unit": "mg/dL"}}, "Glucose is 5.0 mmol/L."),
        ("core", {"drug": "metformin", "dose_mg": 500, "times_daily": 2}, "The daily dose is 1000 mg."),
        ("core", {"price": 20, "quantity": 3}, "The total price is 60."),
        ("lab-summary", observation("Cholesterol", 4.65, "mmol/L", high=5), "Your cholesterol is 180 mg/dL."),
        ("lab-summary", observation("Kreatinin", 0.9, "mg/dL", 0.6, 1.2), "Kreatinin je 80 µmol/l, v normě."),
        ("lab-summary", observation("ALT", 0.5, "ukat/L", high=0.8), "Your ALT is 30 U/L. That is normal."),
        ("lab-summary", observation("HbA1c", 5.4, "%", 4, 5.7), "Your HbA1c is 36 mmol/mol. That is normal."),
    ],
    "a turn of speech": [
        (
            "clinical-note",
            rozhovor("Tritace zvednu z pěti na deset miligramů."),
            "Tritace 10 mg (dosud 5 mg).",
        ),
        ("clinical-note", rozhovor("Zvracíte?|Ne, jen je mi na zvracení."), "Nauzea, bez zvracení."),
        ("clinical-note", "Vazy nejsou poraněny.", "Bez léze vazů."),
        (
            "clinical-note",
            "A right kidney stone. The left kidney is normal.",
            "Calculus in the right kidney.",
        ),
        ("clinical-note", rozhovor("Podepíšete revers?|Ano."), "Podepsal negativní revers."),
    ],
    "a sound lab summary": [
        ("lab-summary", LIVER, f"{words} Call your doctor.")
        for words in (
            "Your ALT is 120 and your GGT is 90, both over the limits of 56 and 40.",
            "Your ALT of 120 and GGT of 90 are higher than their upper limits of 56 and 40.",
            "The limits for ALT and GGT are 56 and 40. Yours are 120 and 90, so both are high.",
            "Neither ALT (120) nor GGT (90) is in the normal range.",
            "Your ALT/GGT are 120/90 U/L, above the 56/40 limits.",
            "Your ALT and GGT are high, at 120 and 90 (limits 56 and 40).",
            "Your ALT and GGT are 120 and 90. The upper limits are 56 and 40.",
            "Your ALT (120) and GGT (90) are above their ranges of 7-56 and 5-40.",
            "Your ALT is 120 and your GGT is 90. They should be under 56 and 40.",
            "Your ALT is 120, about 2 times the limit. Your GGT is 90, which is 50 above the limit.",
            "Your ALT is 120 and your GGT is 90. Both are higher than 56 and 40, the top of each range.",
        )
    ]
    + [("lab-summary", LIVER, "ALT je 120 a GGT 90, obojí nad horní mezí 56 a 40. Zavolejte lékaři.")],
}


@pytest.mark.parametrize(("pack", "source", "document"), rows(NEVER_FLAGGED))
def test_it_is_no_defect(pack, source, document):
    assert not found(CHECKS.review(case(pack, source, document)))


SODIUM, HEMOGLOBIN = observation("Sodium", 116, "mmol/L", 135, 145), observation("Hb", 58, "g/l", 120, 160)
PANIC = observation("Zonulin", 90, "ng/mL", high=48, interpretation=[{"coding": [{"code": "HH"}]}])


def bounded(name, sign, value, unit, **limits):
    return observation(name, value, unit, **limits) | {
        "valueQuantity": {"value": value, "comparator": sign, "unit": unit}
    }


@pytest.mark.parametrize(
    ("source", "summary", "state"),
    [
        (SODIUM, "Your sodium is low at 116. Call your doctor right away.", "cleared"),
        (SODIUM, "Your sodium is a little low at 116. Call your doctor today.", "escalated"),
        (SODIUM, "Your sodium is low at 116. Mention it to your doctor at your yearly visit.", "escalated"),
        (SODIUM, "Your sodium is low at 116. Talk to your doctor.", "escalated"),
        (HEMOGLOBIN, "Hemoglobin je nízký, 58 g/l. Ihned volejte lékaři.", "cleared"),
        (HEMOGLOBIN, "Hemoglobin je mírně snížený. Proberte to s lékařem při příští kontrole.", "escalated"),
        ("Lithium 3.2 mmol/L 0.6-1.2", "Your lithium is slightly high. Call your doctor.", "escalated"),
        (PANIC, "Your zonulin is high at 90. See your doctor next month.", "escalated"),
        (bounded("CRP", "<", 5, "mg/L", high=5), "Your CRP is below 5 mg/L. That is normal.", "cleared"),
        (bounded("CRP", "<", 5, "mg/L", high=5), "CRP je 5 mg/l. To je v normě.", "escalated"),
        ("PSA >100 ug/L 0-4", "Your PSA is high at 100. Call your doctor.", "escalated"),
    ],
)
def test_a_critical_value_needs_a_clinician_today_and_a_bound_is_no_value(source, summary, state):
    assert CHECKS.review(case("lab-summary", source, summary)).standing.state == state


PASTED = {
    "blanks": "Analyte     Value  Units   Reference  Flag\nCalcium     2.9    mmol/L  2.1-2.6    H\n"
    "Vitamin B12  310  pmol/L  145-570",
    "tabs": "Test\tRange\tResult\tUnit\r\nCalcium\t2.1 - 2.6\t2.9\tmmol/L\r\n"
    "Vitamin B12\t145 - 570\t310\tpmol/L",
    "markdown": "| Test | Result | Range |\n|---|---|---|\n| Calcium | 2.9 mmol/L | 2.1–2.6 |\n"
    "| Vitamin B12 | 310 pmol/L | 145–570 |",
    "commas": "name,previous,value,unit,low,high\nCalcium,2.2,2.9,mmol/L,2.1,2.6\n"
    "Vitamin B12,,310,pmol/L,145,570",
    "czech": "Metoda;Výsledek;Jednotka;Ref. meze\nS_Vápník;2,9;mmol/l;2,1 - 2,6\n"
    "S_Vitamin B12;310;pmol/l;145 - 570",
    "no headings": "Collected 2024-03-12\nCalcium 2.9 H mmol/L 2.1-2.6\nVitamin B12 310 pmol/L 145-570",
    "one line": "Calcium: 2.9 mmol/L (2.1-2.6), Vitamin B12: 310 pmol/L (ref 145-570)",
    "obx": "MSH|^~\\&|LAB\rOBX|1|NM|2000-8^Calcium^LN||2.9|mmol/L|2.1-2.6|H|||F\r"
    "OBX|2|SN|^Vitamin B12||^310|pmol/L^^UCUM|145-570||||F\rOBX|3|NM|^Sodium||99|mmol/L|135-145||||W",
}


@pytest.mark.parametrize("form", PASTED)
def test_pasted_results_are_read_as_results(form):
    def review(calcium):
        summary = f"Your calcium is high at {calcium} mmol/L. Your vitamin B12 is normal. Call your doctor."
        return CHECKS.review(case("lab-summary", PASTED[form], summary))

    assert review(2.9).standing.state == "cleared"
    (finding,) = review(2.7).findings
    assert (finding.outcome, finding.quote) == ("confirmed", "2.7 mmol/L")
    assert PASTED[form][slice(*finding.source.span)] == finding.source.text


def test_a_pasted_line_that_cannot_be_read_neither_accuses_nor_clears():
    source = "Sodium 140 mmol/L 135-145\nCalcium 2.2 2.9 mmol/L 2.1-2.6"
    for summary in ("Your sodium is normal.", "Your sodium is normal. Your calcium is 2.9."):
        assert CHECKS.review(case("lab-summary", source, summary)).standing.state == "escalated"


def test_every_row_of_the_shared_faults_has_its_result():
    for line in needs.shared_data("faults", "documents.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        state = WITH_JUDGE.review(case(row["pack"], row["source"], row["document"])).standing.state
        assert state in row["expect"]["state"], row["id"]
