"""A review laid over its document and its source, so that a person reads only what is in doubt."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from overread.documents.source import read_source
from overread.domain.documents import DocumentCase, DocumentReview, Excerpt, Finding, ReviewedClaim
from overread.domain.values import Span
from overread.web.pages.marking import Run, runs

STATUSES = ("raised", "open", "ruled", "passed", "verified")
_TONES = {"confirmed": "red", "inconclusive": "amber", "disproved": "green"}
_RULED = {"defect": "confirmed", "no-defect": "disproved"}
_WHOLE_SOURCE, _AROUND_EVIDENCE = 40_000, 400


class Numbered(NamedTuple):
    number: int
    finding: Finding
    tone: str
    ruling: str | None
    lapsed: str | None
    """The ruling on it that was made before the source changed."""


class Sentence(NamedTuple):
    key: str
    claim: ReviewedClaim
    status: str
    """One of ``STATUSES``: the claim's own, or ``ruled`` once a Collector has dismissed its findings."""
    findings: list[Numbered]


class Stretch(NamedTuple):
    """Of the document: a sentence, or what stands between two. A run's marks count in ``findings``."""

    sentence: Sentence | None
    runs: list[Run]


class Quoted(NamedTuple):
    """Of the source: its words, and the sentences and findings that they are evidence for."""

    text: str
    keys: list[str]
    first_for: list[str]
    """Those whose best evidence it is."""


@dataclass(frozen=True)
class Reading:
    case: DocumentCase
    review: DocumentReview
    rulings: Mapping[str, str] = field(default_factory=dict)
    lapsed: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def findings(self) -> list[Numbered]:
        """The gravest first, in the review's own order. A ruling renumbers none."""
        gravity = {item.subject: at for at, item in enumerate(self.review.standing.open)}
        ordered = sorted(self.review.findings, key=lambda finding: gravity.get(finding.id, len(gravity)))
        numbered = []
        for number, finding in enumerate(ordered, 1):
            ruling = self.rulings.get(finding.id)
            tone = _TONES[_RULED[ruling] if ruling else finding.outcome]
            numbered.append(Numbered(number, finding, tone, ruling, self.lapsed.get(finding.id)))
        return sorted(numbered, key=lambda one: list(_TONES.values()).index(one.tone))

    @property
    def lists(self) -> dict[str, list[Numbered]]:
        """``findings``, ``omissions`` and ``settled``. The list that holds the gravest comes first."""
        lists = defaultdict(list)
        for one in self.findings:
            omitted = one.finding.span is None and one.finding.source is not None
            lists["settled" if one.tone == "green" else "omissions" if omitted else "findings"].append(one)
        return dict(lists)

    @cached_property
    def sentences(self) -> list[Sentence]:
        # A review that an earlier release stored lists only what was not verified.
        claims = self.review.claims or [
            ReviewedClaim(span=each.span, status="open") for each in self.review.unverified if each.span
        ]
        ends, within = [claim.span[1] for claim in claims], defaultdict(list)
        for one, (start, end) in ((one, one.finding.span) for one in self.findings if one.finding.span):
            for at in range(bisect_right(ends, start), len(claims)):
                if claims[at].span[0] >= end:
                    break
                within[at].append(one)
        return [
            Sentence(f"sentence-{at + 1}", claim, _status(claim, within[at]), within[at])
            for at, claim in enumerate(claims)
        ]

    @property
    def tally(self) -> list[tuple[str, int]]:
        counts = Counter(sentence.status for sentence in self.sentences)
        return [(status, counts[status]) for status in STATUSES if counts[status]]

    @property
    def stretches(self) -> Iterator[Stretch]:
        found = len(self.findings)
        spans = [one.finding.span for one in self.findings] + [one.claim.span for one in self.sentences]
        stretch = Stretch(None, [])
        for run in runs(self.case.document, spans):
            sentence = next((self.sentences[mark - found] for mark in run.marks if mark >= found), None)
            if sentence is not stretch.sentence:
                yield stretch
                stretch = Stretch(sentence, [])
            marks, ends = (tuple(mark for mark in some if mark < found) for some in (run.marks, run.ends))
            stretch.runs.append(Run(run.text, marks, ends))
        yield stretch

    @property
    def source(self) -> list[tuple[str, list[Quoted]]]:
        """Each text of the source under its title, then the facts of its record that are evidence."""
        cited = [(f"finding-{each.id}", each.source, True) for each in self.review.findings if each.source]
        for sentence in self.sentences:
            cited += [(sentence.key, each, not at) for at, each in enumerate(sentence.claim.evidence)]
        passages = read_source(self.case.source).passages
        long = sum(len(passage.text) for passage in passages) > _WHOLE_SOURCE
        places: dict[str | Excerpt, list[tuple[str, Span | None, bool]]] = defaultdict(list)
        for key, excerpt, best in cited:
            places[excerpt.reference if excerpt.span else excerpt].append((key, excerpt.span, best))
        shown = []
        for passage in passages:
            here = places[passage.reference]
            quoted = [
                _quoted(
                    run.text if run.marks or not long else _ends(run.text), [here[at] for at in run.marks]
                )
                for run in runs(passage.text, [span for _, span, _ in here])
            ]
            shown.append((passage.title, quoted))
        facts = ((fact, here) for fact, here in places.items() if isinstance(fact, Excerpt))
        return shown + [("", [_quoted(fact.text, here)]) for fact, here in facts]


def _status(claim: ReviewedClaim, findings: list[Numbered]) -> str:
    if any(one.tone != "green" for one in findings):
        return "raised"
    return "ruled" if claim.status == "raised" else claim.status


def _quoted(text: str, cited: list[tuple[str, Span | None, bool]]) -> Quoted:
    return Quoted(text, [key for key, _, _ in cited], [key for key, _, best in cited if best])


def _ends(text: str) -> str:
    if len(text) < 3 * _AROUND_EVIDENCE:
        return text
    return f"{text[:_AROUND_EVIDENCE]}\n[…]\n{text[-_AROUND_EVIDENCE:]}"
