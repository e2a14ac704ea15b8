"""A scriptable HTTP server on loopback that records what it is sent.

with Receiver() as receiver:
    receiver.script("/hook", Reply(500), Reply(json={"ok": True}))  # the last reply repeats; unscripted is 200
    ...receiver.url + "/hook"...
    assert receiver.wait_for("/hook", 2)[1].json() == {...}

A reply may also be a function from the request to a `Reply`.
"""

import json
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.server import eventually


@dataclass
class Reply:
    status: int = 200
    body: bytes | str = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    json: object = None
    hold: threading.Event | None = None
    """Awaited before anything is sent."""
    drop: bool = False
    """Closes the connection with no answer."""


@dataclass
class Received:
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    """Names are in lower case."""
    body: bytes
    target: str = ""
    """The path and the query, as they were sent."""

    def json(self):
        return json.loads(self.body)

    def form(self):
        return dict(parse_qsl(self.body.decode()))


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        target = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        query = dict(parse_qsl(target.query))
        reply = self.server.take(Received(self.command, target.path, query, headers, body, self.path))
        if reply.hold:
            reply.hold.wait(120)
        if reply.drop:
            return
        content = reply.body if reply.json is None else json.dumps(reply.json)
        content = content.encode() if isinstance(content, str) else content
        kind = {} if reply.json is None else {"Content-Type": "application/json"}
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {**kind, "Content-Length": len(content), **reply.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *arguments):
        pass


class Receiver(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.host = f"127.0.0.1:{self.port}"
        """As SKERRY_EGRESS_ALLOW takes it."""
        self.url = f"http://{self.host}"
        self._scripts, self._received, self._lock = {}, [], threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def script(self, path, *replies):
        """Returns the path's URL."""
        self._scripts[path] = list(replies)
        return self.url + path

    def take(self, request):
        with self._lock:
            self._received.append(request)
            replies = self._scripts.get(request.path) or [Reply()]
            reply = replies.pop(0) if len(replies) > 1 else replies[0]
        return reply(request) if callable(reply) else reply

    def requests(self, path=None):
        return [request for request in self._received if path in (None, request.path)]

    def wait_for(self, path=None, count=1):
        return eventually(lambda: len(found := self.requests(path)) >= count and found)
