"""Free text in which the sender has left the field separator unescaped, as in "TK 120/80 | P 70"."""

import re

_STATUSES = frozenset("ABCDFINOPRSUVWX")  # HL7 table 0085
_CODE = re.compile(r"\w{0,4}(\^.*)?")
# Counted from OBX-5.
_FLAG, _STATUS = 3, 6


def made_whole(line: str, separator: str, escape: str) -> str:
    """An OBX or NTE segment with all of its text in one field, and the later fields back in their places."""
    if (
        line.endswith(separator * _STATUS + "F") and line.count(separator) == 11
    ):  # most lines of a long report
        return line
    escaped = f" {escape}F{escape} "
    fields = line.split(separator)
    if fields[0] == "NTE" and not all(map(_CODE.fullmatch, fields[4:6])):
        return separator.join([*fields[:3], _joined(fields[3:], escaped)])
    if fields[0] == "OBX" and len(fields) > 6 and (end := _end_of_text(fields[2].upper(), fields[5:])):
        return separator.join(
            [*fields[:5], _joined(fields[5 : 5 + end], escaped), *[""] * 5, *fields[5 + end :]]
        )
    return line


def _end_of_text(kind: str, rest: list[str]) -> int | None:
    """How many of the fields from OBX-5 on come before the status. None if they are what they should be."""
    if kind not in ("TX", "FT", "ST", ""):
        return None
    # A text has no unit, range or probability, but it may be flagged as abnormal.
    spilled = [
        one for at, one in enumerate(rest[1:_STATUS], 1) if one and not (at == _FLAG and _CODE.fullmatch(one))
    ]
    if not spilled and _STATUSES.intersection(rest[_STATUS : _STATUS + 1]):
        return None
    for at in reversed(range(_STATUS + 1, len(rest))):
        if rest[at] in _STATUSES and not (rest[at - 1] or rest[at - 2]):
            return at
    # A short string may be a laboratory's value, with its unit and range.
    if not spilled or (kind not in ("TX", "FT") and max(len(one.split()) for one in spilled) < 4):
        return None
    return _STATUS if _STATUSES.intersection(rest[_STATUS : _STATUS + 1]) else len(rest)


def _joined(fields: list[str], between: str) -> str:
    return between.join(filter(None, map(str.strip, fields)))
