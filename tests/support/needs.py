"""What some tests need beyond Python. Without it they skip, except under `.ci/run`, where they fail."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def missing(reason):
    if os.environ.get("REQUIRE_ALL_TESTS"):
        pytest.fail(f"{reason} (and REQUIRE_ALL_TESTS is set)")
    pytest.skip(reason)


def shared_data(*parts):
    path = ROOT.parent.joinpath("shared", "data", *parts)
    if not path.exists():
        missing(f"needs ../shared/data/{'/'.join(parts)}")
    return path


def program(*names):
    for name in names:
        if found := shutil.which(name):
            return found
    return missing(f"needs {names[0]} on PATH")


def tesseract():
    from overread.extract.ocr import missing_languages

    if missing_languages() or not Path("/usr/share/fonts/truetype/dejavu").is_dir():
        missing("needs Tesseract with Czech and English, and Debian's DejaVu fonts")


def module(name):
    if find_spec(name) is None:
        missing(f"needs the Python package {name}")
