"""Erasing our copy of what the feed has said about a patient. The ledger's records stay."""

from collections.abc import Sequence

from overread.domain.actions import Author
from overread.domain.errors import Conflict
from overread.service.audit_trail import case_event, record
from overread.service.runtime import Service
from overread.store import fields
from overread.store.feed.numbers import Match
from overread.store.feed.patients import FeedPatient

_AT_ONCE = 2_000


def erase(
    service: Service, family: Sequence[FeedPatient], who: Author | None = None, *, cancel_cases: bool = False
) -> int:
    """Gives the number of reports and diagnoses that went.

    ``Conflict`` while a case is open: without its reports it would clear, and nobody would know why.
    """
    ours = [one.reference for one in family]
    stored = (service.store.stored_patients(one.traits) for one in family)
    everyone = ours + [
        fields.reference_to(one) for some in stored for one, match in some if match is Match.SAME
    ]
    rows = service.case_records.affected_by(everyone)
    if rows and not cancel_cases:
        raise Conflict(
            f"the patient has open cases ({', '.join(row.id for row in rows)}); add --cancel-cases"
        )
    for row in rows:
        service.requests.reconcile(service.case_records.cancel(row.id))
    for reference in everyone:
        service.library.forget_reports(reference)
    if who:
        record(service, [case_event(service, "erase", who, "", ours[0], {})])()
    return service.feed.erase(ours)


def erase_expired(service: Service) -> None:
    """A chart goes whole or not at all, since one that lacks its oldest reports looks complete."""
    for family in service.feed.unheard_of(service.settings.keep_feed_days * 86_400, _AT_ONCE):
        try:
            erase(service, family)
        except Conflict:
            continue
