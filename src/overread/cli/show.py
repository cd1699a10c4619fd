"""``overread show``: the cases, one case, or its traces."""

from typing import TYPE_CHECKING, Annotated

import typer

from overread.cli.common import DataOption, JsonOption, collector, console, open_service, print_json

if TYPE_CHECKING:
    from overread.service.case_records import Case
    from overread.service.runtime import Service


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
    from overread.cli.printing import print_cases, print_record, print_trace
    from overread.service.caller import Caller
    from overread.service.queries import Queries
    from overread.service.results import record_result, row_result
    from overread.service.worklist import Filter

    with open_service(data) as service:
        queries, who, language = Queries(service), Caller(collector(None)), service.settings.language
        found = queries.read_case(who, queries.resolve(case).id) if case is not None else None
        if found is None and as_json:
            for row in queries.rows(who, Filter()):
                print_json(row_result(row, language))
        elif found is None:
            print_cases(console(), queries.rows(who, Filter()), language)
        elif trace or record:
            for call in queries.traces(found, record):
                print_json(call.model_dump(mode="json")) if as_json else print_trace(console(), call)
        elif history:
            for entry in found.chain.entries:
                print_json(record_result(found, entry)) if as_json else print_record(console(), entry)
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
