"""An SMTP server on loopback. It refuses recipients whose address starts with `nobody`."""

from email import message_from_bytes, policy
from typing import NamedTuple

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.environment import free_port

SENDER = "skerry@example.test"


class Letter(NamedTuple):
    recipients: list[str]
    message: object

    @property
    def text(self):
        return self.message.get_content().replace("\r\n", "\n").strip()


class Mailbox:
    def __init__(self, password=None, **options):
        """`options` are aiosmtpd's."""
        self.letters, self.password, self.port = [], password, free_port()
        if password:
            options = {"authenticator": self._authenticate, "auth_require_tls": False} | options
        self._controller = Controller(self, "127.0.0.1", self.port, ready_timeout=60, **options)

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *exception):
        self._controller.stop()

    def environment(self):
        login = {"SKERRY_SMTP_USERNAME": "skerry", "SKERRY_SMTP_PASSWORD": self.password} if self.password else {}
        return {
            "SKERRY_MAIL_FROM": SENDER,
            "SKERRY_SMTP_HOST": "127.0.0.1",
            "SKERRY_SMTP_PORT": str(self.port),
            **login,
        }

    def _authenticate(self, server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"skerry", self.password.encode()), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.password and not session.authenticated:
            return "530 Authentication required"
        if address.startswith("nobody"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.letters.append(Letter(envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
        return "250 OK"
