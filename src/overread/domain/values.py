"""What every domain record is built from."""

import hashlib
import json
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import to_jsonable_python

Language = Literal["cs", "en"]
Span = tuple[int, int]
"""Character offsets into a text; the end is exclusive."""


class Value(BaseModel):
    """An immutable record that round-trips through JSON.

    Many of these are stored in the ledger, so a new field needs a default and none is ever renamed.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)


class Wording(Value):
    """One message in both languages, so that each reader of a record gets their own."""

    cs: str
    en: str

    def __getitem__(self, language: Language) -> str:
        return self.cs if language == "cs" else self.en


def one_line(text: str) -> str:
    """So that a name, typed or from a chart, cannot start a line of its own in a letter or a list."""
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


def first_mistake(error: ValidationError, whole: str) -> str:
    """The field and its fault. Pydantic's own text repeats the value, which may be a patient's."""
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc'])) or whole}: {first['msg']}"


def canonical(content: Any) -> bytes:
    """The one JSON spelling of ``content``, for hashing and signing."""
    return json.dumps(content, sort_keys=True, separators=(",", ":"), default=to_jsonable_python).encode()


def digest(*parts: Any) -> str:
    """SHA-256 in lower-case hex, because IRIS matches identifier values regardless of case."""
    return hashlib.sha256(canonical(parts)).hexdigest()
