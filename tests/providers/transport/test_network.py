"""Certificates, proxies and kept connections, against servers on loopback."""

import asyncio
import datetime
import ssl
from contextlib import aclosing, asynccontextmanager

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from chalicelib.providers.accounts import Account
from chalicelib.providers.messages import ModelError
from chalicelib.providers.transport.clients import Clients
from chalicelib.providers.vendors import VENDORS


@pytest.fixture
def certificate(tmp_path):
    """A file with a key and its self-signed certificate for localhost."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    pem, path = serialization.Encoding.PEM, tmp_path / "localhost.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + signed.sign(key, hashes.SHA256()).public_bytes(pem))
    return path


@asynccontextmanager
async def answering(status, certificate=None):
    """Gives its port, and the head of each request."""
    heads, tls = [], None
    if certificate:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificate)

    async def answer(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        if heads[-1].startswith("POST"):
            await reader.readuntil(b"}")
        writer.write(b"HTTP/1.1 %d Said\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok" % status)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0, ssl=tls) as server:
        yield server.sockets[0].getsockname()[1], heads


@pytest.fixture(params=["openai-compatible", "openai"])
def fetch(request):
    """Asks for embeddings, with and without an SDK."""

    async def fetch(base_url, **environ):
        async with aclosing(Clients(environ)) as clients:
            client = await clients.get(Account(VENDORS[request.param], base_url, "vendor-key"))
            return await client.embed("any", ["text"])

    return fetch


async def test_a_certificate_must_be_trusted_and_name_the_host(fetch, certificate):
    async with answering(200, certificate) as (port, heads):
        with pytest.raises(ModelError, match="certificate"):
            await fetch(f"https://localhost:{port}/v1")
        with pytest.raises(ModelError, match="certificate"):
            await fetch(f"https://127.0.0.1:{port}/v1", SSL_CERT_FILE=str(certificate))
        assert heads == []

        assert await fetch(f"https://localhost:{port}/v1", SSL_CERT_FILE=str(certificate)) == b"ok"


async def test_a_plain_request_goes_through_the_proxy(fetch):
    async with answering(200) as (port, heads):
        assert await fetch("http://vendor.invalid/v1", HTTP_PROXY=f"127.0.0.1:{port}") == b"ok"

    assert heads[0].startswith("POST http://vendor.invalid/v1/embeddings ")


async def test_a_proxy_is_not_shown_the_key_and_its_password_is_in_no_error(fetch):
    async with answering(407) as (port, heads):
        with pytest.raises(ModelError, match=r"cannot be reached.*407") as failure:
            await fetch("https://vendor.invalid/v1", HTTPS_PROXY=f"http://me:hunter2@127.0.0.1:{port}")

    assert heads[0].startswith("CONNECT vendor.invalid:443 ")
    assert "Basic bWU6aHVudGVyMg==" in heads[0] and "vendor-key" not in heads[0]
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize("environ", [{"HTTPS_PROXY": "socks5://127.0.0.1:1"}, {"SSL_CERT_FILE": "missing.pem"}])
async def test_a_setting_that_cannot_work_is_named(fetch, environ):
    with pytest.raises(ModelError, match="HTTPS_PROXY and SSL_CERT_FILE"):
        await fetch("https://vendor.invalid/v1", **{"HTTPS_PROXY": "127.0.0.1:1"} | environ)


@pytest.mark.parametrize("provider", ["openai-compatible", "openai"])
async def test_a_request_on_a_kept_connection_that_the_server_was_closing_is_sent_again(provider):
    async def answer_once(reader, writer):
        await reader.readuntil(b"}")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
        await reader.read(1)
        writer.close()

    async with await asyncio.start_server(answer_once, "127.0.0.1", 0) as server, aclosing(Clients({})) as clients:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        client = await clients.get(Account(VENDORS[provider], url, "vendor-key"))

        assert [await client.embed("any", ["text"]) for _ in range(5)] == [b"ok"] * 5
