"""The reason and the steps of a verdict, in the words of ``terminology/phrases/builtin.toml``."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from overread.domain.dates import PartialDate
from overread.domain.priors import Citation
from overread.language.anatomy import in_order, regions
from overread.language.diagnoses import cancer_name
from overread.language.exams import ExamReading, modality_name
from overread.language.phrases import Phrases, spell_date
from overread.priors.builtin.clues import Prior
from overread.priors.builtin.comparing import Comparison
from overread.priors.builtin.listing import Placing
from overread.priors.builtin.wanted import Wanted
from overread.priors.judge import Question

_MOST_NAMED = 4
_phrases = Phrases("builtin")


@dataclass(frozen=True)
class Finding:
    """All that the judge worked out about one prior."""

    prior: Prior
    comparison: Comparison
    placing: Placing | None
    """None for a prior that does not compare."""
    citation: Citation | None = None
    report: str | None = None
    """The title of a report on the wanted regions that bears the prior's date."""


@dataclass(frozen=True)
class Explainer:
    question: Question
    wanted: Wanted
    priors: Mapping[str, Prior]
    guideline_failed: bool

    def reason(self, finding: Finding) -> str:
        ground = self._ground(finding)
        return f"{ground} {self._rule(finding.placing)}" if finding.placing else ground

    def steps(self, finding: Finding) -> tuple[str, ...]:
        """What was asked, what the prior is, whether they compare, the policy, and the guideline."""
        placing, comparison = finding.placing, finding.comparison
        limited = self.question.policy.newest_per_region and comparison.comparable
        compared = [
            self._ground(finding),
            *([self._say("weaker")] if limited and not comparison.strong else []),
        ]
        ruled = [
            self._rule(placing) if placing else self._say("incomparable", policy=self.question.policy.name)
        ]
        if placing and placing.rule in ("older", "older_anyway") and self.question.policy.keeps_baseline:
            index = self.question.index_date
            ruled.append(self._say("not_baseline", index=index) if index else self._say("no_index"))
        steps = [self._asked, self._read(finding), " ".join(compared), " ".join(ruled)]
        if finding.citation:
            steps.append(self._say("cited", page=finding.citation.page))
        elif placing and placing.label == "relevant":
            steps.append(self._say("guideline_failed" if self.guideline_failed else "not_cited"))
        return tuple(steps)

    @cached_property
    def _asked(self) -> str:
        language, reading = self.question.language, self.wanted.reading
        return self._say(
            self.wanted.origin,
            exam=self._exam(reading),
            regions=self._regions(reading.regions),
            cancer=", ".join(cancer_name(kind)[language] for kind in self.wanted.cancers),
        )

    def _read(self, finding: Finding) -> str:
        prior, parts = finding.prior, []
        if prior.noted:
            facts = self._facts(prior.noted.reading, prior.noted.date)
            parts.append(self._say("note_used", facts=facts) if facts else self._say("note_empty"))
        parts.append(self._say("read", exam=f"{self._exam(prior.reading)}, {self._date(prior.date)}"))
        if prior.clue:
            parts.append(self._say(prior.clue, title=prior.clue_title))
        elif finding.report:
            parts.append(self._say("in_report", title=finding.report))
        return " ".join(parts)

    def _ground(self, finding: Finding) -> str:
        comparison, reading = finding.comparison, finding.prior.reading
        rule = finding.placing.rule if finding.placing else None
        if finding.placing and finding.placing.presumed and not (comparison.comparable and reading.modality):
            return self._say("presumed")
        if comparison.comparable and rule in ("doubtful", "older_anyway"):
            return self._say("modality_unknown")
        chance = comparison.chance or 0
        return self._say(
            comparison.ground,
            regions=self._regions(comparison.regions),
            prior=self._exam(reading)
            if comparison.ground == "other_question"
            else self._regions(reading.regions),
            wanted=self._regions(self.wanted.reading.regions),
            side=reading.side and self._say(reading.side),
            modality=reading.modality and modality_name(reading.modality),
            percent=min(99, round(100 * (chance if comparison.comparable else 1 - chance))),
        )

    def _rule(self, placing: Placing) -> str:
        policy = self.question.policy
        ahead = [self.priors[id] for id in placing.ahead[:_MOST_NAMED]]
        return self._say(
            placing.rule,
            policy=policy.name,
            count=policy.newest_per_region,
            cap=policy.cap,
            index=self.question.index_date,
            modality=self.wanted.reading.modality and modality_name(self.wanted.reading.modality),
            regions=self._regions(placing.regions) or self._say("named_alike"),
            ahead="; ".join(
                self._facts(ExamReading(p.reading.modality), p.date) or self._date(None) for p in ahead
            ),
        )

    def _exam(self, reading: ExamReading) -> str:
        modality = modality_name(reading.modality)[self.question.language] if reading.modality else None
        shown = self._regions(reading.regions) or self._say("unknown_region")
        side = f" ({self._say(reading.side)})" if reading.side else ""
        return f"{modality or self._say('unknown_modality')} – {shown}{side}"

    def _facts(self, reading: ExamReading, date: PartialDate | None) -> str:
        """Only what is known."""
        known = [
            reading.modality and modality_name(reading.modality)[self.question.language],
            self._regions(reading.regions),
            reading.side and self._say(reading.side),
            date and self._date(date),
        ]
        return ", ".join(filter(None, known))

    def _regions(self, ids: Iterable[str]) -> str:
        return ", ".join(regions()[region].name[self.question.language] for region in in_order(ids))

    def _date(self, date: PartialDate | None) -> str:
        return spell_date(date, self.question.language) if date else self._say("undated")

    def _say(self, key: str, **values: object) -> str:
        return _phrases.say(self.question.language, key, **values)
