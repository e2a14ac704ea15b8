"""Reads a saved email: its headers, its body and the files attached to it."""

from collections.abc import Callable, Iterator
from email import message_from_bytes, policy
from email.message import MIMEPart

from chalicelib.knowledge.formats.document import ParsedFile, ParseRequest, Unreadable
from chalicelib.knowledge.formats.media_types import EML, real_type

HEADERS = ("From", "To", "Cc", "Date")
SIGNATURES = {"application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature"}
SEALED = {"multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"}

Reader = Callable[[bytes, ParseRequest], ParsedFile]


def read_mail(data: bytes, read: Reader) -> ParsedFile:
    message = message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=policy.default)
    if not message.keys():
        raise Unreadable("The file is damaged, or is not the email that its name or type says.")
    if message.get_content_type() in SEALED:
        raise Unreadable("The email is encrypted or sealed. Upload a copy that was saved as plain text.")
    blocks = [
        f"# {message['Subject']}" if message["Subject"] else "",
        "\n".join(f"{name}: {message[name]}" for name in HEADERS if message[name]),
    ]
    warnings = []
    for part in _parts(message):
        name = part.get_filename() or ""
        what = f'The attachment "{name:.100}"' if name else "A part of the email"
        try:
            found = _read_part(part, name, read)
        except Exception as error:  # a damaged attachment spoils only itself, whichever parser it trips
            warnings.append(f"{what} was not read. {error if isinstance(error, Unreadable) else 'It is damaged.'}")
            continue
        blocks += [f"## Attachment: {name}" if name else "", *found.pages]
        warnings += [f"{what} was read in part. {warning}" for warning in found.warnings]
        if found.scans:
            warnings.append(f"{what} has scanned pages, which are read only if it is uploaded by itself.")
    return ParsedFile(["\n\n".join(filter(None, map(str.strip, blocks)))], warnings=tuple(warnings))


def _parts(part: MIMEPart) -> Iterator[MIMEPart]:
    """Yields what a mail program shows. Of alternatives that is the richest, whose tables still have their cells."""
    if part.get_content_type() == "multipart/alternative" and (choices := list(part.iter_parts())):
        shown = [choice for choice in choices if choice.get_body(("html", "plain")) is not None]
        yield from _parts((shown or choices)[-1])
    elif part.get_content_maintype() == "multipart" and part.is_multipart():
        for inner in part.iter_parts():
            yield from _parts(inner)
    elif part.get_content_type() not in SIGNATURES:
        is_decoration = part.get_content_maintype() == "image" and part["Content-ID"] and not part.is_attachment()
        if not is_decoration:
            yield part


def _read_part(part: MIMEPart, name: str, read: Reader) -> ParsedFile:
    if part.get_content_type() == EML:
        return read(part.get_content().as_bytes(), ParseRequest(EML))
    data = part.get_payload(decode=True)
    if not isinstance(data, bytes) or not data.strip():
        return ParsedFile([])
    media_type = real_type(data, part.get_content_type(), name)
    if media_type.startswith("image/"):
        raise Unreadable("A picture is read only if it is uploaded by itself.")
    return read(data, ParseRequest(media_type, charset=part.get_content_charset()))
