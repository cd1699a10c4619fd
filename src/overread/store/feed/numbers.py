"""When two patient numbers are the same one, and when that makes two records one person."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from overread.domain.chart import Identifier, Patient
from overread.domain.dates import PartialDate
from overread.domain.feed import PatientNumber, Person
from overread.language.folding import fold

# A woman's month has 50 added, and either's may have 20 more.
_BIRTH_NUMBER = re.compile(r"[0-9]{2}(?:[0257][1-9]|[1368][0-2])[0-3][0-9]([0-9]{3,4})")
_NO_SERIAL = ("000", "0000", "999", "9999")


class Match(IntEnum):
    NONE = 0
    UNKNOWN_AUTHORITY = 1
    """The values agree, and only the setting ``hl7_authorities`` could say whether the authorities do."""
    OTHER_BIRTH_DATE = 2
    OTHER_NUMBER = 3
    """One number agrees, but it may be shared: another number differs, or the name or sex."""
    SAME = 4


class Traits(NamedTuple):
    """Only the numbers find a patient. The rest can tell two apart."""

    numbers: Sequence[PatientNumber]
    birth_dates: Sequence[PartialDate | None] = ()
    names: Sequence[str] = ()
    sex: str | None = None

    @classmethod
    def of(cls, person: Person) -> "Traits":
        return cls(person.numbers, [person.birth_date], [person.name], person.sex)

    @classmethod
    def of_stored(cls, patient: Patient) -> "Traits":
        numbers = [PatientNumber(value=one.value, universal=one.system or "") for one in patient.identifiers]
        return cls(numbers, [patient.birth_date], [" ".join(patient.name_parts)], patient.sex)


class Authorities:
    def __init__(self, mapped: Mapping[str, str]) -> None:
        self._mapped = mapped
        self._spelt = {name.casefold(): name for name in mapped}

    def _name(self, authority: str) -> str:
        """Senders differ in letter case. It tells two authorities apart only where the site maps both."""
        folded = authority.casefold()
        return authority if authority in self._mapped else self._spelt.get(folded, folded)

    def systems(self, number: PatientNumber) -> list[str]:
        """Its FHIR identifier systems. An authority that is not mapped stands for itself."""
        names = [name for name in (number.universal, number.namespace) if name] or [""]
        names += [number.universal.removeprefix("urn:oid:")] if number.universal else []
        return [self._mapped[name] for name in map(self._name, names) if name in self._mapped] + [names[0]]

    def is_known(self, number: PatientNumber) -> bool:
        return bool(number.universal) or self._name(number.namespace) in self._mapped

    def identifiers(self, number: PatientNumber) -> list[Identifier]:
        return [Identifier(system=system or None, value=number.value) for system in self.systems(number)]

    def same_authority(self, one: PatientNumber, other: PatientNumber) -> bool:
        """Senders differ in whether they add the OID to an authority's name."""
        named_alike = self._name(one.namespace) == self._name(other.namespace) != ""
        if named_alike and not (one.universal and other.universal):
            return True
        ours = {system.casefold() for system in self.systems(one)}
        return any(system.casefold() in ours for system in self.systems(other))

    def between(self, ours: Traits, theirs: Traits) -> Match:
        """Of two people of the feed."""
        return self._match(ours, theirs, lambda *pair: any(self.systems(each) == [""] for each in pair))

    def with_stored(self, ours: Traits, theirs: Traits) -> Match:
        """Of a person of the feed and a ``Patient`` of the store."""
        return self._match(ours, theirs, lambda one, other: not (self.is_known(one) and other.universal))

    def differing(self, ours: Traits, theirs: Traits) -> list[PatientNumber]:
        """Their numbers from each authority that knows us by others."""
        own, others = ([one for one in side.numbers if not _is_stand_in(one)] for side in (ours, theirs))
        their_keys, found = {one.key for one in others}, []
        for other in others:
            given = [one for one in own if self.same_authority(one, other)]
            # A hospital may name itself, or nobody, as the authority of both its own and the birth number.
            series = [one for one in given if _is_birth_number(one) == _is_birth_number(other)] or given
            if series and their_keys.isdisjoint(one.key for one in series):
                found.append(other)
        return found

    def _match(
        self, ours: Traits, theirs: Traits, is_unsure: Callable[[PatientNumber, PatientNumber], bool]
    ) -> Match:
        equal = [(one, other) for one in ours.numbers for other in theirs.numbers if one.key == other.key]
        # The state gives each birth number once, whoever passes it on.
        shared = [
            one
            for one, other in equal
            if one.is_birth_number or other.is_birth_number or self.same_authority(one, other)
        ]
        alike = born_alike(ours.birth_dates, theirs.birth_dates)
        if not shared:
            return (
                Match.UNKNOWN_AUTHORITY if alike and any(is_unsure(*pair) for pair in equal) else Match.NONE
            )
        differing = self.differing(ours, theirs)
        if all(map(_is_stand_in, shared)) and (differing or _look_unlike(ours, theirs)):
            # Where it is all that one of them has, it may be a real number after all.
            has_no_other = any(all(map(_is_stand_in, side.numbers)) for side in (ours, theirs))
            return Match.OTHER_NUMBER if has_no_other else Match.NONE
        if not alike:
            return Match.OTHER_BIRTH_DATE
        # One person may be registered twice, or get a new insurance number. A family may share a policy.
        main = next((one for one in ours.numbers if not _is_birth_number(one)), None)
        if differing:
            is_personal = main in shared or any(map(_is_sound_birth_number, shared))
            is_one = is_personal and not _look_unlike(ours, theirs)
        else:
            is_one = main in shared or any(map(_is_birth_number, shared)) or not _look_unlike(ours, theirs)
        return Match.SAME if is_one else Match.OTHER_NUMBER


def born_alike(ours: Iterable[PartialDate | None], theirs: Iterable[PartialDate | None]) -> bool:
    """Also where either side gives no date."""
    one, other = [*filter(None, ours)], [*filter(None, theirs)]
    return not (one and other) or any(a.overlaps(b) for a in one for b in other)


def _look_unlike(ours: Traits, theirs: Traits) -> bool:
    """By sex or given name: twins share a surname, and a marriage changes it."""
    given = {word for name in ours.names for word in fold(name).split()[:1]}
    words = {word for name in theirs.names for word in fold(name).split()}
    return {ours.sex, theirs.sex} == {"male", "female"} or bool(given and words and given.isdisjoint(words))


def _is_birth_number(number: PatientNumber) -> bool:
    return bool(_BIRTH_NUMBER.fullmatch(number.key))


def _is_stand_in(number: PatientNumber) -> bool:
    """A birth date with zeros or nines, as for all foreigners and newborns of that day."""
    parts = _BIRTH_NUMBER.fullmatch(number.key)
    return bool(parts and parts[1] in _NO_SERIAL)


def _is_sound_birth_number(number: PatientNumber) -> bool:
    """One of ten digits is a multiple of eleven."""
    is_real = _is_birth_number(number) and not _is_stand_in(number)
    return is_real and (len(number.key) == 9 or int(number.key) % 11 == 0)
