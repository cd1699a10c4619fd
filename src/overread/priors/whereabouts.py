"""Which facility each place of a chart is, and which one wrote each report."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from overread.domain.chart import Report
from overread.domain.priors import Mention
from overread.language.mentions.tokens import may_name_exam, names_no_facility
from overread.priors.directory import Directory
from overread.priors.place_words import read_place
from overread.priors.places import names_our_own, names_the_addressee, pick_facility

_LETTERHEAD, _LETTERHEAD_LINES, _LONGEST_LINE = 400, 4, 120
_PARTS_TRIED = 2
_PARTS = re.compile(r",| [-–|] ")


@dataclass(frozen=True)
class Whereabouts:
    directory: Directory
    own: str | None
    facilities: Mapping[str, str | None]
    """The judge's pick for each place."""

    def writer(self, report: Report) -> str | None:
        """By its custodian or performer, else by its letterhead."""
        if report.place and (facility := facility_named(report.place, self.directory)):
            return facility
        heading = report.text[:_LETTERHEAD].strip().splitlines()[:_LETTERHEAD_LINES]
        found = (_of_letterhead(line.partition(":")[0][:_LONGEST_LINE], self.directory) for line in heading)
        return next(filter(None, found), None)

    def other_writer(self, report: Report) -> str | None:
        return None if (writer := self.writer(report)) == self.own else writer

    def placed(self, mentions: Iterable[Mention], reports: Iterable[Report]) -> list[Mention]:
        """The mentions with their facilities."""
        by_reference = {report.reference: report for report in reports}
        return [
            self._placed(one, one.place, by_reference[one.report]) if one.place else one for one in mentions
        ]

    def _placed(self, mention: Mention, place: str, report: Report) -> Mention:
        facility = self._facility(place, report)
        name = read_place(place)
        # Initials or an adjective that no facility answers to are a finding or a treatment: "NED", "RTC".
        stray = (
            len(name.words) == 1
            and " " not in place
            and not (name.kinds or name.traits)
            and not place.istitle()
        )
        unplaced = stray and not facility and self.directory.facilities and not names_no_facility(place)
        return mention.model_copy(update={"place": None} if unplaced else {"facility": facility})

    def _facility(self, place: str, report: Report) -> str | None:
        if names_the_addressee(place):
            return self.own
        if names_our_own(place):  # "u nás" is where the report was written
            return self.writer(report) or self.own
        return self.facilities[place] if place in self.facilities else facility_named(place, self.directory)


@lru_cache(maxsize=4096)
def facility_named(place: str, directory: Directory) -> str | None:
    """By the words alone, with no judge."""
    return pick_facility(place, directory.shortlist(place))


@lru_cache(maxsize=4096)
def _of_letterhead(line: str, directory: Directory) -> str | None:
    """An institution's name or initials, standing alone. A town alone is as likely the patient's address."""
    for part in map(str.strip, _PARTS.split(line)[:_PARTS_TRIED]):
        name = read_place(part)
        named = name.kinds or any(word.acronym for word in name.words)
        heads = named and _is_a_name(part)
        if heads and (facility := pick_facility(part, directory.facilities)):
            return facility
    return None


def _is_a_name(part: str) -> bool:
    """Prose has a date or an exam, or goes on in lower case: "překlad z Nemocnice Lhota"."""
    return not (any(map(str.isdigit, part[-4:])) or may_name_exam(part)) and part[:1].isupper()
