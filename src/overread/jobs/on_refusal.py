"""A report that was refused is missing from its patient's chart, until it is corrected or dismissed."""

from overread.domain.feed import Person
from overread.jobs.events import RefusalEvent
from overread.jobs.inbox import Inbox
from overread.jobs.turns import Outcome
from overread.service.identities import Identities
from overread.store.feed.numbers import Match
from overread.store.patients import AmbiguousPatient


def hold_cases(inbox: Inbox, event: RefusalEvent) -> Outcome:
    records = inbox.service.case_records
    if inbox.refused(event.refused) is None:
        return Outcome(cause="the refused message has been dealt with")
    patients = _whose(inbox.service.identities, event.person)
    records.evidence.announce(event.refused, patients, event.name, overdue=True)
    if inbox.refused(event.refused) is None:  # meanwhile
        records.evidence.withdraw(event.refused)
    return Outcome(cases=records.request_reviews(records.affected_by(patients)))


def _whose(identities: Identities, person: Person) -> list[str]:
    """All whom it may be about. A stranger gets a record, which their first order will find."""
    try:
        patient = identities.find(person)
        if patient is None and not identities.rivals(person):
            patient = identities.admit(person, None).patient
        doubtful = identities.rivals(person, Match.UNKNOWN_AUTHORITY)
    except AmbiguousPatient as error:
        return list(error.patients)
    return [*(patient.references if patient else ()), *doubtful]
