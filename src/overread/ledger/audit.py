"""The ``Provenance`` of a result, and the ``AuditEvent`` of a look or an action."""

import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from overread.domain.actions import Author
from overread.ledger import vocabulary
from overread.ledger.basic import Entry, person_reference
from overread.ledger.extensions import fhir_string
from overread.store.port import Resource

LOOK = "look"
DICOM_CODES = "http://dicom.nema.org/resources/ontology/DCM"

_HL7 = "http://terminology.hl7.org/CodeSystem"


def provenance(author: Author, when: datetime, versions: Sequence[str], since: Entry | None) -> Resource:
    """Without its ``target``, which only the store can name.

    With ``since``, it names that record in place of all that was read for it too.
    """
    before = set(since.record.read if since else ())
    gone = {_unversioned(one) for one in before} - set(map(_unversioned, versions))
    entities = [_entity("source", {"reference": one}) for one in versions if one not in before]
    # Not by reference: a server may refuse one to what it has deleted.
    entities += [_entity("removal", {"display": one}) for one in sorted(gone)]
    if since:
        entities.append(
            _entity("derivation", {"identifier": {"system": vocabulary.RECORD_IDS, "value": since.id}})
        )
    return {
        "resourceType": "Provenance",
        "meta": {
            "profile": [vocabulary.DEFINITIONS + "provenance"],
            # Nothing else that can be searched tells ours from the hospital's own.
            "tag": [{"system": vocabulary.TAGS, "code": "provenance"}],
        },
        "recorded": when.isoformat(timespec="milliseconds"),
        "agent": [{"who": _who(author)}],
        "entity": entities,
    }


def audit_event(action: str, who: Author, when: datetime, case: str, patient: str | None) -> Resource:
    """``action`` is ``LOOK``, ``retry``, or the kind of the record that was written."""
    entities: list[dict[str, Any]] = [
        {"what": {"identifier": {"system": vocabulary.CASE_IDS, "value": case}}}
    ]
    if patient:
        entities.append(
            {
                "what": {"reference": patient},
                "type": {"system": f"{_HL7}/audit-entity-type", "code": "1"},
                "role": {"system": f"{_HL7}/object-role", "code": "1"},
            }
        )
    return {
        "resourceType": "AuditEvent",
        "meta": {
            "profile": [vocabulary.DEFINITIONS + "audit-event"],
            "tag": [{"system": vocabulary.AUDIT_KEYS, "code": uuid.uuid4().hex}],
        },
        "type": {"system": DICOM_CODES, "code": "110110"},  # Patient Record
        "subtype": [{"system": vocabulary.AUDIT_ACTIONS, "code": action}],
        "action": "R" if action == LOOK else "C",
        "recorded": when.isoformat(timespec="milliseconds"),
        "outcome": "0",
        "agent": [{"who": _who(who), "name": fhir_string(who.name) or "unknown", "requestor": True}],
        "source": {"observer": {"display": "Overread"}},
        "entity": entities,
    }


def _entity(role: str, what: dict[str, Any]) -> dict[str, Any]:
    return {"role": role, "what": what}


def _unversioned(reference: str) -> str:
    return reference.partition("/_history/")[0]


def _who(author: Author) -> dict[str, Any]:
    return person_reference(author) if author.kind == "person" else {"display": fhir_string(author.name)}
