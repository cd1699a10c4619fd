"""Real archives on loopback, Orthanc and DCMTK's dcmqrscp, and synthetic studies to put in them."""

import io
import json
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

from tests.support import needs
from tests.support.patience import PATIENCE

SYSTEM = "urn:oid:2.999.1"
PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def instances(patient_id, count=2, *, series=1, side=8, **tags):
    """The instances of one new study."""
    study = {
        "PatientID": patient_id,
        "IssuerOfPatientID": "RC",
        "PatientName": "Synthetic^Patient",
        "PatientBirthDate": "19600203",
        "PatientSex": "F",
        "StudyInstanceUID": generate_uid(),
        "StudyDate": "20250310",
        "StudyDescription": "CT hrudníku a břicha",
        "Modality": "CT",
    } | tags
    series_uids = [generate_uid() for _ in range(series)]
    for number in range(count):
        instance = Dataset()
        instance.SpecificCharacterSet = "ISO_IR 192"
        instance.update(study)
        instance.SOPClassUID, instance.SOPInstanceUID = CTImageStorage, generate_uid()
        instance.SeriesInstanceUID = series_uids[number % series]
        instance.Rows = instance.Columns = side
        instance.BitsAllocated, instance.PixelData = 16, bytes(2 * side * side)
        instance.file_meta = FileMetaDataset()
        instance.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        yield instance


@contextmanager
def _running(command, ports, folder):
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env={"TCP_NODELAY": "1"}) as process,
    ):
        try:
            deadline = time.monotonic() + PATIENCE
            for port in ports:
                while True:
                    with socket.socket() as probe:
                        if probe.connect_ex(("127.0.0.1", port)) == 0:
                            break
                    assert process.poll() is None and time.monotonic() < deadline, (
                        folder / "log"
                    ).read_text()
                    time.sleep(0.05)
            yield
        finally:
            process.kill()


class Orthanc:
    def __init__(self, title):
        self.title = title
        self.port, self.http_port = free_ports(2)
        self.url = f"http://127.0.0.1:{self.http_port}"

    @contextmanager
    def running(self, folder, peers=(), **more):
        program = needs.program("Orthanc", "/usr/sbin/Orthanc")
        if not PLUGIN.exists():
            needs.missing("needs Orthanc's DICOMweb plug-in")
        known = {peer.title: [peer.title, "127.0.0.1", peer.port] for peer in peers}
        config = {
            "HttpPort": self.http_port,
            "DicomPort": self.port,
            "DicomAet": self.title,
            "DicomCheckCalledAet": True,
            "StorageDirectory": str(folder),
            "IndexDirectory": str(folder),
            "SyncStorageArea": False,
            "Plugins": [str(PLUGIN)],
            "DicomModalities": known | {"overread": ["OVERREAD", "127.0.0.1", 1]},
            "RemoteAccessAllowed": False,
        }
        (folder / "orthanc.json").write_text(json.dumps(config | more))
        with (
            _running([program, str(folder / "orthanc.json")], [self.http_port, self.port], folder),
            httpx2.Client(base_url=self.url, timeout=PATIENCE) as self.http,
        ):
            yield self

    def entry(self, protocol, **more):
        """Its entry in the setting ``archives``."""
        routes = {
            "dimse": {"ae_title": self.title, "host": "127.0.0.1", "port": self.port},
            "dicomweb": {"dicomweb": f"{self.url}/dicom-web"},
        }
        return routes[protocol] | {"identifier_system": SYSTEM, "issuer": "RC", "timeout": PATIENCE} | more

    def add(self, study):
        """Gives the Study Instance UID."""
        for instance in study:
            file = io.BytesIO()
            instance.save_as(file, enforce_file_format=True)
            self.http.post("/instances", content=file.getvalue()).raise_for_status()
        return instance.StudyInstanceUID

    def held(self, study):
        """Orthanc's ids of the instances that it has of a study."""
        return self.http.post(
            "/tools/find", json={"Level": "Instance", "Query": {"StudyInstanceUID": study}}
        ).json()

    def tags(self, instance):
        return self.http.get(f"/instances/{instance}/simplified-tags").json()


class Dcmtk:
    """It gives neither Modalities in Study nor any count."""

    title = "DCMTK"

    def __init__(self):
        (self.port,) = free_ports(1)

    @contextmanager
    def running(self, folder, peer):
        (folder / "config").write_text(
            f"NetworkTCPPort = {self.port}\nMaxPDUSize = 16384\nMaxAssociations = 16\n"
            f"HostTable BEGIN\npeer = ({peer.title}, 127.0.0.1, {peer.port})\nHostTable END\n"
            "VendorTable BEGIN\nVendorTable END\n"
            f"AETable BEGIN\n{self.title} {folder} RW (200, 1024mb) ANY\nAETable END\n"
        )
        self._folder = folder
        with _running([needs.program("dcmqrscp"), "-c", str(folder / "config")], [self.port], folder):
            yield self

    def entry(self, **more):
        return {
            "ae_title": self.title,
            "host": "127.0.0.1",
            "port": self.port,
            "identifier_system": SYSTEM,
        } | more

    def add(self, study):
        for instance in study:
            file = self._folder / f"{instance.SOPInstanceUID}.dcm"
            instance.save_as(file, enforce_file_format=True)
            subprocess.run([needs.program("dcmqridx"), self._folder, file], check=True)
        return instance.StudyInstanceUID
