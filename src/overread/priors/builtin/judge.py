"""The built-in judge: it reads exams by the lexicons, compares them, and applies the policy."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from overread.assets import asset
from overread.domain.chart import Facility, Report
from overread.domain.priors import Mention
from overread.domain.trace import Hit, JudgeIdentity, Trace
from overread.domain.values import Language, digest
from overread.judges.tools import Tool
from overread.language.dates import find_dates
from overread.language.mentions.report import find_mentions
from overread.priors.builtin.citing import Passages
from overread.priors.builtin.clues import Prior, reports_on, with_note, with_reports
from overread.priors.builtin.comparing import Comparison, compare, is_like
from overread.priors.builtin.explanation import Explainer, Finding
from overread.priors.builtin.listing import Entry, place_all
from overread.priors.builtin.wanted import Wanted, wanted_by
from overread.priors.judge import Proposal, Question
from overread.priors.learning.features import Pair, days_apart
from overread.priors.learning.learned import Learned
from overread.priors.places import pick_facility

# Raise it whenever the code that reads mentions, places, exams or verdicts may answer differently.
LOGIC_VERSION = 1
# The list of priors that compare in a way that no region describes.
_UNNAMED = frozenset({""})


@cache
def _lexicons_fingerprint() -> str:
    files = [*sorted(asset("terminology").glob("*.toml")), asset("terminology", "phrases", "builtin.toml")]
    return digest([file.read_text(encoding="utf-8") for file in files])[:12]


class BuiltinJudge:
    def __init__(self, learned: Learned | None = None, language: Language = "cs") -> None:
        """``language`` is that of the site's notes; verdicts are written in the question's."""
        self._learned = learned
        self._language = language
        habits = f"+learned.{learned.fingerprint[:12]}" if learned else ""
        version = f"{LOGIC_VERSION}.{_lexicons_fingerprint()}{habits}"
        self._identity = JudgeIdentity(kind="built-in", name="built-in", version=version)

    @property
    def identity(self) -> JudgeIdentity:
        return self._identity

    def mentions(self, report: Report, trace: Trace) -> list[Mention]:
        trace.system_prompt = "No prompt: the lexicons find each exam that the report names."
        trace.input = report.text
        found = find_mentions(report)
        trace.answer = [mention.model_dump(mode="json") for mention in found]
        trace.raw_output.append(_json(trace.answer))
        return found

    def place(self, place: str, shortlist: Sequence[Facility], trace: Trace) -> str | None:
        trace.system_prompt = "No prompt: the place's words are matched with the shortlist's names and towns."
        listed = [
            facility.model_dump(include={"ae_title", "name", "city", "aliases"}) for facility in shortlist
        ]
        trace.input = _json({"place": place, "shortlist": listed})
        trace.answer = pick = pick_facility(place, shortlist)
        trace.raw_output.append(_json(pick))
        return pick

    def verdicts(self, question: Question, tools: Sequence[Tool], trace: Trace) -> list[Proposal]:
        trace.system_prompt = question.policy.text
        trace.input = question.model_dump_json(exclude={"policy": {"text"}}, exclude_none=True)
        wanted = wanted_by(question.trigger, question.diagnoses)
        priors = self._read(question, wanted, tools, trace)
        comparisons = {id: self._compare(question, wanted, prior) for id, prior in priors.items()}
        entries = [
            _entry(question, wanted, priors[id], comparison)
            for id, comparison in comparisons.items()
            if comparison.comparable is not False
        ]
        placings = place_all(entries, question.policy, question.index_date, wanted.organs)
        findings = [
            Finding(prior, comparisons[id], placings.get(id))
            for id, prior in priors.items()
            if question.only in (None, id)
        ]

        kept = [finding for finding in findings if _label(finding) == "relevant"]
        dated = _reports_by_date(
            reports_on(wanted.reading, question.language, tools, trace), question.language
        )
        readings = [finding.prior.reading for finding in kept]
        limited = question.policy.newest_per_region is not None
        passages = Passages(
            wanted, readings, tools, trace, baseline=any(map(_is_baseline, kept)), limited=limited
        )
        explainer = Explainer(question, wanted, priors, passages.failed)
        proposals = [_proposal(_supported(finding, passages, dated), explainer) for finding in findings]
        trace.raw_output.append(_json([_working(finding) for finding in findings]))
        return proposals

    def _read(
        self, question: Question, wanted: Wanted, tools: Sequence[Tool], trace: Trace
    ) -> dict[str, Prior]:
        priors = [Prior.of(candidate) for candidate in question.candidates]
        if note := question.note:
            day = question.trigger.date
            priors = [
                with_note(p, note, self._language, day) if p.candidate.id == question.only else p
                for p in priors
            ]
        priors = with_reports(priors, wanted.reading, question.language, tools, trace)
        return {prior.candidate.id: prior for prior in priors}

    def _compare(self, question: Question, wanted: Wanted, prior: Prior) -> Comparison:
        trigger, policy = question.trigger, question.policy
        corrected = prior.noted and prior.reading != Prior.of(prior.candidate).reading
        prose = prior.candidate.sentences and not prior.candidate.study and not prior.reading.regions
        # Habits are about the names of exams. A board has none, a note says that the name was wrong,
        # and a report's few words for an exam of no known region are no name.
        if self._learned is None or trigger.kind == "mdt" or corrected or prose:
            return compare(wanted.reading, prior.reading)
        # Where the policy itself deals with age, a habit must not drop the baseline for being old.
        ageless = policy.newest_per_region or policy.keeps_baseline
        days = None if ageless else days_apart(trigger.date, prior.date)
        return self._learned.compare(
            Pair(trigger.description, prior.candidate.description, wanted.reading, prior.reading, days)
        )


def _entry(question: Question, wanted: Wanted, prior: Prior, comparison: Comparison) -> Entry:
    id, reading = prior.candidate.id, prior.reading
    if comparison.comparable is None:
        everywhere = wanted.reading.regions or _UNNAMED
        like = frozenset(region for region in everywhere if is_like(wanted.reading, reading, region or None))
        return Entry.of(id, prior.date, everywhere, like, sure=False)
    if not comparison.regions:
        return Entry.of(id, prior.date, _UNNAMED, _UNNAMED, sure=True)
    # An exam of no known modality may be a plain film, which must not push a CT off a short list.
    sure = bool(reading.modality or comparison.chance or not question.policy.newest_per_region)
    return Entry.of(id, prior.date, comparison.regions, comparison.strong, sure=sure)


def _reports_by_date(hits: Sequence[Hit], language: Language) -> dict[str, str]:
    """The titles of the reports that were hit, by the dates in those titles."""
    return {
        found.date: hit.title
        for hit in reversed(hits)
        for found in find_dates(hit.title, language=language, reference=None)
        if found.date.precision == "day"
    }


def _supported(finding: Finding, passages: Passages, reports: Mapping[str, str]) -> Finding:
    if _label(finding) != "relevant":
        return finding
    citation = passages.citation(finding.prior.reading, baseline=_is_baseline(finding))
    return replace(finding, citation=citation, report=reports.get(finding.prior.date or ""))


def _proposal(finding: Finding, explainer: Explainer) -> Proposal:
    candidate = finding.prior.candidate
    return Proposal(
        candidate=candidate.id,
        label=_label(finding),
        reason=explainer.reason(finding),
        steps=explainer.steps(finding),
        source_sentence=next(iter(candidate.sentences), None),
        guideline=finding.citation,
        baseline=_is_baseline(finding),
    )


def _label(finding: Finding) -> str:
    return finding.placing.label if finding.placing else "not-relevant"


def _is_baseline(finding: Finding) -> bool:
    return finding.placing is not None and finding.placing.rule == "baseline"


def _working(finding: Finding) -> dict[str, object]:
    """What the judge read and which rules decided, for the trace."""
    prior = finding.prior
    return {
        "candidate": prior.candidate.id,
        "modality": prior.reading.modality,
        "regions": sorted(prior.reading.regions),
        "side": prior.reading.side,
        "date": prior.date,
        "comparison": finding.comparison.ground,
        "learned_chance": finding.comparison.chance,
        "rule": finding.placing and finding.placing.rule,
        "label": _label(finding),
    }


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
