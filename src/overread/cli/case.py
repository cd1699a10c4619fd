"""``overread case``: the Collector's actions."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from overread.cli.common import DataOption, JsonOption, collector, open_service
from overread.cli.show import print_case

if TYPE_CHECKING:
    from overread.domain.actions import Outcome
    from overread.domain.priors import AddedPrior
    from overread.service.actions import Act, Actions
    from overread.service.case_records import Case

CaseName = Annotated[str, typer.Argument(help="Its id or the start of that, order number, or reference.")]
PriorId = Annotated[str, typer.Argument(help="The prior's id, as `overread show` prints it.")]
Added = Annotated[str, typer.Argument(help="The record that added it, as `overread show` prints it.")]
Date = Annotated[str | None, typer.Option(help="Such as 2024-03-12, 12.3.2024, 2024-03 or 2024.")]
Modality = Annotated[str | None, typer.Option(help="A DICOM code, if the words do not say.")]
Facility = Annotated[str | None, typer.Option(metavar="AE_TITLE")]
Place = Annotated[str | None, typer.Option(help="Words, if the facility is not in the directory.")]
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
        omit_lines,
        add_prior,
        edit_prior,
        passage,
        facility,
        settle,
        request,
        take_back,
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
        from overread.service.caller import Caller
        from overread.service.queries import Queries
        from overread.service.worklist import Filter

        with open_service(self.data, judging=True) as service:
            queries, who = Queries(service), Caller(collector(self.by))
            case = queries.inspect(who, queries.resolve(self.case).id)
            seen = case.entry(self.seen).id if self.seen else case.head
            case = action(service.actions, Act(case.id, seen, who.author, self.note), case)
            # No service need be running, and a dismissed passage reaches the patient's other cases.
            rows = queries.rows(who, Filter(patients=[case.row.patient or ""]))
            for row in [row for row in rows if row.progress.due]:
                reviewed = service.review(row.id).case
                case = reviewed if row.id == case.id else case
            print_case(service, case, as_json=self.as_json)


def _typed_prior(description: str, **options: str | None) -> "AddedPrior":
    """An option that is left out stays unset, and an empty one clears its field."""
    from overread.domain.priors import AddedPrior
    from overread.service.additions import typed_date

    given = {
        name: typed_date(value) if name == "date" else value or None
        for name, value in options.items()
        if value is not None
    }
    return AddedPrior.model_validate({"description": description, **given})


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
    replaces: Annotated[str | None, typer.Option(metavar="RECORD", help="The statement it replaces.")] = None,
    note: Note = "", by: By = None, seen: Seen = None, data: DataOption = None, as_json: JsonOption = False,
) -> None:
    """Add the insurer's statement, and review the case again."""
    from overread.extract.text import read_bytes

    table, name = read_bytes(file), str(file)
    _Acting(case, note, by, seen, data, as_json).run(
        lambda do, act, _: do.add_statement(act, table, name, replaces=replaces)
    )


def omit_lines(
    case: CaseName, record: Added, lines: Annotated[list[int], typer.Argument(help="Counted from 1.")],
    note: Note = "", by: By = None, seen: Seen = None, data: DataOption = None, as_json: JsonOption = False,
) -> None:
    """Leave wrong lines out of an added statement, and review the case again."""
    _Acting(case, note, by, seen, data, as_json).run(lambda do, act, _: do.omit_lines(act, record, lines))


def add_prior(
    case: CaseName, description: Annotated[str, typer.Argument(help="Such as 'CT hrudníku'.")],
    date: Date = None, modality: Modality = None, facility: Facility = None, place: Place = None,
    note: Note = "", by: By = None, seen: Seen = None, data: DataOption = None, as_json: JsonOption = False,
) -> None:
    """Add a prior that nobody found, and review the case again."""
    prior = _typed_prior(description, date=date, modality=modality, facility=facility, place=place)
    _Acting(case, note, by, seen, data, as_json).run(lambda do, act, _: do.add_prior(act, prior))


def edit_prior(
    case: CaseName, record: Added, description: Annotated[str, typer.Option(help="Which exam it was.")] = "",
    date: Date = None, modality: Modality = None, facility: Facility = None, place: Place = None,
    note: Note = "", by: By = None, seen: Seen = None, data: DataOption = None, as_json: JsonOption = False,
) -> None:
    """Change an added prior, and review the case again. An empty option clears that field."""
    prior = _typed_prior(description, date=date, modality=modality, facility=facility, place=place)
    _Acting(case, note, by, seen, data, as_json).run(
        lambda do, act, _: do.add_prior(act, prior, replaces=record)
    )


def passage(
    case: CaseName, passage: Annotated[str, typer.Argument(help="Its id, as `overread show` prints it.")],
    action: Literal["add", "join", "dismiss"],
    prior: Annotated[str | None, typer.Argument(help="For join: the prior that it tells of.")] = None,
    note: Note = "", by: By = None, seen: Seen = None, data: DataOption = None, as_json: JsonOption = False,
) -> None:
    """Make an unexplained passage a prior, join it to one, or dismiss it as telling of no exam."""
    def perform(do: "Actions", act: "Act", _: "Case") -> "Case":
        if action == "add":
            return do.add_prior(act, _typed_prior(""), passage=passage)
        outcome: Outcome = "same-as" if action == "join" else "dismissed"
        return do.settle(act, "unexplained", passage, outcome, prior=prior)

    _Acting(case, note, by, seen, data, as_json).run(perform)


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
    case: CaseName, item: Annotated[str, typer.Argument(help="The open item's kind, such as missing.")],
    subject: Annotated[str, typer.Argument(help="Its subject, as `overread show` prints it.")],
    outcome: Literal["received", "same-as", "unobtainable", "acknowledged", "dismissed", "reopened"],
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


def take_back(
    case: CaseName,
    records: Annotated[list[str] | None, typer.Argument(help="Left out: the newest action.")] = None,
    note: Note = "", by: By = None, seen: Seen = None, data: DataOption = None, as_json: JsonOption = False,
) -> None:
    """Undo a decision, an addition, a settlement or a request. Its record stays in the history."""
    from overread.service.actions import last_action

    _Acting(case, note, by, seen, data, as_json).run(
        lambda do, act, found: do.take_back(act, records or last_action(found))
    )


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
