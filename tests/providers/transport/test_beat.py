"""A reply that trickles in is read on the beat, and nothing of it waits once it has ended."""

import asyncio
import itertools
import socket
import struct
import sys
from contextlib import aclosing
from types import SimpleNamespace

import pytest
import uvloop
from yarl import URL

from chalicelib.providers.accounts import Account
from chalicelib.providers.errors import CallFailed
from chalicelib.providers.transport import http
from chalicelib.providers.vendors import VENDORS
from tests.support.certificate import server_context

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux reads on the beat.")
PIECE, BEAT = b"1\r\nx\r\n", 1000


@pytest.fixture(
    params=list(itertools.product([asyncio, uvloop], ["http", "https"])), ids=lambda p: f"{p[0].__name__}-{p[1]}"
)
def trickling(request, monkeypatch, tmp_path):
    """Runs a test on a reply that has flowed for more than a beat. No beat comes unless the test names its time."""
    (runner, scheme), beats, tls = request.param, [], server_context(certificate := tmp_path / "localhost.pem")
    monkeypatch.setattr(http, "time", SimpleNamespace(monotonic=itertools.count(10 * BEAT, 0.6 * BEAT).__next__))
    monkeypatch.setattr(http, "until_next_beat", lambda _: beats.pop() if beats else BEAT)

    async def run(test):
        accepted = asyncio.Queue()

        async def answer(reader, writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            accepted.put_nowait(writer)

        async def begin_reading():
            reading = asyncio.create_task(anext(chunks, None))
            await asyncio.sleep(0)
            assert wakes_at() == http.TRICKLE_BYTES
            return reading

        def wakes_at():
            return connection.getsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT)

        server = await asyncio.start_server(answer, "127.0.0.1", 0, ssl=tls if scheme == "https" else None)
        async with server, http.open_session() as session:
            url = f"{scheme}://localhost:{server.sockets[0].getsockname()[1]}"
            client = http.Http(Account(VENDORS["openai"], url), session, {"SSL_CERT_FILE": str(certificate)}, BEAT)
            response, writer = await client.request(URL(url), {}, None), await accepted.get()
            connection = response.connection.transport.get_extra_info("socket")
            async with response, aclosing(client.chunks(response)) as chunks:
                for _ in range(3):
                    writer.write(PIECE)
                    assert await anext(chunks) == b"x"
                ends = {"writer": writer, "chunks": chunks, "beats": beats}
                await test(SimpleNamespace(begin_reading=begin_reading, wakes_at=wakes_at, **ends))
            writer.transport.abort()

    return lambda test: runner.run(run(test))


def test_pieces_that_come_within_a_beat_are_read_together_when_it_ends(trickling):
    @trickling
    async def _(reply):
        reply.beats.append(0.05)
        reading = await reply.begin_reading()
        reply.writer.write(PIECE * 3)
        assert await reading == b"xxx" and reply.wakes_at() == 1


def test_a_large_piece_waits_for_no_beat_and_leaves_the_connection_as_it_was(trickling):
    @trickling
    async def _(reply):
        reading = await reply.begin_reading()
        reply.writer.write(PIECE * http.TRICKLE_BYTES)
        assert await reading and reply.wakes_at() == 1


def test_a_reply_whose_end_closes_the_connection_is_whole(trickling):
    @trickling
    async def _(reply):
        reply.beats.append(0.05)
        reading = await reply.begin_reading()
        reply.writer.write(PIECE * 2 + b"0\r\n\r\n")
        reply.writer.close()
        assert (await reading, await anext(reply.chunks, None)) == (b"xx", None)


def test_what_came_before_a_cut_is_read_before_the_failure(trickling):
    @trickling
    async def _(reply):
        reply.beats.append(0.05)
        reading = await reply.begin_reading()
        reply.writer.write(PIECE * 2)
        reply.writer.close()
        assert await reading == b"xx"
        with pytest.raises(CallFailed, match="broke"):
            await anext(reply.chunks)


def test_a_reset_between_two_beats_is_a_cut(trickling):
    @trickling
    async def _(reply):
        reading = await reply.begin_reading()
        reply.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        reply.writer.transport.abort()
        with pytest.raises(CallFailed, match="broke"):
            await reading
