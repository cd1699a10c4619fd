"""The doctor's summary, its stored versions, disputes, and what makes one meeting of a board."""

from datetime import date, time

import pytest

from overread.domain.actions import Author
from overread.domain.chart import Trigger
from overread.domain.errors import BadInput
from overread.service import by_hand
from overread.service.boards import find_meeting, open_meetings
from overread.service.caller import Caller
from overread.service.queries import Queries
from overread.service.summaries import summarise
from overread.store.patients import read_patient
from tests.support.hospital import (
    ALENA,
    act,
    missing_ct,
    open_case,
    order,
    outside,
    patient,
    service_in,
    study,
)

DOCTOR = Author(name="doctor")
UID = [{"system": "urn:dicom:uid", "value": "urn:oid:2.25.7"}]


@pytest.fixture
def service(tmp_path):
    with service_in(tmp_path, viewer_url="https://pacs.example.org/v?s={study_uid}&p={patient_id}") as opened:
        yield opened


def shelved(service, case):
    return {name: len(shown) for name, shown in summarise(service, case).shelves.items() if shown}


def test_each_change_of_the_summary_is_a_new_version_which_no_review_reads(service):
    missing_ct(service)
    service.store.load([study("s1", "CT hrudníku", "2025-03-04", identifier=UID)])
    case = missing = service.review(service.worklist.resolve("ServiceRequest/t1").id).case
    assert shelved(service, case) == shelved(service, case) == {"ready": 1, "not-asked": 1}
    assert summarise(service, case).shelves["ready"][0].viewer == "https://pacs.example.org/v?s=2.25.7&p=N-p1"
    case = service.actions.request_images(act(case), outside(missing), "Prosíme.")
    assert shelved(service, case) == {"ready": 1, "on-the-way": 1}
    case = service.actions.settle(act(case, "<b>Skartováno</b>"), "missing", outside(case), "unobtainable")
    assert shelved(service, case) == {"ready": 1, "unobtainable": 1}
    first, second, third = service.store.search("Composition", {"patient": "Patient/p1"})
    assert [one["extension"][0]["valueString"] for one in (first, second, third)] == ["1", "2", "3"]
    assert first["identifier"] == third["identifier"]
    assert third["relatesTo"][0]["targetReference"]["reference"] == f"Composition/{second['id']}"
    assert "&lt;b&gt;Skartováno" in third["section"][-1]["text"]["div"]
    again = service.review(case.id)
    assert (again.cached, again.case.head) == (True, case.head)


def test_a_dispute_changes_no_label_and_stays_open_until_a_collector_decides(service):
    case = missing_ct(service)
    prior = outside(case)
    case = service.actions.decide(act(case), prior, "not-relevant")
    assert case.row.state == "cleared"
    case = service.actions.dispute(act(case, who=DOCTOR), prior, "needed")
    service.store.load([study("s9", "RTG kolene", "2015")])
    case = service.review(case.id).case
    assert (case.row.state, case.prior(prior).label) == ("escalated", "not-relevant")
    assert shelved(service, case)["undecided"] == 1
    assert service.actions.decide(act(case), prior, "not-relevant").row.state == "cleared"


def book(service, name, at, *, reference=None, day="2026-03-05", cancelled=False):
    service.store.load([patient(name)])
    said = {"kind": "mdt", "description": "MDT plicní", "date": day, "start": at and f"{day}T{at}:00+01:00"}
    trigger = Trigger(reference=reference or f"Appointment/{name}", cancelled=cancelled, **said)
    return service.priors.open(read_patient(service.store, f"Patient/{name}"), trigger)


def meetings(service):
    found = open_meetings(Queries(service), Caller(ALENA))
    return {one.id: "".join(sorted(row.patient[-1] for row in one.rows)) for one in found}


def test_two_meetings_on_one_day_stay_two_and_keep_their_addresses(service):
    for name, at in (("a", "08:00"), ("b", "08:15"), ("c", "08:30"), ("d", "14:00")):
        book(service, name, at)
    morning, afternoon = meetings(service)
    assert meetings(service) == {morning: "abc", afternoon: "d"}
    book(service, "a", "08:00", cancelled=True)
    assert meetings(service) == {morning: "bc", afternoon: "d"}
    book(service, "a", "08:00", day="2026-03-12")
    assert [row.patient[-1] for row in find_meeting(Queries(service), Caller(ALENA), morning).rows] == [
        "b",
        "c",
    ]


def test_two_lists_are_two_meetings_even_with_no_time(service):
    for name, listed in ("a1", "b1", "c2"):
        book(service, name, None, reference=f"List/{listed}")
    assert sorted(meetings(service).values()) == ["ab", "c"]


def test_a_check_by_hand_joins_its_board_once_and_only_it_can_be_cancelled(service):
    booked = book(service, "a", "13:00")
    service.store.load([patient("b", name=[{"family": "Černá-Šťastná", "given": ["Žofie"]}])])
    for typed in ("stastna zof", "Černá, Žofie", "N-b"):
        assert [one.reference for one in by_hand.find_patients(service, ALENA, typed)] == ["Patient/b"]
    asked = ("mdt", "mdt  plicni", date(2026, 3, 5), time(13))
    row, again, ordered = (by_hand.start_check(service, ALENA, f"Patient/{who}", *asked) for who in "bba")
    assert (again.id, ordered.id, list(meetings(service).values())) == (row.id, booked.id, ["ab"])
    with pytest.raises(BadInput, match="cancel the order"):
        by_hand.cancel_check(service, ALENA, booked)
    cancelled = by_hand.cancel_check(service, ALENA, row)
    assert (cancelled.row.state, cancelled.chain.entries[-1].record.author) == ("cancelled", ALENA)
    events = service.store.search("AuditEvent", {"patient": "Patient/b"})
    assert {"start-check", "cancel-check"} <= {one["subtype"][0]["code"] for one in events}


def test_a_check_by_hand_with_no_time_goes_to_the_day_s_only_meeting_and_stays_there(service):
    book(service, "a", "13:00")
    book(service, "x", "08:00")
    book(service, "x", "08:00", cancelled=True)
    service.store.load([patient("b")])
    by_hand.start_check(service, ALENA, "Patient/b", "mdt", "MDT plicní", date(2026, 3, 5))
    book(service, "c", "17:00")
    assert list(meetings(service).values()) == ["ab", "c"]


def test_a_check_by_hand_finds_the_order_for_that_exam_in_other_words(service):
    case = open_case(service, order("CT hrudníku s kontrastní látkou"), patient())
    names = ("CT hrudníku", "CT chest", "MR hrudníku", "CT hrudníku a břicha")
    rows = [
        by_hand.start_check(service, ALENA, "Patient/p1", "exam", one, date(2026, 3, 10)) for one in names
    ]
    assert [row.id == case.id for row in rows] == [True, True, False, False]
