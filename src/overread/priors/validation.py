"""The checks on whatever a judge answers. They apply no clinical rule.

What does not pass is written into the trace, with the reason.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast, get_args

from overread.domain.chart import Facility, Report
from overread.domain.priors import Candidate, Citation, Label, Verdict
from overread.domain.trace import Rejection, Trace
from overread.domain.values import Language
from overread.judges.masking import Mask
from overread.judges.tools import SEARCH_GUIDELINE
from overread.language.causes import briefly, in_czech
from overread.language.phrases import Phrases
from overread.language.quotes import locate
from overread.priors.judge import Proposal

MIN_STEPS, MAX_STEPS = 3, 5
MIN_QUOTE = 20

_phrases = Phrases("priors")


class SeenReport:
    """A report as a judge saw it, which for a model is with the patient's identifiers masked."""

    def __init__(self, report: Report, mask: Mask) -> None:
        self._original = report.text
        self._masked = mask.masked(report.text)
        self.report = report.model_copy(update={"text": self._masked.text, "title": mask.apply(report.title)})

    def sentence(self, quoted: str) -> str | None:
        """The report's own words for what the judge quoted, if it is there."""
        span = locate(quoted, self._masked.text)
        if span is None:
            return None
        start, end = self._masked.original(span)
        return self._original[start:end]


def check_place(pick: str | None, shortlist: Sequence[Facility], trace: Trace) -> str | None:
    if pick is None or any(facility.ae_title == pick for facility in shortlist):
        return pick
    reject(trace, "shortlist", pick, "the AE title is not on the shortlist")
    return None


def fallback_verdict(candidate: str, cause: str, language: Language) -> Verdict:
    """What stands where a judge gave nothing usable. Its steps are the code's, and say so."""
    cause = in_czech(briefly(cause)) if language == "cs" else briefly(cause)
    steps = ("step_asked", "step_unusable", "step_person")
    return Verdict(
        candidate=candidate,
        label="uncertain",
        reason=_phrases.say(language, "fallback_reason", cause=cause),
        steps=tuple(_phrases.say(language, step, cause=cause) for step in steps),
        fallback=True,
    )


def kept_as_added(verdict: Verdict, language: Language) -> Verdict:
    """A prior that a person added is relevant until a person says otherwise."""
    if verdict.label == "relevant":
        return verdict
    reason = _phrases.say(language, "kept_as_added", reason=verdict.reason)
    return verdict.model_copy(update={"label": "relevant", "reason": reason})


@dataclass(frozen=True)
class VerdictCheck:
    """Validates one judge call's proposals against what that call was given and retrieved."""

    reports: Mapping[str, SeenReport]
    trace: Trace
    language: Language

    def verdicts(self, proposals: Sequence[Proposal], candidates: Sequence[Candidate]) -> tuple[Verdict, ...]:
        """Exactly one verdict for each candidate, in their order."""
        known = {candidate.id for candidate in candidates}
        given: dict[str, list[Proposal]] = defaultdict(list)
        for proposal in proposals:
            if proposal.candidate in known:
                given[proposal.candidate].append(proposal)
            else:
                reject(self.trace, "candidate-id", proposal.candidate, "no such candidate was asked about")
        return tuple(self._verdict(candidate, given[candidate.id]) for candidate in candidates)

    def _verdict(self, candidate: Candidate, given: Sequence[Proposal]) -> Verdict:
        if len(given) != 1:
            return self._uncertain(candidate, "one-verdict", count=len(given))
        proposal = given[0]
        if proposal.label not in get_args(Label):
            return self._uncertain(candidate, "label")
        steps = tuple(step.strip() for step in proposal.steps if step.strip())
        if not MIN_STEPS <= len(steps) <= MAX_STEPS:
            return self._uncertain(candidate, "steps", count=len(steps))
        quoted = (proposal.source_sentence or "").strip()
        report, sentence = self._source(candidate, quoted)
        if quoted and sentence is None:
            return self._uncertain(candidate, "source-sentence")
        return Verdict(
            candidate=candidate.id,
            label=cast(Label, proposal.label),
            reason=proposal.reason.strip(),
            steps=steps,
            source_sentence=sentence,
            source_report=report,
            guideline=self._citation(candidate, proposal.guideline),
            baseline=proposal.baseline and proposal.label == "relevant",
        )

    def _source(self, candidate: Candidate, quoted: str) -> tuple[str | None, str | None]:
        """The report and its sentence. Where the judge quoted none, the mention's own stands."""
        naming = [source for source in candidate.sources if source.kind == "mention" and source.reference]
        if not quoted:
            return (naming[0].reference, naming[0].text) if naming else (None, None)
        if not naming:
            return None, None
        # A report's own exam is named by its code or title, which are not in its text.
        if own := next((source for source in naming if source.text.strip() == quoted), None):
            return own.reference, own.text
        for reference in dict.fromkeys([*(source.reference or "" for source in naming), *self.reports]):
            if reference in self.reports and (sentence := self.reports[reference].sentence(quoted)):
                return reference, sentence
        return None, None

    def _citation(self, candidate: Candidate, cited: Citation | None) -> Citation | None:
        if cited is None:
            return None
        why = f"the quote is under {MIN_QUOTE} characters"
        if len(" ".join(cited.quote.split())) >= MIN_QUOTE:
            why = f"the quote is in no passage of page {cited.page} that this run retrieved"
            hits = (hit for step in self.trace.steps if step.tool == SEARCH_GUIDELINE for hit in step.hits)
            for hit in hits:
                if hit.page == cited.page and locate(cited.quote, hit.text):
                    return Citation(page=cited.page, quote=cited.quote.strip(), guideline=hit.source)
        reject(self.trace, "citation", candidate.id, why)
        return None

    def _uncertain(self, candidate: Candidate, check: str, **values: object) -> Verdict:
        cause = _phrases.both(f"rejected_{check}", **values)
        reject(self.trace, check, candidate.id, cause.en)
        return fallback_verdict(candidate.id, cause[self.language], self.language)


def reject(trace: Trace, check: str, item: str, why: str) -> None:
    trace.rejections.append(Rejection(check=check, item=item, why=why))
