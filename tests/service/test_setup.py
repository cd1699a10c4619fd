"""The set-up: every process follows it, the settings overrule it, it is audited, and keys stay secret."""

import json
from contextlib import ExitStack

import pytest

from overread.domain.actions import Author
from overread.domain.errors import BadInput, Conflict
from overread.priors.directory import load_directory, read_directory, save_directory
from overread.priors.policy import Policy
from overread.search.sources import no_progress
from overread.service.accounts import Accounts
from overread.service.sessions import Session
from overread.service.setup import council, facilities, guidelines, models, policy, roles
from tests.support.hospital import ALENA, FACILITIES, missing_ct, service_in
from tests.support.model_server import ModelServer
from tests.support.postgres import postgres_server, postgres_url  # noqa: F401

KEY, SECRET = "sk-only-typed-once", "a secret that both machines were given"
KIND, SPEC = "openai-compatible", "openai-compatible:scripted"
SHORT = Policy(name="short", text="Keep one.", newest_per_region=1)


@pytest.fixture
def service(tmp_path):
    with service_in(tmp_path, facilities=None) as opened:
        yield opened


@pytest.fixture(scope="module")
def model():
    with ModelServer({"ok": True}) as server:
        yield server


def add_guideline(service, name="lungs.txt", text="Kontrolní CT hrudníku každého půl roku."):
    received = guidelines.receive_guideline(service, name, "", text.encode())
    return guidelines.index_guideline(service, ALENA, received, no_progress)


def test_another_machine_follows_every_part_without_a_restart(tmp_path, postgres_url, model):  # noqa: F811
    with ExitStack() as opened:
        one, other, stranger = (
            opened.enter_context(
                service_in(tmp_path / name, facilities=None, database_url=postgres_url, sealing_secret=secret)
            )
            for name, secret in (("one", SECRET), ("other", SECRET), ("stranger", None))
        )
        before = other.priors.rules(), other.documents.rules()
        facilities.replace_directory(one, ALENA, "all.csv", FACILITIES.encode())
        added = add_guideline(one)
        policy.set_policy(one, ALENA, SHORT, "")
        models.set_provider(one, ALENA, KIND, "scripted", model.url(), KEY, "")
        models.set_judge(one, ALENA, SPEC, None)
        council.set_seat(one, ALENA, "core", "pedant", "Count everything.", None, "")
        roles.set_group(one, ALENA, "it", "admin", "")
        with pytest.raises(Conflict):
            policy.set_policy(other, ALENA, SHORT, "")

        other.setup.follow()
        after = other.priors.rules(), other.documents.rules()
        assert after == (one.priors.rules(), one.documents.rules()) and set(after).isdisjoint(before)
        assert other.priors.reviewer.policy.name == "short" and other.settings.oidc_roles == {"it": "admin"}
        assert other.library.guidelines.search("kontrolní CT")[0].source == added.id
        other.models.default().ping()
        assert model.requests[-1].headers["authorization"] == f"Bearer {KEY}"

        guidelines.remove_guideline(other, ALENA, added.id)
        one.setup.follow()
        assert one.library.guidelines.list() == []
        assert stranger.setup.account(models.providers(stranger).get(SPEC)).key is None
        with pytest.raises(BadInput, match="sealing_secret"):
            models.set_provider(stranger, ALENA, KIND, "scripted", model.url(), KEY, None)


def test_a_key_outlives_a_restart_and_is_in_no_file_or_audit_event(tmp_path, model):
    with service_in(tmp_path) as service:
        models.set_provider(service, ALENA, KIND, "scripted", model.url(), KEY, None)
        models.set_provider(service, ALENA, KIND, "scripted", model.url(), "", None)
        models.set_judge(service, ALENA, SPEC, None)
        service.ledger.outbox.deliver(older_than=0)
        events = list(service.store.search("AuditEvent", {"subtype": "set-up"}))
        assert [event["agent"][0]["name"] for event in events] == [ALENA.name] * 3
        assert SPEC in json.dumps(events) and KEY not in json.dumps(events)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    with service_in(tmp_path) as service:
        service.models.default().ping()
    assert model.requests[-1].headers["authorization"] == f"Bearer {KEY}"


def test_no_key_goes_to_an_address_that_it_was_not_entered_for(tmp_path, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with service_in(tmp_path, model_key=KEY) as service, ModelServer({"ok": True}) as other:
        models.set_provider(service, ALENA, KIND, "scripted", model.url(), KEY, None)
        with pytest.raises(BadInput, match="enter the key again"):
            models.try_provider(service, ALENA, KIND, "scripted", other.url(), "")
        models.try_provider(service, ALENA, "openai", "another", other.url("openai"), "")
        assert KEY not in str([asked.headers for asked in other.requests])


@pytest.mark.parametrize("url", ["", "llm/v1", "http://user:pw@127.0.0.1/v1", "http://127.0.0.1/v1?key=1"])
def test_an_address_that_is_none_or_holds_a_secret_is_refused(service, url):
    with pytest.raises(BadInput, match="no password and no query"):
        models.set_provider(service, ALENA, KIND, "scripted", url, "", None)


def test_what_the_settings_fix_wins_and_cannot_be_changed(tmp_path, model):
    with service_in(tmp_path) as service:
        policy.set_policy(service, ALENA, SHORT, None)
        models.set_provider(service, ALENA, KIND, "scripted", model.url(), "", None)
        models.set_judge(service, ALENA, SPEC, None)
    with service_in(tmp_path, policy="comparison", model=None, council=(), oidc_roles={}) as service:
        assert (service.priors.reviewer.policy.name, service.models.default()) == ("comparison", None)
        for change in (
            lambda: policy.set_policy(service, ALENA, SHORT, None),
            lambda: models.set_judge(service, ALENA, SPEC, None),
            lambda: council.set_seat(service, ALENA, "core", "pedant", "Count.", None, None),
            lambda: roles.set_group(service, ALENA, "it", "admin", None),
            lambda: facilities.replace_directory(service, ALENA, "all.csv", FACILITIES.encode()),
        ):
            with pytest.raises(BadInput, match="fixed by"):
                change()


def test_a_new_judge_or_its_new_address_changes_the_rules_and_a_spare_model_does_not(service, model):
    rules = [service.priors.rules()]
    for change in (
        lambda: models.set_provider(service, ALENA, KIND, "scripted", model.url(), "", None),
        lambda: models.set_judge(service, ALENA, SPEC, None),
        lambda: models.set_provider(service, ALENA, KIND, "scripted", model.url() + "2", "", None),
    ):
        change()
        rules.append(service.priors.rules())
    assert rules[0] == rules[1] != rules[2] != rules[3]
    with pytest.raises(BadInput, match="choose another there first"):
        models.remove_provider(service, ALENA, SPEC, None)


def test_a_preview_asks_no_model_and_writes_nothing(service):
    case = missing_ct(service)
    with ModelServer({"ok": True}) as server:
        models.set_provider(service, ALENA, KIND, "scripted", server.url(), "", None)
        models.set_judge(service, ALENA, SPEC, None)
        found = policy.preview(service, ALENA, SHORT, 0, named=False)
        assert (found.done, found.total, found.untried, server.requests) == (1, 1, 0, [])
    assert service.case_records.load(case.id).chain.entries[-1].id == case.chain.entries[-1].id


def test_a_restart_keeps_a_directory_that_the_command_line_loaded_later(tmp_path):
    with service_in(tmp_path, facilities=None) as service:
        facilities.replace_directory(service, ALENA, "all.csv", FACILITIES.encode())
        with pytest.raises(BadInput, match="our own facility"):
            facilities.replace_directory(service, ALENA, "other.csv", b"ae_title,name\nA,Other")
    save_directory(read_directory(b"ae_title,name\nA,Later", "later.csv"), tmp_path / "data")
    with service_in(tmp_path, facilities=None) as service:
        assert [one.name for one in load_directory(service.settings).facilities] == ["Later"]


def test_the_same_guideline_under_another_name_is_not_added_twice(service):
    first = add_guideline(service)
    assert add_guideline(service, "copy.txt") == first
    guidelines.remove_guideline(service, ALENA, first.id)
    assert add_guideline(service) == first
    assert (service.library.guidelines.list(), service.setup.guideline_files.waiting()) == ([first], [])


def test_taking_a_groups_role_away_ends_the_sessions_that_had_it(service):
    sessions, author = (
        Accounts(service).sessions,
        Author(name="eva", issuer="https://id.example", subject="1"),
    )
    reader, collector = (
        sessions.start(Session(author=author, roles={role})) for role in ("reader", "collector")
    )
    roles.set_group(service, ALENA, "doctors", "reader", None)
    assert sessions.check(reader)
    roles.set_group(service, ALENA, "doctors", None, None)
    assert sessions.check(collector) and not sessions.check(reader)


def test_a_packs_role_gets_its_own_criteria_and_goes_back(service):
    (usual,) = council.members(service)["core"]
    council.set_seat(service, ALENA, "core", usual.role, "Only the dates.", None, None)
    assert [one.criteria for one in council.members(service)["core"]] == ["Only the dates."]
    council.remove_seat(service, ALENA, "core", usual.role, None)
    assert council.members(service)["core"] == [usual]
    for pack, seated in (("./core", None), ("core", "command:claude")):
        with pytest.raises(BadInput, match="no such entry"):
            council.set_seat(service, ALENA, pack, "pedant", "Count.", seated, None)


@pytest.mark.parametrize(("given", "empty"), [("before", "after"), ("after", "before")])
def test_half_a_baseline_window_is_refused(given, empty):
    half = {"name": "n", "text": "t", f"baseline_days_{given}": 30}
    with pytest.raises(BadInput, match="both fields") as refused:
        policy.TypedPolicy(**half).policy()
    assert refused.value.field == f"baseline_days_{empty}"
    assert policy.TypedPolicy(**half, **{refused.value.field: 0}).policy().keeps_baseline
