"""Limits on what one connection may send and how long it may stall, and on what all of them together may hold.

On AWS, API Gateway does this job.
"""

import asyncio
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from chalicelib.api.replies import ErrorBody
from chalicelib.platform.errors import SkerryError

MB = 2**20
HEAD_BYTES = 64 * 1024
MAX_HEADERS = 200
MAX_PIPELINED = 100
PAUSE_SECONDS = 5
STALL_SECONDS = 30
IDLE_SECONDS = 75
SLOWEST_BYTES_PER_SECOND = 500
LINGER_SECONDS, LINGER_BYTES = 2, 4 * MB
"""Closing on unread input resets the connection, and the client may then never see why it was refused."""
CONNECTION_BYTES, HEADER_BYTES, REQUEST_BYTES = 16 * 1024, 400, 4096
"""Roughly what the objects of a connection, a header and a queued request take. The first also caps open files."""


class HeadTooLarge(SkerryError):
    status, code = 431, "headers_too_large"


class TooSlow(SkerryError):
    status, code = 408, "request_timeout"


HEAD_TOO_LARGE = HeadTooLarge(
    f"The request line, headers, chunk extensions or trailers pass the limit of 64 KB or {MAX_HEADERS} fields."
)
TOO_SLOW = TooSlow("The request came too slowly, and nothing was done. Send it again.")


class Pool:
    """Bytes that are held while the server waits for clients. When it is full, the worst holders make room."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._total = capacity, 0
        self._held: dict[Connection, int] = {}

    def release(self, connection: "Connection") -> None:
        self._total -= self._held.pop(connection, 0)

    def hold(self, connection: "Connection", size: int) -> None:
        self._total += size - self._held.get(connection, 0)
        self._held[connection] = size
        if self._total <= self._capacity:
            return
        now, little = time.monotonic(), self._total / len(self._held) / 2

        def blame(each: Connection) -> tuple[float, float]:
            """A flood's clients are all new, so by lag alone a slow client's short pause would look the worst."""
            held, lag = self._held[each], each.lag(now)
            is_excused = held < little and lag < PAUSE_SECONDS
            return 0 if is_excused else held * lag / (1 + each.seconds_moving), lag

        for other in sorted(self._held, key=blame, reverse=True):
            if self._total <= self._capacity * 0.9:  # a margin, so that a flood does not cost a sort for each packet
                break
            if other is not connection:
                other.cut(TOO_SLOW)


@dataclass(frozen=True)
class Share:
    memory: Pool = field(default_factory=lambda: Pool(64 * MB))
    disk: Pool = field(default_factory=lambda: Pool(1024 * MB))


@dataclass(frozen=True)
class Shares:
    """Strangers have a share of their own, so they can never push out a client that has a credential."""

    strangers: Share = field(default_factory=Share)
    trusted: Share = field(default_factory=Share)


class Connection(HttpToolsProtocol):
    """Uvicorn's protocol buffers any amount of headers, and waits for ever once a request has begun."""

    def __init__(self, shares: Shares, senders: Mapping[object, str], **options: Any) -> None:
        super().__init__(**options)
        self._senders = senders
        self.app_state = {"connection": self}
        self._shares, self._share = shares, shares.strangers
        self._requests: deque[RequestResponseCycle] = deque()
        self._in_head = self._cut_off = False
        self._framing = 0
        """Bytes of late that were no part of a body."""
        self._head = self._in_memory = self._on_disk = 0
        self._waiting_since: float | None = None
        """None while the client waits for the server."""
        self._allowed: float = STALL_SECONDS
        self.seconds_moving = 0.0
        """For how long, in this request, the client has gone on each time that the server waited for it."""

    @property
    def expects_body(self) -> bool:
        return self._requests[0].more_body

    def trust(self) -> None:
        self._release()
        self._share = self._shares.trusted

    def lag(self, now: float) -> float:
        """How many seconds the client is behind."""
        return 0 if self._waiting_since is None else now - self._waiting_since

    def wait_for_client(self, seconds: float = STALL_SECONDS) -> None:
        if not self._cut_off:
            self._waiting_since, self._allowed = time.monotonic(), seconds
            self._charge()

    def stop_waiting(self) -> None:
        if not self._cut_off:
            self._waiting_since = None
            self._charge()

    def received(self, size: int) -> None:
        """Each byte of a body buys a little time, so a trickle falls behind as a stall does."""
        if self._waiting_since is not None:
            bought = min(self.lag(time.monotonic()), size / SLOWEST_BYTES_PER_SECOND)
            self._waiting_since += bought
            self.seconds_moving += bought

    def hold(self, *, in_memory: int = 0, on_disk: int = 0) -> None:
        """Says how much of a body or reply is kept for this client."""
        self._in_memory, self._on_disk = in_memory, on_disk
        self._charge()

    def cut_if_overdue(self, now: float) -> None:
        if self.lag(now) > self._allowed:
            self.cut(TOO_SLOW)

    def cut(self, error: SkerryError) -> None:
        self._refuse(error)
        self._release()
        self.loop.call_later(0.01, self.transport.abort)  # the reason is sent in the meantime
        self.transport.close()

    def _refuse(self, error: SkerryError) -> None:
        """Ends the requests under way, and gives the reason to a client that still awaits the start of a reply."""
        awaits_reply = not self._requests[0].response_started if self._requests else self._in_head
        if awaits_reply and not self._cut_off and not self.transport.is_closing():
            body = ErrorBody.of(error).encode()
            head = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n" % len(body)
            self.transport.write(STATUS_LINE[error.status] + head + body)
        self._end_requests()

    def _end_requests(self) -> None:
        """Uvicorn tells only the last of several pipelined requests."""
        if not self._cut_off:
            self._cut_off, self._waiting_since, self._allowed = True, time.monotonic(), LINGER_SECONDS
        for request in self._requests:
            request.disconnected = True
            request.message_event.set()

    def _charge(self) -> None:
        if self._cut_off:
            return
        if self._waiting_since is None and not (self._in_memory or self._on_disk or self._framing or self._in_head):
            self._release()
            return
        head = 2 * (self._head + self._framing) + HEADER_BYTES * len(self.headers or ())
        queued = REQUEST_BYTES * len(self.pipeline) + self.transport.get_write_buffer_size()
        self._share.memory.hold(self, CONNECTION_BYTES + head + queued + self._in_memory)
        if self._on_disk:
            self._share.disk.hold(self, self._on_disk)
        else:
            self._share.disk.release(self)

    def _release(self) -> None:
        self._share.memory.release(self)
        self._share.disk.release(self)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if sender := self._senders.get(self.server):
            self.client = (sender, 0)
        self.wait_for_client()

    def connection_lost(self, exc: Exception | None) -> None:
        self._end_requests()
        self._release()
        super().connection_lost(exc)
        self._unset_keepalive_if_required()
        self.app_state, self.headers, self.url = {}, [], b""

    def data_received(self, data: bytes) -> None:
        while data and not self._cut_off and not self.transport.is_closing():
            room = HEAD_BYTES - self._framing
            piece, data = data[:room], data[room:]
            self._framing += len(piece)
            self._parse(piece)
            if self._framing >= HEAD_BYTES or len(self.headers or ()) > MAX_HEADERS:
                self._refuse(HEAD_TOO_LARGE)
            elif self._in_head or self._framing:
                self._head = max(self._head, len(piece))  # a head can begin in a piece that was counted as a body
                self._charge()
        if self._cut_off:
            self.headers = []
            self._framing += len(data)
            if self._framing > LINGER_BYTES:
                self.transport.abort()

    def _parse(self, data: bytes) -> None:
        """Java's client offers an upgrade to HTTP/2 by default, and the parser would then skip the request's body.

        The offer is declined by parsing the request again without it.
        """
        self._unset_keepalive_if_required()
        try:
            self.parser.feed_data(data)
        except HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
        except HttpParserUpgrade as offer:
            if self._offers_upgrade():
                line = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
                fields = (b"%s: %s" % field for field in self.headers if field[0] != b"upgrade")
                self.parser = HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
                self._parse(b"\r\n".join([line, *fields, b"", data[offer.args[0] :]]))

    def _offers_upgrade(self) -> bool:
        return self.parser.should_upgrade() and any(name == b"upgrade" for name, _ in self.headers)

    def send_400_response(self, msg: str) -> None:
        if not self._cut_off:
            super().send_400_response(msg)
            self._end_requests()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._in_head = True
        if not self._requests:
            self._waiting_since, self._allowed, self.seconds_moving = time.monotonic(), STALL_SECONDS, 0
            if self._share is self._shares.trusted:  # a proxy sends everyone's requests over one connection
                self._release()
                self._share = self._shares.strangers

    def on_headers_complete(self) -> None:
        if len(self.headers) > MAX_HEADERS or len(self.pipeline) >= MAX_PIPELINED:
            self._refuse(HEAD_TOO_LARGE)
            raise ConnectionAbortedError  # stops the parser
        if self._offers_upgrade():
            return
        super().on_headers_complete()
        self._in_head = False
        if not self._requests:  # a pipelined request waits in memory, so all of it goes on counting
            self._head, self._framing = self._framing, 0
            self.stop_waiting()
        self._requests.append(self.cycle)

    def on_body(self, body: bytes) -> None:
        if not self.pipeline:  # a chunk of one byte comes with five of framing
            self._framing = max(0, self._framing - 8 * len(body))
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self._offers_upgrade():
            super().on_message_complete()

    def on_response_complete(self) -> None:
        answered = self._requests.popleft()
        answered.body = bytearray()
        answered.scope.clear()  # type: ignore[attr-defined]
        self._in_memory = self._on_disk = 0
        if not self._requests:
            if not self._in_head:
                self.url, self.headers, self._head, self._framing = b"", [], 0, 0
            self.wait_for_client(IDLE_SECONDS)
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self.wait_for_client()

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._requests:
            self.seconds_moving += self.lag(time.monotonic())
            self.stop_waiting()
        else:
            self.wait_for_client(IDLE_SECONDS)
