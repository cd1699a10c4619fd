"""Every route of the application against every kind of caller. A route without a row here fails the test."""

import re
from datetime import timedelta
from types import SimpleNamespace

import pytest
from fastapi.routing import iter_route_contexts

from overread.service.tokens import Tokens
from overread.web.access import ROLES
from overread.web.app import create_app
from tests.support.authority import authority
from tests.support.hospital import TODAY, settings_in
from tests.support.serving import InProcess
from tests.support.web import bearer, flagged_case, missing_prior, patient_id

EVERYONE = None
ANY_ROLE, VIEWERS = ROLES, ("collector", "reader")
COLLECTOR, AUDITOR, SYSTEM, ADMIN = ("collector",), ("auditor",), ("system",), ("admin",)
# Whether a SMART launch, here a collector's, gets in. Where it does, it must reach only its own patient.
LAUNCH, NO_LAUNCH = True, False

TABLE = {
    (EVERYONE, LAUNCH): """
        GET /health
        GET /static/{name:path}
        GET,POST /signin
        GET /signin/oidc
        GET /signin/callback
        POST /signout
        GET /smart/launch
        GET /smart/callback
        GET /smart/session
        OPTIONS /cds-services
        OPTIONS /cds-services/{service_id}
        OPTIONS /cds-services/{service_id}/feedback
    """,
    (ANY_ROLE, NO_LAUNCH): """
        GET /ready
        GET /metrics
        GET /openapi.json
        GET /docs
        GET /docs/style.css
    """,
    (ANY_ROLE, LAUNCH): """
        GET /api/me
        GET /fhir/metadata
        POST,PUT,PATCH,DELETE /fhir
        POST,PUT,PATCH,DELETE /fhir/{_path:path}
        GET /cds-services
    """,
    (VIEWERS + AUDITOR, LAUNCH): """
        POST /cds-services/{service_id}
        POST /cds-services/{service_id}/feedback
    """,
    (VIEWERS, LAUNCH): """
        GET /api/cases
        GET /api/counts
        GET /api/facilities
        GET /api/cases/{case_id}
        GET /api/cases/{case_id}/history
        GET /api/cases/{case_id}/verdicts
        GET /api/cases/{case_id}/traces
        GET /api/cases/{case_id}/request
        GET /api/cases/{case_id}/rejudge/{run}
        GET /api/cases/{case_id}/retrieve
        GET /
        GET /revision
        GET /patient
        GET /guidelines/{guideline_id}
        GET /workbench
        POST /workbench/checks
        GET,POST /workbench/mapping
        POST /mcp
        GET,POST /assistant
        GET,POST /cases/{case_id}/assistant
        GET /cases/{case_id}
        GET /cases/{case_id}/revision
        GET /cases/{case_id}/history
        GET /cases/{case_id}/conflict
        GET /cases/{case_id}/next
        GET /cases/{case_id}/log
        GET /cases/{case_id}/report
        GET /cases/{case_id}/original
        GET /cases/{case_id}/source
        GET /cases/{case_id}/reviews
        GET /cases/{case_id}/ruling
        GET /cases/{case_id}/passages/{passage_id}
        GET /cases/{case_id}/priors/{prior_id}
        GET /cases/{case_id}/priors/{prior_id}/log
        GET /cases/{case_id}/priors/{prior_id}/verdicts
        GET /cases/{case_id}/priors/{prior_id}/dispute
        GET /cases/{case_id}/summary
        POST /api/cases/{case_id}/dispute
    """,
    (VIEWERS, NO_LAUNCH): """
        GET /api/events
        POST /api/workbench
        GET /problems
        GET /boards
        GET /boards/{board_id}
        GET /requests
        GET /requests/facility
        GET /api/requests
        GET /api/requests/message
        GET /figures
        GET /figures.csv
        GET /api/figures
    """,
    (COLLECTOR, LAUNCH): """
        POST /api/cases/{case_id}/decide
        POST /api/cases/{case_id}/rejudge
        POST /api/cases/{case_id}/restore
        POST /api/cases/{case_id}/statement
        POST /api/cases/{case_id}/priors
        POST /api/cases/{case_id}/facility
        POST /api/cases/{case_id}/settle
        POST /api/cases/{case_id}/request
        POST /api/cases/{case_id}/retrieve
        POST /api/cases/{case_id}/take
        POST /api/cases/{case_id}/take-back
        POST /api/cases/{case_id}/rule
        POST /api/cases/{case_id}/retry
        GET /cases/{case_id}/priors/{prior_id}/change
        GET /cases/{case_id}/priors/{prior_id}/request
        GET /cases/{case_id}/settle
        GET /cases/{case_id}/add-prior
        GET /cases/{case_id}/statement
        GET /cases/{case_id}/request-record
        POST /api/cases/{case_id}/request-report
        POST /api/cases/{case_id}/request-statement
        POST /api/cases/{case_id}/end-request
    """,
    (COLLECTOR, NO_LAUNCH): """
        GET /api/events/{event_id}/content
        POST /api/events/{event_id}/retry
        POST /api/requests/message
        POST /api/requests/contact
        GET /start
        GET /start/check
        GET /api/patients
        POST /api/cases
        POST /api/cases/{case_id}/cancel
        POST /api/events/{event_id}/dismiss
        POST /api/events/{event_id}/confirm
    """,
    (SYSTEM, NO_LAUNCH): """
        POST /hl7
        POST /notify
        POST,PUT /notify/{resource_type}/{resource_id}
    """,
    (SYSTEM + COLLECTOR, NO_LAUNCH): """
        POST /fhir/$review
        POST /fhir/{resource_type}/{resource_id}/$review
    """,
    (ADMIN, NO_LAUNCH): """
        GET /setup
        GET /setup/facilities
        GET /setup/guidelines
        GET /setup/policy
        POST /setup/policy/preview
        GET /setup/models
        GET /setup/council
        GET /api/setup
        POST /api/setup/tokens
        POST /api/setup/tokens/revoke
        POST /api/setup/groups
        POST /api/setup/facilities
        POST /api/setup/facilities/remove
        POST /api/setup/facilities/upload
        POST /api/setup/guidelines
        GET /api/setup/guidelines/{run}
        POST /api/setup/guidelines/remove
        POST /api/setup/policy
        POST /api/setup/models
        POST /api/setup/models/remove
        POST /api/setup/models/judge
        POST /api/setup/models/try
        POST /api/setup/council
        POST /api/setup/council/remove
    """,
    (AUDITOR, NO_LAUNCH): """
        GET /fhir
        GET /fhir/
        GET,POST /fhir/$verify-ledger
        GET /fhir/{resource_type}
        GET /fhir/{resource_type}/
        GET,POST /fhir/{resource_type}/_search
        GET /fhir/{resource_type}/{path:path}
    """,
}
ROWS = {
    (method, path): rule
    for rule, lines in TABLE.items()
    for methods, path in map(str.split, lines.strip().splitlines())
    for method in methods.split(",")
}
FAMILY = "Cizincová"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with authority() as ehr:
        smart = {"smart_issuers": [ehr.url], "smart_role": "collector", "smart_patients": "id"}
        with InProcess(settings_in(tmp_path_factory.mktemp("access"), **smart), today=TODAY) as site:
            case, tokens = flagged_case(site, FAMILY), Tokens(site.service.database)
            strangers = {
                "nobody": {},
                "expired": bearer(tokens.create("expired", "collector", lifetime=timedelta(seconds=-1))),
                "revoked": bearer(tokens.create("revoked", "collector")),
            }
            tokens.revoke("revoked")
            launches = [bearer(ehr.session(site.url, patient_id(one))) for one in (case, flagged_case(site))]
            yield SimpleNamespace(site=site, case=case, strangers=strangers, launches=launches)


def call(world, method, path, headers):
    """The route, about the one case and its patient wherever it takes either."""
    case, prior = world.case, missing_prior(world.case)["id"]
    values = {"case_id": case["id"], "prior_id": prior, "event_id": "999", "resource_type": "Basic"}
    values |= {"service_id": "patient-view"}
    url = re.sub(r"\{(\w+)[^}]*\}", lambda name: values.get(name[1], "x"), path)
    query = {} if path.startswith("/fhir") else {"prior": prior, "patient": case["patient"]}
    hook = {"hook": "patient-view", "hookInstance": "1", "context": {"patientId": patient_id(case)}}
    body = hook if method == "POST" and path.startswith("/cds-services") else None
    return world.site.http().request(method, url, params=query, json=body, headers=headers)


def shows_the_patient(world, reply):
    shown = reply.text + reply.headers.get("Location", "")
    return any(words in shown for words in (FAMILY, world.case["id"], world.case["order"]))


def test_every_route_has_a_row_and_every_row_a_route(world):
    app = create_app(world.site.service, world.site.server.jobs, ready=dict)
    routes = {(method, route.path) for route in iter_route_contexts(app.routes) for method in route.methods}
    assert routes == set(ROWS)


@pytest.mark.parametrize(("method", "path"), ROWS)
def test_a_route_lets_in_whom_its_row_names(world, method, path):
    roles, launch = ROWS[method, path]
    if roles is EVERYONE:
        reply = call(world, method, path, {})
        assert ("WWW-Authenticate" in reply.headers, reply.status_code < 500) == (False, True)
        assert not shows_the_patient(world, reply)
        return
    for name, headers in world.strangers.items():
        assert call(world, method, path, headers).status_code == 401, name
    own, foreign = world.launches
    callers = {role: (bearer(world.site.token(role)), role in roles) for role in ROLES}
    for name, (headers, allowed) in (callers | {"launch": (own, launch)}).items():
        status = call(world, method, path, headers).status_code
        assert status not in (401, 403) and status < 500 if allowed else status == 403, (name, status)
    assert not shows_the_patient(world, call(world, method, path, callers["admin"][0]))
    reply = call(world, method, path, foreign)
    assert not shows_the_patient(world, reply)
    if launch and "{case_id}" in path:
        assert (reply.status_code, reply.json()["message"]) == (404, "there is no such case")


@pytest.mark.parametrize("path", ["/", "/api/cases", "/cases/{case_id}", "/api/cases/{case_id}"])
def test_the_search_for_a_leak_finds_the_patient_in_their_own_launch(world, path):
    assert shows_the_patient(world, call(world, "GET", path, world.launches[0]))
