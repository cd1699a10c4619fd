"""An archive by DIMSE: C-ECHO, C-FIND, C-MOVE, C-GET and C-STORE (DICOM PS3.4, annexes A to C)."""

import socket
import ssl
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.uid import ExplicitVRLittleEndian
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, StoragePresentationContexts, build_context, build_role, evt
from pynetdicom.association import Association
from pynetdicom.pdu_primitives import A_ASSOCIATE, UserIdentityNegotiation
from pynetdicom.presentation import PresentationContext
from pynetdicom.status import code_to_category

from overread.domain.errors import Unavailable
from overread.pacs.port import Answer, ArchiveRefused, Attributes, Level, attributes
from overread.settings.archives import Archive

VERIFICATION = "1.2.840.10008.1.1"
# The Study Root query and retrieve models.
FIND, MOVE, GET = (f"1.2.840.10008.5.1.4.1.2.2.{number}" for number in (1, 2, 3))
_SERVICES = {VERIFICATION: "C-ECHO", FIND: "C-FIND", MOVE: "C-MOVE", GET: "C-GET"}
_PENDING, _CANCEL, _UNKNOWN_DESTINATION = (0xFF00, 0xFF01), 0xFE00, 0xA801
_REJECTED, _REJECTED_FOR_NOW = 1, 2
_OUT_OF_RESOURCES = range(0xA700, 0xA800)
_CONNECT_SECONDS = 5
_RETRIEVE_SECONDS = 600
"""An archive need not report progress, and may first have to bring a study back from slow storage."""
_MAX_MATCHES = 50_000
_PDU_BYTES = 131_072


class DimseConnection:
    def __init__(self, archive: Archive, calling: str) -> None:
        self._archive, self._calling = archive, calling
        self._open: tuple[object, Association] | None = None

    def echo(self) -> None:
        self._check(self._service(VERIFICATION).send_c_echo(), "C-ECHO")

    def find(self, level: Level, keys: Attributes) -> Answer:
        matches: list[Attributes] = []
        status = Dataset()
        responses: Any = self._service(FIND).send_c_find(_identifier(level, keys), FIND)
        for status, found in responses:
            if status.get("Status") in _PENDING:
                if found is None or len(matches) == _MAX_MATCHES:
                    responses.close()  # at an undecodable match it holds a lock that aborting needs
                    self._abort()
                    raise ArchiveRefused("its answer cannot be decoded, or has no end")
                matches.append(attributes(found, keys))
        code = status.get("Status")
        if code == _CANCEL or (matches and code in _OUT_OF_RESOURCES):
            return Answer(matches, cut=True)
        self._check(status, "C-FIND")
        return Answer(matches, cut=code != 0)

    def move(self, study: str, series: str, destination: str, progress: Callable[[int], None]) -> None:
        """Have the archive send a series to another. ``progress`` gets how many instances it has sent."""
        association = self._service(MOVE)
        association.dimse_timeout = association.network_timeout = _RETRIEVE_SECONDS
        status, sent = Dataset(), 0
        for status, _ in association.send_c_move(_series(study, series), destination, MOVE):
            sent = status.get("NumberOfCompletedSuboperations") or sent
            progress(sent)
        code = status.get("Status") or 0
        # Orthanc answers so both where it does not know the destination and where that is away.
        if code == _UNKNOWN_DESTINATION or (code >> 12 == 0xC and not sent):
            raise (ArchiveRefused if code == _UNKNOWN_DESTINATION else Unavailable)(
                f"it could not send to {destination} (status 0x{code:04X}); the partner must register that "
                "AE title with our PACS's address, and our PACS must accept the partner and such images"
            )
        self._check(status, "C-MOVE", passing=True)

    def get(self, study: str, series: str, receive: Callable[[Dataset], None]) -> None:
        failures: list[Exception] = []

        def on_store(event: evt.Event) -> int:
            try:
                if not failures:
                    instance = event.dataset
                    instance.file_meta = event.file_meta
                    receive(instance)
            except Exception as error:  # pynetdicom would swallow it
                failures.append(error)
            return _OUT_OF_RESOURCES[0] if failures else 0

        classes = [str(context.abstract_syntax) for context in StoragePresentationContexts]
        syntaxes = list(dict.fromkeys([ExplicitVRLittleEndian, *ALL_TRANSFER_SYNTAXES]))
        association = self._associate(
            object(),
            [build_context(GET), *(build_context(each, syntaxes) for each in classes)],
            [build_role(each, scp_role=True) for each in classes],
            [(evt.EVT_C_STORE, on_store)],
        )
        association.dimse_timeout = association.network_timeout = _RETRIEVE_SECONDS
        status = Dataset()
        for status, _ in association.send_c_get(_series(study, series), GET):  # noqa: B007 - the last counts
            if failures:
                self._abort()
                break
        if failures:
            raise failures[0]
        self._check(status, "C-GET", passing=True)

    def store(self, instances: Sequence[Dataset]) -> None:
        for instance in instances:
            kind = instance.SOPClassUID, instance.file_meta.TransferSyntaxUID
            association = self._associate(kind, [build_context(*kind)])
            self._check(association.send_c_store(instance), "C-STORE")

    def close(self) -> None:
        if self._open:
            self._open[1].release()
        self._open = None

    def _abort(self) -> None:
        if self._open:
            self._open[1].abort()
        self._open = None

    def _service(self, sop_class: str) -> Association:
        return self._associate(sop_class, [build_context(sop_class)])

    def _associate(
        self,
        purpose: object,
        contexts: list[PresentationContext],
        negotiated: Iterable[Any] = (),
        handlers: Iterable[Any] = (),
    ) -> Association:
        """The open association if it is for the same purpose. The first context must be accepted."""
        if self._open and self._open[0] == purpose and self._open[1].is_established:
            return self._open[1]
        self.close()
        archive, ae = self._archive, AE(self._calling)
        ae.connection_timeout = min(archive.timeout, _CONNECT_SECONDS)
        ae.acse_timeout = ae.dimse_timeout = ae.network_timeout = archive.timeout
        try:
            association = ae.associate(
                archive.host or "",
                archive.port,
                contexts,
                ae_title=archive.ae_title or "",
                max_pdu=_PDU_BYTES,
                ext_neg=[*negotiated, *_identity(archive)],
                tls_args=(_tls(archive), archive.host or "") if archive.tls else None,
                evt_handlers=[
                    *handlers,
                    (evt.EVT_CONN_OPEN, _send_at_once),
                    (evt.EVT_CONN_OPEN, _keep_answers),
                ],
            )
        except OSError:
            raise Unavailable(f"the name {archive.host} cannot be resolved") from None
        wanted = contexts[0].abstract_syntax
        self._open = purpose, association
        # A rejection closes the socket. If that comes before pynetdicom looks, it leaves the reply unread.
        reply = association.acceptor.primitive or association.dul.receive_pdu()
        if isinstance(reply, A_ASSOCIATE) and reply.result in (_REJECTED, _REJECTED_FOR_NOW):
            raise (ArchiveRefused if reply.result == _REJECTED else Unavailable)(
                f"it rejected the association ({reply.reason_str}); it must be called "
                f"{archive.ae_title} and know the AE title {self._calling}"
            )
        if any(context.abstract_syntax == wanted for context in association.rejected_contexts):
            raise ArchiveRefused(f"it does not offer {_SERVICES.get(str(wanted), f'to store {wanted}')}")
        if not association.is_established:
            secure = ", or the TLS handshake failed" if archive.tls else ""
            raise Unavailable(f"there is no answer at {archive.host}:{archive.port}{secure}")
        return association

    def _check(self, status: Dataset, service: str, *, passing: bool = False) -> None:
        """``passing`` where a failure may be at the other end of a transfer, and so worth another try."""
        code = status.get("Status")
        if code is None or code in _PENDING:
            raise Unavailable(
                f"it broke off a {service} or did not answer in time; "
                f"it may not allow the AE title {self._calling}"
            )
        if code_to_category(code) not in ("Success", "Warning"):
            kind = Unavailable if passing or code in _OUT_OF_RESOURCES else ArchiveRefused
            raise kind(f"it answered a {service} with status 0x{code:04X}")


def _send_at_once(event: evt.Event) -> None:
    """A message is written in two parts, and Nagle's algorithm would hold the second for 40 ms."""
    if (transport := event.assoc.dul.socket) and transport.socket:
        transport.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _keep_answers(event: evt.Event) -> None:
    """Give the archive's messages only to the caller that waits for them.

    The association's own thread polls the same queue and drops any response that it finds there. pynetdicom
    pauses it for a request, but too late on a busy machine, and a C-FIND then succeeds with a study missing
    (pydicom/pynetdicom#875). It has nothing to serve here: a C-GET's instances come to the caller too.
    """
    dimse: Any = event.assoc.dimse
    take = dimse.get_msg
    dimse.get_msg = lambda block=False: take(block) if block else (None, None)


def _identifier(level: Level, keys: Attributes) -> Dataset:
    identifier = Dataset()
    # Answers in Latin-1 drop ř and š.
    for keyword, value in {"SpecificCharacterSet": "ISO_IR 192", "QueryRetrieveLevel": level, **keys}.items():
        # A warning about a value would print it.
        identifier.add(
            DataElement(keyword, dictionary_VR(keyword), value or None, validation_mode=config.IGNORE)
        )
    return identifier


def _series(study: str, series: str) -> Dataset:
    identifier = _identifier("SERIES", {"StudyInstanceUID": study, "SeriesInstanceUID": series})
    del identifier.SpecificCharacterSet  # some archives refuse any other key in a retrieve
    return identifier


def _identity(archive: Archive) -> list[UserIdentityNegotiation]:
    """DICOM PS3.7 D.3.3.7: a user name, with its passcode or without, or a JSON Web Token."""
    identity = UserIdentityNegotiation()
    if archive.token:
        identity.user_identity_type, identity.primary_field = 5, archive.token.get_secret_value().encode()
    elif archive.user:
        identity.user_identity_type, identity.primary_field = (
            2 if archive.password else 1,
            archive.user.encode(),
        )
        identity.secondary_field = archive.password.get_secret_value().encode() if archive.password else None
    else:
        return []
    return [identity]


def _tls(archive: Archive) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=archive.ca_file)
        if archive.client_cert:
            context.load_cert_chain(archive.client_cert, archive.client_key, password="")
    except OSError as error:
        raise ArchiveRefused(f"ca_file, client_cert or client_key cannot be used: {error.strerror}") from None
    return context
