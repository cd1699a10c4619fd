"""The learned reader: logistic heads that read what the lexicon does not know.

``scripts/train_reader.py`` fits them on ``terminology/reader/corpus``. Each head scores character n-grams,
and where the embedding model is there, the sentence's meaning corrects that score.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from overread.assets import asset
from overread.language.mentions.cues import Cue, features

Scores = NDArray[np.float32]
Embed = Callable[[str], Scores]
HeadName = Literal["passage", "word", "status", "modality", "region"]

WEIGHTS = asset("terminology", "reader", "weights.npz")
LABELS: dict[HeadName, tuple[str, ...]] = {
    "passage": ("imaging",),
    "word": ("exam",),
    "status": ("had", "plan", "ask", "other", "no"),
    "modality": ("?", "CT", "MR", "PT", "NM", "US", "DX", "MG", "XA", "RF"),
    "region": ("head", "neck", "chest", "breast", "abdomen", "pelvis", "spine", "limb", "heart", "body"),
}
EXCLUSIVE = ("status", "modality")
"""The heads of which exactly one label is true."""


class Head:
    def __init__(self, name: HeadName, arrays: Mapping[str, NDArray[np.generic]]) -> None:
        self._name = name
        self._hashes = arrays[f"{name}.hashes"]
        self._weights, self._bias, self._meaning = (
            arrays[f"{name}.{part}"].astype(np.float32) for part in ("weights", "bias", "meaning")
        )
        self._score = lru_cache(maxsize=16384)(self._score_of)

    def chances(self, cues: Iterable[Cue], meaning: Scores | None = None) -> dict[str, float]:
        """``meaning`` is the sentence's embedding."""
        roles, words, weights = zip(*cues, ("=", "", 0.0), strict=True)
        logits = self._bias + np.array(weights, np.float32) @ np.array(list(map(self._score, roles, words)))
        if meaning is not None:
            logits += meaning @ self._meaning
        return dict(zip(LABELS[self._name], probabilities(self._name, logits).tolist(), strict=True))

    def _score_of(self, role: str, word: str) -> Scores:
        hashes, values = zip(*features(role, word), strict=True)
        wanted = np.array(hashes, np.uint32)
        rows = self._hashes.searchsorted(wanted) % len(self._hashes)
        score: Scores = (np.array(values, np.float32) * (self._hashes[rows] == wanted)) @ self._weights[rows]
        return score


def probabilities(name: HeadName, logits: Scores) -> Scores:
    if name not in EXCLUSIVE:
        return (0.5 + np.tanh(logits / 2) / 2).astype(np.float32)
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True), np.float32)


@cache
def heads() -> dict[HeadName, Head]:
    with np.load(WEIGHTS) as arrays:
        return {name: Head(name, arrays) for name in get_args(HeadName)}


@cache
def embedding_model() -> str:
    """The model whose vectors the heads were fitted on. Another model's would mean nothing to them."""
    with np.load(WEIGHTS) as arrays:
        return str(arrays["embedding_model"])
