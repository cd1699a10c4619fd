"""A BERT sentence model in 8 bits on ONNX Runtime. The tests compare it with sentence-transformers."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto
from safetensors import safe_open
from tokenizers import Tokenizer

from overread.search.onnx_graph import CONTRIB, EncoderGraph
from overread.search.vectors import Vector


class Int8Bert:
    """One text a run, so that its vector never depends on what it was batched with. Thread-safe."""

    def __init__(self, folder: Path) -> None:
        def read(name: str) -> Any:
            return json.loads((folder / name).read_text(encoding="utf-8"))

        config, pooling = read("config.json"), read("1_Pooling/config.json")
        modules = {module["type"].rpartition(".")[2] for module in read("modules.json")}
        if (
            (config["model_type"], config["hidden_act"]) != ("bert", "gelu")
            or config.get("position_embedding_type", "absolute") != "absolute"
            or [name for name, on in pooling.items() if name.startswith("pooling_mode") and on]
            != ["pooling_mode_mean_tokens"]
            or modules - {"Transformer", "Pooling", "Normalize"}
        ):
            raise ValueError("it is not a BERT with mean pooling")

        weights: Any = safe_open(folder / "model.safetensors", "numpy")
        self._session = _encoder(EncoderGraph(weights.get_tensor, config))
        # Four fifths of the model is this table. It stays on disk, and only the rows in use are read.
        self._words = weights.get_slice("embeddings.word_embeddings.weight")
        self._positions = (
            weights.get_tensor("embeddings.position_embeddings.weight")
            + weights.get_tensor("embeddings.token_type_embeddings.weight")[0]
        )
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._window = read("sentence_bert_config.json")["max_seq_length"] - 2

    def embed(self, text: str) -> Vector:
        """A text longer than the model reads is embedded in equal windows, so that its end counts too."""
        opening, *tokens, closing = self._tokenizer.encode(text).ids
        total = np.zeros(self._positions.shape[1], np.float32)
        for window in np.array_split(tokens, max(1, -(-len(tokens) // self._window))):
            words = np.concatenate([self._words[at : at + 1] for at in (opening, *window.tolist(), closing)])
            inputs = (words + self._positions[: len(words)]).astype(np.float32)
            total += self._session.run(None, {"inputs": inputs[None]})[0][0].sum(axis=0)
        return np.asarray(total / np.linalg.norm(total), np.float32)


def _encoder(graph: EncoderGraph) -> Any:
    """From summed input embeddings to one vector a token."""
    state, heads = graph.norm("inputs", "embeddings"), graph.config["num_attention_heads"]
    for number in range(graph.config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        parts = [graph.dense(state, f"{layer}.attention.self.{part}") for part in ("query", "key", "value")]
        attended = graph.node("MultiHeadAttention", parts, domain=CONTRIB, num_heads=heads)
        state = graph.after_attention(state, attended, layer)
    return graph.session({"inputs": TensorProto.FLOAT}, state)
