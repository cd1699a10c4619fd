"""The REST store against each of IRIS's habits, and against a server that misbehaves."""

import json
import logging
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from overread.domain.errors import Conflict, LimitExceeded, StoreRefused, Unavailable
from overread.settings import Settings
from overread.store import connection
from overread.store.charts import read_chart
from overread.store.checkup import check_store
from overread.store.opening import open_store
from overread.store.port import NewResource, UnsupportedSearch
from tests.support import fhir, needs
from tests.support.fhir import KEYS, PRAGUE, all_pages, basic
from tests.support.iris_standin import IrisStandIn
from tests.support.scripted_http import scripted

NOON = datetime(2025, 3, 1, 12, tzinfo=UTC).timestamp()


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(connection, "_FIRST_PAUSE", 0.001)


@pytest.fixture
def iris():
    with IrisStandIn() as server:
        server.put(fhir.patient())
        yield server


def opened(**settings):
    return closing(open_store(Settings(**settings)))


@pytest.fixture
def store(iris):
    with opened(**iris.settings) as store:
        yield store


def ids(resources):
    return sorted(each["id"] for each in resources)


def searchset(*resources, **more):
    return {
        "resourceType": "Bundle",
        "type": "searchset",
        "entry": [{"resource": r} for r in resources],
    } | more


def test_a_search_past_the_cap_is_split_by_time(iris, store):
    for number in range(1300):
        iris.put(basic(f"k{number}"), at=NOON + number // 50)
    assert ids(store.search("Basic", {"_tag": "llm-cache"})) == ids(iris.all("Basic"))
    paged = all_pages(store, "Basic", {"_tag": "llm-cache"}, 333)
    assert [each["identifier"][0]["value"] for each in paged] == [f"k{number}" for number in range(1300)]


def test_a_crowded_second_is_split_by_the_resources_own_date(iris, store):
    orders = [fhir.order(id=f"o{n}", authoredOn=f"{2020 + n % 3}-05-01") for n in range(1100)]
    iris.put(*orders, fhir.order(id="undated"), at=NOON)
    assert ids(store.search("ServiceRequest", {"status": "active"})) == ids(iris.all("ServiceRequest"))


def test_a_crowded_second_is_split_by_patient(iris, store):
    iris.put(fhir.patient("p2"))
    iris.put(*(basic(f"k{n}", f"Patient/p{1 + n % 2}") for n in range(1100)), at=NOON)
    assert ids(all_pages(store, "Basic", {}, 600)) == ids(iris.all("Basic"))


@pytest.mark.parametrize("subject", ["Patient/p1", "Patient/deleted"])
def test_a_second_that_cannot_be_split_is_an_error_not_a_short_list(iris, store, subject):
    iris.put(*(basic(f"k{n}", subject) for n in range(1001)), at=NOON)
    with pytest.raises(StoreRefused, match="MaxSearchResults"):
        list(store.search("Basic", {}))


def test_a_server_whose_clock_runs_ahead_is_still_read_to_the_end(iris, store):
    for number in range(1100):
        iris.put(basic(f"k{number}"), at=time.time() + 3 * 86400 + number)
    assert len(list(store.search("Basic", {}))) == 1100


@pytest.mark.parametrize("lenient", [False, True])
def test_an_unknown_parameter_never_gives_an_unfiltered_result(iris, store, lenient):
    iris.lenient = lenient
    with pytest.raises(UnsupportedSearch):
        list(store.search("Patient", {"nickname": "x"}))


@pytest.mark.parametrize("status", [401, 404])
def test_a_bad_login_is_not_an_absent_resource(iris, store, status):
    iris.password, iris.bad_login = "changed", status
    with pytest.raises(StoreRefused, match="check the login"):
        store.read("Patient/p1")


def test_links_and_attachments_never_lead_to_another_host(iris, store):
    with IrisStandIn() as other:
        iris.link_base = other.url
        iris.put(*(fhir.study(f"s{n}") for n in range(230)))
        iris.put(fhir.document({"url": f"{other.url}/Binary/b1"}))
        iris.put({"resourceType": "Binary", "id": "b1", **fhir.attachment("ours")})
        iris.put(fhir.document({"url": f"{iris.url}/Binary/b1"}, id="d2"))
        chart = read_chart(store, "Patient/p1", PRAGUE)
        assert store.create([NewResource(basic("k"))]) == [f"Basic/{iris.all('Basic')[0]['id']}"]
    assert len(chart.studies) == 230
    assert [(r.text, r.unreadable) for r in chart.reports] == [
        ("", "the attachment is on another server"),
        ("ours", None),
    ]
    assert other.requests == []


def test_a_redirect_is_not_followed(iris):
    with (
        scripted(lambda _: (307, "", {"Location": f"{iris.url}/Patient/p1"})) as server,
        opened(fhir_url=server.url, fhir_token="secret") as store,
        pytest.raises(StoreRefused, match="redirects are not followed"),
    ):
        store.read("Patient/p1")
    assert iris.requests == []


@pytest.mark.parametrize("fault", [429, 500, 503, "lost-answer", "half-body", "half-entries", "stale-query"])
@pytest.mark.parametrize("path", ["ImagingStudy?patient", "queryId"])
def test_a_passing_fault_costs_no_match(iris, store, fault, path):
    iris.put(*(fhir.study(f"s{n}") for n in range(150)))
    iris.fail(fault, times=2, path=path)
    assert len(read_chart(store, "Patient/p1", PRAGUE).studies) == 150


@pytest.mark.parametrize("fault", [500, "lost-answer", "half-body", "half-entries"])
def test_a_lasting_fault_is_unavailable_not_a_short_chart(iris, store, fault):
    iris.put(*(fhir.study(f"s{n}") for n in range(4)))
    iris.fail(fault, times=100, path="ImagingStudy")
    with pytest.raises(Unavailable):
        read_chart(store, "Patient/p1", PRAGUE)


def test_the_store_works_again_when_the_server_is_back(iris, store):
    assert store.read("Patient/p1")
    with iris.away(), pytest.raises(Unavailable, match="cannot connect"):
        store.read("Patient/p1")
    assert store.read("Patient/p1")


def test_retry_after_is_waited_out(iris, store):
    iris.fail(429, retry_after="1")
    start = time.monotonic()
    assert store.read("Patient/p1")
    assert time.monotonic() - start >= 1


@pytest.mark.parametrize("as_date", [False, True])
def test_a_long_retry_after_stops_all_requests(iris, store, as_date):
    later = format_datetime(datetime.now(UTC) + timedelta(minutes=10), usegmt=True)
    iris.fail(503, retry_after=later if as_date else "600")
    for _ in range(2):
        with pytest.raises(Unavailable, match="asked us to wait"):
            store.read("Patient/p1")
    assert len(iris.requests) == 1


@pytest.mark.parametrize("fault", ["commit-then-hang", "lost-answer"])
@pytest.mark.parametrize("unless", [None, {"identifier": f"{KEYS}|k"}])
def test_a_write_whose_answer_is_lost_is_stored_once(iris, fault, unless):
    with opened(**iris.settings) as store:
        store.create([NewResource(basic("loads the stand-in's validator"))])
    iris.fail(fault, method="POST")
    with opened(**iris.settings, fhir_timeout=0.5, fhir_retries=8) as store:
        [reference] = store.create([NewResource(basic("k"), unless)])
    assert [f"Basic/{each['id']}" for each in iris.all("Basic")][1:] == [reference]


def test_a_task_update_whose_answer_is_lost_is_no_conflict(iris, store):
    [reference] = iris.put({"resourceType": "Task", "status": "requested", "intent": "order"})
    done = store.read(reference) | {"status": "completed"}
    iris.fail("lost-answer", method="PUT")
    store.update_task(done)
    assert store.read(reference)["meta"]["versionId"] == "2"
    with pytest.raises(Conflict):
        store.update_task(done)


def test_neither_errors_nor_logs_repeat_patient_data(store, caplog):
    caplog.set_level(logging.INFO)
    with pytest.raises(StoreRefused, match="400 InvalidResource") as refused:
        store.create([NewResource(basic("k", unknown="Nováková"))])
    list(store.search("Patient", {"identifier": "7001011234"}))
    assert "Nováková" not in str(refused.value)
    assert "7001011234" not in caplog.text


def test_a_server_without_billing_still_gives_a_chart(iris, store):
    iris.unsupported = {"ExplanationOfBenefit"}
    assert read_chart(store, "Patient/p1", PRAGUE).claims == ()
    iris.unsupported = {"ImagingStudy"}
    with pytest.raises(StoreRefused, match="ResourceNotSupported"):
        read_chart(store, "Patient/p1", PRAGUE)


def test_another_patients_resource_stops_the_chart():
    def answer(request):
        if request.path == "/Patient/p1":
            return 200, fhir.patient()
        return 200, searchset(fhir.study(subject="Patient/p2"))

    with scripted(answer) as server, opened(fhir_url=server.url) as store:
        with pytest.raises(StoreRefused, match="ImagingStudy/s1, which is not that patient's"):
            read_chart(store, "Patient/p1", PRAGUE)
        with pytest.raises(StoreRefused, match="with another resource"):
            store.read("Patient/p2")


def test_a_server_without_next_links_is_read_by_offset():
    patients = [fhir.patient(f"p{n}") for n in range(45)]

    def answer(request):
        offset = int(request.query.get("_offset", 0))
        return 200, searchset(*patients[offset : offset + 20], total=45)

    with scripted(answer) as server, opened(fhir_url=server.url) as store:
        assert ids(store.search("Patient", {})) == ids(patients)


def test_pages_in_a_circle_end():
    page = searchset(fhir.patient(), link=[{"relation": "next", "url": "Patient?page=2"}])
    with (
        scripted(lambda _: (200, page)) as server,
        opened(fhir_url=server.url) as store,
        pytest.raises(Unavailable, match="circle"),
    ):
        list(store.search("Patient", {}))


def test_a_sign_in_page_is_not_an_empty_result():
    with (
        scripted(lambda _: (200, "<html>Sign in</html>")) as server,
        opened(fhir_url=server.url) as store,
        pytest.raises(StoreRefused, match="not FHIR JSON"),
    ):
        list(store.search("Patient", {}))


def test_a_binary_may_come_as_its_own_content():
    with scripted(lambda _: (200, "text")) as server, opened(fhir_url=server.url) as store:
        assert store.read("Binary/b1")["data"] == "dGV4dA=="


def test_large_pages_are_asked_for_in_smaller_ones(iris, store, monkeypatch):
    monkeypatch.setattr(connection, "MAX_REPLY_BYTES", 20_000)
    iris.put(*(fhir.document(fhir.attachment("a" * 3000), id=f"d{n}") for n in range(12)))
    assert len(list(store.search("DocumentReference", {}))) == 12
    iris.put({"resourceType": "Binary", "id": "b1", **fhir.attachment("a" * 30_000)})
    with pytest.raises(LimitExceeded):
        store.read("Binary/b1")


def captured(name, url):
    """A reply recorded from IRIS, with its links pointed at a server of our own."""
    reply = json.loads(needs.shared_data("formats", "iris-captured", f"{name}.json").read_text("utf-8"))
    for link in reply.get("link", []):
        link["url"] = f"{url}/{link['url'].rpartition('/')[2]}"
    return reply


def test_replies_recorded_from_iris(iris):
    paged = captured("searchset-paged-2022", iris.url)
    rest = searchset(*({"resourceType": "Observation", "id": f"x{n}"} for n in range(7)), total=10)
    replies = {
        "/Patient": (200, captured("searchset-single-2025", iris.url)),
        "/Account": (404, captured("outcome-resource-not-supported", iris.url)),
        "/Observation": (200, paged),
    }
    with (
        scripted(
            lambda request: (200, rest) if "queryId" in request.query else replies[request.path]
        ) as server,
        opened(fhir_url=server.url) as store,
    ):
        assert len(list(store.search("Observation", {"patient": "1"}))) == 10
        assert server.requests[1].query.keys() == {"page", "queryId"}
        assert len(list(store.search("Patient", {}))) == 1
        with pytest.raises(StoreRefused, match="ResourceNotSupported"):
            list(store.search("Account", {}))
    assert iris.requests == []


def test_the_checkup_passes_a_sound_server_and_writes_nothing(iris):
    checks = check_store(Settings(**iris.settings))
    assert [check.ok for check in checks] == [True] * 6
    assert not any(iris.all(kind) for kind in ("Basic", "Provenance", "AuditEvent", "Task"))


@pytest.mark.parametrize(
    ("flaw", "value", "found"),
    [
        ("password", "changed", "check the login"),
        ("anonymous", True, "without signing in"),
        ("read_only", True, "may not create Basic"),
        ("lenient", True, "ignores a search parameter"),
        ("unsupported", {"ImagingStudy"}, "may not search ImagingStudy"),
    ],
)
def test_the_checkup_names_what_to_fix(iris, flaw, value, found):
    settings = Settings(**iris.settings)
    setattr(iris, flaw, value)
    [failed] = [check for check in check_store(settings) if not check.ok]
    assert found in failed.what
    assert failed.fix


def test_the_checkup_reports_a_server_that_is_away(iris):
    with iris.away():
        [check] = check_store(Settings(**iris.settings))
    assert not check.ok
    assert "cannot connect" in check.what
