"""JSON from outside: one value, or one a line."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from overread.domain.errors import BadInput, LimitExceeded
from overread.extract.text import decode, read_bytes

MAX_DEPTH = 100
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


class Entry(NamedTuple):
    where: str
    """The file, and the line if the file has several values: ``cases.jsonl, line 3``."""
    value: Any
    error: BadInput | None = None


def parse_json(data: str | bytes, name: str) -> Any:
    """One JSON value. ``name`` is for the error message."""
    text = decode(data, name) if isinstance(data, bytes) else data
    try:
        value = json.loads(text, parse_constant=_refuse_constant)
    except RecursionError:
        raise LimitExceeded(f"{name}: JSON nesting", MAX_DEPTH, "levels") from None
    except ValueError as error:
        raise BadInput(f"{name}: not valid JSON: {error}") from None
    _check_depth(value, name)
    if _SURROGATE_ESCAPE.search(text):
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise BadInput(f"{name}: a \\u escape is half of a character") from None
    return value


def read_json_values(path: Path) -> Iterator[Entry]:
    """The file's one value, or one for each line. A bad line is an entry too, so the others still run."""
    try:
        text = decode(read_bytes(path), str(path))
    except BadInput as error:
        yield Entry(str(path), None, error)
    else:
        yield from json_values(text, str(path))


def json_values(text: str, name: str) -> Iterator[Entry]:
    # Not splitlines(): U+2028 may stand inside a JSON string.
    lines = [(number, line) for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1) if line.strip()]
    whole = json_entry(text, name) if lines else Entry(name, None, BadInput(f"{name}: the file is empty"))
    if (
        whole.error
        and len(lines) > 1
        and any(line[0] == "{" and line.rstrip()[-1] == "}" for _, line in lines)
    ):
        yield from (json_entry(line, f"{name}, line {number}") for number, line in lines)
    else:
        yield whole


def read_json_cases(path: Path) -> Iterator[Entry]:
    """As ``read_json_values``, for a file that may also hold its cases as one list."""
    return each_case(read_json_values(path))


def each_case(values: Iterable[Entry]) -> Iterator[Entry]:
    for entry in values:
        if isinstance(entry.value, list) and entry.value:
            yield from (Entry(f"{entry.where}, case {at}", value) for at, value in enumerate(entry.value, 1))
        else:
            yield entry


def json_entry(data: str | bytes, where: str) -> Entry:
    try:
        return Entry(where, parse_json(data, where))
    except BadInput as error:
        return Entry(where, None, error)


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")


def _check_depth(value: Any, name: str) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        level = [child for child in children if isinstance(child, dict | list)]
        if not level:
            return
    raise LimitExceeded(f"{name}: JSON nesting", MAX_DEPTH, "levels")
