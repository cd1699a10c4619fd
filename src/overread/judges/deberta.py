"""A DeBERTa-v3 entailment model in 8 bits on ONNX Runtime. The tests compare it with PyTorch's figures."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto
from safetensors import safe_open
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from overread.search.onnx_graph import CONTRIB, EncoderGraph
from overread.search.vectors import Vector

LABELS = ("entailment", "neutral", "contradiction")
MAX_TOKENS = 512
_BLOCK = 128
_IN_8_BITS = 4  # ONNX Runtime's name for rounding the activations too
_ARCHITECTURE = {
    "model_type": "deberta-v2",
    "hidden_act": "gelu",
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
    "share_att_key": True,
    "type_vocab_size": 0,
}
_INPUTS = {
    "inputs": TensorProto.FLOAT,
    "buckets": TensorProto.INT64,
    "from_query": TensorProto.INT64,
    "from_key": TensorProto.INT64,
}


class Int8Deberta:
    """One pair a run, so that its result never depends on what it was batched with. Thread-safe.

    ``adapter`` holds low-rank changes to the weights: ``NAME.up @ NAME.down`` is added to ``NAME``.
    """

    def __init__(self, folder: Path, adapter: Path | None = None) -> None:
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        labels = {name.lower(): int(number) for number, name in config.get("id2label", {}).items()}
        if labels.keys() != set(LABELS) or any(config.get(k) != v for k, v in _ARCHITECTURE.items()):
            raise ValueError("it is not a DeBERTa-v3 entailment model")
        self._order = [labels[name] for name in LABELS]
        self._heads = config["num_attention_heads"]
        self._buckets = _buckets(config)
        changes = load_file(adapter) if adapter else {}

        def tensor(name: str) -> Vector:
            # Opened for each tensor, because the pages of a file that stays mapped count as our memory.
            with safe_open(folder / "model.safetensors", "numpy") as file:
                value = file.get_tensor(
                    name if name.startswith(("pooler", "classifier")) else f"deberta.{name}"
                )
            if f"{name}.up" in changes:
                value = value + changes[f"{name}.up"].astype(np.float32) @ changes[f"{name}.down"]
            return np.asarray(value, np.float32)

        self._session = _Graph(tensor, config).classifier()
        # Two thirds of the model is this table. It stays on disk, and only the rows in use are read.
        weights: Any = safe_open(folder / "model.safetensors", "numpy")
        self._words = weights.get_slice("deberta.embeddings.word_embeddings.weight")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()

    def probabilities(self, premise: str, hypothesis: str) -> list[float] | None:
        """Of each of ``LABELS``. None for a pair that is too long to be read whole."""
        tokens = self._tokenizer.encode(premise, hypothesis).ids
        if len(tokens) > MAX_TOKENS:
            return None
        buckets = self._buckets[: len(tokens), : len(tokens)]
        offsets = buckets - buckets.min()
        inputs = {
            "inputs": np.concatenate([self._words[at : at + 1] for at in tokens]).astype(np.float32)[None],
            "buckets": np.arange(buckets.min(), buckets.max() + 1),
            "from_query": np.tile(offsets, (1, self._heads, 1, 1)),
            "from_key": np.tile(offsets.T, (1, self._heads, 1, 1)),
        }
        odds = np.exp(self._session.run(None, inputs)[0][0, self._order])
        return [float(each) for each in odds / odds.sum()]


def _buckets(config: dict[str, Any]) -> Any:
    """The row of the position table for each pair of tokens: exact when near, logarithmic when far."""
    span, middle = config["position_buckets"], config["position_buckets"] // 2
    apart = np.subtract.outer(np.arange(MAX_TOKENS), np.arange(MAX_TOKENS))
    far = np.log(np.maximum(abs(apart), middle) / middle) / np.log(
        (config["max_position_embeddings"] - 1) / middle
    )
    bucket = np.where(abs(apart) <= middle, apart, np.sign(apart) * (np.ceil(far * (middle - 1)) + middle))
    return np.clip(bucket + span, 0, 2 * span - 1).astype(np.int64)


class _Graph(EncoderGraph):
    def classifier(self) -> Any:
        """From word embeddings to the logit of each label."""
        table = self.tensor("encoder.rel_embeddings.weight")
        table = table - table.mean(axis=1, keepdims=True)
        table /= np.sqrt(table.var(axis=1, keepdims=True) + self.config["layer_norm_eps"])
        positions = table * self.tensor("encoder.LayerNorm.weight") + self.tensor("encoder.LayerNorm.bias")
        state = self.norm("inputs", "embeddings")
        layers = [f"encoder.layer.{number}" for number in range(self.config["num_hidden_layers"])]
        for layer in layers:
            attended = self._attention(state, positions, f"{layer}.attention.self")
            if layer == layers[-1]:  # only the first token is classified
                first = self.constant([0])
                state, attended = (self.node("Gather", [value, first], axis=1) for value in (state, attended))
            state = self.after_attention(state, attended, layer)
        pooled = self.node("Gelu", [self._exact(state, "pooler.dense")], domain=CONTRIB)
        return self.session(_INPUTS, self.node("Flatten", [self._exact(pooled, "classifier")]))

    def dense(self, value: str, name: str) -> str:
        """Scaled in small blocks: a few activations are so large that one scale would lose the rest."""
        weights = self.tensor(f"{name}.weight")
        blocks = weights.reshape(len(weights), -1, _BLOCK)
        scales = np.maximum(np.abs(blocks).max(axis=2), 1e-12) / 127
        rounded = (np.round(blocks / scales[..., None]) + 128).astype(np.uint8)
        bias = self.constant(self.tensor(f"{name}.bias"))
        inputs = [value, self.constant(rounded), self.constant(scales), "", "", bias]
        sizes = {"N": weights.shape[0], "K": weights.shape[1], "block_size": _BLOCK}
        return self.node("MatMulNBits", inputs, domain=CONTRIB, bits=8, accuracy_level=_IN_8_BITS, **sizes)

    def _attention(self, state: str, positions: Vector, name: str) -> str:
        """Content attends to content, content to relative position, and relative position to content."""
        heads = self.config["num_attention_heads"]
        scale = float(3 * self.config["hidden_size"] / heads) ** -0.5
        query, key, value = (self.dense(state, f"{name}.{part}_proj") for part in ("query", "key", "value"))

        def against_positions(content: str, part: str, offsets: str) -> str:
            projected = positions @ self.tensor(f"{name}.{part}.weight").T + self.tensor(
                f"{name}.{part}.bias"
            )
            table = self.constant(projected.reshape(len(positions), heads, -1).transpose(1, 0, 2) * scale)
            in_use = self.node("Transpose", [self.node("Gather", [table, "buckets"], axis=1)], perm=[0, 2, 1])
            split = self.node("Reshape", [content, self.constant([1, 0, heads, -1])])
            scores = self.node("MatMul", [self.node("Transpose", [split], perm=[0, 2, 1, 3]), in_use])
            return self.node("GatherElements", [scores, offsets], axis=3)

        by_key = self.node("Transpose", [against_positions(key, "query_proj", "from_key")], perm=[0, 1, 3, 2])
        bias = self.node("Add", [against_positions(query, "key_proj", "from_query"), by_key])
        inputs = [query, key, value, "", "", bias]
        return self.node("MultiHeadAttention", inputs, domain=CONTRIB, num_heads=heads, scale=scale)

    def _exact(self, value: str, name: str) -> str:
        product = self.node("MatMul", [value, self.constant(self.tensor(f"{name}.weight").T)])
        return self.node("Add", [product, self.constant(self.tensor(f"{name}.bias"))])
