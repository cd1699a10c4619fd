import json
import textwrap
import unicodedata
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overread.domain.chart import Report
from overread.language.folding import fold
from overread.language.mentions.report import find_mentions
from overread.language.quotes import locate
from tests.support.needs import shared_data

LETTER = (
    "Pacientka byla vyšetřena pro bolesti zad a dne 12. 3. 2024 podstoupila v Nemocnici Horní Lhota"
    " magnetickou rezonanci bederní páteře, která prokázala výhřez. Loni v únoru měla RTG pravého kolene."
    " Na 2.7. je objednáno CT hrudníku a břicha. Doporučuji doplnit denzitometrii."
)
IMAGING_REPORT = """CT hrudníku s k.l.

Srovnání:
2.1.2024
Nález: Na CT je ložisko 12 mm.
Doporučení:
- PET/CT
- UZ krku za 3 měsíce
"""


def read(text, date="2024-06-15", **fields):
    found = find_mentions(Report(reference="DocumentReference/d", text=text, date=date, **fields))
    return [mention for mention in found if not mention.is_hint]


def brief(mentions):
    return "; ".join(f"{mention.modality} {mention.date} {mention.status}" for mention in mentions)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3/2023 dg. ca plic, 4/2023 PET/CT, 5/2023 lobektomie.", "PT 2023-04 done"),
        ("Dne 3.5.2024 provedeno CT a MR mozku.", "CT 2024-05-03 done; MR 2024-05-03 done"),
        ("Došetření (UZ, RTG) proběhlo v dubnu.", "US 2024-04 done; DX 2024-04 done"),
        ("V r. 2018 a 2020 MR mozku.", "MR 2018 done; MR 2020 done"),
        ("UZ 1.2.2024 s nálezem cysty, kontrolní 5.5. beze změny.", "US 2024-02-01 done; US 2024-05-05 done"),
        ("5.5.2024 přijat, vstupně CT mozku, druhý den MR.", "CT 2024-05-05 done; MR 2024-05-06 done"),
        ("Od 3/2024 bolesti zad, RTG bez traumatu.", "DX None done"),
        ("CT po 3. cyklu CHT 14.5.2024 s regresí.", "CT 2024-05-14 done"),
        ("Ve srovnání s vyšetřením ze dne 4. ledna 2024 regrese.", "None 2024-01-04 done"),
        ("Na UZ 3.4. nelze vyloučit metastázu, proto dop. MR.", "US 2024-04-03 done; MR None recommended"),
        ("Doporučené CT provedeno 3.6.2024.", "CT 2024-06-03 done"),
        ("CT 3.4.2024, doporučen klid.", "CT 2024-04-03 done"),
        ("Prosím o zapůjčení CT z 3/2024.", "CT 2024-03 done"),
        ("PET/CT bude provedeno 25.6.", "PT 2024-06-25 planned"),
        ("MR přeobjednána z 3.6. na 20.6.", "MR 2024-06-20 planned"),
        ("Na CT 3.6. se nedostavil, nový termín 28.6.", "CT 2024-06-03 not-done; CT 2024-06-28 planned"),
        ("Kontrola v září, před ní CT.", "CT None planned"),
        ("Kontrola po operaci, CT 3.5. v pořádku.", "CT 2024-05-03 done"),
        ("Dop.: Objednána MR. Dop. objednat UZ.", "MR None planned; US None recommended"),
        ("Angiografie s implantací stentu 3.3.2021.", "XA 2021-03-03 done"),
        ("RTG ani CT neprovedeno.", "DX None not-done; CT None not-done"),
        ("Dle CT progrese. CT hrudníku 2.5.2024 s uzlem.", "CT 2024-05-02 done"),
        ("uz bricha 2.5. v poradku, uz nema bolesti", "US 2024-05-02 done"),
        ("On 3/4/08, she had a CT scan, and on 3/9/08 an MRI.", "CT 2008-03-04 done; MR 2008-03-09 done"),
        ("CT showed a mass, and on 5/1/08 she underwent resection.", "CT None done"),
        ("Dr. Hill recommended an MRI, which was done on 4/4/08.", "MR 2008-04-04 done"),
        ("An MRI was ordered but the patient refused.", "MR None not-done"),
        ("MRI of 3/3/08 could not exclude a tear.", "MR 2008-03-03 done"),
        ("If symptoms persist, MRI may be helpful.", "MR None recommended"),
        ("We will obtain a CT and see him back on 7/1/2024.", "CT None planned"),
        ("Echo on 3/4/20 showed moderate MR.", "US 2020-03-04 done"),
        ("COMPARISON: 3/4/2020.", "None 2020-03-04 done"),
        ("CT jater s k.l. (Nemocnice Lhota, 9.5.2024): cysta.", "CT 2024-05-09 done"),
        ("UZ 30.5.2024, o tři dny později CT.", "US 2024-05-30 done; CT 2024-06-02 done"),
        ("MR 8.5.2024, předchozí den RTG.", "MR 2024-05-08 done; DX 2024-05-07 done"),
        (
            "Embolizace a. uterina a angiografie 2.2.2024, kontrolní MR 3.5.",
            "XA 2024-02-02 done; MR 2024-05-03 done",
        ),
        ("CT v Lhotě opakovaně, poslední 11/23.", "CT 2023-11 done"),
        ("MR indikována komisí 4.6., objednána na 1.7.", "MR 2024-07-01 planned"),
        ("Na CT jde 2.7.", "CT 2024-07-02 planned"),
        ("PET/CT 25.6. zrušeno.", "PT 2024-06-25 not-done"),
        ("CT 3.6. zrušeno, přeobjednáno na 9.7.", "CT 2024-06-03 not-done; CT 2024-07-09 planned"),
        ("Místo MR provedeno CT 4.6.", "MR None not-done; CT 2024-06-04 done"),
        ("Mamografie 1x ročně.", "MG None recommended"),
        ("Consider CT if hematuria recurs.", "CT None recommended"),
        ("She has not had a mammogram since 2019.", "MG 2019 done"),
        ("The CT ordered on 6/3/24 is still pending.", "CT None planned"),
        ("We will order an MRI for further evaluation.", "MR None planned"),
        ("He had a bone scan at the time of his surgery in 2015.", "NM 2015 done"),
        ("On 6/3/24 Dr. Hill reviewed the MRI.", "MR None done"),
        ("The CT was reviewed today.", "CT None done"),
        ("The CT was obtained and reviewed today.", "CT 2024-06-15 done"),
    ],
)
def test_modality_date_and_status(text, expected):
    assert brief(read(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "UZ příštítných tělísek 3/2024.",
        "CT terminálního ilea 3/2024.",
        "Po RTG (3.6.) objednána k ortopedovi.",
        "Doplnit odběry, CT z 2.4. je nejasné.",
        "CT of 4/3/24 with loss of cancellous bone.",
        "CT was done on 4/3/24 in order to plan surgery.",
        "The nodule was missed on the x-ray of 4/3/24.",
        "I cannot find the MRI report.",
        "We will need his outside CT.",
    ],
)
def test_a_word_about_something_else_never_hides_an_exam_that_was_made(text):
    assert [mention.status for mention in read(text)] == ["done"]


@pytest.mark.parametrize(
    "text",
    [
        "ECG is unchanged from the prior study of 4/3/24.",
        "Užívá Gliklazid MR 30 mg, Mg 0,8, PT 12 s.",
        "Nosí si PET lahev, už nekouří.",
        "Karcinom cT2N0, v Čt odběry.",
        "Biopsie pod CT kontrolou 12.4.2024.",
        "Neurologické vyšetření z 3.4.2024 v normě.",
        "Gastroskopie 3.4.2024 a endoskopický ultrazvuk.",
        "Mr. Hill moved to the US in 2005 and told us about his pet.",
        "She lives in Hartford, CT and is a nurse.",
        "No prior CT is available.",
        "PRIOR MRI: None.",
    ],
)
def test_words_that_only_look_like_an_exam(text):
    assert read(text) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CT hrudníku, břicha a pánve 2.5. v Č. Lhotě.", [("CT hrudníku, břicha a pánve", "v Č. Lhotě")]),
        ("MR levého kolene (FN HK, 3/2024): léze v LCA.", [("MR levého kolene", "FN HK")]),
        ("CT hrudníku 1.2. a břicha 3.4. u nás.", [("CT hrudníku", "u nás"), ("CT břicha", "u nás")]),
        ("Ležel ve lhotské nemocnici, kde měl UZ jater.", [("UZ jater", "ve lhotské nemocnici")]),
        ("CT plic v Plicní léčebně ve Lhotě.", [("CT plic", "v Plicní léčebně ve Lhotě")]),
        ("UZ na soukromé klinice ve Lhotě.", [("UZ", "na soukromé klinice ve Lhotě")]),
        ("CT v Týnci n. L. bez nálezu.", [("CT", "v Týnci n. L")]),
        ("CT v Nemocnici Lhota a MR v Týnci.", [("CT", "v Nemocnici Lhota"), ("MR", "v Týnci")]),
        ("Operován ve Lhotě. RTG plic tamtéž.", [("RTG plic", "ve Lhotě")]),
        ("Sono krku (MUDr. Veselá): uzliny v II. etáži.", [("Sono krku", None)]),
        ("CT 1/2024 (Lhota) a 5/2024 (Č. Týnec).", [("CT", "Lhota"), ("CT", "Č. Týnec")]),
        ("CT 1/2024 ve Lhotě a 5/2024.", [("CT", "ve Lhotě"), ("CT", None)]),
        ("MR ve Lhotě (Okresní nemocnice).", [("MR", "ve Lhotě (Okresní nemocnice)")]),
        ("ct plic 3.4. v lipove v poradku", [("ct plic", "v lipove")]),
        ("Nemocnice Lhota 3.4.2024:\n- CT břicha", [("CT břicha", "Nemocnice Lhota")]),
        ("A left knee MRI at St. Luke's Hospital was normal.", [("left knee MRI", "St. Luke's Hospital")]),
    ],
)
def test_exam_words_and_place(text, expected):
    assert [(mention.exam, mention.place) for mention in read(text)] == expected


@pytest.mark.parametrize(
    "text",
    [
        LETTER,
        LETTER.upper(),
        fold(LETTER),
        unicodedata.normalize("NFD", LETTER),
        LETTER.replace("rezonanci", "rezo-\nnanci"),
        *(textwrap.fill(LETTER, width) for width in range(30, 100, 7)),
    ],
    ids=range(15),
)
def test_layout_changes_nothing(text):
    mentions = read(text)
    assert (
        brief(mentions) == "MR 2024-03-12 done; DX 2023-02 done; CT 2024-07-02 planned; BMD None recommended"
    )
    assert all(mention.sentence in text for mention in mentions)


def test_without_a_report_date_only_full_dates_are_kept():
    assert [mention.date for mention in read(LETTER, date=None)] == ["2024-03-12", None, None, None]


def test_an_imaging_report_dates_its_own_exam():
    rest = "None 2024-01-02 done; PT None recommended; US 2024-09 recommended"
    assert brief(read(IMAGING_REPORT)) == f"CT 2024-06-15 done; {rest}"
    assert read("Datum vyšetření: 12.6.2024\n" + IMAGING_REPORT)[0].date == "2024-06-12"
    # The linked study knows the day better than the report's signature does.
    assert read(IMAGING_REPORT, studies=("ImagingStudy/s",))[0].date is None


def test_an_endless_sentence_is_quoted_around_its_exam():
    text = "slovo " * 2000 + "CT plic 3.4.2024 " + "slovo " * 2000
    (mention,) = read(text)
    assert "CT plic 3.4.2024" in mention.sentence
    assert len(mention.sentence) < 1000
    assert locate(mention.sentence, text)


PROSE = """CT MR uz PET/CT vyšetření oproti 3.4. 5/2023 29.2. včera téhož dne druhý den tamtéž obojí
a , : ; ( ) - . dop. zrušeno termín v Lhotě FN hrudníku biopsie kde bez po the was
showed no if on 3/4/05 study none"""
WORDS = [*PROSE.split(), "\n"]


@given(
    st.lists(st.sampled_from(WORDS), max_size=25).map(" ".join) | st.text(max_size=60).map("CT {}".format),
    st.sampled_from([None, "2024", "2024-02", "2024-02-29", "9999-12-31"]),
)
def test_any_text_gives_verbatim_sentences(text, date):
    assert all(mention.sentence and mention.sentence in text for mention in read(text, date))


@pytest.mark.parametrize("language", ["cs", "en"])
def test_the_labelled_sets_do_not_regress(language):
    found, labelled = Counter(), Counter()
    for line in shared_data(f"mentions-{language}.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        found.update((row["id"], m.modality, m.date, m.status) for m in read(row["text"], row["report_date"]))
        labelled.update((row["id"], m["modality"], m["date"], m["status"]) for m in row["mentions"])
    assert 2 * (found & labelled).total() / (found.total() + labelled.total()) >= 0.95
