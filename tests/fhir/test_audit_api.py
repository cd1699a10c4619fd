"""`/fhir`, over a real socket, in front of the embedded store and the IRIS stand-in."""

import time
from base64 import b64decode
from contextlib import ExitStack

import pytest
from fhirpy import SyncFHIRClient
from fhirpy.base.exceptions import OperationOutcome, ResourceNotFound

from overread.domain.actions import Author
from overread.ledger import vocabulary
from overread.service.caller import Caller
from overread.service.queries import Queries
from overread.store.port import NewResource
from tests.support import conformance
from tests.support.hospital import (
    ALENA,
    CHEST_IN_LIPOV,
    act,
    missing_ct,
    open_case,
    order,
    outside,
    patient,
    report,
    service_in,
)
from tests.support.iris_standin import IrisStandIn
from tests.support.medplum_store import medplum_url
from tests.support.web_only import edge_of

DOCTOR = Author(name="Dr. Vzorová, Ph.D.", reference="Practitioner/d7")
P1 = {"reference": "Patient/p1"}
THEIRS = [
    {
        "resourceType": "Basic",
        "id": "theirs",
        "meta": {"tag": [{"system": "urn:other", "code": "llm-cache"}]},
        "code": {"coding": [{"system": "urn:other", "code": "decision"}]},
        "subject": P1,
    },
    {
        "resourceType": "Provenance",
        "id": "theirs",
        "target": [P1],
        "recorded": "2026-01-01T00:00:00Z",
        "agent": [{"who": {"display": "NIS"}}],
        "entity": [{"role": "source", "what": P1}],
    },
    {
        "resourceType": "AuditEvent",
        "id": "theirs",
        "type": {"code": "rest"},
        "subtype": [{"system": "urn:other", "code": "look"}],
        "recorded": "2026-01-01T00:00:00Z",
        "agent": [{"requestor": True}],
        "source": {"observer": {"display": "NIS"}},
        "entity": [{"what": P1}],
    },
]
REVIEW = ["priors-review"]


def populate(service):
    case = missing_ct(service)
    case = service.actions.decide(act(case, "Needed."), outside(case), "relevant")
    service.actions.take(act(case, who=DOCTOR))
    Queries(service).read_case(Caller(ALENA), case.id)
    open_case(
        service, order(id="t2", subject="p2"), patient("p2"), report("d2", CHEST_IN_LIPOV, subject="p2")
    )
    service.store.load(THEIRS)
    return case.id


@pytest.fixture(scope="module", params=["embedded", "iris"])
def edge(request, tmp_path_factory):
    with ExitStack() as opened:
        store = opened.enter_context(IrisStandIn()).settings if request.param == "iris" else {}
        service = opened.enter_context(service_in(tmp_path_factory.mktemp("site"), **store))
        edge = opened.enter_context(edge_of(service))
        edge.case, edge.auditor = populate(service), edge.http("auditor")
        yield edge


@pytest.fixture
def before_iris(tmp_path):
    with IrisStandIn() as iris, service_in(tmp_path, **iris.settings) as service, edge_of(service) as edge:
        edge.iris, edge.case, edge.auditor = iris, missing_ct(service).id, edge.http("auditor")
        yield edge


def fhirpy(edge):
    return SyncFHIRClient(f"{edge.url}/fhir", authorization=f"Bearer {edge.token('auditor')}")


def everything(client, url):
    found = []
    for _ in range(500):
        bundle = client.get(url).raise_for_status().json()
        found += [entry["resource"] for entry in bundle.get("entry", ())]
        url = next((link["url"] for link in bundle["link"] if link["relation"] == "next"), None)
        if url is None:
            return found
    raise AssertionError("paging does not end")


def kinds(records):
    return [record["code"]["coding"][0]["code"] for record in records]


def refusal(response):
    assert response.headers["Content-Type"].startswith("application/fhir+json")
    assert response.json()["resourceType"] == "OperationOutcome"
    return response.status_code


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", [*REVIEW, "decision", "assignment", *REVIEW]),
        ("_tag=llm-cache", REVIEW * 2),
        (f"_tag={vocabulary.TAGS}|llm-override", ["decision", "assignment"]),
        ("_tag:not=llm-cache", ["decision", "assignment"]),
        ("_tag=llm-fallback", []),
        ("patient=p2", REVIEW),
        ("subject=Patient/p1&_tag=llm-cache", REVIEW),
        ("subject:Patient=p1,p2&code=priors-review", REVIEW * 2),
        ("patient.identifier=urn:oid:2.999.1.1|N-p2", REVIEW),
        ("patient.identifier=nobody", []),
        ("code=decision,assignment", ["decision", "assignment"]),
        ("code=decision&code=assignment", []),
        ("author=collector-a", ["decision"]),
        (f"author:identifier={vocabulary.USERS}|collector-a", ["decision"]),
        ("author=Practitioner/d7", ["assignment"]),
        ("author=d7", ["assignment"]),
        ("author=nobody", []),
        ("identifier={case}&_tag=llm-cache", REVIEW),
        ("created=ge2020-01-01&created=lt2999&code=decision", ["decision"]),
        ("created=lt2020", []),
        ("_lastUpdated=gt2020-01-01T00:00:00+01:00&code=decision", ["decision"]),
        ("_lastUpdated=gt2999-01-01", []),
        ("_id=theirs", []),
    ],
)
def test_search_of_records(edge, query, expected):
    url = f"/fhir/Basic?_count=3&{query.replace('{case}', edge.case)}"
    assert kinds(everything(edge.auditor, url)) == expected


def test_provenance_and_events_are_found_by_patient_person_record_and_case(edge):
    def subtypes(query):
        events = everything(edge.auditor, f"/fhir/AuditEvent?{query}")
        return [event["subtype"][0]["code"] for event in events]

    (review,) = everything(edge.auditor, "/fhir/Basic?patient=p1&code=priors-review")
    (provenance,) = everything(edge.auditor, "/fhir/Provenance?patient=p1")
    assert everything(edge.auditor, f"/fhir/Provenance?target=Basic/{review['id']}") == [provenance]
    assert len(everything(edge.auditor, "/fhir/Provenance")) == 2
    assert subtypes("agent=collector-a") == ["decision", "look"]
    assert subtypes("patient=p1&subtype=look") == ["look"]
    assert subtypes(f"entity:identifier={vocabulary.CASE_IDS}|{edge.case}") == [
        "decision",
        "assignment",
        "look",
    ]


def test_a_public_client_reads_counts_and_searches(edge):
    client = fhirpy(edge)
    records = client.resources("Basic")
    first = records.search(_tag="llm-override").first()
    assert client.reference("Basic", first.id).to_resource().serialize() == first.serialize()
    assert (records.count(), records.search(patient="Patient/p2").count()) == (4, 1)
    assert "extension" not in records.elements("code").first()
    assert client.execute("$verify-ledger")["parameter"][0] == {"name": "ok", "valueBoolean": True}
    with pytest.raises(ResourceNotFound):
        client.reference("Basic", "theirs").to_resource()
    with pytest.raises(OperationOutcome, match="colour"):
        records.search(colour="red").fetch()


def test_read_vread_and_post_search(edge):
    bundle = edge.auditor.post("/fhir/Basic/_search?patient=p1", data={"code": "decision"}).json()
    entry, total = bundle["entry"][0], bundle["total"]
    read = edge.auditor.get(entry["fullUrl"], headers={"Accept": "application/fhir+json; fhirVersion=4.0"})
    assert (total, read.json(), read.headers["ETag"]) == (1, entry["resource"], 'W/"1"')
    assert (
        edge.auditor.get(f"{entry['fullUrl']}/_history/1?_format=application/fhir+json").json() == read.json()
    )
    assert refusal(edge.auditor.get(f"{entry['fullUrl']}/_history/2")) == 404
    assert edge.auditor.get(bundle["link"][0]["url"]).json()["entry"] == [entry]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        *((f"/{kind}/theirs", 404) for kind in ("Basic", "Provenance", "AuditEvent")),
        ("/Patient/p1", 404),
        ("/Patient", 404),
        ("/Basic/..%2FPatient%2Fp1", 404),
        ("/Basic/1/2/3", 404),
        ("/CodeSystem/none", 404),
        ("", 400),
        ("/Basic?_tga=llm-cache", 400),
        ("/Basic?patient=", 400),
        ("/Basic?code=decision,", 400),
        ("/Basic?code=|", 400),
        ("/Basic?code=%00", 400),
        ("/Basic?code:text=x", 400),
        ("/Basic?patient.name=x", 400),
        ("/Basic?author=collector-a,Practitioner/d7", 400),
        ("/Basic?created=yesterday", 400),
        ("/Basic?created=2026-02-30", 400),
        ("/Basic?_include=Basic:subject", 400),
        ("/Basic?_sort=-created", 400),
        ("/Basic?_count=-1", 400),
        ("/Basic?_cursor=x", 400),
        ("/Basic?_cursor=1.000__x", 400),
        ("/ValueSet?code=x", 400),
        ("/$verify-ledger?cases=x", 400),
        ("/$verify-ledger?case=none", 404),
        ("/$review", 405),
        ("/Basic?_format=xml", 406),
        (f"/Basic?code={'a,' * 200}a", 413),
    ],
)
def test_what_is_not_ours_or_not_understood_is_refused(edge, path, status):
    assert refusal(edge.auditor.get(f"/fhir{path}")) == status


def test_only_an_auditor_reads_and_nobody_writes(edge):
    (record,) = everything(edge.auditor, "/fhir/Basic?code=decision")
    paths = ("/fhir", "/fhir/Basic", f"/fhir/Basic/{record['id']}", "/fhir/AuditEvent/1", "/fhir/Patient/p1")
    assert {refusal(edge.http().get(path)) for path in paths} == {401}
    for role in ("collector", "reader", "system", "auditor"):
        client = edge.http(role)
        changes = [
            client.request(method, path, json=record)
            for method in ("PUT", "PATCH", "DELETE", "POST")
            for path in paths
        ]
        assert set(map(refusal, changes)) == {405}
        if role != "auditor":
            assert {refusal(client.get(path)) for path in (*paths, "/fhir/$verify-ledger")} == {403}
    assert everything(edge.auditor, "/fhir/Basic?code=decision") == [record]


def test_reads_are_audited_and_paging_through_the_events_still_ends(edge):
    client = edge.http(token=edge.access.tokens.create("second-auditor", "auditor"))
    record, *_ = everything(client, "/fhir/Basic?patient=p2")
    client.get(f"/fhir/Basic/{record['id']}")
    search, read, *later = everything(client, "/fhir/AuditEvent?agent=second-auditor&_count=1")
    assert b64decode(search["entity"][0]["query"]) == b"Basic?patient=p2"
    assert [(one["subtype"][0]["code"], one["entity"][1]["what"]["reference"]) for one in (search, read)] == [
        ("audit-search", "Patient/p2"),
        ("audit-read", "Patient/p2"),
    ]
    assert len(later) <= 1  # the first page's own event, if it fell in the same instant


def test_the_capability_statement_is_true(edge):
    statement = edge.http("system").get("/fhir/metadata").json()
    (rest,) = statement["rest"]
    values = {"date": "2020", "token": "x", "reference": "Patient/x", "uri": "urn:x"}
    for resource in rest["resource"]:
        assert everything(edge.auditor, f"/fhir/{resource['type']}?_count=20")
        for parameter in resource["searchParam"]:
            query = f"{parameter['name']}={values[parameter['type']]}"
            assert everything(edge.auditor, f"/fhir/{resource['type']}?{query}") == []
    for url in [one["definition"] for one in rest["operation"]] + [rest["resource"][0]["profile"]]:
        kind = url.split("/")[-2]
        found = everything(edge.auditor, f"/fhir/{kind}?url={url}")
        assert found == [edge.auditor.get(url.replace(vocabulary.BASE, "/fhir")).json()]


@pytest.mark.parametrize("edge", ["embedded"], indirect=True)
def test_answers_are_valid_fhir(edge):
    paths = (
        "metadata",
        "Basic?_count=2",
        "Basic?code=none",
        "AuditEvent?_count=9",
        "$verify-ledger",
        "Basic/none",
    )
    answers = [edge.auditor.get(f"/fhir/{path}").json() for path in paths]
    assert conformance.faults(answers) == [[]] * len(answers)


def test_it_pages_through_more_than_iris_gives_in_one_search_and_past_a_stale_query_id(before_iris):
    iris = before_iris.iris
    sample = {
        name: value for name, value in iris.all("Basic")[0].items() if name not in ("id", "extension", "text")
    }
    for number in range(1250):
        identifier = [{"system": vocabulary.RECORD_IDS, "value": f"{number:064x}"}]
        iris.put(sample | {"identifier": identifier}, at=time.time() - 5000 + number // 50)
    records = fhirpy(before_iris).resources("Basic").search(_tag="llm-cache")
    iris.fail("stale-query", path="queryId")
    found = records.limit(150).fetch_all()
    assert iris.faults_spent()
    assert sorted(one.id for one in found) == sorted(one["id"] for one in iris.all("Basic"))
    assert len(found) == records.count() == 1251


@pytest.mark.parametrize("size", [1, 2, 50])
def test_an_exact_copy_is_dropped_and_an_altered_one_is_shown(service, size):
    missing_ct(service)
    (review,) = service.store.search("Basic", {"code": "priors-review"})
    service.store.create([NewResource(review), NewResource(review | {"created": "2020-01-01"})])
    with edge_of(service) as edge:
        found = everything(edge.http("auditor"), f"/fhir/Basic?_count={size}")
    assert (kinds(found), found[-1]["created"]) == ([*REVIEW, "priors-review"], "2020-01-01")


def test_verify_names_a_deleted_newest_record(before_iris):
    before_iris.iris.remove(f"Basic/{before_iris.iris.all('Basic')[-1]['id']}")
    one_case = {
        "resourceType": "Parameters",
        "parameter": [{"name": "case", "valueString": before_iris.case}],
    }
    whole = before_iris.auditor.get("/fhir/$verify-ledger").json()
    assert before_iris.auditor.post("/fhir/$verify-ledger", json=one_case).json() == whole
    ok, _, records, damage = whole["parameter"]
    assert (ok["valueBoolean"], records["valueInteger"]) == (False, 0)
    assert [part["valueString"] for part in damage["part"][:3]] == [before_iris.case, "missing", "record 1"]


def test_a_store_that_refuses_is_an_error_and_never_an_empty_bundle(before_iris):
    before_iris.iris.fail(403, times=99)
    assert refusal(before_iris.auditor.get("/fhir/Basic")) == 502


def test_it_works_in_front_of_medplum(tmp_path):
    with medplum_url() as url, service_in(tmp_path, fhir_url=url) as service, edge_of(service) as edge:
        populate(service)
        auditor = edge.http("auditor")
        assert sorted(kinds(everything(auditor, "/fhir/Basic?_tag=llm-cache&_count=2"))) == sorted(REVIEW * 2)
        assert len(everything(auditor, "/fhir/AuditEvent?subtype=look,decision&_count=1")) == 2
        assert len(everything(auditor, "/fhir/Provenance")) == 2
