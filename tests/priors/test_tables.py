"""The facility directory and the insurer's statement, as people save them."""

import io
import unicodedata
import zipfile
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from overread.domain.chart import Claim, Facility
from overread.domain.errors import BadInput, LimitExceeded
from overread.extract.tables import MAX_TABLE_BYTES, MAX_TABLE_ROWS
from overread.extract.workbooks import MAX_UNPACKED_BYTES
from overread.priors.directory import load_directory, read_directory, save_directory
from overread.priors.statement import read_claims
from overread.settings.site import SiteSettings

HEADER = "date,provider,procedure\n"
CZECH = "DATUM;Poskytovatel;Název výkonu\r\n1. 2. 2024;Nemocnice Žďárek, a.s.;CT břicha\r\n"
CLAIMS = [Claim(date="2024-02-01", provider="Nemocnice Žďárek, a.s.", procedure="CT břicha")]
SHEET = [
    ["Výpis"],
    [],
    ["Výkon", "Kč", "Datum", "Poskytovatel"],
    ["CT břicha", 9, date(2024, 2, 1), "Nemocnice Žďárek, a.s."],
]


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        (HEADER + '2024-02-01,"Nemocnice Žďárek, a.s.",CT břicha').encode(),
        *(CZECH.encode(encoding) for encoding in ("utf-8-sig", "windows-1250", "utf-16", "utf-16-be")),
        CZECH.replace(";", "\t").encode(),
        CZECH.replace("\r\n", "\r").encode(),
        unicodedata.normalize("NFD", CZECH).encode(),
        ("sep=;\n" + CZECH).encode(),
        ("Výpis péče, rok 2024;;\n\n" + CZECH + ";;\n\nCelkem;;1\n").encode(),
        (CZECH + CZECH.splitlines()[0]).encode(),
        workbook(SHEET),
    ],
    ids=range(12),
)
def test_every_way_of_saving_reads_the_same(data):
    assert read_claims(data, "s") == (CLAIMS, [])


def test_each_sheet_with_the_header_counts():
    header = ["date", "provider", "procedure", "code"]
    sheets = ([header, [f"1.2.{year}", "N", "CT", 89611.0]] for year in (2022, 2023))
    claims = read_claims(workbook(*sheets), "s").claims
    assert [(claim.date, claim.code) for claim in claims] == [
        ("2022-02-01", "89611"),
        ("2023-02-01", "89611"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        ("date,procedure\n1.2.2024,CT", "lacks 'provider'"),
        (HEADER + "\n01/02/2024,N,CT", "row 3: .* day/month or month/day"),
        (HEADER + "31.2.2024,N,CT", "row 2: .* not a date"),
        (HEADER + ",N,CT", "row 2: the date is empty"),
        (HEADER + "1.2.2024,N", "row 2: the procedure is empty"),
        (HEADER + "1.2.2024,Nemocnice, a.s.,CT", "row 2: it has more cells"),
        (HEADER + '1.2.2024,N,"CT\n2.2.2024,N,MR', "row 2: a quotation mark"),
        ("date,provider,procedure,date\n1.2.2024,N,CT,2.2.2024", "row 2: two columns"),
        ("%PDF-1.7", "a PDF"),
        ("PK\x03\x04 cut short", "not a readable xlsx"),
    ],
)
def test_a_statement_that_cannot_be_trusted_is_refused(text, message):
    with pytest.raises(BadInput, match=f"^vypis.csv: .*{message}"):
        read_claims(text.encode(), "vypis.csv")


def test_limits():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * (MAX_UNPACKED_BYTES + 1))
    for data in (packed.getvalue(), b" " * (MAX_TABLE_BYTES + 1), (HEADER + "\n" * MAX_TABLE_ROWS).encode()):
        with pytest.raises(LimitExceeded):
            read_claims(data, "s")


@given(st.binary(max_size=60) | st.text(',;"\n1.2024 Nč#', max_size=60).map(str.encode))
def test_any_bytes_give_claims_or_a_message(data):
    try:
        claims = read_claims(HEADER.encode() + data, "vypis.csv").claims
    except BadInput as error:
        assert str(error).startswith("vypis.csv")
    else:
        assert all(claim.procedure or claim.code for claim in claims)


def test_directory_aliases_and_contacts():
    contact = "RDG, rdg@lhota.example, +420 000 111 222"
    text = "AE titul;Název;Město;Další názvy;Kontakty\n"
    text += f"LHOTA;Nemocnice Lhota;Lhota;NL, a.s.| Na Kopci, NsP;{contact}"
    assert read_directory(text.encode("windows-1250"), "d").get("LHOTA") == Facility(
        ae_title="LHOTA",
        name="Nemocnice Lhota",
        city="Lhota",
        aliases=("NL, a.s.", "Na Kopci", "NsP"),
        email="rdg@lhota.example",
        phone="+420 000 111 222",
        contact=contact,
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "no facility"),
        ("A,One\nA,Two", "row 3: the AE title 'A' is also in row 2"),
        (",One", "row 2: the AE title is empty"),
        ("Ž,One", "row 2: an AE title has only ASCII"),
    ],
)
def test_a_directory_that_cannot_be_trusted_is_refused(rows, message):
    with pytest.raises(BadInput, match=message):
        read_directory(f"ae_title,name\n{rows}".encode(), "d")


def test_the_loaded_directory_follows_its_file(tmp_path):
    settings = SiteSettings(data=tmp_path)
    assert load_directory(settings).facilities == ()
    for name in ("One", "Two"):
        save_directory(read_directory(f"ae_title,name\nA,{name}".encode(), "d"), tmp_path)
        assert load_directory(settings).get("A").name == name
    assert load_directory(settings) is load_directory(settings)
    for content, message in (('{"format": 2}', "newer Overread"), ("[", "damaged")):
        (tmp_path / "facilities.json").write_text(content)
        with pytest.raises(BadInput, match=message):
            load_directory(settings)
