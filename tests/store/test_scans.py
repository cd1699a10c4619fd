"""Scans, Word files and pictures pasted into letters, as reports, with the real Tesseract."""

import base64
import io
import zipfile

import pytest
from fpdf import FPDF
from PIL import Image, ImageDraw

from overread.extract import attachments, ocr
from overread.extract.attachments import Cause, attachment_text
from overread.extract.scans import read_pages, scanned_pages
from tests.support import needs
from tests.support.hospital import open_case, order, patient, report, service_in
from tests.support.scans import saved, scanned

CZECH = "Pacientka byla vyšetřena pro kašel.\nCT hrudníku 6. 11. 2025 v Nemocnici Bukov."
ENGLISH = "The patient was seen for a cough.\nChest CT on 3 May 2024 showed a nodule."


@pytest.fixture
def tesseract():
    needs.tesseract()


def word(body, **parts):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        archive.writestr("word/document.xml", f'<w:document xmlns:w="{namespace}">{body}</w:document>')
        for name, content in parts.items():
            archive.writestr(f"word/media/{name}.png", content)
    return out.getvalue()


def run(text, style=""):
    return f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>"


def test_a_word_file_that_its_libraries_cannot_open_is_damaged():
    def packed(xml, compression):
        with zipfile.ZipFile(out := io.BytesIO(), "w", compression) as archive:
            archive.writestr("word/document.xml", xml)
        return out.getvalue()

    for data in (
        packed('<?xml version="1.0" encoding="win-1250"?><document/>', zipfile.ZIP_DEFLATED),
        packed("<document/>", zipfile.ZIP_BZIP2).replace(b"BZh", b"???"),
    ):
        assert attachment_text(data, "").cause == Cause.DAMAGED


def test_a_scan_is_shown_in_every_base64_in_which_it_is_read():
    picture = saved(scanned(ENGLISH), "png")
    (page,) = scanned_pages(base64.b64encode(picture).decode())
    assert scanned_pages(base64.urlsafe_b64encode(picture).decode().rstrip("=")) == [page]


def test_a_scanned_letter_flags_its_case_and_is_read_once(tesseract, tmp_path, monkeypatch):
    scan = saved(scanned(CZECH, blur=0.6, noise=30, skew=0.7), "pdf", resolution=200)
    with service_in(tmp_path) as service:
        case = open_case(service, order(), patient(), report("d1", scan, content_type="application/pdf"))
        (prior,) = case.active.priors.priors
        assert (case.row.state, prior.candidate.date) == ("flagged", "2025-11-06")
        assert not case.active.priors.review.problems
        attachments._remembered.cache_clear()  # as a restart does
        monkeypatch.delattr(ocr, "_tesseract")
        (read,) = service.priors.chart(case).reports
        assert (read.text.split(), read.ocr_confidence > 0.85) == (CZECH.split(), True)
        (kept,) = (service.settings.data / "scans").iterdir()
    assert b"Bukov" not in kept.read_bytes()


def test_a_fax_of_several_pages_with_a_blank_one(tesseract):
    pages = [scanned(CZECH), Image.new("L", (400, 400), 255), scanned(ENGLISH)]
    fax = saved(pages[0], "tiff", save_all=True, append_images=pages[1:])
    text, cause, _ = attachment_text(fax, "application/octet-stream")
    assert (text.split(), cause) == (f"{CZECH} {ENGLISH}".split(), None)


def test_a_smudged_date_is_never_given_as_a_date(tesseract):
    page = scanned(CZECH)
    ImageDraw.Draw(page).line([(240, 104), (400, 122), (240, 118), (400, 106)], 0, 4)
    text, cause, _ = attachment_text(saved(page, "jpeg"), "image/jpeg")
    assert (cause, "vyšetřena pro kašel" in text) == (Cause.DOUBTFUL_SCAN, True)
    assert not any(map(str.isdigit, text))


def test_ink_that_is_no_word_leaves_the_page_doubtful(tesseract):
    page = Image.new("L", (900, 600), 255)
    page.paste(scanned(ENGLISH))
    ImageDraw.Draw(page).ellipse((200, 300, 500, 550), outline=0, width=14)
    assert attachment_text(saved(page), "image/png").cause == Cause.DOUBTFUL_SCAN


def test_a_phone_photo_of_48_megapixels_is_opened():
    (page,) = read_pages(saved(Image.new("L", (8000, 6000), 255), "jpeg"))
    assert max(Image.open(io.BytesIO(page.scan)).size) == 3508


def test_without_tesseract_the_cause_is_named(monkeypatch):
    monkeypatch.setattr(ocr, "missing_languages", lambda: ("ces",))
    assert attachment_text(saved(Image.new("L", (7, 9))), "image/png").cause == Cause.NO_OCR


def test_a_word_file_reads_as_it_is_shown():
    dose = run("5", "<w:strike/>") + f"<w:del>{run('7')}</w:del><w:ins>{run('10')}</w:ins>"
    unit = run(" mg, 10", '<w:strike w:val="0"/>') + run("9", '<w:vertAlign w:val="superscript"/>')
    cells = "".join(f"<w:tc><w:p>{run(text)}</w:p></w:tc>" for text in ("CT břicha", "3/2024"))
    body = f"<w:p>{dose}{unit}</w:p><w:tbl><w:tr>{cells}</w:tr></w:tbl>"
    assert attachment_text(word(body), "application/msword")[:2] == (
        "10 mg, 10^9\nCT břicha\t3/2024",
        None,
    )


def test_a_small_picture_is_a_logo_beside_a_report_but_not_beside_a_caption():
    logo = saved(Image.new("L", (80, 80)))
    letters = (word(f"<w:p>{run(text)}</w:p>", logo=logo) for text in (ENGLISH, "Finding:"))
    assert [attachment_text(letter, "").cause for letter in letters] == [None, Cause.UNKNOWN_FORMAT]


def test_a_scan_pasted_into_a_word_file_is_read(tesseract):
    page = Image.new("L", (900, 600), 255)
    page.paste(scanned(ENGLISH))
    text, cause, _ = attachment_text(word(f"<w:p>{run('Enclosed:')}</w:p>", scan=saved(page)), "")
    assert (text.split(), cause) == (["Enclosed:", *ENGLISH.split()], None)


def test_a_pasted_strip_is_read_and_a_letterhead_is_not():
    strip = word(f"<w:p>{run('Enclosed:')}</w:p>", strip=saved(Image.new("L", (1700, 300), 255)))
    with zipfile.ZipFile(headed := io.BytesIO(strip), "a") as archive:
        archive.writestr("word/_rels/header1.xml.rels", '<all><one Target="media/strip.png"/></all>')
    assert [len(shown(one)) for one in (strip, headed.getvalue())] == [1, 0]


LETTER = "Dear colleague, thank you for seeing this patient again, whose old finding I paste in below. " * 3
BANNER, SIGNATURE = saved(Image.effect_noise((1700, 200), 90)), saved(Image.effect_noise((300, 120), 90))


def shown(data):
    return scanned_pages(base64.b64encode(data).decode())


def as_pdf(finding):
    made = FPDF()
    made.add_page()
    made.image(BANNER, w=190)
    made.image(saved(Image.new("L", (900, 900), 250)), x=10, y=30, w=190)  # a watermark
    made.set_font("helvetica")
    made.multi_cell(0, 8, LETTER, new_x="LMARGIN")
    if finding:
        made.image(finding, w=120)
    made.image(SIGNATURE, w=40)
    return bytes(made.output())


def as_rtf(finding):
    def pict(png):
        twin = r"{\nonshppict{\pict\wmetafile8\picwgoal9900\pichgoal9900 0100}}"
        return rf"{{\*\shppict{{\pict\pngblip{{\*\blipuid 00ff}}{png.hex()}}}}}{twin}" if png else ""

    body = rf"{pict(BANNER)}{LETTER}\par{pict(finding)}{pict(SIGNATURE)}{{\footer {pict(BANNER)}}}"
    return rf"{{\rtf1\headery720 {body}}}".encode()


def as_html(finding):
    banner, *others = (
        f'<img src="data:image/png;base64,{base64.b64encode(png).decode()}">'
        for png in filter(None, (BANNER, finding, SIGNATURE))
    )
    return f'<html>{banner}<p>{LETTER}</p>{"".join(others)}<img src="logo.png" width="90">'.encode()


@pytest.mark.parametrize("letter_with", [as_pdf, as_rtf, as_html])
def test_a_finding_pasted_amid_a_letter_is_read_and_its_decorations_are_not(letter_with, tesseract):
    text, cause, confidence = attachment_text(letter_with(None), "")
    assert (text.split(), cause, confidence) == (LETTER.split(), None, None)
    letter = letter_with(saved(scanned(ENGLISH)))
    text, cause, _ = attachment_text(letter, "")
    assert (text.split(), cause, len(shown(letter))) == (f"{LETTER} {ENGLISH}".split(), None, 1)


@pytest.mark.parametrize(
    "letter",
    [
        rf"{{\rtf1 {LETTER}{{\pict\wmetafile8\picwgoal9600\pichgoal2400 0100}}}}",
        f'<html>{LETTER}<img src="cid:finding" width="800">',
        f'<html>{LETTER}<embed src="finding.pdf">',
    ],
    ids=["a drawing", "kept elsewhere", "enclosed"],
)
def test_a_large_picture_that_cannot_be_opened_leaves_the_letter_partly_unread(letter):
    assert attachment_text(letter.encode(), "")[:2] == (LETTER.strip(), Cause.UNKNOWN_FORMAT)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (word("<w:p>"), Cause.DAMAGED),
        (word("<w:p/>")[:80], Cause.DAMAGED),
        (word("<w:p/>"), Cause.SCAN),
        (b"{\\rtf1 " + b"{\\pict 00}" * 1001 + b"}", Cause.TOO_LARGE),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), Cause.OLD_OFFICE),
        (saved(Image.effect_noise((200, 200), 50))[:300], Cause.DAMAGED),
    ],
    ids=["bad XML", "cut short", "empty", "many pictures", "doc", "cut picture"],
)
def test_a_broken_attachment_says_why(data, cause):
    assert attachment_text(data, "application/octet-stream").cause == cause


@pytest.mark.parametrize("content_type", ["ASCII Text", "TEXT", "TXT", "plain/text", "application/msword"])
def test_text_under_a_type_that_is_no_media_type(content_type):
    assert attachment_text(ENGLISH.encode(), content_type)[:2] == (ENGLISH, None)
