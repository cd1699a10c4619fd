"""``overread load``."""

from pathlib import Path
from typing import Annotated

import typer

from overread.cli.common import DataOption, JsonOption, complain, print_json, settings_with_data
from overread.domain.errors import BadInput


def register(app: typer.Typer) -> None:
    app.command()(load)


def load(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Bundles or resources, as JSON.")],
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Put FHIR resources into the store. Loading the same file again changes nothing."""
    from overread.service.loading import load_files

    errors: list[BadInput] = []

    def refuse(error: BadInput) -> None:
        complain(error)
        errors.append(error)

    for path, counts in load_files(settings_with_data(data, may_start=True), files, refuse):
        if as_json:
            print_json({"file": str(path), "loaded": counts.total(), "types": counts})
        else:
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
            print(f"{path}: loaded {kinds or 'nothing'}")
    if errors:
        raise typer.Exit(2)
