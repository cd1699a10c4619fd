"""Search by meaning, with each back end for the vectors. The model here is a toy."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from overread.domain.chart import Report
from overread.search import iris as iris_vectors
from overread.search.library import Library
from overread.settings import Settings
from tests.support.embeddings import use_toy_model
from tests.support.iris_sql import IrisSql

KIDNEY = Report(reference="DocumentReference/k", title="CT břicha", text="Vpravo cysta\nledviny.")
LIVER = Report(reference="DocumentReference/l", text="V játrech bez ložisek.")


@pytest.fixture(autouse=True)
def embedded(monkeypatch):
    return use_toy_model(monkeypatch)


@pytest.fixture
def iris(tmp_path, monkeypatch):
    return IrisSql(tmp_path / "iris.sqlite", monkeypatch)


@pytest.fixture(params=["local", "iris"])
def settings(request, iris, tmp_path):
    return (iris.settings if request.param == "iris" else Settings)(data=tmp_path / "data")


def sources(library, query, *reports, patient="Patient/1", **options):
    return [hit.source for hit in library.reports(patient, reports).search(query, **options)]


def test_meaning_finds_what_words_cannot_and_prefers_the_chapter(settings):
    with closing(Library(settings)) as library:
        added = library.guidelines.add("sample")
        assert added.embedding_model == settings.embedding_model
        assert library.guidelines.search("kidney", lexical=True) == []
        assert library.guidelines.search("kidney")[0].page == 7
        for code, page in ("C18", 3), ("C64", 7):
            assert library.guidelines.search("kidney liver", icd10=[code])[0].page == page
        assert library.mode().startswith("hybrid")
        library.guidelines.remove(added.id)
        assert library.guidelines.search("kidney") == []


def test_lexical_search_never_touches_the_model(settings, embedded, iris):
    with closing(Library(settings)) as library:
        library.guidelines.add_sample()
        assert library.guidelines.search("ledvina", lexical=True)
        (hit,) = library.reports("Patient/1", [KIDNEY, LIVER]).search("ledvinach", lexical=True)
    assert (hit.source, hit.title, hit.text) == (KIDNEY.reference, "CT břicha", KIDNEY.text)
    assert (embedded, iris.attempts) == ([], 0)


def test_the_sample_gets_its_vectors_once_the_model_has_been_tried(settings):
    with closing(Library(settings)) as library:
        assert library.guidelines.add_sample().embedding_model is None
        assert "no vectors" not in library.mode()
        assert library.check().startswith("hybrid")
        assert [one.embedding_model for one in library.guidelines.list()] == [settings.embedding_model]


def test_a_text_is_embedded_once_for_each_model(settings, embedded):
    def count(settings):
        embedded.clear()
        with closing(Library(settings)) as library:
            library.guidelines.add_sample()
            assert library.guidelines.search("kidney")
            assert sources(library, "kidney", KIDNEY, LIVER) == [KIDNEY.reference]
        return len([text for text in embedded if text != "kidney"])

    first = count(settings)
    assert first > 10
    assert count(settings) == 0
    assert count(settings.model_copy(update={"embedding_model": "another/model"})) == first


def test_an_interrupted_embedding_resumes(settings, embedded, tmp_path):
    (tmp_path / "long.txt").write_text("\f".join(f"Odstavec {number * 3}." for number in range(250)))

    def interrupt(stage, done, total):
        if stage == "Embedding" and done:
            raise KeyboardInterrupt

    with closing(Library(settings)) as library:
        with pytest.raises(KeyboardInterrupt):
            library.guidelines.add(tmp_path / "long.txt", progress=interrupt)
        assert library.guidelines.search("747")[0].page == 250
        assert "no vectors yet for long-" in library.mode()
        library.guidelines.embed()
        assert "no vectors" not in library.mode()
    assert len(embedded) == 250


def test_report_search_reaches_only_the_reports_it_was_given(settings):
    with closing(Library(settings)) as library:
        assert sources(library, "kidney", KIDNEY, LIVER) == [KIDNEY.reference]
        assert sources(library, "kidney", LIVER) == []
        assert sources(library, "kidney", LIVER, patient="Patient/2") == []
        assert sources(library, "kidney") == []


def test_no_report_text_and_no_patient_id_is_stored(settings, iris, tmp_path):
    with closing(Library(settings)) as library:
        assert sources(library, "kidney", KIDNEY)
    stored = (
        b"".join(path.read_bytes() for path in tmp_path.rglob("*.sqlite*")) + repr(iris.statements).encode()
    )
    assert len(stored) > 1000
    assert not any(word in stored for word in (b"cysta", b"kidney", b"Patient/1"))


def test_many_threads_share_two_connections_to_iris(iris):
    with closing(Library(iris.settings())) as library, ThreadPoolExecutor(12) as pool:
        found = pool.map(
            lambda n: sources(library, "liver", KIDNEY, LIVER, patient=f"Patient/{n % 3}"), range(36)
        )
        assert list(found) == [[LIVER.reference]] * 36
    assert iris.most_open <= 2
    assert not iris.open
    assert any("VECTOR_COSINE" in sql for sql, _ in iris.statements)


def test_iris_away_leaves_lexical_search_says_so_and_is_not_asked_each_time(iris):
    iris.away = True
    with closing(Library(iris.settings())) as library:
        library.guidelines.add("sample")
        assert library.guidelines.search("mamografie")[0].page == 5
        assert sources(library, "cysta", KIDNEY) == [KIDNEY.reference]
        assert library.mode().startswith("lexical: IRIS at 127.0.0.1:1972 cannot be used")
    assert iris.attempts == 1


def test_search_is_hybrid_again_when_iris_is_back(iris, monkeypatch):
    monkeypatch.setattr(iris_vectors, "RETRY_SECONDS", 0)
    with closing(Library(iris.settings())) as library:
        for away in False, True, False:
            iris.away = away
            assert sources(library, "kidney", KIDNEY) == ([] if away else [KIDNEY.reference])
        iris.restart()
        assert sources(library, "kidney", KIDNEY)
        assert library.mode().startswith("hybrid")


def test_a_wrong_password_is_named_but_not_shown(iris):
    with closing(Library(iris.settings(iris_password="wrong-one"))) as library:
        assert library.check().endswith("Access Denied")


def test_a_vector_of_another_size_never_reaches_iris(iris, monkeypatch):
    use_toy_model(monkeypatch, dimension=768)
    with closing(Library(iris.settings())) as library:
        assert sources(library, "kidney", KIDNEY) == []
        assert "768" in library.mode()
    assert not any(sql.startswith("INSERT") for sql, _ in iris.statements)
