"""Orders (HL7 v2 chapter 4: ORM, OMI, OMG) and bookings (chapter 10: SIU) as events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from typing import Literal
from zoneinfo import ZoneInfo

from overread.domain.chart import Trigger
from overread.domain.dates import PartialDate
from overread.intake.hl7 import Fault, Message, Refusal, Segment, absent, read_time
from overread.intake.observations import read_content
from overread.intake.people import MAX_NUMBER, read_conditions, read_diagnoses, read_person
from overread.jobs.events import OrderEvent
from overread.jobs.on_order import starts_review
from overread.language.boards import is_mdt
from overread.language.exam_codes import exam_name
from overread.language.exams import is_imaging, modality_code, read_exam
from overread.settings import Settings
from overread.store.exams import modality_of
from overread.store.prose import joined

MAX_ORDERS = 500
"""Orders, or patients of a board, in one message."""
MAX_NOTE = 100_000

Meaning = Literal["new", "change", "hold", "cancel", "nothing"]

# HL7 table 0119, order control. A request and its confirmation mean the same to us.
_CONTROLS: dict[Meaning, tuple[str, ...]] = {
    "new": ("NW", "SN", "NA", "OK", "RO", "CH", "PA", ""),
    "change": ("XO", "XX", "XR", "SC", "SR", "RL", "OE", "OR"),
    "hold": ("HD", "OH", "HR"),
    "cancel": ("CA", "OC", "CR", "DC", "OD", "DR", "RP", "RQ", "RU", "UA"),
    "nothing": (
        "AF", "CN", "DE", "DF", "FU", "LI", "MC", "OF", "OP", "PR", "PY", "RE", "RF", "RR", "SS",
        "UC", "UD", "UF", "UH", "UM", "UN", "UR", "UX",
    ),
}  # fmt: skip
# These may bring nothing but the number that the other system has assigned.
_CONFIRMATIONS = ("NA", "OK")
_OTHER_ORDERS = ("RXO", "RXE", "RQD", "RQ1", "ODS", "ODT")
_MAX_DETAILS = 100
# HL7 table 0074: sections in which "CT" or "MR" is the name of a test.
LABORATORY_SECTIONS = frozenset(
    ("BG", "BLB", "CH", "CP", "HM", "IMM", "LAB", "MB", "MCB", "MYC", "OSL", "SP", "SR", "TX", "VR")
)
_BOOKINGS: dict[str, Meaning] = {
    "S12": "new", "S13": "change", "S14": "change", "S15": "cancel", "S16": "cancel", "S17": "cancel",
    "S26": "cancel",
}  # fmt: skip
BOOKING_EVENTS = tuple(_BOOKINGS)

# A site orders the same few hundred exams all day.
names_imaging = lru_cache(maxsize=2048)(is_imaging)

Place = tuple[Segment, int, int]
"""A segment, a field and a component."""


@dataclass
class _Group:
    """One order's segments. A second OBR without an ORC of its own shares the one before."""

    pid: Segment | None
    orc: Segment
    obr: Segment | None = None
    details: list[Segment] = field(default_factory=list)
    notes: list[Segment] = field(default_factory=list)
    shares_orc: bool = False

    def all(self, *names: str) -> list[Segment]:
        return [segment for segment in self.details if segment.name in names]


def read_orders(message: Message, settings: Settings) -> list[OrderEvent]:
    """Nothing for a new order that starts no review. A change is kept, since its order may have a case."""
    groups = _groups(message)
    if not groups:
        raise Refusal(Fault.SEGMENT, "the order has neither an ORC nor an OBR segment", "ORC")
    shared = message.all("DG1")[:_MAX_DETAILS] if len(message.all("PID")) < 2 else []
    orders: dict[object, OrderEvent] = {}
    for group in groups:
        if event := _order(message, group, shared, settings):
            key = (event.person, event.trigger.order, event.trigger.cancelled)
            orders[key] = _joined(orders[key], event) if key in orders else event
    return list(orders.values())


def _groups(message: Message) -> list[_Group]:
    groups: list[_Group] = []
    pid = next(iter(message.all("PID")), None)
    for segment in message.segments:
        last = groups[-1] if groups else None
        if segment.name == "PID":
            pid = segment
        elif segment.name == "ORC":
            groups.append(_Group(pid, segment))
        elif segment.name == "OBR" and last and last.obr is None:
            last.obr = segment
        elif segment.name == "OBR":
            groups.append(_Group(pid, last.orc if last else absent("ORC"), segment, shares_orc=True))
        elif last and last.pid is pid and segment.name in ("NTE", "OBX"):  # not under the next PID
            last.notes.append(segment)
        elif last and segment.name in ("TQ1", "IPC", "DG1", *_OTHER_ORDERS):
            last.details += [segment] if len(last.details) < _MAX_DETAILS else []
        if len(groups) > MAX_ORDERS:
            raise Refusal(Fault.SEGMENT, f"the message is over the limit of {MAX_ORDERS} orders", "ORC")
    for before, group in pairwise(groups):
        if group.shares_orc and not group.all("TQ1") and not _exam_times(group.obr or absent("OBR")):
            group.details += before.all("TQ1")
    return groups


def _order(
    message: Message, group: _Group, shared: Sequence[Segment], settings: Settings
) -> OrderEvent | None:
    orc, obr, zone = group.orc, group.obr or absent("OBR"), settings.timezone
    meaning = _meaning(orc, obr)
    if meaning == "nothing" or (group.obr is None and group.all(*_OTHER_ORDERS)):
        return None
    trigger = _exam(obr, group.all("IPC"))
    if meaning == "new" and not (trigger.description or trigger.modality):
        if orc.get(1).upper() in _CONFIRMATIONS:
            meaning = "hold"
        elif group.obr is None:
            raise Refusal(Fault.SEGMENT, "a new order has no OBR segment", "OBR")
        else:
            raise obr.refusal(Fault.MISSING, 4, "the order does not say what is ordered")
    wanted = starts_review(trigger, settings)
    placer = [(obr, 2), (orc, 2)] if group.shares_orc else [(orc, 2), (obr, 2)]
    filler = _number([(obr, 3), (orc, 3)])
    accession = _number([*((ipc, 1) for ipc in group.all("IPC")), (obr, 18)]) or filler
    number = _number([*placer, (orc, 3)]) or filler or accession
    if not wanted and (meaning == "new" or (not number and trigger.description)):
        return None
    if not number:
        raise orc.refusal(Fault.MISSING, 2, "the order has no number")
    if meaning == "new" and group.pid is None:
        raise Refusal(Fault.SEGMENT, "a new order has no PID segment", "PID")
    known = group.pid and (meaning == "new" or group.pid.raw(3) or group.pid.raw(2))
    person = read_person(group.pid) if group.pid and known else None
    times = [(obr, 36, 1), *((tq1, 7, 1) for tq1 in group.all("TQ1")), (obr, 27, 4)]
    times += [*_exam_times(obr), (orc, 7, 4)] if group.shares_orc else [(orc, 7, 4), *_exam_times(obr)]
    day, start = _when(times, zone, strict=wanted and meaning != "cancel")
    placed = _when([(orc, 15, 1), (orc, 9, 1), (message.header.msh, 7, 1)], zone, strict=False)[0]
    said = {
        "note": _note(obr, group.notes, zone),
        "written": placed,
        "order": number,
        "accession": accession,
        "filler": filler,
        "date": day,
        "start": start,
        "reasons": read_diagnoses([obr, *(group.all("DG1") or shared)], zone)[:_MAX_DETAILS],
        "cancelled": meaning == "cancel",
    }
    return OrderEvent(
        person=person,
        trigger=trigger.model_copy(update=said),
        opens=wanted and person is not None and meaning in ("new", "change"),
        placed=placed,
        diagnoses=read_conditions(message, group.all("DG1") or shared),
        stamps=message.stamps(orc.get(9), zone),
        moves=meaning == "change" and (wanted or not trigger.description),
        placer=orc.get(2, 2) or obr.get(2, 2),
    )


def _note(obr: Segment, notes: Sequence[Segment], zone: ZoneInfo) -> str:
    """The clinical information (OBR-13), the reasons in words (OBR-31), comments and a form's answers."""
    reasons = [obr.text(31, 2, repetition=at) or obr.text(31, repetition=at) for at in obr.repetitions(31)]
    parts = read_content(notes, zone, worded=True).parts if notes else ()
    lines = (part for part in parts if not (part.attachment or part.withdrawn))
    comments = "\n".join(": ".join(filter(None, (line.heading, line.text))) for line in lines)
    note = joined([obr.prose(13), *(reason for reason in reasons if " " in reason), comments])
    if len(note) > MAX_NOTE:
        raise Refusal(Fault.DATA_TYPE, f"the order's text is over the limit of {MAX_NOTE} characters", "NTE")
    return note


def _exam_times(obr: Segment) -> list[Place]:
    return [place for place in ((obr, 36, 1), (obr, 27, 4), (obr, 7, 1), (obr, 6, 1)) if obr.get(*place[1:])]


def is_order_control(code: str) -> bool:
    return any(code in codes for codes in _CONTROLS.values())


def _meaning(orc: Segment, obr: Segment) -> Meaning:
    control, status, result = orc.get(1).upper(), orc.get(5).upper(), obr.get(25).upper()
    meaning = next((meaning for meaning, codes in _CONTROLS.items() if control in codes), None)
    if meaning is None:
        raise orc.refusal(Fault.TABLE_VALUE, 1, "not an order control code of HL7 table 0119")
    if meaning in ("nothing", "cancel"):
        return meaning
    if status in ("CA", "DC", "RP") or result == "X":
        return "cancel"
    if meaning != "new" and (status == "CM" or result in ("F", "C", "P", "R")):
        return "nothing"  # the exam has been made
    return "hold" if meaning == "change" and status == "HD" else meaning


def _exam(obr: Segment, ipcs: Sequence[Segment]) -> Trigger:
    # The service, the procedure that radiology made of it, and its protocol.
    places = [(obr, 4), (obr, 44), *((ipc, 6) for ipc in ipcs)]
    worded = [name[:500] for segment, at in places for name in _names(segment, at) if name]
    names = [*worded, *filter(None, (segment.text(at)[:500] for segment, at in places))]
    readable = next(filter(names_imaging, names), "")
    in_words = read_exam(readable).modality if readable else None
    section = obr.get(24).upper()
    codes = [ipc.get(5) for ipc in ipcs] + [section]
    # A PET/CT is filed under CT or nuclear medicine, and "RX" or "XRC" may stand for all of radiology.
    coded = modality_of(codes + (["PT"] if in_words == "PT" else []))
    modality = (in_words or coded) if coded in (None, "DX") else coded
    if section in LABORATORY_SECTIONS and not any(map(modality_code, codes)):
        modality = None
    own = next(filter(None, _names(obr, 4)), "")[:500]
    description = own or readable or next(iter(names), "")
    sites = [obr.get(15, 4, 2) or obr.get(15, 4), obr.get(15, 5, 2)]
    sites += [obr.text(46, 2, repetition=at) for at in obr.repetitions(46)]
    sites += [readable] if readable != description else []
    site = ", ".join(filter(None, sites))[:500]
    unknown = bool(names) and not (worded or modality) and (section in ("RAD", "IMG") or bool(ipcs))
    return Trigger(
        kind="exam", description=description, modality=modality, body_site=site, unknown_exam=unknown
    )


def _names(segment: Segment, at: int) -> list[str]:
    coded = (exam_name(segment.get(at, part + 2), segment.get(at, part)) or "" for part in (1, 4))
    return [*(segment.text(at, part) for part in (2, 5, 9)), *coded]


def _joined(first: OrderEvent, second: OrderEvent) -> OrderEvent:
    """Two exams under one order number are one case."""
    if first.opens != second.opens:
        return first if first.opens else second
    a, b = first.trigger, second.trigger
    both = {
        "description": " + ".join(dict.fromkeys(filter(None, (a.description, b.description))))[:1000],
        "body_site": ", ".join(dict.fromkeys(filter(None, (a.body_site, b.body_site))))[:1000],
        "note": joined([a.note, b.note]),
        "reasons": tuple(dict.fromkeys(a.reasons + b.reasons))[:_MAX_DETAILS],
    }
    return first.model_copy(update={"trigger": a.model_copy(update=both)})


def read_booking(message: Message, settings: Settings) -> list[OrderEvent]:
    """One for each patient, or one for them all where a change names none."""
    sch, zone = message.first("SCH"), settings.timezone
    if not message.all("SCH"):
        raise Refusal(Fault.SEGMENT, "the booking has no SCH segment", "SCH")
    meaning, status = _BOOKINGS[message.header.type[1]], sch.get(25).upper()
    if status in ("CANCELLED", "CANCELED", "DELETED", "DC", "NOSHOW"):
        meaning = "cancel"
    board = _board_name(message, settings)
    wanted = board is not None and settings.trigger_mdt
    pids = message.all("PID")
    if (meaning == "new" and not (wanted and pids)) or (meaning != "cancel" and status == "COMPLETE"):
        return []
    if len(pids) > MAX_ORDERS:
        raise Refusal(Fault.SEGMENT, f"the message is over the limit of {MAX_ORDERS} patients", "PID")
    if not (number := _number([(sch, 1), (sch, 2), (sch, 26)])):
        raise sch.refusal(Fault.MISSING, 1, "the booking has no number")
    starts = {"AIS": 4, "AIG": 8, "AIL": 6, "AIP": 6}
    times = [
        (message.first("TQ1"), 7, 1),
        (sch, 11, 4),
        *((message.first(name), at, 1) for name, at in starts.items()),
    ]
    day, start = _when(times, zone, strict=wanted and meaning != "cancel")
    trigger = Trigger(
        kind="mdt",
        order=number,
        description=board or "",
        date=day,
        start=start,
        # What is written on a board of several patients could be about any of them.
        note=_note(absent("OBR"), message.all("NTE"), zone) if len(pids) == 1 else "",
        cancelled=meaning == "cancel",
    )
    stamps = message.stamps("", zone)
    return [
        OrderEvent(
            person=read_person(pid),
            trigger=trigger.model_copy(update={"reasons": read_diagnoses(diagnoses[:_MAX_DETAILS], zone)}),
            opens=wanted and meaning != "cancel",
            placed=_when([(message.header.msh, 7, 1)], zone, strict=False)[0],
            diagnoses=read_conditions(message, diagnoses),
            stamps=stamps,
        )
        for pid, diagnoses in _patients(message)
    ] or [OrderEvent(person=None, trigger=trigger, opens=False, stamps=stamps)]


def _board_name(message: Message, settings: Settings) -> str | None:
    sch = message.first("SCH")
    places = [(sch, 7), (sch, 8), (sch, 6), *((ais, 3) for ais in message.all("AIS")[:_MAX_DETAILS])]
    for segment, at in [*places, (sch, 5), *((aig, 3) for aig in message.all("AIG")[:_MAX_DETAILS])]:
        code, text = segment.text(at)[:500], segment.text(at, 2)[:500]
        if any(is_mdt(words, settings.mdt_types) for words in (text, code) if words):
            return text or code
    return None


def _patients(message: Message) -> Iterator[tuple[Segment, list[Segment]]]:
    """Each PID with its own DG1s. One out of place could be anyone's, unless there is only one patient."""
    pids = message.all("PID")
    if len(pids) == 1:
        yield pids[0], message.all("DG1")
        return
    own: dict[Segment, list[Segment]] = {}
    current: list[Segment] = []
    for segment in message.all("PID", "DG1", "RGS"):
        if segment.name == "DG1":
            current.append(segment)
        else:
            current = own.setdefault(segment, []) if segment.name == "PID" else []
    yield from own.items()


def _number(places: Sequence[tuple[Segment, int]]) -> str | None:
    for segment, at in places:
        if len(number := segment.get(at)) > MAX_NUMBER:
            raise segment.refusal(Fault.DATA_TYPE, at, f"over the limit of {MAX_NUMBER} characters")
        if number:
            return number
    return None


def _when(
    places: Sequence[Place], zone: ZoneInfo, *, strict: bool
) -> tuple[PartialDate | None, datetime | None]:
    """The first time that can be read. With ``strict``, times of which none can be are an error."""
    given = [(segment, at, text) for segment, at, component in places if (text := segment.get(at, component))]
    if found := next(filter(None, (read_time(text, zone) for _, _, text in given)), None):
        return found
    if given and strict:
        raise given[0][0].refusal(Fault.DATA_TYPE, given[0][1], "not a time of the form YYYYMMDDHHMM")
    return None, None
