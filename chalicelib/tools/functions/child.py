"""The process that runs one function: a job comes as JSON on stdin, and its ending leaves as JSON on stdout.

It is started as a script and imports nothing of Skerry's, so that it starts in milliseconds and holds no secret.
"""

import io
import json
import os
import re
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

FILE_NAME = "function.py"
NOT_IN_THE_SUBSET = re.compile(
    r"^(NotImplemented|ModuleNotFound|Import|Permission)Error|^AttributeError: (?!'NoneType')|not (yet )?support"
)
SUBSET_NOTE = (
    " Python functions run in a sandboxed subset of the language, with no files, network or packages. "
    "If this code needs more, an operator who trusts it can set SKERRY_PYTHON_FUNCTIONS=cpython."
)


class Job(NamedTuple):
    engine: str
    source: str
    input: object
    seconds: float
    memory_bytes: int
    log_characters: int
    result_bytes: int
    path: list[str]


class Ending(TypedDict):
    result: NotRequired[object]
    error: NotRequired[str]
    limit: NotRequired[str]


class Log(io.StringIO):
    def __init__(self, room: int) -> None:
        super().__init__()
        self._room = room

    def write(self, text: str) -> int:
        if self._room >= 0:
            super().write(text[: self._room] + ("\n[later output was dropped]" if len(text) > self._room else ""))
            self._room -= len(text)
        return len(text)


def start_clock(job: Job) -> None:
    """Nothing handles the signal, so it ends this process even inside native code, and even if the server is gone."""
    signal.setitimer(signal.ITIMER_REAL, job.seconds)


def run_quickjs(job: Job, log: Log) -> Ending:
    import quickjs

    context = quickjs.Context()
    context.set_memory_limit(job.memory_bytes)
    context.add_callable("log", log.write)
    start = context.eval(Path(__file__).with_name("harness.js").read_text())
    write = context.eval("(() => { const write = log; delete globalThis.log; return write; })()")
    start_clock(job)
    try:
        read_ending = start(job.source, json.dumps(job.input), write)
        while context.execute_pending_job():
            pass
        ending: Ending = json.loads(read_ending())
    except RecursionError:
        return {"error": "The function's result is nested too deeply."}
    except quickjs.JSException as error:
        message = str(error).partition("\n")[0]
        return {"limit": "memory"} if "out of memory" in message or message == "null" else {"error": message}
    return ending


def run_monty(job: Job, log: Log) -> Ending:
    import pydantic_monty as monty

    # Its worker is a process of its own, which needs this limit to end if nobody is left to kill it.
    limits = monty.ResourceLimits(max_memory=job.memory_bytes, max_feed_duration_secs=job.seconds + 5)

    def printed(_stream: str, text: str) -> None:
        log.write(text)

    with monty.Monty(max_processes=1) as pool, pool.checkout(limits=limits) as session:
        session.feed_run("result = None")
        start_clock(job)
        try:
            returned = session.feed_run(f"{job.source}\nNone", inputs={"input": job.input}, print_callback=printed)
            if returned is not None:  # Monty allows what CPython refuses, and the value would be lost
                return {"error": "SyntaxError: 'return' outside function. Set `result` instead."}
            return {"result": session.feed_run("result")}
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            message, frames = error.display("type-msg"), error.traceback()
            if message.startswith("MemoryError"):
                return {"limit": "memory"}
            beyond = NOT_IN_THE_SUBSET.search(message)
            line = f" (line {min(frames[-1].line, len(job.source.splitlines()))})" if frames else ""
            return {"error": message + line + (f".{SUBSET_NOTE}" if beyond else "")}
        except monty.MontyError as error:
            return {"error": f"The sandbox stopped: {error}"}


def run_cpython(job: Job, log: Log) -> Ending:
    if sys.platform == "linux":  # macOS refuses this limit
        resource.setrlimit(resource.RLIMIT_DATA, (job.memory_bytes, job.memory_bytes))
    names: dict[str, object] = {"__name__": "__main__", "input": job.input, "result": None}
    start_clock(job)
    try:
        with redirect_stdout(log), redirect_stderr(log):
            exec(compile(job.source, FILE_NAME, "exec"), names)
    except MemoryError:
        names.clear()
        return {"limit": "memory"}
    except SyntaxError as error:
        return {"error": f"{type(error).__name__}: {error.msg} (line {error.lineno})"}
    except BaseException as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == FILE_NAME]
        return {"error": f"{type(error).__name__}: {error}" + (f" (line {lines[-1]})" if lines else "")}
    return {"result": names.get("result")}


ENGINES: dict[str, Callable[[Job, Log], Ending]] = {"quickjs": run_quickjs, "monty": run_monty, "cpython": run_cpython}


def encode(job: Job, ending: Ending, logs: str) -> bytes:
    try:
        # Lists that share their parts can stand for more text than there is memory, so it is measured piece by piece.
        pieces = json.JSONEncoder(allow_nan=False, ensure_ascii=False).iterencode(ending.get("result"))
        if any(size > job.result_bytes for size in accumulate(len(piece.encode()) for piece in pieces)):
            ending = {"limit": "result"}
    except (TypeError, ValueError, RecursionError) as error:
        ending = {"error": f"The result is not JSON: {error}"}
    if "error" in ending:
        ending["error"] = ending["error"][: job.log_characters]
    return json.dumps({**ending, "logs": logs or None}, ensure_ascii=False).encode(errors="replace")


def main() -> None:
    job = Job(**json.load(sys.stdin.buffer))
    sys.path[:] = job.path
    log = Log(job.log_characters)
    with os.fdopen(os.dup(1), "wb") as channel:
        os.dup2(2, 1)  # what native code prints must not mix with the ending
        ending = ENGINES[job.engine](job, log)
        signal.setitimer(signal.ITIMER_REAL, 0)
        channel.write(encode(job, ending, log.getvalue()))
    os._exit(0)  # threads that the function left must not keep the process alive


if __name__ == "__main__":
    main()
