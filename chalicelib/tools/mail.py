"""Sending email, by SMTP or SES."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr

from chalicelib.platform.addresses import literal
from chalicelib.platform.errors import SkerryError
from chalicelib.platform.ports import Platform
from chalicelib.platform.settings import read_variables
from chalicelib.tools.letters import compose, recipients
from chalicelib.tools.tool import ToolError

if TYPE_CHECKING:
    import smtplib
    from email.message import EmailMessage

TIMEOUT_SECONDS = 20
UNKNOWN = "The connection broke while the email was being handed over, so it may or may not have been sent."


class MailSettings(BaseModel):
    model_config = ConfigDict(defer_build=True)

    mail_from: str | None = None
    smtp_host: str | None = None
    smtp_port: int = Field(587, ge=1, le=65535)
    smtp_username: str | None = None
    smtp_password: SecretStr = SecretStr("")
    smtp_security: Literal["starttls", "tls", "none"] | None = None
    ses_region: str | None = None

    @property
    def security(self) -> str:
        if self.smtp_security:
            return self.smtp_security
        if self.smtp_port == 465:
            return "tls"
        address = literal(self.smtp_host or "")
        return "none" if self.smtp_host == "localhost" or (address and address.is_loopback) else "starttls"


def can_send_mail(platform: Platform) -> bool:
    with suppress(SkerryError):
        settings = read_variables(MailSettings, platform.settings.environ)
        return bool(settings.mail_from and (settings.smtp_host or settings.ses_region))
    return False


async def send_mail(
    platform: Platform, *, to: Sequence[str], subject: str, body: str, reply_to: str | None = None
) -> str:
    """Returns the message's id once the mail service has accepted it for every recipient."""
    settings = read_variables(MailSettings, platform.settings.environ)
    if not (settings.smtp_host or settings.ses_region):
        raise ToolError(
            "No email was sent: this server has no mail transport. The operator can set SKERRY_MAIL_FROM, "
            "with SKERRY_SMTP_HOST or SKERRY_SES_REGION.",
            code="mail_not_configured",
        )
    if not settings.mail_from:
        raise ToolError("No email was sent: the sender, SKERRY_MAIL_FROM, is not set.", code="mail_not_configured")
    letter = await asyncio.to_thread(
        compose, sender=settings.mail_from, to=to, subject=subject, body=body, reply_to=reply_to
    )
    return await asyncio.to_thread(_by_smtp if settings.smtp_host else _by_ses, settings, letter)


def _by_smtp(settings: MailSettings, letter: EmailMessage) -> str:
    import smtplib

    with closing(_sign_in(settings)) as server:
        try:
            # send_message would put a ">" before every line of the body that starts with "From ".
            refused = server.sendmail(letter["From"].addresses[0].addr_spec, recipients(letter), letter.as_bytes())
        except smtplib.SMTPRecipientsRefused as error:
            raise ToolError(f"No email was sent: the mail server refused {_listed(error.recipients)}.") from None
        except smtplib.SMTPResponseException as error:
            answer = _answer(error.smtp_code, error.smtp_error)
            raise ToolError(f"No email was sent: the mail server answered {answer}.") from None
        except OSError:
            raise ToolError(UNKNOWN, code="outcome_unknown") from None
        with suppress(OSError):  # the email is accepted, whatever becomes of the goodbye
            server.quit()
    if refused:
        reached = ", ".join(address for address in recipients(letter) if address not in refused)
        raise ToolError(
            f"The email was sent to {reached} only: the mail server refused {_listed(refused)}.",
            code="partly_sent",
            in_doubt=True,
        )
    return str(letter["Message-ID"])


def _sign_in(settings: MailSettings) -> smtplib.SMTP:
    import smtplib
    import ssl

    host, port = settings.smtp_host or "", settings.smtp_port
    server: smtplib.SMTP | None = None
    try:
        if settings.security == "tls":
            server = smtplib.SMTP_SSL(host, port, timeout=TIMEOUT_SECONDS, context=ssl.create_default_context())
        else:
            server = smtplib.SMTP(host, port, timeout=TIMEOUT_SECONDS)
        if settings.security == "starttls":
            server.starttls(context=ssl.create_default_context())
        if settings.smtp_username:
            server.login(settings.smtp_username, settings.smtp_password.get_secret_value())
    except (OSError, UnicodeError) as error:
        if server:
            server.close()
        # A refusal of the password is not quoted, as a server may repeat what it was sent.
        if isinstance(error, smtplib.SMTPAuthenticationError):
            cause = f"it refused the user name and password ({error.smtp_code})"
        elif isinstance(error, UnicodeError):
            cause = "the host name must be valid, and the user name and password ASCII"
        else:
            cause = str(error).removesuffix(".")
        raise ToolError(f"No email was sent: signing in to {host}:{port} failed: {cause}.") from None
    return server


def _answer(code: int, text: bytes | str) -> str:
    return f"{code} {(text.decode(errors='replace') if isinstance(text, bytes) else text)[:200]}"


def _listed(refused: dict[str, tuple[int, bytes]]) -> str:
    return ", ".join(f"{address} ({_answer(*answer)})" for address, answer in refused.items())


def _by_ses(settings: MailSettings, letter: EmailMessage) -> str:
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError

    # One try only: SES has no idempotency key, so a retry could send the email twice.
    config = Config(connect_timeout=5, read_timeout=TIMEOUT_SECONDS, retries={"total_max_attempts": 1})
    try:
        with closing(boto3.Session().client("sesv2", region_name=settings.ses_region, config=config)) as ses:
            return ses.send_email(
                Destination={"ToAddresses": recipients(letter)},
                Content={"Raw": {"Data": letter.as_bytes()}},
            )["MessageId"]
    except HTTPClientError:
        raise ToolError(UNKNOWN, code="outcome_unknown") from None
    except (BotoCoreError, ClientError) as error:
        raise ToolError(f"No email was sent by SES: {error}") from None
