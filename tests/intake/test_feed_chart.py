"""The HL7 feed alone makes the chart."""

from base64 import b64encode

import pytest
import sqlalchemy as sa

from overread.domain.errors import BadInput, Conflict
from overread.jobs.problems import Problems, forget_patient
from overread.service.erasing import erase
from overread.store.charts import read_chart
from tests.support.hl7 import code_of, message, msh, segment
from tests.support.hospital import ALENA, CHEST_IN_LIPOV, patient, report, settings_in
from tests.support.intake import Feed
from tests.support.serving import InProcess

QUIET = "Bez obtíží."
KNOWN = "N-p1^^^NIS&2.999.1.1&ISO"


@pytest.fixture
def feed(service):
    return Feed(service)


def person(numbers="123", born="19610407", name="Zkušební^Květoslava"):
    return segment("PID", f3=numbers, f5=name, f7=born, f8="F")


def sent(kind, *segments, who=None, at="20260302081500"):
    return message(msh(kind).replace("20260302081500", at), who or person(), *segments)


def mdm(text=CHEST_IN_LIPOV, event="T02", number="D1", parent="", obx=None, **header):
    txa = segment("TXA", f2="DS^Propouštěcí zpráva", f4="20260201", f12=number, f13=parent)
    return sent(f"MDM^{event}", txa, obx or (text and f"OBX|1|TX|||{text}"), **header)


def result(*obx, exam="^Konzilium", status="F", **header):
    return sent("ORU^R01", segment("OBR", f3="F1", f4=exam, f7="20260201", f25=status), *obx, **header)


def order(number="O1", **header):
    return sent("ORM^O01", f"ORC|NW|{number}", segment("OBR", f4="^CT hrudníku", f36="20990310"), **header)


def chart(feed):
    return read_chart(feed.service.store, feed.rows()[0].patient, feed.service.settings.timezone)


def open_items(row):
    return [item.kind for item in row.standing.open]


def test_from_an_empty_data_folder_over_mllp(tmp_path):
    def send(*messages):
        assert {code_of(site.hl7(one.encode("windows-1250"))) for one in messages} == {"AA"}

    with InProcess(settings_in(tmp_path)) as site:
        send(mdm(), order())
        site.wait_for("O1", "flagged")
        send(mdm(QUIET, "T08"))
        site.wait_for("O1", "cleared")
        send(result(f"OBX|1|FT|||{CHEST_IN_LIPOV}", who=person("9")), sent("ADT^A40", "MRG|9"))
        site.wait_for("O1", "flagged")


_ENCODED = b64encode(CHEST_IN_LIPOV.encode("windows-1250")).decode()
_DASTA = f"<dasta verze_ds='04.20.01'><is><ip><ku><ku_z><text><ptext>{CHEST_IN_LIPOV}</ptext></text></ku_z></ku></ip></is></dasta>"  # noqa: E501


@pytest.mark.parametrize(
    "obx",
    [
        "OBX|1|FT|||\\H\\Nález\\N\\\\.br\\" + CHEST_IN_LIPOV.replace(": ", ":\\.sp\\\\.in+4\\"),
        "OBX|1|TX|||Nález~" + CHEST_IN_LIPOV,
        "OBX|1|ST|||CT hrudníku 12.9.2025\rOBX|2|ST|||v Lipově: ložisko vpravo.",
        "OBX|1|TX|||Nález\nEKG\n" + CHEST_IN_LIPOV,
        "OBX|1|TX|||CT hrudníku 12.9.2025 v Li\rADD|pově: ložisko vpravo.",
        f"OBX|1|TX|||{QUIET}\rNTE|1||{CHEST_IN_LIPOV}",
        f"OBX|1|ED|||^TEXT^^Base64^{_ENCODED}",
        f"OBX|1|ED|||^TEXT^^Base64^{_ENCODED[:21]}\rOBX|2|ED|||^TEXT^^Base64^{_ENCODED[21:]}",
        f"OBX|1|ED|||^TEXT^^Hex^{CHEST_IN_LIPOV.encode().hex()}",
        f"OBX|1|ED|||^TEXT^HTML^A^<p>{CHEST_IN_LIPOV}</p>",
        f"OBX|1|ED|||^TEXT^XML^Base64^{b64encode(_DASTA.encode()).decode()}",
    ],
    ids=range(11),
)
def test_a_report_in_each_form(feed, obx):
    feed.send(mdm(obx=obx), result(obx, who=person("2")), order(), order("O2", who=person("2")))
    assert [[prior.facility for prior in row.missing] for row in feed.rows()] == [["T_LIPOV"]] * 2


@pytest.mark.parametrize(
    "obx",
    [f"OBX|1|ST|Q7^Předchozí vyšetření||{CHEST_IN_LIPOV}", f"OBX|1|ED|||^TEXT^^Base64^{_ENCODED}"],
    ids=["an answer", "a file"],
)
def test_what_comes_with_the_order_is_read(feed, obx):
    feed.send(order().rstrip("\r") + f"\r{obx}\r")
    assert [[prior.facility for prior in row.missing] for row in feed.rows()] == [["T_LIPOV"]]


LATER = {"at": "20260302091500"}


@pytest.mark.parametrize("step", [1, -1], ids=["in time", "late"])
@pytest.mark.parametrize(
    ("first", "then", "texts"),
    [
        (mdm(), mdm(QUIET, "T04", **LATER), [QUIET]),
        (mdm(), mdm(QUIET, "T08", **LATER), [QUIET]),
        (mdm(), mdm("", "T03", **LATER), [CHEST_IN_LIPOV]),
        (mdm(), mdm(QUIET, "T06", "D2", "D1", **LATER), [QUIET, CHEST_IN_LIPOV]),
        (mdm(), mdm(QUIET, "T06", **LATER), [f"{CHEST_IN_LIPOV}\n\n{QUIET}"]),
        (mdm(), mdm(QUIET, "T10", "D2", "D1", **LATER), [QUIET]),
        (mdm(), mdm("", "T11", **LATER), []),
        (mdm(), mdm("", "T11", who=person("another"), **LATER), [CHEST_IN_LIPOV]),
        (mdm(), result(f"OBX|1|TX|||{CHEST_IN_LIPOV}", **LATER), [CHEST_IN_LIPOV]),
        (result("OBX|1|TX|||A.", status="P"), result("OBX|1|TX|||B.", **LATER), ["B."]),
        (result("OBX|1|TX|||A."), result("OBX|1|TX|||B.", status="C", **LATER), ["B."]),
        (result("OBX|1|TX|||A."), result("OBX|1|TX|||B.", **LATER), ["A.\n\nB."]),
        (result("OBX|1|TX|||A."), result(status="X", **LATER), []),
    ],
    ids=range(13),
)
def test_what_follows_a_report(feed, first, then, texts, step):
    feed.send(*[first, then][::step], order())
    assert sorted(one.text for one in chart(feed).reports) == texts


def test_a_report_that_is_only_announced_keeps_a_later_case_from_clearing(feed):
    feed.send(mdm(QUIET, number="D0"), mdm("", "T01"))
    feed.send(order())
    assert feed.row().state == "escalated"
    feed.send(mdm("Nic nového."))
    assert feed.row().state == "cleared"


def test_a_broken_attachment_is_named_until_it_comes_again(feed):
    feed.send(mdm(obx="OBX|1|ED|||^AP^PDF^Base64^%%%"), order())
    assert (feed.row().state, "damaged" in feed.row().standing.reason.en) == ("escalated", True)
    assert "not valid Base64" in feed.inbox.problems()[0].cause
    feed.send(mdm(QUIET))
    assert (feed.row().state, feed.inbox.problems()) == ("cleared", [])


def test_diagnoses_values_and_a_radiology_results_exam(feed):
    values = "OBX|1|NM|718-7^Hemoglobin^LN||98,5|g/l|120-160|L", "OBX|2|SN|CRP^CRP||<^5|mg/l"
    feed.send(
        sent("ADT^A01", "DG1|1||C34.1^Karcinom plic^I10||20250120", "DG1|2||J18.9^^I10"),
        sent(
            "ADT^A08", segment("DG1", f3="J18.9^^I10", f21="D"), who=person(name="Nová^Květoslava"), **LATER
        ),
        result(*values, exam="KO^Krevní obraz"),
        result("OBX|1|TX|||Bez ložisek.", exam="CTH^CT hrudníku"),
        order(at="20260301"),
    )
    found = chart(feed)
    assert (found.patient.name, found.patient.sex) == ("Květoslava Nová", "female")
    assert [(one.text, one.date) for one in found.diagnoses] == [("Karcinom plic", "2025-01-20")]
    assert [(one.exam, one.exam_date) for one in found.reports] == [("CT hrudníku", "2026-02-01")]
    low, crp = feed.service.store.search("Observation", {"patient": found.patient.reference})
    assert (low["valueQuantity"], low["referenceRange"][0]["low"]["value"]) == (
        {"value": 98.5, "unit": "g/l"},
        120,
    )
    assert crp["valueQuantity"] == {"comparator": "<", "value": 5, "unit": "mg/l"}


@pytest.mark.parametrize(
    ("reported", "ordered", "state"),
    [
        ("610407/1234^^^RC", "6104071234^^^RC", "flagged"),
        ("1^^^NIS&2.999.5&ISO", "1^^^NIS", "flagged"),
        ("1^^^NIS~6104071234^^^RC", "6104071234^^^RC", "flagged"),
        ("1^^^NIS", "1^^^LAB", "cleared"),
        ("1^^^NIS~000000000^^^RC", "2^^^NIS~000000000^^^RC", "cleared"),
        ("1^^^NIS", "1", "escalated"),
    ],
)
def test_patients_match_by_number_and_authority(feed, reported, ordered, state):
    feed.send(
        mdm(who=person(reported)), mdm(QUIET, number="D2", who=person(ordered)), order(who=person(ordered))
    )
    assert feed.row().state == state


@pytest.mark.parametrize("in_store", [False, True])
def test_another_birth_date_goes_to_a_person(feed, in_store):
    if in_store:
        feed.load(patient(), report("d1", CHEST_IN_LIPOV))
    else:
        feed.send(mdm(who=person(KNOWN)))
    other = person(KNOWN, born="19610408")
    feed.send(mdm(QUIET, number="D2", who=other), order(who=other))
    assert (feed.row().state, open_items(feed.row())) == ("escalated", ["same-number"])
    (problem,) = Problems(feed.inbox).newest(limit=10)
    assert [one.birth_date for one in (problem.about, *problem.rivals)] == ["1961-04-08", "1961-04-07"]
    Problems(feed.inbox).confirm(problem.event.id, ALENA)
    feed.work()
    assert (feed.row().state, open_items(feed.row()), feed.inbox.problems()) == ("flagged", ["missing"], [])


def test_a_report_that_fits_two_patients_is_missing_from_both(feed):
    feed.send(mdm(QUIET, who=person("1")), mdm(QUIET, who=person("2")), order(who=person("1")))
    feed.send(mdm(number="D2", who=person("1~2")))
    assert (open_items(feed.row()), "more than one" in feed.inbox.problems()[0].cause) == (
        ["never-came"],
        True,
    )
    feed.send(mdm(number="D2", who=person("2")))
    assert (feed.row().state, feed.inbox.problems()) == ("cleared", [])


@pytest.mark.parametrize("event", ["A34", "A40", "A47"])
def test_a_merge_and_its_undoing(feed, event):
    old, new = person("1^^^NIS", born="19000101"), person("2^^^NIS")
    feed.send(mdm(who=old), mdm(QUIET, who=new), order(who=new))
    feed.send(sent(f"ADT^{event}", "MRG|1^^^NIS", who=new))
    assert feed.row().state == "flagged"
    feed.send(sent("ADT^A37", old, who=new))
    assert feed.row().state == "cleared"


@pytest.mark.parametrize("before", ["RF1||||||R1", "OBR|1|||^Konzilium"])
def test_a_referral_is_read_and_one_without_text_is_not_awaited(feed, before):
    feed.send(mdm(QUIET), order(), sent("REF^I12", before))
    assert feed.row().state == "cleared"
    feed.send(sent("REF^I12", before, f"OBX|1|TX|||{CHEST_IN_LIPOV}"))
    assert open_items(feed.row()) == ["missing"]


def test_the_store_gets_the_patient_later(feed):
    feed.poll()
    feed.send(mdm(QUIET, who=person(KNOWN)), order(who=person(KNOWN)))
    case = feed.row().id
    feed.load(patient(), report("d1", CHEST_IN_LIPOV))
    feed.poll()
    assert (feed.row().id, feed.row().patient, feed.row().state) == (case, "Patient/p1", "flagged")


@pytest.mark.parametrize(
    ("stored", "then", "texts"),
    [
        (report("d1", f"Nemocnice\n{CHEST_IN_LIPOV}", identifier=[{"value": "D1"}]), [], ["d1"]),
        (report("d1", CHEST_IN_LIPOV), [], ["d1"]),
        (report("d1", "Jiná zpráva."), [], ["d1", "feed"]),
        (
            report("d1", CHEST_IN_LIPOV, identifier=[{"value": "D1"}]),
            [mdm(QUIET, "T08", who=person(KNOWN))],
            ["feed"],
        ),
        (report("d1", CHEST_IN_LIPOV, identifier=[{"value": "D1"}]), [mdm("", "T11", who=person(KNOWN))], []),
        (report("d1", CHEST_IN_LIPOV, identifier=[{"value": "D1"}]) | {"status": "entered-in-error"}, [], []),
    ],
    ids=range(6),
)
def test_one_report_counts_once(feed, stored, then, texts):
    feed.load(patient(), stored)
    feed.send(mdm(who=person(KNOWN)), *then, order(who=person(KNOWN)))
    assert sorted("d1" if one.reference.endswith("/d1") else "feed" for one in chart(feed).reports) == texts


def test_erasing_one_patient(feed):
    service = feed.service
    feed.send(mdm(), mdm("Kašel.", who=person("123^^^LAB", name="Jiná")), order())
    with pytest.raises(BadInput, match="several patients"):
        service.identities.with_number("123", None)
    family = service.identities.with_number("123", "")
    with pytest.raises(Conflict, match="open cases"):
        erase(service, family)
    assert (erase(service, family, ALENA, cancel_cases=True), forget_patient(service, family)) == (1, 1)
    kept = b"".join(file.read_bytes() for file in service.settings.data.glob("overread.sqlite*"))
    assert ("Kašel".encode() in kept, "ložisko".encode() in kept, feed.row().state) == (
        True,
        False,
        "cancelled",
    )


def test_a_chart_is_kept_for_ten_years_or_while_a_case_is_open(feed):
    feed.send(mdm(), order(), mdm(who=person("2")))
    with feed.service.database.write() as connection:
        connection.execute(sa.text("UPDATE feed_patients SET heard = heard - 3660 * 86400"))
    feed.send(mdm(who=person("3")))
    feed.jobs.handling.prune()
    with feed.service.database.read() as connection:
        assert sorted(connection.scalars(sa.text("SELECT value FROM feed_numbers"))) == ["123", "3"]
