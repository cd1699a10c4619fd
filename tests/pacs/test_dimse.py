"""A DIMSE connection on a busy machine, and against a peer that answers badly."""

import threading
import time
from contextlib import closing

import pytest
from pydicom import Dataset
from pynetdicom import AE, evt, service_class
from pynetdicom.acse import ACSE
from pynetdicom.association import Association

from overread.pacs.archives import Archives
from overread.pacs.dimse import FIND
from overread.pacs.port import ArchiveRefused, connect
from overread.settings.archives import Archive, ArchiveSettings
from tests.support.archives import SYSTEM, instances
from tests.support.patience import PATIENCE


class LateEvent(threading.Event):
    """Whoever waits for it gets the processor late."""

    def wait(self, timeout=None):
        was_set = super().wait(timeout)
        time.sleep(0.02)
        return was_set


def test_no_match_is_lost_when_the_associations_thread_is_late(pacs, number, monkeypatch):
    start = Association.start

    def start_late(association):
        association._reactor_checkpoint = LateEvent()
        association._reactor_checkpoint.set()
        start(association)

    monkeypatch.setattr(Association, "start", start_late)
    uids = {pacs.add(instances(number, 1)) for _ in range(20)}
    with closing(connect(Archive(**pacs.entry("dimse")), "OVERREAD")) as connection:
        for _ in range(60):
            matches = connection.find("STUDY", {"PatientID": number, "StudyInstanceUID": ""}).matches
            assert {each["StudyInstanceUID"] for each in matches} == uids


def test_a_rejection_is_told_as_one_when_the_caller_is_late(pacs, monkeypatch):
    send = ACSE.send_request

    def send_and_be_late(acse):
        send(acse)
        acse.dul.join(PATIENCE)  # its thread ends on the rejection

    monkeypatch.setattr(ACSE, "send_request", send_and_be_late)
    archive = Archive(**pacs.entry("dimse", ae_title="WRONG"))
    with closing(connect(archive, "OVERREAD")) as connection, pytest.raises(ArchiveRefused, match="AE title"):
        connection.echo()


@pytest.mark.parametrize(
    ("garbled", "gap"),
    [
        (b"\x08\x00\x10\x11\xff\xff\xff\xff\x01\x02\x03", "archive-refused"),
        (b"\x20\x00\x0d\x00\x40\x00\x00\x001.2", "archive-conflict"),
    ],
    ids=["a broken sequence", "no Patient ID"],
)
def test_a_garbled_match_is_a_gap(garbled, gap, patient, monkeypatch):
    monkeypatch.setattr(service_class, "encode", lambda *_: garbled)
    peer = AE("GARBLED")
    peer.add_supported_context(FIND)
    handlers = [(evt.EVT_C_FIND, lambda _: iter([(0xFF00, Dataset())]))]
    host, port = peer.start_server(("127.0.0.1", 0), block=False, evt_handlers=handlers).server_address
    entry = {"ae_title": "GARBLED", "host": host, "port": port, "identifier_system": SYSTEM}
    try:
        (holdings,) = Archives(ArchiveSettings(archives=[entry])).holdings(patient)
    finally:
        peer.shutdown()
    assert (list(holdings.studies), [each.kind for each in holdings.gaps]) == ([], [gap])
