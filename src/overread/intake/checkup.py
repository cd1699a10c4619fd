"""For ``overread doctor``: whether the HL7 feed is heard, and what its assigning authorities need."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from overread.domain.feed import PatientNumber, Person, spellings
from overread.jobs.inbox import Inbox
from overread.jobs.problems import Problems
from overread.service.runtime import Service
from overread.store import fields
from overread.store.checkup import Check
from overread.store.feed.numbers import Match, Traits

_SAMPLE = 20


def check_feed(service: Service) -> Iterator[Check]:
    inbox, zone = Inbox(service), service.settings.timezone
    if (last := inbox.silence.last()) is None:
        yield Check(True, "No HL7 message has come yet.")
    elif since := inbox.silence.since():
        what = f"The HL7 feed has been silent since {since.astimezone(zone):%Y-%m-%d %H:%M}."
        yield Check(False, what, "Check the sender's queue, the network and mllp_allow.")
    else:
        yield Check(
            True, f"The last HL7 message came at {datetime.fromtimestamp(last, zone):%Y-%m-%d %H:%M}."
        )
    seen: dict[tuple[str, str], list[Person]] = defaultdict(list)
    counts: Counter[tuple[str, str]] = Counter()
    for count, people in service.feed.authorities_seen(_SAMPLE):
        counts[_authority(people[0].numbers[0])] = count
        seen[_authority(people[0].numbers[0])] = people
    for about in Problems(inbox).waiting(limit=200):
        for number in about.numbers:
            seen[_authority(number)].append(Person(numbers=(number,), birth_date=about.birth_date))
    for authority, people in seen.items():
        yield _check_authority(service, people[:_SAMPLE], counts[authority] or len(set(people)))
    systems = {
        one for people in seen.values() for one in service.feed.authorities.systems(people[0].numbers[0])
    }
    only_feed = systems and not service.store.own.page("Patient", {}, count=1).resources
    for archive in service.settings.archives if only_feed else ():
        if (archive.identifier_system or "") not in systems:
            what = f"No patient has a number of the identifier_system of {archive.name}, so it finds nobody."
            yield Check(False, what, "Set it to that of the authority whose numbers are its Patient IDs.")


def _check_authority(service: Service, people: Sequence[Person], count: int) -> Check:
    number = people[0].numbers[0]
    name = " ".join(filter(None, _authority(number)))
    what = (
        f"{f'The assigning authority {name!r}' if name else 'No assigning authority'} (patients: {count:,})"
    )
    key, system = _quoted(number.namespace or number.universal), service.feed.authorities.systems(number)[0]
    elsewhere = Counter(other for person in people for other in _other_systems(service, person))
    if elsewhere:
        setting = f"hl7_authorities = {{ {key} = {_quoted(elsewhere.most_common(1)[0][0])} }}"
        what += ": patients with the same numbers are known under another identifier system."
        return Check(
            False, what, f"If they are the same people, set {setting}; until then their cases need a person."
        )
    use = (
        f"an archive names it by identifier_system = {_quoted(system)}"
        if system
        else "an archive leaves out identifier_system"
    )
    if service.feed.authorities.is_known(number):
        return Check(True, f"{what} needs no further setting; {use}.")
    setting = f'hl7_authorities = {{ {key} = "ITS_SYSTEM" }}'
    return Check(True, f"{what} needs {setting} only if FHIR resources name these patients too; {use}.")


def _other_systems(service: Service, person: Person) -> Iterator[str]:
    (number,), authorities = person.numbers, service.feed.authorities
    found = service.store.stored_patients(Traits.of(person))
    if any(match is Match.SAME for _, match in found):
        return
    for stored in (one for one, match in found if match is Match.UNKNOWN_AUTHORITY):
        yield from (
            one.system or "" for one in fields.identifiers(stored) if number.key in spellings(one.value)
        )
    if authorities.systems(number) == [""]:
        with service.database.read() as connection:
            matches = service.feed.patients.matches(connection, person)
        for record in (record for record, match in matches if match is Match.UNKNOWN_AUTHORITY):
            yield from (authorities.systems(one)[0] for one in record.numbers if one.key == number.key)


def _authority(number: PatientNumber) -> tuple[str, str]:
    return number.namespace, number.universal


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
