"""Asking every archive about a patient."""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import NamedTuple

from overread.domain.chart import Gap, Patient
from overread.domain.errors import Unavailable
from overread.pacs.listing import count_series, list_studies
from overread.pacs.port import ArchiveRefused, Attributes, Connection, connect
from overread.settings.archives import Archive, ArchiveSettings

# An archive that kept one review waiting is not asked for a while, or it would hold up the whole queue.
_SLOW_SECONDS, _REST_SECONDS = 2, 15


class Holdings(NamedTuple):
    """What one archive has of one patient."""

    archive: Archive
    studies: Sequence[Attributes] = ()
    gaps: Sequence[Gap] = ()
    series: Mapping[str, Mapping[str, int]] = {}
    """Of each study that both we and a partner have, the number of instances in each series."""

    @property
    def away(self) -> Gap | None:
        return next((gap for gap in self.gaps if gap.kind == "archive-away"), None)


class Archives:
    """Safe to share between threads."""

    def __init__(self, settings: ArchiveSettings) -> None:
        self.all = settings.archives
        self.own = [archive for archive in self.all if archive.own]
        self.target = next((archive for archive in self.own if not archive.csv), None)
        """The one that studies are fetched into."""
        self.calling = settings.calling_ae_title
        self._resting: dict[Archive, tuple[float, Gap]] = {}

    def partner(self, facility: str | None) -> Archive | None:
        """The archive from which that facility's studies can be fetched."""
        return next(
            (each for each in self.all if facility and each.facility == facility and not each.csv), None
        )

    @contextmanager
    def connected(self, archive: Archive) -> Iterator[Connection]:
        with closing(connect(archive, self.calling)) as connection:
            yield connection

    def holdings(self, patient: Patient, among: Sequence[Archive] | None = None) -> list[Holdings]:
        """An archive that fails gives a gap, never an empty list alone."""
        if not (asked := self.all if among is None else among):
            return []
        with ThreadPoolExecutor(len(asked), "pacs") as threads:
            found = list(threads.map(lambda archive: self._ask(archive, patient), asked))
        ours, theirs = (
            {study["StudyInstanceUID"] for each in found if each.archive.own == own for study in each.studies}
            for own in (True, False)
        )
        return [self._counted(each, ours & theirs - {""}) for each in found]

    def _ask(self, archive: Archive, patient: Patient) -> Holdings:
        started = time.monotonic()
        if (resting := self._resting.get(archive)) and started < resting[0]:
            return Holdings(archive, gaps=[resting[1]])
        try:
            with self.connected(archive) as connection:
                studies, shortfalls = list_studies(connection, archive, patient)
        except (Unavailable, ArchiveRefused) as error:
            if time.monotonic() - started > _SLOW_SECONDS:
                self._resting[archive] = time.monotonic() + _REST_SECONDS, _gap(archive, error)
            return Holdings(archive, gaps=[_gap(archive, error)])
        gaps = [Gap(kind=f"archive-{kind}", subject=archive.name) for kind in sorted(shortfalls)]
        return Holdings(archive, sorted(studies, key=lambda study: tuple(study.values())), gaps)

    def _counted(self, holdings: Holdings, shared: set[str]) -> Holdings:
        """A study's total does not show whether our copy is whole: we may have added series of our own."""
        uids = shared & {study["StudyInstanceUID"] for study in holdings.studies}
        if holdings.archive.csv or not uids:
            return holdings
        try:
            with self.connected(holdings.archive) as connection:
                return holdings._replace(series={uid: count_series(connection, uid) for uid in sorted(uids)})
        except (Unavailable, ArchiveRefused) as error:
            return holdings._replace(gaps=[*holdings.gaps, _gap(holdings.archive, error)])


def _gap(archive: Archive, error: Exception) -> Gap:
    kind = "archive-away" if isinstance(error, Unavailable) else "archive-refused"
    return Gap(kind=kind, subject=archive.name, cause=str(error))
