"""The shipped terminology, and a terminology server on loopback."""

import pytest

from overread.documents.terminology_server import SNOMED
from overread.language.clinical.diseases import diseases, name_of
from overread.language.clinical.lexicon import stem, words_of
from overread.language.folding import fold
from tests.support.documents import bundle, case, found, reviewer
from tests.support.scripted_http import scripted

WIDE, NARROW = "1001", "1002"  # made up, as are their names
RECORD = bundle({"resourceType": "Condition", "code": {"coding": [{"system": SNOMED, "code": WIDE}]}})


@pytest.mark.parametrize("forms", ["kašel kašle kašlem", "výpotek výpotku", "bolest bolesti"])
def test_czech_cases_share_a_stem(forms):
    assert len({stem(fold(form), "cs") for form in forms.split()}) == 1


def test_the_compiled_names_are_spelled_as_a_note_s_are():
    assert all(
        name_of([word]) == {word} for word in diseases().vocabulary if word.isalpha() and word[-1] != "s"
    )
    stones = diseases().named(name_of(words_of("Renal Calculi")))
    assert diseases().named(name_of(words_of("kidney disorders"))) & diseases().ancestors(stones)


def parameters(name, **value):
    return 200, {"resourceType": "Parameters", "parameter": [{"name": name, **value}]}


def snomed(outcome):
    def answer(request):
        if request.path.endswith("$validate-code"):
            return parameters("result", valueBoolean=request.query["code"] == WIDE)
        if request.path.endswith("$subsumes"):
            assert (request.query["codeA"], request.query["codeB"]) == (WIDE, NARROW)
            return parameters("outcome", valueCode=outcome)
        return 200, {"expansion": {"contains": [{"code": NARROW, "display": "Asthma (disorder)"}]}}

    return answer


def review(url, note):
    checks = reviewer(terminology_url=url, terminology_token="t0ken")
    return checks.check_only(case("clinical-note", RECORD, note))


def test_the_server_validates_codes():
    with scripted(snomed("equivalent")) as server:
        assert found(review(server.url, f"SNOMED {WIDE}, SNOMED 99999")) == [("unknown-code", "99999")]
    assert server.requests[0].headers["Authorization"] == "Bearer t0ken"


@pytest.mark.parametrize(("outcome", "flags"), [("subsumes", ["upcoded-diagnosis"]), ("subsumed-by", [])])
def test_the_server_tells_an_upcode_from_a_generalisation(outcome, flags):
    with scripted(snomed(outcome)) as server:
        assert [finding.flag for finding in review(server.url, "Asthma.").findings] == flags


@pytest.mark.parametrize("reply", [(503, "away"), (200, "<html>"), (200, {"parameter": 7})])
def test_a_server_that_fails_settles_nothing(reply):
    with scripted(lambda _: reply) as server:
        result = review(server.url, "Asthma, SNOMED 99999.")
    assert (result.standing.state, result.fallback, found(result)) == ("escalated", True, [])


def test_a_server_that_is_down_settles_nothing():
    with scripted(snomed("subsumes")) as server:
        pass
    result = review(server.url, "Asthma.")
    assert found(result, "inconclusive") == [("upcoded-diagnosis", "Asthma")]
    assert result.fallback
