"""A language model in the priors judge's seat. What it is given is already masked."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from pydantic import JsonValue

from overread.assets import code_fingerprint
from overread.domain.chart import Facility, Report
from overread.domain.errors import JudgeFailed
from overread.domain.priors import Candidate, Mention
from overread.domain.trace import JudgeIdentity, Trace
from overread.domain.values import Language, digest
from overread.judges.budget import Usage, estimate_tokens
from overread.judges.model import Model
from overread.judges.tools import Tool
from overread.language.sentences import sentence_spans
from overread.priors.judge import Proposal, Question
from overread.priors.model_answers import read_mentions, read_picks, read_proposals
from overread.priors.model_prompts import (
    Prompt,
    mentions_prompt,
    places_prompt,
    verdicts_prompt,
)

if TYPE_CHECKING:
    from overread.priors.learning.learned import Learned

T = TypeVar("T")

CHARACTERS_A_CALL = 40_000
MAX_CALLS_A_REPORT = 25
KNOWN_EXAMS_SHOWN = 100

# For estimates only: what a usual answer holds, and one round of searches.
_TOKENS_A_REPORT, _TOKENS_A_PLACE, _TOKENS_A_VERDICT, _TOKENS_OF_HITS = 200, 20, 200, 1500


class ModelJudge:
    def __init__(self, model: Model, learned: "Learned | None" = None, language: Language = "cs") -> None:
        self._model, self._learned = model, learned
        version = digest(
            model.identity.version, code_fingerprint("priors"), learned and learned.fingerprint, language
        )
        self.identity = JudgeIdentity(kind="model", name=model.identity.name, version=version[:12])

    def mentions(self, reports: Sequence[Report], known: Sequence[Candidate], trace: Trace) -> list[Mention]:
        if sum(len(report.text) for report in reports) > (limit := CHARACTERS_A_CALL * MAX_CALLS_A_REPORT):
            raise JudgeFailed(f"the report is over the limit of {limit:,} characters for a model")
        mentions: list[Mention] = []
        inputs = []
        exams = _numbered("k", known[:KNOWN_EXAMS_SHOWN])
        for texts in _calls(reports):
            try:
                parse = partial(read_mentions, reports=texts, known=exams)
                mentions += self._ask(mentions_prompt(texts, exams), parse, trace)
            finally:
                inputs.append(trace.input)
                trace.input = "\n\n".join(inputs)
        trace.answer = [mention.model_dump(mode="json", exclude_defaults=True) for mention in mentions]
        return mentions

    def places(self, shortlists: Mapping[str, Sequence[Facility]], trace: Trace) -> dict[str, str | None]:
        parse = partial(read_picks, places=_numbered("p", shortlists))
        picks = self._ask(places_prompt(_numbered("p", shortlists.items())), parse, trace)
        trace.answer = dict(picks)
        return picks

    def verdicts(self, question: Question, tools: Sequence[Tool], trace: Trace) -> list[Proposal]:
        prompt, priors = self._verdicts_prompt(question), _short_ids(question)
        if prompt is None:
            return []
        proposals = self._ask(prompt, lambda answer: read_proposals(answer, priors), trace, tools)
        trace.answer = [proposal.model_dump(mode="json") for proposal in proposals]
        return proposals

    def estimate(
        self,
        *,
        reports: Sequence[Report] = (),
        places: Mapping[str, Sequence[Facility]] | None = None,
        question: Question | None = None,
    ) -> Usage:
        """About what these would cost, without asking. Verdicts count with one round of searches."""
        usage = Usage()
        for texts in _calls(reports):
            usage += Usage(1, _size(mentions_prompt(texts, {})), _TOKENS_A_REPORT * len(texts))
        if places:
            usage += Usage(
                1, _size(places_prompt(_numbered("p", places.items()))), _TOKENS_A_PLACE * len(places)
            )
        if question and (prompt := self._verdicts_prompt(question)):
            asked = 1 if question.only else len(question.candidates)
            usage += Usage(2, 2 * _size(prompt) + _TOKENS_OF_HITS, _TOKENS_A_VERDICT * asked)
        return usage

    def _verdicts_prompt(self, question: Question) -> Prompt | None:
        if not any(question.only in (None, candidate.id) for candidate in question.candidates):
            return None
        examples = self._learned.examples(question) if self._learned else []
        return verdicts_prompt(question, _short_ids(question), examples)

    def _ask(
        self, prompt: Prompt, parse: Callable[[JsonValue], T], trace: Trace, tools: Sequence[Tool] = ()
    ) -> T:
        return self._model.ask(**prompt._asdict(), parse=parse, trace=trace, tools=tools).value


def _short_ids(question: Question) -> dict[str, Candidate]:
    """Newest first, as list rules count. Real ids are hashes, which a model miscopies."""
    newest_first = sorted(question.candidates, key=lambda candidate: candidate.date or "", reverse=True)
    return _numbered("e", newest_first)


def _numbered(letter: str, items: Iterable[T]) -> dict[str, T]:
    return {f"{letter}{number}": item for number, item in enumerate(items, 1)}


def _calls(reports: Sequence[Report]) -> Iterator[dict[str, Report]]:
    """The reports of each call. One that is too long for a call comes alone, and is cut between sentences."""
    if len(reports) != 1:
        yield from [_numbered("r", reports)] * bool(reports)
        return
    text, start = reports[0].text, 0
    while start < len(text):
        part = text[start : start + CHARACTERS_A_CALL]
        if start + len(part) < len(text):
            last = max((begin for begin, _ in sentence_spans(part)), default=0)
            part = part[:last] if last > len(part) // 2 else part
        if part.strip():
            yield {"r1": reports[0].model_copy(update={"text": part})}
        start += len(part)


def _size(prompt: Prompt) -> int:
    return estimate_tokens(prompt.system, prompt.user, json.dumps(prompt.schema))
