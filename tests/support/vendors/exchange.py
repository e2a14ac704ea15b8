"""One HTTP request and its reply."""

import asyncio
import json

from tests.support.vendors import bedrock
from tests.support.vendors.script import Raw


class Exchange:
    def __init__(self, reader, writer, target, headers, raw):
        self._reader, self._writer = reader, writer
        self.target, self.headers, self.raw = target, headers, raw
        self.body = json.loads(raw) if raw else {}
        self.is_bedrock = bool(bedrock.ROUTE.fullmatch(target))

    @classmethod
    async def read(cls, reader, writer):
        start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        return cls(reader, writer, start.split()[1], headers, body)

    def send_json(self, body, status=200, headers=None):
        data = json.dumps(body).encode()
        self._head(status, {"content-type": "application/json", "content-length": len(data), **(headers or {})})
        self._writer.write(data)

    async def send_raw(self, raw: Raw):
        self._head(raw.status, {"content-type": raw.content_type, "transfer-encoding": "chunked"})
        for frame in raw.frames:
            self._frame(frame)
        while raw.then == "repeat":
            await self._pause(0.02)
            self._frame(raw.frames[-1])
        if raw.then == "drop":
            await self._writer.drain()
            raise ConnectionAbortedError
        self._writer.write(b"0\r\n\r\n")

    async def send_stream(self, frames, say):
        """`frames` has None after each word."""
        content_type = bedrock.CONTENT_TYPE if self.is_bedrock else "text/event-stream; charset=utf-8"
        self._head(200, {"content-type": content_type, "transfer-encoding": "chunked"})
        total = len(say.words)
        words = 0
        for frame in [None, *frames]:
            if frame is not None:
                self._frame(frame)
                continue
            while say.hold and words == min(say.hold_after, total) and not say.hold.is_set():
                await self._pause(0.02)
            if say.cut_after is not None and words == min(say.cut_after, total):
                break
            if say.delay and 0 < words < total:
                await self._pause(say.delay)
            words += 1
        self._writer.write(b"0\r\n\r\n")

    async def _pause(self, seconds):
        await asyncio.sleep(seconds)
        if self._reader.at_eof() or self._writer.is_closing():
            raise ConnectionResetError

    def _head(self, status, headers):
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._writer.write(f"HTTP/1.1 {status} Scripted\r\n{lines}\r\n".encode())

    def _frame(self, frame):
        if isinstance(frame, dict) and self.is_bedrock:
            frame = bedrock.frame(frame)
        elif not isinstance(frame, str | bytes):
            name = f"event: {frame['type']}\n" if "type" in frame else ""
            frame = f"{name}data: {json.dumps(frame)}\n\n"
        if self._writer.is_closing():
            raise ConnectionResetError
        data = frame.encode() if isinstance(frame, str) else frame
        self._writer.write(b"%x\r\n%s\r\n" % (len(data), data))
