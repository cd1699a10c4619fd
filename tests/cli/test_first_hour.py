"""The README's "Your own data", typed as it stands, on the sample's files."""

import re
import shlex
import shutil

from overread.assets import asset
from tests.support.command import overread
from tests.support.needs import ROOT
from tests.support.serving import ServeProcess


def test_the_readmes_commands_lead_to_a_signed_in_view_with_the_directory(tmp_path):
    shutil.copy(min(asset("fhir", "sample", "patients").glob("*.json")), tmp_path / "bundle.json")
    shutil.copy(asset("fhir", "sample", "facilities.csv"), tmp_path)
    readme = (ROOT / "README.md").read_text("utf-8")
    lines = re.findall(r"^overread ((?:load|facilities|token) .*--data data.*)", readme, re.MULTILINE)
    loaded, listed, token = (overread(*shlex.split(line, comments=True), cwd=tmp_path) for line in lines)
    assert ["new data folder" in one.stderr for one in (loaded, listed, token)] == [True, False, False]
    with ServeProcess(tmp_path / "data") as site:
        assert site.http().post("/signin", data={"token": token.stdout}).status_code == 303
        assert site.http().get("/api/facilities").json()["facilities"]
        assert f"Overread is at {site.url} " in site.printed.read_text()


def test_a_command_that_only_reads_makes_no_folder(tmp_path):
    for command in ("guideline list", "token --list"):
        refused = overread(*command.split(), "--data", tmp_path / "absent")
        assert (refused.returncode, "no such data folder" in refused.stderr) == (2, True)
    assert list(tmp_path.iterdir()) == []
