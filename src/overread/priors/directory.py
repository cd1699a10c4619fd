"""The facility directory: who can be asked for images, and under which AE title."""

import json
import re
import tempfile
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from rapidfuzz import fuzz

from overread.assets import terminology
from overread.domain.chart import Facility
from overread.domain.errors import BadInput, LimitExceeded
from overread.domain.values import digest
from overread.extract.tables import MAX_TABLE_BYTES, Row, read_table
from overread.extract.text import read_bytes
from overread.language.vocabulary import words_of
from overread.priors.place_words import read_place
from overread.priors.places import fit, shared_words
from overread.priors.provider_numbers import numbered, numbers_in, without_numbers
from overread.settings.site import SiteSettings

SHORTLIST_LENGTH = 15
MAX_FACILITIES = 5_000
_FORMAT = 1
_SAVED_AS = "facilities.json"
_LIST_MARKS = re.compile(
    r"[|;\n]|,(?!\s*(?:a\.\s?s|s\.\s?r|p\.\s?o|o\.\s?z|z\.\s?[sú]|spol\.|přísp|inc\b))", re.I
)
_EMAIL = re.compile(r"[\w.+'-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}")
_PHONE = re.compile(r"\+?\(?\d[\d ()-]{7,20}\d")


class Directory:
    def __init__(self, facilities: Sequence[Facility] = ()) -> None:
        self.facilities = tuple(facilities)
        self._by_title = {facility.ae_title: facility for facility in self.facilities}

    def get(self, ae_title: str) -> Facility | None:
        return self._by_title.get(ae_title)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that a match depends on; not with contacts or the order of rows."""
        return digest(sorted((f.ae_title, f.name, f.city, f.aliases, f.icz, f.icp) for f in self.facilities))[
            :16
        ]

    def shortlist(self, place: str) -> list[Facility]:
        """The likeliest facilities, best first. None for words that name no place, such as "extramurálně"."""
        if by_number := numbered(place, self.facilities):
            return by_number[:SHORTLIST_LENGTH]
        place = without_numbers(place)
        phrase = read_place(place)
        if not phrase.words and not phrase.traits:
            return []
        spelling = " ".join(word.text for word in phrase.words) or " ".join(words_of(place))

        def closeness(facility: Facility) -> tuple[object, ...]:
            alike = max(fuzz.WRatio(spelling, name) for name in self._spellings[facility.ae_title])
            return fit(place, facility) or (), shared_words(place, facility), alike, facility.ae_title

        return sorted(self.facilities, key=closeness, reverse=True)[:SHORTLIST_LENGTH]

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        return {
            facility.ae_title: [
                " ".join(words_of(name)) for name in (facility.name, facility.city, *facility.aliases)
            ]
            for facility in self.facilities
        }


def read_directory(data: bytes, name: str) -> Directory:
    """From CSV or xlsx."""
    rows = read_table(data, name, terminology("tables")["directory"], ("ae_title", "name"))
    if not rows:
        raise BadInput(f"{name}: there is no facility under the header")
    if len(rows) > MAX_FACILITIES:
        raise LimitExceeded(name, MAX_FACILITIES, "facilities")
    seen: dict[str, tuple[int, Facility]] = {}
    for row in rows:
        facility = _facility(row, name)
        number, first = seen.setdefault(facility.ae_title, (row.number, facility))
        if first != facility:
            raise BadInput(
                f"{name}: row {row.number}: the AE title {facility.ae_title!r} is also in row {number}"
            )
    return Directory([facility for _, facility in seen.values()])


def is_ae_title(text: str) -> bool:
    """DICOM PS3.5 §6.2. Its 16 characters are not enforced: exchanges keep longer names for routing."""
    return text.isascii() and text.isprintable() and "\\" not in text


def are_provider_numbers(text: str) -> bool:
    return not any(map(str.isdigit, without_numbers(text)))


def _facility(row: Row, name: str) -> Facility:
    for column, called in (("ae_title", "AE title"), ("name", "name")):
        if not row[column]:
            raise BadInput(f"{name}: row {row.number}: the {called} is empty")
    if not is_ae_title(row["ae_title"]):
        raise BadInput(f"{name}: row {row.number}: an AE title has only ASCII characters and no backslash")
    for column, called in (("icz", "IČZ"), ("icp", "IČP")):
        if not are_provider_numbers(row[column]):
            raise BadInput(f"{name}: row {row.number}: an {called} has eight digits")
    contact = " ".join(row["contact"].split())
    email, phone = _EMAIL.search(contact), _PHONE.search(contact)
    return Facility(
        ae_title=row["ae_title"],
        name=" ".join(row["name"].split()),
        city=" ".join(row["city"].split()),
        aliases=tuple(filter(None, map(str.strip, _LIST_MARKS.split(row["aliases"])))),
        email=" ".join(row["email"].split()) or (email[0] if email else None),
        phone=" ".join(row["phone"].split()) or (phone[0] if phone else None),
        contact=contact or None,
        icz=numbers_in(row["icz"]),
        icp=numbers_in(row["icp"]),
    )


def read_directory_file(path: Path) -> Directory:
    return read_directory(read_bytes(path, MAX_TABLE_BYTES), str(path))


def save_directory(directory: Directory, data: Path) -> None:
    """Replace the data folder's directory, so that a reader sees all of the old one or all of the new."""
    content = {"format": _FORMAT, "facilities": [facility.model_dump() for facility in directory.facilities]}
    try:
        data.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=data) as scratch:
            draft = Path(scratch, _SAVED_AS)
            draft.write_text(json.dumps(content, ensure_ascii=False, indent=1), encoding="utf-8")
            draft.replace(data / _SAVED_AS)
    except OSError as error:
        raise BadInput(f"{data}: {error.strerror}") from None


def load_directory(settings: SiteSettings) -> Directory:
    """The file in the settings, else the data folder's, else an empty one. Read again only if changed."""
    saved = settings.data / _SAVED_AS if settings.data else None
    path = settings.facilities or (saved if saved and saved.exists() else None)
    if path is None:
        return Directory()
    try:
        status = path.stat()
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    return _load(path, path == saved, (status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=4)
def _load(path: Path, saved: bool, _version: tuple[int, int, int]) -> Directory:
    if not saved:
        return read_directory_file(path)
    try:
        content = json.loads(read_bytes(path))
        if content["format"] > _FORMAT:
            raise BadInput(f"{path} was written by a newer Overread (format {content['format']}); upgrade")
        return Directory([Facility.model_validate(facility) for facility in content["facilities"]])
    except (ValueError, KeyError, TypeError):
        raise BadInput(f"{path} is damaged; run `overread facilities load` again") from None
