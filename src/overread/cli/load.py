"""``overread load`` and ``overread erase``."""

import sys
import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from overread.cli.common import DataOption, JsonOption, collector, complain, open_service, print_json

_PROGRESS_SECONDS = 5


def load(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="HL7 v2, DASTA 4, FHIR JSON or NDJSON; or folders of them."),
    ],
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Load patients' history. After a stop, the same command goes on where it was."""
    from overread.intake.history import Load, Place

    in_folders: Counter[str] = Counter()
    with open_service(data, may_start=True) as service:
        job = Load(service, files, complain)
        if job.start != Place():
            print(
                f"Going on from file {job.start.file + 1:,}, after {job.start.item:,} items.", file=sys.stderr
            )
        shown = time.monotonic()
        for finished in job.run():
            for path, counts in finished:
                if as_json:
                    print_json({"file": str(path), "loaded": counts.total(), "types": counts})
                elif path in files:
                    print(f"{path}: loaded {_kinds(counts)}")
                else:
                    in_folders += counts
            if time.monotonic() - shown >= _PROGRESS_SECONDS and job.total_bytes:
                shown, share = time.monotonic(), job.read_bytes / job.total_bytes
                print(f"{share:.0%} of {job.total_bytes / 1e6:,.1f} MB", file=sys.stderr)
    if not as_json and (folders := [str(path) for path in files if path.is_dir()]):
        print(f"{', '.join(folders)}: loaded {_kinds(in_folders)}")
    if job.errors:
        raise typer.Exit(2)


def erase(
    number: Annotated[str, typer.Argument(help="One of the patient's numbers, as in PID-3.")],
    authority: Annotated[
        str | None, typer.Option(help="Its assigning authority, if several have it.")
    ] = None,
    cancel_cases: Annotated[bool, typer.Option("--cancel-cases", help="Cancel their open cases.")] = False,
    by: Annotated[str | None, typer.Option(help="Your name, for the audit.")] = None,
    data: DataOption = None,
) -> None:
    """Erase our copy of what HL7 and DASTA have said about one patient. The ledger's records stay."""
    from overread.jobs.problems import forget_patient
    from overread.service import erasing

    with open_service(data) as service:
        family = service.identities.with_number(number, authority)
        entries = erasing.erase(service, family, collector(by), cancel_cases=cancel_cases)
        messages = forget_patient(service, family)
    print(f"Erased the patient, {entries:,} reports and diagnoses, and {messages:,} kept messages.")


def _kinds(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common()) or "nothing"
