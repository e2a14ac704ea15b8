"""The only addresses here are the test's own two listeners, of which one is allowed."""

import gzip

import pytest

from tests.support.certificate import server_context
from tests.support.receiver import Receiver, Reply
from tests.support.server import Server, ok
from tests.support.vendors import Call, Say

HTML = {"Content-Type": "text/html"}


@pytest.fixture(scope="module")
def site():
    with Receiver() as site:
        yield site


@pytest.fixture(scope="module")
def server(site, model, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("web"), model.environment() | {"SKERRY_EGRESS_ALLOW": site.host}) as server:
        yield server
    assert "Traceback" not in server.log(), server.log()


def browse(server, url, status=200, **more):
    reply = ok(server.api.post("/tools/web_browsing/invoke", json={"input": {"url": url, **more}}), status)
    return reply["result"] if status == 200 else reply["error"]


def test_an_agent_reads_a_page_as_markdown_with_links_that_it_can_follow(server, site, model, marker):
    page = "<script>unseen()</script><h1>Tides</h1><p>See <a href='../table?d=1'>the table</a>.</p>"
    final = site.script("/docs/tides/Node.js", Reply(body=page, headers=HTML))
    url = site.script("/old", Reply(301, headers={"Location": "/docs/tides/Node.js"}))
    model.script(marker, Say(calls=[Call("web_browsing", {"url": url})]), Say("Read."))
    events = server.stream(marker, agentId=server.agent(enabledTools={"web_browsing": True}))
    result = next(event["result"] for event in events if event["type"] == "TOOL_CALL_COMPLETED")
    assert (result["url"], result["content"]) == (final, f"# Tides\n\nSee [the table]({site.url}/docs/table?d=1).")


def test_windows_add_up_to_the_whole_text(server, site):
    text = " ".join(f"wörd{number}" for number in range(1500))
    url = site.script("/long.txt", Reply(body=text, headers={"Content-Type": "text/plain"}))
    first = browse(server, url)
    rest = browse(server, url, offset=first["length"])
    assert first["length"] < first["totalLength"] == len(text) and first["content"] + rest["content"] == text


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("<p>日本語</p>".encode("shift_jis"), "text/html; charset=Shift_JIS"),
        ('<meta charset="euc-jp"><p>日本語</p>'.encode("euc_jp"), "text/html"),
        ("日本語".encode("utf-8-sig"), "text/plain; charset=utf-8"),
        ("日本語".encode(), "text/plain; charset=no-such-thing"),
        ("日本語".encode(), "text/plain; charset=hex"),
        ("日本語".encode(), "text/plain; charset=punycode"),
    ],
)
def test_a_page_is_read_in_the_encoding_that_it_declares(server, site, body, content_type):
    url = site.script("/encoded", Reply(body=body, headers={"Content-Type": content_type}))
    assert browse(server, url)["content"] == "日本語"


def test_a_pdf_gives_its_text(server, site):
    stream = b"BT /F1 12 Tf 20 100 Td (High water is at noon on every day of this month.) Tj ET"
    pdf = (
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 400 200]/Contents 4 0 R"
        b"/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj\n"
        b"4 0 obj<</Length %d>>stream\n%s\nendstream endobj\ntrailer<</Root 1 0 R>>"
    ) % (len(stream), stream)
    assert browse(server, site.script("/download", Reply(body=pdf)))["content"].startswith("High water is at noon")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433", "0x7f.1"])
def test_a_private_address_is_refused_also_by_redirect(server, site, host):
    with Receiver() as private:
        url = f"http://{host}:{private.port}/"
        assert "private address" in browse(server, url, 403)
        assert "private address" in browse(server, site.script("/away", Reply(302, headers={"Location": url})), 403)
        assert private.requests() == []


def test_with_no_allow_list_loopback_is_refused(embedded, site):
    assert "SKERRY_EGRESS_ALLOW" in browse(embedded, f"{site.url}/unseen", 403)
    assert site.requests("/unseen") == []


@pytest.mark.parametrize(
    ("reply", "status", "cause"),
    [
        (Reply(404), 422, "404 Not Found"),
        (Reply(drop=True), 422, "broke off"),
        (Reply(302, headers={"Location": "/bad"}), 422, "redirects too many times"),
        (Reply(302, headers={"Location": "file:///notes.txt"}), 403, "Only http"),
        (Reply(body="<script>draw()</script>", headers=HTML), 422, "no text"),
        (Reply(body="not gzip", headers={"Content-Encoding": "gzip"}), 422, "could not be unpacked"),
        (Reply(body=gzip.compress(bytes(2**20)) * 1000, headers={"Content-Encoding": "gzip"}), 413, "20 MB"),
    ],
)
def test_a_failure_names_its_cause(server, site, reply, status, cause):
    assert cause in browse(server, site.script("/bad", reply), status)


def test_a_certificate_is_checked_against_the_name_and_not_the_address(own_server, tmp_path):
    site = Receiver()
    site.socket = server_context(pem := tmp_path / "site.pem").wrap_socket(site.socket, server_side=True)
    with site:
        site.script("/", Reply(body="<p>Secure</p>", headers=HTML))
        server = own_server({"SKERRY_EGRESS_ALLOW": f"localhost:{site.port} {site.host}", "SSL_CERT_FILE": str(pem)})
        assert browse(server, f"localhost:{site.port}")["content"] == "Secure"
        assert "certificate" in browse(server, f"https://{site.host}", 422)
