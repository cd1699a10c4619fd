"""``overread events``."""

from typing import TYPE_CHECKING, Annotated

import typer

from overread.cli.common import DataOption, JsonOption, collector, console, open_service, print_json
from overread.cli.options import command_group
from overread.domain.errors import BadInput

if TYPE_CHECKING:
    from overread.jobs.inbox import EventSummary

Limit = Annotated[int, typer.Option(min=1, max=100_000, help="How many, newest first.")]
Problems = Annotated[bool, typer.Option("--problems", help="Only those that were refused or have failed.")]


def _by_default(
    context: typer.Context,
    data: DataOption = None,
    problems: Problems = False,
    limit: Limit = 50,
    as_json: JsonOption = False,
) -> None:
    if context.invoked_subcommand is None:
        list_(data, problems, limit, as_json)
    elif data or as_json:
        raise BadInput(f"put the options after `{context.invoked_subcommand}`")


def list_(
    data: DataOption = None, problems: Problems = False, limit: Limit = 50, as_json: JsonOption = False
) -> None:
    """List the newest events."""
    from rich.table import Table

    from overread.jobs.inbox import Inbox

    with open_service(data) as service:
        inbox, zone = Inbox(service), service.settings.timezone
        events = inbox.problems(limit=limit) if problems else inbox.events(limit=limit)
    if as_json:
        for event in events:
            print_json(event.model_dump(mode="json"))
        return
    table = Table("Event", "Received", "By", "What", "State", "Cause or cases", box=None)
    for event in events:
        received = f"{event.received.astimezone(zone):%Y-%m-%d %H:%M:%S}"
        table.add_row(str(event.id), received, event.route, event.label, event.state, _end(event))
    console().print(table if events else "There are none.")


def show(event: int, data: DataOption = None, as_json: JsonOption = False) -> None:
    """Show one event, with the message if it was refused. That holds patient data."""
    from overread.extract.text import guess_encoding
    from overread.jobs.inbox import Inbox

    with open_service(data) as service:
        inbox = Inbox(service)
        summary, content = inbox.event(event), inbox.content(event, collector(None))
    text = content.decode(guess_encoding(content), "replace")
    if as_json:
        print_json(summary.model_dump(mode="json") | {"content": text})
        return
    print(f"{summary.label}, by {summary.route} from {summary.sender}: {summary.state}\n{_end(summary)}")
    for line in text.splitlines():
        # A sender's control characters must not reach the terminal.
        print("".join(char if char.isprintable() else repr(char)[1:-1] for char in line))


def retry(
    events: Annotated[list[int] | None, typer.Argument(metavar="[EVENT]...")] = None,
    cases: Annotated[list[str] | None, typer.Option("--case", help="A case's id or order number.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every failed event and case.")] = False,
    by: Annotated[str | None, typer.Option(help="Your name, for the audit.")] = None,
    data: DataOption = None,
) -> None:
    """Try failed events or cases again. The running service does the work."""
    from overread.intake import receiving
    from overread.jobs.inbox import Inbox
    from overread.service.caller import Caller
    from overread.service.queries import Queries
    from overread.service.worklist import Filter

    if not (events or cases or everything):
        raise BadInput("name an event, or give --case or --all")
    with open_service(data) as service:
        inbox = Inbox(service)
        queries = Queries(service)
        rows = [queries.resolve(name) for name in cases or ()]
        rows += queries.rows(Caller(collector(by)), Filter(states=["failed"])) if everything else []
        for row in rows:
            print(f"Case {inbox.retry_case(row.id, collector(by)).id} is queued.")
        failed = inbox.events(["failed"], limit=100_000) if everything else []
        for event in (*(events or ()), *(one.id for one in failed)):
            print(f"Event {receiving.retry(inbox, event).id} is queued.")


def _end(event: "EventSummary") -> str:
    return event.cause or " ".join(event.cases)


app = command_group("What has come in, and what became of it.", list_, show, retry, no_args_is_help=False)
app.callback(invoke_without_command=True)(_by_default)
