"""``overread case``: the Collector's actions."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from overread.cli.common import DataOption, JsonOption, collector, open_service
from overread.cli.show import print_case
from overread.domain.errors import BadInput

if TYPE_CHECKING:
    from overread.service.actions import Act, Actions
    from overread.service.case_records import Case

CaseName = Annotated[str, typer.Argument(help="Its id or the start of that, order number, or reference.")]
PriorId = Annotated[str, typer.Argument(help="The prior's id, as `overread show` prints it.")]
Note = Annotated[str, typer.Option("--note", help="Why. It is kept in the record.")]
By = Annotated[
    str | None, typer.Option("--by", metavar="NAME", help="Who acts; by default this machine's user.")
]
Seen = Annotated[
    str | None,
    typer.Option("--seen", metavar="RECORD", help="The newest record you saw; refuse if there is a newer."),
]


def register(app: typer.Typer) -> None:
    case = typer.Typer(
        help="Act on a case as a Collector. Each action is a new record.", no_args_is_help=True
    )
    for command in (
        decide,
        rejudge,
        restore,
        add_statement,
        add_prior,
        facility,
        settle,
        request,
        take,
        rule,
    ):
        case.command()(command)
    app.add_typer(case, name="case")


@dataclass(frozen=True)
class _Acting:
    case: str
    note: str
    by: str | None
    seen: str | None
    data: Path | None
    as_json: bool

    def run(self, action: "Callable[[Actions, Act, Case], Case]") -> None:
        from overread.service.actions import Act

        with open_service(self.data, judging=True) as service:
            case = service.case_records.load(service.worklist.resolve(self.case).id)
            seen = case.entry(self.seen).id if self.seen else case.head
            case = action(service.actions, Act(case.id, seen, collector(self.by), self.note), case)
            if case.row.state == "queued":  # no service need be running
                case = service.review(case.id).case
            print_case(service, case, as_json=self.as_json)


# fmt: off
def decide(
    case: CaseName, prior: PriorId, label: Literal["relevant", "not-relevant", "withdraw"],
    note: Note = "", by: By = None, seen: Seen = None, data: DataOption = None, as_json: JsonOption = False,
) -> None:
    """Give a prior its label, or withdraw the decision. A decision always wins."""
    decided = None if label == "withdraw" else label
    _Acting(case, note, by, seen, data, as_json).run(lambda do, act, _: do.decide(act, prior, decided))


def rejudge(
    case: CaseName, prior: Annotated[str | None, typer.Argument(help="Left out for a document.")] = None,
    note: Note = "", by: By = None, seen: Seen = None, data: DataOption = None, as_json: JsonOption = False,
) -> None:
    """Ask the judge again about one prior, or the council about a document, with your --note."""
    _Acting(case, note, by, seen, data, as_json).run(
        lambda do, act, _: do.rejudge(act, prior) if prior else do.rejudge_document(act)
    )


def restore(
    case: CaseName, record: Annotated[str, typer.Argument(help="From `overread show CASE --history`.")],
    prior: Annotated[str | None, typer.Argument(help="Left out for a document.")] = None,
    note: Note = "", by: By = None, seen: Seen = None, data: DataOption = None, as_json: JsonOption = False,
) -> None:
    """Make an older verdict, or an older review of a document, the active one."""
    def action(do: "Actions", act: "Act", found: "Case") -> "Case":
        older = found.entry(record).id
        return do.restore(act, prior, older) if prior else do.restore_document(act, older)

    _Acting(case, note, by, seen, data, as_json).run(action)


def add_statement(
    case: CaseName, file: Annotated[Path, typer.Argument(help="CSV or xlsx: date, provider, procedure.")],
    note: Note = "", by: By = None, seen: Seen = None, data: DataOption = None, as_json: JsonOption = False,
) -> None:
    """Add the insurer's statement, and review the case again."""
    from overread.extract.text import read_bytes

    table, name = read_bytes(file), str(file)
    _Acting(case, note, by, seen, data, as_json).run(lambda do, act, _: do.add_statement(act, table, name))


def add_prior(
    case: CaseName, description: Annotated[str, typer.Argument(help="Such as 'CT hrudníku'.")],
    date: Annotated[str | None, typer.Option(help="YYYY-MM-DD, YYYY-MM or YYYY.")] = None,
    modality: Annotated[str | None, typer.Option(help="A DICOM code, if the words do not say.")] = None,
    facility: Annotated[str | None, typer.Option(metavar="AE_TITLE")] = None,
    note: Note = "", by: By = None, seen: Seen = None, data: DataOption = None, as_json: JsonOption = False,
) -> None:
    """Add a prior that nobody found, and review the case again."""
    from overread.domain.dates import PartialDate
    from overread.domain.priors import AddedPrior

    try:
        day = PartialDate(date) if date else None
    except ValueError as error:
        raise BadInput(f"--date: {error}") from None
    prior = AddedPrior(description=description, modality=modality, date=day, facility=facility)
    _Acting(case, note, by, seen, data, as_json).run(lambda do, act, _: do.add_prior(act, prior))


def facility(
    case: CaseName, prior: PriorId,
    ae_title: Annotated[str | None, typer.Argument(help="Left out: the place is unknown.")] = None,
    note: Note = "", by: By = None, seen: Seen = None, data: DataOption = None, as_json: JsonOption = False,
) -> None:
    """Correct a prior's facility, and review the case again."""
    _Acting(case, note, by, seen, data, as_json).run(
        lambda do, act, _: do.correct_facility(act, prior, ae_title)
    )


def settle(
    case: CaseName, item: Literal["missing", "repeat", "unreadable", "mentions", "overlooked", "ledger"],
    subject: Annotated[str, typer.Argument(help="The prior's id, or the report's reference.")],
    outcome: Literal["received", "same-as", "unobtainable", "acknowledged", "reopened"],
    study: Annotated[str | None, typer.Option(help="For same-as: the ImagingStudy we hold.")] = None,
    note: Note = "", by: By = None, seen: Seen = None, data: DataOption = None, as_json: JsonOption = False,
) -> None:
    """Settle an open item, with your reason in --note."""
    _Acting(case, note, by, seen, data, as_json).run(
        lambda do, act, _: do.settle(act, item, subject, outcome, study)
    )


def request(
    case: CaseName, prior: PriorId, text: Annotated[str, typer.Option(help="What you are sending.")],
    note: Note = "", by: By = None, seen: Seen = None, data: DataOption = None, as_json: JsonOption = False,
) -> None:
    """Note that you are asking for a missing prior, which writes its Task. Nothing is sent."""
    _Acting(case, note, by, seen, data, as_json).run(lambda do, act, _: do.request_images(act, prior, text))


def take(
    case: CaseName, release: Annotated[bool, typer.Option("--release", help="Let the case go.")] = False,
    note: Note = "", by: By = None, seen: Seen = None, data: DataOption = None, as_json: JsonOption = False,
) -> None:
    """Take a case, so that colleagues see who has it."""
    _Acting(case, note, by, seen, data, as_json).run(lambda do, act, _: do.take(act, taken=not release))


def rule(
    case: CaseName, finding: Annotated[str, typer.Argument(help="A finding's id, or `document` for all.")],
    label: Literal["defect", "no-defect", "withdraw"],
    note: Note = "", by: By = None, seen: Seen = None, data: DataOption = None, as_json: JsonOption = False,
) -> None:
    """Rule on a document or one of its findings, or withdraw the ruling."""
    ruled = None if label == "withdraw" else label
    _Acting(case, note, by, seen, data, as_json).run(lambda do, act, _: do.rule(act, finding, ruled))
# fmt: on
