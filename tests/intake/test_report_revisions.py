"""No message about a report loses text that it does not take back, and what was not read leaves a gap."""

from base64 import b64encode

import pytest

from overread.intake.free_text import made_whole
from tests.intake.test_feed_chart import LATER, QUIET, chart, mdm, order, person, result, sent
from tests.store.test_scans import run, word
from tests.support.hl7 import segment
from tests.support.hospital import CHEST_IN_LIPOV as CT
from tests.support.intake import Feed

LAST = {"at": "20260302101500"}


@pytest.fixture
def feed(service):
    return Feed(service)


def obx(text, code="", status="F", kind="TX", sub=""):
    return segment("OBX", f2=kind, f3=code, f4=sub, f5=text, f11=status)


def texts(feed):
    return sorted(one.text for one in chart(feed).reports)


def unnumbered(text, day):
    return sent("MDM^T02", segment("TXA", f4=day, f16="zprava.pdf"), obx(text))


@pytest.mark.parametrize(
    "messages",
    [
        [mdm(), mdm("Dodatek.", "T06", "D2", "D1"), mdm(QUIET, "T08", "D2", "D1")],
        [mdm(QUIET), mdm(CT, "T06", **LATER), mdm(QUIET, "T04", **LAST)],
        [mdm(QUIET), mdm(QUIET, "T04", **LAST), mdm(CT, "T06", **LATER)],
        [mdm(), mdm("Dodatek.", "T06"), mdm(QUIET, "T08")],
        [mdm(), mdm(event="T04", obx="NTE|1||Podepsáno.")],
        [mdm(number="1001^ONKO"), mdm(QUIET, number="1001^CHIR")],
        [mdm(), mdm(QUIET).replace("|NIS|HOME|", "|NIS|POLIKLINIKA|")],
        [unnumbered(CT, "20260201"), unnumbered(QUIET, "20260202")],
        [unnumbered(CT, "20260201"), unnumbered(QUIET, "20260201")],
        [result(obx(CT)), result(obx("Dodatek."), status="P"), result(obx(QUIET))],
        [mdm().replace("MDM^T02", "MDM").replace("\rPID", "\rEVN|T02\rPID")],
        [mdm(who=person("9")), sent("ADT", "MRG|9").replace("\rPID", "\rEVN|A40\rPID")],
    ],
    ids=[
        "an addendum is edited",
        "a status change repeats the original",
        "the addendum is late",
        "an edit under a shared number",
        "a comment alone",
        "two departments",
        "two facilities",
        "one file name",
        "one file name on one day",
        "a preliminary addendum",
        "a document's event in EVN",
        "a merge's event in EVN",
    ],
)
def test_the_prior_is_kept(feed, messages):
    feed.send(*messages, order())
    assert feed.row().state == "flagged"


@pytest.mark.parametrize("step", [1, -1], ids=["in time", "late"])
@pytest.mark.parametrize(
    ("first", "then", "left"),
    [
        ([obx("A.", "GDT"), obx("B.", "IMP")], [obx("C.", "IMP", "C")], ["A.\nC."]),
        (
            [obx(one, sub=one[0]) for one in ("A.", "B.", "C.")],
            [obx("X.", status="C", sub="B")],
            ["A.\nX.\nC."],
        ),
        ([obx("A."), obx("B.")], [obx("C.", status="C")], ["A.\nB.\n\nC."]),
        ([obx("A."), obx("B.")], [obx("A."), obx("C.", status="C")], ["A.\nC."]),
        ([obx("A."), obx("B.")], [obx("B.", status="D")], ["A."]),
        ([obx("A."), obx("B.")], [obx("", status="D")], ["A.\nB."]),
        ([obx("A.", "GDT"), obx("B.", "IMP")], [obx("", "IMP", "W")], ["A."]),
        ([obx("A.")], [obx("A.", status="D")], []),
        ([obx("^TEXT^^A^A.", kind="ED")], [obx("B.", status="C")], ["B.\n\nA."]),
        ([obx("^AP^PDF^Base64^%", kind="ED")], [obx("^TEXT^^A^A.", kind="ED")], ["A."]),
    ],
    ids=range(10),
)
def test_a_result_changes_only_in_the_lines_that_are_named(feed, first, then, left, step):
    feed.send(*[result(*first), result(*then, **LATER)][::step], order())
    assert texts(feed) == left
    assert not any(one.unreadable for one in chart(feed).reports)


def test_merged_records_keep_their_documents_of_one_number(feed):
    # The survivor's document is applied after the merge when the two overtake each other.
    feed.send(mdm(who=person("9")), sent("ADT^A40", "MRG|9"))
    feed.send(mdm(QUIET), order())
    assert texts(feed) == [QUIET, CT]
    feed.send(mdm("Kašel.", "T08"))
    assert texts(feed) == [f"{QUIET}\n\nKašel.", CT]


def test_an_edit_after_a_merge_reaches_the_merged_records_document(feed):
    feed.send(mdm(who=person("9")), sent("ADT^A40", "MRG|9"), mdm(QUIET, "T08"), order())
    assert texts(feed) == [QUIET]


@pytest.mark.parametrize(
    ("messages", "then"),
    [
        ([mdm(obx=f"{obx('Viz příloha.')}\r{obx('a.pdf^^AP^PDF', kind='RP')}")], mdm(QUIET, "T08")),
        ([mdm(QUIET), mdm("", "T05"), mdm(QUIET, "T04")], mdm("Kašel.", "T06")),
        ([mdm(QUIET), mdm("", "T07")], mdm(QUIET, "T08")),
        ([result(obx(QUIET), obx("a/17", kind="RP"))], result(obx("Kašel."))),
        ([mdm(QUIET, number="1^A"), mdm("", "T01", "1^B")], mdm("Kašel.", number="1^B")),
    ],
    ids=["a link", "an addendum", "an edit", "a result's link", "a like number"],
)
def test_text_that_did_not_come_holds_the_case_until_it_does(feed, messages, then):
    feed.send(*messages)
    feed.send(order())
    assert feed.row().state == "escalated"
    feed.send(then)
    assert feed.row().state == "cleared"


def test_a_link_to_images_is_no_gap(feed):
    viewer = result(obx(QUIET), obx("https://pacs.example.org/17", kind="RP"), exam="^RTG kolene")
    feed.send(viewer, mdm(obx=f"{obx('Kašel.')}\r{obx('1.2.3^^IM^DICOM', kind='RP')}"), order())
    assert [one.unreadable for one in chart(feed).reports] == [None, None]


_WORD = b64encode(word(f"<w:p>{run(CT)}</w:p>")).decode()


@pytest.mark.parametrize(
    "segments",
    [
        obx(f"TK 120/80 | P 70. {CT}"),
        f"OBX|1|TX|||TK 120/80|P 70|{CT}",
        obx(f"Na|K|Cl|Ca|Mg|P|D|{CT}"),
        f"{obx(QUIET)}\rNTE|1||TK 120/80 | {CT}",
        obx(f"^AP^DOCX^Base64^{_WORD}"),
        obx(_WORD),
        "\r".join(obx(_WORD[at : at + 76]) for at in range(0, len(_WORD), 76)),
    ],
    ids=range(7),
)
def test_text_with_a_bare_separator_and_a_file_sent_as_text(feed, segments):
    feed.send(mdm(obx=segments), order())
    assert feed.row().state == "flagged"


@pytest.mark.parametrize(
    "line",
    [
        "OBX|1|ST|X||pos|mg/l|neg|A|||F",
        "OBX|1|TX|X||Text|||A|||F|||20260101",
        "OBX|1|TX|||Text|||||||||2026",
        "NTE|1||Text|RE",
    ],
)
def test_sound_fields_stay_in_their_places(line):
    assert made_whole(line, "|", "\\") == line
