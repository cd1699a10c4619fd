"""Past a limit the answer is clear, and comes from a process that may use only so much memory."""

import io
import json
import os
import subprocess
import sys
import zipfile
import zlib

import pytest

from overread.domain.errors import LimitExceeded
from overread.extract.attachments import MAX_ATTACHMENT_BYTES
from overread.extract.pdf import pdf_pages, read_pdf
from overread.extract.scans import MAX_REPORT_CHARACTERS
from overread.priors.candidates import MAX_CANDIDATES
from tests.support.command import json_lines
from tests.support.hl7 import orm
from tests.support.hospital import CHEST_IN_LIPOV, order, patient, report, save, study
from tests.support.intake import Feed

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")

CAP = 700_000_000
MEGABYTE = 2**20
_CAPPED = f"""
import resource
resource.setrlimit(resource.RLIMIT_AS, ({CAP}, {CAP}))
from overread.cli import main
main()
"""


def capped(*arguments):
    # Each thread of a numerical library reserves address space that it never uses.
    lean = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    command = [sys.executable, "-c", _CAPPED, *map(str, arguments)]
    result = subprocess.run(
        command, env=os.environ | lean, capture_output=True, encoding="utf-8", check=False
    )
    assert "Traceback" not in result.stderr
    return result


def refusal(*arguments):
    result = capped(*arguments)
    assert result.returncode == 2, result.stdout + result.stderr
    return result.stderr


def deflated(block, times):
    """`block` so many times over, packed twice. After a full flush each block packs to the same bytes."""
    packer = zlib.compressobj()
    first, again = (packer.compress(block) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return zlib.compress(first + again * (times - 1) + packer.flush())


def pdf_of(block, times):
    stream = deflated(block, times)
    font = b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources%s>>" % font,
        b"<</Filter[/FlateDecode/FlateDecode]/Length %d>>stream\n%s\nendstream" % (len(stream), stream),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF"


WORDS = b"BT /F 9 Tf 20 700 Td (CT of the chest) Tj ET\n"


@pytest.fixture(scope="module")
def inflating_pdf():
    """A few kilobytes that unpack to 4 GB."""
    return pdf_of(WORDS.ljust(MEGABYTE), 4096)


def test_a_report_too_large_to_read_sends_its_case_to_a_person(tmp_path, inflating_pdf):
    reports = [
        report("inflating", inflating_pdf, content_type="application/pdf"),
        report("long", "a " * MAX_REPORT_CHARACTERS),
        report("heavy", b"a" * (MAX_ATTACHMENT_BYTES + 1)),
        report("sound", pdf_of(WORDS, 1), content_type="application/pdf"),
    ]
    file = save(tmp_path / "a.json", patient(), order("MR kolene"), *reports)
    (result,) = json_lines(capped("review", "priors", file, "--json", "--language", "en"))
    assert (result["state"], len(result["mentions"])) == ("escalated", 1)
    assert sorted(result["unreadable"]) == [
        f"DocumentReference/{name}" for name in ("heavy", "inflating", "long")
    ]
    assert sum("too large" in item["text"] for item in result["open"]) == 3


def test_a_pdf_that_inflates_or_takes_for_ever_ends_only_its_reader(inflating_pdf):
    with pytest.raises(LimitExceeded, match="bytes of memory"):
        pdf_pages(inflating_pdf, "a.pdf")
    with pytest.raises(LimitExceeded, match="limit of 1 seconds"):
        read_pdf(pdf_of(b"q Q " * (MEGABYTE // 4), 100), "a.pdf", max_seconds=1)
    assert pdf_pages(pdf_of(WORDS, 1), "a.pdf") == ["CT of the chest"]


def test_a_workbook_that_inflates_is_refused(tmp_path):
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("xl/sharedStrings.xml", "w") as strings,
    ):
        for _ in range(CAP // MEGABYTE):
            strings.write(bytes(MEGABYTE))
    (file := tmp_path / "a.xlsx").write_bytes(packed.getvalue())
    assert "unpacked, is over the limit" in refusal("facilities", "load", file, "--data", tmp_path / "data")


def test_a_huge_or_endless_or_deep_file_is_refused_and_the_others_are_reviewed(tmp_path):
    with (huge := tmp_path / "huge.json").open("wb") as sparse:
        sparse.truncate(20 * CAP)
    (deep := tmp_path / "deep.json").write_text("[" * 1_000_000)
    sound = save(tmp_path / "a.json", patient(), order(), report("d1", CHEST_IN_LIPOV))
    result = capped("review", "priors", huge, "/dev/zero", deep, sound, "--json")
    assert (result.returncode, json.loads(result.stdout)["state"]) == (2, "flagged")
    assert [line.partition(" is over the limit")[0] for line in result.stderr.splitlines()] == [
        f"overread: {huge}: the file",
        "overread: /dev/zero: the file",
        f"overread: {deep}: JSON nesting",
    ]


def test_too_many_candidates_is_a_failed_case_that_says_so(service):
    feed = Feed(service)
    days = (f"{1900 + n // 28}-01-{1 + n % 28:02}" for n in range(MAX_CANDIDATES + 1))
    feed.load(patient(), *(study(f"s{day}", "CT hrudníku", day) for day in days))
    feed.send(orm())
    assert feed.row().state == "failed"
    assert feed.row().cause == f"the patient's imaging history is over the limit of {MAX_CANDIDATES:,} exams"
