import json
import tomllib

import pytest

from overread.assets import terminology
from overread.documents.mapping import ExportMapping
from overread.domain.errors import BadInput
from overread.extract.json_values import json_values
from tests.support.command import json_lines, overread

EXAMPLE = terminology("phrases/view_mapping_example")
RECORD = {"said": "Secret words.", "note": {"Allergies": "none", "Plan": None, "Dose": "5 mg"}, "n": 1}


def mapped(export=RECORD, **expressions):
    mapping = ExportMapping({"source": "said", "document": "note"} | expressions, "map.toml")
    return list(mapping.cases(json_values(json.dumps(export), "export.json")))


def test_the_command_reviews_a_scribes_export_and_names_the_record_that_does_not_fit(tmp_path):
    export = json.loads(EXAMPLE["export"]["cs"])
    export["encounters"].insert(1, {"ref": "no-note", "turns": export["encounters"][0]["turns"]})
    (tmp_path / "export.json").write_text(json.dumps(export))
    (tmp_path / "map.toml").write_text(ExportMapping(EXAMPLE["expressions"], "").as_toml())
    result = overread(
        "review", "documents", "export.json", "--map", "map.toml", "--checks-only", "--json", cwd=tmp_path
    )
    first, second = json_lines(result)
    assert (result.returncode, first["state"], second["id"]) == (2, "flagged", "navsteva-2")
    assert "export.json, case 2: document: the expression finds nothing" in result.stderr


def test_named_sections_keep_their_names_and_a_list_is_a_record_each():
    expected = {"source": "Secret words.", "document": "Allergies: none\nDose: 5 mg"}
    assert [entry.value for entry in mapped([RECORD, RECORD])] == [expected, expected]


@pytest.mark.parametrize(
    ("expressions", "cause"),
    [
        ({"source": "[sad, mad]"}, "source: the expression finds nothing"),
        ({"records": "visits"}, "records: the expression finds nothing"),
        ({"pack": "core"}, "a fixed one goes in single quotes"),
        ({"document": "[note]"}, "must give text"),
        ({"document": "abs(said)"}, "abs() was given a value of the wrong type"),
        ({"document": "nothing(said)"}, "Unknown function"),
        ({"document": "said > n"}, "cannot be evaluated"),
        ({"document": "said" + " | [@, @]" * 60 + " | to_string(@)"}, "far more than the record holds"),
    ],
)
def test_a_record_that_does_not_fit_says_why_without_its_text(expressions, cause):
    (entry,) = mapped(**expressions)
    assert cause in str(entry.error) and "Secret" not in str(entry.error)


@pytest.mark.parametrize(
    ("expressions", "cause"),
    [
        ({"document": "zpráva"}, "document: not valid JMESPath at character 4"),
        ({"document": "(" * 1000}, "document: not valid JMESPath"),
        ({"document": " "}, "document: the expression is missing"),
        ({"documnet": "note"}, "documnet: a mapping has only"),
    ],
)
def test_a_bad_mapping_is_refused_whole(expressions, cause):
    with pytest.raises(BadInput, match=f"map.toml: {cause}"):
        mapped(**expressions)


def test_the_file_that_the_workbench_shows_reads_back():
    expressions = {"source": '"přepis \\"A\\""', "document": "join('\n', note.*)"}
    assert tomllib.loads(ExportMapping(expressions, "").as_toml()) == expressions
