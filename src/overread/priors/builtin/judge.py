"""The built-in judge: it reads exams by the lexicons, compares them, and applies the policy."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from overread.assets import code_fingerprint
from overread.domain.chart import Facility, Report
from overread.domain.priors import Candidate, Mention
from overread.domain.trace import Hit, JudgeIdentity, Trace
from overread.domain.values import Language
from overread.judges.tools import Tool
from overread.language.dates import find_dates
from overread.language.mentions.learned import N_GRAMS, Reader
from overread.language.mentions.report import find_mentions
from overread.priors.builtin.citing import Passages
from overread.priors.builtin.clues import Prior, reports_on, with_note, with_reports
from overread.priors.builtin.comparing import Comparison, compare
from overread.priors.builtin.explanation import Explainer, Finding
from overread.priors.builtin.listing import BASELINES
from overread.priors.builtin.ranking import placings
from overread.priors.builtin.wanted import Wanted, wanted_by
from overread.priors.judge import Proposal, Question
from overread.priors.learning.features import Pair, days_apart
from overread.priors.learning.learned import Learned
from overread.priors.places import pick_facility

_REPORTS_REMEMBERED = 2048


class BuiltinJudge:
    def __init__(
        self, learned: Learned | None = None, language: Language = "cs", reader: Reader = N_GRAMS
    ) -> None:
        """``language`` is that of the site's notes; verdicts are written in the question's."""
        self._learned = learned
        self._language = language
        self._reader = reader
        habits = f"+learned.{learned.fingerprint[:12]}" if learned else ""
        version = code_fingerprint("priors", "language") + habits
        self._identity = JudgeIdentity(kind="built-in", name="built-in", version=version)
        # Reading again costs less than a record in the ledger would, so readings are kept only here.
        self._reading = lru_cache(maxsize=_REPORTS_REMEMBERED)(self._read_report)

    @property
    def identity(self) -> JudgeIdentity:
        return self._identity

    def mentions(self, reports: Sequence[Report], known: Sequence[Candidate], trace: Trace) -> list[Mention]:
        by_meaning = self._reader.embed("") is not None
        trace.system_prompt = (
            "No prompt: the lexicons and the learned reader find each exam that a report names."
        )
        trace.versions["reader"] = "character n-grams" + (" and embeddings" if by_meaning else "")
        trace.input = "The reports that the Provenance names. The answer is the review's list of mentions."
        return [mention for report in reports for mention in self._reading(report, by_meaning)]

    def places(self, shortlists: Mapping[str, Sequence[Facility]], trace: Trace) -> dict[str, str | None]:
        trace.system_prompt = (
            "No prompt: each place's words are matched with its shortlist's names and towns."
        )
        trace.input = _json({place: [one.ae_title for one in listed] for place, listed in shortlists.items()})
        picks = {place: pick_facility(place, shortlist) for place, shortlist in shortlists.items()}
        trace.raw_output.append(_json(picks))
        return picks

    def _read_report(self, report: Report, _by_meaning: bool) -> list[Mention]:
        return find_mentions(report, self._reader)

    def verdicts(self, question: Question, tools: Sequence[Tool], trace: Trace) -> list[Proposal]:
        trace.system_prompt = question.policy.text
        trace.input = question.model_dump_json(exclude={"policy": {"text"}}, exclude_none=True)
        wanted = replace(wanted_by(question.trigger, question.diagnoses), index=question.index_date)
        priors = self._read(question, wanted, tools, trace)
        comparisons = {id: self._compare(question, wanted, prior) for id, prior in priors.items()}
        placed = placings(wanted, question.policy, list(priors.values()), comparisons)
        findings = [
            Finding(prior, comparisons[id], placed.get(id))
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
        if not (self._learned and self._learned.labels) or trigger.kind == "mdt" or corrected or prose:
            return compare(wanted.reading, prior.reading)
        # Where the policy itself deals with age, a habit must not drop the baseline for being old.
        ageless = policy.newest_per_region or policy.keeps_baseline
        days = None if ageless else days_apart(trigger.date, prior.date)
        return self._learned.compare(
            Pair(trigger.description, prior.candidate.description, wanted.reading, prior.reading, days)
        )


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
    return finding.placing is not None and finding.placing.rule in BASELINES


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
