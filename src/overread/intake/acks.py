"""Original-mode acknowledgements (HL7 v2 chapter 2.9.2), in the sender's version and delimiters."""

import random
import re
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from overread.intake.hl7 import Delimiters, Header, Refusal, absent

_DEFAULT_VERSION = (2, 5)
_NO_CONTROLS = dict.fromkeys(range(32))


class Ack(NamedTuple):
    code: str
    data: bytes
    """ASCII, but for what it echoes, which is as it came and so in the sender's character set."""

    @property
    def try_again(self) -> bool:
        """The message was sound, and we could not store it."""
        return self.code == "AR"


def acknowledge(header: Header | None, zone: ZoneInfo, refusal: Refusal | None = None) -> Ack:
    msh, marks = (header.msh, header.delimiters) if header else (absent("MSH"), Delimiters())
    version = header.version if header and is_served(header.version) else _DEFAULT_VERSION

    def echo(field: int) -> str:
        return msh.raw(field)[:250].translate(_NO_CONTROLS)

    event = header.type[1] if header and re.fullmatch("[A-Z0-9]{3}", header.type[1]) else ""
    kind = ["ACK", event, "ACK"] if version > (2, 3) else ["ACK", event]
    fields = [
        "MSH",
        "".join(marks[1:]),
        echo(5) or "OVERREAD",
        echo(6),
        echo(3),
        echo(4),
        f"{datetime.now(zone):%Y%m%d%H%M%S%z}",
        "",
        marks.component.join(kind) if event else "ACK",
        f"{random.getrandbits(80):020x}",
        echo(11) or "P",
        ".".join(map(str, version)),
        *[""] * 5,
        echo(18),
    ]
    code = refusal.code if refusal else "AA"
    segments = [fields, ["MSA", code, echo(10)]]
    if refusal:
        segments.append(_err(refusal, marks, version))
        if version < (2, 5):  # since then the text goes in ERR alone
            segments[1].append(marks.escaped(str(refusal)[:80]))
    lines = [marks.field.join(segment) for segment in segments]
    lines[0] = lines[0].rstrip(marks.field)
    data = "".join(f"{line}\r" for line in lines).encode("latin-1", "replace")
    return Ack(code, data)


def is_served(version: tuple[int, ...]) -> bool:
    return (2, 1) <= version < (3,)


def _err(refusal: Refusal, marks: Delimiters, version: tuple[int, ...]) -> list[str]:
    number, name = refusal.fault.value
    cause = marks.escaped(str(refusal).encode("ascii", "replace").decode())
    place = [refusal.segment, str(refusal.sequence), str(refusal.field or "")]
    if version < (2, 5):
        return [
            "ERR",
            marks.component.join([*place, marks.subcomponent.join([str(number), cause, "HL70357"])]),
        ]
    location = marks.component.join(filter(None, place))
    return ["ERR", "", location, marks.component.join([str(number), name, "HL70357"]), "E", "", "", "", cause]
