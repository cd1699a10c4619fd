"""The doctor's checks, TLS and credentials, and the entries that the settings refuse."""

import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from pydantic import ValidationError

from overread.pacs.checkup import check_archives
from overread.settings.archives import Archive, ArchiveSettings
from tests.support.archives import Orthanc
from tests.support.certificates import self_signed


def checked(entry, **more):
    return next(check_archives(ArchiveSettings(archives=[entry], **more)))


def test_tls_and_credentials(tmp_path):
    server, client, other = (
        str(self_signed(tmp_path / f"{name}.pem")) for name in ("server", "client", "other")
    )
    config = {
        "DicomTlsEnabled": True,
        "DicomTlsCertificate": server,
        "DicomTlsPrivateKey": server,
        "DicomTlsTrustedCertificates": client,
        "AuthenticationEnabled": True,
        "RegisteredUsers": {"overread": "heslo"},
    }
    with Orthanc("SECURE").running(tmp_path, **config) as secure:
        dimse = secure.entry("dimse", tls=True, ca_file=server, client_cert=client)
        web = secure.entry("dicomweb", user="overread", password="heslo")
        assert checked(dimse).ok and checked(web).ok
        for entry, cause in [
            (dimse | {"ca_file": other}, "TLS handshake failed"),
            (dimse | {"ca_file": tmp_path / "absent"}, "ca_file"),
            (web | {"password": "jiné"}, "HTTP 401; check user, password or token"),
        ]:
            check = checked(entry)
            assert not check.ok and cause in check.what


def test_dicomweb_over_mutual_tls_with_a_token(tmp_path):
    """Against a scripted server, since Debian's Orthanc 1.10 exits on its first HTTPS request."""

    class Empty(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(204 if self.headers["Authorization"] == "Bearer t" else 401)
            self.end_headers()

    server, client = (self_signed(tmp_path / f"{name}.pem") for name in ("server", "client"))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=client)
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(server)
    with HTTPServer(("127.0.0.1", 0), Empty) as https:
        https.socket = context.wrap_socket(https.socket, server_side=True)
        threading.Thread(target=https.serve_forever, args=[0.02], daemon=True).start()
        entry = {"dicomweb": f"https://127.0.0.1:{https.server_port}", "token": "t", "client_cert": client}
        trusting, suspicious = checked(entry | {"ca_file": server}), checked(entry)
        https.shutdown()
    assert trusting.ok and "TLS handshake failed" in suspicious.what


def test_an_archive_that_does_not_know_us_names_our_ae_title(pacs):
    check = checked(pacs.entry("dimse"), calling_ae_title="STRANGER")
    assert not check.ok and "AE title STRANGER" in check.what


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"ae_title": "A"}, "give one of host, dicomweb and csv"),
        ({"host": "pacs"}, "host needs ae_title"),
        ({"dicomweb": "https://me:secret@pacs.invalid"}, "must not hold a login"),
        ({"host": "pacs", "ae_title": "A", "ca_file": "ca.pem"}, "need tls = true"),
        ({"csv": "a.csv", "retrieve_automatically": True}, "for a partner's archive"),
    ],
)
def test_an_entry_that_cannot_work_is_refused(entry, message):
    with pytest.raises(ValidationError, match=message):
        Archive(**entry)
