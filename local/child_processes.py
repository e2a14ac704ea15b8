"""Child processes that never outlive this one: local MCP servers, and the relay's ssh."""

import asyncio
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Mapping, Sequence
from contextlib import suppress

from chalicelib.platform.egress import MAX_BYTES, too_large
from chalicelib.resources.base import now

GRACE_SECONDS = 2
STDERR_BYTES = 64_000
NEEDED_TO_START = ("PATH", "HOME")
"""`npx` and `uvx` find their interpreter and their cache by these."""

# The system closes its stdin when this process ends, even by kill -9. It then ends the group that it was told of.
WATCHDOG = f'read group || exit; read _; kill -s TERM -- "-$group"; sleep {GRACE_SECONDS}; kill -s KILL -- "-$group"'


class ChildProcess:
    def __init__(self, child: Process, watchdog: Process) -> None:
        self.pid, self.started_at = child.pid, now()
        self._child, self._watchdog = child, watchdog
        self._stderr = b""
        self._listener = asyncio.create_task(self._listen())

    @property
    def running(self) -> bool:
        return self._child.returncode is None

    async def read_line(self) -> bytes:
        assert self._child.stdout
        try:
            return await self._child.stdout.readline()
        except ValueError:
            raise too_large(MAX_BYTES) from None

    async def write_line(self, line: bytes) -> None:
        assert self._child.stdin
        # The reader learns of the process's end. uvloop raises RuntimeError for a closed pipe.
        with suppress(ConnectionError, RuntimeError):
            self._child.stdin.write(line + b"\n")
            await self._child.stdin.drain()

    async def stop(self) -> None:
        assert self._child.stdin
        self._child.stdin.close()
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies
                os.killpg(self.pid, number)
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(self._listener), GRACE_SECONDS)
        self._listener.cancel()
        with suppress(ProcessLookupError):
            self._watchdog.kill()
        await self._watchdog.communicate(b"")

    def last_words(self) -> str:
        said = self._stderr.decode(errors="replace").strip()
        return f"Its process ended with status {self._child.returncode}." + (f" It wrote: {said}" if said else "")

    async def _listen(self) -> None:
        """Its stderr may quote its secrets, so it goes to no log."""
        while self._child.stderr and (chunk := await self._child.stderr.read(STDERR_BYTES)):
            self._stderr = (self._stderr + chunk)[-STDERR_BYTES:]
        await self._child.wait()


async def launch(command: Sequence[str], env: Mapping[str, str], stderr: int = PIPE) -> ChildProcess:
    """Each has a session of its own: it does not hear the terminal's Ctrl-C, and one signal reaches its children."""
    basics = {name: os.environ[name] for name in NEEDED_TO_START if name in os.environ}
    watchdog = await asyncio.create_subprocess_exec(
        "/bin/sh", "-c", WATCHDOG, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env=basics, start_new_session=True
    )
    assert watchdog.stdin
    try:
        child = await asyncio.create_subprocess_exec(
            *command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=stderr,
            env={**basics, **env},
            start_new_session=True,
            limit=MAX_BYTES,
        )
    except BaseException:
        watchdog.stdin.close()
        raise
    watchdog.stdin.write(b"%d\n" % child.pid)
    return ChildProcess(child, watchdog)
