"""One archive's studies of one patient, and the series of one study. A cut list is never given as whole."""

from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from typing import Literal, NamedTuple

from overread.domain.chart import Patient
from overread.pacs import identity
from overread.pacs.port import Answer, ArchiveRefused, Attributes, Connection
from overread.settings.archives import Archive

MAX_QUERIES = 200
"""For one Patient ID in an archive that cuts its lists."""
_STUDY_KEYS = (
    *identity.KEYS, "StudyInstanceUID", "StudyDate", "StudyDescription", "AccessionNumber",
    "ModalitiesInStudy", "NumberOfStudyRelatedInstances",
)  # fmt: skip
_SERIES_KEYS = (
    "SeriesInstanceUID",
    "Modality",
    "BodyPartExamined",
    "SeriesDescription",
    "NumberOfSeriesRelatedInstances",
)
_ALL_TIME = date(1900, 1, 1), date(2999, 12, 31)
_DAY = timedelta(days=1)

Shortfall = Literal["cut", "conflict", "no-identifier"]


class Listing(NamedTuple):
    studies: list[Attributes]
    shortfalls: set[Shortfall]
    """Why there may be more."""


def list_studies(connection: Connection, archive: Archive, patient: Patient) -> Listing:
    ids = identity.spellings(patient, archive)
    listing = Listing([], set())
    # Most patients have no number in a partner's own system, and are then not its patients.
    if (archive.own and not ids) or not all(map(identity.can_be_asked, ids)):
        listing.shortfalls.add("no-identifier")
    for patient_id in filter(identity.can_be_asked, ids):
        found, whole = _studies_of(connection, archive, patient_id)
        listing.shortfalls.update(() if whole else ["cut"])
        for study in found:
            owner = identity.whose(study, patient, archive)
            if owner == "ours":
                listing.studies.append(_described(connection, study))
            elif owner == "doubtful":
                listing.shortfalls.add("conflict")
    return listing


def _studies_of(connection: Connection, archive: Archive, patient_id: str) -> tuple[list[Attributes], bool]:
    """Imported and old studies often name no issuer, and a query that names one does not match them."""

    def ask(issuer: str, days: str) -> Answer:
        keys = {"PatientID": patient_id, "IssuerOfPatientID": issuer, "StudyDate": days}
        answer = connection.find("STUDY", dict.fromkeys(_STUDY_KEYS, "") | keys)
        at_limit = archive.result_limit and len(answer.matches) >= archive.result_limit
        return answer._replace(cut=True) if at_limit else answer

    studies, whole = _by_date(partial(ask, archive.issuer or ""))
    if not archive.issuer or archive.csv:
        return studies, whole
    others, all_others = _by_date(partial(ask, ""))
    known = {each["StudyInstanceUID"] for each in studies}
    return studies + [each for each in others if each["StudyInstanceUID"] not in known], whole and all_others


def _by_date(ask: Callable[[str], Answer]) -> tuple[list[Attributes], bool]:
    """Split a list that is or may be cut at its middle day, until each part is whole.

    An archive that does not say where it cuts gives no list longer than its first, so a shorter one is whole.
    """
    first = ask("")
    found = {tuple(each.values()): each for each in first.matches}
    waiting, queries, unsplit = [(first, *_ALL_TIME)], 1, []
    while waiting:
        answer, start, end = waiting.pop()
        if not (answer.cut or (answer.cut is None and 0 < len(answer.matches) >= len(first.matches))):
            continue
        dates = (identity.dicom_date(each["StudyDate"]) for each in answer.matches)
        days = sorted(each.earliest for each in dates if each and start <= each.earliest <= end)
        if start == end or queries > MAX_QUERIES or (not days and answer is not first):
            unsplit.append(answer)
            continue
        middle = days[len(days) // 2] if days else date(2000, 1, 1)
        for low, high in ((start, middle - _DAY), (middle, middle), (middle + _DAY, end)):
            if low <= high:
                part = ask(f"{low:%Y%m%d}-{high:%Y%m%d}")
                found |= {tuple(each.values()): each for each in part.matches}
                waiting.append((part, low, high))
                queries += 1
    is_capped = len(found) > len(first.matches)
    return list(found.values()), not any(answer.cut or is_capped for answer in unsplit)


def _described(connection: Connection, study: Attributes) -> Attributes:
    """Its series say what an archive leaves out. With no modality, a mere report would pass as images."""
    if (study["ModalitiesInStudy"] and study["StudyDescription"]) or not study["StudyInstanceUID"]:
        return study
    series = _series(connection, study["StudyInstanceUID"])

    def said(keyword: str, separator: str) -> str:
        return separator.join(sorted({each[keyword] for each in series} - {""}))

    return {
        **study,
        "ModalitiesInStudy": study["ModalitiesInStudy"] or said("Modality", "\\"),
        "StudyDescription": study["StudyDescription"]
        or said("BodyPartExamined", ", ")
        or said("SeriesDescription", ", "),
    }


def count_series(connection: Connection, study: str) -> dict[str, int]:
    """The number of instances in each series of a study."""
    counts = {}
    for series in _series(connection, study):
        uid, count = series["SeriesInstanceUID"], series["NumberOfSeriesRelatedInstances"]
        if not count.isdecimal():
            keys = {"StudyInstanceUID": study, "SeriesInstanceUID": uid, "SOPInstanceUID": ""}
            count = str(len(_whole(connection.find("IMAGE", keys))))
        counts[uid] = int(count)
    return counts


def _series(connection: Connection, study: str) -> list[Attributes]:
    keys = dict.fromkeys(_SERIES_KEYS, "") | {"StudyInstanceUID": study}
    return [each for each in _whole(connection.find("SERIES", keys)) if each["SeriesInstanceUID"]]


def _whole(answer: Answer) -> list[Attributes]:
    if answer.cut:
        raise ArchiveRefused("it cuts the list of a study's series or instances short")
    return answer.matches
