"""The data folders that ship with Overread."""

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
