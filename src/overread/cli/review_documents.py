"""``overread review documents``."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from overread.cli.common import DataOption, JsonOption, print_json
from overread.cli.output import STATES, Refusals, say
from overread.domain.errors import BadInput

if TYPE_CHECKING:
    from overread.documents.review import DocumentReviewer
    from overread.domain.documents import DocumentReview
    from overread.extract.json_values import Entry


def documents(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="JSON lines with id, pack, source and document.")
    ],
    pack: Annotated[
        str | None, typer.Option(metavar="NAME[@VERSION]|PATH", help="Use this pack for every line.")
    ] = None,
    mapping: Annotated[
        Path | None,
        typer.Option("--map", metavar="TOML", help="JMESPath expressions that find these in any other JSON."),
    ] = None,
    checks_only: Annotated[bool, typer.Option("--checks-only", help="Ask no model.")] = False,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check AI-written documents against their sources."""
    from overread.documents.mapping import ExportMapping
    from overread.documents.review import DocumentReviewer
    from overread.extract.json_values import each_case, read_json_values
    from overread.judges.model import Models
    from overread.search.library import Library
    from overread.settings import load_settings

    settings, cases = load_settings(data=data), ExportMapping.read(mapping).cases if mapping else each_case
    with Refusals() as refuse, closing(Models(settings)) as models, closing(Library(settings)) as library:
        reviewer = DocumentReviewer(settings, models, library)
        if pack:
            reviewer.catalogue.pack(pack)
        for entry in (entry for path in files for entry in cases(read_json_values(path))):
            try:
                review = _review(reviewer, entry, pack, checks_only)
            except BadInput as error:
                refuse(error)
                continue
            if as_json:
                print_json(review.public(settings.language))
            else:
                _show(review)


def _review(
    reviewer: "DocumentReviewer", entry: "Entry", pack: str | None, checks_only: bool
) -> "DocumentReview":
    from overread.documents.cases import read_case

    if entry.error:
        raise entry.error
    case = read_case(entry.value, entry.where, pack=pack)
    try:
        return reviewer.check_only(case) if checks_only else reviewer.review(case)
    except BadInput as error:
        raise BadInput(f"{entry.where}: {error}") from None


def _show(review: "DocumentReview") -> None:
    state = review.standing.state
    name, style = STATES[state]
    say(f"{review.id}: {name} ({review.pack}@{review.pack_version})", style)
    say(f"  {review.standing.reason.en}")
    if review.scores:
        say("  " + ", ".join(f"{name} {score}" for name, score in review.scores.items()))
    for finding in review.findings:
        place = f" [{finding.span[0]}:{finding.span[1]}]" if finding.span else ""
        say(f"  {finding.outcome} {finding.flag}{place}: {finding.evidence.en}")
    for vote in review.votes:
        say(f"  {vote.role} ({vote.judge.name}): {vote.verdict}")
    if state == "escalated":
        for claim in review.verified:
            say(f"  verified {claim.flag}: {claim.evidence.en if claim.evidence else claim.quote}", "dim")
    say()
