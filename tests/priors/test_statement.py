"""The insurer's statement as insurers print it: bare codes, groups, numbers for names, and bad rows."""

import json

import pytest

from overread.assets import terminology
from overread.domain.chart import Claim
from overread.domain.errors import BadInput
from overread.language.exams import read_exam
from overread.priors.billing import billed_exam
from overread.priors.directory import load_directory, read_directory
from overread.priors.places import pick_facility
from overread.priors.statement import read_claims
from overread.settings.site import SiteSettings

DIRECTORY = read_directory(
    """AE title;Název;Město;IČZ;IČP
LHOTA;Nemocnice Lhota;Lhota;1002000;
VZOR_RDG;Nemocnice Vzorov;Vzorov;99001000;99001809, 99001810
VZOR_PET;PET centrum Příkladov;Příkladov;99001000;99001407
""".encode(),
    "d",
)


def facility(place):
    return pick_facility(place, DIRECTORY.shortlist(place))


def lines(text):
    claims, unread = read_claims(text.encode(), "s")
    return [(each.date, facility(each.provider), each.code) for each in claims if billed_exam(each)], unread


@pytest.mark.parametrize(
    ("code", "words", "modality", "regions"),
    [
        ("89611", "", "CT", set()),
        ("0089617", "VYŠETŘENÍ S APLIKACÍ K.L.", "CT", set()),
        (None, "CT HLAVY NEBO TĚLA", "CT", set()),
        (None, "CT VYŠETŘENÍ TĚLA S PODÁNÍM K. L. PER OS, EVENT. PER RECTUM", "CT", set()),
        ("89713", "MR ZOBRAZENÍ HLAVY", "MR", set()),
        ("89617", "CT hrudníku", "CT", {"chest"}),
        ("89131", "", "DX", {"chest"}),
        ("9135", "", "US", set()),
        ("89799", "", "MR", set()),
    ],
)
def test_what_a_line_bills(code, words, modality, regions):
    reading = read_exam(billed_exam(Claim(code=code, procedure=words)))
    assert (reading.modality, reading.regions) == (modality, regions)


@pytest.mark.parametrize(
    ("code", "words"), [("09543", ""), ("47273", ""), ("47562", "Cholecystectomy"), (None, "")]
)
def test_other_care_is_no_imaging(code, words):
    assert billed_exam(Claim(code=code, procedure=words)) is None


def test_every_listed_code_has_a_modality():
    names = terminology("billing_codes")["codes"].values()
    assert [name for name in names if not read_exam(name).modality] == []


@pytest.mark.parametrize(
    "text",
    [
        "Datum;IČZ;IČP;Kód\n1.2.2024;1002000;;89611\n1.2.2024;1002000;;89619\n3.4.2024;99001000;99001407;47355",
        "Datum;Poskytovatel;Výkon\n1.2.2024;01002000;89611\n;;89619\n3.4.2024;99001407;47355 - PET/CT",
        "Poskytovatel;Datum;Kód\nNemocnice Lhota;;\n;1.2.2024;89611\n;1.2.2024;89619\n"
        "99001407;;\n;3.4.2024;47355",
        "Výpis péče\nPoskytovatel: Nemocnice Lhota\nDatum;Kód\n1.2.2024;89611\nStrana 2\n"
        "1.2.2024;89619\nCelkem;9\n"
        "Poskytovatel:;Holding a.s.\nIČP: 99001407\nDatum;Kód\n3.4.2024;47355",
        "Kód výkonu;Datum\nNemocnice Lhota (IČZ 55555000)\n89611;1.2.2024\n89619;1.2.2024 - 2.2.2024\n"
        "PET centrum Příkladov\n47355;3.4.2024",
    ],
    ids=["numbers", "said once", "headings in a column", "a header for each group", "bare headings"],
)
def test_every_layout_reads_the_same(text):
    first = [("2024-02-01", "LHOTA", "89611"), ("2024-02-01", "LHOTA", "89619")]
    assert lines(text) == ([*first, ("2024-04-03", "VZOR_PET", "47355")], [])


def test_an_empty_provider_is_not_the_one_above_where_providers_are_repeated():
    found, _ = lines("Datum;IČZ;Kód\n1.2.2024;1002000;89611\n2.2.2024;1002000;89611\n3.2.2024;;89611")
    assert [place for _, place, _ in found] == ["LHOTA", "LHOTA", None]


def test_a_bad_row_is_shown_and_its_exam_kept_without_a_date():
    found, unread = lines(
        "Datum;IČZ;Kód\n31.2.2024;1002000;89715\n1.3.2024;1002000;89611\nloni;1002000;09543"
    )
    assert found == [(None, "LHOTA", "89715"), ("2024-03-01", "LHOTA", "89611")]
    assert [each.partition(":")[0] for each in unread] == ["row 2", "row 4"]


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        ("IČP 99001810", "VZOR_RDG"),
        ("99001000", None),
        ("Nemocnice Vzorov, IČZ 99001000", "VZOR_RDG"),
        ("IČO 01002000", None),
        ("12345678", None),
    ],
)
def test_a_number_names_one_facility_or_none(place, expected):
    assert facility(place) == expected


def test_a_mistyped_number_in_the_directory_is_refused():
    with pytest.raises(BadInput, match="row 2: an IČZ has eight digits"):
        read_directory("AET;Název;IČZ\nA;B;1234".encode(), "d")


def test_a_directory_saved_without_numbers_opens(tmp_path):
    saved = {
        "format": 1,
        "facilities": [{"ae_title": "A", "name": "Nemocnice Lhota", "city": "", "aliases": []}],
    }
    (tmp_path / "facilities.json").write_text(json.dumps(saved))
    assert load_directory(SiteSettings(data=tmp_path)).get("A").icz == ()
