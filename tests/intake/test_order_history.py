"""One order is one true case, however its messages name it and whichever comes first. Over MLLP."""

import itertools

import pytest

from overread.service.worklist import Filter
from tests.support.hl7 import code_of, message, msh, pid, segment
from tests.support.hospital import patient, report, settings_in
from tests.support.serving import InProcess, eventually

_numbers = itertools.count()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with InProcess(settings_in(tmp_path_factory.mktemp("orders"))) as site:
        site.load(
            patient("p1"), patient("p2"), *(report(who, "Bez obtíží.", subject=who) for who in ("p1", "p2"))
        )
        yield site


@pytest.fixture
def number():
    return f"O{next(_numbers)}x"


def order(
    control, placer="", filler="", *, at="", sent="20260302081500", who="p1", exam="^CT hrudníku", **obr
):
    orc = segment("ORC", f1=control, f2=placer, f3=filler, f9=at)
    return message(
        msh().replace("20260302081500", sent), who and pid(who), orc, segment("OBR", f4=exam, **obr)
    )


def cases_after(site, number, *messages):
    with site.mllp() as sender:
        assert {code_of(sender.send(one)) for one in messages} == {"AA"}
    eventually(lambda: not any(site.inbox.depth()[kind] for kind in ("pending", "reviews")))
    return sorted(site.service.worklist.all(Filter(text=number)), key=lambda row: row.state)


@pytest.mark.parametrize("turns", list(itertools.permutations(range(3))))
@pytest.mark.parametrize(("last", "field"), [("CA", "sent"), ("XO", "at")])
def test_the_newer_message_stands(site, number, field, turns, last):
    messages = [
        order("NW", number, f36="20990301", f13="Bolest", **{field: "202603020800"}),
        order("XO", number, f36="20990302", exam="^MR mozku", **{field: "202603020900"}),
        order(last, number, f36="20990303", exam="", who=None, **{field: "202603021000"}),
    ]
    (row,) = cases_after(site, number, *(messages[turn] for turn in turns))
    if last == "CA":
        assert row.state == "cancelled"
    else:
        assert (row.state, row.day, row.title, row.trigger.note) == (
            "cleared",
            "2099-03-03",
            "MR mozku",
            "Bolest",
        )


def test_a_day_is_not_older_than_its_own_morning(site, number):
    new, cancel = order("NW", number, at="202603020800"), order("CA", number, at="20260302")
    assert [row.state for row in cases_after(site, number, new, cancel)] == ["cancelled"]


@pytest.mark.parametrize("exam", ["^CT hrudníku", ""])
@pytest.mark.parametrize("step", [1, -1])
def test_a_change_moves_an_order_to_another_patient(site, number, exam, step):
    messages = [
        order("NW", number, at="202603020800"),
        order("XO", number, who="p2", exam=exam, at="202603020900"),
    ]
    rows = [row for row in cases_after(site, number, *messages[::step]) if row.state != "cancelled"]
    assert [(row.patient, row.title) for row in rows] == [("Patient/p2", "CT hrudníku")]


def test_another_systems_order_of_the_same_number_is_not_moved(site, number):
    rows = cases_after(site, number, order("NW", f"{number}^NIS"), order("XO", f"{number}^AMB", who="p2"))
    assert [row.state for row in rows] == ["cleared"] * 2


@pytest.mark.parametrize("field", ["filler", "f18"])
def test_the_placer_number_comes_later(site, number, field):
    ours = {field: f"F{number}"}
    messages = order("SN", **ours), order("XO", number, **ours), order("XO", f36="20990305", **ours)
    (row,) = cases_after(site, number, *messages)
    assert (row.order, row.trigger.accession, row.day) == (number, f"F{number}", "2099-03-05")
    assert [row.state for row in cases_after(site, number, order("CA", who=None, **ours))] == ["cancelled"]


def test_obr_18_is_the_accession_beside_a_filler_number(site, number):
    (row,) = cases_after(site, number, order("NW", number, "F1", f18="A1"))
    assert (row.trigger.accession, row.trigger.filler) == ("A1", "F1")


@pytest.mark.parametrize("service", ["", "4711"])
@pytest.mark.parametrize(
    "where", ["OBR" + "|" * 40 + "X^MR mozku", "\rIPC||||||X^MR mozku"], ids=["OBR-44", "IPC-6"]
)
def test_the_exam_is_named_elsewhere(site, number, service, where):
    sent = order("NW", number, exam=service).rstrip("\r") + where.removeprefix("OBR")
    (row,) = cases_after(site, number, sent)
    assert (row.title, row.trigger.modality) == ("MR mozku", "MR")


def test_a_type_that_is_not_used_is_passed_over_and_counted(site):
    def count():
        return site.inbox.metrics.registry.get_sample_value("overread_hl7_passed_over_total")

    before = count()
    for kind, version in (("DFT^P03", "2.5"), ("ADT^A20", "2.2"), ("VXU^V04", "")):
        assert code_of(site.hl7(message(msh(kind, version=version), "ZZZ|1"))) == "AA"
    assert count() == before + 3
