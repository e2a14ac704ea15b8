"""Two servers on one PostgreSQL, behind nginx under /ai/."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from playwright.sync_api import expect

from tests.support import nginx
from tests.support.assistants import new_assistant
from tests.support.browser import console, open_page, say
from tests.support.receiver import Receiver, Reply
from tests.support.server import Client, Server, eventually, ok, text_of
from tests.support.vendors import Say


@pytest.fixture(scope="module")
def servers(postgres, model, tmp_path_factory):
    variables = model.environment() | postgres.new_database() | {"SKERRY_TRUSTED_PROXIES": nginx.ADDRESS}
    with (
        Server(tmp_path_factory.mktemp("first"), variables, "postgres") as first,
        Server(tmp_path_factory.mktemp("second"), variables, "postgres") as second,
    ):
        yield first, second
    assert "Traceback" not in first.log() + second.log()


@pytest.fixture(scope="module")
def proxied(servers, tmp_path_factory):
    with nginx.nginx(tmp_path_factory.mktemp("nginx"), *servers) as url:
        yield (client := Client().connect(url))
        client.disconnect()


def test_links_name_the_proxy_and_its_path(proxied):
    assert ok(proxied.app.get("/app/address"))["baseUrl"] == proxied.url


def test_an_id_with_a_slash_arrives_whole(proxied):
    ok(proxied.api.post("/threads", json={}, headers={"X-User-Id": "acme/ada"}), 201)
    assert ok(proxied.api.get("/users/acme%2Fada/export"))["user"]["id"] == "acme/ada"


def test_the_console_streams_an_answer(browser, proxied, model, marker):
    hold = threading.Event()
    model.script(marker, Say("First half, second half.", hold=hold, hold_after=2))
    with console(browser, proxied) as page:
        say(page, marker)
        expect(page.get_by_role("log")).to_contain_text("First half,")
        page.reload()
        hold.set()
        expect(page.get_by_role("log")).to_contain_text("First half, second half.")


def test_a_visitor_talks_through_the_embed(browser, proxied, model, marker):
    with Receiver() as site:
        agent = new_assistant(proxied, public=True, allowedOrigins=[site.url])
        page = f'<!doctype html><script src="{proxied.url}/v1/public/{agent}/embed.js" async></script>'
        site.script("/", Reply(body=page, headers={"Content-Type": "text/html"}))
        model.script(marker, Say("We open at nine."))
        with open_page(browser, f"{site.url}/") as page:
            page.get_by_role("button", name="Chat with us").click()
            say(chat := page.frame_locator("iframe"), marker)
            expect(chat.get_by_role("log")).to_contain_text("We open at nine.")


def test_a_rolling_restart_fails_no_request(servers, proxied, model, marker):
    model.script(marker, Say("One two three four.", delay=0.05))
    stopping, answers = threading.Event(), []

    def keep_asking(ask):
        for _ in itertools.takewhile(lambda _: not stopping.is_set(), range(5000)):
            answers.append(ask())

    def wait_for_answers(count):
        eventually(lambda: len(answers) >= count or any(asker.done() for asker in askers))

    asks = [lambda: proxied.ask(marker)["content"], lambda: text_of(proxied.stream(marker))] * 2
    with ThreadPoolExecutor(len(asks)) as threads:
        askers = [threads.submit(keep_asking, ask) for ask in asks]
        try:
            for server in servers:
                wait_for_answers(len(answers) + 8)
                server.process.terminate()
                assert server.process.wait(60) == 0
                server.disconnect()
                server.start()
        finally:
            stopping.set()
    assert [asker.exception() for asker in askers] == [None] * len(asks)
    assert set(answers) == {"One two three four."}
    assert len(model.requests(marker)) == len(answers)


def test_each_client_has_one_limit_over_both_servers_whatever_it_forges(postgres, own_server, tmp_path):
    variables = postgres.new_database() | {"SKERRY_TRUSTED_PROXIES": nginx.ADDRESS, "SKERRY_READS_PER_MINUTE": "3"}
    servers = [own_server(variables, backend="postgres") for _ in range(2)]

    def statuses(url, address):
        with httpx2.Client(transport=httpx2.HTTPTransport(local_address=address)) as client:
            forged = [{"X-Forwarded-For": f"192.0.2.{n}, {nginx.ADDRESS}"} for n in range(4)]
            return [client.get(f"{url}/v1/auth/info", headers=headers).status_code for headers in forged]

    with nginx.nginx(tmp_path, *servers) as url:
        url = url.replace("localhost", "127.0.0.1")
        for address, target in [("127.0.0.2", url), ("127.0.0.3", url), ("127.0.0.4", servers[0].url)]:
            assert statuses(target, address) == [200, 200, 200, 429]
