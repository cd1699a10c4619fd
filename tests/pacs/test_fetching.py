"""A study's way from a real archive into another."""

import pytest

from overread.domain.errors import OverreadError
from overread.pacs.archives import Archives
from overread.pacs.retrieval import retrieve
from overread.settings.archives import ArchiveSettings
from tests.support.archives import instances


def fetch(source, target, patient, study):
    archives, seen = Archives(ArchiveSettings(archives=[source | {"facility": "LHOTA"}, target])), []
    retrieve(archives, *archives.all, patient, study, lambda *progress: seen.append(progress))
    return seen


@pytest.mark.parametrize("ours", ["dimse", "dicomweb"])
@pytest.mark.parametrize("theirs", ["dimse", "dicomweb"])
def test_a_fetch_goes_on_where_an_earlier_one_stopped(theirs, ours, pacs, partner, patient, number):
    study = list(instances(number, 4, series=2))
    uid = partner.add(study)
    pacs.add(study[:3])
    seen = fetch(partner.entry(theirs), pacs.entry(ours), patient, uid)
    assert (seen[0], seen[-1], len(pacs.held(uid))) == ((2, 4), (4, 4), 4)
    assert not any("OriginalAttributesSequence" in pacs.tags(each) for each in pacs.held(uid))


@pytest.mark.parametrize("protocol", ["dimse", "dicomweb"])
def test_another_patient_id_is_made_local_and_the_original_kept(protocol, pacs, partner, patient, number):
    uid = partner.add(instances(f"X{number}", IssuerOfPatientID="LHOTA"))
    source = partner.entry(protocol, identifier_system="urn:oid:2.999.2", issuer="LHOTA")
    fetch(source, pacs.entry(protocol), patient, uid)
    first, _ = map(pacs.tags, pacs.held(uid))
    (change,) = first["OriginalAttributesSequence"]
    assert (first["PatientID"], first["IssuerOfPatientID"], first["StudyDescription"]) == (
        number,
        "RC",
        "CT hrudníku a břicha",
    )
    assert change["ModifiedAttributesSequence"] == [{"PatientID": f"X{number}", "IssuerOfPatientID": "LHOTA"}]


@pytest.mark.parametrize("issuer", [None, "RC"], ids=["C-MOVE", "C-GET"])
def test_from_dcmtk(issuer, pacs, dcmtk, patient, number):
    uid = dcmtk.add(instances(number, 3, series=2, IssuerOfPatientID=""))
    fetch(dcmtk.entry(), pacs.entry("dimse", issuer=issuer), patient, uid)
    assert len(pacs.held(uid)) == 3


@pytest.mark.parametrize("other", [{"PatientBirthDate": "19610203"}, {"IssuerOfPatientID": "ELSEWHERE"}])
def test_a_study_whose_details_disagree_is_never_fetched(other, pacs, partner, patient, number):
    uid = partner.add(instances(number, 1, **other))
    with pytest.raises(OverreadError, match="LHOTA: it no longer lists the study as this patient's"):
        fetch(partner.entry("dimse"), pacs.entry("dimse"), patient, uid)
    assert not pacs.held(uid)


def test_a_study_that_we_hold_as_somebody_elses_is_not_added_to(pacs, partner, patient, number):
    uid = partner.add(instances(number))
    pacs.add(instances("SOMEBODY", 1, StudyInstanceUID=uid))
    with pytest.raises(OverreadError, match="PACS: it holds this study under another patient"):
        fetch(partner.entry("dicomweb"), pacs.entry("dicomweb"), patient, uid)
    assert len(pacs.held(uid)) == 1


def test_the_ae_title_that_a_partner_must_register_is_named(pacs, dcmtk, partner, patient, number):
    uid = partner.add(instances(number, 1))
    with pytest.raises(OverreadError, match=r"could not send to DCMTK .* must register"):
        fetch(partner.entry("dimse"), dcmtk.entry(), patient, uid)
