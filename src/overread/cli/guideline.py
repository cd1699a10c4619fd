"""``overread guideline``: add, search, list and remove the guidelines that judges cite."""

import re
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from overread.cli.common import DataOption, JsonOption, print_json, settings_with_data
from overread.cli.options import command_group
from overread.cli.output import progress_bar, say
from overread.domain.errors import BadInput, NotFound

if TYPE_CHECKING:
    from overread.search.library import Library

LexicalOption = Annotated[bool, typer.Option("--lexical", help="Use words alone, without embeddings.")]


def add(
    source: Annotated[
        str,
        typer.Argument(metavar="PDF-or-URL", help="A PDF or text file, a URL, `modra-kniha` or `sample`."),
    ],
    data: DataOption = None,
    lexical: LexicalOption = False,
    as_json: JsonOption = False,
) -> None:
    """Index a guideline. Adding it again only makes the vectors that it lacks."""
    with _library(data, may_start=True) as library:
        with progress_bar(logged=True) as progress:
            added = library.guidelines.add(source, progress=progress, lexical=lexical)
        mode = _mode(library, lexical)
        samples = [guideline.id for guideline in library.guidelines.list() if guideline.sample]
    if as_json:
        print_json(added.model_dump() | mode)
        return
    say(f"{added.id}: {added.pages} pages, {added.chapters} chapters, {added.passages} passages.")
    say(f"Search is {mode['search']}: {mode['detail']}.")
    if samples and not added.sample:
        say(f"The sample is still searched too. To take it out: overread guideline remove {samples[0]}")


def search(
    words: Annotated[list[str], typer.Argument(metavar="QUERY...", help="Czech or English words.")],
    icd10: Annotated[
        list[str] | None, typer.Option("--icd10", metavar="CODE", help="Prefer this diagnosis's chapter.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=100, help="How many hits.")] = 5,
    data: DataOption = None,
    lexical: LexicalOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show the passages that a judge would get for a query."""
    from overread.search.terms import plain

    for code in icd10 or ():
        if not re.match(r"[A-Za-z]\d\d", code):
            raise BadInput(f"--icd10: {code!r} is not an ICD-10 code such as C34.1")
    with _library(data) as library:
        samples = {guideline.id: guideline.sample for guideline in library.guidelines.list()}
        if not samples:
            raise NotFound("this data folder has no guideline; add one with `overread guideline add`")
        if not lexical:
            with progress_bar(logged=True) as progress:
                library.guidelines.embed(progress)
        hits = library.guidelines.search(" ".join(words), icd10=icd10 or (), limit=limit, lexical=lexical)
        mode = _mode(library, lexical)
    # With --json, standard output holds the hits alone.
    say(f"Search is {mode['search']}: {mode['detail']}.", stderr=as_json)
    for rank, hit in enumerate(hits, 1):
        if as_json:
            print_json(hit.model_dump() | {"sample": samples.get(hit.source), "search": mode["search"]})
        else:
            warning = " (a sample, not clinical guidance)" if samples.get(hit.source) else ""
            say()
            say(f"{rank}. {hit.source}, page {hit.page}{warning}", style="bold")
            if hit.title:
                say(hit.title, style="dim")
            say(plain(hit.text))
    if not hits and not as_json:
        say("Nothing was found.")


def list_(data: DataOption = None, as_json: JsonOption = False) -> None:
    """List the guidelines in the data folder."""
    with _library(data) as library:
        guidelines = library.guidelines.list()
    for guideline in guidelines:
        if as_json:
            print_json(guideline.model_dump())
        else:
            vectors = f"vectors by {guideline.embedding_model}" if guideline.embedding_model else "no vectors"
            say(f"{guideline.id}  {guideline.title}", style="bold")
            say(f"  {guideline.pages} pages, {guideline.chapters} chapters, {vectors}")
    if not guidelines and not as_json:
        say("There is no guideline. Add one with `overread guideline add`.")


def remove(
    id: Annotated[str, typer.Argument(help="As `overread guideline list` shows it.")],
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Remove a guideline. Past citations keep their quote and page, but no longer open the file."""
    with _library(data) as library:
        removed = library.guidelines.remove(id)
    if as_json:
        print_json(removed.model_dump())
    else:
        say(f"Removed {removed.id}.")


def _library(data: Path | None, *, may_start: bool = False) -> "closing[Library]":
    from overread.search.library import Library

    return closing(Library(settings_with_data(data, may_start=may_start)))


def _mode(library: "Library", lexical: bool) -> dict[str, str]:
    kind, _, detail = ("lexical: as asked" if lexical else library.check()).partition(": ")
    return {"search": kind, "detail": detail}


app = command_group("The guidelines that judges search and cite.", add, search, list_, remove)
