import json

import pytest

from overread.domain.errors import BadInput, LimitExceeded
from overread.extract.json_values import parse_json, read_json_values
from overread.settings import load_settings

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "windows-1250", "iso-8859-2"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("indent", [None, 2])
def test_json_reads_the_same_however_it_was_saved(tmp_path, encoding, indent):
    value = {"text": "Příliš žluťoučký kůň", "list": [{"a": 1}]}
    text = json.dumps(value, ensure_ascii=False, indent=indent).replace("\n", "\r\n")
    (tmp_path / "a.json").write_bytes(f"\r\n{text}\r\n\r\n".encode(encoding))
    assert [entry.value for entry in read_json_values(tmp_path / "a.json")] == [value]


def test_a_line_separator_inside_a_string_ends_no_line(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": "x\u2028y"}\n{"a": 2}\n', encoding="utf-8")
    assert [entry.value for entry in read_json_values(tmp_path / "a.jsonl")] == [{"a": "x\u2028y"}, {"a": 2}]


@pytest.mark.parametrize("depth", [101, 200_000])
def test_deep_json_is_refused(depth):
    assert parse_json("[" * 100 + "]" * 100, "a")
    with pytest.raises(LimitExceeded, match="nesting"):
        parse_json("[" * depth + "]" * depth, "a")


@pytest.mark.parametrize("text", ['{"a": NaN}', '{"a": "\\ud800"}', "{'a': 1}", "9" * 5000])
def test_what_could_not_be_stored_is_refused_by_name(text):
    with pytest.raises(BadInput, match=r"a\.json"):
        parse_json(text, "a.json")


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("OVERREAD_CONFIG", str(tmp_path / "overread.toml"))
    return tmp_path / "overread.toml"


def test_the_file_then_the_environment_then_flags(config, monkeypatch):
    config.write_text('language = "en"\npolicy = "file"\nown_facility = "FILE"\n')
    monkeypatch.setenv("OVERREAD_POLICY", "environment")
    monkeypatch.setenv("OVERREAD_OWN_FACILITY", "ENVIRONMENT")
    settings = load_settings(policy="flag", own_facility=None)
    assert (settings.language, settings.own_facility, settings.policy) == ("en", "ENVIRONMENT", "flag")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_settings_read_the_same_however_they_were_saved(config, encoding):
    config.write_bytes('# poznámka\r\nMDT_Types = ["Šedá komise"]\r\n'.encode(encoding))
    assert load_settings().mdt_types == ("Šedá komise",)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('langauge = "en"', "did you mean 'language'"),
        ('language = "de"', "overread.toml: language"),
        ('timezone = "Praha"', "overread.toml: timezone"),
        ("language = en", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_named(config, text, words):
    config.write_text(text)
    with pytest.raises(BadInput, match=words):
        load_settings()


def test_a_bad_variable_is_named_without_its_value(monkeypatch):
    monkeypatch.setenv("OVERREAD_REPEAT_DAYS", "hunter2")
    with pytest.raises(BadInput, match="OVERREAD_REPEAT_DAYS") as refusal:
        load_settings()
    assert "hunter2" not in str(refusal.value)
