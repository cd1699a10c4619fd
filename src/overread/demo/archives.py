"""Two small DICOM archives on loopback: the sample hospital's PACS, and a partner's with one synthetic CT."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydicom import Dataset, dcmread
from pydicom.dataset import FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian
from pynetdicom import AE, evt

from overread.demo.hospital import Visit
from overread.pacs.dimse import FIND, GET, VERIFICATION

_HOSPITAL_NUMBERS, _BIRTH_NUMBERS = "urn:oid:2.999.1.1", "urn:oid:2.999.1.2"
_PARTNER = "DEMO_SMYSLANY"
# Sample patient 05, whose report dates this exam only by its month.
_PARTNERS_STUDY = {
    "PatientID": "519999/0005",
    "PatientName": "Synthetic^Sample",
    "PatientBirthDate": "19510907",
    "StudyInstanceUID": "2.999.3.5.1",
    "StudyDate": "20260119",
    "StudyDescription": "CT hrudníku s k.l.",
    "Modality": "CT",
}
_SLICES = 60
_SECONDS_A_SLICE = 0.03
"""As over a line between two towns, so that there is progress to see."""
_LEVEL_KEYS = {"STUDY": "StudyInstanceUID", "SERIES": "SeriesInstanceUID", "IMAGE": "SOPInstanceUID"}
_PENDING = 0xFF00


class _Archive:
    """It matches single values, which is all that Overread sends to an archive that cuts no list."""

    def __init__(self, title: str, instances: Iterable[Dataset], folder: Path) -> None:
        self._title, self._folder = title, folder
        self._instances = {each.SOPInstanceUID: each for each in instances}

    def add(self, instances: Iterable[Dataset]) -> None:
        self._instances = self._instances | {each.SOPInstanceUID: each for each in instances}

    @contextmanager
    def serving(self) -> Iterator[dict[str, Any]]:
        """Gives its address, as an entry of the setting ``archives`` has it."""
        ae = AE(self._title)
        ae.maximum_associations = 50
        for service in (VERIFICATION, FIND, GET):
            ae.add_supported_context(service)
        ae.add_supported_context(CTImageStorage, ExplicitVRLittleEndian, scu_role=True, scp_role=True)
        handlers: Any = [
            (evt.EVT_C_FIND, self._find),
            (evt.EVT_C_GET, self._get),
            (evt.EVT_C_STORE, self._store),
        ]
        server = ae.start_server(("127.0.0.1", 0), block=False, evt_handlers=handlers)
        assert server is not None
        try:
            yield {"ae_title": self._title, "host": "127.0.0.1", "port": server.server_address[1]}
        finally:
            ae.shutdown()

    def _matching(self, query: Dataset) -> list[Dataset]:
        keys = {key: query.get(key) for key in ("PatientID", *_LEVEL_KEYS.values()) if query.get(key)}
        return [each for each in self._instances.values() if all(each.get(key) == keys[key] for key in keys)]

    def _find(self, event: evt.Event) -> Iterator[tuple[int, Dataset]]:
        query, groups = event.identifier, dict[str, list[Dataset]]()
        for instance in self._matching(query):
            groups.setdefault(instance[_LEVEL_KEYS[query.QueryRetrieveLevel]].value, []).append(instance)
        for group in groups.values():
            count = str(len(group))
            known = {"ModalitiesInStudy": group[0].Modality, "QueryRetrieveLevel": query.QueryRetrieveLevel}
            known |= {"NumberOfStudyRelatedInstances": count, "NumberOfSeriesRelatedInstances": count}
            yield _PENDING, _dataset({key: known.get(key, group[0].get(key)) for key in query.dir()})

    def _get(self, event: evt.Event) -> Iterator[Any]:
        instances = self._matching(event.identifier)
        yield len(instances)
        for instance in instances:
            time.sleep(_SECONDS_A_SLICE)
            yield _PENDING, instance

    def _store(self, event: evt.Event) -> int:
        instance = event.dataset
        instance.file_meta = event.file_meta
        self._folder.mkdir(exist_ok=True)
        draft = self._folder / "incoming"
        instance.save_as(draft, enforce_file_format=True)
        draft.replace(self._folder / f"{len(self._instances)}.dcm")
        self.add([instance])
        return 0


class SampleArchives:
    def __init__(self, data: Path) -> None:
        """What was fetched in an earlier run is kept in the demo's folder."""
        folder = data / "demo-pacs"
        self._pacs = _Archive("DEMO_PACS", map(dcmread, sorted(folder.glob("*.dcm"))), folder)
        self._partner = _Archive(_PARTNER, (_instance(_PARTNERS_STUDY, at) for at in range(_SLICES)), folder)

    @contextmanager
    def serving(self) -> Iterator[list[dict[str, Any]]]:
        """Gives the setting ``archives``."""
        with self._pacs.serving() as ours, self._partner.serving() as theirs:
            yield [
                ours | {"identifier_system": _HOSPITAL_NUMBERS},
                theirs | {"identifier_system": _BIRTH_NUMBERS, "facility": _PARTNER},
            ]

    def stock(self, visits: Iterable[Visit]) -> None:
        """Put the studies that the sample's store calls available into its PACS."""
        for chart, _ in visits:
            number = next(
                each.value for each in chart.patient.identifiers if each.system == _HOSPITAL_NUMBERS
            )
            for study in (each for each in chart.studies if each.available):
                said = {"PatientID": number, "StudyInstanceUID": study.uid, "Modality": study.modality}
                said |= {
                    "StudyDate": (study.date or "").replace("-", ""),
                    "StudyDescription": study.description,
                }
                self._pacs.add([_instance(said, 0)])


def _dataset(values: dict[str, Any]) -> Dataset:
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def _instance(study: dict[str, Any], number: int) -> Dataset:
    """It has no pixels."""
    instance = _dataset({"SpecificCharacterSet": "ISO_IR 192"} | study)
    instance.SeriesInstanceUID = f"{instance.StudyInstanceUID}.1"
    instance.SOPClassUID, instance.SOPInstanceUID = (
        CTImageStorage,
        f"{instance.SeriesInstanceUID}.{number + 1}",
    )
    instance.file_meta = FileMetaDataset()
    instance.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return instance
