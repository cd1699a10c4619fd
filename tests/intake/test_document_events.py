"""A document's review stays true while the store changes around it. Every patient here is synthetic."""

import pytest

from tests.support.documents import bundle, case, observation, reviewer
from tests.support.hospital import patient, report

VISIT = "Doctor: Take amoxicillin 500 mg twice a day.\nPatient: I will."
SOUND, WRONG = "Amoxicillin 500 mg twice a day.", "Amoxicillin 875 mg twice a day."
AI = {"security": [{"code": "AIAST"}]}
OF_P1 = {"reference": "Patient/p1"}


def note(text, id="note", related="DocumentReference/visit", **more):
    return report(id, text, meta=AI, context={"related": [{"reference": related}]}, **more)


def replacing(id):
    return {"relatesTo": [{"code": "replaces", "target": {"reference": f"DocumentReference/{id}"}}]}


def states(feed, *resources):
    feed.load(*resources)
    feed.poll()
    return {row.reference.split("/")[1]: row.state for row in feed.rows()}


@pytest.mark.parametrize(
    "change",
    [
        report("visit", VISIT.replace("500", "250")),
        report("corrected", VISIT.replace("500", "250"), **replacing("visit")),
        {"resourceType": "AllergyIntolerance", "id": "a1", "code": {"text": "Amoxicillin"}, "patient": OF_P1},
    ],
    ids=["an edited transcript", "a replaced transcript", "a new allergy"],
)
def test_a_changed_source_takes_the_clearing_back(feed, change):
    assert states(feed, report("visit", VISIT), note(SOUND)) == {"note": "cleared"}
    assert states(feed, change)["note"] in ("flagged", "escalated")


def test_a_corrected_result_reviews_its_summary_again(feed):
    def sodium(value, status):
        return observation("Sodium", value, "mmol/L", 135, 145, id="o1", subject=OF_P1, status=status)

    summary = note("Your sodium is 140 mmol/L. This is in the normal range.", related="Observation/o1")
    assert states(feed, sodium(140, "final"), summary) == {"note": "cleared"}
    assert states(feed, sodium(124, "corrected")) == {"note": "flagged"}


@pytest.mark.parametrize("status", ["entered-in-error", "cancelled"])
def test_a_withdrawn_report_takes_its_results_along(feed, status):
    sodium = observation("Sodium", 140, "mmol/L", 135, 145, id="o1", subject=OF_P1)
    panel = {"resourceType": "DiagnosticReport", "id": "r1", "status": "final", "subject": OF_P1}
    panel["result"] = [{"reference": "Observation/o1"}]
    summary = note("Your sodium is 140 mmol/L. This is in the normal range.", related="DiagnosticReport/r1")
    assert states(feed, sodium, panel, summary) == {"note": "cleared"}
    assert states(feed, panel | {"status": status}) == {"note": "escalated"}
    assert "DiagnosticReport/r1 is no longer in force" in feed.row().standing.reason.en


@pytest.mark.parametrize(
    "change",
    [
        {"status": "superseded"},
        {"status": "entered-in-error"},
        {"docStatus": "entered-in-error"},
        {"meta": AI},
    ],
)
def test_without_its_transcript_a_note_is_neither_cleared_nor_proven_wrong(feed, change):
    gout = {"resourceType": "Condition", "id": "c1", "code": {"text": "Gout"}, "subject": OF_P1}
    assert states(feed, gout, report("visit", VISIT), note(SOUND))["note"] == "cleared"
    assert states(feed, report("visit", VISIT) | change)["note"] == "escalated"


@pytest.mark.parametrize("source", [[], [patient()], [report("visit", VISIT, docStatus="entered-in-error")]])
def test_an_empty_source_proves_no_dose_wrong(source):
    assert reviewer().review(case("clinical-note", bundle(*source), SOUND)).standing.state == "escalated"


@pytest.mark.parametrize("first", [True, False], ids=["before the note", "after it"])
def test_an_addendum_to_the_transcript_keeps_the_note_from_clearing(feed, first):
    link = {"code": "appends", "target": {"reference": "DocumentReference/visit"}}
    addendum = report("later", "Doctor: On second thoughts, leave it.", relatesTo=[link])
    states(feed, report("visit", VISIT), addendum if first else note(SOUND))
    assert states(feed, note(SOUND) if first else addendum) == {"note": "escalated"}
    assert "addendum" in feed.row().standing.reason.en
    assert states(feed, addendum | {"status": "entered-in-error"}) == {"note": "cleared"}
    both = [{"reference": f"DocumentReference/{id}"} for id in ("visit", "later")]
    assert states(feed, addendum, note(SOUND) | {"context": {"related": both}}) == {"note": "escalated"}


def test_an_earlier_ai_note_bears_out_nothing(feed):
    second = note(WRONG, "second", "DocumentReference/note")
    assert states(feed, report("visit", VISIT), note(WRONG), second)["second"] != "cleared"
    in_a_file = reviewer().review(case("clinical-note", bundle(report("earlier", WRONG, meta=AI)), WRONG))
    assert in_a_file.standing.state == "escalated"


@pytest.mark.parametrize("by_ai", [True, False])
def test_a_replaced_note_closes_its_case(feed, by_ai):
    states(feed, report("visit", VISIT), note(WRONG))
    new = note(SOUND, "new", **replacing("note")) if by_ai else report("new", SOUND, **replacing("note"))
    assert states(feed, new)["note"] == "cancelled"
    assert states(feed, note(WRONG, description="Heard again"))["note"] == "cancelled"


def test_a_replacement_entered_in_error_gives_the_case_back(feed):
    states(feed, report("visit", VISIT), note(WRONG))
    states(feed, new := note(SOUND, "new", **replacing("note")))
    assert states(feed, new | {"status": "entered-in-error"}) == {"note": "flagged", "new": "cancelled"}


def test_another_patients_note_replaces_nothing(feed):
    states(feed, report("visit", VISIT), note(WRONG))
    assert states(feed, report("theirs", SOUND, subject="p2", **replacing("note"))) == {"note": "flagged"}


def test_merged_records_are_one_patient(feed):
    merged = patient("p2", link=[{"other": OF_P1, "type": "replaced-by"}])
    gout = {"resourceType": "Condition", "id": "c1", "code": {"text": "Gout"}, "subject": OF_P1}
    assert states(feed, merged, gout, report("visit", VISIT, subject="p2"), note(SOUND)) == {
        "note": "cleared"
    }


def test_a_note_for_an_unknown_patient_waits_on_the_worklist(feed):
    unknown = report("visit", VISIT, subject="p9"), note(WRONG, subject="p9")
    assert states(feed, *unknown) == {"note": "waiting"}
    shown = feed.row()
    assert (shown.kind, shown.patient, "Patient/p9" in shown.cause) == ("document", None, True)
    feed.load(patient("p9"))
    feed.poll()
    feed.later()
    assert (feed.row().id, feed.row().state, feed.row().patient) == (shown.id, "flagged", "Patient/p9")


def test_a_note_for_nobody_fails_in_sight_until_it_is_withdrawn(feed):
    nobody = {name: value for name, value in note(WRONG).items() if name != "subject"}
    assert states(feed, nobody) == {"note": "failed"}
    assert states(feed, nobody | {"status": "entered-in-error"}) == {"note": "cancelled"}
