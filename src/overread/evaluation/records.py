"""The cases of a JSON file or a table as plain records, under our names for their fields."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from overread.domain.errors import BadInput
from overread.domain.values import digest
from overread.evaluation.cases import Kind
from overread.evaluation.manifest import Layout, Manifest, layouts
from overread.extract.json_values import Entry, read_json_cases
from overread.extract.tables import NoHeader, read_table
from overread.extract.text import guess_encoding, read_bytes

_ABSENT = object()


@dataclass(frozen=True)
class Fields:
    where: str
    values: Mapping[str, Any]
    """A field that the file does not have is left out."""


@dataclass(frozen=True)
class Record:
    """One case: its own fields, and those of each of its priors, mentions or defects."""

    case: Fields
    items: list[Fields] = field(default_factory=list)
    listed: bool = False
    """Whether the file gave the items as a list, so that an empty one says something."""


def read_records(path: Path, manifest: Manifest) -> tuple[Kind, list[Record | BadInput]]:
    data = read_bytes(path)
    start = data[:400].decode(guess_encoding(data), errors="ignore").lstrip("\ufeff \t\r\n")[:1]
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson") or start in ("{", "[", "")
    kind, records = _of_json(path, manifest) if is_json else _of_table(data, str(path), manifest)
    return kind, _gathered(records, kind)


def _of_json(path: Path, manifest: Manifest) -> tuple[Kind, list[Record | BadInput]]:
    entries = list(read_json_cases(path))
    for kind, layout in manifest.layouts().items():
        if any(_fits(entry.value, layout) for entry in entries):
            return kind, [entry.error or _record(entry, layout, kind, manifest) for entry in entries]
    errors = [entry.error for entry in entries if entry.error]
    raise errors[0] if entries and len(errors) == len(entries) else _unknown(str(path), manifest)


def _fits(value: Any, layout: Layout) -> bool:
    def has(name: str) -> bool:
        in_list = layout.items and name.startswith(f"{layout.items}.")
        return _at(value, layout.items if in_list and layout.items else name) is not _ABSENT

    return all(any(map(has, layout.fields[name])) for name in layout.required)


def _record(entry: Entry, layout: Layout, kind: Kind, manifest: Manifest) -> Record | BadInput:
    if not isinstance(entry.value, dict):
        return BadInput(f"{entry.where}: a case must be an object")

    def fields(where: str, item: Any = None) -> Fields:
        values = {}
        for name, paths in layout.fields.items():
            found = (
                _at(item, path.removeprefix(f"{layout.items}."))
                if path.startswith(f"{layout.items}.")
                else _at(entry.value, path)
                for path in paths
            )
            if (value := next((one for one in found if one is not _ABSENT), _ABSENT)) is not _ABSENT:
                values[name] = value
        return _mapped(where, values, manifest)

    items = _at(entry.value, layout.items) if layout.items else _ABSENT
    if items is _ABSENT:
        return Record(fields(entry.where))
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        return BadInput(f"{entry.where}: `{layout.items}` must be a list of objects")
    noun = (layouts()[kind].items or "").removesuffix("s")
    listed = [fields(f"{entry.where}: {noun} {at}", item) for at, item in enumerate(items, 1)]
    return Record(fields(entry.where), listed, listed=True)


def _at(value: Any, path: str) -> Any:
    if isinstance(value, dict) and path in value:
        return value[path]
    for key in path.split("."):
        if not isinstance(value, dict) or key not in value:
            return _ABSENT
        value = value[key]
    return value


def _of_table(data: bytes, name: str, manifest: Manifest) -> tuple[Kind, list[Record | BadInput]]:
    for kind, layout in manifest.layouts().items():
        try:
            rows = read_table(data, name, layout.fields, layout.required, prose=True)
        except NoHeader:
            if manifest.kind:
                raise
            continue
        return kind, [Record(_mapped(f"{name}, row {row.number}", row.cells, manifest)) for row in rows]
    raise _unknown(name, manifest)


def _mapped(where: str, given: Mapping[str, Any], manifest: Manifest) -> Fields:
    values = dict(given)
    for name, meanings in manifest.values.items():
        with suppress(KeyError):
            folded = {word.casefold(): meaning for word, meaning in meanings.items()}
            values[name] = folded[str(values[name]).strip().casefold()]
    missing = {name: value for name, value in manifest.defaults.items() if values.get(name) in (None, "")}
    return Fields(where, values | missing)


def _gathered(records: list[Record | BadInput], kind: Kind) -> list[Record | BadInput]:
    """A flat file has a row for each item. Rows that agree in all else are one case."""
    usual = layouts()[kind]
    if usual.items is None:
        return records
    of_item = {name for name, paths in usual.fields.items() if paths[0].startswith(f"{usual.items}.")}
    cases: dict[object, Record | BadInput] = {}
    for at, record in enumerate(records):
        if isinstance(record, BadInput) or record.listed:
            cases[at] = record
            continue
        values = record.case.values
        case = cases.setdefault(digest({k: v for k, v in values.items() if k not in of_item}), record)
        if isinstance(case, Record) and any(values.get(name) not in (None, "") for name in of_item):
            case.items.append(record.case)
    return list(cases.values())


def _unknown(name: str, manifest: Manifest) -> BadInput:
    needs = "; ".join(
        f"{kind} need {', '.join(layout.fields[one][0] for one in layout.required)}"
        for kind, layout in manifest.layouts().items()
    )
    return BadInput(f"{name}: no labelled cases found ({needs}); map other names with --manifest")
