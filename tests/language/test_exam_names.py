import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from overread.assets import terminology
from overread.language.anatomy import regions
from overread.language.exams import ExamReading, is_imaging, modality_code, read_exam, repeats, same_anatomy
from overread.priors.builtin.comparing import compare

NAMES = [
    ("CT ABD/PEL WO CNTRST", "CT", "abdomen pelvis", None),
    ("RTG S+P", "DX", "chest", None),
    ("RTG srdce a plic", "DX", "chest", None),
    ("CT břicha a malé pánve s k.l.", "CT", "abdomen pelvis", None),
    ("CT hrudniku, bricha a MP", "CT", "chest abdomen pelvis", None),
    (unicodedata.normalize("NFD", "MR levého zápěstí"), "MR", "wrist", "left"),
    ("MR C a Th páteře", "MR", "cervical-spine thoracic-spine", None),
    ("CT hrudníku a krční páteře", "CT", "chest cervical-spine", None),
    ("UZ krčních uzlin", "US", "neck", None),
    ("RTG kolene l. dx.", "DX", "knee", "right"),
    ("RTG kolena P", "DX", "knee", "right"),
    ("Mammogram DX", "MG", "breast", None),
    ("Duplex žil LDK", "US", "leg-veins", "left"),
    ("SPECT/CT skeletu", "NM", "skeleton", None),
    ("PET/CT", "PT", "neck chest abdomen pelvis", None),
    ("PET/MR mozku", "PT", "head", None),
    ("DEXA lumbar spine and femur", "BMD", "bone-density", None),
    ("Computed tomography of chest, abdomen and pelvis (procedure)", "CT", "chest abdomen pelvis", None),
    ("Transthoracic echocardiography", "US", "heart", None),
    ("XR L-SPINE 2-3V", "DX", "lumbar-spine", None),
    ("CTA neck", "CT", "carotids", None),
    ("MR lower left extremity", "MR", "leg", "left"),
    ("US pelvis, non-OB", "US", "pelvis", None),
    ("Barium swallow", "RF", "oesophagus", None),
    ("Cerebral angiography", "XA", "head-vessels", None),
    ("XR WRST LT", "DX", "wrist", "left"),
    ("CT ABDOMNE", "CT", "abdomen", None),
    ("MRI with contrast SHOU", "MR", "shoulder", None),
    ("XRKNEELT", "DX", "knee", "left"),
    ("CT ChestAbdPelvis", "CT", "chest abdomen pelvis", None),
    ("CT HIPR", "CT", "hip", "right"),
    ("CT CHETS", "CT", "chest", None),
    ("US KIDNY", "US", "kidneys", None),
    ("MRI THORASIC SPINE", "MR", "thoracic-spine", None),
    ("MRI LUMBAR SPINE W/O C", "MR", "lumbar-spine", None),
    ("CT thoracic and lumbar", "CT", "thoracic-spine lumbar-spine", None),
    ("US spinal canal", "US", "spine", None),
    ("MRI ELBOW WO CONTRAST RIGH", "MR", "elbow", "right"),
    ("XR shoulder, axillary view", "DX", "shoulder", None),
    ("VENOUS DOPPLER UPPER", "US", "arm-veins", None),
    ("PET/CT lung cancer restaging", "PT", "neck chest abdomen pelvis", None),
    ("PET brain, lymphoma", "PT", "head", None),
    ("C-arm in theatre", "RF", "", None),
    ("CT coronal reformats", "CT", "", None),
    ("CT scan", "CT", "", None),
    ("CT vyšetření kteréhokoliv orgánu nebo oblasti", "CT", "", None),
    ("MR zobrazení hlavy, končetin, kloubu, jednoho úseku páteře", "MR", "", None),
]


@pytest.mark.parametrize(("name", "modality", "shown", "side"), NAMES)
def test_an_exams_name_is_read(name, modality, shown, side):
    reading = read_exam(name)
    assert (reading.modality, reading.regions, reading.side) == (modality, set(shown.split()), side)
    assert is_imaging(name)


@pytest.mark.parametrize("word", ["letter", "smart", "temple", "handle", "warm", "canal", "HDL", "tests"])
def test_a_common_word_is_no_mangled_name(word):
    assert read_exam(word) == ExamReading()


@pytest.mark.parametrize(
    ("order", "earlier", "comparable"),
    [
        ("PET/CT", "US Straka", False),
        ("Echocardiogram", "XR Straka", False),
        ("Echocardiogram", "CT Straka", None),
        ("CT chest", "XR Straka", None),
        ("Mammogram", "Straka", None),
        ("CT Straka", "US Sojka", None),
    ],
)
def test_an_unknown_region_is_ruled_out_only_if_none_would_compare(order, earlier, comparable):
    assert compare(read_exam(order), read_exam(earlier)).comparable is comparable


def test_coded_fields_win_and_add():
    reading = read_exam("Outside study, MRI", modality="CR", body_site="Knee region structure Left")
    assert (reading.modality, reading.regions, reading.side) == ("DX", {"knee"}, "left")


@pytest.mark.parametrize(
    ("code", "ours"), [("CR", "DX"), ("nmr", "MR"), ("CUS", "US"), ("SR", None), ("LAB", None)]
)
def test_modality_codes(code, ours):
    assert modality_code(code) == ours


@pytest.mark.parametrize(
    "text",
    [
        "", "Krevní obraz", "Kolonoskopie", "Endoscopic ultrasound", "Paclitaxel 80 mg", "Mg", "PT/INR",
        "Platelet ct", "Breast exam", "ECG 12 lead",
        "Renal function panel", "Hepatitis A", "Prostatectomy", "Radioterapie prsu",
        "Ultrazvuková terapie", "Pregnancy test", "Arterial blood gas",
    ],
)  # fmt: skip
def test_other_orders_are_not_imaging(text):
    assert not is_imaging(text)


@pytest.mark.parametrize(
    "text", ["Thorax", "Left knee, 3 views", "Spine^Trauma", "Plánovací CT před radioterapií"]
)
def test_terse_orders_are_imaging(text):
    assert is_imaging(text)


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("CT hrudníku", "CT chest abdomen pelvis", True),
        ("CT jater", "CT břicha", True),
        ("CT hrudníku", "CT břicha", False),
        ("MR knee left", "MR pravého kolena", False),
        ("CT", "CT břicha", None),
    ],
)
def test_same_anatomy(a, b, same):
    assert same_anatomy(read_exam(a), read_exam(b)) is same


@pytest.mark.parametrize(
    ("order", "earlier", "repeated"),
    [
        ("CT hrudníku", "CT trupu", True),
        ("CT trupu", "CT hrudníku", False),
        ("CT hrudníku", "RTG hrudníku", False),
        ("MR left knee", "MR right knee", False),
        ("Bilateral mammogram", "Left mammogram", False),
        ("CT coronary arteries", "CT chest", False),
        ("CT-guided lung biopsy", "CT chest", False),
        ("CT", "CT", False),
    ],
)
def test_repeats(order, earlier, repeated):
    assert repeats(read_exam(order), read_exam(earlier)) is repeated


def test_the_lexicons_name_only_regions_and_modalities_that_exist():
    anatomy, overlaps = terminology("anatomy"), terminology("overlaps")
    used = {region for row in (*anatomy["spans"], *anatomy["hints"]) for region in row["regions"]}
    used |= {region for row in terminology("cancers")["cancers"].values() for region in row["regions"]}
    used |= {
        word for rule in overlaps["together"] + overlaps["apart"] for word in " ".join(rule["pair"]).split()
    }
    used |= {
        *anatomy["own_exam"],
        *anatomy["outweighs"],
        *overlaps["shown_only_by"],
        *anatomy["staging"]["except"],
    }
    assert used <= {*regions(), *terminology("modalities")["modalities"], "any"}


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from([word for row in NAMES for word in row[0].split()]) | st.text(max_size=6), max_size=8
    )
)
def test_any_words_give_known_regions(words):
    text = " ".join(words)
    assert read_exam(text).regions <= regions().keys()
    assert is_imaging(text) in (True, False)


@pytest.mark.parametrize(
    ("name", "region", "side"),
    [
        ("MR kolene s k.l.", "knee", None),
        ("MR P kolene nativ + k. l.", "knee", "right"),
        ("MR prsu s k.l.", "breast", None),
        ("MR celé páteře s k.l.", "spine", None),
        ("MR Th páteře s k.l. i.v.", "thoracic-spine", None),
        ("MR páteře 3T", "spine", None),
        ("MR kolene st.p. plastice", "knee", None),
        ("MR prsů, st.p. ablaci vlevo", "breast", None),
        ("MRI right breast, h/o left mastectomy", "breast", "right"),
        ("RTG kolene L a P", "knee", "both"),
        ("MRI knee r/o tear", "knee", None),
    ],
)
def test_neither_an_abbreviation_nor_an_old_operation_gives_a_side_or_a_level(name, region, side):
    reading = read_exam(name)
    assert (reading.regions, reading.side) == ({region}, side)
