"""``overread review``: a second reading of files, with no service running."""

from pathlib import Path
from typing import Annotated

import typer

from overread.cli.common import DataOption, JsonOption, console, print_json
from overread.cli.options import command_group
from overread.cli.output import Refusals
from overread.cli.review_documents import documents
from overread.domain.errors import BadInput


def priors(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="FHIR Bundles: JSON, or one a line.")
    ],
    policy: Annotated[
        str | None, typer.Option(help="oncology, comparison, or the path of a policy file.")
    ] = None,
    facilities: Annotated[Path | None, typer.Option(metavar="CSV", help="The facility directory.")] = None,
    learned: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A file from `overread learn`.")
    ] = None,
    language: Annotated[str | None, typer.Option(help="Of reasons and steps: cs or en.")] = None,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Review each active imaging order and booked tumour board. Without --data, nothing is kept."""
    from overread.cli.printing import print_priors
    from overread.extract.json_values import read_json_values
    from overread.service.bundles import reviewing_bundles
    from overread.settings import load_settings

    settings = load_settings(
        policy=policy, facilities=facilities, learned=learned, language=language, data=data
    )
    reviewed = 0
    with Refusals() as refuse, reviewing_bundles(settings) as review:
        for entry in (entry for path in files for entry in read_json_values(path)):
            for outcome in [entry.error] if entry.error else review(entry.value, entry.where):
                if isinstance(outcome, BadInput):
                    refuse(outcome)
                    continue
                reviewed += 1
                if as_json:
                    print_json(outcome.result(settings.language))
                else:
                    print_priors(console(), outcome, settings.language)
    if not reviewed:
        typer.echo("overread: found no active imaging ServiceRequest and no booked MDT Appointment", err=True)


app = command_group("Review the orders in FHIR bundles, or AI-written documents.", priors, documents)
