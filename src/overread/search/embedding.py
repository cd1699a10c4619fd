"""Finding the embedding model and choosing how to run it. Needs the ``semantic`` extra."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np

from overread.domain.errors import Unavailable
from overread.search.vectors import Vector

log = logging.getLogger(__name__)

_PROBE_SECONDS = 4
_WEIGHTS = "model.safetensors"
_NEEDED = ("config.json", "tokenizer.json", _WEIGHTS)


def load_embedder(model: str) -> Callable[[str], Vector]:
    folder = model_folder(model, "modules.json")
    try:
        from overread.search.int8 import Int8Bert

        return Int8Bert(folder).embed
    except Exception as error:  # another architecture, or no ONNX Runtime on this platform
        log.info("the embedding model runs with PyTorch, not in 8 bits: %s", error)
    return plain_embedder(folder)


def folder_at_hand(model: str, *also_needed: str) -> Path | None:
    """A folder as given, else the local cache. None if the model has yet to be fetched."""
    if Path(model).is_dir():
        return Path(model)
    if Path(model).is_absolute() or model.startswith("."):
        raise Unavailable("there is no such folder")
    import huggingface_hub as hub

    cached = [hub.try_to_load_from_cache(model, name) for name in (*_NEEDED, *also_needed)]
    return Path(str(cached[0])).parent if all(isinstance(path, str) for path in cached) else None


def model_folder(model: str, *also_needed: str) -> Path:
    if folder := folder_at_hand(model, *also_needed):
        return folder
    import huggingface_hub as hub

    try:
        # A download retries for a long time; one short request tells whether it is worth starting.
        hub.get_hf_file_metadata(hub.hf_hub_url(model, _NEEDED[0]), timeout=_PROBE_SECONDS)
    except Exception as error:
        cause = type(error).__name__
        raise Unavailable(f"it is not on this machine and could not be fetched ({cause})") from None
    # One by one on this thread, because a pool of downloads would hold up shutdown. The weights come
    # last, so a cache that has them is whole.
    wanted = [name for name in hub.list_repo_files(model) if name.endswith((".json", f"/{_WEIGHTS}"))]
    for name in wanted:
        hub.hf_hub_download(model, name)
    return Path(hub.hf_hub_download(model, _WEIGHTS)).parent


def plain_embedder(folder: Path) -> Callable[[str], Vector]:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(folder), device="cpu", local_files_only=True)
    lock = threading.Lock()  # its tokenizer is not thread-safe

    def embed(text: str) -> Vector:
        with lock:
            return np.asarray(
                model.encode(text, normalize_embeddings=True, show_progress_bar=False), np.float32
            )

    return embed
