"""The process that reads one file. It is sent a line of JSON and then the bytes, and answers in JSON.

Parsers crash, loop and exhaust memory on bad files, and PDFium is not safe in threads. Here they harm only themselves.
"""

import json
import sys
from contextlib import suppress

from chalicelib.knowledge.formats.document import Oversized, ParsedFile, ParseRequest, Unreadable
from chalicelib.knowledge.formats.package import Package
from chalicelib.knowledge.formats.reading import read

MEASURE = "measure"
"""In place of a media type: only check the unpacked size."""
SECONDS = 60
MEMORY_BYTES = 1536 * 2**20
TEXT_CHARACTERS = 100_000_000


def confine() -> None:
    """Limits this process. The limit on CPU time ends it if the server is killed; macOS refuses the one on memory."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS + 1, SECONDS + 1))
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))


def _read(data: bytes, request: ParseRequest) -> ParsedFile:
    try:
        if request.media_type == MEASURE:
            if (package := Package(data)).is_document:
                package.check_size()
            return ParsedFile([])
        document = read(data, request)
    except Unreadable:
        raise
    except (MemoryError, RecursionError):
        raise Unreadable("The file is too large or too deeply nested to be read.") from None
    except Exception as error:
        raise Unreadable(f"The file cannot be read, and may be damaged: {error!s:.200}") from None
    if sum(map(len, document.pages)) > TEXT_CHARACTERS:
        raise Unreadable(f"The file holds more than the limit of {TEXT_CHARACTERS:,} characters of text.")
    return document


def main() -> None:
    confine()
    request = ParseRequest(*json.loads(sys.stdin.buffer.readline()))
    try:
        answer = {"document": _read(sys.stdin.buffer.read(), request)._asdict()}
    except Unreadable as error:
        answer = {"failure": {"message": str(error), "oversized": isinstance(error, Oversized)}}
    sys.stdout.buffer.write(json.dumps(answer, ensure_ascii=False).encode(errors="replace"))


if __name__ == "__main__":
    main()
