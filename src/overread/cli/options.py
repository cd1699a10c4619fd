"""Groups of commands, and options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any

import typer

Command = Callable[..., None]


def command_group(help: str, *commands: Command, **settings: Any) -> typer.Typer:
    """A command is named after its function: ``take_back`` is ``take-back``, and ``list_`` is ``list``."""
    settings.setdefault("no_args_is_help", True)
    group = typer.Typer(help=help, **settings)
    for command in commands:
        group.command(command.__name__.rstrip("_").replace("_", "-"))(_with_shared_options(command))
    return group


def _with_shared_options(command: Command) -> Command:
    """Typer cannot share options, so a parameter that is a dataclass stands for its fields."""
    own = inspect.signature(command).parameters.values()
    shared: dict[str, Any] = {one.name: one.annotation for one in own if is_dataclass(one.annotation)}

    @wraps(command)
    def run(**given: Any) -> None:
        for name, kind in shared.items():
            given[name] = kind(**{field.name: given.pop(field.name) for field in fields(kind)})
        command(**given)

    flat = [
        each.replace(kind=each.KEYWORD_ONLY)
        for one in own
        for each in (inspect.signature(one.annotation).parameters.values() if one.name in shared else [one])
    ]
    run.__annotations__ = {one.name: one.annotation for one in flat}
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    return run
