"""Turns a file's bytes into its text, or into the reason that it has none. Parsers run in a child process."""

import asyncio
import base64
import json
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate
from weakref import WeakKeyDictionary

from chalicelib.knowledge.extraction.vision import NO_VISION, transcribe, vision_model
from chalicelib.knowledge.formats import child
from chalicelib.knowledge.formats.child import MEASURE
from chalicelib.knowledge.formats.document import Oversized, ParsedFile, ParseRequest, Unreadable
from chalicelib.knowledge.formats.media_types import (
    PDF,
    PICTURES,
    ZIP_START,
    declared_charset,
    real_type,
    signature_type,
)
from chalicelib.knowledge.formats.reading import is_plain_text, read
from chalicelib.platform.errors import TooLarge
from chalicelib.platform.fair_share import FairShare
from chalicelib.providers.gate import ModelGate
from chalicelib.providers.messages import Media
from chalicelib.resources.base import CamelModel
from chalicelib.resources.scope import Scope

SCANNED_PAGES = 30
MOST_WARNINGS = 10
IN_PROCESS_BYTES = 2**20
PAGE_BREAK = "\n\n"
NO_TEXT = "The file holds no text."

AT_ONCE = 4

_places: WeakKeyDictionary[asyncio.AbstractEventLoop, FairShare] = WeakKeyDictionary()


@dataclass(frozen=True)
class Extraction:
    text: str = ""
    page_offsets: list[int] = field(default_factory=list)
    """Where each page or slide starts in the text."""
    error: str | None = None
    """Why there is no text, or why some of it is missing."""
    needs_model: bool = False
    """The error is a vision model's absence or failure, so another try may do better."""
    viewable_as: str | None = None
    """Its true type, if it is a picture or a sound PDF, which some models take as it is."""


async def extract(
    gate: ModelGate,
    data: bytes,
    content_type: str,
    file_name: str,
    *,
    base_url: str | None = None,
) -> Extraction:
    """Extracts a file's text, and never raises for a bad file. The gate is for OCR."""
    media_type = real_type(data, content_type, file_name)
    request = ParseRequest(media_type, base_url=base_url, charset=declared_charset(content_type))
    try:
        if not data:
            raise Unreadable("The file is empty.")
        if media_type.startswith("image/") and media_type != "image/svg+xml":
            if signature_type(data) not in PICTURES:
                raise Unreadable("The image is damaged, or is not a PNG, JPEG, GIF or WebP.")
            picture = Media(content_type=media_type, data=data, file_name=file_name)
            seen = await _with_scans(gate, await vision_model(gate), ParsedFile([""]), {0: picture})
            return replace(seen, viewable_as=media_type)
        if len(data) <= IN_PROCESS_BYTES and is_plain_text(data, media_type):
            return _joined(await asyncio.to_thread(read, data, request))
        model = await vision_model(gate) if media_type == PDF else None
        request = request._replace(most_scans=SCANNED_PAGES if model else 0)
        document = await read_in_subprocess(data, request, gate.scope.profile_id)
    except Unreadable as error:
        return Extraction(error=str(error))
    if media_type != PDF:
        return _joined(document)
    pictures = {
        index: Media(content_type="image/png", data=base64.b64decode(png), file_name=f"page-{index + 1}.png")
        for index, png in (document.scans or {}).items()
        if png
    }
    seen = await _with_scans(gate, model, document, pictures) if document.scans else _joined(document)
    return replace(seen, viewable_as=PDF if signature_type(data) == PDF else None)


async def refuse_oversized(scope: Scope, data: bytes) -> None:
    """Raises `TooLarge` for a document that would unpack past the limit."""
    if data.startswith(ZIP_START):
        try:
            await read_in_subprocess(data, ParseRequest(MEASURE), scope.profile_id)
        except Oversized as error:
            raise TooLarge(str(error)) from None
        except Unreadable:
            pass  # a damaged file is kept, and its extraction says why


async def _with_scans(
    gate: ModelGate, model: str | None, document: ParsedFile, pictures: dict[int, Media]
) -> Extraction:
    texts, problem = await transcribe(gate, model, pictures) if model else ({}, NO_VISION)
    read_pages = document._replace(pages=[texts.get(index) or page for index, page in enumerate(document.pages)])
    scans = len(document.scans or pictures)
    if not problem and len(texts) == scans:
        return _joined(read_pages)
    what = f"{len(texts)} of {scans} scanned pages were read." if document.paged else "The image was not read."
    why = problem or f"The limit is {SCANNED_PAGES} for one file."
    return _joined(read_pages, f"{what} {why}", needs_model=bool(problem))


def _joined(document: ParsedFile, error: str | None = None, *, needs_model: bool = False) -> Extraction:
    starts = accumulate((len(page) + len(PAGE_BREAK) for page in document.pages), initial=0)
    offsets = list(starts)[:-1] if document.paged else []
    text = PAGE_BREAK.join(document.pages)
    error = " ".join(filter(None, [error, *document.warnings[:MOST_WARNINGS]])) or None
    if not text or text.isspace():
        return Extraction("", [0] * len(offsets), error or NO_TEXT, needs_model)
    return Extraction(text, offsets, error, needs_model)


class _Failure(CamelModel):
    message: str
    oversized: bool


class _Answer(CamelModel):
    document: ParsedFile | None = None
    failure: _Failure | None = None


async def read_in_subprocess(data: bytes, request: ParseRequest, profile_id: str) -> ParsedFile:
    output = await run_child(child.__name__, json.dumps(request).encode() + b"\n" + data, profile_id)
    answer = await asyncio.to_thread(_Answer.model_validate_json, output)
    if answer.failure:
        raise (Oversized if answer.failure.oversized else Unreadable)(answer.failure.message)
    assert answer.document
    return answer.document


async def run_child(module: str, sent: bytes, profile_id: str) -> bytes:
    """Runs a parser's module in its turn, and returns its output. Raises `Unreadable` if it dies or takes too long."""
    async with _places.setdefault(asyncio.get_running_loop(), FairShare(AT_ONCE)).place(profile_id):
        return await _run_child(module, sent)


async def _run_child(module: str, sent: bytes) -> bytes:
    # It is given none of the server's secrets. On Lambda the bundle and libpython are found by these paths alone.
    environment = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "SYSTEMROOT") if name in os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", module),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
        start_new_session=True,  # or Ctrl-C would end it first, and a sound file would be called damaged
    )
    try:
        async with asyncio.timeout(child.SECONDS):
            output, _ = await process.communicate(sent)
    except TimeoutError:
        raise Unreadable(f"Reading the file took longer than the limit of {child.SECONDS} s.") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    if process.returncode:
        raise Unreadable("The file is damaged, or needs more memory to be read than the limit allows.")
    return output
