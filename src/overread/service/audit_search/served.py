"""The resource types that the audit API takes from the store, and how each can be searched."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from overread.ledger import vocabulary
from overread.store import fields
from overread.store.port import Resource


class Parameter(NamedTuple):
    kind: Literal["token", "reference", "date", "uri"]
    documentation: str
    names: Literal["patient", "person"] | None = None
    """What a reference parameter may name by other means than a reference."""
    stored_as: str | None = None
    """The store's parameter, where it is another."""


class Mark(NamedTuple):
    """The coding that tells a resource of ours from another system's on the same server."""

    parameter: str
    path: str
    system: str
    code: str = ""
    """Empty for any code of the system."""


@dataclass(frozen=True)
class Served:
    name: str
    profile: str
    mark: Mark
    patients_at: str
    parameters: dict[str, Parameter]

    def is_ours(self, resource: Resource) -> bool:
        return any(
            coding.system == self.mark.system and self.mark.code in ("", coding.code)
            for coding in fields.codings(resource, self.mark.path)
        )

    def patients(self, resource: Resource) -> list[str]:
        return fields.references(resource, self.patients_at, "Patient")


_COMMON = {
    "_id": Parameter("token", "The store's id."),
    "_lastUpdated": Parameter("date", "When the store received it."),
}
_PATIENT = "`Patient/12` or `12`. `patient.identifier` finds the patient by a number, with merged records."
_PERSON = "A name, an account as `ISSUER|SUBJECT`, or an EHR's user such as `Practitioner/7`."

SERVED = {
    each.name: each
    for each in (
        Served(
            "Basic",
            "record",
            Mark("code", "code", vocabulary.RECORD_KINDS),
            "subject",
            _COMMON
            | {
                "_tag": Parameter("token", "`llm-cache`, `llm-override` or `llm-fallback`."),
                "author": Parameter("reference", _PERSON, "person"),
                "code": Parameter("token", "The kind of record, such as `decision`."),
                "created": Parameter("date", "The day it was written, in the site's zone."),
                "identifier": Parameter("token", "The id of a record or a case, or a cache key."),
                "patient": Parameter("reference", _PATIENT, "patient"),
                "subject": Parameter("reference", "The same as `patient`.", "patient"),
            },
        ),
        Served(
            "Provenance",
            "provenance",
            Mark("_tag", "meta.tag", vocabulary.TAGS, "provenance"),
            "entity.what",
            _COMMON
            | {
                "agent": Parameter("reference", _PERSON, "person"),
                "entity": Parameter("reference", "A resource that was read for the result."),
                # R4 looks for the patient among the targets, and ours are records.
                "patient": Parameter("reference", _PATIENT, "patient", stored_as="entity"),
                "recorded": Parameter("date", "When the result was written."),
                "target": Parameter("reference", "A record, as `Basic/12`."),
            },
        ),
        Served(
            "AuditEvent",
            "audit-event",
            Mark("subtype", "subtype", vocabulary.AUDIT_ACTIONS),
            "entity.what",
            _COMMON
            | {
                "action": Parameter("token", "`R` for a look, `C` for an action, `E` for a search."),
                "agent": Parameter("reference", _PERSON, "person"),
                "date": Parameter("date", "When it happened."),
                "entity": Parameter("reference", "A patient; with `:identifier`, a case."),
                "outcome": Parameter("token", "`0`: only what succeeded is recorded."),
                "patient": Parameter("reference", _PATIENT, "patient"),
                "subtype": Parameter("token", "What was done, such as `look` or `decision`."),
                "type": Parameter("token", "`110110` for a case, `rest` for a use of this API."),
            },
        ),
    )
}
