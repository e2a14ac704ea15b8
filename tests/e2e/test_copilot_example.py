"""The example product, started by its one command and used in a browser."""

import os
import signal
import subprocess
import sys
import threading

import pytest
from playwright.sync_api import expect

from tests.support.browser import HOSTILE, PHONE, assert_inert, open_page, say, screenshot
from tests.support.environment import clean_environment
from tests.support.server import ROOT
from tests.support.vendors import Call, Say


@pytest.fixture(scope="module")
def url(model, tmp_path_factory):
    env = clean_environment(tmp_path_factory.mktemp("home"), **model.environment(), SKERRY_EMBEDDINGS="off")
    command = [sys.executable, ROOT / "examples/copilot/start.py", "--port", "0"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True) as example:
        try:
            yield example.stdout.readline().removeprefix("Open ").strip()
        finally:
            os.killpg(example.pid, signal.SIGINT)
    assert example.returncode == 0


def sign_in(page, account):
    page.get_by_role("button", name=f"Sign in as the {account}").click()
    expect(page.get_by_role("button", name="Send")).to_be_enabled()


def test_the_copilot_uses_the_page_and_the_back_end_through_reloads(browser, url, model, marker):
    hold = threading.Event()
    model.script(
        marker,
        Say(calls=[Call("list_orders")]),
        Say("This is the largest.", calls=[Call("highlight_order", {"id": "B2"})]),
        Say(calls=[Call("ship_order", {"order_id": "B2"})]),
        Say("The cake has shipped.", hold=hold, hold_after=2),
    )
    with open_page(browser, url) as page:
        sign_in(page, "bakery")
        say(page, marker)
        expect(page.locator("tr[aria-current]")).to_contain_text("Wedding cake")
        expect(page.get_by_role("button", name="Allow")).to_be_visible()
        screenshot(page, "copilot")
        page.reload()
        page.get_by_role("button", name="Allow").click()
        expect(page.get_by_role("row", name="B2")).to_contain_text("shipped")
        expect(page.get_by_role("log")).to_contain_text("The")
        page.reload()
        hold.set()
        shown = page.get_by_role("log").locator("p:visible")
        expect(shown).to_have_text([marker, "This is the largest.", "The cake has shipped."])
    assert "Wedding cake" in model.requests(marker)[1].messages[-1].text


def test_one_user_reaches_nothing_of_the_others(browser, url, model, marker):
    model.script(marker, Say(calls=[Call("ship_order", {"order_id": "B1"}), Call("list_orders")]), Say(HOSTILE))
    with open_page(browser, url) as bakery, open_page(browser, url, **PHONE) as florist:
        sign_in(bakery, "bakery")
        say(bakery, "A secret recipe")
        expect(bakery.get_by_role("log")).to_contain_text("echo: A secret recipe")
        sign_in(florist, "florist")
        expect(florist.get_by_role("log")).to_be_empty()
        say(florist, marker)
        florist.get_by_role("button", name="Allow").click()
        expect(florist.get_by_role("log")).to_contain_text("window.ran")
        assert_inert(florist.get_by_role("log"))
        bakery.reload()
        expect(bakery.get_by_role("row", name="B1")).to_contain_text("open")
    told = " ".join(message.text for message in model.requests(marker)[-1].messages)
    assert "You have no such order." in told
    assert "Tulips" in told
    assert "Wedding cake" not in told
