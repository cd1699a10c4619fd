import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overread.domain.chart import Identifier, Patient
from overread.judges.masking import UNMASKED, Mask
from tests.support.hospital import open_case, order, patient, report, service_in
from tests.support.model_server import ModelServer

PATIENT = Patient(
    reference="Patient/pac-0042",
    merged=("Patient/old",),
    name="Lenka Nováková",
    name_parts=("Lenka", "Nováková", "Dvořáčková"),
    birth_date="1956-03-12",
    identifiers=[Identifier(value=value) for value in ("565312/1234", "MRN-77812", "500", "25000")],
    contacts=("+420 601 123 456", "lenka@example.org", "Krátká 12"),
)


def named(name):
    return Mask(Patient(reference="Patient/p1", name=name))


@pytest.mark.parametrize(
    ("name", "forms"),
    [
        ("Lenka Nováková", "Lence Lenku Lenčina NOVÁKOVÉ novakovou Novák Nováka Novákovi Novákových"),
        ("Pavel Dvořáček", "Pavla Pavlovi Pavle Pavlův Dvořáčka Dvořáčkem Dvořáčková dvoracek"),
        ("Jiří Novotný", "Jiřího Jiřím Novotného Novotnému Novotným Novotná"),
        ("Zdeněk Svoboda", "Zdeňka Zdeňkovi Svobody Svobodovi Svobodou Svobodová"),
        ("Marie Němcová", "Marii Marií Mariina Němec Němcové"),
        ("Olga Černá", "Olze Olgou Černé Černou Černý"),
        ("Ondřej Krejčí", "Ondřeje Ondřeji Krejčího"),
        ("Alton320 O'Reilly-Smith", "Alton Reilly SMITH"),
    ],
)
def test_every_form_of_a_name_is_hidden(name, forms):
    for form in forms.split():
        assert named(name).apply(f"Dnes {form} bez potíží.") == "Dnes [name] bez potíží.", form


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("paní L. Nováková", "paní [name]"),
        ("Nováková L., 68 let", "[name]., 68 let"),
        ("NOVAKOVA^LENKA", "[name]^[name]"),
        ("u paní Nová-\nkové dnes", "u paní [name] dnes"),
        (unicodedata.normalize("NFD", "Nováková."), "[name]."),
        ("Nová\u00adková", "[name]"),
        *(
            (f"RČ {number}.", "RČ [id].")
            for number in ("565312/1234", "5653121234", "565312 / 1234", "56 53 12 1234")
        ),
        *(
            (f"dcera {number},", "dcera [id],")
            for number in ("8051011234", "805101/1234", "450101123", "805101 1234")
        ),
        *(
            (f"nar. {date},", "nar. [birth date],")
            for date in (
                "12. 3. 1956",
                "12.03.56",
                "1956-03-12",
                "12. března 1956",
                "March 12, 1956",
                "3/12/1956",
            )
        ),
        *((f"({date})", "([birth date])") for date in ("12MAR1956", "12-Mar-56", "1956-Mar-12", "12031956")),
        ("mrn 77812, MRN77812", "[id], [id]"),
        ("8051011234 J. Král", "[id] J. Král"),
        ("Nováková Městská nemocnice", "[name] Městská nemocnice"),
        ("ID: 500", "[id]"),
        ("viz Patient/old a pac-0042.", "viz [id] a [id]."),
        ("tel. 601123456 nebo +420 601 123 456", "tel. [contact] nebo [contact]"),
        ("LENKA@example.org, Kratka 12", "[contact], [contact]"),
    ],
)
def test_identifiers_are_hidden_in_any_spelling(text, masked):
    assert Mask(PATIENT).apply(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "CT 12. 3. 2024, MR 2024-03-12, UZ 3/2024, RTG 12.03.24 1030, 20240312.",
        "Paralen 500 mg, heparin 25000 IU, TK 120/80, PLT 250 000, 1200000 IU.",
        "Nové ložisko, nová léze, krátká anamnéza, old fracture. Patient/family informed.",
        "Rozměry 12 10 15 mm, PET/CT, C50.4, pT2 pN1.",
    ],
)
def test_dates_doses_and_clinical_words_stay(text):
    assert Mask(PATIENT).apply(text) == text


@pytest.mark.parametrize(
    ("name", "stays", "goes"),
    [
        ("Jan Malý", "Malý výpotek, malé ložisko v malé pánvi.", "pan malý"),
        ("Lev Kříž", "Bolest v kříži, levá plíce.", "Kříž přichází"),
        ("Anna Benešová", "CT u sv. Anny a v Benešově.", "CT paní Benešové"),
        ("Karel Kolín", "MR Karlovy Vary, CT v Kolíně, nemocnice Kolín.", "Kolín přichází"),
        ("František Homolka", "PET Na Homolce a RTG Na Františku.", "s Homolkou"),
        ("May White", "CT in May 2024 and on May 1, white matter; it may be. White cells.", "Mrs White"),
        ("Petr Černý", "MR černé ložisko", "Pacient: Černý\nLožisko v játrech"),
        ("Tim Ledvina", "At the time, levá ledvina.", "st. Ledvina"),
        ("Eva Křížová", "Kost křížová.", "Křížová, ložisko"),
        ("Minh Do", "Do týdne do nemocnice.", "pan Do"),
    ],
)
def test_a_name_that_is_also_a_word_or_a_place(name, stays, goes):
    assert named(name).apply(stays) == stays
    assert "[name]" in named(name).apply(goes)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Paní Zelenková přišla. Zelenkové je lépe.", "Paní [name] přišla. [name] je lépe."),
        ("Pacient: Kvído Bor\nCT plic", "Pacient: [name] [name]\nCT plic"),
        ("Pacientka Xenie Tichá byla na CT.", "Pacientka [name] [name] byla na CT."),
        ("Jméno a příjmení: BOR Kvído", "Jméno a příjmení: [name] [name]"),
        ("Dnes Jana Vlková na CT v Motole.", "Dnes [name] [name] na CT v Motole."),
        ("VLK Josef, 3. 4. 1951, CT 3. 4. 2024", "[name] [name], [birth date], CT 3. 4. 2024"),
        ("Kvído Bor, nar. 3.4.1951", "[name] [name], nar. [birth date]"),
        ("Kvído Bor (*1951)", "[name] [name] (*[birth date])"),
        ("Hovořeno s dcerou Marií, volala Zelenková.", "Hovořeno s dcerou [name], volala [name]."),
        ("Datum narození: 3. dubna 1951", "Datum narození: [birth date]"),
        ("Patient Name: QUILL, ZORA  DOB: 04/03/1951", "Patient Name: [name], [name]  DOB: [birth date]"),
        ("Mr. O'Hara, born on April 3, 1951", "Mr. O'[name], born on [birth date]"),
        ("Zora Quill, 73 years, with Susan Doyle", "[name] [name], 73 years, with [name] [name]"),
        ("r.č. 511399123, SSN 078-05-1120", "r.č. [id], SSN [id]"),
        ("bytem Na Výsluní 12/3, Brno", "bytem [contact], Brno"),
        *(
            (f"volat {contact}.", "volat [contact].")
            for contact in (
                "777 123 456",
                "777123456",
                "+420 224 431 111",
                "00420777123456",
                "(617) 555-0142",
                "617-555-0142",
                "07700 900123",
                "k.bor+ct@posta.example.cz",
            )
        ),
        ("tel.: 224431111", "tel.: [contact]"),
        ("Datum narození (DD.MM.RRRR): 03.04.1951", "Datum narození (DD.MM.RRRR): [birth date]"),
        ("DOB (mm/dd/yy) 04/03/51, born 03APR1951", "DOB (mm/dd/yy) [birth date], born [birth date]"),
        (
            "Pac. Vrabčák bez potíží. Pacient Bor přichází.",
            "Pac. [name] bez potíží. Pacient [name] přichází.",
        ),
        ("Kontakt na syna: Tran Duc Anh.", "Kontakt na syna: [name] [name] [name]."),
        ("Wife: Zora Quill, +44 7700 900123", "Wife: [name] [name], [contact]"),
        ("Příjmení | Bor\nNarozen | 3.4.1951", "Příjmení | [name]\nNarozen | [birth date]"),
    ],
)
def test_what_stands_only_in_prose_is_hidden_by_its_form(text, masked):
    assert Mask(None).apply(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "Pacient Warfarin vysadil. Pacientka Euthyrox užívá, kontakt 12. 3. 2024.",
        "Pacient: Paralen beru.\nPatient: Just Tylenol, and rest.\nDrug name: Metformin Teva",
        "CT v Nemocnici Tomáše Bati, Karlovy Vary, Hradec Králové, v Orlové, Moravská Třebová.",
        "MR Mozku u sv. Anny, Nemocnice Rudolfa a Stefanie Benešov, Jindřichův Hradec.",
        "Sono u MUDr. Jany Vlkové. Závěr: Nádorová infiltrace, léčen s Crohnovou chorobou.",
        "MRI at Henry Ford Hospital in Jan 2024, at St Mary's, at Johns Hopkins. Will Tylenol help?",
        "* 12. 3. 2024 CT\n* 2019 MR\nPenicilin 200 000 000 IU, 300 200 100 mm, 3 * 2000 mg.",
        "Kontakt na pracoviště: Radiologie Lipov. Pacient Všeobecné fakultní nemocnice.",
        "Name | Dose | Started\nMetformin Teva | 500 mg | 3. 4. 2019",
        "Patient\tI take Metformin\nDoctor\tAnd?\nPatient\tTylenol",
    ],
)
def test_exam_dates_hospitals_doctors_and_drugs_are_not_taken_for_a_person(text):
    assert Mask(None).apply(text) == text


@pytest.mark.parametrize("separator", [" | ", "\t", ";"])
@pytest.mark.parametrize("header", ["Jméno,Datum narození,Datum CT,Kde", "Name,DOB (d/m/y),Exam date,Site"])
def test_a_table_is_masked_by_its_headings_also_in_a_row_cut_from_it(separator, header):
    header, row, masked = (
        line.replace(",", separator)
        for line in (
            header,
            "Kvído Bor,3.4.1951,5.6.1998,Poliklinika Lipov",
            "[name] [name],[birth date],5.6.1998,Poliklinika Lipov",
        )
    )
    assert Mask(None).apply(f"{header}\n---\n{row}") == f"{header}\n---\n{masked}"
    assert Mask(None, prose=[f"{header}\n{row}"]).apply(row) == masked


def test_a_model_is_sent_none_of_it(tmp_path):
    text = "Dcera Marie Vlková, nar. 3. 4. 1981, 777 123 456, mv@example.cz: CT 5. 3. 2024 v Motole, Euthyrox"
    with ModelServer({"mentions": []}) as model, service_in(tmp_path, **model.settings()) as service:
        open_case(service, order(), patient(), report("d1", text))
    sent = "\n".join(asked.text for asked in model.requests)
    assert "CT 5. 3. 2024 v Motole, Euthyrox" in sent
    assert not [word for word in ("Marie", "Vlková", "1981", "777 123", "mv@") if word in sent]


def test_a_name_that_one_report_introduces_is_hidden_in_the_others():
    assert Mask(None, prose=["Přichází pan Bor."]).apply("CT u Bora") == "CT u [name]"


def test_without_a_patient_and_with_more_numbers():
    assert Mask(None, also=["ACC20240001", None]).apply("750101/1234 acc20240001 Novák") == "[id] [id] Novák"
    assert UNMASKED.apply("750101/1234") == "750101/1234"


PIECES = ["Nováková", "Lence", "5653121234", "CT", "hrudníku", "12. 3. 1956", "z\u030c", " ", ", ", "\n"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_offsets_lead_back_to_the_original(text):
    masked = Mask(PATIENT).masked(text)
    hidden = {at: was for was, now in masked.cuts for at in range(*now)}
    for at, char in enumerate(masked.text):
        start, end = masked.original((at, at + 1))
        assert (start, end) == hidden[at] if at in hidden else text[start:end] == char
    assert masked.original((0, len(masked.text))) == (0, len(text))
