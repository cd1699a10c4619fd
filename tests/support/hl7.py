"""Synthetic HL7 v2 messages about the patients of `tests.support.hospital`, and an MLLP client."""

import itertools
import socket

from hl7apy.parser import parse_message

from tests.support.patience import PATIENCE

AUTHORITY = "NIS&2.999.1.1&ISO"
_control_ids = itertools.count(1)


def segment(name, **fields):
    """`segment("OBR", f4="^CT")`"""
    values = {int(key[1:]): value for key, value in fields.items()}
    return "|".join([name, *(values.get(at, "") for at in range(1, max(values, default=0) + 1))])


def msh(kind="ORM^O01", control=None, version="2.5", charset=""):
    control = f"M{next(_control_ids)}" if control is None else control
    return f"MSH|^~\\&|NIS|HOME|OVERREAD|HOME|20260302081500||{kind}|{control}|P|{version}||||||{charset}"


def pid(patient="p1", numbers=None):
    return segment(
        "PID", f3=numbers or f"N-{patient}^^^{AUTHORITY}^MR", f5="Zkušební^Květoslava", f7="19610407"
    )


def message(*segments):
    return "\r".join(filter(None, segments)) + "\r"


def orm(number="O1", exam="CT hrudníku", patient="p1", control="NW", when="209903101030", **header):
    """With `patient=None` there is no PID, and with `exam=None` no OBR."""
    obr = exam and segment("OBR", f1="1", f2=number, f4=f"X1^{exam}", f36=when)
    return message(msh(**header), patient and pid(patient), f"ORC|{control}|{number}", obr)


def siu(event="S12", number="B1", patients=("p1",), name="Onkologická indikační komise", when="209903101400"):
    sch = segment("SCH", f1=number, f7=f"MDT^{name}" if name else "", f11=f"^^^{when}")
    return message(msh(f"SIU^{event}"), sch, *map(pid, patients))


def oru(number="R1", patient="p1", text="Popis vyšetření."):
    obr = segment("OBR", f1="1", f3=number, f4="X1^CT hrudníku")
    return message(msh("ORU^R01"), pid(patient), obr, f"OBX|1|TX|X1||{text}")


def a40(survivor, merged):
    return message(msh("ADT^A40"), "EVN|A40", pid(survivor), f"MRG|N-{merged}^^^{AUTHORITY}^MR")


def parsed_ack(data):
    """The acknowledgement as a library that we did not write reads it."""
    ack = parse_message(data.decode("latin-1").rstrip("\r"), find_groups=False)
    assert ack.msh.msh_9.to_er7().startswith("ACK")
    return ack


def code_of(ack):
    return ack.split(b"\rMSA")[1][1:3].decode()


class MllpClient:
    def __init__(self, port, tls=None):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="127.0.0.1")
        self._buffer = b""

    def send(self, text):
        """Send one message, as text or bytes, and give its acknowledgement's bytes."""
        self.socket.sendall(b"\x0b" + (text.encode() if isinstance(text, str) else text) + b"\x1c\r")
        return self.read()

    def read(self):
        while b"\x1c\r" not in self._buffer:
            if not (data := self.socket.recv(65536)):
                raise ConnectionError("the listener hung up")
            self._buffer += data
        frame, _, self._buffer = self._buffer.partition(b"\x1c\r")
        assert frame.startswith(b"\x0b")
        return frame[1:]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()
