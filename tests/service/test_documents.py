"""AI-written documents as cases: the same ledger and overrides as priors."""

import pytest

from overread.domain.actions import WHOLE_DOCUMENT
from overread.domain.errors import BadInput, NotFound, StoreRefused
from overread.ledger.verification import verify_ledger
from overread.service.results import record_result
from tests.support.hospital import act, patient, report

VISIT = "Doctor: Take metformin 500 mg twice a day.\nPatient: I will."
WRONG = "Metformin 850 mg twice a day."


def note(text, related="DocumentReference/visit", **more):
    marker = {
        "security": [{"system": "http://terminology.hl7.org/CodeSystem/v3-ObservationValue", "code": "AIAST"}]
    }
    return report("note", text, meta=marker, context={"related": [{"reference": related}]}) | more


def review(service, document, *others):
    service.store.load([patient(), report("visit", VISIT), document, *others])
    return service.review(service.documents.open(document).id)


def test_only_a_marked_document_is_ours_to_review(service):
    assert service.documents.is_ai_written(note(WRONG))
    assert not service.documents.is_ai_written(report("visit", VISIT))


def test_a_wrong_dose_flags_the_case_and_a_second_review_is_cached(service):
    first = review(service, note(WRONG))
    (finding,) = [
        one for one in first.case.active.document.reviewed.review.findings if one.outcome == "confirmed"
    ]
    assert (first.case.row.state, finding.flag, "850" in finding.quote) == ("flagged", "wrong-dose", True)
    again = service.review(first.case.id)
    assert (again.cached, again.case.head, verify_ledger(service.ledger).damage) == (
        True,
        first.case.head,
        [],
    )


def test_a_ruling_wins_can_be_withdrawn_and_never_clears_another_text(service):
    case = review(service, note(WRONG)).case
    case = service.actions.rule(act(case, "Changed by phone."), WHOLE_DOCUMENT, "no-defect")
    assert (case.row.state, case.active.standing.backed_by_checks) == ("cleared", False)
    assert service.actions.rule(act(case), WHOLE_DOCUMENT, None).row.state == "flagged"
    service.actions.rule(act(service.case_records.load(case.id)), WHOLE_DOCUMENT, "no-defect")
    assert review(service, note("Metformin 1000 mg twice a day.")).case.row.state == "flagged"


def test_dismissing_one_finding_leaves_the_unexamined_claims_open(service):
    case = review(service, note(f"{WRONG} She keeps bees in her garden.")).case
    blocking = [item.subject for item in case.active.standing.open if item.blocks]
    for finding in blocking:
        case = service.actions.rule(act(case), finding, "no-defect")
    assert (bool(blocking), case.row.state) == (True, "escalated")


def recorded(kind, id, text):
    whose = "patient" if kind == "AllergyIntolerance" else "subject"
    return {"resourceType": kind, "id": id, "code": {"text": text}, whose: {"reference": "Patient/p1"}}


@pytest.mark.parametrize(
    ("change", "state"),
    [
        (report("visit", VISIT.replace("500", "250")), "flagged"),
        (recorded("AllergyIntolerance", "a1", "Penicillin"), "flagged"),
        (recorded("Condition", "c1", "Gout"), "cleared"),
    ],
)
def test_a_ruling_is_asked_again_when_its_source_changes_but_not_for_an_unrelated_entry(
    service, change, state
):
    case = service.actions.rule(act(review(service, note(WRONG)).case), WHOLE_DOCUMENT, "no-defect")
    service.store.load([change])
    case = service.review(case.id).case
    assert (case.row.state, bool(case.active.document.lapsed)) == (state, state != "cleared")
    assert service.actions.rule(act(case), WHOLE_DOCUMENT, "no-defect").row.state == "cleared"


def test_what_a_person_called_wrong_does_not_clear_by_itself_on_a_new_source(service):
    case = review(service, note(WRONG)).case
    case = service.actions.rule(act(case), case.active.standing.open[0].subject, "defect")
    named = record_result(case, case.chain.entries[-1])["ruling"]
    assert (named["label"], named["flag"], "850" in named["quote"]) == ("defect", "wrong-dose", True)
    service.store.load([report("visit", VISIT.replace("500", "850"))])
    case = service.review(case.id).case
    assert (case.row.state, "needs a new ruling" in case.active.standing.reason.en) == ("escalated", True)
    assert service.actions.rule(act(case), WHOLE_DOCUMENT, "no-defect").row.state == "cleared"


def test_a_rejudge_is_active_until_the_first_review_is_restored(service):
    first = review(service, note(WRONG)).case
    case = service.actions.rejudge_document(act(first, "Look at the dose again."))
    assert (case.active.document.record, case.chain.entries[-1].record.tags) == (case.head, ("llm-override",))
    assert service.review(case.id).case.active.document.record == case.head
    assert service.actions.restore_document(act(case), first.head).active.document.record == first.head


def test_a_withdrawn_document_cancels_its_case(service):
    review(service, note(WRONG))
    assert review(service, note(WRONG, status="entered-in-error")).case.row.state == "cancelled"


@pytest.mark.parametrize(
    ("related", "error"),
    [
        ("DocumentReference/theirs", StoreRefused),
        ("DocumentReference/not-yet", NotFound),
        ("https://elsewhere.example.org/DocumentReference/visit", BadInput),
    ],
)
def test_a_source_that_is_not_this_patients_is_never_used(service, related, error):
    with pytest.raises(error):
        review(service, note(WRONG, related), patient("p2"), report("theirs", WRONG, subject="p2"))
