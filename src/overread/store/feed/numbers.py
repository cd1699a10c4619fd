"""When two patient numbers are the same one."""

from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum

from overread.domain.chart import Identifier
from overread.domain.dates import PartialDate
from overread.domain.feed import PatientNumber, spellings


class Match(IntEnum):
    NONE = 0
    UNKNOWN_AUTHORITY = 1
    """The values agree, and only the setting ``hl7_authorities`` could say whether the authorities do."""
    OTHER_BIRTH_DATE = 2
    SAME = 3


class Authorities:
    def __init__(self, mapped: Mapping[str, str]) -> None:
        self._mapped = mapped

    def systems(self, number: PatientNumber) -> list[str]:
        """Its FHIR identifier systems. An authority that is not mapped stands for itself."""
        names = [name for name in (number.universal, number.namespace) if name] or [""]
        names += [number.universal.removeprefix("urn:oid:")] if number.universal else []
        return [self._mapped[name] for name in names if name in self._mapped] + [names[0]]

    def is_known(self, number: PatientNumber) -> bool:
        return bool(number.universal) or number.namespace in self._mapped

    def identifiers(self, number: PatientNumber) -> list[Identifier]:
        return [Identifier(system=system or None, value=number.value) for system in self.systems(number)]

    def same_authority(self, one: PatientNumber, other: PatientNumber) -> bool:
        """Senders differ in whether they add the OID to an authority's name."""
        named_alike = one.namespace == other.namespace != "" and not (one.universal and other.universal)
        return named_alike or not set(self.systems(one)).isdisjoint(self.systems(other))

    def between(
        self, ours: Iterable[PatientNumber], theirs: Sequence[PatientNumber], born_alike: bool
    ) -> Match:
        """Of two people of the feed."""
        found = Match.NONE
        for one, other in ((one, other) for one in ours for other in theirs if one.key == other.key):
            unnamed = any(self.systems(each) == [""] for each in (one, other))
            stated = one.is_birth_number or other.is_birth_number
            found = max(found, _match(self.same_authority(one, other), stated, unnamed, born_alike))
        return found

    def with_stored(
        self, ours: Iterable[PatientNumber], theirs: Sequence[Identifier], born_alike: bool
    ) -> Match:
        """Of a person of the feed and a ``Patient`` of the store."""
        found = Match.NONE
        for one in ours:
            for other in (other for other in theirs if spellings(other.value)[0] == one.key):
                same = (other.system or "") in self.systems(one)
                unknown = not (self.is_known(one) and other.system)
                found = max(found, _match(same, one.is_birth_number, unknown, born_alike))
        return found


def _match(same_authority: bool, birth_number: bool, unknown_authority: bool, born_alike: bool) -> Match:
    if not born_alike:
        return Match.OTHER_BIRTH_DATE if same_authority else Match.NONE
    if same_authority or birth_number:  # the state gives each birth number once, whoever passes it on
        return Match.SAME
    return Match.UNKNOWN_AUTHORITY if unknown_authority else Match.NONE


def born_alike(ours: Iterable[PartialDate | None], theirs: Iterable[PartialDate | None]) -> bool:
    """Also where either side gives no date."""
    one, other = [*filter(None, ours)], [*filter(None, theirs)]
    return not (one and other) or any(a.overlaps(b) for a in one for b in other)
