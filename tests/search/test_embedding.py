"""The real embedding model, and its absence."""

import socket
import sys
from contextlib import closing

import pytest

from overread.domain.errors import Unavailable
from overread.search.embedding import model_folder, plain_embedder
from overread.search.library import Library
from overread.settings import Settings
from tests.support import needs
from tests.support.command import json_lines, overread

MODEL = Settings().embedding_model
ON = {"OVERREAD_EMBEDDINGS": "true"}


@pytest.fixture
def folder(monkeypatch, public_authorities):
    for name, value in public_authorities.items():
        monkeypatch.setenv(name, value)
    needs.module("sentence_transformers")
    try:
        return model_folder(MODEL)
    except Unavailable:
        return needs.missing(f"needs the model {MODEL}")


def test_eight_bits_agree_with_sentence_transformers(folder):
    from overread.search.int8 import Int8Bert

    ours, plain = Int8Bert(folder).embed, plain_embedder(folder)
    for text in (
        "",
        "CT hrudníku",
        "Baseline imaging before treatment.",
        "Kontrolní MR se srovnává s minulou. " * 9,
    ):
        assert ours(text) @ plain(text) > 0.985
    filler, ending = "Pacient přichází na kontrolu. " * 25, "Zlomenina levé stehenní kosti. " * 12
    assert ours(filler + ending) @ ours("femur fracture") > ours(filler) @ ours("femur fracture") + 0.1


def test_english_finds_czech_in_a_guideline_that_was_added_without_vectors(folder, tmp_path):
    with closing(Library(Settings(data=tmp_path, embeddings=False))) as library:
        assert library.guidelines.add("sample").embedding_model is None
    hits = json_lines(overread("guideline", "search", "breast cancer", "--data", tmp_path, "--json", env=ON))
    assert (hits[0]["page"], hits[0]["search"]) == (5, "hybrid")


def test_without_a_network_search_is_lexical_and_says_so(tmp_path):
    needs.module("sentence_transformers")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hub = {
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}",
        }
        result = overread("guideline", "add", "sample", "--data", tmp_path, "--json", env=ON | hub)
    (added,) = json_lines(result)
    assert added["search"] == "lexical"
    assert "could not be fetched" in added["detail"]
    assert "Retrying" not in result.stderr


def test_without_the_extra_search_is_lexical_and_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with closing(Library(Settings())) as library:
        library.warm_up()
        library.guidelines.add("sample")
        assert library.guidelines.search("mamografie")[0].page == 5
        assert library.mode() == "lexical: the `semantic` extra is not installed"
