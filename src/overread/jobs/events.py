"""What the hospital's systems tell us, whichever way it came. The inbox stores these as JSON."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from overread.domain.chart import Trigger
from overread.domain.dates import PartialDate
from overread.domain.values import Value


class PatientNumber(Value):
    """An HL7 v2 identifier. Its authority is mapped late, so that a mended setting helps what waits."""

    value: str
    namespace: str = ""
    universal: str = ""
    """The authority's OID, UUID or URI."""


class Person(Value):
    """Whom a message is about. The name and birth date are only ever shown, never matched."""

    numbers: tuple[PatientNumber, ...]
    name: str = ""
    birth_date: PartialDate | None = None

    @property
    def values(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(number.value for number in self.numbers))

    def is_same(self, other: "Person") -> bool:
        """By a number together with its authority."""
        return not set(self.numbers).isdisjoint(other.numbers)

    def also_known_as(self, other: "Person") -> "Person":
        return self.model_copy(update={"numbers": tuple(dict.fromkeys(self.numbers + other.numbers))})


class Stamp(Value):
    """A time as exactly as it was written: "20260302" is that whole day."""

    start: datetime
    end: datetime


class OrderEvent(Value):
    """An order or a place on a board: new, changed or cancelled."""

    kind: Literal["order"] = "order"
    person: Person | None
    """None where a change names only the order."""
    trigger: Trigger
    opens: bool
    """Whether it may open a case. Otherwise it only changes one that is there."""
    placed: PartialDate | None = None
    """Stands in for the exam's date until some message gives one."""
    stamps: tuple[Stamp, ...] = ()
    """When it was written (ORC-9, else MSH-7), and when it was sent."""
    moves: bool = False
    """It is a change, so if it names another patient the order was filed under the wrong one."""
    placer: str = ""
    """The system that gave the order its number."""

    @property
    def lacks_placer_number(self) -> bool:
        return self.trigger.order in (self.trigger.filler, self.trigger.accession)

    @property
    def numbers(self) -> tuple[str, ...]:
        """Each by which a message may name the order."""
        trigger = self.trigger
        return tuple(dict.fromkeys(filter(None, (trigger.order, trigger.filler, trigger.accession))))


class ReportEvent(Value):
    """A report has been written, and should reach the store."""

    kind: Literal["report"] = "report"
    person: Person
    numbers: tuple[str, ...] = ()
    """The report's own numbers, and its order's."""
    excerpt: str = ""
    seen: tuple[str, ...] | None = None
    """The versions of the patient's reports at the last look."""


class MergeEvent(Value):
    kind: Literal["merge"] = "merge"
    survivor: Person
    merged: Person


class ResourceEvent(Value):
    """A FHIR resource is new or has changed."""

    kind: Literal["resource"] = "resource"
    reference: str
    payload: dict[str, Any] | None = None
    """Used only while the store lacks the resource."""
    requested: bool = False
    """Somebody asked for this review by name and waits for the answer, so no setting filters it."""
    day: date | None = None
    """Of its exam, if known, so that the soonest goes first."""
    backlog: bool = False
    """It came with many others, as in an import, and gives way to what comes alone."""


Event = Annotated[OrderEvent | ReportEvent | MergeEvent | ResourceEvent, Field(discriminator="kind")]
