"""The ``overread`` command.

Command modules import the rest of Overread inside their functions, so that ``--help`` is quick.
"""

import gc
import sys

import typer

from overread.cli import (
    case,
    demo,
    doctor,
    evaluate,
    events,
    facilities,
    guideline,
    init,
    learn,
    ledger,
    load,
    mcp,
    replay,
    review,
    serve,
    show,
    token,
)
from overread.cli.common import complain, exit_code
from overread.domain.errors import OverreadError

_NEW_OBJECTS_A_COLLECTION = 20_000


def build() -> typer.Typer:
    app = typer.Typer(
        help="Second readings beside a FHIR R4 store: prior imaging, and AI-written documents.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # its tracebacks print local variables, which hold patient text
    )
    for command in (
        demo.demo, init.init, show.show, serve.serve, load.load, load.erase, token.token, doctor.doctor,
        learn.learn, replay.replay, mcp.mcp,
    ):  # fmt: skip
        app.command()(command)
    groups = {
        "review": review, "facilities": facilities, "guideline": guideline, "case": case, "events": events,
        "ledger": ledger, "eval": evaluate,
    }  # fmt: skip
    for name, module in groups.items():
        app.add_typer(module.app, name=name)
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
