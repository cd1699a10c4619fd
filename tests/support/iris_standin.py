"""A strict stand-in for an IRIS for Health FHIR endpoint, on a real socket.

It is written from InterSystems' documentation and recorded exchanges (see docs/connecting.md), not from a
running IRIS, and shares no code with Overread's stores.

    with IrisStandIn() as iris:
        iris.put({"resourceType": "Patient", "id": "p1"})       # as the hospital would, without HTTP
        store = RestStore(StoreSettings(**iris.settings))        # or env=iris.environment for a process
        iris.fail(429, times=2, retry_after="1")                 # any HTTP status
        iris.fail("lost-answer", method="POST", path="Basic")    # commits, then drops the connection
        iris.fail("commit-then-hang")                            # commits, then says nothing
        iris.fail("half-body"); iris.fail("half-entries"); iris.fail("stale-query", path="queryId")
        with iris.away(): ...                                    # the port is closed
        iris.all("Basic"); iris.remove("Basic/7"); iris.requests
"""

import base64
import itertools
import json
import re
import socket
import threading
import time
import uuid
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from tests.support.iris_rules import Refusal, index_words, matcher, search_words, validate
from tests.support.patience import PATIENCE

ROOT = "/fhir/r4"
MAX_RESULTS = 1000
MAX_PAGE = 100


class Request(NamedTuple):
    method: str
    path: str
    headers: dict


@dataclass
class Fault:
    kind: int | str
    times: int
    method: str | None
    path: str
    retry_after: str | None


class IrisStandIn:
    def __init__(self, *, user="overread", password="stand-in-password", bad_login=404, tls=None):
        self.user, self.password, self.bad_login, self.tls = user, password, bad_login, tls
        self.tokens = set()  # bearer tokens that it takes as well
        self.anonymous = False
        self.read_only = False
        self.lenient = False  # as behind a proxy that drops the Prefer header
        self.like_hapi = False  # it also caches searches, and refuses references to other servers
        self.refuses = lambda resource: None  # a rule of the site's own: an HTTP status, or none
        self.unsupported = set()  # resource types
        self.link_base = None  # links name this, by default an inner address that is not ours
        self.clock = time.time
        self.requests = []
        self.port = 0
        self._current = defaultdict(dict)
        self._history = {}
        self._index = defaultdict(dict)
        self._results = {}
        self._cached = {}
        self._faults = []
        self._ids = itertools.count(1)
        self._lock = threading.RLock()

    def __enter__(self):
        self._stopped = threading.Event()
        self._sockets = set()
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        self._server.iris = self
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()
        for each in list(self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def away(self):
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    @property
    def url(self):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}{ROOT}"

    @property
    def settings(self):
        return {"fhir_url": self.url, "fhir_user": self.user, "fhir_password": self.password}

    @property
    def environment(self):
        return {f"OVERREAD_{name.upper()}": value for name, value in self.settings.items()}

    def fail(self, kind, *, times=1, method=None, path="", retry_after=None):
        """Spoil the next requests of this method whose URL holds `path`."""
        with self._lock:
            self._faults.append(Fault(kind, times, method, path, retry_after))

    def faults_spent(self):
        return not any(fault.times for fault in self._faults)

    def heal(self):
        with self._lock:
            self._faults.clear()

    def put(self, *resources, at=None):
        """Store each as it is, stamped with the time `at` (in seconds), and give their references."""
        with self._lock:
            return [_reference(self._write(resource, at)) for resource in resources]

    def all(self, resource_type):
        with self._lock:
            return json.loads(json.dumps(list(self._current[resource_type].values())))

    def remove(self, reference):
        resource_type, resource_id = reference.split("/")
        with self._lock:
            del self._current[resource_type][resource_id]

    def _write(self, resource, at=None):
        resource = json.loads(json.dumps(resource))
        held = self._current[resource["resourceType"]]
        if "id" not in resource:
            resource["id"] = next(each for each in map(str, self._ids) if each not in held)
        before = held.get(resource["id"])
        version = str(int(before["meta"]["versionId"]) + 1 if before else 1)
        stamp = f"{datetime.fromtimestamp(int(at or self.clock()), UTC):%Y-%m-%dT%H:%M:%SZ}"
        resource["meta"] = resource.get("meta", {}) | {"versionId": version, "lastUpdated": stamp}
        held[resource["id"]] = self._history[_reference(resource), version] = resource
        for word in index_words(resource):
            self._index[resource["resourceType"], word][resource["id"]] = True
        return resource

    def _take_fault(self, method, path):
        with self._lock:
            for fault in self._faults:
                if fault.times and fault.method in (None, method) and fault.path in path:
                    fault.times -= 1
                    return fault
        return None

    def _signed_in(self, header):
        basic = "Basic " + base64.b64encode(f"{self.user}:{self.password}".encode()).decode()
        return self.anonymous or header in (basic, *(f"Bearer {token}" for token in self.tokens))

    def _answer(self, method, target, headers, body):
        """The status, the resource (or none) and the headers."""
        url = urlsplit(target)
        if url.path == f"{ROOT}/metadata":
            return 200, {"resourceType": "CapabilityStatement", "fhirVersion": "4.0.1"}, {}
        if not url.path.startswith(f"{ROOT}/"):
            return 404, None, {}
        if not self._signed_in(headers.get("Authorization")):
            return self.bad_login, None, {}
        resource_type, *rest = url.path.removeprefix(f"{ROOT}/").split("/")
        if resource_type in self.unsupported:
            raise Refusal(404, "ResourceNotSupported", "not-supported")
        strict = "handling=strict" in headers.get("Prefer", "") and not self.lenient
        if method == "GET":
            with self._lock:
                if rest:
                    return 200, self._read(resource_type, *rest), {}
                return 200, self._cached_search(resource_type, url.query, strict, headers), {}
        if self.read_only:
            return 403, None, {}
        if method == "DELETE":
            self.remove(_reference(self._read(resource_type, *rest)))
            return 204, None, {}
        if not headers.get("Content-Type", "").startswith("application/fhir+json"):
            return 415, None, {}
        resource = validate(resource_type, body)
        if status := self.refuses(resource):
            raise Refusal(status, "SiteRule", "business-rule")
        if self.like_hapi and re.search(rb'"reference": ?"https?:', body):
            raise Refusal(400, "ExternalReference")
        if method == "POST":
            status, stored = self._create(resource, headers.get("If-None-Exist"), strict)
        else:
            status, stored = self._update(resource, rest, headers.get("If-Match"))
        version = stored["meta"]["versionId"]
        location = f"{self._links()}/{_reference(stored)}/_history/{version}"
        wanted = "return=representation" in headers.get("Prefer", "")
        return status, stored if wanted else None, {"Location": location, "ETag": f'W/"{version}"'}

    def _links(self):
        return self.link_base or f"http://127.0.0.1:{self.port}/inner/csp/healthshare/fhir/r4"

    def _read(self, resource_type, resource_id, _history=None, version=None):
        found = self._current[resource_type].get(resource_id)
        if found and version:
            found = self._history.get((_reference(found), version))
        if not found:
            raise Refusal(404, "ResourceNotFound", "not-found")
        return found

    def _create(self, resource, condition, strict):
        resource.pop("id", None)
        if condition:
            with self._lock:  # released before the insert, as in IRIS
                found, _ = self._matching(resource["resourceType"], parse_qsl(condition), strict)
            if len(found) > 1:
                raise Refusal(412, "MultipleMatches", "multiple-matches")
            if found:
                return 200, found[0]
            time.sleep(0.001)
        with self._lock:
            return 201, self._write(resource)

    def _update(self, resource, rest, if_match):
        if [resource.get("id")] != rest:
            raise Refusal(400, "ResourceIdMismatch")
        with self._lock:
            before = self._current[resource["resourceType"]].get(resource["id"])
            if if_match is not None:
                if not (version := re.fullmatch(r'W/"(\d+)"', if_match)):
                    raise Refusal(405, "InvalidIfMatch")
                if not before or before["meta"]["versionId"] != version[1]:
                    raise Refusal(412, "IfMatchViolation", "conflict")
            return 200 if before else 201, self._write(resource)

    def _matching(self, resource_type, pairs, strict):
        held = candidates = self._current[resource_type]
        for name, value in pairs:
            if words := search_words(resource_type, name, value):
                ids = {each: True for word in words for each in self._index.get((resource_type, word), ())}
                candidates = min(candidates, ids, key=len)
        found, ignored = [held[each] for each in candidates if each in held], False
        for name, value in pairs:
            if name in ("_count", "_elements", "_summary", "_sort"):
                continue
            if test := matcher(resource_type, name, value):
                found = [resource for resource in found if test(resource)]
            elif strict:
                raise Refusal(400, "ParameterNotSupported", "not-supported")
            else:
                ignored = True
        if len(found) > MAX_RESULTS:
            raise Refusal(413, "SearchTooCostly", "too-costly")
        return found, ignored

    def _cached_search(self, resource_type, query, strict, headers):
        if not self.like_hapi or headers.get("Cache-Control") == "no-cache":
            return self._search(resource_type, parse_qsl(query), strict)
        key = resource_type, query
        if self._cached.get(key, (0,))[0] < self.clock():
            self._cached[key] = self.clock() + 60, self._search(resource_type, parse_qsl(query), strict)
        return self._cached[key][1]

    def _search(self, resource_type, pairs, strict):
        options, ignored = dict(pairs), False
        query_id, number = options.get("queryId"), int(options.get("page", 1))
        if query_id is None:
            found, ignored = self._matching(resource_type, pairs, strict)
            for key in reversed(options["_sort"].split(",") if "_sort" in options else []):
                order = {"_id": lambda r: r["id"], "_lastUpdated": lambda r: r["meta"]["lastUpdated"]}
                found.sort(key=order[key.lstrip("-")], reverse=key.startswith("-"))
            if "_sort" not in options:
                found.reverse()  # no order is promised, so none may be relied on
            if "_elements" in options:
                raise Refusal(400, "InvalidSearchValue")
            if options.get("_summary") == "data":
                found = [{name: each[name] for name in each.keys() - {"text"}} for each in found]
            size = 0 if options.get("_summary") == "count" else min(int(options.get("_count", 100)), MAX_PAGE)
            query_id = str(uuid.uuid4())
            if 0 < size < len(found):
                self._results[query_id] = found, size
        elif query_id in self._results:
            found, size = self._results[query_id]
        else:
            raise Refusal(500, "Exception", "exception")
        base = f"{self._links()}/{resource_type}"
        links = [{"relation": "self", "url": base}]
        if 0 < number * size < len(found):
            links.append({"relation": "next", "url": f"{base}?page={number + 1}&queryId={query_id}"})
        entries = [
            {"fullUrl": f"{base}/{each['id']}", "resource": each, "search": {"mode": "match"}}
            for each in found[(number - 1) * size : number * size]
        ]
        if ignored:
            outcome = Refusal(200, "ParameterNotSupported", "invalid").outcome("warning")
            entries.append({"resource": outcome, "search": {"mode": "outcome"}})
        bundle = {"resourceType": "Bundle", "type": "searchset", "total": len(found), "link": links}
        return bundle | ({"entry": entries} if entries else {})


def _reference(resource):
    return f"{resource['resourceType']}/{resource['id']}"


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.iris._sockets.add(self.connection)
        with suppress(OSError):  # the client has gone
            super().handle()
        self.server.iris._sockets.discard(self.connection)

    def log_message(self, *_):
        pass

    def serve(self):
        iris = self.server.iris
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        iris.requests.append(Request(self.command, self.path, dict(self.headers)))
        fault = iris._take_fault(self.command, self.path)
        kind = fault and fault.kind
        if isinstance(kind, int):
            self.reply(kind, b"", {"Retry-After": fault.retry_after} if fault.retry_after else {})
            return
        if kind == "stale-query":
            iris._results.clear()
        try:
            status, resource, headers = iris._answer(self.command, self.path, self.headers, body)
        except Refusal as refusal:
            status, resource, headers = refusal.status, refusal.outcome(), {}
        if kind in ("lost-answer", "commit-then-hang"):
            iris._stopped.wait(PATIENCE if kind == "commit-then-hang" else 0)
            self.close_connection = True
            return
        if kind == "half-entries" and resource and "entry" in resource:
            resource = resource | {"entry": resource["entry"][: len(resource["entry"]) // 2]}
        answer = json.dumps(resource, ensure_ascii=False).encode() if resource else b""
        self.reply(status, answer[: len(answer) // 2] if kind == "half-body" else answer, headers)

    def reply(self, status, body, headers):
        self.send_response(status)
        self.send_header("Content-Type", "application/fhir+json; charset=UTF-8" if body else "text/html")
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = serve  # noqa: N815
