"""The server's standard output: one line of JSON for each request and run."""

import json
import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from chalicelib.platform import logs

BACKLOG_LINES = 20_000
FLUSH_SECONDS = 0.1
ATOMIC_BYTES = 4096
"""A write of up to this size to a pipe is never mixed with another's."""


class _JsonLines(logging.Handler):
    """A thread does the writing, so a reader that stalls costs the oldest lines and holds up no request."""

    def __init__(self) -> None:
        super().__init__()
        self._backlog: deque[tuple[logging.LogRecord, Mapping[str, str]]] = deque(maxlen=BACKLOG_LINES)
        self._has_lines, self.closing = threading.Event(), threading.Event()
        self.writer = threading.Thread(target=self._write_often, name="request-log", daemon=True)

    def emit(self, record: logging.LogRecord) -> None:
        self._backlog.append((record, logs.SUBJECT.get()))
        if not self._has_lines.is_set():
            self._has_lines.set()

    def finish(self) -> None:
        self.closing.set()
        self._has_lines.set()
        self.writer.join(1)

    def _write_often(self) -> None:
        with suppress(OSError):  # nobody reads any more
            while not self.closing.is_set() or self._backlog:
                self._has_lines.wait()
                self.closing.wait(FLUSH_SECONDS)
                self._has_lines.clear()
                while self._backlog:
                    self._write_some()

    def _write_some(self) -> None:
        data = b""
        while self._backlog and len(data) < ATOMIC_BYTES - 1024:
            data += _line(*self._backlog.popleft())
        while data:
            data = data[os.write(sys.stdout.fileno(), data) :]


def _line(record: logging.LogRecord, subject: Mapping[str, str]) -> bytes:
    time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
    facts = {name: value for name, value in vars(record)["facts"].items() if value is not None}
    return json.dumps({"time": time, "message": record.msg, **subject, **facts}).encode() + b"\n"


@contextmanager
def request_log(wanted: bool | None) -> Iterator[None]:
    """By default the lines are left out of a terminal, where they would bury the start-up message."""
    if wanted is False or (wanted is None and sys.stdout.isatty()):
        yield
        return
    handler = _JsonLines()
    handler.writer.start()
    logs.log.addHandler(handler)
    logs.log.setLevel(logging.INFO)
    logs.log.propagate = False
    try:
        yield
    finally:
        logs.log.removeHandler(handler)
        handler.finish()
