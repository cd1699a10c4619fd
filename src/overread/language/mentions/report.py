"""The imaging exams that a report names, each with its sentence, date, status and place."""

from dataclasses import dataclass, field, replace

from overread.domain.chart import Report
from overread.domain.dates import PartialDate, Window
from overread.domain.priors import Mention, MentionStatus
from overread.domain.values import Language
from overread.language.dates import may_have_date
from overread.language.detect import detect_language
from overread.language.exams import read_exam
from overread.language.mentions.context import text_says
from overread.language.mentions.facts import Facts, Section
from overread.language.mentions.fate import POSSIBLY, Fate, fate_of
from overread.language.mentions.hints import (
    LIKELY,
    dated_size,
    has_size,
    hints_beside,
    next_in_series,
    pooled,
)
from overread.language.mentions.learned import N_GRAMS, Reader, with_exam
from overread.language.mentions.linking import link
from overread.language.mentions.naming import exam_words, is_title, names_imaging
from overread.language.mentions.passages import LONGEST_QUOTE, Passage, heading_kind, sentences_of
from overread.language.mentions.sentence import Anchor, Sentence
from overread.language.mentions.sharing import share
from overread.language.mentions.status import is_new_booking, status_of
from overread.language.mentions.timing import before_signing, tense_of
from overread.language.mentions.tokens import Token, may_name_exam

_LONGEST_HEADING = 48


@dataclass
class _Reading:
    report: Report
    language: Language
    reader: Reader
    mentions: list[Mention] = field(default_factory=list)
    hints: list[Mention] = field(default_factory=list)
    """What only the timeline can make sense of: the reader's guesses, and allusions that say something."""
    section: Section = field(default_factory=Section)
    earlier: tuple[Passage, ...] = ()
    """The last few sentences, the nearest first."""
    admitted: Window | None = None
    """The first day of the stay that the report has last told of."""
    above: Mention | None = None
    """The exam that "dtto" would repeat."""
    exam_date: PartialDate | None = None
    has_findings: bool = False
    opens_with_exam: bool = False
    told: dict[tuple[str | None, MentionStatus], list[frozenset[str]]] = field(default_factory=dict)
    """The regions of the exams that have been named so far."""
    allusions: set[Mention] = field(default_factory=set)
    """Those like "dle CT", with nothing to tell them from an exam that the report dates further on."""

    def read(self, written: str, *, breaks: int) -> None:
        passage = Passage(written, self.language, self.reader, goes_on=not breaks)
        self._follow_headings(passage, after_gap=breaks > 1)
        if text_says("admission", written, self.language) and may_have_date(written):
            self.admitted = self._facts(passage).first_day() or self.admitted
        ditto = text_says("ditto", written, self.language)
        if ditto or has_size(written) or passage.may_name_exam:
            self._read_exams(self._facts(passage), _mark_dittos(passage, self.above) if ditto else [])
        if breaks and self.mentions and self.mentions[-1].sentence in (p.written for p in self.earlier):
            self._fill_in(passage)
        if breaks and self.above and self.above.sentence != written and written[0].isdigit():
            self.hints += next_in_series(self._facts(passage), self.above)
            self.above = None
        kept = (
            passage if len(written) <= LONGEST_QUOTE else replace(passage, written=written[-LONGEST_QUOTE:])
        )
        self.earlier = (kept, *self.earlier[:2])

    def _facts(self, passage: Passage) -> Facts:
        return Facts(self.report, self.section, passage, self.earlier, self.admitted)

    def _read_exams(self, facts: Facts, dittos: list[Token]) -> None:
        sentence, scope, today = Sentence(facts.passage.tokens), self.section.status, self.report.date
        link(sentence)
        share(sentence)
        sure, guessed = len(self.mentions), len(self.hints)
        if facts.passage.learned.by_the_site is not False:
            self.hints += dated_size(facts, sentence)
        for anchor in sentence.anchors:
            status, scope = status_of(sentence, anchor, today, scope)
            named = names_imaging(sentence, anchor, bool(self.mentions) or self.has_findings)
            if anchor.token.has("exam_date") and anchor.dates:
                self.exam_date = self.exam_date or facts.date(anchor.dates[0])
            elif anchor.token in dittos:
                self._repeat(facts, sentence, anchor)
            elif status and anchor.token.has("exam"):
                fate = fate_of(facts.passage, sentence, anchor, status, today, named=named)
                theirs = self.section.family and facts.passage.goes_on and fate == Fate("done")
                self._add(facts, sentence, anchor, Fate("done", POSSIBLY) if theirs else fate)
            elif status and named:
                self._add(facts, sentence, anchor, Fate(status))
        if len(self.mentions) == sure and (one := pooled(self.hints[guessed:], facts)):
            exam, is_sure = one
            if is_sure:
                self.mentions.append(exam.model_copy(update={"doubt": None}))
            else:
                self.hints.append(exam)

    def finish(self) -> list[Mention]:
        """An imaging report's own exam gets its header's date or the report's, unless a study is linked."""
        own = self.mentions[0] if self.mentions and self.opens_with_exam else None
        is_dated = own and (own.date or (own.window and not own.window_guessed))
        if own and not is_dated and own.status == "done" and not self.report.studies:
            titled = own.modality is not None and read_exam(self.report.title).modality == own.modality
            date = self.exam_date or (self.report.date if titled or self.has_findings else None)
            signed = date and not self.exam_date
            self.mentions[0] = own.model_copy(
                update={"date": date, "window": before_signing(date) if signed else None}
            )
        elif self.has_findings and not self.mentions and not self.report.exam and self.hints:
            # An imaging report that never names its exam, but for the tracer or the sequences.
            when = self.exam_date.window if self.exam_date else before_signing(self.report.date)
            self.hints[0] = self.hints[0].model_copy(update={"window": when, "window_guessed": False})
        dated: dict[str | None, dict[frozenset[str], str]] = {}
        for mention in self.mentions:
            if mention.date and mention.status == "done":
                dated.setdefault(mention.modality, {})[read_exam(mention.exam).regions] = mention.sentence
        return [
            mention
            for mention in dict.fromkeys([*self.mentions, *self.hints])
            if mention not in self.allusions or not _alludes_to(mention, dated.get(mention.modality, {}))
        ]

    def _follow_headings(self, passage: Passage, *, after_gap: bool) -> None:
        written = passage.written
        label, colon, rest = written[: _LONGEST_HEADING + 1].partition(":")
        if after_gap and not (self.earlier and self.earlier[0].written.endswith(":")):
            self.section = Section()
        kind = heading_kind(label, self.language) if colon or len(written) <= _LONGEST_HEADING else None
        self.has_findings = self.has_findings or kind == "findings"
        if kind or (colon and not may_name_exam(label) and written[0].isupper()) or written.endswith(":"):
            self.section = Section(
                "planned" if kind == "planned" else "recommended" if kind == "recommended" else None
            )
        self.section.family = kind == "family" or (self.section.family and passage.goes_on)
        if colon and not rest and not kind:
            self._open_section(passage)

    def _open_section(self, heading: Passage) -> None:
        """A heading such as "Nemocnice Písek 3.4.2024:" or "Dále objednáno:" speaks for the list under it."""
        if any(token.has("exam", "events", "visits") for token in heading.tokens):
            return
        for at, token in enumerate(heading.tokens):
            if token.phrase:
                self.section.date = self._facts(heading).date(at)
            elif token.has("place"):
                self.section.place = heading.words(token)
            elif token.has("planned", "recommended"):
                self.section.status = "planned" if token.has("planned") else "recommended"

    def _add(self, facts: Facts, sentence: Sentence, anchor: Anchor, fate: Fate) -> None:
        if (status := fate.status) is None:
            return
        for at, exam in exam_words(sentence, anchor, facts.passage.whole.text):
            if status == "not-done" and at is not None and is_new_booking(sentence, anchor, at):
                status = "planned"
            mention = facts.mention(sentence, anchor, at, exam, status, fate.doubt)
            if mention.modality is None and mention.date is None and not anchor.token.has("exam"):
                continue
            if facts.passage.learned.by_the_site is not False:
                self.hints += hints_beside(mention, facts, sentence, anchor)
            if mention.is_hint or (anchor.token.chance < 1 and mention.status != "done"):
                self.hints += [mention] * mention.doubtful
            elif mention.status == "done" and not (
                mention.date or mention.modality or (at is not None and mention.place)
            ):
                self.hints.append(mention.model_copy(update={"doubt": LIKELY}))
            else:
                self._keep(mention, sentence, anchor, dated=at is not None)

    def _fill_in(self, line: Passage) -> None:
        """A form gives an exam's place and date on the lines under it: "pracoviště: Lhota"."""
        last, (_, colon, value) = self.mentions[-1], line.written.partition("\n")[0].partition(":")
        if not colon or not 0 < len(value.strip()) <= _LONGEST_HEADING:
            return
        date, today = next((token.phrase for token in line.tokens if token.phrase), None), self.report.date
        if date and not last.date and line.context.says("date_label", 0):
            # The reader saw only the exam's own line, and nobody plans for a day that has gone by.
            was_made = last.doubtful and last.status != "not-done" and tense_of(date, today) == "past"
            fate = {"status": "done", "doubt": None} if was_made else {}
            self.mentions[-1] = last.model_copy(update={**fate, "date": date.resolve(today)})
        elif not last.place and line.context.says("place_label", 0):
            self.mentions[-1] = last.model_copy(update={"place": value.strip(" .")})

    def _repeat(self, facts: Facts, sentence: Sentence, anchor: Anchor) -> None:
        if above := self.above:
            date = max(at for at, token in enumerate(sentence.tokens[: anchor.at]) if token.phrase)
            own = facts.mention(sentence, anchor, date, above.exam, "done")
            same = {"modality": above.modality, "regions": above.regions, "place": own.place or above.place}
            self._keep(own.model_copy(update=same), sentence, anchor, dated=True)

    def _keep(self, mention: Mention, sentence: Sentence, anchor: Anchor, *, dated: bool) -> None:
        another = (
            dated
            or mention.place
            or any(token.has("earlier", "again", "comparison") for token in sentence.lead(anchor))
        )
        if not another and mention.status == "done" and (mention.role or mention.elsewhere):
            self.hints.append(mention.model_copy(update={"doubt": POSSIBLY}))
        if self._is_repetition(mention) and not another:
            return
        titles = not another and is_title(sentence, anchor)
        if mention.status == "done" and not (another or mention.date or (titles and not self.mentions)):
            self.allusions.add(mention)
        if not self.mentions:
            self.opens_with_exam = titles
        elif self.opens_with_exam and len(self.mentions) == 1 and _only_heads(self.mentions[0], mention):
            self.mentions.clear()
            self.opens_with_exam = False
        self.mentions.append(mention)
        if dated and mention.status == "done":
            self.above = mention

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


def find_mentions(report: Report, reader: Reader = N_GRAMS) -> list[Mention]:
    """Every imaging exam that the report names, in its order, then the hints. ``facility`` is left empty."""
    reading = _Reading(report, detect_language(report.text), reader)
    for written, breaks in sentences_of(report.text, reading.language):
        reading.read(written, breaks=breaks)
    return reading.finish()


def _mark_dittos(passage: Passage, above: Mention | None) -> list[Token]:
    """Make an exam of each "dtto" in a row that has a date and no exam of its own."""
    found, dated, named, undated = [], False, False, False
    for at, token in enumerate(passage.tokens):
        is_exam = token.has("exam") and token.chance == 1
        if token.phrase:
            dated, named = True, undated or (at > 0 and passage.tokens[at - 1].has("exam", "anatomy"))
        undated = not dated and (undated or is_exam)
        named = named or token.has("events") or is_exam
        if dated and not named and passage.context.says("ditto", at) and not token.has("same_place"):
            with_exam(token, above.modality if above else None)
            found.append(token)
    return found


def _alludes_to(mention: Mention, dated: dict[frozenset[str], str]) -> bool:
    """``dated`` gives the sentence of a dated exam of this modality for each set of regions."""
    regions = read_exam(mention.exam).regions
    return any(regions <= theirs and sentence != mention.sentence for theirs, sentence in dated.items())


def _only_heads(heading: Mention, mention: Mention) -> bool:
    """Whether the first is a bare label for the second: "X-RAYS: X-rays of the knee on 5/1/08"."""
    bare = heading.date is None and not read_exam(heading.exam).regions
    return bare and heading.modality == mention.modality and heading.sentence.startswith(heading.exam + ":")
