"""``overread token``: make, list and revoke bearer tokens."""

import sys
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from overread.cli.common import DataOption, console, settings_with_data
from overread.domain.errors import BadInput

if TYPE_CHECKING:
    from overread.service.tokens import Token

MAX_DAYS = 36_500


def token(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="Who will use it. Records name them as the author.")
    ] = None,
    role: Annotated[
        Literal["collector", "reader", "auditor", "system", "admin"] | None,
        typer.Option(
            help="A collector acts, a reader looks, an auditor uses /fhir, a system sends events, "
            "an admin sets up."
        ),
    ] = None,
    days: Annotated[float | None, typer.Option(help="Let it expire after this many days.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the tokens, without their secrets.")] = False,
    revoke: Annotated[
        str | None, typer.Option(metavar="NAME|ID", help="Revoke one token, or all of one name.")
    ] = None,
    data: DataOption = None,
) -> None:
    """Print a new bearer token. It cannot be shown again."""
    from overread.service.tokens import open_tokens

    if [name is not None, listing, revoke is not None].count(True) != 1:
        raise BadInput("give NAME with --role, or --list, or --revoke")
    if name is not None and role is None:
        raise BadInput("say what the token may do: --role collector, reader, auditor, system or admin")
    if days is not None and not 0 < days <= MAX_DAYS:
        raise BadInput(f"--days must be above 0 and at most {MAX_DAYS:,}")
    with open_tokens(settings_with_data(data, may_start=name is not None)) as tokens:
        if name is not None and role is not None:
            print(tokens.create(name, role, lifetime=timedelta(days=days) if days else None))
            if sys.stdout.isatty():
                where = (
                    "Paste it on the sign-in page, or send" if role not in ("auditor", "system") else "Send"
                )
                print(f"{where} it as `Authorization: Bearer`. It is not shown again.", file=sys.stderr)
        elif revoke is not None:
            print(f"Tokens revoked: {tokens.revoke(revoke)}")
        else:
            _print_list(tokens.list())


def _print_list(tokens: "list[Token]") -> None:
    from rich.table import Table

    table = Table("Id", "Name", "Role", "Created", "Expires", "State", box=None)
    for one in tokens:
        state = "valid" if one.valid else "revoked" if one.revoked else "expired"
        expires = f"{one.expires:%Y-%m-%d}" if one.expires else "never"
        table.add_row(one.id, one.name, one.role, f"{one.created:%Y-%m-%d}", expires, state)
    console().print(table)
