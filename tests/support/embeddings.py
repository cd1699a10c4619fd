"""A toy embedding model, for tests of everything around the real one."""

import zlib

import numpy as np

from overread.search import embedding, semantic
from overread.search.terms import terms

_SYNONYMS = dict(zip(terms("kidney liver"), terms("ledvina játra"), strict=True))


def use_toy_model(monkeypatch, dimension=384):
    """It hashes words, and knows two English ones in Czech. Returns the list of texts that it embeds."""
    embedded = []

    def embed(text):
        embedded.append(text)
        vector = np.full(dimension, 1e-4, np.float32)
        for term in terms(text):
            term = _SYNONYMS.get(term, term)
            vector[zlib.crc32(term.encode()) % dimension] += 5 if term in _SYNONYMS.values() else 1
        return vector / np.linalg.norm(vector)

    monkeypatch.setattr(embedding, "load_embedder", lambda model: embed)
    monkeypatch.setattr(semantic, "find_spec", lambda name: True)
    return embedded
