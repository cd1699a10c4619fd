"""``overread ledger``: verify the chains, export their heads, rotate the key, rebuild the worklist."""

from pathlib import Path
from typing import Annotated

import typer

from overread.cli.common import DataOption, JsonOption, open_service, print_json, settings_with_data
from overread.cli.options import command_group
from overread.domain.errors import BadInput


def verify(
    data: DataOption = None,
    public_key: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Trust only this key, or folder of keys.")
    ] = None,
    heads: Annotated[Path | None, typer.Option(metavar="FILE", help="From `overread ledger heads`.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Find edited, deleted, forked and forged records. Exits 1 if any chain is broken."""
    from overread.service import ledger_maintenance
    from overread.settings import load_settings

    if public_key and heads:
        settings = load_settings(data=data)  # an auditor who reads a FHIR server has no data folder
        settings = settings if settings.fhir_url else settings_with_data(data)
        result = ledger_maintenance.verify_from_outside(settings, public_key, heads)
    elif public_key or heads:
        raise BadInput("give --public-key and --heads together")
    else:
        with open_service(data) as service:
            result = ledger_maintenance.verify(service)
    if as_json:
        damage = [{"case": case, **one._asdict()} for case, one in result.damage]
        print_json({"ok": not damage, "cases": result.cases, "records": result.records, "damage": damage})
    else:
        for case, one in result.damage:
            typer.echo(f"case {case or '?'}: {one.kind}: {one.where}: {one.cause}")
        verdict = f"BROKEN in {len(result.damage)} places" if result.damage else "Every chain is whole"
        typer.echo(f"{verdict}: {result.records} good records in {result.cases} cases.")
    if result.damage:
        raise typer.Exit(1)


def heads(data: DataOption = None) -> None:
    """Print each case's newest record as JSON, for an auditor to keep elsewhere."""
    from overread.service import ledger_maintenance

    with open_service(data) as service:
        print_json(ledger_maintenance.heads(service))


def rotate_key(data: DataOption = None) -> None:
    """Sign with a new key from now on. Old records still verify, and a running service follows."""
    from overread.service import ledger_maintenance

    with open_service(data) as service:
        typer.echo(f"New records are signed with the key {ledger_maintenance.rotate_key(service)}.")


def rebuild(data: DataOption = None) -> None:
    """Make the worklist and the recorded heads anew from the FHIR store."""
    from overread.service import ledger_maintenance

    with open_service(data) as service:
        typer.echo(f"The worklist has {ledger_maintenance.rebuild(service)} cases from the store.")


app = command_group("Check and look after the signed records.", verify, heads, rotate_key, rebuild)
