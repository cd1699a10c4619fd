"""The learned reader: its corpus, its use of embeddings, and what a site teaches it."""

import numpy as np
import pytest

from overread.domain.chart import Report
from overread.language.mentions.learned import Reader
from overread.language.mentions.reader import LABELS
from overread.language.mentions.report import find_mentions
from overread.priors.learning.passages import fit_passages
from scripts.train_reader import corpus
from tests.support.command import json_lines, overread
from tests.support.embeddings import use_toy_model
from tests.support.hospital import act, open_case, order, patient, report, service_in, study

DOUBTFUL = "Dne 3.11.2025 hodnocení odpovědi, ložisko 14 mm."
HELD = study("s1", "CT hrudníku", "2025-08-12")


def read(text, reader):
    return find_mentions(Report(reference="DocumentReference/d", date="2026-01-15", text=text), reader)


def test_the_corpus_is_well_formed_and_has_both_languages():
    passages = list(corpus())
    assert {passage.language for passage in passages} == {"cs", "en"}
    assert not [passage.text for passage in passages if "{" in passage.text]
    assert {mark.status for passage in passages for mark in passage.marks} == set(LABELS["status"])


def test_the_embeddings_move_the_readers_chances():
    def chances(vector):
        return [one.doubt for one in read("Staging 11/25 bez M1.", Reader(lambda _text: vector))]

    assert (
        chances(np.zeros(384, np.float32)) == chances(None) != chances(np.eye(384, dtype=np.float32)[0] * 9)
    )


def test_a_report_is_embedded_once_and_only_by_the_model_that_the_reader_knows(tmp_path, monkeypatch):
    embedded = use_toy_model(monkeypatch)
    resources = patient(), report("d1", "CT plic 3.11.2025 v Lipově.")
    with service_in(tmp_path / "other", embeddings=True, embedding_model="another") as service:
        open_case(service, order(), *resources)
    assert embedded == []
    with service_in(tmp_path / "usual", embeddings=True) as service:
        open_case(service, order(), *resources)
        case = open_case(service, order(id="t2"))
    assert embedded.count("CT plic 3.11.2025 v Lipově.") == 1
    assert case.chain.entries[0].traces()[1].versions["reader"] == "character n-grams and embeddings"


@pytest.mark.parametrize(("had", "expected"), [(True, [False]), (False, [])])
def test_a_site_settles_doubts_that_are_worded_like_its_corrections(had, expected):
    text = "Přeměřeno 3.11.2025 dle protokolu studie."
    assert [one.doubtful for one in read(text, Reader())] == [True]
    taught = Reader(corrections=fit_passages([("Přeměřeno 1.2.2024 dle protokolu studie.", had)]))
    assert [one.doubtful for one in read(text, taught)] == expected
    assert [one.doubtful for one in read("CT plic 3.11.2025 dle protokolu studie.", taught)] == [False]


def test_a_collectors_dismissal_is_learned_for_other_patients(service, tmp_path):
    case = open_case(service, order(), patient(), HELD, report("d1", DOUBTFUL))
    (passage,) = case.active.priors.review.unexplained
    service.actions.settle(act(case), "unexplained", passage.id, "dismissed")
    learned = tmp_path / "site.json"
    (said,) = json_lines(overread("learn", "--data", service.settings.data, "--out", learned, "--json"))
    assert said["passages"] == 1
    assert "odpov" not in learned.read_text()
    with service_in(tmp_path / "taught", learned=learned) as taught:
        again = open_case(taught, order(), patient(), HELD, report("d1", DOUBTFUL.replace("14", "21")))
    assert again.row.state == "cleared"
