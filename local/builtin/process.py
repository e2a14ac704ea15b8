"""One life of the child process, seen from the server."""

import asyncio
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress

from pydantic import ValidationError

from chalicelib.providers.local_model import LocalEndpoint
from chalicelib.providers.messages import ModelError

from .choices import VARIABLE
from .reports import Failed, Notice, Ready, Trying, report_reader

STOP_SECONDS = 2.0

# Where files go, how to reach the hub and what native code needs. No key or token is among them.
PASSED_ON = frozenset(
    {VARIABLE, "HOME", "USERPROFILE", "SYSTEMROOT", "TMPDIR", "TEMP", "XDG_CACHE_HOME", "HF_HOME", "HF_ENDPOINT"}
    | {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"}
    | {"LANG", "LC_ALL", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES"}
)


def child_environment(environ: Mapping[str, str]) -> dict[str, str]:
    passed_on = {
        name: value
        for name, value in environ.items()
        if name.upper() in PASSED_ON or name.startswith(("HF_HUB_", "HF_XET_"))
    }
    return passed_on | {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
        "HF_HUB_VERBOSITY": "error",
    }


class ModelProcess:
    """A thread reads the child's reports, so it can be started before there is an event loop."""

    def __init__(self, environ: Mapping[str, str], say: Callable[[str], None]) -> None:
        self.model_id: str | None = None
        self._say = say
        self._stopping = False
        self._outcome: Future[LocalEndpoint | Failed] = Future()
        self._outcome.set_running_or_notify_cancel()  # from here on, a waiter that is cancelled cannot cancel it
        # The child ends when its stdin closes, which the system does for us even after kill -9.
        # In a session of its own, it does not hear the terminal's Ctrl-C.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "skerry.local.builtin.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=child_environment(environ),
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._follow, name="builtin-model", daemon=True)
        self._reader.start()

    @property
    def finished(self) -> bool:
        failed = self._outcome.done() and isinstance(self._outcome.result(), Failed)
        return failed or self._child.poll() is not None

    async def endpoint(self) -> LocalEndpoint:
        outcome = await asyncio.wrap_future(self._outcome)
        if isinstance(outcome, Failed):
            raise ModelError(outcome.reason)
        return outcome

    async def stop(self) -> None:
        """Asks first, so that the child can delete a half-written file."""
        self._stopping = True
        assert self._child.stdin
        self._child.stdin.close()
        await asyncio.to_thread(self._reader.join, STOP_SECONDS)
        self._child.kill()
        await asyncio.to_thread(self._child.wait)

    def _follow(self) -> None:
        assert self._child.stdout
        reader = report_reader()
        failure = None
        # An unreadable line, such as one cut short by a kill, ends the child: leaving the block closes its stdin.
        with self._child, suppress(ValidationError):
            for line in self._child.stdout:
                match reader.validate_json(line):
                    case Notice(text=text):
                        self._tell(text)
                    case Trying(model_id=model_id):
                        self.model_id = model_id
                    case Ready(endpoint=endpoint):
                        self._tell(f"builtin/{endpoint.model_id} is ready.")
                        self._outcome.set_result(endpoint)
                    case Failed() as failed:
                        failure = failed
        failure = failure or Failed(reason=self._why_it_ended())
        self._tell(failure.reason)
        if not self._outcome.done():
            self._outcome.set_result(failure)

    def _why_it_ended(self) -> str:
        if self._stopping:
            return "The built-in model has stopped, because the server is shutting down."
        return (
            f"The built-in model's process ended with status {self._child.returncode}. The next run starts it again. "
            f"If memory is short, set {VARIABLE}=small or a provider's key."
        )

    def _tell(self, line: str) -> None:
        # A closed terminal must not end this thread, which runs are waiting on.
        with suppress(OSError):
            if not self._stopping:
                self._say(line)
