"""What real archives say of a patient, by DIMSE and by DICOMweb."""

import logging

import pytest

from overread.domain.chart import Chart, Identifier, Study
from overread.pacs.archives import Archives
from overread.pacs.charts import with_holdings
from overread.settings.archives import ArchiveSettings
from tests.support.archives import SYSTEM, free_ports, instances

both = pytest.mark.parametrize("protocol", ["dimse", "dicomweb"])


def ask(patient, *entries, stored=()):
    holdings = Archives(ArchiveSettings(archives=entries)).holdings(patient)
    return with_holdings(Chart(patient=patient, studies=stored), holdings)


def gaps(chart):
    return [gap.kind for gap in chart.gaps]


def known_as(patient, value):
    return patient.model_copy(update={"identifiers": (Identifier(system=SYSTEM, value=value),)})


@both
def test_our_study_is_available_a_partners_is_not_and_a_strangers_is_not_shown(
    protocol, pacs, partner, patient, number, caplog
):
    ours, theirs = pacs.add(instances(number)), partner.add(instances(number))
    partner.add(instances(number, IssuerOfPatientID="ELSEWHERE"))
    with caplog.at_level(logging.DEBUG):
        chart = ask(patient, pacs.entry(protocol), partner.entry(protocol, facility="LHOTA"))
    assert {each.uid: (each.available, each.partner) for each in chart.studies} == {
        ours: (True, None),
        theirs: (False, "LHOTA"),
    }
    assert {(each.description, each.modality, each.date) for each in chart.studies} == {
        ("CT hrudníku a břicha", "CT", "2025-03-10")
    }
    assert not chart.gaps
    assert number not in caplog.text


@both
@pytest.mark.parametrize(
    "other", [{"PatientBirthDate": "19610203"}, {"PatientSex": "M"}], ids=["born", "sex"]
)
def test_the_same_id_with_other_details_goes_to_a_person(protocol, other, partner, patient, number):
    partner.add(instances(number, 1, **other))
    chart = ask(patient, partner.entry(protocol, facility="LHOTA"))
    assert (chart.studies, gaps(chart)) == ((), ["archive-conflict"])


@both
def test_a_cut_list_is_split_by_date_and_one_that_cannot_be_is_a_gap(protocol, partner, patient, number):
    entry = partner.entry(protocol, facility="LHOTA")
    uids = {partner.add(instances(number, 1, StudyDate=f"2024{month:02}01")) for month in range(1, 9)}
    chart = ask(patient, entry)
    assert ({each.uid for each in chart.studies}, gaps(chart)) == (uids, [])
    uids |= {partner.add(instances(number, 1)) for _ in range(5)}
    chart = ask(patient, entry)
    assert gaps(chart) == ["archive-cut"] or {each.uid for each in chart.studies} == uids


@both
def test_a_report_alone_or_a_part_of_a_study_is_not_in_pacs(protocol, pacs, partner, patient, number):
    pacs.add(instances(number, 1, Modality="SR"))
    study = list(instances(number, 3))
    partner.add(study)
    pacs.add(study[:2])
    chart = ask(patient, pacs.entry(protocol), partner.entry(protocol, facility="LHOTA"))
    assert [each.available for each in chart.studies] == [False, False]


@both
def test_series_of_our_own_do_not_make_up_for_a_partners(protocol, pacs, partner, patient, number):
    study = list(instances(number, 2, series=2))
    uid = partner.add(study)
    pacs.add([study[0], *instances(number, 1, StudyInstanceUID=uid, Modality="PR")])
    chart = ask(patient, pacs.entry(protocol), partner.entry(protocol, facility="LHOTA"))
    assert [each.available for each in chart.studies] == [False]


def test_a_scanned_form_is_no_ct_and_a_scanned_film_is_an_x_ray(pacs, patient, number):
    for description in ("Žádanka CT hrudníku", "RTG plic"):
        pacs.add(instances(number, 1, Modality="OT", StudyDescription=description))
    chart = ask(patient, pacs.entry("dimse"))
    assert [each.description for each in chart.studies if each.available] == ["RTG plic"]


@both
def test_a_study_that_names_no_issuer_is_known_by_the_birth_date(protocol, partner, patient, number):
    entry = partner.entry(protocol, facility="LHOTA")
    uid = partner.add(instances(number, 1, IssuerOfPatientID=""))
    chart = ask(patient, entry)
    assert ([each.uid for each in chart.studies], gaps(chart)) == ([uid], [])
    partner.add(instances(number, 1, IssuerOfPatientID="", PatientBirthDate=""))
    chart = ask(patient, entry)
    assert ([each.uid for each in chart.studies], gaps(chart)) == ([uid], ["archive-conflict"])


def test_an_archive_that_gives_no_counts_is_asked_for_its_series(pacs, dcmtk, patient, number):
    study = list(instances(number, 3, series=2))
    dcmtk.add(study)
    entries = pacs.entry("dimse"), dcmtk.entry(facility="LHOTA")
    for part, available in ((study[:2], False), (study[2:], True)):
        pacs.add(part)
        chart = ask(patient, *entries)
        assert [(each.modality, each.available) for each in chart.studies] == [("CT", available)]


def test_our_pacs_decides_which_of_the_stores_studies_are_available(pacs, patient, number):
    by_uid, by_day = pacs.add(instances(number, 1)), pacs.add(instances(number, 1, StudyDate="20240101"))
    stored = [
        Study(reference="ImagingStudy/a", uid=by_uid, available=False),
        Study(reference="ImagingStudy/b", description="CT břicha", date="2024-01-01"),
        Study(reference="ImagingStudy/c", uid="2.25.1"),
    ]
    chart = ask(patient, pacs.entry("dimse"), stored=stored)
    assert [(each.uid, each.available) for each in chart.studies] == [
        (by_uid, True),
        (by_day, True),
        ("2.25.1", False),
    ]


def test_a_birth_number_is_found_with_its_slash_and_without(pacs, patient):
    uids = {pacs.add(instances(each, 1)) for each in ("605203/0000", "6052030000")}
    assert {each.uid for each in ask(known_as(patient, "6052030000"), pacs.entry("dicomweb")).studies} == uids


@both
def test_a_study_with_no_description_is_known_by_its_body_part(protocol, pacs, patient, number):
    pacs.add(instances(number, 1, StudyDescription="", BodyPartExamined="CHEST"))
    assert [each.description for each in ask(patient, pacs.entry(protocol)).studies] == ["CHEST"]


def test_a_wildcard_is_never_sent(pacs, patient, number):
    pacs.add(instances(number, 1))
    chart = ask(known_as(patient, "N*"), pacs.entry("dimse"))
    assert (chart.studies, gaps(chart)) == ((), ["archive-no-identifier"])


def test_an_archive_that_is_away_or_refuses_is_a_gap_with_its_cause(pacs, patient, number):
    (port,) = free_ports(1)
    pacs.add(instances(number, 1))  # an empty list is the same in Orthanc's own API as in DICOMweb
    stored = [Study(reference="ImagingStudy/a", uid="2.25.1")]
    for entry, kind, cause in [
        (pacs.entry("dimse", port=port), "archive-away", "no answer at"),
        (pacs.entry("dicomweb", dicomweb=f"http://127.0.0.1:{port}"), "archive-away", "cannot be reached"),
        (pacs.entry("dimse", ae_title="WRONG"), "archive-refused", "rejected the association"),
        (pacs.entry("dicomweb", dicomweb=f"{pacs.url}/wrong"), "archive-refused", "HTTP 404"),
        (pacs.entry("dicomweb", dicomweb=pacs.url), "archive-refused", "not DICOMweb"),
    ]:
        chart = ask(patient, entry, stored=stored)
        (gap,) = chart.gaps
        assert gap.kind == kind and cause in gap.cause and number not in gap.cause
        assert chart.studies[0].available


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1250", "utf-16"])
def test_an_export_stands_in_for_our_pacs_and_is_read_again_when_it_changes(
    encoding, tmp_path, patient, number
):
    file = tmp_path / "pacs.csv"
    entry = {"csv": file, "identifier_system": SYSTEM, "issuer": "RC"}
    assert gaps(ask(patient, entry)) == ["archive-away"]
    rows = f"Export\nID pacienta;Datum;Modalita;Popis\n{number};1. 2. 2024;CT/SR;CT břicha, žlučník\n"
    rows += "B;2.2.2024;MR;\n"
    file.write_text(rows, encoding)
    (study,) = ask(patient, entry).studies
    assert (study.date, study.modality, study.description, study.available) == (
        "2024-02-01",
        "CT",
        "CT břicha, žlučník",
        True,
    )
    file.write_text(f'{rows}C;1.1.2024;CT;"never closed\n', encoding)
    assert gaps(ask(patient, entry)) == ["archive-refused"]
