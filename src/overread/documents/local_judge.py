"""The local judge: an entailment model holds each claim that the checks left open against its evidence."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import inf
from typing import Literal

from overread.documents.claims import Claim, Reading
from overread.documents.premises import Embed, Premise, Premises, as_sentence
from overread.domain.documents import Opinion
from overread.domain.trace import Hit, JudgeIdentity, ToolStep, Trace
from overread.judges.entailment import Entailment, Entailments, Relation
from overread.language.clinical.terms import CONTENT, language_of

PASS_ON_ALL, PASS_ON_EXCERPTS = 0.85, 0.92
"""The support that passes a claim. Excerpts may miss what speaks against it."""
CONTRADICTION = 0.9
"""It raises a claim that no passage supports as well."""
RAISE = 0.5
"""A claim that no passage supports better than this is raised."""
OBJECTION = 0.4
"""A contradiction over this bars a pass."""
MAX_CLAIMS = 300
"""The rest of a longer document stays open, for a person."""
_THREADS = 2

_Read = list[tuple[Relation, Premise]]


class LocalJudge:
    def __init__(self, models: Entailments, embed: Embed) -> None:
        self.identity = models.multilingual.identity
        self._models, self._embed = models, embed

    def __call__(self, claims: Sequence[Claim], reading: Reading, trace: Trace) -> dict[Claim, Opinion]:
        premises, opinions = Premises(reading, self._embed), {}
        english = {language_of(reading.given, "en"), *(text.language for text in reading.sources)} == {"en"}
        model = self._models.english if english else self._models.multilingual
        trace.judge = model.identity

        def judge(claim: Claim) -> tuple[ToolStep, Opinion | None]:
            sentence, bar = as_sentence(claim, reading), _bar(claim, reading, premises)
            read = _read(model, sentence, premises.of(claim, sentence), bar)
            hits = tuple(Hit(source=p.source.reference, text=p.text, score=r.supports) for r, p in read)
            step = ToolStep(round=1, tool="entail", query=sentence, hits=hits)
            return step, _opinion(model.identity, read, bar) if read else None

        with ThreadPoolExecutor(_THREADS) as pool:
            if not premises.whole:
                pool.submit(premises.prepare)  # while the model loads
            for claim, (step, opinion) in zip(claims, pool.map(judge, claims[:MAX_CLAIMS]), strict=False):
                trace.steps.append(step)
                if opinion:
                    opinions[claim] = opinion
        return opinions


def _read(model: Entailment, sentence: str, premises: Iterable[Premise], bar: float) -> _Read:
    """A pass wants a second passage, which may object. A doubt wants all, in case one answers it."""
    read: _Read = []
    for premise in premises:
        if relation := model.relate(premise.text, sentence):
            read.append((relation, premise))
            if not (_doubted(read) or (_agreed(read, bar) and len(read) < 2)):
                break
    return read


def _opinion(judge: JudgeIdentity, read: _Read, bar: float) -> Opinion:
    best, premise = max(read, key=lambda pair: pair[0].supports)
    if _doubted(read):
        against, contrary = max(read, key=lambda pair: pair[0].contradicts)
        source = (contrary if against.contradicts >= CONTRADICTION else read[0][1]).source
        doubt = max(1 - best.supports, against.contradicts)
        return Opinion(judge=judge, verdict="raise", probability=doubt, source=source)
    verdict: Literal["pass", "unsure"] = "pass" if _agreed(read, bar) else "unsure"
    return Opinion(judge=judge, verdict=verdict, probability=best.supports, source=premise.source)


def _agreed(read: _Read, bar: float) -> bool:
    best = max(relation.supports for relation, _ in read)
    return best >= bar and all(relation.contradicts <= OBJECTION for relation, _ in read)


def _doubted(read: _Read) -> bool:
    best = max(relation.supports for relation, _ in read)
    return best <= RAISE or best < CONTRADICTION <= max(relation.contradicts for relation, _ in read)


def _bar(claim: Claim, reading: Reading, premises: Premises) -> float:
    if not _passable(claim, reading, premises):
        return inf
    return PASS_ON_ALL if premises.whole else PASS_ON_EXCERPTS


def _passable(claim: Claim, reading: Reading, premises: Premises) -> bool:
    if not premises.whole:
        # On excerpts, the model's word is not enough for what nobody said, or what was said both ways.
        heard = [(term, reading.find(term.key)) for term in claim.terms if term.kind in CONTENT]
        if claim.unheard or not heard:
            return False
        rarest, mentions = min(heard, key=lambda pair: len(pair[1]))
        return not {rarest.stance, *(each.term.stance for each in mentions)} >= {"yes", "no"}
    # A bare "Unremarkable." among other sentences does not say what it is about.
    bare = len(claim.terms) == 1 and claim.unheard and not claim.sentence.heading
    return not bare or len(reading.claims) == 1
