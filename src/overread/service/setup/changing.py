"""What every change of the set-up passes through: the settings' veto, the audit event, and taking effect."""

from collections.abc import Callable, Mapping

import sqlalchemy as sa

from overread.domain.actions import Author
from overread.domain.values import Value
from overread.ledger.outbox import Parcel
from overread.service import audit_trail
from overread.service.refusals import Refusal
from overread.service.runtime import Service
from overread.service.setup.choices import Part


class Mistake(Refusal):
    catalogue = "view_setup"


def require_free(service: Service, part: Part) -> None:
    if service.setup.is_fixed(part):
        raise Mistake("setup_fixed", "", name=part, variable=f"OVERREAD_{part.upper()}")


def save(
    service: Service,
    who: Author,
    part: Part,
    body: Value,
    seen: str | None,
    details: Mapping[str, str],
    also: Callable[[sa.Connection], None] | None = None,
) -> None:
    """The change and its ``AuditEvent`` are one transaction. ``details`` must hold no secret.

    The open cases that it touches then rest on other rules, for which ``jobs.rechecking`` reviews them.
    """
    parcel = Parcel(events=[audit_trail.setup_event(service, who, {"part": part, **details})])
    with service.database.write() as connection:
        service.setup.choices.write(connection, part, body, who, seen)
        if also:
            also(connection)
        service.ledger.outbox.post(connection, "", parcel)
    service.setup.follow()


def audit(service: Service, who: Author, details: Mapping[str, str]) -> None:
    """For what is kept elsewhere, or not at all."""
    audit_trail.record_briefly(service, [audit_trail.setup_event(service, who, details)])


def prose(text: str) -> str:
    return text.replace("\r\n", "\n").strip()
