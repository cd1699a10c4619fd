"""What `ledger verify` finds when somebody goes at the store's file."""

import gzip
import json
import shutil
import sqlite3
from base64 import b64decode, b64encode
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from overread.domain.errors import Unavailable
from overread.domain.trace import Trace
from overread.ledger.basic import sign
from overread.ledger.records import Draft
from overread.ledger.verification import verify_ledger
from overread.service.worklist import Filter
from overread.store.port import NewResource
from tests.support.command import json_lines, overread
from tests.support.hospital import BORIS, act, missing_ct, open_case, order, outside, patient, service_in


@pytest.fixture
def dismissed(service):
    """A case that one decision has cleared."""
    case = missing_ct(service)
    return service.actions.decide(act(case), outside(case), "not-relevant")


@contextmanager
def stored(service, entry):
    """The stored form of a record, written back after the block. Clearing it deletes it."""
    (resource,) = service.store.search("Basic", {"identifier": entry.id})
    where = f"WHERE type = 'Basic' AND id = '{resource['id']}'"
    yield resource
    with closing(sqlite3.connect(service.settings.data / "store.sqlite")) as db, db:
        if resource:
            db.execute(f"UPDATE resources SET body = ? {where}", [json.dumps(resource)])
        else:
            db.execute(f"DELETE FROM resources {where}")


def extension(resource, name):
    return next(one for one in resource["extension"] if one["url"].endswith(f"/{name}"))


def rewrite(name, old, new):
    def edit(resource):
        attachment = extension(resource, name)["valueAttachment"]
        content = gzip.decompress(b64decode(attachment["data"]))
        attachment["data"] = b64encode(gzip.compress(content.replace(old, new))).decode()

    return edit


def damage(service):
    return {one.kind for _, one in verify_ledger(service.ledger).damage}


@pytest.mark.parametrize(
    "edit",
    [
        rewrite("content", b'"relevant"', b'"not-relevant"'),
        rewrite("llm-trace", b"built-in", b"a-model"),
        lambda basic: extension(basic, "verdict")["extension"][1].update(valueCode="not-relevant"),
        lambda basic: extension(basic, "state").update(valueCode="cleared"),
        lambda basic: basic["subject"].update(reference="Patient/p2"),
        lambda basic: basic["meta"]["tag"][0].update(code="llm-override"),
        lambda basic: basic["code"]["coding"][0].update(code="decision"),
        lambda basic: basic.update(author={"identifier": {"value": "somebody"}}),
        lambda basic: basic["extension"].remove(extension(basic, "llm-trace")),
        lambda basic: basic["extension"].remove(extension(basic, "signature")),
        lambda basic: basic.update(extension="nonsense"),
    ],
)
def test_an_edited_record_is_found_and_not_used(service, edit):
    case = missing_ct(service)
    with stored(service, case.chain.entries[-1]) as resource:
        edit(resource)
    assert damage(service) == {"invalid", "missing"}
    loaded = service.case_records.load(case.id)
    assert (loaded.active.priors, service.worklist.get(case.id).state) == (None, "escalated")
    assert not service.review(case.id).cached


def test_what_a_server_may_rewrite_is_not_damage(service, dismissed):
    with stored(service, dismissed.chain.entries[-1]) as resource:
        resource.update(text={"status": "empty", "div": "<div/>"}, created="2001-01-01")
        resource["subject"]["reference"] = "https://fhir.example.org/r4/Patient/p1/_history/3"
        resource["meta"]["tag"].append({"system": "urn:server", "code": "indexed"})
        resource["extension"].append({"url": "urn:server", "valueString": "theirs"})
    assert damage(service) == set()


@pytest.mark.parametrize("position", [0, -1], ids=["oldest", "newest"])
def test_a_deleted_record_is_found(service, dismissed, position):
    with stored(service, dismissed.chain.entries[position]) as resource:
        resource.clear()
    assert damage(service) == {"missing"}
    assert "ledger" in [item.kind for item in service.case_records.load(dismissed.id).active.standing.open]


def test_acknowledged_damage_clears_the_case_but_not_the_audit(service, dismissed):
    taken = service.actions.take(act(dismissed))
    service.actions.take(act(taken, who=BORIS))
    with stored(service, taken.chain.entries[-1]) as resource:
        resource.clear()
    case = service.case_records.load(dismissed.id)
    (item,) = case.active.standing.open
    assert (
        service.actions.settle(act(case, "Reported."), item.kind, item.subject, "acknowledged").row.state
        == "cleared"
    )
    assert damage(service) == {"missing"}


def test_a_forged_record_is_found_and_not_used(service):
    case = missing_ct(service)
    last = case.chain.entries[-1]
    body = last.record.body.model_copy(update={"candidates": (), "verdicts": ()})
    forged = last.record.model_copy(update={"sequence": 4, "previous": last.id, "body": body})
    service.store.create([NewResource(sign(forged, (), Ed25519PrivateKey.generate()).resource)])
    assert damage(service) == {"invalid"}
    assert service.case_records.load(case.id).row.state == "flagged"


def test_a_fork_is_found(service, dismissed):
    twin = dismissed.chain.entries[-1].record.model_copy(update={"created": datetime.now(UTC)})
    service.store.create([NewResource(sign(twin, (), service.ledger.signing_key.current()).resource)])
    assert damage(service) == {"forked"}
    assert service.case_records.load(dismissed.id).row.state == "escalated"


def test_a_record_written_twice_is_read_once(service, dismissed):
    service.store.create([NewResource(dismissed.chain.entries[-1].resource)])
    chain = service.case_records.load(dismissed.id).chain
    assert (len(chain.entries), chain.damage) == (2, ())


def test_a_record_from_a_newer_release_is_named_as_such(service, dismissed):
    newer = dismissed.chain.entries[-1].record.model_copy(update={"format": 99, "sequence": 5})
    service.store.create([NewResource(sign(newer, (), service.ledger.signing_key.current()).resource)])
    assert "newer release" in service.case_records.load(dismissed.id).chain.damage[0].cause


def test_a_large_trace_comes_back_whole(service, dismissed):
    trace = Trace(
        task="verdicts", judge=dismissed.active.priors.review.judge, input="žluťoučký kůň " * 200_000
    )
    service.case_records.append(dismissed, [Draft(dismissed.chain.entries[0].record.body, traces=(trace,))])
    assert service.case_records.load(dismissed.id).chain.entries[-1].traces() == [trace]


def test_a_decision_made_while_the_store_refuses_writes_is_not_lost(service, monkeypatch):
    case = missing_ct(service)

    def away(_resources):
        raise Unavailable("away")

    with monkeypatch.context() as patch:
        patch.setattr(service.store, "create", away)
        service.actions.decide(act(case), outside(case), "not-relevant")
    assert (service.case_records.load(case.id).row.state, service.ledger.outbox.count(), damage(service)) == (
        "cleared",
        1,
        set(),
    )
    assert service.ledger.outbox.deliver() == 1
    assert len(list(service.store.search("Basic", {"_tag": "llm-override"}))) == 1


def test_an_auditor_needs_only_public_keys_and_heads_also_after_rotation(service, dismissed, tmp_path):
    data = service.settings.data
    assert overread("ledger", "rotate-key", "--data", data).returncode == 0
    case = service.actions.decide(act(dismissed), outside(dismissed), None)
    signers = {
        extension(entry.resource, "signature")["extension"][0]["valueString"] for entry in case.chain.entries
    }
    assert len(signers) == 2
    (tmp_path / "heads.json").write_text(overread("ledger", "heads", "--data", data).stdout)
    (data / "keys" / "signing.pem").unlink()
    verify = (
        "ledger",
        "verify",
        "--data",
        data,
        "--public-key",
        data / "keys",
        "--heads",
        tmp_path / "heads.json",
        "--json",
    )
    assert json_lines(overread(*verify)) == [{"ok": True, "cases": 1, "records": 3, "damage": []}]
    with stored(service, case.chain.entries[-1]) as resource:
        resource.clear()
    assert overread(*verify).returncode == overread("ledger", "verify", "--data", data).returncode == 1


def test_a_mistyped_folder_is_not_a_whole_ledger(tmp_path):
    result = overread("ledger", "verify", "--data", tmp_path / "typo")
    assert (result.returncode, "no such data folder" in result.stderr) == (2, True)


def test_the_worklist_is_rebuilt_from_the_store_alone(tmp_path):
    def rows(service):
        return [
            row.model_dump(exclude={"progress": {"asked"}, "opened": True})
            for row in service.worklist.all(Filter())
        ]

    with service_in(tmp_path) as service:
        case = service.actions.take(act(missing_ct(service)))
        open_case(service, order(id="t2", subject="p2"), patient("p2"))
        open_case(service, order(id="t2", subject="p2", status="revoked"))
        before = rows(service)
    for lost in (tmp_path / "data").glob("overread.sqlite*"):
        lost.unlink()
    with service_in(tmp_path) as service:
        assert (service.case_records.rebuild(), rows(service)) == (2, before)
        service.actions.decide(act(case), outside(case), "not-relevant")
        assert damage(service) == set()


def test_an_older_database_beside_a_newer_store_does_not_fork(tmp_path):
    database = tmp_path / "data" / "overread.sqlite"
    with service_in(tmp_path) as service:
        case = missing_ct(service)
    shutil.copy(database, tmp_path / "backup")
    with service_in(tmp_path) as service:
        service.actions.decide(act(case), outside(case), "not-relevant")
    shutil.copy(tmp_path / "backup", database)
    with service_in(tmp_path) as service:
        case = service.case_records.load(case.id)
        assert case.row.state == "cleared"
        service.actions.take(act(case))
        assert damage(service) == set()
