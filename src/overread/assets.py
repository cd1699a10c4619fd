"""The data folders that ship with Overread."""

import hashlib
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal

Folder = Literal["fhir", "guideline_index", "profiles", "terminology"]

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the folders inside the package; a checkout keeps them at its root.
_ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent.parent


def asset(folder: Folder, *parts: str) -> Path:
    return _ROOT.joinpath(folder, *parts)


@cache
def terminology(name: str) -> dict[str, Any]:
    """The TOML file ``terminology/<name>.toml``. It is shared: do not change what comes back."""
    return tomllib.loads(asset("terminology", f"{name}.toml").read_text(encoding="utf-8"))


@cache
def code_fingerprint(*packages: str) -> str:
    """A digest of these packages and of the terminology, so that no result outlives the code that gave it.

    The view's phrases decide nothing, and are left out.
    """
    folders = [*(_PACKAGE / package for package in packages), asset("terminology")]
    found = hashlib.sha256()
    for folder in folders:
        for file in sorted(folder.rglob("*")):
            if file.is_file() and file.suffix not in (".pyc", ".md") and not file.name.startswith("view"):
                found.update(file.read_bytes())
    return found.hexdigest()[:12]
