"""The options that the ``overread eval`` commands share."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from overread.cli.common import JsonOption
from overread.domain.errors import BadInput

_JUDGE, _OUTPUT, _COST = "What is measured", "Output", "Cost and resuming"


def option(name: str, metavar: str | None, help: str, panel: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


_FILES = "Labelled sets: JSON lines, CSV or xlsx. Left out: the ledger's."
_DATA = "The data folder: its guidelines, directory and, with no FILE, decisions."


@dataclass(frozen=True)
class Options:
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help=_FILES)] = None
    data: Annotated[Path | None, option("--data", "DIR", _DATA)] = None
    manifest: Annotated[
        str | None, option("--manifest", "NAME|PATH", "What the fields mean, and who labelled.")
    ] = None
    as_json: JsonOption = False
    html: Annotated[Path | None, option("--html", "PATH", "Write a self-contained report.", _OUTPUT)] = None
    csv: Annotated[Path | None, option("--csv", "PATH", "Write each label and answer.", _OUTPUT)] = None
    figures_csv: Annotated[Path | None, option("--figures-csv", "PATH", "Write the figures.", _OUTPUT)] = None
    yes: Annotated[bool, option("--yes", None, "Call a paid model without asking.", _COST)] = False
    max_calls: Annotated[int | None, option("--max-calls", "N", "Stop after N model calls.", _COST)] = None
    max_tokens: Annotated[int | None, option("--max-tokens", "N", "Stop after N tokens.", _COST)] = None
    fresh: Annotated[bool, option("--fresh", None, "Start again instead of resuming.", _COST)] = False
    journal: Annotated[Path | None, option("--journal", "DIR", "Where unfinished runs stay.", _COST)] = None


@dataclass(frozen=True)
class Choice:
    """What the flags change in the settings."""

    model: Annotated[str | None, option("--model", "PROVIDER:NAME", "The judge, or built-in.", _JUDGE)] = None
    model_url: Annotated[str | None, option("--model-url", "URL", "The model's base URL.", _JUDGE)] = None
    policy: Annotated[
        str | None, option("--policy", "NAME|PATH", "oncology, comparison or a file.", _JUDGE)
    ] = None
    learned: Annotated[
        str | None, option("--learned", "PATH", "A file from `overread learn`, or none.", _JUDGE)
    ] = None
    facilities: Annotated[str | None, option("--facilities", "CSV", "The facility directory.", _JUDGE)] = None
    pack: Annotated[str | None, option("--pack", "NAME[@VERSION]|PATH", "For every document.", _JUDGE)] = None

    def but(self, changes: Iterable[str]) -> "Choice | Path":
        """One side of a comparison: these with ``KEY=VALUE`` changes, or the path of a saved report."""
        keys, chosen = [*(field.name for field in fields(self)), "report"], vars(self).copy()
        for change in changes:
            key, _, value = change.partition("=")
            if key.replace("-", "_") not in keys or not value:
                raise BadInput(f"{change}: write KEY=VALUE, with one of {', '.join(keys).replace('_', '-')}")
            chosen[key.replace("-", "_")] = value
        return Path(chosen["report"]) if "report" in chosen else Choice(**chosen)
