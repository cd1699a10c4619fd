"""A site's learned habits: what they say of a pair of exams, and the file that keeps them."""

import json
import math
import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from overread.domain.errors import BadInput
from overread.domain.values import Value, digest
from overread.extract.json_values import parse_json
from overread.extract.text import read_bytes
from overread.language.exams import ExamReading, names_nothing, read_exam
from overread.priors.builtin.comparing import Comparison, is_like
from overread.priors.judge import Question
from overread.priors.learning.features import Pair, features, overlap, plain_name, start_odds

FORMAT = "overread-learned"
# Raise it when a feature changes its meaning. Adding a feature needs no new version.
FORMAT_VERSION = 1
# Where the lexicons cannot tell, a habit that is less sure than this leaves the prior uncertain.
SHOW_UNKNOWN_FROM = 0.7
DISMISS_UNKNOWN_BELOW = 0.4
_ALIKE = 0.5  # the least likeness of a name that is worth showing as an example

_Weight = Annotated[float, Field(allow_inf_nan=False, ge=-100, le=100)]


class Example(Value):
    """One past decision, by the studies' names alone."""

    current: str
    prior: str
    days_apart: int | None
    relevant: bool


class Learned(Value):
    """A logistic model that starts from the lexicons' answer and moves only as far as the labels push it."""

    format: Literal["overread-learned"] = "overread-learned"
    format_version: int = FORMAT_VERSION
    labels: int = 0
    """How many decisions it was fitted on."""
    judges_unseen: bool = False
    """Whether the labels say enough about unreadable names in general to judge one that they do not hold."""
    usual: dict[str, _Weight] = Field(default_factory=dict)
    """The log-odds that a prior is wanted, by one exam's regions and only the modality of the other."""
    weights: dict[str, _Weight]
    decisions: tuple[Example, ...] = ()
    """The usual decision for each pair of names."""
    passages: dict[int, _Weight] = Field(default_factory=dict)
    """The site's correction to the learned reader, by hashed n-gram."""

    @cached_property
    def fingerprint(self) -> str:
        return digest(self)

    def chance(self, pair: Pair) -> float:
        """How likely the site's doctors are to want the prior."""
        odds = start_odds(pair, self.usual) + sum(
            self.weights.get(key, 0.0) * value for key, value in features(pair).items()
        )
        return 0.5 + math.tanh(odds / 2) / 2

    def compare(self, pair: Pair) -> Comparison:
        """The lexicons' comparison, unless a habit overrules it."""
        plain, chance = pair.by_lexicon, round(self.chance(pair), 3)
        if plain.comparable is None:
            if not self._may_judge_unread(pair):
                return plain
            dismiss, show = chance < DISMISS_UNKNOWN_BELOW, chance >= SHOW_UNKNOWN_FROM
        else:
            dismiss = plain.comparable and chance < 0.5
            show = not plain.comparable and chance >= 0.5
        if dismiss:
            return Comparison("habit_against", chance=chance)
        if not show:
            return replace(plain, chance=chance)
        wanted = pair.current.regions
        if pair.prior.regions:  # another region than the wanted one: it must not displace an exam of that
            return Comparison("habit_for", wanted, chance=chance)
        # Of several wanted regions nothing says which it shows, so it joins none of their lists.
        regions = wanted if len(wanted) == 1 else frozenset()
        strong = frozenset(region for region in regions if is_like(pair.current, pair.prior, region))
        return Comparison("habit_for", regions, strong, chance)

    def examples(self, question: Question, limit: int = 8) -> list[Example]:
        """The past decisions most like this question's, each candidate's best match before any second."""
        trigger = question.trigger
        order = _Name(trigger.description, read_exam(trigger.description, modality=trigger.modality))
        by_order = {
            name: order.likeness(_Name(name, read_exam(name))) for name in {d.current for d in self.decisions}
        }
        near = [decision for decision in self.decisions if by_order[decision.current] >= _ALIKE]
        past = {name: _Name(name, read_exam(name)) for name in {decision.prior for decision in near}}
        asked = {(c.description, c.modality) for c in question.candidates if question.only in (None, c.id)}
        ranked = []
        for description, modality in asked:
            ours = _Name(description, read_exam(description, modality=modality))
            by_prior = {name: ours.likeness(theirs) for name, theirs in past.items()}
            matches = sorted(
                (-by_order[d.current] - by_prior[d.prior], at)
                for at, d in enumerate(near)
                if by_prior[d.prior] >= _ALIKE
            )
            ranked += [(place, score, at) for place, (score, at) in enumerate(matches[:limit])]
        return [near[at] for at in dict.fromkeys(at for _, _, at in sorted(ranked))][:limit]

    def save(self, path: Path) -> None:
        """Write the file whole or not at all: a running service may be reading it."""
        partial = path.parent / f".{path.name}.{os.getpid()}"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_text(json.dumps(self.model_dump(), ensure_ascii=False, indent=0), encoding="utf-8")
            try:
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
        except OSError as error:
            raise BadInput(f"{path}: {error.strerror}") from None

    def _may_judge_unread(self, pair: Pair) -> bool:
        unread = [name for name, reading in pair.exams if not reading.regions]
        # A name that gives no more than the modality could be any exam, whatever others of that name were.
        if any(map(names_nothing, unread)):
            return False
        ordered, known = self._names
        if (pair.current.regions or plain_name(pair.current_name) in ordered) and (
            pair.prior.regions or plain_name(pair.prior_name) in known
        ):
            return True
        # Of all guesses, dismissing an exam of the ordered modality is the likeliest to be wrong.
        return self.judges_unseen and pair.current.modality != pair.prior.modality

    @cached_property
    def _names(self) -> tuple[set[str], set[str]]:
        """The names that were labelled as an order, and those labelled at all."""
        ordered = {plain_name(decision.current) for decision in self.decisions}
        return ordered, ordered | {plain_name(decision.prior) for decision in self.decisions}


def load_learned(path: Path) -> Learned:
    content = parse_json(read_bytes(path), str(path))
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise BadInput(f"{path}: not a file written by `overread learn`")
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise BadInput(f"{path}: written by a newer Overread (format {version}); upgrade, or learn again")
    try:
        return Learned.model_validate(content)
    except ValidationError as error:
        field = error.errors()[0]["loc"][0]
        raise BadInput(f"{path}: the learned file is damaged (in `{field}`); learn again") from None


class _Name:
    def __init__(self, description: str, reading: ExamReading) -> None:
        self._words = frozenset(plain_name(description).split())
        self._reading = reading

    def likeness(self, other: "_Name") -> float:
        """From 0 to about 2: shared words, shared regions, and the same modality and side."""
        ours, theirs = self._reading, other._reading
        kind = (ours.modality == theirs.modality) / 4 + (ours.side == theirs.side) / 8
        return overlap(self._words, other._words) + overlap(ours.regions, theirs.regions) / 2 + kind
