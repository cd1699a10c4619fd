"""Fit the learned reader on ``terminology/reader/corpus`` and write ``terminology/reader/weights.npz``.

    python -m scripts.train_reader

It needs the ``semantic`` extra, and prints each head's figures, cross-validated. Run it again after a change
to the corpus, to ``language/mentions/cues.py`` or to the tags of ``terminology/mentions.toml``.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from overread.assets import asset
from overread.domain.values import Language
from overread.language.mentions import cues
from overread.language.mentions.context import Context
from overread.language.mentions.learned import could_name_exam, with_exam
from overread.language.mentions.linking import link
from overread.language.mentions.places import with_places
from overread.language.mentions.reader import EXCLUSIVE, LABELS, WEIGHTS, HeadName, probabilities
from overread.language.mentions.sentence import Sentence
from overread.language.mentions.sharing import share
from overread.language.mentions.status import status_of
from overread.language.mentions.tokens import Token, tokenise
from overread.search.embedding import load_embedder
from overread.settings.search import SearchSettings

MARK = re.compile(r"\{(\w+) (\S+) (\S+)\|([^}]+)\}")
FOLDS = 4
PENALTY = 0.4
PENALTY_OF_MEANING = 0.5
SMALLEST_WEIGHT = 0.02
LEANING = {"had": 0.9}
"""Log-odds. The corpus has more near misses than a chart, and a lost exam costs more than a false one."""


class Mark(NamedTuple):
    start: int
    end: int
    status: str
    modality: str
    regions: list[str]


class Passage(NamedTuple):
    text: str
    language: Language
    marks: list[Mark]


class Example(NamedTuple):
    passage: int
    cues: list[cues.Cue]
    labels: Sequence[str]


def corpus() -> Iterator[Passage]:
    for file in sorted(asset("terminology", "reader", "corpus").glob("*.txt")):
        for line in filter(None, file.read_text(encoding="utf-8").splitlines()):
            marks, removed = [], 0
            for found in MARK.finditer(line):
                start = found.start() - removed
                marks.append(Mark(start, start + len(found[4]), found[1], found[2], found[3].split("+")))
                removed += len(found[0]) - len(found[4])
            yield Passage(MARK.sub(r"\4", line), "en" if file.name.startswith("en") else "cs", marks)


def examples_of(number: int, passage: Passage) -> Iterator[tuple[HeadName, Example]]:
    text, marks = passage.text, passage.marks
    yield "passage", Example(number, cues.of_passage(text), ["imaging"] * bool(marks))

    tokens = tokenise(text, passage.language)
    names = {mark.start: name for mark in marks if (name := _name_in(mark, tokens))}
    for at, token in enumerate(tokens):
        inside = next((mark for mark in marks if mark.start <= token.start < mark.end), None)
        named = inside and names.get(inside.start)
        # The other words of a name that the lexicon knows teach nothing either way.
        if could_name_exam(token) and not (named and named.has("exam")):
            yield "word", Example(number, cues.of_word(tokens, at, text), ["exam"] * bool(inside))

    for mark in marks:
        if (name := names.get(mark.start)) and not name.has("exam"):
            with_exam(name, None)
    sentence = Sentence(with_places(tokens, text, passage.language))
    link(sentence)
    share(sentence)
    scope, context = None, Context(sentence.tokens, text, passage.language)
    for anchor in sentence.anchors:
        by_rules, scope = status_of(sentence, anchor, None, scope)
        for mark in marks:
            if mark.start <= anchor.token.start < mark.end and anchor.token.has("exam"):
                about = cues.of_exam(sentence.tokens, anchor.at, text)
                around = cues.of_status(
                    sentence, anchor, text, by_rules, relative=context.is_a_relatives(anchor)
                )
                yield "status", Example(number, around, [mark.status])
                yield "region", Example(number, about, mark.regions)
                if mark.modality in LABELS["modality"]:
                    yield "modality", Example(number, about, [mark.modality])


def _name_in(mark: Mark, tokens: Sequence[Token]) -> Token | None:
    inside = [token for token in tokens if mark.start <= token.start < mark.end]
    known = (token for token in inside if token.has("exam"))
    return next(known, None) or next(filter(could_name_exam, inside), None)


def matrix(examples: Sequence[Example]) -> tuple[sparse.csr_array, np.ndarray]:
    """A row for each example, and the hash of each column."""
    numbers: dict[tuple[str, str], int] = {}
    uses = [
        (row, numbers.setdefault((role, word), len(numbers)), weight)
        for row, example in enumerate(examples)
        for role, word, weight in example.cues
    ]
    parts = [(row, *feature) for cue, row in numbers.items() for feature in cues.features(*cue)]
    rows, columns, weights = zip(*uses, strict=True)
    cue_rows, hashes, values = zip(*parts, strict=True)
    hashes, cue_columns = np.unique(np.array(hashes, np.uint32), return_inverse=True)
    found = sparse.csr_array((weights, (rows, columns))) @ sparse.csr_array((values, (cue_rows, cue_columns)))
    repeated = np.bincount(found.indices, minlength=len(hashes)) > 1
    return found[:, repeated].astype(np.float32), hashes[repeated]


def fit(name: HeadName, x, y: np.ndarray, penalty: float, offset=0.0, *, biased: bool = True) -> np.ndarray:
    """The weights, with the bias as their last row."""

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(-1, y.shape[1]).astype(np.float32)
        chances = probabilities(name, x @ weights[:-1] + weights[-1] + offset).clip(1e-7, 1 - 1e-7)
        errors = chances - y
        gradient = np.vstack([x.T @ errors + penalty * weights[:-1], errors.sum(axis=0) * biased])
        size = penalty * np.square(weights[:-1], dtype=float).sum() / 2
        return surprise(name, chances, y) * len(y) + size, gradient.ravel()

    start = np.zeros((x.shape[1] + 1) * y.shape[1])
    options = {"maxiter": 60, "maxcor": 5}
    return optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x.reshape(
        -1, y.shape[1]
    )


def surprise(name: HeadName, chances: np.ndarray, y: np.ndarray) -> float:
    right = np.where(y > 0, chances, 1.0 if name in EXCLUSIVE else 1 - chances)
    return float(-np.log(right.clip(1e-7), dtype=float).sum() / len(y))


def held_out(name: HeadName, x, y: np.ndarray, folds: np.ndarray, penalty: float, offset=None) -> np.ndarray:
    """Each example's logits, from a fit that has not seen its passage."""
    logits = np.zeros(y.shape, np.float32) if offset is None else offset.copy()
    for fold in range(FOLDS):
        seen = folds != fold
        start = 0.0 if offset is None else offset[seen]
        weights = fit(name, x[seen], y[seen], penalty, start, biased=offset is None)
        logits[~seen] += x[~seen] @ weights[:-1] + weights[-1]
    return logits


def figures(name: HeadName, logits: np.ndarray, y: np.ndarray) -> str:
    chances = probabilities(name, logits)
    if name in EXCLUSIVE:
        return f"accuracy {(chances.argmax(axis=1) == y.argmax(axis=1)).mean():.3f}"
    return f"F1 {2 * (y * (chances > 0.5)).sum() / (y.sum() + (chances > 0.5).sum()):.3f}"


def train(name: HeadName, examples: Sequence[Example], meanings: np.ndarray) -> dict[str, np.ndarray]:
    x, hashes = matrix(examples)
    y = np.array([[label in example.labels for label in LABELS[name]] for example in examples], np.float32)
    passages = np.array([example.passage for example in examples])
    folds, meaning = passages % FOLDS, meanings[passages]
    # The embeddings are fitted to the errors that the n-grams make on passages that they have not seen.
    alone = held_out(name, x, y, folds, PENALTY)
    together = held_out(name, meaning, y, folds, PENALTY_OF_MEANING, alone)
    print(
        f"{name}: {len(y):,} examples; n-grams {figures(name, alone, y)}; both {figures(name, together, y)}"
    )
    weights = fit(name, x, y, PENALTY)
    kept = np.abs(weights[:-1]).max(axis=1) >= SMALLEST_WEIGHT
    parts = {
        "weights": weights[:-1][kept],
        "bias": weights[-1] + [LEANING.get(label, 0) for label in LABELS[name]],
        "meaning": fit(name, meaning, y, PENALTY_OF_MEANING, alone, biased=False)[:-1],
    }
    return {f"{name}.hashes": hashes[kept]} | {f"{name}.{k}": v.astype(np.float16) for k, v in parts.items()}


def main() -> None:
    passages = list(corpus())
    model = SearchSettings.model_fields["embedding_model"].default
    embed = load_embedder(model)
    meanings = np.array([embed(passage.text) for passage in passages])
    examples: dict[HeadName, list[Example]] = defaultdict(list)
    for number, passage in enumerate(passages):
        for name, example in examples_of(number, passage):
            examples[name].append(example)
    arrays = {key: array for name in LABELS for key, array in train(name, examples[name], meanings).items()}
    np.savez_compressed(WEIGHTS, embedding_model=model, **arrays)
    print(f"{len(passages):,} passages; {WEIGHTS.name} has {WEIGHTS.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
