"""The demo's data folder, which keeps a person's work from one run to the next."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from overread.domain.errors import BadInput

# Only a folder with this file is ever resumed or emptied, so the demo cannot touch real data.
_MARK = "demo.lock"


@contextmanager
def demo_folder(data: Path, *, fresh: bool) -> Iterator[None]:
    """Hold the folder for one run."""
    try:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        held = [path for path in data.iterdir() if not path.name.startswith(_MARK)]
    except OSError as error:
        raise BadInput(f"{data}: cannot be the data folder: {error.strerror}") from None
    if held and not (data / _MARK).exists():
        raise BadInput(f"{data}: this may be real data; give the demo its own, new or empty folder")
    # SQLite's lock works on every system, and ends with the process.
    with closing(sqlite3.connect(data / _MARK, timeout=0)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise BadInput(f"{data}: a demo is running in it; stop that one, or give --data") from None
        for path in held if fresh else ():
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        yield
