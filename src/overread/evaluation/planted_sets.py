"""The planter's cases as the lines of a labelled set."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from overread.documents.cases import read_case
from overread.domain.documents import DocumentCase
from overread.domain.errors import BadInput
from overread.evaluation.planter import RECIPES, plant_all
from overread.extract.json_values import read_json_cases

_LABELLER = "The defect planter: the recipe is the label, and an untouched document is taken as sound"


def planted_lines(
    paths: Sequence[Path],
    recipes: Sequence[str],
    seed: int,
    *,
    originals: bool,
    on_error: Callable[[BadInput], None],
) -> Iterator[dict[str, Any]]:
    """A document that is already labelled defective is passed over: its label would hide the recipe's."""
    if unknown := set(recipes) - RECIPES.keys():
        raise BadInput(f"there is no recipe {min(unknown)!r}; choose from {', '.join(RECIPES)}")
    for entry in (entry for path in paths for entry in read_json_cases(path)):
        try:
            if entry.error:
                raise entry.error
            case = read_case(entry.value, entry.where)
        except BadInput as error:
            on_error(error)
            continue
        line = entry.value
        if any(map(line.get, ("defects", "defective", "hallucinated"))) or line.get("expected") == "flagged":
            continue
        patient = {"patient": line["patient"]} if "patient" in line else {}
        if originals:
            yield _line(case, None, []) | patient
        for planted in plant_all([case], recipes, seed):
            defects = [{"flag": planted.flag, "span": list(span)} for span in planted.spans]
            yield _line(planted.case, planted.recipe, defects) | patient


def _line(case: DocumentCase, recipe: str | None, defects: list[dict[str, Any]]) -> dict[str, Any]:
    given = case.model_dump(include={"id", "pack", "source", "document"})
    return given | {"recipe": recipe, "defects": defects, "labelled_by": _LABELLER}
