"""``overread serve``."""

from typing import Annotated

import typer

from overread.cli.common import DataOption, settings_with_data


def serve(
    data: DataOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For HTTP. 0 picks a free one.")] = 8080,
    mllp_port: Annotated[int, typer.Option(min=0, max=65535, help="For HL7 v2 over MLLP.")] = 2575,
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for all.")] = "127.0.0.1",
    mllp_local_until_allowed: Annotated[
        bool,
        typer.Option(
            "--mllp-local-until-allowed",
            help="Keep MLLP on 127.0.0.1 until mllp_allow or mllp_tls_client_ca names its senders.",
        ),
    ] = False,
) -> None:
    """Run the service: take orders, review them, and serve the worklist and the API."""
    import gc

    gc.disable()  # importing makes no garbage, and looking for it takes a tenth of the start
    from overread.server.logs import log_as_json
    from overread.server.process import running
    from overread.server.server import Server

    gc.freeze()
    gc.enable()
    log_as_json("warning")  # reading the settings may already have something to say
    settings = settings_with_data(data, may_start=True)
    log_as_json(settings.log_level)
    mllp_host = "127.0.0.1" if mllp_local_until_allowed and not settings.names_mllp_senders else host
    with running(Server(settings, host=host, port=port, mllp_port=mllp_port, mllp_host=mllp_host)) as server:
        # The log is on standard error, for machines. This is for the person who started it.
        address = (settings.public_url or server.url).removesuffix("/")
        print(f"Overread is at {address} (HL7 v2 on {mllp_host}, port {server.mllp_port}). Ctrl-C stops it.")
        print(
            f"Sign in with a token: overread token NAME --role collector --data {settings.data}", flush=True
        )
        server.wait()
