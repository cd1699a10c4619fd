"""The wheel holds all that the product needs. `benchmarks.installation` tries real installations."""

import subprocess
import sys
import zipfile

from tests.support.command import overread
from tests.support.needs import ROOT
from tests.support.patience import PATIENCE


def test_the_demo_runs_from_the_wheel_alone(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        names = set(wheel.namelist())
    sources = (
        path for path in (ROOT / "src").rglob("*") if path.is_file() and "__pycache__" not in path.parts
    )
    assert {path.relative_to(ROOT / "src").as_posix() for path in sources} <= names

    (tmp_path / "empty").mkdir()
    outside = {"cwd": tmp_path / "empty", "env": {"PYTHONPATH": str(tmp_path / "site")}}
    where = "from overread.assets import asset; print(asset('fhir'))"
    found = subprocess.run(
        [sys.executable, "-c", where], **outside, capture_output=True, text=True, check=True
    )
    assert found.stdout.startswith(str(tmp_path / "site"))
    result = overread("demo", "--once", "--port", 0, "--mllp-port", 0, **outside, timeout=PATIENCE)
    assert (result.returncode, "Flagged" in result.stdout, "Search is lexical" in result.stdout) == (
        0,
        True,
        True,
    )
