"""``overread load``."""

from pathlib import Path
from typing import Annotated

import typer

from overread.cli.common import DataOption, JsonOption, complain, print_json, settings_with_data


def register(app: typer.Typer) -> None:
    app.command()(load)


def load(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Bundles or resources, as JSON.")],
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Put FHIR resources into the store. Loading the same file again changes nothing."""
    from collections import Counter
    from contextlib import closing

    from overread.domain.errors import BadInput
    from overread.extract.json_values import read_json_values
    from overread.store.bundles import resources_of
    from overread.store.opening import open_store

    failed = False
    with closing(open_store(settings_with_data(data, may_start=True))) as store:
        for path in files:
            counts: Counter[str] = Counter()
            for entry in read_json_values(path):
                try:
                    if entry.error:
                        raise entry.error
                    resources = resources_of(entry.value, entry.where)
                    try:
                        store.load(resources)
                    except BadInput as error:
                        raise BadInput(f"{entry.where}: {error}") from None
                    counts.update(resource["resourceType"] for resource in resources)
                except BadInput as error:
                    complain(error)
                    failed = True
            if as_json:
                print_json({"file": str(path), "loaded": counts.total(), "types": counts})
            else:
                kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
                print(f"{path}: loaded {kinds or 'nothing'}")
    if failed:
        raise typer.Exit(2)
