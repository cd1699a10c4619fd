"""``overread mcp``."""

from typing import Annotated

import typer

from overread.cli.common import DataOption, collector, open_service


def mcp(
    by: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Whom the audit trail names. This machine's user otherwise."),
    ] = None,
    patient: Annotated[str | None, typer.Option(metavar="ID", help="Reach only this patient.")] = None,
    data: DataOption = None,
) -> None:
    """Give an outside agent Overread's tools, as an MCP server on standard input and output."""
    import anyio

    from overread.mcp.server import serve_stdio
    from overread.server.logs import log_as_json
    from overread.service.assistant.tools import Tools
    from overread.service.caller import Caller

    log_as_json("warning")  # a client keeps our standard error in its own log
    with open_service(data, judging=True) as service:
        tools = Tools(service, Caller(collector(by)), service.settings.language, "MCP")
        if patient is not None:
            tools = tools.only_for(
                tools.queries.patient(f"Patient/{patient.removeprefix('Patient/')}").references
            )
        anyio.run(serve_stdio, tools)
