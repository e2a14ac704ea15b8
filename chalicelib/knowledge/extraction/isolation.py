"""Reading a file in a child process, within limits of time and memory."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import suppress
from weakref import WeakKeyDictionary

from chalicelib.knowledge.formats import child
from chalicelib.knowledge.formats.document import Oversized, ParsedFile, Request, Unreadable
from chalicelib.resources.base import CamelModel

AT_ONCE = 4

_places: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()


class _Failure(CamelModel):
    message: str
    oversized: bool


class _Answer(CamelModel):
    document: ParsedFile | None = None
    failure: _Failure | None = None


async def read_apart(data: bytes, request: Request) -> ParsedFile:
    async with _places.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(AT_ONCE)):
        output = await _run_child(data, request)
    answer = await asyncio.to_thread(_Answer.model_validate_json, output)
    if answer.failure:
        raise (Oversized if answer.failure.oversized else Unreadable)(answer.failure.message)
    assert answer.document
    return answer.document


async def _run_child(data: bytes, request: Request) -> bytes:
    # It is given none of the server's secrets. On Lambda the bundle and libpython are found by these paths alone.
    environment = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "SYSTEMROOT") if name in os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", child.__name__),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
        start_new_session=True,  # or Ctrl-C would end it first, and a sound file would be called damaged
    )
    try:
        async with asyncio.timeout(child.SECONDS):
            output, _ = await process.communicate(json.dumps(request).encode() + b"\n" + data)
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
