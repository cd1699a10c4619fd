"""The ``overread`` command.

Command modules import the rest of Overread inside their functions, so that ``--help`` is quick.
"""

import gc
import sys
from importlib import import_module

import typer

from overread.cli.common import complain, exit_code
from overread.domain.errors import OverreadError

_COMMANDS = (
    "demo", "init", "review", "show", "serve", "load", "facilities", "guideline", "case", "events",
    "token", "ledger", "doctor", "learn", "evaluate", "replay", "mcp",
)  # fmt: skip
_NEW_OBJECTS_A_COLLECTION = 20_000


def build() -> typer.Typer:
    app = typer.Typer(
        help="Second readings beside a FHIR R4 store: prior imaging, and AI-written documents.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # its tracebacks print local variables, which hold patient text
    )
    app.callback()(lambda: None)
    for name in _COMMANDS:
        import_module(f"overread.cli.{name}").register(app)
    return app


def main() -> None:
    # Start-up makes a million objects that all stay, and the usual threshold walks them again and again.
    gc.set_threshold(_NEW_OBJECTS_A_COLLECTION)
    try:
        build()()
    except OverreadError as error:
        complain(error)
        sys.exit(exit_code(error))
    finally:
        gc.freeze()  # spares the exit half a second of collecting
