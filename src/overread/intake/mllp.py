"""The Minimal Lower Layer Protocol: ``<VT> message <FS><CR>`` over TCP, one thread to a connection."""

import logging
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address

from overread.intake.hl7 import MAX_MESSAGE_BYTES

logger = logging.getLogger(__name__)

START, END = b"\x0b", b"\x1c"
MAX_CONNECTIONS = 200
MAX_BUFFERED_BYTES = 8 * MAX_MESSAGE_BYTES
"""Of all connections' unfinished messages together."""
STALL_SECONDS = 60
"""For a TLS handshake, a pause within a message, or an answer to be read; not between messages."""


class Frames:
    """Cuts a stream into messages. One over the limit is given at once, and its rest skipped."""

    def __init__(self, limit: int = MAX_MESSAGE_BYTES) -> None:
        self._limit = limit
        self._buffer = bytearray()
        self._skipping = False

    def __len__(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes) -> Iterator[bytes]:
        *ended, rest = data.split(END)
        for piece in ended:
            yield from self._add(piece)
            if self._buffer:
                yield bytes(self._buffer).removeprefix(START)
            self._buffer, self._skipping = bytearray(), False
        yield from self._add(rest)

    def _add(self, piece: bytes) -> Iterator[bytes]:
        if self._skipping:
            return
        # A sender that gave up on a message starts the next without ending it. A stray VT is only text.
        searched_from = max(0, len(self._buffer) - 3)
        self._buffer += piece if self._buffer else piece.lstrip(b"\r\n\0 ")
        if self._buffer.startswith(START):
            start = self._buffer.rfind(START + b"MSH", searched_from)
        else:
            start = self._buffer.find(START, searched_from)
            start = max(start, self._buffer.rfind(START + b"MSH", searched_from))
        del self._buffer[: max(0, start)]
        if len(self._buffer) > self._limit + 1:
            yield bytes(self._buffer).removeprefix(START)[: self._limit + 1]
            self._buffer, self._skipping = bytearray(), True


@dataclass(eq=False)
class _Peer:
    connection: socket.socket
    address: str
    frames: Frames = field(default_factory=Frames)
    answered: bool = False
    active: float = field(default_factory=time.monotonic)

    def hang_up(self, how: int = socket.SHUT_RDWR) -> None:
        with suppress(OSError):
            # Not SSLSocket's own, which drops its state under the reader.
            socket.socket.shutdown(self.connection, how)


class MllpListener:
    def __init__(
        self,
        listening: socket.socket,
        answer: Callable[[bytes, str], bytes],
        *,
        connections: int = MAX_CONNECTIONS,
        allow: Sequence[IPv4Network | IPv6Network] = (),
        tls: ssl.SSLContext | None = None,
    ) -> None:
        """``answer`` takes a message and its sender's address, and gives the acknowledgement."""
        self._listening, self._answer = listening, answer
        self._connections, self._allow, self._tls = connections, allow, tls
        self._peers: set[_Peer] = set()
        self._change = threading.Condition()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._accept, name="mllp", daemon=True)

    @property
    def ready(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._listening.settimeout(1)
        self._thread.start()

    def stop(self) -> None:
        """A message that is being stored still gets its answer."""
        self._stopping.set()
        with suppress(OSError):
            self._listening.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        with self._change:
            for peer in self._peers:
                peer.hang_up(socket.SHUT_RD)
            self._change.wait_for(lambda: not self._peers, 2)

    def _accept(self) -> None:
        while not self._stopping.is_set():
            try:
                connection, (address, *_) = self._listening.accept()
            except OSError as error:
                if not isinstance(error, TimeoutError):
                    self._stopping.wait(0.1)  # out of descriptors, say
                continue
            if not self._allows(address):
                logger.warning("an MLLP sender is not in mllp_allow", extra={"sender": address})
                connection.close()
                continue
            try:
                self._admit(connection, address)
            except (OSError, RuntimeError):  # reset at once, or no thread to be had
                connection.close()

    def _allows(self, address: str) -> bool:
        ip = ip_address(address.partition("%")[0])
        ip = (ip.ipv4_mapped or ip) if isinstance(ip, IPv6Address) else ip
        return not self._allow or any(ip in network for network in self._allow)

    def _admit(self, connection: socket.socket, address: str) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        connection.settimeout(STALL_SECONDS)
        if self._tls:
            connection = self._tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        peer = _Peer(connection, address)
        with self._change:
            if len(self._peers) >= self._connections:
                # Refusing the newcomer would let idle connections lock the real sender out.
                self._drop(
                    min(self._peers, key=lambda one: (one.answered, one.active)), "too many connections"
                )
            threading.Thread(target=self._serve, args=(peer,), name="mllp-peer", daemon=True).start()
            self._peers.add(peer)

    def _drop(self, peer: _Peer, limit: str) -> None:
        logger.warning(
            "an MLLP connection was closed at the limit of %s", limit, extra={"sender": peer.address}
        )
        self._peers.discard(peer)
        peer.hang_up()

    def _serve(self, peer: _Peer) -> None:
        try:
            if isinstance(peer.connection, ssl.SSLSocket):
                peer.connection.do_handshake()
            while not self._stopping.is_set() and (data := _read(peer)):
                for message in peer.frames.feed(data):
                    peer.connection.sendall(START + self._answer(message, peer.address) + END + b"\r")
                    peer.answered, peer.active = True, time.monotonic()
                if len(peer.frames):
                    self._keep_within_memory()
        except OSError as error:
            cause = getattr(error, "reason", None) or type(error).__name__
            logger.info("an MLLP connection ended: %s", cause, extra={"sender": peer.address})
        finally:
            with self._change:
                self._peers.discard(peer)
                self._change.notify_all()
            peer.connection.close()

    def _keep_within_memory(self) -> None:
        with self._change:
            if sum(len(peer.frames) for peer in self._peers) > MAX_BUFFERED_BYTES:
                self._drop(max(self._peers, key=lambda peer: len(peer.frames)), "buffered bytes")


def _read(peer: _Peer) -> bytes:
    while True:
        try:
            return peer.connection.recv(65_536)
        except TimeoutError:
            if len(peer.frames):
                raise
