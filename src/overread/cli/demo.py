"""``overread demo``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from overread.cli.common import console

if TYPE_CHECKING:
    from overread.demo.running import Demo

USUAL_DATA = Path("overread-demo")


def demo(
    once: Annotated[bool, typer.Option("--once", help="Print the reviews and stop.")] = False,
    language: Annotated[
        Literal["cs", "en"] | None, typer.Option(help="Of the verdicts. English otherwise.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help=f"Where it keeps your work. ./{USUAL_DATA} otherwise.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Delete the demo's data and start over.")] = False,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="For HTTP. 8080 if it is free.")] = None,
    mllp_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="For HL7 v2. 2575 if it is free.")
    ] = None,
) -> None:
    """Run the service on a sample hospital. It needs no key, and touches no store of yours."""
    _say("Starting Overread on the sample hospital. All its patients are synthetic.")
    from overread.demo.running import run_demo
    from overread.settings import load_settings

    data = data or (None if once else USUAL_DATA)
    with run_demo(load_settings(language=language), data, port, mllp_port, fresh=fresh) as running:
        settings, library = running.service.settings, running.service.library
        orders, documents = len(running.sample.visits), running.documents
        _say(
            f"Resuming your work in {data}. `overread demo --fresh` starts over.\n"
            if running.resumed
            else f"Reviewing {orders} orders and bookings (HL7 v2) and {documents} AI-written documents.\n"
        )
        if not running.review_sample():
            return
        _print_reviews(running)
        _say(f"Judge: {settings.model or 'built-in (set OVERREAD_MODEL to use a language model)'}")
        if once:
            _say(f"Search is {running.settled_search_mode() or library.mode()}")
            return
        _say(f"Search is {(mode := library.mode())}")
        _say(f"HL7 v2 (MLLP): port {running.server.mllp_port}. Data folder: {settings.data}")
        _say(
            f"\nOpen the Collector's view, signed in (Ctrl-C stops; your work is kept):\n\n  {running.link}\n"
        )
        settled = running.settled_search_mode()
        if settled and settled.startswith("lexical") and settled != mode:
            _say(f"Search is {settled}")
        running.server.wait()


def _print_reviews(running: "Demo") -> None:
    from overread.cli.printing import print_cases
    from overread.cli.show import print_case
    from overread.demo.running import COLLECTOR
    from overread.service.caller import Caller
    from overread.service.queries import Queries
    from overread.service.worklist import Filter

    service = running.service
    queries, who = Queries(service), Caller(COLLECTOR)
    rows = list(queries.rows(who, Filter()))
    print_cases(console(), rows, service.settings.language)
    _say("")
    first = running.sample.visits[0].trigger.order
    for row in (row for row in rows if row.order == first):
        print_case(service, queries.inspect(who, row.id))


def _say(text: str) -> None:
    print(text, flush=True)  # not through rich, which would break the link across lines
