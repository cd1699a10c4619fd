"""Fetching a partner's study into our PACS. It can be repeated: a series that is whole is left alone."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial

from pydicom import Dataset

from overread.domain.chart import Patient
from overread.domain.errors import BadInput, Unavailable
from overread.pacs import identity
from overread.pacs.archives import Archives
from overread.pacs.dimse import DimseConnection
from overread.pacs.listing import count_series, list_studies
from overread.pacs.port import ArchiveRefused, Attributes, Connection, attributes
from overread.settings.archives import Archive

_BATCH_BYTES, _BATCH_INSTANCES = 8_000_000, 50
_BATCH_SECONDS = 0.5
"""On a slow line, so that there is progress to show."""
_WHOSE = dict.fromkeys((*identity.KEYS, "StudyInstanceUID"), "")

Progress = Callable[[int, int], None]
"""Takes how many instances have come, and how many there are."""


class _Stopped(Exception):
    """Carries a failure that already names its archive past the other's ``_naming``."""


def retrieve(
    archives: Archives, source: Archive, target: Archive, patient: Patient, study: str, progress: Progress
) -> int:
    """Give the number of instances, once our PACS holds them all as this patient's."""
    try:
        with archives.connected(source) as theirs, archives.connected(target) as ours:
            return _Retrieval(source, target, theirs, ours, patient, study).run(progress)
    except _Stopped as stopped:
        raise stopped.args[0] from None


@contextmanager
def _naming(archive: Archive) -> Iterator[None]:
    try:
        yield
    except (Unavailable, ArchiveRefused) as error:
        raise _Stopped(type(error)(f"{archive.name}: {error}")) from None


class _Retrieval:
    def __init__(
        self,
        source: Archive,
        target: Archive,
        theirs: Connection,
        ours: Connection,
        patient: Patient,
        study: str,
    ) -> None:
        self._source, self._target, self._theirs, self._ours = source, target, theirs, ours
        self._patient, self._study = patient, study

    def run(self, progress: Progress) -> int:
        if not identity.patient_ids(self._patient, self._target):
            raise BadInput(f"the patient has no identifier in the system of {self._target.name}")
        with _naming(self._source):
            # Asked anew, because the Collector's word may be hours old.
            found = self._listed()
            wanted = count_series(self._theirs, self._study)
            total = sum(wanted.values())
            if not total or total < int(found["NumberOfStudyRelatedInstances"] or 0):
                raise ArchiveRefused("it does not list every instance of the study")

        def report(before: int, sent: int) -> None:
            progress(min(before + sent, total), total)

        held = self._held()
        done = sum(count for series, count in wanted.items() if held.get(series, 0) >= count)
        for series, count in wanted.items():
            if held.get(series, 0) < count:
                progress(done, total)
                self._fetch(found, series, partial(report, done))
                done += count
        held = self._held()
        arrived = sum(min(held.get(series, 0), count) for series, count in wanted.items())
        if arrived < total:
            raise Unavailable(f"{self._target.name} holds only {arrived} of the study's {total} instances")
        progress(total, total)
        return total

    def _listed(self) -> Attributes:
        studies = list_studies(self._theirs, self._source, self._patient).studies
        found = next((each for each in studies if each["StudyInstanceUID"] == self._study), None)
        if found is None or not self._is_only_theirs(self._theirs, self._source):
            raise ArchiveRefused("it no longer lists the study as this patient's, and nobody else's")
        return found

    def _held(self) -> dict[str, int]:
        with _naming(self._target):
            if not self._is_only_theirs(self._ours, self._target):
                raise ArchiveRefused(
                    "it holds this study under another patient's details; have that mended there"
                )
            return count_series(self._ours, self._study) if self._owners(self._ours) else {}

    def _owners(self, connection: Connection) -> list[Attributes]:
        return connection.find("STUDY", _WHOSE | {"StudyInstanceUID": self._study}).matches

    def _is_only_theirs(self, connection: Connection, archive: Archive) -> bool:
        return all(
            identity.whose(each, self._patient, archive) == "ours" for each in self._owners(connection)
        )

    def _is_local(self, said: Attributes) -> bool:
        """Whether our PACS would file it under this patient as it is."""
        same_issuer = said["IssuerOfPatientID"] == self._target.issuer or not self._target.issuer
        return same_issuer and identity.whose(said, self._patient, self._target) == "ours"

    def _fetch(self, found: Attributes, series: str, progress: Callable[[int], None]) -> None:
        with _naming(self._source):
            if isinstance(self._theirs, DimseConnection) and self._target.ae_title and self._is_local(found):
                self._theirs.move(self._study, series, self._target.ae_title, progress)
            else:
                self._relay(series, progress)

    def _relay(self, series: str, progress: Callable[[int], None]) -> None:
        """One batch is stored while the next is read, so no more than two are ever in memory."""
        batch: list[Dataset] = []
        storing: list[Future[None]] = []
        size, sent, begun = 0, 0, time.monotonic()

        def store(instances: list[Dataset]) -> None:
            nonlocal sent
            with _naming(self._target):
                self._ours.store(instances)
            sent += len(instances)
            progress(sent)

        def flush() -> None:
            nonlocal batch, size, begun
            if storing:
                storing.pop().result()
            if batch:
                storing.append(thread.submit(store, batch))
            batch, size, begun = [], 0, time.monotonic()

        def receive(instance: Dataset) -> None:
            nonlocal size
            size += len(instance.get("PixelData") or instance.get("EncapsulatedDocument") or b"")
            batch.append(self._localised(instance))
            if (
                size >= _BATCH_BYTES
                or len(batch) >= _BATCH_INSTANCES
                or time.monotonic() - begun > _BATCH_SECONDS
            ):
                flush()

        with ThreadPoolExecutor(1, "store") as thread:
            self._theirs.get(self._study, series, receive)
            flush()
            flush()

    def _localised(self, instance: Dataset) -> Dataset:
        """With our Patient ID, and the partner's in the Original Attributes Sequence (PS3.3 C.12.1.1.9)."""
        said = attributes(instance, _WHOSE)
        if (
            said["StudyInstanceUID"] != self._study
            or identity.whose(said, self._patient, self._source) != "ours"
        ):
            raise ArchiveRefused("it sent an instance of another study or another patient")
        if self._is_local(said):
            return instance
        original, change = Dataset(), Dataset()
        original.PatientID, original.IssuerOfPatientID = said["PatientID"], said["IssuerOfPatientID"]
        change.ModifiedAttributesSequence = [original]
        change.AttributeModificationDateTime = f"{datetime.now(UTC):%Y%m%d%H%M%S%z}"
        change.ModifyingSystem, change.SourceOfPreviousValues = "Overread", self._source.name[:64]
        change.ReasonForTheAttributeModification = "COERCE"
        instance.OriginalAttributesSequence = [*instance.get("OriginalAttributesSequence", ()), change]
        instance.PatientID = identity.patient_ids(self._patient, self._target)[0]
        instance.IssuerOfPatientID = self._target.issuer or ""
        if "IssuerOfPatientIDQualifiersSequence" in instance:
            original.IssuerOfPatientIDQualifiersSequence = instance.IssuerOfPatientIDQualifiersSequence
            del instance.IssuerOfPatientIDQualifiersSequence
        return instance
