"""``AuditEvent``s with more to say than one look at one case: searches, an auditor's reads, cards."""

import threading
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime

from overread.domain.actions import Author
from overread.ledger.audit import DICOM_CODES, LOOK, audit_event
from overread.ledger.extensions import fhir_string
from overread.ledger.outbox import Parcel
from overread.service.runtime import Service
from overread.service.worklist import CaseRow
from overread.store.port import Resource

AUDIT_READ, AUDIT_SEARCH, VERIFY_LEDGER = "audit-read", "audit-search", "verify-ledger"
CARD_SHOWN, CARD_FEEDBACK = LOOK, "card-feedback"
SET_UP = "set-up"

_HL7 = "http://terminology.hl7.org/CodeSystem"
_PATIENCE_SECONDS = 0.5
# A slow store must not take every thread of the server. The queue delivers what is left.
_senders = threading.Semaphore(8)


def read_event(
    service: Service, action: str, who: Author, request: str, patients: Iterable[str] = ()
) -> Resource:
    """One request to the audit API, and the patients whose data it gave."""
    now = datetime.now(service.settings.timezone)
    named = [audit_event(action, who, now, "", patient)["entity"][-1] for patient in sorted(set(patients))]
    return audit_event(action, who, now, "", None) | {
        "type": {"system": f"{_HL7}/audit-event-type", "code": "rest"},
        "action": "R" if action == AUDIT_READ else "E",
        "entity": [_query(request), *named],
    }


def case_event(
    service: Service, action: str, who: Author, case: str, patient: str | None, details: Mapping[str, str]
) -> Resource:
    """A look at a case, or something done about it, with the details that are not empty.

    ``case`` is empty where it is not known.
    """
    event = audit_event(action, who, datetime.now(service.settings.timezone), case, patient)
    event["entity"][0]["detail"] = [
        {"type": name, "valueString": text} for name, value in details.items() if (text := fhir_string(value))
    ]
    if not case:
        del event["entity"][0]["what"]
    return event


def setup_event(service: Service, who: Author, details: Mapping[str, str]) -> Resource:
    """Something that an administrator did."""
    alert = {"system": DICOM_CODES, "code": "110113"}  # Security Alert, which covers configuration
    return case_event(service, SET_UP, who, "", None, details) | {"type": alert, "action": "U"}


def record_list(service: Service, who: Author, asked: str, rows: Sequence[CaseRow]) -> None:
    """Put on record a look at the rows that a search of the worklist gave."""
    now = datetime.now(service.settings.timezone)
    looks = [audit_event(LOOK, who, now, row.id, row.patient)["entity"] for row in rows]
    named = {str(entity["what"]): entity for entities in looks for entity in entities}
    event = audit_event(LOOK, who, now, "", None) | {"entity": [*named.values(), _query(asked)]}
    record_briefly(service, [event])


def record(service: Service, events: Sequence[Resource]) -> Callable[[], None]:
    """Make the events durable. Calling what comes back gets them to the store ahead of the queue."""
    parcel = Parcel(events=list(events))
    number = service.ledger.outbox.commit("", parcel)

    def send() -> None:
        if _senders.acquire(blocking=False):
            try:
                service.ledger.outbox.send(number, parcel)
            finally:
                _senders.release()

    return send


def record_briefly(service: Service, events: Sequence[Resource]) -> None:
    """For an answer that needs nothing of the store, and so must not wait long for it."""
    sending = threading.Thread(target=record(service, events), name="audit", daemon=True)
    sending.start()
    sending.join(_PATIENCE_SECONDS)


def _query(text: str) -> Resource:
    return {
        "type": {"system": f"{_HL7}/audit-entity-type", "code": "2"},  # System Object
        "role": {"system": f"{_HL7}/object-role", "code": "24"},  # Query
        "query": b64encode(text.encode(errors="replace")).decode(),
    }
