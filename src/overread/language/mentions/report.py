"""The imaging exams that a report names, each with its sentence, date, status and place."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache

from overread.assets import terminology
from overread.domain.chart import Report
from overread.domain.dates import PartialDate
from overread.domain.priors import Mention, MentionStatus
from overread.domain.values import Language
from overread.language.dates import moved
from overread.language.detect import detect_language
from overread.language.exams import read_exam
from overread.language.mentions.linking import link
from overread.language.mentions.naming import exam_words, names_imaging
from overread.language.mentions.places import with_places
from overread.language.mentions.sentence import Anchor, Sentence
from overread.language.mentions.sharing import share
from overread.language.mentions.status import is_new_booking, lies_ahead, status_of
from overread.language.mentions.tokens import Token, may_name_exam, tokenise
from overread.language.sentences import sentence_spans
from overread.language.unwrapping import Unwrapped
from overread.language.vocabulary import Vocabulary, words_of

_LONGEST_HEADING = 48
_LONGEST_QUOTE = 1_500
_LOOK_BACK = 60


@dataclass
class _Passage:
    """One sentence, as written and as read."""

    written: str
    whole: Unwrapped
    tokens: list[Token]

    def words(self, start: int, end: int) -> str:
        return " ".join(self.whole.text[start:end].split())

    def quote(self, token: Token) -> str:
        """The sentence; of one that runs on and on, the words around the exam."""
        if len(self.written) <= _LONGEST_QUOTE:
            return self.written
        start, end = self.whole.original((token.start, token.end))
        first, last = max(0, start - _LONGEST_QUOTE // 4), end + _LONGEST_QUOTE // 4
        first = self.written.find(" ", first, start) + 1 or start if first else 0
        last = max(self.written.rfind(" ", end, last), end) if last < len(self.written) else last
        return self.written[first:last].strip()


@dataclass
class _Section:
    """What a heading says of the lines under it."""

    status: MentionStatus | None = None
    date: PartialDate | None = None
    place: str | None = None


@dataclass
class _Reading:
    report: Report
    language: Language
    mentions: list[Mention] = field(default_factory=list)
    section: _Section = field(default_factory=_Section)
    previous: str = ""
    exam_date: PartialDate | None = None
    has_findings: bool = False
    opens_with_exam: bool = False
    told: dict[tuple[str | None, MentionStatus], list[frozenset[str]]] = field(default_factory=dict)
    """The regions of the exams that have been named so far."""
    allusions: set[Mention] = field(default_factory=set)
    """Those like "dle CT", with nothing to tell them from an exam that the report dates further on."""

    def read(self, written: str, *, after_gap: bool) -> None:
        self._follow_headings(written, after_gap)
        passage = self._passage(written)
        if passage:
            sentence, scope = Sentence(passage.tokens), self.section.status
            link(sentence)
            share(sentence)
            for anchor in sentence.anchors:
                status, scope = status_of(sentence, anchor, self.report.date, scope)
                if anchor.token.has("exam_date") and anchor.dates:
                    self.exam_date = self.exam_date or self._date(passage, anchor.dates[0], future=False)
                elif status and names_imaging(sentence, anchor, bool(self.mentions) or self.has_findings):
                    self._add(passage, sentence, anchor, status)
        self.previous = written

    def finish(self) -> list[Mention]:
        """An imaging report's own exam gets its header's date or the report's, unless a study is linked."""
        own = self.mentions[0] if self.mentions and self.opens_with_exam else None
        if own and own.date is None and own.status == "done" and not self.report.studies:
            titled = own.modality is not None and read_exam(self.report.title).modality == own.modality
            date = self.exam_date or (self.report.date if titled or self.has_findings else None)
            self.mentions[0] = own.model_copy(update={"date": date})
        dated: dict[str | None, dict[frozenset[str], str]] = {}
        for mention in self.mentions:
            if mention.date and mention.status == "done":
                dated.setdefault(mention.modality, {})[read_exam(mention.exam).regions] = mention.sentence
        return [
            mention
            for mention in dict.fromkeys(self.mentions)
            if mention not in self.allusions or not _alludes_to(mention, dated.get(mention.modality, {}))
        ]

    def _passage(self, written: str, *, always: bool = False) -> _Passage | None:
        whole = Unwrapped(written)
        if not always and not may_name_exam(whole.text):
            return None
        return _Passage(
            written, whole, with_places(tokenise(whole.text, self.language), whole.text, self.language)
        )

    def _follow_headings(self, written: str, after_gap: bool) -> None:
        label, colon, rest = written[: _LONGEST_HEADING + 1].partition(":")
        if after_gap and not self.previous.endswith(":"):
            self.section = _Section()
        kind = _heading_kind(label, self.language) if colon or len(written) <= _LONGEST_HEADING else None
        self.has_findings = self.has_findings or kind == "findings"
        if kind or (colon and not may_name_exam(label) and written[0].isupper()) or written.endswith(":"):
            self.section = _Section(
                "planned" if kind == "planned" else "recommended" if kind == "recommended" else None
            )
        if colon and not rest and not kind and (passage := self._passage(written, always=True)):
            self._open_section(passage)

    def _open_section(self, heading: _Passage) -> None:
        """A heading such as "Nemocnice Písek 3.4.2024:" or "Dále objednáno:" speaks for the list under it."""
        if any(token.has("exam", "events", "visits") for token in heading.tokens):
            return
        for at, token in enumerate(heading.tokens):
            if token.phrase:
                self.section.date = self._date(heading, at, future=False)
            elif token.has("place"):
                self.section.place = heading.words(token.start, token.end)
            elif token.has("planned", "recommended"):
                self.section.status = "planned" if token.has("planned") else "recommended"

    def _add(self, passage: _Passage, sentence: Sentence, anchor: Anchor, status: MentionStatus) -> None:
        for at, exam in exam_words(sentence, anchor, passage.whole.text):
            where = sentence.place_of(anchor, at)
            place = self.section.place if where is None else self._place(passage, where)
            if status == "not-done" and at is not None and is_new_booking(sentence, anchor, at):
                status = "planned"
            future = at is not None and lies_ahead(passage.tokens[at].phrase, status, self.report.date)
            date = self.section.date if at is None else self._date(passage, at, future=future)
            if anchor.token.modality is None and date is None:
                continue
            is_ahead = date and self.report.date and date.earliest > self.report.date.latest
            mention = Mention(
                report=self.report.reference,
                sentence=passage.quote(anchor.token),
                exam=exam,
                modality=anchor.token.modality or _compared_modality(sentence, anchor),
                date=date,
                status="planned" if status == "done" and is_ahead else status,
                place=place,
            )
            another = (
                at is not None
                or place
                or any(t.has("earlier", "again", "comparison") for t in sentence.lead(anchor))
            )
            if not self._is_repetition(mention) or another:
                is_title = not another and _is_title(sentence, anchor)
                if status == "done" and not (another or date or (is_title and not self.mentions)):
                    self.allusions.add(mention)
                self._keep(mention, is_title=is_title)

    def _keep(self, mention: Mention, *, is_title: bool) -> None:
        if not self.mentions:
            self.opens_with_exam = is_title
        elif self.opens_with_exam and len(self.mentions) == 1 and _only_heads(self.mentions[0], mention):
            self.mentions.clear()
            self.opens_with_exam = False
        self.mentions.append(mention)

    def _is_repetition(self, mention: Mention) -> bool:
        """Whether it may be an exam that was named before, as in "the CT also shows"."""
        regions = read_exam(mention.exam).regions
        told = self.told.setdefault((mention.modality, mention.status), [])
        repeated = any(regions <= earlier for earlier in told)
        last = self.mentions[-1] if self.mentions else None
        if last and (last.sentence, last.modality, last.status) == (
            mention.sentence,
            mention.modality,
            mention.status,
        ):
            repeated = repeated or not read_exam(last.exam).regions
        if not repeated:
            told.append(regions)
        return repeated

    def _date(self, passage: _Passage, at: int, *, future: bool) -> PartialDate | None:
        token = passage.tokens[at]
        if token.phrase and not token.phrase.follows:
            return token.phrase.resolve(self.report.date, future=future)
        _, last = self._last(passage, at, "date")
        date = last.phrase.resolve(self.report.date, future=future) if last and last.phrase else None
        if date and token.phrase and token.phrase.shift:
            return moved(date, *token.phrase.shift)
        if date and token.has("next_day", "day_before"):
            return moved(date, 1 if token.has("next_day") else -1, "day")
        return date

    def _place(self, passage: _Passage, at: int) -> str | None:
        token: Token | None = passage.tokens[at]
        if not passage.tokens[at].has("place"):
            passage, token = self._last(passage, at, "place")
        return passage.words(token.start, token.end) if token else None

    def _last(self, passage: _Passage, at: int, tag: str) -> tuple[_Passage, Token | None]:
        """What "the same day" or "there" points back to, in this sentence or the one before."""
        for token in reversed(passage.tokens[max(0, at - _LOOK_BACK) : at]):
            if token.has(tag):
                return passage, token
        earlier = self._passage(self.previous[-_LONGEST_QUOTE:], always=True) or passage
        return earlier, next((token for token in reversed(earlier.tokens) if token.has(tag)), None)


def find_mentions(report: Report) -> list[Mention]:
    """Every imaging exam that the report names, in the order it names them. ``facility`` is left empty."""
    reading = _Reading(report, detect_language(report.text))
    for written, after_gap in _passages(report.text):
        reading.read(written, after_gap=after_gap)
    return reading.finish()


def _passages(text: str) -> Iterator[tuple[str, bool]]:
    """Each sentence, and whether an empty line precedes it. A label stays with a date on the next line."""
    spans = sentence_spans(text)
    done, at = 0, 0
    while at < len(spans):
        start, end = spans[at]
        at += 1
        labels_date = at < len(spans) and text[end - 1] == ":" and text[spans[at][0]].isdigit()
        if labels_date and may_name_exam(text[start:end]) and not may_name_exam(text[slice(*spans[at])]):
            end = spans[at][1]
            at += 1
        yield text[start:end], text.count("\n", done, start) > 1
        done = end


def _compared_modality(sentence: Sentence, anchor: Anchor) -> str | None:
    """In "MRI unchanged from previous, 3/6/95" the word left out is MRI."""
    if not anchor.token.has("comparison") or anchor is not sentence.anchors[-1]:
        return None
    return next((token.modality for token in sentence.before(anchor.at, _LOOK_BACK) if token.modality), None)


def _is_title(sentence: Sentence, anchor: Anchor) -> bool:
    """Whether the exam heads its line, alone or after a label such as "Vyšetření:"."""
    lead = sentence.before(anchor.at, 6)
    labelled = all(token.has("anatomy", "quiet", "colon", "study", "done") for token in lead)
    tail = sentence.tail(anchor)[:12]
    named = tail[: next((at for at, token in enumerate(tail) if token.has("colon")), len(tail))]
    return labelled and not any(token.has("shown", "findings", "subjects") for token in named)


def _alludes_to(mention: Mention, dated: dict[frozenset[str], str]) -> bool:
    """``dated`` gives the sentence of a dated exam of this modality for each set of regions."""
    regions = read_exam(mention.exam).regions
    return any(regions <= theirs and sentence != mention.sentence for theirs, sentence in dated.items())


def _only_heads(heading: Mention, mention: Mention) -> bool:
    """Whether the first is a bare label for the second: "X-RAYS: X-rays of the knee on 5/1/08"."""
    bare = heading.date is None and not read_exam(heading.exam).regions
    return bare and heading.modality == mention.modality and heading.sentence.startswith(heading.exam + ":")


@lru_cache(maxsize=4096)
def _heading_kind(label: str, language: Language) -> str | None:
    words = words_of(label)
    whole = (term for term in _headings(language).find(words) if term.end - term.start == len(words))
    return next((term.meanings[0] for term in whole), None) if len(words) <= 3 else None


@cache
def _headings(language: Language) -> Vocabulary:
    return Vocabulary(terminology("mentions")[language]["headings"].items())
