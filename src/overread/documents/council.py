"""The council: judges read the document and raise signals. Every quote is checked, every vote kept."""

import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel, JsonValue, ValidationError

from overread.documents.briefing import (
    MAX_CLAIMS,
    MAX_SOURCE_CHARACTERS,
    answer_schema,
    source_for_judges,
    system_prompt,
    user_prompt,
)
from overread.documents.composed import Composed
from overread.documents.pack import Pack, Role
from overread.documents.source import Source
from overread.domain.documents import Excerpt, Signal, Vote
from overread.domain.errors import BadInput, JudgeFailed
from overread.domain.trace import Hit, Rejection, Trace
from overread.domain.values import Language
from overread.judges.masking import Mask
from overread.judges.model import Answer, Model, Models
from overread.judges.tools import Tool
from overread.language.quotes import locate
from overread.settings.documents import Seat

_GENERAL_ROLE = {"reader": Role(criteria="Check every statement of the document against the source.")}


@dataclass(frozen=True)
class Judge:
    name: str
    role: Role
    """With its flags spelt out."""
    model: Model


def seats_on(pack: Pack, seats: Sequence[Seat]) -> list[tuple[Seat, Role | None]]:
    """The site's seats and the pack's other roles, each with what the pack says of it."""
    roles = pack.roles or _GENERAL_ROLE
    chosen = [
        seat
        for seat in seats
        if (pack.name in seat.packs if seat.packs else seat.criteria or seat.role in roles)
    ]
    chosen += [Seat(role=name) for name in roles if all(seat.role != name for seat in chosen)]
    return [(seat, roles.get(seat.role)) for seat in chosen]


def seat_judges(pack: Pack, seats: Sequence[Seat], models: Models) -> list[Judge]:
    """A seat that names no model gets the default one. None without any model."""
    judges: list[Judge] = []
    for seat, usual in seats_on(pack, seats):
        model = (
            models.named(seat.model, url=seat.url, key_env=seat.key_env) if seat.model else models.default()
        )
        role = _role_of(seat, usual, pack)
        if model and role.flags:
            alike = sum(judge.name.partition("#")[0] == seat.role for judge in judges)
            judges.append(Judge(f"{seat.role}#{alike + 1}" if alike else seat.role, role, model))
    return judges


def _role_of(seat: Seat, role: Role | None, pack: Pack) -> Role:
    if role is None and not seat.criteria:
        raise BadInput(
            f"council: the pack {pack.name!r} has no role {seat.role!r}, so the seat needs criteria"
        )
    role = role or Role(criteria="")
    flags = tuple(flag for flag in seat.flags or role.flags or pack.flags if flag in pack.flags)
    tools = role.tools if seat.tools is None else seat.tools
    return role.model_copy(
        update={"criteria": seat.criteria or role.criteria, "flags": flags, "tools": tools}
    )


class _Raised(BaseModel):
    flag: str
    quote: str | None = None
    source_quote: str | None = None
    reason: str | None = None


class _Reply(BaseModel):
    signals: list[_Raised]
    verdict: Literal["pass", "raise"]


def _parse(value: JsonValue) -> _Reply:
    try:
        reply = _Reply.model_validate(value)
    except ValidationError as error:
        problem = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
    if reply.verdict == "raise" and not reply.signals:
        raise ValueError('the verdict is "raise", but there is no signal')
    return reply


class Council:
    """One document before the council. Judges see it masked; their quotes are mapped back."""

    def __init__(
        self,
        pack: Pack,
        document: Composed,
        source: Source,
        mask: Mask,
        claims: Sequence[tuple[str, Sequence[Excerpt]]],
    ) -> None:
        self._pack = pack
        self._document = document
        self._mask = mask
        self._claims = claims
        self._prose = source.passages
        self._shown = mask.masked(document.text)
        self._passages = [(passage, mask.masked(passage.text)) for passage in source_for_judges(source)]

    def prompt(self, note: str | None) -> str:
        passages = [
            replace(passage, text=masked.text, title=self._mask.apply(passage.title))
            for passage, masked in self._passages
        ]
        source = "\n".join(passage.text for passage in passages)
        claims = [
            (words, self._as_shown((each.text for each in evidence), source))
            for claim, evidence in self._claims[:MAX_CLAIMS]
            for words in self._as_shown([claim], self._shown.text)
        ]
        return user_prompt(passages, self._shown.text, claims, note and self._mask.apply(note))

    def _as_shown(self, quotes: Iterable[str], shown: str) -> list[str]:
        """A quote that cuts through a masked name is not in what the judge is shown, and is left out."""
        return [
            masked for masked in map(self._mask.apply, dict.fromkeys(quotes)) if masked and masked in shown
        ]

    def vote(
        self, judges: Sequence[Judge], tools: Mapping[str, Tool], language: Language, note: str | None
    ) -> list[tuple[Vote, Trace]]:
        prompt = self.prompt(note)
        with ThreadPoolExecutor(len(judges)) as pool:
            return list(pool.map(lambda judge: self._ask(judge, prompt, tools, language), judges))

    def again(self, vote: Vote, trace: Trace) -> tuple[Vote, Trace]:
        """Validate a stored answer once more, with no model call."""
        if trace.error or trace.answer is None:
            return vote, trace
        trace = trace.model_copy(update={"rejections": []})
        try:
            reply = _parse(trace.answer)
        except ValueError as error:
            return vote.model_copy(update={"verdict": "failed", "error": str(error), "signals": ()}), trace
        before = {(signal.flag, signal.span): signal.confidence for signal in vote.signals}
        fresh = self._vote(vote, reply, [None] * len(reply.signals), trace)
        signals = [s.model_copy(update={"confidence": before.get((s.flag, s.span))}) for s in fresh.signals]
        return fresh.model_copy(update={"signals": tuple(signals)}), trace

    def _ask(
        self, judge: Judge, prompt: str, tools: Mapping[str, Tool], language: Language
    ) -> tuple[Vote, Trace]:
        identity = judge.model.identity
        versions = {"pack": f"{self._pack.name}@{self._pack.version}"}
        trace = Trace(task="council", judge=identity, subject=judge.name, versions=versions)
        blank = Vote(role=judge.name, judge=identity, verdict="failed", flags=judge.role.flags)
        try:
            if len(prompt) > MAX_SOURCE_CHARACTERS:
                raise JudgeFailed(
                    f"the source and the document are over {MAX_SOURCE_CHARACTERS:,} characters"
                )
            answer = judge.model.ask(
                system=system_prompt(self._pack, judge.name, judge.role, language),
                user=prompt,
                schema=answer_schema(judge.role.flags),
                parse=_parse,
                trace=trace,
                tools=[self._masking(tools[name]) for name in judge.role.tools if name in tools],
                logprobs=True,
            )
        except JudgeFailed as failure:
            trace.error = trace.error or str(failure)
            return blank.model_copy(update={"error": str(failure)}), trace
        reply = answer.value
        flags = [raised.flag for raised in reply.signals]
        confidences = [
            _confidence(answer, trace, "flag", flag, flags[:at].count(flag)) for at, flag in enumerate(flags)
        ]
        blank = blank.model_copy(
            update={"confidence": _confidence(answer, trace, "verdict", reply.verdict, 0)}
        )
        return self._vote(blank, reply, confidences, trace), trace

    def _masking(self, tool: Tool) -> Tool:
        def search(query: str) -> list[Hit]:
            apply = self._mask.apply
            return [
                hit.model_copy(update={"text": apply(hit.text), "title": apply(hit.title)})
                for hit in tool.search(query)
            ]

        return replace(tool, search=search)

    def _vote(self, blank: Vote, reply: _Reply, confidences: Sequence[float | None], trace: Trace) -> Vote:
        checked = [self._signal(blank.role, raised, trace) for raised in reply.signals]
        signals = tuple(
            signal.model_copy(update={"confidence": confidence})
            for signal, confidence in zip(checked, confidences, strict=True)
            if signal
        )
        # It meant to object to something, so dropping the signal must not turn its vote into a pass.
        dropped = len(checked) - len(signals)
        verdict = "failed" if dropped else "raise" if signals else "pass"
        error = f"validation rejected {dropped} of its {len(checked)} signals" if dropped else None
        return blank.model_copy(update={"verdict": verdict, "signals": signals, "error": error})

    def _signal(self, role: str, raised: _Raised, trace: Trace) -> Signal | None:
        def reject(check: str, item: str | None, why: str) -> None:
            trace.rejections.append(Rejection(check=check, item=item or "", why=why))

        flag = self._pack.flags.get(raised.flag)
        if flag is None:
            reject("flag", raised.flag, "the pack has no such flag; the signal was dropped")
            return None
        quote = (raised.quote or "").strip()
        source = self._in_source(raised.source_quote or "")
        if raised.source_quote and not source:
            reject("source-quote", raised.source_quote, "not in the source; the quote was dropped")
        signal = Signal(role=role, flag=raised.flag, quote="", source=source, reason=raised.reason or "")
        if found := locate(quote, self._shown.text):
            span = self._document.to_given(self._shown.original(found))
            return signal.model_copy(update={"span": span, "quote": self._document.given[span[0] : span[1]]})
        if flag.omission and (source := source or self._in_source(quote)):
            return signal.model_copy(update={"source": source})
        reject("quote", quote, "not in the document; the signal was dropped")
        return None

    def _in_source(self, quote: str) -> Excerpt | None:
        for passage, masked in self._passages:
            if found := locate(quote, masked.text):
                excerpt = passage.excerpt(masked.original(found))
                # A record's JSON is spelt for the judge alone, so a place in it means nothing to others.
                return excerpt if passage in self._prose else excerpt.model_copy(update={"span": None})
        return None


def _confidence(answer: Answer[_Reply], trace: Trace, key: str, value: str, nth: int) -> float | None:
    """The probability of the value of the reply's ``nth`` ``key``, wherever else that word may stand."""
    raw = trace.raw_output[-1] if trace.raw_output else ""
    places = [found.start(1) for found in re.finditer(rf'"{key}"\s*:\s*"({re.escape(value)})"', raw)]
    return answer.confidence(value, raw.count(value, 0, places[nth])) if nth < len(places) else None
