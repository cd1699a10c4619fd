"""Files in the data folder, written whole or not at all."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from overread.domain.errors import Unavailable


def write_whole(path: Path, content: bytes, *, replace: bool = True) -> None:
    """For its owner alone. Without ``replace``, the first of two racing processes wins."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            handle, draft = tempfile.mkstemp(dir=scratch)
            with os.fdopen(handle, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(handle)
            with suppress(FileExistsError):
                (os.replace if replace else os.link)(draft, path)
    except OSError as error:
        raise Unavailable(f"{path}: cannot be written: {error.strerror}") from None
