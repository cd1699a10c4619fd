"""One report counts once, though the feed and the store both have it, or two messages brought it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from overread.domain.chart import Diagnosis, Report
from overread.language.folding import fold
from overread.store import fields
from overread.store.port import Resource
from overread.store.portable import is_from_feed

_NEVER = datetime.min.replace(tzinfo=UTC)
# A text shorter than this, such as "No findings", may well stand in another report too.
_DISTINCTIVE_LETTERS = 25


class _Copy(NamedTuple):
    resource: Resource
    report: Report | None
    """None for one that is no longer in force."""
    letters: str
    numbers: set[str]

    @property
    def marks(self) -> set[str]:
        """What a copy shares with it: a number, the day, or the start or end of the text."""
        day = self.report.date if self.report else None
        ends = self.letters[:_DISTINCTIVE_LETTERS], self.letters[-_DISTINCTIVE_LETTERS:]
        return set(filter(None, (*self.numbers, day, *ends)))

    @property
    def revised(self) -> datetime:
        """The feed stamps only what it has revised; a store's first version revises nothing."""
        first = (
            not is_from_feed(self.resource["id"]) and fields.string(self.resource, "meta.versionId") == "1"
        )
        stamp = fields.moment(fields.string(self.resource, "meta.lastUpdated"), UTC)
        return _NEVER if stamp is None or (first and self.report) else stamp


def letters(text: str) -> str:
    """What is left of a text whichever way it was wrapped and encoded."""
    return "".join(filter(str.isalnum, fold(text)))


def each_once(reports: Sequence[Report], documents: Sequence[Resource]) -> list[Report]:
    """``documents`` is the patient's reports as resources, also the withdrawn. In doubt both copies stay."""
    if not any(is_from_feed(one["id"]) for one in documents):
        return list(reports)
    read = {report.reference: report for report in reports}
    copies = {fields.reference_to(one): _copy(one, read) for one in documents}
    alike = defaultdict(list)
    for reference, copy in copies.items():
        for mark in copy.marks:
            alike[mark].append(reference)
    for ours in filter(is_from_feed, copies):
        near = {reference for mark in copies[ours].marks for reference in alike[mark]}
        for theirs in sorted(near, key=lambda reference: (is_from_feed(reference), reference)):
            if ours == theirs or not (ours in read or theirs in read):
                continue
            gone = _gives_way(ours, theirs, copies)
            kept = theirs if gone == ours else ours
            if gone in read and (kept in read or copies[kept].report is None):
                dropped = read.pop(gone)
                if kept in read and not read[kept].exam:
                    exam = {"exam": dropped.exam, "exam_date": dropped.exam_date}
                    read[kept] = read[kept].model_copy(update=exam)
    return list(read.values())


def diagnoses_once(diagnoses: Sequence[Diagnosis]) -> list[Diagnosis]:
    """Without those of the feed that the store has too, from as early a day."""

    def is_told(ours: Diagnosis, theirs: Diagnosis) -> bool:
        codes = [{coding.code.replace(".", "") for coding in one.codings} for one in (ours, theirs)]
        return bool(codes[0] & codes[1]) and (theirs.date or "9") <= (ours.date or "9")

    stored = [one for one in diagnoses if not is_from_feed(one.reference or "")]
    return [one for one in diagnoses if one in stored or not any(is_told(one, other) for other in stored)]


def _gives_way(ours: str, theirs: str, copies: Mapping[str, _Copy]) -> str | None:
    one, other = copies[ours], copies[theirs]
    days = [each.report.exam_date for each in (one, other) if each.report and each.report.exam_date]
    if len(days) == 2 and not days[0].overlaps(days[1]):
        return None
    # In the feed itself, the exams of one order share their numbers.
    numbered = not one.numbers.isdisjoint(other.numbers) and not is_from_feed(theirs)
    if numbered and one.revised != other.revised:
        newer, older = (one, theirs) if one.revised > other.revised else (other, ours)
        if newer.report is None or newer.letters:
            return older
    if one.report is None or other.report is None:
        return None
    if not one.letters:  # it was only announced, or its attachment is broken
        # The feed's documents are filed by their whole numbers, so two of them are never one.
        apart = is_from_feed(theirs) and all(each.startswith("DocumentReference/") for each in (ours, theirs))
        return ours if other.letters and not (apart or one.numbers.isdisjoint(other.numbers)) else None
    if not numbered and one.report.exam and other.report.exam and one.report.exam != other.report.exam:
        return ours if one.letters == other.letters and not is_from_feed(theirs) else None
    same_day = one.report.date == other.report.date
    if len(one.letters) < _DISTINCTIVE_LETTERS and not numbered:
        is_copy = same_day and one.letters == other.letters
    else:
        is_copy = (same_day or not is_from_feed(theirs)) and one.letters in other.letters
    if is_copy and not one.report.unreadable:
        return ours
    return theirs if numbered and other.letters in one.letters and not other.report.unreadable else None


def _copy(resource: Resource, read: Mapping[str, Report]) -> _Copy:
    reference = fields.reference_to(resource)
    ended = {"superseded", "entered-in-error", "cancelled"} & {
        resource.get("status"),
        resource.get("docStatus"),
    }
    report = read.get(reference) or (None if ended else Report(reference=reference))
    numbers = fields.strings(resource, "identifier.value") + fields.strings(
        resource, "masterIdentifier.value"
    )
    bare = {number.removeprefix("urn:oid:") for number in numbers}
    return _Copy(resource, report, letters(report.text) if report else "", bare)
