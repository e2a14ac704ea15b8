"""Deadlines and bounds, over real sockets with a clock that the test moves. `make chaos` has them at full size."""

import asyncio
import socket
import tempfile
from functools import partial
from types import SimpleNamespace

import pytest
import uvicorn
from chalice.app import Response
from uvicorn.server import ServerState

from chalicelib.api.gateway import UVICORN_OPTIONS, Gateway
from chalicelib.api.replies import error_reply
from chalicelib.platform.errors import SkerryError
from skerry.local import connections
from skerry.local.connections import MB, Connection, Pool, Share, Shares
from skerry.local.http_server import listen
from skerry.local.spooling import LargeBodies, SpoolingExchange

KB = 1024


async def until(look):
    async with asyncio.timeout(60):
        while not look():  # noqa: ASYNC110
            await asyncio.sleep(0.002)


class Edge:
    """Answers /stranger/N and /trusted/N with N bytes, once it has read the body."""

    def __init__(self):
        self.now, self.state, self.writers, self.bodies = 0.0, ServerState(), [], []
        self.may_answer = asyncio.Event()
        self.may_answer.set()

    async def respond(self, event, exchange):
        _, who, size = event["path"].split("/")
        try:
            self.bodies.append(len(await exchange.read_body(50 * MB if who == "trusted" else MB)))
            await self.may_answer.wait()
        except SkerryError as error:
            return error_reply(error)
        finally:
            exchange.release_body()
        return Response(bytes(int(size)))

    async def connect(self, data=b""):
        client = socket.socket()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * KB)
        client.connect(self.address)
        reader, writer = await asyncio.open_connection(sock=client)
        self.writers.append(writer)

        def accepted():
            return [each for each in self.state.connections if each.client == client.getsockname()]

        await until(accepted)
        peer = SimpleNamespace(reader=reader, writer=writer, connection=accepted()[0], seen=0)
        receive = peer.connection.data_received

        def count(piece):
            peer.seen += len(piece)
            receive(piece)

        peer.connection.data_received = count
        peer.connection.transport.set_protocol(peer.connection)
        await self.send(peer, data)
        return peer

    async def send(self, peer, data):
        expected = peer.seen + len(data)
        peer.writer.write(data)
        await until(lambda: peer.seen == expected or peer.connection.transport.is_closing())
        await asyncio.sleep(0.002)

    def pass_time(self, seconds):
        self.now += seconds
        for connection in list(self.state.connections):
            connection.cut_if_overdue(self.now)


@pytest.fixture
async def edge(monkeypatch):
    edge, large_bodies = Edge(), LargeBodies()
    large_bodies.CAPACITY = 5 * MB
    monkeypatch.setattr(connections, "time", SimpleNamespace(monotonic=lambda: edge.now))
    gateway = Gateway(edge, None, partial(SpoolingExchange, large_bodies))
    config = uvicorn.Config(gateway, timeout_keep_alive=3600, **UVICORN_OPTIONS)
    shares = Shares(Share(Pool(MB), Pool(2 * MB)), Share(Pool(4 * MB), Pool(20 * MB)))
    accept = partial(Connection, shares, {}, config=config, server_state=edge.state, app_state={})
    listener = listen("127.0.0.1", 0)
    edge.address = listener.getsockname()
    async with await asyncio.get_running_loop().create_server(accept, sock=listener):
        yield edge
        for writer in edge.writers:
            writer.transport.abort()
        await until(lambda: edge.pass_time(100) or not (edge.state.connections or edge.state.tasks))


def head(path, length=0, extra=""):
    return f"POST {path} HTTP/1.1\r\nhost: a\r\ncontent-length: {length}\r\n{extra}\r\n".encode()


async def status(peer):
    return int((await peer.reader.readuntil(b"\r\n\r\n")).split()[1])


@pytest.mark.parametrize("sent", [b"GET /", b"GET / HTTP/1.1\r\nhost: a\r\n", head("/stranger/0", 100) + b"half"])
async def test_a_request_that_stalls_gets_408(edge, sent):
    peer = await edge.connect(sent)
    edge.pass_time(31)
    assert await status(peer) == 408


async def test_a_connection_that_says_nothing_is_closed_with_no_reply(edge):
    peer = await edge.connect()
    edge.pass_time(31)
    assert await peer.reader.read() == b""


@pytest.mark.parametrize("start", [b"GET / HTTP/1.1\r\nname: ", head("/stranger/0", 100)])
async def test_a_trickle_is_a_stall(edge, start):
    peer = await edge.connect(start)
    for _ in range(4):
        await edge.send(peer, b"a")
        edge.pass_time(8)
    assert await status(peer) == 408


async def test_an_upload_that_keeps_moving_may_take_minutes(edge):
    peer = await edge.connect(head("/stranger/0", 400 * KB))
    for _ in range(20):
        edge.pass_time(20)
        await edge.send(peer, bytes(20 * KB))
    assert (await status(peer), edge.bodies) == (200, [400 * KB])


async def test_a_client_is_not_cut_while_it_waits_for_the_server(edge):
    edge.may_answer.clear()
    peer = await edge.connect(head("/stranger/0", 2) + b"{}")
    edge.pass_time(1000)
    edge.may_answer.set()
    assert await status(peer) == 200


@pytest.mark.parametrize("extra", ["", "connection: close\r\n"])
async def test_a_reader_that_stalls_is_cut(edge, extra):
    peer = await edge.connect(head("/trusted/4000000", extra=extra))

    def is_gone():
        edge.pass_time(31)
        return peer.connection not in edge.state.connections

    await until(is_gone)
    assert len(await peer.reader.read()) < 4_000_000


async def test_a_reader_that_keeps_moving_may_take_minutes(edge):
    peer = await edge.connect(head(f"/trusted/{10 * MB}"))
    await status(peer)
    for _ in range(10):
        edge.pass_time(20)
        assert await peer.reader.readexactly(MB) == bytes(MB)


async def test_a_large_reply_is_sent_though_no_temporary_file_can_be_made(edge, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    peer = await edge.connect(head(f"/trusted/{MB}"))
    await status(peer)
    assert await peer.reader.readexactly(MB) == bytes(MB)


async def test_a_large_body_gets_503_if_no_temporary_file_can_be_made(edge, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert await status(await edge.connect(head("/trusted/0", MB) + bytes(MB))) == 503


@pytest.mark.parametrize(
    "stall",
    [
        pytest.param(b"GET / HTTP/1.1\r\nname: " + b"a" * 60_000, id="headers"),
        pytest.param(head("/stranger/0", MB) + bytes(200 * KB), id="memory"),
        pytest.param(head("/stranger/0", MB) + bytes(MB - 1), id="disk"),
    ],
)
async def test_strangers_who_stall_make_room_for_one_who_moves(edge, stall):
    honest, stalled = await edge.connect(head("/stranger/0", 360 * KB)), []
    for _ in range(12):
        edge.now += 1
        await edge.send(honest, bytes(30 * KB - 1))
        stalled.append(await edge.connect(stall))
    await edge.send(honest, bytes(12))
    assert (await status(honest), await status(stalled[0])) == (200, 408)


@pytest.mark.parametrize(("pieces", "held"), [(1, 10 * KB), (10, 200 * KB)], ids=["holds little", "has kept moving"])
async def test_a_flood_does_not_push_out_a_slow_client_in_its_pause(edge, pieces, held):
    honest = await edge.connect(head("/stranger/0", held + 1))
    for _ in range(pieces):
        await edge.send(honest, bytes(held // pieces))
        edge.now += 1
    for _ in range(12):
        await edge.connect(b"GET / HTTP/1.1\r\nname: " + b"a" * 60_000)
        edge.now += 0.1
    await edge.send(honest, b"!")
    assert await status(honest) == 200


async def test_strangers_cannot_push_out_a_client_with_a_credential(edge):
    honest = await edge.connect(head("/trusted/0", 2 * MB) + bytes(2 * MB - 1))
    edge.now += 20
    for _ in range(4):
        await edge.connect(head("/stranger/0", MB) + bytes(MB - 1))
    await edge.send(honest, b"!")
    assert await status(honest) == 200


async def test_large_bodies_take_turns_and_neither_a_stalled_nor_a_waiting_one_delays_the_rest(edge):
    edge.may_answer.clear()
    await edge.connect(head("/trusted/0", 3 * MB) + bytes(3 * MB - 1))
    peers = [await edge.connect(head("/trusted/0", size) + bytes(size)) for size in (3 * MB, 3 * MB, 2 * MB)]
    await until(lambda: 2 * MB in edge.bodies)
    assert edge.bodies == [3 * MB, 2 * MB]
    edge.may_answer.set()
    assert [await status(peer) for peer in peers] == [200, 200, 200]


async def test_pipelined_requests_are_answered(edge):
    peer = await edge.connect((head("/stranger/0", 2) + b"{}") * 20)
    assert [await status(peer) for _ in range(20)] == [200] * 20


async def test_an_endless_pipeline_is_refused(edge):
    assert await status(await edge.connect(head("/stranger/0") * 500)) == 431
