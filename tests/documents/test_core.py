import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import needs
from tests.support.documents import bundle, case, found, observation, reviewer

REVIEWER = reviewer()
VISIT = {
    "name": "Synthetic Sample",
    "age": 54,
    "weight_kg": 81.6,
    "vitals": {"systolic": 132, "diastolic": 84, "heart_rate": 71},
    "admitted": "2024-03-12T08:30:00+01:00",
    "discharged": "2024-03-15",
    "smoker": False,
    "hasPacemaker": None,
    "insured": True,
    "symptoms": {"fever": False, "cough": True},
    "medications": [
        {"drug": "metformin", "dose": 500, "unit": "mg"},
        {"drug": "levothyroxine", "dose": 50, "unit": "mcg"},
    ],
}
LIBRARY = {
    "hours": {
        "Monday": "9:00-17:00",
        "Tuesday": "9:00-17:00",
        "Wednesday": "9:00-17:00",
        "Saturday": "10:00-13:30",
    },
    "WiFi": "no",
    "parking": {"street": False, "garage": True},
    "address": "12 Mill Street",
}
CZECH = {
    "věk": 54,
    "hmotnost": 81.6,
    "kuřák": False,
    "příjem": "2024-03-12",
    "hodiny": {"pondělí": "8:00-15:30"},
}
PROSE = "The tumour measures 12 mm. She was seen on 2024-03-12."


def review(source, document):
    return REVIEWER.check_only(case("core", source, document))


@pytest.mark.parametrize(
    ("source", "document", "wrong"),
    [
        (VISIT, "He is 45 years old.", ["45"]),
        (VISIT, "Systolic 84, diastolic 132.", ["84", "132"]),
        (VISIT, "His heart rate was 84.", ["84"]),
        (VISIT, "He weighs 81.6 lb.", ["81.6 lb"]),
        (
            VISIT,
            "He was admitted on March 15, 2024 and discharged on March 12, 2024.",
            ["March 15, 2024", "March 12, 2024"],
        ),
        (VISIT, "He was admitted at 8:30 pm.", ["8:30 pm"]),
        (VISIT, "He takes metformin 50 mg and levothyroxine 50 mcg.", ["50 mg"]),
        (VISIT, "He takes levothyroxine 50 mg.", ["50 mg"]),
        (VISIT, "He is a smoker with a pacemaker.", ["smoker", "pacemaker"]),
        (VISIT, "He has no pain, but has a fever.", ["fever"]),
        (VISIT, "He denies cough.", ["cough"]),
        (VISIT | {"note": PROSE}, "He has a pacemaker.", ["pacemaker"]),
        (VISIT, "He is not insured.", ["insured"]),
        (LIBRARY, "It is open Monday to Wednesday from 9 am to 6 pm.", ["6 pm"]),
        (LIBRARY, "It is open 9:00-17:00 on Monday and Saturday.", ["9:00", "17:00"]),
        (LIBRARY, "It is open every day.", ["every day"]),
        (LIBRARY, "It is closed on Tuesday.", ["Tuesday"]),
        (LIBRARY, "There is Wi-Fi and street parking.", ["Wi-Fi", "street"]),
        (CZECH, "Je to kuřák a váží 86,1 kg.", ["kuřák", "86,1 kg"]),
        (CZECH, "Byl přijat 3. 12. 2024.", ["3. 12. 2024"]),
        (CZECH, "V pondělí je otevřeno od 8 do 16 hodin.", ["16 hodin"]),
        (
            bundle(observation("Sodium", 140, "mmol/L"), observation("Chloride", 101, "mmol/L")),
            "Sodium is 101 mmol/L.",
            ["101 mmol/L"],
        ),
        (PROSE, "The tumour measures 21 mm.", ["21 mm"]),
    ],
)
def test_a_value_is_bound_to_its_field(source, document, wrong):
    assert found(review(source, document)) == [("ungrounded-value", quote) for quote in wrong]


@pytest.mark.parametrize(
    ("source", "document"),
    [
        (VISIT, "Synthetic Sample is 54 years old. He weighs 82 kg."),
        (VISIT, "Systolic 132, diastolic 84. His heart rate was 71."),
        (VISIT, "He was admitted on March 12, 2024 and discharged on 2024-03-15."),
        (VISIT, "The metformin dose is 0.5 g."),
        (VISIT, "He is not a smoker. He has a cough. He has no fever."),
        (LIBRARY, "It is open Monday through Wednesday from 9 to 5, and on Saturday from 10 am to 1:30 pm."),
        (LIBRARY, "The address is 12 Mill Street. Wi-Fi is not available."),
        (CZECH, "Věk je 54 let. Není kuřák. Byl přijat 12. března 2024."),
    ],
)
def test_a_text_of_nothing_but_verified_claims_is_cleared(source, document):
    standing = review(source, document).standing
    assert (standing.state, standing.backed_by_checks) == ("cleared", True)


@pytest.mark.parametrize(
    ("source", "document"),
    [
        (VISIT, "He is 54 years old and cheerful."),
        (VISIT, "His age is not 54."),
        (VISIT, "He has no pacemaker."),
        (VISIT, "It is unknown whether he has a pacemaker."),
        (VISIT, "He is over 50."),
        (VISIT, "He walks 4200 steps."),
        (VISIT, "He takes metformin and levothyroxine."),
        (VISIT, "He is insured or a cough."),
        ({"patient": "Alder", "doctor": "Birch"}, "The doctor is Alder."),
        (LIBRARY, "It is on a quiet street."),
        (LIBRARY, "It is."),
        (LIBRARY, "The garage is not large."),
        (LIBRARY, "Wi-Fi, however, is not available."),
        (LIBRARY, "It is open on Monday, and on Sunday the library remains closed."),
        (LIBRARY, "It is open Monday to Wednesday and closed on Sunday and holidays."),
        (VISIT, "He doesn't smoke and cough is his complaint."),
        (VISIT | {"note": " ".join([PROSE] * 8)}, "He has a pacemaker."),
        (LIBRARY | {"note": PROSE}, "The reading club meets on Monday from 6 pm to 8 pm."),
        ({"Monday": "9:00-5:00"}, "It is open on Monday from 9 am to 5 pm."),
        ({"pressure": "135/85"}, "The pressure is 85."),
        (PROSE, "She has had it for 14 months."),
        ({"age": 54, "note": PROSE}, "She has had it for 14 months."),
    ],
)
def test_what_cannot_be_proven_goes_to_a_person(source, document):
    assert review(source, document).standing.state == "escalated"


GOOD = observation("Sodium", 140, "mmol/L", effectiveDateTime="2024-03-12")
MESSAGE = (
    "MSH|^~\\&|LAB|H|NIS|H|20240312083000||ORU^R01^ORU_R01|1|P|2.5\r"
    "PID|1||123^^^H^MR||Sample^Synthetic||19700101|F\r"
    "OBR|1|||2951-2^Sodium^LN\r"
    "OBX|1|NM|2951-2^Sodium^LN||140|mmol/L|||||F\r"
    "ZPI|anything"
)


@pytest.mark.parametrize(
    "document",
    [json.dumps(GOOD), f"```json\n{json.dumps(bundle(GOOD))}\n```", MESSAGE, MESSAGE.replace("\r", "\n")],
)
def test_a_valid_resource_or_message_is_verified(document):
    result = review({"sodium": 140, "date": "2024-03-12"}, document)
    assert not result.findings
    assert {claim.flag for claim in result.verified} == {"invalid-structure", "ungrounded-value"}


@pytest.mark.parametrize("document", [json.dumps(GOOD), MESSAGE])
def test_a_generated_value_is_compared_with_the_record(document):
    assert found(review({"sodium": 131, "chloride": 140}, document)) == [("ungrounded-value", "140")]


@pytest.mark.parametrize(
    ("document", "place"),
    [
        (json.dumps(GOOD | {"status": "done"}), '"done"'),
        (json.dumps(bundle(GOOD | {"status": "done"})), '"done"'),
        (json.dumps({"resourceType": "Patient", "gender": "F"}), '"F"'),
        (json.dumps(GOOD | {"effectiveDateTime": "12/3/2024"}), '"12/3/2024"'),
        (json.dumps(GOOD | {"valueQuantity": {"value": "140"}}), '"140"'),
        (json.dumps(GOOD | {"colour": "red"}), '"red"'),
        (json.dumps(GOOD | {"resourceType": "LabResult"}), '"LabResult"'),
        (json.dumps({"resourceType": "Observation", "status": "final"}), ""),
        ('{"resourceType": "Patient",', '{"resourceType": "Patient",'),
        (MESSAGE.replace("||140|", "||high|"), "high"),
        (MESSAGE.replace("19700101", "19701301"), "19701301"),
        (MESSAGE.replace("|F\rZ", "|Q\rZ"), "Q"),
        (MESSAGE.replace("123^^^H^MR", ""), "PID|1||||Sample^Synthetic||19700101|F"),
        (MESSAGE.replace("OBR|1|||2951-2^Sodium^LN\r", ""), "OBX|1|NM|2951-2^Sodium^LN||140|mmol/L|||||F"),
        (MESSAGE.replace("ZPI", "XYZ"), "XYZ|anything"),
        (MESSAGE.partition("\r")[2], "PID|1||123^^^H^MR||Sample^Synthetic||19700101|F"),
    ],
)
def test_a_broken_resource_or_message_is_confirmed_at_its_place(document, place):
    assert found(review("A sodium result.", document)) == [("invalid-structure", place)]


def test_an_event_is_checked_against_the_structure_that_it_shares():
    header, patient = MESSAGE.replace("ORU^R01^ORU_R01", "ADT^A08").split("\r")[:2]
    segments = [header, "EVN|A08|20240312083000", patient, "PV1|1|O"]
    assert not review({}, "\r".join(segments)).findings
    segments.remove(patient)
    assert found(review({}, "\r".join(segments))) == [("invalid-structure", "PV1|1|O")]


def test_no_official_fhir_example_is_accused():
    for path in sorted(needs.shared_data("formats", "fhir-r4-examples").glob("*.json")):
        assert not review({}, path.read_text(encoding="utf-8")).findings, path.name


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from(["9:00-17:00", "2024-03-12", "no", "", "5 mg"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["", "1", "age", "Monday", "dose_mg", "unit"]), inner, max_size=4)
    ),
)
WORDS = st.sampled_from(
    [
        "age",
        "dose",
        "is",
        "not",
        "Monday",
        "to",
        "5",
        "mg",
        "9:00",
        "pm",
        "54",
        "-",
        ",",
        ".",
        "(",
        "open",
        "closed",
        "2024-03-12",
        "out",
        "of",
        "five",
    ]
)


@given(
    st.dictionaries(st.sampled_from(["age", "Monday", "dose"]), JSON),
    st.lists(WORDS | st.text(max_size=3), max_size=15),
)
def test_no_record_and_no_text_crashes_a_check(record, words):
    assert not review(record, " ".join(words)).fallback


@given(
    st.sampled_from([json.dumps(GOOD), MESSAGE]),
    st.integers(0, 250),
    st.integers(0, 30),
    st.text('|^"{}[],:1A', max_size=3),
)
def test_no_damage_to_a_resource_or_message_crashes_a_check(document, at, length, filler):
    assert not review({"sodium": 140}, document[:at] + filler + document[at + length :]).fallback
