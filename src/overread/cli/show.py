"""``overread show``: the cases, one case, or its traces."""

from typing import TYPE_CHECKING, Annotated

import typer

from overread.cli.common import DataOption, JsonOption, collector, console, open_service, print_json

if TYPE_CHECKING:
    from overread.service.case_records import Case
    from overread.service.runtime import Service


def register(app: typer.Typer) -> None:
    app.command()(show)


def show(
    case: Annotated[
        str | None,
        typer.Argument(
            help="A case's id or its start, an order number, or a reference. Left out: list the cases."
        ),
    ] = None,
    trace: Annotated[bool, typer.Option("--trace", help="Print what the judges were given and did.")] = False,
    history: Annotated[bool, typer.Option("--history", help="List the case's records.")] = False,
    record: Annotated[str | None, typer.Option(metavar="ID", help="Print the traces of this record.")] = None,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the list of cases, one case in full, or its traces."""
    from overread.service.caller import Caller
    from overread.service.queries import Queries

    with open_service(data) as service:
        if case is None:
            _print_list(service, as_json)
            return
        queries = Queries(service)
        found = queries.read_case(Caller(collector(None)), queries.resolve(case).id)
        if trace or record:
            _print_traces(service, found, record, as_json)
        elif history:
            _print_history(found, as_json)
        else:
            print_case(service, found, as_json=as_json, in_full=True)


def print_case(service: "Service", case: "Case", *, as_json: bool = False, in_full: bool = False) -> None:
    from overread.cli.printing import print_cases, print_corrections, print_document, print_priors
    from overread.domain.chart import Patient
    from overread.service.bundles import BundleReview
    from overread.service.results import case_result

    language, row, priors = service.settings.language, case.row, case.active.priors
    if as_json:
        print_json(case_result(case, language))
        return
    if row.standing is None or row.state != row.standing.state:
        print_cases(console(), [row], language)
    if priors:
        patient = Patient(reference=row.patient or "", name=row.patient_name)
        shown = BundleReview(patient, priors.review, priors.priors, priors.standing, case=case.id)
        print_priors(console(), shown, language, in_full=in_full)
        print_corrections(console(), case.active)
    elif case.active.document:
        print_document(console(), row, case.active.document, language)


def _print_list(service: "Service", as_json: bool) -> None:
    from overread.cli.printing import print_cases
    from overread.service.caller import Caller
    from overread.service.queries import Queries
    from overread.service.results import row_result
    from overread.service.worklist import Filter

    rows = Queries(service).rows(Caller(collector(None)), Filter())
    if as_json:
        for row in rows:
            print_json(row_result(row, service.settings.language))
    else:
        print_cases(console(), rows, service.settings.language)


def _print_traces(service: "Service", case: "Case", record: str | None, as_json: bool) -> None:
    from overread.cli.printing import print_trace
    from overread.service.queries import Queries

    active = case.active.priors or case.active.document
    if record:
        traces = case.entry(record).traces()
    else:
        traces = Queries(service).traces_behind(case) + (case.entry(active.record).traces() if active else [])
    for trace in traces:
        if as_json:
            print_json(trace.model_dump(mode="json"))
        else:
            print_trace(console(), trace)


def _print_history(case: "Case", as_json: bool) -> None:
    from overread.cli.printing import plain
    from overread.service.results import record_result

    for entry in case.chain.entries:
        one = entry.record
        if as_json:
            print_json(record_result(entry))
        else:
            when = f"{one.created:%Y-%m-%d %H:%M}"
            line = (
                f"{one.sequence:>3} {entry.id[:12]} {when} {one.body.kind:<17} {one.author.name} {one.note}"
            )
            console().print(plain(line))
