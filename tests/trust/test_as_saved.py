"""The sample hospital's reports, as other systems would have saved them, give the same cases."""

import json
import textwrap
import unicodedata
from base64 import b64decode, b64encode

import pytest

from overread.assets import asset
from overread.domain.errors import BadInput
from overread.extract.text import decode
from overread.service.bundles import reviewing_bundles
from overread.settings import Settings
from overread.store.bundles import resources_of
from tests.support.hospital import bundle, study


def decomposed(text):
    return unicodedata.normalize("NFD", text)


def without_diacritics(text):
    return "".join(char for char in decomposed(text) if not unicodedata.combining(char))


def wrapped(width, end="\n"):
    def wrap(text):
        lines = (textwrap.wrap(line, width, break_on_hyphens=False) or [""] for line in text.split("\n"))
        return end.join(part for line in lines for part in line)

    return wrap


def rewritten(node, change):
    if isinstance(node, list):
        return [rewritten(item, change) for item in node]
    if not isinstance(node, dict):
        return node
    if "data" in node and node["contentType"].startswith("text/plain"):
        data = b64encode(change(decode(b64decode(node["data"]), "report")).encode()).decode()
        return node | {"contentType": "text/plain; charset=utf-8", "data": data}
    return {
        name: change(value) if name == "conclusion" else rewritten(value, change)
        for name, value in node.items()
    }


def cases(change):
    settings = Settings(facilities=asset("fhir", "sample", "facilities.csv"), embeddings=False)
    shown = ("modality", "date", "facility", "availability", "label", "sources")
    found = {}
    with reviewing_bundles(settings) as review:
        for file in sorted(asset("fhir", "sample", "patients").iterdir()):
            for outcome in review(rewritten(json.loads(file.read_bytes()), change), file.name):
                result = outcome.result("en")
                priors = sorted(str([prior[name] for name in shown]) for prior in result["priors"])
                found[file.name] = result["state"], priors
    return found


@pytest.fixture(scope="module")
def clean():
    found = cases(str)
    assert found != cases(lambda _text: "Bez obtíží."), "the reports must matter"
    return found


@pytest.mark.parametrize(
    "change",
    [
        decomposed,
        without_diacritics,
        wrapped(72, "\r\n"),
        wrapped(40),
        lambda text: wrapped(55)(without_diacritics(text)),
    ],
    ids=["NFD", "no diacritics", "72 columns", "40 columns", "55 columns and no diacritics"],
)
def test_the_same_cases(clean, change):
    assert cases(change) == clean


@pytest.mark.parametrize(
    "written", ["13. 3. 2024", "13.03.2024 10:30", "3/13/2024", "2024/03/13", "13 Mar 2024"]
)
def test_a_bundles_date_in_another_spelling_is_read(written):
    (read,) = resources_of(study("s1", "CT", written), "a.json")
    assert read["started"] == "2024-03-13"


@pytest.mark.parametrize(
    ("resource", "message"),
    [
        (study("s1", "CT", "04/03/2024"), "a.json, entry 1: started could be day/month or month/day"),
        (study("s1", "CT", "31. 2. 2024"), "started is not a date"),
        (study("s1", "CT", "2024", resourceType="Imagingstudy"), "must be written ImagingStudy"),
    ],
)
def test_what_a_bundle_leaves_in_doubt_is_named(resource, message):
    with pytest.raises(BadInput, match=message):
        resources_of(bundle(resource), "a.json")
