"""The checks on the mentions that a judge gives: each sentence, date, status and place against the chart."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from overread.domain.chart import Report
from overread.domain.dates import PartialDate, Window
from overread.domain.priors import Candidate, Mention, ReportMentions
from overread.domain.trace import Trace
from overread.language.dates import date_phrases
from overread.language.detect import detect_language
from overread.language.folding import fold
from overread.language.mentions.timing import window_of
from overread.language.unwrapping import Unwrapped
from overread.priors.place_words import is_named_in
from overread.priors.validation import SeenReport, reject

# "The day after the operation" is a date that is written nowhere.
_COUNTED_DAYS = 7


@dataclass(frozen=True)
class MentionCheck:
    reports: Mapping[str, SeenReport]
    """All of the patient's, for a place or a date may come from another report."""
    known: Sequence[Candidate]
    trace: Trace
    trusts_dates: bool
    """The built-in judge's dates come from the very rules that would check them."""

    def mentions(self, proposed: Sequence[Mention], asked: Sequence[SeenReport]) -> list[ReportMentions]:
        kept: dict[str, list[Mention]] = {seen.report.reference: [] for seen in asked}
        dropped: dict[str, int] = defaultdict(int)
        for mention in proposed:
            # A model may put the right sentence under the wrong report.
            where = (
                sorted(asked, key=lambda seen: seen.report.reference != mention.report)
                if not self.trusts_dates
                else [self.reports[mention.report]]
            )
            found = next(
                ((seen, words) for seen in where if (words := seen.sentence(mention.sentence))), None
            )
            if found:
                kept[found[0].report.reference].append(self._checked(mention, *found))
            else:
                reject(self.trace, "source-sentence", mention.sentence, "the sentence is not in the report")
                dropped[mention.report if mention.report in kept else next(iter(kept))] += 1
        return [
            ReportMentions(report=name, mentions=tuple(own), dropped=dropped[name])
            for name, own in kept.items()
        ]

    def _checked(self, mention: Mention, seen: SeenReport, sentence: str) -> Mention:
        report = seen.report
        changes: dict[str, object] = {"report": report.reference, "sentence": sentence, "facility": None}
        if mention.place and not self._is_written(mention.place, report):
            reject(self.trace, "place", mention.place, "the place is in none of the patient's reports")
            changes["place"] = None
        if mention.date and not self.trusts_dates:
            if not self._fits(mention.date, mention.sentence, report):
                reject(self.trace, "date", mention.date, "neither the sentence nor the chart gives this date")
                changes["date"] = None
            elif mention.status == "done" and report.date and mention.date.earliest > report.date.latest:
                reject(self.trace, "status", mention.sentence, "it cannot have been made after its report")
                changes |= {"status": "planned", "doubt": 0.5}
        return mention.model_copy(update=changes)

    def _is_written(self, place: str, report: Report) -> bool:
        reports = (report, *(seen.report for seen in self.reports.values()))
        return any(is_named_in(place, f"{one.title}\n{one.place or ''}\n{one.text}") for one in reports)

    def _fits(self, date: PartialDate, sentence: str, report: Report) -> bool:
        """A sentence that has dates must give this one. For one that has none, the chart must."""
        windows = list(_windows(sentence, report)) or self._dates_of_the_chart
        return any(
            (first - date.latest).days <= _COUNTED_DAYS and (date.earliest - last).days <= _COUNTED_DAYS
            for first, last in windows
        )

    @cached_property
    def _dates_of_the_chart(self) -> list[Window]:
        reports = [seen.report for seen in self.reports.values()]
        dates = [*(report.date for report in reports), *(exam.date for exam in self.known)]
        dated = [date.window for date in dates if date]
        return dated + [window for report in reports for window in _windows(report.text, report)]


def _windows(text: str, report: Report) -> Iterator[Window]:
    for phrase in date_phrases(fold(Unwrapped(text).text), detect_language(report.text)):
        yield from filter(None, (window_of(phrase, report.date, future=ahead) for ahead in (False, True)))
