"""Requests by facility: the one message, its mail, the contacts, and reports and statements."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from overread.domain.actions import RequestEnd
from overread.domain.chart import Identifier, Patient
from overread.domain.errors import BadInput, Conflict
from overread.service.contacts import Reach
from overread.service.facility_requests import RequestsByFacility, late_before
from overread.service.letters import birth_number
from overread.service.mail import MailFailed, send_mail
from overread.service.open_requests import INSURERS
from overread.settings import Settings
from tests.support.hospital import (
    ALENA,
    BORIS,
    CHEST_IN_LIPOV,
    FACILITIES,
    act,
    missing_ct,
    open_case,
    order,
    patient,
    report,
    service_in,
    study,
)
from tests.support.mail import mail_server

PRAGUE = ZoneInfo("Europe/Prague")
ADDRESS = "rdg@lipov.example.org"


@pytest.fixture(scope="module")
def mailbox(tmp_path_factory):
    with mail_server(tmp_path_factory.mktemp("mail")) as running:
        yield running


@pytest.fixture
def service(tmp_path, mailbox):
    mailbox.messages.clear()
    mailbox.refuses = False
    with service_in(tmp_path, **mailbox.settings) as opened:
        yield opened


def second_case(service):
    name = [{"family": "Druhá\r\nBcc: x@example.org\n.\nPatient: Nikdo", "given": ["Eva"]}]
    person = patient("p2", name=name, identifier=[{"system": "urn:oid:2.999.1.2", "value": "6154070000"}])
    return open_case(
        service, order(id="t2", subject="p2"), person, report("d2", CHEST_IN_LIPOV, subject="p2")
    )


def prepared(service, facility="T_LIPOV", now=None):
    by_facility = RequestsByFacility(service, now)
    return by_facility.message(by_facility.group(facility, ALENA))


def approve(service, message, facility="T_LIPOV", now=None, **how):
    parts = [part.id for part in message.parts]
    return RequestsByFacility(service, now).approve(ALENA, facility, parts, message.opening, **how)


def tasks(service):
    return sorted(
        (one["code"]["coding"][0]["code"], one["status"]) for one in service.store.search("Task", {})
    )


def test_one_mail_names_all_patients_and_each_case_keeps_only_its_own(service, mailbox):
    first, second = missing_ct(service), second_case(service)
    message = prepared(service)
    assert mailbox.messages == []
    approve(service, message, send_to=ADDRESS)
    (mail,) = mailbox.messages
    assert (mailbox.recipients[-1], mail.get_content_type()) == ([ADDRESS], "text/plain")
    assert "Zkušební" not in mail["Subject"]
    for words in ("Květoslava Zkušební", "birth number 615407/0000", "CT hrudníku (2025-09-12)", "T_HOME"):
        assert words in mailbox.last_text()
    assert sum(line.startswith("Patient:") for line in mailbox.last_text().splitlines()) == 2
    kept = [service.case_records.load(case.id).chain.entries[-1].record.body for case in (first, second)]
    assert [("Zkušební" in one.text, "Druhá" in one.text) for one in kept] == [(True, False), (False, True)]
    assert {(one.channel, one.sent_to) for one in kept} == {("email", ADDRESS)}
    assert tasks(service) == [("request-images", "requested")] * 2
    with pytest.raises(Conflict):
        approve(service, message, send_to=ADDRESS)
    assert (len(mailbox.messages), prepared(service)) == (1, None)


def test_what_is_not_mailed_is_not_recorded_and_a_plain_approval_mails_nothing(service, mailbox):
    missing_ct(service)
    message, mailbox.refuses = prepared(service), True
    with pytest.raises(MailFailed, match="451"):
        approve(service, message, send_to=ADDRESS)
    mailbox.refuses = False
    with pytest.raises(Conflict, match="address"):
        approve(service, message, send_to="other@example.org")
    assert tasks(service) == []
    approve(service, message)
    assert (mailbox.messages, len(tasks(service))) == ([], 1)


@pytest.mark.parametrize("fault", [{"smtp_ca_file": None}, {"smtp_password": "wrong"}])
def test_an_unknown_certificate_or_a_wrong_password_sends_nothing(mailbox, fault):
    mailbox.messages.clear()
    with pytest.raises(MailFailed):
        send_mail(Settings(**mailbox.settings | fault), [ADDRESS], "Subject", "Text")
    assert mailbox.messages == []


@pytest.mark.parametrize(
    ("asked", "late"),
    [
        ("2026-03-02 10:00", "2026-03-04 10:00"),
        ("2026-03-05 10:00", "2026-03-09 10:00"),  # a weekend
        ("2026-04-02 10:00", "2026-04-08 10:00"),  # Good Friday and Easter Monday
        ("2026-12-23 15:00", "2026-12-29 15:00"),
        ("2026-03-07 10:00", "2026-03-11 00:00"),  # asked on a Saturday
    ],
)
def test_a_request_is_late_after_two_czech_working_days(asked, late):
    asked, late = (datetime.fromisoformat(one).replace(tzinfo=PRAGUE) for one in (asked, late))
    assert late_before(late - timedelta(minutes=1), Settings()) < asked <= late_before(late, Settings())


def test_a_late_request_comes_back_to_the_top_as_a_reminder_and_goes_when_the_study_comes(service):
    case = missing_ct(service)
    approve(service, prepared(service))
    bukov = report("d3", CHEST_IN_LIPOV.replace("Lipově", "Bukově"), subject="p3")
    open_case(service, order(id="t3", subject="p3", day="2026-03-20"), patient("p3"), bukov)
    later = datetime.now(PRAGUE) + timedelta(days=9)
    orders = [
        [group.facility for group in RequestsByFacility(service, now).groups()] for now in (None, later)
    ]
    assert orders == [["T_BUKOV", "T_LIPOV"], ["T_LIPOV", "T_BUKOV"]]
    assert "a reminder" in prepared(service, now=later).parts[0].text
    service.store.load([study("s2", "CT hrudníku", "2025-09-12")])
    service.review(case.id)
    assert [group.facility for group in RequestsByFacility(service).groups()] == ["T_BUKOV"]


def test_a_corrected_contact_outlives_a_new_directory(service):
    listed = service.contacts.get("T_LIPOV")
    assert (listed.reach.channel, listed.confirmed) == ("email", None)
    corrected = Reach(channel="phone", email=ADDRESS, phone="+420 000 000 777")
    RequestsByFacility(service).confirm_contact(ALENA, "T_LIPOV", corrected, listed.reach.version)
    with pytest.raises(Conflict):
        service.contacts.confirm("T_LIPOV", listed.reach, listed.reach.version, BORIS)
    service.settings.facilities.write_text(FACILITIES + "T_NEW,Nová,Nov,,\n", encoding="utf-8")
    kept = service.contacts.get("T_LIPOV")
    assert (kept.reach, kept.confirmed_by) == (corrected, ALENA.name)
    # What the Collector left alone follows the directory, and nobody has confirmed that.
    service.settings.facilities.write_text(FACILITIES.replace("rdg@", "pacs@"), encoding="utf-8")
    moved = service.contacts.get("T_LIPOV")
    assert (moved.reach.channel, moved.reach.email, moved.confirmed) == (
        "phone",
        "pacs@lipov.example.org",
        None,
    )
    with pytest.raises(BadInput, match="e-mail address"):
        reach = Reach(channel="email", email=f"{ADDRESS}\r\nBcc: x@example.org")
        service.contacts.confirm("T_LIPOV", reach, moved.reach.version, ALENA)


def test_a_missing_report_joins_the_facilitys_message_and_its_task_ends_when_it_comes(service):
    case = missing_ct(service)
    held = next(one.candidate.id for one in case.active.priors.priors if one.in_pacs)
    service.actions.request_report(act(case), held, "T_LIPOV", "")
    (part,) = prepared(service).parts
    assert (tasks(service), "the report only" in part.text, "images and report" in part.text) == (
        [],
        True,
        True,
    )
    approve(service, prepared(service))
    assert tasks(service) == [("request-images", "requested"), ("request-report", "requested")]
    came = {"resourceType": "DiagnosticReport", "id": "r1", "status": "final", "conclusion": "Bez nálezu."}
    came |= {"subject": {"reference": "Patient/p1"}, "imagingStudy": [{"reference": "ImagingStudy/s1"}]}
    service.store.load([came])
    case = service.review(case.id).case
    assert tasks(service) == [("request-images", "requested"), ("request-report", "completed")]
    with pytest.raises(BadInput, match="in the chart already"):
        service.actions.request_report(act(case), held, "T_LIPOV", "Prosíme.")


def test_the_insurers_statement_is_asked_for_one_patient_at_a_time(service):
    case = service.actions.request_statement(act(missing_ct(service)), "Prosíme o výpis.")
    assert (RequestsByFacility(service).groups()[-1].facility, prepared(service, INSURERS)) == (
        INSURERS,
        None,
    )
    case = service.actions.end_request(act(case), RequestEnd(item="statement", outcome="unobtainable"))
    assert tasks(service) == [("request-statement", "failed")]
    case = service.actions.take_back(act(case), [case.head])
    assert tasks(service) == [("request-statement", "requested")]
    table = "datum;poskytovatel;výkon\n3.2.2025;Nemocnice Bukov;CT břicha\n"
    service.actions.add_statement(act(case), table.encode(), "výpis.csv")
    assert tasks(service) == [("request-statement", "completed")]


@pytest.mark.parametrize(
    ("numbers", "found"),
    [
        (["1234567890", "6154070000"], "615407/0000"),
        (["615407/0000", "6154070000"], "615407/0000"),
        (["1234567890"], None),
        (["6154070000", "6154071111"], None),
    ],
)
def test_a_birth_number_is_given_only_where_it_is_beyond_doubt(numbers, found):
    identifiers = [Identifier(value=one) for one in numbers]
    assert (
        birth_number(Patient(reference="p", birth_date="1961-04-07", identifiers=identifiers), None) == found
    )
