"""Cases, verdicts and traces, laid out for a terminal."""

import re
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from overread.cli.output import STATES
from overread.domain.priors import PriorsReview
from overread.domain.standing import Standing
from overread.domain.trace import Trace
from overread.domain.values import Language
from overread.ledger.basic import Entry
from overread.ledger.fold import Active
from overread.ledger.fold_document import ActiveDocument
from overread.priors.state import ActivePrior, not_read, what_was_read
from overread.service.bundles import BundleReview
from overread.service.worklist import CaseRow

_LABELS = {"relevant": "bold", "uncertain": "yellow", "not-relevant": "dim"}
_WHERE = {"available": "in PACS", "missing": "not in PACS", "place-unknown": "not in PACS, place unknown"}
# A report could otherwise move the cursor or rewrite what was printed before.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: object, style: str = "") -> Text:
    return Text(_CONTROLS.sub(" ", str(text)), style=style)


def print_cases(console: Console, rows: Iterable[CaseRow], language: Language) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, leading=1)
    table.add_column("Date and case", no_wrap=True)
    table.add_column("Patient and exam", ratio=2)
    table.add_column("State and reason", ratio=3)
    for row in rows:
        reason = row.cause or (row.standing.reason[language] if row.standing else "")
        table.add_row(
            Text.assemble(f"{row.day or '–'}\n", plain(row.id, "dim")),
            Text.assemble(plain(row.patient_name or row.patient or "–", "bold"), "\n", plain(row.title)),
            Text.assemble(_state(row.state), "\n", plain(reason)),
        )
    console.print(table)


def print_priors(console: Console, shown: BundleReview, language: Language, *, in_full: bool = False) -> None:
    """Unless ``in_full``, a prior that is not relevant takes one line."""
    review, trigger = shown.review, shown.review.trigger
    console.rule(
        plain(f"{shown.patient.name or shown.patient.reference}: {trigger.description}", "bold"), align="left"
    )
    facts = {
        "case": shown.case,
        "trigger": trigger.reference or trigger.order,
        "date": trigger.date,
        "index date": review.index_date,
        "judge": review.judge.name + (" (from the cache)" if shown.cached else ""),
        "policy": review.policy,
    }
    console.print(plain(" · ".join(f"{name} {value}" for name, value in facts.items() if value), "dim"))
    _print_standing(console, shown.standing, language)
    _print_coverage(console, review, shown.standing, language)
    rank = list(_LABELS)
    for prior in sorted(shown.priors, key=lambda prior: (rank.index(prior.label), prior.in_pacs)):
        _print_prior(console, prior, in_full=in_full or prior.label != "not-relevant")
    console.print()


def print_corrections(console: Console, active: Active) -> None:
    """What Collectors have added, each after the record by which it is edited or taken back."""
    for record, addition in active.additions.items():
        prior = addition.prior
        console.print(plain(f"{record[:12]} added prior: {prior.description} {prior.date or ''}"))
    for record, statement in active.statements.items():
        console.print(plain(f"{record[:12]} statement"))
        for line, claim in enumerate(statement.claims, 1):
            _indented(console, plain(f"{line}. {claim.date} {claim.procedure}, {claim.provider}"))
        for row in statement.unread:
            _indented(console, plain(f"Not read: {row}", "yellow"))
    for one in active.priors.passages.values() if active.priors else ():
        if one.outcome != "added":
            console.print(plain(f"{one.record[:12]} passage, {one.outcome}: “{one.passage.sentence}”"))


def print_document(console: Console, row: CaseRow, document: ActiveDocument, language: Language) -> None:
    review = document.reviewed.review
    console.rule(plain(f"{row.patient_name}: {row.title}", "bold"), align="left")
    console.print(plain(f"case {row.id} · {row.reference} · pack {review.pack} {review.pack_version}", "dim"))
    _print_standing(console, document.standing, language)
    for finding in review.findings:
        ruling = f" · Collector: {document.rulings[finding.id]}" if finding.id in document.rulings else ""
        console.print(
            plain(f"{finding.outcome} {finding.flag} “{finding.quote}” [{finding.id}]{ruling}", "bold")
        )
        _indented(console, plain(finding.evidence[language]))
    for vote in review.votes:
        console.print(plain(f"{vote.role} ({vote.judge.name}): {vote.verdict} {vote.error or ''}"))
    if review.scores:
        console.print(plain(" · ".join(f"{name} {score}" for name, score in review.scores.items())))


def print_record(console: Console, entry: Entry) -> None:
    one = entry.record
    when = f"{one.sequence:>3} {entry.id[:12]} {one.created:%Y-%m-%d %H:%M}"
    console.print(plain(f"{when} {one.body.kind:<17} {one.author.name} {one.note}"))


def print_trace(console: Console, trace: Trace) -> None:
    console.rule(plain(f"{trace.task} {trace.subject}", "bold"), align="left")
    cost = f"{trace.calls} model calls, {trace.input_tokens} tokens in, {trace.output_tokens} out"
    judge = f"{trace.judge.name} {trace.judge.version}"
    console.print(
        plain(f"{judge} · {trace.started:%Y-%m-%d %H:%M:%S %Z} · {trace.seconds:.3f} s · {cost}", "dim")
    )
    searches = [
        f"{step.round}. {step.tool}({step.query!r}){f': {step.error}' if step.error else ''}"
        + "".join(
            f"\n   {hit.source}{f' p. {hit.page}' if hit.page else ''}: {hit.text}" for hit in step.hits
        )
        for step in trace.steps
    ]
    sections = {
        "System prompt": trace.system_prompt,
        "Input": trace.input,
        "Searches": "\n".join(searches),
        "Reasoning summary": trace.reasoning,
        "Raw output": "\n\n".join(trace.raw_output),
        "Rejected by validation": "\n".join(
            f"{one.check}: {one.item}: {one.why}" for one in trace.rejections
        ),
        "Error": trace.error,
    }
    for title, text in sections.items():
        if text:
            console.print(Text(title, style="bold"))
            _indented(console, plain(text))


def _state(state: str) -> Text:
    return Text(*STATES.get(state, (state.capitalize(), "bold")))


def _print_standing(console: Console, standing: Standing, language: Language) -> None:
    console.print(Text.assemble(_state(standing.state), ": ", plain(standing.reason[language]), "\n"))


def _print_coverage(console: Console, review: PriorsReview, standing: Standing, language: Language) -> None:
    lines = [plain(f"Read: {read[language]}")] if (read := what_was_read(review)) else []
    still_open = {(item.kind, item.subject) for item in standing.open}
    # A statement's unread rows are open items of the case, though not of its review.
    for item in (*not_read(review), *(item for item in standing.open if item.kind == "unread-rows")):
        name = f"{item.kind} {item.subject}" if (item.kind, item.subject) in still_open else "acknowledged"
        lines.append(Text.assemble(plain(f"Not read: {item.text[language]}"), plain(f"  {name}", "dim")))
    for passage in (one for one in review.unexplained if ("unexplained", one.id) in still_open):
        where = plain(f"  {passage.report} · {passage.id}", "dim")
        lines.append(Text.assemble(plain(f"Unexplained: “{passage.sentence}”", "yellow"), where))
    if lines:
        console.print(Text("\n").join([*lines, Text()]))


def _print_prior(console: Console, prior: ActivePrior, *, in_full: bool) -> None:
    candidate, verdict = prior.candidate, prior.verdict
    facts = [
        _WHERE[candidate.availability],
        candidate.facility or candidate.place,
        "baseline" if verdict.baseline else None,
        f"settled: {prior.settled}" if prior.settled else None,
        f"requested from {prior.request.facility or 'an unknown place'}" if prior.request else None,
        f"by {prior.given_by}" if prior.given_by != "judge" else None,
        "+".join(dict.fromkeys(source.kind for source in candidate.sources)),
        candidate.id,
    ]
    name = candidate.description or candidate.modality or "?"
    exam = f"{prior.label:<12} {candidate.date or 'undated':<10} {name}"
    style = "bold red" if prior.missing else _LABELS[prior.label]
    console.print(Text.assemble(plain(exam, style), plain(f"  {' · '.join(filter(None, facts))}", "dim")))
    if not in_full:
        return
    lines = [
        plain(verdict.reason),
        *(plain(f"{n}. {step}", "dim") for n, step in enumerate(verdict.steps, 1)),
    ]
    lines += [plain(f"New evidence: “{sentence}”", "yellow") for sentence in prior.new_sentences]
    if verdict.source_sentence:
        lines.append(plain(f"Source: “{verdict.source_sentence}” ({verdict.source_report})", "italic"))
    if verdict.guideline:
        lines.append(
            plain(f"Guideline, page {verdict.guideline.page}: “{verdict.guideline.quote}”", "italic")
        )
    if prior.second_opinion and prior.second_opinion.label != verdict.label:
        lines.append(plain(f"Second opinion: {prior.second_opinion.label}. {prior.second_opinion.reason}"))
    _indented(console, Text("\n").join([*lines, Text()]))


def _indented(console: Console, text: Text) -> None:
    console.print(Padding(text, (0, 0, 0, 3), expand=False))
