"""A real SMTP server on loopback, which keeps what it is given."""

import socket
import ssl
from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.certificates import self_signed
from tests.support.patience import PATIENCE


class Mailbox:
    def __init__(self):
        self.messages, self.recipients, self.refuses = [], [], False

    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802 - aiosmtpd's name
        if self.refuses:
            return "451 try later"
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        self.recipients.append(envelope.rcpt_tos)
        return "250 OK"

    def last_text(self):
        return self.messages[-1].get_content().replace("\r\n", "\n").rstrip("\n")


@contextmanager
def mail_server(folder):
    """It wants STARTTLS and a password. `.settings` are those that reach it."""
    pem, context = self_signed(folder / "mail.pem"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    mailbox = Mailbox()
    server = Controller(
        mailbox,
        "127.0.0.1",
        port,
        ready_timeout=PATIENCE,
        tls_context=context,
        require_starttls=True,
        auth_required=True,
        authenticator=lambda *given: AuthResult(success=given[-1] == (b"overread", b"heslo"), handled=False),
    )
    mailbox.settings = {"smtp_host": "127.0.0.1", "smtp_port": port, "smtp_ca_file": pem}
    mailbox.settings |= {
        "smtp_user": "overread",
        "smtp_password": "heslo",
        "mail_from": "rdg@domov.example.org",
    }
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()
