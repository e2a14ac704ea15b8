"""Runs a function in a process of its own, within limits."""

import asyncio
import os
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Literal

from pydantic import JsonValue, ValidationError
from pydantic_core import to_json

from chalicelib.platform.errors import Unavailable
from chalicelib.platform.fair_share import FairShare
from chalicelib.resources.base import CamelModel
from chalicelib.resources.functions import FunctionFields
from chalicelib.tools.tool import ToolError

AT_ONCE = 4
QUEUE_SECONDS = 60
START_SECONDS = 20
"""The child keeps its own clock. This much later, the server stops one that never started it or switched it off."""
MEMORY_MB = {"quickjs": 128, "monty": 128, "cpython": 1024}
RESULT_BYTES = 2**20
LOG_CHARACTERS = 16_000
PYTHON_SETTING = "SKERRY_PYTHON_FUNCTIONS"
NEEDED_TO_START = ("LD_LIBRARY_PATH", "MONTY_BIN")
"""On Lambda, these say where Python's own library and Monty's program are."""


class Ending(CamelModel):
    result: JsonValue = None
    logs: str | None = None
    error: str | None = None
    limit: Literal["memory", "result"] | None = None


def engine_for(function: FunctionFields, environ: Mapping[str, str]) -> str:
    if function.language == "javascript":
        return "quickjs"
    return "cpython" if environ.get(PYTHON_SETTING) == "cpython" else "monty"


class Sandbox:
    def __init__(self, at_once: int = AT_ONCE, queue_seconds: float = QUEUE_SECONDS) -> None:
        self._room = FairShare(at_once)
        self._queue_seconds = queue_seconds

    async def run(
        self, function: FunctionFields, value: JsonValue, environ: Mapping[str, str], profile_id: str
    ) -> Ending:
        """Any ending but a result is raised as a `ToolError`."""
        engine = engine_for(function, environ)
        try:
            async with self._room.place(profile_id, self._queue_seconds):
                ending = await _run_child(engine, function, value, environ)
        except TimeoutError:
            raise Unavailable("Too many functions are running, so this one did not start. Try again.") from None
        if ending.limit == "memory":
            raise _stopped(f"{MEMORY_MB[engine]} MB of memory", "function_out_of_memory")
        if ending.limit == "result":
            raise _stopped(f"{RESULT_BYTES // 2**20} MB for a result", "function_result_too_large")
        if ending.error is not None:
            raise ToolError(
                ending.error + (f"\nIt printed:\n{ending.logs}" if ending.logs else ""), code="function_failed"
            )
        return ending


def _stopped(limit: str, code: str) -> ToolError:
    return ToolError(f"The function was stopped at its limit of {limit}.", code=code)


async def _run_child(engine: str, function: FunctionFields, value: JsonValue, environ: Mapping[str, str]) -> Ending:
    job = {
        "engine": engine,
        "source": function.source.removeprefix("\ufeff"),
        "input": value,
        "seconds": function.seconds,
        "memory_bytes": MEMORY_MB[engine] * 2**20,
        "log_characters": LOG_CHARACTERS,
        "result_bytes": RESULT_BYTES,
        "path": sys.path,
    }
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", str(Path(__file__).with_name("child.py"))),
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        env={name: environ[name] for name in NEEDED_TO_START if name in environ},
        start_new_session=True,
    )
    out_of_time = _stopped(f"{function.seconds:g} s", "function_timeout")
    try:
        output, _ = await asyncio.wait_for(child.communicate(to_json(job)), function.seconds + START_SECONDS)
    except TimeoutError:
        raise out_of_time from None
    finally:
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies
            os.killpg(child.pid, signal.SIGKILL)
        await child.wait()
    if child.returncode == -signal.SIGALRM:
        raise out_of_time
    if not output:
        raise ToolError(f"The function's process ended with status {child.returncode}.", code="function_failed")
    try:
        return Ending.model_validate_json(output)
    except ValidationError:
        raise ToolError("The function's result is nested too deeply.", code="function_failed") from None
