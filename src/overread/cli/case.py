"""``overread case``: the Collector's actions."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from overread.cli.common import DataOption, JsonOption, collector, open_service
from overread.cli.options import command_group
from overread.cli.show import print_case

if TYPE_CHECKING:
    from overread.domain.actions import Outcome
    from overread.domain.priors import AddedPrior
    from overread.service.actions import Act, Actions
    from overread.service.case_records import Case

PriorId = Annotated[str, typer.Argument(help="The prior's id, as `overread show` prints it.")]
Added = Annotated[str, typer.Argument(help="The record that added it, as `overread show` prints it.")]


@dataclass(frozen=True)
class Acting:
    case: Annotated[str, typer.Argument(help="Its id or the start of that, order number, or reference.")]
    note: Annotated[str, typer.Option(help="Why. It is kept in the record.")] = ""
    by: Annotated[str | None, typer.Option(metavar="NAME", help="Who acts; else this machine's user.")] = None
    seen: Annotated[
        str | None,
        typer.Option(metavar="RECORD", help="The newest record you saw; refuse if there is a newer."),
    ] = None
    data: DataOption = None
    as_json: JsonOption = False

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


@dataclass(frozen=True)
class Exam:
    date: Annotated[str | None, typer.Option(help="Such as 2024-03-12, 12.3.2024, 2024-03 or 2024.")] = None
    modality: Annotated[str | None, typer.Option(help="A DICOM code, if the words do not say.")] = None
    facility: Annotated[str | None, typer.Option(metavar="AE_TITLE")] = None
    place: Annotated[str | None, typer.Option(help="Words, if the facility is not in the directory.")] = None

    def named(self, description: str) -> "AddedPrior":
        """An option that is left out stays unset, and an empty one clears its field."""
        from overread.domain.priors import AddedPrior
        from overread.service.additions import typed_date

        given = {
            name: typed_date(value) if name == "date" else value or None
            for name, value in vars(self).items()
            if value is not None
        }
        return AddedPrior.model_validate({"description": description, **given})


def decide(acting: Acting, prior: PriorId, label: Literal["relevant", "not-relevant", "withdraw"]) -> None:
    """Give a prior its label, or withdraw the decision. A decision always wins."""
    decided = None if label == "withdraw" else label
    acting.run(lambda do, act, _: do.decide(act, prior, decided))


def rejudge(
    acting: Acting, prior: Annotated[str | None, typer.Argument(help="Left out for a document.")] = None
) -> None:
    """Ask the judge again about one prior, or the council about a document, with your --note."""
    acting.run(lambda do, act, _: do.rejudge(act, prior) if prior else do.rejudge_document(act))


def restore(
    acting: Acting,
    record: Annotated[str, typer.Argument(help="From `overread show CASE --history`.")],
    prior: Annotated[str | None, typer.Argument(help="Left out for a document.")] = None,
) -> None:
    """Make an older verdict, or an older review of a document, the active one."""

    def action(do: "Actions", act: "Act", found: "Case") -> "Case":
        older = found.entry(record).id
        return do.restore(act, prior, older) if prior else do.restore_document(act, older)

    acting.run(action)


def add_statement(
    acting: Acting,
    file: Annotated[Path, typer.Argument(help="CSV or xlsx: date, provider, procedure.")],
    replaces: Annotated[str | None, typer.Option(metavar="RECORD", help="The statement it replaces.")] = None,
) -> None:
    """Add the insurer's statement, and review the case again."""
    from overread.extract.text import read_bytes

    table, name = read_bytes(file), str(file)
    acting.run(lambda do, act, _: do.add_statement(act, table, name, replaces=replaces))


def omit_lines(
    acting: Acting, record: Added, lines: Annotated[list[int], typer.Argument(help="Counted from 1.")]
) -> None:
    """Leave wrong lines out of an added statement, and review the case again."""
    acting.run(lambda do, act, _: do.omit_lines(act, record, lines))


def add_prior(
    acting: Acting, exam: Exam, description: Annotated[str, typer.Argument(help="Such as 'CT hrudníku'.")]
) -> None:
    """Add a prior that nobody found, and review the case again."""
    acting.run(lambda do, act, _: do.add_prior(act, exam.named(description)))


def edit_prior(
    acting: Acting,
    exam: Exam,
    record: Added,
    description: Annotated[str, typer.Option(help="Which exam it was.")] = "",
) -> None:
    """Change an added prior, and review the case again. An empty option clears that field."""
    acting.run(lambda do, act, _: do.add_prior(act, exam.named(description), replaces=record))


def passage(
    acting: Acting,
    passage: Annotated[str, typer.Argument(help="Its id, as `overread show` prints it.")],
    action: Literal["add", "join", "dismiss"],
    prior: Annotated[str | None, typer.Argument(help="For join: the prior that it tells of.")] = None,
) -> None:
    """Make an unexplained passage a prior, join it to one, or dismiss it as telling of no exam."""

    def perform(do: "Actions", act: "Act", _: "Case") -> "Case":
        if action == "add":
            return do.add_prior(act, Exam().named(""), passage=passage)
        outcome: Outcome = "same-as" if action == "join" else "dismissed"
        return do.settle(act, "unexplained", passage, outcome, prior=prior)

    acting.run(perform)


def facility(
    acting: Acting,
    prior: PriorId,
    ae_title: Annotated[str | None, typer.Argument(help="Left out: the place is unknown.")] = None,
) -> None:
    """Correct a prior's facility, and review the case again."""
    acting.run(lambda do, act, _: do.correct_facility(act, prior, ae_title))


def settle(
    acting: Acting,
    item: Annotated[str, typer.Argument(help="The open item's kind, such as missing.")],
    subject: Annotated[str, typer.Argument(help="Its subject, as `overread show` prints it.")],
    outcome: Literal["received", "same-as", "unobtainable", "acknowledged", "dismissed", "reopened"],
    study: Annotated[str | None, typer.Option(help="For same-as: the ImagingStudy we hold.")] = None,
) -> None:
    """Settle an open item, with your reason in --note."""
    acting.run(lambda do, act, _: do.settle(act, item, subject, outcome, study))


def request(
    acting: Acting, prior: PriorId, text: Annotated[str, typer.Option(help="What you are sending.")]
) -> None:
    """Note that you are asking for a missing prior, which writes its Task. Nothing is sent."""
    acting.run(lambda do, act, _: do.request_images(act, prior, text))


def take_back(
    acting: Acting,
    records: Annotated[list[str] | None, typer.Argument(help="Left out: the newest action.")] = None,
) -> None:
    """Undo a decision, an addition, a settlement or a request. Its record stays in the history."""
    from overread.service.actions import last_action

    acting.run(lambda do, act, found: do.take_back(act, records or last_action(found)))


def take(
    acting: Acting, release: Annotated[bool, typer.Option("--release", help="Let the case go.")] = False
) -> None:
    """Take a case, so that colleagues see who has it."""
    acting.run(lambda do, act, _: do.take(act, taken=not release))


def rule(
    acting: Acting,
    finding: Annotated[str, typer.Argument(help="A finding's id, or `document` for all.")],
    label: Literal["defect", "no-defect", "withdraw"],
) -> None:
    """Rule on a document or one of its findings, or withdraw the ruling."""
    ruled = None if label == "withdraw" else label
    acting.run(lambda do, act, _: do.rule(act, finding, ruled))


app = command_group(
    "Act on a case as a Collector. Each action is a new record.",
    *(decide, rejudge, restore, add_statement, omit_lines, add_prior, edit_prior, passage),
    *(facility, settle, request, take_back, take, rule),
)
