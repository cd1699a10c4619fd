"""Packs and manifests: data files that a site writes by hand."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from overread.domain.errors import BadInput
from overread.extract.json_values import parse_json
from overread.extract.text import read_text

Shape = TypeVar("Shape", bound=BaseModel)


def read_data_file(path: Path, shape: type[Shape]) -> Shape:
    text = read_text(path)
    try:
        content: Any = parse_json(text, str(path)) if path.suffix == ".json" else tomllib.loads(text)
        return shape.model_validate(content)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path}: not valid TOML: {error}") from None
    except ValidationError as error:
        problem = error.errors()[0]
        where = [str(path), ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")]
        raise BadInput(": ".join(filter(None, where))) from None
