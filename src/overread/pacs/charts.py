"""What the archives hold, joined with the studies of the store. One Study Instance UID is one exam."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from overread.domain.chart import Chart, Study
from overread.domain.values import digest
from overread.extract.composing import compose
from overread.language.dropped_letters import restored
from overread.language.exams import like_modalities, read_exam, same_anatomy
from overread.pacs.archives import Holdings
from overread.pacs.identity import dicom_date
from overread.pacs.port import Attributes
from overread.settings.archives import Archive
from overread.store.exams import NOT_IMAGES, modality_of

_SCANNED = NOT_IMAGES | {"OT", "SC"}
_MOST_PAGES = 10


class _Copy(NamedTuple):
    archive: Archive
    said: Attributes
    series: Mapping[str, int] | None

    @property
    def modalities(self) -> list[str]:
        return list(filter(None, self.said["ModalitiesInStudy"].upper().split("\\")))

    @property
    def instances(self) -> int | None:
        count = self.said["NumberOfStudyRelatedInstances"]
        return int(count) if count.isdecimal() else (sum(self.series.values()) if self.series else None)

    @property
    def has_images(self) -> bool:
        kinds = set(self.modalities)
        pages = kinds and kinds <= _SCANNED and (self.instances or 0) <= _MOST_PAGES
        # A film can be scanned, but a few such pictures of a CT are its request form or its report.
        paper = pages and read_exam(self.said["StudyDescription"]).modality in like_modalities("CT")
        return not (self.instances == 0 or paper or (kinds and kinds <= NOT_IMAGES))

    def has_all_of(self, other: "_Copy") -> bool:
        if self.series and other.series:
            return all(self.series.get(uid, 0) >= count for uid, count in other.series.items())
        return self.instances is None or self.instances >= (other.instances or 0)


def with_holdings(chart: Chart, holdings: Sequence[Holdings]) -> Chart:
    copies: defaultdict[str, list[_Copy]] = defaultdict(list)
    for each in holdings:
        for said in each.studies:
            uid = said["StudyInstanceUID"] or digest(dict(said))[:24]
            copies[uid].append(_Copy(each.archive, said, each.series.get(uid)))
    archived = {uid: _study(uid, found) for uid, found in sorted(copies.items())}
    own = [each for each in holdings if each.archive.own]
    # An export is older than the store, and a list with a gap shows nothing by what it lacks.
    pacs_decides = bool(own) and not any(each.gaps or each.archive.csv for each in own)
    unclaimed = [study for uid, study in archived.items() if uid not in {each.uid for each in chart.studies}]
    studies = []
    for stored in chart.studies:
        twin = archived.get(stored.uid or "") or _twin(stored, unclaimed)
        unclaimed = [study for study in unclaimed if study is not twin]
        studies.append(_joined(stored, twin, pacs_decides=pacs_decides))
    gaps = dict.fromkeys((*chart.gaps, *(gap for each in holdings for gap in each.gaps)))
    return chart.model_copy(update={"studies": (*studies, *unclaimed), "gaps": tuple(gaps)})


def _study(uid: str, copies: Sequence[_Copy]) -> Study:
    ours = [copy for copy in copies if copy.archive.own]
    # Of several partners, the one that has the most of it.
    theirs = max(
        (copy for copy in copies if not copy.archive.own),
        key=lambda copy: (copy.has_images, copy.instances or 0),
        default=None,
    )
    whole = [copy for copy in ours if not (theirs and theirs.has_images) or copy.has_all_of(theirs)]

    def said(keyword: str) -> str:
        return compose(next(filter(None, (copy.said[keyword] for copy in (*ours, *copies))), ""))

    return Study(
        reference=f"urn:oid:{uid}",
        uid=uid,
        description=restored(said("StudyDescription")),
        modality=modality_of(code for copy in copies for code in copy.modalities),
        date=dicom_date(said("StudyDate")),
        available=any(copy.has_images for copy in whole),
        # A partner's accession number may by chance be that of our order.
        accession=None if theirs else said("AccessionNumber") or None,
        archived=True,
        partner=theirs.archive.facility if theirs else None,
    )


def _twin(stored: Study, archived: Sequence[Study]) -> Study | None:
    """For an ``ImagingStudy`` with no UID, the one study of its day with its accession number or kind."""
    if stored.uid or not stored.date:
        return None
    # What the store says we hold is not taken for a partner's study on such slight grounds.
    that_day = [
        each for each in archived if each.date == stored.date and (each.available or not stored.available)
    ]
    numbered = [each for each in that_day if each.accession and each.accession == stored.accession]
    reading = read_exam(stored.description, modality=stored.modality, body_site=stored.body_site)
    alike = numbered or [
        each
        for each in that_day
        if (other := read_exam(each.description, modality=each.modality)).modality == reading.modality
        and same_anatomy(reading, other) is not False
    ]
    return alike[0] if len(alike) == 1 else None


def _joined(stored: Study, twin: Study | None, *, pacs_decides: bool) -> Study:
    available = bool(twin and twin.available) or (stored.available and not pacs_decides)
    said = {name: value for name, value in (twin or ()) if value and not getattr(stored, name)}
    return stored.model_copy(update=said | {"available": available})
