"""A reply that trickles in is read on the beat, and nothing of it waits once it has ended."""

import asyncio
import socket
import sys
from contextlib import aclosing

import pytest
from yarl import URL

from chalicelib.providers.accounts import Account
from chalicelib.providers.errors import CallFailed
from chalicelib.providers.transport import http
from chalicelib.providers.vendors import VENDORS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux reads on the beat.")
PIECE = b"1\r\nx\r\n"


@pytest.fixture
async def trickle(monkeypatch):
    """A reply that has flowed for more than a beat: its chunks, its server's end, its socket and a beat to strike."""
    loop, accepted, clock = asyncio.get_running_loop(), asyncio.Queue(), iter(range(10_000, 20_000, 600))
    beats = []
    monkeypatch.setattr(http, "time", type("Clock", (), {"monotonic": staticmethod(lambda: next(clock))}))
    monkeypatch.setattr(http, "until_next_beat", lambda _: beats.pop() if beats else 1000)

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        accepted.put_nowait(writer)

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server, http.open_session() as session:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        client = http.Http(Account(VENDORS["openai-compatible"], url), session, {}, beat_seconds=1000)
        response, writer = await client.request(URL(url), {}, None), await accepted.get()
        connection = response.connection.transport.get_extra_info("socket")
        async with aclosing(client.chunks(response)) as chunks:
            for _ in range(3):
                writer.write(PIECE)
                assert await anext(chunks) == b"x"
            yield lambda: loop.create_task(anext(chunks, None)), writer, connection, beats
        writer.close()


def wakes_at(connection):
    return connection.getsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT)


async def test_pieces_that_come_within_a_beat_are_read_together_when_it_ends(trickle):
    read, writer, connection, beats = trickle
    beats.append(0.05)
    reading = read()
    await asyncio.sleep(0)
    assert wakes_at(connection) == http.TRICKLE_BYTES
    writer.write(PIECE * 3)

    assert await reading == b"xxx" and wakes_at(connection) == 1


async def test_a_large_piece_waits_for_no_beat_and_leaves_the_connection_as_it_was(trickle):
    read, writer, connection, _ = trickle
    reading = read()
    await asyncio.sleep(0)
    writer.write(PIECE * http.TRICKLE_BYTES)

    assert await reading and wakes_at(connection) == 1


async def test_what_came_before_a_cut_is_read_at_once_and_before_the_failure(trickle):
    read, writer, _, _ = trickle
    reading = read()
    await asyncio.sleep(0)
    writer.write(PIECE * 2)
    writer.close()

    assert await reading == b"xx"
    with pytest.raises(CallFailed, match="broke"):
        await read()
