"""Names resolve from a table and connections end in a function, so no address here is ever dialled."""

import gzip
import socket
import tracemalloc
from ipaddress import ip_address
from types import SimpleNamespace

import anyio
import httpx2
import pytest

from chalicelib.platform.addresses import CLOUD_SERVICES, literal, reach
from chalicelib.platform.egress import Refused, cause_of, check_url, egress, read_limited
from chalicelib.platform.errors import Invalid, TooLarge, Unavailable
from chalicelib.platform.settings import Settings

PUBLIC, OTHER_PUBLIC, LINK_LOCAL = "11.0.0.1", "11.0.0.2", "169.254.7.7"


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def forbidden(*arguments, **options):
        pytest.fail("the real network was used")

    monkeypatch.setattr(anyio, "connect_tcp", forbidden)
    monkeypatch.setattr(socket, "getaddrinfo", forbidden)


class Network:
    def __init__(self, answer=lambda request: httpx2.Response(200), **names):
        self.answer, self.names, self.sent = answer, names, []

    async def resolve(self, host):
        if not (found := self.names.get(host.removesuffix(".test"))):
            raise socket.gaierror
        return [ip_address(address) for address in (found() if callable(found) else found)]

    def client(self, chosen_by="model", allow="", **options):
        def handle(request):
            self.sent.append(request)
            return self.answer(request)

        platform = SimpleNamespace(settings=Settings(egress_allow=allow))
        options |= {"resolve": self.resolve, "connect": lambda: httpx2.MockTransport(handle)}
        return egress(platform, chosen_by=chosen_by, follow_redirects=True, **options)

    async def get(self, url, *arguments, **options):
        async with self.client(*arguments, **options) as client:
            return await client.get(url)


def packed(data, encoding="gzip", status=200, **headers):
    return httpx2.Response(status, stream=httpx2.ByteStream(data), headers={"content-encoding": encoding, **headers})


REACHES = {
    "public": f"{PUBLIC} 2a00::1 ::ffff:{PUBLIC} 64:ff9b::{PUBLIC}",
    "private": "127.0.0.1 10.0.0.1 172.16.0.1 192.168.0.1 100.64.0.1 0.0.0.0 192.0.0.9 198.18.0.1 240.0.0.1 "
    "255.255.255.255 :: ::1 fc00::1 fec0::1 2001::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:0:7f00:1 64:ff9b::a00:1 "
    "64:ff9b:1::1 2002:7f00:1:: 2130706433 0x7f000001 0x7f.1 0177.0.0.1 127.1 127.0.0.1. 0",
    "never": f"{LINK_LOCAL} ::ffff:{LINK_LOCAL} 64:ff9b::{LINK_LOCAL} 2002:a9fe:707:: 0xa9fe0707 fe80::7 fe80::7%lo "
    "224.0.0.7 ff02::7",
}


@pytest.mark.parametrize("kind", REACHES)
def test_an_address_is_known_however_it_is_written(kind):
    assert {host: reach(literal(host)) for host in REACHES[kind].split()} == dict.fromkeys(REACHES[kind].split(), kind)


def test_the_clouds_own_services_are_never_reached():
    assert {reach(network[0]) for network in CLOUD_SERVICES} == {"never"}


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "[::1]", "[::ffff:7f00:1]", "2130706433", "0x7f.1", "in.test", "mix.test"]
)
async def test_a_model_reaches_nothing_private_directly_or_by_redirect(host):
    redirect = httpx2.Response(302, headers={"location": f"http://{host}/"})
    network = Network(lambda _: redirect, out=[PUBLIC], mix=[PUBLIC, "127.0.0.1"], **{"in": ["127.0.0.1"]})
    for url in (f"http://{host}/", "http://out.test/", f"http://out.test@{host}/"):
        with pytest.raises(Refused, match="private address"):
            await network.get(url)
    assert [request.url.host for request in network.sent] == [PUBLIC]


async def test_the_connection_goes_to_the_checked_address_under_the_name():
    answers = iter([[PUBLIC], ["127.0.0.1"]])
    network = Network(rebinding=lambda: next(answers))
    reply = await network.get("https://rebinding.test:8443/a?b=c")
    (sent,) = network.sent
    assert str(sent.url) == f"https://{PUBLIC}:8443/a?b=c"
    assert (sent.headers["host"], sent.extensions["sni_hostname"]) == ("rebinding.test:8443", "rebinding.test")
    assert reply.url.host == "rebinding.test"


async def test_the_next_address_is_tried_when_one_does_not_connect():
    def answer(request):
        if request.url.host == "2a00::1":
            raise httpx2.ConnectError("no route")
        return httpx2.Response(200, text=request.url.host)

    assert (await Network(answer, two=["2a00::1", OTHER_PUBLIC]).get("http://two.test")).text == OTHER_PUBLIC


@pytest.mark.parametrize("allow", ["WIKI.test:80", "other.test:1, [::1]:80"])
async def test_the_allow_list_opens_exactly_its_host_and_port(allow):
    network = Network(wiki=["::1"], another=["127.0.0.1"])
    assert (await network.get("http://wiki.test", allow=allow)).is_success
    for url in ("http://wiki.test:81", "http://another.test"):
        with pytest.raises(Refused):
            await network.get(url, allow=allow)
    with pytest.raises(Unavailable, match="host:port"):
        await network.get("http://wiki.test", allow="wiki.test")


async def test_the_operator_reaches_private_addresses_and_nobody_link_local_ones():
    network = Network(office=["127.0.0.1"], link=[LINK_LOCAL])
    assert (await network.get("http://office.test", "operator")).is_success
    for chosen_by in ("operator", "model"):
        with pytest.raises(Refused, match="link-local"):
            await network.get("http://link.test", chosen_by, allow="link.test:80")
    assert len(network.sent) == 1


@pytest.mark.parametrize("url", ["file:///notes.txt", "ftp://out.test/", "http://out.test:0", "http://out.test:70000"])
async def test_only_http_is_spoken(url):
    with pytest.raises((Refused, httpx2.InvalidURL)):
        await Network(out=[PUBLIC]).get(url)


async def test_an_unknown_name_is_named():
    with pytest.raises(httpx2.ConnectError) as caught:
        await Network().get("http://nowhere.test")
    assert "nowhere.test was not found" in cause_of(caught.value)


@pytest.mark.parametrize("status", [200, 302])
async def test_a_compression_bomb_is_refused_without_being_unpacked(status):
    bomb = gzip.compress(bytes(10 * 2**20)) * 100
    network = Network(lambda _: packed(bomb, status=status, location="/next"), out=[PUBLIC])
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge, match="2 MB"):
            await network.get("http://out.test", max_bytes=2 * 2**20)
        assert tracemalloc.get_traced_memory()[1] < 50 * 2**20
    finally:
        tracemalloc.stop()


async def test_a_reply_is_unpacked_once_and_no_more():
    once = gzip.compress(b"hello")
    assert (await Network(lambda _: packed(once), out=[PUBLIC]).get("http://out.test")).text == "hello"
    with pytest.raises(httpx2.DecodingError):
        await Network(lambda _: packed(gzip.compress(once), "gzip, gzip"), out=[PUBLIC]).get("http://out.test")


async def test_read_limited_takes_the_limit_and_not_a_byte_more():
    assert await read_limited(packed(gzip.compress(b"hello")), 5) == b"hello"
    with pytest.raises(TooLarge):
        await read_limited(packed(gzip.compress(b"hello")), 4)


@pytest.mark.parametrize(
    "url",
    [
        *("", "hook.test/a", "ftp://hook.test", "http://", "http://a b/", "http://hook.test:99999", "http://[::1"),
        *("http://hook.test/\r\nX: 1", "http://hook.test/" + "a" * 9000, f"http://{LINK_LOCAL}/", "http://0xa9fe0707/"),
    ],
)
def test_a_url_that_could_never_work_is_not_saved(url):
    with pytest.raises(Invalid, match=r"^callbackUrl: "):
        check_url(url, "callbackUrl")
    check_url("https://bücher.test:8443/hook?token=1", "callbackUrl")
