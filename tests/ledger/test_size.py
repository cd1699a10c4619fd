"""A review that says what the last one said is stored as its differences from it, with nothing lost."""

import gzip
from base64 import b64decode

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from overread.ledger.attachments import attach, detach
from overread.ledger.verification import verify_ledger
from tests.ledger.test_integrity import damage, extension, stored
from tests.support.hospital import act, missing_ct, outside, report, study


def after_a_report(service, case, name):
    service.store.load([report(name, "Bez obtíží.")])
    return service.review(case.id).case


def entities(service, entry):
    (basic,) = service.store.search("Basic", {"identifier": entry.id})
    (provenance,) = service.store.search("Provenance", {"target": f"Basic/{basic['id']}"})
    return [(one["role"], *one["what"].values()) for one in provenance["entity"]]


def test_a_report_that_changes_nothing_gives_a_record_that_builds_on_the_last(service):
    first = missing_ct(service)
    second = after_a_report(service, first, "n1")
    third = after_a_report(service, second, "n2")
    written, read = third.chain.entries[-1], service.case_records.load(first.id).chain.entries[-1]
    assert (read.record, read.record.base) == (written.record, second.head)
    assert extension(read.resource, "shown-in")["valueString"] == first.head
    assert [trace.answer for trace in read.traces()] == [
        one.answer for one in first.entry(first.head).traces()
    ]
    assert read.traces()[0].started > second.entry(second.head).traces()[0].started
    assert "DocumentReference/d1/_history/1" in read.record.read
    assert [
        (role, what if role == "source" else what["value"]) for role, what in entities(service, read)
    ] == [
        ("source", "DocumentReference/n2/_history/1"),
        ("derivation", second.head),
    ]
    assert verify_ledger(service.ledger).damage == []


def test_standard_tools_unpack_it(service):
    first = missing_ct(service)
    entry = after_a_report(service, first, "n1").chain.entries[-1]
    whole, differences = (
        b64decode(extension(one.resource, "content")["valueAttachment"]["data"])
        for one in (first.entry(first.head), entry)
    )
    dictionary = zstandard.ZstdCompressionDict(gzip.decompress(whole))
    assert zstandard.ZstdDecompressor(dictionary).decompress(differences) == entry.content


def test_a_review_that_says_something_new_is_whole(service):
    case = after_a_report(service, missing_ct(service), "n1")
    service.store.load([study("s3", "MR mozku", "2024-01-02")])
    entry = service.review(case.id).case.chain.entries[-1]
    assert entry.record.base is None
    assert sum(one["url"].endswith("/verdict") for one in entry.resource["extension"]) == 3
    assert {role for role, _ in entities(service, entry)} == {"source"}


def test_a_lost_base_takes_no_decision_with_it_and_the_next_review_is_whole(service):
    first = missing_ct(service)
    case = after_a_report(service, first, "n1")
    service.actions.decide(act(case), outside(case), "not-relevant")
    with stored(service, first.entry(first.head)) as resource:
        resource.clear()
    assert service.case_records.load(case.id).row.state == "escalated"
    again = service.review(case.id).case
    assert (again.chain.entries[-1].record.base, again.row.state) == (None, "escalated")
    assert again.prior(outside(case)).given_by == "collector"


@pytest.mark.parametrize("name", ["base", "shown-in", "content", "llm-trace"])
def test_an_edit_of_it_is_found(service, name):
    case = after_a_report(service, missing_ct(service), "n1")
    with stored(service, case.chain.entries[-1]) as resource:
        edited = extension(resource, name)
        if attachment := edited.get("valueAttachment"):
            attachment["data"] = attachment["data"][:-8]
        else:
            edited["valueString"] = case.chain.entries[-1].id
    assert damage(service) == {"invalid", "missing"}


def test_a_decision_names_its_exam_in_words(service):
    case = missing_ct(service)
    basic = service.actions.decide(act(case), outside(case), "relevant").chain.entries[-1].resource
    said = {part["url"]: list(part.values())[1] for part in extension(basic, "prior")["extension"]}
    assert (said["description"], said["date"], said["facility"]) == ("CT hrudníku", "2025-09-12", "T_LIPOV")
    assert "CT hrudníku; CT; 2025-09-12; T_LIPOV" in basic["text"]["div"]


@settings(max_examples=50, derandomize=True)
@given(st.binary(), st.binary(), st.binary())
def test_any_bytes_come_back(start, base, end):
    assert detach(attach("url", start + base + end, base), base) == start + base + end
