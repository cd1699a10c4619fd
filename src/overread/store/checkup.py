"""What ``overread doctor`` asks of the store. It reads no patient and leaves nothing behind."""

import os
import uuid
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple
from urllib.parse import urlsplit

from overread.domain.errors import OverreadError
from overread.settings import Settings
from overread.settings.store import StoreSettings
from overread.store import fields
from overread.store.connection import Connection, Reply
from overread.store.opening import STORE_FILE, open_store
from overread.store.searchsets import OPTIONAL_TYPES

_READ = (
    "Patient", "Condition", "ImagingStudy", "DocumentReference", "DiagnosticReport", "ExplanationOfBenefit",
    "ServiceRequest", "Appointment", "List", "Basic", "Provenance", "AuditEvent", "Task",
    "Composition", "Procedure", "Observation",
)  # fmt: skip
_WRITTEN = ("Basic", "Provenance", "AuditEvent", "Task", "Composition")
_FORBIDDEN = (401, 403, 404, 405)
_TRANSPORT = {"fhir_url", "fhir_ca_file", "fhir_timeout"}


class Check(NamedTuple):
    ok: bool
    what: str
    """What was found."""
    fix: str = ""
    """What to do about it, where it is not ok."""


def check_store(settings: Settings) -> list[Check]:
    """It never raises: a failure is a check that is not ok, and the last one."""
    checks: list[Check] = []
    try:
        for check in _server(settings) if settings.fhir_url else _embedded(settings):
            checks.append(check)  # those before a failure are kept
    except OverreadError as error:
        fix = "Check the fhir_* settings and the network." if settings.fhir_url else "Check the data folder."
        checks.append(Check(False, str(error), fix))
    return checks


def _embedded(settings: Settings) -> Iterator[Check]:
    path = settings.data / STORE_FILE if settings.data else None
    if path is None or not path.exists():
        yield Check(True, "The embedded store is empty; `overread load` fills it.")
        return
    with closing(open_store(settings)) as store:
        store.page("Patient", {}, count=1)
    yield Check(True, f"The embedded store {path} opens.")
    if not os.access(path, os.W_OK) or not os.access(path.parent, os.W_OK):
        yield Check(False, f"{path} is read-only.", "Let this user write to the data folder.")


def _server(settings: Settings) -> Iterator[Check]:
    nothing = f"_id={uuid.uuid4()}"
    with closing(Connection(settings.model_copy(update={"fhir_retries": 0}))) as connection:
        # Not `metadata`: IRIS gives that to anyone, and it is nearly a megabyte.
        reply = connection.send("GET", f"Patient?{nothing}")
        yield Check(True, f"The FHIR server at {connection.base} answers.")
        if not _is_bundle(reply):
            fix = "Check fhir_url and the login. IRIS answers a wrong password with 401 or 404."
            yield Check(False, str(reply.refusal("a search of Patient")), fix)
            return
        yield Check(True, "The server lets us in.")
        yield _reading(connection, nothing)
        yield _writing(connection)
        ignored = connection.send("GET", f"Patient?{nothing}&overread-unknown=1").status == 200
        yield (
            Check(
                False,
                "The server ignores a search parameter that it does not know.",
                "Let the header `Prefer: handling=strict` through any proxy, or make strict the default.",
            )
            if ignored
            else Check(True, "The server refuses a search parameter that it does not know.")
        )
    yield _anonymous(settings, nothing)
    url = urlsplit(settings.fhir_url or "")
    if url.scheme == "http" and "." in (url.hostname or "") and url.hostname != "127.0.0.1":
        yield Check(False, "The login and patients' data travel unencrypted.", "Use https:// in fhir_url.")


def _is_bundle(reply: Reply) -> bool:
    return reply.status == 200 and fields.string(reply.json, "resourceType") == "Bundle"


def _reading(connection: Connection, nothing: str) -> Check:
    replies = {kind: connection.send("GET", f"{kind}?{nothing}") for kind in _READ}
    refused = [
        kind
        for kind, reply in replies.items()
        if not _is_bundle(reply) and not (kind in OPTIONAL_TYPES and reply.status == 404)
    ]
    if refused:
        return Check(
            False, f"We may not search {', '.join(refused)}.", "Give our account the right to read them."
        )
    return Check(True, "We may search every type that we read.")


def _writing(connection: Connection) -> Check:
    """Nothing can be deleted afterwards, so the probe is one that no server stores: its body is of
    no resource type. A server that checks rights first answers 403 where we have none, else 400."""
    probe = {"resourceType": "OverreadRightsProbe"}
    refused = [kind for kind in _WRITTEN if connection.send("POST", kind, probe).status in _FORBIDDEN]
    if refused:
        return Check(
            False, f"We may not create {', '.join(refused)}.", "Give our account the right to write them."
        )
    return Check(True, f"Creating {', '.join(_WRITTEN)} is not forbidden (tried without storing anything).")


def _anonymous(settings: Settings, nothing: str) -> Check:
    nobody = StoreSettings(fhir_retries=0, **{name: getattr(settings, name) for name in _TRANSPORT})
    try:
        with closing(Connection(nobody)) as connection:
            is_open = _is_bundle(connection.send("GET", f"Patient?{nothing}"))
    except OverreadError:
        if not settings.fhir_client_cert:
            raise
        is_open = False  # it wants a client certificate
    if is_open:
        fix = "Close anonymous access. In IRIS set DebugMode to 0 and name a required resource."
        return Check(False, "Anyone may search patients without signing in.", fix)
    return Check(True, "The server refuses anonymous callers.")
