"""What the commands share: options, settings, and how they print."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from overread.domain.errors import BadInput, NotFound, OverreadError

if TYPE_CHECKING:
    from rich.console import Console

    from overread.domain.actions import Author
    from overread.service.runtime import Service
    from overread.settings import Settings

DEFAULT_DATA = Path("overread-data")

DataOption = Annotated[Path | None, typer.Option("--data", metavar="DIR", help="The data folder.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line and nothing else.")]


def settings_with_data(data: Path | None, *, may_start: bool = False, **flags: Any) -> "Settings":
    """The settings of a command that needs a data folder, which is ``./overread-data`` unless named.

    Only a command that can be a site's first step ``may_start`` a folder.
    """
    from overread.cli.data_folder import start_if_new
    from overread.settings import load_settings

    settings = load_settings(data=data, **flags)
    folder = settings.data or DEFAULT_DATA
    if not (may_start or folder.is_dir()):
        raise BadInput(f"{folder}: there is no such data folder; name it with --data")
    start_if_new(folder)
    return settings.model_copy(update={"data": folder})


def open_service(data: Path | None, *, judging: bool = False, may_start: bool = False) -> "Service":
    """The service over a data folder that exists, unless it ``may_start`` one.

    Unless it is for ``judging`` it has no model, so that an auditor needs no model's key.
    """
    from overread.service.runtime import Service

    settings = settings_with_data(data, may_start=may_start)
    return Service(settings if judging else settings.model_copy(update={"model": None, "council": ()}))


def collector(name: str | None) -> "Author":
    """Who acts from the command line: as named, or else the user of this machine."""
    import getpass

    from overread.domain.actions import Author

    try:
        return Author(name=name or getpass.getuser())
    except (KeyError, OSError):  # a container's user need not have a name
        return Author(name="command line")


def console(*, stderr: bool = False) -> "Console":
    """A console on which users' text stays text: brackets are never markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_json(value: Any) -> None:
    # ASCII is right under every terminal's encoding, and no reader splits a line inside it.
    print(json.dumps(value), flush=True)


def complain(error: OverreadError) -> None:
    print(f"overread: {error}", file=sys.stderr)


def exit_code(error: OverreadError) -> int:
    return 2 if isinstance(error, BadInput | NotFound) else 1
