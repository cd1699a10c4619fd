"""Keeping a patient's identifiers out of what a model is sent.

This hides what the patient's record names, and what a text shows by its form to be a name, a birth date, a
birth number or a contact. It is not de-identification: exam dates, places and doctors' names stay.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from overread.assets import terminology
from overread.domain.chart import Patient
from overread.domain.dates import PartialDate
from overread.domain.values import Span
from overread.judges.labelled_cells import FORMAT_HINT, labelled_cells
from overread.judges.names import Names, one_of
from overread.judges.prose_names import names_in, names_of
from overread.language.folding import fold

NAME, ID, BIRTH_DATE, CONTACT = "[name]", "[id]", "[birth date]", "[contact]"

_COLUMNS = {"births": BIRTH_DATE, "birth_numbers": ID, "phones": CONTACT, "addresses": CONTACT}

_INVISIBLE = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d\u2060\ufeff]")
_GAP = r"[\s/()_\u2010-\u2015-]{0,4}"
_NOT_A_DOSE = r"(?![.,]\d|\s?(?:[mµuk]?g|mcg|ml|[mc]m|iu|m?j|[mk]bq|mgy|units?)\b)"
_ID_LABEL = r"\b(?:id|mrn|pid|c|cislo|no|number|rc)\b[\s.:#\"]{1,5}"
# A woman's month has 50 added, and either may have 20 more (Act 133/2000, section 13).
_MONTH_DAY = r"(?:[0257][1-9]|[1368][0-2]) ?(?:0[1-9]|[12]\d|3[01])"
_BIRTH_NUMBER = re.compile(
    rf"(?<!\d)(?:\d{{6}}\s{{0,3}}/\s{{0,3}}\d{{3,4}}"
    rf"|(?<!\d[.,/-])(?=\d{{6}}|\d\d \d\d \d\d)"
    rf"(?:\d\d ?{_MONTH_DAY}{_GAP}\d{{4}}|[0-5]\d ?{_MONTH_DAY}{_GAP}\d{{3}})"
    rf"(?:(?<=\d{{9}})|{_NOT_A_DOSE}))(?!\d)"
)
# "Patient/family" is prose: an id that is not the patient's own has a digit or a hyphen.
_REFERENCE = re.compile(
    r"\b(?:Patient|ServiceRequest|Appointment|ImagingStudy|DocumentReference|DiagnosticReport|Encounter)"
    r"/(?=[A-Za-z.-]{0,63}\d|[a-z]{1,32}-)[A-Za-z0-9](?:[A-Za-z0-9.-]{0,62}[A-Za-z0-9])?"
)
_SOCIAL_SECURITY = re.compile(r"(?<![\d-])\d{3}-\d\d-\d{4}(?![\d-])")
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){0,5}\.[a-z]{2,24}\b")
_PHONE = re.compile(
    r"(?<![\w+/-])(?<!\d[., ])(?:"
    r"(?:\+|00(?=42[01]))[1-9](?:[ ().-]{0,2}\d){8,13}"  # with its country's code
    r"|[2-7]\d\d([ -])\d{3}\1\d{3}|[67]\d\d ?\d\d ?\d\d ?\d\d"  # Czech
    r"|(?:1-)?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}"  # North American
    r"|0[1-7]\d{1,3} \d{3,4} ?\d{3,4}"  # British
    rf")(?!\d){_NOT_A_DOSE}"
)


@cache
def _labelled() -> list[tuple[str, re.Pattern[str]]]:
    """Values that only the words before them give away. The group ``value`` is what is hidden."""
    months = "|".join(fold(word) for month in terminology("masking")["months"] for word in month)
    day = r"\d\d?(?:st|nd|rd|th)?"
    date = (
        rf"(?:\d\d?[./-] ?\d\d?[./-] ?(?:\d\d){{1,2}}|\d{{4}}-\d\d-\d\d|\d{{8}}"
        rf"|(?:{day}[. /-]{{0,2}}(?:of )?)?(?:{months})[., /-]{{0,2}}(?:{day},? )?\d{{4}}"
        rf"|\d\d?[ /-]?(?:{months})[ /-]?\d\d"
        r"|(?:\d\d?/)?(?:19|20)\d\d)"
    )
    gap = rf"(?:\.? ?{FORMAT_HINT})?[\s.:=\"]{{0,6}}"
    patterns = [
        (
            BIRTH_DATE,
            rf"(?:\b{one_of('births')}{gap}(?:(?:dne|on|in|v roce|r\.) )?|[^\n ] ?\* ?)(?P<value>{date})",
        ),
        (ID, rf"\b{one_of('birth_numbers')}{gap}(?P<value>\d(?:[ /-]?\d){{5,11}})"),
        (CONTACT, rf"\b{one_of('phones')}{gap}(?!{date}\b)(?P<value>\(?\+?\d(?:[ ()/-]{{0,2}}\d){{6,13}})"),
        (
            CONTACT,
            rf"\b{one_of('addresses')}{gap}"
            r"(?P<value>(?:[a-z.]{1,20} ){1,4}\d{1,4}(?:/\d{1,4})?[a-z]?)(?=[,;\n]|\.?\Z|\. [a-z])",
        ),
    ]
    return [(placeholder, re.compile(rf"{pattern}(?!\d){_NOT_A_DOSE}")) for placeholder, pattern in patterns]


# After a name, a day of the last century is a birth date with no label.
_BORN_LONG_AGO = re.compile(r"[, (]{1,3}(?P<value>\d\d?[./] ?\d\d?[./] ?19\d\d)(?!\d)")


class _Cut(NamedTuple):
    original: Span
    masked: Span


@dataclass(frozen=True)
class Masked:
    text: str
    cuts: tuple[_Cut, ...] = ()

    def original(self, span: Span) -> Span:
        """The same stretch in the original. Part of a placeholder stands for all that it hides."""
        start, end = span
        if at := bisect_right(self.cuts, start, key=lambda cut: cut.masked[0]):
            was, now = self.cuts[at - 1]
            start = was[0] if start < now[1] else start - now[1] + was[1]
        if at := bisect_left(self.cuts, end, key=lambda cut: cut.masked[0]):
            was, now = self.cuts[at - 1]
            end = was[1] + max(0, end - now[1])
        return start, end


class Mask:
    def __init__(
        self, patient: Patient | None, *, also: Iterable[str | None] = (), prose: Iterable[str] = ()
    ) -> None:
        """``also`` takes more identifiers to hide, such as order and accession numbers.

        A name that one text of ``prose`` introduces is hidden in every text, also in a passage cut from it.
        """
        patient = patient or Patient(reference="")
        self._names = {_visible(name)[0] for name in (patient.name, *patient.name_parts)}
        tabled: list[str] = []
        for text, _ in map(_visible, prose):
            self._names.update(_names_in(text))
            tabled += [text[slice(*span)] for label, span in labelled_cells(text) if label == "births"]
        ids = [reference.rpartition("/")[2] for reference in patient.references]
        identifiers = [
            *(identifier.value for identifier in patient.identifiers),
            *patient.references,
            *(id for id in ids if any(map(str.isdigit, id))),
            *filter(None, also),
        ]
        spellings: dict[str, Iterable[str | None]] = {
            ID: map(_identifier, identifiers),
            CONTACT: map(_contact, patient.contacts),
            BIRTH_DATE: (*_birth_date(patient.birth_date), *map(_whole_date, tabled)),
        }
        self._patterns = [(ID, _BIRTH_NUMBER), (ID, _SOCIAL_SECURITY), (CONTACT, _EMAIL), (CONTACT, _PHONE)]
        for placeholder, patterns in spellings.items():
            if known := sorted(set(filter(None, patterns)), key=lambda pattern: (-len(pattern), pattern)):
                self._patterns.append((placeholder, re.compile("|".join(known))))

    def apply(self, text: str) -> str:
        return self.masked(text).text

    def masked(self, text: str) -> Masked:
        pieces: list[str] = []
        cuts: list[_Cut] = []
        done = length = 0
        for start, end, placeholder in self._hidden(text):
            pieces += text[done:start], placeholder
            length += start - done + len(placeholder)
            cuts.append(_Cut((start, end), (length - len(placeholder), length)))
            done = end
        return Masked("".join(pieces) + text[done:], tuple(cuts))

    def _hidden(self, text: str) -> list[tuple[int, int, str]]:
        visible, offsets = _visible(text)
        folded = fold(visible)
        names = list(Names(self._names.union(_names_in(visible))).find(visible, folded))
        found = [(*span, NAME) for span in names]
        births = filter(None, (_BORN_LONG_AGO.match(folded, end) for _, end in names))
        found += [(*match.span("value"), BIRTH_DATE) for match in births]
        for placeholder, pattern in _labelled():
            found += [(*match.span("value"), placeholder) for match in pattern.finditer(folded)]
        found += [(*span, _COLUMNS[label]) for label, span in labelled_cells(visible) if label in _COLUMNS]
        found += [(*match.span(), ID) for match in _REFERENCE.finditer(visible)]
        for placeholder, pattern in self._patterns:
            found += [(*match.span(), placeholder) for match in pattern.finditer(folded)]
        merged: list[tuple[int, int, str]] = []
        for start, end, placeholder in sorted(found, key=lambda cut: (cut[0], -cut[1])):
            if merged and start < merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
            else:
                merged.append((start, end, placeholder))
        return [(offsets[start], offsets[end], placeholder) for start, end, placeholder in merged]


class _Unmasked(Mask):
    def __init__(self) -> None:
        pass

    def masked(self, text: str) -> Masked:
        return Masked(text)


UNMASKED: Mask = _Unmasked()
"""For the built-in judge, which sends nothing anywhere."""


def _visible(text: str) -> tuple[str, Sequence[int]]:
    """The text without combining and zero-width marks, and where each character (and its end) stood."""
    if not _INVISIBLE.search(text):
        return text, range(len(text) + 1)
    offsets = [at for at, char in enumerate(text) if not _INVISIBLE.match(char)]
    return _INVISIBLE.sub("", text), [*offsets, len(text)]


def _names_in(text: str) -> Iterator[str]:
    yield from names_in(text)
    for label, (start, end) in labelled_cells(text):
        yield from names_of(text[start:end]) if label == "name_columns" else ()


def _whole_date(value: str) -> str | None:
    """A year alone may be an exam's too."""
    return rf"(?<!\d){re.escape(_plain(value))}(?!\d)" if len(re.findall(r"\w+", value)) == 3 else None


def _plain(value: str) -> str:
    return fold(unicodedata.normalize("NFC", value)).strip()


def _identifier(value: str) -> str | None:
    """The shorter an identifier, the more it takes to tell it from a dose, a year or a vertebra."""
    value = _plain(value)
    chars = [char for char in value if char.isalnum()]
    if not chars:
        return None
    exact = re.escape(value)
    if len(chars) < (5 if value.isdigit() else 4):
        return rf"{_ID_LABEL}{exact}(?![^\W_]|[./-]\s?\d)"
    if len(chars) < 7:
        return rf"(?<![^\W_])(?<!\d[.,]){exact}(?![^\W_]){_NOT_A_DOSE}"
    edge = r"\d" if chars[0].isdigit() else r"[^\W_]"
    return rf"(?<!{edge})(?:{exact}|{_GAP.join(chars)})(?!{edge})"


def _contact(value: str) -> str | None:
    value = _plain(value)
    digits = re.sub(r"\D", "", value)
    if len(digits) >= 7 and not any(map(str.isalpha, value)):
        # A phone number is written with or without its country's code.
        national = digits[-10:] if len(digits) == 10 or digits[0] == "1" else digits[-9:]
        gap = r"[\s().-]{0,3}"
        return rf"(?<!\d)(?:(?:\+|00)?\d{{1,3}}{gap})?\(?{gap.join(national)}(?!\d)"
    words = re.findall(r"[^\s,]+", value)
    return r"(?<!\w)" + r"[\s,]{1,8}".join(map(re.escape, words)) + r"(?!\w)" if len(value) > 4 else None


def _birth_date(born: PartialDate | None) -> Iterator[str]:
    if born is None or born.precision != "day":
        return
    date = born.earliest
    day, month = f"0?{date.day}(?:st|nd|rd|th)?", f"0?{date.month}"
    words = "|".join(map(fold, terminology("masking")["months"][date.month - 1]))
    gap = r"(?:[\s.,/-]{1,4}(?:of )?)"
    short = f"{date.year % 100:02}"
    for spelling in (
        f"{day}{gap}(?:{month}|{words}){gap}{date.year}",
        f"{day}[/-]?(?:{words})[/-]?(?:{date.year}|{short})",
        f"(?:{words}){gap}?{day}{gap}?{date.year}",
        rf"{day}[./]\s?{month}[./]\s?{short}",
        f"{month}[/-]{day}[/-](?:{date.year}|{short})",
        f"{date.year}(?:[./-]{month}[./-]|[./-]?(?:{words})[./-]?){day}",
        f"(?:{date.year}{date:%m%d}|{date:%d%m}{date.year}|{date:%m%d}{date.year})",
    ):
        yield rf"(?<!\d){spelling}(?!\d)"
