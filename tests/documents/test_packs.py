import pytest

from overread.documents.catalogue import Catalogue
from overread.documents.pack import Binding, Example
from overread.domain.errors import BadInput
from tests.support.documents import case, found, reviewer
from tests.support.model_server import ModelServer, Say

PLUGIN = """
from pathlib import Path
from overread import Hit, Tool, Wording

FOLDER = Path(__file__).parent / "installed"

def shouting(exhibit, report):
    if exhibit.document == "crash":
        report.account_for((0, 5))
        raise KeyError("a patient's words")
    if exhibit.document.isupper():
        report.confirm(exhibit.flags[0], (0, len(exhibit.document)), Wording(cs="Křik.", en="Shouting."))
    report.account_for((0, len(exhibit.document)))

def etiquette(exhibit):
    return Tool("etiquette", "Rules of tone.", lambda query: [Hit(source="etiquette", text="Be calm.")])
"""
POINTS = """
[overread.packs]
manners = manners_plugin:FOLDER
[overread.checks]
shouting = manners_plugin:shouting
[overread.tools]
etiquette = manners_plugin:etiquette
"""


def write_pack(folder, name, version, more=""):
    folder.mkdir(parents=True)
    text = f'name = "{name}"\nversion = "{version}"\n[flags.loud]\ndescription = "Too loud."\n{more}'
    (folder / "pack.toml").write_text(text)


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    site = tmp_path / "site"
    roles = '[roles.host]\ncriteria = "Tone."\ntools = ["etiquette"]'
    write_pack(site / "installed", "manners", "1", f'check = "shouting"\n{roles}')
    (site / "manners_plugin.py").write_text(PLUGIN)
    (info := site / "manners-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: manners\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(POINTS)
    monkeypatch.syspath_prepend(site)


def test_an_entry_point_wins_over_the_folder_and_the_folder_over_the_built_in(plugin, tmp_path):
    write_pack(tmp_path / "own" / "manners", "manners", "2")
    write_pack(tmp_path / "own" / "core" / "9", "core", "9")
    write_pack(tmp_path / "own" / "core" / "10", "core", "10")
    catalogue = Catalogue(tmp_path / "own")
    versions = [catalogue.pack(spec).version for spec in ("manners", "manners@2", "core", "core@9", "core@1")]
    assert versions == ["1", "2", "10", "9", "1"]


def test_an_installed_check_and_tool_need_no_edit_to_the_engine(plugin):
    with ModelServer(
        Say(calls=[("etiquette", {"query": "tone"})]), {"signals": [], "verdict": "pass"}
    ) as server:
        review = reviewer(**server.settings()).review(case("manners", "Come in.", "COME IN"))
    assert found(review) == [("loud", "COME IN")]
    assert review.traces[0].steps[0].hits[0].text == "Be calm."


def test_a_check_that_crashes_is_inconclusive_and_leaks_nothing(plugin, caplog):
    review = reviewer().review(case("manners", "Come in.", "crash"))
    assert (review.standing.state, review.fallback) == ("escalated", True)
    assert found(review, "inconclusive") == [("loud", "")]
    assert "patient's words" not in review.model_dump_json() + caplog.text


def test_a_check_that_is_not_installed_is_inconclusive(tmp_path):
    write_pack(tmp_path / "p", "p", "1", 'check = "absent"')
    (finding,) = reviewer(packs=tmp_path).review(case("p", "Come in.", "Come in.")).findings
    assert finding.outcome == "inconclusive"
    assert "'absent'" in finding.evidence.en


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ('chekc = "x"', "flags.loud.chekc"),
        ('[roles.r]\ncriteria = "c"\nflags = ["x"]', "unknown flag"),
        ("[", "TOML"),
    ],
)
def test_a_broken_pack_names_its_file_and_the_cause(tmp_path, more, cause):
    write_pack(tmp_path / "p", "p", "1", more)
    with pytest.raises(BadInput, match=f"pack.toml.*{cause}"):
        Catalogue().pack(str(tmp_path / "p"))


def test_a_saved_pack_runs_with_its_examples_and_a_newer_format_is_refused(tmp_path):
    pack = Catalogue().pack("core")
    example = Example(document="Room 7.", flag="ungrounded-value", quote="7")
    roles = {name: role.model_copy(update={"examples": (example,)}) for name, role in pack.roles.items()}
    pack.model_copy(update={"version": "1.1", "roles": roles}).save(tmp_path / "tuned")
    tuned = reviewer(packs=tmp_path, model="openai-compatible:m", model_url="http://127.0.0.1/v1")
    assert "Room 7." in tuned.prompts(case("core", {"room": 1}, "Hello."))[0]
    pack.model_copy(update={"format": 2}).save(tmp_path / "later")
    with pytest.raises(BadInput, match="newer"):
        Catalogue().pack(str(tmp_path / "later"))


def test_a_copy_of_the_note_pack_that_the_first_release_saved_runs_and_finds_omissions(tmp_path):
    pack = Catalogue().pack("clinical-note")
    unbound = {name: pack.flags[name].model_copy(update={"check": None}) for name in list(pack.flags)[-2:]}
    names = [name for name in pack.bindings if name != "omissions"]
    checks = {name: Binding(run=f"overread.documents.checks.note.{name}:check") for name in names}
    pack.model_copy(update={"version": "1.1", "flags": pack.flags | unbound, "checks": checks}).save(tmp_path)
    review = reviewer(packs=tmp_path).review(case("clinical-note", "Cough. Warfarin was stopped.", "Cough."))
    assert (review.pack_version, review.fallback) == ("1.1", False)
    assert [finding.flag for finding in review.findings] == ["important-omission"]
