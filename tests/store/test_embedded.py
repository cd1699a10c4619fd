import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from overread.domain.errors import BadInput, StoreRefused, Unavailable
from overread.settings import Settings
from overread.store.checkup import check_store
from overread.store.embedded import EmbeddedStore
from overread.store.port import NewResource, UnsupportedSearch
from tests.support import fhir
from tests.support.command import json_lines, overread
from tests.support.fhir import basic


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.sqlite"


@pytest.fixture
def store(path):
    with closing(EmbeddedStore(path)) as store:
        yield store


def count(store, resource_type, **query):
    return len(list(store.search(resource_type, query)))


def test_a_change_is_a_new_version_and_is_indexed_again(store):
    store.load([fhir.study()])
    store.load([fhir.study(subject="Patient/p2")])
    assert store.read("ImagingStudy/s1")["meta"]["versionId"] == "2"
    assert store.read("ImagingStudy/s1/_history/1")["subject"] == fhir.to("Patient/p1")
    assert [count(store, "ImagingStudy", patient=each) for each in ("p1", "p2", "Group/p2")] == [0, 1, 0]


def test_a_create_that_fails_writes_nothing(store):
    with pytest.raises(UnsupportedSearch):
        store.create([NewResource(basic("a")), NewResource(basic("b"), {"colour": "red"})])
    assert count(store, "Basic") == 0


@pytest.mark.parametrize(
    "query",
    [
        {"colour": "red"},
        {"identifier:exact": "a"},
        {"created": "yesterday"},
        {"created": "xx2024"},
        {"created": "2024-02-30"},
        {"patient": ""},
        {"_id": ",".join("a" * 500)},
    ],
)
def test_a_search_that_it_cannot_do_is_refused(store, query):
    with pytest.raises(UnsupportedSearch):
        store.search("Basic", query)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("2024-03", 2), ("2024-03-12", 1), ("ge2024-03-12", 2), ("gt2024-03-12", 1), ("le2024-03-12", 2),
        ("lt2024-03-12", 1), ("ne2024-03", 1), ("sa2024-03", 1), ("eb2024-03-12", 1), ("2024-03-01,2025", 2),
    ],
)  # fmt: skip
def test_dates_compare_as_ranges(store, value, expected):
    store.create([NewResource(basic(day, created=day)) for day in ("2024-03-01", "2024-03-12", "2025-01-01")])
    assert count(store, "Basic", created=value) == expected


def test_an_author_is_found_by_identifier_and_a_tag_by_its_absence(store):
    author = {"identifier": {"system": fhir.KEYS, "value": "jana"}}
    store.create([NewResource(basic("a", author=author)), NewResource(basic("b", tag="llm-override"))])
    for value, expected in [("jana", 1), (f"{fhir.KEYS}|jana", 1), (f"{fhir.KEYS}|", 1), ("|jana", 0)]:
        assert count(store, "Basic", **{"author:identifier": value}) == expected
    assert count(store, "Basic", **{"_tag:not": "llm-cache"}) == 1


def test_stores_on_one_file_create_each_record_once(path):
    def write(_):
        with closing(EmbeddedStore(path)) as store:
            return [store.create([NewResource(basic(key), {"identifier": key})]) for key in "abcdefgh"]

    with ThreadPoolExecutor(4) as threads:
        first, *others = threads.map(write, range(4))
    assert others == [first] * 3


def test_a_full_disk_is_unavailable_and_loses_nothing(store):
    store.create([NewResource(basic("a"))])
    with store._file.read() as db:
        db.execute("PRAGMA max_page_count = 1")  # SQLite then fails as it does on a full disk
    large = NewResource(basic("b", text={"div": "x" * 100_000}))
    with pytest.raises(Unavailable, match="full"):
        store.create([large])
    assert count(store, "Basic") == 1
    db.execute("PRAGMA max_page_count = 100000")
    store.create([large])
    assert count(store, "Basic") == 2


def test_a_newer_format_is_refused(store, path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(BadInput, match="newer Overread"):
        EmbeddedStore(path)


def test_a_damaged_file_is_named(path):
    path.write_text("not a database " * 100)
    with pytest.raises(StoreRefused, match="damaged"):
        EmbeddedStore(path)
    assert [check.ok for check in check_store(Settings(data=path.parent))] == [False]


def test_load_runs_beside_an_open_store_and_carries_on_past_a_bad_line(store, tmp_path):
    lines = [json.dumps(fhir.patient()), '{"id": "x"}', json.dumps(fhir.study(), ensure_ascii=False)]
    (source := tmp_path / "in.ndjson").write_text("\n".join(lines), encoding="windows-1250")
    result = overread("load", source, "--data", tmp_path, "--json")
    assert result.returncode == 2
    assert "in.ndjson, line 2: not a FHIR resource" in result.stderr
    assert json_lines(result)[0]["types"] == {"Patient": 1, "ImagingStudy": 1}
    assert store.read("ImagingStudy/s1")["description"] == "CT hrudníku"
