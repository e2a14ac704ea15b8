import base64
from email import message_from_bytes, policy
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.settings import Settings
from chalicelib.tools.letters import compose, mailbox
from chalicelib.tools.mail import send_mail
from chalicelib.tools.tool import ToolError
from tests.support.environment import free_port
from tests.support.mailbox import SENDER, Mailbox
from tests.support.receiver import Receiver, Reply

SES_PATH = "/v2/email/outbound-emails"


@pytest.fixture
def box():
    with Mailbox("right-password") as box:
        yield box


async def send(environ, to=("a@example.test",), subject="Hello", body="Text", **more):
    platform = SimpleNamespace(settings=Settings(environ=environ))
    return await send_mail(platform, to=to, subject=subject, body=body, **more)


async def test_an_email_arrives_as_it_was_written(box):
    body, to = "Grüße\n.\nFrom here\n" + "long " * 500 + "end", ['"Test, Zoë" <a@example.test>', "b@bücher.test"]
    message_id = await send(box.environment(), to, "Größe ✓", body, reply_to="c@example.test")
    (letter,) = box.letters
    assert letter.recipients == ["a@example.test", "b@xn--bcher-kva.test"]
    assert (letter.message["Subject"], letter.text, letter.message["Message-ID"]) == ("Größe ✓", body, message_id)
    assert (letter.message["From"], letter.message["Reply-To"]) == (SENDER, "c@example.test")


@pytest.mark.parametrize(
    "address",
    [
        *(
            "",
            "a",
            "a@",
            "a@example.test, b@example.test",
            "a@example.test\r\nBcc: b@example.test",
            "a..b@example.test",
        ),
        *("group: a@example.test;", "b@example.test <a@example.test>", "=?utf-8?q?=0A?= <a@example.test>", "a@x..test"),
    ],
)
def test_one_field_holds_one_address(address):
    with pytest.raises(ToolError, match="not one email address"):
        mailbox(address)


PIECES = [
    "\r\n",
    "\n",
    "\u2028",
    "\x85",
    "Bcc: b@x.test",
    "=?utf-8?q?=0D=0ABcc:_b?=",
    "é",
    " ",
    '"',
    ",",
    "\\",
    "w" * 40,
]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_no_text_becomes_a_header_or_a_recipient(text):
    try:
        to = str(mailbox(f"{text} <a@example.test>")) and f"{text} <a@example.test>"
    except ToolError:
        to = "a@example.test"
    wire = compose(sender=SENDER, to=[to], subject=text, body=text).as_bytes()
    received = message_from_bytes(wire, policy=policy.default)
    plain = message_from_bytes(compose(sender=SENDER, to=["a@example.test"], subject="s", body="b").as_bytes())
    assert received.keys() == plain.keys()
    assert [address.addr_spec for address in received["To"].addresses] == ["a@example.test"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"SKERRY_SMTP_HOST": ""}, "no mail transport"),
        ({"SKERRY_MAIL_FROM": ""}, "SKERRY_MAIL_FROM"),
        ({"SKERRY_SMTP_PORT": "many"}, "SKERRY_SMTP_PORT is wrong"),
        ({"SKERRY_SMTP_PASSWORD": "wrong-password"}, "refused the user name and password"),
        ({"SKERRY_SMTP_SECURITY": "starttls"}, "STARTTLS"),
    ],
)
async def test_a_failure_names_its_cause_and_sends_nothing(box, change, cause):
    with pytest.raises(SkerryError, match=cause) as caught:
        await send(box.environment() | change)
    assert "-password" not in str(caught.value) and not box.letters


async def test_a_server_that_is_down_is_named(box):
    with pytest.raises(ToolError, match=r"No email was sent.*refused"):
        await send(box.environment() | {"SKERRY_SMTP_PORT": str(free_port())})


async def test_refused_recipients_are_told_apart_from_reached_ones(box):
    with pytest.raises(ToolError, match=r"No email was sent.*nobody@example.test \(550"):
        await send(box.environment(), ["nobody@example.test"])
    with pytest.raises(ToolError, match=r"sent to a@example.test only.*nobody@example.test"):
        await send(box.environment(), ["a@example.test", "nobody@example.test"])
    assert [letter.recipients for letter in box.letters] == [["a@example.test"]]


async def test_a_connection_lost_at_the_handover_is_not_called_a_failure_to_send():
    class HangsUp(Mailbox):
        async def handle_DATA(self, server, session, envelope):
            server.transport.abort()

    with HangsUp() as box, pytest.raises(ToolError, match="may or may not"):
        await send(box.environment())


async def test_ses_gets_the_raw_message_and_is_never_asked_twice(monkeypatch):
    environ = {"SKERRY_MAIL_FROM": SENDER, "SKERRY_SES_REGION": "eu-west-1"}
    rejected = Reply(
        400, json={"message": "Email address is not verified."}, headers={"x-amzn-ErrorType": "MessageRejected"}
    )
    with Receiver() as ses:
        monkeypatch.setenv("AWS_ENDPOINT_URL", ses.url)
        ses.script(SES_PATH, Reply(json={"MessageId": "ses-1"}), rejected, Reply(drop=True))
        assert await send(environ) == "ses-1"
        with pytest.raises(ToolError, match="not verified"):
            await send(environ)
        with pytest.raises(ToolError, match="may or may not"):
            await send(environ)
    first, _, _ = ses.requests(SES_PATH)
    assert first.json()["Destination"] == {"ToAddresses": ["a@example.test"]}
    assert message_from_bytes(base64.b64decode(first.json()["Content"]["Raw"]["Data"]))["From"] == SENDER
