"""The words of a request, in the site's language."""

import re
from collections.abc import Iterable
from datetime import datetime

from overread.domain.chart import Patient
from overread.domain.dates import PartialDate
from overread.domain.feed import BIRTH_NUMBERS, spellings
from overread.domain.values import Language, one_line
from overread.language.phrases import Phrases
from overread.priors.directory import load_directory
from overread.service.open_requests import Wanted
from overread.service.worklist import CaseRow
from overread.settings import Settings

_phrases = Phrases("requests")
# Women's numbers add 50 to the month, and either sex's 20 more once a day's numbers have run out.
_MONTH_OFFSETS = (0, 20, 50, 70)


def birth_number(patient: Patient, system: str | None) -> str | None:
    """None where it is in doubt: another person's number would fetch another person's images."""
    numbers = [one.value for one in patient.identifiers if one.system == (system or BIRTH_NUMBERS)]
    if not (numbers or system) and patient.birth_date and patient.birth_date.precision == "day":
        born = patient.birth_date.earliest
        starts = "|".join(f"{born:%y}{born.month + offset:02}{born:%d}" for offset in _MONTH_OFFSETS)
        form = re.compile(rf"({starts})[0-9]{{3,4}}")
        numbers = [one.value for one in patient.identifiers if form.fullmatch(spellings(one.value)[0])]
    distinct = {spellings(number)[-1] for number in numbers}
    return distinct.pop() if len(distinct) == 1 else None


class Letters:
    def __init__(self, settings: Settings, language: Language | None = None) -> None:
        self._settings, self._language = settings, language or settings.language
        ours = load_directory(settings).get(settings.own_facility or "")
        self._us = ours.name if ours else ""

    def say(self, key: str, /, **values: object) -> str:
        return _phrases.say(self._language, key, **values)

    def subject(self) -> str:
        """It names no patient: it shows in every mailbox and log on the way."""
        return self.say("subject_many", us=self._us).rstrip(": ")

    def patient(self, patient: Patient) -> str:
        number = birth_number(patient, self._settings.birth_number_system)
        known = {"name": one_line(patient.name), "born": patient.birth_date or "–", "number": number}
        return one_line(self.say("patient_numbered" if number else "patient", **known))

    def item(self, wanted: Wanted, row: CaseRow) -> str:
        words = ["-", self.say(f"item_{wanted.what}", exam=wanted.name)]
        if row.day:
            words.append(self.say("by", date=row.day))
        if wanted.asked:
            asked = datetime.fromtimestamp(wanted.asked, self._settings.timezone)
            words.append(self.say("reminder", date=PartialDate(asked)))
        return one_line(" ".join(words))

    def closing(self, *, images: bool = True) -> str:
        own = self._settings.own_facility
        where = self.say("send_to", ae_title=own) if own and images else ""
        return paragraphs([where, self.say("closing", us=self._us).strip()])

    def for_one(self, opening: str, patient: Patient, row: CaseRow, *, images: bool, **values: object) -> str:
        needed = self.say(f"needed_{row.kind}", date=row.day) if row.day and images else ""
        parts = [self.say(opening, **values), self.patient(patient), needed, self.closing(images=images)]
        return paragraphs(parts)


def paragraphs(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))
