"""Corrections over HTTP."""

import pytest

from tests.support.hospital import TODAY, settings_in
from tests.support.serving import InProcess
from tests.support.view import new_case, token_for
from tests.support.web import bearer

HEADER = "Datum;Poskytovatel;Výkon\n"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with InProcess(settings_in(tmp_path_factory.mktemp("correcting"), poll=False), today=TODAY) as running:
        yield running


@pytest.fixture
def post(site):
    """Acts on a new flagged case, as it stands once its reviews have ended."""
    case, headers = new_case(site), bearer(token_for(site)[0])

    def action(name, *, files=None, **fields):
        fields["seen"] = site.service.review(case.id).case.head
        body = {"data": fields, "files": files} if name == "statement" else {"json": fields}
        reply = site.http().post(f"/api{case.path}/{name}", headers=headers, **body)
        return reply.status_code, reply.json()

    return action


@pytest.mark.parametrize(
    ("day", "words"), [("2025-02-31", "does not exist"), ("3/4/2025", "ambiguous"), ("2026-03-04", "future")]
)
def test_a_bad_date_is_named_in_both_languages(post, day, words):
    status, problem = post("priors", description="CT", date=day)
    assert (status, problem["field"], problem["wording"]["en"]) == (400, "date", problem["message"])
    assert words in problem["message"]
    assert "datum" in problem["wording"]["cs"]


def test_a_field_of_the_wrong_type_is_named_as_the_caller_named_it(post):
    assert post("priors", description=7)[1]["message"].startswith("description: ")


def test_a_statement_s_one_bad_date_is_not_blamed_on_its_columns(post):
    status, problem = post("statement", files={"file": ("a.csv", f"{HEADER}31.2.2025;Bukov;CT hlavy\n")})
    assert (status, problem["wording"]["cs"][:40]) == (400, "řádek 2: ve sloupci s datem není platné ")


def test_a_statement_is_edited_and_the_edit_undone(post):
    table = f"{HEADER}3.2.2025;Bukov;CT hlavy\n4.2.2025;Bukov;MR kolene\n"
    (added,) = post("statement", files={"file": ("a.csv", table)})[1]["statements"]
    _, case = post("statement", replaces=added["record"], omit=[1])
    assert [line["procedure"] for line in case["statements"][0]["lines"]] == ["MR kolene"]
    assert post("take-back", records=case["last_action"])[1]["statements"] == [added]
    assert post("take-back", records=case["last_action"])[0] == 400
