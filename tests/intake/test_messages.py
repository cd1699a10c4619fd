"""Each form that a message may take gives the right case and the right acknowledgement."""

import codecs
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from overread.intake.hl7 import MAX_MESSAGE_BYTES, Delimiters, Segment, read_time
from tests.support.hl7 import AUTHORITY, message, msh, orm, oru, parsed_ack, pid, segment, siu
from tests.support.hospital import ALENA
from tests.support.needs import shared_data

PRAGUE = ZoneInfo("Europe/Prague")
EXAM = "CT břicha, žlučník a štítná žláza"
CT = segment("OBR", f4="^CT hrudníku")


@pytest.mark.parametrize(
    "data",
    [
        orm(exam=EXAM, charset="8859/2").encode("iso-8859-2"),
        orm(exam=EXAM, charset="ISO 8859-2").encode("iso-8859-2"),
        orm(exam=EXAM, charset="8859/2").encode("windows-1250"),
        orm(exam=EXAM, charset="UNICODE UTF-8").encode(),
        orm(exam=EXAM).encode("windows-1250"),
        orm(exam=EXAM).encode(),
        codecs.BOM_UTF8 + orm(exam=EXAM).encode(),
        orm(exam=EXAM).replace("\r", "\n").encode(),
        orm(exam=EXAM).replace("\r", "\r\n").encode(),
        orm(exam=EXAM.replace("ř", "\\XC599\\")).encode(),
        orm(exam=EXAM.replace("ř", "r\u030c")).encode(),
        orm(exam=EXAM.replace(", ", ",\n")).encode(),
        orm(exam=EXAM).translate(str.maketrans("|^~\\&", "!@*/$")).encode(),
        (orm(exam=EXAM, version="2.3") + "ZDS|1.2.3^^x\rPRT|1\rSFT|x\r").encode(),
        orm(exam=EXAM, kind="OMI^O23^OMI_O23", version="2.5.1").encode(),
        orm(exam=EXAM, kind="OMG^O19", version="2.8").replace("^~\\&", "^~\\&#").encode(),
        orm(exam=EXAM).replace("PID|||", "PID|||N-p2^^^JINDE&2.999.7&ISO~7^^^VZP~").encode(),
    ],
    ids=range(17),
)
def test_one_order_in_many_forms(feed, data):
    feed.send(data)
    row = feed.row()
    assert (row.order, row.title, row.patient, row.state) == ("O1", EXAM, "Patient/p1", "cleared")
    assert row.trigger.start == datetime(2099, 3, 10, 10, 30, tzinfo=PRAGUE)


def test_several_orders_and_an_obr_without_its_orc(feed):
    feed.send(
        message(
            msh(),
            pid(),
            "ORC|NW|A",
            segment("TQ1", f7="209905060700+0000"),
            segment("OBR", f2="A", f4="^CT hrudníku"),
            segment("OBR", f2="B", f4="^MR mozku"),
            "ORC|NW|C",
            segment("OBR", f4="^Krevní obraz"),
            "ORC|NW|D",
            segment("OBR", f4="^CT břicha"),
            segment("OBR", f4="^CT pánve"),
        )
    )
    assert [(row.order, row.title, row.day, row.time) for row in feed.rows()] == [
        ("A", "CT hrudníku", "2099-05-06", "09:00"),
        ("B", "MR mozku", "2099-05-06", "09:00"),
        ("D", "CT břicha + CT pánve", "2026-03-02", ""),
    ]


@pytest.mark.parametrize(
    ("exam", "section", "ipc", "modality"),
    [
        ("Mozek", "NMR", "", "MR"),
        ("Hrudník", "RAD", "CT", "CT"),
        ("CT hrudníku", "RAD", "", "CT"),
        ("PET/CT trupu", "NMS", "", "PT"),
        ("PET/CT trupu", "CT", "", "PT"),
        ("CT", "CH", "", None),
        ("RTG hrudníku", "", "", None),
        ("Krevní obraz", "", "", None),
    ],
)
def test_the_modality_decides_what_triggers(feed, exam, section, ipc, modality):
    feed.send(
        message(msh(), pid(), "ORC|NW|O1", segment("OBR", f4=f"^{exam}", f24=section), f"IPC|||||{ipc}")
    )
    assert [row.trigger.modality for row in feed.rows()] == ([modality] if modality else [])


def test_reasons_and_escapes(feed):
    obr = segment("OBR", f4="^CT hlavy \\T\\ krku \\F\\ C:\\x", f31="^bolest & otok")
    feed.send(message(msh(), pid(), "ORC|NW|O1", obr, "DG1|1||C34.1^Karcinom plic^I10||20250120"))
    trigger = feed.row().trigger
    assert trigger.description == "CT hlavy & krku | C:\\x"
    assert [(one.text, [coding.code for coding in one.codings], one.date) for one in trigger.reasons] == [
        ("bolest & otok", [], None),
        ("Karcinom plic", ["C34.1"], "2025-01-20"),
    ]


def test_a_booking_out_of_order_and_without_rgs(feed):
    ais = segment("AIS", f3="77^Tumor board", f4="209903101400")
    feed.send(message(msh("SIU^S12"), ais, pid(), "ZXY|1", "SCH|B1"))
    row = feed.row()
    assert (row.kind, row.order, row.title, row.time) == ("mdt", "B1", "Tumor board", "14:00")


def test_each_patient_of_a_board_keeps_their_own_diagnosis(feed):
    head = siu(patients=()).rstrip()
    feed.send(message(head, pid("p1"), "DG1|1||C34.1^^I10", pid("p2"), "DG1|1||C50.4^^I10"))
    codes = [[one.codings[0].code for one in row.trigger.reasons] for row in feed.rows()]
    assert codes == [["C34.1"], ["C50.4"]]


@pytest.mark.parametrize(
    ("data", "code", "error", "cause"),
    [
        (orm(version="3.0"), "AE", "203", "versions"),
        ("BHS|^~\\&\r" + orm(), "AE", "200", "batches"),
        (orm(kind=""), "AE", "101", "MSH-9"),
        (orm(patient=None), "AE", "100", "PID"),
        (orm(exam=None), "AE", "100", "OBR"),
        (orm(number=""), "AE", "101", "ORC-2"),
        (orm(control="??"), "AE", "103", "ORC-1"),
        (orm(when="20991345"), "AE", "102", "OBR-36"),
        (message(msh(), "PID|1", "ORC|NW|1", CT), "AE", "101", "PID-3"),
        (message(msh(), pid()), "AE", "100", "ORC"),
        (message(msh("SIU^S12"), pid()), "AE", "100", "SCH"),
        (message(msh("ADT^A40"), pid()), "AE", "100", "MRG"),
        (orm() + orm(patient="p2"), "AE", "100", "second MSH"),
        (orm(charset="UNICODE UTF-8").encode("windows-1250"), "AE", "102", "MSH-18"),
        (orm(charset="KAMENICKY"), "AE", "103", "MSH-18"),
        ("hello", "AE", "100", "MSH"),
    ],
    ids=range(16),
)
def test_a_refusal_names_its_cause_and_is_kept(feed, data, code, error, cause):
    data = data if isinstance(data, bytes) else data.encode()
    ack = parsed_ack(feed.receive(data).data)
    assert (ack.msa.msa_1.to_er7(), ack.err.err_3.to_er7()[:3]) == (code, error)
    assert cause in ack.err.err_8.to_er7()
    (problem,) = feed.inbox.problems()
    assert cause in problem.cause
    assert feed.inbox.content(problem.id, ALENA) == data
    assert feed.rows() == []


def test_a_message_over_the_limit_is_refused(feed):
    ack = feed.receive(orm().encode() + b"NTE|" + b"x" * MAX_MESSAGE_BYTES)
    assert ack.code == "AE"
    assert b"over the limit" in ack.data


@pytest.mark.parametrize("version", ["2.3", "2.3.1", "2.4", "2.5", "2.5.1", "2.6", "2.7", "2.8"])
@pytest.mark.parametrize("patient", ["p1", None])
def test_hl7apy_validates_our_acks(feed, version, patient):
    sent = message(msh(control="K\\F\\7", version=version), patient and pid(), "ORC|NW|1", CT)
    data = feed.receive(sent).data
    ack = parsed_ack(data)
    if version != "2.3":  # hl7apy finds a structure only by MSH-9.3, which 2.3 lacks
        ack.validate()
    assert ack.version == version
    assert [ack.msh.msh_3.to_er7(), ack.msh.msh_5.to_er7()] == ["OVERREAD", "NIS"]
    assert ack.msa.to_er7().startswith("MSA|AA|K\\F\\7" if patient else "MSA|AE|K\\F\\7")
    if not patient:
        assert (b"\rERR|PID^1^^100&" if version < "2.5" else b"\rERR||PID^1|100^") in data


def test_the_ack_is_in_the_senders_character_set(feed):
    ack = feed.receive(orm(charset="8859/2").replace("|HOME|", "|Žďár|", 1).encode("iso-8859-2"))
    fields = ack.data.decode("iso-8859-2").split("\r")[0].split("|")
    assert (fields[5], fields[17]) == ("Žďár", "8859/2")


def test_every_public_sample_is_accepted(feed):
    files = sorted(shared_data("formats").glob("hl7v2*/*.hl7"))
    assert files
    for file in files:
        data = file.read_bytes()
        ack = parsed_ack(feed.receive(data).data)
        assert (ack.msa.msa_1.to_er7(), ack.msa.msa_2.to_er7()) == ("AA", data.split(b"|")[9].decode()), file
    feed.work()
    assert feed.inbox.problems() == []
    assert [row.order for row in feed.rows()] == ["ORD1101"]  # the other orders are years old


@given(st.text(st.characters(min_codepoint=32, exclude_categories=["Cs", "Cc"])))
def test_escaped_text_reads_back(text):
    marks = Delimiters()
    escaped = marks.escaped(text)
    assert not set(escaped) & set("|^~&")
    assert marks.unescaped(escaped, "utf-8") == text


@given(st.text('|^~\\&X.brF0a"', max_size=40), st.integers(1, 4), st.integers(1, 3), st.integers(0, 2))
def test_any_field_can_be_read(line, field, component, repetition):
    found = Segment(f"OBR|{line}", Delimiters(), "utf-8")
    assert len(found.get(field, component, repetition=repetition)) <= len(line)
    assert len(found.text(field, component, repetition=repetition)) <= len(line)


@given(st.from_regex(r"[12][09][0-9]{2,14}([+-][0-9]{4})?", fullmatch=True))
def test_a_time_is_read_as_written_or_not_at_all(text):
    if (found := read_time(text, PRAGUE)) and found[1]:
        assert f"{found[1]:%Y%m%d%H}" == text[:10]


@settings(suppress_health_check=list(HealthCheck), max_examples=200)
@given(st.sampled_from([orm(), siu(), oru()]), st.data())
def test_a_damaged_message_is_answered_without_an_internal_error(feed, sound, data):
    damaged = bytearray(sound.encode())
    noise = (
        st.sampled_from([b"", b"|", b"^", b"~", b"\\", b"&", b"\r", b"\0", AUTHORITY.encode()]) | st.binary()
    )
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(damaged)))
        damaged[at : at + data.draw(st.integers(0, 6))] = data.draw(noise)
    ack = feed.receive(bytes(damaged))
    assert not ack.try_again
    assert ack.data.count(b"\r") == (2 if ack.code == "AA" else 3)
