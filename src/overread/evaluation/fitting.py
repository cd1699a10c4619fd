"""Picking a judge's examples and thresholds from one part of a labelled set."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from overread.documents.briefing import source_for_judges
from overread.documents.pack import Example, Pack, Role
from overread.documents.settling import overlap
from overread.documents.source import read_source
from overread.domain.documents import Vote
from overread.domain.errors import BadInput
from overread.domain.values import digest
from overread.evaluation.answering import Answer
from overread.evaluation.cases import DocumentsCase, LabelledSet
from overread.evaluation.grading import should_raise
from overread.judges.masking import Mask
from overread.language.folding import fold
from overread.language.sentences import sentence_spans

# One wrong document cleared weighs as much as this many sound ones sent to a person.
FALSE_CLEAR_COST = 10
_EXAMPLE_DOCUMENT, _EXAMPLE_SOURCE = 600, 1500
_GENERAL_FLAG = "unsupported-statement"
_WORD = re.compile(r"\w+")

Answered = Sequence[tuple[DocumentsCase, Answer]]


@dataclass(frozen=True)
class Split:
    fitting: LabelledSet
    held_out: LabelledSet


def split(labelled: LabelledSet, held_out: float, seed: int) -> Split:
    """By patient or source, and so that each part has its share of the groups with a defect."""
    defective = {case.group for case in labelled.cases if isinstance(case, DocumentsCase) and case.defective}
    groups = sorted({case.group for case in labelled.cases}, key=lambda g: (g in defective, digest(seed, g)))
    kept = {group for at, group in enumerate(groups) if int((at + 1) * held_out) > int(at * held_out)}
    if not kept or len(kept) == len(groups):
        raise BadInput(f"{labelled.name}: {len(groups)} patients or sources are too few to split in two")

    def part(name: str, held: bool) -> LabelledSet:
        cases = tuple(case for case in labelled.cases if (case.group in kept) == held)
        return replace(labelled, name=f"{labelled.name}, {name} part", cases=cases)

    return Split(part("fitting", False), part("held-out", True))


def answered(labelled: LabelledSet, answers: Sequence[Answer]) -> Answered:
    pairs = zip(labelled.cases, answers, strict=True)
    return [(case, answer) for case, answer in pairs if isinstance(case, DocumentsCase)]


def next_version(pack: Pack) -> str:
    """Above the pack's own, as the catalogue orders versions, and below its next release."""
    base, calibrated, number = pack.version.partition(".calibrated-")
    return f"{base}.calibrated-{int(number) + 1 if calibrated and number.isdigit() else 1}"


def without_thresholds(pack: Pack) -> Pack:
    roles = {name: role.model_copy(update={"pass_confidence": 0.0}) for name, role in pack.roles.items()}
    return pack.model_copy(update={"roles": roles})


def with_examples(pack: Pack, cases: Answered, limit: int) -> tuple[Pack, set[str]]:
    """Each role gets the cases that it was most surely wrong about. Also gives those cases' groups."""
    roles, used = {}, set()
    for name, role in pack.roles.items():
        mistakes = sorted(_mistakes(name, cases), key=lambda m: (-(m[1].confidence or 0), m[0].id))
        examples = [(case, one) for case, vote in mistakes if (one := _example(case, vote, pack))]
        # Misses and false alarms in turn, so that the examples do not just push the judge one way.
        missed, alarms = ([pair for pair in examples if bool(pair[1].flag) == side] for side in (True, False))
        # Half of each at most: the rest must show whether the examples help, and where a threshold lies.
        halves = (side[: (len(side) + 1) // 2] for side in (missed, alarms))
        ranked = sorted((entry for half in halves for entry in enumerate(half)), key=lambda entry: entry[0])
        chosen = list({one: case for _, (case, one) in ranked if one not in role.examples}.items())[:limit]
        used |= {case.group for _, case in chosen}
        roles[name] = role.model_copy(update={"examples": (*role.examples, *(one for one, _ in chosen))})
    return pack.model_copy(update={"roles": roles}), used


def with_thresholds(pack: Pack, cases: Answered) -> Pack:
    """For each role in turn, the lowest ``pass_confidence`` of least cost. ``cases`` ran with none."""
    roles = dict(pack.roles)
    for name, role in pack.roles.items():
        seen = sorted({v.confidence for _, a in cases for v in _passes(name, a) if v.confidence is not None})
        between = [round((low + high) / 2, 6) for low, high in zip(seen, [*seen[1:], 1.0], strict=False)]
        options = (role.model_copy(update={"pass_confidence": bar}) for bar in (0.0, *between))
        roles[name] = min(options, key=lambda option: cost(roles | {name: option}, cases))
    return pack.model_copy(update={"roles": roles})


def cost(roles: dict[str, Role], cases: Answered) -> int:
    """What these answers would cost under the roles' thresholds."""

    def cleared(answer: Answer) -> bool:
        doubted = any(
            vote.confidence is not None and vote.confidence < role.pass_confidence
            for name, role in roles.items()
            for vote in _passes(name, answer)
        )
        return answer.state == "cleared" and (answer.backed_by_checks or not doubted)

    return sum(
        FALSE_CLEAR_COST * cleared(answer) if case.defective else not cleared(answer)
        for case, answer in cases
    )


def _votes(role: str, answer: Answer) -> Iterator[Vote]:
    return (vote for vote in answer.votes if vote.role.partition("#")[0] == role)


def _passes(role: str, answer: Answer) -> Iterator[Vote]:
    return (vote for vote in _votes(role, answer) if vote.verdict == "pass")


def _mistakes(role: str, cases: Answered) -> Iterator[tuple[DocumentsCase, Vote]]:
    for case, answer in cases:
        for vote in _votes(role, answer):
            missed = vote.verdict == "pass" and should_raise(case, vote)
            if missed or (vote.verdict == "raise" and not case.defective):
                yield case, vote


def _example(case: DocumentsCase, vote: Vote, pack: Pack) -> Example | None:
    """The case cut down to the words in dispute, and masked. None where that would teach something false."""
    document, flag, span = case.subject.document, None, None
    if case.defective:
        own = [defect for defect in case.defects if defect.flag in (None, *vote.flags)]
        flag, span = (own[0].flag, own[0].span) if own else (None, None)
        flag = flag or _GENERAL_FLAG
        if flag not in vote.flags:
            return None
    else:
        span = next((signal.span for signal in vote.signals if signal.span), None)
    quote = document[slice(*span)] if span and flag else ""
    if len(document) > _EXAMPLE_DOCUMENT:
        around = [sentence for sentence in sentence_spans(document) if span and overlap(sentence, span)]
        if not around or around[-1][1] - around[0][0] > _EXAMPLE_DOCUMENT:
            return None
        document = document[around[0][0] : around[-1][1]]
    if flag and not quote and not pack.flags[flag].omission:
        quote = document
    source = read_source(case.subject.source)
    mask = Mask(source.patient(case.subject.patient))
    told = mask.apply("\n".join(passage.text for passage in source_for_judges(source)))
    return Example(
        source=_bearing_on(document, told), document=mask.apply(document), flag=flag, quote=mask.apply(quote)
    )


def _bearing_on(document: str, source: str) -> str:
    """All of a short source, or its sentences that share most words with the document, in their order."""
    if len(source) <= _EXAMPLE_SOURCE:
        return source
    words = set(_WORD.findall(fold(document)))

    def shared(span: tuple[int, int]) -> int:
        return sum(map(len, words.intersection(_WORD.findall(fold(source[slice(*span)])))))

    kept, room = [], _EXAMPLE_SOURCE
    for start, end in sorted(sentence_spans(source), key=shared, reverse=True):
        if room > 0:
            kept.append((start, min(end, start + room)))
            room -= end - start
    return " … ".join(source[start:end] for start, end in sorted(kept))
