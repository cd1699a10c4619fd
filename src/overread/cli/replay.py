"""``overread replay``: whether a stored outcome still holds."""

from typing import TYPE_CHECKING, Annotated

import typer

from overread.cli.common import DataOption, JsonOption, collector, complain, open_service, print_json
from overread.cli.output import say
from overread.domain.errors import BadInput, NotFound, StoreRefused

if TYPE_CHECKING:
    from overread.evaluation.replay import Replay


def replay(
    cases: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CASE]...", help="A case's id, order number or reference. Left out: all."),
    ] = None,
    record: Annotated[
        str | None, typer.Option(metavar="ID", help="This review or re-judge, not those that are active.")
    ] = None,
    pack: Annotated[
        str | None, typer.Option(metavar="NAME[@VERSION]|PATH", help="Check documents with this pack.")
    ] = None,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Validate and check stored traces again, with no model call. Exit 1 if an outcome changes."""
    from overread.evaluation import replay as replaying
    from overread.service.caller import Caller
    from overread.service.queries import Queries
    from overread.service.worklist import Filter

    if record and len(cases or ()) != 1:
        raise BadInput("--record needs the one case that it belongs to")
    held = lost = 0
    with open_service(data) as service:
        if pack:
            service.documents.reviewer.catalogue.pack(pack)
        queries, who = Queries(service), Caller(collector(None))
        rows = map(queries.resolve, cases) if cases else queries.rows(who, Filter())
        for id in [row.id for row in rows if cases or row.head]:
            case = queries.read_case(who, id)
            entries = [case.entry(record)] if record else replaying.standing_records(case)
            if case.chain.damage:
                complain(BadInput(f"case {id}: its chain is damaged; run `overread ledger verify`"))
                lost += 1
            elif cases and not entries:
                raise NotFound(f"case {id} has no review to replay")
            for entry in entries:
                try:
                    result = replaying.replay(service, case, entry, pack)
                except (BadInput, NotFound, StoreRefused) as error:
                    if record:
                        raise
                    complain(BadInput(f"case {id} cannot be replayed: {error}"))
                    lost += 1
                    continue
                held, lost = held + result.holds, lost + (not result.holds)
                _print(result, as_json)
    if not as_json:
        say(f"Outcomes that still hold: {held:,} of {held + lost:,}. No model was called.")
    if lost:
        raise typer.Exit(1)


def _print(result: "Replay", as_json: bool) -> None:
    if as_json:
        print_json(result.model_dump())
        return
    outcome = (
        f"holds ({result.after})" if result.holds else f"does not hold ({result.before} → {result.after})"
    )
    heading = f"{result.case} {result.kind} {result.record[:12]} by {result.judge}: {outcome}"
    say(heading, "" if result.holds else "bold red")
    for lines, style in ((result.differences, ""), (result.changed, "yellow"), (result.notes, "dim")):
        for line in lines:
            say(f"  {line}", style)
