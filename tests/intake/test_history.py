"""`overread load` of HL7 files, DASTA and NDJSON."""

import gzip
import json
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overread.extract.attachments import Cause, attachment_text
from overread.intake import history_files
from overread.intake.history import Load
from tests.intake.test_feed_chart import KNOWN, QUIET, chart, mdm, order, person, sent
from tests.support.command import json_lines, overread
from tests.support.hospital import CHEST_IN_LIPOV, patient, report
from tests.support.intake import Feed

DASTA = f"""<?xml version="1.0" encoding="windows-1250"?>
<ds:dasta xmlns:ds="urn:cz-mzcr:ns:dasta:ds4:ds_dasta" xmlns:p="urn:cz-mzcr:ns:dasta:ds4:ds_ip" verze_ds="04.22.01">
<ds:is icz="99999000"><ds:a typ="O"><ds:jmeno>Nemocnice Bukov</ds:jmeno></ds:a>
<p:ip id_pac="6104071234"><p:rodcis>6104071234</p:rodcis><p:jmeno>Květoslava</p:jmeno>
<p:prijmeni>Zkušební</p:prijmeni><p:dat_dn format="D">1961-04-07</p:dat_dn>
<p:dg><p:dgz><p:diag poradi="1">C341</p:diag></p:dgz></p:dg>
<p:ku><p:ku_z typku="AMB.VYS" fazespec="ZF" idku="K1"><p:dat_prov>2026-02-01T10:00:00</p:dat_prov>
<p:text><p:ptext>{CHEST_IN_LIPOV}</p:ptext></p:text></p:ku_z>
<p:ku_z typku="RDG" fazespec="ZF" idku="K2"><p:nazev>MR mozku</p:nazev><p:dat_prov>2025-05-06</p:dat_prov>
<p:text><p:priloha zdroj="nalez.rtf">Nález</p:priloha></p:text><p:ku_z_rdg modalita="MR"/></p:ku_z>
</p:ku></p:ip></ds:is></ds:dasta>"""  # noqa: E501


@pytest.fixture
def feed(service):
    return Feed(service)


@pytest.fixture
def folder(tmp_path):
    (made := tmp_path / "export").mkdir()
    return made


def load(feed, *paths):
    errors = []
    counts = [loaded.types for batch in Load(feed.service, paths, errors.append).run() for loaded in batch]
    feed.work()
    return counts, [str(error) for error in errors]


def test_a_batch_opens_no_old_case_and_reviews_an_open_one_again(feed, folder):
    feed.send(mdm(QUIET, number="D0"), order())
    old = order("OLD").replace("20990310", "20260201")
    messages = [mdm(who=person("9")), old, "MSH|^~\\&|broken\r", sent("ADT^A40", "MRG|9"), order("NEW")]
    batch = "FHS|^~\\&\rBHS|^~\\&\r" + "".join(messages) + "BTS|5\rFTS|1\r"
    (folder / "all.hl7.gz").write_bytes(gzip.compress(batch.replace("\r", "\r\n").encode("windows-1250")))
    _, (error,) = load(feed, folder)
    assert "all.hl7.gz, message 3: MSH-9" in error
    assert feed.states() == [("NEW", "flagged"), ("O1", "flagged")]


@pytest.mark.parametrize("number", ["610407/1234^^^RC", "6104071234"])
def test_dasta_finds_its_patient_by_the_birth_number(feed, folder, number):
    (folder / "a.xml").write_bytes(DASTA.encode("windows-1250"))
    (folder / "b.xml").write_bytes(DASTA.replace("04.22.01", "03.15.01").encode("windows-1250"))
    (folder / "nalez.rtf").write_text(r"{\rtf1 Bez expanze.}")
    _, (error,) = load(feed, folder)
    assert "b.xml: DASTA version 03.15.01 is not read" in error
    feed.send(order(who=person(number)))
    found = chart(feed)
    assert "T_LIPOV" in [prior.facility for prior in feed.row().missing]
    assert [one.codings[0].code for one in found.diagnoses] == ["C34.1"]
    assert [(one.exam, one.exam_date, one.place, one.text) for one in found.reports if one.exam] == [
        ("MR mozku", "2025-05-06", "Nemocnice Bukov", "Bez expanze.")
    ]


def test_a_dasta_file_in_an_encoding_that_cannot_be_read_stops_no_other(feed, folder):
    (folder / "a.xml").write_bytes(DASTA.replace("windows-1250", "shift_jis").encode("windows-1250"))
    (folder / "b.xml").write_bytes(DASTA.encode("windows-1250"))
    counts, (error,) = load(feed, folder)
    assert "a.xml: not well-formed XML" in error
    assert counts[1]["Condition"] == 1


def test_dasta_as_an_attachment():
    def read(text):
        return attachment_text(text.encode("windows-1250"), "application/xml")

    text, cause, _ = read(DASTA)
    assert (CHEST_IN_LIPOV in text, "MR mozku 6. 5. 2025, Nemocnice Bukov" in text) == (True, True)
    assert (cause, read(DASTA.replace("04.22.01", "05.00")).cause) == (Cause.MISSING, Cause.DASTA_VERSION)
    two = DASTA.replace("</ds:is>", '<p:ip id_pac="7001011234"/></ds:is>')
    assert (read(two)[:2], read(DASTA[:-30]).cause) == (("", Cause.ANOTHER_PATIENT), Cause.DAMAGED)


def test_a_load_goes_on_where_it_stopped(feed, folder):
    for name in ("1.hl7", "2.hl7"):
        (folder / name).write_text(
            "".join(mdm(f"Zpráva {name} {at}.", number=f"{name}{at}") for at in range(70))
        )
    next(Load(feed.service, [folder], print).run())
    assert load(feed, folder)[0] == [{"DocumentReference": 40}]
    feed.send(order())
    assert len(chart(feed).reports) == 140
    assert load(feed, folder)[0] == [{"DocumentReference": 70}] * 2


def test_the_command_takes_a_bulk_export_with_hl7_beside_it(tmp_path, folder):
    lines = [json.dumps(patient()), "{broken", json.dumps(report("d1", QUIET))]
    (folder / "all.ndjson").write_text("\n".join(lines))
    (folder / "manifest.json").write_text("{}")
    (folder / "more.hl7").write_text(mdm(who=person(KNOWN)))
    result = overread("load", folder, "--data", tmp_path / "data", "--json")
    assert (result.returncode, "all.ndjson, line 2" in result.stderr) == (2, True)
    assert [line["loaded"] for line in json_lines(result)] == [2, 1]
    assert "1 reports" in overread("erase", "N-p1", "--data", tmp_path / "data").stdout


@given(
    st.lists(st.sampled_from(["\r", "\n", "\r\n", "\x1c\r\x0b", "\rBTS|1\rBHS|^~\\&\r"]), max_size=5),
    st.integers(1, 60),
)
def test_messages_do_not_depend_on_where_reads_end(gaps, size):
    messages = [f"MSH|^~\\&|{at}\rOBX|1|TX|||MSH| {'x' * 7 * at}".encode() for at in range(len(gaps))]
    data = b"".join(one + gap.encode() for one, gap in zip(messages, gaps, strict=True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(history_files, "_CHUNK_BYTES", size)
        assert list(history_files._messages(BytesIO(data))) == messages


def test_of_two_dasta_corrections_the_one_issued_later_stands(feed, folder):
    for name, day, text in (("a.xml", "09", CHEST_IN_LIPOV), ("b.xml", "05", QUIET)):
        issued = f'fazespec="ZO" idku="K1"><p:dat_vydani>2026-02-{day}T10:00:00</p:dat_vydani>'
        corrected = DASTA.replace('fazespec="ZF" idku="K1">', issued).replace(CHEST_IN_LIPOV, text)
        (folder / name).write_bytes(corrected.encode("windows-1250"))
    load(feed, folder)
    feed.send(order(who=person("6104071234^^^RC")))
    assert [one.text for one in chart(feed).reports if not one.exam] == [CHEST_IN_LIPOV]


def test_an_enclosure_is_no_bad_input_and_utf_16_is_named(feed, folder):
    (folder / "z.xml").write_bytes(DASTA.replace("nalez.rtf", "nalez.txt").encode("windows-1250"))
    (folder / "nalez.txt").write_text("Bez expanze.")
    (folder / "stray.txt").write_text("Bez expanze.")
    (folder / "wide.hl7").write_text(mdm(), "utf-16")
    _, (stray, wide) = load(feed, folder)
    assert ("stray.txt: not valid" in stray, "wide.hl7: HL7 v2 in UTF-16" in wide) == (True, True)


@pytest.mark.parametrize("between", ["\r ", "\r\n\t", "", "\r10:00:00 IN: "])
def test_a_message_need_not_begin_its_line(feed, folder, between):
    (folder / "a.hl7").write_text(mdm(QUIET).rstrip() + between + mdm(number="D2"))
    assert load(feed, folder) == ([{"DocumentReference": 2}], [])
