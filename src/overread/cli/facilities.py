"""``overread facilities``: load the facility directory, list it, and try a phrase against it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from overread.cli.common import DEFAULT_DATA, DataOption, JsonOption, console, print_json, settings_with_data
from overread.cli.options import command_group
from overread.domain.errors import NotFound

if TYPE_CHECKING:
    from overread.domain.chart import Facility
    from overread.priors.directory import Directory

FacilitiesOption = Annotated[
    Path | None,
    typer.Option("--facilities", metavar="FILE", help="Use this CSV or xlsx, not the loaded one."),
]


def load(
    file: Annotated[
        Path, typer.Argument(help="CSV or xlsx: AE title, name, city, aliases, contacts, IČZ, IČP.")
    ],
    data: DataOption = None,
) -> None:
    """Check a directory and put it in the data folder, in place of the last one."""
    from overread.priors.directory import read_directory_file, save_directory

    directory, settings = read_directory_file(file), settings_with_data(data, may_start=True)
    save_directory(directory, settings.data or DEFAULT_DATA)
    print(f"Facilities loaded into {settings.data}: {len(directory.facilities)}")
    if settings.facilities:
        console(stderr=True).print(
            f"The setting `facilities` is in force, so reviews use {settings.facilities}."
        )
    if settings.own_facility and not directory.get(settings.own_facility):
        console(stderr=True).print(f"Our own facility, {settings.own_facility}, is not among them.")


def list_(data: DataOption = None, facilities: FacilitiesOption = None, as_json: JsonOption = False) -> None:
    """Show the directory as Overread read it."""
    directory = _directory(data, facilities)
    if not as_json:
        _print_table(directory.facilities)
        return
    for facility in directory.facilities:
        print_json(facility.model_dump())


def match(
    place: Annotated[str, typer.Argument(help='Words from a report, such as "v Motole".')],
    data: DataOption = None,
    facilities: FacilitiesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the shortlist for a place, and what the built-in judge picks from it."""
    from overread.priors.places import names_our_own, pick_facility
    from overread.settings import load_settings

    shortlist = _directory(data, facilities).shortlist(place)
    own = names_our_own(place)
    pick = load_settings().own_facility if own else pick_facility(place, shortlist)
    if as_json:
        print_json({"place": place, "facility": pick, "shortlist": [found.ae_title for found in shortlist]})
        return
    print(f"Facility: {pick or 'none'}" + (" (the words mean our own)" if own else ""))
    if shortlist and not own:
        _print_table(shortlist)


def _directory(data: Path | None, facilities: Path | None) -> "Directory":
    from overread.priors.directory import load_directory
    from overread.settings import load_settings

    settings = load_settings(data=data, facilities=facilities)
    settings = settings.model_copy(update={"data": settings.data or DEFAULT_DATA})
    directory = load_directory(settings)
    if not directory.facilities:
        raise NotFound(f"no facility directory in {settings.data}; run `overread facilities load FILE`")
    return directory


def _print_table(facilities: Sequence["Facility"]) -> None:
    from rich.table import Column, Table

    others = (
        Column(heading, overflow="fold") for heading in ("Name", "City", "Aliases", "IČZ, IČP", "Contact")
    )
    table = Table(Column("AE title", no_wrap=True), *others, box=None)
    for facility in facilities:
        contact = facility.email or facility.phone or facility.contact
        aliases, numbers = ", ".join(facility.aliases), ", ".join(facility.icz + facility.icp)
        table.add_row(facility.ae_title, facility.name, facility.city, aliases, numbers, contact)
    console().print(table)


app = command_group("The directory of facilities that images can be asked from.", load, list_, match)
