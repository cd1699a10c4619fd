"""The rules by which priors are judged: a file that a site edits and every judge is given."""

import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, StringConstraints, ValidationError

from overread.assets import asset
from overread.domain.errors import BadInput
from overread.domain.priors import Limits
from overread.extract.text import read_text

SHIPPED = ("oncology", "comparison")

_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Policy(Limits):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: _Words
    version: _Words = "1"
    text: _Words
    """The rules in prose. ``with_limits`` ends it with the limits, so that a model reads those too."""

    @property
    def limits(self) -> Limits:
        return Limits(**self.model_dump(include=set(Limits.model_fields)))


def load_policy(name_or_path: str) -> Policy:
    return with_limits(read_policy(name_or_path))


def read_policy(name_or_path: str) -> Policy:
    """As it is written."""
    path = (
        asset("terminology", "policies", f"{name_or_path}.toml")
        if name_or_path in SHIPPED
        else Path(name_or_path)
    )
    if not path.exists():
        raise BadInput(
            f"{name_or_path}: no such policy; give {', '.join(SHIPPED)} or the path of a policy file"
        )
    try:
        return Policy.model_validate({"name": path.stem} | tomllib.loads(read_text(path)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path}: not valid TOML: {error}") from None
    except ValidationError as error:
        raise BadInput(f"{path}: {_mistakes(error)}") from None


def with_limits(policy: Policy) -> Policy:
    return policy.model_copy(update={"text": "\n".join([policy.text, *_limits(policy)])})


def _mistakes(error: ValidationError) -> str:
    unknown = f"not a policy's key (those are {', '.join(Policy.model_fields)})"
    return "; ".join(
        f"{mistake['loc'][0]}: {unknown if mistake['type'] == 'extra_forbidden' else mistake['msg'].lower()}"
        for mistake in error.errors()
    )


def _limits(policy: Policy) -> list[str]:
    lines = []
    if policy.newest_per_region:
        lines.append(f"Keep the {policy.newest_per_region} newest comparable exams of each region.")
    if policy.keeps_baseline:
        before, after = policy.baseline_days_before or 0, policy.baseline_days_after or 0
        lines.append(f"The baseline lies from {before} days before the index date to {after} days after it.")
    if policy.cap:
        lines.append(f"At most {policy.cap} priors are relevant, the baseline included.")
    return lines
