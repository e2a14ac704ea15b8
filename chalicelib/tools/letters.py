"""Composing an email in which nothing that a model or a visitor wrote can become a header or a recipient."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from chalicelib.tools.tool import ToolError

if TYPE_CHECKING:
    from email.headerregistry import Address
    from email.message import EmailMessage

MAX_RECIPIENTS = 50
MAILBOX = re.compile(r"(?P<user>[\w.!#$%&'*+/=?^`{|}~-]{1,64})@(?P<domain>[^\s@<>,;:()\[\]\\\"]{1,253})", re.ASCII)
NAMED = re.compile(r"(?P<name>[^<>@]*|\"[^\"]*\" *)<(?P<mailbox>[^<>]*)>")
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
ENCODED_WORD = "=?"
"""Python decodes `=?utf-8?q?=0A?=` in a header that it is given, and then writes the line break out as it is."""


def mailbox(text: str) -> Address:
    """One address: `ada@example.com` or `Ada <ada@example.com>`."""
    from email.errors import MessageError
    from email.headerregistry import Address

    if len(text) <= 500 and not CONTROLS.search(text) and ENCODED_WORD not in text:
        named = NAMED.fullmatch(text.strip())
        if found := MAILBOX.fullmatch(named["mailbox"] if named else text.strip()):
            with suppress(ValueError, MessageError):
                domain = found["domain"].encode("idna").decode()
                if re.fullmatch(r"[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*", domain):
                    return Address(named["name"].strip(' "') if named else "", addr_spec=f"{found['user']}@{domain}")
    raise ToolError(f"{text[:100]!r} is not one email address, so nothing was sent.", code="invalid_address")


def one_line(text: str) -> str:
    return CONTROLS.sub(" ", text).replace(ENCODED_WORD, "= ?").strip()


def compose(
    *, sender: str | None, to: Sequence[str], subject: str, body: str, reply_to: str | None = None
) -> EmailMessage:
    from email.message import EmailMessage
    from email.policy import SMTP
    from email.utils import formatdate, make_msgid

    if not 1 <= len(to) <= MAX_RECIPIENTS:
        raise ToolError(f"An email needs from 1 to {MAX_RECIPIENTS} recipients, so nothing was sent.")
    letter = EmailMessage(SMTP.clone(cte_type="7bit"))
    if sender:
        letter["From"] = mailbox(sender)
        letter["Message-ID"] = make_msgid(domain=mailbox(sender).domain)
    letter["To"] = [mailbox(address) for address in to]
    if reply_to:
        letter["Reply-To"] = mailbox(reply_to)
    letter["Subject"] = one_line(subject)
    letter["Date"] = formatdate(usegmt=True)
    letter.set_content(body)
    return letter


def recipients(letter: EmailMessage) -> list[str]:
    return [address.addr_spec for address in letter["To"].addresses]
