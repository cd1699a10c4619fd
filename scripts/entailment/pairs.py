"""What the local judge's adapter learns from: written passages, and consultations made of phrases."""

import random
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent
SUPPORTED, NOT_SAID, CONTRADICTED = range(3)
_MARKS = {"+": SUPPORTED, "?": NOT_SAID, "-": CONTRADICTED}
_PHRASES = tomllib.loads((HERE / "phrases.toml").read_text(encoding="utf-8"))

Turns = list[tuple[str, str]]


class Pair(NamedTuple):
    premise: str
    claim: str
    label: int


def written(language: str) -> list[list[Pair]]:
    """The pairs of each passage."""
    blocks = (HERE / f"passages-{language}.txt").read_text(encoding="utf-8").strip().split("\n\n")[1:]
    passages = []
    for block in blocks:
        lines = block.splitlines()
        premise = _spoken(language, [(line[0], line[3:]) for line in lines if line[0] not in _MARKS])
        marked = (line for line in lines if line[0] in _MARKS)
        passages.append(
            [Pair(premise, claim, _MARKS[line[0]]) for line in marked for claim in line[2:].split(" | ")]
        )
    return passages


def varied(passages: list[list[Pair]], rng: random.Random) -> Iterator[Pair]:
    """Each pair once more: some with a second claim joined on, some among the words of another passage."""
    for pairs in passages:
        for premise, claim, label in pairs:
            if rng.random() < 0.3:
                true = rng.choice([pair.claim for pair in pairs if pair.label == SUPPORTED])
                first, second = rng.sample([claim, true], 2)
                claim = claim if claim == true else f"{first.rstrip('.,')}, {second[0].lower()}{second[1:]}"
            if rng.random() < 0.5:
                aside = rng.choice(passages)[0].premise.split(". ")[0].rstrip(".") + "."
                premise = f"{premise} {aside}"
            yield Pair(premise, claim, label)


def made(language: str, count: int, rng: random.Random) -> Iterator[Pair]:
    maker = _Maker(_PHRASES[language], rng)
    for _ in range(count):
        (make,) = rng.choices([maker.complaints, maker.duration, maker.fact], [6, 1, 2])
        turns, claim, label = make()
        if rng.random() < 0.3:
            turns.insert(rng.choice([0, len(turns)]), ("D", maker.say("small_talk")))
        yield Pair(_spoken(language, turns), claim, label)


def _spoken(language: str, turns: Turns) -> str:
    speakers = _PHRASES[language]["speakers"]
    return " ".join(f"{speakers[who]}: {text}" if who in speakers else text for who, text in turns)


class _Maker:
    def __init__(self, phrases: dict[str, Any], rng: random.Random) -> None:
        self._phrases, self._rng = phrases, rng

    def say(self, kind: str, *things: str, joint: str = "and", table: Any = None, t: str = "") -> str:
        template = self._rng.choice((table or self._phrases)[kind])
        forms = [(thing.split("/") * 3)[:3] for thing in things]
        x, n, g = (self._listed([form[case] for form in forms], joint) for case in range(3))
        text: str = template.format(x=x, n=n, g=g, t=t)
        return text if text.endswith(",") else text[0].upper() + text[1:]

    def _listed(self, words: list[str], joint: str) -> str:
        return f" {self._phrases[joint]} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))

    def _lay(self, thing: str) -> str:
        return thing.split("|")[0] if self._rng.random() < 0.7 else self._noted(thing)

    def _noted(self, thing: str) -> str:
        names = thing.split("|")
        return self._rng.choice(names[1:] or names)

    def _exchange(self, things: list[str]) -> tuple[Turns, bool | None]:
        """Talk of complaints, and whether the patient has them: None if that stays open."""
        lay = [self._lay(thing) for thing in things]
        ways = [("asks", "no", False)] * 3 + [("asks_negatively", "no", False)]
        if len(things) == 1:
            ways += [("asks", "yes", True)] * 3 + [("", "tells", True)] * 2
            ways += [
                ("asks_negatively", "yes_despite", True),
                ("asks", "taken_back", True),
                ("", "denies", False),
            ]
            ways += [
                self._rng.choice([("asks", "no_answer", None), ("", "of_another", None), ("warns", "", None)])
            ]
        doctor, patient, has = self._rng.choice(ways)
        turns = [(who, self.say(kind, *lay)) for who, kind in (("D", doctor), ("P", patient)) if kind]
        return turns, has

    def complaints(self) -> tuple[Turns, str, int]:
        rng = self._rng
        pool = rng.sample(rng.choice(self._phrases["complaints"]), 6)
        turns: Turns = []
        known: dict[str, bool | None] = {}
        for _ in range(rng.choice([1, 2, 2, 3])):
            things = [pool.pop() for _ in range(min(len(pool) - 1, rng.choice([1, 1, 1, 2])))]
            said, has = self._exchange(things)
            turns += said
            known |= dict.fromkeys(things, has)
        claimed = rng.sample(list(known), min(len(known), rng.choice([1, 1, 2, 3])))
        has = bool(known[claimed[0]]) == (rng.random() < 0.72)
        if rng.random() < 0.27:  # something that nobody spoke of, alone or hidden in a true list
            claimed = [thing for thing in claimed[1:] if known[thing] == has]
            claimed.insert(rng.randint(0, len(claimed)), pool[0])
        facts = [known.get(thing) for thing in claimed]
        label = CONTRADICTED if (not has) in facts else NOT_SAID if None in facts else SUPPORTED
        kind, joint = ("present", "and") if has else ("absent", "or")
        return turns, self.say(kind, *map(self._noted, claimed), joint=joint), label

    def duration(self) -> tuple[Turns, str, int]:
        thing = self._rng.choice(self._rng.choice(self._phrases["complaints"]))
        time, other = self._rng.sample(self._phrases["times"], 2)
        (label,) = self._rng.choices(range(3), [2, 1, 1])
        told = self.say("tells" if label == NOT_SAID else "tells_since", self._lay(thing), t=self._lay(time))
        claim = self.say("since", self._noted(thing), t=self._noted(other if label else time))
        return [("P", told)], claim, label

    def fact(self) -> tuple[Turns, str, int]:
        table = self._rng.choice(self._phrases["facts"])
        *told, other = self._rng.sample(table["values"], self._rng.choice([2, 2, 3]))
        asked = ("D", self.say("asks", table=table))
        none, roll = self.say("none", table=table), self._rng.random()
        if roll < 0.2:
            turns = [asked, ("P", self._phrases["no"][0])]
            some = self.say("claims", self._noted(other), table=table)
            return (turns, none, SUPPORTED) if roll < 0.14 else (turns, some, CONTRADICTED)
        turns = [asked, ("P", self.say("tells", *map(self._lay, told), table=table))]
        if roll < 0.35:
            return turns, none, CONTRADICTED
        claimed = told if roll < 0.7 else [*told[1:], other]
        return turns, self.say("claims", *map(self._noted, claimed), table=table), int(other in claimed)
