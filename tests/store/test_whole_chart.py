"""Every place in a FHIR record where an earlier exam can be written down."""

import base64

import pytest

from overread.domain.errors import StoreRefused
from overread.extract.attachments import Cause
from overread.store.charts import read_chart
from overread.store.exams import read_study
from overread.store.triggers import read_triggers
from tests.support.fhir import PRAGUE, patient, to

LOINC, SNOMED = "http://loinc.org", "http://snomed.info/sct"
CDA = """<?xml version="1.0" encoding="windows-1250"?><ClinicalDocument xmlns="urn:hl7-org:v3">
<title>MR pánve</title><effectiveTime value="20250305101500+0100"/>
<custodian><assignedCustodian><representedCustodianOrganization><name>Nemocnice Příkladov</name>
</representedCustodianOrganization></assignedCustodian></custodian>
<documentationOf><serviceEvent><effectiveTime><low value="20250303"/></effectiveTime>
</serviceEvent></documentationOf>
<component><structuredBody><component><section><text>Bez recidivy.</text></section></component>
</structuredBody></component></ClinicalDocument>"""


def own(kind, name, **more):
    return {"resourceType": kind, "id": name, "status": "final", "subject": to("Patient/p1")} | more


def coded(code, system):
    return {"coding": [{"system": system, "code": code}]}


def div(text, status="additional"):
    return {"status": status, "div": f"<div>{text}</div>"}


def paper(name, text="Text.", kind="text/plain", encoding="utf-8", **more):
    content = [
        {"attachment": {"contentType": kind, "data": base64.b64encode(text.encode(encoding)).decode()}}
    ]
    return own("DocumentReference", name, status="current", content=content) | more


@pytest.fixture
def chart(store):
    def read(*resources, **person):
        store.load([patient() | person, *resources])
        return read_chart(store, "Patient/p1", PRAGUE)

    return read


def test_results_are_read_with_their_components_members_and_contained_ones(chart):
    part = {"code": {"text": "Srovnání"}, "valueString": "s MR z května"}
    found = chart(
        own("Observation", "a", component=[part], hasMember=[to("Observation/b"), to("Observation/a")]),
        own("Observation", "b", note=[{"text": "Snímky z Kolína."}]),
        own("Observation", "c", status="entered-in-error", valueString="Omyl."),
        own(
            "DiagnosticReport",
            "r",
            contained=[{"resourceType": "Observation", "id": "x", "valueString": "Bez výpotku."}],
            result=[to("Observation/a"), to("Observation/c"), to("#x")],
        ),
    )
    (report,) = found.reports
    assert report.text == "Srovnání: s MR z května\n\nBez výpotku.\n\nSnímky z Kolína."
    assert report.unreadable is None
    assert any(version.startswith("Observation/b/") for version in found.versions)


@pytest.mark.parametrize("url", ["Observation/gone", "Observation/theirs", "https://a.invalid/Observation/1"])
def test_a_result_that_cannot_be_read_leaves_its_report_unreadable_in_part(chart, url):
    theirs = own("Observation", "theirs", subject=to("Patient/p2"), valueString="CT jiného pacienta")
    (report,) = chart(theirs, own("DiagnosticReport", "r", conclusion="Stav trvá.", result=[to(url)])).reports
    assert (report.text, report.unreadable) == ("Stav trvá.", Cause.RESULT)


def test_a_laboratorys_findings_are_no_prose(chart):
    result = own("Observation", "o", code={"text": "CT"}, valueString="negativní")
    report = own("DiagnosticReport", "r", category=[{"text": "Laboratoř"}], code={"text": "CT PCR"})
    assert chart(result, report | {"result": [to("Observation/o")]}).reports == ()


def test_a_composition_is_read_through_its_nested_sections(chart):
    inner = {"title": "Zobrazení", "text": div("PET/CT v lednu.", "generated")}
    sections = [{"title": "Průběh", "section": [inner]}, {"entry": [to("Observation/o")]}]
    (report,) = chart(
        own("Observation", "o", valueString="Bez teplot."), own("Composition", "c", section=sections)
    ).reports
    assert report.text == "Průběh:\n\nZobrazení:\nPET/CT v lednu.\n\nBez teplot."


def test_notes_and_written_narratives_are_read_and_generated_ones_are_not(chart):
    found = chart(
        own("Condition", "c", note=[{"text": "Zjištěno na CT."}], text=div("Condition c", "generated")),
        own("DiagnosticReport", "r", conclusion="Regrese.", text=div("Srovnáno s dubnem.")),
    )
    assert [report.text for report in found.reports] == ["Regrese.\n\nSrovnáno s dubnem.", "Zjištěno na CT."]


@pytest.mark.parametrize(
    ("resource", "exam"),
    [
        (own("DiagnosticReport", "r", code=coded("24627-2", LOINC)), "CT Chest"),
        (
            own("DiagnosticReport", "r", code=coded("77477000", SNOMED), bodySite=coded("10200004", SNOMED)),
            "CT, liver",
        ),
        (own("DiagnosticReport", "r", code={"text": "Játra"}, category=[{"text": "Radiologie"}]), "Játra"),
        (own("DiagnosticReport", "r", code={"text": "CT jater"}, status="registered"), None),
        (own("DiagnosticReport", "r", code={"text": "Histologie plic"}, conclusion="Karcinom."), ""),
        (own("Procedure", "p", status="completed", code={"text": "MR mozku"}), "MR mozku"),
        (own("Procedure", "p", status="not-done", code={"text": "MR mozku"}), None),
        (own("Procedure", "p", status="completed", code={"text": "Lobektomie"}), None),
        (paper("d", description="Nález", type={"text": "CT břicha"}), "CT břicha"),
        (paper("d", description="Žádanka na CT břicha"), ""),
        (paper("d", description="Consent form", type={"text": "MRI brain"}), ""),
    ],
)
def test_a_reports_own_exam(chart, resource, exam):
    assert next((report.exam for report in chart(resource).reports), None) == exam


def test_a_cda_header_names_the_exam_its_day_and_its_place(chart):
    (report,) = chart(paper("d", CDA, "text/xml", "cp1250", date="2026-01-01")).reports
    said = (report.exam, report.exam_date, report.date, report.place)
    assert said == ("MR pánve", "2025-03-03", "2025-03-05", "Nemocnice Příkladov")


def test_the_place_is_the_first_performer_that_is_no_person(chart):
    performers = [{"display": "MUDr. Vzorová"}, to("Practitioner/x"), to("PractitionerRole/role")]
    (report,) = chart(
        {"resourceType": "Organization", "id": "o", "name": "Nemocnice Příkladov"},
        {"resourceType": "PractitionerRole", "id": "role", "organization": to("Organization/o")},
        own("DiagnosticReport", "r", code={"text": "CT krku"}, performer=performers),
    ).reports
    assert report.place == "Nemocnice Příkladov"


def test_only_reports_in_force_are_read(chart):
    def replacing(name):
        return [{"code": "replaces", "target": to(f"DocumentReference/{name}")}]

    found = chart(
        paper("superseded", status="superseded"),
        paper("replaced"),
        paper("new", relatesTo=replacing("replaced")),
        paper("kept"),
        paper("mistake", relatesTo=replacing("kept"), status="entered-in-error"),
        paper("loop", relatesTo=replacing("loop")),
        own("DiagnosticReport", "cancelled", status="cancelled", code={"text": "CT krku"}),
    )
    assert [report.reference.partition("/")[2] for report in found.reports] == ["kept", "loop", "new"]


@pytest.mark.parametrize(
    ("kind", "other", "gap"),
    [
        ("replaces", "https://a.invalid/fhir/Patient/7", True),
        ("replaces", "Patient/gone", True),
        ("seealso", "Patient/p2", True),
        ("replaces", "Patient/p2", False),
        ("seealso", "RelatedPerson/r", False),
    ],
)
def test_a_linked_record_that_was_not_read_is_a_gap(chart, kind, other, gap):
    found = chart({"resourceType": "Patient", "id": "p2"}, link=[{"type": kind, "other": to(other)}])
    assert [(each.kind, each.subject) for each in found.gaps] == [("linked-record", other)] * gap


@pytest.mark.parametrize("kind", ["seealso", "refer"])
def test_so_is_one_that_holds_the_link_itself(chart, kind):
    found = chart(
        {"resourceType": "Patient", "id": "p2", "link": [{"type": kind, "other": to("Patient/p1")}]}
    )
    assert [(each.kind, each.subject) for each in found.gaps] == [("linked-record", "Patient/p2")]


def test_a_type_that_the_store_withholds_is_a_gap(chart, store, monkeypatch):
    search = store.search

    def refusing(kind, query):
        if kind == "Procedure":
            raise StoreRefused("no scope")
        return search(kind, query)

    monkeypatch.setattr(store, "search", refusing)
    monkeypatch.setattr(store, "search_many", lambda searches: [list(refusing(*each)) for each in searches])
    found = chart(paper("d"))
    assert (len(found.reports), [(gap.kind, gap.subject) for gap in found.gaps]) == (
        1,
        [("withheld", "Procedure")],
    )


@pytest.mark.parametrize(
    ("said", "available"),
    [
        ({}, True),
        ({"numberOfInstances": 0}, False),
        ({"numberOfSeries": 0}, False),
        ({"modality": [{"code": "SR"}]}, False),
        ({"modality": [{"code": "CT"}], "series": [{"modality": {"code": "KO"}}]}, False),
        (
            {"series": [{"modality": {"code": "CT"}, "numberOfInstances": 0}, {"modality": {"code": "DOC"}}]},
            False,
        ),
        ({"numberOfSeries": 3, "series": [{"modality": {"code": "SR"}}]}, True),
        ({"series": [{"modality": {"code": "SR"}}, {"modality": {"code": "CT"}}]}, True),
    ],
)
def test_a_study_with_no_images_is_not_in_pacs(said, available):
    assert read_study(own("ImagingStudy", "s", status="available") | said, PRAGUE).available is available


def order(store, **more):
    (found,) = read_triggers(own("ServiceRequest", "o", status="active") | more, store, PRAGUE)
    return found.trigger


def test_an_order_with_only_a_code_is_named_or_else_kept(store):
    named = order(store, code=coded("169069000", SNOMED))
    assert (named.description, named.modality, named.unknown_exam) == ("CT of chest", "CT", False)
    unknown = order(store, code=coded("99999-9", LOINC), category=[coded("363679005", SNOMED)])
    assert (unknown.description, unknown.modality, unknown.unknown_exam) == ("99999-9", None, True)


def test_an_orders_own_text_is_its_note(store):
    said = {
        "reasonCode": [{"text": "Progrese dle CT"}],
        "patientInstruction": "Vezměte CD.",
        "note": [{"text": "Spěchá."}],
    }
    trigger = order(store, code={"text": "MR jater"}, authoredOn="2026-02-03T10:00:00+01:00", **said)
    assert (trigger.note, trigger.written) == ("Progrese dle CT\n\nVezměte CD.\n\nSpěchá.", "2026-02-03")


@pytest.mark.parametrize(("patients", "note"), [(["p1"], "MDT\n\nCT z Kolína"), (["p1", "p2"], "")])
def test_a_boards_comment_counts_only_for_its_one_patient(store, patients, note):
    members = [{"actor": to(f"Patient/{each}")} for each in patients]
    board = {"resourceType": "Appointment", "id": "a", "status": "booked", "participant": members}
    found = read_triggers(board | {"description": "MDT", "comment": "CT z Kolína"}, store, PRAGUE)
    assert {each.trigger.note for each in found} == {note}
