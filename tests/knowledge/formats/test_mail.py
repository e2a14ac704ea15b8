from email.message import EmailMessage

from chalicelib.knowledge.formats.document import ParseRequest
from chalicelib.knowledge.formats.reading import read
from tests.support.documents import docx, paragraph


def letter(text="Refunds take five days.", **options):
    message = EmailMessage()
    message["Subject"], message["From"] = "Größe", "shop@example.com"
    message.set_content(text, **options)
    return message


def parsed(message):
    return read(message.as_bytes(), ParseRequest("message/rfc822"))


def test_headers_and_body_are_decoded():
    assert parsed(letter("Да", charset="koi8-r", cte="base64")).pages == ["# Größe\n\nFrom: shop@example.com\n\nДа"]


def test_only_the_richest_alternative_is_read():
    message = letter("plain")
    message.add_alternative("<p>rich</p>", subtype="html")
    assert parsed(message).pages[0].endswith("shop@example.com\n\nrich")


def test_attached_files_and_messages_are_read():
    message = letter()
    message.add_attachment(docx(paragraph("Terms")), "application", "octet-stream", filename="terms.docx")
    message.add_attachment(letter("Forwarded words."))
    assert parsed(message).pages[0].split("\n\n")[3:] == [
        *("## Attachment: terms.docx", "Terms", "# Größe", "From: shop@example.com", "Forwarded words.")
    ]


def test_a_damaged_attachment_is_named_and_spoils_only_itself():
    message = letter()
    message.add_attachment(b"PK\x03\x04 cut short", "application", "zip", filename="terms.docx")
    found = parsed(message)
    assert found.pages[0].endswith("Refunds take five days.")
    assert found.warnings == ('The attachment "terms.docx" was not read. It is damaged.',)
