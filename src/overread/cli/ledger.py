"""``overread ledger``: verify the chains, export their heads, rotate the key, rebuild the worklist."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from overread.cli.common import DataOption, JsonOption, open_service, print_json, settings_with_data
from overread.domain.errors import BadInput

if TYPE_CHECKING:
    from overread.ledger.verification import Verification


def register(app: typer.Typer) -> None:
    ledger = typer.Typer(help="Check and look after the signed records.", no_args_is_help=True)
    for command in (verify, heads, rotate_key, rebuild):
        ledger.command()(command)
    app.add_typer(ledger, name="ledger")


def verify(
    data: DataOption = None,
    public_key: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Trust only this key, or folder of keys.")
    ] = None,
    heads: Annotated[Path | None, typer.Option(metavar="FILE", help="From `overread ledger heads`.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Find edited, deleted, forked and forged records. Exits 1 if any chain is broken."""
    from overread.ledger.verification import verify_ledger

    if public_key and heads:
        result = _verify_from_outside(data, public_key, heads)
    elif public_key or heads:
        raise BadInput("give --public-key and --heads together")
    else:
        with open_service(data) as service:
            result = verify_ledger(service.ledger)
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
    from overread.ledger.verification import export_heads

    with open_service(data) as service:
        print_json(export_heads(service.ledger.heads()))


def rotate_key(data: DataOption = None) -> None:
    """Sign with a new key from now on. Old records still verify, and a running service follows."""
    with open_service(data) as service:
        typer.echo(f"New records are signed with the key {service.ledger.signing_key.rotate()}.")


def rebuild(data: DataOption = None) -> None:
    """Make the worklist and the recorded heads anew from the FHIR store."""
    with open_service(data) as service:
        typer.echo(f"The worklist has {service.case_records.rebuild()} cases from the store.")


def _verify_from_outside(data: Path | None, public_keys: list[Path], heads: Path) -> "Verification":
    from contextlib import closing

    from overread.ledger.keys import read_public_keys
    from overread.ledger.verification import read_heads, verify_store
    from overread.settings import load_settings
    from overread.store.opening import open_store

    keys = [key for path in public_keys for key in read_public_keys(path)]
    recorded = read_heads(heads)
    settings = load_settings(data=data)  # an auditor who reads a FHIR server has no data folder
    with closing(open_store(settings if settings.fhir_url else settings_with_data(data))) as store:
        return verify_store(store, keys, recorded)
