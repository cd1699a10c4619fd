"""Sending one plain-text message through the site's mail server."""

import smtplib
import ssl
from collections.abc import Sequence
from contextlib import closing
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr

from overread.domain.errors import Unavailable
from overread.settings.requests import RequestSettings

_TIMEOUT_SECONDS = 20


class MailFailed(Unavailable):
    """The mail server did not say that it took the message."""


def send_mail(settings: RequestSettings, to: Sequence[str], subject: str, text: str) -> list[str]:
    """Give the addresses for which the server took it. ``MailFailed`` if it took it for none."""
    assert settings.mail_from is not None
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = settings.mail_from, to, " ".join(subject.split())
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=parseaddr(settings.mail_from)[1].rpartition("@")[2])
    message.set_content(text, cte="quoted-printable")
    try:
        # Closed without QUIT, whose failure must not make a message that went look as if it had not.
        with closing(_connect(settings)) as server:
            if settings.smtp_security == "starttls":
                server.starttls(context=_context(settings))
            if settings.smtp_user and settings.smtp_password:
                server.login(settings.smtp_user, settings.smtp_password.get_secret_value())
            refused = server.send_message(message)
    except smtplib.SMTPRecipientsRefused:
        raise MailFailed("the mail server refused the facility's address") from None
    except smtplib.SMTPResponseException as error:
        # Its words may quote the message.
        raise MailFailed(f"the mail server refused the message with the code {error.smtp_code}") from None
    except OSError as error:
        raise MailFailed(f"the mail server cannot be used: {error}") from None
    return [address for address in to if address not in refused]


def _connect(settings: RequestSettings) -> smtplib.SMTP:
    host, port = settings.smtp_host or "", settings.smtp_port
    if settings.smtp_security == "tls":
        return smtplib.SMTP_SSL(host, port, timeout=_TIMEOUT_SECONDS, context=_context(settings))
    return smtplib.SMTP(host, port, timeout=_TIMEOUT_SECONDS)


def _context(settings: RequestSettings) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=settings.smtp_ca_file)
