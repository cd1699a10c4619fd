"""What keeps a document from being cleared, and the state that follows."""

from collections.abc import Iterator, Sequence

from overread.documents.pack import Pack
from overread.documents.source import Source
from overread.domain.chart import Gap
from overread.domain.documents import Finding, ReviewedClaim, Vote
from overread.domain.standing import OpenItem, Standing
from overread.domain.trace import Trace
from overread.language.phrases import Phrases

PHRASES = Phrases("documents")
_QUOTED_IN_REASON = 60


def standing_of(
    pack: Pack,
    findings: Sequence[Finding],
    claims: Sequence[ReviewedClaim],
    scores: dict[str, int],
    gaps: Sequence[OpenItem],
    *,
    voted: bool,
) -> Standing:
    """``gaps`` are what could not be read or asked. ``voted``: a council has voted."""
    items = list(_open_findings(sorted(findings, key=lambda finding: _gravity(finding, pack))))
    flagged = any(item.blocks for item in items)
    if not items and claims:
        low = (name for name, mark in pack.scores.items() if scores[name] < mark)
        items += [item("unsettled", name, "low-score", name=name, score=scores[name]) for name in low]
    items += gaps
    verified = sum(claim.status == "verified" for claim in claims)
    if unverified := sum(claim.status == "open" for claim in claims):
        phrase = "not-judged" if voted or any(claim.opinion for claim in claims) else "unexamined"
        items.append(item("unexamined", "document", phrase, unverified=unverified))
    by_checks = all(claim.status == "verified" for claim in claims)
    local = sum(claim.passed_locally for claim in claims)
    alone = all(claim.status == "verified" or claim.passed_locally for claim in claims) and not voted
    phrase = "cleared-by-checks" if by_checks else "cleared-by-local-judge" if alone else "cleared-by-judges"
    clear = PHRASES.both(phrase, verified=verified, passed=local)
    return Standing.of(items, clear=clear, backed_by_checks=flagged or (by_checks and not items))


def item(kind: str, subject: str, phrase: str, **values: object) -> OpenItem:
    return OpenItem(kind=kind, subject=subject, blocks=False, text=PHRASES.both(phrase, **values))


def _gravity(finding: Finding, pack: Pack) -> tuple[bool, bool, int, float]:
    """Proven before suspected, a check's before a judge's, then as the pack lists its flags."""
    listed = [*pack.flags, finding.flag].index(finding.flag)
    return (
        finding.outcome != "confirmed",
        finding.probability is not None,
        listed,
        -(finding.probability or 0),
    )


def _open_findings(findings: Sequence[Finding]) -> Iterator[OpenItem]:
    for finding in findings:
        if finding.outcome == "disproved":
            continue
        blocks = finding.outcome == "confirmed"
        kind = "confirmed" if blocks else "unsettled"
        quote = " ".join((finding.quote or (finding.source.text if finding.source else "")).split())
        if len(quote) > _QUOTED_IN_REASON:
            quote = quote[: _QUOTED_IN_REASON - 1] + "…"
        text = PHRASES.both(f"open-{kind}-at" if quote else f"open-{kind}", flag=finding.title, quote=quote)
        yield OpenItem(kind=kind, subject=finding.id, blocks=blocks, text=text)


def unheard(heard: Sequence[tuple[Vote, Trace]], local: Sequence[Trace]) -> Iterator[OpenItem]:
    """Judges that failed, or that needed an outside tool and never got an answer."""
    for trace in (trace for trace in local if trace.error):
        yield item("judge-failed", trace.subject, "local-judge-failed", cause=trace.error)
    for vote, trace in heard:
        if vote.verdict == "failed":
            yield item("judge-failed", vote.role, "judge-failed", role=vote.role, cause=vote.error)
        answered = {step.tool for step in trace.steps if not step.error}
        away = {step.tool for step in trace.steps if step.error and "connector" in step.error} - answered
        for tool in sorted(away):
            yield item("unsettled", vote.role, "tool-away", role=vote.role, tool=tool)


def unread(source: Source, gaps: Sequence[Gap], *, blank: bool) -> Iterator[OpenItem]:
    if blank:
        yield item("unexamined", "document", "empty-document")
    for gap in gaps:
        yield item("unexamined", gap.subject, f"gap-{gap.kind}", reference=gap.subject)
    if source.empty and not (source.unreadable or gaps):
        yield item("unexamined", "source", "empty-source")
    if source.mixes_patients:
        yield item("unexamined", "source", "several-patients")
    for reference in source.unreadable:
        yield item("unexamined", reference, "unreadable-source", reference=reference)


def council_passes(votes: Sequence[Vote], pack: Pack) -> bool:
    """Whether, for every flag, some judge has read the document and is sure."""
    return {flag for vote in votes if _stands(vote, pack) for flag in vote.flags} >= pack.flags.keys()


def _stands(vote: Vote, pack: Pack) -> bool:
    role = pack.roles.get(vote.role.partition("#")[0])
    unsure = (
        role
        and vote.verdict == "pass"
        and vote.confidence is not None
        and vote.confidence < role.pass_confidence
    )
    return vote.verdict != "failed" and not unsure
