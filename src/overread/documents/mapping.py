"""Any JSON as input: JMESPath expressions find a document case's parts in a site's own export."""

import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.visitor import TreeInterpreter

from overread.domain.errors import BadInput
from overread.extract.json_values import Entry, each_case
from overread.extract.text import read_text
from overread.language.phrases import Phrases

PARTS = ("records", "id", "pack", "source", "document")
MAX_EXPRESSION = 2_000
# An expression may do this much work for each character of what it reads, and a little besides.
_WORK_FACTOR, _SPARE_WORK = 20, 100_000
_BUILDING = ("multi_select_list", "multi_select_dict", "function_expression")


class Unmapped(BadInput):
    """``phrase`` is a key of ``terminology/phrases/view_mapping.toml``."""

    def __init__(self, where: str, phrase: str, /, **values: object) -> None:
        self.wording = Phrases("view_mapping").both(phrase, **values)
        super().__init__(f"{where}: {self.wording.en}")


class ExportMapping:
    def __init__(self, expressions: Mapping[str, Any], where: str) -> None:
        self._trees: dict[str, Any] = {}
        self._written: dict[str, str] = {}
        for part, expression in expressions.items():
            if part not in PARTS or not isinstance(expression, str):
                raise Unmapped(where, "mapping_unknown", part=part[:100], parts=", ".join(PARTS))
            if expression := expression.strip():
                self._trees[part], self._written[part] = _parsed(expression, part, where), expression
        if missing := next((part for part in ("source", "document") if part not in self._trees), None):
            raise Unmapped(where, "mapping_missing", part=missing)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(tomllib.loads(read_text(path)), str(path))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise BadInput(f"{path}: not valid TOML: {error}") from None

    def as_toml(self) -> str:
        # A JSON string is a TOML one too.
        return "".join(
            f"{part} = {json.dumps(text, ensure_ascii=False)}\n" for part, text in self._written.items()
        )

    def cases(self, values: Iterable[Entry]) -> Iterator[Entry]:
        """What ``read_case`` takes. A record that does not fit is an entry too, so the others still run."""
        for record in self._records(values):
            try:
                yield record if record.error else Entry(record.where, self._case(record))
            except BadInput as error:
                yield Entry(record.where, None, error)

    def _records(self, values: Iterable[Entry]) -> Iterator[Entry]:
        for entry in values:
            if "records" in self._trees and not entry.error:
                try:
                    entry = Entry(entry.where, self._find("records", entry))
                except BadInput as error:
                    entry = Entry(entry.where, None, error)
            yield from each_case([entry])

    def _case(self, record: Entry) -> dict[str, Any]:
        case = {part: self._find(part, record) for part in self._trees if part != "records"}
        source, document = case["source"], case["document"]
        if isinstance(source, list) and all(isinstance(line, str | None) for line in source):
            case["source"] = "\n".join(filter(None, source))
        if isinstance(document, list | dict) and not (
            isinstance(document, dict) and "resourceType" in document
        ):
            case["document"] = _sections(document, record.where)
        return case

    def _find(self, part: str, record: Entry) -> Any:
        work = _WORK_FACTOR * len(json.dumps(record.value, ensure_ascii=False)) + _SPARE_WORK
        try:
            found = _Metered(work).visit(self._trees[part], record.value)
        except (_TooMuchWork, RecursionError):
            raise Unmapped(record.where, "mapping_too_much", part=part) from None
        except JMESPathTypeError as error:  # its own text repeats the value, which may be a patient's
            raise Unmapped(record.where, "mapping_wrong_type", part=part, name=error.function_name) from None
        except JMESPathError as error:
            raise Unmapped(record.where, "mapping_failed", part=part, cause=error) from None
        except (TypeError, ValueError, OverflowError) as error:  # such as a text compared with a number
            raise Unmapped(record.where, "mapping_failed", part=part, cause=type(error).__name__) from None
        # A misspelt name finds null, and a document must never be checked against nothing for that.
        inner = found.values() if isinstance(found, dict) else found if isinstance(found, list) else [found]
        if all(one is None for one in inner):
            raise Unmapped(
                record.where, "mapping_no_pack" if part == "pack" else "mapping_nothing", part=part
            )
        return found


def _parsed(expression: str, part: str, where: str) -> Any:
    if len(expression) > MAX_EXPRESSION:
        raise Unmapped(where, "mapping_too_long", part=part, most=MAX_EXPRESSION)
    try:
        return jmespath.compile(expression).parsed
    except (JMESPathError, RecursionError, ValueError) as error:
        at = getattr(error, "lex_position", None) or getattr(error, "lexer_position", None) or 0
        phrase = "mapping_no_pack" if part == "pack" else "mapping_syntax"
        raise Unmapped(where, phrase, part=part, at=at + 1) from None


def _sections(document: list[Any] | dict[str, Any], where: str) -> str:
    """A note that is exported in sections. A section's name stays, for "Allergies" changes what follows."""
    named = document.items() if isinstance(document, dict) else (("", text) for text in document)
    sections = [(name, text) for name, text in named if text is not None]
    if not all(isinstance(text, str) for _, text in sections):
        raise Unmapped(where, "mapping_not_text")
    return "\n".join(f"{name}: {text}" if name else text for name, text in sections if text)


class _TooMuchWork(Exception):
    pass


class _Metered(TreeInterpreter):
    """``[@, @] | [@, @] | …`` doubles with each step, so what an expression builds is counted as it grows."""

    def __init__(self, work: int) -> None:
        super().__init__()
        self._left = work

    def visit(self, node: Any, *values: Any, **options: Any) -> Any:
        found = super().visit(node, *values, **options)
        pending = [found if node["type"] in _BUILDING else None]
        while pending:
            value = pending.pop()
            self._left -= 1 + (len(value) if isinstance(value, str) else 0)
            if self._left < 0:
                raise _TooMuchWork
            if isinstance(value, dict | list):
                pending += value.values() if isinstance(value, dict) else value
        return found
