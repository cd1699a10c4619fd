"""The imaging exams that a report names, each with its sentence, date, status and place."""

from dataclasses import dataclass, field

from overread.domain.chart import Report
from overread.domain.dates import PartialDate, Window
from overread.domain.priors import Mention, MentionStatus
from overread.domain.values import Language
from overread.language.dates import moved
from overread.language.detect import detect_language
from overread.language.exams import read_exam
from overread.language.mentions.context import says_ditto
from overread.language.mentions.fate import POSSIBLY, Fate, day_it_was_made, fate_of
from overread.language.mentions.learned import N_GRAMS, Reader, with_exam
from overread.language.mentions.linking import link
from overread.language.mentions.naming import exam_words, is_title, names_imaging
from overread.language.mentions.passages import LONGEST_QUOTE, Passage, heading_kind, sentences_of
from overread.language.mentions.sentence import Anchor, Sentence
from overread.language.mentions.sharing import share
from overread.language.mentions.status import is_new_booking, lies_ahead, status_of
from overread.language.mentions.timing import (
    before_signing,
    in_year_of,
    lately,
    nearby_window,
    stray_window,
    window_of,
)
from overread.language.mentions.tokens import Token, may_name_exam

_LONGEST_HEADING = 48
_LOOK_BACK = 60
_LIKELY = 0.6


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
    reader: Reader
    mentions: list[Mention] = field(default_factory=list)
    hints: list[Mention] = field(default_factory=list)
    """What only the timeline can make sense of: the reader's guesses, and allusions that say something."""
    section: _Section = field(default_factory=_Section)
    previous: str = ""
    form: list[str] = field(default_factory=list)
    """The last two sentences."""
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
        self._follow_headings(written, after_gap=breaks > 1)
        passage = Passage(written, self.language, self.reader)
        ditto = says_ditto(written, self.language)
        if ditto or passage.may_name_exam:
            self._read_exams(passage, _mark_dittos(passage, self.above) if ditto else [])
        if breaks and self.mentions and self.mentions[-1].sentence in self.form:
            self._fill_in(passage)
        self.form = [*self.form[-1:], written]
        if breaks and self.above and self.above.sentence != written and written[0].isdigit():
            self.above = None
        self.previous = written

    def _read_exams(self, passage: Passage, dittos: list[Token]) -> None:
        sentence, scope = Sentence(passage.tokens), self.section.status
        link(sentence)
        share(sentence)
        for anchor in sentence.anchors:
            status, scope = status_of(sentence, anchor, self.report.date, scope)
            named = names_imaging(sentence, anchor, bool(self.mentions) or self.has_findings)
            if anchor.token.has("exam_date") and anchor.dates:
                self.exam_date = self.exam_date or self._date(passage, anchor.dates[0], future=False)
            elif anchor.token in dittos:
                self._repeat(passage, sentence, anchor)
            elif status and anchor.token.has("exam"):
                self._add(
                    passage,
                    sentence,
                    anchor,
                    fate_of(passage, sentence, anchor, status, self.report.date, named=named),
                )
            elif status and named:
                self._add(passage, sentence, anchor, Fate(status))

    def finish(self) -> list[Mention]:
        """An imaging report's own exam gets its header's date or the report's, unless a study is linked."""
        own = self.mentions[0] if self.mentions and self.opens_with_exam else None
        if own and own.date is None and own.status == "done" and not self.report.studies:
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

    def _follow_headings(self, written: str, *, after_gap: bool) -> None:
        label, colon, rest = written[: _LONGEST_HEADING + 1].partition(":")
        if after_gap and not self.previous.endswith(":"):
            self.section = _Section()
        kind = heading_kind(label, self.language) if colon or len(written) <= _LONGEST_HEADING else None
        self.has_findings = self.has_findings or kind == "findings"
        if kind or (colon and not may_name_exam(label) and written[0].isupper()) or written.endswith(":"):
            self.section = _Section(
                "planned" if kind == "planned" else "recommended" if kind == "recommended" else None
            )
        if colon and not rest and not kind:
            self._open_section(Passage(written, self.language, self.reader))

    def _open_section(self, heading: Passage) -> None:
        """A heading such as "Nemocnice Písek 3.4.2024:" or "Dále objednáno:" speaks for the list under it."""
        if any(token.has("exam", "events", "visits") for token in heading.tokens):
            return
        for at, token in enumerate(heading.tokens):
            if token.phrase:
                self.section.date = self._date(heading, at, future=False)
            elif token.has("place"):
                self.section.place = heading.words(token)
            elif token.has("planned", "recommended"):
                self.section.status = "planned" if token.has("planned") else "recommended"

    def _add(self, passage: Passage, sentence: Sentence, anchor: Anchor, fate: Fate) -> None:
        status = fate.status
        if status not in ("done", None) and (day := day_it_was_made(sentence, anchor, self.report.date)):
            _, exam = next(exam_words(sentence, anchor, passage.whole.text))
            hint = self._mention(passage, sentence, anchor, day, exam, "done", doubt=POSSIBLY)
            self.hints.append(
                hint.model_copy(
                    update={"place": None, "elsewhere": any(t.has("place") for t in sentence.tail(anchor))}
                )
            )
        for at, exam in exam_words(sentence, anchor, passage.whole.text):
            if status == "not-done" and at is not None and is_new_booking(sentence, anchor, at):
                status = "planned"
            if status is None:
                return
            mention = self._mention(passage, sentence, anchor, at, exam, status, doubt=fate.doubt)
            if mention.modality is None and mention.date is None and not anchor.token.has("exam"):
                continue
            alone = sum(other.is_imaging for other in sentence.anchors) == 1
            if (
                at is None
                and alone
                and status == "done"
                and (window := stray_window(sentence, self.report.date))
            ):
                # The rules could not tie the date to the exam. If no known exam has it, a person should look.
                dated = {"window": window, "window_guessed": False, "doubt": (fate.doubt or 1.0) / 2}
                self.hints.append(mention.model_copy(update=dated))
            if mention.is_hint or (anchor.token.chance < 1 and mention.status != "done"):
                self.hints += [mention] * mention.doubtful
            elif mention.status == "done" and not (mention.date or mention.modality):
                self.hints.append(mention.model_copy(update={"doubt": _LIKELY}))
            else:
                self._keep(mention, sentence, anchor, dated=at is not None)

    def _mention(
        self,
        passage: Passage,
        sentence: Sentence,
        anchor: Anchor,
        at: int | None,
        exam: str,
        status: MentionStatus,
        *,
        doubt: float | None,
    ) -> Mention:
        """``at`` is the position of its date."""
        today, where, doubtful = self.report.date, sentence.place_of(anchor, at), doubt is not None
        phrase = None if at is None else passage.tokens[at].phrase
        future = at is not None and lies_ahead(phrase, status, today)
        date = self.section.date if at is None else self._date(passage, at, future=future)
        made = status == "done" or doubtful
        window: Window | None = None
        if phrase:  # a doubt is whether it has happened, so its window lies in the past
            window = window_of(phrase, today) if doubtful else phrase.window(today, future=future)
            if made and (day := in_year_of(phrase, self._last_full_date(passage, at), today)):
                date, window = date and day, None if date else day.window
        guess = None if date or window else nearby_window(sentence, anchor, today)
        is_ahead = date and today and date.earliest > today.latest
        modality = anchor.token.modality or _compared_modality(sentence, anchor)
        unnamed = made and not read_exam(exam, modality=modality).regions
        return Mention(
            report=self.report.reference,
            sentence=passage.quote(anchor.token),
            exam=exam,
            modality=modality,
            date=date,
            status="planned" if status == "done" and is_ahead else status,
            place=self.section.place if where is None else self._place(passage, where),
            window=window or guess,
            lacks_year=bool(phrase and (phrase.lacks_year or (phrase.vague and phrase.doubtful))),
            window_guessed=guess is not None,
            regions=passage.learned.regions(passage.tokens, anchor.at) if unnamed else (),
            role=passage.context.role_of(sentence, anchor) if made else None,
            elsewhere=made and passage.context.says("not_ours"),
            doubt=doubt,
        )

    def _fill_in(self, line: Passage) -> None:
        """A form gives an exam's place and date on the lines under it: "pracoviště: Lhota"."""
        last, (_, colon, value) = self.mentions[-1], line.written.partition("\n")[0].partition(":")
        if not colon or not 0 < len(value.strip()) <= _LONGEST_HEADING:
            return
        date = next((token.phrase for token in line.tokens if token.phrase), None)
        if date and not last.date and line.context.says("date_label", 0):
            self.mentions[-1] = last.model_copy(update={"date": date.resolve(self.report.date)})
        elif not last.place and line.context.says("place_label", 0):
            self.mentions[-1] = last.model_copy(update={"place": value.strip(" .")})

    def _repeat(self, passage: Passage, sentence: Sentence, anchor: Anchor) -> None:
        if above := self.above:
            date = max(at for at, token in enumerate(sentence.tokens[: anchor.at]) if token.phrase)
            own = self._mention(passage, sentence, anchor, date, above.exam, "done", doubt=None)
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
        again = any(token.has("again") for token in sentence.lead(anchor))
        if again and mention.status == "done" and not (mention.date or mention.window or mention.place):
            # "Kontrolní CT s progresí" is a recent one, and not whichever we happen to know.
            self.hints.append(
                mention.model_copy(update={"doubt": _LIKELY, "window": lately(self.report.date)})
            )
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

    def _date(self, passage: Passage, at: int, *, future: bool) -> PartialDate | None:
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

    def _last_full_date(self, passage: Passage, at: int | None) -> PartialDate | None:
        """The one before this position in the sentence, else the heading's."""
        phrases = (token.phrase for token in reversed(passage.tokens[:at]) if token.phrase)
        full = (phrase.resolve(self.report.date) for phrase in phrases if phrase.year and phrase.month)
        return next(full, None) or self.section.date

    def _place(self, passage: Passage, at: int) -> str | None:
        token: Token | None = passage.tokens[at]
        if not passage.tokens[at].has("place"):
            passage, token = self._last(passage, at, "place")
        return passage.words(token) if token else None

    def _last(self, passage: Passage, at: int, tag: str) -> tuple[Passage, Token | None]:
        """What "the same day" or "there" points back to, in this sentence or the one before."""
        for token in reversed(passage.tokens[max(0, at - _LOOK_BACK) : at]):
            if token.has(tag):
                return passage, token
        earlier = Passage(self.previous[-LONGEST_QUOTE:], self.language, self.reader)
        return earlier, next((token for token in reversed(earlier.tokens) if token.has(tag)), None)


def find_mentions(report: Report, reader: Reader = N_GRAMS) -> list[Mention]:
    """Every imaging exam that the report names, in its order, then the hints. ``facility`` is left empty."""
    reading = _Reading(report, detect_language(report.text), reader)
    for written, breaks in sentences_of(report.text):
        reading.read(written, breaks=breaks)
    return reading.finish()


def _mark_dittos(passage: Passage, above: Mention | None) -> list[Token]:
    """Make an exam of each "dtto" in a row that has a date and no exam of its own."""
    found, dated, named = [], False, False
    for at, token in enumerate(passage.tokens):
        if token.phrase:
            dated, named = True, at > 0 and passage.tokens[at - 1].has("exam", "anatomy")
        named = named or token.has("events") or (token.has("exam") and token.chance == 1)
        if dated and not named and passage.context.says("ditto", at):
            with_exam(token, above.modality if above else None)
            found.append(token)
    return found


def _compared_modality(sentence: Sentence, anchor: Anchor) -> str | None:
    """In "MRI unchanged from previous, 3/6/95" the word left out is MRI."""
    if not anchor.token.has("comparison") or anchor is not sentence.anchors[-1]:
        return None
    return next((token.modality for token in sentence.before(anchor.at, _LOOK_BACK) if token.modality), None)


def _alludes_to(mention: Mention, dated: dict[frozenset[str], str]) -> bool:
    """``dated`` gives the sentence of a dated exam of this modality for each set of regions."""
    regions = read_exam(mention.exam).regions
    return any(regions <= theirs and sentence != mention.sentence for theirs, sentence in dated.items())


def _only_heads(heading: Mention, mention: Mention) -> bool:
    """Whether the first is a bare label for the second: "X-RAYS: X-rays of the knee on 5/1/08"."""
    bare = heading.date is None and not read_exam(heading.exam).regions
    return bare and heading.modality == mention.modality and heading.sentence.startswith(heading.exam + ":")
