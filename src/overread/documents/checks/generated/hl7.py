"""An HL7 v2 message against hl7apy's definitions of its version.

It does not use hl7apy's parser, which silently drops a segment that it cannot place in a group.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from overread.assets import terminology
from overread.documents.checks.generated.formats import Problem
from overread.domain.values import Span

_LINE = re.compile(r"[^\r\n]+")
_CLOCK = r"(?:[01]\d|2[0-3])(?:[0-5]\d(?:[0-5]\d(?:\.\d{1,4})?)?)?"
_ZONE = r"(?:[+-]\d{4})?"
_MOMENT = re.compile(rf"(\d{{4}})(?:(\d\d)(?:(\d\d)(?:{_CLOCK})?)?)?{_ZONE}")
_SHAPES = {
    "NM": re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)"),
    "SI": re.compile(r"\d+"),
    "TM": re.compile(_CLOCK + _ZONE),
    "DT": re.compile(r"(\d{4})(?:(\d\d)(\d\d)?)?"),
    "DTM": _MOMENT,
    "TS": _MOMENT,
}
Segment = tuple[list[str], Span]


def hl7_problems(document: str, span: Span) -> Iterator[Problem]:
    import hl7apy

    lines = [line for line in _LINE.finditer(document, *span) if line[0].strip()]
    header = lines[0][0]
    if not header.startswith("MSH") or len(header) < 8:
        yield Problem("it does not begin with an MSH segment", lines[0].span())
        return
    separator = header[3]
    segments = [(line[0].split(separator), line.span()) for line in lines]
    marks = segments[0][0][1]
    if len(marks) not in (4, 5) or len(set(marks)) != len(marks):
        yield Problem("MSH-2 is not four encoding characters", lines[0].span())
        return
    given = [*segments[0][0], *[""] * 12]
    version = given[11].split(marks[0])[0]
    if version not in hl7apy.SUPPORTED_LIBRARIES:
        newer = bool(re.fullmatch(r"2\.\d(\.\d)?", version))
        yield Problem("MSH-12 names no known version", lines[0].span(), certain=not newer)
        return
    standard = [segment for segment in segments if not re.fullmatch(r"Z[A-Z0-9]{2}", segment[0][0])]
    unknown = [segment for segment in standard if not _definition(segment[0][0], "Segment", version)]
    for _, place in unknown:
        yield Problem(f"version {version} has no such segment", place)
    known = [segment for segment in standard if segment not in unknown]
    yield from _order_problems(given[8].split(marks[0]), known, version)
    for segment in known:
        yield from _field_problems(segment, marks, version)


def _definition(name: str, kind: str, version: str) -> Any:
    from hl7apy import load_reference
    from hl7apy.exceptions import HL7apyException

    try:
        return load_reference(name, kind, version)
    except (HL7apyException, KeyError):
        return None


def _order_problems(kind: Sequence[str], segments: Sequence[Segment], version: str) -> Iterator[Problem]:
    code, event = (*kind, "")[:2]
    shared = terminology("required_codes")["hl7"]["structures"]
    names = [*kind[2:3], f"{code}_{event}", code]
    names += [name for name, events in shared.items() if name.startswith(code) and event in events.split()]
    found = next(
        ((name, tree) for name in names if name and (tree := _definition(name, "Message", version))), None
    )
    if not found:
        from hl7apy import load_library

        # A rarer event may share a structure which only MSH-9.3 would name.
        family = any(name.partition("_")[0] == code for name in load_library(version).MESSAGES)
        yield Problem(
            "MSH-9 names no known message structure",
            segments[0][1],
            certain=not family and not code.startswith("Z"),
        )
        return
    grammar = _Grammar([fields[0] for fields, _ in segments])
    if len(segments) not in grammar.ends(found[1], {0}):
        if grammar.reached < len(segments):
            fields, place = segments[grammar.reached]
            yield Problem(
                f"{found[0]} allows no {fields[0]} here, or a required segment is missing before it", place
            )
        else:
            yield Problem(f"a segment that {found[0]} requires is missing at the end")


class _Grammar:
    """Follows every way through a message structure at once."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self.reached = 0

    def ends(self, tree: Any, starts: set[int]) -> set[int]:
        if tree[0] == "choice":
            return set().union(*(self._repeated(child, starts) for child in tree[1]))
        for child in tree[1]:
            starts = self._repeated(child, starts)
        return starts

    def _repeated(self, child: Any, starts: set[int]) -> set[int]:
        name, tree, (least, most), kind = child
        found = set() if least else set(starts)
        while starts:
            if kind == "SEG":
                after = {
                    at + 1
                    for at in starts
                    if at < len(self._names) and name in (self._names[at], "ANYHL7SEGMENT")
                }
                self.reached = max([self.reached, *after])
            else:
                after = self.ends(tree, starts)
            starts = after - found if most != 1 else set()
            found |= after
        return found


def _field_problems(segment: Segment, marks: str, version: str) -> Iterator[Problem]:
    (name, *values), (start, end) = segment
    at = start + len(name) + 1
    definitions = {
        int(field[0].rpartition("_")[2]): field for field in _definition(name, "Segment", version)[1]
    }
    first = 2 if name == "MSH" else 1
    if any(values[max(definitions, default=0) - first + 1 :]):
        yield Problem(f"{name} has more fields than version {version} defines", (start, end), certain=False)
    for number in range(first, max(definitions, default=0) + 1):
        value = values[number - first] if number - first < len(values) else ""
        place, at = (at, at + len(value)), at + len(value) + 1
        if number not in definitions or (name, number) == ("MSH", 2):
            continue
        key, definition, (least, most), _ = definitions[number]
        datatype = values[1] if key == "OBX_5" and len(values) > 1 else definition[2]
        repeats = value.split(marks[1])
        if not value:
            # The standard calls these conditional or optional, though the definitions have them as required.
            if least and key not in ("OBX_2", "OBX_4", "OBX_5", "ORC_7", "OBR_27"):
                yield Problem(f"{name}-{number} is required", (start, end))
        elif most == 1 and len(repeats) > 1 and datatype in _SHAPES and key != "OBX_5":
            yield Problem(f"{name}-{number} may not repeat", place)
        elif not all(_is_of_type(each.split(marks[0])[0], datatype) for each in repeats):
            yield Problem(f"{name}-{number} is not a valid {datatype}", place)
        elif key in terminology("required_codes")["hl7"]["closed"].split():
            table = definition[4] and _definition(definition[4], "Table", version)
            if table and value not in (
                *table[1],
                '""',
                *(("CWE", "CNE", "DTM", "HD", "IS", "ID") if key == "OBX_2" else ()),
            ):
                yield Problem(f"{name}-{number} is not in table {definition[4]}", place)


def _is_of_type(value: str, datatype: str) -> bool:
    if datatype not in _SHAPES or value in ("", '""'):
        return True
    found = _SHAPES[datatype].fullmatch(value.strip())
    if found and found.groups():
        try:
            date(*(int(part or 1) for part in found.groups()))
        except ValueError:
            return False
    return bool(found)
