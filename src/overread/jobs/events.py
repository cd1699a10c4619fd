"""What the hospital's systems tell us, whichever way it came. The inbox stores these as JSON."""

from collections.abc import Iterable
from datetime import date, datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field

from overread.domain.chart import Trigger
from overread.domain.dates import PartialDate
from overread.domain.feed import FeedDiagnosis, FeedReport, PatientNumber, Person, Stamp, Tie
from overread.domain.values import Value, digest


class About(Value):
    """Whom and what a message is about, to show beside its fault and to know its correction by."""

    type: str = ""
    control_id: str = ""
    control: str = ""
    """ORC-1."""
    patient: str = ""
    numbers: tuple[PatientNumber, ...] = ()
    birth_date: PartialDate | None = None
    sex: str | None = None
    orders: tuple[str, ...] = ()
    """Or the numbers of its documents."""
    issuer: str = ""
    """The facility and department that numbered its document."""
    exam: str = ""

    @classmethod
    def of(cls, person: Person) -> Self:
        numbers = tuple(one.model_copy(update={"value": one.key}) for one in person.numbers)
        return cls(patient=person.name, numbers=numbers, birth_date=person.birth_date, sex=person.sex)

    @property
    def names(self) -> list[str]:
        """By which its correction may be known, the surest first."""
        patients = [one.value for one in self.numbers] if self.type.startswith("ADT") else []
        return [*self.orders, *patients, *filter(None, [self.control_id])] if self.type else []

    def corrects(self, earlier: "About") -> bool:
        """Whether it says again all that could be read of the earlier one. Senders use numbers again."""
        ours, theirs = ({one.value for one in each.numbers} for each in (self, earlier))
        same_patient = bool(ours & theirs) or (not theirs and earlier.patient in ("", self.patient))
        kind, _, event = earlier.type.partition("^")
        same_type = not kind or self.type == earlier.type or (not event and self.type.startswith(kind))
        same_wish = earlier.control in ("", self.control) or self.control == "CA"
        same_numbers = set(earlier.orders) <= set(self.orders) and earlier.issuer in ("", self.issuer)
        return same_patient and same_type and same_wish and same_numbers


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
    diagnoses: tuple[FeedDiagnosis, ...] = ()
    """For the patient's chart."""
    stamps: tuple[Stamp, ...] = ()
    """When it was written (ORC-9, else MSH-7), and when it was sent."""
    moves: bool = False
    """It is a change, so if it names another patient the order was filed under the wrong one."""
    placer: str = ""
    """The system that gave the order its number."""

    @property
    def sent(self) -> datetime | None:
        return self.stamps[-1].start if self.stamps else None

    @property
    def lacks_placer_number(self) -> bool:
        return self.trigger.order in (self.trigger.filler, self.trigger.accession)

    @property
    def numbers(self) -> tuple[str, ...]:
        """Each by which a message may name the order."""
        trigger = self.trigger
        return tuple(dict.fromkeys(filter(None, (trigger.order, trigger.filler, trigger.accession))))


class ChartEvent(Value):
    """A patient, and whatever came with them for their chart."""

    kind: Literal["chart"] = "chart"
    person: Person
    sent: datetime | None = None
    reports: tuple[FeedReport, ...] = ()
    diagnoses: tuple[FeedDiagnosis, ...] = ()
    fault: str | None = None
    """Something in it is broken. It is filed all the same, and shown to a person."""


class IdentityEvent(Value):
    """A known number came with another birth date, say. The two are kept apart until a person confirms."""

    KEY: ClassVar[str] = "identity "

    kind: Literal["identity"] = "identity"
    person: Person
    confirmed: bool = False

    @classmethod
    def key(cls, records: Iterable[str]) -> str:
        """It is asked once, whichever of the records a message names."""
        return cls.KEY + digest(sorted(set(records)))

    @classmethod
    def awaits(cls, person: Person) -> list[str]:
        """What is said to have arrived when the question may have answered itself."""
        return [cls.KEY + one.key for one in person.numbers]


class RefusalEvent(Value):
    """A report about this person was refused."""

    kind: Literal["refusal"] = "refusal"
    person: Person
    name: str
    """The report's number, or its message's."""
    refused: int = 0
    """The refused message's own event."""


class ReportEvent(Value):
    """A message has told of a report without its text, which should reach the store."""

    kind: Literal["report"] = "report"
    person: Person
    numbers: tuple[str, ...] = ()
    """The report's own numbers, and its order's."""
    seen: tuple[str, ...] | None = None
    """The versions of the patient's reports at the last look."""


class MergeEvent(Value):
    """Two records are merged, linked or parted. Only a merge tells the survivor from the other."""

    kind: Literal["merge"] = "merge"
    survivor: Person
    merged: Person
    tie: Tie = "merge"
    stamps: tuple[Stamp, ...] = ()
    """When it was recorded (EVN-2, else MSH-7), and when it was sent."""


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


Event = Annotated[
    OrderEvent | ChartEvent | IdentityEvent | RefusalEvent | ReportEvent | MergeEvent | ResourceEvent,
    Field(discriminator="kind"),
]
