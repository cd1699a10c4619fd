"""``overread doctor``."""

import typer

from overread.cli.common import DataOption, JsonOption, print_json, settings_with_data


def doctor(data: DataOption = None, as_json: JsonOption = False) -> None:
    """Try the store, the model, the guideline and the data folder, and say what to fix. Exit 1 if any."""
    from overread.server.doctor import examine

    faults = 0
    for topic, check in examine(settings_with_data(data, may_start=True)):
        faults += not check.ok
        if as_json:
            print_json({"topic": topic} | check._asdict())
        else:
            print(f"{'ok' if check.ok else 'FIX':4}{topic:12}{check.what}", flush=True)
            if check.fix:
                print(f"{'':16}{check.fix}")
    if faults:
        raise typer.Exit(1)
