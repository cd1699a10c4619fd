import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from overread.assets import asset
from overread.domain.errors import BadInput, LimitExceeded, NotFound, Unavailable
from overread.extract.pdf import pdf_pages
from overread.language.quotes import locate
from overread.search import sources
from overread.search.library import Library
from overread.search.terms import plain
from overread.settings import Settings
from tests.support.command import json_lines, overread

SAMPLE = asset("guideline_index", "sample.pdf")


def opened(data=None):
    return closing(Library(Settings(data=data, embeddings=False)))


@pytest.fixture(scope="module")
def sample():
    with opened() as library:
        library.guidelines.add_sample()
        yield library.guidelines


@pytest.fixture
def guidelines(tmp_path):
    with opened(tmp_path / "data") as library:
        yield library.guidelines


@pytest.fixture
def notes(tmp_path):
    path = tmp_path / "Místní postup.txt"
    path.write_bytes("Úvod.\f\fScintigrafie skeletu se opakuje po šesti měsících.".encode("windows-1250"))
    return path


@pytest.fixture
def web(tmp_path):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_sample_is_marked_on_every_page_and_matches_its_source(sample):
    pages = pdf_pages(SAMPLE.read_bytes(), "sample")
    assert all("nejde o klinické doporučení" in page and "not clinical guidance" in page for page in pages)
    whole = plain("\n".join(pages))
    for line in SAMPLE.with_suffix(".txt").read_text(encoding="utf-8").splitlines():
        assert plain(line.translate(str.maketrans("", "", "#|~"))) in whole
    assert [guideline.sample for guideline in sample.list()] == [True]


def test_every_hit_stands_on_its_pdf_page(sample):
    pages = pdf_pages(SAMPLE.read_bytes(), "sample")
    hits = sample.search("vyšetření srovnání", limit=100)
    assert {hit.page for hit in hits} == set(range(1, len(pages) + 1))
    assert all(locate(hit.text, pages[hit.page - 1]) for hit in hits)


@pytest.mark.parametrize(
    ("query", "page"),
    [
        ("jaterni metastazy", 3),
        ("MAMOGRAFIÍ", 5),
        ("chemoradioterapie", 2),
        ("plicní uzel", 4),
        ("sledování u průdušek", 4),
    ],
)
def test_declension_diacritics_and_hyphenation_do_not_hide_a_passage(sample, query, page):
    assert sample.search(query)[0].page == page


@pytest.mark.parametrize(("code", "page"), [("C32.0", 2), ("C19", 3), ("C34.1", 4), ("C50", 5), ("C64", 7)])
def test_the_patients_chapter_comes_first(sample, code, page):
    assert sample.search("kontrolní CT se srovnává", icd10=[code])[0].page == page


def test_a_general_rule_is_still_found_for_a_patient_with_a_chapter(sample):
    assert sample.search("opakování vyšetření dříve než za šest týdnů", icd10=["C34"])[0].page == 1


@given(st.text())
@example('"CT" AND NOT (plíce* NEAR/2 terms:^x \0 \ud800')
@example("CT " * 1_000_000)
def test_any_query_is_safe(sample, query):
    assert len(sample.search(query, icd10=[query[:9]])) <= 5


def test_find_quote_is_exact(sample):
    assert sample.find_quote("PET/CT po chemoradioterapii se hodnotí ve srovnání").page == 2
    assert sample.find_quote("PET/CT po chemoradioterapii se nehodnotí ve srovnání") is None
    assert sample.find_quote("MR mozku. Sledování a srovnání Kontrolní CT hrudníku").page == 4


def test_form_feeds_make_pages_and_a_long_text_has_pages_too(guidelines, notes, tmp_path):
    assert guidelines.add(notes).pages == 3
    assert [hit.page for hit in guidelines.search("mesic")] == [3]
    (tmp_path / "long.md").write_text("# A title\n\n" + "Some words in a paragraph.\n\n" * 250 + "Zebra.")
    assert guidelines.add(tmp_path / "long.md").title == "A title"
    assert [hit.page for hit in guidelines.search("zebra")] == [3]


def test_adding_twice_is_harmless_and_another_process_sees_each_change(guidelines, notes, tmp_path):
    with opened(tmp_path / "data") as other:
        empty = other.guidelines.fingerprint
        added = guidelines.add(notes)
        assert guidelines.add(notes.rename(tmp_path / "again.txt")) == added
        assert other.guidelines.list() == [added]
        assert other.guidelines.fingerprint != empty
        kept = other.guidelines.file(added.id)
        assert kept.read_bytes() == (tmp_path / "again.txt").read_bytes()
        guidelines.remove(added.id)
        assert (other.guidelines.fingerprint, other.guidelines.search("skelet")) == (empty, [])
        assert not kept.exists()
    with pytest.raises(NotFound):
        guidelines.remove(added.id)
    assert guidelines.file("../index.sqlite") is None


def test_an_add_that_fails_while_writing_leaves_the_old_index_whole(guidelines, notes, tmp_path):
    guidelines.add(notes)
    before = guidelines.list(), guidelines.search("skelet")
    with closing(sqlite3.connect(tmp_path / "data/search/index.sqlite")) as db:
        db.execute(
            "CREATE TRIGGER full BEFORE INSERT ON passage WHEN new.page = 6"
            " BEGIN SELECT raise(ABORT, 'disk full'); END"
        )
        with pytest.raises(Unavailable, match="disk full"):
            guidelines.add_sample()
        assert (guidelines.list(), guidelines.search("skelet")) == before
        db.execute("DROP TRIGGER full")
    assert guidelines.add_sample().pages == 8


def test_many_can_add_and_search_at_once(tmp_path):
    def work(_):
        with opened(tmp_path) as library:
            library.guidelines.add_sample()
            return len(library.guidelines.list()), library.guidelines.search("mamografie")[0].page

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(work, range(6))) == {(1, 5)}


def test_a_newer_format_is_refused(guidelines, notes, tmp_path):
    guidelines.add(notes)
    with closing(sqlite3.connect(tmp_path / "data/search/index.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with opened(tmp_path / "data") as library, pytest.raises(BadInput, match="newer Overread"):
        library.guidelines.list()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.txt", b" \n", "no text"),
        ("cut.pdf", b"%PDF-1.7\n1 0 obj", "PDF"),
        ("login.pdf", b"<html>Sign in</html>", "PDF"),
        ("page", b"<!DOCTYPE html><p>Sign in", "web page"),
        ("book.docx", b"PK\x03\x04\x14\x00\x06\x00word/document.xml", "neither a PDF"),
    ],
)
def test_what_is_no_guideline_is_refused_by_name(guidelines, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(BadInput, match=f"{name}.*{cause}"):
        guidelines.add(tmp_path / name)
    assert guidelines.list() == []


def test_a_url_is_downloaded_with_progress_and_its_secrets_are_not_kept(
    guidelines, web, tmp_path, monkeypatch
):
    (tmp_path / "kniha.pdf").write_bytes(SAMPLE.read_bytes())
    stages = {}
    url = web.replace("//", "//user:secret@") + "/kniha.pdf?token=secret"
    added = guidelines.add(url, progress=lambda stage, done, total: stages.update({stage: done == total}))
    assert (added.pages, added.origin) == (8, f"{web}/kniha.pdf")
    assert stages == {"Downloading": True, "Reading pages": True, "Indexing": True}
    with pytest.raises(BadInput, match="404"):
        guidelines.add(f"{web}/other.pdf")
    monkeypatch.setattr(sources, "MAX_BYTES", 1000)
    with pytest.raises(LimitExceeded):
        guidelines.add(url)


def test_the_command_line(tmp_path):
    def run(*args):
        return overread("guideline", *args, "--data", tmp_path, env={"OVERREAD_EMBEDDINGS": "false"})

    assert run("search", "plíce").returncode == 2
    adding = run("add", SAMPLE, "--json")
    (added,) = json_lines(adding)
    assert (added["pages"], added["search"]) == (8, "lexical")
    assert "100%" in adding.stderr
    shown = run("search", "kontrolní", "CT", "--icd10", "C64", "--limit", 1).stdout
    assert "Search is lexical" in shown
    assert "page 7 (a sample, not clinical guidance)" in shown
    assert json_lines(run("search", "mamografie", "--json"))[0]["page"] == 5
    assert added["id"] in run("list").stdout
    assert run("remove", added["id"]).returncode == 0
    assert run("list", "--json").stdout == ""
