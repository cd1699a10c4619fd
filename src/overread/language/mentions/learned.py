"""The learned reader at work on one sentence: which other words name an exam, and what became of each exam.

It reads open language only. Dates and places stay with the rules.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from overread.language.dates import may_have_date
from overread.language.mentions import cues
from overread.language.mentions.reader import Scores, heads
from overread.language.mentions.sentence import UNNAMED, Anchor, Sentence
from overread.language.mentions.tokens import Token

# Chances, chosen on charts other than those of the published figures.
_WORTH_EMBEDDING = 0.02
_WORTH_READING = 0.2
_WORTH_READING_UNDATED = 0.6
_WORDS_TRIED = 2
_WITHOUT_A_WORD = 0.25
_ANOTHER_EXAM = 0.6
_RULED_OUT = 0.5
# A guess of any other modality would let the policy dismiss the exam.
_SURE_OF_MODALITY, _SURE_OF_ANOTHER = dict.fromkeys(("CT", "MR", "PT"), 0.8), 0.97
_SURE_OF_REGION = 0.6
_SITE_IS_SURE = 1.0  # log-odds

_NAMES_NO_EXAM = (
    "exam",
    "exam_date",
    "not_exams",
    "events",
    "visits",
    "date",
    "comma",
    "dash",
    "stop",
    "colon",
    "open",
    "close",
    "conjunctions",
)
_PARTS_TWO_EXAMS = ("comma", "stop", "breaks")
_TRUNK = ("chest", "abdomen", "pelvis")
_REGIONS = {"body": _TRUNK, "limb": ("arm", "leg")}


def could_name_exam(token: Token) -> bool:
    plain = token.has("anatomy", "prepositions") and not token.has("imaging")
    return token.word.isalpha() and len(token.word) > 1 and not plain and not token.has(*_NAMES_NO_EXAM)


@lru_cache(maxsize=8192)
def _looks_like_exam(word: str) -> float:
    """By its spelling alone, which spares most words the weighing of their neighbours."""
    return heads()["word"].chances([("own", word, 1.0)])["exam"]


def with_exam(token: Token, modality: str | None, chance: float = 1.0) -> None:
    token.tags = token.tags & set(UNNAMED) | {"exam"}
    token.modality, token.chance = modality, chance


@dataclass(frozen=True)
class Reader:
    embed: Callable[[str], Scores | None] = lambda _text: None
    """Gives a sentence's embedding, or none where there are no embeddings."""
    corrections: Mapping[int, float] = field(default_factory=dict)
    """What a site has learned from its Collectors."""


N_GRAMS = Reader()


class SentenceReader:
    def __init__(self, text: str, reader: Reader) -> None:
        self._text, self._reader = text, reader

    @property
    def may_tell_of_imaging(self) -> bool:
        if self._imaging < _WORTH_READING:
            return False
        return (
            self._imaging >= _WORTH_READING_UNDATED
            or may_have_date(self._text)
            or not self._text[1:].islower()
        )

    def mark_exams(self, tokens: list[Token]) -> None:
        """In each clause where the lexicon knows no exam, tag the word that most likely names one."""
        first = next((at for at, token in enumerate(tokens) if token.has("exam")), len(tokens))
        for chance, at, dated in sorted(self._best_words(tokens), reverse=True):
            if first == len(tokens):
                # The sentence may tell of imaging though no one word of it does.
                chance = self._imaging * max(chance, _WITHOUT_A_WORD)
            # What follows an exam's name mostly tells of that exam: "PET/CT 3.4.: uzliny, SUVmax 9".
            elif chance < _ANOTHER_EXAM or not (dated or at < first):
                continue
            first = min(first, at)
            if tokens[at].has("capitals", "doubtful") and len(tokens[at].word) <= 3:
                chance *= _RULED_OUT  # "Mr.", "the US", "his pet"
            modalities = heads()["modality"].chances(cues.of_exam(tokens, at, self._text), self._meaning)
            best = max(modalities, key=modalities.__getitem__)
            sure = best != "?" and modalities[best] >= _SURE_OF_MODALITY.get(best, _SURE_OF_ANOTHER)
            with_exam(tokens[at], best if sure else None, min(chance, 0.99))

    def statuses(
        self, sentence: Sentence, anchor: Anchor, by_rules: str, *, relative: bool
    ) -> dict[str, float]:
        around = cues.of_status(sentence, anchor, self._text, by_rules, relative=relative)
        return heads()["status"].chances(around, self._meaning)

    @cached_property
    def by_the_site(self) -> bool | None:
        """Whether Collectors take such a passage for an exam; none if they have seen nothing like it."""
        learned = self._reader.corrections
        words = cues.passage_features(self._text) if learned else {}
        score = sum(learned.get(key, 0.0) * value for key, value in words.items())
        return None if abs(score) < _SITE_IS_SURE else score > 0

    def regions(self, tokens: list[Token], at: int) -> tuple[str, ...]:
        if not any(token.has("anatomy") for token in tokens):
            return ()  # it would only repeat which exams the corpus has most of
        chances = heads()["region"].chances(cues.of_exam(tokens, at, self._text), self._meaning)
        shown = (name for name, chance in chances.items() if chance >= _SURE_OF_REGION)
        return tuple(sorted({region for name in shown for region in _REGIONS.get(name, (name,))}))

    @cached_property
    def _imaging(self) -> float:
        head, words = heads()["passage"], cues.of_passage(self._text)
        by_words = head.chances(words)["imaging"]
        return by_words if by_words < _WORTH_EMBEDDING else head.chances(words, self._meaning)["imaging"]

    def _best_words(self, tokens: list[Token]) -> Iterator[tuple[float, int, bool]]:
        """For each clause without an exam: its best word's chance and position, and whether it is dated."""
        clauses: list[list[int]] = [[]]
        for at, token in enumerate(tokens):
            clauses += [[]] * token.has(*_PARTS_TWO_EXAMS)
            clauses[-1].append(at)
        # In "the ECG is as in the prior study", the study is an ECG.
        general = (
            ("study", "comparison", "earlier") if any(token.has("other_tests") for token in tokens) else ()
        )
        for clause in clauses:
            # In "the previous study", it is the noun that names the exam.
            barred = (*general, "earlier") if any(tokens[at].has(*UNNAMED) for at in clause) else general
            words = [at for at in clause if could_name_exam(tokens[at]) and not tokens[at].has(*barred)]
            if words and not any(tokens[at].has("exam") for at in clause):
                words.sort(key=lambda at: _looks_like_exam(tokens[at].word), reverse=True)
                chance, best = max((self._names_exam(tokens, at), at) for at in words[:_WORDS_TRIED])
                yield chance, best, any(tokens[at].phrase for at in clause)

    def _names_exam(self, tokens: list[Token], at: int) -> float:
        return heads()["word"].chances(cues.of_word(tokens, at, self._text), self._meaning)["exam"]

    @cached_property
    def _meaning(self) -> Scores | None:
        return self._reader.embed(self._text)
