import base64
import io
import unicodedata

import pytest
from fpdf import FPDF
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from overread.domain.errors import BadInput
from overread.extract import attachments
from overread.extract.attachments import Cause, attachment_text
from overread.extract.pdf import pdf_pages
from overread.store.charts import read_chart
from overread.store.reports import read_report
from tests.support import fhir
from tests.support.fhir import PRAGUE, about, attachment, document, to

CZECH = "Vyšetření: CT břicha, Žatec. Šťastně."
PLAIN = "CT of the chest on 3 May 2024."
SCAN = object()


def pdf(*pages, password=None, stamp=None):
    made = FPDF()
    made.set_font("helvetica")
    if password:
        made.set_encryption("owner", password)
    for page in pages:
        made.add_page()
        if page is SCAN:
            made.image(Image.new("L", (20, 28)), 0, 0, 210)
        made.multi_cell(0, 5, (stamp or "") if page is SCAN else page)
    return bytes(made.output())


def png():
    Image.new("L", (4, 4)).save(out := io.BytesIO(), "png")
    return out.getvalue()


def rtf_escaped(encoding):
    return "".join(c if c.isascii() else rf"\'{c.encode(encoding).hex()}" for c in CZECH)


def read(store, resource):
    report = read_report(resource, store, PRAGUE)
    # These pictures hold no word, so with Tesseract or without it they go to a person.
    return report.text, Cause.SCAN if report.unreadable == Cause.NO_OCR else report.unreadable


@pytest.mark.parametrize(
    ("content_type", "data"),
    [
        ("text/plain", CZECH.encode()),
        ("text/plain", unicodedata.normalize("NFD", CZECH).encode("utf-8-sig")),
        ("text/plain", CZECH.encode("windows-1250")),
        ('TEXT/PLAIN; Charset="ISO-8859-2"', CZECH.encode("iso-8859-2")),
        ("text/plain; charset=cp852", CZECH.encode("cp852")),
        ("text/plain; charset=utf-16", CZECH.encode("utf-16")),
        ("text/plain; charset=utf-8", CZECH.encode("windows-1250")),
        ("text/plain; charset=iso-8859-2", CZECH.encode("windows-1250")),
        ("text/plain; charset=zlib", CZECH.encode()),
        ("", CZECH.encode()),
        ("text/html", f"<title>x</title><style>p{{}}</style><!-- <p>y --><p>{CZECH}</p>".encode()),
        ("text/html", "<p>Vy&scaron;et&#345;ení: <b>CT</b>\n b<i>ři</i>cha,&nbsp;Žatec. Šťastně.".encode()),
        ("text/html", f"<meta charset=cp852><p>{CZECH}".encode("cp852")),
        ("application/rtf", rf"{{\rtf1\ansicpg1250{{\info x}} {rtf_escaped('cp1250')}}}".encode()),
        ("text/rtf", rf"{{\rtf1\ansicpg1252{{\fonttbl{{\f0 A;}}{{\f1\fcharset238 B;}}}}\f1 {rtf_escaped('cp1250')}}}".encode()),  # noqa: E501
        ("application/msword", (r"{\rtf1 " + "".join(c if c.isascii() else rf"\u{ord(c)}?" for c in CZECH) + "}").encode()),  # noqa: E501
        ("application/rtf", rf"{{\rtf1\ansi {CZECH}\par}}".encode("cp1250")),
        ("application/rtf", rf"{{\rtf1\ansi {CZECH}\par}}".encode()),
        ("application/hl7-v3+xml", f"<ClinicalDocument><name>X</name><structuredBody><text>{CZECH}</text>".encode()),  # noqa: E501
        ("text/xml", b'<nonXMLBody><text mediaType="text/plain" representation="B64">%s</text>' % base64.b64encode(CZECH.encode())),  # noqa: E501
    ],
)  # fmt: skip
def test_each_format_gives_the_same_text(store, content_type, data):
    assert read(store, document(attachment(data, content_type))) == (CZECH, None)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Euthyrox® 50 µg", "cp1250"),
        ("Euthyrox® 50 µg denně, šest týdnů, 37 °C ± 1", "cp1250"),
        ("Ménière's disease, naïve to Euthyrox®", "cp1252"),
        ("Žatec", "iso-8859-2"),
        ("x" * 300_000 + " CT břicha, Děčín", "cp1250"),
        *((CZECH, encoding) for encoding in ("utf-16-le", "utf-16-be", "utf-32")),
    ],
    ids=lambda value: value[-20:],
)
def test_text_that_declares_no_character_set(text, encoding):
    assert attachment_text(text.encode(encoding), "text/plain")[:2] == (text, None)


@pytest.mark.parametrize(
    ("content_type", "source"),
    [
        ("text/html", "<del>5</del><ins>10</ins> mg, 10<sup>9</sup>/l, 2<sup>nd</sup><s> CT</s>"),
        ("text/html", '<b style="text-decoration: LINE-THROUGH"><s>5</s></b>10 mg, 10<sup>9</sup>/l, 2nd'),
        ("text/xml", '<h:text><content revised="delete">5</content><content/>10 mg, 10<sup>9</sup><![CDATA[/l, 2nd]]>'),  # noqa: E501
        ("text/rtf", r"{\rtf1 \strike 5\strike0 10 mg, 10{\super 9}/l, 2{\super nd}{\deleted  CT}}"),
    ],
)  # fmt: skip
def test_struck_out_text_is_not_text_and_an_exponent_is_no_digit(content_type, source):
    assert attachment_text(source.encode(), content_type).text == "10 mg, 10^9/l, 2nd"


def test_markup_keeps_lines_cells_and_a_less_than_sign():
    page = b"<h1>A</h1><table><tr><td>CT</td><td>3/2024</td></tr>\n<tr><td>MR</td></tr></table>b < 5 mm<br>c"
    assert attachment_text(page, "text/html").text == "A\n\nCT 3/2024\nMR\n\nb < 5 mm\nc"
    assert attachment_text(b"<pre>a\n<b>b</b>\nc</pre>d\ne", "text/html").text == "a\nb\nc\n\nd e"


@pytest.mark.parametrize(
    ("make", "text", "cause"),
    [
        (lambda: attachment(pdf(PLAIN, ""), "application/octet-stream"), PLAIN, None),
        (lambda: attachment(pdf(SCAN), "application/pdf"), "", Cause.SCAN),
        (lambda: attachment(pdf(PLAIN, SCAN), "application/pdf"), PLAIN, Cause.SCAN),
        (lambda: attachment(pdf(SCAN, stamp="Fax, page 1"), "application/pdf"), "Fax, page 1", Cause.SCAN),
        (lambda: attachment(pdf(PLAIN, password="x"), "application/pdf"), "", Cause.ENCRYPTED),
        (lambda: attachment(pdf(PLAIN)[:200], "application/pdf"), "", Cause.DAMAGED),
        (lambda: attachment(png(), "text/plain"), "", Cause.SCAN),
        (lambda: attachment('<img src="scan.png">', "text/html"), "", Cause.SCAN),
        (lambda: attachment(r"{\rtf1{\pict 00ff}}", "text/rtf"), "", Cause.SCAN),
        (lambda: attachment(r"{\rtf1 cut", "text/rtf"), "", Cause.DAMAGED),
        (lambda: attachment(b"PK\x03\x04", "application/zip"), "", Cause.UNKNOWN_FORMAT),
        (lambda: attachment(bytes(range(256)), "text/plain"), "", Cause.UNKNOWN_FORMAT),
        (lambda: attachment("a " * 600_000), "", Cause.TOO_LARGE),
        (lambda: attachment("<div>" * 20_000, "text/html"), "", Cause.TOO_LARGE),
        (lambda: {"data": "A" * 29_000_000}, "", Cause.TOO_LARGE),
        (lambda: {"data": "není base64"}, "", Cause.DAMAGED),
        (lambda: {"contentType": "text/plain"}, "", Cause.MISSING),
        (lambda: {"url": "Binary/absent"}, "", Cause.MISSING),
        (lambda: {"url": "https://elsewhere.invalid/Binary/b1"}, "", Cause.ELSEWHERE),
    ],
)
def test_what_cannot_be_read_says_why(store, make, text, cause):
    found, unreadable = read(store, document(make()))
    assert (found.strip(), unreadable) == (text, cause)


def test_an_endless_run_of_accents_is_broken_up_and_a_ruled_line_is_not():
    text = attachment_text(("─" * 80 + "a" + "\u0301\u0323" * 100).encode(), "text/plain").text
    assert text.startswith("─" * 80)
    assert max(map(len, text[80:].split("\u034f"))) <= 31


def test_pdf_pages_are_counted_off():
    steps = []
    assert pdf_pages(pdf("one", "two"), "a.pdf", lambda *step: steps.append(step)) == ["one", "two"]
    assert steps == [(1, 2), (2, 2)]
    with pytest.raises(BadInput, match=r"a\.pdf: not a PDF"):
        pdf_pages(b"text", "a.pdf")


def test_an_unchanged_pdf_is_read_once(monkeypatch):
    data = pdf("Read once")
    first = attachment_text(data, "application/pdf")
    monkeypatch.delattr(attachments, "read_pages")
    assert attachment_text(data, "application/pdf") == first == ("Read once", None, None)


@pytest.mark.parametrize(
    ("context", "cause"),
    [
        ("Patient/p1", None),
        ("DocumentReference/d1", None),
        ("Patient/p2", Cause.ANOTHER_PATIENT),
        ("DocumentReference/theirs", Cause.ANOTHER_PATIENT),
    ],
)
def test_a_binary_must_not_be_another_patients(store, context, cause):
    binary = {"resourceType": "Binary", "id": "b1", "securityContext": to(context), **attachment(PLAIN)}
    store.load([binary, document(id="theirs", subject="Patient/p2")])
    assert read(store, document({"url": "Binary/b1"})) == ("" if cause else PLAIN, cause)


def test_renditions_count_once_and_enclosures_each(store):
    text, page, scan = (
        attachment(PLAIN),
        attachment(f"<p>{PLAIN}", "text/html"),
        attachment(png(), "image/png"),
    )
    assert read(store, document(text, page, attachment(pdf(PLAIN), "application/pdf"))) == (PLAIN, None)
    assert read(store, document(text, attachment(CZECH))) == (f"{PLAIN}\n\n{CZECH}", None)
    assert read(store, document(text, scan)) == (PLAIN, Cause.SCAN)
    assert read(store, document(text | {"title": "a.txt"}, scan | {"title": "a.png"})) == (PLAIN, None)


def test_a_diagnostic_report_adds_its_conclusion_and_falls_back_on_its_narrative(store):
    report = about("DiagnosticReport", "r1", text={"status": "generated", "div": "<div>Narrative</div>"})
    form = {"presentedForm": [attachment(PLAIN)]}
    assert read(store, report) == ("Narrative", None)
    assert read(store, report | form | {"conclusion": "CT of the  chest"}) == (PLAIN, None)
    assert read(store, report | form | {"conclusion": CZECH}) == (f"{PLAIN}\n\n{CZECH}", None)


def test_a_chart_leaves_out_withdrawn_reports_and_bare_results(store):
    store.load(
        [
            about("Observation", "1", valueQuantity={"value": 4}),
            about("DiagnosticReport", "lab", status="final", result=[to("Observation/1")]),
            document(attachment(PLAIN), id="wrong", status="entered-in-error"),
            document(attachment(PLAIN), id="wrong-too", docStatus="entered-in-error"),
            document(
                attachment(PLAIN), context={"related": [to("ImagingStudy/s1")]}, date="2024-05-04T09:00:00Z"
            ),
            fhir.document(id="empty"),
        ]
    )
    report, empty = read_chart(store, "Patient/p1", PRAGUE).reports
    assert (report.date, report.studies) == ("2024-05-04", ("ImagingStudy/s1",))
    assert empty.unreadable == Cause.MISSING


PIECES = [
    "{", "}", "\\", r"\u", r"\u-5", r"\u55357", r"\uc", r"\'", r"\bin", r"\*", r"\ansicpg", "9", "e8", "-",
    "</", "<!--", "<![CDATA[", "<script>", "<pre>", "&#", "&#xd800;", "<nonXMLBody>", "B64", "charset=",
    " ", "ž", "<", ">",
]  # fmt: skip


@given(
    st.sampled_from([b"", rb"{\rtf1", b"<?xml ", b"<html>", b"%PDF-1.4", b"\xff\xfe"]),
    st.binary() | st.lists(st.sampled_from(PIECES)).map(lambda pieces: ("".join(pieces) + "}").encode()),
    st.sampled_from(["", "text/html", "text/plain; charset=utf-7", "text/plain; charset=idna"]) | st.text(),
)
def test_no_attachment_raises(opening, body, content_type):
    text = attachment_text(opening + body, content_type).text
    assert text.encode().decode() == unicodedata.normalize("NFC", text)
