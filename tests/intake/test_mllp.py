"""The listener, over real sockets."""

import socket
import ssl
from contextlib import ExitStack, contextmanager
from ipaddress import ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overread.intake.hl7 import MAX_MESSAGE_BYTES
from overread.intake.mllp import Frames, MllpListener
from overread.server.sockets import listen, tls_context
from tests.support.certificates import self_signed
from tests.support.hl7 import MllpClient, code_of, orm


@contextmanager
def listening(feed, connections=10, **options):
    with listen("127.0.0.1", 0, "") as bound:
        listener = MllpListener(
            bound, lambda data, _: feed.receive(data).data, connections=connections, **options
        )
        listener.start()
        try:
            yield bound.getsockname()[1]
        finally:
            listener.stop()


bodies = st.binary(max_size=30).map(lambda data: b"MSH" + data.replace(b"\x1c", b"").replace(b"\x0bM", b""))
between = st.sampled_from([b"", b"\r", b"\r\n", b"\r\0", b"\rnoise", b"\r\x0bMSH|given up"])


@given(st.lists(st.tuples(bodies, between), max_size=5), st.integers(1, 40))
def test_frames_do_not_depend_on_where_reads_end(sent, size):
    stream = b"".join(b"\x0b" + body + b"\x1c" + gap for body, gap in sent)
    frames = Frames()
    found = [frame for at in range(0, len(stream), size) for frame in frames.feed(stream[at : at + size])]
    assert found == [body for body, _ in sent]


@given(st.lists(st.binary(max_size=60) | st.sampled_from([b"\x0b", b"\x1c", b"MSH"])))
def test_no_stream_makes_the_buffer_grow_past_its_limit(reads):
    frames = Frames(limit=20)
    for data in reads:
        assert all(len(frame) <= 21 for frame in frames.feed(data))
        assert len(frames) <= 21


def test_a_character_split_across_reads_and_two_messages_in_one(feed):
    with listening(feed) as port, MllpClient(port) as client:
        for byte in b"\x0b" + orm("A").encode() + b"\x1c\r":
            client.socket.sendall(bytes([byte]))
        client.socket.sendall(b"".join(b"\x0b" + orm(number).encode() + b"\x1c\r" for number in "BC"))
        assert [code_of(client.read()) for _ in range(3)] == ["AA"] * 3
    assert [(row.order, row.title) for row in feed.rows()] == [(one, "CT hrudníku") for one in "ABC"]


def test_an_oversized_message_is_refused_and_the_connection_goes_on(feed):
    with listening(feed) as port, MllpClient(port) as client:
        client.socket.sendall(b"\x0b" + orm("A").encode() + b"NTE|" + b"x" * MAX_MESSAGE_BYTES)
        assert code_of(client.read()) == "AE"
        client.socket.sendall(b"more\x1c\r")
        assert code_of(client.send(orm("B"))) == "AA"
    assert feed.row().order == "B"


def test_slow_and_idle_senders_block_nobody(feed):
    with listening(feed, connections=3) as port, ExitStack() as peers:
        regular = peers.enter_context(MllpClient(port))
        assert code_of(regular.send(orm("A"))) == "AA"
        for _ in range(8):
            peers.enter_context(MllpClient(port)).socket.sendall(b"\x0bMSH|")
        assert code_of(peers.enter_context(MllpClient(port)).send(orm("B"))) == "AA"
        assert code_of(regular.send(orm("C"))) == "AA"


def test_the_allow_list(feed):
    with listening(feed, allow=[ip_network("192.0.2.0/24")]) as port, MllpClient(port) as client:
        with pytest.raises(ConnectionError):
            client.send(orm())
        assert feed.inbox.events() == []
    with listening(feed, allow=[ip_network("127.0.0.1")]) as port, MllpClient(port) as client:
        assert code_of(client.send(orm())) == "AA"


def test_tls_with_a_client_certificate(feed, tmp_path):
    server, sender = self_signed(tmp_path / "server.pem"), self_signed(tmp_path / "sender.pem")
    trusting = ssl.create_default_context(cafile=server)
    with (
        listening(feed, tls=tls_context(server, None, sender)) as port,
        socket.create_connection(("127.0.0.1", port)),  # it never starts its handshake
    ):
        for tls in (None, trusting):
            with pytest.raises((OSError, AssertionError)), MllpClient(port, tls) as client:
                client.send(orm("refused"))
        trusting.load_cert_chain(sender)
        with MllpClient(port, trusting) as client:
            assert code_of(client.send(orm())) == "AA"
    assert feed.row().order == "O1"
