"""Both transports, with the official SDK's client."""

import json
import os
import sys

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.assistant import audited
from tests.support.hospital import CHEST_IN_LIPOV, bundle, order, patient, report
from tests.support.patience import PATIENCE
from tests.support.serving import eventually
from tests.support.view import VISIT, WRONG_NOTE, new_case, token_for
from tests.support.web import bearer


@pytest.fixture(scope="module")
def own(site):
    return new_case(site, report("d1", f"Paní Šťovíčková. {CHEST_IN_LIPOV}"), family="Šťovíčková")


def over_http(site, token, talk, **options):
    async def run():
        async with (
            httpx2.AsyncClient(headers=bearer(token), timeout=PATIENCE, trust_env=False) as http,
            Client(streamable_http_client(f"{site.url}/mcp", http_client=http), **options) as client,
        ):
            return await talk(client)

    return anyio.run(run)


async def result(client, tool, **arguments):
    answer = await client.call_tool(tool, arguments)
    assert not answer.is_error, answer.content
    assert json.loads(answer.content[0].text) == answer.structured_content
    return answer.structured_content


async def refusal(client, tool, **arguments):
    answer = await client.call_tool(tool, arguments)
    assert answer.is_error
    return answer.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_agent_reads_a_case_masked_and_under_its_tokens_name(site, own, mode):
    async def talk(client):
        tools = (await client.list_tools()).tools
        assert len(tools) == 6 and all(tool.annotations.read_only_hint for tool in tools)
        (listed,) = (await result(client, "list_cases", words="Šťovíčková", state="flagged"))["cases"]
        case = await result(client, "read_case", case=listed["id"])
        reports = await result(client, "search_reports", case=listed["id"], query="paní Lipov")
        guideline = await result(client, "search_guideline", query="CT hrudníku")
        assert (case["link"], case["priors"][0]["availability"]) == (own.path, "missing")
        assert "[name]" in str(reports) and guideline["hits"][0]["page"]
        assert "Šťovíčk" not in str([listed, case, reports])

    token, name = token_for(site, "reader")
    over_http(site, token, talk, mode=mode)
    eventually(lambda: (name, "MCP: read_case") in audited(site, own))


def test_a_launchs_token_reaches_only_its_patient(site, ehr, own):
    other = new_case(site)

    async def talk(client):
        assert [case["id"] for case in (await result(client, "list_cases"))["cases"]] == [other.id]
        assert await refusal(client, "read_case", case=own.id) == "there is no such case"

    over_http(site, ehr.session(site.url, other.patient), talk)


def test_reviews_open_no_case_and_bad_input_is_named(site):
    async def talk(client):
        given = bundle(patient(), order(), report("d1", CHEST_IN_LIPOV))
        (review,) = (await result(client, "review_bundle", bundle=given))["reviews"]
        document = await result(client, "review_document", source=VISIT, document=WRONG_NOTE)
        assert (review["state"], document["state"]) == ("flagged", "flagged")
        assert "no active imaging order" in await refusal(client, "review_bundle", bundle=bundle(patient()))
        assert "name of a pack" in await refusal(
            client, "review_document", pack="./x", source="", document=""
        )
        assert (await refusal(client, "list_cases", day="Thursday")).startswith("day: ")
        assert "no such tool" in await refusal(client, "decide")

    before = site.cases()
    over_http(site, site.token("reader"), talk)
    assert site.cases() == before and site.service.store.read("Patient/p1") is None


def test_on_standard_input_it_keeps_to_the_patient_named(site, own):
    other = new_case(site)
    arguments = ["-m", "overread", "mcp", "--data", str(site.data), "--by", "Agent", "--patient", own.patient]
    environment = os.environ | {"OVERREAD_EMBEDDINGS": "false", "OVERREAD_LOCAL_JUDGE": "false"}

    async def talk():
        async with Client(
            StdioServerParameters(command=sys.executable, args=arguments, env=environment)
        ) as client:
            assert (await result(client, "read_case", case=own.id))["state"] == "flagged"
            assert await refusal(client, "read_case", case=other.id) == "there is no such case"
            assert (
                await refusal(client, "search_reports", case=other.id, query="CT") == "there is no such case"
            )

    anyio.run(talk)
    eventually(lambda: ("Agent", "MCP: read_case") in audited(site, own))
